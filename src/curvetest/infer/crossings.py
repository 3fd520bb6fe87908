"""Where a curve that is known at some positions first reaches a level.

Between them it is taken not to turn. A smoothness prior lets it swing freely there, and swings would cross early.
"""

import numpy as np
from scipy import special
from scipy.interpolate import PchipInterpolator

from curvetest.arrays import Floats

BISECTIONS = 20
ANYWHERE = np.pi / np.sqrt(3)  # the standard deviation of the logit of a uniform share


def first_zeros(u: Floats, curves: Floats, doubt: Floats) -> Floats:
    """Of each row of `curves`, joined by monotone cubics. `doubt`, (curves, steps), moves its logit within a step.

    A curve that has none would reach zero beyond the end that is nearer to it, and gets an infinity of that sign.
    """
    reached = np.sign(curves[:, 1:]) * np.sign(curves[:, :1]) <= 0
    step, rows = reached.argmax(axis=1), np.arange(len(curves))
    cubic, width = PchipInterpolator(u, curves.T).c[:, step, rows], np.diff(u)[step]
    share = np.full(len(curves), 0.5)
    for halving in range(BISECTIONS):
        share += np.where(np.polyval(cubic, share * width) * np.sign(cubic[-1]) > 0, 1, -1) / 2 ** (halving + 2)
    inside = u[step] + width * special.expit(special.logit(share) + doubt[rows, step])
    beyond = np.where(np.abs(curves[:, -1]) <= np.abs(curves[:, 0]), np.inf, -np.inf)
    return np.where(reached.any(axis=1), inside, beyond)


def unresolved(curve: Floats) -> Floats:
    """For each step, the doubt about where in it the curve moves. A jump that is all of its movement could be anywhere.

    The neighbours show the shape of a step that holds less than half.
    """
    moves = np.abs(np.diff(curve))
    return np.asarray(ANYWHERE * np.maximum(2 * moves / (moves.sum() + 1e-300) - 1, 0))


def crossing_interval(u: Floats, curves: Floats, alpha: float, seed: int) -> Floats:
    """Median, low and high of the drawn curves' first zeros. Of one beyond an end, only that end is known."""
    doubt = np.random.default_rng(seed).standard_normal((len(curves), 1)) * unresolved(np.median(curves, axis=0))
    zeros = first_zeros(u, curves, doubt)
    value, low, high = np.quantile(zeros, [0.5, alpha / 2, 1 - alpha / 2], method="inverted_cdf")
    return np.array([value, min(low, u[-1]), max(high, u[0])])


def stabilised_draws(mean: Floats, errors: Floats, bounded: bool) -> Floats:
    """Rates, or `bounded` proportions, with errors of their link carried to the square root or the arcsine.

    The link's error is huge where no event was seen, and taken at face value it would draw many events there.
    """
    if not bounded:
        return np.asarray(mean * np.maximum(1 + errors / 2, 0) ** 2)
    angle = np.arcsin(np.sqrt(mean)) + errors * np.sqrt(mean * (1 - mean)) / 2
    return np.asarray(np.sin(angle.clip(0, np.pi / 2)) ** 2)
