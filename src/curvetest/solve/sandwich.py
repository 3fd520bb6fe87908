"""Variances from the subjects' own scatter, which hold whatever their covariance is (Liang and Zeger 1986)."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from curvetest.arrays import Floats, sorted_distinct
from curvetest.model.rows import Runs, run_starts
from curvetest.model.terms import ADJUST
from curvetest.solve.grid import Grid
from curvetest.solve.posterior import Posterior
from curvetest.solve.student import Joint, Mixture


@dataclass(frozen=True)
class Sandwich:
    """Whitened `columns`, (series or 1, cells, p), and `y`, (series, cells), with the subjects or clusters they are of.

    `shared` is the leverage that a subject has through other terms: a common curve, if it is in one group only.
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
        columns, y = posterior.whitened
        units, tracks = rows.units, len(rows.tracks)
        if rows.cluster is not None:
            units = Runs(run_starts(rows.cluster[rows.cells.starts]), len(rows.cells))
            tracks = len(units) if rows.group is None else len(sorted_distinct(rows.cluster * len(rows) + rows.group))
        nested = 0.0 if rows.group is None else max(2 - tracks / len(units), 0.0)
        nested *= 1 + len(rows.inputs.get("beside", ()))
        if ADJUST in posterior.model.slices:  # a covariate spends the share of it that lies between the units
            cells = rows.cell_inputs[ADJUST][:, rows.in_time]
            nested += float(
                (np.sum(units.sum(cells) ** 2 / units.sizes, axis=1) / (np.vecdot(cells, cells) + 1e-300)).sum()
            )
        return cls(columns, y, units, nested / len(units), posterior.model.family.counts)

    @cached_property
    def gram(self) -> Floats:
        return self.columns.mT @ self.columns

    def scores(self, directions: Floats, coefficients: Floats) -> tuple[Floats, Floats]:
        """Each subject's part, (series, k, subjects), in k estimates `directions.T @ X'Py`, and their dof.

        The parts are taken about the fit with these coefficients, centred, and scaled up for each subject's leverage,
        with the degrees of freedom of Satterthwaite (Bell and McCaffrey 2002).
        """
        influence = directions.mT @ self.columns.mT
        parts = self.subjects.sum(influence * (self.y - np.matvec(self.columns, coefficients))[:, None])
        share = self.subjects.sum(np.square(influence, out=influence)) + 1e-300
        share = share / share.sum(axis=-1, keepdims=True)
        left = np.maximum(1 - share - self.shared, 0.05)
        dof = np.broadcast_to(np.vecdot(share, left) / np.vecdot(share, share), parts.shape[:2])
        return (parts - share * parts.sum(axis=-1, keepdims=True)) / np.sqrt(left), np.maximum(dof, 1)

    def about(self, grid: Grid) -> "RobustJoint":
        """The mean is B X'Py for B = (X'PX + prior)⁻¹. The model puts its sampling covariance at variance * B X'PX B,
        and the rest of the posterior covariance is the bias that the prior allows for."""
        joint, variance = grid.joint(), (grid.weight * grid.variance).sum(axis=(1, 2, 3))[:, None, None]
        bread = replace(grid, score=0 * grid.score, variance=np.ones(grid.variance.shape)).joint().covariance
        # The vast variance of an empty column, such as an aliased harmonic's, would drown the rest in rounding.
        unit = np.where(np.diagonal(self.gram, axis1=1, axis2=2) > 0, 1, joint.scale)[..., None]
        values, vectors = np.linalg.eigh((joint.covariance - variance * bread @ self.gram @ bread) / unit / unit.mT)
        bias_root = unit * vectors * np.sqrt(np.maximum(values, 0))[:, None]
        return RobustJoint(self, joint.centre, bread, bias_root, variance)


@dataclass(frozen=True)
class RobustJoint:
    """The coefficients' posterior, with the sampling part of its covariance taken from the subjects."""

    sandwich: Sandwich
    centre: Floats
    bread: Floats
    bias_root: Floats
    variance: Floats

    def mapped(self, functional: Floats) -> Joint:
        """`functional` is (k, p), or (series, k, p)."""
        parts, dof = self.sandwich.scores(self.bread @ functional.mT, self.centre)
        bias = functional @ self.bias_root
        covariance = parts @ parts.mT + bias @ bias.mT
        if self.sandwich.counted:  # with few events the variance is about one over their number, whatever they show
            modelled = self.variance * (functional @ self.bread @ functional.mT)
            own = np.diagonal(modelled, axis1=1, axis2=2)
            scarce = own / np.sqrt(own**2 + 1)
            covariance += modelled * scarce[:, None] * scarce[..., None]
        return Joint(np.matvec(functional, self.centre), covariance, 1 / np.mean(1 / dof, axis=1))

    def linear(self, functional: Floats) -> Mixture:
        joint = self.mapped(functional[None])
        return Mixture(np.ones(joint.centre.shape), joint.centre, joint.scale, joint.dof[:, None])
