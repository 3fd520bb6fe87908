"""Variances from the subjects' own scatter, which hold whatever their covariance is (Liang and Zeger 1986)."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from curvetest.arrays import Floats, equal_rows, pieces, sorted_distinct
from curvetest.model.rows import Runs, run_starts
from curvetest.model.terms import ADJUST
from curvetest.solve.grid import Grid
from curvetest.solve.posterior import Posterior
from curvetest.solve.student import Joint, Mixture

LEAST_LEFT = 0.05  # of a subject's variance in its residuals, below which they are not scaled up in full
NO_DOF = 1e-3  # where the fit follows every subject
MANY_SUBJECTS = 1000  # among whom a free curve has too little leverage to be worked out
MOST_VALUES = 2**21  # of the subjects' pulls on the fit that are held at once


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

    @classmethod
    def by_cell(cls, posterior: Posterior) -> "Sandwich":
        """Each cell is a subject, as in HC2 (MacKinnon and White 1985)."""
        count = len(posterior.model.rows.cells)
        return cls(*posterior.whitened, Runs(np.arange(count), count), 0.0, posterior.model.family.counts)

    @cached_property
    def gram(self) -> Floats:
        return self.columns.mT @ self.columns

    def scores(self, directions: Floats, coefficients: Floats, bread: Floats | None = None) -> tuple[Floats, Floats]:
        """Each subject's part, (series, k, subjects), in k estimates `directions.T @ X'Py`, and their dof.

        The parts are taken about the fit with these coefficients, centred, and scaled up for each subject's leverage,
        with the degrees of freedom of Satterthwaite (Bell and McCaffrey 2002). That leverage is exact if the fit's
        leading coefficients are `bread @ X'Py`. The other subjects then stand in for one whom the fit follows.
        """
        influence = directions.mT @ self.columns.mT
        parts = self.subjects.sum(influence * (self.y - np.matvec(self.columns, coefficients))[:, None])
        squares = self.subjects.sum(influence**2) + 1e-300
        share = squares / squares.sum(axis=-1, keepdims=True)
        parts = parts - share * parts.sum(axis=-1, keepdims=True)
        if bread is None or len(self.subjects) > MANY_SUBJECTS:
            left = np.maximum(1 - share - self.shared, LEAST_LEFT)
        else:
            left = np.clip(1 - share - self._followed(influence, share, bread) / squares, 1e-9, 1)
        shown = share * np.minimum(left / LEAST_LEFT, 1)
        whole = shown.sum(axis=-1)
        dof = np.maximum(whole * np.vecdot(shown, left) / np.vecdot(shown, shown), np.maximum(whole, NO_DOF))
        return parts / np.sqrt(np.maximum(left, LEAST_LEFT) * whole[..., None]), np.broadcast_to(dof, parts.shape[:2])

    def _followed(self, influence: Floats, share: Floats, bread: Floats) -> Floats:
        """How much of the variance of each centred part the fit takes up, (series or 1, k, subjects)."""
        size, subjects, taken = bread.shape[-1], self.subjects, np.empty(share.shape)
        form, kinds = 2 * bread - bread @ self.gram[:, :size, :size] @ bread, equal_rows(subjects.sizes)
        for some in pieces(np.arange(share.shape[1]), MOST_VALUES // (len(share) * len(subjects) * size)):
            own, pulls = influence[:, some].mT, np.empty((len(share), len(subjects), len(some), size))
            for alike in kinds:
                cells = subjects.starts[alike, None] + np.arange(subjects.sizes[alike[0]])
                pulls[:, alike] = own[:, cells].mT @ self.columns[:, cells, :size]
            pulls -= share[:, some].mT[..., None] * pulls.sum(axis=1, keepdims=True)
            flat = pulls.reshape(len(pulls), -1, size)
            taken[:, some] = np.vecdot(flat @ form, flat).reshape(pulls.shape[:3]).mT
        return taken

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

    def mapped(self, functional: Floats, exactly: bool = False) -> Joint:
        """`functional` is (k, p), or (series, k, p). Working out the leverages `exactly` is too slow for a curve."""
        parts, dof = self.sandwich.scores(self.bread @ functional.mT, self.centre, self.bread if exactly else None)
        bias = functional @ self.bias_root
        covariance = parts @ parts.mT + bias @ bias.mT
        if self.sandwich.counted:  # with few events the variance is about one over their number, whatever they show
            modelled = self.variance * (functional @ self.bread @ functional.mT)
            own = np.diagonal(modelled, axis1=1, axis2=2)
            scarce = own / np.sqrt(own**2 + 1)
            covariance += modelled * scarce[:, None] * scarce[..., None]
        return Joint(np.matvec(functional, self.centre), covariance, np.maximum(1 / np.mean(1 / dof, axis=1), 1))

    def linear(self, functional: Floats) -> Mixture:
        joint = self.mapped(functional[None], exactly=True)
        return Mixture(np.ones(joint.centre.shape), joint.centre, joint.scale, joint.dof[:, None])
