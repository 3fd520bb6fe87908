"""The peaks of a search for a period: the candidates, climbed and then weighed against every noise model."""

from dataclasses import dataclass, fields, replace
from functools import cached_property

import numpy as np

from curvetest.arrays import CACHED_VALUES, Bools, Floats, Ints, equal_rows, pieces
from curvetest.infer.candidates import OUTCLASSED, log_bayes_factor, nearly_exact, proposed, taken_by
from curvetest.infer.climbing import climbed, frequency_error, peak_error, time_sd
from curvetest.infer.finer import Folds
from curvetest.infer.search import PEAK_WIDTH, Search
from curvetest.infer.spectrum import HILL_WIDTHS
from curvetest.infer.stretches import Stretches
from curvetest.model.terms import (
    EFFECT_SIZES,
    MOST_HARMONICS,
    cycle_shapes,
    of_series,
)
from curvetest.solve.posterior import Posterior
from curvetest.solve.student import log_sum

CALENDAR_SLIP = 0.02  # cycles in a whole record, by which a habit's timing moves while it keeps to the calendar
FRINGE = 0.02  # of a frequency: a rival within it is no other answer, but doubt about this one
MOST_HUMPS = 6  # a cycle that is mostly a faster harmonic than this is two cycles, as a week and a day are


@dataclass(frozen=True)
class Peaks:
    """Candidate cycles, each of one `series`, with so many `harmonics`.

    `height` is the log Bayes factor at the top, and `log_prior` the prior's share under the peak. A series' only
    candidate has the scan's rough figures. `hill` is the p-value of any hill of the spectrum that it lies on.
    """

    series: Ints
    frequency: Floats
    harmonics: Ints
    error: Floats
    log_prior: Floats
    height: Floats
    hill: Floats

    @classmethod
    def given(cls, search: Search, count: int) -> "Peaks":
        zeros = np.zeros(count)
        return cls(
            np.arange(count), zeros + search.low, np.full(count, search.harmonics), zeros, zeros, zeros, zeros + 1
        )

    def take(self, chosen: Ints | Bools) -> "Peaks":
        return Peaks(*(getattr(self, part.name)[chosen] for part in fields(self)))

    def of_series(self, chosen: Ints) -> "Peaks":
        """For series in order, which are numbered anew."""
        own = self.take(np.isin(self.series, chosen))
        return replace(own, series=np.searchsorted(chosen, own.series))

    def joined(self, *others: "Peaks") -> "Peaks":
        return Peaks(*(np.concatenate([getattr(own, part.name) for own in (self, *others)]) for part in fields(self)))

    @property
    def log_mass(self) -> Floats:
        return self.height + self.log_prior

    @cached_property
    def best(self) -> "Peaks":
        """One for each series that has any, in order."""
        order = np.lexsort((-self.log_mass, self.series))
        return self.take(order[np.unique(self.series[order], return_index=True)[1]])

    @property
    def fringes(self) -> Floats:
        """The spread that the best has with the rivals next to it, as where a long gap hides the count of cycles."""
        place = np.searchsorted(self.best.series, self.series)
        apart = self.frequency - self.best.frequency[place]
        share = np.exp(self.log_mass - self.log_bayes_factor[place]) * (np.abs(apart) < FRINGE * self.frequency)
        variance = np.bincount(place, share * apart**2).astype(float)
        for own in np.flatnonzero(np.bincount(place, share > 0.05) > 4):  # more than were solved may be as good
            near = (place == own) & (share > 0)
            curvature = -2 * np.polyfit(apart[near], self.log_mass[near], 2)[0]
            variance[own] = max(variance[own], 1 / max(curvature, (FRINGE * self.best.frequency[own]) ** -2))
        return np.asarray(np.sqrt(variance))

    @cached_property
    def log_bayes_factor(self) -> Floats:
        """In the order of `best`."""
        top, place = self.best.log_mass, np.searchsorted(self.best.series, self.series)
        return np.asarray(top + np.log(np.bincount(place, np.exp(self.log_mass - top[place]))))


