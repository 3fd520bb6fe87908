"""Error rates, power and speed of curvetest."""
