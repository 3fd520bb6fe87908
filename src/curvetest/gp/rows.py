"""The observations as the engine sees them, and their averaging into bins."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from curvetest.arrays import Bools, Floats, Ints

MOST_BINS = 256  # that a free curve is fitted to
MOST_WEIGHT = 3.0  # of one position's replicates, relative to the median
WIDE_GAP = 4.001  # mean widths of a bin


@dataclass(frozen=True)
class Rows:
    """Series that share their positions and weights.

    Attributes
    ----------
    x : (n,)
        Positions in [0, 1], sorted within each unit.
    y : (series, n)
        Values of order one. Those marked `absent` are ignored, but must be finite.
    sd : (n,)
        The noise's standard deviation: up to a common factor, or at least this when `stated`.
    unit : (n,), optional
        The subject of each row, sorted. Noise is independent between units.
    effects : (q, q), optional
        A root of the covariance of each unit's own polynomial, relative to the noise variance.
    scatter, scatter_dof
        The sum of squares that averaging replicates took away, per series, and its degrees of freedom.
    """

    x: Floats
    y: Floats
    sd: Floats
    stated: bool = False
    absent: Bools | None = None
    unit: Ints | None = None
    effects: Floats | None = None
    scatter: Floats | None = None
    scatter_dof: int = 0

    @property
    def present(self) -> Bools:
        return np.ones(self.y.shape, dtype=bool) if self.absent is None else ~self.absent

    @property
    def tallied(self) -> bool:
        """Whether each row sums up replicates of its own, as a stated error or many trials imply."""
        return self.stated or bool(np.median(self.sd) < 0.5)

    @property
    def unit_starts(self) -> Ints:
        return np.zeros(1, dtype=int) if self.unit is None else run_starts(self.unit)

    @property
    def level_starts(self) -> Ints:
        """Where each run of replicates begins."""
        return run_starts(self.x) if self.unit is None else run_starts(self.x, self.unit)

    @property
    def visits(self) -> int:
        """The typical number of distinct positions in a unit."""
        levels = self.level_starts
        if self.unit is None:
            return len(levels)
        return int(np.median(np.diff(run_starts(self.unit[levels]), append=len(levels))))

    def without(self, absent: Bools) -> "Rows":
        return replace(self, absent=absent if absent.any() else None)

    def take(self, rows: Ints | Bools | slice) -> "Rows":
        taken = replace(self, x=self.x[rows], y=self.y[:, rows], sd=self.sd[rows])
        if self.unit is not None:
            taken = replace(taken, unit=self.unit[rows])
        return taken if self.absent is None else taken.without(self.absent[:, rows])

    def series(self, chosen: Ints | Bools | slice) -> "Rows":
        taken = replace(self, y=self.y[chosen], scatter=None if self.scatter is None else self.scatter[chosen])
        return taken if self.absent is None else taken.without(self.absent[chosen])

    def alone(self, index: int = 0) -> "Rows":
        """One series, with its absent rows deleted."""
        one = self.series(slice(index, index + 1))
        return one if one.absent is None else one.take(~one.absent[0])

    def complete_batches(self) -> Iterator[tuple[Ints, "Rows"]]:
        """The complete series together, then each of the others alone."""
        incomplete = np.asarray(~self.present.all(axis=1))
        if not incomplete.all():
            yield np.flatnonzero(~incomplete), self.series(~incomplete)
        for index in np.flatnonzero(incomplete).tolist():
            yield np.array([index]), self.alone(index)


def run_starts(*keys: Floats | Ints) -> Ints:
    """Where any of the keys changes."""
    changes = np.ones(len(keys[0]), dtype=bool)
    changes[1:] = np.logical_or.reduce([key[1:] != key[:-1] for key in keys])
    return np.flatnonzero(changes)


def bin_of(x: Floats, bins: int) -> Ints:
    # The offset keeps evenly spaced points off the edges, where rounding would decide their bin.
    return np.asarray(np.minimum((x * bins + 1e-6).astype(int), bins - 1))


def condense(rows: Rows, most: int, keep_scatter: bool = False, by_width: bool = False) -> Rows:
    """Average each unit's rows into about `most` bins; shorter units stay as they are.

    A smooth curve loses nothing by this, and the noise of the averages is then modelled at the scale that matters.
    Bins hold equally many positions, which makes them alike in their noise, but span no wide gap. With units, or
    `by_width`, they are equally wide instead. No row may be absent. `keep_scatter` is for designs with few levels,
    whose bins hold only replicates.
    """
    if np.diff(rows.unit_starts, append=len(rows.x)).max() <= most:
        return rows
    starts = rows.level_starts
    levels = np.bincount(rows.unit[starts]).max() if rows.unit is not None else len(starts)
    each, rows = -(-levels // most), rows if keep_scatter else capped(rows)
    if each > 1 and (by_width or rows.unit is not None):
        bins = bin_of(rows.x, -(-levels // each))
        starts = run_starts(bins) if rows.unit is None else run_starts(bins, rows.unit)
    elif each > 1:
        starts = np.union1d(starts[::each], 1 + np.flatnonzero(np.diff(rows.x) > WIDE_GAP / most))
    return average(rows, starts, keep_scatter)


def capped(rows: Rows) -> Rows:
    """Replicates may share an error, so a position with far more of them than the rest must not outweigh those."""
    if rows.stated or len(starts := rows.level_starts) == len(rows.x):
        return rows
    sizes = np.diff(starts, append=len(rows.x))
    return replace(
        rows, sd=rows.sd * np.repeat(np.sqrt(np.maximum(sizes / (MOST_WEIGHT * np.median(sizes)), 1)), sizes)
    )


def average(rows: Rows, starts: Ints, keep_scatter: bool = False) -> Rows:
    """Weighted means of the runs of rows that begin at `starts`."""
    weight = rows.sd**-2.0
    total = np.add.reduceat(weight, starts)
    y = np.add.reduceat(rows.y * weight, starts, axis=1) / total
    sizes = np.diff(starts, append=len(weight))
    first = rows.x[starts]
    # Measured from the run's first point, so that replicates keep exactly their position.
    x = first + np.add.reduceat((rows.x - np.repeat(first, sizes)) * weight, starts) / total
    averaged = replace(rows, x=x, y=y, sd=total**-0.5, unit=None if rows.unit is None else rows.unit[starts])
    if not keep_scatter:
        return averaged
    scatter = (rows.y - np.repeat(y, sizes, axis=1)) ** 2 @ weight
    return replace(averaged, scatter=scatter, scatter_dof=len(weight) - len(starts))


def pooled(rows: Rows, own: Floats | None) -> Rows:
    """All the units as one series, with their `own` curves taken out."""
    if own is None:
        return rows
    return replace(rows, y=rows.y - own, unit=None, effects=None).take(np.argsort(rows.x, kind="stable"))
