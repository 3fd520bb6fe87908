"""The score, and its variance, for the change of one term's effect over the intervals of follow-up."""

from dataclasses import dataclass

import numpy as np

from curvetest.arrays import Floats
from curvetest.survival.intervals import clock
from curvetest.survival.priors import SHAPE_VARIANCES, departure_basis
from curvetest.survival.residuals import IntervalSums

# With a third of the variance taken from the residuals themselves, the standardised score has no skewness to first
# order, like the root of a likelihood ratio. That holds the error rate with small arms and skewed covariates.
SCATTER_SHARE = 1 / 3
# A little of the average information, lent to each interval so that it can be inverted.
_RIDGE = 1e-7


@dataclass(frozen=True)
class Departure:
    """A score (d,) with its null variance and priors (shapes, d, d); d is functions times the term's columns."""

    score: Floats
    variance: Floats
    shapes: Floats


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
    """Sum the term's scores against the basis, and project out the constant effects of all columns."""
    own = variance[:, term, term]
    total = variance.sum(axis=0) + 1e-13 * np.eye(score.shape[1])
    # Levels vary in proportion to their uncertainty, which makes the prior the same for any reference level.
    levels = np.linalg.inv(total[term, term])
    information = (own * levels).sum(axis=(1, 2))
    basis = departure_basis(clock(information))
    size = basis.shape[1] * len(levels)

    cross = np.einsum("kf,kac->fac", basis, variance[:, term]).reshape(size, -1)
    regression = np.linalg.solve(total, cross.T).T
    whole = np.einsum("kfg,kab->fagb", basis[:, :, None] * basis[:, None], own).reshape(size, size)
    remaining = whole - regression @ cross.T
    # Where the constants explain everything, what is left is rounding error.
    informed = remaining.diagonal() > 1e-8 * whole.diagonal() + 1e-11
    projected = (basis.T @ score[:, term]).ravel() - regression @ score.sum(axis=0)
    priors = np.einsum("sf,fg,ab->sfagb", SHAPE_VARIANCES, np.eye(basis.shape[1]), levels).reshape(-1, size, size)
    return Departure(projected, remaining * informed * informed[:, None], priors)
