"""The score, and its variance, for a departure of one term's effect from the null over the intervals of follow-up."""

from dataclasses import dataclass

import numpy as np

from curvetest.arrays import Floats
from curvetest.survival.intervals import clock
from curvetest.survival.priors import ANY_CHANGE, ANY_EFFECT, Mixture
from curvetest.survival.residuals import IntervalSums

# With a third of the variance taken from the residuals themselves, the standardised score has no skewness to first
# order, like the root of a likelihood ratio. That holds the error rate with small arms and skewed covariates.
SCATTER_SHARE = 1 / 3
# A little of the average information, lent to each interval so that it can be inverted.
_RIDGE = 1e-7
# Few subjects may by chance show little scatter, so the model counts as this many more (after Morel et al. 2003).
# It is the fewest that hold the error rate for a small arm with skewed counts of events.
LENT_SUBJECTS = 4.0
# Pairs that agree exactly leave a score and a scatter of rounding error.
LEAST_DISPERSION = 1e-3


@dataclass(frozen=True)
class Departure:
    """A score (d,) with its null variance and priors (shapes, d, d); d is functions times the term's columns."""

    score: Floats
    variance: Floats
    shapes: Floats
    weights: tuple[float, ...]


def with_others_constant(sums: IntervalSums, term: slice) -> Departure:
    """For a change in the term's effect."""
    return _departure(sums, term, ANY_CHANGE, constants_fitted=True)


def with_others_free(sums: IntervalSums, term: slice) -> Departure:
    """Only what no change in another term's effect could mimic."""
    return _departure(_purged(sums, term), slice(None), ANY_CHANGE, constants_fitted=True)


def from_no_effect(sums: IntervalSums, term: slice) -> Departure:
    """For any effect of a term that is not in the model. The others' effects are free to change."""
    return _departure(_purged(sums, term), slice(None), ANY_EFFECT, constants_fitted=False)


def interval_precisions(information: Floats) -> Floats:
    ridge = _RIDGE * information.mean(axis=0) + 1e-13 * np.eye(information.shape[1])
    inverses: Floats = np.linalg.inv(information + ridge)
    return inverses


def _purged(sums: IntervalSums, term: slice) -> IntervalSums:
    """The term's columns alone, less their regression in each interval on the other columns."""
    rows = interval_precisions(sums.information)[:, term]
    purge = np.linalg.solve(rows[:, :, term], rows)
    return IntervalSums(
        np.matvec(purge, sums.score),
        purge @ sums.information @ purge.mT,
        purge @ sums.scatter @ purge.mT,
        None if sums.by_subject is None else (sums.by_subject.swapaxes(0, 1) @ purge.mT).swapaxes(0, 1),
        None if sums.effective is None else sums.effective[term],
    )


def _departure(sums: IntervalSums, term: slice, mixture: Mixture, *, constants_fitted: bool) -> Departure:
    """Sum the term's scores against the basis, and project out the constant effects of all columns if fitted."""
    variance = sums.variance(SCATTER_SHARE)
    own = variance[:, term, term]
    total = variance.sum(axis=0) + 1e-13 * np.eye(variance.shape[1])
    # Levels vary in proportion to their uncertainty, which makes the prior the same for any reference level.
    levels = np.linalg.inv(total[term, term])
    # An interval's own scatter must not move it along the clock. Otherwise a rare arm's events choose their own
    # weights, and the last of them always falls at the end, which biases the score.
    accrued, expected = ((part * levels).sum(axis=(1, 2)) for part in (own, sums.information[:, term, term]))
    basis = mixture.basis(clock(accrued, expected))
    size = basis.shape[1] * len(levels)

    cross = np.einsum("kf,kac->fac", basis, variance[:, term]).reshape(size, -1)
    regression = np.linalg.solve(total, cross.T).T * constants_fitted

    def projected(score: Floats) -> Floats:
        summed = (basis.T @ score[..., term]).reshape(*score.shape[:-2], size)
        return np.asarray(summed - score.sum(axis=-2) @ regression.T)

    whole = np.einsum("kfg,kab->fagb", basis[:, :, None] * basis[:, None], own).reshape(size, size)
    remaining = whole - regression @ cross.T
    # Where the constants explain everything, what is left is rounding error.
    informed = remaining.diagonal() > 1e-8 * whole.diagonal() + 1e-11
    priors = np.einsum("sf,fg,ab->sfagb", mixture.variances, np.eye(basis.shape[1]), levels).reshape(-1, size, size)
    if sums.by_subject is not None and sums.effective is not None and informed.any():
        remaining = _sandwich(projected(sums.by_subject), remaining, priors.sum(axis=0), sums.effective[term][0])
    return Departure(projected(sums.score), remaining * informed * informed[:, None], priors, mixture.weights)


def _sandwich(parts: Floats, modelled: Floats, prior: Floats, subjects: float) -> Floats:
    """The variance of a score from the subjects' parts of it, (subjects, d), taken about the null's mean of zero.

    The model's variance is lent at the size of the subjects' own, as the prior weighs both.
    """
    scatter = parts.T @ parts
    dispersion = max(float(np.vdot(prior, scatter) / np.vdot(prior, modelled)), LEAST_DISPERSION)
    variance: Floats = scatter + modelled * (LENT_SUBJECTS / subjects * dispersion)
    return variance
