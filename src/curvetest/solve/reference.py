"""The conjugate prior of the noise variance, from replicates, stated errors and the other series of a screen."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from curvetest.arrays import Floats
from curvetest.model.model import Model
from curvetest.model.noise import NoiseGrid
from curvetest.model.working import Working
from curvetest.solve.cells import Cells
from curvetest.solve.inside import Inside

LEAST_VARIANCE = 1e-9  # of the noise, relative to the mean square of y. It keeps noise-free data clear of rounding.
KNOWN_DOF = 1e6


@dataclass(frozen=True)
class Variances:
    """For a `count` of cells, whose replicates are `adjusted`. Arrays are (series or 1, 1)."""

    model: Model
    cells: Cells
    count: Floats
    adjusted: Inside

    @property
    def working(self) -> Working:
        return self.cells.working

    @cached_property
    def scatter(self) -> tuple[Floats, Floats]:
        """The variance among replicates, and its degrees of freedom."""
        none = np.zeros((len(self.working.y), 1))
        if (squares := self.cells.squares_among_replicates) is None:
            return none, none
        dof = np.maximum(none + self.cells.further_replicates - self.adjusted.dof, 0)
        return np.maximum(squares - self.adjusted.explained, 0) * (dof > 0) / np.maximum(dof, 1e-300), dof

    @cached_property
    def rounding(self) -> Floats:
        return LEAST_VARIANCE * self.cells.squares / self.count + 1e-200

    @cached_property
    def in_users_units(self) -> tuple[Floats, Floats]:
        """The log of what a variance of one stands for, and the level that the variances of a screen may follow.

        That level is the variance which the family itself accounts for, as edgeR's is the mean count, or else y's.
        """
        assert self.model.scale is not None
        log_unit, working = 2 * np.log(self.model.scale.size), self.working
        if self.model.family.size is None:
            return log_unit, self.model.scale.centre
        log_unit = log_unit + np.log(working.weight.sum(axis=1) / self.cells.information.sum(axis=1))[:, None]
        return log_unit, log_unit + np.log(working.least)

    def prior(self, noise: NoiseGrid, innovation: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        """Under each model: the dof, the sum of squares, the least variance, and a term of the model's log odds."""
        plain = (*self._own(noise, innovation), np.zeros((1, 1)))
        if not any(model.learnt for model in noise.models):
            return plain
        learnt = np.array([model.learnt for model in noise.models])[noise.numbers]
        pairs = zip(self._moderated(noise, innovation), plain, strict=True)
        dof, squares, floor, odds = (np.where(learnt, moderated, other) for moderated, other in pairs)
        return dof, squares, floor, odds

    def _own(self, noise: NoiseGrid, innovation: Floats) -> tuple[Floats, Floats, Floats]:
        (scatter, dof), known = self.scatter, self.working.least
        # Only the scatter beyond the stated errors is an estimate (Satterthwaite).
        estimated = 1 - known / np.maximum(np.maximum(scatter, known), 1e-300)
        dof = np.where(estimated > 0, dof / (estimated**2 + dof / KNOWN_DOF + 1e-300), KNOWN_DOF)
        variance = np.maximum(np.maximum(scatter, known), self.rounding)
        factor, trust, lowest = noise.excess
        dof = dof / (1 + dof / trust)
        # What replicates share grows against the error of their mean with their number. `EXCESS` is for triplicates.
        factor = 1 + (factor - 1) * np.maximum(self.cells.replication / 3, 1)
        if self.model.rows.subject is not None:  # a subject's own curve comes on top of the whole known variance
            lowest = innovation
        return dof, dof * variance * factor, np.where(factor > 1, variance * lowest, np.maximum(self.rounding, known))

    def _moderated(self, noise: NoiseGrid, innovation: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        """As in limma. A series whose variance is unlike the rest turns to the models that are not moderated."""
        (scatter, dof), prior = self.scatter, noise.empirical.variance if noise.empirical else None
        factor, floor = np.where(dof > 0, innovation, 1), np.maximum(self.rounding, self.working.least)
        squares, odds = dof * np.maximum(scatter, self.rounding), np.zeros((1, 1))
        if prior is not None:
            log_unit, level = self.in_users_units
            borrowed = prior.squares(level, log_unit)
            half, own = prior.dof / 2, np.maximum(dof, 1e-9) / 2
            # The density of the scatter's logarithm, which has a scaled F distribution.
            density = special.xlogy(own, (squares + 1e-300) / (squares + borrowed)) - half * np.log1p(
                squares / borrowed
            )
            odds = np.where(dof > 0, density - special.betaln(own, half), 0) - prior.log_density
            squares, dof = squares + borrowed, dof + prior.dof
        return dof, squares * factor, floor * factor, odds
