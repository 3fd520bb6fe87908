"""Schoenfeld residuals and their variances, summed over intervals of time.

Tied events are taken to have happened in an unknown order. Efron's rule is not enough here: it shrinks the effect at
times when a large share of the risk set fails, which in a large sample looks like an effect that changes.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numba import njit

from curvetest.arrays import Floats, Ints
from curvetest.survival.cohort import Coefficients, Cohort, entry_of


@dataclass(frozen=True)
class IntervalSums:
    """The score (intervals, columns), and two estimates of its variance (intervals, columns, columns).

    `information` is what the risk sets lead one to expect, and `scatter` what the events' own residuals show. With
    subjects, `by_subject` (rows, intervals, columns) has the cross products of their parts of the score, and
    `effective` is their effective number for each column.
    """

    score: Floats
    information: Floats
    scatter: Floats
    by_subject: Floats | None = None
    effective: Floats | None = None

    def variance(self, scatter_share: float) -> Floats:
        return self.information + scatter_share * (self.scatter - self.information)


class Residuals:
    """Each event's covariates against those of the rows that survived it, summed over `count` intervals.

    `interval` gives that of each block, by default the first. `effects` are the coefficients: one set, or (columns,
    intervals). For each of `terms`, `by_term` gets the blocks' information, weighted by `covariance` so that the
    reference level does not matter. `parts` are filled only `by_row`.
    """

    def __init__(
        self,
        cohort: Cohort,
        effects: Floats,
        interval: Ints | None = None,
        count: int = 1,
        *,
        terms: Sequence[slice] = (),
        covariance: Floats | None = None,
        by_row: bool = False,
    ) -> None:
        columns, blocks = len(cohort.x), len(cohort.risk.sizes)
        interval = np.zeros(blocks, dtype=np.int8) if interval is None else interval
        variances = np.zeros((2, count, columns, columns))
        self.sums = IntervalSums(np.zeros((count, columns)), *variances)
        self.by_term, self.parts = np.zeros((len(terms), blocks)), cohort.parts(wanted=by_row)
        self._powers, owners, weights = np.zeros((2, columns)), np.zeros(columns, int), np.zeros((columns, columns))
        for index, term in enumerate(terms):
            assert covariance is not None
            owners[term], weights[term, term] = index, covariance[term, term]
        totals = self.sums.score, variances, self._powers, owners, weights, self.by_term
        for chosen, beta in enumerate(effects.T) if effects.ndim == 2 else [(-1, effects)]:
            self.parts.risks.append(risks := cohort.risks(beta))
            for piece in cohort.sweep(risks, 0 if chosen < 0 else int((interval == chosen).argmax())):
                _add_blocks(*piece, cohort.x, interval, chosen, *totals, self.parts.hazards, self.parts.own)

    def leverage(self) -> Floats:
        """The typical size of each column's larger residuals, which sets how far the score stays linear."""
        second, fourth = self._powers
        return np.asarray(np.sqrt(fourth / np.maximum(second, 1e-300)))


@njit(cache=True, error_model="numpy")
def _add_blocks(
    offset: int,
    beta: Coefficients,
    firsts: Ints,
    sizes: Ints,
    moments: Floats,
    risks: Floats,
    x: Floats,
    interval: Ints,
    chosen: int,
    score: Floats,
    variances: Floats,
    powers: Floats,
    owners: Ints,
    weights: Floats,
    by_term: Floats,
    hazards: Floats,
    own: Floats,
) -> None:
    """An event's score is `pull` times its gap, and `bend` is minus the derivative of `pull` in the log risk."""
    columns, end = len(beta), 0
    means, shared = np.empty(columns), np.empty(columns)
    pulls, bends = np.empty(len(risks)), np.empty(len(risks))
    for block in range(len(sizes)):
        start, end, place = end, end + sizes[block], interval[offset + block]
        if chosen >= 0 and place != chosen:
            continue
        if moments[block, 0] <= 0:
            for row in range(firsts[block], min(firsts[block] + sizes[block], len(own))):
                own[row, 0] = 1
            continue
        rows, per_survivor, tied = firsts[block] - start, 1 / moments[block, 0], sizes[block] > 1
        if tied:
            block_pull, doubt = _integrate_ties(risks[start:end], per_survivor, pulls[start:end], bends[start:end])
        else:
            block_pull, doubt = 1 / (1 + risks[start] * per_survivor), 0.0
            pulls[start], bends[start] = block_pull, block_pull * (1 - block_pull)
        for a in range(columns):
            means[a] = moments[block, entry_of(a, -1)] * per_survivor
            total = bent = fourth = 0.0
            for event in range(start, end):
                gap, spread = x[a, rows + event] - means[a], pulls[event] + bends[event] if tied else block_pull**2
                total, bent = total + pulls[event] * gap, bent + bends[event] * gap
                fourth += (spread * gap**2) ** 2
            score[place, a] += total
            shared[a] = bent * doubt
            for b in range(a + 1):
                information = scatter = 0.0
                for event in range(start, end):
                    product = (x[a, rows + event] - means[a]) * (x[b, rows + event] - means[b])
                    information += bends[event] * product
                    scatter += (pulls[event] + bends[event] if tied else block_pull**2) * product
                covariance = moments[block, entry_of(a, b)] * per_survivor - means[a] * means[b]
                information += block_pull * covariance - shared[a] * shared[b]
                variances[0, place, a, b] += information
                variances[1, place, a, b] += scatter - shared[a] * shared[b]
                if a == b:
                    powers[0, a] += scatter
                    powers[1, a] += fourth
                else:
                    variances[0, place, b, a] = variances[0, place, a, b]
                    variances[1, place, b, a] = variances[1, place, a, b]
                if len(by_term):
                    by_term[owners[a], offset + block] += (1 + (a != b)) * weights[a, b] * information
            if len(own):
                hazards[offset + block, 0] = block_pull * per_survivor
                hazards[offset + block, a + 1] = block_pull * per_survivor * means[a]
                for event in range(start, end):
                    own[rows + event, 0] = 1 - pulls[event]
                    own[rows + event, a + 1] = pulls[event] * (x[a, rows + event] - means[a])


@njit(cache=True, error_model="numpy")
def _integrate_ties(risks: Floats, per_survivor: float, pulls: Floats, bends: Floats) -> tuple[float, float]:
    """The chance that a block's events all precede its survivors' is ∫ exp(-s) Π(1 - exp(-s·odds)) ds.

    Take the integrand, over log s, at its mode, where s = 1 + Σ pull. Returns that sum, and the error of log s, which
    costs information.
    """
    total = pull = curvature = 0.0
    for event in range(len(risks)):
        total += min(risks[event] * per_survivor, 1e3)
    # The equation is convex in s and falls, so Newton's steps from the left cannot overshoot.
    s = (1 + len(risks)) / (1 + total / 2)
    for _ in range(50):
        pull, curvature = 0.0, s
        for event in range(len(risks)):
            hazard = min(s * min(max(risks[event] * per_survivor, 1e-300), 1e3), 600.0)
            pulls[event] = hazard / math.expm1(hazard)
            bends[event] = pulls[event] * max(hazard + pulls[event] - 1, 0.0)
            pull, curvature = pull + pulls[event], curvature + bends[event]
        step = (1 + pull - s) / curvature
        if abs(step) < 1e-10:
            break
        s *= 1 + step
    return pull, 1 / math.sqrt(curvature)
