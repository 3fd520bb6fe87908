"""Outliers that line up in phase, as the eclipses of a star do in sparse times. They are signal, and keep their weight.

Wild values fall on any rows alike. So the evidence is how few rows share the far ones' phases, whatever their size.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from curvetest.arrays import CACHED_VALUES, Bools, Floats, pieces
from curvetest.infer.search import PEAK_WIDTH, Search
from curvetest.infer.spectrum import Frequencies
from curvetest.solve.loop import as_independent, fit
from curvetest.solve.outliers import quantiles
from curvetest.solve.posterior import Posterior

SPIKY = 0.1  # the share of the error rate for cycles that show only by their outliers
LINED_UP = 0.01  # the p-value from which far rows count as a cycle's spikes
FEWEST_SPIKES, FEWEST_SEARCHED = 4, 6  # far rows that can show a known period, and that can pay for a search
IN_STEP = 0.6  # of the power that far rows would have at a single phase
WIDEST_SPIKE = 0.2  # of a cycle. So many far rows would be no outliers.
TALLEST_SPIKE = 2.0  # times the next tallest, beyond which a row is wild at any phase
TRIED_PEAKS, TRIED_NEARBY = 4, 33  # of the far rows' periodogram, and the frequencies around each


@dataclass(frozen=True)
class Spikes:
    """The outliers, (series, n), among `rows` that line up, and the p-value of that with the search paid for.

    A series with too few far rows was not `tested`.
    """

    tested: Bools
    pvalue: Floats
    rows: Bools

    @classmethod
    def of(cls, search: Search, fitted: Posterior, frequency: Floats | None = None) -> "Spikes":
        """At the `frequency` of the fit's cycle, or, in a fit with none, wherever they line up best."""
        count, x = len(fitted), fitted.model.rows.inputs["x"]
        spikes = cls(np.zeros(count, dtype=bool), np.ones(count), np.zeros(fitted.y.shape, dtype=bool))
        if not (chosen := np.flatnonzero(fitted.weights.far.any(axis=1))).size:
            return spikes
        part = fitted.series(chosen)
        present, outlying = (np.broadcast_to(own > 0, part.y.shape) for own in (part.weights.present, part.weights.far))
        cycle = 0 if frequency is None else part.model.values(part.under(as_independent(part.model)).mean, "cycle")
        heights = _heights(part.residuals_from(part.predictor - cycle), present, outlying)
        enough = np.count_nonzero(heights, axis=1) >= (FEWEST_SEARCHED if frequency is None else FEWEST_SPIKES)
        chosen, heights, present, outlying = (own[enough] for own in (chosen, heights, present, outlying))
        spikes.tested[chosen] = True
        peaks = (
            _peaks(search, x, heights, present)
            if frequency is None
            else _in_step(search, x, heights, frequency[chosen])
        )
        for own, height, seen, wild, tried in zip(chosen, heights, present, outlying, peaks, strict=True):
            far = _FarRows(search, x[seen], height[seen])
            # Each pass takes one window of phases, since a binary star has two eclipses.
            while window := far.clearest(tried):
                spikes.pvalue[own] = min(spikes.pvalue[own], window.pvalue)
                spikes.rows[own, seen] |= window.rows & wild[seen]
                far, tried = replace(far, height=far.height * ~window.rows), np.array([window.frequency])
        return spikes


def restored(fitted: Posterior, rows: Bools) -> Posterior:
    """Fitted again, with these rows no longer outliers."""
    weights = fitted.weights
    weights = replace(weights, far=weights.far * ~rows, trust=np.where(rows, weights.present, weights.trust))
    return fit(fitted.model, fitted.given, weights)


def _heights(residual: Floats, present: Bools, outlying: Bools) -> Floats:
    """Of the rows that normal noise would hardly reach, on the side with the most outliers. The rest have none."""
    low, middle, high = quantiles(residual, present, np.array([[0.25, 0.5, 0.75]])).T[..., None]
    side = np.where(np.vecdot(np.sign(residual - middle), outlying) > 0, 1, -1)[:, None]
    reach = (high - low) / 2 * special.ndtri(1 - 1 / present.sum(axis=1, keepdims=True)) / special.ndtri(0.75)
    height = side * (residual - middle)
    return np.where(present & (height > reach), height, 0)


