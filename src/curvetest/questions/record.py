"""A series on its own clock, with any season: what trend and periodicity have in common."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from curvetest.arrays import Floats, Ints
from curvetest.data.axis import Axis
from curvetest.data.sample import Sample
from curvetest.errors import InputError
from curvetest.infer.cycle import ROWS_PER_HARMONIC, cycle_test, tamed
from curvetest.infer.search import Peaks, Search
from curvetest.model.basis import Warp
from curvetest.model.model import Model
from curvetest.model.rows import MOST_CELLS
from curvetest.model.spacing import Lattice, Spacing
from curvetest.model.terms import LEVEL, MOST_HARMONICS, Flat, Harmonics, Polynomial
from curvetest.present.text import number
from curvetest.questions.batches import settled
from curvetest.questions.observed import Observed, level_runs
from curvetest.solve.loop import fit
from curvetest.solve.posterior import Posterior
from curvetest.solve.student import critical_value

Periods = tuple[float, float]

RECORD_HORIZON = 1.0  # of the record: the longest memory of stationary noise
DRIFT_ABSENCE = 4.0  # the log odds against each term of a drift, as for even odds on one of a few standard errors
FEWEST_CYCLES, FEWEST_GIVEN_CYCLES, MOST_CYCLES = 1.75, 0.7, 10_000_000
FEWEST_FOR_SEARCH = 8  # distinct positions
DENSEST = 16  # times the mean rate of sampling, beyond which pairs of close points say little of a frequency
CELLS_PER_CYCLE = 16
SEASON_ODDS = 2.0  # the prior log odds that a record has a season
POSSIBLE_SEASON = -2.5  # the log Bayes factor below which a season would have no weight
CERTAIN_SEASON = 0.01  # the p-value at which one is reported


@dataclass(frozen=True)
class Record:
    """All that a search needs to know of a series' positions, so that series alike in it can be solved together."""

    low: float
    high: float
    lattice: Lattice | None
    harmonics: int
    fastest: float
    searchable: bool

    @classmethod
    def of(cls, x: Floats) -> "Record":
        levels = x[level_runs(x).starts]
        position = (levels - x[0]) / (x[-1] - x[0])
        lattice = Lattice.of(position)
        steps = lattice.steps if lattice else min(1 / np.median(np.diff(position)), DENSEST * len(levels))
        harmonics = int(np.clip(np.ceil(len(levels) / ROWS_PER_HARMONIC - 0.75), 1, MOST_HARMONICS))
        return cls(float(x[0]), float(x[-1]), lattice, harmonics, float(steps / 2), len(levels) >= FEWEST_FOR_SEARCH)

    @classmethod
    def layout(cls, own: Sample) -> Hashable:
        """What must agree for series with different gaps to share a batch."""
        observed = Observed.of(own, Warp(own.x[0], own.x[-1]))
        return cls.of(own.x), observed.spacing, own.subject and observed.spacing_in_time

    @classmethod
    def observing(cls, sample: Sample) -> tuple["Record", Observed]:
        record = cls.of(sample.alone(0).x)
        return record, Observed.of(sample, Warp(record.low, record.high))

    @property
    def span(self) -> float:
        return self.high - self.low

    def search(self, periods: Periods, axis: Axis) -> Search:
        """The part of the range of periods that this record can resolve."""
        shortest, longest = periods
        if shortest == 0:
            low, high = FEWEST_CYCLES, min(self.fastest, MOST_CYCLES)
            if not self.searchable:
                raise InputError(f"a search for the period needs {FEWEST_FOR_SEARCH} distinct values of {axis.name!r}")
        else:
            resolved = self.fastest * 1.001 if self.lattice and self.lattice.exact else np.inf
            low, high = max(self.span / longest, FEWEST_GIVEN_CYCLES), min(self.span / shortest, resolved)
            self._check(low, high, periods, axis)
        nyquist = max(self.fastest * 1.01, high) if self.lattice else np.inf
        return Search(low, max(low, high), int(min(self.harmonics, nyquist / low)) or 1, nyquist)

    def period(self, posterior: Posterior, dof: Floats | float, alpha: float, search: Search) -> Floats:
        """Value, low and high, (series, 3)."""
        cycle = posterior.model["cycle"]
        assert isinstance(cycle, Harmonics)
        reach = search.error(posterior, posterior.grid) * critical_value(alpha / 2, dof)
        limits = cycle.frequency[:, None] + np.outer(reach, [0, 1, -1])
        return np.asarray(self.span / np.clip(limits, search.low, search.high))

    def _check(self, low: float, high: float, periods: Periods, axis: Axis) -> None:
        asked = " to ".join(dict.fromkeys(f"{period:g}" for period in periods))
        if high < FEWEST_GIVEN_CYCLES:
            raise InputError(f"period {asked} is too long: {axis.name!r} spans only {number(self.span)}")
        if high < low:
            step = number(self.span / self.fastest / 2)
            raise InputError(f"period {asked} is too short: {axis.name!r} has steps of {step}, and a cycle needs two")
        if high > MOST_CYCLES:
            raise InputError(f"period {asked} is too short: the limit is {MOST_CYCLES:,} cycles over {axis.name!r}")


