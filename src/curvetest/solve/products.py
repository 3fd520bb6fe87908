"""What goes into a GLS solve, and the sums that come out."""

from dataclasses import dataclass, field, fields

import numpy as np

from curvetest.arrays import Floats, Ints
from curvetest.model.terms import of_series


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


@dataclass(frozen=True)
class Products:
    """X'PX, X'Py and y'Py, where each noise model's P is scaled to the same determinant.

    `gram` is (series or 1, models, p, p), `cross` (series, models, p), and the rest are (series, models). Models with
    no memory have one `gram` and `cross` between them. `count` is the number of cells. The noise variance has a
    conjugate prior of `prior_dof` degrees of freedom with the sum of squares `prior_squares`, and is at least `floor`.
    It is that of an `innovation`, in the units of `Noise`. Common terms with a known prior spend only the `unabsorbed`
    share of their degrees of freedom.
    """

    gram: Floats
    cross: Floats
    total: Floats
    count: Floats
    prior_dof: Floats
    prior_squares: Floats
    floor: Floats
    log_prior: Floats
    innovation: Floats
    unabsorbed: Floats

    def series(self, chosen: Ints) -> "Products":
        return Products(*(of_series(getattr(self, part.name), chosen) for part in fields(self)))

    def models(self, chosen: Ints) -> "Products":
        return Products(*(of_hypotheses(getattr(self, part.name), chosen) for part in fields(self)))


def of_hypotheses(values: Floats, chosen: Ints) -> Floats:
    """An array whose second axis has length one serves every hypothesis."""
    return values if values.shape[1] == 1 else values[:, chosen]
