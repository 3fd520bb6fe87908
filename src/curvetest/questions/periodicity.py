"""Does the curve repeat, and with what period?"""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from curvetest.arrays import Floats, Ints
from curvetest.data.options import DEFAULT_SEED, Seed, error_rate, period_range, seed_of
from curvetest.data.sample import Family, Sample, Scale, prepare
from curvetest.errors import InputError
from curvetest.infer.cycle import cycle_modes, cycle_shape, cycle_test, without_cycle
from curvetest.infer.likelihoods import Likelihoods
from curvetest.infer.search import Peaks, Search
from curvetest.present.parts import Band, Estimate, Panel, Panels
from curvetest.present.result import Result, Verdict
from curvetest.present.text import amount_text, estimate_text, listing, number, pvalue_text
from curvetest.questions.batches import Batches, answered, over_series, settled
from curvetest.questions.findings import Claim, Findings
from curvetest.questions.folding import folded_panel
from curvetest.questions.notes import common_fields
from curvetest.questions.observed import Observed
from curvetest.questions.record import RECORD_HORIZON, Periods, Record, drifting, find_peaks, fit_cycles
from curvetest.solve.posterior import Posterior
from curvetest.solve.student import critical_value, normalised

FEWEST_ROWS, FEWEST_LEVELS = 8, 4
LEAST_RIVAL = 0.01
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
    period
        In the units of x, or in days for dates. Its interval is that of the most probable peak.
    amplitude
        Half the cycle's range.
    peak
        Where the cycle is highest, as x modulo `period.value`. Dates count from 1970-01-01.
    rivals
        The other peaks of the period's posterior.
    period_posterior
        Its density over the periods searched, relative to the highest point. None when the period was given.
    """

    pvalue: float
    log10_bayes_factor: float
    period: Estimate
    amplitude: Estimate
    peak: Estimate
    rivals: tuple[Rival, ...]
    period_posterior: Band | None


@dataclass(frozen=True)
class _Detail:
    record: Record
    observed: Observed
    search: Search
    peaks: Peaks
    fitted: Posterior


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
    alpha: float = 0.05,
    rng: Seed = DEFAULT_SEED,
) -> PeriodicityResult:
    """Test whether a series holds a cycle of any shape, allowing for drift and for noise with a memory.

    Parameters
    ----------
    x, y
        Arrays, or the names of columns of `data`. x may hold dates.
    period
        "auto" searches from two steps of x to a little over half its range, (low, high) searches that range, and a
        value fixes it. With dates, a period is in days, or text such as "1y" or "24h", or a timedelta.
    data, subject, cluster, adjust, categorical, censored, family, exposure, trials, scale, error
        The data and their design; see `fit`.
    within, independent, robust, alpha, rng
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
    )
    return describe(sample, answered(assess(sample, alpha=alpha, period=period, rng=rng)), alpha)


def assess(sample: Sample, *, alpha: float, period: Any = "auto", rng: Seed = DEFAULT_SEED) -> Findings:
    seed_of(rng)
    periods = period_range(period, sample.axis)
    if periods is None:
        raise InputError("period=None leaves nothing to test; give 'auto', a period or a range")
    batch = partial(_assess_batch, periods=periods, alpha=alpha)
    return over_series(sample, batch, FEWEST_ROWS, FEWEST_LEVELS, Record.layout)


def describe(sample: Sample, findings: Findings, alpha: float) -> PeriodicityResult:
    detail: _Detail = findings.detail
    record, observed, search, peaks = detail.record, detail.observed, detail.search, detail.peaks
    unit = sample.axis.period_unit
    period, peak = findings.estimate("period", unit), findings.estimate("peak", unit)
    amplitude = findings.estimate("amplitude", observed.units.gap_unit)
    shares = normalised(peaks.log_mass)
    rivals = tuple(
        Rival(float(record.span / peaks.frequency[index]), float(shares[index]))
        for index in np.argsort(-shares, kind="stable")[1:]
        if shares[index] >= LEAST_RIVAL
    )
    posterior = None if search.low == search.high else _period_posterior(record, search, peaks, unit)
    verdict, pvalue = findings.verdict(alpha), float(findings.evidence["pvalue"][0])
    return PeriodicityResult(
        question="periodicity",
        verdict=verdict,
        pvalue=pvalue,
        log10_bayes_factor=float(findings.evidence["log10_bayes_factor"][0]),
        period=period,
        amplitude=amplitude,
        peak=peak,
        rivals=rivals,
        period_posterior=posterior,
        summary=_summary(sample, verdict, pvalue, period, amplitude, peak, rivals, alpha),
        panels=Panels(partial(_panels, detail, verdict, posterior, alpha)),
        **common_fields(sample, alpha, observed, detail.fitted, *_assumptions(record, search, unit)),
    )


