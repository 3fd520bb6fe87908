"""Cox's regression with constant effects, by Newton's method on Efron's partial likelihood."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numba import njit

from curvetest.arrays import Floats, Ints
from curvetest.survival.cohort import LOG_RISK_RANGE, Coefficients, Cohort, Parts, entry_of

_MOST_STEPS = 60
# Information below this share of a column's own is rounding error.
_SINGULAR = 1e-10
_LEAST_TOTAL = math.exp(50 - LOG_RISK_RANGE)


class NoEstimateError(Exception):
    """The likelihood has no unique finite maximum, or it was not found. `columns` are those at fault."""

    def __init__(self, cause: Literal["constant", "collinear", "separated", "extreme"], columns: Ints) -> None:
        super().__init__(cause, columns)
        self.cause, self.columns = cause, columns


@dataclass(frozen=True)
class CoxFit:
    coefficients: Floats
    covariance: Floats


def fit_cox(cohort: Cohort) -> CoxFit:
    """Maximise the partial likelihood. The columns are centred, and scaled to about unit variance."""
    beta = np.zeros(len(cohort.x))
    likelihood, score, information = _efron(cohort, beta)
    require_full_rank(information, cohort.risk.events)
    reach = cohort.reach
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
            trial = _efron(cohort, beta + step)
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


def efron_parts(cohort: Cohort, beta: Floats) -> Parts:
    """The rows' parts of the score: Σ (x - mean)·(event - risk·hazard) over the times at risk."""
    parts = cohort.parts()
    _efron(cohort, beta, parts)
    return parts


def _efron(cohort: Cohort, beta: Floats, parts: Parts | None = None) -> tuple[float, Floats, Floats]:
    """The log likelihood, its gradient and the information. The likelihood is -inf where risks underflow."""
    risks, parts = cohort.risks(beta), parts or cohort.parts(wanted=False)
    parts.risks.append(risks)
    likelihood, score, information = 0.0, np.zeros(len(beta)), np.zeros((len(beta), len(beta)))
    for piece in cohort.sweep(risks):
        likelihood += _add_blocks(*piece, cohort.x, score, information, parts.hazards, parts.own)
    return likelihood, score, information


@njit(cache=True, error_model="numpy")
def _add_blocks(
    offset: int,
    beta: Coefficients,
    firsts: Ints,
    sizes: Ints,
    moments: Floats,
    risks: Floats,
    x: Floats,
    score: Floats,
    information: Floats,
    hazards: Floats,
    own: Floats,
) -> float:
    """Efron's rule: tied events leave in equal parts. All remain for the first, 1/size of each for the last."""
    columns, likelihood, end = len(beta), 0.0, 0
    living, dying, means = np.empty(columns), np.empty(columns), np.empty(columns)
    for block in range(len(sizes)):
        size, start, end = sizes[block], end, end + sizes[block]
        rows, lost = firsts[block] - start, 0.0
        for event in range(start, end):
            lost += risks[event]
        if moments[block, 0] + lost / size < _LEAST_TOTAL:
            return -math.inf
        # Risks count as shares of all that is at risk. h is the hazard of each event, and f the part that remains.
        per_risk = 1 / (moments[block, 0] + lost)
        h = fh = hh = fhh = ffhh = 0.0
        for event in range(start, end):
            remaining = 1 - (event - start) / size
            inverse = 1 / (moments[block, 0] + remaining * lost)
            likelihood += math.log(risks[event] * inverse)
            hazard = inverse * (moments[block, 0] + lost)
            h, fh, hh = h + hazard, fh + remaining * hazard, hh + hazard**2
            fhh, ffhh = fhh + remaining * hazard**2, ffhh + (remaining * hazard) ** 2
        for a in range(columns):
            total = weighted = 0.0
            for event in range(start, end):
                total, weighted = total + x[a, rows + event], weighted + risks[event] * x[a, rows + event]
            living[a], dying[a] = moments[block, entry_of(a, -1)] * per_risk, weighted * per_risk
            means[a] = living[a] * h + dying[a] * fh
            score[a] += total - means[a]
            with_living, with_dying = living[a] * hh + dying[a] * fhh, living[a] * fhh + dying[a] * ffhh
            for b in range(a + 1):
                products = 0.0
                for event in range(start, end):
                    products += risks[event] * x[a, rows + event] * x[b, rows + event]
                second = (moments[block, entry_of(a, b)] * h + products * fh) * per_risk
                information[a, b] += second - with_living * living[b] - with_dying * dying[b]
                information[b, a] = information[a, b]
            if len(own):
                hazards[offset + block, 0], hazards[offset + block, a + 1] = h * per_risk, with_living * per_risk
                for event in range(start, end):
                    value, share = x[a, rows + event], risks[event] * per_risk
                    own[rows + event, 0] = share * fh
                    own[rows + event, a + 1] = value - means[a] / size + share * (with_dying - value * fh)
    return likelihood
