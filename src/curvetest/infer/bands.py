"""Bands that hold for a whole curve at once, and the posterior behind them."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from curvetest.arrays import Floats, Ints
from curvetest.model.terms import CURVE_SIZES, Smoothness
from curvetest.solve.grid import Grid
from curvetest.solve.posterior import Posterior
from curvetest.solve.sandwich import RobustJoint, Sandwich
from curvetest.solve.student import Joint, log_sum, normalised, upper_tail

BIAS_ALLOWANCE = 0.6  # of the distance to a fit with the shortest length and two sizes rougher


@dataclass(frozen=True)
class Curves:
    """The distribution of any curve made from the coefficients, of which those before the `first` take no part."""

    posterior: Posterior
    first: int = 0

    def of(self, functional: Floats, smooth: bool = False) -> Joint:
        """Of `functional @ coefficients`. Unless it is taken as evenly `smooth`, it may have a sharper feature."""
        own = functional[..., self.first :]
        joint = self._joint.mapped(own) if self._robust is None else self._robust.mapped(functional)
        if smooth or not self._learnt:
            return joint
        bias = np.matvec(own, self._bias)
        return replace(joint, covariance=joint.covariance + bias[:, None] * bias[..., None])

    def mean(self, functional: Floats) -> Floats:
        return np.asarray(np.matvec(functional[..., self.first :], self.centre))

    def modelled_variance(self, functional: Floats) -> Floats:
        """Of each entry, with no allowance for bias and no sandwich."""
        own = functional[..., self.first :]
        return np.asarray(np.vecdot(own @ self._joint.covariance, own))

    @cached_property
    def coefficients(self) -> Joint:
        return self.of(np.eye(self.posterior.model.size))

    def by_subject(self) -> Floats:
        """Each subject's part in the error of the coefficients, (series, p, subjects)."""
        assert self._robust is not None
        return self._robust.sandwich.scores(self._robust.bread, self._robust.centre)[0]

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
    def _parts(self) -> tuple[Ints, list["Curves"]]:
        """Batches that each need few noise models, and the order that puts their series back."""
        members, parts = zip(*self.posterior.by_likely_noise(), strict=True)
        return np.argsort(np.concatenate(members)), [Curves(part, self.first) for part in parts]

    def _gathered(self, values: Iterable[Floats]) -> Floats:
        return np.concatenate(list(values))[self._parts[0]]

    @cached_property
    def _joint(self) -> Joint:
        joints = [part._grid.joint(self.first) for part in self._parts[1]]
        dof = self._gathered(part.posterior.grid.typical_dof for part in self._parts[1])
        return Joint(
            self._gathered(own.centre for own in joints), self._gathered(own.covariance for own in joints), dof
        )

    @cached_property
    def _bias(self) -> Floats:
        return BIAS_ALLOWANCE * (self._gathered(part._roughly() for part in self._parts[1]) - self.centre)

    def _roughly(self) -> Floats:
        grid = self.posterior.grid
        weight = normalised(grid.log_mass[:, :, 0]) * self._grid.hypothesis_weight[..., None]
        rougher = np.clip(np.arange(len(CURVE_SIZES)) + 2, 4, len(CURVE_SIZES) - 1)
        shortest = grid.first_shape(np.log(weight @ np.eye(len(rougher))[rougher] + 1e-300))
        return shortest.mean()[:, self.first :]

    @cached_property
    def _robust(self) -> RobustJoint | None:
        sandwich = Sandwich.of(self.posterior)
        return None if sandwich is None else sandwich.about(self._grid)


def band(curve: Joint, alpha: float) -> Floats:
    """Centre, low and high, (series, p, 3), holding for all the entries at once when they trace a curve."""
    length, dof = _length(curve) / np.pi, curve.dof
    # Both terms of the tube formula are nearly proportional to (1 + level² / dof)^(-dof / 2), so solve for that.
    height = np.log((length + 0.5) / alpha)
    for _ in range(3):
        level = np.sqrt(dof * np.expm1(2 * np.maximum(height, 1e-9) / dof))
        height = height + np.log(_tube(length, level, dof) / alpha)
    return curve.limits(np.sqrt(dof * np.expm1(2 * np.maximum(height, 1e-9) / dof)))


def excursion(curve: Joint, level: Floats) -> Floats:
    """The chance that each curve strays anywhere by more than `level` scales: Hotelling's tube formula."""
    return _tube(_length(curve) / np.pi, level, curve.dof)


def _length(curve: Joint) -> Floats:
    correlation = np.diagonal(curve.covariance, 1, axis1=1, axis2=2) / (curve.scale[:, 1:] * curve.scale[:, :-1])
    return np.asarray(np.arccos(np.clip(correlation, -1, 1)).sum(axis=1))


def _tube(turns: Floats, level: Floats, dof: Floats) -> Floats:
    crossings = turns * np.exp(-dof / 2 * np.log1p(level**2 / dof))
    return np.asarray(np.maximum(2 * upper_tail(level, dof) + crossings, 1e-300))
