"""Does the curve repeat, and with what period?"""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from curvetest.arrays import Floats, Ints
from curvetest.data.axis import Axis
from curvetest.data.options import DEFAULT_SEED, Periods, Seed, error_rate, period_ranges, seed_of
from curvetest.data.sample import Family, Sample, Scale, prepare
from curvetest.errors import InputError
from curvetest.infer.coverage import Coverage
from curvetest.infer.cycle import cycle_modes
from curvetest.infer.likelihoods import Likelihoods
from curvetest.infer.peaks import Peaks
from curvetest.infer.profiles import Profile
from curvetest.infer.search import PEAK_WIDTH, Search
from curvetest.model.terms import Harmonics
from curvetest.present.parts import Band, Estimate, Panel, Panels
from curvetest.present.result import Result, Verdict
from curvetest.present.text import amount_text, estimate_text, listing, number, pvalue_text
from curvetest.questions.batches import Batches, answered, over_series
from curvetest.questions.calendar import Dial, period_text, place_text, rescaled, rounded_length
from curvetest.questions.cycles import Cycle, Finder, Found, cycle_estimates, cycles_of, ranked
from curvetest.questions.findings import Claim, Findings
from curvetest.questions.folding import folded_panel
from curvetest.questions.notes import common_fields
from curvetest.questions.observed import Observed
from curvetest.questions.record import RECORD_HORIZON, Record
from curvetest.solve.posterior import Posterior
from curvetest.solve.student import log_sum, normalised
from curvetest.units import spoken

FEWEST_ROWS, FEWEST_LEVELS = 8, 4
LEAST_RIVAL, MENTIONED_RIVAL = 0.001, 0.01
MOST_DRAWN_CYCLES = 100


@dataclass(frozen=True)
class Rival:
    """Another period that the data allow, such as an alias, and its posterior probability."""

    period: float
    probability: float


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class PeriodicityResult(Result):
    """Whether the curve repeats. When inconclusive, the estimates describe the best candidate.

    Attributes
    ----------
    pvalue, log10_bayes_factor
        The evidence for a cycle, against a slow drift plus noise of any colour.
    period, amplitude, peak
        Those of the strongest `Cycle`.
    cycles
        The strongest first: those that were found, or one for each period that was given.
    rivals
        The other peaks of the strongest period's posterior.
    period_posterior
        Its density over the periods searched, relative to the highest point. None when the period was given.
    """

    pvalue: float
    log10_bayes_factor: float
    period: Estimate
    amplitude: Estimate
    peak: Estimate
    cycles: tuple[Cycle, ...]
    rivals: tuple[Rival, ...]
    period_posterior: Band | None


@dataclass(frozen=True)
class _Detail:
    record: Record
    observed: Observed
    cycles: tuple[Found, ...]


def periodicity(
    x: Any,
    y: Any,
    *,
    data: Any = None,
    period: Any = "auto",
    subject: Any = None,
    cluster: Any = None,
    adjust: Any = None,
    categorical: Any = None,
    censored: Any = None,
    family: Family = "gaussian",
    exposure: Any = None,
    trials: Any = None,
    scale: Scale = "linear",
    error: Any = None,
    within: Any = None,
    independent: bool = False,
    robust: bool = True,
    x_unit: str | None = None,
    y_unit: str | None = None,
    alpha: float = 0.05,
    rng: Seed = DEFAULT_SEED,
) -> PeriodicityResult:
    """Test whether a series holds a cycle of any shape, allowing for drift and for noise with a memory.

    Parameters
    ----------
    x, y
        Arrays, or the names of columns of `data`. x may hold dates.
    period
        "auto" searches for every cycle from the shortest that x resolves to a little over half its range. A tuple
        (low, high) searches that range for one, a value fixes it, and a list holds several of these. With dates, a
        period is in days, or text such as "1y" or "24h", or a timedelta.
    data, subject, cluster, adjust, categorical, censored, family, exposure, trials, scale, error
        The data and their design; see `fit`.
    within, independent, robust, x_unit, y_unit, alpha, rng
        The other options that all the tests share; see `fit`.

    Returns
    -------
    PeriodicityResult
        The verdict is "periodic" or "inconclusive".
    """
    alpha = error_rate(alpha)
    sample = prepare(
        x,
        y,
        data=data,
        subject=subject,
        cluster=cluster,
        adjust=adjust,
        categorical=categorical,
        censored=censored,
        family=family,
        exposure=exposure,
        trials=trials,
        scale=scale,
        error=error,
        within=within,
        independent=independent,
        robust=robust,
        x_unit=x_unit,
        y_unit=y_unit,
    )
    return describe(sample, answered(assess(sample, alpha=alpha, period=period, rng=rng)), alpha)


