"""Curves that differ by a group or a covariate: their model, and the test that they do not."""

from dataclasses import dataclass, fields, replace
from functools import cached_property

import numpy as np
from scipy.linalg import helmert

from curvetest.arrays import Floats
from curvetest.infer.score import Evidence, Shape, score_test
from curvetest.model.basis import spline_centres, splines
from curvetest.model.model import Absorption, Model
from curvetest.model.terms import (
    CURVE_SIZES,
    LEVEL,
    SLOPE,
    By,
    Known,
    Smoothness,
    Spline,
    Term,
    matern_root,
)
from curvetest.solve import weights as learn
from curvetest.solve.grid import LARGEST_BEND
from curvetest.solve.loop import as_independent, under_null
from curvetest.solve.posterior import Posterior, Weights, linearised

GAP_TERMS = ("offset", "tilt", "gap")
# The common curve's prior variance is this many times what the groups' own fits ask. Otherwise what it smooths away
# would show as a difference between groups that were measured in different places.
UNDERSMOOTHING = 16.0
# The prior over how curves differ: by a Matérn curve of each length, the shortest of which is also the width of a lone
# bump; or as the common curve raised, scaled, or moved along x.
GAP_LENGTHS = {0.6: 0.36, 0.12: 0.15, 0.045: 0.05}
OTHER_GAPS = {"bump": 0.2, "raised": 0.13, "scaled": 0.14, "moved": 0.08}
MOST_TESTED = 72  # coefficients, over all the contrasts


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
        logs = np.log(variance + learn.LEAST_SPREAD**4 * variance.max())
        centred = logs - np.average(logs, weights=dof)
        differ = float(np.clip(1 - (2 * len(dof) - 3) / (dof @ centred**2 / 2 + 1e-300), 0, 1))
        return np.exp(logs - (1 - differ) * centred), dof, differ

    @cached_property
    def _information(self) -> Floats:
        return np.array([own.cells.information.sum() for own in self.fits]) / self._variances[0]

    @property
    def dof(self) -> float:
        """Welch's, as in his analysis of variance, so far as the variances differ. The least precise groups dominate."""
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
        by_row = [gathered([getattr(own.weights, part.name) for own in fits]) for part in fields(Weights)[:-1]]
        weights = Weights(*by_row, np.mean([own.weights.excess for own in fits], axis=0))
        if rows.subject is None:
            weights = replace(weights, spread=weights.spread * np.sqrt(variance / variance.mean())[member])
        elif model.family.linear:  # what a subject has in every group cancels only if it is weighted alike in each
            residual = (y - predictor) / model.family.deviate_unit(weights.excess)
            weights = replace(weights, spread=learn.spread(rows, residual, weights.trust))

        # Measured from the best known groups, so that the common curve is as well known as can be.
        contrasts = helmert(len(chosen)) * (np.sqrt(0.5) if len(chosen) == 2 else 1)
        contrasts -= np.average(contrasts, axis=1, weights=self._information[chosen], keepdims=True)
        common = common_bend([self._pilots[group] for group in chosen], float(variance.mean()))
        *line, bend = fits[0].model.terms
        # A vague prior, not a flat one, so that the line has no say in the noise once it is absorbed.
        line = [replace(term, prior=Known(np.full((1, 1, 1), variance.mean() / LARGEST_BEND**2))) for term in line]
        model = replace(
            model,
            rows=rows.with_inputs(by=contrasts[:, member]),
            terms=(*line, common, *gap_terms(bend, len(contrasts))),
        )
        posterior = Posterior(
            model, y, predictor, weights, np.ones(1, dtype=bool), linearised(model, y, predictor, weights)
        )
        return (
            posterior.under(replace(model, absorption=_absorption(posterior)))
            if absorbing and rows.subject is None
            else posterior
        )


