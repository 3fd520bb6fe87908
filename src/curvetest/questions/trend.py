"""Does the level drift, apart from any season?"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Literal

import numpy as np

from curvetest.arrays import Floats, Ints, equal_rows
from curvetest.data.options import DEFAULT_SEED, Periods, Seed, error_rate, one_of, period_ranges, seed_of
from curvetest.data.sample import Family, Sample, Scale, prepare
from curvetest.infer.bands import band
from curvetest.infer.cycle import WORTH_CHECKING
from curvetest.infer.likelihoods import Likelihoods
from curvetest.infer.profiles import cycles_average
from curvetest.infer.sway import levered, unswayed
from curvetest.model.basis import Warp
from curvetest.model.model import Model
from curvetest.model.noise import WHITE
from curvetest.model.noise_prior import noise_prior, with_walks
from curvetest.model.terms import LEVEL, SLOPE, Flat, Polynomial, Term, of_series
from curvetest.present.parts import Band, Estimate, Panel, Panels
from curvetest.present.result import Result, Verdict
from curvetest.present.text import estimate_text, probability_text
from curvetest.questions.batches import Batches, Unsettled, answered, over_series, settled
from curvetest.questions.calendar import paced
from curvetest.questions.curve import CURVE_TERMS, Frame
from curvetest.questions.cycles import Cycle, cycles_of
from curvetest.questions.findings import Claim, Findings
from curvetest.questions.folding import folded_panel
from curvetest.questions.notes import common_fields
from curvetest.questions.observed import Observed
from curvetest.questions.record import DRIFT_ABSENCE, RECORD_HORIZON, Record, as_one_series
from curvetest.questions.seasons import Season, season_text, seasons
from curvetest.solve.grid import Grid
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
    acceleration
        The average change in that slope, per the same unit. None with too few positions to show a bend.
    period, cycles
        That of the strongest season, or None without one; and every season, the strongest first.
    probability
        That the slope has the sign in question, if the noise is stationary.
    drift_probability
        The same, if the level may also wander at random.
    """

    slope: Estimate
    acceleration: Estimate | None
    period: Estimate | None
    cycles: tuple[Cycle, ...]
    probability: float = field(metadata={"meaning": "of a slope in the direction tested under stationary noise"})
    drift_probability: float = field(metadata={"meaning": "if the level may wander"})


@dataclass(frozen=True)
class _Detail:
    record: Record
    observed: Observed
    posterior: Posterior
    alternative: Alternative
    season: Season
    order: Ints
    sought_season: bool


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
    x_unit: str | None = None,
    y_unit: str | None = None,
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
        Of the season: "auto" searches for any number, a tuple (low, high) searches that range for one, a value fixes
        it, a list holds several of these, and None means no season.
    alternative
        The direction to look for.
    data, subject, cluster, adjust, categorical, censored, family, exposure, trials, scale, error
        The data and their design; see `fit`.
    within, independent, robust, x_unit, y_unit, alpha, losses, rng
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
        x_unit=x_unit,
        y_unit=y_unit,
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
    batch = partial(_assess_batch, ranges=period_ranges(period, sample.axis), alternative=alternative, alpha=alpha)
    return over_series(sample, batch, FEWEST_ROWS, FEWEST_LEVELS, Record.layout)


def describe(sample: Sample, findings: Findings, alpha: float) -> TrendResult:
    detail: _Detail = findings.detail
    verdict = findings.verdict(alpha)
    slope = findings.estimate("slope", detail.observed.units.slope_unit(sample.axis))
    acceleration = None
    if "acceleration" in findings.estimates:
        acceleration = findings.estimate("acceleration", detail.observed.units.slope_unit(sample.axis, 2))
    cycles = cycles_of(findings, detail.observed, [detail.season.terms[index] for index in detail.order])
    probability, drift = (float(findings.evidence[name][0]) for name in ("probability", "drift_probability"))
    season = "No clear season was found." * (detail.sought_season and not cycles)
    periods = [detail.season.periods[index] for index in detail.order]
    return TrendResult(
        question="trend",
        verdict=verdict,
        slope=slope,
        acceleration=acceleration,
        period=cycles[0].period if cycles else None,
        cycles=cycles,
        probability=probability,
        drift_probability=drift,
        summary=(
            _conclusion(sample.response.name, verdict, probability, drift, detail.alternative, alpha),
            f"The slope is {estimate_text(paced(sample.axis, slope), alpha)}.",
            *_bending(acceleration and paced(sample.axis, acceleration, 2)),
            *([f"{season_text(periods, sample.axis)} allowed for."] if cycles else []),
        ),
        panels=Panels(partial(_panels, detail, alpha)),
        **common_fields(sample, alpha, detail.observed, detail.posterior, season),
    )


