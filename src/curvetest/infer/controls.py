"""The gap between treated and control series at each position, from which the shocks that they share are gone."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from curvetest.arrays import Bools, Floats, Ints
from curvetest.model.model import Model
from curvetest.solve.posterior import Weights, linearised

MOST_SWEEPS, SETTLED = 50, 1e-4  # of backfitting, and the move of the linear predictor at which it ends


@dataclass(frozen=True)
class Gap:
    """One series' rows about a fit with a level for each track and for each `position`, on the scale of the link.

    Both sides have rows at every position. `values` are the working response less the track's level, and `weight`
    their information. So for counts, the gap is the score of Mantel and Haenszel, which holds however sparse they are.
    """

    position: Ints
    track: Ints
    treated: Bools
    values: Floats
    weight: Floats
    levels: Floats

    @classmethod
    def of(cls, model: Model, y: Floats, position: Ints, treated: Bools, expected: Floats) -> "Gap":
        """For y, (1, n), where the gap is `expected` to be this at each position."""
        family, track, ones = model.family, model.rows.tracks.index, np.ones(y.shape)
        weights, offset = Weights(ones, 0 * ones, ones, ones, np.zeros((1, 1))), treated * expected[position]
        predictor, shocks = ones * family.start(y, ones).mean(), np.zeros(len(expected))
        for _ in range(MOST_SWEEPS):
            working = linearised(model, y, predictor, weights)
            response, weight = working.y[0] - offset, (working.precision * working.weight)[0]
            levels = _means(track, response - shocks[position], weight)[track]
            shocks = _means(position, response - levels, weight)
            before, predictor = predictor, family.advance(predictor, (levels + shocks[position] + offset)[None], ones)
            if np.abs(predictor - before).max() < SETTLED:
                break
        return cls(position, track, treated, working.y[0] - levels, weight, levels)

    def side(self, values: Floats, treated: bool) -> Floats:
        """The mean of one side's rows at each position."""
        return _means(self.position, values, self.weight * (self.treated == treated))

    def between(self, values: Floats) -> Floats:
        return self.side(values, True) - self.side(values, False)

    @cached_property
    def information(self) -> Floats:
        """Of the controls' and the treated mean at each position, (2, positions)."""
        return np.array([np.bincount(self.position, self.weight * (self.treated == own)) for own in (False, True)])

    def pseudo_values(self, values: Floats) -> Floats:
        """For each row, a value whose mean at each position is the gap, and whose scatter gives the gap's variance."""
        own = np.where(self.treated, self.side(values, True)[self.position], self.side(values, False)[self.position])
        share = self.weight / self.information[self.treated.astype(int), self.position]
        rows = np.bincount(self.position)[self.position]
        return np.asarray(self.between(values)[self.position] + (2 * self.treated - 1) * share * rows * (values - own))

    def factors(self) -> Floats:
        """The principal components, (k, positions), of how the control tracks differ from their mean.

        A regression on them is a synthetic control whose weights sum to one. Their number grows as the cube root of
        the positions, so that they cannot mimic a change.
        """
        control, count = ~self.treated, self.information.shape[1]
        tracks, which = np.unique(self.track[control], return_inverse=True)
        apart = (self.values - self.side(self.values, False)[self.position])[control]
        cell, weight = which * count + self.position[control], self.weight[control]
        sums, totals = (np.bincount(cell, part, len(tracks) * count).reshape(-1, count) for part in (apart * weight, weight))
        table = sums / (totals + 1e-300) * np.sqrt(totals.mean(axis=1, keepdims=True))
        _, sizes, vectors = np.linalg.svd(table - table.mean(axis=1, keepdims=True), full_matrices=False)
        kept = min(len(tracks) - 1, round(count ** (1 / 3)), int((sizes > SETTLED**2 * np.sqrt(weight.sum())).sum()))
        return np.asarray(vectors[:kept] * np.sqrt(count))


def _means(labels: Ints, values: Floats, weight: Floats) -> Floats:
    return np.asarray(np.bincount(labels, values * weight) / (np.bincount(labels, weight) + 1e-300))
