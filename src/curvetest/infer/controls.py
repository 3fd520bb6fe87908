"""The gap between treated and control series at each position, from which the shocks that they share are gone."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from curvetest.arrays import Bools, Floats, Ints
from curvetest.model.basis import polynomials
from curvetest.model.families import Family
from curvetest.model.model import Model
from curvetest.model.terms import Covariates, Term
from curvetest.model.working import Weights
from curvetest.solve.loop import fit
from curvetest.solve.posterior import Posterior

CONTROLS = "controls"  # the name of the term for the shocks that the controls share unequally, and of its input
FARTHEST = 3.0  # times the controls' largest share of a shock, up to which the treated series may have it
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
        predictor, shocks = ones * family.start(y, ones).mean(), 0 * expected
        for _ in range(MOST_SWEEPS):
            working = model.family.linearised(y, predictor, weights)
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

    def controls(self, u: Floats) -> "Controls | None":
        """None for a single control."""
        control, count = ~self.treated, self.information.shape[1]
        tracks, which = np.unique(self.track[control], return_inverse=True)
        apart = (self.values - self.side(self.values, False)[self.position])[control]
        table = _means(which * count + self.position[control], apart, self.weight[control], len(tracks) * count)
        return Controls(table.reshape(-1, count), u) if len(tracks) > 1 else None


@dataclass(frozen=True)
class Controls:
    """How far each control lies from their mean, (controls, positions). That is zero where it has no row.

    The positions lie at `u`.
    """

    apart: Floats
    u: Floats

    def factors(self, gap: Floats) -> Floats:
        """Their principal components, (k, positions), of unit variance.

        A regression on these is a synthetic control whose weights sum to one. Their number grows as the cube root of
        the positions, so that they cannot mimic a change, and leaves a line, a change and the noise their own. One
        that the treated series' `gap` would need far more of than any control has is no shock that they share.
        """
        table = self.apart - self.apart.mean(axis=0)
        table -= table.mean(axis=1, keepdims=True)
        values, vectors = np.linalg.eigh(table @ table.T / table.shape[1])
        most = max(min(round(table.shape[1] ** (1 / 3)), (table.shape[1] - 5) // 3), 0)
        kept = np.flatnonzero(values > SETTLED**2 * values[-1] + SETTLED**4)[::-1][:most][::-1]
        factors = (vectors[:, kept] / np.sqrt(values[kept])).T @ table
        largest, line = np.abs(vectors[:, kept]).max(axis=0) * np.sqrt(values[kept]), polynomials(self.u, 2).T

        def needed(chosen: Ints) -> Floats:
            loadings = np.linalg.lstsq(np.vstack([factors[chosen], line]).T, gap)[0][: len(chosen)]
            return np.asarray(np.abs(loadings) / largest[chosen])

        shared = np.arange(len(kept))
        # The strongest stays, and shows how much larger than the controls the treated series is.
        while len(shared) > 1 and (own := needed(shared)[:-1]).max() > FARTHEST * max(needed(shared[-1:])[0], 1):
            shared = np.delete(shared, own.argmax())
        return np.asarray(factors[shared])

    def placebo_ratio(self, fitted: Posterior) -> Floats:
        """The variance of the changes' coefficients over the modelled one, when each control in turn is the treated.

        Noisy controls never cancel a shock in full, and this shows how much is left (Abadie et al. 2010). The model
        counts as one more control.
        """
        plain, squares = replace(fitted.model.without(CONTROLS), family=Family()), []
        for index, own in enumerate(self.apart):
            rest = np.delete(self.apart, index, axis=0)
            gap = own - rest.mean(axis=0)
            y = gap[None] * np.std(fitted.y) / (np.std(gap) + SETTLED**2)
            model = replace(
                plain, rows=plain.rows.with_inputs(**{CONTROLS: (factors := Controls(rest, self.u).factors(gap))})
            )
            model = replace(model, terms=(*shocks_term(len(factors)), *model.terms))
            sizes = fit(model, y).grid.joint(model.slices["change"].start)
            squares.append((sizes.centre / sizes.scale) ** 2)
        return np.asarray(((len(squares) - 1) * np.mean(squares, axis=0) + 1) / len(squares))


def shocks_term(size: int) -> tuple[Term, ...]:
    """For so many factors, if there are any."""
    return (replace(Covariates.of(size), name=CONTROLS, source=CONTROLS),) if size else ()


def _means(labels: Ints, values: Floats, weight: Floats, count: int = 0) -> Floats:
    return np.asarray(np.bincount(labels, values * weight, count) / (np.bincount(labels, weight, count) + 1e-300))
