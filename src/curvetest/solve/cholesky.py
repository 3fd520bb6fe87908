"""The inverse Cholesky factors of many small matrices, on which LAPACK would spend most of its time in calls."""

import numpy as np

from curvetest.arrays import Floats
from curvetest.compiled import kernel


def inverse_root(matrices: Floats, ridge: Floats) -> Floats:
    """The lower triangular R with R (A + diag(ridge)) R' = I, for each semidefinite A in a stack, (..., p, p)."""
    roots, size = np.empty(matrices.shape), matrices.shape[-1]
    if size:
        flat, ridges = matrices.reshape(-1, size, size), np.empty(matrices.shape[:-1])
        ridges[...] = ridge
        flat = np.require(flat, requirements=["C", "W"])
        _invert(flat, ridges.reshape(-1, size), np.empty(size), roots.reshape(flat.shape))
    return roots


def least_squares(columns: Floats, y: Floats, ridge: Floats) -> Floats:
    """The coefficients, (series, p), of y on the columns, (series or 1, n, p)."""
    root = inverse_root(columns.mT @ columns, ridge)
    return np.asarray(np.vecmat(np.matvec(root, np.vecmat(y, columns)), root))


@kernel(reordering=True)
def _invert(matrices: Floats, ridge: Floats, lower: Floats, roots: Floats) -> None:
    """Row by row: l = R a is the new row of the factor L, and the new row of its inverse is (-l'R, 1) / pivot."""
    count, size = ridge.shape
    for k in range(count):
        for i in range(size):
            square = matrices[k, i, i]
            for j in range(i):
                total = 0.0
                for m in range(j + 1):
                    total += roots[k, j, m] * matrices[k, i, m]
                lower[j] = total
                square -= total * total
            for m in range(size):
                roots[k, i, m] = 0.0
            inverse = 1 / np.sqrt(max(square, 0.0) + ridge[k, i])  # rounding may take an empty pivot below zero
            for j in range(i):
                factor = lower[j] * inverse
                for m in range(j + 1):
                    roots[k, i, m] -= factor * roots[k, j, m]
            roots[k, i, i] = inverse
