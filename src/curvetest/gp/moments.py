"""The chunked pass over the rows that gathers all a weighted linear solve needs."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import groupby, pairwise

import numpy as np

from curvetest.arrays import Bools, Floats, Ints
from curvetest.gp.noise import NoiseGrid
from curvetest.gp.precision import Precision
from curvetest.gp.rows import Rows

Design = Callable[[Floats], Floats]  # positions (n,) to columns (n, p), or to several designs (designs, n, p)

CHUNK_ROWS = 16_384
CHUNK_VALUES = 2**17  # about what a processor's cache holds
MOST_CORRECTED_GAPS = 48  # past this, deleting the rows is cheaper than correcting for them
# The least noise variance, relative to the mean square of y. It keeps noise-free data clear of rounding error.
LEAST_VARIANCE = 1e-9


@dataclass(frozen=True)
class Moments:
    """Products of the design X and the data y through each noise model's inverse covariance P.

    `gram` is X'PX, (distinct, models, p, p), and series s has `gram[owner[s]]`. `cross` is X'Py, (series, models, p).
    `total` is y'Py and `log_det` is -log|P|, (series, models). `count` is the number of rows and `floor` the least
    noise variance, (series,).
    """

    gram: Floats
    owner: Ints
    cross: Floats
    total: Floats
    log_det: Floats
    count: Floats
    floor: Floats
    grid: NoiseGrid
    most_dof: float = np.inf

    def less(self, coefficients: Floats) -> "Moments":
        """Of one series, once the curve with these coefficients is subtracted from it."""
        moved = self.gram @ coefficients
        return replace(self, cross=self.cross - moved, total=self.total - (2 * self.cross - moved) @ coefficients)

    def series(self, index: int) -> "Moments":
        arrays = (a[index : index + 1] for a in (self.cross, self.total, self.log_det, self.count, self.floor))
        cross, total, log_det, count, floor = arrays
        gram, owner = self.gram[self.owner[index]][None], np.zeros(1, dtype=int)
        return Moments(gram, owner, cross, total, log_det, count, floor, self.grid, self.most_dof)


def moments(rows: Rows, grid: NoiseGrid, design: Design, which: Ints | None = None) -> Moments:
    """Sum over chunks of whole units. With several designs, series s uses design `which[s]`."""
    rows = rows.alone() if len(rows.y) == 1 else rows
    present = rows.present
    rows = rows if rows.absent is None else replace(rows, y=np.where(present, rows.y, 0.0))
    which = np.zeros(len(rows.y), dtype=int) if which is None else which
    gappy = np.flatnonzero(~present.all(axis=1))
    sums: list[Floats] = []
    for chunk in _chunks(rows):
        part = rows.take(chunk)
        columns = design(part.x)
        products = _products(part, grid, columns.reshape(-1, *columns.shape[-2:]), which, gappy)
        sums = [before + more for before, more in zip(sums, products, strict=True)] if sums else products
    shared, own, cross, total, log_det = sums
    owner = which.copy()
    owner[gappy] = len(shared) + np.arange(len(gappy))
    count = present.sum(axis=1).astype(float)
    floor = LEAST_VARIANCE * ((rows.y / rows.sd) ** 2).sum(axis=1) / count + 1e-200
    if rows.scatter is not None:
        total, count = total + rows.scatter[:, None], count + rows.scatter_dof
    # However many visits there are, the units' own curves are known only through the number of units.
    most_dof = np.inf if rows.effects is None else len(rows.unit_starts) - 1.0
    floor = np.maximum(floor, float(rows.stated))
    return Moments(np.concatenate([shared, own]), owner, cross, total, log_det, count, floor, grid, most_dof)


def unit_scatter(rows: Rows, grid: NoiseGrid, design: Design, coefficients: Floats, share: Floats) -> Floats:
    """The covariance of one series' X'Py, (p, p), as the units' own contributions show it, whatever the noise is.

    P is the sum of the models' inverse covariances, each times its `share`.
    """
    scores = []
    for chunk in _chunks(rows):
        part = rows.take(chunk)
        columns = design(part.x)
        solved = share @ Precision(part, grid)(part.y - columns @ coefficients)[0]
        scores.append(np.add.reduceat(columns * solved[:, None], part.unit_starts))
    units = len(rows.unit_starts)
    # The second factor is the jackknife's: each unit has helped to fit the model by which it is weighted.
    return np.asarray(np.cov(np.concatenate(scores).T) * units * units / (units - 1))


def _chunks(rows: Rows) -> Iterator[slice]:
    """A single unit is cut too, which drops the correlation across the cut: callers condense slow questions first."""
    cuts = np.arange(0, len(rows.x), CHUNK_ROWS)
    if rows.unit is not None:
        starts = rows.unit_starts
        cuts = np.unique(starts[np.searchsorted(starts, cuts, side="right") - 1])
    else:
        cuts = np.unique(np.searchsorted(rows.x, rows.x[cuts[len(rows.x) - cuts > 64]])) if len(cuts) > 1 else cuts
    return (slice(low, high) for low, high in pairwise([*cuts, len(rows.x)]))


def _products(rows: Rows, grid: NoiseGrid, columns: Floats, which: Ints, gappy: Ints) -> list[Floats]:
    """Each design's gram, those of the `gappy` series, and every series' cross, total and log_det."""
    deleted = (~rows.present[gappy]).sum(axis=1) > MOST_CORRECTED_GAPS
    absent = ~rows.present[gappy] & ~deleted[:, None]
    groups = _model_groups(grid, columns.size + rows.y.size)
    parts = [_shared(rows, models, columns, which, gappy, absent) for models in groups]
    shared, own, *per_series = (np.concatenate(arrays, axis=1) for arrays in zip(*parts, strict=True))
    for slot, index in zip(np.flatnonzero(deleted), gappy[deleted], strict=True):
        kept = columns[which[index]][None, rows.present[index]]
        gram, _, *alone = _products(rows.alone(index), grid, kept, np.zeros(1, dtype=int), gappy[:0])
        own[slot] = gram[0]
        for whole, part in zip(per_series, alone, strict=True):
            whole[index] = part[0]
    return [shared, own, *per_series]


def _model_groups(grid: NoiseGrid, values: int) -> Iterator[NoiseGrid]:
    """Runs of models that fit in the cache together, with the tridiagonal ones apart from the slower wide ones."""
    most = max(1, CHUNK_VALUES // values)
    for _, run in groupby(range(len(grid)), key=lambda index: len(grid.models[index].local) > 1):
        indices = list(run)
        for first in range(0, len(indices), most):
            yield grid.take(indices[first : first + most])


def _shared(rows: Rows, grid: NoiseGrid, columns: Floats, which: Ints, gappy: Ints, absent: Bools) -> list[Floats]:
    precision = Precision(rows, grid)
    designs, length, size = columns.shape
    solved_columns = precision(columns.mT.reshape(-1, length)).reshape(designs, size, len(grid), length)
    solved_columns = solved_columns.swapaxes(1, 2)
    gram = solved_columns @ columns[:, None]
    solved = precision(rows.y)
    if designs == 1:
        cross = (solved.reshape(-1, length) @ columns[0]).reshape(len(solved), len(grid), size)
    else:
        cross = solved @ columns[which]
    total = (solved @ rows.y[..., None])[..., 0]
    log_det = np.tile(precision.log_det, (len(total), 1))
    own = [gram[which[gappy]], cross[gappy], total[gappy], log_det[gappy]]
    if absent.any():
        _correct_for_gaps(own, absent, precision, solved_columns, which[gappy], solved[gappy])
        cross[gappy], total[gappy], log_det[gappy] = own[1:]
    return [gram, own[0], cross, total, log_det]


def _correct_for_gaps(
    products: list[Floats], absent: Bools, precision: Precision, solved_columns: Floats, which: Ints, solved: Floats
) -> None:
    """Give each absent row a free coefficient of its own, which equals deleting it, and eliminate those."""
    gram, cross, total, log_det = products
    anywhere = np.flatnonzero(absent.any(axis=0))
    indicators = np.zeros((len(anywhere), absent.shape[1]))
    indicators[np.arange(len(anywhere)), anywhere] = 1
    among = precision(indicators)[..., anywhere].swapaxes(0, 1)
    by_row = solved_columns.transpose(0, 3, 1, 2)
    counts = absent.sum(axis=1)
    for count in np.unique(counts[counts > 0]):
        series = np.flatnonzero(counts == count)
        gaps = np.nonzero(absent[series])[1].reshape(-1, count)
        slots = np.searchsorted(anywhere, gaps)
        root = np.linalg.cholesky(among[:, slots[:, :, None], slots[:, None, :]].swapaxes(0, 1))
        right = np.concatenate([by_row[which[series, None], gaps], solved[series[:, None], :, gaps, None]], axis=-1)
        reduced = forward_solve(root, right.swapaxes(1, 2))
        lost = reduced.mT @ reduced
        gram[series] -= lost[..., :-1, :-1]
        cross[series] -= lost[..., :-1, -1]
        total[series] -= lost[..., -1, -1]
        log_det[series] += 2 * np.log(np.diagonal(root, axis1=-2, axis2=-1)).sum(axis=-1)


def forward_solve(lower: Floats, right: Floats) -> Floats:
    """Solve a stack of small triangular systems, (..., p, p) and (..., p, k), looping over rows, not the stack."""
    solution = np.empty((*np.broadcast_shapes(lower.shape[:-2], right.shape[:-2]), *right.shape[-2:]))
    for row in range(lower.shape[-1]):
        known = np.einsum("...j,...jk->...k", lower[..., row, :row], solution[..., :row, :])
        solution[..., row, :] = (right[..., row, :] - known) / lower[..., row, row, None]
    return solution
