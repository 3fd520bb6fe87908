"""Schoenfeld residuals and their variances, summed over intervals of time.

Tied events are taken to have happened in an unknown order. Efron's rule is not enough here: it shrinks the effect at
times when a large share of the risk set fails, which in a large sample looks like an effect that changes.
"""

from dataclasses import dataclass
from itertools import combinations_with_replacement

import numpy as np

from curvetest.arrays import Bools, Floats, Ints
from curvetest.survival.risk import RiskSets, relative_risks


@dataclass(frozen=True)
class IntervalSums:
    """The score (intervals, columns), and two estimates of its variance (intervals, columns, columns).

    `information` is what the risk sets lead one to expect, and `scatter` what the events' own residuals show. With
    subjects, `by_subject` (subjects, intervals, columns) holds their parts of the score, and `effective` their
    effective number for each column.
    """

    score: Floats
    information: Floats
    scatter: Floats
    by_subject: Floats | None = None
    effective: Floats | None = None

    def variance(self, scatter_share: float) -> Floats:
        return self.information + scatter_share * (self.scatter - self.information)


class Residuals:
    """Each event's covariates against those of the rows that survived it, under the coefficients `beta`."""

    def __init__(self, risk: RiskSets, x: Floats, beta: Floats) -> None:
        self._risk, self._x, self.beta = risk, x, beta
        self._risks, _, self._log_range = relative_risks(np.dot(beta, x))
        surviving = risk.over_survivors(self._risks, self._log_range)
        self._per_survivor = np.divide(1, surviving, out=np.zeros_like(surviving), where=surviving > 0)
        self._means = np.stack([self._survivor_mean(self._risks * values) for values in x])
        self._gaps = x.take(risk.deaths, axis=1) - risk.per_event(self._means)

        # An event's score is `pull` times its gap, and `bend` is minus the derivative of `pull` in the log risk.
        odds = self._risks[risk.deaths] * risk.per_event(self._per_survivor)
        self._pull = np.where(risk.per_event(surviving) > 0, 1 / (1 + odds), 0)
        self._bend = self._pull * (1 - self._pull)
        self._spread = self._pull**2
        self._shared: Floats | None = None
        if risk.tied:
            self._integrate_ties(odds, (risk.sizes > 1) & (surviving > 0))
        self._block_pull = risk.per_block(self._pull)

    def information_on(self, term: slice, covariance: Floats) -> Floats:
        """Each block's information on a term, weighted by `covariance` so that the reference level does not matter."""
        pairs = combinations_with_replacement(range(term.start, term.stop), 2)
        total = sum((1 + (a != b)) * covariance[a, b] * self._information(a, b)[0] for a, b in pairs)
        information: Floats = np.maximum(total, 0)
        return information

    def leverage(self) -> Floats:
        """The typical size of each column's larger residuals, which sets how far the score stays linear."""
        squares = self._gaps**2
        second, fourth = squares @ self._spread, squares**2 @ self._spread**2
        sizes: Floats = np.sqrt(fourth / np.maximum(second, 1e-300))
        return sizes

    def total(self) -> IntervalSums:
        """All the blocks as one interval."""
        return self.sums(np.zeros(len(self._block_pull), dtype=int), 1)

    def sums(self, interval: Ints, count: int) -> IntervalSums:
        """Add up the blocks, each of which lies in one of `count` intervals."""
        columns = len(self._x)
        score = [np.bincount(interval, self._risk.per_block(self._pull * gaps), count) for gaps in self._gaps]
        variances = np.empty((2, count, columns, columns))
        for a, b in combinations_with_replacement(range(columns), 2):
            for variance, blocks in zip(variances, self._information(a, b), strict=True):
                variance[:, a, b] = variance[:, b, a] = np.bincount(interval, blocks, count)
        return IntervalSums(np.stack(score, axis=1), *variances)

    def expected(self) -> Floats:
        """Each row's expected number of events, over the blocks that it survived and its own."""
        expected = self._survived(np.ones(len(self._block_pull)))
        expected[self._risk.deaths] += 1 - self._pull
        return expected

    def by_row(self) -> Floats:
        """Each row's part of the score, (columns, rows): its own event's, less its pull on the survivors' means."""
        expected = self._survived(np.ones(len(self._block_pull)))
        parts = np.stack([self._survived(means) for means in self._means]) - self._x * expected
        parts[:, self._risk.deaths] += self._pull * self._gaps
        return np.asarray(parts)

    def _survived(self, values: Floats) -> Floats:
        """For each row, the blocks' values summed against its hazard at those that it survived."""
        return self._risks * self._risk.over_survived(values * self._block_pull * self._per_survivor, self._log_range)

    def _survivor_mean(self, weighted: Floats) -> Floats:
        return self._risk.over_survivors(weighted, self._log_range) * self._per_survivor

    def _information(self, a: int, b: int) -> tuple[Floats, Floats]:
        """One entry of each block's information and scatter."""
        covariance = self._survivor_mean(self._risks * self._x[a] * self._x[b]) - self._means[a] * self._means[b]
        products = self._gaps[a] * self._gaps[b]
        information = self._block_pull * covariance + self._risk.per_block(self._bend * products)
        scatter = self._risk.per_block(self._spread * products)
        if self._shared is None:
            return information, scatter
        shared = self._shared[a] * self._shared[b]
        return information - shared, scatter - shared

    def _integrate_ties(self, odds: Floats, tied: Bools) -> None:
        """The chance that a block's events all precede its survivors' is ∫ exp(-s) Π(1 - exp(-s·odds)) ds.

        Take the integrand, over log s, at its mode, where s = 1 + Σ pull.
        """
        whole = self._risk
        events = np.flatnonzero(np.repeat(tied, whole.sizes))
        risk = RiskSets(whole.rows, whole.deaths[events], whole.sizes[tied], whole.times[tied], None)
        odds = np.clip(odds[events], 1e-300, 1e3)
        # The equation is convex in s and falls, so Newton's steps from the left cannot overshoot.
        s = (1 + risk.sizes) / (1 + risk.per_block(odds) / 2)
        for _ in range(50):
            hazard = np.minimum(risk.per_event(s) * odds, 600)
            pull = hazard / np.expm1(hazard)
            bend = pull * np.maximum(hazard + pull - 1, 0)
            curvature = s + risk.per_block(bend)
            step = (1 + risk.per_block(pull) - s) / curvature
            if abs(step).max(initial=0) < 1e-10:
                break
            s = s * (1 + step)
        self._pull[events], self._bend[events], self._spread[events] = pull, bend, pull + bend
        # Information lost because s is not known.
        self._shared = np.zeros_like(self._means)
        self._shared[:, tied] = [risk.per_block(bend * gaps[events]) / np.sqrt(curvature) for gaps in self._gaps]
