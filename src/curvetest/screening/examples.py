"""The series that a screen learns from. They are chosen by their values, so not by their order or their chunks."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from curvetest.arrays import Bools, Floats, Ints
from curvetest.data.many import LEAST_FILLED, Matrix

MOST_EXAMPLES, MOST_EXAMPLE_VALUES = 2000, 2**19
LOT_PARTS = 4


def lots(matrix: Matrix) -> Floats:
    """For each series, (series, LOT_PARTS): a lot as good as random, two numbers to break ties, and its size.

    The lot is in the far decimals of some moments, which no change of units or of row order alters. It is infinite
    for a series that has nothing to teach.
    """
    design, y = matrix.design, matrix.values["y"]
    present = np.isfinite(y)
    count = np.maximum(present.sum(axis=1, keepdims=True), 1)
    with np.errstate(all="ignore"):
        y, x = np.where(present, y, 0), design.x * present
        y, x = ((part - part.sum(axis=1, keepdims=True) / count) * present for part in (y, x))
        y, x = (part / np.abs(part).max(axis=1, keepdims=True, initial=0) for part in (y, x))
        moments = np.abs(np.vecdot(y, x)) + np.pi * np.vecdot(y * y, 2 + x * (1 + x)) + np.abs(np.vecdot(y * y, y))
        lot = np.round(997 * moments % 1, 8)
        ties = _tie_breakers(matrix, x, present)
    # Gaps are free, as in a long table, until holding them would cost several times the values.
    size = np.maximum(count, LEAST_FILLED * len(design.x))
    return np.column_stack([np.where(np.isfinite(lot), lot, np.inf), *ties, size])


def _tie_breakers(matrix: Matrix, x: Floats, present: Bools) -> list[Floats]:
    """Means of y and of its errors or sizes, in which each position of each group and subject has its own weight."""
    design, y = matrix.design, matrix.values["y"]
    group, subject = (0 if part is None else part.codes for part in (design.group, design.subject))
    weights = (2 + np.sin(97 * x + group + np.sqrt(2) * subject)) * present
    others = sum((part for role, part in matrix.values.items() if role != "y"), np.zeros_like(y))
    return [np.nan_to_num(np.nansum(part * weights, axis=1) / weights.sum(axis=1)) for part in (y, others)]


def drawn(lots: Floats) -> Ints:
    """The series with the lowest lots, in their order, up to a bounded number and size."""
    order = np.lexsort(lots.T[::-1])[:MOST_EXAMPLES]
    lot, *_, size = lots[order].T
    # The one that crosses the limit is kept. It bars those behind it in any later draw, so merging has no order.
    return np.compress(np.isfinite(lot) & (size.cumsum() - size < MOST_EXAMPLE_VALUES), order)


def examples_of(matrices: Iterable[Matrix]) -> Matrix | None:
    """Of matrices on one design, which may be examples themselves."""
    kept, kept_lots = None, np.zeros((0, LOT_PARTS))
    for matrix in matrices:
        values = {
            role: part if kept is None or role in matrix.common else np.vstack([kept.values[role], part])
            for role, part in matrix.values.items()
        }
        chosen = drawn(kept_lots := np.vstack([kept_lots, lots(matrix)]))
        values = {role: part if role in matrix.common else part[chosen] for role, part in values.items()}
        kept, kept_lots = replace(matrix, values=values), kept_lots[chosen]
    return kept
