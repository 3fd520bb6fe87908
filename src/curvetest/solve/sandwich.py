"""Variances from the subjects' own scatter, which hold whatever their covariance is (Liang and Zeger 1986)."""

from dataclasses import dataclass, replace

import numpy as np

from curvetest.arrays import Floats
from curvetest.model.rows import Runs
from curvetest.solve.grid import Grid
from curvetest.solve.posterior import Posterior
from curvetest.solve.student import Joint, Mixture


@dataclass(frozen=True)
class Sandwich:
    """One series' whitened `columns`, (cells, p), and `y`, (cells,), with the subjects that they belong to.

    `shared` is the leverage that a subject has through a curve that all have in common, when it is in one group only.
    With `counted`, y holds events, whose absence is no proof of precision.
    """

    columns: Floats
    y: Floats
    subjects: Runs
    shared: float
    counted: bool

    @classmethod
    def of(cls, posterior: Posterior) -> "Sandwich | None":
        rows = posterior.model.rows
        if rows.subject is None:
            return None
        columns, y = posterior.cells.whitened(posterior.noise)
        nested = 0.0 if rows.group is None else max(2 - len(rows.tracks) / len(rows.units), 0.0)
        return cls(columns[0], y[0], rows.units, nested / len(rows.units), not posterior.model.family.linear)

    def scores(self, directions: Floats, coefficients: Floats) -> tuple[Floats, Floats]:
        """Each subject's part, (k, subjects), in k estimates `directions.T @ X'Py`, and their degrees of freedom.

        The parts are taken about the fit with these coefficients, centred, and scaled up for each subject's leverage,
        with the degrees of freedom of Satterthwaite (Bell and McCaffrey 2002).
        """
        influence = directions.T @ self.columns.T
        share = self.subjects.sum(influence**2) + 1e-300
        share = share / share.sum(axis=1, keepdims=True)
        parts = self.subjects.sum(influence * (self.y - self.columns @ coefficients))
        left = np.maximum(1 - share - self.shared, 0.05)
        dof = np.vecdot(share, left) / np.vecdot(share, share)
        return (parts - share * parts.sum(axis=1, keepdims=True)) / np.sqrt(left), np.maximum(dof, 1)

    def joint(self, grid: Grid, functional: Floats) -> Joint:
        """Functionals, (k, p), of the coefficients, with the sampling part of their covariance replaced.

        The mean is B X'Py for B = (X'PX + prior)⁻¹. The model puts its sampling covariance at variance * B X'PX B, and
        the rest of the posterior covariance is the bias that the prior allows for.
        """
        joint, variance = grid.joint(), (grid.weight * grid.variance).sum()
        bread = replace(grid, score=0 * grid.score, variance=np.ones(grid.variance.shape)).joint().covariance
        parts, dof = self.scores(bread @ functional.T, joint.centre)
        values, vectors = np.linalg.eigh(joint.covariance - variance * bread @ (self.columns.T @ self.columns) @ bread)
        bias = functional @ (vectors * np.sqrt(np.maximum(values, 0)))
        covariance = parts @ parts.T + bias @ bias.T
        if self.counted:  # with few events, the variance is about one over their number, whatever the subjects show
            modelled = variance * functional @ bread @ functional.T
            scarce = np.diag(modelled) / np.sqrt(np.diag(modelled) ** 2 + 1)
            covariance += modelled * np.outer(scarce, scarce)
        return Joint(functional @ joint.centre, covariance, float(1 / np.mean(1 / dof)))

    def linear(self, grid: Grid, functional: Floats) -> Mixture:
        joint = self.joint(grid, functional[None])
        return Mixture(np.ones((1, 1)), joint.centre[None], joint.scale[None], np.full((1, 1), joint.dof))
