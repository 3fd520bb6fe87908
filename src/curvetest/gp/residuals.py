"""What a pilot fit's residuals say about outliers, changing spread and serial correlation.

Residuals have shape (series, n), and NaN marks a row that takes no part.
"""

from dataclasses import dataclass

import numpy as np

from curvetest.arrays import Bools, Floats
from curvetest.gp.rows import Rows
from curvetest.gp.student import critical_value

FALSE_OUTLIER_RATE = 0.05  # per series of Gaussian noise
EXCURSION = 2.5  # three neighbours this many standard deviations out on one side are the curve, not outliers
TOWERING = 4.0  # but one this many times as far out as its neighbours is no part of their excursion
SPREAD_TERMS = 4  # polynomials along which a change of spread is sought


@dataclass(frozen=True)
class Surprise:
    """Each residual less what its neighbours predict, (series, n), and the coefficient of that prediction."""

    values: Floats
    carry: Floats


def surprise(rows: Rows, residual: Floats, trusted: Bools) -> Surprise:
    """Under correlated noise an outlier stands out from its `trusted` neighbours long before it does from the fit."""
    usable = np.where(trusted, residual, np.nan)
    limit = 3 * robust_scale(usable)
    before, after = neighbours(rows, usable)
    before, after = np.where(np.isnan(before), after, before), np.where(np.isnan(after), before, after)
    nearby = np.nan_to_num((before + after) / 2, copy=False)
    own, other = np.where(trusted, np.clip(residual, -limit, limit), 0), np.clip(nearby, -limit, limit) * trusted
    carry = np.clip(np.vecdot(own, other) / (np.vecdot(other, other) + 1e-300), 0, 1)
    return Surprise(residual - carry[:, None] * nearby, carry)


def neighbours(rows: Rows, values: Floats) -> tuple[Floats, Floats]:
    """The mean value at the nearest position on each side that has one, within the same unit."""
    starts = rows.level_starts
    tied = len(starts) < len(rows.x)
    if tied:
        counts = np.add.reduceat(~np.isnan(values), starts, axis=1)
        values = np.add.reduceat(np.nan_to_num(values), starts, axis=1) / np.where(counts, counts, np.nan)
    unit = None if rows.unit is None else rows.unit[starts]
    sides = []
    for order in (slice(None), slice(None, None, -1)):
        ordered = values[:, order]
        side = np.full_like(values, np.nan)
        if unit is None and not np.isnan(values).any():
            side[:, 1:] = ordered[:, :-1]
        else:
            latest = np.maximum.accumulate(~np.isnan(ordered) * np.arange(len(starts)), axis=1)[:, :-1]
            side[:, 1:] = np.take_along_axis(ordered, latest, axis=1)
            if unit is not None:
                side[:, 1:][unit[order][latest] != unit[order][1:]] = np.nan
        side = side[:, order]
        sides.append(np.repeat(side, np.diff(starts, append=len(rows.x)), axis=1) if tied else side)
    return sides[0], sides[1]


def outlier_limits(values: Floats) -> tuple[Floats, Floats]:
    """The bounds, (series, 1) each, that Gaussian noise rarely leaves.

    Each side has its own scale, so that the long tail of skewed noise stays in and the curve remains a mean.
    """
    low, middle, high = quantiles(values, [0.15, 0.5, 0.85])
    scale = robust_scale(values - middle)
    count = (~np.isnan(values)).sum(axis=1, keepdims=True)
    distinct, which = np.unique(count, return_inverse=True)
    # A scale from quantiles is worth about half the degrees of freedom of a standard deviation.
    level = critical_value(FALSE_OUTLIER_RATE / 2 / distinct, np.maximum(0.55 * (distinct - 4), 1))[which]
    return middle - level * np.maximum(scale, (middle - low) / 1.036), middle + level * np.maximum(
        scale, (high - middle) / 1.036
    )


