"""The cycles of a record, one after another, each beside those before it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import TypeVar

import numpy as np

from curvetest.arrays import Bools, Floats, Ints, equal_rows
from curvetest.data.options import ANY_PERIOD, Periods
from curvetest.errors import InputError
from curvetest.infer.candidates import FEWEST_DRIFTING, NOTABLE_CYCLE, centred_residual
from curvetest.infer.climbing import climbed, frequency_error
from curvetest.infer.cycle import WORTH_CHECKING, cycle_test, for_scores
from curvetest.infer.extremes import cycle_shape
from curvetest.infer.finer import folded_means
from curvetest.infer.peaks import Peaks, peaks_of, squared_scores
from curvetest.infer.search import DRIFTING, Search
from curvetest.infer.spikes import LINED_UP, SPIKY, Spikes, restored
from curvetest.infer.stretches import Stretches
from curvetest.infer.wander import FEWEST_BLOCKS, Wander
from curvetest.model.model import Model
from curvetest.model.terms import MOST_HARMONICS, Flat, Harmonics, from_multiple
from curvetest.present.parts import Estimate
from curvetest.questions.batches import settled
from curvetest.questions.findings import Findings
from curvetest.questions.observed import Observed
from curvetest.questions.record import SLOW_SWING, Record, drifting, find_peaks, fit_cycles
from curvetest.solve.grid import Grid
from curvetest.solve.posterior import Posterior
from curvetest.solve.student import critical_value

T = TypeVar("T")

CYCLE_ESTIMATES = ("period", "amplitude", "peak")
MOST_CYCLES_FOUND = 5
CERTAIN_CYCLE = 0.01  # the p-value, with any search paid for, at which a cycle counts as found
NEEDED_HARMONIC = 6.0  # the squared scores of the last harmonic that a cycle keeps while another is sought


@dataclass(frozen=True)
class Cycle:
    """One cycle of a series.

    Attributes
    ----------
    period
        In the units of x, or in days for dates. It is exact if it was given, or is the day, the week or the year.
    amplitude
        Half the cycle's range.
    peak
        Where the cycle is highest, as x modulo `period.value`. Dates count from 1970-01-01, by the local clock.
    drifts
        Whether its timing wanders. `period` is then the mean length of a cycle, and `peak` its mean timing.
    """

    period: Estimate
    amplitude: Estimate
    peak: Estimate
    drifts: bool = False


@dataclass(frozen=True)
class Found:
    """One cycle in each series of a batch. It is tested in one posterior, and `measured` in one that follows any drift.

    `period` is (series, 3), and the Bayes factor is of the whole search. `fitted` still has its outliers, and serves
    only to describe a single series.
    """

    search: Search
    peaks: Peaks
    fitted: Posterior
    tested: Posterior
    measured: Posterior
    pvalue: Floats
    log_bayes_factor: Floats
    period: Floats

    def series(self, chosen: Ints) -> "Found":
        if len(chosen) == len(self.pvalue):
            return self
        tested = self.tested.series(chosen)
        measured = tested if self.measured is self.tested else self.measured.series(chosen)
        arrays = (self.pvalue[chosen], self.log_bayes_factor[chosen], self.period[chosen])
        return Found(self.search, self.peaks.of_series(chosen), self.fitted, tested, measured, *arrays)

    @property
    def shown(self) -> Posterior:
        return self.fitted if self.fitted.outliers.any() else self.measured

    @property
    def term(self) -> Harmonics:
        term = self.measured.model["cycle"]
        assert isinstance(term, Harmonics)
        return term

    @property
    def frequency(self) -> Floats:
        return self.term.frequency + 0 * self.pvalue

    @property
    def certain(self) -> Bools:
        """The calendar's own periods need no search."""
        return np.asarray(
            self.pvalue * np.where(self.search.exact(self.frequency), self.search.exact_prior, 1) <= CERTAIN_CYCLE
        )

    @property
    def notable(self) -> Bools:
        """A long record has any number of tiny peaks, from holidays and from cycles that change their shape."""
        fitted = self.measured
        cycle, weight = fitted.model.values(fitted.mean, "cycle"), fitted.cells.row_weight
        share = np.vecdot(cycle**2, weight) / np.vecdot(centred_residual(fitted) ** 2 + cycle**2 + 1e-300, weight)
        return np.asarray((share > NOTABLE_CYCLE) | self.search.exact(self.frequency))

    @property
    def needed(self) -> Ints:
        """The number of harmonics that show."""
        shown = squared_scores(self.measured).reshape(len(self.pvalue), -1, 2).sum(axis=2) > NEEDED_HARMONIC
        return np.asarray(np.maximum((shown * np.arange(1, shown.shape[1] + 1)).max(axis=1), 1))


