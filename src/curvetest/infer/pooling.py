"""Empirical Bayes over the series of a screen: which noise they have, how large it is, and what their effects are."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
from scipy import optimize, special

from curvetest.arrays import CACHED_VALUES, Floats, Ints, pieces
from curvetest.infer.likelihoods import Likelihoods
from curvetest.infer.mixture import Weights, fitted, sparse
from curvetest.infer.modes import MOST_AIM
from curvetest.model.empirical import Effects, EmpiricalPrior, VariancePrior
from curvetest.model.noise_model import Noise
from curvetest.model.noise_prior import candidates
from curvetest.model.pool import Pool, design_class
from curvetest.model.spacing import Spacing
from curvetest.solve.posterior import Posterior

SHORTLISTING_SERIES = 400  # on which every candidate for the noise is tried
SERIES_PER_KNOT, MOST_KNOTS = 150, 8  # of the variance's trend along the level, and of a search's prior

Scoring = Callable[[Posterior, Ints, bool], Likelihoods]


@dataclass(frozen=True)
class Lesson:
    """A batch of series, fitted and ready for their test.

    `likelihoods` takes that posterior under other noise models, or a part of it with the places of its series, and
    whether rough ones will do. A memory beyond the `horizon`, a share of the record, is not learnt as noise.
    """

    posterior: Posterior
    likelihoods: Scoring
    horizon: float
    independent: bool

    @property
    def spacing(self) -> Spacing:
        assert self.posterior.model.noise.spacing is not None
        return self.posterior.model.noise.spacing

    def under(self, prior: EmpiricalPrior, chosen: Ints) -> Posterior:
        """Each of the prior's noise models counts alike."""
        part = self.posterior.series(chosen)
        noise = replace(
            part.model.noise,
            models=tuple(replace(model, prior=1.0) for model in prior.noise),
            empirical=prior,
            allowed=None,
            picks=None,
        )
        return part.under(replace(part.model, noise=noise)).with_all_noise()


def learn(lessons: Iterable[Lesson]) -> Pool:
    classes: dict[Hashable, list[Lesson]] = defaultdict(list)
    for lesson in lessons:
        classes[design_class(lesson.spacing)].append(lesson)
    priors = {}
    for key, alike in classes.items():
        if sum(len(lesson.posterior) for lesson in alike) > 1:
            with suppress(np.linalg.LinAlgError):  # the series then keep the single call's prior
                priors[key] = _empirical_prior(alike)
    return Pool(priors)


