"""Is a term zero? Score tests against a mixture of priors, averaged over the noise models.

Each noise model gives an exact tail. These are averaged with the weights that the models have once the term may be
present, so that the term itself is no evidence about the noise. Doubt about the noise is charged there, and only there.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np

from curvetest.arrays import Bools, Floats, side_by_side
from curvetest.infer.tails import combined, positive_form
from curvetest.model.empirical import Effects
from curvetest.model.terms import EFFECT_SIZES, cycle_shapes, of_series
from curvetest.solve.marginal import RIDGE, Marginal, distinct_eigh, times
from curvetest.solve.posterior import Posterior
from curvetest.solve.reference import KNOWN_DOF
from curvetest.solve.sandwich import Sandwich
from curvetest.solve.student import log_sum

TESTED_SIZE = 16.0  # the noncentrality at which a test is most powerful: neither hopeless nor certain


@dataclass(frozen=True)
class Shape:
    """A prior for the tested coefficients, with the covariance `root @ root.T` up to scale.

    `root` is (q, rank), or (series, q, rank).
    """

    root: Floats
    prior: float
    size: float = TESTED_SIZE
    simple: bool = True


@dataclass(frozen=True)
class Modes:
    """Shapes of equal rank, each as independent scores of unit variance: (series or 1, hypotheses, shapes, rank).

    `share` is each score's part of the shape's prior variance. `prior` is (series or 1, shapes), and `size` (shapes,).
    """

    score: Floats
    share: Floats
    prior: Floats
    size: Floats
    directions: Floats | None = None
    simple: Bools | bool = True
    most_dof: Floats | float = np.inf

    @classmethod
    def of(cls, information: Floats, score: Floats, alone: Floats, shapes: Sequence[Shape]) -> "Modes":
        """For shapes of equal rank. One that the design cannot see loses its prior."""
        count = max(len(shape.root) if shape.root.ndim == 3 else 1 for shape in shapes)
        roots = np.empty((count, 1, len(shapes), *shapes[0].root.shape[-2:]))
        for index, shape in enumerate(shapes):
            roots[:, 0, index] = shape.root
        if roots.shape[-1] > 1:
            values, vectors = distinct_eigh(roots.mT @ information[:, :, None] @ roots)
        else:
            values = np.vecdot(roots[..., 0] @ information, roots[..., 0])[..., None]
            vectors = np.ones((1, 1))
        least = 1e3 * RIDGE * (alone @ np.vecdot(roots, roots)[:, 0].mT)[..., None] + 1e-200
        visible = values > least
        turned = vectors * (visible / np.sqrt(np.maximum(values, least)))[..., None, :]
        directions = roots @ turned if roots.shape[-1] > 1 else roots * turned
        values = values * visible
        total = values.sum(axis=-1, keepdims=True)
        prior = np.array([shape.prior for shape in shapes]) * (total[:, 0, :, 0] > 0) + 1e-300
        sizes, simple = np.array([shape.size for shape in shapes]), np.array([shape.simple for shape in shapes])
        return cls(times(directions.mT, score[:, :, None]), values / (total + 1e-300), prior, sizes, directions, simple)

    @classmethod
    def of_cycle(cls, marginal: Marginal) -> "Modes":
        root, counts = marginal.orthogonalised
        shares, prior = cycle_shapes(counts.shape[1])
        score = times(root, marginal.score)[:, :, None]
        return cls(score, (shares * counts[:, None])[:, None], prior[None], np.full(len(prior), TESTED_SIZE))

    @property
    def strongest(self) -> Floats:
        """Each shape's strongest direction under the first hypothesis, (series or 1, q, shapes)."""
        assert self.directions is not None
        return self.directions[:, 0, :, :, -1].mT

    @property
    def shrink(self) -> Floats:
        ratio = self.size[:, None] * self.share
        return np.asarray(ratio / (1 + ratio))

    @property
    def by_size(self) -> tuple[Floats, Floats]:
        """Each score's prior variance, and its shrinkage, for each size of effect: (..., shapes, sizes, rank)."""
        ratio = self.share[..., None, :] * np.array([*EFFECT_SIZES])[:, None]
        return ratio, ratio / (1 + ratio)

    def explained(self, shrink: Floats) -> Floats:
        """The sum of the squared scores with these weights, for each size."""
        squares = self.score**2
        if squares.shape[2] == shrink.shape[1] == 1:  # every shape has the same scores, so one product serves
            explained = squares[:, :, 0] @ shrink.reshape(len(shrink), -1, shrink.shape[-1]).mT
            return np.asarray(explained.reshape(*squares.shape[:2], *shrink.shape[2:4]))
        return shrink[..., 0] * squares if shrink.shape[-1] == 1 else times(shrink, squares)