Batch = tuple[Ints, tuple[Found, ...]]


@dataclass(frozen=True)
class Finder:
    """One cycle for each of the `searches`, and with `several`, as many more as are certain."""

    record: Record
    observed: Observed
    searches: tuple[Search, ...]
    ranges: tuple[Periods, ...]
    several: bool
    alpha: float

    @classmethod
    def of(
        cls,
        record: Record,
        observed: Observed,
        ranges: Sequence[Periods],
        alpha: float,
        fast: bool,
        fewest: float = SLOW_SWING,
    ) -> "Finder":
        ranges = sorted(ranges)  # the shortest first, since a harmonic that two have in common is its
        searches = tuple(record.search(periods, observed.axis, fast, fewest) for periods in ranges)
        for (first, short), (second, long) in pairwise(zip(searches, ranges, strict=True)):
            if first.given and second.given and first.low - second.low < 0.5:
                name = observed.axis.name
                raise InputError(f"{name!r} spans too little to tell period {short[0]:g} from {long[0]:g}")
        return cls(record, observed, searches, tuple(ranges), ranges[0] == ANY_PERIOD, alpha)

    def series(self, chosen: Ints) -> "Finder":
        return replace(self, observed=self.observed.series(chosen))

    def null(self, *others: Harmonics) -> Model:
        return drifting(self.observed, self.searches[-1]).plus(*others)

    def first_peaks(self) -> Peaks:
        return find_peaks(self.null(), self.observed.y, self.searches[0])

    def batches(self, peaks: Peaks, earlier: tuple[Found, ...] = ()) -> Iterator[Batch]:
        """The cycles, in the order of their finding, given the `peaks` of the next."""
        stage = min(len(earlier), len(self.searches) - 1)
        for chosen, found in self._found(stage, peaks, peaks.best.frequency, earlier):
            before = _of_series(earlier, chosen)
            kept = (found.certain & (found.notable if before else True)) | (not self.several)
            if (ended := np.flatnonzero(~kept)).size:
                last = _of_series(before or (found,), ended)
                yield from _within(chosen[ended], self.series(chosen[ended])._together(last))
            if not kept.any():
                continue
            cycles = (*before, found)
            done = len(cycles) == (MOST_CYCLES_FOUND if self.several else len(self.searches))
            alike = found.needed * (not done or bool(before))
            for members in (np.flatnonzero(kept & (alike == number)) for number in np.unique(alike[kept])):
                finder, own = self.series(chosen[members]), _of_series(cycles, members)
                yield from _within(chosen[members], finder._together(own) if done else finder._further(own))

    def _further(self, cycles: tuple[Found, ...]) -> Iterator[Batch]:
        null = self.null(*fixed_terms(cycles))
        if not self.several:
            yield from self.batches(find_peaks(null, self.observed.y, self.searches[len(cycles)]), cycles)
            return
        last = cycles[-1].measured
        left = last.under(null)
        # In uneven times, the finest features of a sharp cycle would come back as aliases.
        if self.record.lattice is None and cycles[-1].needed[0] >= MOST_HARMONICS - 1:
            arrays = np.broadcast_arrays(
                cycles[-1].term.phase(null.rows.inputs), last.working.y - last.predictor, last.cells.row_weight
            )
            left = replace(left, predictor=last.predictor + [folded_means(*own) for own in zip(*arrays, strict=True)])
        peaks = peaks_of(self.searches[0], for_scores(left), further=True)
        more = peaks.best.series[peaks.log_bayes_factor > np.log(self.searches[0].exact_prior)]
        if (ended := np.setdiff1d(np.arange(len(last)), more)).size:
            yield from _within(ended, self.series(ended)._together(_of_series(cycles, ended)))
        if more.size:
            yield from _within(more, self.series(more).batches(peaks.of_series(more), _of_series(cycles, more)))

    def _together(self, cycles: tuple[Found, ...], index: int = 0) -> Iterator[Batch]:
        """With each cycle measured again beside the others, and without those that were only their misfit."""
        if index >= len(cycles) - (len(cycles) < 3):  # the last was measured beside the first already
            yield np.arange(len(self.observed.y)), cycles
            return
        own, others = cycles[index], cycles[:index] + cycles[index + 1 :]
        frequency = own.peaks.best.frequency.copy()
        settled_by_itself = own.search.exact(frequency)
        for other in others:  # a week's harmonics on either side of the day would pull at it
            inside = (frequency <= MOST_HARMONICS * other.frequency) & (from_multiple(frequency, other.frequency) < 0.5)
            settled_by_itself = settled_by_itself | inside
        if (free := np.flatnonzero(~settled_by_itself)).size:
            beside = cycles[-1].measured.under(self.null(*fixed_terms(others)))
            moved = climbed(own.search, beside, free, frequency[free])
            frequency[free] = np.where(np.abs(moved - frequency[free]) < 0.5, moved, frequency[free])
        for chosen, found in self._found(min(index, len(self.searches) - 1), own.peaks, frequency, others):
            if self.several and not index:  # the others were found only because this one was
                found = replace(found, pvalue=own.pvalue[chosen], log_bayes_factor=own.log_bayes_factor[chosen])
            revised = (*_of_series(others[:index], chosen), found, *_of_series(others[index:], chosen))
            kept = (found.certain & found.notable) | (not self.several or not index)
            for members in equal_rows(found.needed * kept):
                finder, stays = self.series(chosen[members]), bool(kept[members[0]])
                left = _of_series(revised if stays else revised[:index] + revised[index + 1 :], members)
                yield from _within(chosen[members], finder._together(left, (index + 1) * stays))

    def _found(
        self, stage: int, peaks: Peaks, frequency: Floats, others: tuple[Found, ...]
    ) -> Iterator[tuple[Ints, Found]]:
        null = self.null(*fixed_terms(others, frequency))
        for alike in equal_rows(peaks.best.harmonics):
            search = replace(self.searches[stage], harmonics=int(peaks.best.harmonics[alike[0]]))
            cycle = replace(
                search.term(frequency[:1] if search.given else frequency), faster=_faster(frequency, others)
            )
            taught = not others if self.several else stage == len(self.searches) - 1
            fits = fit_cycles(null.series(alike), self.observed.series(alike), cycle.series(alike))
            for members, (fitted, tested, pvalue, factor) in _tested(fits, search, taught):
                chosen = alike[members]
                own, measured = peaks.of_series(chosen), tested if settled(tested).model.family.linear else fitted
                factor = factor + own.log_bayes_factor - own.best.height
                if search.high > FEWEST_DRIFTING and not search.given:
                    factor = np.where(own.best.hill < pvalue, np.maximum(factor, own.log_bayes_factor), factor)
                    pvalue = np.minimum(pvalue / (1 - DRIFTING), own.best.hill)
                slow = search.unrepeated(own.best.frequency)
                pvalue, factor = np.where(slow, 1, pvalue), np.where(slow, np.minimum(factor, 0), factor)
                found = Found(search, own, fitted, tested, measured, pvalue, factor, np.zeros((len(chosen), 3)))
                yield from _within(chosen, self.series(chosen)._timed(found, self.ranges[stage], null.series(chosen)))

    def _timed(self, found: Found, periods: Periods, null: Model) -> Iterator[tuple[Ints, Found]]:
        """With the period's interval. A cycle that drifts is fitted again along its own phase."""
        search, frequency, everyone = found.search, found.frequency, np.arange(len(found.pvalue))
        exact, dof = search.exact(frequency), found.measured.grid.typical_dof.copy()
        error, drifts = np.zeros(len(exact)), np.zeros(len(exact), dtype=bool)
        if not exact.all():
            error = np.hypot(frequency_error(found.measured), found.peaks.fringes) * ~exact
        if (clear := np.flatnonzero(~exact & (found.pvalue < WORTH_CHECKING) & (frequency >= FEWEST_BLOCKS))).size:
            part = found.tested.series(clear)
            wander = Wander.of(Stretches.of(part, part.grid.hypothesis_weight))
            drifts[clear] = moved = wander.chance > 0.5
            doubt = wander.chance * (wander.error**2 + wander.offset**2)
            error[clear] = np.where(moved, wander.error, np.sqrt(error[clear] ** 2 * wander.misfit + doubt))
            frequency[clear] += moved * wander.offset
            dof[clear[moved]] = wander.dof[moved]
        limits = frequency[:, None] + np.outer(error * critical_value(self.alpha / 2, dof), [0, 1, -1])
        period = self.record.span / np.clip(limits, search.low, search.high)
        for length in (*self.observed.axis.calendar, periods[0]):
            period[exact & np.isclose(period[:, 0], length, rtol=1e-9, atol=0)] = length
        found = replace(found, period=period)
        if not drifts.all():
            yield everyone[~drifts], found.series(everyone[~drifts])
        if (chosen := everyone[drifts]).size:
            frequency = self.record.span / period[chosen, 0]
            cycle = replace(found.term.series(chosen), frequency=frequency, wander=wander.phase[moved])
            for members, fitted in fit_cycles(null.series(chosen), self.observed.series(chosen), cycle):
                yield chosen[members], replace(found.series(chosen[members]), fitted=fitted, measured=fitted)


