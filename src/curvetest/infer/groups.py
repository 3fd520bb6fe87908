"""Groups that were fitted alone, each for its own weights and variance, put into one model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property

import numpy as np
from scipy.linalg import helmert

from curvetest.arrays import Floats, side_by_side
from curvetest.infer.gaps import vague
from curvetest.infer.levels import Levels
from curvetest.model.censoring import SPREAD_DOUBT
from curvetest.model.model import Absorption, Model
from curvetest.model.terms import Term
from curvetest.model.working import Weights
from curvetest.solve.loop import fit
from curvetest.solve.outliers import tied_share
from curvetest.solve.posterior import Posterior
from curvetest.solve.scales import Scales
from curvetest.solve.variance import DEGREE_PRICE, LEAST_SPREAD, believed, spread

# The common terms and the gaps of some groups, given their noise variance and the origin of their contrasts.
Terms = Callable[[list[int], Floats, Floats], tuple[Term, ...]]


@dataclass(frozen=True)
class Groups:
    """Each group's series, fitted alone. Arrays are (series, groups)."""

    fits: tuple[Posterior, ...]
    scales: tuple[Scales, ...]

    @classmethod
    def fitted(cls, models: Sequence[Model], ys: Sequence[Floats]) -> "Groups":
        scales = tuple(Scales.blank(model, len(ys[0])) for model in models)
        return cls(tuple(fit(model, y, scales=own) for model, y, own in zip(models, ys, scales, strict=True)), scales)

    @cached_property
    def _variances(self) -> tuple[Floats, Floats, Floats]:
        """Each group's noise variance and its dof, and how far the data bear out that they differ (James and Stein)."""
        dof = np.column_stack([own.dof for own in self.scales])
        variance = np.column_stack([own.variance for own in self.scales])
        model = self.fits[0].model
        if model.family.needs_sd:  # only the likelihood knows it, and how well
            variance = np.hstack([own.working.sd**2 + 0 * dof[:, :1] for own in self.fits])
            dof = np.minimum(dof, np.column_stack([own.cells.nuisance.dof for own in self.fits if own.cells.nuisance]))
        if model.family.size is not None or model.rows.subject is not None:
            return variance.mean(axis=1, keepdims=True) + 0 * dof, dof, 0 * dof[:, :1]
        logs = np.log(variance + LEAST_SPREAD**4 * variance.max(axis=1, keepdims=True))
        centred = logs - (np.vecdot(logs, dof) / dof.sum(axis=1))[:, None]
        evidence = np.vecdot(dof, centred**2)[:, None] / 2
        differ = np.clip(1 - (2 * len(self.fits) - 3) / (evidence + 1e-300), 0, 1)
        if model.family.needs_sd:  # a chance difference would move the means, and not only their weights
            # Short of clear evidence, the prior shrinks it. The log of a group's sd has the variance 1 / (2 dof).
            shrunk = SPREAD_DOUBT**2 / (SPREAD_DOUBT**2 + np.mean(1 / dof, axis=1, keepdims=True))
            differ = np.maximum(believed(evidence - DEGREE_PRICE * (len(self.fits) - 2)), shrunk)
        return np.exp(logs - (1 - differ) * centred), dof, differ

    @cached_property
    def _information(self) -> Floats:
        totals = np.broadcast_arrays(*(own.cells.information.sum(axis=1) for own in self.fits))
        return np.asarray(np.column_stack(totals) / self._variances[0])

    @property
    def dof(self) -> Floats:
        """Welch's, so far as the variances differ. The least precise groups dominate."""
        (_, dof, differ), share, contrasts = self._variances, 1 / self._information, len(self.fits) - 1
        share /= share.sum(axis=1, keepdims=True)
        return np.asarray((contrasts + 2) / (3 * contrasts) / (np.vecdot(differ * share**2, 1 / dof) + 1e-12))

    def gap_levels(self, first: int, second: int, within: Floats, curve: Sequence[str], series: int) -> Levels:
        """Of one series, one group's unsmoothed heights less the other's, `within` two values of u."""
        own, other = (Levels.of(self.fits[group].series(np.array([series])), *curve) for group in (first, second))
        return own.less(other, self._variances[0][series, [first, second]], *within)

    def joined(
        self, model: Model, chosen: list[int], terms: Terms, absorbing: bool, contrasts: Floats | None = None
    ) -> Posterior:
        """The `chosen` groups in a `model` of their rows, with a common curve and gaps. Two have the first's gap.

        The model's own terms, which are any covariates, are shared. By default the gaps are along all `contrasts`.
        """
        rows, fits = model.rows, [self.fits[group] for group in chosen]
        assert rows.group is not None
        member = np.searchsorted(chosen, np.arange(len(self.fits)))[rows.group]
        # Without subjects, the rows already run group by group.
        order = slice(None) if rows.subject is None else np.argsort(np.argsort(member, kind="stable"))

        def gathered(parts: list[Floats]) -> Floats:
            return side_by_side(parts)[:, order]

        variance = self._variances[0][:, chosen]
        typical = variance.mean(axis=1)
        y, predictor = gathered([own.y for own in fits]), gathered([own.predictor for own in fits])
        by_row = {
            part.name: gathered([getattr(own.weights, part.name) for own in fits]) for part in fields(Weights)[:-1]
        }
        weights = Weights(**by_row, excess=side_by_side([own.weights.excess for own in fits]).mean(axis=1)[:, None])
        if rows.subject is None:
            weights = replace(weights, spread=weights.spread * np.sqrt(variance / typical[:, None])[:, member])
        elif model.family.linear:  # what a subject has in every group cancels only if it is weighted alike in each
            residual = (y - predictor) / model.family.deviate_unit(weights.excess)
            weights = replace(weights, spread=spread(rows, residual, weights.trust, tied_share(y, weights.present > 0)))

        # Measured from the best known groups, so that the common curve is as well known as can be.
        if contrasts is None:
            contrasts = helmert(len(chosen)) * (np.sqrt(0.5) if len(chosen) == 2 else 1)
        information = self._information[:, chosen]
        origin = (information / information.sum(axis=1, keepdims=True) @ contrasts.T)[..., None]
        model = replace(
            model,
            rows=rows.with_inputs(by=contrasts[:, member]),
            terms=(*(vague(term, typical) for term in model.terms), *terms(chosen, typical, origin)),
        )
        working = model.family.linearised(y, predictor, weights)
        posterior = Posterior(model, y, predictor, weights, np.ones(len(y), dtype=bool), working)
        absorption = _absorption(posterior) if absorbing and rows.subject is None else None
        return posterior.under(replace(model, absorption=absorption))