def _assess_batch(sample: Sample, ranges: tuple[Periods, ...], alternative: Alternative, alpha: float) -> Batches:
    record, everyone = Record.observing(sample)
    noise = everyone.noise(RECORD_HORIZON)
    noise = with_walks(noise, everyone.spacing.steps) if everyone.rows.subject is None else noise
    terms = (LEVEL, SLOPE, *_bend(record, everyone))
    batches = seasons(record, everyone, ranges, alpha)
    for chosen, posterior, season in _fits(everyone, everyone.model(noise, *terms), batches):
        observed = everyone.series(chosen)
        if sample.studied:
            yield chosen, observed.lesson(posterior, _likelihoods, RECORD_HORIZON)
            continue
        single = posterior
        if observed.rows.subject is not None:
            spacing = everyone.spacing_in_time
            single = as_one_series(posterior, with_walks(noise_prior(spacing, RECORD_HORIZON), spacing.steps))
        walks = single.noise.of_kind("walk")
        stationary = single.grid.given_noise(~walks)
        functional = posterior.functional("slope", np.sqrt([12.0]))
        slopes = [stationary.linear(functional)]
        if (sandwich := Sandwich.of(posterior)) is not None:
            # The subjects' slopes must agree, and their mean must also stand out from noise that they share.
            slopes.append(sandwich.about(posterior.grid).linear(functional))
        elif levered(posterior).any():
            plain = posterior.under(replace(posterior.model, noise=WHITE))
            slopes.append(Sandwich.by_cell(plain).about(plain.grid).linear(functional))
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
        per = observed.units.slope_step(sample.axis) / record.span
        if len(season.periods) == 1 and not sample.single:  # a screen has no column for its amplitude
            order, estimates = np.zeros((1, 1), dtype=int), {"period": season.periods[0]}
        else:
            grid = stationary if single is posterior else posterior.grid
            order, estimates = season.estimates(record, observed, posterior, grid, alpha)
        estimates["slope"] = observed.units.change(estimate, per)
        if "bend" in posterior.model.slices:
            estimates["acceleration"] = observed.units.change(
                _curvature(posterior, stationary, sandwich, alpha) * per, per
            )
        yield (
            chosen,
            Findings.ok(
                [
                    Claim.either(rising, Verdict.INCREASING, Verdict.DECREASING, sides * drift),
                    Claim.either(rising, Verdict.NET_INCREASE, Verdict.NET_DECREASE, sides * net * noise.null_share),
                ],
                {"probability": 1 - net, "drift_probability": 1 - drift, "cycles": 0 * net + len(season.periods)},
                estimates,
                _Detail(record, observed, posterior, alternative, season, order[0], bool(ranges)),
            ),
        )


def _fits(
    observed: Observed, model: Model, batches: Iterator[tuple[Ints, Season]]
) -> Iterator[tuple[Ints, Posterior, Season]]:
    for chosen, season in batches:
        for some, fitted in _straight_first(model.series(chosen).plus(*season.terms), observed.y[chosen]):
            for members, batch in settled(fitted).alike(len(some)):
                for own in equal_rows(levered(batch)):
                    series = some[members[own]]
                    yield chosen[series], unswayed(batch.series(own)), season.series(series)


def _straight_first(model: Model, y: Floats) -> Iterator[tuple[Ints, Posterior]]:
    """A parabola would settle just beyond a long stretch of limits, and seem held there. So it must show first."""
    everyone = np.arange(len(y))
    if not (model.family.needs_sd and "bend" in model.slices and model["bend"].optional):
        yield everyone, fit(model, y)
        return
    straight = fit(model.without("bend"), y)
    straight = straight.under(replace(straight.model, terms=model.terms))
    grid = straight.under(as_independent(straight.model)).grid
    bent = (grid.hypothesis_weight @ (grid.marginal.optional_dof[0] > 0) > 0.5) | ~straight.converged
    if not bent.all():
        yield everyone[~bent], straight.series(everyone[~bent])
    if bent.any():
        yield everyone[bent], fit(model.series(everyone[bent]), y[bent])