def outliers(rows: Rows, residual: Floats, surprises: Floats) -> Bools:
    """Isolated values beyond the limits."""
    low, high = outlier_limits(surprises)
    flagged: Bools = ((surprises < low) | (surprises > high)) & (
        np.abs(surprises) * rows.sd > 1e-9 * robust_scale(np.where(rows.present, rows.y, np.nan))
    )
    if (some := flagged.any(axis=1)).any():
        far = np.sign(residual[some]) * (np.abs(residual[some]) > EXCURSION * robust_scale(surprises[some]))
        before, after = neighbours(rows, far)
        inside = far * ((before == far) & (after == far))
        before, after = neighbours(rows, inside)
        apart = (far == 0) | ((inside != far) & (before != far) & (after != far))
        towering = np.abs(residual[some]) > TOWERING * np.fmax(*neighbours(rows, np.abs(residual[some])))
        flagged[some] &= apart | towering
    return flagged


def spread_statistic(rows: Rows, found: Surprise) -> Floats:
    """Evidence that the size of the residuals changes along x, on the scale of a chi-square with one degree."""
    present = ~np.isnan(found.values)
    sizes = np.minimum(np.abs(np.nan_to_num(found.values)) / (robust_scale(found.values) + 1e-150), 2.5)
    count = present.sum(axis=1, keepdims=True)
    sizes = (sizes - sizes.sum(axis=1, keepdims=True) / count) * present
    # Neighbouring surprises share terms, which makes their sizes correlated.
    variance = np.vecdot(sizes, sizes) / count[:, 0] * (1 + found.carry**2 / 2) + 1e-12
    terms = SPREAD_TERMS + 1
    gram, cross = np.zeros((len(sizes), terms * terms)), np.zeros((len(sizes), terms))
    for first in range(0, len(rows.x), 8192):
        chunk = slice(first, first + 8192)
        columns = np.polynomial.legendre.legvander(2 * rows.x[chunk] - 1, SPREAD_TERMS)
        cross += sizes[:, chunk] @ columns
        if present[:, chunk].all():
            gram += (columns.T @ columns).ravel()
        else:
            gram += present[:, chunk] @ (columns[:, :, None] * columns[:, None]).reshape(len(columns), -1)
    lower = np.linalg.cholesky(gram.reshape(-1, terms, terms) + 1e-6 * count[..., None] * np.eye(terms))
    squares = np.linalg.solve(lower, cross[..., None])[:, 1:, 0] ** 2 / variance[:, None]
    return np.asarray(np.maximum(squares[:, 0], squares.sum(axis=1) - 1.6 * SPREAD_TERMS))


def lag_correlation(rows: Rows, residual: Floats) -> Floats:
    """Between each residual and the one before, (series,)."""
    before = neighbours(rows, residual)[0]
    both = ~np.isnan(before + residual)
    before, own = np.where(both, before, 0), np.where(both, residual, 0)
    return np.asarray(np.vecdot(own, before) / (np.sqrt(np.vecdot(own, own) * np.vecdot(before, before)) + 1e-300))


def innovations(rows: Rows, residual: Floats) -> Floats:
    """Each residual less what the one before predicts, and zero where there is none."""
    before = neighbours(rows, residual)[0]
    return np.nan_to_num(residual - np.maximum(lag_correlation(rows, residual), 0)[:, None] * before)


def robust_scale(values: Floats) -> Floats:
    """The standard deviation about zero, (series, 1), from the upper quartile of the sizes."""
    return quantiles(np.abs(values), [0.75])[0] / 1.15


def quantiles(values: Floats, levels: list[float]) -> list[Floats]:
    """Per series, ignoring NaN. NumPy's nanquantile loops over the series."""
    ordered = np.sort(values, axis=1)
    last = (~np.isnan(ordered)).sum(axis=1, keepdims=True) - 1
    position = last * np.array(levels)
    below = position.astype(int)
    low, high = (np.take_along_axis(ordered, index, axis=1) for index in (below, np.minimum(below + 1, last)))
    return list((low + (position - below) * (high - low)).T[..., None])
