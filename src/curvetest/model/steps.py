"""Steps and bends: the term for a change, and cells that do not straddle one."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Self

import numpy as np

from curvetest.arrays import Bools, Floats, Ints
from curvetest.model.rows import Inputs, Rows
from curvetest.model.terms import Term, of_series

ROUNDING = 1e-13  # of the span, by which the mean of equal positions may fall short of them
STEP, BEND, PHASED = range(3)
PHASING = 2.0  # positions, in which a step that is phased in gains all but 1 / e of what it lacks
AT_FIRST = 1 - np.exp(-1 / PHASING)  # the share of such a step that its first position shows


@dataclass(frozen=True, kw_only=True)
class Step(Term):
    """Each column is zero before its place in `at`. From there it is one for the `kind` STEP, the distance gone for a
    BEND, and if PHASED it nears one with the time constant `phasing` (Box and Tiao 1975).

    `at` and `kind` are (series or 1, size). In a long record, each place must begin a cell: see `CutRows`.
    """

    at: Floats
    kind: Ints
    phasing: float
    source: str = "x"

    @classmethod
    def of(cls, rows: Rows, at: Floats, kind: Ints) -> Self:
        return cls("change", at.shape[1], at=at, kind=kind, phasing=phasing_of(rows))

    def begun(self, inputs: Inputs) -> Bools:
        """Whether each row lies at or after each place, (series or 1, n, size)."""
        return np.asarray(inputs[self.source][:, None] - self.at[:, None] > -ROUNDING)

    def columns(self, inputs: Inputs, order: int = 0) -> Floats:
        since, kind = inputs[self.source][:, None] - self.at[:, None], self.kind[:, None]
        lacking: Floats | float = 0.0
        if (kind == PHASED).any():
            lacking = (kind == PHASED) * (1 - AT_FIRST) * np.exp(-np.abs(since) / self.phasing)
        columns = (order == 0) - lacking * (-1 / self.phasing) ** order
        columns = (since > -ROUNDING) * np.where(kind == BEND, 1.0 * (order == 1) if order else since, columns)
        return np.asarray(columns[0] if len(columns) == 1 else columns)

    def values(self, coefficients: Floats, inputs: Inputs) -> Floats:
        return np.asarray(np.matvec(self.columns(inputs), coefficients))

    def series(self, chosen: Ints) -> Self:
        return replace(self, at=of_series(self.at, chosen), kind=of_series(self.kind, chosen))


def phasing_of(rows: Rows) -> float:
    """As a share of the span."""
    return PHASING / min(len(rows.edges), int(rows.visits.max()))


@dataclass(frozen=True, kw_only=True)
class CutRows(Rows):
    """Rows with a bin that begins at each of the levels `cuts`. The nearest edge gives way to it."""

    cuts: Floats

    @classmethod
    def of(cls, rows: Rows, cuts: Floats) -> Rows:
        return cls(**{part.name: getattr(rows, part.name) for part in fields(Rows)}, cuts=cuts) if rows.binned else rows

    @cached_property
    def edges(self) -> Floats:
        first, *others = super().edges
        nearest = np.abs(others - self.cuts[:, None]).argmin(axis=1)
        return np.union1d([first, *np.delete(others, nearest)], self.cuts)
