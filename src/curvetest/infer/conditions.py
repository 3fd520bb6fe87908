"""Linear conditions on a curve's heights, such as that it never falls, judged by draws from its posterior."""

from dataclasses import dataclass

import numpy as np

from curvetest.arrays import CACHED_VALUES, Floats, Ints, pieces
from curvetest.model.terms import of_series
from curvetest.solve.student import Joint, upper_tail

DRAWS = 400
MOST_CONDITIONS = 250  # those nearest to being violated decide the probability
FITTED_TAIL = 0.1  # below this frequency among the draws, a Student tail takes over


@dataclass(frozen=True)
class Conditions:
    """Each is a few heights, at `places`, (conditions, k), with `weights`, (series or 1, conditions, k)."""

    places: Ints
    weights: Floats

    def of(self, heights: Floats) -> Floats:
        """(series, p) to (series, conditions)."""
        return np.asarray(np.einsum("...k,...k->...", heights[:, self.places], self.weights))

    def dense(self, size: int) -> Floats:
        """(series or 1, conditions, p)."""
        matrix = np.zeros((*self.weights.shape[:2], size))
        matrix[:, np.arange(len(self.places))[:, None], self.places] = self.weights
        return matrix

    def violation_tail(self, allowance: Floats, curve: Joint, deviations: Floats) -> Floats:
        """The posterior probability that any exceeds `allowance @ heights`, good far into the tail."""
        room = np.vecdot(allowance, curve.centre)[:, None] - self.of(curve.centre)
        tails, size = np.ones(len(room)), curve.centre.shape[1]
        matrix, at_once = self.dense(size), CACHED_VALUES // max(len(self.places), DRAWS)
        for chosen in pieces(np.flatnonzero(room.min(axis=1) > 0), at_once // size):
            part, own = curve.series(chosen), Conditions(self.places, of_series(self.weights, chosen))
            scores = room[chosen] / np.sqrt(np.maximum(own._variances(allowance[chosen], part.covariance), 1e-280))
            closest = np.argsort(scores, axis=1, kind="stable")[:, :MOST_CONDITIONS]
            conditions = matrix[np.minimum(chosen, len(matrix) - 1)[:, None], closest] - allowance[chosen, None]
            # How much of its room each draw uses up.
            used = (conditions / room[chosen[:, None], closest, None] @ deviations[chosen]).max(axis=1)
            usual = central(used, 2 * FITTED_TAIL)[:, 2]
            beyond, reference = upper_tail(scores.min(axis=1) * np.maximum([1 + 0 * usual, usual], 0), part.dof)
            fitted = FITTED_TAIL * beyond / np.maximum(reference, 1e-300)
            tails[chosen] = np.where(usual >= 1, np.mean(used > 1, axis=1), fitted)
        return tails

    def _variances(self, allowance: Floats, covariance: Floats) -> Floats:
        shared = np.matvec(covariance, allowance)
        among = covariance[:, self.places[:, :, None], self.places[:, None]]
        own = np.einsum("...j,...jk,...k->...", self.weights, among, self.weights)
        return np.asarray(own - 2 * self.of(shared) + np.vecdot(allowance, shared)[:, None])


def central(draws: Floats, alpha: float) -> Floats:
    """The median, low and high, (series, 3), of draws along the last axis."""
    ordered = np.sort(draws, axis=1)
    position = np.array([0.5, alpha / 2, 1 - alpha / 2]) * (draws.shape[1] - 1)
    below = position.astype(int)
    return np.asarray(ordered[:, below] + (position - below) * (ordered[:, below + 1] - ordered[:, below]))
