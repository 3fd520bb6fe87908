"""The scores of a step and of a bend at every place, under every noise model, in time linear in the cells."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numba import njit

from curvetest.arrays import Bools, Floats, Ints
from curvetest.model.steps import Step
from curvetest.model.terms import of_series
from curvetest.solve.cholesky import inverse_root
from curvetest.solve.marginal import RIDGE, Marginal
from curvetest.solve.posterior import Posterior
from curvetest.solve.products import of_hypotheses

STEP, BEND, BOTH = range(3)
ALIASED = 1e-8  # of a column's information: what rounding leaves of one that the other terms mimic


class Candidate(NamedTuple):
    """A change of this `kind` from the bin `place` on."""

    place: int
    kind: int


Candidates = tuple[Candidate, ...]


def columns_of(changes: Candidates) -> Candidates:
    return tuple(Candidate(place, own) for place, kind in changes for own in (STEP, BEND) if kind in (own, BOTH))


def _padded(sets: Sequence[Candidates]) -> tuple[Ints, Ints, Bools]:
    """The place and the kind of each column, (series, most), and which are not padding."""
    columns = [columns_of(changes) for changes in sets]
    table = np.full((len(sets), max(map(len, columns)), 2), -1)
    for row, own in zip(table, columns, strict=True):
        row[: len(own)] = np.reshape(own, (-1, 2))
    return np.maximum(table[..., 0], 0), np.maximum(table[..., 1], 0), table[..., 0] >= 0


def step_term(edges: Floats, sets: Sequence[Candidates]) -> Step:
    """For sets with equally many columns."""
    place, kind, _ = _padded(sets[:1] if len(set(sets)) == 1 else sets)
    return Step("change", place.shape[1], at=edges[place], bent=kind == BEND)


@dataclass(frozen=True)
class Scores:
    """What one more change would add to a set, as arrays (series, hypotheses, ..., places).

    The set's columns have the `gram` and the `cross` products with y, and account for the sum of squares `explained`.
    Beyond them, `information` holds the products of step with step, of bend with bend and of the two, and `score`
    those of the step and the bend with y. `fleeting` is the information in the first cell that each of the two reaches,
    so far as the noise forgets a shock there. One that it keeps is a change.
    """

    gram: Floats
    cross: Floats
    explained: Floats
    information: Floats
    score: Floats
    fleeting: Floats

    @cached_property
    def precision(self) -> Floats:
        """Of the step and the bend alone, and then of each beside the other."""
        alone, shared = self.information[:, :, :2], self.information[:, :, 2:]
        return np.concatenate([alone, np.maximum(alone - shared**2 / alone[:, :, ::-1], ALIASED * alone)], axis=2)

    @cached_property
    def standardised(self) -> Floats:
        """The estimates times the root of their `precision`."""
        beside = self.score - (self.score / self.information[:, :, :2])[:, :, ::-1] * self.information[:, :, 2:]
        return np.asarray(np.concatenate([self.score, beside], axis=2) / np.sqrt(self.precision))

    @property
    def gains(self) -> Floats:
        """The further sum of squares that each kind explains."""
        squares = self.standardised**2
        return np.stack([squares[:, :, 0], squares[:, :, 1], squares[:, :, 0] + squares[:, :, 3]], axis=2)

    def at(self, places: Ints) -> "Scores":
        """Each series' own places, (series, k), alone."""
        parts = (
            np.take_along_axis(part, places[:, None, None], 3) for part in (self.information, self.score, self.fleeting)
        )
        return Scores(self.gram, self.cross, self.explained, *parts)


