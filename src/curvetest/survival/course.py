"""The posterior of each log hazard ratio over time, by Laplace's approximation."""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtr, ndtri

from curvetest.arrays import Floats
from curvetest.survival.departure import LEAST_DISPERSION, LENT_SUBJECTS, interval_precisions
from curvetest.survival.intervals import by_interval, clock
from curvetest.survival.model import ConstantModel
from curvetest.survival.priors import curve_kernel
from curvetest.survival.residuals import IntervalSums

# The prior's size, as an expected noncentrality, is the likeliest of these. The smallest is a clearly detectable
# change, so that weak data give a wide band and not a flat one.
_SIZES = np.geomspace(16, 1e9, 53)
# Refit until the estimated error of the last step is below this many posterior standard deviations.
_TOLERANCE = 0.25
_MOST_REFITS = 12


@dataclass(frozen=True)
class Course:
    """Each column's log hazard ratio in each interval: a level, plus a departure.

    `level` is (columns,) and `departure` (columns, intervals). `covariance` is the departure's, and `joint` that of
    the sum: (columns, intervals, intervals). `weights` and `weighted` hold each interval's own evidence before
    smoothing: its precision, and its estimate times that precision. `noise` is the covariance of `weighted`.
    """

    level: Floats
    departure: Floats
    covariance: Floats
    joint: Floats
    weights: Floats
    weighted: Floats
    noise: Floats

    @property
    def mean(self) -> Floats:
        return self.level[:, None] + self.departure

    @property
    def spread(self) -> Floats:
        spread: Floats = np.sqrt(self.joint.diagonal(axis1=1, axis2=2))
        return spread

    def sides(self, column: int, alpha: float) -> Floats:
        """1 or -1 in each interval where the curve is credibly above or below its level, and otherwise 0."""
        departure = self.departure[column]
        sides: Floats = np.sign(departure) * (departure**2 > ndtri(alpha / 2) ** 2 * self.covariance[column].diagonal())
        return sides

    def half_widths(self, column: int, alpha: float) -> Floats:
        """Half-widths (intervals,) of a simultaneous band for one curve."""
        covariance = self.joint[column]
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
        contrast = np.where(np.arange(len(weights)) < split, -1 / early, 1 / late)
        return split, float(contrast @ weighted), float(np.sqrt(contrast @ self.noise[column] @ contrast))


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
    course = _step(model.sums, current, prior_root)
    for _ in range(_MOST_REFITS):
        step = course.mean - current
        stretch = abs(step) * model.leverage[:, None]
        if (abs(step) * stretch**2 / 8 < _TOLERANCE * course.spread).all():
            return _with_subjects(course, model, current, prior_root), True
        current = current + step / np.maximum(1, stretch / 2)
        course = _step(_sums_at(model, current), current, prior_root)
    return _with_subjects(course, model, current, prior_root), False


def _sums_at(model: ConstantModel, effects: Floats) -> IntervalSums:
    parts = [residuals.total() for residuals, _ in by_interval(model.risk, model.x, model.intervals, effects)]
    return IntervalSums(
        *(np.concatenate([getattr(part, name) for part in parts]) for name in ("score", "information", "scatter"))
    )


def _step(sums: IntervalSums, current: Floats, prior_root: Floats) -> Course:
    """One Newton step for each column, with the others free."""
    purge = _purge(sums)
    weights = np.maximum(((purge @ sums.variance(1 / 2)) * purge).sum(axis=2).T, 1e-14)
    weighted = (purge @ sums.score[..., None])[..., 0].T + weights * current
    return _smooth(weights, weighted, prior_root)


def _smooth(weights: Floats, weighted: Floats, prior_root: Floats) -> Course:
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
    covariance, noise = scaled @ basis.mT, weights[..., None] * np.eye(weights.shape[1])
    joint = covariance + 1 / total[:, None, None]
    return Course(level, (scaled * scores).sum(axis=2), covariance, joint, weights, weighted, noise)


def _purge(sums: IntervalSums) -> Floats:
    """What takes from each column's score, in each interval, its regression on the others."""
    precisions = interval_precisions(sums.information)
    purge: Floats = precisions / precisions.diagonal(axis1=1, axis2=2)[..., None]
    return purge


def _with_subjects(course: Course, model: ConstantModel, effects: Floats, prior_root: Floats) -> Course:
    """The curves with the subjects' scatter in place of the model's.

    A posterior covariance S is also the smoother that turns `weighted` into the mean. Of S, the part S·noise·S is
    sampling error, which is replaced. The rest stands for the bias of smoothing, and stays.
    """
    if model.subjects is None:
        return course
    scores = model.subjects.scores(model.risk, model.x, model.intervals, effects)
    parts = (_purge(model.sums) @ scores.transpose(1, 2, 0)).swapaxes(0, 1)
    scatter = parts @ parts.mT
    # Smooth again at the subjects' dispersion, or the curve would follow noise that the model takes for evidence.
    seen, modelled = ((course.covariance * part).sum(axis=(1, 2)) for part in (scatter, course.noise))
    dispersion = np.maximum(seen / np.maximum(modelled, 1e-300), LEAST_DISPERSION)[:, None]
    course = _smooth(course.weights / dispersion, course.weighted / dispersion, prior_root)
    # As in the test, the model counts as some more subjects.
    noise = scatter / dispersion[..., None] ** 2 + course.noise * (LENT_SUBJECTS / model.dof)[:, None, None]
    covariance, joint = (part + part @ (noise - course.noise) @ part for part in (course.covariance, course.joint))
    return replace(course, covariance=covariance, joint=joint, noise=noise)
