"""Salomond's (2012) test: does the largest reversal of a step curve exceed a threshold?"""

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any, Literal

import numpy as np
from scipy.special import gammaln

from curvetest.arrays import Floats, Ints
from curvetest.data.options import DEFAULT_SEED, Seed, between, one_of, seed_of
from curvetest.data.sample import Scale, prepare
from curvetest.errors import InputError
from curvetest.present.parts import Band, Estimate, Panel, Points
from curvetest.present.result import Result, Verdict
from curvetest.present.text import number, probability_text
from curvetest.published import common
from curvetest.published.ordering import log_b01
from curvetest.published.steps import MOST_STEPS, StepModel, Steps

_SOURCE = "Salomond (2012)"
# The slides give no constants. These came nearest to the rates published for the test.
_SHRINKAGE = 0.1
_K_PARAMETERS = {"geometric": 0.7, "poisson": 5.0}
# On k flat steps, the posterior median of H stays below this times √(log k) standard errors in over 95% of samples.
_PLATEAU_REACH = 3.6
_ALPHA = 0.05  # of the intervals; the test itself has no level
_DRAWS = 4000
_PLOTTED_POINTS = 500
_SMALLEST_LISTED = 1e-9


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class SalomondResult(Result):
    """Whether the curve moves against `direction` by more than the threshold.

    Attributes
    ----------
    probability
        That it does. The verdict is "not monotone" when this exceeds 1/2.
    largest_reversal, threshold
        H, the largest move against `direction`, and the posterior median of its threshold, in the units of y.
    k_posterior
        The probability of each number of steps, where it is at least 1e-9.
    b01, log10_bayes_factor
        The Bayes factor for steps that are exactly in order, and the log of its inverse. The verdict does not use it.
    """

    direction: str
    probability: float
    largest_reversal: Estimate
    threshold: float
    k_posterior: Mapping[int, float]
    b01: float
    log10_bayes_factor: float