@dataclass(frozen=True)
class Scan:
    """For a `posterior` without changes, whose terms have fixed priors and whose rows have no groups.

    Where the design shows another noise variance than the model does, `variances` are the two: (series, 1) each.
    """

    posterior: Posterior
    variances: tuple[Floats, Floats] | None = None

    @cached_property
    def marginal(self) -> Marginal:
        own = Marginal.of(self.posterior.products, self.posterior.model.terms, self.posterior.noise.empirical)
        if self.variances is None:
            return own
        shown, modelled = self.variances
        squares = own.squares + np.minimum(shown - modelled, 0) * own.dof
        return replace(own, squares=squares, floor=np.maximum(own.floor, shown))

    @property
    def edges(self) -> Floats:
        return self.posterior.model.rows.edges

    @cached_property
    def seen(self) -> Bools:
        """The places at which each series has a row."""
        order, bins = self.posterior.model.rows.across_groups
        seen = np.zeros((len(self.posterior), len(self.edges)), dtype=bool)
        seen[:, self.posterior.model.rows.cell_bin[order][bins.starts]] = (
            bins.sum(self.posterior.cells.sizes[:, order]) > 0
        )
        return seen

    def beside(self, series: Ints, sets: Sequence[Candidates]) -> Scores:
        """By Schur complements: the fixed terms are projected out, and then each series' set of changes."""
        alone, information, score, overlap, first = (of_series(part, series) for part in self._beside_fixed)
        place, kind, used = _padded(sets)
        count, hypotheses, size = len(series), score.shape[1], place.shape[1]
        gram: Floats = np.zeros((count, hypotheses, size, size))
        cross: Floats = np.zeros((count, hypotheses, size))
        own = cross
        if size:

            def chosen(values: Floats) -> Floats:
                picked = values[np.arange(len(values))[:, None], :, kind, place]
                return np.asarray(np.moveaxis(picked, 1, 2) * used[:, None, :, None])

            term = Step("change", size, at=np.where(used, self.edges[place], 2.0), bent=kind == BEND)
            columns = term.columns(self.posterior.model.rows.cell_inputs).reshape(count, -1, size)
            products = self._products(columns, series)[0] - overlap @ chosen(overlap).mT[:, :, None]
            ridge = RIDGE * chosen(alone[..., None])[..., 0] + ~used[:, None]
            gram, cross = chosen(products) * used[:, None, None], chosen(score[..., None])[..., 0]
            gram += ridge[..., None] * np.eye(size)
            root = inverse_root(gram, 1e-200 + ridge)
            overlap, own = products @ root.mT[:, :, None], np.matvec(root, cross)
            information, score = information - _pairs(overlap), score - (overlap @ own[:, :, None, :, None])[..., 0]
        visible = information[:, :, :2] > ALIASED * alone
        diagonal = np.where(visible, information[:, :, :2], ALIASED * alone + 1e-100)
        information = np.concatenate([diagonal, information[:, :, 2:] * visible.all(axis=2, keepdims=True)], axis=2)
        information, first = (np.broadcast_to(part, (count, *part.shape[1:])) for part in (information, first))
        return Scores(gram, cross, np.vecdot(own, own), information, score * visible, first)

    @cached_property
    def _beside_fixed(self) -> tuple[Floats, Floats, Floats, Floats, Floats]:
        """The diagonal of Z'PZ; Z'PZ and Z'Py without the fixed terms; the overlap with those; and `fleeting`."""
        cells, marginal, everyone = self.posterior.cells, self.marginal, np.arange(len(self.posterior))
        fixed, gram, first = self._products(cells.design(), everyone)
        score, shared = self._products(cells.mean[..., None], everyone)[0], fixed[..., :0]
        if cells.nuisance:  # its columns are projected out first, as they are in `Products`
            root, known = (of_hypotheses(own, marginal.noise) for own in cells.nuisance_products(self.posterior.noise))
            further = self._products(cells.nuisance.columns, everyone)[0]
            shared = further @ root.mT[:, :, None]
            score = score - further @ cells.nuisance.mean[:, None, None, :, None] - shared @ known[:, :, None, :, -1:]
            fixed = fixed - shared @ known[:, :, None, :, :-1]
            shared = shared / np.sqrt(self.posterior.products.innovation[:, marginal.noise, None, None, None])
        overlap = fixed @ marginal.root.mT[:, :, None]
        score = score - overlap @ marginal.fixed_score[:, :, None, :, None]
        overlap = np.concatenate([overlap, shared], axis=-1) if cells.nuisance else overlap
        jump = first[:, :, STEP]
        lasting = jump.sum(axis=2) / np.vecdot(gram[:, :, STEP], 1.0 * (jump > 0))
        fleeting = first * np.maximum(1 - lasting, 0)[..., None, None]
        return gram[:, :, :2], gram - _pairs(overlap), score[..., 0], overlap, fleeting

    def _products(self, columns: Floats, series: Ints) -> tuple[Floats, Floats, Floats]:
        """Z'P columns, (batch, hypotheses, 2, places, p), Z'PZ and its first cells' part, scaled as `Products` are."""
        cells, rows, noise = self.posterior.cells, self.posterior.model.rows, self.posterior.noise
        own = (cells.scale, cells.relative_size, 1 - cells.presence, cells.steps, noise.numbers[:, self.marginal.noise])
        batch = max(len(columns), *(len(of_series(part, series)) for part in own))
        scale, weight, absence, steps, numbers = (
            np.array(np.broadcast_to(of_series(part, series), (batch, part.shape[1])), order="C") for part in own
        )
        shape = (batch, len(self.marginal.noise))
        cross = np.zeros((*shape, 2, len(self.edges), columns.shape[2]))
        gram, first = np.zeros((*shape, 3, len(self.edges))), np.zeros((*shape, 2, len(self.edges)))
        _scan(
            np.array(np.broadcast_to(columns, (batch, *columns.shape[1:])), order="C"),
            scale,
            weight,
            absence,
            steps,
            numbers,
            np.ascontiguousarray(rows.cell_inputs["x"]),
            rows.cell_bin,
            np.ascontiguousarray(self.edges),
            noise.nuggets,
            noise.variances,
            noise.decays,
            cross,
            gram,
            first,
        )
        unit = of_series(self.posterior.products.innovation, series)[:batch, self.marginal.noise, None, None]
        return cross * unit[..., None], gram * unit, first * unit


