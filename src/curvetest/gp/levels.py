"""A curve's height at each level of the design, estimated with no smoothing, and the turns that these show."""

from dataclasses import dataclass, replace

import numpy as np

from curvetest.arrays import Floats
from curvetest.gp.counts import Link
from curvetest.gp.moments import moments
from curvetest.gp.noise import NoiseGrid
from curvetest.gp.posterior import normalised
from curvetest.gp.rows import bin_of
from curvetest.gp.shape import Turns, Windows
from curvetest.gp.smooth import Solution

MOST_SHARED_LEVELS = 40  # across subjects who were not measured at the same positions
UNLIKELY_NOISE = 0.003


@dataclass(frozen=True)
class Levels:
    """`value` (levels,) at `position`. Each plausible noise model has a covariance, a `weight` and a `wary` weight.

    `information` is the precision of each level under independent noise.
    """

    position: Floats
    value: Floats
    information: Floats
    covariance: Floats
    weight: Floats
    wary: Floats
    dof: float

    @classmethod
    def of(cls, solution: Solution) -> "Levels":
        """For one series, with the noise that a smooth fit found."""
        rows, grid, posterior = solution.binned, solution.sums.grid, solution.posterior
        position, level = np.unique(rows.x, return_inverse=True)
        edges, precision = position, rows.sd**-2.0
        if rows.unit is not None and len(position) > MOST_SHARED_LEVELS:
            edges = position[np.unique(bin_of(position, MOST_SHARED_LEVELS), return_index=True)[1]]
            level = np.searchsorted(edges, rows.x, side="right") - 1
            position = np.bincount(level, precision * rows.x) / np.bincount(level, precision)

        def indicators(u: Floats) -> Floats:
            return np.eye(len(edges))[np.searchsorted(edges, u, side="right") - 1]

        weight = normalised(posterior.noise_log_mass[0])
        wary = grid.wary(posterior.noise_log_mass[0])
        kept = np.flatnonzero(wary > UNLIKELY_NOISE)
        weight = weight[kept] / weight[kept].sum()
        information = np.bincount(level, precision).astype(float)
        if rows.unit is None:
            value = np.bincount(level, precision * rows.y[0]) / information
            covariance = _covariance_of_means(
                information, np.bincount(level, 1 / rows.sd).astype(float), grid.take(kept.tolist())
            )
        else:
            sums = moments(rows, grid.take(kept.tolist()), indicators)
            covariance = np.linalg.inv(sums.gram[0])
            value = weight @ (covariance @ sums.cross[0, ..., None])[..., 0]
        dof = 1 / (weight @ (1 / posterior.noise_dof[0, kept]))
        covariance *= posterior.noise_variance()[0, kept, None, None]
        return cls(position, value, information, covariance, weight, wary[kept], float(dof))

    def turns(self, position: Floats, degree: int) -> Turns:
        """`position` places the levels on the axis along which the shape is meant."""
        windows = Windows.over(position, self.information, degree)
        return self._measured(windows, 1.0)

    def rate_turns(self, link: Link, curve: Floats) -> Turns:
        """The rises and falls of the rates themselves, given the fitted `curve` at which they were linearised.

        On this scale an empty cell is as informative as any other.
        """
        fitted = link.mean(curve)
        variance = link.variance(fitted)
        rates = replace(
            self,
            value=fitted + variance * (self.value - curve),
            covariance=self.covariance * np.outer(variance, variance),
        )
        windows = Windows.over(self.position, self.information / variance, 1)
        # A window is judged by the variance it would have if it were flat at its own mean.
        seen = link.variance(np.clip(windows.average @ rates.value, 0, 1 if link.bounded else np.inf))
        return rates._measured(windows, np.maximum(seen / link.variance(windows.average @ fitted), 1))

    def _measured(self, windows: Windows, inflation: Floats | float) -> Turns:
        variances = np.vecdot(windows.contrast @ self.covariance, windows.contrast) * inflation
        return Turns.measure(windows, windows.contrast @ self.value, variances, self.weight, self.wary, self.dof)


def _covariance_of_means(information: Floats, total_precision: Floats, grid: NoiseGrid) -> Floats:
    """Of the levels' weighted means, when time runs one step per level."""
    index = np.arange(len(information))
    lag = np.abs(index[:, None] - index)
    shared = np.outer(total_precision / information, total_precision / information)
    own = np.diag(1 / information)
    return np.array(
        [m.lasting * np.exp(-index / max(m.memory, 0.2))[lag] * shared + m.local[0] * own for m in grid.models]
    )
