"""The sums that come out of a GLS solve."""

from dataclasses import dataclass, fields

from curvetest.arrays import Floats, Ints
from curvetest.model.terms import of_series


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