def _absorption(posterior: Posterior) -> Absorption:
    """Take out the groups' mean at each x, as far as that costs no information, or removes shared noise."""
    rows, cells = posterior.model.rows, posterior.cells
    order, bins = rows.across_groups
    information, sizes = cells.information[:, order], cells.sizes[:, order]
    total, members = bins.sum(information), bins.sum(cells.presence[:, order])
    shared, count = members > 1, sizes.sum(axis=1)
    # The information on the groups' levels, with a free level at each x and without, were all rows alike.
    matched = count - (bins.sum(sizes**2) / (bins.sum(sizes) + 1e-300)).sum(axis=1)
    lossless = np.minimum(matched / (count - (rows.units.sum(cells.sizes) ** 2).sum(axis=1) / count), 1) ** 4

    residual = (cells.mean - rows.cells.mean(posterior.predictor, cells.row_weight))[:, order]
    means = bins.mean(residual, information)
    between = np.vecdot(total * means**2, shared) / np.maximum(shared.sum(axis=1), 1) + 1e-300
    within = np.vecdot(information, (residual - bins.repeat(means)) ** 2) + between
    within /= np.vecdot(members - 1, shared) + 1
    kept, possible = np.maximum((1 - lossless) * np.minimum(within / between, 1), 1e-16), shared.any(axis=1)
    return Absorption(np.where(possible, kept, 1), lossless * possible + 0 * kept)
