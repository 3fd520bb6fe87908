"""Columns to a checked sample."""
