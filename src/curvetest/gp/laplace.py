"""Laplace's approximation to the posterior of a log rate: equation 18 of Benavoli and Mangili (2015)."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import gammaln

from curvetest.arrays import Floats
from curvetest.errors import InputError
from curvetest.gp.dense import DensePosterior, vector
from curvetest.gp.kernels import Kernel
from curvetest.gp.solvers import solver_for

_MOST_STEPS = 100
_LARGEST_RISE = 2.0  # of the log rate in one step: Newton's method overshoots an exponential from below
_SETTLED = 1e-5  # the largest change of the log rate


@dataclass(frozen=True, eq=False)
class LaplacePosterior(DensePosterior):
    """The normal distribution that matches the posterior at its mode."""

    @cached_property
    def sensitivity(self) -> Floats:
        """K also acts through the mode, which sets W (Rasmussen and Williams 2006, section 5.5.1)."""
        through_mode, _ = self.solver.fit(-0.5 * self.solver.leverages / self.root_precision**2)
        return self.solver.sensitivity(0.5 * self.weights + through_mode, self.weights)


class Counts:
    """Poisson counts with mean exposure · exp f(x)."""

    def __init__(self, x: ArrayLike, y: ArrayLike, exposure: ArrayLike | None = None) -> None:
        self.x = vector(x, "x")
        self.y = vector(y, "y", len(self.x))
        self.exposure = np.ones_like(self.y) if exposure is None else vector(exposure, "exposure", len(self.x))
        if (self.y < 0).any() or (self.y % 1).any() or (self.exposure <= 0).any():
            raise InputError("counts must be whole numbers from 0 up, and exposures must be positive")

    def condition(self, kernel: Kernel) -> LaplacePosterior:
        """The posterior of f under a zero-mean prior."""
        solver_at = solver_for(kernel, self.x)
        curve = np.log((self.y + 0.1) / self.exposure)
        for _ in range(_MOST_STEPS):
            rate = self.exposure * np.exp(curve)
            solver, targets = solver_at(np.sqrt(rate)), curve + (self.y - rate) / rate
            weights, proposed = solver.fit(targets)
            step = proposed - curve
            if np.abs(step).max() < _SETTLED:
                fit = self.y @ np.log(rate) - rate.sum() - gammaln(self.y + 1).sum() - 0.5 * weights @ (curve - step)
                evidence = float(fit - 0.5 * solver.log_determinant)
                return LaplacePosterior(kernel, self.x, targets, weights, solver, evidence)
            curve = curve + np.minimum(step, _LARGEST_RISE)
        raise np.linalg.LinAlgError("Newton's method did not find the mode of the log rate")