def _curvature(posterior: Posterior, stationary: Grid, sandwich: Sandwich | None, alpha: float) -> Floats:
    """The parabola's second derivative, given that it is there, by the wider of the slope's two accounts."""
    functional = posterior.model.functional({"u": np.zeros(1)}, "bend", order=2)[0]
    spent = stationary.marginal.optional_dof[0]
    accounts = [stationary.given_hypotheses(np.flatnonzero(spent == spent.max())).linear(functional)]
    if sandwich is not None:
        accounts.append(sandwich.about(posterior.grid).linear(functional))
    widest = np.argmax([own.sd for own in accounts], axis=0)
    return np.asarray(np.array([own.interval(alpha) for own in accounts])[widest, np.arange(len(posterior))])


def _score_tail(posterior: Posterior, sign: Floats) -> Floats:
    """Of the slope at the fit with none. A few huge counts bend a fit to themselves, and then look like no noise."""
    level = settled(under_null(posterior, "slope", "bend"))
    return level.under(as_independent(level.model)).linear("slope", np.ones(1)).times(sign).below(0)


def _likelihoods(posterior: Posterior, *_: object) -> Likelihoods:
    return Likelihoods.of_coefficient(posterior, posterior.linear("slope", np.ones(1)))


def _bend(record: Record, observed: Observed) -> tuple[Term, ...]:
    """A parabola that may be absent. It is nearly orthogonal to the line, which keeps the slope an average."""
    if not record.sufficient:
        return ()
    return (Polynomial("bend", 1, Flat(2 * DRIFT_ABSENCE if observed.rows.subject is None else None), first=2),)


def _conclusion(
    name: str, verdict: Verdict, probability: float, drift: float, alternative: Alternative, alpha: float
) -> str:
    if verdict == Verdict.INCONCLUSIVE:
        sought = {"two-sided": "trend", "increasing": "rise", "decreasing": "fall"}[alternative]
        return f"The data show no credible {sought} in {name}; they rule out only the slopes outside the interval."
    shown = f"The data show a {'rise' if verdict in (Verdict.INCREASING, Verdict.NET_INCREASE) else 'fall'} in {name}"
    if verdict in (Verdict.INCREASING, Verdict.DECREASING):
        return f"{shown} that even a wandering level does not explain ({probability_text(drift)})."
    return (
        f"{shown} that stationary noise does not explain ({probability_text(probability)}). "
        f"If the level may also step or wander, it is not established ({probability_text(drift)}, "
        f"where a claim needs {1 - alpha / (1 + (alternative == 'two-sided')):.4g})."
    )


def _bending(acceleration: Estimate | None) -> list[str]:
    if acceleration is None or acceleration.low <= 0 <= acceleration.high:
        return []
    return [f"The slope itself changes, by {estimate_text(acceleration)}."]


def _panels(detail: _Detail, alpha: float) -> list[Panel]:
    """The line, and beside it a free curve, since the level may have moved in steps or swings."""
    record, observed, model, season = detail.record, detail.observed, detail.posterior.model, detail.season
    # Slow noise may explain a bend as well, but would leave the level uncertain and the line off the points.
    terms = tuple(replace(term, prior=Flat()) if term.name == "bend" else term for term in model.terms)
    posterior = detail.posterior.under(replace(model, terms=terms))
    axis, units, u = observed.axis, observed.units, np.linspace(0, 1, 120)
    functional, sandwich = posterior.model.functional({"u": u}, "level", "slope"), Sandwich.of(posterior)
    functional = functional + cycles_average(posterior)
    if sandwich is None:
        line = posterior.grid.given_noise(~posterior.noise.of_kind("walk")).joint().mapped(functional)
    else:
        line = sandwich.about(posterior.grid).mapped(functional)
    value, low, high = units.level(band(line, alpha)[0].T)
    x = record.low + record.span * u
    bands = [Band(axis.restore(x), value, low, high, units.level_unit, "trend")]
    frame = replace(Frame.of(observed.sample), warp=Warp(record.low, record.high))
    with suppress(Unsettled):  # the line is still worth drawing
        model = observed.model(WHITE, LEVEL, *season.fixed[: len(season.periods)], SLOPE, frame.spline)
        free = settled(fit(as_independent(model), observed.y))
        fine = np.linspace(0, 1, 4 * frame.spline.size)
        level = model.values(free.mean, *CURVE_TERMS, inputs={"u": fine}) + np.matvec(cycles_average(free), free.mean)
        level = units.level(level[0])
        bands.append(
            Band(axis.restore(record.low + record.span * fine), level, level, level, units.level_unit, "level")
        )
    panels = [observed.panel("Data and trend", [observed.points(posterior)], bands)]
    title = "Season, with the trend removed"
    return panels + [
        folded_panel(title, record, observed, posterior, season.periods[index][0], alpha, season.terms[index].name)
        for index in detail.order
    ]
