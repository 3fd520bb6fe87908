"""The methods of Benavoli and Mangili (2015) and of Salomond (2012), which all assume independent noise."""

from curvetest.published.cycles import periodicity
from curvetest.published.groups import equality, proportionality
from curvetest.published.slopes import monotonicity, trend
from curvetest.published.threshold import salomond

__all__ = ["equality", "monotonicity", "periodicity", "proportionality", "salomond", "trend"]