def assess(sample: Sample, *, alpha: float, period: Any = "auto", rng: Seed = DEFAULT_SEED) -> Findings:
    seed_of(rng)
    if not (ranges := period_ranges(period, sample.axis)):
        raise InputError("period=None leaves nothing to test; give 'auto', a period or a range")
    batch = partial(_assess_batch, ranges=ranges, alpha=alpha)
    return over_series(sample, batch, FEWEST_ROWS, FEWEST_LEVELS, Record.layout)


def describe(sample: Sample, findings: Findings, alpha: float) -> PeriodicityResult:
    detail: _Detail = findings.detail
    record, observed, unit = detail.record, detail.observed, sample.axis.period_unit
    search, peaks = detail.cycles[0].search, detail.cycles[0].peaks
    cycles = cycles_of(findings, observed, [own.term for own in detail.cycles])
    shares = normalised(peaks.log_mass)
    rivals = tuple(
        Rival(float(record.span / peaks.frequency[index]), float(shares[index]))
        for index in np.argsort(-shares, kind="stable")[1:]
        if shares[index] >= LEAST_RIVAL and abs(peaks.frequency[index] - peaks.best.frequency[0]) > PEAK_WIDTH
    )
    posterior = None if search.given else _period_posterior(record, search, peaks, unit)
    verdict, pvalue = findings.verdict(alpha), float(findings.evidence["pvalue"][0])
    searches = [own.search for own in detail.cycles]
    return PeriodicityResult(
        question="periodicity",
        verdict=verdict,
        pvalue=pvalue,
        log10_bayes_factor=float(findings.evidence["log10_bayes_factor"][0]),
        period=cycles[0].period,
        amplitude=cycles[0].amplitude,
        peak=cycles[0].peak,
        cycles=cycles if verdict == Verdict.PERIODIC or search.given or len(cycles) > 1 else (),
        rivals=rivals,
        period_posterior=posterior,
        summary=(
            *_summary(sample, verdict, pvalue, cycles, rivals, alpha),
            *_edges(record, detail.cycles, sample.axis),
        ),
        panels=Panels(partial(_panels, detail, verdict, posterior, alpha)),
        **common_fields(sample, alpha, observed, detail.cycles[0].shown, *_assumptions(record, searches, sample.axis)),
    )


def _assess_batch(sample: Sample, ranges: tuple[Periods, ...], alpha: float) -> Batches:
    record, everyone = Record.observing(sample)
    finder = Finder.of(record, everyone, ranges, alpha, fast=True)
    finder = replace(finder, several=False) if sample.studied else finder
    for chosen, cycles in finder.batches(finder.first_peaks()):
        observed, last = everyone.series(chosen), cycles[-1]
        if sample.studied:
            price, place = last.peaks.log_bayes_factor - last.peaks.best.height, last.search.place(last.frequency)
            yield chosen, observed.lesson(last.tested, partial(_likelihoods, price, place), RECORD_HORIZON)
            continue
        tested = cycles[: len(ranges)]
        pvalue = np.minimum(len(tested) * np.min([own.pvalue for own in tested], axis=0), 1)
        factor = log_sum(np.transpose([own.log_bayes_factor for own in tested])) - np.log(len(tested))
        cycles, each = zip(*(_measured(record, observed, own, alpha) for own in cycles), strict=True)
        order, estimates = ranked(each)
        count = np.sum([own.certain for own in cycles], axis=0)
        yield (
            chosen,
            Findings.ok(
                [Claim.of(Verdict.PERIODIC, pvalue * last.tested.model.noise.null_share)],
                {"pvalue": pvalue, "log10_bayes_factor": factor / np.log(10), "cycles": count},
                estimates,
                _Detail(record, observed, tuple(cycles[index] for index in order[0])),
            ),
        )


