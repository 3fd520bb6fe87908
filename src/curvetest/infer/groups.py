"""Groups that were fitted alone, each for its own weights and variance, put into one model."""

from dataclasses import dataclass, fields, replace
from functools import cached_property

import numpy as np
from scipy.linalg import helmert

from curvetest.arrays import Floats
from curvetest.infer.gaps import common_bend, gap_terms
from curvetest.model.model import Absorption, Model
from curvetest.model.terms import (
    Known,
)
from curvetest.solve.grid import LARGEST_BEND
from curvetest.solve.loop import as_independent
from curvetest.solve.outliers import tied_share
from curvetest.solve.posterior import Posterior, Weights, linearised
from curvetest.solve.variance import LEAST_SPREAD, spread


@dataclass(frozen=True)
class Groups:
    """One series of each group, fitted alone with a line and a bend."""

    fits: tuple[Posterior, ...]

    @cached_property
    def _pilots(self) -> list[Posterior]:
        return [own.under(as_independent(own.model)) for own in self.fits]

    @cached_property
    def _variances(self) -> tuple[Floats, Floats, float]:
        """Each group's noise variance and its dof, and how far the data bear out that they differ (James and Stein)."""
        grids = [pilot.grid for pilot in self._pilots]
        dof = np.array([1 / (grid.hypothesis_weight / grid.dof).sum() for grid in grids])
        variance = np.exp([(grid.weight * np.log(grid.variance)).sum() for grid in grids])
        model = self.fits[0].model
        if model.family.size is not None or model.rows.subject is not None:
            return np.full(len(dof), variance.mean()), dof, 0.0
        logs = np.log(variance + LEAST_SPREAD**4 * variance.max())
        centred = logs - np.average(logs, weights=dof)
        differ = float(np.clip(1 - (2 * len(dof) - 3) / (dof @ centred**2 / 2 + 1e-300), 0, 1))
        return np.exp(logs - (1 - differ) * centred), dof, differ

    @cached_property
    def _information(self) -> Floats:
        return np.asarray([own.cells.information.sum() for own in self.fits] / self._variances[0])

    @property
    def dof(self) -> float:
        """Welch's, so far as the variances differ. The least precise groups dominate."""
        (_, dof, differ), share, contrasts = self._variances, 1 / self._information, len(self.fits) - 1
        return float((contrasts + 2) / (3 * contrasts) / (differ * (share / share.sum()) ** 2 @ (1 / dof) + 1e-12))

    def joined(self, model: Model, chosen: list[int], absorbing: bool) -> Posterior:
        """The `chosen` groups in a `model` of their rows, with a common curve and gaps. Two have the first's gap."""
        rows, fits = model.rows, [self.fits[group] for group in chosen]
        assert rows.group is not None
        member = np.searchsorted(chosen, rows.group)
        members = [member == index for index in range(len(chosen))]

        def gathered(parts: list[Floats]) -> Floats:
            whole = np.empty((1, len(rows)))
            for own, part in zip(members, parts, strict=True):
                whole[0, own] = part[0]
            return whole

        variance = self._variances[0][chosen]
        y, predictor = gathered([own.y for own in fits]), gathered([own.predictor for own in fits])
        by_row = {
            part.name: gathered([getattr(own.weights, part.name) for own in fits]) for part in fields(Weights)[:-1]
        }
        weights = Weights(**by_row, excess=np.mean([own.weights.excess for own in fits], axis=0))
        if rows.subject is None:
            weights = replace(weights, spread=weights.spread * np.sqrt(variance / variance.mean())[member])
        elif model.family.linear:  # what a subject has in every group cancels only if it is weighted alike in each
            residual = (y - predictor) / model.family.deviate_unit(weights.excess)
            weights = replace(weights, spread=spread(rows, residual, weights.trust, tied_share(y, weights.present > 0)))

        # Measured from the best known groups, so that the common curve is as well known as can be.
        contrasts = helmert(len(chosen)) * (np.sqrt(0.5) if len(chosen) == 2 else 1)
        contrasts -= np.average(contrasts, axis=1, weights=self._information[chosen], keepdims=True)
        common = common_bend([self._pilots[group] for group in chosen], float(variance.mean()))
        *line, bend = fits[0].model.terms
        # A vague prior, not a flat one, so that the line has no say in the noise once it is absorbed.
        line = [replace(term, prior=Known(np.full((1, 1, 1), variance.mean() / LARGEST_BEND**2))) for term in line]
        terms = (*line, common, *gap_terms(bend, len(contrasts)))
        model = replace(model, rows=rows.with_inputs(by=contrasts[:, member]), terms=terms)
        working = linearised(model, y, predictor, weights)
        posterior = Posterior(model, y, predictor, weights, np.ones(1, dtype=bool), working)
        absorption = _absorption(posterior) if absorbing and rows.subject is None else None
        return posterior.under(replace(model, absorption=absorption))


def _absorption(posterior: Posterior) -> Absorption | None:
    """Take out the groups' mean at each x, as far as that costs no information, or removes shared noise."""
    rows, cells = posterior.model.rows, posterior.cells
    level, information = rows.cell_bin, cells.information[0]
    total, members = np.bincount(level, information) + 1e-300, np.bincount(level, cells.presence[0])
    if not (shared := members > 1).any():
        return None
    assert rows.group is not None
    # The information on the groups' levels, with a free level at each x and without, were all rows alike.
    sizes = rows.cells.sizes.astype(float)
    matched = len(rows) - (np.bincount(level, sizes**2) / (np.bincount(level, sizes) + 1e-300)).sum()
    lossless = min(matched / (len(rows) - (np.bincount(rows.group) ** 2).sum() / len(rows)), 1) ** 4

    residual = cells.mean[0] - rows.cells.mean(posterior.predictor, cells.row_weight)[0]
    means = np.bincount(level, information * residual) / total
    between = (total * means**2)[shared].mean() + 1e-300
    within = (information @ (residual - means[level]) ** 2 + between) / ((members[shared] - 1).sum() + 1)
    kept = max((1 - lossless) * min(within / between, 1), 1e-16)
    return Absorption(np.array([kept]), lossless)
