"""From a working response to its cell means, and to their GLS cross-products under every noise model."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from curvetest.arrays import Floats, Ints
from curvetest.model.model import Model
from curvetest.model.noise import NoiseGrid
from curvetest.model.rows import last_before
from curvetest.model.terms import ADJUST, CHUNK_ROWS, Flat, of_series
from curvetest.model.working import Working
from curvetest.solve.inside import Inside
from curvetest.solve.kalman import Whitener
from curvetest.solve.nuisance import Nuisance, integrated_out, overlap_with, whitened_further
from curvetest.solve.products import Products
from curvetest.solve.reference import Variances

CACHED_VALUES = 2**16


@dataclass(frozen=True)
class Cells:
    """The weighted means of a working response over the cells of a model."""

    model: Model
    working: Working

    @cached_property
    def row_weight(self) -> Floats:
        return self.working.precision * self.working.weight

    @cached_property
    def information(self) -> Floats:
        """Of each mean under independent noise, (series or 1, cells)."""
        return self.model.rows.cells.sum(self.row_weight)

    @cached_property
    def mean(self) -> Floats:
        cells = self.model.rows.cells
        return self.working.y if len(cells) == cells.length else cells.mean(self.working.y, self.row_weight)

    @cached_property
    def presence(self) -> Floats:
        """How much each cell counts, from zero to one."""
        return np.minimum(self.model.rows.cells.sum(self.working.weight), 1)

    @cached_property
    def sizes(self) -> Floats:
        """The rows in each cell that are not missing."""
        return self.model.rows.cells.sum(self.working.present)

    @cached_property
    def scale(self) -> Floats:
        """The factor that gives every cell's serial noise the same variance.

        It follows the spread. Replicates, stated errors and a count's own variance bear on the nugget alone.
        """
        cells = self.model.rows.cells
        local = cells.sum(self.working.spread**-2.0) / cells.sizes
        typical = (self.information / local).sum(axis=1, keepdims=True) / self.presence.sum(axis=1, keepdims=True)
        return np.asarray(np.sqrt(local * typical))

    @cached_property
    def relative_size(self) -> Floats:
        """The inverse of each cell's nugget, where a typical one's is one."""
        return self.information / self.scale**2

    @cached_property
    def count(self) -> Floats:
        count = self.presence.sum(axis=1, keepdims=True)
        if not (absorption := self.model.absorption):
            return np.asarray(count)
        order, bins = self.model.rows.across_groups
        levels = np.maximum.reduceat(self.presence[:, order], bins.starts, axis=1).sum(axis=1, keepdims=True)
        return np.asarray(count - absorption.spent[:, None] * levels)

    @cached_property
    def nuisance(self) -> Nuisance | None:
        error = self.working.sd_error
        return None if error is None else Nuisance.of(error, self.model.rows.cells, self.row_weight)

    def design(self, chosen: Ints | slice = slice(None)) -> Floats:
        """The columns at these cells, (series or 1, cells, p)."""
        inputs = {name: values[..., chosen] for name, values in self.model.rows.cell_inputs.items()}
        blocks = [
            self._inside.means[term.name][:, chosen] if term.name in self._inside.means else term.columns(inputs)
            for term in self.model.terms
        ]
        batch = max(len(block) if block.ndim == 3 else 1 for block in blocks)
        columns = np.empty((batch, len(inputs["u"]), self.model.size))
        for block, place in zip(blocks, self.model.slices.values(), strict=True):
            columns[..., place] = block
        return self._absorbed(columns)

    @cached_property
    def _inside(self) -> Inside:
        rows = self.model.rows
        if not rows.binned:
            return self._among_replicates
        rough = [term for term in self.model.terms if not term.smooth]
        return Inside.of(rough, rows, rows.cells, self.working.y, self.row_weight)

    @cached_property
    def _among_replicates(self) -> Inside:
        """Only covariates vary there. What they spend there, they do not spend among the cells."""
        rows = self.model.rows
        terms = [term for term in self.model.terms if term.name == ADJUST and len(rows.positions) < len(rows)]
        return Inside.of(terms, rows, rows.positions, self.working.y, self.row_weight)

    @cached_property
    def steps(self) -> Ints:
        """The kind of step from the last cell of the unit that has any weight."""
        rows = self.model.rows
        last = last_before(self.presence[:, rows.in_time] > 0, rows.units.repeat(rows.units.starts))
        return self.model.noise.step_kinds(np.where(last < 0, np.inf, rows.clock - rows.clock[last]))

    def whitened(self, noise: NoiseGrid) -> tuple[Floats, Floats]:
        """The columns, (series or 1, cells, p), and y, (series, cells), as independent values under one noise model.

        They are in the order of `in_time`, and scaled as `Products` are.
        """
        values, innovation = self._reduced(noise, lambda values: values, partial(np.concatenate, axis=2))
        values = whitened_further(values, self.model.size) if self.nuisance else values
        values = values[:, 0] * np.sqrt(innovation)[..., None]
        return values[..., : self.model.size], values[..., self.model.size :].mT.reshape(len(self.mean), -1)

    def _reduced(
        self, noise: NoiseGrid, reduce: Callable[[Floats], Floats], join: Callable[[list[Floats]], Floats]
    ) -> tuple[Floats, Floats]:
        """Whiten [X, y] in pieces that fit in the cache, `reduce` each, and `join` those of successive cells.

        Series that share X and their weights are further columns of a batch of one. Also returns the geometric mean of
        the innovations' variances, (batch, models). The columns of any `nuisance` come between X and y.
        """
        rows, count = self.model.rows, len(self.mean)
        mean, order = self._absorbed(self.mean[..., None]), rows.in_time
        if self.nuisance:
            further = self._absorbed(self.nuisance.columns)
            mean = mean - further @ self.nuisance.mean[..., None]
        length = len(rows.cells) if self.model.absorption else CHUNK_ROWS
        whiteners: dict[tuple[int, int], Whitener] = {}
        stretches = []
        for start in range(0, len(rows.cells), length):
            stretch = slice(start, start + length)
            chosen = stretch if isinstance(order, slice) else order[stretch]
            design = self.design(chosen)
            if self.nuisance:
                design = np.concatenate([np.broadcast_to(design, (count, *design.shape[1:])), further[:, chosen]], 2)
            shared = len(design) == len(self.information) == len(noise.numbers) == 1
            y = mean[:, chosen].T if shared else mean[:, chosen]
            columns = np.empty((len(y), design.shape[1], design.shape[2] + y.shape[2]))
            factor = np.sqrt(self.information[:, chosen]) if noise.independent else self.scale[:, chosen]
            np.multiply(design, factor[..., None], out=columns[..., : design.shape[2]])
            np.multiply(y, factor[..., None], out=columns[..., design.shape[2] :])
            if noise.independent:
                stretches.append(reduce(columns[:, None]))
                continue
            if not whiteners:
                models = max(CACHED_VALUES // columns[0].size, 1)
                series = max(models // len(noise), 1)
            size, absence, steps = self.relative_size[:, chosen], 1 - self.presence[:, chosen], self.steps[:, stretch]
            batches = []
            for first in range(0, len(columns), series):
                batch, pieces = slice(first, first + series), []
                for model in range(0, len(noise), models):
                    if (first, model) not in whiteners:
                        numbers = of_series(noise.numbers, batch)[:, model : model + models]
                        whiteners[first, model] = Whitener(noise, numbers, *columns[batch].shape[::2])
                    own = of_series(size, batch), of_series(absence, batch), of_series(steps, batch)
                    pieces.append(reduce(whiteners[first, model](columns[batch], *own)))
                batches.append(np.concatenate(pieces, axis=1))
            stretches.append(np.concatenate(batches))
        log_det = np.zeros((1 if shared else count, len(noise)))
        for (first, model), whitener in whiteners.items():
            log_det[first : first + series, model : model + models] = whitener.log_det
        return join(stretches), np.exp(log_det / self.presence.sum(axis=1, keepdims=True))

    def products(self, noise: NoiseGrid) -> Products:
        count, size = len(self.mean), self.model.size

        def cross_products(values: Floats) -> Floats:
            """X'[X, y], and below that each y'y."""
            if values.shape[-1] == size + 1 or self.nuisance:
                return values.mT @ values
            squares = np.einsum("...ij,...ij->...j", values, values)[..., None, :]
            return np.concatenate([values[..., :size].mT @ values, squares], axis=-2)

        sums, innovation = self._reduced(noise, cross_products, lambda parts: sum(parts[1:], parts[0]))
        log_prior = noise.log_prior
        if self.nuisance:
            sums, log_det = integrated_out(sums, size)
            log_prior = log_prior - log_det / 2
        sums = sums if noise.independent else sums * innovation[..., None, None]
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
            cells += self._among_replicates.dof
        cells += self._spent_inside
        dof, squares, floor, log_odds = self.variances.prior(noise, innovation)
        absorption = self.model.absorption
        unabsorbed = np.ones((1, len(noise))) - (absorption.spent[:, None] if absorption else 0)
        return Products(gram, cross, total, cells, dof, squares, floor, log_prior + log_odds, innovation, unabsorbed)

    def nuisance_products(self, noise: NoiseGrid) -> tuple[Floats, Floats]:
        """For the columns G of the `nuisance`: the inverse root R of I + G'PG, and R G'P[X, y], by model."""
        sums = self._reduced(noise, lambda values: values.mT @ values, lambda parts: sum(parts[1:], parts[0]))[0]
        return overlap_with(sums, self.model.size)

    @cached_property
    def variances(self) -> Variances:
        return Variances(self.model, self.working, self.row_weight, self.count, self._among_replicates)

    @property
    def _spent_inside(self) -> Floats:
        """The degrees of freedom that fixed cycles take from the scatter inside the bins, and so not from the cells."""
        inside, model = self._inside, self.model
        fixed = [isinstance(model[name].prior, Flat) for name in inside.means for _ in range(model[name].size)]
        if not any(fixed):
            return np.zeros((1, 1))
        means, own = np.concatenate([*inside.means.values()], axis=2)[..., fixed], inside.gram[:, fixed][..., fixed]
        whole = own + means.mT @ (means * self.information[..., None])
        return np.asarray(np.trace(np.linalg.solve(whole, own), axis1=1, axis2=2)[:, None])

    def _absorbed(self, columns: Floats) -> Floats:
        """Quasi-demeaning (Fuller and Battese 1973), across the groups in each bin."""
        if not self.model.absorption:
            return columns
        order, bins = self.model.rows.across_groups
        means = bins.repeat(bins.mean(columns.mT[..., order], self.information[:, None, order]))[..., np.argsort(order)]
        return np.asarray(columns - (1 - np.sqrt(self.model.absorption.kept))[:, None, None] * means.mT)
