"""The paper's tests of a slope's sign: monotonicity (section 4) and trend under a season (section 4.1)."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from curvetest.data.options import DEFAULT_SEED, Seed, error_rate, one_of, period_range, seed_of
from curvetest.data.sample import Scale, prepare
from curvetest.errors import InputError
from curvetest.gp.dense import Measurements, Normal
from curvetest.gp.dense_model import DenseModel
from curvetest.gp.hyperpriors import Prior, Uniform
from curvetest.gp.kernels import Kernel, Periodic, Quadratic, SquaredExponential
from curvetest.gp.optimum import maximise
from curvetest.present.parts import Band, Estimate, Panel, Points
from curvetest.present.result import Result, Verdict
from curvetest.present.text import length_text, level_text, number, probability_text
from curvetest.published import common, paper
from curvetest.published.paper import Scaled
from curvetest.units import Unit

_BATCHES, _DRAWS = 10, 1000  # a probability of 0.95 is then good to about 0.002
_FREE_LINE = Quadratic(100, 100, 0)  # vague for data of the scaled size
_SIGNS = {Verdict.INCREASING: 1, Verdict.DECREASING: -1}


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class SlopeResult(Result):
    """Whether the slope has one sign at every observed x.

    Attributes
    ----------
    probability
        That it has, for the likelier of the signs that were asked about.
    probability_increasing, probability_decreasing
        The same for each sign.
    slope
        Its average over the range of x.
    slope_curve
        Its course, with a pointwise band that takes the hyperparameters as known.
    period
        The MAP period of the season, which has no interval. None without a season.
    hyperparameters
        Their MAP values, in the scaled units.
    """

    probability: float
    probability_increasing: float
    probability_decreasing: float
    slope: Estimate
    slope_curve: Band
    period: Estimate | None
    hyperparameters: Mapping[str, float]


def monotonicity(
    x: Any,
    y: Any,
    *,
    data: Any = None,
    scale: Scale = "linear",
    within: Any = None,
    kernel: Kernel | None = None,
    priors: Mapping[str, Prior] | None = None,
    alpha: float = 0.05,
    losses: tuple[float, float] | None = None,
    rng: Seed = DEFAULT_SEED,
) -> SlopeResult:
    """Test whether a curve strictly rises or falls throughout, by equation 16 of Benavoli and Mangili (2015).

    Parameters
    ----------
    x, y, data, scale, within, rng
        As for `curvetest.monotonicity`. There may be at most 5,000 rows.
    kernel
        By default, quadratic plus squared exponential.
    priors
        By parameter name, such as "se.length", in place of the paper's truncated normals. They apply to x scaled to
        (0, 1] and y to a standard deviation of 0.15.
    alpha, losses
        The claim needs a probability above 1 - alpha, or above c1 / (c0 + c1) for `losses=(c0, c1)`, the costs of a
        missed claim and of a false one.

    Returns
    -------
    SlopeResult
        The verdict is "increasing", "decreasing" or "inconclusive". A curve with a plateau is inconclusive.
    """
    alpha, seed = error_rate(alpha, losses), seed_of(rng)
    scaled = Scaled.of(prepare(x, y, data=data, scale=scale, within=within), paper.SHAPE_SD)
    kernel = paper.chosen_kernel(kernel, Quadratic() + SquaredExponential())
    model = DenseModel(kernel, Measurements(scaled.x, scaled.y), paper.chosen_priors(kernel, priors, paper.SHAPE_PRIOR))
    return _decide("monotonicity", scaled, model, tuple(_SIGNS), alpha, seed, seasonal=False)


def trend(
    x: Any,
    y: Any,
    *,
    data: Any = None,
    period: Any = "auto",
    alternative: Literal["two-sided", "increasing", "decreasing"] = "two-sided",
    scale: Scale = "linear",
    within: Any = None,
    kernel: Kernel | None = None,
    priors: Mapping[str, Prior] | None = None,
    alpha: float = 0.05,
    losses: tuple[float, float] | None = None,
    rng: Seed = DEFAULT_SEED,
) -> SlopeResult:
    """Test whether a curve rises or falls once its season is removed, by section 4.1 of Benavoli and Mangili (2015).

    Parameters
    ----------
    x, y, data, scale, within, priors, alpha, losses, rng
        As for `published.monotonicity`.
    period
        "auto" for a uniform prior up to the range of x, (low, high) for one between those, a value, or None.
    alternative
        The sign to ask about. With "two-sided", the paper's rule is applied to each.
    kernel
        Of the trend, to which the periodic kernel is added. By default quadratic; `Quadratic(quadratic=0)` is a line.

    Returns
    -------
    SlopeResult
        The verdict is "increasing", "decreasing" or "inconclusive".
    """
    alpha, seed = error_rate(alpha, losses), seed_of(rng)
    one_of(alternative, ("two-sided", "increasing", "decreasing"), "alternative")
    scaled = Scaled.of(prepare(x, y, data=data, scale=scale, within=within), paper.SHAPE_SD)
    kernel = paper.chosen_kernel(kernel, Quadratic())
    if any(isinstance(factor, Periodic) for factor in kernel.factors):
        raise InputError("kernel is that of the trend alone; the periodic kernel is added to it")
    periods = _scaled_periods(period, scaled)
    if periods is not None:
        kernel += Periodic(period=periods[0])
    chosen = paper.chosen_priors(kernel, priors, paper.SHAPE_PRIOR)
    if periods is not None and "pe.period" not in (priors or {}):
        del chosen["pe.period"]
        chosen |= {"pe.period": Uniform(*periods)} if periods[0] < periods[1] else {}
    claims = tuple(_SIGNS) if alternative == "two-sided" else (Verdict(alternative),)
    model = DenseModel(kernel, Measurements(scaled.x, scaled.y), chosen)
    return _decide("trend", scaled, model, claims, alpha, seed, seasonal=periods is not None)


def _scaled_periods(period: Any, scaled: Scaled) -> tuple[float, float] | None:
    limits = period_range(period, scaled.sample.axis)
    if limits is None:
        return None
    low, high = (limit / scaled.x_unit for limit in limits)
    if low > 1:
        raise InputError(f"period={period!r} is longer than the range of {scaled.sample.axis.name!r}")
    return low or scaled.shortest_period, min(high, 1.0)


def _decide(
    question: str,
    scaled: Scaled,
    model: DenseModel,
    claims: tuple[Verdict, ...],
    alpha: float,
    seed: int,
    *,
    seasonal: bool,
) -> SlopeResult:
    sample, axis = scaled.sample, scaled.sample.axis
    best = maximise(model)
    (posterior,) = model.posteriors(best)
    terms = posterior.kernel.terms
    tested = sum(terms[1:-1], terms[0]) if seasonal else posterior.kernel
    probabilities = _sign_probabilities(posterior.slope(np.unique(scaled.x), tested), seed)
    claim = max(claims, key=probabilities.__getitem__)
    held = probabilities[claim] > 1 - alpha

    name, per = common.modelled_name(sample), axis.per()[0]
    unit = Unit(f"{name} per {per}", f"{name * (name != sample.response.name)} per {per.spoken}".lstrip())
    slope = _average_slope(scaled, posterior.kernel, tested, best["noise"], alpha, unit)
    grid = scaled.grid()
    slope_curve = replace(scaled.band(grid, posterior.slope(grid, tested), alpha, unit=scaled.slope_unit), unit=unit)
    period, notes = None, []
    if seasonal:
        cycle = posterior.kernel.parameters["pe.period"]
        length = cycle * scaled.x_unit
        period = Estimate(length, length, length, axis.period_unit)
        notes.append(f"A season of {length_text(number(period.value), period.unit)} was removed, and taken as known.")
        fine = scaled.grid(1 / cycle)
        bands: tuple[Band, ...] = (
            scaled.level_band(fine, posterior.value(fine), alpha, "trend and season"),
            scaled.level_band(grid, posterior.value(grid, tested), alpha, "trend"),
        )
    else:
        bands = (scaled.level_band(grid, posterior.value(grid), alpha),)
    summary = [
        f"The slope{' of the trend' * seasonal} is {'positive' if _SIGNS[claim] > 0 else 'negative'} at every observed "
        f"{axis.name} with {probability_text(probabilities[claim])}; the claim needs more than {level_text(alpha)}.",
        f"On average it is {slope}.",
    ]
    if not held:
        summary.append("That does not show a reversal: a stretch that is flat, or nearly so, has the same effect.")
    return SlopeResult(
        question=question,
        method=paper.METHOD,
        verdict=claim if held else Verdict.INCONCLUSIVE,
        n=len(sample.x),
        missing=sample.missing,
        alpha=alpha,
        probability=probabilities[claim],
        probability_increasing=probabilities[Verdict.INCREASING],
        probability_decreasing=probabilities[Verdict.DECREASING],
        slope=slope,
        slope_curve=slope_curve,
        period=period,
        hyperparameters=best,
        summary=tuple(summary),
        notes=common.assumptions(sample, paper.SOURCE, *notes),
        panels=(
            common.data_panel(sample, (common.observations(sample),), bands),
            Panel("Slope", axis.name, unit, bands=(slope_curve,), baseline=0),
        ),
        residuals=Points(axis.restore(sample.x), posterior.weights / posterior.root_precision),
    )


def _sign_probabilities(slope: Normal, seed: int) -> dict[Verdict, float]:
    """Drawn in batches, to spare memory."""
    generator = np.random.default_rng(seed)
    batches = (slope.draws(_DRAWS, generator) for _ in range(_BATCHES))
    counts = sum(np.array([(sign * draws > 0).all(axis=1).sum() for sign in _SIGNS.values()]) for draws in batches)
    return dict(zip(_SIGNS, np.divide(counts, _BATCHES * _DRAWS).tolist(), strict=True))


def _average_slope(scaled: Scaled, kernel: Kernel, tested: Kernel, noise: float, alpha: float, unit: str) -> Estimate:
    """MAP shrinks a weak trend to nothing, interval and all, so the estimate is made with a free line added."""
    posterior = Measurements(scaled.x, scaled.y).condition(kernel + _FREE_LINE, noise)
    ends = scaled.x[[0, -1]]
    change = posterior.value(ends, tested + _FREE_LINE).mapped(np.array([[-1, 1]]) / np.ptp(ends))
    value, low, high = (float(part[0]) * scaled.slope_unit for part in (change.mean, *change.interval(alpha)))
    return Estimate(value, low, high, unit)
