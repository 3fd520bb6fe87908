"""A series on its own clock: the periods that its times resolve, and its fit with and without a cycle."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from curvetest.arrays import Floats, Ints
from curvetest.data.axis import Axis
from curvetest.data.options import Periods
from curvetest.data.sample import Sample
from curvetest.errors import InputError
from curvetest.infer.candidates import LONG_RECORD
from curvetest.infer.cycle import for_scores
from curvetest.infer.peaks import Peaks, peaks_of
from curvetest.infer.search import Search
from curvetest.infer.spikes import LINED_UP, Spikes, restored
from curvetest.model.basis import Warp
from curvetest.model.model import Model
from curvetest.model.noise import NoiseGrid
from curvetest.model.noise_prior import with_curves, with_curves_by_reading
from curvetest.model.rows import MOST_CELLS, Rows
from curvetest.model.spacing import Lattice, Spacing
from curvetest.model.terms import LEVEL, MOST_HARMONICS, ROWS_PER_HARMONIC, Flat, Harmonics, Polynomial
from curvetest.present.text import number
from curvetest.questions.batches import settled
from curvetest.questions.observed import Observed, level_runs
from curvetest.solve.loop import fit
from curvetest.solve.posterior import Posterior

RECORD_HORIZON = 1.0  # of the record: the longest memory of stationary noise
DRIFT_ABSENCE = 4.0  # the log odds against each term of a drift, as for even odds on one of a few standard errors
FEWEST_CYCLES, FEWEST_GIVEN_CYCLES, MOST_CYCLES = 1.75, 0.7, 10_000_000
SLOW_SWING = 1.4  # cycles: a peak that leaves an open search and climbs on down to so few is no cycle
# Distinct positions. Twice as many are needed if most lie within this share of the span, as doses do, since the few
# others leave any curve room to be a cycle.
FEWEST_FOR_SEARCH, HUDDLE = 8, 0.1
# Uneven times resolve any period down to their rounding. By default the search ends at this many cycles for each
# position, and, where that is faster than two typical steps, at this many in all.
CYCLES_PER_POSITION, MOST_FAST_CYCLES = 256, 2**16
CELLS_PER_HARMONIC = 2
COVERING = 0.25  # of the sd of x: subjects whose own is as large overlap enough to be told from the course


@dataclass(frozen=True)
class Record:
    """All that a search needs to know of a series' positions, so that series alike in it can be solved together.

    `fastest` is the frequency of two typical steps, `farthest` that to which a search goes, and `nyquist` that beyond
    which all are aliases. `sufficient` positions can show a bend, and `searchable` ones an unknown period.
    """

    low: float
    high: float
    lattice: Lattice | None
    harmonics: int
    fastest: float
    farthest: float
    nyquist: float
    sufficient: bool
    searchable: bool

    @classmethod
    def of(cls, x: Floats) -> "Record":
        levels = x[level_runs(x).starts]
        position, most = (levels - x[0]) / (x[-1] - x[0]), CYCLES_PER_POSITION * len(levels)
        if lattice := Lattice.of(position):
            fastest = farthest = nyquist = lattice.steps / 2
        else:
            nyquist = _ticks(levels) / 2
            fastest = min(0.5 / np.median(np.diff(position)), most, max(MOST_FAST_CYCLES, 8 * len(levels)))
            farthest = max(fastest, min(most, MOST_FAST_CYCLES, nyquist))
        harmonics = int(np.clip(np.ceil(len(levels) / ROWS_PER_HARMONIC - 0.75), 1, MOST_HARMONICS))
        limits = float(fastest), float(farthest), float(nyquist)
        sufficient = len(levels) >= FEWEST_FOR_SEARCH
        searchable = len(levels) >= 2 * FEWEST_FOR_SEARCH or (sufficient and not _huddled(position))
        return cls(float(x[0]), float(x[-1]), lattice, harmonics, *limits, sufficient, searchable)

    @classmethod
    def layout(cls, own: Sample) -> Hashable:
        """What must agree for series with different gaps to share a batch."""
        observed = Observed.of(own, Warp(own.x[0], own.x[-1]))
        crowded = _evening(own.x).bend is not None and own.x.tobytes()
        return cls.of(own.x), crowded, observed.spacing, own.subject and observed.spacing_in_time

    @classmethod
    def observing(cls, sample: Sample) -> tuple["Record", Observed]:
        record = cls.of(x := sample.alone(0).x)
        observed = Observed.of(sample, Warp(record.low, record.high))
        if (warp := _evening(x)).bend is not None:
            observed = replace(observed, rows=observed.rows.with_inputs(even=warp(observed.sample.x)))
        return record, observed

    @property
    def span(self) -> float:
        return self.high - self.low

    def search(self, periods: Periods, axis: Axis, fast: bool = False, fewest: float = SLOW_SWING) -> Search:
        """The part of the range of periods that this record can resolve: if `fast`, even below two typical steps.

        An open search takes only a cycle that recurs more than the `fewest` times.
        """
        (shortest, longest), usual = periods, np.inf
        if shortest == 0:
            low, high, usual = FEWEST_CYCLES, min(self.farthest if fast else self.fastest, MOST_CYCLES), self.fastest
            if not self.searchable:
                needed = f"{FEWEST_FOR_SEARCH * (1 + self.sufficient)} distinct values of {axis.name!r}"
                raise InputError(
                    f"a search for the period needs {needed}" + " if they crowd together" * self.sufficient
                )
        else:
            resolved = self.fastest * 1.001 if self.lattice and self.lattice.exact else np.inf
            low, high = max(self.span / longest, FEWEST_GIVEN_CYCLES), min(self.span / shortest, resolved)
            self._check(low, high, periods, axis)
        nyquist = max(self.nyquist * 1.01, high)
        calendar = tuple(
            own for length in axis.calendar if low < high and low <= (own := self.span / length) <= min(high, usual)
        )
        harmonics = int(min(self.harmonics, nyquist / low)) or 1
        return Search(
            low,
            max(low, high),
            harmonics,
            nyquist,
            max(usual, 2 * low),
            calendar,
            self.span * bool(axis.zone),
            fewest * (shortest == 0),
            self.lattice.steps if self.lattice and self.lattice.exact else 0,
        )

    def _check(self, low: float, high: float, periods: Periods, axis: Axis) -> None:
        asked = " to ".join(dict.fromkeys(f"{period:g}" for period in periods))
        if high < FEWEST_GIVEN_CYCLES:
            raise InputError(f"period {asked} is too long: {axis.name!r} spans only {number(self.span)}")
        if high < low:
            step = number(self.span / self.fastest / 2)
            raise InputError(f"period {asked} is too short: {axis.name!r} has steps of {step}, and a cycle needs two")
        if high > MOST_CYCLES:
            raise InputError(f"period {asked} is too short: the limit is {MOST_CYCLES:,} cycles over {axis.name!r}")


def _huddled(position: Floats) -> bool:
    half = len(position) // 2
    return bool((position[half:] - position[:-half]).min() < HUDDLE)


def _evening(x: Floats) -> Warp:
    return Warp.evening(x[level_runs(x).starts])


def _ticks(levels: Floats) -> float:
    """The span in steps of the times' rounding, to a decimal or, if they are days, to a part of one."""
    scale = 864 * 10.0 ** np.floor(7 - np.log10(levels[-1] - levels[0]))
    ticks = np.rint((levels - levels[0]) * scale).astype(np.int64)
    return float(ticks[-1] / np.gcd.reduce(ticks))


