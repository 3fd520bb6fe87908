"""Is a term zero? Score tests against a mixture of priors, averaged over the noise models.

Each noise model gives an exact tail. These are averaged with the weights that the models have once the term may be
present, so that the term itself is no evidence about the noise. Doubt about the noise is charged there, and only there.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from curvetest.arrays import Floats, side_by_side
from curvetest.infer.modes import (
    TESTED_SIZE,
    Evidence,
    Modes,
    Shape,
    learnt,
    log_masses,
    modes_of,
    shape_priors,
    with_fixed,
)
from curvetest.infer.subjects import by_subjects
from curvetest.infer.tails import combined, positive_form
from curvetest.model.empirical import Effects
from curvetest.model.terms import EFFECT_SIZES, of_series
from curvetest.solve.marginal import Marginal
from curvetest.solve.posterior import Posterior
from curvetest.solve.reference import KNOWN_DOF
from curvetest.solve.sandwich import Sandwich
from curvetest.solve.student import log_sum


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
        return by_subjects(posterior, marginal, modes, sandwich, effects)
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


def evidence(
    marginal: Marginal, modes: Sequence[Modes], effects: Effects | None = None, doubt: float = 0.0
) -> Evidence:
    """`doubt` is the prior odds against the effect with which the noise is weighed."""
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
    none = marginal.weigh(np.zeros(marginal.dof.shape))[1]
    if doubt:
        weight += doubt * np.exp(none - top[:, None])
    weight /= weight.sum(axis=1, keepdims=True)
    tails = np.concatenate([_tails(marginal, part) for part in modes], axis=-1)
    pvalue = np.vecdot(weight, combined(tails, prior[:, None]))
    factor = top + np.log(by_size.sum(axis=(1, 2))) - log_sum(none)
    return Evidence(np.minimum(pvalue, 1), factor, np.vecmat(weight, tails), weight)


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
    weights = (shrink - share[..., None]) * counted
    # With nothing left for the noise, a shape whose directions count alike explains all of any data.
    return np.where((dof < 0.01) & (np.abs(weights).max(axis=-1) < 1e-3), 1, positive_form(weights, share, dof))


def _heavy_tailed_dof(
    posterior: Posterior, marginal: Marginal, modes: Sequence[Modes], kurtosis: Floats
) -> list[Floats]:
    """Those of a Student-t with the kurtosis of each shape's strongest score, which is high if few rows make it."""
    heavy = np.flatnonzero(kurtosis)
    own = side_by_side([of_series(part.strongest, heavy) for part in modes])
    gls = posterior.series(heavy).gls
    cells = gls.cells
    squares = (gls.design @ with_fixed(marginal.series(heavy), own)) ** 2 * cells.information[..., None] + 1e-100
    concentration = (squares**2 / np.maximum(cells.sizes, 1)[..., None]).sum(axis=1) / squares.sum(axis=1) ** 2
    dof = np.full((len(kurtosis), 1, own.shape[-1]), np.inf)
    dof[heavy, 0] = 6 / (kurtosis[heavy] * concentration + 1e-12)
    return np.split(dof, np.cumsum([len(part.size) for part in modes[:-1]], dtype=int), axis=2)
