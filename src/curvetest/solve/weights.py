"""What the residuals of a fit say of each row's weight: outliers, a changing spread, and excess variance.

Arrays have shape (series, n), and `weight` is zero where a row takes no part.
"""

import numpy as np

from curvetest.arrays import Bools, Floats, Ints
from curvetest.model.basis import polynomials
from curvetest.model.rows import Rows
from curvetest.model.terms import of_series
from curvetest.solve.cholesky import inverse_root
from curvetest.solve.student import critical_value, normalised

FALSE_OUTLIER_RATE = 0.05  # per series of Gaussian noise, at which a row starts to lose weight
FADING = 1.3  # a row this many times as far out has none left
SCALE_QUANTILE, NORMAL_QUANTILE = 0.85, 1.036  # each side's scale comes from this quantile, so skewed noise stays in
QUANTILE_EFFICIENCY = 0.55  # the degrees of freedom of such a scale, per row
SPREAD_TERMS = 6  # polynomials along which the spread may change
SPREAD_EVIDENCE = 7.0  # the chi-square that a changing spread needs before it counts at all
LEAST_SPREAD = 0.1  # relative to the typical one, so that a run of identical values gets no infinite weight


def quantiles(values: Floats, present: Bools, levels: Floats) -> Floats:
    """Of each series, (series, k), for levels (series or 1, k). NumPy's nanquantile loops over the series."""
    ordered = np.sort(values if present.all() else np.where(present, values, np.inf), axis=1)
    last = present.sum(axis=1, keepdims=True) - 1
    position = last * levels
    below = np.broadcast_to(position.astype(int), (len(values), levels.shape[1]))
    low, high = (np.take_along_axis(ordered, index, axis=1) for index in (below, np.minimum(below + 1, last)))
    return np.asarray(low + (position - below) * (high - low))


def tied_share(y: Floats, present: Bools) -> Floats:
    """The share of the rows at the median, (series, 1), as of the dry days in a record of rain."""
    at_median = (y == quantiles(y, present, np.array([[0.5]]))) & present
    return np.asarray(np.maximum(at_median.sum(axis=1, keepdims=True) - 1, 0) / present.sum(axis=1, keepdims=True))


def outlyingness(
    rows: Rows, values: Floats, fitted: Floats, sd: Floats, present: Bools, tied: Floats, dof: Floats, least: Floats
) -> Floats:
    """How far each value lies from both the fit and its neighbours, in units of the limit that noise rarely passes.

    It is zero inside the limit. Ties say nothing of the scale, which is at least `least`. `dof` is the residuals'.
    """
    residual, count = (values - fitted) / sd, present.sum(axis=1, keepdims=True)
    outer = (1 - SCALE_QUANTILE) * (1 - tied)
    low, middle, high = quantiles(residual, present, np.hstack([outer, 0.5 + 0 * outer, 1 - outer])).T[..., None]
    level = critical_value(FALSE_OUTLIER_RATE / 2 / count, np.maximum(QUANTILE_EFFICIENCY * dof, 1))
    unit = level * np.sqrt(count / np.maximum(dof, 1)) / NORMAL_QUANTILE
    either = np.maximum((high - low) / 2, least * NORMAL_QUANTILE)
    # The longer side's tail is the heavier too, so beyond sampling error its limit grows faster than its scale.
    below, above = (
        unit * either * np.maximum(side / either - count**-0.5, 1) ** 3 for side in (middle - low, high - middle)
    )
    lowest, highest = middle - below, middle + above
    far = np.zeros(residual.shape)
    series, row = np.nonzero(((residual < lowest) | (residual > highest)) & present)
    if len(row):
        distance = residual[series, row] - middle[series, 0]
        limit = np.where(distance > 0, highest[series, 0], lowest[series, 0]) - middle[series, 0]
        apart = (
            _apart(rows, values, present, series, row, np.sign(distance)) / np.broadcast_to(sd, far.shape)[series, row]
        )
        far[series, row] = np.minimum(np.abs(distance), FADING * apart) / np.abs(limit)
    return np.where(far > 1, far, 0)


def outlier_weight(far: Floats) -> Floats:
    return np.asarray(np.clip((FADING - far) / (FADING - 1), 0, 1) ** 2)


