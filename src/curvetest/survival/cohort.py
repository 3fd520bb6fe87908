"""The moments of the covariates among each block's survivors, in one sweep from the last block to the first."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numba import njit

from curvetest.arrays import Floats, Ints
from curvetest.survival.risk import RiskSets, exact_grids

# A relative risk this far below the largest, on the log scale, would underflow.
LOG_RISK_RANGE = 650.0
# Numbers in one piece of a sweep, so that it stays in cache however many rows there are.
PIECE = 1 << 15


# A tuple's length is known to the compiler, which can then drop the loops over a single column.
Coefficients = Floats | tuple[float]


class Risks(NamedTuple):
    """A row's relative risk is exp(beta·x - shift), which is at most 1 and at least exp(-log_range)."""

    beta: Floats
    shift: float
    log_range: float


class Piece(NamedTuple):
    """Successive blocks from `offset` on, with the relative risks of their events in order.

    `moments` (blocks, entries) sums risk·zz' over the survivors, where z is 1 and then x: the lower triangle, by rows.
    """

    offset: int
    beta: Coefficients
    firsts: Ints
    sizes: Ints
    moments: Floats
    risks: Floats


@dataclass(frozen=True)
class Parts:
    """What gives each row's expected number of events and its part of the score, under each interval's `risks`.

    `hazards` (blocks, 1 + columns) is what a survivor of unit risk is expected to have, and that times the mean that it
    is compared with. `own` (rows, 1 + columns) is what an event adds to both in its own block.
    """

    hazards: Floats
    own: Floats
    risks: list[Risks]


@dataclass(frozen=True)
class Cohort:
    """`x` is (columns, sorted rows)."""

    risk: RiskSets
    x: Floats

    @cached_property
    def reach(self) -> Floats:
        """The largest size in each column."""
        return np.asarray(np.maximum(self.x.max(axis=1), -self.x.min(axis=1)))

    @cached_property
    def _late_x(self) -> Floats:
        return self.x.take(self.risk.late, axis=1)

    def risks(self, beta: Floats) -> Risks:
        beta = np.ascontiguousarray(beta)
        low, high = _extremes(self.x, beta) if beta.any() else (0.0, 0.0)
        return Risks(beta, high, min(high - low, LOG_RISK_RANGE))

    def parts(self, *, wanted: bool = True) -> Parts:
        """Room for them. The kernels leave alone an array without rows."""
        blocks, rows = (len(self.risk.sizes), self.risk.rows) if wanted else (0, 0)
        return Parts(np.zeros((blocks, 1 + len(self.x))), np.zeros((rows, 1 + len(self.x))), [])

    def sweep(self, risks: Risks, first: int = 0) -> Iterator[Piece]:
        """Pieces that cover the blocks from `first` on, the latest first."""
        risk, entries = self.risk, (len(self.x) + 1) * (len(self.x) + 2) // 2
        grids: Floats = np.empty(0)
        if len(risk.late):
            largest = float(self.reach.max(initial=1)) ** 2
            grids = exact_grids(largest, risk.rows, risks.log_range + math.log(largest))
        running = np.zeros((len(grids) + 1, entries))
        state = np.array([len(risk.row_edges) - 2, risk.rows, len(risk.late), 0])
        edges = risk.row_edges, risk.block_edges, risk.late_blocks
        length, beta = PIECE // entries + 1, (float(risks.beta[0]),) if len(self.x) == 1 else risks.beta
        for stop in range(len(risk.sizes), first, -length):
            blocks = slice(max(stop - length, first), stop)
            sizes = risk.sizes[blocks]
            moments, events = np.zeros((len(sizes), entries)), np.empty(sizes.sum())
            piece = Piece(blocks.start, beta, risk.firsts[blocks], sizes, moments, events)
            _sweep(*piece, self.x, self._late_x, risks.shift, *edges, grids, running, state)
            yield piece


@njit(cache=True)
def relative_risk(predictor: float, shift: float) -> float:
    return math.exp(max(predictor - shift, -LOG_RISK_RANGE))


@njit(cache=True)
def entry_of(a: int, b: int) -> int:
    """Where the moments hold x[a]·x[b], for b ≤ a. A column of -1 stands for the constant."""
    return (a + 1) * (a + 2) // 2 + b + 1


@njit(cache=True)
def _extremes(x: Floats, beta: Floats) -> tuple[float, float]:
    low, high = math.inf, -math.inf
    for row in range(x.shape[1]):
        predictor = 0.0
        for a in range(len(beta)):
            predictor += beta[a] * x[a, row]
        low, high = min(low, predictor), max(high, predictor)
    return low, high


@njit(cache=True, error_model="numpy")
def _sweep(
    offset: int,
    beta: Coefficients,
    firsts: Ints,
    sizes: Ints,
    moments: Floats,
    risks: Floats,
    x: Floats,
    late_x: Floats,
    shift: float,
    row_edges: Ints,
    block_edges: Ints,
    late_blocks: Ints,
    grids: Floats,
    running: Floats,
    state: Ints,
) -> None:
    """Going back in time, a row joins the sums at its exit and leaves them at its entry.

    `running` and `state` carry over between pieces. The latter holds the stratum, the row and the late row reached,
    and the number at risk.
    """
    stratum, row, late, at_risk = state[0], state[1], state[2], state[3]
    event, splits, z, block = len(risks), len(grids), np.ones(len(beta) + 1), len(sizes) - 1
    while block >= 0:
        if offset + block < block_edges[stratum]:
            stratum, row, at_risk = stratum - 1, row_edges[stratum], 0
            running[:] = 0.0
            continue
        leaving = late > 0 and late_blocks[late - 1] > offset + block
        dying = not leaving and row <= firsts[block] + sizes[block]
        if dying and row == firsts[block] + sizes[block] and at_risk:
            for split in range(splits + 1):
                for entry in range(entry_of(len(beta), -1)):
                    moments[block, entry] += running[split, entry]
        late, row, at_risk = late - leaving, row - (not leaving), at_risk + 1 - 2 * leaving
        predictor = 0.0
        for a in range(len(beta)):
            z[a + 1] = late_x[a, late] if leaving else x[a, row]
            predictor += beta[a] * z[a + 1]
        risk, entry = relative_risk(predictor, shift) * (1 - 2 * leaving), 0
        for a in range(len(beta) + 1):
            for b in range(a + 1):
                value = risk * z[a] * z[b]
                for split in range(splits):
                    leading = (value + grids[split]) - grids[split]
                    running[split, entry] += leading
                    value -= leading
                running[splits, entry] += value
                entry += 1
        if dying:
            event -= 1
            risks[event] = risk
            block -= row == firsts[block]
    state[0], state[1], state[2], state[3] = stratum, row, late, at_risk
