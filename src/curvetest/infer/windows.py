"""Multiscale contrasts: evidence that a curve turns one way somewhere, which needs no smoothness."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from scipy import special

from curvetest.arrays import Floats, Ints
from curvetest.solve.student import upper_tail

WIDTH_RATIO = 1.35  # from one width of window to the next
NARROWEST = 1 / 50  # of the levels
# The prior over a window's width, as a share of the range, peaks at that of a dip and at that of the side of a single
# hill. Each has its weight, and the same scale on the log scale.
TYPICAL_WIDTHS, WIDTH_SCALE = {0.145: 0.75, 0.35: 0.25}, 0.42
# A dip lies between two rises. Each neighbour that scores about this far the other way makes a window likelier, by up
# to this factor.
FLANKING_SCORE, FLANKED = 2.0, 40.0
CLEARLY_OPPOSED = 1.0  # a window whose own score is this far the other way cannot make a false claim
LEAST_OPEN_SHARE = 0.04  # since a small share of open windows is poorly estimated


@dataclass(frozen=True)
class Windows:
    """Stretches of neighbouring levels, each with the contrast for its leading polynomial coefficient.

    The contrast of degree 1 is never negative for a rising curve, and that of degree 2 never for a convex one,
    however abrupt the curve is. So a test built on them needs no smoothness. `contrast` is (series or 1, windows,
    levels), scaled so that degree 1 gives the change across the window; `average` gives the window's mean.
    `neighbours`, (2, windows), are the equally wide windows just before and after, or -1.
    """

    first: Ints
    last: Ints
    neighbours: Ints
    prior: Floats
    contrast: Floats
    average: Floats

    @classmethod
    def over(cls, position: Floats, weight: Floats, degree: int) -> "Windows":
        """The arrays are (series or 1, levels)."""
        first, last, neighbours, prior = _stretches(position.shape[1], degree)
        index = np.arange(position.shape[1])
        average = ((index >= first[:, None]) & (index <= last[:, None])) * weight[:, None]
        average /= average.sum(axis=-1, keepdims=True)
        centred = position[:, None] - np.matvec(average, position)[..., None]
        leading = centred = centred / (position[:, last] - position[:, first])[..., None]
        if degree == 2:
            square, second = centred**2, np.vecdot(average, centred**2)[..., None]
            leading = square - second - centred * np.vecdot(average * centred, square)[..., None] / second
        contrast = average * leading
        contrast /= np.vecdot(contrast, leading)[..., None]
        return cls(first, last, neighbours, prior, contrast, average)


@lru_cache(64)
def _stretches(count: int, degree: int) -> tuple[Ints, Ints, Ints, Floats]:
    narrowest = max(degree + 1, NARROWEST * count)
    ladder = np.geomspace(narrowest, count, 1 + int(np.ceil(np.log(count / narrowest) / np.log(WIDTH_RATIO))))
    widths = np.unique(np.rint(ladder + 1e-6).astype(int))
    places = np.ceil((count - widths) / np.maximum(widths / 5, 1) - 1e-6).astype(int) + 1
    first = np.concatenate([np.arange(k) * (count - w) // max(k - 1, 1) for w, k in zip(widths, places, strict=True)])
    last = first + np.repeat(widths, places) - 1
    unusual = np.log(widths / (count * degree * np.array([*TYPICAL_WIDTHS])[:, None])) / WIDTH_SCALE
    peaks = (1 + unusual**2 / 3) ** -2
    prior = [*TYPICAL_WIDTHS.values()] @ (peaks / peaks.sum(axis=1, keepdims=True))
    return first, last, _neighbours(first, last), np.repeat(prior / places, places)


def _neighbours(first: Ints, last: Ints) -> Ints:
    width = last - first
    block = width * (last.max() + 2)
    found = np.array(
        [np.searchsorted(block + last, block + first) - 1, np.searchsorted(block + first, block + last + 1)]
    )
    return np.where(np.append(width, -1)[found] == width, found, -1)


@dataclass(frozen=True)
class Turns:
    """Each window's contrast, its typical standard error and their degrees of freedom, (series, windows).

    `tails`, (series, noise models, windows), are on the side of the contrast, and `weight` is those models' posterior.
    """

    windows: Windows
    value: Floats
    error: Floats
    dof: Floats
    tails: Floats
    weight: Floats

    @classmethod
    def measure(cls, windows: Windows, value: Floats, variances: Floats, dof: Floats, weight: Floats) -> "Turns":
        """`variances` and `dof` are (series, noise models, windows)."""
        variances, tails, counted = np.maximum(variances, 1e-280), np.full(variances.shape, 0.5), weight > 0
        distance = np.abs(value)[:, None] / np.sqrt(variances)
        tails[counted] = np.maximum(upper_tail(distance[counted], dof[counted]), 1e-290)
        return cls(windows, value, np.sqrt(np.vecmat(weight, variances)), 1 / np.vecmat(weight, 1 / dof), tails, weight)

    @cached_property
    def score(self) -> Floats:
        """On the normal scale."""
        return np.copysign(np.vecmat(self.weight, special.ndtri(self.tails)), self.value)

    def evidence(self, sign: int) -> Floats:
        """Each window's share of the evidence for a turn of this sign."""
        return np.asarray(self._prior(sign) * (1 / np.maximum(special.ndtr(-sign * self.score), 1e-290) - 1))

    @cached_property
    def pvalues(self) -> dict[int, Floats]:
        """By sign, against "no window has this sign": a weighted harmonic mean of the windows' own.

        Only the share of windows that are not clearly opposed counts towards the multiplicity.
        """
        pvalues, odds = {}, 1 / self.tails - 1
        for sign in (1, -1):
            prior = self._prior(sign)
            unopposed = np.vecdot(prior, special.ndtr(sign * self.score + CLEARLY_OPPOSED))
            share = LEAST_OPEN_SHARE + (1 - LEAST_OPEN_SHARE) * unopposed[:, None]
            mean = np.matvec(np.where(sign * self.value[:, None] > 0, odds, 1 / odds), prior) / share
            pvalues[sign] = np.minimum(np.vecdot(self.weight, 1 / np.maximum(mean, 1)), 1)
        return pvalues

    def _prior(self, sign: int) -> Floats:
        """A window's neighbours share no data with it, so they may steer its weight."""
        flank = 1 + FLANKED * special.ndtr(1.5 * (-sign * self.score - FLANKING_SCORE))
        flank = np.hstack([flank, np.ones((len(flank), 1))])
        weight = self.windows.prior * flank[:, self.windows.neighbours].prod(axis=1)
        return np.asarray(weight / weight.sum(axis=1, keepdims=True))