def drifting(observed: Observed, search: Search) -> Model:
    """The model without a cycle: a level that may drift along a parabola, or along a line beside a single cycle."""
    observed = observed.unbinned
    degree = 2 if search.high >= FEWEST_CYCLES else 1
    drift = Polynomial("drift", degree, Flat(DRIFT_ABSENCE * (1 + degree) / 2), "x", first=1)
    noise = observed.noise(RECORD_HORIZON)
    return observed.model(_beside_curves(noise, observed.rows) if search.fewest else noise, LEVEL, drift)


def _beside_curves(noise: NoiseGrid, rows: Rows) -> NoiseGrid:
    """In an open search, a bend that neither the drift nor a memory can follow would pass for some cycle."""
    if rows.subject is None and "even" in rows.inputs:
        return with_curves_by_reading(noise, float(2 ** np.ceil(np.log2(len(rows.cells)))))
    return with_curves(noise) if noise.independent else noise


def as_one_series(posterior: Posterior, noise: NoiseGrid) -> Posterior:
    """The subjects as replicates in time, each with its own level taken out.

    Where each covers little of the record, their levels are its course, and stay in.
    """
    model, working, rows = posterior.model, posterior.working, posterior.model.rows
    levels = rows.tracks.repeat(rows.tracks.mean(working.y - posterior.predictor, posterior.cells.row_weight))
    own = rows.u - rows.tracks.repeat(rows.tracks.mean(rows.u, present := working.present))
    whole = rows.u - np.vecdot(present, rows.u)[:, None] / present.sum(axis=1, keepdims=True)
    levels *= np.minimum(np.sqrt(np.vecdot(present, own**2) / np.vecdot(present, whole**2)) / COVERING, 1)[:, None]
    order, rows = rows.as_one_series()
    working = replace(working, y=working.y - levels, least=0 * working.least).rows(order)
    return replace(posterior, model=replace(model, rows=rows, noise=noise), working=working)


