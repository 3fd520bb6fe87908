"""Priors for a tested term, each turned into independent scores."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np

from curvetest.arrays import Bools, Floats, side_by_side
from curvetest.model.empirical import Effects
from curvetest.model.terms import EFFECT_SIZES, cycle_shapes
from curvetest.solve.marginal import RIDGE, Marginal, distinct_eigh, times
from curvetest.solve.shrinkage import Shrinkage

TESTED_SIZE = 16.0  # the noncentrality at which a test is most powerful: neither hopeless nor certain
# Correlated series share a chance pattern, such as an odd sample, at which a test must not aim. So a screen lowers no
# shape's prior, and raises no local one's, by more than this factor.
MOST_AIM = 2.0


@dataclass(frozen=True)
class Shape:
    """A prior for the tested coefficients, with the covariance `root @ root.T` up to scale.

    `root` is (q, rank), or (series, q, rank). A `local` shape rests on a few rows.
    """

    root: Floats
    prior: float
    size: float = TESTED_SIZE
    simple: bool = True
    local: bool = False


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
    local: Bools | bool = False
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
        sizes, simple, local = map(np.array, zip(*((own.size, own.simple, own.local) for own in shapes), strict=True))
        score = times(directions.mT, score[:, :, None])
        return cls(score, values / (total + 1e-300), prior, sizes, directions, simple, local)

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
    def by_size(self) -> Shrinkage:
        """Of each score, for each size of effect."""
        return Shrinkage(self.share, np.array([[*EFFECT_SIZES]] * self.share.shape[-1]))

    def explained(self, power: int = 1) -> Floats:
        """The sum of the squared scores times this power of their shrinkage: (..., shapes, sizes)."""
        squares = self.score**2
        if not squares.shape[2] == self.share.shape[1] == 1:
            return self.by_size.summed(squares, power)
        # Every shape has the same scores, so one product serves.
        ratio = self.share[..., None, :] * np.array([*EFFECT_SIZES])[:, None]
        explained = squares[:, :, 0] @ ((ratio / (1 + ratio)) ** power).reshape(len(ratio), -1, ratio.shape[-1]).mT
        return np.asarray(explained.reshape(*squares.shape[:2], *ratio.shape[2:4]))


@dataclass(frozen=True)
class Evidence:
    """Per series: the p-value, the log Bayes factor, each shape's tail, and the weight of each hypothesis."""

    pvalue: Floats
    log_bayes_factor: Floats
    tails: Floats
    weight: Floats


def modes_of(marginal: Marginal, shapes: Sequence[Shape]) -> list[Modes]:
    alike = groupby(shapes, key=lambda shape: shape.root.shape[-1])
    return [Modes.of(marginal.information, marginal.score, marginal.alone, list(run)) for _, run in alike]


def learnt(modes: Sequence[Modes], effects: Effects | None) -> list[Modes]:
    """With the shapes' priors as a screen found them, if its series had these shapes."""
    ends = np.cumsum([len(part.size) for part in modes])
    if effects is None or len(effects.shapes) != ends[-1]:
        return list(modes)
    factors = np.split(effects.shapes, ends[:-1])
    return [
        replace(part, prior=part.prior * np.clip(factor, 1 / MOST_AIM, np.where(part.local, MOST_AIM, np.inf)))
        for part, factor in zip(modes, factors, strict=True)
    ]


def shape_priors(modes: Sequence[Modes]) -> Floats:
    prior = side_by_side([part.prior for part in modes])
    return np.asarray(prior / prior.sum(axis=-1, keepdims=True))


def log_masses(marginal: Marginal, modes: Modes) -> Floats:
    """Of each hypothesis, shape and size of effect."""
    shrinkage, masses = modes.by_size, marginal.weigh(modes.explained())[1]
    masses += np.log([*EFFECT_SIZES.values()]) - shrinkage.log_det() / 2
    return masses


def null_coefficients(marginal: Marginal) -> Floats:
    """All the coefficients, (series, p), as the fixed terms alone fit them."""
    fixed = np.vecmat(marginal.fixed_score[:, 0], marginal.root[:, 0])
    return np.pad(fixed, [(0, 0), (0, marginal.score.shape[-1])])


def with_fixed(marginal: Marginal, directions: Floats) -> Floats:
    """Directions, (series or 1, q, k), among all the coefficients, so that the fixed ones are projected out."""
    fixed = -marginal.root[:, 0].mT @ marginal.overlap[:, 0] @ directions
    return np.concatenate([fixed, np.broadcast_to(directions, (len(fixed), *directions.shape[1:]))], axis=1)
