"""The posterior of each log hazard ratio over time, by Laplace's approximation."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from curvetest.arrays import Floats
from curvetest.survival.departure import interval_precisions
from curvetest.survival.intervals import clock
from curvetest.survival.model import ConstantModel
from curvetest.survival.priors import curve_kernel
from curvetest.survival.residuals import IntervalSums, Residuals

# The prior's size, as an expected noncentrality, is the likeliest of these. The smallest is a clearly detectable
# change, so that weak data give a wide band and not a flat one.
_SIZES = np.geomspace(16, 1e9, 53)
# Refit until the estimated error of the last step is below this many posterior standard deviations.
_TOLERANCE = 0.25
_MOST_REFITS = 12


@dataclass(frozen=True)
class Course:
    """Each column's log hazard ratio in each interval: a level, plus a departure that is independent of it.

    `level` and `level_variance` are (columns,), `departure` (columns, intervals) and `covariance` (columns, intervals,
    intervals). `weights` and `weighted` hold each interval's own evidence before smoothing: its precision, and its
    estimate times that precision.
    """

    level: Floats
    level_variance: Floats
    departure: Floats
    covariance: Floats
    weights: Floats
    weighted: Floats

    @property
    def mean(self) -> Floats:
        return self.level[:, None] + self.departure

    @property
    def spread(self) -> Floats:
        spread: Floats = np.sqrt(self.level_variance[:, None] + self.covariance.diagonal(axis1=1, axis2=2))
        return spread

    def sides(self, column: int, alpha: float) -> Floats:
        """1 or -1 in each interval where the curve is credibly above or below its level, and otherwise 0."""
        departure = self.departure[column]
        sides: Floats = np.sign(departure) * (departure**2 > ndtri(alpha / 2) ** 2 * self.covariance[column].diagonal())
        return sides

    def half_widths(self, column: int, alpha: float) -> Floats:
        """Half-widths (intervals,) of a simultaneous band for one curve."""
        covariance = self.covariance[column] + self.level_variance[column]
        spread = np.sqrt(covariance.diagonal())
        length = np.arccos(np.clip(covariance.diagonal(1) / (spread[1:] * spread[:-1]), -1, 1)).sum()
        # Rice's formula bounds the chance of leaving the band by the expected number of crossings.
        critical = -float(ndtri(alpha / 2))
        for _ in range(4):
            tail = 2 * ndtr(-critical) + length / math.pi * math.exp(-(critical**2) / 2)
            critical = math.sqrt(max(critical**2 + 2 * math.log(tail / alpha), 0))
        widths: Floats = critical * spread
        return widths

    def late_against_early(self, column: int) -> tuple[int, float, float] | None:
        """The interval that starts the second half of the information, and the unsmoothed change with its error."""
        weights, weighted = self.weights[column], self.weighted[column]
        before = weights.cumsum()[:-1] / weights.sum()
        split = 1 + int(np.argmin(abs(before - 0.5 + 1e-6)))
        early, late = weights[:split].sum(), weights[split:].sum()
        if min(early, late) < 1e-4 * (early + late):
            return None
        change = weighted[split:].sum() / late - weighted[:split].sum() / early
        return split, float(change), float(np.sqrt(1 / early + 1 / late))


def fit_course(model: ConstantModel) -> tuple[Course, bool]:
    """Newton's method from the constant effects. Also says whether it converged.

    Half of each step's curvature comes from the residuals, which makes it right to second order. So one step is enough
    unless the effect changes greatly and is measured precisely.
    """
    current = np.repeat(model.beta[:, None], len(model.intervals), axis=1)
    # Where one arm has nearly run out, much time passes for little information. Counting events too leaves it room.
    events = np.bincount(model.intervals.of_block, model.risk.sizes).astype(float)
    times = (clock(model.sums.information.diagonal(axis1=1, axis2=2).T) + clock(events)) / 2
    prior_root = np.linalg.cholesky(curve_kernel(times))
    course = _smooth(model.sums, current, prior_root)
    for _ in range(_MOST_REFITS):
        step = course.mean - current
        stretch = abs(step) * model.leverage[:, None]
        if (abs(step) * stretch**2 / 8 < _TOLERANCE * course.spread).all():
            return course, True
        current = current + step / np.maximum(1, stretch / 2)
        course = _smooth(_sums_at(model, current), current, prior_root)
    return course, False


def _sums_at(model: ConstantModel, effects: Floats) -> IntervalSums:
    parts = []
    for interval, beta in enumerate(effects.T):
        during, rows = model.risk.during(model.intervals.of_block == interval)
        parts.append(Residuals(during, model.x[:, rows], beta).sums(np.zeros(len(during.sizes), dtype=int), 1))
    return IntervalSums(
        *(np.concatenate([getattr(part, name) for part in parts]) for name in ("score", "information", "scatter"))
    )


def _smooth(sums: IntervalSums, current: Floats, prior_root: Floats) -> Course:
    """One Newton step for each column, with the others free."""
    precisions = interval_precisions(sums.information)
    purge = precisions / precisions.diagonal(axis1=1, axis2=2)[..., None]
    weights = np.maximum(((purge @ sums.variance(1 / 2)) * purge).sum(axis=2).T, 1e-14)
    weighted = (purge @ sums.score[..., None])[..., 0].T + weights * current
    total = weights.sum(axis=1)

    basis = prior_root - (weights / total[:, None])[:, None] @ prior_root
    strengths, axes = np.linalg.eigh(basis.mT @ (weights[..., None] * basis))
    strengths, basis = np.maximum(strengths, 0), basis @ axes
    scores = weighted[:, None] @ basis
    sizes = (_SIZES / total[:, None])[..., None]
    variances = sizes / (1 + sizes * strengths[:, None])  # (columns, sizes, directions)
    evidence = (scores**2 * variances - np.log1p(sizes * strengths[:, None])).sum(axis=2)
    scaled = basis * variances[np.arange(len(total)), evidence.argmax(axis=1)][:, None]
    level = weighted.sum(axis=1) / total
    return Course(level, 1 / total, (scaled * scores).sum(axis=2), scaled @ basis.mT, weights, weighted)
