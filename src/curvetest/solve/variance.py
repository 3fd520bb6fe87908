"""What residuals say of the rows' variances: a spread that changes along the axis, and an excess over a known one.

Arrays have shape (series, n), and `weight` is zero where a row takes no part.
"""

from dataclasses import dataclass

import numpy as np

from curvetest.arrays import Floats, Ints
from curvetest.model.basis import polynomials
from curvetest.model.rows import Rows, Runs
from curvetest.model.steps import Step
from curvetest.model.terms import of_series
from curvetest.model.working import Scores
from curvetest.solve.cholesky import inverse_root
from curvetest.solve.marginal import times
from curvetest.solve.student import normalised

SPREAD_DEGREE = 6  # of the polynomial along which the spread may change
SCORED_DEGREE = 2  # and where it has to be told from the mean, as among censored values
SPREAD_EVIDENCE = 7.0  # the chi-square that a changing spread needs before it counts at all
DEGREE_PRICE = 3.0  # and what each further degree adds to that
LEAST_SPREAD = 0.1  # relative to the typical one, so that a run of identical values gets no infinite weight


@dataclass(frozen=True)
class _Regression:
    """On `columns`, (series or 1, cells, k), the first of ones. `root` makes them orthonormal under the weights."""

    cells: Runs
    columns: Floats
    weight: Floats
    root: Floats

    @classmethod
    def on(cls, columns: Floats, cells: Runs, weight: Floats) -> "_Regression":
        gram = (columns.mT * cells.sum(weight)[:, None]) @ columns
        return cls(cells, columns, weight, inverse_root(gram, 1e-6 * gram[:, 0, :1]))

    def series(self, chosen: Ints) -> "_Regression":
        return _Regression(self.cells, *(of_series(own, chosen) for own in (self.columns, self.weight, self.root)))

    def scores(self, residual: Floats, telling: Floats | float = 1.0) -> tuple[Floats, Floats]:
        """Of the root of each residual's size, which is nearly normal, and the chi-square up to each degree.

        Only the `telling` share of the rows are independent: two replicates have one size between them.
        """
        count, sizes = self.weight.sum(axis=1, keepdims=True), np.sqrt(np.abs(residual))
        sizes = np.minimum(sizes, 3 * np.vecdot(sizes, self.weight)[:, None] / count)
        sizes = (sizes / (np.vecdot(sizes, self.weight)[:, None] / count + 1e-150) - 1) * self.weight
        score = np.matvec(self.root, times(self.columns.mT, self.cells.sum(sizes)))[:, 1:]
        explained = np.cumsum(score**2, axis=1) / (np.vecdot(sizes, sizes)[:, None] + 1e-150)
        dof = np.maximum(count * telling - 4 - np.arange(score.shape[1]), 0)
        return score, -dof * np.log1p(-np.minimum(explained, 0.999))

    def sd(self, score: Floats) -> Floats:
        """The standard deviation that these scores stand for, through a log link."""
        return np.asarray(self.cells.repeat(np.exp(2 * times(self.columns, np.vecmat(score, self.root[:, 1:])))))


def spread(rows: Rows, residual: Floats, weight: Floats, tied: Floats, steps: Step | None = None) -> Floats:
    """The relative standard deviation along the axis, which is exactly one until the residuals show that it changes.

    Slow noise is larger in some stretches than in others by chance, so it counts for fewer rows (Bartlett), and its
    innovations must show the same change. The `tied` share of the rows shows only the fit, and replicates need no fit.
    It follows a polynomial or, if that fits worse, changes where the `steps` do.
    """
    telling = 1 - tied
    if rows.replicates is not None:
        (chosen, runs), residual = rows.replicates, residual.copy()
        own, share = residual[:, chosen], weight[:, chosen]
        count, centred = runs.repeat(runs.sum(share)), own - runs.repeat(runs.mean(own, share))
        residual[:, chosen] = np.where(count > 1.5, centred * np.sqrt(count / np.maximum(count - 1, 0.5)), own)
        telling = telling * (1 - np.vecdot(share, (count > 1.5) / np.maximum(count, 1)) / weight.sum(axis=1))[:, None]
    smooth, evidence = _spread_on(polynomials(rows.evenly, SPREAD_DEGREE + 1)[None], rows, residual, weight, telling)
    if steps is None:
        return smooth
    begun = np.pad(steps.begun(rows.cell_inputs), [(0, 0), (0, 0), (1, 0)], constant_values=True)
    stepped, rival = _spread_on(1.0 * begun, rows, residual, weight, telling)
    return np.where((rival > evidence)[:, None], stepped, smooth) if (rival > evidence).any() else smooth


