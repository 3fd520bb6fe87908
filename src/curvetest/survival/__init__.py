"""The Cox model on plain arrays."""
