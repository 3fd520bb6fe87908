"""Measurements of which some are only bounds, as below a detection limit: the Tobit likelihood (Tobin 1958)."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
from scipy import special
from scipy.linalg import helmert

from curvetest.arrays import Floats, Ints
from curvetest.model.families import LONGEST_STEP, NEARLY_EMPTY, Family
from curvetest.model.terms import of_series
from curvetest.model.working import Scores, SdError, Weights, Working

PSEUDO_VALUES = 0.1  # measured at the limits, spread over all of them, so that a stretch of bounds has a finite level
PSEUDO_REACH = 10.0  # sds, beyond which they lose their hold on a curve that the measured values lead away
LEAST_SD = 1e-3  # about; y is of order one
FAR = 1e6  # where there is no limit
NO_LIMIT = 30.0  # sds, from which one has no effect
LEAST_SHARE = 0.2  # of its observed information, so that a value measured where none was expected has a bounded step
FEWEST_MEASURED = 3  # values behind an sd. Rows that have fewer borrow the rest from their whole series.
HALF_INFORMED = 0.93  # a row whose mean lies c sds beyond a limit has very nearly Φ(this - c) of the information
SPREAD_DOUBT = 1.0  # the prior sd of the log ratio of two sds: at the ends of x, or in two groups
DIRECTIONS = np.array([[1], [-1]])  # of the lower and the upper limit, in which more is censored


@dataclass(frozen=True, kw_only=True)
class Censored(Family):
    """`side`, (series, n), is -1 where the truth is below y, +1 where it is above, and else zero.

    `limits`, (series, 2, n), are the lower and the upper limit that held for each row, as far as can be told.
    `rough_sd`, (series, 1), is that of the whole series. The mean has `spent` some of the sd's degrees of freedom.
    The log of the sd may change unnoticed along the `drifts`, (k, n), each by a standard normal multiple.
    """

    side: Floats
    limits: Floats
    rough_sd: Floats
    spent: Floats
    drifts: Floats
    linear: ClassVar[bool] = False
    needs_sd: ClassVar[bool] = True

    @classmethod
    def of(cls, x: Floats, y: Floats, side: Floats, group: Ints | None, size: Floats | None) -> "Censored":
        limits = np.empty((len(y), 2, len(x)))
        for rows in [slice(None)] if group is None else (np.flatnonzero(group == code) for code in np.unique(group)):
            limits[..., rows] = [_limits(x[rows], *own) for own in zip(y[:, rows], side[:, rows], strict=True)]
        # Rice's estimate, from successive differences. Stated errors are their own.
        steps = [np.diff(values[(sides == 0) & ~np.isnan(values)]) for values, sides in zip(y, side, strict=True)]
        rough_sd = np.sqrt([[np.mean(own**2) / 2 if size is None and own.any() else 1] for own in steps])
        return cls(size, side=side, limits=limits, rough_sd=rough_sd, spent=np.ones((1, 1)), drifts=_drifts(x, group))

    def series(self, chosen: Ints) -> Self:
        own = {name: of_series(getattr(self, name), chosen) for name in ("side", "limits", "rough_sd", "spent")}
        return replace(super().series(chosen), **own)

    def rows(self, chosen: Ints | slice) -> Self:
        own = {name: getattr(self, name)[..., chosen] for name in ("side", "limits", "drifts")}
        return replace(super().rows(chosen), **own)

    def spending(self, dof: Floats) -> Self:
        return replace(self, spent=dof)

    def linearised(self, y: Floats, predictor: Floats, weights: Weights, bounded: bool = False) -> Working:
        """By Fisher scoring, since weights that depend on the outcome would pass for serial correlation."""
        scores, unit, trust = self.scores(y, predictor, weights), self._unit(predictor, weights), weights.trust
        share, sd, borrowed = scores.of_mean, scores.sd, self._borrowed(trust)
        relevance, step = np.minimum(share / NEARLY_EMPTY, 1), sd * unit * scores.by_mean / share
        # The sd may be wrong in its level, in how far it changes, by no more than about the whole of that change, and
        # by a drift too slight to have been noticed. Among bounds, any of them would pass for a change in the mean.
        changes = np.stack(np.broadcast_arrays(np.log(weights.spread) + 0 * y, *self.drifts), axis=1)
        # They are made orthogonal to the level, or their scores would hold the degrees of freedom that the mean spent.
        telling = trust * scores.of_sd
        changes -= (np.matvec(changes, telling) / (telling.sum(axis=1, keepdims=True) + 1e-300))[..., None]
        shapes = np.concatenate([np.ones(y.shape)[:, None], changes], axis=1)
        prior = np.hstack([2 * (borrowed + PSEUDO_VALUES), np.ones(changes.shape[:2])])
        left = scores.of_sd - scores.shared**2 / share
        error = SdError(
            shapes * (unit * scores.shared / share)[:, None],
            step,
            sd * np.matvec(shapes, trust * scores.by_sd) * (np.arange(shapes.shape[1]) > 0),
            (shapes * telling[:, None]) @ shapes.mT + prior[:, None] * np.eye(shapes.shape[1]),
            (np.vecdot(trust, left) / np.vecdot(trust, 2 * share))[:, None],
        )
        least = np.maximum(self._stated(predictor, weights), sd**2 * borrowed / FEWEST_MEASURED)
        precision = share / relevance / unit**2
        return Working(
            scores.centre + step, precision, trust * relevance, least, weights.spread, weights.present, sd, error
        )

    def sides(self, y: Floats) -> Floats:
        return self.side

    def advance(self, before: Floats, after: Floats, present: Floats) -> Floats:
        return np.clip(after, before - LONGEST_STEP, before + LONGEST_STEP)

    def completed(self, y: Floats, scores: Scores | None, weights: Weights) -> tuple[Floats, Floats | None]:
        """A bound stands as far from the fit as its value would, in the root mean square."""
        assert scores is not None
        distance = np.copysign(np.sqrt(np.maximum(1 + scores.by_sd, 0)), scores.by_mean)
        expected = scores.centre + distance * scores.sd * self._unit(y, weights)
        return np.where(self.side == 0, y, expected), scores.sd

    def scores(self, y: Floats, predictor: Floats, weights: Weights) -> Scores:
        """At the level and the sd that suit this predictor best."""
        bounded, unit, trust = np.abs(self.side), self._unit(predictor, weights), weights.trust
        measured, pseudo = 1 - bounded, bounded * PSEUDO_VALUES / np.maximum(np.vecdot(bounded, trust), 1)[:, None]
        # Far from the curve, pseudo-values would inflate the sd. They bear on it only if measured ones are lacking.
        counted = measured + pseudo * self._borrowed(trust) / FEWEST_MEASURED
        shift, sd = self._best(y - predictor, unit, trust, counted, self._stated(predictor, weights))
        centre = predictor + shift
        distance = (y - centre) / (sd * unit)
        pull, curvature = _derivatives(self.side, distance)
        pull, pseudo = measured * distance + bounded * pull, pseudo / np.maximum((distance / PSEUDO_REACH) ** 2, 1)
        of_mean, shared, of_sd = _information(self._cuts(centre, sd * unit))
        of_mean = np.clip(of_mean, LEAST_SHARE * (measured + bounded * curvature) + pseudo, 1)
        return Scores(centre, sd, pull + pseudo * distance, pull * distance - measured, of_mean, shared, of_sd)

    def unseen_information(self, predictor: Floats, weights: Weights, sd: Floats, doubt: Floats) -> Floats:
        """A mean far beyond a limit has none, but it would have some if it came near, as its doubt allows."""
        unit = self._unit(predictor, weights)
        beyond = self._cuts(predictor, sd * unit, FAR).max(axis=1) - HALF_INFORMED
        averaged = special.ndtr(-beyond / np.hypot(1, doubt / (sd * unit)))
        return np.asarray(np.maximum(averaged - special.ndtr(-beyond), 0) * np.abs(self.side) / unit**2)

    def _cuts(self, mean: Floats, sd: Floats, most: float = NO_LIMIT) -> Floats:
        """How many sds the mean lies beyond each limit, (series, 2, n)."""
        return np.asarray(np.clip((self.limits - mean[:, None]) / sd[:, None] * DIRECTIONS, -most, most))

    def _unit(self, predictor: Floats, weights: Weights) -> Floats:
        """Each row's relative sd."""
        return np.asarray(self.deviate_unit(weights.excess) * weights.spread + 0 * predictor)

    def _stated(self, predictor: Floats, weights: Weights) -> Floats:
        """The least variance, in those units, that stated errors allow."""
        return super().linearised(predictor, predictor, weights).least + np.zeros((len(predictor), 1))

    def _borrowed(self, trust: Floats) -> Floats:
        return np.asarray(np.maximum(FEWEST_MEASURED - np.vecdot(1.0 * (self.side == 0), trust), 0)[:, None])

    def _best(
        self, residual: Floats, unit: Floats, trust: Floats, measured: Floats, least: Floats
    ) -> tuple[Floats, Floats]:
        """The mean and the sd. The log likelihood is concave in mean / sd and 1 / sd (Olsen 1978)."""
        measured, borrowed, most = trust * measured, self._borrowed(trust), (least + 1e-200) ** -0.5
        columns = np.stack([-1 / unit, residual / unit], axis=1)  # a distance in sds is linear in those two
        # Measured values enter by their cross-products, so only the bounds are visited again.
        known, count = (columns * measured[:, None]) @ columns.mT, measured.sum(axis=1, keepdims=True)
        known[:, 1, 1:] += count * LEAST_SD**2 + borrowed * self.rough_sd**2
        side, columns = self.side.take(self._bounds, axis=1), columns.take(self._bounds, axis=2)
        trust = trust.take(self._bounds, axis=1) * np.abs(side)
        weighted = columns * trust[:, None]
        squares = known[:, 1, 1:] + np.vecdot(weighted[:, 1:], columns[:, 1:])
        precision = np.minimum(np.sqrt((count + trust.sum(axis=1, keepdims=True)) / squares), most)
        count = np.maximum(count - self.spent, count / 2) + borrowed
        shift, moving = 0 * precision, np.ones(precision.shape, dtype=bool)
        for _ in range(50):
            place = np.hstack([shift, precision])
            pull, curvature = _derivatives(side, np.vecmat(place, columns))
            by_shift, by_precision = -(np.matvec(known, place) + np.matvec(weighted, pull)).T[..., None]
            (a, b), (_, c) = (known + (weighted * curvature[:, None]) @ columns.mT).transpose(1, 2, 0)[..., None]
            by_precision, c = by_precision + count / precision, c + count / precision**2
            step = np.clip((a * by_precision - b * by_shift) / (a * c - b * b), -precision / 2, most - precision)
            step *= moving
            move = (by_shift - b * step) / a * moving
            shift, precision = shift + move, precision + step
            if not (moving := np.abs(move) + np.abs(step) / precision > 1e-5).any():
                break
        return shift / precision, 1 / precision

    @cached_property
    def _bounds(self) -> Ints:
        """The rows that are a bound in any series."""
        return np.flatnonzero(self.side.any(axis=0))


