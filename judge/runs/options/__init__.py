"""Run options: each takes a Task and gives a Task. One file an option."""
