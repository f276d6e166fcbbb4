"""A seeded simulation of faults. `python -m tests.simulation --help` says how to run it.

Each seed draws a schedule (`schedule.py`). Real `judge` processes (`process.py`) carry it out on a
real store, against a provider on a socket that keeps the bill (`provider.py`). Then the four
invariants are checked (`trial.py`).
"""
