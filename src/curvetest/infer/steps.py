"""The scores of a step and of a bend at every place, under every noise model, in time linear in the cells."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from curvetest.arrays import Bools, Floats, Ints
from curvetest.compiled import kernel
from curvetest.model.rows import Rows
from curvetest.model.steps import AT_FIRST, BEND, PHASED, STEP, Step, phasing_of
from curvetest.model.terms import of_series
from curvetest.solve.cholesky import inverse_root
from curvetest.solve.marginal import RIDGE, Marginal
from curvetest.solve.posterior import Posterior
from curvetest.solve.products import of_hypotheses

BOTH = 3  # the kind of change that has two columns, a STEP and a BEND
MIMICKED = 1e-8  # of a column's information: what rounding leaves of one that the other terms mimic
CANCELLED = 1e-4  # of its cells' information: a column that has less is a difference of them, and keeps their rounding


class Candidate(NamedTuple):
    """A change of this `kind` from the bin `place` on."""

    place: int
    kind: int


Candidates = tuple[Candidate, ...]


def columns_of(changes: Candidates) -> Candidates:
    return tuple(
        Candidate(place, own) for place, kind in changes for own in ((STEP, BEND) if kind == BOTH else (kind,))
    )


def _padded(sets: Sequence[Candidates]) -> tuple[Ints, Ints, Bools]:
    """The place and the kind of each column, (series, most), and which are not padding."""
    columns = [columns_of(changes) for changes in sets]
    table = np.full((len(sets), max(map(len, columns)), 2), -1)
    for row, own in zip(table, columns, strict=True):
        row[: len(own)] = np.reshape(own, (-1, 2))
    return np.maximum(table[..., 0], 0), np.maximum(table[..., 1], 0), table[..., 0] >= 0


def step_term(rows: Rows, sets: Sequence[Candidates]) -> Step:
    """For sets with equally many columns."""
    place, kind, _ = _padded(sets[:1] if len(set(sets)) == 1 else sets)
    return Step.of(rows, rows.edges[place], kind)


@dataclass(frozen=True)
class Scores:
    """What one more change would add to a set, as arrays (series, hypotheses, ..., places).

    The set's columns have the `gram` and the `cross` products with y, and account for the sum of squares `explained`.
    Beyond them, `information` holds the product of each kind of column with itself and then that of step with bend, and
    `score` those of each with y. `fleeting` is the information in the first cell that each reaches, so far as the noise
    forgets a shock there. One that it keeps is a change.
    """

    gram: Floats
    cross: Floats
    explained: Floats
    information: Floats
    score: Floats
    fleeting: Floats

    @cached_property
    def precision(self) -> Floats:
        """Of each column alone, and then of the step and the bend beside each other."""
        pair, shared = self.information[:, :, :2], self.information[:, :, BOTH:]
        beside = np.maximum(pair - shared**2 / pair[:, :, ::-1], MIMICKED * pair)
        return np.concatenate([self.information[:, :, :BOTH], beside], axis=2)

    @cached_property
    def standardised(self) -> Floats:
        """The estimates times the root of their `precision`."""
        pair = self.score[:, :, :2]
        beside = pair - (pair / self.information[:, :, :2])[:, :, ::-1] * self.information[:, :, BOTH:]
        return np.asarray(np.concatenate([self.score, beside], axis=2) / np.sqrt(self.precision))

    @cached_property
    def gains(self) -> Floats:
        """The further sum of squares that each kind explains."""
        squares = self.standardised[:, :, [STEP, BEND, PHASED, BOTH + BEND]] ** 2
        squares[:, :, BOTH] += squares[:, :, STEP]
        return squares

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

            term = Step.of(self.posterior.model.rows, np.where(used, self.edges[place], 2.0), kind)
            columns = term.columns(self.posterior.model.rows.cell_inputs).reshape(count, -1, size)
            products = self._products(columns, series)[0] - overlap @ chosen(overlap).mT[:, :, None]
            ridge = RIDGE * chosen(alone[..., None])[..., 0] + ~used[:, None]
            gram, cross = chosen(products) * used[:, None, None], chosen(score[..., None])[..., 0]
            gram += ridge[..., None] * np.eye(size)
            root = inverse_root(gram, 1e-200 + ridge)
            overlap, own = products @ root.mT[:, :, None], np.matvec(root, cross)
            information, score = information - _pairs(overlap), score - (overlap @ own[:, :, None, :, None])[..., 0]
        visible = information[:, :, :BOTH] > MIMICKED * alone
        diagonal = np.where(visible, information[:, :, :BOTH], MIMICKED * alone + 1e-100)
        information = np.concatenate(
            [diagonal, information[:, :, BOTH:] * visible[:, :, :2].all(axis=2, keepdims=True)], axis=2
        )
        information, first = (np.broadcast_to(part, (count, *part.shape[1:])) for part in (information, first))
        return Scores(gram, cross, np.vecdot(own, own), information, score * visible, first)

    @cached_property
    def _beside_fixed(self) -> tuple[Floats, Floats, Floats, Floats, Floats]:
        """The scale of Z'PZ; Z'PZ and Z'Py without the fixed terms; the overlap with those; and `fleeting`."""
        cells, marginal, everyone = self.posterior.cells, self.marginal, np.arange(len(self.posterior))
        fixed, gram, first = self._products(self.posterior.gls.design, everyone)
        score, shared = self._products(cells.mean[..., None], everyone)[0], fixed[..., :0]
        if cells.nuisance:  # its columns are projected out first, as they are in `Products`
            products = self.posterior.gls.nuisance_products(self.posterior.noise)
            root, known = (of_hypotheses(own, marginal.noise) for own in products)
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
        gross = jump[..., ::-1].cumsum(axis=2)[:, :, None, ::-1]
        return (
            np.maximum(gram[:, :, :BOTH], CANCELLED * gross),
            gram - _pairs(overlap),
            score[..., 0],
            overlap,
            fleeting,
        )

    def _products(self, columns: Floats, series: Ints) -> tuple[Floats, Floats, Floats]:
        """Z'P columns, (batch, hypotheses, 3, places, p), Z'PZ and its first cells' part, scaled as `Products` are."""
        cells, rows, noise = self.posterior.cells, self.posterior.model.rows, self.posterior.noise
        numbers = noise.numbers[:, self.marginal.noise]
        own = (cells.scale, cells.relative_size, 1 - cells.presence, cells.steps(noise), numbers)
        batch = max(len(columns), *(len(of_series(part, series)) for part in own))
        scale, weight, absence, steps, numbers = (
            np.array(np.broadcast_to(of_series(part, series), (batch, part.shape[1])), order="C") for part in own
        )
        shape, (count, size) = (batch, len(self.marginal.noise)), columns.shape[1:]
        cross = np.zeros((*shape, BOTH, len(self.edges), size))
        gram, first = np.zeros((*shape, BOTH + 1, len(self.edges))), np.zeros((*shape, BOTH, len(self.edges)))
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
            (1 - AT_FIRST) * np.exp(self.edges / phasing_of(rows)),
            np.exp(-rows.cell_inputs["x"] / phasing_of(rows)),
            noise.nuggets,
            noise.variances,
            noise.decays,
            cross,
            gram,
            first,
            tuple(map(np.empty, [(count, 3), (count, size), (3, size), (3, 3), (3, 3)])),
            tuple(map(np.empty, [count, 3, len(self.edges)])),
        )
        unit = of_series(self.posterior.products.innovation, series)[:batch, self.marginal.noise, None, None]
        return cross * unit[..., None], gram * unit, first * unit


