"""Salomond's Bayes factor B01, from the probability that the heights of the steps are in rising order."""

import numpy as np
from scipy.optimize import isotonic_regression
from scipy.special import chdtri, gammaln, log_ndtr, logsumexp

from curvetest.arrays import Floats
from curvetest.published.steps import StepModel, Steps

_OFFSETS = np.linspace(-7, 7, 401)  # of each height from its isotonic fit, in standard deviations
# Gauss-Hermite's three nodes for σ, as tail probabilities and weights. Past `_SIGMA_KNOWN_FROM` rows, one will do.
_SIGMA_NODES = ((0.0416, 1 / 6), (0.5, 2 / 3), (0.9584, 1 / 6))
_SIGMA_KNOWN_FROM = 1000
_RARE = 0.01  # below this, reversals of neighbours are as good as disjoint events
_NEGLIGIBLE = 1e-4  # of the sum so far
_MOST_HEIGHTS = 5000  # over all the k that are integrated; only a vanishing B01 would need more


def log_b01(model: StepModel, log_prior: Floats, log_posterior: Floats) -> float:
    """The log of the posterior odds of a non-decreasing curve over its prior odds."""
    steps = [model.given(k) for k in model.ks.tolist()]
    bounds = log_posterior + [_log_bound(model, one) for one in steps]
    ordered, reversed_, budget = -np.inf, -np.inf, _MOST_HEIGHTS
    for index in np.argsort(-np.maximum(bounds, -np.finfo(float).max)):
        needed = budget > 0 and bounds[index] > ordered + np.log(_NEGLIGIBLE)
        if not needed and log_posterior[index] < reversed_ + np.log(_NEGLIGIBLE):
            continue
        reversal = min(0.0, _log_neighbours_reversed(model, steps[index]))
        if needed:
            budget -= model.ks[index]
            order = np.log1p(-np.exp(reversal)) if reversal < np.log(_RARE) else log_ordered(model, steps[index])
            reversal = reversal if reversal < np.log(_RARE) else np.log(-np.expm1(order))
            ordered = np.logaddexp(ordered, log_posterior[index] + order)
        reversed_ = np.logaddexp(reversed_, log_posterior[index] + reversal)
    prior = logsumexp(log_prior - gammaln(model.ks + 1)) - logsumexp(log_prior)
    return float(ordered - reversed_ - prior + np.log(-np.expm1(prior)))


def log_ordered(model: StepModel, steps: Steps) -> float:
    """The log probability that the heights rise, for one k."""
    fit, distance = _isotonic(steps)
    # Heights that are in order have a larger σ than the rest, so the nodes are placed for the misfit of an ordered fit.
    nodes = [
        (_log_ordered_given(steps, fit, sigma), weight) for sigma, weight in _sigmas(model, steps.misfit + distance)
    ]
    return _log_bound(model, steps) + float(logsumexp([value + np.log(weight) for value, weight in nodes]))


def _isotonic(steps: Steps) -> tuple[Floats, float]:
    """The nearest ordered heights, and their weighted squared distance from the posterior means."""
    fit = isotonic_regression(steps.means, weights=steps.precisions).x
    return fit, float(steps.precisions @ (fit - steps.means) ** 2)


def _log_bound(model: StepModel, steps: Steps) -> float:
    """The average over σ of exp(−distance / 2σ²), which the probability of a convex set cannot exceed."""
    distance = _isotonic(steps)[1]
    return -float(distance / model.sigma**2 if model.sigma else model.n * np.log1p(distance / steps.misfit)) / 2


def _sigmas(model: StepModel, misfit: float) -> list[tuple[float, float]]:
    if model.sigma or model.n >= _SIGMA_KNOWN_FROM:
        return [(model.sigma or np.sqrt(misfit / model.n), 1.0)]
    return [(np.sqrt(misfit / chdtri(model.n, tail)), weight) for tail, weight in _SIGMA_NODES]


def _log_neighbours_reversed(model: StepModel, steps: Steps) -> float:
    """The log of the sum, over neighbours, of the probability that the second is the lower."""
    gaps = np.diff(steps.means) / np.sqrt(1 / steps.precisions[1:] + 1 / steps.precisions[:-1])
    terms = [log_ndtr(-gaps / sigma) + np.log(weight) for sigma, weight in _sigmas(model, steps.misfit)]
    return float(np.logaddexp.reduce(np.concatenate(terms)))


def _log_ordered_given(steps: Steps, fit: Floats, sigma: float) -> float:
    """The log probability given σ, without its factor exp(−distance / 2σ²).

    From left to right, `below` is the log probability that the heights so far rise and end below each grid point.
    """
    spreads = sigma / np.sqrt(steps.precisions)
    log_cell = np.log((_OFFSETS[1] - _OFFSETS[0]) / np.sqrt(2 * np.pi)) - _OFFSETS**2 / 2
    grid, below = np.array([0.0]), np.array([0.0])
    for centre, mean, spread in zip(fit, steps.means, spreads, strict=True):
        earlier, grid = grid, centre + spread * _OFFSETS
        cells = log_cell - _OFFSETS * (centre - mean) / spread + np.interp(grid, earlier, below)
        total = np.logaddexp.accumulate(cells)
        below = total + np.log1p(-0.5 * np.exp(cells - total))  # half of a cell lies below its own centre
    return float(total[-1])
