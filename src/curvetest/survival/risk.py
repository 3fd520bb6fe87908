"""Who is at risk at each event time.

In a large sample the cost is in reading memory out of order, so each column is reordered as seldom as possible.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numba import njit

from curvetest.arrays import Bools, Floats, Ints

# Times this close, relative to their size, differ only by rounding. It is the tolerance of R's survival package.
_TIE_TOLERANCE = math.sqrt(np.finfo(float).eps)


@dataclass(frozen=True)
class RiskSets:
    """Rows sorted by stratum and time, with events before the rows censored at the same time.

    A block is the events of one stratum at one time: `sizes` rows from `firsts` on, at the time `distinct[ranks]`. Its
    survivors are the rows that were at risk then and had no event. `row_edges` and `block_edges` bound the strata.
    The `late` rows miss the first block of their stratum, and are at risk from `late_blocks` on, which are in order.
    """

    firsts: Ints
    sizes: Ints
    ranks: Ints
    distinct: Floats
    row_edges: Ints
    block_edges: Ints
    late: Ints
    late_blocks: Ints

    @property
    def rows(self) -> int:
        return int(self.row_edges[-1])

    @cached_property
    def events(self) -> int:
        return int(self.sizes.sum())

    @property
    def tied(self) -> bool:
        return len(self.sizes) < self.events

    @cached_property
    def times(self) -> Floats:
        return self.distinct[self.ranks]

    @cached_property
    def entered(self) -> Ints:
        """The first block at which each row is at risk."""
        entered = self.block_edges[:-1].astype(self.sizes.dtype).repeat(np.diff(self.row_edges))
        entered[self.late] = self.late_blocks
        return entered

    @cached_property
    def passed(self) -> Ints:
        """For each row, how many blocks end before it. For an event, that is its own block."""
        ends = np.zeros(self.rows + 1, dtype=self.sizes.dtype)
        ends[self.firsts + self.sizes] = 1
        return ends.cumsum(out=ends)[:-1]

    def at_events(self, values: Floats) -> Floats:
        """For each row, the value of the block in which it is an event, or else zero."""
        own = np.append(self.firsts, self.rows)[self.passed] <= np.arange(self.rows)
        return np.asarray(np.append(values, 0)[self.passed] * own)

    def over_survived(self, values: Floats, log_range: float) -> Floats:
        """For each row, the sum of the blocks' values over those that it survived. They span exp(`log_range`)."""
        running = running_sums(values[:, None], log_range)[..., 0]
        return np.asarray((running.take(self.passed, axis=0) - running.take(self.entered, axis=0)).sum(axis=1))


def risk_sets(time: Floats, event: Bools, entry: Floats | None, stratum: Ints | None) -> tuple[RiskSets, Ints]:
    """The risk sets of rows followed over (entry, time], and the order that sorts the rows for them."""
    rows = len(time)
    order, distinct = sorting(time if entry is None else np.concatenate([time, entry]))
    index: type[np.integer[Any]] = np.int32 if len(order) < 2**31 else np.int64
    ranks, entry_ranks = np.empty(rows, dtype=index), np.empty(len(order) - rows, dtype=index)
    distinct = distinct[: _rank(order, distinct, ranks, entry_ranks)]
    order, row_edges = order[:rows], np.array([0, rows])
    if stratum is not None:
        row_edges = np.append(0, np.bincount(stratum).cumsum())
        by_time, order, ranks = (order, ranks), np.empty_like(order), np.empty_like(ranks)
        _by_stratum(gathered(stratum, by_time[0], len(row_edges)), row_edges.copy(), *by_time, order, ranks)
    happened = event[order]
    blocks, block_edges = np.empty((3, np.count_nonzero(event)), dtype=index), np.zeros_like(row_edges)
    _find_blocks(order, ranks, happened, row_edges, blocks, block_edges)
    firsts, sizes, block_ranks = blocks[:, : block_edges[-1]]
    late, late_blocks = order[:0].copy(), entry_ranks
    if entry is not None:
        keys = entry_ranks[order].astype(float)
        _key_entries(keys, ranks, happened, row_edges, len(distinct))
        late, sorted_keys = sorting(keys)
        count = _enter(late, sorted_keys, block_ranks, row_edges, block_edges, len(distinct), entry_ranks)
        late, late_blocks = late[:count], entry_ranks[:count]
    return RiskSets(firsts, sizes, block_ranks, distinct, row_edges, block_edges, late, late_blocks), order


def sorting(values: Floats | Ints) -> tuple[Ints, Floats]:
    """A stable argsort, without its cache misses on large arrays, and the sorted values as floats.

    A plain sort of the values, with each one's position in place of its last bits, leaves little to put right.
    """
    floats = np.asarray(values, dtype=float)
    last_bits = (1 << len(values).bit_length()) - 1
    order = floats.view(np.int64) & ~last_bits
    _number(order)
    order.sort()
    order &= last_bits
    ordered = floats.take(order)
    if not _mend(order, ordered):
        rest = ordered.argsort(kind="stable")
        return order[rest], ordered[rest]
    return order, ordered


def gathered(codes: Ints, order: Ints, count: int) -> Ints:
    """Codes below `count`, in this order. They are narrowed first, so that more of them stay in cache."""
    return np.asarray(codes.astype(np.uint8 if count <= 256 else np.uint32)[order])


