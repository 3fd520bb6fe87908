"""Bands that hold for a whole curve at once, and the posterior behind them."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from curvetest.arrays import Floats
from curvetest.model.terms import CURVE_SIZES, Smoothness
from curvetest.solve.grid import Grid
from curvetest.solve.posterior import Posterior
from curvetest.solve.sandwich import Sandwich
from curvetest.solve.student import Joint, critical_value, log_sum, normalised, upper_tail

BIAS_ALLOWANCE = 0.6  # of the distance to a fit with the shortest length and two sizes rougher
DRAWS = 400
MOST_CONDITIONS = 250  # those nearest to being violated decide the probability
FITTED_TAIL = 0.1  # below this frequency among the draws, a Student tail takes over


@dataclass(frozen=True)
class Curves:
    """The distribution of any curve made from one series' coefficients."""

    posterior: Posterior

    def of(self, functional: Floats, smooth: bool = False) -> Joint:
        """Of `functional @ coefficients`. Unless it is taken as evenly `smooth`, it may have a sharper feature."""
        joint = (
            self._joint.mapped(functional) if self._sandwich is None else self._sandwich.joint(self._grid, functional)
        )
        if smooth or not self._learnt:
            return joint
        bias = functional @ self._bias
        return replace(joint, covariance=joint.covariance + np.outer(bias, bias))

    @property
    def centre(self) -> Floats:
        return self._joint.centre

    @property
    def _learnt(self) -> bool:
        return isinstance(self.posterior.model.terms[-1].prior, Smoothness)

    @cached_property
    def _grid(self) -> Grid:
        """The marginal likelihood favours the smoothest curve that fits, and bands from it miss shallow dips.

        So they are undersmoothed: each size hands its weight to the next, and the curve has some bend.
        """
        grid = self.posterior.grid
        if not self._learnt:
            return grid
        smaller = np.arange(len(CURVE_SIZES)) - 1
        log_mass = grid.log_mass[..., smaller]
        log_mass[..., -1] = np.logaddexp(log_mass[..., -1], grid.log_mass[..., -1])
        log_mass[..., CURVE_SIZES <= 1] -= 1e3
        within = log_sum(log_mass.reshape(*log_mass.shape[:2], -1))
        log_mass += (np.log(grid.doubting_straight.hypothesis_weight) - within)[..., None, None]
        return replace(grid, log_mass=log_mass, variance=grid.variance[..., smaller])

    @cached_property
    def _joint(self) -> Joint:
        return replace(
            self._grid.joint(), dof=float(1 / (self.posterior.grid.hypothesis_weight / self.posterior.grid.dof).sum())
        )

    @cached_property
    def _bias(self) -> Floats:
        grid = self.posterior.grid
        weight = normalised(grid.log_mass[:, :, 0]) * self._grid.hypothesis_weight[..., None]
        rougher = np.clip(np.arange(len(CURVE_SIZES)) + 2, 4, len(CURVE_SIZES) - 1)
        log_mass = np.full(grid.log_mass.shape, -np.inf)
        log_mass[:, :, 0] = np.log(weight @ np.eye(len(rougher))[rougher] + 1e-300)
        return np.asarray(BIAS_ALLOWANCE * (replace(grid, log_mass=log_mass).mean()[0] - self.centre))

    @cached_property
    def _sandwich(self) -> Sandwich | None:
        return Sandwich.of(self.posterior)


def band(curve: Joint, alpha: float) -> Floats:
    """Centre, low and high, (p, 3), holding for all the entries at once when they trace a curve."""
    levels = critical_value(alpha / 2 * np.geomspace(1, 1e-4, 12), curve.dof)
    return curve.limits(float(np.interp(-np.log(alpha), -np.log(excursion(curve, levels)), levels)))


def excursion(curve: Joint, level: Floats) -> Floats:
    """The chance that the curve strays anywhere by more than `level` scales: Hotelling's tube formula."""
    scale = curve.scale
    length = np.arccos(np.clip(np.diag(curve.covariance, 1) / (scale[1:] * scale[:-1]), -1, 1)).sum()
    crossings = length / np.pi * np.exp(-curve.dof / 2 * np.log1p(level**2 / curve.dof))
    return np.asarray(np.maximum(2 * upper_tail(level, curve.dof) + crossings, 1e-300))


def central(draws: Floats, alpha: float) -> Floats:
    """The median, low and high of some draws."""
    return np.asarray(np.interp([0.5, alpha / 2, 1 - alpha / 2], np.linspace(0, 1, len(draws)), np.sort(draws)))


def violation_tail(conditions: Floats, curve: Joint, draws: Floats) -> float:
    """The posterior probability that any of `conditions @ curve` is positive, good far into the tail."""
    room = -conditions @ curve.centre
    if room.min() <= 0:
        return 1.0
    scores = room / np.sqrt(np.maximum(np.vecdot(conditions @ curve.covariance, conditions), 1e-280))
    closest = np.argsort(scores)[:MOST_CONDITIONS]
    # How much of its room each draw uses up.
    used = ((draws - curve.centre) @ (conditions[closest].T / room[closest])).max(axis=1)
    usual = central(used, 2 * FITTED_TAIL)[2]
    if usual >= 1:
        return float(np.mean(used > 1))
    beyond, reference = upper_tail(scores.min() * np.array([1, max(usual, 0)]), curve.dof)
    return float(FITTED_TAIL * beyond / max(reference, 1e-300))
