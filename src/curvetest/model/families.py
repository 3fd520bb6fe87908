"""Families: how y scatters about its mean, as the working response and variance of IRLS.

Counts arrive as rates: the count over its `size`, which is the exposure or the number of trials.
"""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np
from scipy import special

from curvetest.arrays import Floats, Ints
from curvetest.model.terms import of_series
from curvetest.model.working import Scores, Weights, Working

PSEUDO_EVENTS = 0.5  # spread over a whole series, so that a stretch of zeros has a finite logarithm
# Where a count's information is below this share of a typical one's, or of one event's, next to nothing could have
# happened, and the row says little of the noise.
NEARLY_EMPTY = 0.1
LONGEST_STEP = 2.5  # of the linear predictor, beyond which a linearisation is not to be trusted


@dataclass(frozen=True)
class Family:
    """Measurements. `size`, (series or 1, n), is the inverse of any stated variance.

    Every family's variance is `known + excess * dispersed` on the scale of the linear predictor, times a free factor.
    """

    size: Floats | None = None
    linear: ClassVar[bool] = True
    counts: ClassVar[bool] = False
    needs_sd: ClassVar[bool] = False  # its working response depends on the noise's sd

    def series(self, chosen: Ints) -> Self:
        return self if self.size is None else replace(self, size=of_series(self.size, chosen))

    def rows(self, chosen: Ints | slice) -> Self:
        return self if self.size is None else replace(self, size=self.size[:, chosen])

    def spending(self, dof: Floats) -> Self:
        """Beside a mean that takes so many degrees of freedom, (series, 1), from the estimate of any sd."""
        return self

    def mean(self, predictor: Floats) -> Floats:
        return predictor

    def variance(self, mean: Floats) -> Floats:
        """Of y at unit size. The links are canonical, so this is also the derivative of the mean."""
        return np.ones((1, mean.shape[-1]))

    def start(self, y: Floats, present: Floats) -> Floats:
        return y

    def working(self, y: Floats, predictor: Floats, present: Floats) -> Floats:
        return y

    def linearised(self, y: Floats, predictor: Floats, weights: Weights, bounded: bool = False) -> Working:
        """One step of IRLS. If `bounded`, an event where hardly any was expected has a bounded influence."""
        response, known, weight = self.working(y, predictor, weights.present), self.known(predictor), weights.trust
        if known is None:
            return Working(response, 1 / weights.spread**2, weight, np.zeros((1, 1)), weights.spread, weights.present)
        precision = 1 / (known + weights.excess * self.dispersed) / weights.spread**2
        information = precision * weight
        least = np.vecdot(information, precision * known)[:, None] / information.sum(axis=1, keepdims=True)
        if not self.linear:
            typical = (weight / known**2).sum(axis=1, keepdims=True) / (weight / known).sum(axis=1, keepdims=True)
            relevance = np.minimum(1 / known / (NEARLY_EMPTY * np.minimum(typical, 1)), 1)
            weight, precision = weight * relevance, precision if bounded else precision / relevance
        return Working(response, precision, weight, least, weights.spread, weights.present)

    def completed(self, y: Floats, scores: Scores | None, weights: Weights) -> tuple[Floats, Floats | None]:
        """With a value in place of any bound; and the noise's sd, if such values would understate it."""
        return y, None

    def scores(self, y: Floats, predictor: Floats, weights: Weights) -> Scores | None:
        """Where residuals cannot show the spread, and only the likelihood can."""
        return None

    def unseen_information(self, predictor: Floats, weights: Weights, sd: Floats, doubt: Floats) -> Floats:
        """What each row's precision gains if it is averaged over a predictor with the standard error `doubt`."""
        return np.zeros(predictor.shape)

    def sides(self, y: Floats) -> Floats | None:
        """-1 where y could be no lower, +1 where it could be no higher, and else zero."""
        return None

    def bounding(self, y: Floats, rows: Floats, side: int, sd: Floats, events: Floats) -> Floats:
        """The predictor, (series,), at which so many of these rows, all on one side, would be expected to leave it."""
        count = np.maximum(rows.sum(axis=1), 1)
        return np.asarray(np.vecdot(y, rows) / count - side * sd * special.ndtri(events / (count + events)))

    def advance(self, before: Floats, after: Floats, present: Floats) -> Floats:
        """The predictor at which to linearise next."""
        return after

    def known(self, predictor: Floats) -> Floats | None:
        """The variance of the working response that the family itself accounts for."""
        return None if self.size is None else 1 / (self.size * self.variance(self.mean(predictor)))

    @property
    def trials(self) -> float:
        """The independent units behind a typical row."""
        return 1.0

    @property
    def dispersed(self) -> Floats | float:
        return 1.0

    def stabilised(self, values: Floats, excess: Floats) -> Floats:
        """Values or means, on a scale where the noise is about even and symmetric."""
        return values

    def deviate_unit(self, excess: Floats) -> Floats | float:
        """The standard deviation on that scale."""
        return 1.0 if self.size is None else np.sqrt(1 / self.size + excess)


