"""A log rate over x and a continuous covariate: the end of section 6 of Benavoli and Mangili (2015).

Points are rows (x, covariate), and a posterior's `slope` is the mixed derivative, once by each.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from curvetest.arrays import Floats
from curvetest.gp.dense import vector
from curvetest.gp.kernels import Pair, SquaredExponential
from curvetest.gp.laplace import Counts


@dataclass(frozen=True)
class AcrossCovariate(SquaredExponential):
    """A squared exponential with only a length, as the kernel along x has the variance."""

    label = "covariate"

    @property
    def parameter_names(self) -> tuple[str, ...]:
        return ("length",)

    def gradients(self, a: Floats, b: Floats) -> list[Floats]:
        return super().gradients(a, b)[1:]


class Surface(Pair):
    """The product of the `left` kernel along x and the `right` one across the covariate."""

    def __call__(self, a: Floats, b: Floats) -> Floats:
        return self.left(a[:, 0], b[:, 0]) * self.right(a[:, 1], b[:, 1])

    def slope_with_value(self, a: Floats, b: Floats) -> Floats:
        return self.left.slope_with_value(a[:, 0], b[:, 0]) * self.right.slope_with_value(a[:, 1], b[:, 1])

    def slope_with_slope(self, a: Floats, b: Floats) -> Floats:
        return self.left.slope_with_slope(a[:, 0], b[:, 0]) * self.right.slope_with_slope(a[:, 1], b[:, 1])

    def gradients(self, a: Floats, b: Floats) -> list[Floats]:
        x, covariate = (a[:, 0], b[:, 0]), (a[:, 1], b[:, 1])
        pairs = (self.left.gradients(*x), self.right(*covariate)), (self.right.gradients(*covariate), self.left(*x))
        return [part * other for parts, other in pairs for part in parts]


class SurfaceCounts(Counts):
    """Poisson counts with mean exposure · exp f(x, covariate)."""

    def __init__(self, x: ArrayLike, covariate: ArrayLike, y: ArrayLike, exposure: ArrayLike | None = None) -> None:
        super().__init__(x, y, exposure)
        self.x = np.column_stack([self.x, vector(covariate, "covariate", len(self.x))])
