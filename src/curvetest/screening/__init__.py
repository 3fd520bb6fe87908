"""One question asked of many series, at a chosen false discovery rate."""

from curvetest.screening.api import screen

__all__ = ["screen"]
