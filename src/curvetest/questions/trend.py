"""Does the level drift, apart from any season?"""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Literal

import numpy as np

from curvetest.arrays import Floats
from curvetest.data.options import DEFAULT_SEED, Seed, error_rate, one_of, period_range, seed_of
from curvetest.data.sample import Family, Sample, Scale, prepare
from curvetest.gp.cleaning import Cleaned
from curvetest.gp.noise import WHITE, trend_noise
from curvetest.gp.posterior import Posterior
from curvetest.gp.rows import Rows, condense
from curvetest.gp.seasonal import Seasonal
from curvetest.gp.spacing import Spacing
from curvetest.gp.student import Mixture
from curvetest.present.parts import Band, Estimate, Panel
from curvetest.present.result import Result, Verdict
from curvetest.present.text import estimate_text, number, probability_text
from curvetest.questions.batches import Batches, answered, over_series
from curvetest.questions.findings import Claim, Findings
from curvetest.questions.folding import folded_panel
from curvetest.questions.notes import common_fields
from curvetest.questions.observed import Observed
from curvetest.questions.record import LONGEST_SHARED, Periods, Record, Season, seasons

Alternative = Literal["two-sided", "increasing", "decreasing"]

FEWEST_ROWS, FEWEST_LEVELS = 5, 3
SPREAD_THRESHOLD = 9.0  # higher than for a free curve: a mild change of spread hardly matters to a slope
CONDENSED_ROWS = 512
SLOW_SEASON = 0.06  # cycles per bin; a faster season would not survive condensing, and is subtracted first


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
class _Slope:
    """Per span of x, under stationary noise and under a wandering level."""

    stationary: Mixture
    wandering: Mixture
    posterior: Posterior


@dataclass(frozen=True)
class _Detail:
    record: Record
    observed: Observed
    cleaned: Cleaned
    model: Seasonal
    season: Season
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
    family: Family = "gaussian",
    exposure: Any = None,
    trials: Any = None,
    scale: Scale = "linear",
    error: Any = None,
    within: Any = None,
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
    data, subject, family, exposure, trials, scale, error, within, alpha, losses, rng
        The options that all the tests share; see `fit`.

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
        family=family,
        exposure=exposure,
        trials=trials,
        scale=scale,
        error=error,
        within=within,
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
    probability = float(findings.evidence["probability"][0])
    season = "No clear season was found or given."
    if period is not None:
        season = f"A season of period {number(period.value, period.high - period.low)} {period.unit} was allowed for."
    return TrendResult(
        question="trend",
        verdict=verdict,
        slope=slope,
        period=period,
        probability=probability,
        drift_probability=float(findings.evidence["drift_probability"][0]),
        summary=(
            _conclusion(sample.response.name, verdict, probability, detail.alternative),
            f"The slope is {estimate_text(slope, alpha)}.",
            season,
        ),
        panels=_panels(detail, period is not None, alpha),
        **common_fields(
            sample, alpha, [(detail.observed, detail.cleaned)], "The noise may have a memory of any length."
        ),
    )


def _assess_batch(sample: Sample, periods: Periods | None, alternative: Alternative, alpha: float) -> Batches:
    record = Record.of_batch(sample)
    everyone = Observed.of(sample, record.position)
    for chosen, season in seasons(record, everyone, periods, alpha):
        model = Seasonal(3 if record.searchable else 2, season.harmonics)
        observed = everyone.series(chosen)
        for members, cleaned in observed.cleaned(partial(model.pilot, frequency=season.frequency), SPREAD_THRESHOLD):
            slopes = [_slope(record, record.single(cleaned.rows, cleaned.own), model, season.frequency)]
            if cleaned.own is not None:
                # The subjects' slopes must agree, and their mean must also stand out from its own wandering.
                slopes.append(_slope(record, cleaned.rows, model, season.frequency))
            widest = max(slopes, key=lambda slope: slope.stationary.spread[0])
            rising = (widest.stationary.below(0) < 0.5) if alternative == "two-sided" else alternative == "increasing"
            net = np.max([_against(slope.stationary, rising) for slope in slopes], axis=0)
            drift = np.max([net, *(_against(slope.wandering, rising) for slope in slopes)], axis=0)
            sides = 2 if alternative == "two-sided" else 1
            per = sample.axis.slope_step / record.span
            yield (
                chosen[members],
                Findings.ok(
                    [
                        Claim.either(rising, Verdict.INCREASING, Verdict.DECREASING, sides * drift),
                        Claim.either(rising, Verdict.NET_INCREASE, Verdict.NET_DECREASE, sides * net),
                    ],
                    {"probability": 1 - net, "drift_probability": 1 - drift},
                    {
                        "slope": observed.units.series(members).change(widest.stationary.interval(alpha), per),
                        "period": season.period[members],
                    },
                    _Detail(record, observed, cleaned, model, season, widest.posterior, alternative),
                ),
            )


def _slope(record: Record, rows: Rows, model: Seasonal, frequency: float) -> _Slope:
    spacing = replace(record.spacing, tied=record.spacing.tied and (rows.unit is not None or not record.crowded))
    if len(rows.y) == 1 and rows.present.sum() > LONGEST_SHARED * len(rows.unit_starts):
        rows = rows.alone()
        coarse = condense(rows, CONDENSED_ROWS)
        if frequency * np.diff(coarse.x).max() > SLOW_SEASON:
            cycle = model.fit(rows, WHITE, frequency).mean()
            cycle[:, : model.terms] = 0
            coarse = condense(replace(rows, y=rows.y - model.values(cycle, rows.x, frequency)), CONDENSED_ROWS)
            model = Seasonal(model.terms)
        rows = coarse
        spacing = Spacing(float(rows.visits), False, False)
    noise = trend_noise(spacing).allowing_stated(rows.stated)
    posterior = model.fit(rows, noise, frequency)
    wandering = np.array([candidate.wandering for candidate in noise.models])
    functional = np.sqrt(12) * np.eye(posterior.score.shape[-1])[1]
    stationary = posterior.given_noise(~wandering)
    return _Slope(stationary.linear(functional), posterior.given_noise(wandering).linear(functional), stationary)


def _against(slope: Mixture, rising: Any) -> Floats:
    return replace(slope, centre=slope.centre * np.where(rising, 1, -1).reshape(-1, 1)).below(0)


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
    record, observed, model, frequency = detail.record, detail.observed, detail.model, detail.season.frequency
    axis, units = observed.axis, observed.units
    u = np.linspace(0, 1, 120)
    joint = detail.posterior.joint()
    level = joint.mapped(np.pad(Seasonal(model.terms).design(u), [(0, 0), (0, len(joint.centre) - model.terms)]))
    value, low, high = units.level(level.band(alpha).T)
    band = Band(axis.restore(record.low + record.span * u), value, low, high, units.level_unit, "trend")
    points = observed.points(detail.cleaned.set_aside)
    whole = Panel("Data and trend", axis.name, band.unit, (points,), (band,), log_y=units.response.scale == "log")
    if not seasonal:
        return (whole,)
    return whole, folded_panel(
        "Season, with the trend removed", record, observed, detail.cleaned, model, frequency, alpha
    )
