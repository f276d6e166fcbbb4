"""`judge align`: fits a rubric to people's labels, and tests it on labels that it never saw."""
