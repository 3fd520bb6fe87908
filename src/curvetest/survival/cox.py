"""Cox's regression with constant effects, by Newton's method on Efron's partial likelihood."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from curvetest.arrays import Floats, Ints
from curvetest.survival.risk import LOG_RISK_RANGE, RiskSets, relative_risks

_MOST_STEPS = 60
# Information below this share of a column's own is rounding error.
_SINGULAR = 1e-10
# Rows per slice of a weighted cross product, which keeps the temporary in cache.
_CHUNK = 1 << 15


class NoEstimateError(Exception):
    """The likelihood has no unique finite maximum, or it was not found. `columns` are those at fault."""

    def __init__(self, cause: Literal["constant", "collinear", "separated", "extreme"], columns: Ints) -> None:
        super().__init__(cause, columns)
        self.cause, self.columns = cause, columns


@dataclass(frozen=True)
class CoxFit:
    coefficients: Floats
    covariance: Floats


def fit_cox(risk: RiskSets, x: Floats) -> CoxFit:
    """Maximise the partial likelihood. `x` is (columns, rows), centred, and scaled to about unit variance."""
    beta = np.zeros(len(x))
    likelihood, score, information = _efron(risk, x, beta)
    require_full_rank(information, len(risk.deaths))
    reach = np.maximum(x.max(axis=1), -x.min(axis=1))
    for _ in range(_MOST_STEPS):
        try:
            step = np.linalg.solve(information, score)
        except np.linalg.LinAlgError:
            break
        gain, moves = abs(step @ score), abs(step) * reach
        # Newton's error is about the square of its last step.
        if moves.sum() < 1e-6 or (gain < 1e-12 and moves.sum() < 1e-2):
            return CoxFit(beta + step, np.linalg.inv(information))
        # A likelihood that has levelled off while the steps stay long has its maximum at infinity.
        if gain < 1e-8 and moves.sum() > 0.5:
            raise NoEstimateError("separated", np.flatnonzero(moves > 0.05 * moves.max()))
        step *= min(1, 5 / abs(step).max() + abs(beta).max() / abs(step).max())
        for _ in range(20):
            trial = _efron(risk, x, beta + step)
            if trial[0] >= likelihood - 1e-12 * abs(likelihood):
                break
            step /= 2
        else:
            break
        beta, (likelihood, score, information) = beta + step, trial
    raise NoEstimateError("extreme", np.argmax(abs(beta) * reach, keepdims=True))


def require_full_rank(information: Floats, events: int) -> None:
    variances = information.diagonal()
    if (flat := variances < 1e-13 * events).any():
        raise NoEstimateError("constant", np.flatnonzero(flat))
    values, vectors = np.linalg.eigh(information / np.sqrt(np.outer(variances, variances)))
    if values[0] < _SINGULAR:
        raise NoEstimateError("collinear", np.flatnonzero(abs(vectors[:, 0]) > 1e-4))


def score_residuals(risk: RiskSets, x: Floats, beta: Floats) -> Floats:
    """Each row's part of the score, (columns, rows): Σ (x - mean)·(event - risk·hazard) over the times at risk."""
    risks, _, log_range = relative_risks(np.dot(beta, x))
    hazard = 1 / _at_risk(risk, risks, log_range)
    expected = _while_at_risk(risk, hazard, log_range)
    residuals = np.empty_like(x)
    for residual, values in zip(residuals, x, strict=True):
        means = _at_risk(risk, risks * values, log_range) * hazard
        residual[:] = risks * (_while_at_risk(risk, hazard * means, log_range) - values * expected)
        residual[risk.deaths] += values[risk.deaths] - risk.per_event(risk.per_block(means) / risk.sizes)
    return residuals


def _at_risk(risk: RiskSets, values: Floats, log_range: float) -> Floats:
    """For each event, the sum of the rows' values over its risk set, by Efron's rule."""
    dying = risk.per_event(risk.per_block(values[risk.deaths]))
    return risk.per_event(risk.over_survivors(values, log_range)) + risk.remaining * dying


def _while_at_risk(risk: RiskSets, values: Floats, log_range: float) -> Floats:
    """For each row, the sum of the events' values over those in whose risk set it is."""
    sums = risk.over_survived(risk.per_block(values), log_range)
    sums[risk.deaths] += risk.per_event(risk.per_block(risk.remaining * values))
    return sums


def _efron(risk: RiskSets, x: Floats, beta: Floats) -> tuple[float, Floats, Floats]:
    """The log likelihood, its gradient and the information. The likelihood is -inf where risks underflow."""
    predictor = np.dot(beta, x)
    risks, shift, log_range = relative_risks(predictor)
    totals = _at_risk(risk, risks, log_range)
    if totals.min() < np.exp(50 - LOG_RISK_RANGE):
        return -np.inf, beta, np.eye(len(beta))
    hazard = 1 / totals
    means = np.empty((len(x), len(totals)))
    for mean, values in zip(means, x, strict=True):
        np.multiply(_at_risk(risk, risks * values, log_range), hazard, out=mean)
    expected = _while_at_risk(risk, hazard, log_range)
    expected *= risks

    information = -means @ means.T
    for start in range(0, risk.rows, _CHUNK):
        part = x[:, start : start + _CHUNK]
        information += (part * expected[start : start + _CHUNK]) @ part.T
    expected[risk.deaths] -= 1
    likelihood = (predictor[risk.deaths] - shift - np.log(totals)).sum()
    return float(likelihood), -np.dot(x, expected), information
