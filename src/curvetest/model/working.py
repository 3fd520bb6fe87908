"""The rows' weights, and the Gaussian response that a family makes of y with them."""

from dataclasses import dataclass, field, fields

import numpy as np

from curvetest.arrays import Floats, Ints
from curvetest.model.terms import of_series


@dataclass(frozen=True)
class Weights:
    """What the fitting loop learns about the rows, (series or 1, n), and the `excess` variance, (series, 1).

    `present` marks the rows that have a value, `far` is zero unless they are outliers, `trust` is the weight that this
    leaves them, and `spread` their relative standard deviation.
    """

    present: Floats
    far: Floats
    trust: Floats
    spread: Floats
    excess: Floats

    def series(self, chosen: Ints) -> "Weights":
        return Weights(*(of_series(getattr(self, part.name), chosen) for part in fields(self)))


@dataclass(frozen=True)
class Working:
    """A Gaussian response `y`, (series, n). The other arrays may have one row that serves every series.

    `precision` is the inverse variance, up to a factor that is at least `least`, (series, 1). `weight` runs from one
    down to zero for an outlier or a missing value, and is how much the row counts. `spread` is the part of the
    standard deviation that changes smoothly along the axis. `present` is zero for a missing value alone. `sd`,
    (series or 1, 1), is that at which y was linearised, if the precision does not hold it.
    """

    y: Floats
    precision: Floats
    weight: Floats
    least: Floats
    spread: Floats
    present: Floats
    sd: Floats = field(default_factory=lambda: np.ones((1, 1)))

    def series(self, chosen: Ints) -> "Working":
        others = (of_series(getattr(self, part.name), chosen) for part in fields(self)[1:])
        return Working(
            self.y[chosen], *(rows[:1] if len(rows) > 1 and (rows == rows[0]).all() else rows for rows in others)
        )

    def rows(self, chosen: Ints | slice) -> "Working":
        y, precision, weight, spread = (part[:, chosen] for part in (self.y, self.precision, self.weight, self.spread))
        return Working(y, precision, weight, self.least, spread, self.present[:, chosen], self.sd)
