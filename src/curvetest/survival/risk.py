"""Who is at risk at each event time, and sums over those sets in linear time."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from curvetest.arrays import Bools, Floats, Ints, sorting

# Times this close, relative to their size, differ only by rounding. It is the tolerance of R's survival package.
_TIE_TOLERANCE = math.sqrt(np.finfo(float).eps)
# A relative risk this far below the largest, on the log scale, would underflow.
LOG_RISK_RANGE = 650.0


@dataclass(frozen=True)
class RiskSets:
    """Rows sorted by stratum and time, with events before the rows censored at the same time.

    A block is the events of one stratum at one time. Its survivors are the rows that were at risk then and had no
    event. `deaths` holds the row of each event; `sizes` and `times` describe the blocks. `entered` is the first block
    at which each row is at risk, or None when all are at risk from the start.
    """

    rows: int
    deaths: Ints
    sizes: Ints
    times: Floats
    entered: Ints | None

    @cached_property
    def tied(self) -> bool:
        return len(self.sizes) < len(self.deaths)

    @cached_property
    def starts(self) -> Ints:
        """The position in `deaths` at which each block starts."""
        starts: Ints = self.sizes.cumsum() - self.sizes
        return starts

    @cached_property
    def remaining(self) -> Floats | float:
        """Efron's rule: tied events leave in equal parts. All remain for the first, 1/size of each for the last."""
        if not self.tied:
            return 1.0
        shares: Floats = 1 - (np.arange(len(self.deaths)) - self.starts[self._blocks]) / self.sizes[self._blocks]
        return shares

    @cached_property
    def _blocks(self) -> Ints:
        """The block of each event."""
        return np.repeat(np.arange(len(self.sizes)), self.sizes)

    @cached_property
    def _followers(self) -> Ints:
        """The events that are not the first of their block. Any large sample has a few, and should pay for no more."""
        return np.flatnonzero(np.diff(self._blocks) == 0) + 1

    @cached_property
    def _cuts(self) -> Ints:
        """The row that follows the last event of each block."""
        return self.deaths[self.starts + self.sizes - 1] + 1

    @cached_property
    def _passed(self) -> Ints:
        """For each row, how many blocks end before it."""
        return np.bincount(self._cuts, minlength=self.rows)[: self.rows].cumsum()

    @cached_property
    def _deserted(self) -> Bools:
        counts = self.rows - self._cuts
        deserted: Bools = (counts if self.entered is None else counts - self._yet_to_enter(None)) == 0
        return deserted

    def per_block(self, values: Floats) -> Floats:
        """Sum the events' values within blocks."""
        if not self.tied:
            return values
        sums = values[self.starts]
        np.add.at(sums, self._blocks[self._followers], values[self._followers])
        return sums

    def per_event(self, values: Floats) -> Floats:
        """Repeat the last axis, over blocks, for each event."""
        return values.take(self._blocks, axis=-1) if self.tied else values

    def over_survivors(self, values: Floats, log_range: float) -> Floats:
        """For each block, the sum of the rows' values over its survivors. Their sizes span exp(`log_range`)."""
        if self.entered is None:
            return self._from_cut(values)
        sums = _without_cancellation(lambda part: self._from_cut(part) - self._yet_to_enter(part), values, log_range)
        sums[self._deserted] = 0
        return sums

    def over_survived(self, values: Floats, log_range: float) -> Floats:
        """For each row, the sum of the blocks' values over those that it survived."""

        def between(part: Floats) -> Floats:
            running = np.concatenate([[0.0], part.cumsum()])
            return running[self._passed] if self.entered is None else running[self._passed] - running[self.entered]

        return between(values) if self.entered is None else _without_cancellation(between, values, log_range)

    def during(self, chosen: Bools) -> tuple["RiskSets", Ints | slice]:
        """The chosen blocks, which cover one stretch of time, and the rows that are at risk in them."""
        blocks = np.flatnonzero(chosen)
        deaths = self.deaths[np.repeat(chosen, self.sizes) if self.tied else chosen]
        sizes, times = self.sizes[blocks], self.times[blocks]
        if self.entered is None:
            return RiskSets(self.rows - deaths[0], deaths - deaths[0], sizes, times, None), slice(deaths[0], None)
        before = np.concatenate([[0], chosen.cumsum()])
        entered = before[self.entered]
        at_risk = before[self._passed] > entered
        at_risk[deaths] = True
        rows = np.flatnonzero(at_risk)
        return RiskSets(len(rows), rows.searchsorted(deaths), sizes, times, entered[rows]), rows

    def _from_cut(self, values: Floats) -> Floats:
        sums = np.zeros(self.rows + 1)
        values[::-1].cumsum(out=sums[-2::-1])
        return sums[self._cuts]

    def _yet_to_enter(self, values: Floats | None) -> Floats:
        assert self.entered is not None
        later: Floats = np.bincount(self.entered, values, len(self.sizes) + 1)[:0:-1].cumsum(dtype=float)[::-1]
        return later


