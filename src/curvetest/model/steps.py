"""Steps and bends: the term for a change, and cells that do not straddle one."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Self

import numpy as np

from curvetest.arrays import Bools, Floats, Ints
from curvetest.model.rows import Inputs, Rows
from curvetest.model.terms import Term, of_series

ROUNDING = 1e-13  # of the span, by which the mean of equal positions may fall short of them


@dataclass(frozen=True, kw_only=True)
class Step(Term):
    """Each column is zero before its place in `at`. From there it is one or, if `bent`, the distance gone.

    Both are (series or 1, size). In a long record, each place must begin a cell: see `CutRows`.
    """

    at: Floats
    bent: Bools
    source: str = "x"

    def columns(self, inputs: Inputs, order: int = 0) -> Floats:
        since, bent = inputs[self.source][:, None] - self.at[:, None], self.bent[:, None]
        columns = (since > -ROUNDING) * (1.0 * bent * (order == 1) if order else np.where(bent, since, 1.0))
        return np.asarray(columns[0] if len(columns) == 1 else columns)

    def values(self, coefficients: Floats, inputs: Inputs) -> Floats:
        return np.asarray(np.matvec(self.columns(inputs), coefficients))

    def series(self, chosen: Ints) -> Self:
        return replace(self, at=of_series(self.at, chosen), bent=of_series(self.bent, chosen))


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
