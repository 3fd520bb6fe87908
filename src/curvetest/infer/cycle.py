"""The evidence for a cycle of known frequency, and its amplitude and phase."""

from dataclasses import replace

import numpy as np
from scipy import special

from curvetest.arrays import Floats, Ints
from curvetest.infer.climbing import time_sd
from curvetest.infer.compression import compressed
from curvetest.infer.modes import TESTED_SIZE, Evidence, Modes, Shape, learnt, null_coefficients, with_fixed
from curvetest.infer.score import evidence, score_test
from curvetest.infer.search import FEW_CYCLES, Search
from curvetest.infer.stretches import Stretches
from curvetest.infer.tails import combined
from curvetest.model.empirical import Effects
from curvetest.model.terms import (
    EFFECT_SIZES,
    ROWS_PER_HARMONIC,
    Harmonics,
    cycle_shapes,
    of_series,
)
from curvetest.solve.loop import fit, under_null
from curvetest.solve.marginal import Marginal, times
from curvetest.solve.posterior import Posterior
from curvetest.solve.sandwich import Sandwich
from curvetest.solve.student import log_sum

WORTH_CHECKING = 0.3  # the p-value above which the scatter could change nothing that matters


def tamed(posterior: Posterior) -> Posterior:
    """With the outliers pulled in to the farthest other residual, not removed, since they might be a cycle's spikes."""
    weights = posterior.weights
    if not weights.far.any():
        return posterior
    residual = np.abs(posterior.residuals)
    farthest = np.where(weights.far > 0, 0, residual * weights.present).max(axis=1, keepdims=True)
    family = posterior.model.family
    fitted = family.mean(posterior.predictor)
    y = fitted + (posterior.y - fitted) * np.where(
        weights.far > 0, farthest / np.maximum(residual, farthest + 1e-300), 1
    )
    weights = replace(weights, far=0 * weights.far[:1], trust=weights.present)
    return replace(posterior, y=y, weights=weights, working=family.linearised(y, posterior.predictor, weights))


def for_scores(null: Posterior) -> Posterior:
    """A fit without the cycle, in which neither an outlier nor one epidemic outweighs all the rest."""
    return compressed(tamed(null).bounded())


def without_cycle(fitted: Posterior) -> Posterior:
    return compressed(under_null(tamed(fitted), "cycle"))


