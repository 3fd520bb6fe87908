"""The posterior of a linear model's coefficients, averaged over a grid of noise models and priors."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from curvetest.arrays import Bools, Floats, Ints
from curvetest.gp.moments import Moments
from curvetest.gp.student import Joint, Mixture

FEWEST_SHARING = 8  # series with one factor, from which one large product beats many small ones
KNOWN = 1e9  # the degrees of freedom of a known variance
EXCESS_RANGE = 3.0  # the log of the factor by which stated variances may fall short, for the evidence's Occam term


@dataclass(frozen=True)
class Posterior:
    """A Student-t mixture per series, over factorisations (a noise model and a prior shape) and prior sizes.

    A factorisation turns the coefficients into independent ones of unit information, with least-squares values
    `score`, and `factor` turns them back. A size then only shrinks each towards zero, so in one cell of the grid the
    coefficients have mean `factor @ (shrink * score)` and scale matrix `variance * factor @ diag(shrink) @ factor.T`.

    Attributes
    ----------
    factor : (distinct, K, p, p)
    owner : (series,)
        Which of the distinct factors each series has.
    score : (series, K, p)
    shrink : (1, 1 or K, sizes, p)
    variance, log_mass : (series, K, sizes)
        The noise variance, and the log of prior times likelihood.
    dof : (series, K)
    noise : (K,)
        The noise model of each factorisation, in order.
    """

    factor: Floats
    owner: Ints
    score: Floats
    shrink: Floats
    variance: Floats
    log_mass: Floats
    dof: Floats
    noise: Ints

    @classmethod
    def weigh(
        cls, sums: Moments, factor: Floats, score: Floats, ratio: Floats, log_prior: Floats, flat_log_det: Floats
    ) -> "Posterior":
        """Score every cell, with the noise variance integrated out.

        The leading coefficients have a flat prior, and `flat_log_det`, (distinct, models), is the log determinant
        of their information. `ratio` is the prior variance of the others, in units of the noise variance.
        """
        flat = score.shape[-1] - ratio.shape[-1]
        noise = np.repeat(np.arange(len(sums.grid)), score.shape[1] // len(sums.grid))
        shrink = np.concatenate([np.ones((*ratio.shape[:-1], flat)), ratio / (1 + ratio)], axis=-1)
        residual = np.maximum(sums.total[:, noise, None] - _contract(score**2, shrink.mT), 0)
        dof = np.maximum(sums.count - flat, 1)[:, None]
        floor = sums.floor[:, None, None]
        variance = np.maximum(residual / dof[..., None], floor)
        constant = sums.grid.log_prior - (sums.log_det + flat_log_det[sums.owner]) / 2
        stated = np.array([model.stated for model in sums.grid.models])
        if stated.any():
            variance[:, stated[noise]] = floor
            constant = constant + ~stated * np.log(np.sqrt(4 * np.pi / dof) / EXCESS_RANGE)
        log_mass = -(dof[..., None] * np.log(variance) + residual / variance) / 2
        log_mass += constant[:, noise, None] + (log_prior - np.log1p(ratio).sum(axis=-1) / 2)
        tail_dof = np.minimum(np.where(stated[noise], KNOWN, dof), sums.most_dof)
        return cls(factor, sums.owner, score, shrink, variance, log_mass, tail_dof, noise)

    @cached_property
    def weight(self) -> Floats:
        mass = np.exp(np.maximum(self.log_mass - self.log_mass.max(axis=(1, 2), keepdims=True), -690))
        return np.asarray(mass / mass.sum(axis=(1, 2), keepdims=True))

    @property
    def log_evidence(self) -> Floats:
        return log_sum(self.log_mass.reshape(len(self.score), -1))

    @property
    def noise_log_mass(self) -> Floats:
        """Per noise model, (series, models)."""
        return log_sum(self.log_mass.reshape(len(self.score), self.noise[-1] + 1, -1))

    @property
    def noise_dof(self) -> Floats:
        """Per noise model, (series, models)."""
        return self.dof[:, np.searchsorted(self.noise, np.arange(self.noise[-1] + 1))]

    def reweighted(self, log_factor: Floats) -> "Posterior":
        """Under another prior, given as its log ratio to this one."""
        return replace(self, log_mass=self.log_mass + log_factor)

    def with_noise(self, log_mass: Floats) -> "Posterior":
        """With the noise models' weights, (series, models), taken from elsewhere."""
        return self.reweighted((log_mass - self.noise_log_mass)[:, self.noise, None])

    def given_noise(self, allowed: Bools) -> "Posterior":
        """Given that the noise model is one of those marked."""
        kept = allowed[self.noise]
        noise = (allowed.cumsum() - 1)[self.noise[kept]]
        arrays = (self.factor, self.score, self.shrink, self.variance, self.log_mass, self.dof)
        factor, score, shrink, variance, log_mass, dof = (a[:, kept] if a.shape[1] > 1 else a for a in arrays)
        return Posterior(factor, self.owner, score, shrink, variance, log_mass, dof, noise)

    def given_sizes(self, kept: slice) -> "Posterior":
        """Given that the prior's size is one of these."""
        return replace(
            self, shrink=self.shrink[:, :, kept], variance=self.variance[..., kept], log_mass=self.log_mass[..., kept]
        )

    def series(self, index: int) -> "Posterior":
        score, variance, log_mass, dof = (
            a[index : index + 1] for a in (self.score, self.variance, self.log_mass, self.dof)
        )
        return replace(
            self, owner=self.owner[index : index + 1], score=score, variance=variance, log_mass=log_mass, dof=dof
        )

    def mean(self) -> Floats:
        """The coefficients, (series, p)."""
        shrunk = _contract(self.weight, self.shrink) * self.score
        return np.asarray(through(shrunk, self.factor.mT, self.owner).sum(axis=1))

    def noise_variance(self) -> Floats:
        """The mean under each noise model, (series, models)."""
        shape = (len(self.score), self.noise[-1] + 1, -1)
        return np.asarray(np.vecdot(normalised(self.log_mass.reshape(shape)), self.variance.reshape(shape)))

    def typical_sd(self) -> Floats:
        """Of the noise, (series,)."""
        return np.asarray(np.exp((self.weight * np.log(self.variance)).sum(axis=(1, 2)) / 2))

    def linear(self, functional: Floats) -> Mixture:
        """The distribution of `functional @ coefficients`, for a functional (p,) or (series, p).

        Each factorisation's sizes merge into one component.
        """
        loading: Floats
        if functional.ndim == 1:
            loading = (functional @ self.factor)[self.owner]
        else:
            loading = through(np.broadcast_to(functional[:, None], self.score.shape), self.factor, self.owner)
        centres = _contract(loading * self.score, self.shrink.mT)
        variances = _contract(loading**2, self.shrink.mT) * self.variance
        weight = self.weight.sum(axis=-1)
        within = self.weight / weight[..., None]
        centre = (within * centres).sum(axis=-1)
        variance = (within * (variances + (centres - centre[..., None]) ** 2)).sum(axis=-1)
        return Mixture(weight, centre, np.sqrt(np.maximum(variance, 1e-280)), self.dof)

    def joint(self) -> Joint:
        """One Student-t with the mixture's mean and spread, for a single series."""
        kept = self.weight[0].sum(axis=-1) > 1e-12
        weight, variance, factor = self.weight[0, kept], self.variance[0, kept], self.factor[self.owner[0], kept]
        shrink = np.broadcast_to(self.shrink[0], (len(kept), *self.shrink.shape[2:]))[kept]
        centres = (shrink * self.score[0, kept, None]) @ factor.mT
        centre = np.einsum("kc,kcp->p", weight, centres)
        between = ((centres - centre) * np.sqrt(weight)[..., None]).reshape(-1, len(centre))
        within = factor * np.sqrt(np.einsum("kc,kcp->kp", weight * variance, shrink))[:, None]
        covariance = between.T @ between + (within @ within.mT).sum(axis=0)
        return Joint(centre, covariance, float(1 / (weight.sum(axis=-1) / self.dof[0, kept]).sum()))


