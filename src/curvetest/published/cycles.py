"""The paper's test of periodicity (section 5)."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from curvetest import gp
from curvetest.data.options import DEFAULT_SEED, Seed, error_rate, seed_of
from curvetest.data.sample import Scale, prepare
from curvetest.errors import InputError
from curvetest.gp.dense import DensePosterior, Measurements
from curvetest.gp.dense_model import DenseModel
from curvetest.gp.hyperpriors import Prior, Uniform
from curvetest.gp.kernels import Kernel, Periodic
from curvetest.gp.optimum import maximise
from curvetest.present.parts import Band, Estimate, Panel, Points
from curvetest.present.result import Result, Verdict
from curvetest.present.text import estimate_text, level_text, number, probability_text
from curvetest.published import common, paper
from curvetest.published.paper import Scaled
from curvetest.published.period_grid import FEWEST_CYCLES, PeriodPosterior, is_broad, period_posterior

_PERIOD = "pe.period"
_LONGEST = 1 / FEWEST_CYCLES
_HISTOGRAM_CELLS = 50


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class PeriodResult(Result):
    """Whether the period is less than half the range of x.

    Attributes
    ----------
    probability
        That it is.
    period
        Its posterior median and interval.
    period_posterior
        Its posterior density, as `value` along the periods `x`.
    """

    probability: float
    period: Estimate
    period_posterior: Band


def periodicity(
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
) -> PeriodResult:
    """Test whether a curve repeats at least twice, by section 5 of Benavoli and Mangili (2015).

    Parameters
    ----------
    x, y, data, scale, within, priors, alpha, losses, rng
        As for `published.monotonicity`. The prior of the period is uniform up to the range of x.
    kernel
        By default the periodic kernel alone, whose posterior is integrated on a grid. Any other must have one periodic
        factor, as `Periodic() + Quadratic()` has, and is integrated by MCMC, which is far slower. So is a
        prior on the noise, or a narrow or uniform one on the variance.

    Returns
    -------
    PeriodResult
        The verdict is "periodic" or "inconclusive".

    Raises
    ------
    InputError
        For bad input, and when the Markov chain does not converge.
    """
    alpha, seed = error_rate(alpha, losses), seed_of(rng)
    scaled = Scaled.of(prepare(x, y, data=data, scale=scale, within=within), paper.SHAPE_SD)
    sample, axis = scaled.sample, scaled.sample.axis
    model = _model(scaled, paper.chosen_kernel(kernel, Periodic()), priors)
    low, high = model.priors[_PERIOD].bounds
    shortest, longest = low or scaled.shortest_period, min(high, 1.0)
    if not shortest < _LONGEST * (1 - 1e-9) < longest:
        raise InputError(
            f"periods on both sides of half the range of {axis.name!r} must be possible; "
            "it has too few distinct values, or the prior of the period is too narrow"
        )
    plain = isinstance(model.kernel, Periodic) and "noise" not in (priors or {})
    if plain and is_broad(model.priors.get("pe.variance")):
        periods = period_posterior(scaled.x, scaled.y, model.priors, shortest, longest)
    else:
        periods = _sampled_periods(model, seed)
    probability = periods.below(_LONGEST)
    held = probability >= 1 - alpha

    quantiles = periods.quantiles([0.5, alpha / 2, 1 - alpha / 2])
    median, lower, upper = (quantiles * scaled.x_unit).tolist()
    period = Estimate(median, lower, upper, axis.period_unit)
    density = periods.density / scaled.x_unit
    posterior = Band(periods.centres * scaled.x_unit, density, density, density, simultaneous=False)
    mode = float(periods.centres[periods.density.argmax()])
    fit, grid = _fit_at(model, mode), scaled.grid(1 / mode)
    curve = scaled.level_band(grid, fit.value(grid), alpha)
    half = f"{number(_LONGEST * scaled.x_unit)} {axis.period_unit.spoken}"
    return PeriodResult(
        question="periodicity",
        method=paper.METHOD,
        verdict=Verdict.PERIODIC if held else Verdict.INCONCLUSIVE,
        n=len(sample.x),
        missing=sample.missing,
        alpha=alpha,
        probability=probability,
        period=period,
        period_posterior=posterior,
        summary=(
            f"The period is less than half the range ({half}) with {probability_text(probability)}; "
            f"the claim needs {level_text(alpha)}.",
            f"It is {estimate_text(period, alpha)}." if held else "That does not show that there is no cycle.",
        ),
        notes=common.assumptions(sample, paper.SOURCE, "The curve is drawn for the most probable period."),
        panels=(
            common.data_panel(sample, (common.observations(sample),), (curve,)),
            Panel("Posterior of the period", f"period ({axis.period_unit})", "density", bands=(posterior,)),
        ),
        residuals=Points(axis.restore(sample.x), fit.weights / fit.root_precision),
    )


def _model(scaled: Scaled, kernel: Kernel, priors: Mapping[str, Prior] | None) -> DenseModel:
    if sum(isinstance(factor, Periodic) for factor in kernel.factors) != 1:
        raise InputError("kernel must have exactly one periodic factor, whose period is tested")
    chosen = paper.chosen_priors(kernel, priors, paper.SHAPE_PRIOR)
    if _PERIOD not in (priors or {}):
        chosen[_PERIOD] = Uniform(scaled.shortest_period, 1)
    return DenseModel(kernel, Measurements(scaled.x, scaled.y), chosen)


def _sampled_periods(model: DenseModel, seed: int) -> PeriodPosterior:
    chain = gp.sample(model, rng=seed)
    if not chain.converged:
        raise InputError(
            f"the Markov chain did not converge in {chain.steps:,} steps (R-hat {chain.r_hat:.2f}, autocorrelation "
            f"time {chain.autocorrelation_time:.0f}); the default kernel and priors need no chain"
        )
    draws = chain.parameters[_PERIOD]
    edges = np.unique(np.quantile(draws, np.linspace(0, 1, _HISTOGRAM_CELLS + 1)))
    if edges[0] < _LONGEST < edges[-1]:
        edges = np.union1d(edges, _LONGEST)
    return PeriodPosterior(edges, np.histogram(draws, edges)[0] / len(draws))


def _fit_at(model: DenseModel, period: float) -> DensePosterior:
    priors = {name: prior for name, prior in model.priors.items() if name != _PERIOD}
    fixed = DenseModel(model.kernel.with_parameters({_PERIOD: period}), model.data, priors)
    return fixed.posteriors(maximise(fixed))[0]