def _peaks(search: Search, x: Floats, heights: Floats, present: Bools) -> Iterator[Floats]:
    """For each series, the frequencies at which most far rows are in step, beyond any rhythm of the times."""
    grid, far = Frequencies.spanning(search, search.high, 1, densest=3), heights > 0
    centred = far - present * (far.sum(axis=1) / present.sum(axis=1))[:, None]
    for chosen in pieces(np.arange(len(far)), CACHED_VALUES // max(grid.last, len(x))):
        powers = grid.power(x, centred[chosen], tolerance=1e-3)[:, grid.first :]
        for power, least in zip(powers, _least_power(search, heights[chosen]), strict=True):
            padded = np.pad(power, 1)
            tops = np.flatnonzero(power > np.maximum(np.maximum(padded[:-2], padded[2:]), least))
            frequency = (grid.first + tops) * grid.step
            yield frequency[np.argsort(-power[tops] - np.log(search.density(frequency)) / 2)[:TRIED_PEAKS]]


def _in_step(search: Search, x: Floats, heights: Floats, frequencies: Floats) -> Iterator[Floats]:
    """Each series' frequency, if its far rows are in step with it or, as two eclipses are, with its double."""
    for height, frequency, least in zip(heights, frequencies, _least_power(search, heights), strict=True):
        turns = np.exp(2j * np.pi * np.outer([frequency, 2 * frequency], x[height > 0]))
        yield np.full(int((np.abs(turns.sum(axis=1)) ** 2 / turns.shape[1]).max() > least), frequency)


def _least_power(search: Search, heights: Floats) -> Floats:
    """Worth a closer look: that of a few rows nearly all in step, or of many if a search would seldom meet it."""
    by_chance = np.log1p(search.high - search.low) - np.log(LINED_UP)
    return np.asarray(np.clip(IN_STEP * np.count_nonzero(heights, axis=1), FEWEST_SPIKES - 1, by_chance))


@dataclass(frozen=True)
class _Window:
    """The far `rows` in a stretch of the phases of this `frequency`."""

    frequency: float
    unsearched: float
    pvalue: float
    rows: Bools


@dataclass(frozen=True)
class _FarRows:
    """Of one series: those with a `height`."""

    search: Search
    x: Floats
    height: Floats

    def clearest(self, frequencies: Floats) -> _Window | None:
        windows = (own for own in map(self._window, frequencies) if own and own.unsearched < LINED_UP)
        return min(windows, key=lambda own: own.pvalue, default=None)

    def _window(self, around: float) -> _Window | None:
        """The least likely by chance, near this frequency. Far rows in one turn may be one burst, and count once."""
        search, far = self.search, np.flatnonzero(self.height)
        times = np.sort(self.x[far])
        times = times[np.diff(times, prepend=-np.inf) * around > 0.5]
        if (count := len(times)) < FEWEST_SPIKES:
            return None
        exact = bool(search.exact(np.array([around]))[0])
        nearby = around + (np.zeros(1) if exact else np.linspace(-PEAK_WIDTH, PEAK_WIDTH, TRIED_NEARBY))
        # A window holds them all, or all but a few, or a few.
        left_out = np.unique(np.geomspace(1, count - FEWEST_SPIKES + 1, 8).round().astype(int)) - 1
        inside, phases = count - left_out, np.sort(np.outer(nearby, times) % 1)
        ahead = np.hstack([phases, phases + 1])[:, np.arange(count) + inside[:, None] - 1]
        widths = np.maximum(ahead - phases[:, None], 1 / len(self.x))
        ways = np.log(count * (left_out + 1) * (left_out + 2)) + _log_choose(count - 1, inside - 1)
        rough = ways[:, None] + (inside[:, None] - 1) * np.log(widths)
        step, size, first = np.unravel_index(np.where(widths < WIDEST_SPIKE, rough, np.inf).argmin(), rough.shape)
        if (width := widths[step, size, first]) >= WIDEST_SPIKE:
            return None

        # The chance that so many of the far rows are among the few that have these phases.
        from_middle = np.abs((nearby[step] * self.x - phases[step, first] - width / 2 + 0.5) % 1 - 0.5)
        among, others = int((from_middle <= width / 2 + 1e-9).sum()), inside[size] - 1
        chance = np.exp(min(ways[size] + _log_choose(among - 1, others) - _log_choose(len(self.x) - 1, others), 0))
        # A window is lost once the frequency has moved by its width over the rows in it.
        searched = 1 / search.exact_prior if exact else 1 + inside[size] / width / search.density(nearby[[step]])[0]
        rows = (self.height > 0) & (from_middle <= width)
        rows &= self.height <= TALLEST_SPIKE * np.sort(self.height[rows])[-2]
        return _Window(nearby[step], chance, min(chance * searched, 1), rows)


def _log_choose(total: int, chosen: Floats) -> Floats:
    return np.asarray(-np.log(total + 1) - special.betaln(total - chosen + 1, chosen + 1))
