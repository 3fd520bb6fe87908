"""Sandwich variances, for subjects with several events or several rows at risk (Lin and Wei 1989)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from curvetest.arrays import Floats, Ints
from curvetest.survival.cox import CoxFit, score_residuals
from curvetest.survival.intervals import Intervals, by_interval
from curvetest.survival.risk import RiskSets


@dataclass(frozen=True)
class Subjects:
    """The subject of each row, numbered from 0."""

    codes: Ints
    count: int

    @classmethod
    def of(cls, codes: Ints | None, order: Ints) -> "Subjects | None":
        return None if codes is None else cls(codes[order], int(codes.max()) + 1)

    def totals(self, values: Floats, rows: Ints | slice = slice(None)) -> Floats:
        """From (columns, rows) to (subjects, columns)."""
        codes = self.codes[rows]
        return np.stack([np.bincount(codes, column, self.count) for column in values], axis=1)

    def sandwich(self, risk: RiskSets, x: Floats, cox: CoxFit) -> CoxFit:
        """The same fit with the covariance I⁻¹ (Σ uu') I⁻¹, where u is a subject's score."""
        influence = self.totals(score_residuals(risk, x, cox.coefficients)) @ cox.covariance
        return CoxFit(cox.coefficients, influence.T @ influence)

    def effective(self, x: Floats, expected: Floats, covariance: Floats, terms: Sequence[slice]) -> Floats:
        """For each column of the terms, how many equal subjects its term's information amounts to (Satterthwaite).

        `expected` is each row's expected number of events. A small arm counts for little more than its own subjects.
        """
        centred = x - (x @ expected / expected.sum())[:, None]
        counts = []
        for term in terms:
            own = np.linalg.solve(np.linalg.cholesky(covariance[term, term]), covariance[term]) @ centred
            shares = np.bincount(self.codes, (own**2).sum(axis=0) * expected)
            counts += [max(shares.sum() ** 2 / max(shares @ shares, 1e-300) / len(own), 1)] * len(own)
        return np.array(counts)

    def scores(self, risk: RiskSets, x: Floats, intervals: Intervals, effects: Floats) -> Floats:
        """Each subject's part of the score, (subjects, intervals, columns), at each interval's `effects`."""
        scores = np.empty((self.count, len(intervals), len(x)))
        for interval, (residuals, rows) in enumerate(by_interval(risk, x, intervals, effects)):
            scores[:, interval] = self.totals(residuals.by_row(), rows)
        return scores
