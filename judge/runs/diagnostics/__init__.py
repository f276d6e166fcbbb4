"""Diagnostics for any run: robustness, subgroups, calibration and efficiency."""