def risk_sets(time: Floats, event: Bools, entry: Floats | None, stratum: Ints | None) -> tuple[RiskSets, Ints]:
    """The risk sets of rows followed over (entry, time], and the order that sorts the rows for them."""
    rows = len(time)
    ranks, distinct = _ranks(time if entry is None else np.concatenate([time, entry]))
    offset = 0 if stratum is None else stratum.astype(np.int64) * (len(distinct) + 1)
    exit_keys = offset + ranks[:rows]
    order = sorting(2.0 * exit_keys + ~event)
    deaths = np.flatnonzero(event[order])
    death_keys = exit_keys[order[deaths]]
    starts = np.flatnonzero(np.diff(death_keys, prepend=-1))
    keys = death_keys[starts]
    entered = None
    if entry is not None or stratum is not None:
        entry_ranks = np.zeros(rows, dtype=int)
        if entry is not None:
            # Those who enter first are there from the outset, and so are at risk of an event at time zero.
            entry_ranks = np.minimum(np.where(ranks[rows:] == 1, 0, ranks[rows:]), ranks[:rows] - event)
        entered = keys.searchsorted((offset + entry_ranks)[order], side="right")
    times = distinct[keys % (len(distinct) + 1) - 1]
    return RiskSets(rows, deaths, np.diff(starts, append=len(deaths)), times, entered), order


def relative_risks(predictor: Floats) -> tuple[Floats, float, float]:
    """exp(predictor - shift), which is at most 1 and never 0; the shift; and the log of the risks' range."""
    shift = float(predictor.max())
    log_range = shift - float(predictor.min())
    shifted = predictor - shift
    if log_range > LOG_RISK_RANGE:
        np.maximum(shifted, -LOG_RISK_RANGE, out=shifted)
    return np.exp(shifted, out=shifted), shift, min(log_range, LOG_RISK_RANGE)


def _ranks(times: Floats) -> tuple[Ints, Floats]:
    """Ranks from 1, shared by ties, and the time of each rank."""
    order = sorting(times)
    ordered = times[order]
    gaps = np.diff(ordered, prepend=-np.inf)
    is_new = gaps > _TIE_TOLERANCE * _tie_scale(ordered[gaps > 0])
    ranks = np.empty(len(times), dtype=np.int64)
    ranks[order] = is_new.cumsum()
    return ranks, ordered[is_new]


def _tie_scale(distinct: Floats) -> float:
    """R's `aeqSurv` takes the mean of the distinct times, or 1 if that is more.

    Both are limited by the span here, or a small unit or a distant origin would tie all the times.
    """
    span = float(distinct[-1] - distinct[0])
    return min(max(float(abs(distinct).mean()), min(1, span)), 10 * span)


def _without_cancellation(summation: Callable[[Floats], Floats], values: Floats, log_range: float) -> Floats:
    """Apply a difference of running sums so that large values, once subtracted, leave no error among the small.

    The leading bits of all values are split off on one common grid, where their sums are exact. Each split leaves a
    remainder smaller by about 2**50 / len(values).
    """
    log_count = math.log(len(values))
    splits = math.ceil((log_range + log_count - 21) / (34 - log_count))
    total: Floats | float = 0.0
    for _ in range(splits):
        grid = math.ldexp(4.0, math.frexp(abs(values).sum())[1])
        leading = (values + grid) - grid
        values = values - leading
        total = total + summation(leading)
    return total + summation(values)