@dataclass(frozen=True)
class Evidence:
    """Per series: the p-value, the log Bayes factor, each shape's tail, and the weight of each hypothesis."""

    pvalue: Floats
    log_bayes_factor: Floats
    tails: Floats
    weight: Floats


def score_test(
    posterior: Posterior,
    first: str,
    shapes: Sequence[Shape],
    most_dof: Floats | float = np.inf,
    kurtosis: Floats | None = None,
    effects: Effects | None = None,
) -> Evidence:
    """That the term `first` and those after it are zero.

    The variance has at most `most_dof` degrees of freedom, and the noise the fit's own `kurtosis` unless one is given.
    `effects` are what a screen has learnt of these shapes.
    """
    marginal = posterior.marginal(first)
    modes = learnt(modes_of(marginal, shapes), effects)
    if (sandwich := Sandwich.of(posterior)) is not None:
        return _by_subjects(marginal, modes, sandwich)
    if (kurtosis := posterior.kurtosis if kurtosis is None else kurtosis).any():
        limits = _heavy_tailed_dof(posterior, marginal, modes, kurtosis)
        modes = [replace(part, most_dof=limit) for part, limit in zip(modes, limits, strict=True)]
    most_dof = np.reshape(most_dof, (-1, 1, 1))
    return evidence(marginal, [replace(part, most_dof=np.minimum(part.most_dof, most_dof)) for part in modes], effects)


def known_variance_test(score: Floats, information: Floats, shapes: Sequence[Shape]) -> Evidence:
    """For one score, (q,), that is N(0, information) under the null."""
    one, none = np.ones((1, 1)), np.zeros((1, 1, 0, 0))
    scores, information = score[None, None], information[None, None]
    alone = np.diagonal(information, axis1=-2, axis2=-1)
    squares = KNOWN_DOF**2 * one
    marginal = Marginal(
        none, none, none, information, alone, scores, squares, squares, one, 0 * one, 0 * one, np.zeros(1, int)
    )
    return evidence(marginal, modes_of(marginal, shapes))


def learnt(modes: Sequence[Modes], effects: Effects | None) -> list[Modes]:
    """With the shapes' priors as a screen found them, if its series had these shapes."""
    ends = np.cumsum([len(part.size) for part in modes])
    if effects is None or len(effects.shapes) != ends[-1]:
        return list(modes)
    factors = np.split(effects.shapes, ends[:-1])
    return [replace(part, prior=part.prior * factor) for part, factor in zip(modes, factors, strict=True)]


def evidence(marginal: Marginal, modes: Sequence[Modes], effects: Effects | None = None) -> Evidence:
    prior = shape_priors(modes)
    masses = np.concatenate([log_masses(marginal, part) for part in modes], axis=2)
    top = masses.max(axis=(1, 2, 3))
    masses = np.exp(np.maximum(masses - top[:, None, None, None], -300))
    by_size = (prior[:, None, None] @ masses)[:, :, 0] + 1e-300
    if effects is not None:
        by_size *= effects.sizes / [*EFFECT_SIZES.values()]
    # A small effect looks like noise, and a wiggly one hides it. So the noise is weighed beside a large, simple one.
    simple = np.concatenate([np.broadcast_to(part.simple, part.size.shape) for part in modes])
    weight = ((prior * simple)[:, None, None] @ masses)[:, :, 0] @ (np.array([*EFFECT_SIZES]) > TESTED_SIZE) + 1e-300
    weight /= weight.sum(axis=1, keepdims=True)
    tails = np.concatenate([_tails(marginal, part) for part in modes], axis=-1)
    pvalue = np.vecdot(weight, combined(tails, prior[:, None]))
    factor = top + np.log(by_size.sum(axis=(1, 2))) - log_sum(marginal.weigh(np.zeros(marginal.dof.shape))[1])
    return Evidence(np.minimum(pvalue, 1), factor, np.vecmat(weight, tails), weight)


def log_masses(marginal: Marginal, modes: Modes) -> Floats:
    """Of each hypothesis, shape and size of effect."""
    ratio, shrink = modes.by_size
    occam = np.log([*EFFECT_SIZES.values()]) - np.log1p(ratio).sum(axis=-1) / 2
    return np.asarray(marginal.weigh(modes.explained(shrink))[1] + occam)


def modes_of(marginal: Marginal, shapes: Sequence[Shape]) -> list[Modes]:
    alike = groupby(shapes, key=lambda shape: shape.root.shape[-1])
    return [Modes.of(marginal.information, marginal.score, marginal.alone, list(run)) for _, run in alike]


def shape_priors(modes: Sequence[Modes]) -> Floats:
    prior = side_by_side([part.prior for part in modes])
    return np.asarray(prior / prior.sum(axis=-1, keepdims=True))