def drifting(observed: Observed, search: Search) -> Model:
    """The model without a cycle: a level that may drift along a parabola, or along a line beside a single cycle."""
    observed = observed.unbinned()
    degree = 2 if search.high >= FEWEST_CYCLES else 1
    drift = Polynomial("drift", degree, Flat(DRIFT_ABSENCE * (1 + degree) / 2), "x", first=1)
    return observed.model(observed.noise(RECORD_HORIZON), LEVEL, drift)


def find_peaks(null: Model, y: Floats, search: Search) -> Peaks:
    if search.low == search.high:
        zeros = np.zeros(len(y))
        return Peaks(np.arange(len(y)), zeros + search.low, zeros, zeros, zeros)
    return search.peaks(tamed(settled(fit(null, y, free_steps=1))).bounded())


def fit_cycles(null: Model, observed: Observed, search: Search, frequency: Floats) -> Iterator[tuple[Ints, Posterior]]:
    """Batches of the series, each binned as its frequency allows, so that its noise is judged at that scale."""
    wanted = MOST_CELLS * 2 ** np.ceil(np.log2(np.maximum(CELLS_PER_CYCLE * frequency / MOST_CELLS, 1)))
    wanted = np.minimum(wanted, null.rows.visits.max())
    for cells in np.unique(wanted):
        chosen = np.flatnonzero(wanted == cells)
        model = null.series(chosen).plus(search.term(frequency[chosen[:1] if search.low == search.high else chosen]))
        if cells < null.rows.visits.max():
            rows = replace(null.rows, most_cells=int(cells))
            noise = observed.noise(RECORD_HORIZON, Spacing.of(rows, null.family))
            model = replace(model, rows=rows, noise=noise)
        fitted = settled(fit(model, observed.y[chosen]))
        batches = fitted.alike(len(chosen)) if search.low == search.high else [(slice(None), fitted)]
        yield from ((chosen[members], batch) for members, batch in batches)


@dataclass(frozen=True)
class Seasons:
    """The series that may have a season, with its frequency, its prior log odds and its log Bayes factor.

    `period`, (all series, 3), is NaN where none is to be reported.
    """

    search: Search | None
    series: Ints
    frequency: Floats
    presence: Floats
    evidence: Floats
    period: Floats

    @classmethod
    def of(cls, record: Record, observed: Observed, periods: Periods | None, alpha: float) -> "Seasons":
        count = len(observed.y)
        period = np.full((count, 3), np.nan)
        if periods is None or (periods[0] == 0 and not record.searchable):
            return cls(None, np.arange(0), np.zeros(0), np.zeros(0), np.zeros(0), period)
        search = record.search(periods, observed.axis)
        if search.low == search.high:
            period[:] = periods[0] if periods[0] == periods[1] else record.span / search.low
            return cls(
                search,
                np.arange(count),
                np.array([search.low]),
                np.array([2 * SEASON_ODDS]),
                np.array([np.inf]),
                period,
            )
        null = drifting(observed, search)
        peaks = find_peaks(null, observed.y, search)
        best, evidence = peaks.best, peaks.log_bayes_factor
        if (likely := np.flatnonzero(evidence > 0)).size:
            for chosen, fitted in fit_cycles(
                null.series(likely), observed.series(likely), search, best.frequency[likely]
            ):
                pvalue, _, posterior = cycle_test(fitted, search)
                certain = record.period(settled(posterior), posterior.cells.count[:, 0], alpha, search)
                period[likely[chosen]] = np.where(pvalue[:, None] <= CERTAIN_SEASON, certain, np.nan)
        possible = np.flatnonzero(evidence > POSSIBLE_SEASON)
        presence = best.log_prior + evidence - best.log_mass + SEASON_ODDS
        return cls(search, possible, best.frequency[possible], presence[possible], evidence[possible], period)