def _measured(record: Record, observed: Observed, found: Found, alpha: float) -> tuple[Found, Floats]:
    """A cycle that grows leaves a spread that grows, and would be measured mostly where it is small.

    So where the amplitude lies outside the interval that even weights give, those are taken.
    """
    estimates, uneven = _estimates(record, observed, found, alpha), found.measured.weights.uneven
    if not uneven.any() or not found.measured.model.family.linear:
        return found, estimates
    even = _estimates(record, observed, replace(found, measured=found.measured.without_spread(uneven)), alpha)
    grows = uneven & ((estimates[:, 1, 0] < even[:, 1, 1]) | (estimates[:, 1, 0] > even[:, 1, 2]))
    if not grows.any():
        return found, estimates
    fitted = found.fitted.without_spread(grows) if observed.sample.single else found.fitted
    found = replace(found, fitted=fitted, measured=found.measured.without_spread(grows))
    return found, np.where(grows[:, None, None], even, estimates)


def _estimates(record: Record, observed: Observed, found: Found, alpha: float) -> Floats:
    grid = found.measured.grid.given_present()
    return cycle_estimates(record, observed, found.measured, grid, "cycle", found.period, alpha)


def _likelihoods(searched: Floats, place: Floats, posterior: Posterior, chosen: Ints, _: bool) -> Likelihoods:
    modes = [cycle_modes(posterior)[0]]
    return Likelihoods.of_modes(posterior, posterior.marginal("cycle"), modes).searched(searched[chosen], place[chosen])


def _panels(detail: _Detail, verdict: Verdict, posterior: Band | None, alpha: float) -> list[Panel]:
    data = _data_panel(detail)
    if verdict == Verdict.INCONCLUSIVE:
        data = replace(data, title="Data", bands=())  # a curve through noise would look like a finding
    panels, search = [data], detail.cycles[0].search
    title = "Folded, with the drift removed"
    panels += [
        folded_panel(title, detail.record, detail.observed, own.shown, own.period[0], alpha) for own in detail.cycles
    ]
    if posterior is not None and not search.exact(detail.cycles[0].frequency)[0]:
        label, wide = f"period ({spoken(posterior.unit)})", search.high > 4 * search.low
        panels.append(Panel("Posterior of the period", label, "relative density", bands=(posterior,), log_x=wide))
    return panels


def _data_panel(detail: _Detail) -> Panel:
    """With the fitted drift and cycles, but for those that repeat too often to be told apart."""
    record, axis, units, fitted = detail.record, detail.observed.axis, detail.observed.units, detail.cycles[0].shown
    panel, model = detail.observed.panel("Data", [detail.observed.points(fitted)]), fitted.model
    if detail.cycles[0].frequency[0] > MOST_DRAWN_CYCLES:
        return panel
    u: Floats = np.linspace(0, 1, 20 * MOST_DRAWN_CYCLES)
    grid, profile = fitted.grid.given_present(), Profile(fitted, "cycle")
    coverage = Coverage(profile, grid)
    if len(model.rows.levels) <= len(u) and not coverage.known.all():
        u = model.rows.levels  # between them, a sharp cycle could be anything
    names = [own.name for own in model.terms if not isinstance(own, Harmonics) or own.frequency[0] <= MOST_DRAWN_CYCLES]
    cycle = np.matvec(profile.columns - profile.average, grid.mean())
    to_bounds = (coverage.filled(cycle) - cycle)[0, profile.bins(profile.term.phase({"x": u})[0])]
    curve = units.level(model.values(grid.mean(), *names, inputs={"x": u, "u": u})[0] + to_bounds)
    drawn = Band(axis.restore(record.low + record.span * u), curve, curve, curve)
    return replace(panel, title="Data, with the fitted drift and cycle", bands=(drawn,))


def _period_posterior(record: Record, search: Search, peaks: Peaks, unit: str) -> Band:
    error = np.maximum(peaks.error, 1e-9 * peaks.frequency)
    near = peaks.frequency[:, None] + error[:, None] * np.linspace(-4, 4, 25)
    grid = np.unique(np.clip(np.r_[search.low, search.high, near.ravel()], search.low, search.high))[::-1]
    density: Floats = np.exp(-(((grid[:, None] - peaks.frequency) / error) ** 2) / 2) @ (
        normalised(peaks.log_mass) / error
    )
    density *= grid  # per unit of log period, as the prior is
    density /= density.max()
    return Band(record.span / grid, density, density, density, unit, simultaneous=False)