def _pairs(overlap: Floats) -> Floats:
    step, bend = overlap[:, :, 0], overlap[:, :, 1]
    return np.stack([np.einsum("...i,...i", *pair) for pair in ((step, step), (bend, bend), (step, bend))], axis=2)


@njit(cache=True, error_model="numpy", fastmath={"contract"})
def _scan(
    columns: Floats,
    scale: Floats,
    weight: Floats,
    absence: Floats,
    steps: Ints,
    numbers: Ints,
    x: Floats,
    place: Ints,
    edges: Floats,
    nuggets: Floats,
    variances: Floats,
    decays: Floats,
    cross: Floats,
    gram: Floats,
    first: Floats,
) -> None:
    """A disturbance smoother (de Jong and Penzer 1998), after the filter of `solve/kalman.py`.

    Going back, it gives each cell's entry of P times a column, and of P times a constant and a line that begin at that
    cell. These are gathered by place. A step's products are their sums from the last place back, and a bend's the sums
    of those.
    """
    count, cells, size = columns.shape
    gain, inverse, innovation = np.empty((cells, 3)), np.empty(cells), np.empty((cells, size))
    state, matrix, lines, pull = np.empty((3, size)), np.empty((3, 3)), np.empty((2, 3)), np.empty(3)
    for series in range(count):
        for hypothesis in range(numbers.shape[1]):
            model = numbers[series, hypothesis]
            decay, sums, squares = decays[model], cross[series, hypothesis], gram[series, hypothesis]
            state[:], matrix[:] = 0.0, 0.0
            for i in range(cells):
                if weight[series, i] == 0:
                    continue
                step = steps[series, i]
                variance = (nuggets[model] + (1 - nuggets[model]) * absence[series, i]) / weight[series, i]
                for a in range(3):
                    pull[a] = variances[model, a]
                    for b in range(3):
                        matrix[a, b] *= decay[step, a] * decay[step, b]
                        pull[a] -= matrix[a, b]
                    variance += pull[a]
                inverse[i] = 1 / variance
                for a in range(3):
                    gain[i, a] = pull[a] * inverse[i]
                    for b in range(3):
                        matrix[a, b] += pull[a] * pull[b] * inverse[i]
                for j in range(size):
                    value = columns[series, i, j] * scale[series, i]
                    for a in range(3):
                        value -= decay[step, a] * state[a, j]
                    for a in range(3):
                        state[a, j] = decay[step, a] * state[a, j] + gain[i, a] * value
                    innovation[i, j] = value

            state[:], matrix[:], lines[:] = 0.0, 0.0, 0.0
            for i in range(cells - 1, -1, -1):
                if weight[series, i] == 0:
                    continue
                step, k, level = steps[series, i], place[i], scale[series, i]
                since = x[i] - edges[k]
                for j in range(size):
                    value = innovation[i, j] * inverse[i]
                    for a in range(3):
                        value += gain[i, a] * state[a, j]
                    for a in range(3):
                        state[a, j] = decay[step, a] * (state[a, j] - value)
                    sums[0, k, j] += level * value
                    sums[1, k, j] += level * value * since
                # P's diagonal entry, and the rest of its row times the later part of a constant and of x.
                diagonal, constant, line = inverse[i], 0.0, 0.0
                for a in range(3):
                    pull[a] = matrix[a, 0] * gain[i, 0] + matrix[a, 1] * gain[i, 1] + matrix[a, 2] * gain[i, 2]
                    diagonal += gain[i, a] * pull[a]
                    constant += gain[i, a] * lines[0, a]
                    line += gain[i, a] * lines[1, a]
                own, bent = level * diagonal, line - edges[k] * constant
                squares[0, k] += level * (own + 2 * constant)
                squares[1, k] += level * since * (own * since + 2 * bent)
                squares[2, k] += level * (since * (own + constant) + bent)
                first[series, hypothesis, 0, k] = level * level * inverse[i]
                for a in range(3):
                    lines[0, a] = decay[step, a] * (lines[0, a] + pull[a] * level - own - constant)
                    lines[1, a] = decay[step, a] * (lines[1, a] + (pull[a] * level - own) * x[i] - line)
                    for b in range(3):
                        matrix[a, b] = decay[step, a] * decay[step, b] * (matrix[a, b] - pull[a] - pull[b] + diagonal)

            reached = len(edges) - 1
            for k in range(len(edges) - 2, -1, -1):
                gap = edges[k + 1] - edges[k]
                for j in range(size):
                    sums[1, k, j] += sums[1, k + 1, j] + gap * sums[0, k + 1, j]
                    sums[0, k, j] += sums[0, k + 1, j]
                squares[1, k] += squares[1, k + 1] + gap * (2 * squares[2, k + 1] + gap * squares[0, k + 1])
                squares[2, k] += squares[2, k + 1] + gap * squares[0, k + 1]
                squares[0, k] += squares[0, k + 1]
                first[series, hypothesis, 1, k] = (edges[reached] - edges[k]) ** 2 * first[
                    series, hypothesis, 0, reached
                ]
                reached = k if first[series, hypothesis, 0, k] else reached