def log_sum(log_values: Floats) -> Floats:
    """Over the last axis. SciPy's logsumexp costs more in its checks than these small sums do."""
    top = log_values.max(axis=-1)
    return np.asarray(top + np.log(np.exp(np.maximum(log_values - top[..., None], -690)).sum(axis=-1)))


def normalised(log_values: Floats) -> Floats:
    return np.exp(np.maximum(log_values - log_sum(log_values)[..., None], -690))


def through(vectors: Floats, matrices: Floats, owner: Ints) -> Floats:
    """(series, K, p) times each series' own of the (distinct, K, p, p)."""
    if len(matrices) == 1:
        return _contract(vectors, matrices)
    result, counts = np.empty(vectors.shape), np.bincount(owner)
    for index in np.flatnonzero(counts >= FEWEST_SHARING):
        result[owner == index] = _contract(vectors[owner == index], matrices[index][None])
    rest = counts[owner] < FEWEST_SHARING
    result[rest] = (vectors[rest][..., None, :] @ matrices[owner[rest]])[..., 0, :]
    return result


def _contract(vectors: Floats, matrices: Floats) -> Floats:
    """(series, K, a) times (1, 1 or K, a, b), in as few products as can be."""
    if matrices.shape[1] == 1:
        return np.asarray((vectors.reshape(-1, vectors.shape[-1]) @ matrices[0, 0]).reshape(*vectors.shape[:2], -1))
    return np.asarray((vectors.swapaxes(0, 1) @ matrices[0]).swapaxes(0, 1))
