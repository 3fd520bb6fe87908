"""Bounds for simulated rates that hold whatever the random stream is."""

from scipy import stats

import curvetest as ct

RUNS = 200  # at which a rate of 15% exceeds the bound for 5% nineteen times in twenty
CHANCE = 1e-3  # that a true rate at the limit breaks its bound


def at_most(rate, runs=RUNS):
    """The largest count that this rate explains."""
    return stats.binom.isf(CHANCE, runs, rate)


def at_least(rate, runs=RUNS):
    """The smallest count that this rate explains."""
    return stats.binom.ppf(CHANCE, runs, rate)


def singly(test, x, y, **options):
    """The single call on each series, in batches."""
    return ct.screen(test, x, y, pool=False, **options)