def cycle_modes(posterior: Posterior) -> tuple[Modes, Floats]:
    """And the harmonic that is typical of each shape."""
    modes = Modes.of_cycle(posterior.marginal("cycle"))
    # A few events make every harmonic as tall as the first, so shapes with many harmonics need many rows.
    number = np.arange(1, posterior.model["cycle"].size // 2 + 1).repeat(2)
    sharpness = np.sqrt(modes.share[:, 0] @ number**2 / modes.share[:, 0].sum(axis=-1))
    rows = posterior.working.weight.sum(axis=1, keepdims=True) / (1 + posterior.kurtosis / 3)
    prior = modes.prior * np.exp(-((ROWS_PER_HARMONIC * (sharpness - 1) / rows * 4) ** 2).clip(max=200))
    prior[:, 1:] *= np.clip(rows / ROWS_PER_HARMONIC - 1.75, 1e-9, 1)
    return replace(modes, prior=prior), sharpness


def cycle_test(fitted: Posterior, search: Search, effects: Effects | None) -> tuple[Floats, Floats, Posterior]:
    """The p-value, allowing for the search, the log Bayes factor at this frequency, and the posterior behind them.

    A spread that is learnt beside a cycle is small where that cycle happens to fit, and then favours it. So the cycle
    must also show under the weights that are learnt without it.
    """
    posterior = without_cycle(fitted)
    pvalue, log_bayes_factor = _test(posterior, search, effects)
    if (chosen := np.flatnonzero(fitted.weights.uneven & (pvalue < WORTH_CHECKING))).size:
        part = fitted.series(chosen)
        null = fit(part.model.without("cycle"), part.given)
        doubted = _test(for_scores(null.under(part.model)), search, effects)
        pvalue[chosen] = np.maximum(pvalue[chosen], doubted[0])
        log_bayes_factor[chosen] = np.minimum(log_bayes_factor[chosen], doubted[1])
    return pvalue, log_bayes_factor, posterior


def _test(posterior: Posterior, search: Search, effects: Effects | None) -> tuple[Floats, Floats]:
    cycle, marginal = posterior.model["cycle"], posterior.marginal("cycle")
    assert isinstance(cycle, Harmonics)
    modes, sharpness = cycle_modes(posterior)
    (modes,) = learnt([modes], effects)
    prior = np.broadcast_to(modes.prior, (len(posterior), modes.prior.shape[1]))
    # Davies (1987): the expected number of peaks as tall, each shape's being as narrow as its harmonics make it.
    # Only the cycles in which something happened can show that it recurs.
    seen = cycle.frequency * np.minimum(_eventful_span(posterior), 1)
    exact = search.exact(cycle.frequency)
    searched = np.zeros(1) if search.given else ~exact * cycle.frequency / seen / search.density(seen)
    searched = searched / effects.favour(search.place(cycle.frequency)) if effects else searched
    recurring = (np.clip(cycle.frequency, 1, FEW_CYCLES) / np.clip(seen, 1, FEW_CYCLES)) ** 3
    unseen = np.where(exact, recurring / search.exact_prior, 1) + np.zeros(len(posterior))
    width = (np.sqrt(4 * np.pi) * time_sd(posterior) * searched + 0 * unseen)[:, None] * sharpness
    share = modes.share[:, 0]
    dimensions, dof = share.sum(axis=-1) ** 2 / np.vecdot(share, share), marginal.dof.max(axis=1, keepdims=True)

    def allowing_for_search(found: Evidence, chosen: Ints | slice) -> Floats:
        tails = np.clip(found.tails, 1e-300, 1 - 1e-12)
        upcrossings = 0 * tails
        if not search.given:
            upcrossings = tails * width[chosen] * np.sqrt(_height(tails, of_series(dimensions, chosen), dof[chosen]))
        return np.minimum(combined(-np.expm1(np.log1p(-tails) - upcrossings), prior[chosen]) * unseen[chosen], 1)

    found = evidence(marginal, [modes], effects)
    pvalue, log_bayes_factor = allowing_for_search(found, slice(None)), found.log_bayes_factor
    if (chosen := np.flatnonzero((pvalue < WORTH_CHECKING) & (cycle.frequency > 1))).size:
        stretches = Stretches.of(posterior.series(chosen), found.weight[chosen])
        score = modes.score[chosen] / np.sqrt(stretches.misfit())[:, None, None]
        found = evidence(
            marginal.series(chosen), [Modes(score, of_series(modes.share, chosen), prior[chosen], modes.size)], effects
        )
        pvalue[chosen], log_bayes_factor[chosen] = allowing_for_search(found, chosen), found.log_bayes_factor
    if posterior.model.rows.cluster is not None:  # each may have a cycle of its own, and they must agree
        shares, priors = cycle_shapes(cycle.size)
        shapes = [Shape(np.diag(np.sqrt(own)), float(weight)) for own, weight in zip(shares, priors, strict=True)]
        found = score_test(posterior, "cycle", shapes)
        pvalue = np.maximum(pvalue, allowing_for_search(found, slice(None)))
        log_bayes_factor = np.minimum(log_bayes_factor, found.log_bayes_factor)
    elif (sandwich := Sandwich.of(posterior)) is not None:
        pvalue = np.maximum(pvalue, _out_of_step(marginal, sandwich))
    return pvalue, log_bayes_factor


def _out_of_step(marginal: Marginal, sandwich: Sandwich) -> Floats:
    """The chance that the subjects have cycles of their own, whose phases agree this well by luck.

    The strongest harmonic is set against the subjects' scatter across it, to which unequal amplitudes add nothing.
    """
    root = marginal.orthogonalised[0][:, 0]
    score = np.ascontiguousarray(times(root, marginal.score[:, 0])).view(complex)
    length = np.abs(score).max(axis=1, keepdims=True)
    across = (1j * score * (np.abs(score) == length) / (length + 1e-150)).view(float)
    parts, dof = sandwich.scores(with_fixed(marginal, times(root.mT, across)[..., None]), null_coefficients(marginal))
    modelled = np.maximum((marginal.squares[:, :1] - length**2) / marginal.dof[:, :1], marginal.floor[:, :1])
    scatter, sizes = np.vecdot(parts, parts) + 1e-300, np.array([*EFFECT_SIZES]) / TESTED_SIZE
    own = dof / 2 * (scatter / modelled * sizes / (1 + sizes) - np.log1p(sizes)) + np.log([*EFFECT_SIZES.values()])
    return np.asarray(special.expit(log_sum(own)) * ((1 + length**2 / scatter / dof) ** (-dof / 2))[:, 0])


def _height(tails: Floats, dimensions: Floats, dof: Floats) -> Floats:
    """Half the explained sum of squares over the residual variance, at these tails of an F test (Davies 2002).

    A peak is the narrower the less it leaves unexplained, so in a short record it has more rivals.
    """
    left = np.maximum(dof - dimensions, 1) / 2
    return np.asarray(np.maximum(left / np.maximum(special.betaincinv(left, dimensions / 2, tails), 1e-30) - left, 0.5))


def _eventful_span(posterior: Posterior) -> Floats:
    """The length of an even record whose times scatter as much as those of the events, or of the measurements."""
    family, x = posterior.model.family, posterior.model.rows.inputs["x"]
    events = family.variance(posterior.y) * (1 if family.linear or family.size is None else family.size)
    weight = (events + 1e-9) * posterior.weights.present
    weight = weight / weight.sum(axis=1, keepdims=True)
    return np.asarray(np.sqrt(12 * np.maximum(weight @ x**2 - (weight @ x) ** 2, 1e-12)))
