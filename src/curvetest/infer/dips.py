"""Dips and peaks too narrow for a smooth curve, which takes them for a memory in the noise or a wider spread."""

import numpy as np
from scipy import special

from curvetest.arrays import Floats, Ints
from curvetest.infer.levels import Levels
from curvetest.infer.windows import Windows
from curvetest.solve.student import log_sum

DIP_ODDS = 0.1  # the prior odds that a curve has one
DIP_SIZE = 30.0  # its noncentrality
FEWEST_LEVELS, WIDEST = 3, 1 / 8  # of one: fewer levels are outliers, and a larger share of them is the curve's own


def hidden_fall(levels: Levels, windows: Windows, sign: Floats, allowance: Floats) -> Floats:
    """The posterior probability, (series,), of one that goes against the `sign` by more than the `allowance`.

    It is one more account of the residuals: independent noise, and a window with a level of its own.
    """
    posterior, count, width = levels.posterior, levels.value.shape[1], windows.last - windows.first + 1
    narrow = np.flatnonzero((width >= FEWEST_LEVELS) & (width <= WIDEST * count))
    if not narrow.size or levels.sandwich is not None:
        return np.zeros(len(sign))
    residual = sign[:, None] * (levels.value - levels.fitted)
    weight = np.broadcast_to(levels.even_information, residual.shape)
    first, end, reach = windows.first[narrow], windows.last[narrow] + 1, int(WIDEST * count)
    information = _sums(weight, windows.first, windows.last + 1)
    score, squares = _sums(weight * residual, first, end), weight * residual**2
    explained = score**2 / information[:, narrow] * DIP_SIZE / (1 + DIP_SIZE)

    # The noise is as large as in the whole record or, where that is more by its standard error, as around the window.
    low, high, dof = (
        np.maximum(first - reach, 0),
        np.minimum(end + reach, count),
        np.maximum(count - posterior.spent_dof, 1),
    )
    around = (_sums(squares, low, high) - explained) / (high - low + np.sqrt(2 * (high - low)))
    variance = np.maximum((squares.sum(axis=1, keepdims=True) - explained) / dof, around) + 1e-300
    log_factor = dof / 2 * np.log1p(explained / variance / dof) - np.log1p(DIP_SIZE) / 2

    # A dip is a fall from the window before it, and a peak one to the window after.
    other, series = np.asarray(np.where(score > 0, *windows.neighbours[::-1, narrow])), np.arange(len(sign))[:, None]
    heights = sign[:, None] * _sums(weight * levels.value, windows.first, windows.last + 1) / information
    fall = (heights[:, narrow] - heights[series, other]) * np.sign(score) - allowance[:, None]
    error = np.sqrt(variance * (1 / information[:, narrow] + 1 / information[series, other]))
    log_factor += special.log_ndtr(np.where(other < 0, -30, np.maximum(fall / error, -30)))
    plain = (posterior.noise.correlations == 0)[posterior.grid.marginal.noise]
    independent = posterior.grid.hypothesis_weight @ plain + 1e-300
    return np.asarray(special.expit(log_sum(log_factor) + np.log(DIP_ODDS * independent / len(narrow))))


def _sums(values: Floats, first: Ints, end: Ints) -> Floats:
    running = np.zeros((len(values), values.shape[1] + 1))
    values.cumsum(axis=1, out=running[:, 1:])
    return np.asarray(running[:, end] - running[:, first])
