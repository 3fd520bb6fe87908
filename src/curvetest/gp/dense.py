"""The exact Gaussian-process posterior, by dense linear algebra: equations 2 to 14 of Benavoli and Mangili (2015)."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import cho_solve, cholesky, lapack, solve_triangular
from scipy.special import ndtri

from curvetest.arrays import Floats
from curvetest.errors import InputError
from curvetest.gp.kernels import Kernel

MOST_POINTS = 5000  # one matrix then takes 200 MB


@dataclass(frozen=True, eq=False)
class Normal:
    """The joint posterior of a curve at some points."""

    mean: Floats
    covariance: Floats

    @property
    def sd(self) -> Floats:
        return np.sqrt(np.maximum(self.covariance.diagonal(), 0))

    def interval(self, alpha: float = 0.05) -> tuple[Floats, Floats]:
        """The limits that hold the curve with probability 1 - alpha at each point."""
        reach = -ndtri(alpha / 2) * self.sd
        return self.mean - reach, self.mean + reach

    def draws(self, count: int, rng: int | np.random.Generator | None = 0) -> Floats:
        """Shape (count, points), in pairs mirrored about the mean."""
        # The covariance is singular, and its symmetric root, unlike its eigenvectors, varies smoothly with the data.
        values, vectors = np.linalg.eigh(self.covariance)
        root = (vectors * np.sqrt(np.maximum(values, 0))) @ vectors.T
        half = np.random.default_rng(rng).standard_normal(((count + 1) // 2, len(root))) @ root
        return np.asarray(self.mean + np.concatenate([half, -half])[:count])

    def mapped(self, matrix: Floats) -> "Normal":
        """The posterior of `matrix @ curve`."""
        return Normal(matrix @ self.mean, matrix @ self.covariance @ matrix.T)

    def __sub__(self, other: "Normal") -> "Normal":
        """The difference of independent curves."""
        return Normal(self.mean - other.mean, self.covariance + other.covariance)


@dataclass(frozen=True, eq=False)
class DensePosterior:
    """A Gaussian process given data, as `Measurements.condition` and `Counts.condition` return it.

    With K the prior covariance and W the diagonal precision of the data, `factor` is the lower Cholesky factor of
    I + √W K √W, and K `weights` is the posterior mean. `log_likelihood` is that of the data given the kernel.
    """

    kernel: Kernel
    x: Floats
    weights: Floats
    root_precision: Floats
    factor: Floats
    log_likelihood: float

    def value(self, at: ArrayLike, component: Kernel | None = None) -> Normal:
        """The function at the given points, or one `component` of it: one or several of the kernel's `terms`."""
        kernel, points = self._part(component), vector(at, "at")
        return self._conditioned(kernel(points, self.x), kernel(points, points))

    def slope(self, at: ArrayLike, component: Kernel | None = None) -> Normal:
        """The derivative of the function, or of one `component` of it."""
        kernel, points = self._part(component), vector(at, "at")
        return self._conditioned(kernel.slope_with_value(points, self.x), kernel.slope_with_slope(points, points))

    @cached_property
    def inverse(self) -> Floats:
        """(K + W⁻¹)⁻¹."""
        half = lapack.dtrtri(self.factor, lower=True)[0] * self.root_precision
        return np.asarray(half.T @ half)

    @cached_property
    def sensitivity(self) -> Floats:
        """The derivative of `log_likelihood` by each entry of K."""
        return 0.5 * (np.outer(self.weights, self.weights) - self.inverse)

    def _part(self, component: Kernel | None) -> Kernel:
        if component is not None and not all(term in self.kernel.terms for term in component.terms):
            raise InputError("component must be made of the terms of this posterior's kernel, with their parameters")
        return component or self.kernel

    def _conditioned(self, cross: Floats, prior: Floats) -> Normal:
        explained = solve_triangular(self.factor, (cross * self.root_precision).T, lower=True)
        return Normal(cross @ self.weights, prior - explained.T @ explained)


class Measurements:
    """Values of a function with independent Gaussian noise."""

    def __init__(self, x: ArrayLike, y: ArrayLike) -> None:
        self.x = vector(x, "x")
        self.y = vector(y, "y", len(self.x))

    def condition(self, kernel: Kernel, noise: float) -> DensePosterior:
        """The posterior under a zero-mean prior, for this variance of the noise."""
        if not 0 < noise < np.inf:
            raise InputError(f"noise must be a positive variance, not {noise!r}")
        root = np.full(len(self.x), noise**-0.5)
        factor = balanced_factor(kernel(self.x, self.x), root)
        weights = cho_solve((factor, True), self.y, check_finite=False) / noise
        log_determinant = 2 * np.log(factor.diagonal()).sum() + len(self.x) * np.log(2 * np.pi * noise)
        return DensePosterior(kernel, self.x, weights, root, factor, -0.5 * float(self.y @ weights + log_determinant))


def balanced_factor(covariance: Floats, root_precision: Floats) -> Floats:
    """The lower Cholesky factor of I + √W K √W, whose eigenvalues are at least 1, so that it needs no jitter."""
    matrix = covariance * np.outer(root_precision, root_precision)
    matrix.flat[:: len(matrix) + 1] += 1
    return np.asarray(cholesky(matrix.T, lower=True, overwrite_a=True, check_finite=False))


def vector(values: ArrayLike, name: str, length: int | None = None) -> Floats:
    """Finite numbers in one dimension, few enough for dense matrices."""
    try:
        array = np.atleast_1d(np.asarray(values, dtype=float))
    except (TypeError, ValueError):
        raise InputError(f"{name} must hold numbers") from None
    if array.ndim != 1 or not array.size or not np.isfinite(array).all():
        raise InputError(f"{name} must be a non-empty 1-D array of finite numbers")
    if length not in (None, len(array)):
        raise InputError(f"x has {length} values but {name} has {len(array)}")
    if len(array) > MOST_POINTS:
        raise InputError(f"{name} has {len(array):,} values, but the dense GP takes at most {MOST_POINTS:,}")
    return array
