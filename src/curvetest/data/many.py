"""Many series on their way to samples. A bad value spoils its own series only."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from curvetest.arrays import Floats, Ints
from curvetest.data.covariates import as_numbers
from curvetest.data.sample import Sample, faults, with_values

# Series are laid on the union of their rows while at least this share of the matrix would be filled.
LEAST_FILLED = 0.25


@dataclass(frozen=True)
class Matrix:
    """Series on one sorted design. By role, `values` are as given: (series, rows), or (1, rows) if `common`."""

    design: Sample
    values: Mapping[str, Floats]
    names: Mapping[str, str]
    common: frozenset[str] = frozenset()

    def __len__(self) -> int:
        return len(self.values["y"])

    def matrices(self) -> Iterator[tuple[Ints, "Matrix"]]:
        yield np.arange(len(self)), self

    def checked(self) -> tuple[Sample, dict[int, str]]:
        """The sample, and the complaint about each series that has a bad value and is left empty in it."""
        y = self.values["y"]
        infinities = [(role, np.isinf(values), "is infinite") for role, values in self.values.items()]
        complaints: dict[int, str] = {}
        for role, bad, problem in [*infinities, *faults(self.design.response, self.values, self.names)]:
            bad, values = np.broadcast_to(bad, y.shape), np.broadcast_to(self.values[role], y.shape)
            for series in np.flatnonzero(bad.any(axis=1)).tolist():
                value = values[series, bad[series].argmax()]
                complaints.setdefault(series, f"in {self.names[role]!r}, {value} {problem}")
        if complaints:
            y = y.copy()
            y[list(complaints)] = np.nan
        return with_values(self.design, {**self.values, "y": y}), complaints


@dataclass(frozen=True)
class Long:
    """`count` series with a row for each value, in any order. `series` numbers each row's owner from 0."""

    design: Sample
    values: Mapping[str, Floats]
    names: Mapping[str, str]
    series: Ints
    count: int

    def __len__(self) -> int:
        return self.count

    def matrices(self) -> Iterator[tuple[Ints, Matrix]]:
        """The series that have most of their rows in common, together, with their numbers."""
        order, slots = self._slots()
        if len(order) >= LEAST_FILLED * self.count * (slots.max(initial=0) + 1):
            yield self._matrix(np.arange(self.count), order, slots)
            return
        owned = np.split(np.arange(len(order)), np.bincount(self.series, minlength=self.count).cumsum()[:-1])
        alike = defaultdict(list)
        for series, own in enumerate(owned):
            alike[slots[own].tobytes()].append(series)
        for members in alike.values():
            chosen = np.concatenate([owned[series] for series in members])
            yield self._matrix(np.array(members), order[chosen], slots[chosen])

    def _slots(self) -> tuple[Ints, Ints]:
        """The rows in order of series and x, and the column of each in a matrix of all the series."""
        design = self.design
        labelled = [as_numbers(part) for part in (design.group, design.subject, *design.adjust) if part is not None]
        levels, cells = np.unique(design.x, return_inverse=True)
        for key in labelled if design.covariate is None else [*labelled, design.covariate]:
            cells = cells * len(key) + np.unique(key, return_inverse=True)[1]
            levels, cells = np.unique(cells, return_inverse=True)
        places = self.series * len(levels) + cells
        order = np.argsort(places, kind="stable")
        places, cells, rows = places[order], cells[order], np.arange(len(order))
        replicate = rows - np.maximum.accumulate(rows * (np.diff(places, prepend=-1) > 0))
        widths = np.zeros(len(levels), dtype=int)
        np.maximum.at(widths, cells, replicate + 1)
        return order, (widths.cumsum() - widths)[cells] + replicate

    def _matrix(self, members: Ints, rows: Ints, slots: Ints) -> tuple[Ints, Matrix]:
        _, first, across = np.unique(slots, return_index=True, return_inverse=True)
        down = np.searchsorted(members, self.series[rows])
        matrices = {role: np.full((len(members), len(first)), np.nan) for role in self.values}
        for role, matrix in matrices.items():
            matrix[down, across] = self.values[role][rows]
        return members, Matrix(self.design.rows(rows[first]), matrices, self.names)