def _apart(rows: Rows, values: Floats, present: Bools, series: Ints, row: Ints, sign: Floats) -> Floats:
    """How far these values lie beyond their replicates, and beyond all but one of the four nearest positions.

    So a step, or an excursion of three positions, is the curve.
    """
    some, series = np.unique(series, return_inverse=True)
    values, positions = values[some], rows.positions
    counts = positions.sum(np.broadcast_to(present[some] if len(present) > 1 else present, values.shape) * 1.0)
    sums = positions.sum(values * (present[some] if len(present) > 1 else present))
    own, at = values[series, row], positions.index[row]
    others = counts[series, at] - 1
    beyond_replicates = np.where(others > 0, sign * (own - (sums[series, at] - own) / np.maximum(others, 1)), np.inf)

    occupied = np.flatnonzero(counts)
    place = np.searchsorted(occupied, series * len(positions) + at)[:, None] + [-2, -1, 1, 2]
    neighbour = occupied[np.clip(place, 0, len(occupied) - 1)]
    track = rows.tracks.index[positions.starts]
    valid = (place >= 0) & (place < len(occupied)) & (neighbour // len(positions) == series[:, None])
    valid &= track[neighbour % len(positions)] == track[at, None]
    gaps = sign[:, None] * (own[:, None] - sums.flat[neighbour] / counts.flat[neighbour])
    ordered = np.sort(np.where(valid, gaps, np.inf), axis=1)
    return np.asarray(np.minimum(beyond_replicates, np.where(valid.sum(axis=1) > 2, ordered[:, 1], ordered[:, 0])))


def spread(rows: Rows, residual: Floats, weight: Floats) -> Floats:
    """The relative standard deviation along the axis, which is exactly one until the residuals show that it changes.

    The root of a residual's size is nearly normal, and is regressed on polynomials with a log link. Slow noise is
    larger in some stretches than in others by chance, so it counts for fewer rows, and its innovations must agree.
    """
    columns, count = polynomials(rows.u, SPREAD_TERMS + 1), weight.sum(axis=1, keepdims=True)
    gram = (columns.T @ columns)[None] if len(weight) == weight.min() else (columns.T * weight[:, None]) @ columns
    root = inverse_root(gram, 1e-6 * count.repeat(SPREAD_TERMS + 1, axis=1))
    sizes, series = np.sqrt(np.abs(residual)), np.arange(len(residual))

    def scores(sizes: Floats) -> tuple[Floats, Floats]:
        """Along orthonormal polynomials, and the chi-square of each degree less its price."""
        own, rows_used = of_series(weight, series), of_series(count, series)
        sizes = np.minimum(sizes, 3 * np.vecdot(sizes, own)[:, None] / rows_used)
        sizes = (sizes / (np.vecdot(sizes, own)[:, None] / rows_used + 1e-150) - 1) * own
        score = np.matvec(of_series(root, series), sizes @ columns)[:, 1:]
        explained = np.cumsum(score**2, axis=1) / (np.vecdot(sizes, sizes)[:, None] + 1e-150)
        return score, -np.maximum(rows_used - degree - 3, 0) * np.log1p(-np.minimum(explained, 0.999))

    degree = np.arange(1, SPREAD_TERMS + 1)
    price = 3 * (degree - 1)
    score, evidence = scores(sizes)
    if (series := np.flatnonzero((evidence - price).max(axis=1) > SPREAD_EVIDENCE)).size:
        innovations, carried = rows.innovations(residual[series], of_series(weight, series))
        evidence = (
            np.minimum(evidence[series] * (1 - carried**2) / (1 + carried**2), scores(np.sqrt(np.abs(innovations)))[1])
            - price
        )
        changing = evidence.max(axis=1) > SPREAD_EVIDENCE
        series, evidence = series[changing], evidence[changing]
    if not series.size:
        return np.ones((1, len(rows)))
    # Each term counts by the chance that the degree reaches it, and all are shrunk by the evidence (James and Stein).
    reach = normalised(evidence / 2)[:, ::-1].cumsum(axis=1)[:, ::-1]
    score, basis = score[series], of_series(root, series)[:, 1:]
    for _ in range(2):
        score = (
            score
            + scores(sizes[series] * np.exp(-np.vecmat(score * reach, basis) @ columns.T))[0]
            - score * (1 - reach)
        )
    shrunk = score * reach * (1 - (SPREAD_EVIDENCE / evidence.max(axis=1, keepdims=True)) ** 2)
    result = np.ones(residual.shape)
    result[series] = np.sqrt(
        (np.exp(4 * np.vecmat(shrunk, basis) @ columns.T) + LEAST_SPREAD**2) / (1 + LEAST_SPREAD**2)
    )
    return result


def excess(
    residual: Floats, known: Floats, dispersed: Floats | float, weight: Floats, dof: Floats, start: Floats
) -> Floats:
    """The variance beyond the known one, (series, 1), by Fisher scoring of its Gaussian pseudo-likelihood."""
    squares = residual**2 * weight.sum(axis=1, keepdims=True) / np.maximum(dof, 1) - known
    for _ in range(3):
        leverage = weight * dispersed / (known + start * dispersed) ** 2
        start = np.maximum(np.vecdot(leverage, squares) / ((leverage * dispersed).sum(axis=1) + 1e-300), 0)[:, None]
    return start