def common_bend(pilots: list[Posterior], noise_variance: float) -> Term:
    """The bend of these fits, with its prior fixed at an undersmoothed one."""
    bend = pilots[0].model["bend"]
    assert isinstance(bend.prior, Smoothness)
    sizes = np.zeros(len(bend.prior.roots))
    for grid in (pilot.grid for pilot in pilots):
        log_variance = np.log(np.maximum(CURVE_SIZES, 1) * grid.unit[..., None] * grid.variance)
        weight = grid.weight.sum(axis=(0, 1, 3))
        sizes += weight * np.exp((grid.weight * log_variance).sum(axis=(0, 1, 3)) / weight) / len(pilots)
    covariance = np.tensordot(UNDERSMOOTHING * sizes / noise_variance, [root @ root.T for root in bend.prior.roots], 1)
    precision = np.linalg.inv(covariance + 1e-9 * covariance[0, 0] * np.eye(bend.size))
    return replace(bend, prior=Known((precision + precision.T)[None] / 2))


def gap_terms(bend: Term, contrasts: int) -> tuple[Term, ...]:
    """A line and a bend for each row of the input "by". Many share out a bounded number of coefficients."""
    if contrasts > 1:
        bend = Spline("bend", int(np.clip(MOST_TESTED // contrasts, 4, bend.size)))
    parts = (LEVEL, SLOPE, bend)
    return tuple(By.of(name, part, "by", contrasts) for name, part in zip(GAP_TERMS, parts, strict=True))


def gap_test(posterior: Posterior, free_levels: bool, most_dof: float = np.inf) -> tuple[Posterior, Evidence]:
    """That there is no gap, or none but a constant. Also returns the posterior as linearised for the test."""
    tested = GAP_TERMS[free_levels:]
    null, contrasts = under_null(posterior, *tested), posterior.model["offset"].size
    size = posterior.model["gap"].size // contrasts
    centres, place = spline_centres(size), information_clock(null, size)
    # Fitted to all the groups at once, so that its noise is independent of their gaps.
    pooled = null.under(as_independent(null.model.without(*tested)))
    curve = pooled.model.values(pooled.mean, "level", "slope", "bend", inputs={"u": centres.clip(0, 1)})[0]

    roots = []
    for length, prior in GAP_LENGTHS.items():
        rank = min(max(MOST_TESTED // contrasts // 3, 4), round(3 + 1 / length), size)
        roots.append((splines(place, MOST_TESTED // 2) @ matern_root(MOST_TESTED // 2, length)[:, -rank:], prior))
    columns = {"raised": np.ones(size), "scaled": curve - curve.mean(), "moved": np.gradient(curve)}
    roots += [(column[:, None], OTHER_GAPS[name]) for name, column in columns.items()]
    if contrasts == 1:
        width = min(GAP_LENGTHS)
        peaks = np.linspace(width, 1 - width, round(2 / 3 / width))
        bumps = np.exp(-(((place[:, None] - peaks[:, None, None]) / width) ** 2) / 2)
        roots += [(bump, OTHER_GAPS["bump"] / len(peaks)) for bump in bumps]
    lines = contrasts * (len(tested) - 1)
    blocks = [(np.kron(np.eye(contrasts), root) if contrasts > 1 else root, prior) for root, prior in roots]
    shapes = [Shape(np.vstack([np.zeros((lines, root.shape[1])), root]), prior) for root, prior in blocks]
    # A huge gap need not lie along the strongest modes, and in few rows it would be its own noise.
    shapes.insert(1, Shape(shapes[0].root, min(GAP_LENGTHS.values()), size=1e3))
    return null, score_test(null, tested[0], shapes, most_dof)


def information_clock(posterior: Posterior, size: int) -> Floats:
    """The share of the information that lies before each of so many splines, so that an empty stretch takes no room."""
    u, information = posterior.model.rows.cell_inputs["u"], posterior.cells.information[0]
    mass = information @ splines(u, size)
    return np.asarray((mass.cumsum() - mass / 2) / mass.sum())


def _absorption(posterior: Posterior) -> Absorption | None:
    """Take out the groups' mean at each x, as far as that costs no information on their gaps, or removes shared noise."""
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
