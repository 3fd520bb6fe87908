"""Verdicts at a false discovery rate."""

import numpy as np

from curvetest.arrays import Floats, Ints


def qvalues(tails: Floats) -> Floats:
    """Benjamini and Hochberg's adjustment. NaN marks a series that was not tested, and does not count."""
    from scipy.stats import false_discovery_control  # slow to import, and workers and single calls never need it

    tested, adjusted = ~np.isnan(tails), np.full(len(tails), np.nan)
    adjusted[tested] = false_discovery_control(tails[tested], method="bh")
    return adjusted


def first_claims(tails: Floats, fdr: float) -> tuple[Ints, Floats]:
    """For tails of shape (series, claims): the first claim that holds, or -1, and its q, or else the least q.

    Each claim is adjusted by itself, so a strong one is not carried by the many series that make a weaker one. The
    rate then also holds for all verdicts together: if R series get one, each threshold is at most fdr R / m, and a
    single test at that level gives a false verdict with at most that probability.
    """
    q = np.column_stack([qvalues(claim) for claim in tails.T])
    holds = q <= fdr
    first = np.where(holds.any(axis=1), holds.argmax(axis=1), -1)
    return first, np.where(first < 0, np.fmin.reduce(q, axis=1), q[np.arange(len(q)), first])