def find_peaks(null: Model, y: Floats, search: Search) -> Peaks:
    if search.given:
        return Peaks.given(search, len(y))
    binned = replace(null.rows, most_cells=MOST_CELLS) if len(null.rows.cells) > LONG_RECORD else null.rows
    fitted = settled(fit(replace(null, rows=binned), y, free_steps=1)).under(null)
    spikes = Spikes.of(search, fitted)
    if not (spiky := spikes.rows.any(axis=1) & (spikes.pvalue < LINED_UP)).any():
        return peaks_of(search, for_scores(fitted))
    parts = []
    for chosen in filter(len, [np.flatnonzero(~spiky), np.flatnonzero(spiky)]):
        part = restored(fitted.series(chosen), spikes.rows[chosen]) if spiky[chosen[0]] else fitted.series(chosen)
        peaks = peaks_of(search, for_scores(part))
        parts.append(replace(peaks, series=chosen[peaks.series]))
    return Peaks.joined(*parts)


def fit_cycles(null: Model, observed: Observed, cycle: Harmonics) -> Iterator[tuple[Ints, Posterior]]:
    """Batches of the series, each binned as its frequency allows, so that its noise is judged at that scale."""
    wanted = (
        CELLS_PER_HARMONIC * max(cycle.size // 2, MOST_HARMONICS) * np.broadcast_to(cycle.frequency, len(observed.y))
    )
    wanted = np.minimum(MOST_CELLS * 2 ** np.ceil(np.log2(np.maximum(wanted / MOST_CELLS, 1))), null.rows.visits.max())
    for cells in np.unique(wanted):
        chosen = np.flatnonzero(wanted == cells)
        model = null.plus(cycle).series(chosen)
        if cells < null.rows.visits.max():
            rows = replace(null.rows, most_cells=int(cells))
            noise = observed.noise(RECORD_HORIZON, Spacing.of(rows, null.family))
            model = replace(
                model, rows=rows, noise=_beside_curves(noise, rows) if null.noise.of_kind("curve").any() else noise
            )
        fitted = settled(fit(model, observed.y[chosen]))
        batches = fitted.alike(len(chosen)) if len(cycle.frequency) == 1 else [(slice(None), fitted)]
        yield from ((chosen[members], batch) for members, batch in batches)
