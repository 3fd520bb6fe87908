"""Where a curve that is known at some positions first reaches a level.

Between them it is taken not to turn. A smoothness prior lets it swing freely there, and swings would cross early.
"""

import numpy as np
import scipy
from scipy import special

from curvetest.arrays import Floats

BISECTIONS = 20
# The standard deviation of the logit of a crossing's place in a step whose shape is unknown. It exceeds a uniform
# share's, 1.8, since the tail of a steep rise keeps close to one end.
ANYWHERE = 3.0
ABRUPT = 4.0  # the ratio of neighbouring slopes from which a step's shape starts to be in doubt


def first_zeros(u: Floats, curves: Floats, doubt: Floats) -> Floats:
    """Of each row of `curves`, joined by monotone cubics. `doubt`, (curves, steps), moves its logit within a step.

    A curve that has none would reach zero beyond the end that is nearer to it, and gets an infinity of that sign.
    """
    reached = np.sign(curves[:, 1:]) * np.sign(curves[:, :1]) <= 0
    step, rows = reached.argmax(axis=1), np.arange(len(curves))
    cubic, width = scipy.interpolate.PchipInterpolator(u, curves.T).c[:, step, rows], np.diff(u)[step]
    share = np.full(len(curves), 0.5)
    for halving in range(BISECTIONS):
        share += np.where(np.polyval(cubic, share * width) * np.sign(cubic[-1]) > 0, 1, -1) / 2 ** (halving + 2)
    inside = u[step] + width * special.expit(special.logit(share) + doubt[rows, step])
    beyond = np.where(np.abs(curves[:, -1]) <= np.abs(curves[:, 0]), np.inf, -np.inf)
    return np.where(reached.any(axis=1), inside, beyond)


def unresolved(u: Floats, curves: Floats) -> tuple[Floats, Floats]:
    """For each step, from zero to one: the doubt whether the curve's move began late, and whether it ended early.

    A neighbouring step that is nearly as steep shows the shape. Beside a flat one nothing does, which matters where
    one of the three steps holds much of all the movement.
    """
    moves = np.abs(np.diff(curves))
    slopes = moves / np.diff(u) + 1e-300
    weight = np.minimum(2 * np.maximum(moves, np.maximum(*_beside(moves))) / (moves.sum(-1, keepdims=True) + 1e-300), 1)
    late, early = (weight * np.maximum(1 - ABRUPT * other / slopes, 0) for other in _beside(slopes))
    return late, early


def _beside(steps: Floats) -> tuple[Floats, Floats]:
    """The steps before and after each. An outermost one stands in for the neighbour that it lacks."""
    padded = np.concatenate([steps[..., :1], steps, steps[..., -1:]], axis=-1)
    return padded[..., :-2], padded[..., 2:]


def crossing_interval(u: Floats, curves: Floats, alpha: float, seed: int) -> Floats:
    """Median, low and high of the drawn curves' first zeros. Of one beyond an end, only that end is known."""
    moved = ANYWHERE * np.random.default_rng(seed).standard_normal((len(curves), 1))
    zeros = first_zeros(u, curves, moved * np.where(moved > 0, *unresolved(u, curves)))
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
