"""Regenerates the tables and figures of Benavoli and Mangili (2015) and of Salomond (2012)."""
