"""The posterior of each log hazard ratio over time, by Laplace's approximation."""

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

    def half_widths(self, alpha: float, *, with_level: bool) -> Floats:
        """Half-widths (columns, intervals) of simultaneous bands, for the whole curve or for the departure alone."""
        covariance = self.covariance + with_level * self.level_variance[:, None, None]
        spread = np.sqrt(covariance.diagonal(axis1=1, axis2=2) + 1e-300)
        neighbours = covariance.diagonal(1, axis1=1, axis2=2) / (spread[:, 1:] * spread[:, :-1])
        length = np.arccos(np.clip(neighbours, -1, 1)).sum(axis=1)
        # Rice's formula bounds the chance of leaving the band by the expected number of crossings.
        critical = np.full(len(length), -ndtri(alpha / 2))
        for _ in range(4):
            tail = 2 * ndtr(-critical) + length / np.pi * np.exp(-(critical**2) / 2)
            critical = np.sqrt(np.maximum(critical**2 + 2 * np.log(tail / alpha), 0))
        widths: Floats = critical[:, None] * spread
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
    course = _smooth(model.sums, current, None)
    information = course.weights
    for _ in range(_MOST_REFITS):
        step = course.mean - current
        stretch = abs(step) * model.leverage[:, None]
        if (abs(step) * stretch**2 / 8 < _TOLERANCE * course.spread).all():
            return course, True
        current = current + step / np.maximum(1, stretch / 2)
        course = _smooth(_sums_at(model, current), current, information)
    return course, False


def _sums_at(model: ConstantModel, effects: Floats) -> IntervalSums:
    parts = []
    for interval, beta in enumerate(effects.T):
        during, rows = model.risk.during(model.intervals.of_block == interval)
        parts.append(Residuals(during, model.x[:, rows], beta).sums(np.zeros(len(during.sizes), dtype=int), 1))
    return IntervalSums(
        *(np.concatenate([getattr(part, name) for part in parts]) for name in ("score", "information", "scatter"))
    )


def _smooth(sums: IntervalSums, current: Floats, information: Floats | None) -> Course:
    """One Newton step for each column, with the others free. The prior is laid out on `information`, if given."""
    precisions = interval_precisions(sums.information)
    purge = precisions / precisions.diagonal(axis1=1, axis2=2)[..., None]
    weights = np.maximum(((purge @ sums.variance(1 / 2)) * purge).sum(axis=2).T, 1e-14)
    weighted = (purge @ sums.score[..., None])[..., 0].T + weights * current
    total = weights.sum(axis=1)

    basis = np.linalg.cholesky(curve_kernel(clock(weights if information is None else information)))
    basis -= (weights / total[:, None])[:, None] @ basis
    strengths, axes = np.linalg.eigh(basis.mT @ (weights[..., None] * basis))
    strengths, basis = np.maximum(strengths, 0), basis @ axes
    scores = weighted[:, None] @ basis
    sizes = (_SIZES / total[:, None])[..., None]
    variances = sizes / (1 + sizes * strengths[:, None])  # (columns, sizes, directions)
    evidence = (scores**2 * variances - np.log1p(sizes * strengths[:, None])).sum(axis=2)
    scaled = basis * variances[np.arange(len(total)), evidence.argmax(axis=1)][:, None]
    level = weighted.sum(axis=1) / total
    return Course(level, 1 / total, (scaled * scores).sum(axis=2), scaled @ basis.mT, weights, weighted)
