"""The design: each row's inputs, and the cells into which rows are averaged."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import cast

import numpy as np

from curvetest.arrays import Array, Bools, Floats, Ints
from curvetest.compiled import kernel

Inputs = Mapping[str, Floats]

# Per track. A free curve or a slope needs no more, and the noise is then judged at the scale that matters to them.
MOST_CELLS = 256
LONG_RUN = 8  # NumPy spends more on beginning a shorter run than on its values


def run_starts(*keys: Floats | Ints | None) -> Ints:
    """Where any of the keys changes."""
    given = [key for key in keys if key is not None]
    changes = np.zeros(len(given[0]), dtype=bool)
    changes[0] = True
    for key in given:
        changes[1:] |= key[1:] != key[:-1]
    return changes.nonzero()[0]


def last_before(present: Bools, first: Ints) -> Ints:
    """The index of the last present element before each, or -1 if there is none from its `first` on."""
    last = np.tile(np.arange(-1, present.shape[1] - 1), (len(present), 1))
    if not present.all():
        last[:, 1:] = np.maximum.accumulate(np.where(present[:, :-1], last[:, 1:], -1), axis=1)
    return np.where(last >= first, last, -1)


@dataclass(frozen=True)
class Runs:
    """A partition of the last axis into consecutive runs."""

    starts: Ints
    length: int

    def __len__(self) -> int:
        return len(self.starts)

    @cached_property
    def sizes(self) -> Ints:
        sizes = np.empty_like(self.starts)
        np.subtract(self.starts[1:], self.starts[:-1], out=sizes[:-1])
        sizes[-1:] = self.length - self.starts[-1:]
        return sizes

    @cached_property
    def index(self) -> Ints:
        """The run of each element."""
        index = np.zeros(self.length, dtype=int)
        index[self.starts[1:]] = 1
        return index.cumsum(out=index)

    def sum(self, values: Floats) -> Floats:
        if len(self) == self.length:
            return values
        sums = np.empty((*values.shape[:-1], len(self)))
        flat = np.require(values.reshape(-1, self.length), float, ["C", "W"])
        _add_up(flat, self.sizes, sums.reshape(-1, len(self)))
        return sums

    def mean(self, values: Floats, weight: Floats) -> Floats:
        """Zero where there is no weight."""
        return self.sum(values * weight) / np.maximum(self.sum(weight), 1e-300)

    def repeat(self, values: Array) -> Array:
        if len(self) == self.length:
            return values
        short = self.length < LONG_RUN * len(self)
        return cast(Array, values.take(self.index, axis=-1) if short else values.repeat(self.sizes, axis=-1))


@kernel(reordering=True)
def _add_up(values: Floats, sizes: Ints, sums: Floats) -> None:
    for series in range(len(values)):
        first = np.uint64(0)  # an unsigned index needs no check for counting from the end
        for run in range(len(sizes)):
            total, end = 0.0, first + np.uint64(sizes[run])
            for i in range(first, end):
                total += values[series, i]
            sums[series, run], first = total, end


@dataclass(frozen=True)
class Rows:
    """Rows in order of subject, group and x. A track is one subject's rows in one group.

    Attributes
    ----------
    inputs
        Columns by name, with the rows on the last axis. "x" is the axis scaled to [0, 1], and "u" an increasing
        map of it that serves as the clock of the noise.
    levels
        The distinct values of u, sorted.
    subject, group : (n,), optional
        Noise is independent between subjects or, without subjects, between groups.
    most_cells
        Beyond this many positions in a track, neighbouring ones share a cell. With None, each position is a cell.
    replicated
        Whether rows of a track at the same x are replicates, as they are unless they differ in a covariate.
    cluster : (n,), optional
        The independent units, if they are larger than the subjects. They are in order too.
    """

    inputs: Inputs
    levels: Floats
    subject: Ints | None = None
    group: Ints | None = None
    most_cells: int | None = MOST_CELLS
    replicated: bool = field(default=True, kw_only=True)
    cluster: Ints | None = field(default=None, kw_only=True)

    def __len__(self) -> int:
        return len(self.u)

    @property
    def u(self) -> Floats:
        return self.inputs["u"]

    @property
    def sampled(self) -> Ints | None:
        """Each row's independent unit: its cluster, or else its subject."""
        return self.subject if self.cluster is None else self.cluster

    def take(self, chosen: Ints | slice) -> "Rows":
        subject, group, cluster = (
            None if own is None else own[chosen] for own in (self.subject, self.group, self.cluster)
        )
        inputs = {name: values[..., chosen] for name, values in self.inputs.items()}
        return replace(self, inputs=inputs, subject=subject, group=group, cluster=cluster)

    def as_one_series(self) -> tuple[Ints, "Rows"]:
        """The order of time, and the rows in it with the subjects as replicates."""
        order = np.argsort(self.u, kind="stable")
        return order, replace(self, subject=None, cluster=None).take(order)

    def with_inputs(self, **more: Floats) -> "Rows":
        """The runs that were already found are kept."""
        rows = replace(self, inputs={**self.inputs, **more})
        vars(rows).update({name: runs for name, runs in vars(self).items() if isinstance(runs, Runs)})
        return rows

    @cached_property
    def tracks(self) -> Runs:
        whole = self.subject is None and self.group is None
        return Runs(np.zeros(1, dtype=int) if whole else run_starts(self.subject, self.group), len(self))

    @cached_property
    def positions(self) -> Runs:
        """Runs of replicates."""
        starts = run_starts(self.u, self.subject, self.group) if self.replicated else np.arange(len(self))
        return Runs(starts, len(self))

    @cached_property
    def replicates(self) -> tuple[Ints | slice, Runs] | None:
        """The rows that have any, or all if many do, and their runs. A few ties in a long record then cost little."""
        if len(positions := self.positions) == len(self):
            return None
        if len(positions) < 0.9 * len(self):
            return slice(None), positions
        several = np.flatnonzero(positions.sizes > 1)
        sizes = positions.sizes[several]
        runs = Runs(sizes.cumsum() - sizes, int(sizes.sum()))
        return np.arange(runs.length) + runs.repeat(positions.starts[several] - runs.starts), runs

    @cached_property
    def visits(self) -> Ints:
        """The number of positions in each track."""
        return Runs(self.positions.starts.searchsorted(self.tracks.starts), len(self.positions)).sizes

    def last_position(self, weight: Floats) -> Ints:
        """Before each position, the last of its track that has any weight, or -1."""
        return last_before(self.positions.sum(weight) > 0, np.repeat(np.cumsum(self.visits) - self.visits, self.visits))

    def innovations(self, values: Floats, weight: Floats) -> tuple[Floats, Floats]:
        """Each value less what the last position of its track predicts, and the correlation, (series, 1), with that."""
        positions, last = self.positions, self.last_position(weight)
        means = positions.mean(values, weight) if len(positions) < len(self) else values
        before = means.take(last[0], axis=1) if len(last) == 1 else np.take_along_axis(means, last, axis=1)
        before = positions.repeat(before * (last >= 0))
        weighted = values * weight
        carried = np.vecdot(weighted, before)[:, None] / (np.vecdot(weighted, values)[:, None] + 1e-300)
        return values - np.maximum(carried, 0) * before, carried

    @cached_property
    def binned(self) -> bool:
        return self.most_cells is not None and bool(self.visits.max() > self.most_cells)

    @cached_property
    def edges(self) -> Floats:
        """Where each bin of x begins. Bins hold equally many levels, but span no wide gap."""
        if self.most_cells is None or not self.binned:
            return self.levels
        first = np.append(True, np.diff(self.levels) > np.pi / self.most_cells)
        first[np.arange(self.most_cells) * len(self.levels) // self.most_cells] = True
        return np.asarray(self.levels[first])

    @cached_property
    def cells(self) -> Runs:
        if not self.binned:
            return self.positions
        if len(self.tracks) * len(self.edges) > len(self):  # look the fewer up among the more
            return Runs(run_starts(np.searchsorted(self.edges, self.u, "right"), self.subject, self.group), len(self))
        first = np.zeros(len(self) + 1, dtype=bool)
        for start, size in zip(self.tracks.starts.tolist(), self.tracks.sizes.tolist(), strict=True):
            first[start + np.append(0, np.searchsorted(self.u[start : start + size], self.edges))] = True
        return Runs(np.flatnonzero(first[:-1]), len(self))

    @cached_property
    def cell_inputs(self) -> Inputs:
        if len(self.cells) == len(self):
            return self.inputs
        if not self.binned:
            return {name: values[..., self.cells.starts] for name, values in self.inputs.items()}
        return {name: self.cells.sum(values) / self.cells.sizes for name, values in self.inputs.items()}

    @property
    def evenly(self) -> Floats:
        """The cells on an axis that they fill evenly: the input "even", unless u is one."""
        return self.cell_inputs.get("even", self.cell_inputs["u"])

    @cached_property
    def cell_bin(self) -> Ints:
        return np.searchsorted(self.edges, self.u[self.cells.starts], "right") - 1

    @cached_property
    def across_groups(self) -> tuple[Ints, Runs]:
        """The cells in order of their bins, and the bins in that order."""
        order = np.argsort(self.cell_bin, kind="stable")
        return order, Runs(run_starts(self.cell_bin[order]), len(order))

    @cached_property
    def in_time(self) -> Ints | slice:
        """The cells in the order of their noise, in which a subject's groups are interleaved."""
        if self.subject is None or self.group is None:
            return slice(None)
        return np.lexsort((self.cell_bin, self.subject[self.cells.starts]))

    @cached_property
    def units(self) -> Runs:
        """The independent runs of cells, in the order of `in_time`."""
        unit = self.group if self.subject is None else self.subject
        return Runs(np.zeros(1, dtype=int) if unit is None else run_starts(unit[self.cells.starts]), len(self.cells))

    @cached_property
    def clock(self) -> Floats:
        """The time of each cell, in the order of `in_time`. A subject's groups keep the same time."""
        if isinstance(self.in_time, slice) or not self.binned:
            return self.cell_inputs["u"][self.in_time]
        return self.edges[self.cell_bin][self.in_time]
