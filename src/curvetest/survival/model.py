"""From rows of survival data to the constant-effect fit and the residual sums that every later step uses."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from curvetest.arrays import Bools, Floats, Ints
from curvetest.survival.cox import CoxFit, NoEstimateError, fit_cox
from curvetest.survival.intervals import Intervals, cut_follow_up, settle
from curvetest.survival.residuals import IntervalSums, Residuals
from curvetest.survival.risk import RiskSets, risk_sets


@dataclass(frozen=True)
class ConstantModel:
    """Everything is in terms of `x` (columns, sorted rows), whose columns are the covariates divided by `scales`.

    `terms` gives each covariate's columns. `sums` are taken at `beta`, which differs from Cox's only with heavy ties.
    """

    risk: RiskSets
    x: Floats
    scales: Floats
    terms: tuple[slice, ...]
    cox: CoxFit
    intervals: Intervals
    beta: Floats
    sums: IntervalSums
    leverage: Floats


def fit_constant(
    time: Floats,
    event: Bools,
    covariates: Sequence[tuple[Floats | Ints, int]],
    entry: Floats | None = None,
    stratum: Ints | None = None,
) -> ConstantModel:
    """Fit covariates given as (values, levels): numbers where levels is 0, and otherwise codes with 0 the reference."""
    risk, order = risk_sets(time, event, entry, stratum)
    edges = np.cumsum([0, *(max(levels - 1, 1) for _, levels in covariates)]).tolist()
    terms = tuple(map(slice, edges[:-1], edges[1:]))
    x = np.empty((edges[-1], len(time)))
    for term, (values, levels) in zip(terms, covariates, strict=True):
        x[term] = values[order] == np.arange(1, levels)[:, None] if levels else values[order]
    scales = _standardise(x, None if stratum is None else stratum[order])
    del order

    cox = fit_cox(risk, x)
    residuals = Residuals(risk, x, cox.coefficients)
    intervals = cut_follow_up(risk, (residuals.information_on(term, cox.covariance) for term in terms))
    beta, sums = settle(risk, x, residuals, intervals)
    return ConstantModel(risk, x, scales, terms, cox, intervals, beta, sums, residuals.leverage())


def _standardise(x: Floats, stratum: Ints | None) -> Floats:
    """Centre each column, within strata, and scale it to unit variance, in place. Returns the scales."""
    scales = np.empty(len(x))
    counts = None if stratum is None else np.bincount(stratum)
    for column, values in enumerate(x):
        # A power of two scales exactly, and keeps the squares of huge or tiny values in range.
        exponent = np.frexp(max(values.max(), -values.min()))[1]
        np.ldexp(values, -exponent, out=values)
        values -= values.mean()
        if stratum is not None and counts is not None:
            values -= (np.bincount(stratum, values) / counts)[stratum]
        spread = np.sqrt(values @ values / len(values))
        if max(values.max(), -values.min()) < 1e-14 or values.max() == values.min():
            raise NoEstimateError("constant", np.array([column]))
        values /= spread
        scales[column] = np.ldexp(spread, exponent)
    return scales