def _tested(
    fits: Iterator[tuple[Ints, Posterior]], search: Search, taught: bool
) -> Iterator[tuple[Ints, tuple[Posterior, Posterior, Floats, Floats]]]:
    """Each fit, and the posterior, p-value and log Bayes factor of its test.

    Outliers that line up with a credible cycle regain their weight. It is then no more certain than their lining up is,
    or than it was without them.
    """
    for members, fitted in fits:
        cycle, effects = fitted.model["cycle"], fitted.model.noise.effects if taught else None
        assert isinstance(cycle, Harmonics)
        pvalue, factor, tested = cycle_test(fitted, search, effects)
        spikes = Spikes.of(search, fitted, cycle.frequency + 0 * pvalue)
        pvalue = np.minimum(pvalue / (1 - SPIKY * spikes.tested), 1)
        spiky = spikes.rows.any(axis=1) & ((spikes.pvalue < LINED_UP) | (pvalue <= CERTAIN_CYCLE))
        if (plain := np.flatnonzero(~spiky)).size:
            yield members[plain], (fitted.series(plain), tested.series(plain), pvalue[plain], factor[plain])
        if (some := np.flatnonzero(spiky)).size:
            fitted = settled(restored(fitted.series(some), spikes.rows[some]))
            whole, whole_factor, tested = cycle_test(fitted, search, effects)
            least = np.minimum(pvalue[some], np.maximum(whole, spikes.pvalue[some] / SPIKY))
            # The Bayes factor is held back as far as the p-value is.
            held = whole_factor - np.log(np.maximum((least + 1e-300) / (whole + 1e-300), 1))
            yield members[some], (fitted, tested, least, np.maximum(factor[some], held))


