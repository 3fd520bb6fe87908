"""Relative weights for rows whose noise is unequal: a spread that changes along x, or more than stated errors say."""

from dataclasses import replace

import numpy as np

from curvetest.arrays import Bools, Floats
from curvetest.gp.residuals import robust_scale
from curvetest.gp.rows import Rows
from curvetest.gp.smooth import Smooth

SPREAD_MODEL = Smooth(12, (0.3,))
LEAST_SPREAD = 0.03  # relative to the typical one, so that a run of identical values gets no infinite weight
LARGEST_SQUARE = 9.0  # a residual beyond three standard deviations says no more about the spread
MEAN_LOG_SQUARE, MEDIAN_SQUARE = -1.27, 0.455  # of a standard normal variable
BENEFIT_OF_DOUBT = 4.0  # in deviance, for stated errors as they are


def with_excess(stated: Floats, residual: Floats, trusted: Bools) -> Floats:
    """Add to stated errors the common variance that best explains the residuals, for use as relative weights.

    The result is rescaled to carry the same information on average, so that it is still the least noise there is.
    """
    variance, square = stated[trusted] ** 2, residual[trusted] ** 2 + 1e-200
    if len(variance) < 5 or variance.max() < 1.01 * variance.min():
        return stated
    excesses = np.concatenate([[0.0], np.median(variance) * 3.0 ** np.arange(-2, 6)])
    deviance = [len(square) * np.log(np.mean(square / (variance + e))) + np.log(variance + e).sum() for e in excesses]
    deviance[0] -= BENEFIT_OF_DOUBT
    widened = stated**2 + excesses[np.argmin(deviance)]
    return np.asarray(np.sqrt(widened * np.mean(variance / widened[trusted])))


def fit_spread(rows: Rows, surprises: Floats, trusted: Bools, start: Floats | None) -> Floats:
    """A smooth log variance, by Fisher scoring on squared residuals with the wildest clipped."""
    order = slice(None) if rows.unit is None else np.argsort(rows.x, kind="stable")
    square = (surprises[order] / (robust_scale(surprises[None])[0] + 1e-150)) ** 2 + LEAST_SPREAD**2
    target = Rows(rows.x[order], np.log(square)[None] - MEAN_LOG_SQUARE, np.ones(len(square))).without(
        ~trusted[None, order]
    )
    if start is None:
        log_variance = SPREAD_MODEL.pilot(target)
    else:
        log_variance = 2 * np.log(start[order])[None]
        ratio = square * np.exp(-log_variance)
        log_variance += np.log(np.minimum(ratio, LARGEST_SQUARE * np.median(ratio) / MEDIAN_SQUARE).mean())
    for _ in range(2 if start is None else 1):
        step = np.minimum(square * np.exp(-log_variance), LARGEST_SQUARE) - 1
        log_variance = SPREAD_MODEL.pilot(replace(target, y=log_variance + step))
    spread = np.empty(len(square))
    spread[order] = np.exp(np.maximum(log_variance[0], 2 * np.log(LEAST_SPREAD)) / 2)
    return np.asarray(spread * np.sqrt(np.mean(spread**-2.0)))