def peaks_of(search: Search, null: Posterior, further: bool = False) -> Peaks:
    """The candidates for a cycle in what a fit without it leaves. For a `further` cycle, a series may have none."""
    (series, frequency, height), hills = proposed(search, null, further)
    strongest, exact = np.full(len(null), -np.inf), search.exact(frequency)
    credible = np.ones(len(series), dtype=bool)
    # Where the scan is nearly exact, solving weak peaks would not make one credible, so the best stands for them.
    if len(series) and (trusted := nearly_exact(search, null)[series]).any():
        rough = _rough(search, null, series, frequency, height)
        best = rough.best.log_mass[np.searchsorted(rough.best.series, series)]
        kept = (rough.log_mass >= np.minimum(best, OUTCLASSED / 2)) | (exact & further) | ~trusted
        series, frequency, height = series[kept], frequency[kept], height[kept]
        exact, credible = exact[kept], ((best > 0) | ~trusted)[kept]
    np.maximum.at(strongest, series, height)
    if (strong := np.flatnonzero((strongest[series] > 0) & ~exact & credible)).size:
        frequency[strong] = climbed(search, null, series[strong], frequency[strong])
    if further:  # one may have climbed onto a cycle that is known
        kept = exact | ~taken_by(null, frequency, series)
        series, frequency, height = series[kept], frequency[kept], height[kept]
    peaks = _rough(search, null, series, frequency, height)
    idle = search.unrepeated(peaks.frequency) | _half_seen(search, null, peaks.frequency)
    alone = np.bincount(peaks.series, ~idle)[peaks.series] == 0
    peaks = _distinct(search, peaks.take(~idle | (alone & (not further))), PEAK_WIDTH / search.harmonics)
    contested = np.bincount(peaks.series)[peaks.series] > 1
    peaks = peaks.take(~contested).joined(_contest(search, null, peaks.take(contested)))

    if further:  # noise that is judged row by row says little of a year, so the test at its own scale decides
        peaks = replace(
            peaks, height=np.where(search.exact(peaks.frequency), np.maximum(peaks.height, 1), peaks.height)
        )
    return _with_hills(search, _distinct(search, _with_finer(search, null, peaks, further), PEAK_WIDTH), *hills)


def _rough(search: Search, null: Posterior, series: Ints, frequency: Floats, height: Floats) -> Peaks:
    """A peak's height is about half of what its two scores have beyond chance."""
    error, count = peak_error(of_series(time_sd(null), series), 2 * np.maximum(height, 0) + 2), len(series)
    return _priced(
        search, Peaks(series, frequency, np.full(count, search.harmonics), error, 0 * error, height, np.ones(count))
    )


def _half_seen(search: Search, null: Posterior, frequency: Floats) -> Bools:
    """Harmonics of a calendar period of which the times cover no more than one turn, as office hours do of 12 hours."""
    same = np.zeros(len(frequency), dtype=bool)
    for exact in search.calendar:
        times = np.rint(frequency / exact)
        if (near := (times > 1) & (times < MOST_HUMPS) & (np.abs(frequency - times * exact) < 0.5)).any():
            phases = np.sort(search.term(np.array([exact])).phase(null.model.rows.inputs)[0] % 1)
            same |= near & (times * (1 - np.diff(phases, append=phases[0] + 1).max()) <= 1)
    return same


def _with_finer(search: Search, null: Posterior, peaks: Peaks, further: bool) -> Peaks:
    """A week must not swallow the day, but once that is known, what is left of a week may be any of its harmonics."""
    clear = peaks.best.take(peaks.best.log_mass > OUTCLASSED)
    if not len(clear.series) or search.harmonics < MOST_HARMONICS / 2:
        return peaks
    folds = Folds.of(search, null)
    for index, (own, frequency) in enumerate(zip(clear.series.tolist(), clear.frequency.tolist(), strict=True)):
        rivals = best = clear.take(np.array([index]))
        most = 1 if search.exact(best.frequency)[0] else MOST_HARMONICS if further else MOST_HUMPS
        finer = folds.finer(own, frequency, most)
        if further:
            finer += folds.holding(frequency, peaks.frequency[(peaks.series == own) & (peaks.log_mass > OUTCLASSED)])
        for found, harmonics in finer:
            top = np.array([next((exact for exact in search.calendar if abs(exact - found) < PEAK_WIDTH**2), found)])
            top = top if search.exact(top)[0] else climbed(replace(search, harmonics=harmonics), null, best.series, top)
            rivals = rivals.joined(replace(best, frequency=top, harmonics=np.array([harmonics])))
        if rivals is not best:
            peaks = peaks.take((peaks.series != own) | (peaks.frequency != frequency))
            peaks = peaks.joined(_contest(search, null, rivals))
    return peaks


def _with_hills(search: Search, peaks: Peaks, series: Ints, centre: Floats, tail: Floats) -> Peaks:
    """The best peak on a hill has at least the hill's evidence. If none has any of its own, the centre stands in."""
    for own, middle, pvalue in zip(series, centre, tail, strict=True):
        on = (peaks.series == own) & (np.abs(peaks.frequency - middle) < max(HILL_WIDTHS) * middle)
        mass, best = -np.log(pvalue + 1e-300) - OUTCLASSED, peaks.log_mass[on].max(initial=-np.inf)
        if best > min(mass, 0):
            peaks = replace(
                peaks, height=peaks.height + on * max(mass - best, 0), hill=np.where(on, pvalue, peaks.hill)
            )
        else:
            figures = (own, middle, search.harmonics, PEAK_WIDTH, 0.0, mass, pvalue)
            peaks = peaks.take(~on).joined(Peaks(*(np.array([figure]) for figure in figures)))
    return peaks


def squared_scores(posterior: Posterior) -> Floats:
    """Of the cycle's columns, each beyond those before it, in units of the noise: (series, size)."""
    grid = posterior.grid
    return np.asarray(np.vecmat(grid.hypothesis_weight / grid.by_hypothesis(grid.variance), grid.score[:, :, 0] ** 2))