def _summary(
    sample: Sample, verdict: Verdict, pvalue: float, cycles: tuple[Cycle, ...], rivals: tuple[Rival, ...], alpha: float
) -> list[str]:
    name, axis, (first, *others) = sample.response.name, sample.axis, cycles
    if verdict == Verdict.INCONCLUSIVE:
        given, period = first.period.low == first.period.high, first.period.value
        where = (
            f"a period of {period_text(axis, period)}" if given else f"the best period, {rounded_length(axis, period)}"
        )
        high, unit = first.amplitude.high, first.amplitude.unit
        bound = f"up to {amount_text(high, unit)}" if np.isfinite(high) else "any size"
        return [
            f"The data show no credible cycle in {name} ({pvalue_text(pvalue)}).",
            f"At {where}, an amplitude of {bound} could hide in the noise.",
        ]
    sentences = [
        f"The data show a cycle in {name} ({pvalue_text(pvalue)}), with {_period_text(axis, first, alpha)}.",
        f"Its amplitude, half the range, is {_amplitude_text(first)}, and {_peak_text(sample, first)}.",
    ]
    outside = [own for own in rivals if not first.period.low <= own.period <= first.period.high]
    if outside := [own for own in outside if own.probability >= MENTIONED_RIVAL]:
        allowed = [
            f"{rounded_length(axis, own.period, abs(own.period - first.period.value))} "
            f"(probability {own.probability:.2f})"
            for own in outside[:3]
        ]
        sentences.append(f"The data also allow a period of {listing(allowed)}.")
    return sentences + [
        f"Another cycle has {_period_text(axis, own)} and an amplitude of {_amplitude_text(own)}; "
        f"{_peak_text(sample, own)}."
        for own in others
    ]


def _amplitude_text(cycle: Cycle) -> str:
    if np.isfinite((amplitude := cycle.amplitude).high):
        return estimate_text(amplitude)
    return f"at least {amount_text(amplitude.low, amplitude.unit)} (the data only bound part of the cycle)"


def _peak_text(sample: Sample, cycle: Cycle) -> str:
    """A period that was estimated cannot be counted back to a far origin, so a peak in the record is named."""
    axis, period, peak = sample.axis, cycle.period, cycle.peak
    if peak.high - peak.low > 0.999 * period.value:
        return "the time of its peak cannot be told"
    if period.low == period.high and (dial := Dial.of(axis, period.value, sample.x)).kind:
        when, interval = dial.text(peak.value), dial.stretch(peak.low, peak.high)
        clock = " local time" * bool(axis.zone and ":" in when)
        return f"it peaks {dial.preposition} {when}{clock}" + f" ({interval})" * (interval != when)
    if period.low == period.high and axis.kind != "dates":
        return f"it peaks {estimate_text(rescaled(axis, peak))} into each cycle, counted from zero"
    start = period.value * round((sample.x[0] / 2 + sample.x[-1] / 2 - peak.value) / period.value)
    low, high = axis.point(start + peak.low), axis.point(start + peak.high)
    return f"in the middle of the record it peaks at {place_text(axis, low, high)}"


def _period_text(axis: Axis, cycle: Cycle, alpha: float | None = None) -> str:
    if cycle.period.low == cycle.period.high:
        return f"a period of {period_text(axis, cycle.period.value)}"
    length = estimate_text(rescaled(axis, cycle.period), alpha)
    return f"a timing that drifts and a mean period of {length}" if cycle.drifts else f"a period of {length}"


def _edges(record: Record, cycles: tuple[Found, ...], axis: Axis) -> list[str]:
    """Two steps are the shortest period that even times can show, and so no edge."""
    sentences = []
    for own in cycles:
        (value, low, high), search = own.period[0], own.search
        at_shortest = record.span / low >= search.high * (1 - 1e-9) and search.high < record.nyquist
        if low < high and (at_shortest or record.span / high <= search.low * (1 + 1e-9)):
            sentences.append(
                f"A period of {rounded_length(axis, value)} is at the edge of the range searched, "
                f"so the true one may be {'shorter' if at_shortest else 'longer'}."
            )
    return sentences


def _range_text(axis: Axis, low: float, high: float) -> str:
    return f"{number(low) if axis.kind == 'numbers' else rounded_length(axis, low)} to {rounded_length(axis, high)}"


def _assumptions(record: Record, searches: list[Search], axis: Axis) -> list[str]:
    sentences = ["The null is a slow drift plus noise that may be correlated or smoothed."]
    ranges = [_range_text(axis, record.span / own.high, record.span / own.low) for own in searches if not own.given]
    if ranges:
        sentences.append(f"Periods from {listing([*dict.fromkeys(ranges)])} were searched.")
    if min(own.low for own in searches) < 1.5:
        sentences.append("The data may cover less than one and a half cycles, so they cannot show that it recurs.")
    return sentences