def _empirical_prior(lessons: Sequence[Lesson]) -> EmpiricalPrior:
    """The noise models are shortlisted, the variances moderated under those, and then all the weights refitted."""
    typical = max(lessons, key=lambda lesson: len(lesson.posterior))
    count = sum(len(lesson.posterior) for lesson in lessons)
    prior = EmpiricalPrior(count, ())
    prior = replace(prior, noise=candidates(typical.spacing, typical.horizon, typical.independent, prior.weight))
    if typical.spacing.subjects:
        prior = replace(prior, noise=(_working_covariance(lessons),))
    elif len(prior.noise) > 1:
        some = _likelihoods(lessons, prior, -(-count // SHORTLISTING_SERIES), roughly=True)
        prior = replace(prior, noise=_weighted(prior.noise, sparse(some, fitted(some), spare=True)))

    table = _likelihoods(lessons, prior)
    weights = sparse(table, fitted(table))
    noise = _weighted(prior.noise, weights)
    variance = _variance_prior(*table.variances(weights.noise, weights.effects), table.level)
    scatter = (_variance_prior(own[:, 0], own[:, 1], table.level) for own in table.scatter.swapaxes(0, 1))
    moderating = tuple(replace(own, dof=prior.weight * own.dof) for own in scatter)
    shapes = weights.shapes / table.shapes
    effects = Effects(float(weights.share), shapes, weights.sizes, moderating, _places(table, weights, prior.weight))
    # The hypotheses with the optional term come first. The single call gives it even odds.
    present = prior.weight * (weights.noise[: len(prior.noise)].sum() - 0.5) + 0.5
    absences = {term.name: float(-special.logit(present)) for term in typical.posterior.model.terms if term.optional}
    return EmpiricalPrior(len(table.null), noise, variance, effects, absences, typical.independent)


def _places(table: Likelihoods, weights: Weights, trust: float) -> tuple[float, ...]:
    """Where in a search the effects lie, such as at a day's length.

    A knot's first effect could be the very series that is tested, so the prior's one takes its place. In simulated
    screens a firmer prior finds fewer effects, and makes no fewer false claims.
    """
    by_effect, knots = weights.noise @ table.relative * weights.effects, np.linspace(0, 1, MOST_KNOTS + 1)
    peaked = np.abs(table.place - 0.5) < 0.499  # the best of a range is at its end where the peak lies outside
    present = (1 - by_effect[:, 0] / by_effect.sum(axis=1)) * peaked
    hats = np.nan_to_num(np.maximum(1 - MOST_KNOTS * np.abs(table.place[:, None] - knots), 0))
    density = 1 + np.maximum(present @ hats - 1, 0) * (1 + (knots % 1 == 0))
    density = np.clip(density / np.trapezoid(density, knots), 1 / MOST_AIM, MOST_AIM)
    return tuple((1 + trust * (density / np.trapezoid(density, knots) - 1)).tolist())


def _weighted(models: Sequence[Noise], weights: Weights) -> tuple[Noise, ...]:
    """Those with any weight, which is summed over the hypotheses with and without an optional term."""
    priors = weights.noise.reshape(-1, len(models)).sum(axis=0).tolist()
    return tuple(replace(model, prior=prior) for model, prior in zip(models, priors, strict=True) if prior > 1e-4)


def _likelihoods(
    lessons: Sequence[Lesson], prior: EmpiricalPrior, stride: int = 1, roughly: bool = False
) -> Likelihoods:
    """Of every so many series, so far as they have the commonest shapes of effect."""
    tables, passed = [], 0
    for lesson in lessons:
        count, cells = len(lesson.posterior), len(lesson.posterior.model.rows.cells)
        for chosen in pieces(
            np.arange(-passed % stride, count, stride), 4 * CACHED_VALUES // (len(prior.noise) * cells)
        ):
            tables.append(lesson.likelihoods(lesson.under(prior, chosen), chosen, roughly))
        passed += count
    shapes: Counter[tuple[int, ...]] = Counter()
    for table in tables:
        shapes[table.effect.shape[1:]] += len(table.null)
    return Likelihoods.joined([table for table in tables if table.effect.shape[1:] == shapes.most_common(1)[0][0]])


def _working_covariance(lessons: Sequence[Lesson]) -> Noise:
    """The one under which the subjects' residuals are likeliest, over all the series."""
    total = np.sum([lesson.posterior.noise_masses.sum(axis=0) for lesson in lessons], axis=0)
    return lessons[0].posterior.model.noise.models[int(total.argmax())]


def _variance_prior(log_variance: Floats, dof: Floats, level: Floats) -> VariancePrior:
    """By the moments of the logarithms (Smyth 2004), about a line through knots at quantiles of the level."""
    half, count = dof / 2, len(dof)
    centred = log_variance - special.digamma(half) + np.log(half)
    knots = min(1 + count // SERIES_PER_KNOT, MOST_KNOTS)
    levels = np.unique(np.quantile(level, (np.arange(knots) + 0.25) / (knots - 0.5)))
    basis = np.column_stack([np.interp(level, levels, hat) for hat in np.eye(len(levels))])
    trend = np.linalg.lstsq(basis, centred)[0]
    # One standard error is added, and one series far from the rest, so that a few series promise little.
    total = (((centred - basis @ trend) ** 2).sum() + np.pi**2) / (count - len(levels) + 1)
    between = max(total - special.polygamma(1, half).mean(), 0) + total * np.sqrt(2 / count)
    prior_half = optimize.brentq(lambda half: special.polygamma(1, half) - between, 1e-4, 1e9)
    log_scales = trend + special.digamma(prior_half) - np.log(prior_half)
    return VariancePrior(levels, log_scales, 2 * prior_half, float(-(np.log(2 * np.pi * total) + 1) / 2))
