"""From a working response to its cell means. None of this depends on the terms or the noise, so models share it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from curvetest.arrays import Floats, Ints
from curvetest.model.noise import NoiseGrid
from curvetest.model.rows import Rows, Runs, last_before
from curvetest.model.terms import Term
from curvetest.model.working import Working
from curvetest.solve.inside import Inside
from curvetest.solve.nuisance import Nuisance


@dataclass(frozen=True, eq=False)
class Cells:
    """The weighted means of a working response over the cells of these rows."""

    rows: Rows
    working: Working
    _steps: dict[float, Ints] = field(default_factory=dict, init=False)
    _insides: dict[bool, tuple[Sequence[Term], Inside]] = field(default_factory=dict, init=False)

    @cached_property
    def row_weight(self) -> Floats:
        return self.working.precision * self.working.weight

    @cached_property
    def information(self) -> Floats:
        """Of each mean under independent noise, (series or 1, cells)."""
        return self.rows.cells.sum(self.row_weight)

    @cached_property
    def mean(self) -> Floats:
        cells = self.rows.cells
        return self.working.y if len(cells) == cells.length else cells.mean(self.working.y, self.row_weight)

    @cached_property
    def presence(self) -> Floats:
        """How much each cell counts, from zero to one."""
        return np.minimum(self.rows.cells.sum(self.working.weight), 1)

    @cached_property
    def count(self) -> Floats:
        """Of the cells, by their presence, (series or 1, 1)."""
        return np.asarray(self.presence.sum(axis=1, keepdims=True))

    @cached_property
    def sizes(self) -> Floats:
        """The rows in each cell that are not missing."""
        return self.rows.cells.sum(self.working.present)

    @cached_property
    def scale(self) -> Floats:
        """The factor that gives every cell's serial noise the same variance.

        It follows the spread. Replicates, stated errors and a count's own variance bear on the nugget alone.
        """
        local = self.rows.cells.sum(1 / self.working.spread**2) / self.rows.cells.sizes
        return np.asarray(np.sqrt(local * ((self.information / local).sum(axis=1, keepdims=True) / self.count)))

    @cached_property
    def relative_size(self) -> Floats:
        """The inverse of each cell's nugget, where a typical one's is one."""
        return self.information / self.scale**2

    @cached_property
    def nuisance(self) -> Nuisance | None:
        error = self.working.sd_error
        return None if error is None else Nuisance.of(error, self.rows.cells, self.row_weight)

    @cached_property
    def squares(self) -> Floats:
        """Of the rows about zero, (series, 1)."""
        return np.asarray(np.vecdot(self.working.y**2, self.row_weight)[:, None])

    @cached_property
    def further_replicates(self) -> Floats:
        """The weight beyond one row's at each position, in all, (series or 1, 1)."""
        if self.rows.replicates is None:
            return np.zeros((1, 1))
        chosen, runs = self.rows.replicates
        return np.asarray(np.maximum(runs.sum(self.working.weight[:, chosen]) - 1, 0).sum(axis=1, keepdims=True))

    @cached_property
    def replication(self) -> Floats:
        """The weight at a typical position, (series or 1, 1)."""
        total = self.working.weight.sum(axis=1, keepdims=True)
        return np.asarray(total / (total - self.further_replicates))

    @cached_property
    def squares_among_replicates(self) -> Floats | None:
        """(series, 1). Subjects are no replicates."""
        if self.rows.subject is not None or self.rows.replicates is None:
            return None
        chosen, runs = self.rows.replicates
        y, weight = self.working.y[:, chosen], self.row_weight[:, chosen]
        return np.asarray(np.vecdot((y - runs.repeat(runs.mean(y, weight))) ** 2, weight)[:, None])

    def steps(self, noise: NoiseGrid) -> Ints:
        """The kind of step from the last cell of the unit that has any weight."""
        if noise.steps not in self._steps:
            rows = self.rows
            last = last_before(self.presence[:, rows.in_time] > 0, rows.units.repeat(rows.units.starts))
            self._steps[noise.steps] = noise.step_kinds(np.where(last < 0, np.inf, rows.clock - rows.clock[last]))
        return self._steps[noise.steps]

    def inside(self, terms: Sequence[Term], runs: Runs) -> Inside:
        """The cells or the positions. The last is kept, since a fit is followed by a test of the same terms."""
        known, inside = self._insides.get(binned := runs is not self.rows.positions, ((), None))
        if inside is None or [*map(id, known)] != [*map(id, terms)]:
            inside = Inside.of(terms, self.rows, runs, self.working.y, self.row_weight)
            self._insides[binned] = terms, inside
        return inside
