"""Generalised least squares: a model's columns at the cells, and their cross-products under every noise model."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from curvetest.arrays import CACHED_VALUES, Floats, Ints, taken
from curvetest.model.model import Model
from curvetest.model.noise import NoiseGrid
from curvetest.model.terms import ADJUST, CHUNK_ROWS, Flat, of_series
from curvetest.solve.cells import Cells
from curvetest.solve.inside import Inside
from curvetest.solve.kalman import Whitener
from curvetest.solve.nuisance import integrated_out, overlap_with, whitened_further
from curvetest.solve.products import Products
from curvetest.solve.reference import Variances


@dataclass(frozen=True)
class GLS:
    """Columns are stored one after another, so that NumPy's loops run along the cells and not across a few terms."""

    model: Model
    cells: Cells
    _kept: list[tuple[NoiseGrid, list[Floats], Floats]] = field(default_factory=list, init=False, compare=False)

    @cached_property
    def count(self) -> Floats:
        """Of the cells, less what is absorbed."""
        if not (absorption := self.model.absorption):
            return self.cells.count
        order, bins = self.model.rows.across_groups
        levels = np.maximum.reduceat(self.cells.presence[:, order], bins.starts, axis=1).sum(axis=1, keepdims=True)
        return np.asarray(self.cells.count - absorption.spent[:, None] * levels)

    @cached_property
    def design(self) -> Floats:
        """The columns, (series or 1, cells, p)."""
        return self._absorbed(_stacked(self._blocks(slice(None)), np.ones((1, 1, 1)))).mT

    @cached_property
    def variances(self) -> Variances:
        return Variances(self.model, self.cells, self.count, self._among_replicates)

    def whitened(self, noise: NoiseGrid) -> tuple[Floats, Floats]:
        """The columns, (series or 1, cells, p), and y, (series, cells), as independent values under one noise model.

        They are in the order of `in_time`, and scaled as `Products` are.
        """
        known = self._kept and self._kept[-1][0] is noise
        parts, innovation = self._kept.pop()[1:] if known else self._reduced(noise, _same)
        values, size = _joined(parts, 2), self.model.size
        values = (whitened_further(values, size) if self.cells.nuisance else values)[:, 0]
        values *= np.sqrt(innovation)[..., None]
        return values[..., :size], values[..., size:].mT.reshape(len(self.cells.mean), -1)

    def products(self, noise: NoiseGrid) -> Products:
        count, size = len(self.cells.mean), self.model.size

        def cross_products(values: Floats) -> Floats:
            """X'[X, y], and below that each y'y."""
            if values.shape[-1] == size + 1 or self.cells.nuisance:
                return values.mT @ values
            squares = np.einsum("...ij,...ij->...j", values, values)[..., None, :]
            return np.concatenate([values[..., :size].mT @ values, squares], axis=-2)

        # A sandwich will want the same columns.
        if self.model.rows.subject is not None and len(noise) == 1 and not noise.independent:
            parts, innovation = self._reduced(noise, _same)
            self._kept[:], parts = [(noise, parts, innovation)], [*map(cross_products, parts)]
        else:
            parts, innovation = self._reduced(noise, cross_products)
        sums, log_prior = sum(parts[1:], parts[0]), noise.log_prior
        if self.cells.nuisance:
            sums, log_det = integrated_out(sums, size)
            log_prior = log_prior - log_det / 2
        if not noise.independent:
            sums *= innovation[..., None, None]
        left, total = sums[..., :-1, :], sums[..., -1, size:]
        gram = left[..., :size]
        cross = left[..., size:].transpose(0, 3, 1, 2).reshape(count, sums.shape[1], size)
        total = total.transpose(0, 2, 1).reshape(count, -1) + np.zeros(len(noise))
        cells = self.count + np.zeros(total.shape)
        if (inside := self._inside).means:
            place = np.r_[(*(self.model.slices[name] for name in inside.means),)]
            spread = np.eye(size)[place]
            gram = gram + (spread.T @ inside.gram @ spread)[:, None]
            cross, total = cross + (inside.cross @ spread)[:, None], total + inside.explained
            cells += self._among_replicates.dof + self._spent_inside
        dof, squares, floor, log_odds = self.variances.prior(noise, innovation)
        absorption = self.model.absorption
        unabsorbed = np.ones((1, len(noise))) - (absorption.spent[:, None] if absorption else 0)
        return Products(gram, cross, total, cells, dof, squares, floor, log_prior + log_odds, innovation, unabsorbed)

    def nuisance_products(self, noise: NoiseGrid) -> tuple[Floats, Floats]:
        """For the columns G of the `nuisance`: the inverse root R of I + G'PG, and R G'P[X, y], by model."""
        parts = self._reduced(noise, lambda values: values.mT @ values)[0]
        return overlap_with(sum(parts[1:], parts[0]), self.model.size)

    def _blocks(self, chosen: Ints | slice) -> list[Floats]:
        """Each term's columns at these cells, (series or 1, size, cells)."""
        inputs = {name: values[..., chosen] for name, values in self.model.rows.cell_inputs.items()}
        blocks = (
            self._inside.means[term.name][:, chosen] if term.name in self._inside.means else term.columns(inputs)
            for term in self.model.terms
        )
        return [block.mT if block.ndim == 3 else block.T[None] for block in blocks]

    @cached_property
    def _inside(self) -> Inside:
        rows = self.model.rows
        if not rows.binned:
            return self._among_replicates
        return self.cells.inside([term for term in self.model.terms if not term.smooth], rows.cells)

    @cached_property
    def _among_replicates(self) -> Inside:
        """Only covariates vary there. What they spend there, they do not spend among the cells."""
        rows = self.model.rows
        terms = [term for term in self.model.terms if term.name == ADJUST and len(rows.positions) < len(rows)]
        return self.cells.inside(terms, rows.positions)

    def _reduced(self, noise: NoiseGrid, reduce: Callable[[Floats], Floats]) -> tuple[list[Floats], Floats]:
        """Whiten [X, y] in pieces that fit in the cache, and `reduce` each. The list runs over stretches of cells.

        Series that share X and their weights are further columns of a batch of one. Also returns the geometric mean of
        the innovations' variances, (batch, models). The columns of any `nuisance` come between X and y.
        """
        cells, rows, count = self.cells, self.model.rows, len(self.cells.mean)
        mean, order = self._absorbed(cells.mean[:, None]), rows.in_time
        if cells.nuisance:
            further = self._absorbed(cells.nuisance.columns.mT)
            mean = mean - cells.nuisance.mean[:, None] @ further
        length = len(rows.cells) if self.model.absorption else CHUNK_ROWS
        whiteners: dict[tuple[int, int], Whitener] = {}
        stretches = []
        for start in range(0, len(rows.cells), length):
            stretch = slice(start, start + length)
            chosen = stretch if isinstance(order, slice) else order[stretch]
            blocks = [self.design.mT[..., chosen]] if length >= len(rows.cells) else self._blocks(chosen)
            blocks += [further[..., chosen]] if cells.nuisance else []
            shared = max(map(len, blocks)) == len(cells.information) == len(noise.numbers) == 1
            factor = np.sqrt(cells.information[:, None, chosen]) if noise.independent else cells.scale[:, None, chosen]
            columns = _stacked([*blocks, mean[..., chosen].swapaxes(0, 1) if shared else mean[..., chosen]], factor)
            if noise.independent:
                stretches.append(reduce(columns.mT[:, None]))
                continue
            if not whiteners:
                models = max(CACHED_VALUES // columns[0].size, 1)
                series = max(models // len(noise), 1)
            size, absence = cells.relative_size[:, chosen], 1 - cells.presence[:, chosen]
            steps = cells.steps(noise)[:, stretch]
            batches = []
            for first in range(0, len(columns), series):
                batch, pieces = slice(first, first + series), []
                values = np.ascontiguousarray(columns[batch].mT)
                own = of_series(size, batch), of_series(absence, batch), of_series(steps, batch)
                for model in range(0, len(noise), models):
                    if (first, model) not in whiteners:
                        numbers = of_series(noise.numbers, batch)[:, model : model + models]
                        whiteners[first, model] = Whitener(noise, numbers, *values.shape[::2])
                    pieces.append(reduce(whiteners[first, model](values, *own)))
                batches.append(_joined(pieces, 1))
            stretches.append(_joined(batches, 0))
        log_det = np.zeros((1 if shared else count, len(noise)))
        for (first, model), whitener in whiteners.items():
            log_det[first : first + series, model : model + models] = whitener.log_det
        return stretches, np.exp(log_det / cells.count)

    @property
    def _spent_inside(self) -> Floats:
        """The degrees of freedom that fixed cycles take from the scatter inside the bins, and so not from the cells."""
        inside, model = self._inside, self.model
        fixed = [isinstance(model[name].prior, Flat) for name in inside.means for _ in range(model[name].size)]
        if not any(fixed):
            return np.zeros((1, 1))
        whole, own = inside.whole[:, fixed][..., fixed], inside.gram[:, fixed][..., fixed]
        return np.asarray(np.trace(np.linalg.solve(whole, own), axis1=1, axis2=2)[:, None])

    def _absorbed(self, columns: Floats) -> Floats:
        """Quasi-demeaning (Fuller and Battese 1973) of (series or 1, k, cells), across the groups in each bin."""
        if not self.model.absorption:
            return columns
        order, bins = self.model.rows.across_groups
        means = bins.mean(taken(columns, order), self.cells.information[:, None, order])
        means = means * (1 - np.sqrt(self.model.absorption.kept))[:, None, None]
        return np.asarray(columns - taken(means, bins.index[np.argsort(order)]))


def _same(values: Floats) -> Floats:
    return values


def _stacked(blocks: list[Floats], factor: Floats) -> Floats:
    """Each (series or 1, k, cells), times the factor."""
    columns = np.empty((max(map(len, blocks)), sum(block.shape[1] for block in blocks), blocks[0].shape[2]))
    first = 0
    for block in blocks:
        np.multiply(block, factor, out=columns[:, first : (first := first + block.shape[1])])
    return columns


def _joined(parts: list[Floats], axis: int) -> Floats:
    return parts[0] if len(parts) == 1 else np.concatenate(parts, axis=axis)
