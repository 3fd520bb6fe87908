"""The exact Gaussian-process posterior: equations 2 to 14 of Benavoli and Mangili (2015)."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import lapack, svd
from scipy.special import ndtri

from curvetest.arrays import Floats
from curvetest.errors import InputError
from curvetest.gp import solvers
from curvetest.gp.kernels import Kernel

MOST_POINTS = 5000  # one matrix then takes 200 MB
_NEGLIGIBLE = 1e-9  # of the largest posterior variance


@dataclass(frozen=True, eq=False)
class Normal:
    """The joint posterior of a curve at some points."""

    mean: Floats
    covariance: Floats

    @property
    def sd(self) -> Floats:
        return np.sqrt(np.maximum(self.covariance.diagonal(), 0))

    @cached_property
    def spectrum(self) -> tuple[Floats, Floats]:
        """The covariance's eigenvalues, rising, and its eigenvectors as columns. Negligible ones may be left out."""
        largest = self.covariance.diagonal().max()
        if len(self.mean) <= solvers.FEW_POINTS or largest <= 0:
            values, vectors = np.linalg.eigh(self.covariance)
            return np.maximum(values, 0), vectors
        factor, pivots, rank, _ = lapack.dpstrf(self.covariance.T, tol=_NEGLIGIBLE * largest, lower=True)
        vectors, roots, _ = svd(np.tril(factor[:, :rank])[np.argsort(pivots)], full_matrices=False)
        return roots[::-1] ** 2, np.ascontiguousarray(vectors[:, ::-1])

    def interval(self, alpha: float = 0.05) -> tuple[Floats, Floats]:
        """The limits that hold the curve with probability 1 - alpha at each point."""
        reach = -ndtri(alpha / 2) * self.sd
        return self.mean - reach, self.mean + reach

    def draws(self, count: int, rng: int | np.random.Generator | None = 0) -> Floats:
        """Shape (count, points), in pairs mirrored about the mean."""
        # The covariance is singular, and its symmetric root, unlike its eigenvectors, varies smoothly with the data.
        values, vectors = self.spectrum
        white = np.random.default_rng(rng).standard_normal(((count + 1) // 2, len(vectors)))
        half = (white @ vectors * np.sqrt(values)) @ vectors.T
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

    The data act as Gaussian measurements `targets`. With K the prior covariance, K `weights` is the posterior mean at
    x. `log_likelihood` is that of the data given the kernel.
    """

    kernel: Kernel
    x: Floats
    targets: Floats
    weights: Floats
    solver: solvers.Solver
    log_likelihood: float

    @property
    def root_precision(self) -> Floats:
        return self.solver.root_precision

    @cached_property
    def _dense(self) -> solvers.DenseSolver:
        return solvers.DenseSolver(self.x, self.kernel(self.x, self.x), self.root_precision)

    @property
    def factor(self) -> Floats:
        """The lower Cholesky factor of I + √W K √W, where W is the diagonal precision of the data."""
        return self._dense.factor

    @property
    def inverse(self) -> Floats:
        """(K + W⁻¹)⁻¹."""
        return self._dense.inverse

    def value(self, at: ArrayLike, component: Kernel | None = None) -> Normal:
        """The function at the given points, or one `component` of it: one or several of the kernel's `terms`."""
        kernel, points = self._part(component), self._points(at)
        return self._conditioned(kernel(points, self.solver.anchors), kernel(points, points))

    def slope(self, at: ArrayLike, component: Kernel | None = None) -> Normal:
        """The derivative of the function, or of one `component` of it."""
        kernel, points = self._part(component), self._points(at)
        return self._conditioned(
            kernel.slope_with_value(points, self.solver.anchors), kernel.slope_with_slope(points, points)
        )

    @cached_property
    def sensitivity(self) -> Floats:
        """The derivative of `log_likelihood` by the prior covariance of each x with each of the solver's anchors."""
        return self.solver.sensitivity(0.5 * self.weights, self.weights)

    @property
    def noise_sensitivity(self) -> float:
        """The derivative of `log_likelihood` by the logarithm of the noise variance."""
        residuals = self.weights / self.root_precision
        return 0.5 * float(residuals @ residuals - (1 - self.solver.leverages).sum())

    def _points(self, at: ArrayLike) -> Floats:
        """Numbers, or rows for a function of several variables."""
        return vector(at, "at") if self.x.ndim == 1 else np.asarray(at, dtype=float)

    def _part(self, component: Kernel | None) -> Kernel:
        if component is not None and not all(term in self.kernel.terms for term in component.terms):
            raise InputError("component must be made of the terms of this posterior's kernel, with their parameters")
        return component or self.kernel

    def _conditioned(self, cross: Floats, prior: Floats) -> Normal:
        return Normal(*self.solver.condition(cross, prior, self.targets))


class Measurements:
    """Values of a function with independent Gaussian noise."""

    def __init__(self, x: ArrayLike, y: ArrayLike) -> None:
        self.x = vector(x, "x")
        self.y = vector(y, "y", len(self.x))

    def condition(self, kernel: Kernel, noise: float) -> DensePosterior:
        """The posterior under a zero-mean prior, for this variance of the noise."""
        if not 0 < noise < np.inf:
            raise InputError(f"noise must be a positive variance, not {noise!r}")
        solver = solvers.solver_for(kernel, self.x)(np.full(len(self.x), noise**-0.5))
        weights, _ = solver.fit(self.y)
        deviance = self.y @ weights + solver.log_determinant + len(self.x) * np.log(2 * np.pi * noise)
        return DensePosterior(kernel, self.x, self.y, weights, solver, -0.5 * float(deviance))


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