@dataclass(frozen=True)
class _Counts(Family):
    size: Floats
    linear: ClassVar[bool] = False
    counts: ClassVar[bool] = True

    def working(self, y: Floats, predictor: Floats, present: Floats) -> Floats:
        mean = self.mean(predictor)
        return np.asarray(predictor + (self._nudged(y, present) - mean) / self.variance(mean))

    def advance(self, before: Floats, after: Floats, present: Floats) -> Floats:
        moved = np.clip(after, before - LONGEST_STEP, before + LONGEST_STEP)
        return np.asarray(np.maximum(moved, np.log(self._least_rate(present)) - 1))

    def deviate_unit(self, excess: Floats) -> Floats | float:
        return np.asarray(self.size**-0.5)

    def sides(self, y: Floats) -> Floats:
        return np.asarray(np.where(y > 0, 1, -1) * (self.variance(y) < 1e-300), float)

    def bounding(self, y: Floats, rows: Floats, side: int, sd: Floats, events: Floats) -> Floats:
        return np.asarray(side * np.log(np.vecdot(self.size, rows) / events + 1e-300))

    def _least_rate(self, present: Floats) -> Floats:
        return np.asarray(PSEUDO_EVENTS / (self.size * present).sum(axis=1, keepdims=True))

    def _nudged(self, y: Floats, present: Floats) -> Floats:
        return y + self._least_rate(present)

    def _blended(self, y: Floats, present: Floats) -> Floats:
        """Each rate, once its row has borrowed about one event from the whole series."""
        size = self.size * present
        overall = (self._nudged(y, present) * size).sum(axis=1, keepdims=True) / size.sum(axis=1, keepdims=True)
        borrowed = 1 / self.variance(overall)
        return np.asarray((y * size + overall * borrowed) / (size + borrowed))


@dataclass(frozen=True)
class NegativeBinomial(_Counts):
    """Counts with a log link. The excess is the inverse of the gamma shape."""

    def mean(self, predictor: Floats) -> Floats:
        return np.exp(np.clip(predictor, -200, 200))

    def variance(self, mean: Floats) -> Floats:
        return mean

    def start(self, y: Floats, present: Floats) -> Floats:
        return np.log(self._blended(y, present))

    def stabilised(self, values: Floats, excess: Floats) -> Floats:
        """Anscombe's transform: a square root for small counts, and a logarithm where the excess dominates."""
        reach = np.sqrt(np.maximum(excess, 1e-12) * self.size)
        return np.asarray(2 * np.arcsinh(reach * np.sqrt(values + 3 / 8 / self.size)) / reach)


@dataclass(frozen=True)
class Binomial(_Counts):
    """Proportions with a logit link. The excess is a variance of the log odds, which one trial cannot show."""

    def mean(self, predictor: Floats) -> Floats:
        return np.asarray(special.expit(np.clip(predictor, -30, 30)))

    def variance(self, mean: Floats) -> Floats:
        return mean * (1 - mean)

    def start(self, y: Floats, present: Floats) -> Floats:
        return np.asarray(special.logit(self._blended(y, present)))

    def advance(self, before: Floats, after: Floats, present: Floats) -> Floats:
        return -super().advance(-before, -super().advance(before, after, present), present)

    @property
    def trials(self) -> float:
        return float(self.size[0].mean())

    @property
    def dispersed(self) -> Floats:
        return 1 - 1 / self.size

    def deviate_unit(self, excess: Floats) -> Floats:
        """The excess is at most a quarter as large on the arcsine's scale."""
        return np.asarray(np.sqrt(1 / self.size + excess * self.dispersed / 4))

    def stabilised(self, values: Floats, excess: Floats) -> Floats:
        return np.asarray(2 * np.arcsin(np.sqrt((values * self.size + 3 / 8) / (self.size + 3 / 4))))

    def _nudged(self, y: Floats, present: Floats) -> Floats:
        least = self._least_rate(present)
        return (y + least) / (1 + 2 * least)
