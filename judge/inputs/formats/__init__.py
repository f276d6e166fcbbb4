"""Readers of table formats: one file a format."""
