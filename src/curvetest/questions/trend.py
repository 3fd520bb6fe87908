"""Does the level drift, apart from any season?"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Literal

import numpy as np

from curvetest.arrays import Bools, Floats, Ints
from curvetest.data.options import DEFAULT_SEED, Seed, error_rate, one_of, period_range, seed_of
from curvetest.data.sample import Family, Sample, Scale, prepare
from curvetest.infer.bands import band
from curvetest.infer.cycle import WORTH_CHECKING
from curvetest.infer.likelihoods import Likelihoods
from curvetest.model.model import Model
from curvetest.model.noise_prior import noise_prior, with_walks
from curvetest.model.spacing import Spacing
from curvetest.model.terms import LEVEL, SLOPE, Flat, Polynomial, Term, of_series
from curvetest.present.parts import Band, Estimate, Panel, Panels
from curvetest.present.result import Result, Verdict
from curvetest.present.text import estimate_text, number, probability_text
from curvetest.questions.batches import Batches, answered, over_series, settled
from curvetest.questions.findings import Claim, Findings
from curvetest.questions.folding import folded_panel
from curvetest.questions.notes import common_fields
from curvetest.questions.observed import Observed
from curvetest.questions.record import DRIFT_ABSENCE, RECORD_HORIZON, Periods, Record, Seasons
from curvetest.solve.loop import as_independent, fit, under_null
from curvetest.solve.posterior import Posterior
from curvetest.solve.sandwich import Sandwich

Alternative = Literal["two-sided", "increasing", "decreasing"]

FEWEST_ROWS, FEWEST_LEVELS = 5, 3


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class TrendResult(Result):
    """Whether the level drifts.

    Attributes
    ----------
    slope
        The average change per unit of x, or per year for dates.
    period
        That of the season, or None without one.
    probability
        That the slope has the sign in question, if the noise is stationary.
    drift_probability
        The same, if the level may also wander at random.
    """

    slope: Estimate
    period: Estimate | None
    probability: float = field(metadata={"meaning": "of a slope in the direction tested"})
    drift_probability: float


@dataclass(frozen=True)
class _Detail:
    record: Record
    observed: Observed
    posterior: Posterior
    alternative: Alternative


def trend(
    x: Any,
    y: Any,
    *,
    data: Any = None,
    period: Any = "auto",
    alternative: Alternative = "two-sided",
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
    losses: tuple[float, float] | None = None,
    rng: Seed = DEFAULT_SEED,
) -> TrendResult:
    """Test whether the level of a series drifts, allowing for a season and for noise with a memory.

    Parameters
    ----------
    x, y
        Arrays, or the names of columns of `data`. x may hold dates.
    period
        Of the season: "auto" searches, (low, high) searches a range, a value fixes it, and None means no season.
    alternative
        The direction to look for.
    data, subject, cluster, adjust, categorical, censored, family, exposure, trials, scale, error
        The data and their design; see `fit`.
    within, independent, robust, alpha, losses, rng
        The other options that all the tests share; see `fit`.

    Returns
    -------
    TrendResult
        "increasing" or "decreasing" for a drift that not even a random walk explains, "net increase" or
        "net decrease" for a change that stationary noise does not explain, and otherwise "inconclusive".
    """
    alpha = error_rate(alpha, losses)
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
    findings = assess(sample, alpha=alpha, period=period, alternative=alternative, rng=rng)
    return describe(sample, answered(findings), alpha)


def assess(
    sample: Sample,
    *,
    alpha: float,
    period: Any = "auto",
    alternative: Alternative = "two-sided",
    rng: Seed = DEFAULT_SEED,
) -> Findings:
    one_of(alternative, ("two-sided", "increasing", "decreasing"), "alternative")
    seed_of(rng)
    batch = partial(_assess_batch, periods=period_range(period, sample.axis), alternative=alternative, alpha=alpha)
    return over_series(sample, batch, FEWEST_ROWS, FEWEST_LEVELS, Record.layout)


def describe(sample: Sample, findings: Findings, alpha: float) -> TrendResult:
    detail: _Detail = findings.detail
    verdict = findings.verdict(alpha)
    slope = findings.estimate("slope", detail.observed.units.slope_unit(sample.axis))
    period = (
        None if np.isnan(findings.estimates["period"][0, 0]) else findings.estimate("period", sample.axis.period_unit)
    )
    probability, drift = (float(findings.evidence[name][0]) for name in ("probability", "drift_probability"))
    claimed = drift if verdict in (Verdict.INCREASING, Verdict.DECREASING) else probability
    season = "No clear season was found or given."
    if period is not None:
        season = f"A season of period {number(period.value, period.high - period.low)} {period.unit} was allowed for."
    return TrendResult(
        question="trend",
        verdict=verdict,
        slope=slope,
        period=period,
        probability=probability,
        drift_probability=drift,
        summary=(
            _conclusion(sample.response.name, verdict, claimed, detail.alternative),
            f"The slope is {estimate_text(slope, alpha)}.",
            season,
        ),
        panels=Panels(partial(_panels, detail, period is not None, alpha)),
        **common_fields(sample, alpha, detail.observed, detail.posterior),
    )


def _assess_batch(sample: Sample, periods: Periods | None, alternative: Alternative, alpha: float) -> Batches:
    record, everyone = Record.observing(sample)
    seasons = Seasons.of(record, everyone, periods, alpha)
    batches: list[tuple[Ints, tuple[Term, ...]]] = [(np.setdiff1d(np.arange(len(sample.y)), seasons.series), ())]
    if seasons.search is not None:
        batches.append((seasons.series, (seasons.search.term(seasons.frequency, seasons.presence),)))
    noise = everyone.noise(RECORD_HORIZON)
    noise = with_walks(noise, everyone.spacing.steps) if everyone.rows.subject is None else noise
    terms = (LEVEL, SLOPE, *_bend(record, everyone))
    for chosen, posterior in _fits(everyone, everyone.model(noise, *terms), batches):
        observed = everyone.series(chosen)
        if sample.studied:
            yield chosen, observed.lesson(posterior, _likelihoods, RECORD_HORIZON)
            continue
        single = posterior if observed.rows.subject is None else _as_one_series(posterior, everyone.spacing_in_time)
        walks = _walks(single)
        stationary = single.grid.given_noise(~walks)
        functional = posterior.functional("slope", np.sqrt([12.0]))
        slopes = [stationary.linear(functional)]
        if (sandwich := Sandwich.of(posterior)) is not None:
            # The subjects' slopes must agree, and their mean must also stand out from noise that they share.
            slopes.append(sandwich.about(posterior.grid).linear(functional))
        intervals = np.array([slope.interval(alpha) for slope in slopes])
        widest, series = np.argmax([slope.sd for slope in slopes], axis=0), np.arange(len(chosen))
        falling = np.array([slope.below(0) for slope in slopes])[widest, series]
        rising = falling < 0.5 if alternative == "two-sided" else np.array([alternative == "increasing"])
        sign, sides = np.where(rising, 1.0, -1.0), 2 if alternative == "two-sided" else 1
        net = np.max([slope.times(sign).below(0) for slope in slopes], axis=0)
        estimate = intervals[widest, series]
        if not observed.family.linear and (some := np.flatnonzero(net < WORTH_CHECKING / 2)).size:
            net[some] = np.maximum(net[some], _score_tail(posterior.series(some), of_series(sign, some)))
            doubted = some[net[some] > alpha / 2]  # so that the interval claims no more than the test
            estimate[doubted, 1:] = np.clip(estimate[doubted, 1:], [-np.inf, 0], [0, np.inf])
        drift = np.maximum(net, single.grid.given_noise(walks).linear(functional).times(sign).below(0))
        yield (
            chosen,
            Findings.ok(
                [
                    Claim.either(rising, Verdict.INCREASING, Verdict.DECREASING, sides * drift),
                    Claim.either(rising, Verdict.NET_INCREASE, Verdict.NET_DECREASE, sides * net * noise.null_share),
                ],
                {"probability": 1 - net, "drift_probability": 1 - drift},
                {
                    "slope": observed.units.change(estimate, sample.axis.slope_step / record.span),
                    "period": seasons.period[chosen],
                },
                _Detail(record, observed, posterior, alternative),
            ),
        )


def _fits(
    observed: Observed, model: Model, batches: list[tuple[Ints, tuple[Term, ...]]]
) -> Iterator[tuple[Ints, Posterior]]:
    for chosen, season in batches:
        if len(chosen):
            fitted = settled(fit(model.series(chosen).plus(*season), observed.y[chosen]))
            yield from ((chosen[members], batch) for members, batch in fitted.alike(len(chosen)))


def _score_tail(posterior: Posterior, sign: Floats) -> Floats:
    """Of the slope at the fit with none. A few huge counts bend a fit to themselves, and then look like no noise."""
    level = settled(under_null(posterior, "slope", "bend"))
    return level.under(as_independent(level.model)).linear("slope", np.ones(1)).times(sign).below(0)


def _likelihoods(posterior: Posterior, *_: object) -> Likelihoods:
    return Likelihoods.of_coefficient(posterior, posterior.linear("slope", np.ones(1)))


def _walks(posterior: Posterior) -> Bools:
    return np.array([model.kind == "walk" for model in posterior.noise.models])


def _bend(record: Record, observed: Observed) -> tuple[Term, ...]:
    """A parabola that may be absent. It is nearly orthogonal to the line, which keeps the slope an average."""
    if not record.searchable:
        return ()
    return (Polynomial("bend", 1, Flat(2 * DRIFT_ABSENCE if observed.rows.subject is None else None), first=2),)


def _as_one_series(posterior: Posterior, spacing: Spacing) -> Posterior:
    """The subjects as replicates in time, each with its own level taken out."""
    model, working, rows = posterior.model, posterior.working, posterior.model.rows
    levels = rows.tracks.repeat(rows.tracks.mean(working.y - posterior.predictor, posterior.cells.row_weight))
    order, rows = rows.as_one_series()
    model = replace(model, rows=rows, noise=with_walks(noise_prior(spacing, RECORD_HORIZON), spacing.steps))
    working = replace(working, y=working.y - levels, least=0 * working.least).rows(order)
    return replace(posterior, model=model, working=working)


def _conclusion(name: str, verdict: Verdict, probability: float, alternative: Alternative) -> str:
    if verdict == Verdict.INCONCLUSIVE:
        sought = {"two-sided": "trend", "increasing": "rise", "decreasing": "fall"}[alternative]
        return f"The data show no credible {sought} in {name}; they rule out only the slopes outside the interval."
    moves = "rises" if verdict in (Verdict.INCREASING, Verdict.NET_INCREASE) else "falls"
    if verdict in (Verdict.INCREASING, Verdict.DECREASING):
        return f"{name} {moves} by more than even a wandering level explains ({probability_text(probability)})."
    return (
        f"{name} {moves} by more than stationary noise explains ({probability_text(probability)}), "
        "though a step or a wandering level could have done it."
    )


def _panels(detail: _Detail, seasonal: bool, alpha: float) -> tuple[Panel, ...]:
    """The parabola is always drawn: slow noise may explain a bend as well, but a line would miss the points."""
    record, observed, model = detail.record, detail.observed, detail.posterior.model
    terms = tuple(replace(term, prior=Flat()) if term.name == "bend" else term for term in model.terms)
    posterior = detail.posterior.under(replace(model, terms=terms))
    axis, units, u = observed.axis, observed.units, np.linspace(0, 1, 120)
    names = [name for name in posterior.model.slices if name != "cycle"]
    functional, sandwich = posterior.model.functional({"u": u}, *names), Sandwich.of(posterior)
    if sandwich is None:
        level = posterior.grid.given_noise(~_walks(posterior)).joint().mapped(functional)
    else:
        level = sandwich.about(posterior.grid).mapped(functional)
    value, low, high = units.level(band(level, alpha)[0].T)
    drawn = Band(axis.restore(record.low + record.span * u), value, low, high, units.level_unit, "trend")
    points = observed.points(posterior)
    whole = Panel("Data and trend", axis.name, drawn.unit, (points,), (drawn,), log_y=units.response.scale == "log")
    if not seasonal:
        return (whole,)
    return whole, folded_panel("Season, with the trend removed", record, observed, posterior, alpha)
