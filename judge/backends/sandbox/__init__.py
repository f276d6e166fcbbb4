"""Running generated code. It is a backend, so results are cached and replayed like calls."""
