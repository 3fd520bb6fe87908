"""Cut follow-up into intervals of equal information, within which an effect is taken to be constant."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from curvetest.arrays import Floats, Ints
from curvetest.survival.cox import NoEstimateError
from curvetest.survival.residuals import IntervalSums, Residuals
from curvetest.survival.risk import RiskSets

# Several to each length scale of the roughest prior.
INTERVALS = 24


@dataclass(frozen=True)
class Intervals:
    """The interval of each block, and each interval's first, central and last event time."""

    of_block: Ints
    first: Floats
    middle: Floats
    last: Floats

    def __len__(self) -> int:
        return len(self.middle)


def cut_follow_up(risk: RiskSets, by_term: Iterable[Floats]) -> Intervals:
    """Give each term an equal say in where the cuts fall. `by_term` holds the blocks' information on each."""
    shares = np.zeros(len(risk.times))
    for information in by_term:
        shares += information / max(information.sum(), 1e-300)
    order = np.argsort(risk.times, kind="stable")
    times = risk.times[order]
    starts = np.flatnonzero(np.diff(times, prepend=-np.inf))
    times, shares = times[starts], np.add.reduceat(shares[order], starts)
    running = shares.cumsum()
    # The nudge keeps rounding from deciding the side of a time that falls exactly on a cut.
    slots = ((running - shares / 2) * ((INTERVALS - 1e-6) / max(running[-1], 1e-300))).astype(int)
    firsts = np.flatnonzero(np.diff(slots, prepend=-1))
    # Times that hold no information, as after one arm has run out, neither open an interval nor extend one.
    firsts = firsts[np.add.reduceat(shares, firsts) >= 1e-9 * running[-1]]
    firsts[0] = 0
    ends = running[np.append(firsts[1:], len(times)) - 1]
    begins = np.append(0, ends[:-1])
    first, middle, last = (
        times[running.searchsorted(begins + part * (ends - begins))] for part in (1e-6, 0.5 - 1e-6, 1 - 1e-6)
    )
    return Intervals(times[firsts].searchsorted(risk.times, side="right") - 1, first, middle, last)


def settle(risk: RiskSets, x: Floats, residuals: Residuals, intervals: Intervals) -> tuple[Floats, IntervalSums]:
    """The constant effects at which the residuals sum to nearly nothing, and the sums there.

    Cox's estimates already are those, unless ties are heavy. The test projects out what is left.
    """
    beta = residuals.beta
    for _ in range(30):
        sums = residuals.sums(intervals.of_block, len(intervals))
        score = sums.score.sum(axis=0)
        step = np.linalg.solve(sums.information.sum(axis=0) + 1e-10 * np.eye(len(x)), score)
        if step @ score < 0.05:
            return beta, sums
        beta = beta + step / max(1, abs(step * residuals.leverage()).max())
        residuals = Residuals(risk, x, beta)
    raise NoEstimateError("extreme", np.argmax(abs(step), keepdims=True))


def by_interval(
    risk: RiskSets, x: Floats, intervals: Intervals, effects: Floats
) -> Iterator[tuple[Residuals, Ints | slice]]:
    """Each interval's residuals under `effects` (columns, intervals or 1), and the rows that are at risk in it."""
    for interval, beta in enumerate(np.broadcast_to(effects.T, (len(intervals), len(x)))):
        during, rows = risk.during(intervals.of_block == interval)
        yield Residuals(during, x[:, rows], beta), rows


def clock(information: Floats, expected: Floats | None = None) -> Floats:
    """The share of a term's information (..., intervals) that has accrued by the middle of each interval.

    If `expected` is given, an interval's middle is half of that from its start.
    """
    running, own = information.cumsum(axis=-1), information if expected is None else expected
    shares: Floats = (running - information + own / 2) / np.maximum(running[..., -1:], 1e-300)
    return shares
