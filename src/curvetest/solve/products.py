"""From a working response to its GLS cross-products under every noise model."""

from collections.abc import Iterator
from dataclasses import dataclass, fields
from functools import cached_property
from itertools import pairwise

import numpy as np

from curvetest.arrays import Floats, Ints
from curvetest.model.model import Model
from curvetest.model.noise import NoiseGrid
from curvetest.model.rows import last_before
from curvetest.model.terms import CHUNK_ROWS, of_series
from curvetest.solve.kalman import whiten

CACHED_VALUES = 2**18
LEAST_VARIANCE = 1e-9  # of the noise, relative to the mean square of y. It keeps noise-free data clear of rounding.
KNOWN_DOF = 1e6


@dataclass(frozen=True)
class Working:
    """A Gaussian response `y`, (series, n). The other arrays may have one row that serves every series.

    `precision` is the inverse variance, up to a factor that is at least `least`, (series, 1). `weight` runs from one
    down to zero for an outlier or a missing value, and is how much the row counts. `spread` is the part of the
    standard deviation that changes smoothly along the axis.
    """

    y: Floats
    precision: Floats
    weight: Floats
    least: Floats
    spread: Floats

    def series(self, chosen: Ints) -> "Working":
        others = (of_series(getattr(self, part.name), chosen) for part in fields(self)[1:])
        return Working(self.y[chosen], *(rows[:1] if len(rows) > 1 and (rows == rows[0]).all() else rows for rows in others))


