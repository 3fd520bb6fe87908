"""The shifts at which two groups could share a jump: a rise between two plateaus that is too steep for their doses.

A smooth curve spreads such a rise over the whole step between two doses, and so pins a shift that the data leave open.
The jump is a logistic curve in log dose, whose place, width and plateaus are profiled out by least squares.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from curvetest.arrays import Floats
from curvetest.solve.student import critical_value

RISE = 2 * special.logit(0.9)  # the logits from 10% to 90% of the way
# Widths of that rise, in steps between doses. The doses resolve one that is wider than a jump.
NARROWEST, JUMP, WIDEST = 1 / 64, 1.0, 16.0
REACH = 1.0  # in steps. A smooth curve misplaces each group's jump by up to half of one.
PARAMETERS = 5  # two plateaus, the place, the width and the shift
SHIFTS, POINTS, ZOOMS = 17, 7, 4  # of the searches


@dataclass(frozen=True)
class Jumps:
    """Each `dose` of each group, with the `contrast` by which a shift moves it, its `mean` and that mean's `precision`.

    The precisions are known to so many `dof`.
    """

    dose: Floats
    contrast: Floats
    mean: Floats
    precision: Floats
    dof: float

    def widened(self, value: float, low: float, high: float, limits: tuple[float, float], alpha: float) -> Floats:
        """The bounds, moved out to hold every shift near the `value` at which a likelihood ratio allows a jump.

        The ratio is against the best logistic curve of any width, or a test of fit if that curve fails it.
        """
        bounds, ends = np.array([low, high]), np.clip(value + REACH * self._step * np.array([-1, 1]), *limits)
        if low <= ends[0] and ends[1] <= high:
            return bounds
        shifts = np.linspace(ends[0], ends[1], SHIFTS)
        nearest = shifts[self._misfit(shifts, WIDEST).argmin()]
        around = np.clip(nearest + (shifts[1] - shifts[0]) * np.linspace(-1, 1, SHIFTS), *ends)
        spare = max(len(self.dose) - PARAMETERS, 1)
        best = min(self._misfit(around, WIDEST).min(), spare * special.fdtri(spare, self.dof, 1 - alpha))
        most = best + critical_value(alpha / 2, self.dof) ** 2
        shifts = np.union1d(shifts, around)
        allowed = np.flatnonzero(self._misfit(shifts, JUMP) <= most)
        for index, side in ((0, -1), (-1, 1)) if allowed.size else ():
            last = allowed[index]
            edge = side * np.inf if shifts[last] == limits[index] else shifts[last]
            if 0 <= last + side < len(shifts) and side * shifts[last + side] > side * bounds[index]:
                finer = np.linspace(shifts[last], shifts[last + side], SHIFTS)
                edge = finer[np.flatnonzero(np.r_[True, self._misfit(finer[1:-1], JUMP) <= most])[-1] + 1]
            bounds[index] = side * max(side * bounds[index], side * edge)
        return bounds

    @cached_property
    def _step(self) -> float:
        """Between neighbouring doses, in their logarithm, in the group where it is typically longer."""
        groups = (self.dose[(self.contrast == own) & (self.dose > 0)] for own in np.unique(self.contrast))
        return max((float(np.median(np.diff(np.log(np.sort(own))))) for own in groups if len(own) > 1), default=0.0)

    def _misfit(self, shifts: Floats, widest: float) -> Floats:
        """The least chi-square at each shift, on a grid that closes in on it.

        A curve is placed by its logit at one of the two doses beside the best cut, which its width then leaves alone.
        """
        logs = np.log(np.maximum(self.dose, 1e-300)) + shifts[:, None] * self.contrast
        distance = (logs[:, None] - self._beside_cut(logs)[..., None]) * RISE / self._step
        ends = np.log([NARROWEST, widest])
        centre, half = np.zeros((len(shifts), 2, 2)) + np.array([0, ends.mean()]), np.array([RISE, np.ptp(ends) / 2])
        grid = np.stack(np.meshgrid(*2 * [np.linspace(-1, 1, POINTS)]), axis=-1).reshape(-1, 2)
        for _ in range(ZOOMS):
            tried = np.clip(centre[:, :, None] + half * grid, [-np.inf, ends[0]], [np.inf, ends[1]])
            share = special.expit(tried[..., :1] + distance[:, :, None] * np.exp(-tried[..., 1:]))
            share -= np.average(share, axis=-1, weights=self.precision, keepdims=True)
            explained = (share @ self._scores) ** 2 / (share**2 @ self.precision + 1e-12 * self.precision.sum())
            centre = np.take_along_axis(tried, explained.argmax(axis=2)[..., None, None], axis=2)[:, :, 0]
            half = half * 2.5 / (POINTS - 1)
        return np.asarray(np.sum(self._scores**2 / self.precision) - explained.max(axis=(1, 2)))

    def _beside_cut(self, logs: Floats) -> Floats:
        """The two log doses between which a plain step fits best, (shifts, 2). Zero gives way to the lowest dose."""
        order = np.argsort(logs, axis=1)
        scores, below = (part[order].cumsum(axis=1)[:, :-1] for part in (self._scores, self.precision))
        cut = np.argmax(scores**2 / (below * (self.precision.sum() - below) + 1e-300), axis=1)
        beside = np.maximum(cut[:, None] + [0, 1], np.sum(self.dose == 0))
        return np.take_along_axis(np.take_along_axis(logs, order, axis=1), beside, axis=1)

    @cached_property
    def _scores(self) -> Floats:
        return np.asarray(self.precision * (self.mean - np.average(self.mean, weights=self.precision)))
