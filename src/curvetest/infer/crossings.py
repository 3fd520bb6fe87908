"""Where curves first reach a level."""

import numpy as np

from curvetest.arrays import Floats


def first_zeros(x: Floats, curves: Floats) -> Floats:
    """Of each row of `curves`, by linear interpolation.

    One that has none would reach zero beyond the end that is nearer to it, and gets an infinity of that sign.
    """
    reached = np.sign(curves[:, 1:]) * np.sign(curves[:, :1]) <= 0
    step, rows = reached.argmax(axis=1), np.arange(len(curves))
    before, after = np.abs(curves[rows, step]), np.abs(curves[rows, step + 1])
    inside = x[step] + np.diff(x)[step] * before / np.maximum(before + after, np.finfo(float).tiny)
    beyond = np.where(np.abs(curves[:, -1]) <= np.abs(curves[:, 0]), np.inf, -np.inf)
    return np.where(reached.any(axis=1), inside, beyond)


def crossing_interval(x: Floats, curves: Floats, alpha: float) -> Floats:
    """Median, low and high of the drawn curves' first zeros. Of one beyond an end, only that end is known."""
    value, low, high = np.quantile(first_zeros(x, curves), [0.5, alpha / 2, 1 - alpha / 2], method="inverted_cdf")
    return np.array([value, min(low, x[-1]), max(high, x[0])])
