"""Variants of a dataset that have the same right answers."""
