"""The sizes of the noise and of the curve, as the fitting loop last found them under independent noise."""

from dataclasses import dataclass

import numpy as np

from curvetest.arrays import Bools, Floats, Ints
from curvetest.model.model import Model
from curvetest.model.terms import CURVE_SIZES, Smoothness
from curvetest.solve.grid import Grid


@dataclass(frozen=True)
class Scales:
    """The noise `variance` and its `dof`, (series,), and the prior variance that each shape of a `bend` contributes."""

    variance: Floats
    dof: Floats
    bend: Floats

    @classmethod
    def blank(cls, model: Model, count: int) -> "Scales":
        prior = model.terms[-1].prior
        shapes = len(prior.roots) if isinstance(prior, Smoothness) else 0
        return cls(np.ones(count), np.ones(count), np.ones((count, shapes)))

    def series(self, chosen: Ints) -> "Scales":
        return Scales(self.variance[chosen], self.dof[chosen], self.bend[chosen])

    def keep(self, series: Ints, grid: Grid, chosen: Bools) -> None:
        """For these series, the geometric means of the `chosen` ones of a grid."""
        weight = grid.weight[chosen]
        logs = np.vecdot(weight, np.log(grid.variance[chosen]))
        self.variance[series], self.dof[series] = np.exp(logs.sum(axis=(1, 2))), grid.typical_dof[chosen]
        if self.bend.size:
            share, unit = weight.sum(axis=3), np.broadcast_to(grid.unit, grid.weight.shape[:3])[chosen]
            logs += weight @ np.log(np.maximum(CURVE_SIZES, 1)) + share * np.log(unit)
            self.bend[series] = share.sum(axis=1) * np.exp(logs.sum(axis=1) / share.sum(axis=1))