def exact_grids(largest: float, count: int, log_range: float) -> Floats:
    """What keeps large values, once subtracted from a running sum, from leaving an error among the small.

    Adding and subtracting a grid splits off a value's leading bits, whose sums are exact. Each split leaves a
    remainder smaller by about 2**50 / count. The sizes of the values span exp(`log_range`).
    """
    log_count = math.log(count)
    splits = math.ceil((log_range + log_count - 21) / (34 - log_count))
    first, step = math.frexp(largest * count)[1] + 2, count.bit_length() - 51
    return np.array([math.ldexp(1.0, first + step * split) for split in range(splits)])


def running_sums(values: Floats, log_range: float) -> Floats:
    """Of (blocks, columns), from zero on, in parts whose differences add up safely: (blocks + 1, parts, columns)."""
    grids = exact_grids(max(values.max(), -values.min()), len(values), log_range)
    running = np.zeros((len(values) + 1, len(grids) + 1, values.shape[1]))
    running[1:, -1] = values
    for part, grid in enumerate(grids):
        running[1:, part] = (running[1:, -1] + grid) - grid
        running[1:, -1] -= running[1:, part]
    return running.cumsum(axis=0, out=running)


@njit(cache=True)
def _number(keys: Ints) -> None:
    for position in range(len(keys)):
        keys[position] |= position


@njit(cache=True)
def _mend(order: Ints, ordered: Floats) -> bool:
    """An insertion sort, which gives up unless the values were nearly in order."""
    moves = 8 * len(order)
    for start in range(1, len(order)):
        at, row, value = start, order[start], ordered[start]
        while at and ordered[at - 1] > value:
            order[at], ordered[at] = order[at - 1], ordered[at - 1]
            at -= 1
        if at < start:
            order[at], ordered[at] = row, value
            moves -= start - at
            if moves < 0:
                return False
    return True


@njit(cache=True)
def _by_stratum(codes: Ints, free: Ints, order: Ints, ranks: Ints, new_order: Ints, new_ranks: Ints) -> None:
    """A counting sort, where `free` starts as each stratum's first place."""
    for row in range(len(codes)):
        new_order[free[codes[row]]], new_ranks[free[codes[row]]] = order[row], ranks[row]
        free[codes[row]] += 1


@njit(cache=True)
def _rank(order: Ints, ordered: Floats, ranks: Ints, entry_ranks: Ints) -> int:
    """Rank the sorted exits and entries, and count the ranks. The exits and the distinct times move to the front.

    R's `aeqSurv` scales the tolerance by the mean of the distinct times, or by 1 if that is more. Both are limited by
    the span here, or a small unit or a distant origin would tie all the times.
    """
    total, count, span = abs(ordered[0]), 1, ordered[-1] - ordered[0]
    for at in range(1, len(ordered)):
        if ordered[at] > ordered[at - 1]:
            total, count = total + abs(ordered[at]), count + 1
    tolerance = _TIE_TOLERANCE * min(max(total / count, min(1.0, span)), 10 * span)
    rank, exits, previous = -1, 0, -math.inf
    for at in range(len(ordered)):
        if ordered[at] - previous > tolerance:
            rank += 1
            ordered[rank] = ordered[at]
        previous = ordered[at]
        if order[at] < len(ranks):
            order[exits], ranks[exits] = order[at], rank
            exits += 1
        else:
            entry_ranks[order[at] - len(ranks)] = rank
    return rank + 1


@njit(cache=True)
def _find_blocks(order: Ints, ranks: Ints, event: Bools, row_edges: Ints, blocks: Ints, block_edges: Ints) -> None:
    """Move the events of each time to its front, and note each block's first row, size and rank."""
    count = 0
    for stratum in range(len(row_edges) - 1):
        first = free = row_edges[stratum]
        for row in range(first, row_edges[stratum + 1]):
            if ranks[row] != ranks[first]:
                first = free = row
            if event[row]:
                order[free], order[row], event[row], event[free] = order[row], order[free], event[free], True
                count += free == first
                free += 1
                blocks[0, count - 1], blocks[1, count - 1], blocks[2, count - 1] = first, free - first, ranks[row]
        block_edges[stratum + 1] = count


@njit(cache=True)
def _key_entries(keys: Floats, ranks: Ints, event: Bools, row_edges: Ints, distinct: int) -> None:
    """From the rank of each entry to a key that sorts by stratum, and then by the first rank at risk."""
    for stratum in range(len(row_edges) - 1):
        for row in range(row_edges[stratum], row_edges[stratum + 1]):
            # Those who enter first are there from the outset, and so are at risk of an event at time zero.
            first = min(keys[row] + (keys[row] > 0), ranks[row] + (not event[row]))
            keys[row] = stratum * (distinct + 1) + first


@njit(cache=True)
def _enter(
    rows: Ints, keys: Floats, ranks: Ints, row_edges: Ints, block_edges: Ints, distinct: int, blocks: Ints
) -> int:
    """Move the late rows to the front, note their first `blocks`, and count them."""
    count = 0
    for stratum in range(len(row_edges) - 1):
        block = block_edges[stratum]
        for at in range(row_edges[stratum], row_edges[stratum + 1]):
            while block < block_edges[stratum + 1] and stratum * (distinct + 1) + ranks[block] < keys[at]:
                block += 1
            if block > block_edges[stratum]:
                rows[count], blocks[count] = rows[at], block
                count += 1
    return count
