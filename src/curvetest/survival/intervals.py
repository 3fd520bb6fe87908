"""Cut follow-up into intervals of equal information, within which an effect is taken to be constant."""

from dataclasses import dataclass

import numpy as np
from numba import njit

from curvetest.arrays import Floats, Ints
from curvetest.survival.cohort import Cohort
from curvetest.survival.cox import NoEstimateError
from curvetest.survival.residuals import Residuals
from curvetest.survival.risk import RiskSets

# Several to each length scale of the roughest prior.
INTERVALS = 24
# The parts of an interval's information that have accrued by its first, central and last time.
_MARKS = (1e-6, 0.5 - 1e-6, 1 - 1e-6)


@dataclass(frozen=True)
class Intervals:
    """The interval of each block, and each interval's first, central and last event time."""

    of_block: Ints
    first: Floats
    middle: Floats
    last: Floats

    def __len__(self) -> int:
        return len(self.middle)


def cut_follow_up(risk: RiskSets, by_term: Floats) -> Intervals:
    """Give each term an equal say in where the cuts fall. `by_term` holds the blocks' information on each."""
    shares, of_rank = np.zeros(len(risk.distinct)), np.empty(len(risk.distinct), dtype=np.int8)
    marks = np.zeros((3, INTERVALS), dtype=np.int64)
    count = _cut(by_term, risk.ranks, shares, of_rank, marks)
    return Intervals(of_rank[risk.ranks], *risk.distinct[marks[:, :count]])


def settle(cohort: Cohort, beta: Floats, intervals: Intervals, *, by_row: bool = False) -> tuple[Floats, Residuals]:
    """The constant effects at which the residuals sum to nearly nothing, and the residuals there.

    Cox's estimates already are those, unless ties are heavy. The test projects out what is left.
    """
    for _ in range(30):
        residuals = Residuals(cohort, beta, intervals.of_block, len(intervals), by_row=by_row)
        score = residuals.sums.score.sum(axis=0)
        step = np.linalg.solve(residuals.sums.information.sum(axis=0) + 1e-10 * np.eye(len(beta)), score)
        if step @ score < 0.05:
            return beta, residuals
        beta = beta + step / max(1, abs(step * residuals.leverage()).max())
    raise NoEstimateError("extreme", np.argmax(abs(step), keepdims=True))


def clock(information: Floats, expected: Floats | None = None) -> Floats:
    """The share of a term's information (..., intervals) that has accrued by the middle of each interval.

    If `expected` is given, an interval's middle is half of that from its start.
    """
    running, own = information.cumsum(axis=-1), information if expected is None else expected
    shares: Floats = (running - information + own / 2) / np.maximum(running[..., -1:], 1e-300)
    return shares


@njit(cache=True, error_model="numpy")
def _cut(by_term: Floats, ranks: Ints, shares: Floats, of_rank: Ints, marks: Ints) -> int:
    """Find each time's share and interval, and the ranks of each interval's first, central and last. Count them."""
    whole = 0.0
    for term in range(len(by_term)):
        total = 0.0
        for block in range(len(ranks)):
            total += max(by_term[term, block], 0.0)
        whole, per_total = whole + (total > 0), 1 / max(total, 1e-300)
        for block in range(len(ranks)):
            shares[ranks[block]] += max(by_term[term, block], 0.0) * per_total
    # The nudge keeps rounding from deciding the side of a time that falls exactly on a cut.
    running, scale, held = 0.0, (INTERVALS - 1e-6) / max(whole, 1e-300), np.zeros(INTERVALS)
    for rank in range(len(shares)):
        of_rank[rank] = int((running + shares[rank] / 2) * scale)
        running += shares[rank]
        held[of_rank[rank]] += shares[rank]
    # Times that hold no information, as after one arm has run out, neither open an interval nor extend one.
    count, slot, mark, size = 0, -1, 3, 0.0
    for rank in range(len(shares)):
        if of_rank[rank] != slot:
            slot = of_rank[rank]
            if held[slot] >= 1e-9 * whole:
                count, mark, running, size = count + 1, 0, 0.0, held[slot]
        of_rank[rank] = max(count - 1, 0)
        running += shares[rank]
        while mark < 3 and running >= _MARKS[mark] * size:
            marks[mark, count - 1] = rank
            mark += 1
    return count