@dataclass(frozen=True)
class Products:
    """X'PX, X'Py and y'Py, where each noise model's P is scaled to the same determinant.

    `gram` is (series or 1, models, p, p), `cross` (series, models, p), and the rest are (series, models). `count` is
    the number of cells. The noise variance has a conjugate prior of `prior_dof` degrees of freedom with the sum of
    squares `prior_squares`, and is at least `floor`. It is that of an `innovation`, in the units of `Noise`.
    """

    gram: Floats
    cross: Floats
    total: Floats
    count: Floats
    prior_dof: Floats
    prior_squares: Floats
    floor: Floats
    log_prior: Floats
    innovation: Floats

    def series(self, chosen: Ints) -> "Products":
        return Products(*(of_series(getattr(self, part.name), chosen) for part in fields(self)))

    def models(self, chosen: Ints) -> "Products":
        return Products(*(getattr(self, part.name)[:, chosen] for part in fields(self)))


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
        # The common line is absorbed too, so its two degrees of freedom are not spent twice.
        return np.asarray(count - absorption.spent * np.maximum(levels - 2, 0))

    @cached_property
    def design(self) -> tuple[Floats, Floats | None]:
        """The columns, (series or 1, cells, p), and any cross-products with y of what varies inside the cells."""
        rows, blocks = self.model.rows, []
        within = None
        for term in self.model.terms:
            if term.smooth or not rows.binned:
                blocks.append(term.columns(rows.cell_inputs))
            else:
                means, within = self._split(term.name)
                blocks.append(means)
        batch = max(len(block) if block.ndim == 3 else 1 for block in blocks)
        columns = np.empty((batch, len(rows.cells), self.model.size))
        for block, place in zip(blocks, self.model.slices.values(), strict=True):
            columns[..., place] = block
        return columns, within

    @cached_property
    def steps(self) -> Ints:
        """The kind of step from the last cell of the unit that has any weight."""
        rows = self.model.rows
        last = last_before(self.presence[:, rows.in_time] > 0, rows.units.repeat(rows.units.starts))
        return self.model.noise.step_kinds(np.where(last < 0, np.inf, rows.clock - rows.clock[last]))

    def whitened(self, columns: Floats, noise: NoiseGrid) -> Iterator[tuple[slice, slice, Floats, Floats]]:
        """Columns, (batch, cells, q), as independent values, (batch, models, cells, q), in the order of `in_time`.

        They come in pieces that fit in the cache, each with its series, its models, and the geometric mean of the
        innovations' variances, by which the cross-products are to be multiplied.
        """
        order, columns = self.model.rows.in_time, self.absorbed(columns)
        if noise.independent:
            yield (
                slice(None),
                slice(None),
                (columns * np.sqrt(self.information)[..., None])[:, None, order],
                np.ones((1, 1)),
            )
            return
        columns = (columns * self.scale[..., None])[:, order]
        size, presence = self.relative_size[:, order], self.presence[:, order]
        shape = columns.shape[:2]
        arrays = [columns, *(np.broadcast_to(array, shape) for array in (size, 1 - presence, self.steps))]
        cells = presence.sum(axis=1, keepdims=True)
        models = max(1, CACHED_VALUES // columns[0].size)
        count = max(1, models // len(noise))
        for first in range(0, len(columns), count):
            batch = slice(first, first + count)
            for start in range(0, len(noise), models):
                chosen = slice(start, start + models)
                values, log_det = whiten(*(array[batch] for array in arrays), noise, chosen)
                own = batch if len(cells) > 1 else slice(None)
                yield batch, chosen, values, np.exp(log_det / cells[own])

    def products(self, noise: NoiseGrid) -> Products:
        (design, within), count, size = self.design, len(self.mean), self.model.size
        shared = len(design) == len(self.information) == 1 and (count == 1 or not self.model.absorption)
        responses = self.mean.T[None] if shared else self.mean[..., None]
        design = np.broadcast_to(design, (len(responses), *design.shape[1:]))
        columns = np.concatenate([design, responses], axis=-1)
        left = np.empty((len(columns), len(noise), size, columns.shape[-1]))
        total = np.empty((len(columns), len(noise), responses.shape[-1]))
        innovation = np.empty(total.shape[:2])
        for batch, models, values, variance in self.whitened(columns, noise):
            innovation[batch, models] = variance
            left[batch, models] = values[..., :size].mT @ values
            total[batch, models] = np.einsum("...ij,...ij->...j", values[..., size:], values[..., size:])
        left *= innovation[..., None, None]
        total *= innovation[..., None]
        gram = left[..., :size]
        cross = left[..., size:].transpose(0, 3, 1, 2).reshape(count, len(noise), size)
        total = total.transpose(0, 2, 1).reshape(count, len(noise))
        if within is not None:
            gram = gram + within[: len(gram), None, :-1, :-1]
            cross, total = cross + within[:, None, :-1, -1], total + within[:, None, -1, -1]
        cells = np.broadcast_to(self.count, total.shape)
        return Products(gram, cross, total, cells, *self._variance_prior(noise), noise.log_prior[None], innovation)

    @cached_property
    def reference(self) -> tuple[Floats, Floats]:
        """The variance that replicates or stated errors vouch for, and its degrees of freedom, (series, 1) each."""
        positions, working = self.model.rows.positions, self.working
        scatter = dof = np.zeros((len(working.y), 1))
        if len(positions) < positions.length and self.model.rows.subject is None:
            centred = working.y - positions.repeat(positions.mean(working.y, self.row_weight))
            dof = dof + np.maximum(positions.sum(working.weight) - 1, 0).sum(axis=1, keepdims=True)
            scatter = np.vecdot(centred**2, self.row_weight)[:, None] / np.maximum(dof, 1e-300)
        # Only the scatter beyond the stated errors is an estimate (Satterthwaite).
        variance = np.maximum(scatter, working.least)
        estimated = 1 - working.least / np.maximum(variance, 1e-300)
        return variance, np.where(estimated > 0, dof / (estimated**2 + dof / KNOWN_DOF + 1e-300), KNOWN_DOF)

    def _variance_prior(self, noise: NoiseGrid) -> tuple[Floats, Floats, Floats]:
        variance, dof = self.reference
        least = LEAST_VARIANCE * np.vecdot(self.working.y**2, self.row_weight)[:, None] / self.count + 1e-200
        variance = np.maximum(variance, least)
        factor, trust = np.array([model.excess for model in noise.models]).T
        dof = dof / (1 + dof / trust)
        return dof, dof * variance * factor, np.where(factor > 1, variance, np.maximum(least, self.working.least))

    def absorbed(self, columns: Floats) -> Floats:
        """Quasi-demeaning (Fuller and Battese 1973), across the groups in each bin."""
        if not self.model.absorption:
            return columns
        order, bins = self.model.rows.across_groups
        means = bins.repeat(bins.mean(columns.mT[..., order], self.information[:, None, order]))[..., np.argsort(order)]
        return np.asarray(columns - (1 - np.sqrt(self.model.absorption.kept))[:, None, None] * means.mT)

    def _split(self, name: str) -> tuple[Floats, Floats]:
        """The cell means of a term that varies inside the cells, and what that variation says of its coefficients.

        The scatter that it leaves unexplained belongs to another scale of the noise, so it is left out of y'Py.
        """
        rows, term = self.model.rows, self.model[name]
        count, size = len(self.mean), term.size
        sums, raw = np.empty((count, len(rows.cells), size + 1)), np.zeros((count, size + 1, size + 1))
        firsts = np.unique(np.searchsorted(rows.cells.starts, np.arange(0, len(rows), CHUNK_ROWS), "right") - 1)
        bounds = np.append(rows.cells.starts, len(rows))
        for first, end in pairwise([*firsts, len(rows.cells)]):
            chunk = slice(bounds[first], bounds[end])
            columns = np.empty((count, chunk.stop - chunk.start, size + 1))
            columns[..., :-1] = term.columns({key: values[..., chunk] for key, values in rows.inputs.items()})
            columns[..., -1] = self.working.y[:, chunk]
            weighted = columns * self.row_weight[:, chunk, None]
            sums[:, first:end] = np.add.reduceat(weighted, bounds[first:end] - chunk.start, axis=1)
            raw += weighted.mT @ columns
        means = sums / np.maximum(self.information, 1e-300)[..., None]
        inside = raw - sums.mT @ means
        gram, cross = inside[:, :-1, :-1], inside[:, :-1, -1:]
        ridge = 1e-10 * np.trace(raw[:, :-1, :-1], axis1=1, axis2=2)[:, None, None] * np.eye(size)
        gram += ridge
        inside[:, -1:, -1:] = cross.mT @ np.linalg.solve(gram, cross)
        place = np.r_[self.model.slices[name], self.model.size]
        within = np.zeros((count, self.model.size + 1, self.model.size + 1))
        within[:, place[:, None], place] = inside
        return means[..., :-1], within
