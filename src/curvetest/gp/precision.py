"""Multiplying by the inverse of the noise covariance, in time linear in the number of rows."""

from collections.abc import Callable

import numpy as np
from scipy.linalg import lapack

from curvetest.arrays import Floats, Ints
from curvetest.gp.basis import polynomials
from curvetest.gp.noise import NoiseGrid
from curvetest.gp.rows import Rows
from curvetest.gp.spacing import Spacing


class Precision:
    """The inverse covariance of the rows under every model of a grid, for unit noise variance.

    Subtracting from each row what it carries over from the one before cancels the exponential part of the
    covariance and leaves a banded matrix. The models are laid end to end, so one LAPACK call serves them all.
    The units' own polynomials are then eliminated unit by unit.
    """

    def __init__(self, rows: Rows, grid: NoiseGrid) -> None:
        self._sd = rows.sd
        self._even = bool((rows.sd == 1).all())
        self._count = len(grid)
        self.log_det = np.full(len(grid), 2 * np.log(rows.sd).sum())
        self._white = all(not model.lasting and model.local == (1.0,) for model in grid.models)
        if not self._white:
            self._factorise(rows, grid)
        self._units: tuple[Ints, Ints, Floats] | None = None
        if rows.effects is not None:
            self._eliminate_units(rows, rows.effects)

    def __call__(self, vectors: Floats) -> Floats:
        """Shape (k, n) to (k, models, n)."""
        solved = self._within_units(vectors)
        if self._units is not None:
            starts, sizes, whitened = self._units
            for direction in whitened:
                projection = np.add.reduceat(direction * vectors[:, None], starts, axis=-1)
                solved -= direction * np.repeat(projection, sizes, axis=-1)
        return solved

    def _factorise(self, rows: Rows, grid: NoiseGrid) -> None:
        steps = _steps(rows, grid.spacing)
        memory, lasting, alternating = np.array([(m.memory, m.lasting, m.alternating) for m in grid.models]).T
        by_reading = np.array([[model.by_reading] for model in grid.models])
        decay = (np.where(by_reading, _steps(rows, None), steps) if by_reading.any() else steps) / np.maximum(
            memory, 1e-3
        )[:, None]
        self._carry = np.exp(-np.minimum(decay, 200)) * (decay < 200)
        self._carry[alternating > 0] *= 1 - 2 * (np.minimum(steps, 1e6) % 2)
        bands = _differenced(_local_bands(steps, grid), self._carry)
        bands[0] -= lasting[:, None] * np.expm1(-2 * decay)
        # LAPACK wants entry (i + k, i) at [k, i]. The entries that would join two models are zero.
        stacked = np.array([np.roll(band.ravel(), -offset) for offset, band in enumerate(bands)])
        self._solve: Callable[[Floats], Floats]
        if len(stacked) == 2:
            pivots, multipliers, failed = lapack.dpttrf(stacked[0], stacked[1, :-1])
            self._solve = lambda right: lapack.dpttrs(pivots, multipliers, right, overwrite_b=True)[0]
        else:
            root, failed = lapack.dpbtrf(stacked, lower=True)
            pivots = root[0] ** 2
            self._solve = lambda right: lapack.dpbtrs(root, right, lower=True, overwrite_b=True)[0]
        if failed:
            raise np.linalg.LinAlgError("the noise covariance is not positive definite")
        self.log_det += np.log(pivots).reshape(len(grid), -1).sum(axis=1)

    def _within_units(self, vectors: Floats) -> Floats:
        if self._white:
            return np.repeat((vectors / self._sd**2)[:, None], self._count, axis=1)
        scaled = np.divide(vectors, self._sd, order="C")
        differences = np.roll(scaled, 1, axis=-1)[:, None] * -self._carry
        differences += scaled[:, None]
        flat: Floats = self._solve(differences.reshape(len(vectors), -1).T).T
        flat[:, :-1] -= self._carry.ravel()[1:] * flat[:, 1:]
        solved = flat.reshape(differences.shape)
        return solved if self._even else np.divide(solved, self._sd, out=solved)

    def _eliminate_units(self, rows: Rows, effects: Floats) -> None:
        """Woodbury's identity, with each unit's small matrix factorised by Gram-Schmidt for all units at once."""
        starts = rows.unit_starts
        sizes = np.diff(starts, append=len(rows.x))
        own = (polynomials(rows.x, len(effects)) @ effects).T
        solved = self._within_units(own)
        for index, column in enumerate(own):
            pivot = 1 + np.add.reduceat(solved[index] * column, starts, axis=-1)
            solved[index] /= np.repeat(np.sqrt(pivot), sizes, axis=-1)
            overlap = np.add.reduceat(solved[index] * own[index + 1 :, None], starts, axis=-1)
            solved[index + 1 :] -= solved[index] * np.repeat(overlap, sizes, axis=-1)
            self.log_det += np.log(pivot).sum(axis=-1)
        self._units = starts, sizes, solved


def _steps(rows: Rows, spacing: Spacing | None) -> Floats:
    """The time since the row before, infinite where a unit begins."""
    clock = rows.x if spacing is None else spacing.clock(rows.x)
    steps = np.diff(clock, prepend=0.0)
    if spacing is None:
        steps = (steps != 0).astype(float)
    steps[rows.unit_starts] = np.inf
    return steps


def _local_bands(steps: Floats, grid: NoiseGrid) -> Floats:
    """The local covariance of row i with row i - k, at [k, model, i]."""
    width = max(len(model.local) for model in grid.models)
    local = np.array([model.local + (0.0,) * (width + 1 - len(model.local)) for model in grid.models])
    bands = np.zeros((width + 2, len(grid), len(steps)))
    bands[0] = local[:, :1]
    lag = np.zeros_like(steps)
    for offset in range(1, width):
        lag = lag + np.roll(steps, offset - 1)
        bands[offset] = local[:, np.minimum(lag, width).astype(int)]
    return bands


def _differenced(bands: Floats, carry: Floats) -> Floats:
    """The bands of the covariance of e[i] - carry[i] e[i - 1]."""
    earlier = np.roll(bands, 1, axis=-1)
    result = np.empty_like(bands[:-1])
    for offset in range(len(result)):
        partner = np.roll(carry, offset, axis=-1)
        nearer = earlier[offset - 1] if offset else bands[1]
        result[offset] = bands[offset] - carry * nearer - partner * (bands[offset + 1] - carry * earlier[offset])
    return result
