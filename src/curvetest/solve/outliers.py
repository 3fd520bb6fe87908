"""Which rows lie too far from both the fit and their neighbours to keep their weight. Arrays are (series, n)."""

import numpy as np
from scipy import special

from curvetest.arrays import CACHED_VALUES, Bools, Floats, Ints
from curvetest.model.rows import MOST_CELLS, Rows
from curvetest.model.terms import of_series
from curvetest.solve.student import critical_value

FALSE_OUTLIER_RATE = 0.05  # per series of Gaussian noise, at which a row starts to lose weight
TOWERING = 15.0  # times the range of its neighbours, from which an end of the curve starts out as an outlier
FADING = 1.3  # a row this many times as far out has none left
# Each side's scale comes from this quantile, and is worth so many degrees of freedom per row.
SCALE_QUANTILE, QUANTILE_EFFICIENCY = 0.85, 0.55


def quantiles(values: Floats, present: Bools, levels: Floats) -> Floats:
    """Of each series, (series, k), for levels (series or 1, k). NumPy's nanquantile loops over the series."""
    ordered = values.copy() if (complete := present.all()) else np.where(present, values, np.inf)
    last = np.full((1, 1), values.shape[1] - 1) if complete else present.sum(axis=1, keepdims=True) - 1
    position = last * levels
    below, series = position.astype(int), np.arange(len(values))[:, None]
    if len(values) == 1 and values.size > CACHED_VALUES:
        _select(ordered[0], below[0])
    else:
        ordered.sort(axis=1)
    low, high = ordered[series, below], ordered[series, np.minimum(below + 1, last)]
    return np.asarray(low + (position - below) * (high - low))


def _select(values: Floats, ranks: Ints) -> None:
    """Put these ranks and the next ones in their places. NumPy's partition is fast only for one at a time."""
    done = 0
    for rank in np.unique(np.minimum(np.r_[ranks, ranks + 1], len(values) - 1)).tolist():
        if rank > done:
            values[done:].partition(rank - done)
        else:
            least = rank + values[rank:].argmin()
            values[[rank, least]] = values[[least, rank]]
        done = rank + 1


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
    unit = level * np.sqrt(count / np.maximum(dof, 1)) / special.ndtri(SCALE_QUANTILE)
    either = np.maximum((high - low) / 2, least * special.ndtri(SCALE_QUANTILE))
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


def towering_ends(rows: Rows, values: Floats, present: Bools) -> Bools:
    """First and last rows that dwarf all that the next few do. A free curve would bend to them, and hide them."""
    towering, near = np.zeros(values.shape, dtype=bool), np.arange(1, 6)
    if rows.subject is not None or len(rows.tracks) > 1:
        return towering[:1]
    if len(rows.positions) == len(rows) > len(near) and present.all():
        # The step from the second row to the third is within their range, which settles most series at once.
        steps = np.abs(values[:, [0, 1, -1, -2]] - values[:, [1, 2, -2, -3]])
        if (steps[:, ::2] <= (TOWERING - 1) * steps[:, 1::2]).all():
            return towering[:1]
    if len(rows.positions) > 2 * MOST_CELLS:  # the middle has no say
        ends = np.r_[: rows.positions.starts[MOST_CELLS], rows.positions.starts[-MOST_CELLS] : len(rows)]
        towering[:, ends] = towering_ends(rows.take(ends), values[:, ends], present[:, ends])
    elif len(rows.positions) > 2 * len(near):
        counts = np.broadcast_to(rows.positions.sum(1.0 * present), (len(values), len(rows.positions)))
        means, series = rows.positions.mean(values, 1.0 * present), np.arange(len(values))[:, None]
        seen, last = np.argsort(counts == 0, axis=1, kind="stable"), (counts > 0).sum(axis=1, keepdims=True) - 1
        for places in (seen[:, : len(near) + 1], seen[series, last - np.r_[0, near]]):
            end, others = places[:, :1], means[series, places[:, 1:]]
            reach = np.ptp(others, axis=1, keepdims=True)
            apart = np.abs(means[series, end] - others.mean(axis=1, keepdims=True)) > TOWERING * reach
            if (apart := apart & (reach > 0) & (counts[series, end] == 1) & (last >= 2 * len(near))).any():
                towering |= apart & (rows.positions.index == end) & present
    return towering if towering.any() else towering[:1]


def outlier_weight(far: Floats) -> Floats:
    return np.asarray(np.clip((FADING - far) / (FADING - 1), 0, 1) ** 2)


def _apart(rows: Rows, values: Floats, present: Bools, series: Ints, row: Ints, sign: Floats) -> Floats:
    """How far these values lie beyond their replicates, and beyond all but one of the four nearest positions.

    So a step, or an excursion of three positions, is the curve.
    """
    some, series = np.unique(series, return_inverse=True)
    values, positions = values[some], rows.positions
    counts = positions.sum(np.broadcast_to(of_series(present, some), values.shape) * 1.0)
    sums = positions.sum(values * (of_series(present, some)))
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
