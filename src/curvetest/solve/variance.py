"""What residuals say of the rows' variances: a spread that changes along the axis, and an excess over a known one.

Arrays have shape (series, n), and `weight` is zero where a row takes no part.
"""

from dataclasses import dataclass

import numpy as np

from curvetest.arrays import Floats, Ints
from curvetest.model.basis import polynomials
from curvetest.model.rows import Rows, Runs
from curvetest.model.terms import of_series
from curvetest.solve.cholesky import inverse_root
from curvetest.solve.student import normalised

SPREAD_DEGREE = 6  # of the polynomial along which the spread may change
SPREAD_EVIDENCE = 7.0  # the chi-square that a changing spread needs before it counts at all
DEGREE_PRICE = 3.0  # and what each further degree adds to that
LEAST_SPREAD = 0.1  # relative to the typical one, so that a run of identical values gets no infinite weight


@dataclass(frozen=True)
class _Regression:
    """On polynomials at the `cells`. `root` makes them orthonormal under each series' weights."""

    cells: Runs
    columns: Floats
    weight: Floats
    root: Floats

    @classmethod
    def along(cls, rows: Rows, weight: Floats) -> "_Regression":
        columns = polynomials(rows.cell_inputs["u"], SPREAD_DEGREE + 1)
        gram = (columns.T * rows.cells.sum(weight)[:, None]) @ columns
        return cls(rows.cells, columns, weight, inverse_root(gram, 1e-6 * gram[:, 0, :1]))

    def series(self, chosen: Ints) -> "_Regression":
        return _Regression(self.cells, self.columns, of_series(self.weight, chosen), of_series(self.root, chosen))

    def scores(self, residual: Floats, telling: Floats | float = 1.0) -> tuple[Floats, Floats]:
        """Of the root of each residual's size, which is nearly normal, and the chi-square up to each degree.

        Only the `telling` share of the rows are independent: two replicates have one size between them.
        """
        count, sizes = self.weight.sum(axis=1, keepdims=True), np.sqrt(np.abs(residual))
        sizes = np.minimum(sizes, 3 * np.vecdot(sizes, self.weight)[:, None] / count)
        sizes = (sizes / (np.vecdot(sizes, self.weight)[:, None] / count + 1e-150) - 1) * self.weight
        score = np.matvec(self.root, self.cells.sum(sizes) @ self.columns)[:, 1:]
        explained = np.cumsum(score**2, axis=1) / (np.vecdot(sizes, sizes)[:, None] + 1e-150)
        dof = np.maximum(count * telling - 4 - np.arange(SPREAD_DEGREE), 0)
        return score, -dof * np.log1p(-np.minimum(explained, 0.999))

    def sd(self, score: Floats) -> Floats:
        """The standard deviation that these scores stand for, through a log link."""
        return np.asarray(self.cells.repeat(np.exp(2 * np.vecmat(score, self.root[:, 1:]) @ self.columns.T)))


def spread(rows: Rows, residual: Floats, weight: Floats, tied: Floats) -> Floats:
    """The relative standard deviation along the axis, which is exactly one until the residuals show that it changes.

    Slow noise is larger in some stretches than in others by chance, so it counts for fewer rows (Bartlett), and its
    innovations must show the same change. The `tied` share of the rows shows only the fit, and replicates need no fit.
    """
    telling = 1 - tied
    if len(positions := rows.positions) < len(rows):
        count = positions.repeat(positions.sum(weight))
        centred = residual - positions.repeat(positions.mean(residual, weight))
        residual = np.where(count > 1.5, centred * np.sqrt(count / np.maximum(count - 1, 0.5)), residual)
        telling = telling * (1 - np.vecdot(weight, (count > 1.5) / np.maximum(count, 1)) / weight.sum(axis=1))[:, None]
    regression, price = _Regression.along(rows, weight), DEGREE_PRICE * np.arange(SPREAD_DEGREE)
    score, evidence = regression.scores(residual, telling)
    if (series := np.flatnonzero((evidence - price).max(axis=1) > SPREAD_EVIDENCE)).size:
        innovations, carried = rows.innovations(residual[series], of_series(weight, series))
        innovations /= _innovation_sd(rows, carried, of_series(weight, series))
        own, confirming = score[series], regression.series(series).scores(innovations)[0]
        agreement = np.maximum(1 - np.cumsum((own - confirming) ** 2, axis=1) / np.cumsum(own**2 + 1e-300, axis=1), 0)
        evidence = evidence[series] * agreement * (1 - carried**2) / (1 + carried**2) - price
        changing = evidence.max(axis=1) > SPREAD_EVIDENCE
        series, evidence = series[changing], evidence[changing]
    if not series.size:
        return np.ones((1, len(rows)))
    # Fisher scoring, in which each term counts by the chance that the degree reaches it.
    reach = normalised(evidence / 2)[:, ::-1].cumsum(axis=1)[:, ::-1]
    regression, score = regression.series(series), score[series] * reach
    for _ in range(2):
        score = (score + regression.scores(residual[series] / regression.sd(score))[0]) * reach
    shrunk = regression.sd(score * (1 - (SPREAD_EVIDENCE / evidence.max(axis=1, keepdims=True)) ** 2))
    result = np.ones(residual.shape)
    result[series] = np.sqrt((shrunk**2 + LEAST_SPREAD**2) / (1 + LEAST_SPREAD**2))
    return result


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