def fixed_terms(cycles: Sequence[Found], beside: Floats | None = None) -> tuple[Harmonics, ...]:
    """With flat priors, so that another term may be learnt. `beside` is the frequency of one more cycle."""
    return tuple(
        replace(
            own.term,
            name=f"cycle {number}",
            size=2 * int(own.needed.max()),
            prior=Flat(),
            faster=_faster(own.frequency, cycles, beside),
        )
        for number, own in enumerate(cycles, 1)
    )


def _faster(frequency: Floats, cycles: Sequence[Found], beside: Floats | None = None) -> Floats:
    others = [own.frequency for own in cycles] + ([] if beside is None else [beside])
    if not others:
        return np.zeros((1, 0))
    faster = np.where(np.transpose(others) > frequency[:, None], np.transpose(others), np.inf)
    return faster[:1] if (faster == faster[0]).all() else faster


def _of_series(cycles: Sequence[Found], chosen: Ints) -> tuple[Found, ...]:
    return tuple(own.series(chosen) for own in cycles)


def _within(chosen: Ints, batches: Iterator[tuple[Ints, T]]) -> Iterator[tuple[Ints, T]]:
    return ((chosen[members], batch) for members, batch in batches)


def cycle_estimates(
    record: Record, observed: Observed, posterior: Posterior, grid: Grid, name: str, period: Floats, alpha: float
) -> Floats:
    """The period, amplitude and peak of this term, in the user's units, and its variance: (series, 4, 3)."""
    half_range, half_range_error, phase, phase_error, dof, variance, unbounded = cycle_shape(posterior, grid, name).T
    term, reach, length = posterior.model[name], np.outer(critical_value(alpha / 2, dof), [0, -1, 1]), period[:, :1]
    assert isinstance(term, Harmonics)
    if term.wander.size:
        phase, phase_error = phase - term.wander.mean(axis=1), np.hypot(phase_error, term.wander.std(axis=1))
    peak = (record.low + record.span / 2 + phase[:, None] * length) % length
    amplitude = observed.units.gap(np.maximum(half_range[:, None] + half_range_error[:, None] * reach, 0))
    amplitude[unbounded > 0, 2] = np.inf
    peak = peak + length * np.clip(phase_error[:, None] * reach, -0.5, 0.5)
    return np.stack([period, amplitude, peak, np.outer(variance, np.ones(3))], axis=1)