def _assess_batch(sample: Sample, periods: Periods, alpha: float) -> Batches:
    record, observed = Record.observing(sample)
    search = record.search(periods, sample.axis)
    null = drifting(observed, search)
    peaks = find_peaks(null, observed.y, search)
    for chosen, fitted in fit_cycles(null, observed, search, peaks.best.frequency):
        best = peaks.best.take(chosen)
        searched = best.log_prior + peaks.log_bayes_factor[chosen] - best.log_mass
        if sample.studied:
            likelihoods = partial(_likelihoods, searched, search.place(best.frequency))
            yield chosen, observed.lesson(settled(without_cycle(fitted)), likelihoods, RECORD_HORIZON)
            continue
        pvalue, log_bayes_factor, tested = cycle_test(fitted, search, fitted.model.noise.effects)
        settled(tested)
        log_bayes_factor = log_bayes_factor + searched
        measured = tested if observed.family.linear else fitted
        half_range, half_range_error, phase, phase_error, dof = cycle_shape(measured).T
        reach = np.outer(critical_value(alpha / 2, dof), [0, -1, 1])
        period = record.period(measured, dof, alpha, search)
        if periods[0] == periods[1]:
            period[:] = periods[0]
        length = period[:, :1]
        peak = (record.low + record.span / 2 + phase[:, None] * length) % length
        amplitude = np.maximum(half_range[:, None] + half_range_error[:, None] * reach, 0)
        yield (
            chosen,
            Findings.ok(
                [Claim.of(Verdict.PERIODIC, pvalue * fitted.model.noise.null_share)],
                {"pvalue": pvalue, "log10_bayes_factor": log_bayes_factor / np.log(10)},
                {
                    "period": period,
                    "amplitude": observed.units.series(chosen).gap(amplitude),
                    "peak": peak + length * np.clip(phase_error[:, None] * reach, -0.5, 0.5),
                },
                _Detail(record, observed, search, peaks, measured if not fitted.outliers.any() else fitted),
            ),
        )


def _likelihoods(searched: Floats, place: Floats, posterior: Posterior, chosen: Ints, _: bool) -> Likelihoods:
    modes = [cycle_modes(posterior)[0]]
    return Likelihoods.of_modes(posterior, posterior.marginal("cycle"), modes).searched(searched[chosen], place[chosen])


def _panels(detail: _Detail, verdict: Verdict, posterior: Band | None, alpha: float) -> list[Panel]:
    data = _data_panel(detail)
    if verdict == Verdict.INCONCLUSIVE:
        data = replace(data, title="Data", bands=())  # a curve through noise would look like a finding
    panels = [
        data,
        folded_panel("Folded, with the drift removed", detail.record, detail.observed, detail.fitted, alpha),
    ]
    if posterior is not None:
        label, wide = f"period ({posterior.unit})", detail.search.high > 4 * detail.search.low
        panels.append(Panel("Posterior of the period", label, "relative density", bands=(posterior,), log_x=wide))
    return panels


def _data_panel(detail: _Detail) -> Panel:
    """With the fitted drift and cycle, unless the cycles are too many to tell apart."""
    record, axis, units, fitted = detail.record, detail.observed.axis, detail.observed.units, detail.fitted
    points, log_y = detail.observed.points(fitted), units.response.scale == "log"
    panel = Panel("Data", axis.name, units.level_unit, (points,), log_y=log_y)
    if detail.peaks.best.frequency[0] > MOST_DRAWN_CYCLES:
        return panel
    u = np.linspace(0, 1, 20 * MOST_DRAWN_CYCLES)
    curve = units.level(fitted.model.values(fitted.grid.given_present().mean(), inputs={"x": u, "u": u})[0])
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
    sample: Sample,
    verdict: Verdict,
    pvalue: float,
    period: Estimate,
    amplitude: Estimate,
    peak: Estimate,
    rivals: tuple[Rival, ...],
    alpha: float,
) -> tuple[str, ...]:
    name, given = sample.response.name, period.low == period.high
    origin = "1970-01-01" if sample.axis.kind == "dates" else "zero"
    length = f"{period.value:g} {period.unit}" if given else estimate_text(period, alpha)
    if verdict == Verdict.INCONCLUSIVE:
        where = f"period {number(period.value)} {period.unit}" + ("" if given else ", the best candidate")
        bound = amount_text(amplitude.high, amplitude.unit)
        return (
            f"The data show no credible cycle in {name} ({pvalue_text(pvalue)}).",
            f"At {where}, they rule out only an amplitude above {bound}.",
        )
    sentences = [
        f"{name} repeats with a period of {length}; {pvalue_text(pvalue)}.",
        f"The amplitude, half the range, is {estimate_text(amplitude)}.",
        f"It peaks {estimate_text(peak)} into each cycle, counting cycles from {origin}.",
    ]
    if rivals:
        others = listing([f"{rival.period:.6g} (probability {rival.probability:.2f})" for rival in rivals[:3]])
        sentences.append(f"The data also allow a period of {others}.")
    return tuple(sentences)


def _assumptions(record: Record, search: Search, unit: str) -> list[str]:
    sentences = ["The null is a slow drift plus noise that may be correlated or smoothed."]
    if search.low < search.high:
        shortest, longest = number(record.span / search.high), number(record.span / search.low)
        sentences.append(f"Periods from {shortest} to {longest} {unit} were searched.")
    if search.low < 1.5:
        sentences.append("The data may cover less than one and a half cycles, so they cannot show that it recurs.")
    return sentences