def _tails(marginal: Marginal, modes: Modes) -> Floats:
    """Of the share of the sum of squares that a shape explains, which is its Bayes factor at the tested size.

    The share exceeds t when Σ (shrink - t) z² > t·chi2, where the chi-square is what lies outside the shape.
    """
    shrink = modes.shrink
    counted = shrink > 1e-3 * shrink.max(axis=-1, keepdims=True)
    squares = modes.score**2 * counted
    explained, inside = np.vecdot(squares, shrink), squares.sum(axis=-1)
    dof = np.maximum((marginal.dof - marginal.optional_dof)[..., None] - counted.sum(axis=-1), 1e-3)
    variance = np.maximum((marginal.squares[..., None] - inside) / dof, marginal.floor[..., None])
    dof = np.minimum(dof, modes.most_dof)
    share = explained / (inside + variance * dof)
    return positive_form((shrink - share[..., None]) * counted, share, dof)


def _heavy_tailed_dof(
    posterior: Posterior, marginal: Marginal, modes: Sequence[Modes], kurtosis: Floats
) -> list[Floats]:
    """Those of a Student-t with the kurtosis of each shape's strongest score, which is high if few rows make it."""
    heavy = np.flatnonzero(kurtosis)
    own = side_by_side([of_series(part.strongest, heavy) for part in modes])
    cells = posterior.series(heavy).cells
    squares = (cells.design() @ _with_fixed(marginal.series(heavy), own)) ** 2 * cells.information[..., None] + 1e-100
    concentration = (squares**2 / np.maximum(cells.sizes, 1)[..., None]).sum(axis=1) / squares.sum(axis=1) ** 2
    dof = np.full((len(kurtosis), 1, own.shape[-1]), np.inf)
    dof[heavy, 0] = 6 / (kurtosis[heavy] * concentration + 1e-12)
    return np.split(dof, np.cumsum([len(part.size) for part in modes[:-1]], dtype=int), axis=2)


def _with_fixed(marginal: Marginal, directions: Floats) -> Floats:
    """Directions, (series or 1, q, k), among all the coefficients, so that the fixed ones are projected out."""
    fixed = -marginal.root[:, 0].mT @ marginal.overlap[:, 0] @ directions
    return np.concatenate([fixed, np.broadcast_to(directions, (len(fixed), *directions.shape[1:]))], axis=1)


def _by_subjects(marginal: Marginal, modes: Sequence[Modes], sandwich: Sandwich) -> Evidence:
    """Each form is judged by the subjects' scatter. Its scale has their dof for each of its effective dimensions."""
    null = np.vecmat(marginal.fixed_score[:, 0], marginal.root[:, 0])
    null = np.pad(null, [(0, 0), (0, marginal.score.shape[-1])])
    tails, factors, series = [], [], len(null)
    for part in modes:
        assert part.directions is not None
        shrink = part.shrink[:, 0]
        own = part.directions[:, 0] * np.sqrt(shrink)[..., None, :]
        count, rank = shrink.shape[1:]
        own = own.swapaxes(1, 2).reshape(len(own), -1, count * rank)
        parts, dof = sandwich.scores(_with_fixed(marginal, own), null)
        parts = parts.reshape(series, count, rank, -1)
        # Subjects whose counts all agree show no scatter, so the model counts as one more (Morel et al. 2003).
        modelled = sandwich.counted * (marginal.squares / marginal.dof)[:, :1, None] / len(sandwich.subjects) * shrink
        variances = np.maximum(np.linalg.eigvalsh(parts @ parts.mT + modelled[..., None] * np.eye(rank)), 0)
        sizes, total = (parts**2).sum(axis=-1) + 1e-300, variances.sum(axis=-1) + marginal.floor[:, :1] * RIDGE
        dof = sizes.sum(axis=-1) / (sizes / dof.reshape(sizes.shape)).sum(axis=-1)
        dof *= np.maximum(1 / (((variances / total[..., None]) ** 2).sum(axis=-1) + 1e-300), 1).clip(max=rank)
        explained = np.vecdot(shrink, part.score[:, 0] ** 2)
        tails.append(positive_form(variances + 1e-12 * total[..., None], explained / dof, dof))
        score = part.score * np.sqrt(shrink.sum(axis=-1) / total)[:, None, :, None]
        fewest = dof.min(axis=1, keepdims=True)
        squares = fewest + (score**2).sum(axis=-1).max(axis=-1)
        scaled = replace(marginal, squares=squares, dof=fewest + rank, floor=np.full((1, 1), RIDGE))
        none = scaled.weigh(np.zeros(squares.shape))[1]
        factors.append(log_sum(log_masses(scaled, replace(part, score=score)))[:, 0] - none)
    prior, tail = shape_priors(modes), np.concatenate(tails, axis=1)
    masses = np.concatenate(factors, axis=1) + np.log(prior)
    return Evidence(combined(tail, prior), log_sum(masses), tail, np.ones((series, 1)))