def _derivatives(side: Floats, distance: Floats) -> tuple[Floats, Floats]:
    """The first, and minus the second, of a bound's log probability in the mean. `distance` is in sds."""
    inside, mills = -side * distance, np.zeros(distance.shape)
    bounds = np.flatnonzero(np.broadcast_to(side != 0, distance.shape))
    mills.ravel()[bounds] = np.sqrt(2 / np.pi) / special.erfcx(np.minimum(inside.take(bounds) / -np.sqrt(2), 1e6))
    return side * mills, np.clip(mills * (mills + inside), 0, 1)


def _drifts(x: Floats, group: Ints | None) -> Floats:
    """A line along x, and contrasts under which every pair of groups differs alike."""
    line = (x - x.min()) / (np.ptp(x) or 1)
    member = np.zeros(len(x), dtype=int) if group is None else np.unique(group, return_inverse=True)[1]
    return np.asarray(SPREAD_DOUBT * np.vstack([line, helmert(member.max() + 1)[:, member] / np.sqrt(2)]))


def _limits(x: Floats, y: Floats, side: Floats) -> Floats:
    """(2, n). A measured row is taken to have had the limits of the bounds that are nearest in x."""
    limits = np.full((2, len(x)), FAR)
    for own, sign in zip(limits, (-1, 1), strict=True):
        if (bound := side == sign).any():
            places, which = np.unique(x[bound], return_inverse=True)
            near = np.interp(x, places, np.bincount(which, sign * y[bound]) / np.bincount(which))
            own[:] = np.where(bound, sign * y, np.fmax(near, sign * y))
        own *= sign
    return limits


def _information(cut: Floats) -> tuple[Floats, Floats, Floats]:
    """The expected one: on the mean in sds, shared, and on the log of the sd.

    Each is the mean product of the scores: z and z² - 1 for a value, and -φ/Φ and -cut φ/Φ for a bound.
    """
    near = cut.max(axis=(0, 2)) > -NO_LIMIT  # most samples have limits on one side only
    cut = cut[:, near]
    density, chance = np.exp(-(cut**2) / 2) / np.sqrt(2 * np.pi), special.ndtr(cut)
    kept = density * (cut + density / chance)
    shared = density + cut * kept
    return (
        1 + (kept - chance).sum(axis=1),
        (shared * DIRECTIONS[near]).sum(axis=1),
        np.maximum(2 + (cut * shared - 2 * chance).sum(axis=1), 0),
    )
