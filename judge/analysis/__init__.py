"""Analysis of finished runs: comparisons, rankings, audits and contamination."""
