"""Other tools' logs, read as rows. Each format is one file and a line in `registry.py`."""