def ranked(estimates: Sequence[Floats]) -> tuple[Ints, dict[str, Floats]]:
    """The order of each series' cycles, the strongest first, and their estimates named as a screen's columns."""
    stacked = np.stack(estimates, axis=1)
    order = np.argsort(-stacked[:, :, -1, 0], axis=1, kind="stable")
    stacked = np.take_along_axis(stacked, order[..., None, None], axis=1)
    return order, {
        column_name(name, rank): stacked[:, rank, index]
        for rank in range(len(estimates))
        for index, name in enumerate(CYCLE_ESTIMATES)
    }


def column_name(name: str, rank: int) -> str:
    return f"{name}_{rank + 1}" if rank else name


def cycles_of(findings: Findings, observed: Observed, terms: Sequence[Harmonics]) -> tuple[Cycle, ...]:
    """Of a single series, whose `terms` are in the order of `ranked`."""
    units = (observed.axis.period_unit, observed.units.gap_unit, observed.axis.period_unit)
    cycles = []
    for rank, term in enumerate(terms):
        period, amplitude, peak = (
            findings.estimate(column_name(name, rank), unit) for name, unit in zip(CYCLE_ESTIMATES, units, strict=True)
        )
        cycles.append(Cycle(period, amplitude, peak, bool(term.wander.size)))
    return tuple(cycles)
