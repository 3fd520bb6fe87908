"""A series on its own clock, with any season: what trend and periodicity have in common."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from curvetest.arrays import Floats, Ints
from curvetest.data.axis import Axis
from curvetest.data.sample import Sample
from curvetest.errors import InputError
from curvetest.gp.cycle import Cycles, Search
from curvetest.gp.rows import Rows, average, capped, pooled, run_starts
from curvetest.gp.seasonal import Seasonal, harmonic_count
from curvetest.gp.spacing import Spacing
from curvetest.gp.student import critical_value
from curvetest.present.text import number
from curvetest.questions.observed import Observed

Periods = tuple[float, float]

LONGEST_SHARED = 1024  # rows; a longer series is condensed, and so shares nothing
FEWEST_CYCLES = 1.75  # that an open search looks for
FEWEST_GIVEN_CYCLES = 0.7
MOST_CYCLES = 10_000_000
FEWEST_FOR_SEARCH = 8  # distinct positions
# Replicates may share an error too small for any noise model, which tells once there are many. Then they are averaged.
CROWDED_REPLICATES, CROWDED_LEVELS = 4, 12
# An unknown season is allowed for at the first p-value, and reported at the second. A short series needs the second
# for both, since a chance season would eat much of its noise.
POSSIBLE_SEASON, CERTAIN_SEASON = 0.2, 0.01


@dataclass(frozen=True)
class Record:
    """All that the models need to know of a series' positions, so that series alike in it can be solved together."""

    low: float
    high: float
    spacing: Spacing
    harmonics: int
    fastest: float
    searchable: bool
    crowded: bool

    @classmethod
    def of(cls, x: Floats) -> "Record":
        levels = len(run_starts(x))
        spacing = Spacing.of(x)
        # Pairs of close points say little about frequencies far above the mean rate of sampling.
        fastest = min(spacing.steps, 16 * 2.0 ** levels.bit_length()) / 2
        crowded = levels >= CROWDED_LEVELS and len(x) >= CROWDED_REPLICATES * levels
        searchable = levels >= FEWEST_FOR_SEARCH
        return cls(float(x[0]), float(x[-1]), spacing, harmonic_count(levels), fastest, searchable, crowded)

    @classmethod
    def layout(cls, x: Floats) -> "Record | None":
        record = cls.of(x) if len(x) <= LONGEST_SHARED else None
        return None if record is None or record.crowded else record

    @classmethod
    def of_batch(cls, sample: Sample) -> "Record":
        return cls.of(sample.x[~np.isnan(sample.y[0])])

    @property
    def span(self) -> float:
        return self.high - self.low

    def position(self, x: Floats) -> Floats:
        return (x - self.low) / self.span

    def search(self, periods: Periods, axis: Axis) -> Search:
        """The part of the range of periods that this record can resolve."""
        shortest, longest = periods
        if shortest == 0:
            low, high = FEWEST_CYCLES, min(self.fastest, MOST_CYCLES)
            if not self.searchable:
                raise InputError(f"a search for the period needs {FEWEST_FOR_SEARCH} distinct values of {axis.name!r}")
        else:
            resolved = self.fastest * 1.001 if self.spacing.exact else np.inf
            low, high = max(self.span / longest, FEWEST_GIVEN_CYCLES), min(self.span / shortest, resolved)
            self._check(low, high, periods, axis)
        count = min(self.harmonics, int(self.fastest * 1.01 / low)) if self.spacing.regular else self.harmonics
        terms = 3 if high >= 1.5 and self.searchable else 2
        spacing = replace(self.spacing, tied=self.spacing.tied and not self.crowded)
        return Search(low, high, Seasonal(terms, max(count, 1)), spacing)

    def single(self, rows: Rows, own: Floats | None) -> Rows:
        """Rows as one series in time."""
        rows = pooled(rows, own)
        if not self.crowded:
            return rows
        rows = rows.alone()
        return average(capped(rows), rows.level_starts)

    def period(self, frequency: Floats, error: Floats, dof: Floats | float, alpha: float, search: Search) -> Floats:
        """Value, low and high, (series, 3)."""
        reach = error * critical_value(alpha / 2, dof)
        limits = np.column_stack([frequency, frequency + reach, frequency - reach])
        return np.asarray(self.span / np.clip(limits, search.low, search.high))

    def _check(self, low: float, high: float, periods: Periods, axis: Axis) -> None:
        asked = " to ".join(dict.fromkeys(f"{period:g}" for period in periods))
        if high < FEWEST_GIVEN_CYCLES:
            raise InputError(f"period {asked} is too long: {axis.name!r} spans only {number(self.span)}")
        if high < low:
            step = number(self.span / self.spacing.steps)
            raise InputError(f"period {asked} is too short: {axis.name!r} has steps of {step}, and a cycle needs two")
        if high > MOST_CYCLES:
            raise InputError(f"period {asked} is too short: the limit is {MOST_CYCLES:,} cycles over {axis.name!r}")


@dataclass(frozen=True)
class Season:
    """A frequency, zero for none, and the period as (series, 3), NaN where it is not to be reported."""

    frequency: float
    harmonics: int
    period: Floats


def find_cycles(record: Record, observed: Observed, search: Search) -> Cycles:
    """Counts are linearised, and subjects learnt, as if there were no cycle."""
    if observed.link is None and observed.rows.unit is None:
        return search.run(record.single(observed.rows, None), robust=True)
    ((_, cleaned),) = observed.cleaned(Seasonal(search.model.terms).pilot, np.inf)
    rows = replace(cleaned.rows, absent=None)
    cycles = search.run(record.single(rows, cleaned.own), robust=observed.link is None)
    return cycles if cleaned.own is None else search.across_units(cycles, cleaned.rows)


def seasons(record: Record, observed: Observed, periods: Periods | None, alpha: float) -> Iterator[tuple[Ints, Season]]:
    """The series that share a season, with that season."""
    everyone = np.arange(len(observed.rows.y))
    if periods is None or (periods[0] == 0 and not record.searchable):
        yield everyone, Season(0.0, 0, np.full((len(everyone), 3), np.nan))
        return
    search = record.search(periods, observed.axis)
    if periods[0] == periods[1]:
        yield everyone, Season(search.low, search.model.harmonics, np.full((len(everyone), 3), periods[0]))
        return
    cycles = find_cycles(record, observed, search)
    best = cycles.peaks.best()
    period = record.period(best.frequency, best.error, best.shape[:, -1], alpha, search)
    period[cycles.pvalue > CERTAIN_SEASON] = np.nan
    frequencies = np.where(
        cycles.pvalue <= (POSSIBLE_SEASON if record.harmonics >= 4 else CERTAIN_SEASON), best.frequency, 0
    )
    for frequency in np.unique(frequencies).tolist():
        chosen = np.flatnonzero(frequencies == frequency)
        yield chosen, Season(frequency, search.model.harmonics if frequency else 0, period[chosen])