def _spread_on(columns: Floats, rows: Rows, residual: Floats, weight: Floats, telling: Floats) -> tuple[Floats, Floats]:
    """And the evidence for it, (series,), which is zero where it does not change."""
    regression, price = _Regression.on(columns, rows.cells, weight), DEGREE_PRICE * np.arange(columns.shape[2] - 1)
    (score, evidence), best = regression.scores(residual, telling), np.zeros(len(residual))
    if (series := np.flatnonzero((evidence - price).max(axis=1) > SPREAD_EVIDENCE)).size:
        innovations, carried = rows.innovations(residual[series], of_series(weight, series))
        evidence = evidence[series] * (1 - carried**2) / (1 + carried**2)
        hopeful = (evidence - price).max(axis=1) > SPREAD_EVIDENCE
        series, evidence, innovations, carried = (own[hopeful] for own in (series, evidence, innovations, carried))
    if series.size:
        innovations /= _innovation_sd(rows, carried, of_series(weight, series))
        own, confirming = score[series], regression.series(series).scores(innovations)[0]
        agreement = np.maximum(1 - np.cumsum((own - confirming) ** 2, axis=1) / np.cumsum(own**2 + 1e-300, axis=1), 0)
        evidence = evidence * agreement - price
        changing = evidence.max(axis=1) > SPREAD_EVIDENCE
        series, evidence = series[changing], evidence[changing]
    if not series.size:
        return np.ones((1, len(rows))), best
    # Fisher scoring, in which each term counts by the chance that the degree reaches it.
    reach, kept = _reach(evidence), believed(evidence)
    regression, score = regression.series(series), score[series] * reach
    for _ in range(2):
        score = (score + regression.scores(residual[series] / regression.sd(score))[0]) * reach
    result = np.ones(residual.shape)
    result[series], best[series] = _floored(regression.sd(score * kept)), evidence.max(axis=1)
    return result, best


def scored_spread(rows: Rows, scores: Scores, weight: Floats, start: Floats) -> Floats:
    """As `spread`, by a step of Fisher scoring from the `start`, in which the mean is as free as the log of the sd."""
    size, cells = SCORED_DEGREE + 1, rows.cells
    columns = polynomials(rows.evenly, size)
    of_mean, shared, of_sd = (
        (columns.T * cells.sum(weight * part)[:, None]) @ columns
        for part in (scores.of_mean / start**2, scores.shared / start, scores.of_sd)
    )
    information = np.block([[of_mean, shared], [shared, of_sd]])
    parts = ((scores.by_mean + scores.shared * np.log(start)) / start, scores.by_sd + scores.of_sd * np.log(start))
    score = np.hstack([cells.sum(weight * part) @ columns for part in parts])
    root = inverse_root(information, 1e-6 * information[:, :1, 0] + np.zeros(2 * size))
    dof, root = root[:, size, size, None] ** -2.0 / 2, root[:, -SCORED_DEGREE:]
    score = np.matvec(root, score)
    # Heavy tails and slow noise make the scores scatter more than the likelihood says.
    scatter = np.maximum(np.vecdot(weight, scores.by_sd**2) / (of_sd[:, 0, 0] + 1e-300), 1)[:, None]
    carried = rows.innovations(scores.by_mean, weight)[1]
    evidence = np.cumsum(score**2, axis=1) / scatter * (1 - carried**2) / (1 + carried**2)
    evidence = evidence * np.maximum(1 - size / dof, 0) - DEGREE_PRICE * np.arange(SCORED_DEGREE)
    if not (changing := evidence.max(axis=1, keepdims=True) > SPREAD_EVIDENCE).any():
        return np.ones((1, len(rows)))
    coefficients = np.vecmat(score * _reach(evidence) * believed(evidence), root[..., -SCORED_DEGREE:])
    # The polynomial is not followed far into a stretch that says nothing of the sd.
    logs, share = coefficients @ columns[:, 1:].T, cells.sum(weight * scores.of_sd) / (of_sd[:, 0, :1] + 1e-300)
    logs -= np.vecdot(share, logs)[:, None]
    most = np.minimum(2 * np.sqrt(np.vecdot(share, logs**2))[:, None], -np.log(LEAST_SPREAD))
    logs = np.clip(logs, -most, most)
    return np.where(changing, cells.repeat(_floored(np.exp(logs))), 1)


def _reach(evidence: Floats) -> Floats:
    """The chance that the polynomial has at least each degree."""
    return np.asarray(normalised(evidence / 2)[:, ::-1].cumsum(axis=1)[:, ::-1])


def believed(evidence: Floats) -> Floats:
    """The share of the change that is believed, which begins at zero."""
    return np.asarray(1 - (SPREAD_EVIDENCE / np.maximum(evidence.max(axis=1, keepdims=True), SPREAD_EVIDENCE)) ** 2)


def _floored(sd: Floats) -> Floats:
    return np.asarray(np.sqrt((sd**2 + LEAST_SPREAD**2) / (1 + LEAST_SPREAD**2)))


def _innovation_sd(rows: Rows, carried: Floats, weight: Floats) -> Floats:
    """Under AR(1) noise of one spread, which has this correlation across the mean gap. They grow with the gap."""
    last, u = rows.last_position(weight), rows.u[rows.positions.starts]
    gaps = (u - u[last]) * ((last >= 0) & (rows.positions.sum(weight) > 0))
    mean = gaps.sum(axis=1, keepdims=True) / np.maximum((gaps > 0).sum(axis=1, keepdims=True), 1)
    ratio = np.where(gaps > 0, gaps / (mean + 1e-300), np.inf)
    carried = np.clip(carried, 0, 1 - 1e-9)
    return np.asarray(rows.positions.repeat(np.sqrt(1 + carried**2 - 2 * carried ** (1 + ratio))))


def excess(
    residual: Floats, known: Floats, dispersed: Floats | float, weight: Floats, dof: Floats, start: Floats
) -> Floats:
    """The variance beyond the known one, (series, 1), by Fisher scoring of its Gaussian pseudo-likelihood."""
    squares = residual**2 * weight.sum(axis=1, keepdims=True) / np.maximum(dof, 1) - known
    for _ in range(3):
        leverage = weight * dispersed / (known + start * dispersed) ** 2
        start = np.maximum(np.vecdot(leverage, squares) / ((leverage * dispersed).sum(axis=1) + 1e-300), 0)[:, None]
    return start
