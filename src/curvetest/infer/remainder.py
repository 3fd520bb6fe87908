"""What a free curve may lack where the truth is sharper than its spline, as a mean and a standard deviation."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from curvetest.arrays import Floats
from curvetest.infer.bands import BIAS_ALLOWANCE, Curves
from curvetest.infer.crossings import unresolved
from curvetest.infer.features import END_LEVELS, Ends, rounded_off
from curvetest.infer.levels import Levels
from curvetest.solve.student import Joint

SAMPLING_SHARE = 0.5  # of the smooth curve's variance, which any other fit's distance from it holds by chance
AT_LEVEL = 1e-6  # of a step
EITHER_END = 0.5  # the standard deviation of a value that may lie at either end of a move, as a share of it


@dataclass(frozen=True)
class Remainder:
    """Of the `smooth` curve, which `functional` gives at any u, given its unsmoothed `levels`."""

    levels: Levels
    smooth: Curves
    functional: Callable[[Floats], Floats]

    def at_ends(self, u: Floats) -> tuple[Floats, Floats]:
        """The mean and the variance, (series, k), that steep ends add. Only a spread that is learnt can hide them."""
        if not self.levels.posterior.model.family.linear:
            return np.zeros((1, len(u))), np.zeros((1, len(u)))
        return self._ends.at(u)

    def at(self, u: Floats, known: Floats) -> tuple[Floats, Floats]:
        """The mean and the standard deviation for the first series, whose smooth curve has the variance `known`."""
        mean, variance = self.at_ends(u)
        position, (at_levels, between, jumps) = self.levels.position[0], self._doubts
        step = np.clip(np.searchsorted(position, u) - 1, 0, len(position) - 2)
        share = (u - position[step]) / np.diff(position)[step]
        inside = share.clip(0, 1)
        # The outermost cell of a long record is a mean, beyond which a sharp curve goes on to draw away.
        sharp = np.interp(u, position, at_levels) * (1 + 2 * np.minimum(np.abs(share - inside), 1)) ** 2
        # A jump may come straight after a level, or just before the next.
        sharp = np.maximum(sharp, jumps[step] * (inside * (1 - inside) > AT_LEVEL))
        bridge = between[step] * 4 * inside * (1 - inside)
        return mean[0], np.sqrt(variance[0] + np.maximum(sharp + bridge - SAMPLING_SHARE * known, 0))

    def added_to(self, curve: Joint, u: Floats) -> Joint:
        return _plus(curve, *self.at(u, curve.scale[0] ** 2))

    def added_to_derivative(self, curve: Joint, u: Floats, order: int, pace: Floats) -> Joint:
        """Along x, with which u moves at this `pace`. A jump that is rounded off is a slope all around it."""
        variance = np.interp(u, self.levels.position[0], self._rounded_off(self._centre[0], order)[0]) * pace ** (
            2 * order
        )
        return _plus(curve, 0 * u, np.sqrt(np.maximum(variance - SAMPLING_SHARE * curve.scale[0] ** 2, 0)))

    def with_ends(self, curve: Joint, u: Floats) -> Joint:
        """With nothing but the steep ends."""
        mean, variance = self.at_ends(u)
        return _plus(curve, mean, np.sqrt(variance))

    def added_to_change(self, change: Joint) -> Joint:
        """To the change from the first x to the last."""
        mean, variance = self.at_ends(np.array([0.0, 1.0]))
        return _plus(change, np.diff(mean), np.sqrt(variance.sum(axis=1, keepdims=True)))

    @cached_property
    def _columns(self) -> Floats:
        """At the levels, (series or 1, levels, p)."""
        position = self.levels.position
        if len(position) == 1:
            return self.functional(position[0])[None]
        places, which = np.unique(position, return_inverse=True)
        return self.functional(places)[which]

    @cached_property
    def _centre(self) -> Floats:
        return self.smooth.mean(self._columns)

    @cached_property
    def _ends(self) -> Ends:
        levels = self.levels
        inwards = np.arange(min(END_LEVELS, levels.position.shape[1]))
        outer, weight = np.array([inwards, -1 - inwards]), levels.even_information
        known = self.smooth.modelled_variance(self._columns[:, [0, -1]])
        return Ends.of(levels.position[:, outer], (levels.value - self._centre)[:, outer], weight[:, outer], known)

    @cached_property
    def _doubts(self) -> tuple[Floats, Floats, Floats]:
        """The variances at each level, in the middle of each step, and throughout a step that may hold a jump."""
        u = self.levels.position[0]
        centre = self._centre[0] + self.at_ends(u)[0][0]
        at_levels, jumps = self._rounded_off(centre)
        return at_levels, (EITHER_END * np.diff(centre) * np.maximum(*unresolved(u, centre))) ** 2, jumps

    def _rounded_off(self, centre: Floats, order: int = 0) -> tuple[Floats, Floats]:
        levels = self.levels
        u, value, fitted = levels.position[0], levels.value[0], levels.fitted[0]
        if levels.posterior.model.family.counts:  # a working residual overstates an event where few were expected
            value = fitted + np.arcsinh(value - fitted)
        distances, jumps = rounded_off(u, value, levels.information[0], centre, order)
        return BIAS_ALLOWANCE**2 * distances, EITHER_END**2 * jumps


@dataclass(frozen=True)
class GapRemainder(Remainder):
    """Of the gap between two groups in one `series`. It only widens, and leaves the estimates as they were tested."""

    series: int

    def at_ends(self, u: Floats) -> tuple[Floats, Floats]:
        return np.zeros((1, len(u))), np.zeros((1, len(u)))

    @cached_property
    def _centre(self) -> Floats:
        """A baseline, covariates or the subjects' own levels may put the heights off by a constant."""
        levels, centre = self.levels, self.smooth.mean(self._columns)[[self.series]]
        return np.asarray(centre + np.average(levels.value - centre, weights=levels.information))


def _plus(curve: Joint, mean: Floats, sd: Floats) -> Joint:
    return replace(curve, centre=curve.centre + mean, covariance=curve.covariance + sd[..., None] * sd[..., None, :])
