"""Cycles that a peak is only a part of: one with narrower features, or a longer one whose parts differ.

A train of narrow dips has many harmonics that are equally tall, and any of them may be the tallest peak.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from curvetest.arrays import Floats, Ints
from curvetest.infer.candidates import OUTCLASSED, centred_residual
from curvetest.infer.search import Search
from curvetest.model.terms import ROWS_PER_HARMONIC
from curvetest.solve.posterior import Posterior

SHARPEST, SHAPE_SHARE = 64, 0.85  # the most harmonics, and the share of its variance that a cycle must keep
BINS = 8 * SHARPEST  # a power of two


def folded_means(phase: Floats, values: Floats, weight: Floats) -> Floats:
    """For one series, the mean of the few rows that have about the same phase as each."""
    bins = int(np.clip(np.count_nonzero(weight) // ROWS_PER_HARMONIC, 1, BINS))
    place = np.minimum(((phase - np.floor(phase)) * bins).astype(int), bins - 1)
    return np.asarray((np.bincount(place, values * weight, bins) / (np.bincount(place, weight, bins) + 1e-300))[place])


@dataclass(frozen=True)
class Folds:
    """The `innovations` of a fit without the cycle, (series, n), each of which has `carried` over from the last."""

    search: Search
    x: Floats
    root_weight: Floats
    innovations: Floats
    carried: Floats
    step: float

    @classmethod
    def of(cls, search: Search, null: Posterior) -> "Folds":
        rows, root = null.model.rows, np.sqrt(null.cells.row_weight)
        innovations, carried = rows.innovations(centred_residual(null) * root, null.working.weight)
        root, step = np.broadcast_to(root, innovations.shape), float(np.median(np.diff(rows.levels)))
        return cls(search, rows.inputs["x"], root, innovations, np.clip(carried[:, 0], 0, 0.999), step)

    def finer(self, series: int, frequency: float, most: int) -> list[tuple[float, int]]:
        """The frequency and the harmonics of each that is worth solving, at `most` so many times as long."""
        root, whole = self.root_weight[series], self.innovations[series]
        left = whole - root * folded_means(self.x * frequency, whole / np.maximum(root, 1e-150), root**2)
        whole, left = whole * root, left * root
        longest = min(int(frequency / self.search.low), most)
        gains = [self._gains(self._power(left, frequency / times), times) for times in range(2, longest + 1)]
        own, best = self._gains(self._power(whole, frequency), SHARPEST + 1), np.max(gains, initial=0)
        if best > 2 * OUTCLASSED:  # a multiple of the right period gains as much
            times, gain = next(pair for pair in enumerate(gains, 2) if pair[1].max() > SHAPE_SHARE * best)
            count = max(self._counts[gain.argmax()], self._harmonics(series, frequency / times))
            alike = self._counts[np.argmax(times * self._counts >= count)]
            found = [(frequency / times, int(count)), (frequency, int(max(alike, self._harmonics(series, frequency))))]
        else:
            found = [(frequency, self._harmonics(series, frequency))] if own.max() > own[0] + 2 * OUTCLASSED else []
        return [pair for pair in found if pair != (frequency, self._counts[0])]

    def holding(self, frequency: float, others: Floats) -> list[tuple[float, int]]:
        """The slowest of the other peaks of which this one is a harmonic, with all the harmonics that it can have."""
        times, most = np.rint(frequency / others), int(self._counts[-1])
        slower = others[(times > 1) & (times <= most) & (np.abs(frequency - times * others) < 0.5)]
        return [(float(slower.min()), most)] if slower.size and most > self.search.harmonics else []

    @cached_property
    def _counts(self) -> Ints:
        most = min(SHARPEST, int(np.count_nonzero(np.diff(self.x))) // ROWS_PER_HARMONIC)
        return np.array([self.search.harmonics, *(count for count in (16, 32, 64) if count <= most)])

    def _power(self, values: Floats, frequency: float) -> Floats:
        """Of weighted values at each harmonic, with a mean of one for noise."""
        places = (self.x * (frequency * BINS)).astype(int) & (BINS - 1)
        sums = np.fft.rfft(np.bincount(places, values, BINS))[1 : SHARPEST + 1]
        power = np.abs(sums) ** 2 / (values @ values + 1e-300)
        return np.where(frequency * np.arange(1, SHARPEST + 1) < self.search.nyquist * (1 + 1e-9), power, 1)

    def _gains(self, power: Floats, times: int) -> Floats:
        """Up to each count of harmonics, the log likelihood ratio if all but these multiples are of one size."""
        counted = np.arange(1, SHARPEST + 1) % times > 0
        count = counted.cumsum()[self._counts - 1]
        mean = np.maximum((power * counted).cumsum()[self._counts - 1] / count, 1)
        return np.asarray(count * (mean - 1 - np.log(mean)))

    def _harmonics(self, series: int, frequency: float) -> int:
        turn = np.exp(2j * np.pi * frequency * np.arange(1, SHARPEST + 1) * self.step)
        power = self._power(self.innovations[series] * self.root_weight[series], frequency)
        variance = ((power - 1) / np.abs(1 - self.carried[series] * turn) ** 2).cumsum()[self._counts - 1]
        return int(self._counts[np.argmax(variance >= SHAPE_SHARE * variance.max())])