def _pairs(overlap: Floats) -> Floats:
    shared = np.vecdot(overlap[:, :, STEP], overlap[:, :, BEND])
    return np.concatenate([np.vecdot(overlap, overlap), shared[:, :, None]], axis=2)


@kernel()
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
    lacking: Floats,
    fading: Floats,
    nuggets: Floats,
    variances: Floats,
    decays: Floats,
    cross: Floats,
    gram: Floats,
    first: Floats,
    tables: tuple[Floats, ...],
    lists: tuple[Floats, ...],
) -> None:
    """A disturbance smoother (de Jong and Penzer 1998), after the filter of `solve/kalman.py`.

    Going back, it gives each cell's entry of P times a column, and of P times a constant, a line and the `fading` curve
    that begin at that cell. These are gathered by place. A step's products are their sums from the last place back, and
    a bend's the sums of those. A phased step is a step less `lacking` times that curve. The `tables` and `lists`
    are room to work in, since making arrays here would be slow to compile.
    """
    count, cells, size = columns.shape
    gain, innovation, state, matrix, lines = tables
    inverse, pull, mixed = lists
    for series in range(count):
        for hypothesis in range(numbers.shape[1]):
            model = numbers[series, hypothesis]
            decay, sums, squares = decays[model], cross[series, hypothesis], gram[series, hypothesis]
            state.fill(0.0)
            matrix.fill(0.0)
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

            for table in (state, matrix, lines):
                table.fill(0.0)
            mixed.fill(0.0)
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
                    sums[2, k, j] += level * value * fading[i]
                # P's diagonal entry, and the rest of its row times the later part of a constant, x and the curve.
                diagonal, constant, line, curve = inverse[i], 0.0, 0.0, 0.0
                for a in range(3):
                    pull[a] = matrix[a, 0] * gain[i, 0] + matrix[a, 1] * gain[i, 1] + matrix[a, 2] * gain[i, 2]
                    diagonal += gain[i, a] * pull[a]
                    constant += gain[i, a] * lines[0, a]
                    line += gain[i, a] * lines[1, a]
                    curve += gain[i, a] * lines[2, a]
                own, bent = level * diagonal, line - edges[k] * constant
                squares[0, k] += level * (own + 2 * constant)
                squares[1, k] += level * since * (own * since + 2 * bent)
                squares[2, k] += level * fading[i] * (own * fading[i] + 2 * curve)
                squares[3, k] += level * (since * (own + constant) + bent)
                mixed[k] += level * (fading[i] * (own + constant) + curve)
                first[series, hypothesis, 0, k] = level * level * inverse[i]
                for a in range(3):
                    lines[0, a] = decay[step, a] * (lines[0, a] + pull[a] * level - own - constant)
                    lines[1, a] = decay[step, a] * (lines[1, a] + (pull[a] * level - own) * x[i] - line)
                    lines[2, a] = decay[step, a] * (lines[2, a] + (pull[a] * level - own) * fading[i] - curve)
                    for b in range(3):
                        matrix[a, b] = decay[step, a] * decay[step, b] * (matrix[a, b] - pull[a] - pull[b] + diagonal)

            reached = len(edges) - 1
            for k in range(len(edges) - 2, -1, -1):
                gap = edges[k + 1] - edges[k]
                for j in range(size):
                    sums[1, k, j] += sums[1, k + 1, j] + gap * sums[0, k + 1, j]
                    sums[0, k, j] += sums[0, k + 1, j]
                    sums[2, k, j] += sums[2, k + 1, j]
                squares[1, k] += squares[1, k + 1] + gap * (2 * squares[3, k + 1] + gap * squares[0, k + 1])
                squares[3, k] += squares[3, k + 1] + gap * squares[0, k + 1]
                squares[2, k] += squares[2, k + 1]
                mixed[k] += mixed[k + 1]
                squares[0, k] += squares[0, k + 1]
                first[series, hypothesis, 1, k] = (edges[reached] - edges[k]) ** 2 * first[
                    series, hypothesis, 0, reached
                ]
                reached = k if first[series, hypothesis, 0, k] else reached
            for k in range(len(edges)):
                for j in range(size):
                    sums[2, k, j] = sums[0, k, j] - lacking[k] * sums[2, k, j]
                squares[2, k] = squares[0, k] + lacking[k] * (lacking[k] * squares[2, k] - 2 * mixed[k])
                first[series, hypothesis, 2, k] = AT_FIRST**2 * first[series, hypothesis, 0, k]
