"""Measurements of which some are only bounds, as below a detection limit: the Tobit likelihood (Tobin 1958)."""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np
from scipy import special

from curvetest.arrays import Floats, Ints
from curvetest.model.families import NEARLY_EMPTY, Family
from curvetest.model.terms import of_series
from curvetest.model.working import Weights, Working

PSEUDO_VALUES = 0.1  # measured at the limits, spread over all of them, so that a stretch of bounds has a finite level
LEAST_SD = 1e-3  # about; y is of order one
FAR = 1e6  # where there is no limit
LEAST_SHARE = 0.2  # of its observed information, so that a value measured where none was expected has a bounded step


@dataclass(frozen=True, kw_only=True)
class Censored(Family):
    """`side`, (series, n), is -1 where the truth is below y, +1 where it is above, and else zero.

    `limits`, (series, 2, n), are the lower and the upper limit that held for each row, as far as can be told.
    """

    side: Floats
    limits: Floats
    linear: ClassVar[bool] = False
    needs_sd: ClassVar[bool] = True

    @classmethod
    def of(cls, x: Floats, y: Floats, side: Floats) -> "Censored":
        """A measured row is taken to have had the limits of the bounds that are nearest in x."""
        limits = np.full((len(y), 2, len(x)), FAR)
        for series, (values, sides) in enumerate(zip(y, side, strict=True)):
            for own, sign in zip(limits[series], (-1, 1), strict=True):
                if (bound := sides == sign).any():
                    places, which = np.unique(x[bound], return_inverse=True)
                    near = np.interp(x, places, np.bincount(which, sign * values[bound]) / np.bincount(which))
                    own[:] = np.where(bound, sign * values, np.fmax(near, sign * values))
                own *= sign
        return cls(side=side, limits=limits)

    def series(self, chosen: Ints) -> Self:
        return replace(self, side=of_series(self.side, chosen), limits=of_series(self.limits, chosen))

    def rows(self, chosen: Ints | slice) -> Self:
        return replace(self, side=self.side[:, chosen], limits=self.limits[..., chosen])

    def linearised(self, y: Floats, predictor: Floats, weights: Weights, bounded: bool = False) -> Working:
        response, share, sd = self._scoring(y, predictor, weights.trust)
        relevance = np.minimum(share / NEARLY_EMPTY, 1)
        precision = share / relevance / weights.spread**2
        return Working(response, precision, weights.trust * relevance, 0 * sd, weights.spread, weights.present, sd)

    def completed(self, y: Floats, predictor: Floats, weights: Weights) -> tuple[Floats, Floats | None]:
        response, share, sd = self._scoring(y, predictor, weights.trust)
        return predictor + (response - predictor) * share, sd

    def _scoring(self, y: Floats, predictor: Floats, weight: Floats) -> tuple[Floats, Floats, Floats]:
        """The working response of Fisher scoring, its share of a measurement's information, and the noise's sd.

        They are taken at the level and the sd that suit this predictor best. The share is the expected one, since
        weights that depend on the outcome would pass for serial correlation.
        """
        bounded, residual = np.abs(self.side), y - predictor
        measured = 1 - bounded * (1 - PSEUDO_VALUES / np.maximum(np.vecdot(bounded, weight), 1)[:, None])
        shift, precision = self._best(residual, weight * measured, weight * bounded)
        distance, centre = precision * residual - shift, predictor + shift / precision
        pull, curvature = self._derivatives(distance)
        cut = np.clip((self.limits - centre[:, None]) * precision[..., None] * [[1], [-1]], -30, 30)
        density, chance = np.exp(-(cut**2) / 2) / np.sqrt(2 * np.pi), special.ndtr(cut)
        lost = (chance - density * (cut + density / chance)).sum(axis=1)
        share = np.maximum(1 - lost, LEAST_SHARE * (measured + bounded * curvature))
        return centre + (measured * distance + bounded * pull) / share / precision, np.minimum(share, 1), 1 / precision

    def _derivatives(self, distance: Floats) -> tuple[Floats, Floats]:
        """The first, and minus the second, of a bound's log probability in the mean. `distance` is in sds."""
        inside = -self.side * distance
        mills = np.sqrt(2 / np.pi) / special.erfcx(np.minimum(-inside / np.sqrt(2), 1e6))
        return self.side * mills, np.clip(mills * (mills + inside), 0, 1)

    def _best(self, residual: Floats, measured: Floats, bounded: Floats) -> tuple[Floats, Floats]:
        """The mean over the sd, and one over the sd, in which the log likelihood is concave (Olsen 1978)."""

        def total(values: Floats) -> Floats:
            return np.asarray(values.sum(axis=1, keepdims=True))

        count = total(measured)
        count, floor = np.maximum(count - 1, count / 2), count * LEAST_SD**2
        precision = np.sqrt(total(measured + bounded) / (total((measured + bounded) * residual**2) + floor))
        shift, moving = 0 * precision, np.ones(precision.shape, dtype=bool)
        for _ in range(50):
            distance = precision * residual - shift
            pull, curvature = self._derivatives(distance)
            pull, curvature = measured * distance + bounded * pull, measured + bounded * curvature
            by_shift, by_precision = total(pull), count / precision - total(pull * residual) - floor * precision
            a, b = total(curvature), -total(curvature * residual)
            c = total(curvature * residual**2) + count / precision**2 + floor
            step = np.maximum((a * by_precision - b * by_shift) / (a * c - b * b), -precision / 2) * moving
            move = (by_shift - b * step) / a * moving
            shift, precision = shift + move, precision + step
            if not (moving := np.abs(move) + np.abs(step) / precision > 1e-5).any():
                break
        return shift, precision
