"""The series that a screen learns from. They are chosen by their values, so not by their order or their chunks."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from curvetest.arrays import Floats, Ints
from curvetest.data.many import Matrix

MOST_EXAMPLES, MOST_EXAMPLE_VALUES = 2000, 2**19


def lots(matrix: Matrix) -> Floats:
    """For each series, (series, 3): a lot as good as random, its mean to break ties, and its number of values.

    The lot is in the far decimals of some moments, which no change of units or of row order alters. It is infinite
    for a series that has nothing to teach.
    """
    design, y = matrix.design, matrix.values["y"]
    present = np.isfinite(y)
    count = np.maximum(present.sum(axis=1, keepdims=True), 1)
    with np.errstate(all="ignore"):
        y, x = np.where(present, y, 0), design.x * present
        mean = y.sum(axis=1, keepdims=True) / count
        y, x = ((part - part.sum(axis=1, keepdims=True) / count) * present for part in (y, x))
        y, x = (part / np.abs(part).max(axis=1, keepdims=True, initial=0) for part in (y, x))
        moments = np.abs(np.vecdot(y, x)) + np.pi * np.vecdot(y * y, 2 + x * (1 + x)) + np.abs(np.vecdot(y * y, y))
        lot = np.round(997 * moments % 1, 8)
    return np.column_stack([np.where(np.isfinite(lot), lot, np.inf), np.nan_to_num(mean), count])


def drawn(lots: Floats) -> Ints:
    """The series with the lowest lots, in their order, up to a bounded number and size."""
    order = np.lexsort((lots[:, 1], lots[:, 0]))[:MOST_EXAMPLES]
    return np.compress(np.isfinite(lots[order, 0]) & (lots[order, 2].cumsum() <= MOST_EXAMPLE_VALUES), order)


def examples_of(matrices: Iterable[Matrix]) -> Matrix | None:
    """Of matrices on one design, which may be examples themselves."""
    kept, kept_lots = None, np.zeros((0, 3))
    for matrix in matrices:
        # Every series counts for the whole width, which is what it takes to hold, and so the order of merging is free.
        own = lots(matrix) * [1, 1, 0] + [0, 0, len(matrix.design.x)]
        values = {
            role: part if kept is None or role in matrix.common else np.vstack([kept.values[role], part])
            for role, part in matrix.values.items()
        }
        chosen = drawn(kept_lots := np.vstack([kept_lots, own]))
        values = {role: part if role in matrix.common else part[chosen] for role, part in values.items()}
        kept, kept_lots = replace(matrix, values=values), kept_lots[chosen]
    return kept
