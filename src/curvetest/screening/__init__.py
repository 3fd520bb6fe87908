"""One question asked of many series."""
