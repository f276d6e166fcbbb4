"""The user's own functions: importing them, telling one from another, and calling them."""
