"""The seasons that another question allows for."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from curvetest.arrays import Floats, Ints
from curvetest.data.axis import Axis
from curvetest.data.options import ANY_PERIOD, Periods
from curvetest.model.terms import Flat, Harmonics
from curvetest.present.text import listing
from curvetest.questions.calendar import period_text, rounded_length
from curvetest.questions.cycles import Cycle, Finder, cycle_estimates, cycles_of, fixed_terms, ranked
from curvetest.questions.findings import Findings
from curvetest.questions.observed import Observed
from curvetest.questions.record import SLOW_SWING, Record
from curvetest.solve.grid import Grid
from curvetest.solve.posterior import Posterior

SEASON_ODDS = 2.0  # the prior log odds that a record has a season
POSSIBLE_SEASON = -2.5  # the log Bayes factor below which a season would have no weight


@dataclass(frozen=True)
class Season:
    """The cycles of a batch of series. The last of the `terms` is to be learnt, and may be absent.

    `periods` are each term's, (series, 3), or none if the season is too doubtful to report.
    """

    terms: tuple[Harmonics, ...] = ()
    periods: tuple[Floats, ...] = ()

    def series(self, chosen: Ints) -> "Season":
        return Season(tuple(term.series(chosen) for term in self.terms), tuple(own[chosen] for own in self.periods))

    @property
    def fixed(self) -> tuple[Harmonics, ...]:
        """For a model that learns another term."""
        return tuple(replace(term, prior=Flat()) for term in self.terms)

    def estimates(
        self, record: Record, observed: Observed, posterior: Posterior, grid: Grid, alpha: float
    ) -> tuple[Ints, dict[str, Floats]]:
        """As `ranked` gives them, from a posterior that holds the terms."""
        if not self.periods:
            return np.zeros((len(posterior), 0), dtype=int), {}
        grid = grid.given_present() if posterior.model.terms[-1].name == "cycle" else grid
        pairs = zip(self.terms, self.periods, strict=True)
        return ranked([cycle_estimates(record, observed, posterior, grid, own.name, at, alpha) for own, at in pairs])

    def cycles(self, observed: Observed, posterior: Posterior, alpha: float) -> tuple[Cycle, ...]:
        """Of a single series, the strongest first."""
        if not self.periods:
            return ()
        order, estimates = self.estimates(
            Record.of(np.sort(observed.sample.x)), observed, posterior, posterior.grid, alpha
        )
        return cycles_of(Findings.ok([], {}, estimates), observed, [self.terms[index] for index in order[0]])


def seasons(
    record: Record,
    observed: Observed,
    ranges: Sequence[Periods],
    alpha: float,
    least: float = POSSIBLE_SEASON,
    fewest: float = SLOW_SWING,
) -> Iterator[tuple[Ints, Season]]:
    """Batches of the series. A season that was searched for needs the `least` log Bayes factor, unless it is
    certain, and in an open search more than the `fewest` cycles."""
    everyone = np.arange(len(observed.y))
    if not ranges or (ranges[0] == ANY_PERIOD and not record.searchable):
        yield everyone, Season()
        return
    finder = Finder.of(record, observed, ranges, alpha, False, fewest)
    search = finder.searches[0]
    if len(ranges) == 1 and search.given:
        period = np.full((len(everyone), 3), ranges[0][0] if ranges[0][0] == ranges[0][1] else record.span / search.low)
        yield everyone, Season((search.term(np.array([search.low]), np.array([2 * SEASON_ODDS])),), (period,))
        return
    peaks, listed = finder.first_peaks(), len(ranges) > 1
    doubtful, likely = np.ones(len(everyone), dtype=bool), np.flatnonzero((peaks.log_bayes_factor > 0) | listed)
    for members, cycles in finder.series(likely).batches(peaks.of_series(likely)) if likely.size else ():
        *earlier, last = cycles
        presence = last.peaks.log_bayes_factor - last.peaks.best.height + SEASON_ODDS * (1 + last.search.given)
        learnt = replace(last.term, prior=search.term(last.frequency, presence).prior)
        season = Season((*fixed_terms(earlier, last.frequency), learnt), tuple(own.period for own in cycles))
        if (certain := np.flatnonzero(cycles[0].certain | listed)).size:
            doubtful[likely[members[certain]]] = False
            yield likely[members[certain]], season.series(certain)
    possible = (peaks.log_bayes_factor > least) & ~search.unrepeated(peaks.best.frequency)
    if (chosen := everyone[doubtful & possible]).size:
        presence = peaks.log_bayes_factor - peaks.best.height + SEASON_ODDS
        yield chosen, Season((search.term(peaks.best.frequency[chosen], presence[chosen]),))
    if (chosen := everyone[doubtful & ~possible]).size:
        yield chosen, Season()


def season_text(periods: Sequence[Floats], axis: Axis) -> str:
    """For example "A season of 12.0 months was", from the first series."""
    lengths = [
        period_text(axis, value) if low == high else rounded_length(axis, value, high - low)
        for value, low, high in (own[0].tolist() for own in periods)
    ]
    return f"A season of {lengths[0]} was" if len(periods) == 1 else f"Seasons of {listing(lengths)} were"
