"""In a long record changes are found between bins, and then dated among the rows near them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from curvetest.arrays import Floats
from curvetest.infer.steps import BOTH, Candidate, Candidates, columns_of, step_term
from curvetest.model.steps import BEND, PHASED, Step
from curvetest.solve.loop import as_independent
from curvetest.solve.posterior import Posterior
from curvetest.solve.student import normalised


@dataclass(frozen=True)
class RowDates:
    """For one `series` of a posterior without changes."""

    null: Posterior
    series: int
    changes: Candidates

    def likeliest(self) -> Floats:
        """The level at which each change begins."""
        dates = []
        for change in self.changes:
            levels, gains = self._profile(change, change.place, change.place)
            step, slope = self._sizes(change)
            edge = self.null.model.rows.edges[change.place]
            if change.kind != BEND:
                # Where the lines on either side meet nearby, the step only made up for a bend inside a bin.
                meeting = edge - step / slope if change.kind == BOTH and slope else np.inf
                near = levels[0] <= meeting <= levels[-1]
                edge = levels[np.abs(levels - meeting).argmin() if near else gains.argmax()]
            dates.append(edge)
        return np.array(dates)

    def interval(self, change: Candidate, low: int, high: int, variance: float, alpha: float) -> Floats:
        """Value, low and high, given the interval among the bins.

        The rows are taken to have the long-run `variance` that the bins show (Bai 1997). The bins' interval stands
        where it is the wider.
        """
        edges, (levels, gains) = self.null.model.rows.edges, self._profile(change, low, high)
        if change.kind in (BEND, PHASED):
            return np.array([edges[change.place], levels[0], levels[-1]])
        reached = normalised(gains / variance).cumsum()
        value, ends = levels[gains.argmax()], levels[np.searchsorted(reached, [alpha / 2, 1 - alpha / 2])]
        return np.array(
            [value, min(value, ends[0], edges[min(low + 1, high)]), max(value, ends[1], edges[max(high - 1, low)])]
        )

    @cached_property
    def _fitted(self) -> Posterior:
        own = self.null.series(np.array([self.series]))
        return own.under(as_independent(own.model).plus(step_term(own.model.rows, [self.changes])))

    def _sizes(self, change: Candidate) -> tuple[float, float]:
        own = [
            pair
            for pair in zip(columns_of(self.changes), self._fitted["change"][0], strict=True)
            if pair[0].place == change.place
        ]
        step, slope = (sum(size for column, size in own if (column.kind == BEND) == bent) for bent in (False, True))
        return float(step), float(slope)

    def _profile(self, change: Candidate, low: int, high: int) -> tuple[Floats, Floats]:
        """The levels in the bins beside these edges, and half the sum of squares explained if it begins at each."""
        fitted, rows = self._fitted, self.null.model.rows
        edges, (step, slope) = rows.edges, self._sizes(change)
        near = np.flatnonzero((rows.u > edges[low - 1]) & (rows.u < edges[high + 1]))
        inputs = {name: values[..., near] for name, values in rows.inputs.items()}
        effect, term = step + slope * (inputs["u"] - edges[change.place]), fitted.model["change"]
        assert isinstance(term, Step)
        others = fitted.mean.copy()
        others[:, fitted.model.slices["change"]] *= term.at != edges[change.place]
        residual = fitted.working.y[0, near] - fitted.model.values(others, inputs=inputs)[0]
        levels, which = np.unique(inputs["u"], return_inverse=True)
        gains = np.bincount(which, fitted.cells.row_weight[0, near] * effect * (residual - effect / 2))
        return levels, np.asarray(gains[::-1].cumsum()[::-1], dtype=float)
