"""The score test with subjects, whose own scatter gives its variance."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from curvetest.arrays import Floats, side_by_side
from curvetest.infer.modes import (
    Evidence,
    Modes,
    log_masses,
    null_coefficients,
    shape_priors,
    with_fixed,
)
from curvetest.infer.tails import combined, positive_form
from curvetest.model.empirical import Effects
from curvetest.solve.marginal import RIDGE, Marginal
from curvetest.solve.posterior import Posterior
from curvetest.solve.sandwich import Sandwich
from curvetest.solve.student import log_sum


@dataclass(frozen=True)
class Scatter:
    """What the subjects show of the variance of each shape's form, as arrays (series, shapes).

    `variance` stands where the model's would, and has the subjects' `dof` for each of the form's effective dimensions.
    `shares`, (series, shapes, rank), are the form's eigenvalues over their sum.
    """

    variance: Floats
    dof: Floats
    shares: Floats

    @classmethod
    def of(cls, marginal: Marginal, modes: Modes, sandwich: Sandwich) -> "Scatter":
        assert modes.directions is not None
        null, shrink = null_coefficients(marginal), modes.shrink[:, 0]
        own = modes.directions[:, 0] * np.sqrt(shrink)[..., None, :]
        count, rank = shrink.shape[1:]
        own = own.swapaxes(1, 2).reshape(len(own), -1, count * rank)
        root = marginal.root[:, 0]
        parts, dof = sandwich.scores(with_fixed(marginal, own), null, root.mT @ root)
        parts = parts.reshape(len(null), count, rank, -1)
        # Subjects whose counts all agree show no scatter, so the model counts as one more (Morel et al. 2003).
        modelled = sandwich.counted * (marginal.squares / marginal.dof)[:, :1, None] / len(sandwich.subjects) * shrink
        values = np.maximum(np.linalg.eigvalsh(parts @ parts.mT + modelled[..., None] * np.eye(rank)), 0)
        sizes, total = (parts**2).sum(axis=-1) + 1e-300, values.sum(axis=-1) + marginal.floor[:, :1] * RIDGE
        dof = sizes.sum(axis=-1) / (sizes / np.maximum(dof, 1).reshape(sizes.shape)).sum(axis=-1)
        shares = values / total[..., None]
        dof *= np.maximum(1 / ((shares**2).sum(axis=-1) + 1e-300), 1).clip(max=rank)
        return cls(total / (shrink.sum(axis=-1) + 1e-100), dof, shares + 1e-12)


def by_subjects(
    posterior: Posterior, marginal: Marginal, modes: Sequence[Modes], sandwich: Sandwich, effects: Effects | None
) -> Evidence:
    """Each form is judged by the subjects' scatter."""
    scatters = _moderated(posterior, [Scatter.of(marginal, part, sandwich) for part in modes], effects)
    tails, factors = [], []
    for part, scatter in zip(modes, scatters, strict=True):
        shrink, score = part.shrink[:, 0], part.score / np.sqrt(scatter.variance)[:, None, :, None]
        explained = np.vecdot(shrink, score[:, 0] ** 2) / (shrink.sum(axis=-1) + 1e-100)
        tails.append(positive_form(scatter.shares, explained / scatter.dof, scatter.dof))
        fewest = scatter.dof.min(axis=1, keepdims=True)
        squares = fewest + (score**2).sum(axis=-1).max(axis=-1)
        scaled = replace(marginal, squares=squares, dof=fewest + shrink.shape[-1], floor=np.full((1, 1), RIDGE))
        none = scaled.weigh(np.zeros(squares.shape))[1][:, :1]
        factors.append(log_sum(log_masses(scaled, replace(part, score=score)))[:, 0] - none)
    prior, tail = shape_priors(modes), np.concatenate(tails, axis=1)
    masses = np.concatenate(factors, axis=1) + np.log(prior)
    return Evidence(combined(tail, prior), log_sum(masses), tail, np.ones((len(tail), 1)))


def _moderated(posterior: Posterior, scatters: list[Scatter], effects: Effects | None) -> list[Scatter]:
    """Towards the same shape's variance in the other series of a screen."""
    if effects is None or len(effects.scatter) != sum(own.dof.shape[1] for own in scatters):
        return scatters
    (log_unit, level), priors, moderated = posterior.gls.variances.in_users_units, iter(effects.scatter), []
    for own in scatters:
        alike = list(islice(priors, own.dof.shape[1]))
        borrowed = side_by_side([prior.squares(level, log_unit) for prior in alike])
        dof = own.dof + [prior.dof for prior in alike]
        moderated.append(Scatter((own.dof * own.variance + borrowed) / dof, dof, own.shares))
    return moderated
