"""Aggregators: from a table of row scores to metrics. One file a metric."""
