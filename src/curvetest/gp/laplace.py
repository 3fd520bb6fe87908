"""Laplace's approximation to the posterior of a log rate: equation 18 of Benavoli and Mangili (2015)."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import cho_solve
from scipy.special import gammaln

from curvetest.arrays import Floats
from curvetest.errors import InputError
from curvetest.gp.dense import DensePosterior, balanced_factor, vector
from curvetest.gp.kernels import Kernel

_MOST_STEPS = 100
_LARGEST_RISE = 2.0  # of the log rate in one step: Newton's method overshoots an exponential from below
_SETTLED = 1e-5  # the largest change of the log rate


@dataclass(frozen=True, eq=False)
class LaplacePosterior(DensePosterior):
    """The normal distribution that matches the posterior at its mode. `prior` is K."""

    prior: Floats

    @cached_property
    def sensitivity(self) -> Floats:
        """K also acts through the mode, which sets W (Rasmussen and Williams 2006, section 5.5.1)."""
        reduction = self.inverse @ self.prior
        by_mode = -0.5 * self.root_precision**2 * (self.prior.diagonal() - (self.prior * reduction).sum(axis=0))
        left = 0.5 * self.weights + by_mode - reduction @ by_mode
        return np.asarray(np.outer(left, self.weights) - 0.5 * self.inverse)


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
        prior = kernel(self.x, self.x)
        curve = np.log((self.y + 0.1) / self.exposure)
        for _ in range(_MOST_STEPS):
            rate = self.exposure * np.exp(curve)
            root = np.sqrt(rate)
            factor = balanced_factor(prior, root)
            weights = root * cho_solve((factor, True), root * curve + (self.y - rate) / root, check_finite=False)
            step = prior @ weights - curve
            if np.abs(step).max() < _SETTLED:
                fit = self.y @ np.log(rate) - rate.sum() - gammaln(self.y + 1).sum() - 0.5 * weights @ (curve - step)
                evidence = float(fit - np.log(factor.diagonal()).sum())
                return LaplacePosterior(kernel, self.x, weights, root, factor, evidence, prior)
            curve = curve + np.minimum(step, _LARGEST_RISE)
        raise np.linalg.LinAlgError("Newton's method did not find the mode of the log rate")
