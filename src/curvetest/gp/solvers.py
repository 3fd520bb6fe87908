"""The linear algebra of a posterior: dense for few points, and of low rank where that loses only rounding error.

K is the prior covariance at the data, and W the diagonal precision of the data.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property, partial

import numpy as np
from scipy.linalg import cho_solve, cholesky, lapack, solve_triangular

from curvetest.arrays import Floats, Ints
from curvetest.gp.kernels import Kernel

FEW_POINTS = 300  # up to here, dense matrices are fast enough
_ROUNDING = 1e-14  # of the largest prior variance
_LARGEST_RANK = 1 / 3  # as a share of the points; beyond it, a dense factor is cheaper
_BLOCK = 64


class Solver(ABC):
    """Solves with I + √W K √W. The data bear on the function only through its values at the `anchors`."""

    anchors: Floats
    root_precision: Floats
    factor: Floats

    @property
    def log_determinant(self) -> float:
        return 2 * float(np.log(self.factor.diagonal()).sum())

    @abstractmethod
    def fit(self, targets: Floats) -> tuple[Floats, Floats]:
        """The weights (K + W⁻¹)⁻¹ targets, and the curve K weights."""

    @abstractmethod
    def condition(self, cross: Floats, prior: Floats, targets: Floats) -> tuple[Floats, Floats]:
        """The posterior mean and covariance of what has this covariance with the anchors, and this with itself."""

    @property
    @abstractmethod
    def leverages(self) -> Floats:
        """The posterior variance at each point of the data, times its precision."""

    @abstractmethod
    def sensitivity(self, left: Floats, right: Floats) -> Floats:
        """The derivative of leftᵀ K right − log_determinant / 2 by the covariance of each point with each anchor."""


class DenseSolver(Solver):
    """Every point is an anchor."""

    def __init__(self, x: Floats, covariance: Floats, root_precision: Floats) -> None:
        self.anchors, self.covariance, self.root_precision = x, covariance, root_precision
        self.factor = _factor_plus_identity(covariance * np.outer(root_precision, root_precision))

    def fit(self, targets: Floats) -> tuple[Floats, Floats]:
        root = self.root_precision
        weights = root * cho_solve((self.factor, True), root * targets, check_finite=False)
        return weights, self.covariance @ weights

    def condition(self, cross: Floats, prior: Floats, targets: Floats) -> tuple[Floats, Floats]:
        explained = solve_triangular(self.factor, (cross * self.root_precision).T, lower=True)
        return cross @ self.fit(targets)[0], prior - explained.T @ explained

    @property
    def leverages(self) -> Floats:
        return 1 - self.inverse.diagonal() / self.root_precision**2

    def sensitivity(self, left: Floats, right: Floats) -> Floats:
        return np.outer(left, right) - 0.5 * self.inverse

    @cached_property
    def inverse(self) -> Floats:
        """(K + W⁻¹)⁻¹."""
        half = lapack.dtrtri(self.factor, lower=True)[0] * self.root_precision
        return np.asarray(half.T @ half)


class LowRankSolver(Solver):
    """K is `basis`ᵀ `basis`, so the function is a regression on its rows, with standard normal coefficients."""

    def __init__(self, x: Floats, basis: Floats, pivots: Ints, root_precision: Floats) -> None:
        self.anchors, self.basis, self.pivots, self.root_precision = x[pivots], basis, pivots, root_precision
        self._weighted = basis * root_precision
        self.factor = _factor_plus_identity(self._weighted @ self._weighted.T)

    def fit(self, targets: Floats) -> tuple[Floats, Floats]:
        curve = self._coefficients(targets) @ self.basis
        return self.root_precision**2 * (targets - curve), curve

    def condition(self, cross: Floats, prior: Floats, targets: Floats) -> tuple[Floats, Floats]:
        loadings = solve_triangular(self.basis[:, self.pivots], cross.T, trans="T")
        uncertain = solve_triangular(self.factor, loadings, lower=True)
        covariance = np.vstack([uncertain, -loadings]).T @ np.vstack([uncertain, loadings])
        covariance += prior
        return self._coefficients(targets) @ loadings, covariance

    @property
    def leverages(self) -> Floats:
        return np.asarray(np.einsum("ij,ij->j", self._weighted, self._smoother))

    def sensitivity(self, left: Floats, right: Floats) -> Floats:
        # With C the anchors' columns of K and A their own block, K = C A⁻¹ Cᵀ. It changes through both.
        by_basis = np.outer(self.basis @ left, right) + np.outer(self.basis @ right, left)
        by_basis -= self._smoother * self.root_precision
        triangle = self.basis[:, self.pivots]
        by_columns = solve_triangular(triangle, by_basis, check_finite=False)
        by_columns[:, self.pivots] -= 0.5 * solve_triangular(triangle, self.basis @ by_columns.T).T
        return np.asarray(by_columns.T)

    @cached_property
    def _smoother(self) -> Floats:
        """Maps √W targets to the coefficients."""
        return np.asarray(cho_solve((self.factor, True), self._weighted, check_finite=False))

    def _coefficients(self, targets: Floats) -> Floats:
        return np.asarray(cho_solve((self.factor, True), self._weighted @ (self.root_precision * targets)))


def solver_for(kernel: Kernel, x: Floats) -> Callable[[Floats], Solver]:
    """A function from √W to the solver. The work on K is done once, here."""
    if len(x) > FEW_POINTS and (found := _pivoted_cholesky(kernel, x)):
        return partial(LowRankSolver, x, *found)
    return partial(DenseSolver, x, kernel(x, x))


def _pivoted_cholesky(kernel: Kernel, x: Floats) -> tuple[Floats, Ints] | None:
    """The factor's rows and their pivots, or None if the rank is not low.

    LAPACK's needs all of K, which takes far longer to fill than the few columns that are used.
    """
    blocks = np.split(x, range(_BLOCK, len(x), _BLOCK))
    unexplained = np.concatenate([kernel(block, block).diagonal() for block in blocks])
    negligible = _ROUNDING * unexplained.max()
    basis = np.empty((int(_LARGEST_RANK * len(x)), len(x)))
    pivots: list[int] = []
    for rank in range(len(basis)):
        pivot = int(unexplained.argmax())
        if unexplained[pivot] <= negligible:
            return (basis[:rank], np.array(pivots)) if rank else None
        column = kernel(x[[pivot]], x)[0] - basis[:rank, pivot] @ basis[:rank]
        column[pivot] = unexplained[pivot]  # the same but for rounding, which must not make it zero
        basis[rank] = column / np.sqrt(unexplained[pivot])
        unexplained -= basis[rank] ** 2
        pivots.append(pivot)
    return None


def _factor_plus_identity(matrix: Floats) -> Floats:
    """The lower Cholesky factor of I + matrix, whose eigenvalues are at least 1, so that it needs no jitter."""
    matrix.flat[:: len(matrix) + 1] += 1
    return np.asarray(cholesky(matrix.T, lower=True, overwrite_a=True, check_finite=False))