def salomond(
    x: Any,
    y: Any,
    *,
    data: Any = None,
    direction: Literal["increasing", "decreasing"] = "increasing",
    scale: Scale = "linear",
    within: Any = None,
    sigma: float | None = None,
    m0: float | None = None,
    k_prior: Literal["geometric", "poisson"] = "geometric",
    k_parameter: float | None = None,
    prior_mean: float | None = None,
    shrinkage: float = _SHRINKAGE,
    rng: Seed = DEFAULT_SEED,
) -> SalomondResult:
    """Test whether a curve fails to be monotone in one direction, by the method of Salomond (2012).

    Parameters
    ----------
    x, y, data, scale, within, rng
        As for `curvetest.monotonicity`. Only the order of x matters.
    direction
        The null hypothesis: "increasing" for a curve that never falls, "decreasing" for one that never rises.
    sigma
        The standard deviation of the noise, if it is known.
    m0
        The constant in the threshold m0 σ √(k log n / n). By default it is 3.6 √(log k / log n), which the noise on
        a plateau seldom reaches at any n or k.
    k_prior, k_parameter
        The prior on the number of steps k ≥ 2: geometric with this ratio (0.7), or Poisson with this mean (5).
    prior_mean, shrinkage
        Each step's height is normal with this mean, by default that of y, and with variance σ² / shrinkage.

    Returns
    -------
    SalomondResult
        The verdict is "not monotone", in that direction, or "inconclusive".
    """
    one_of(direction, ("increasing", "decreasing"), "direction")
    sigma = None if sigma is None else between(sigma, 0, np.inf, "sigma")
    m0 = None if m0 is None else between(m0, 0, np.inf, "m0")
    shrinkage = between(shrinkage, 0, np.inf, "shrinkage")
    if prior_mean is not None and not (isinstance(prior_mean, Real) and np.isfinite(prior_mean)):
        raise InputError(f"prior_mean must be a finite number, not {prior_mean!r}")
    generator = np.random.default_rng(seed_of(rng))
    sample = prepare(x, y, data=data, scale=scale, within=within)
    common.require_curve(sample)

    centre = float(sample.y.mean()) if prior_mean is None else prior_mean
    size = float(np.ptp(sample.y))
    unit = size if direction == "increasing" else -size
    values = (sample.y[0] - centre) / unit
    model = StepModel(sample.x, values, shrinkage, sigma and sigma / size)
    log_prior = _log_k_prior(model.ks, k_prior, k_parameter)
    log_posterior = model.log_posterior(log_prior)
    posterior = np.exp(log_posterior)
    rows = np.unique(np.linspace(0, model.n - 1, _PLOTTED_POINTS).astype(int))
    reversals, thresholds, curves = _simulate(model, posterior, m0, rows, generator)
    probability = float(np.mean(reversals > thresholds))
    log10_b01 = log_b01(model, log_prior, log_posterior) / np.log(10)

    levels = [0.5, _ALPHA / 2, 1 - _ALPHA / 2]
    median, low, high = (size * np.quantile(reversals, levels)).tolist()
    reversal = Estimate(median, low, high, common.modelled_name(sample))
    threshold = size * float(np.median(thresholds))
    middle, lower, upper = np.quantile(centre + unit * curves, levels, axis=0)
    band = Band(sample.axis.restore(sample.x[rows]), middle, lower, upper, simultaneous=False)
    listed = posterior >= _SMALLEST_LISTED
    k_points = Points(model.ks[listed].astype(float), posterior[listed])
    likeliest = model.given(int(model.ks[posterior.argmax()]))
    residuals = values - likeliest.means.repeat(np.diff(likeliest.edges))
    summary = [
        f"The largest {'fall' if direction == 'increasing' else 'rise'} is {reversal}. It exceeds the threshold of "
        f"about {number(threshold)} with {probability_text(probability)}; the claim needs more than 0.5.",
        f"The curve is not {direction}." if probability > 0.5 else f"That does not show that the curve is {direction}.",
    ]
    notes = [
        f"The likeliest number of steps is {len(likeliest.means)}, of at most {MOST_STEPS:,}.",
        "The Bayes factor also counts a plateau against monotonicity, so the verdict does not use it.",
    ]
    return SalomondResult(
        question="monotonicity",
        method="salomond",
        verdict=Verdict.NOT_MONOTONE if probability > 0.5 else Verdict.INCONCLUSIVE,
        n=model.n,
        missing=sample.missing,
        alpha=_ALPHA,
        direction=direction,
        probability=probability,
        largest_reversal=reversal,
        threshold=threshold,
        k_posterior=dict(zip(model.ks[listed].tolist(), posterior[listed].tolist(), strict=True)),
        b01=float(10**log10_b01) if log10_b01 < np.log10(np.finfo(float).max) else np.inf,
        log10_bayes_factor=-float(log10_b01),
        summary=tuple(summary),
        notes=common.assumptions(sample, _SOURCE, *notes),
        panels=(
            common.data_panel(sample, (common.observations(sample),), (band,)),
            Panel("Posterior of k", "number of steps", "probability", (k_points,)),
        ),
        residuals=Points(
            sample.axis.restore(sample.x),
            np.sign(unit) * residuals / (model.sigma or np.sqrt(likeliest.misfit / model.n)),
        ),
    )


def _log_k_prior(ks: Ints, kind: str, parameter: float | None) -> Floats:
    one_of(kind, _K_PARAMETERS, "k_prior")
    highest = 1 if kind == "geometric" else np.inf
    value = _K_PARAMETERS[kind] if parameter is None else between(parameter, 0, highest, "k_parameter")
    return np.asarray(ks * np.log(value) - (gammaln(ks + 1) if kind == "poisson" else 0))


def _simulate(
    model: StepModel, posterior: Floats, m0: float | None, rows: Ints, generator: np.random.Generator
) -> tuple[Floats, Floats, Floats]:
    """Posterior draws of H, of its threshold, and of the curve at `rows`."""
    counts = np.diff(np.round(_DRAWS * posterior.cumsum()), prepend=0).astype(int)
    reversals, thresholds, curves = [], [], []
    for k, count in zip(model.ks[counts > 0], counts[counts > 0], strict=True):
        steps = model.given(k)
        sigma, heights = model.draw(steps, count, generator)
        reversals.append((np.maximum.accumulate(heights, axis=1) - heights).max(axis=1))
        thresholds.append(sigma * reversal_threshold(steps, model.n, m0))
        curves.append(heights[:, np.searchsorted(steps.edges, rows, side="right") - 1])
    return np.concatenate(reversals), np.concatenate(thresholds), np.concatenate(curves)


def reversal_threshold(steps: Steps, n: int, m0: float | None) -> float:
    """In units of σ. The default takes the smallest step for n / k, since ties in x can make the steps unequal."""
    k = len(steps.means)
    if m0 is None:
        return float(_PLATEAU_REACH * np.sqrt(np.log(k) / np.diff(steps.edges).min()))
    return float(m0 * np.sqrt(k * np.log(n) / n))