def _priced(search: Search, peaks: Peaks) -> Peaks:
    searched = -np.log1p(1 / (search.density(peaks.frequency) * peaks.error * np.sqrt(2 * np.pi)))
    return replace(peaks, log_prior=np.where(search.exact(peaks.frequency), np.log(search.exact_prior), searched))


def _distinct(search: Search, peaks: Peaks, within: float) -> Peaks:
    """Two candidates may have climbed the same peak. The calendar's is a rival to the one beside it."""
    peaks = peaks.take(np.lexsort((peaks.frequency, exact := search.exact(peaks.frequency), peaks.series)))
    exact = search.exact(peaks.frequency)
    same = (np.diff(peaks.series) == 0) & (np.abs(np.diff(peaks.frequency)) < within) & (exact[1:] == exact[:-1])
    lesser = np.diff(peaks.log_mass) < 0
    return peaks.take(~(np.r_[same & ~lesser, False] | np.r_[False, same & lesser])[: len(exact)])


def _contest(search: Search, null: Posterior, peaks: Peaks) -> Peaks:
    """With exact heights. A multiple of a period, or a near miss of the calendar's, must also beat the scatter of the
    cycles, which the noise models know nothing of."""
    count = len(peaks.series)
    height, error, humps, gain = np.empty(count), np.empty(count), np.ones(count, dtype=int), np.zeros(count)
    slip = np.abs(peaks.frequency[:, None] - [*search.calendar, np.inf]).min(axis=1)
    for alike in equal_rows(peaks.harmonics) if count else ():
        own = replace(search, harmonics=int(peaks.harmonics[alike[0]]))
        for chosen in pieces(alike, CACHED_VALUES // null.y.shape[1]):
            series = peaks.series[chosen]
            part = null.series(series)
            model = replace(part.model, noise=null.noise.series(series)).plus(own.term(peaks.frequency[chosen]))
            part = part.under(model).with_all_noise()
            height[chosen], error[chosen], squares = log_bayes_factor(part), frequency_error(part), squared_scores(part)
            humps[chosen] = _humps(squares)
            near = (slip[chosen] > 0) & (slip[chosen] < 2 * PEAK_WIDTH)
            if (some := np.flatnonzero(((humps[chosen] > 1) | near) & (height[chosen] > 0))).size:
                misfit = Stretches.of(part.series(some), part.grid.hypothesis_weight[some]).misfit()
                gain[chosen[some]] = _beyond_humps(squares[some] / misfit, humps[chosen[some]])
                error[chosen[some]] *= np.sqrt(squares[some].sum(axis=1) / (squares[some] / misfit).sum(axis=1))
    peaks = _priced(search, replace(peaks, error=np.minimum(error, PEAK_WIDTH), height=height))

    for near in np.flatnonzero((slip > 0) & (slip < 2 * PEAK_WIDTH)):
        exact = (peaks.series == peaks.series[near]) & (slip == 0) & (abs(peaks.frequency - peaks.frequency[near]) < 1)
        width = np.hypot(peaks.error[near], CALENDAR_SLIP)
        slipping = height[near] - (slip[near] / width) ** 2 / 2 + np.log(peaks.error[near] / width)
        height[exact] = np.maximum(height[exact], slipping)
    for long in np.flatnonzero(humps > 1)[np.argsort(-peaks.frequency[humps > 1])]:
        apart = np.abs(peaks.frequency - humps[long] * peaks.frequency[long])
        if (short := (peaks.series == peaks.series[long]) & (apart < 1)).any():
            most = peaks.log_mass[short].max() + gain[long] - OUTCLASSED
            height[long] = min(height[long], most - peaks.log_prior[long])
    return peaks


def _humps(squares: Floats) -> Ints:
    """The largest number whose multiples are the harmonics that hold most of the cycle. If the first few hold next
    to nothing, it is that of the strongest."""
    number = np.arange(1, squares.shape[1] // 2 + 1)
    power = np.maximum(squares[:, ::2] + squares[:, 1::2] - 2, 0)
    held = power @ (number[:, None] % number == 0)
    hollow = power[:, : MOST_HUMPS // 2].sum(axis=1) < 0.1 * power[:, :MOST_HARMONICS].sum(axis=1)
    return np.asarray(
        np.where(hollow, 1 + power.argmax(axis=1), np.maximum((number * (held > 0.6 * held[:, :1])).max(axis=1), 1))
    )


def _beyond_humps(squares: Floats, humps: Ints) -> Floats:
    """The log Bayes factor for the other harmonics."""
    others = np.arange(1, squares.shape[1] // 2 + 1).repeat(2) % humps[:, None] > 0
    shares, prior = cycle_shapes(squares.shape[1])
    ratio = np.multiply.outer([*EFFECT_SIZES], shares).reshape(-1, squares.shape[1])
    masses = (squares * others) @ (ratio / (1 + ratio)).T / 2 - others @ np.log1p(ratio).T / 2
    gain = log_sum(masses + np.log(np.outer([*EFFECT_SIZES.values()], prior)).ravel())
    return np.where(humps > MOST_HUMPS, -OUTCLASSED, gain)
