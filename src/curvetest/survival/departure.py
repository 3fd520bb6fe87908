"""The score, and its variance, for the change of one term's effect over the intervals of follow-up."""

from dataclasses import dataclass

import numpy as np

from curvetest.arrays import Floats
from curvetest.survival.intervals import clock
from curvetest.survival.priors import departure_shapes
from curvetest.survival.residuals import IntervalSums

# With a third of the variance taken from the residuals themselves, the standardised score has no skewness to first
# order, like the root of a likelihood ratio. That holds the error rate with small arms and skewed covariates.
SCATTER_SHARE = 1 / 3
# A little of the average information, lent to each interval so that it can be inverted.
_RIDGE = 1e-7


@dataclass(frozen=True)
class Departure:
    """A score (d,) with its null variance and prior shapes (d, d); d is intervals times the term's columns."""

    score: Floats
    variance: Floats
    shapes: list[Floats]


def with_others_constant(sums: IntervalSums, term: slice) -> Departure:
    return _departure(sums.score, sums.variance(SCATTER_SHARE), term)


def with_others_free(sums: IntervalSums, term: slice) -> Departure:
    """Only what no change in another term's effect could mimic."""
    rows = interval_precisions(sums.information)[:, term]
    purge = np.linalg.solve(rows[:, :, term], rows)
    score = (purge @ sums.score[..., None])[..., 0]
    return _departure(score, purge @ sums.variance(SCATTER_SHARE) @ purge.mT, slice(None))


def interval_precisions(information: Floats) -> Floats:
    ridge = _RIDGE * information.mean(axis=0) + 1e-13 * np.eye(information.shape[1])
    inverses: Floats = np.linalg.inv(information + ridge)
    return inverses


def _departure(score: Floats, variance: Floats, term: slice) -> Departure:
    """Project the constant effects of all columns out of the term's scores."""
    own = variance[:, term, term]
    count, width, _ = own.shape
    size = count * width
    total = variance.sum(axis=0) + 1e-13 * np.eye(score.shape[1])
    cross = variance[:, term].reshape(size, -1)
    regression = np.linalg.solve(total, cross.T).T
    separate = np.zeros((count, width, count, width))
    separate[np.arange(count), :, np.arange(count)] = own
    remaining = separate.reshape(size, size) - regression @ cross.T
    # Where the constants explain everything, what is left is rounding error.
    informed = remaining.diagonal() > 1e-8 * np.tile(total[term, term].diagonal(), count) + 1e-11

    # Levels vary in proportion to their uncertainty, which makes the prior the same for any reference level.
    levels = np.linalg.inv(total[term, term])
    shapes = departure_shapes(clock((own * levels).sum(axis=(1, 2))))
    priors = [(shape[:, None, :, None] * levels[:, None]).reshape(size, size) for shape in shapes]
    projected = score[:, term].ravel() - regression @ score.sum(axis=0)
    return Departure(projected, remaining * np.outer(informed, informed), priors)
