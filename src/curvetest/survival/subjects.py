"""Sandwich variances, for subjects with several events or several rows at risk (Lin and Wei 1989)."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numba import njit

from curvetest.arrays import Bools, Floats, Ints
from curvetest.survival.cohort import PIECE, Cohort, Parts, relative_risk
from curvetest.survival.cox import CoxFit, efron_parts
from curvetest.survival.risk import gathered, running_sums, sorting


@dataclass(frozen=True)
class Subjects:
    """The subject of each row, numbered from 0."""

    codes: Ints
    count: int

    @classmethod
    def of(cls, codes: Ints | None, order: Ints) -> "Subjects | None":
        if codes is None:
            return None
        count = int(codes.max()) + 1
        return cls(gathered(codes, order, count), count)

    @cached_property
    def _together(self) -> tuple[Ints, Floats]:
        """The rows by subject, and their codes."""
        return sorting(self.codes)

    def totals(self, values: Floats, rows: slice = slice(None)) -> Floats:
        return np.asarray(np.bincount(self.codes[rows], values[rows], self.count), dtype=float)

    def sandwich(self, cohort: Cohort, cox: CoxFit) -> CoxFit:
        """The same fit with the covariance I⁻¹ (Σ uu') I⁻¹, where u is a subject's score."""
        whole = np.zeros(len(cohort.risk.sizes), dtype=np.int8)
        influence = self.scatter_root(cohort, efron_parts(cohort, cox.coefficients), whole, 1)[:, 0] @ cox.covariance
        return CoxFit(cox.coefficients, influence.T @ influence)

    def effective(self, cohort: Cohort, parts: Parts, covariance: Floats) -> Callable[[slice], Floats]:
        """For each column of a term, how many equal subjects the term's information amounts to (Satterthwaite).

        A row counts by its expected number of events, so a small arm counts for little more than its own subjects.
        """
        ((beta, shift, log_range),), x = parts.risks, cohort.x
        expected = cohort.risk.over_survived(parts.hazards[:, 0], log_range)
        expected *= np.exp(np.maximum(beta @ x - shift, -log_range))
        expected += parts.own[:, 0]
        centred = x - (x @ expected / expected.sum())[:, None]
        found: dict[tuple[int, int], float] = {}

        def of_term(term: slice) -> Floats:
            if (key := (term.start, term.stop)) not in found:
                own = np.linalg.solve(np.linalg.cholesky(covariance[term, term]), covariance[term]) @ centred
                shares = self.totals(np.einsum("ar,ar,r->r", own, own, expected))
                found[key] = max(shares.sum() ** 2 / max(shares @ shares, 1e-300) / len(own), 1)
            return np.full(term.stop - term.start, found[key], dtype=float)

        return of_term

    def scatter_root(self, cohort: Cohort, parts: Parts, interval: Ints, count: int) -> Floats:
        """Few rows, (rows, intervals, columns), with the same cross products as the subjects' scores."""
        size, scores = count * len(cohort.x), self.scores(cohort, parts, interval, count)
        if self.count <= size:
            return np.concatenate(list(scores))
        values, vectors = np.linalg.eigh(sum(own.T @ own for piece in scores for own in [piece.reshape(-1, size)]))
        return np.asarray(vectors * np.sqrt(np.maximum(values, 0))).T.reshape(size, count, -1)

    def scores(self, cohort: Cohort, parts: Parts, interval: Ints, count: int) -> Iterator[Floats]:
        """Each subject's part of the score in each `interval`, in pieces: (subjects, intervals, columns)."""
        risk, (order, codes) = cohort.risk, self._together
        betas, shifts, log_ranges = map(np.array, zip(*parts.risks, strict=True))
        running = running_sums(parts.hazards, log_ranges.max())
        # A stretch is a run of blocks in one interval. One more follows the last block.
        padded = np.append(interval, interval[-1])
        opens = np.append(True, padded[1:] != padded[:-1])
        starts, stretch = np.flatnonzero(opens), opens.cumsum(dtype=risk.sizes.dtype)
        bounds, intervals, at_start = np.append(starts, len(padded)), padded[starts], running[starts]
        length = max(PIECE // (count * len(cohort.x)), 256)
        for first in range(0, self.count, length):
            among = slice(*codes.searchsorted([first, first + length]))
            rows, scores = order[among], np.zeros((min(length, self.count - first), count, len(cohort.x)))
            # Gathered apart from the arithmetic, the reads from memory overlap.
            entered, passed = risk.entered[rows], risk.passed[rows]
            at_entry, at_exit = running.take(entered, axis=0), running.take(passed, axis=0)
            x, own, begun = cohort.x.take(rows, axis=1), parts.own.take(rows, axis=0), stretch[entered] - 1
            who = codes[among] - first
            _add_rows(who, x, own, begun, passed, at_entry, at_exit, bounds, intervals, at_start, betas, shifts, scores)
            yield scores


def first_events(time: Floats, event: Bools, entry: Floats, subject: Ints) -> Bools | None:
    """The rows up to each subject's first event, if each subject's rows are stretches of one history.

    Rows of a subject that are at risk together, such as two eyes, are not one history, and then this is None.
    """
    by_middle = sorting(entry + time)[0]
    within, codes = sorting(subject[by_middle])
    order = by_middle[within]
    exits, entries = time[order], entry[order]
    # Rounding may put the start of a row a little before the end of the last.
    if ((codes[1:] == codes[:-1]) & (exits[:-1] - entries[1:] > 1e-6 * (exits[1:] - entries[:-1]))).any():
        return None
    first = np.full(int(codes[-1]) + 1, np.inf)
    np.minimum.at(first, subject[event], time[event])
    return np.asarray(time <= first[subject])


@njit(cache=True, error_model="numpy")
def _add_rows(
    subjects: Floats,
    x: Floats,
    own: Floats,
    first_stretch: Ints,
    passed: Ints,
    at_entry: Floats,
    at_exit: Floats,
    starts: Ints,
    intervals: Ints,
    at_start: Floats,
    betas: Floats,
    shifts: Floats,
    scores: Floats,
) -> None:
    """A row's part is its own event's, less its pull on the survivors' means in each stretch that it lived through."""
    for row in range(len(subjects)):
        subject, stretch, risk, last = int(subjects[row]), first_stretch[row], 0.0, False
        while not last:
            interval, first, last = intervals[stretch], stretch == first_stretch[row], starts[stretch + 1] > passed[row]
            if first or len(betas) > 1:
                effects, predictor = min(interval, len(betas) - 1), 0.0
                for a in range(len(x)):
                    predictor += betas[effects, a] * x[a, row]
                risk = relative_risk(predictor, shifts[effects])
            hazard = 0.0
            for a in range(len(x) + 1):
                total = 0.0
                for part in range(at_start.shape[1]):
                    after = at_exit[row, part, a] if last else at_start[stretch + 1, part, a]
                    total += after - (at_entry[row, part, a] if first else at_start[stretch, part, a])
                if a:
                    scores[subject, interval, a - 1] += risk * (total - x[a - 1, row] * hazard) + last * own[row, a]
                else:
                    hazard = total
            stretch += 1
