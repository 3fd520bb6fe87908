"""The coefficients' posterior as a Student-t mixture over noise models, and over the shapes and sizes of a prior."""

from dataclasses import dataclass, fields, replace
from functools import cached_property

import numpy as np

from curvetest.arrays import Bools, Floats, Ints
from curvetest.model.terms import (
    CURVE_SIZES,
    EFFECT_SIZES,
    Smoothness,
    Spectrum,
    Term,
    curve_size_log_prior,
    cycle_shapes,
    of_series,
)
from curvetest.solve.marginal import Marginal, distinct_eigh, times
from curvetest.solve.student import Joint, Mixture, log_sum, normalised

# A curve through every point fits a short series as well as noise does, so the prior of a size falls as this power of
# the share of the degrees of freedom that it leaves to the noise.
AGAINST_INTERPOLATION = 3.0
# y is of order one. Beyond this variance a bend's prior falls fast enough to keep a band between few points finite.
LARGEST_BEND = 25.0
# A bend that is taken for noise counts against itself, so the noise is weighed with these log odds against no bend.
STRAIGHT_DOUBT = 2.8
NEGLIGIBLE = 1e-4  # the weight of a hypothesis that is left out of a covariance


@dataclass(frozen=True)
class Grid:
    """Arrays over (series or 1, hypotheses, shapes, sizes, ...).

    `basis` turns q independent coefficients of unit information, with least-squares values `score`, into those of the
    learnt term. A size then only shrinks each towards zero: the term has mean `basis @ (shrink * score)` and scale
    matrix `variance * basis @ diag(shrink) @ basis.T`. `log_mass` is the log of prior times marginal likelihood, and
    `unit` the prior variance, over the noise's, that size one stands for.
    """

    marginal: Marginal
    basis: Floats
    score: Floats
    shrink: Floats
    variance: Floats
    log_mass: Floats
    unit: Floats

    @classmethod
    def of(cls, marginal: Marginal, learnt: Term | None) -> "Grid":
        unit: Floats = np.ones((1, 1, 1))
        basis: Floats
        prior = learnt and learnt.prior
        if isinstance(prior, Smoothness):
            shape = (*marginal.information.shape[:2], len(prior.roots), marginal.information.shape[-1])
            information, basis = np.zeros(shape), np.zeros((*shape, shape[-1]))
            for index, root in enumerate(prior.roots):
                rank = root.shape[1]
                information[:, :, index, -rank:], modes = distinct_eigh(root.T @ marginal.information @ root)
                basis[:, :, index, :, -rank:] = root @ modes
            # Two distinct positions leave a spline no information at all, and are joined by a line.
            seen = information[..., -1] > 1e-9 * marginal.alone.sum(axis=-1)[..., None]
            unit = 1 / np.where(seen, information[..., -1], 1e100)
            information = np.maximum(information * unit[..., None], 1e-14)
            basis *= np.sqrt(unit[..., None] / information)[..., None, :]
            ratio = CURVE_SIZES[:, None] * information[..., None, :]
            log_prior = curve_size_log_prior() - np.log(len(prior.roots))
        elif isinstance(prior, Spectrum):
            root, counts = marginal.orthogonalised
            basis = root.mT[:, :, None]
            shares, shape_prior = cycle_shapes(counts.shape[1])
            ratio = np.multiply.outer([0, *EFFECT_SIZES], shares).reshape(-1, counts.shape[1])[len(shares) - 1 :]
            ratio = (ratio * counts[:, None])[:, None, None]
            log_prior = np.log(np.outer([*EFFECT_SIZES.values()], shape_prior).ravel()) + prior.presence[:, None]
            log_prior = np.pad(log_prior, [(0, 0), (1, 0)])[:, None, None]
        else:
            basis, ratio, log_prior = marginal.information[:, :, None], np.zeros((1, 1, 1, 1, 0)), np.zeros(1)
        shrink, score = ratio / (1 + ratio), times(basis.mT, marginal.score[:, :, None])
        variance, log_mass = marginal.weigh(_contract(shrink, score**2))
        log_mass += log_prior - np.log1p(ratio).sum(axis=-1) / 2
        if isinstance(prior, Smoothness):
            left = 1 - shrink.sum(axis=-1) / marginal.dof[..., None, None]
            log_mass += AGAINST_INTERPOLATION * np.log(np.maximum(left, 1e-6))
            log_mass -= 1.5 * np.log1p(CURVE_SIZES * unit[..., None] * variance / LARGEST_BEND)
        return cls(marginal, basis, score, shrink, variance, log_mass, unit)

    def series(self, chosen: Ints) -> "Grid":
        arrays = (self.basis, self.score, self.shrink, self.variance, self.log_mass, self.unit)
        return Grid(self.marginal.series(chosen), *(of_series(array, chosen) for array in arrays))

    def given_noise(self, allowed: Bools) -> "Grid":
        """Given that the noise model is one of those marked."""
        kept = np.flatnonzero(allowed[self.marginal.noise])
        arrays = (getattr(self, part.name) for part in fields(self)[1:])
        return Grid(self.marginal.hypotheses(kept), *(part[:, kept] if part.shape[1] > 1 else part for part in arrays))

    def first_shape(self, log_mass: Floats) -> "Grid":
        """The first shape alone, with these masses, (series, hypotheses, sizes)."""
        arrays = (self.basis, self.score, self.shrink, self.variance, log_mass[:, :, None], self.unit)
        return Grid(self.marginal, *(array[:, :, :1] for array in arrays))

    @cached_property
    def doubting_straight(self) -> "Grid":
        """With lower odds for the sizes at which the learnt term takes less than two degrees of freedom."""
        return replace(self, log_mass=self.log_mass - STRAIGHT_DOUBT * np.clip(2 - self.shrink.sum(axis=-1), 0, 1))

    def given_present(self) -> "Grid":
        """Given that the learnt term's size is not zero."""
        shrink, variance, log_mass = self.shrink[..., 1:, :], self.variance[..., 1:], self.log_mass[..., 1:]
        return replace(self, shrink=shrink, variance=variance, log_mass=log_mass)

    @cached_property
    def weight(self) -> Floats:
        return normalised(self.log_mass.reshape(len(self.score), -1)).reshape(self.log_mass.shape)

    @property
    def log_evidence(self) -> Floats:
        return log_sum(self.log_mass.reshape(len(self.score), -1))

    @cached_property
    def hypothesis_weight(self) -> Floats:
        """(series, hypotheses)."""
        return np.asarray(np.einsum("sklz->sk", self.weight))

    def by_hypothesis(self, values: Floats) -> Floats:
        """The posterior mean of a quantity under each hypothesis, (series, hypotheses)."""
        weight = self.weight.reshape(*self.weight.shape[:2], -1)
        return np.asarray(np.vecdot(weight, values.reshape(*values.shape[:2], -1)) / self.hypothesis_weight)

    @cached_property
    def spent_dof(self) -> Floats:
        """The learnt term's effective number of coefficients, (series, hypotheses)."""
        return self.by_hypothesis(self.shrink.sum(axis=-1))

    @cached_property
    def dof(self) -> Floats:
        """Of the noise variance, (series, hypotheses)."""
        return np.asarray(np.maximum(self.marginal.dof - self.marginal.optional_dof - self.spent_dof, 1))

    def mean(self) -> Floats:
        """All the coefficients, (series, p)."""
        marginal = self.marginal
        learnt = times(self.basis, _contract(self.shrink.mT, self.weight) * self.score).sum(axis=2)
        fixed = marginal.fixed_score * self.hypothesis_weight[..., None] - times(marginal.overlap, learnt)
        return np.hstack([times(marginal.root.mT, fixed).sum(axis=1), learnt.sum(axis=1)])

    def linear(self, functional: Floats) -> Mixture:
        """The distribution of `functional @ coefficients`, for a functional (p,) or (series, p).

        The shapes and sizes of each hypothesis merge into one component.
        """
        marginal, size = self.marginal, self.marginal.root.shape[-1]
        functional = np.atleast_2d(functional)[:, None]
        fixed = times(marginal.root, functional[..., :size])
        loading = times(self.basis.mT, (functional[..., size:] - times(marginal.overlap.mT, fixed))[:, :, None])
        centres = _contract(self.shrink, loading * self.score)
        within = _contract(self.shrink, loading**2) + np.vecdot(fixed, fixed)[..., None, None]
        centre = self.by_hypothesis(centres)
        centres -= centre[..., None, None]
        variance = self.by_hypothesis(within * self.variance + centres**2)
        centre = centre + np.vecdot(fixed, marginal.fixed_score)
        return Mixture(self.hypothesis_weight, centre, np.sqrt(np.maximum(variance, 1e-280)), self.dof)

    def joint(self, first: int = 0) -> Joint:
        """One Student-t with the mixture's mean and scale, for the coefficients from the `first` on."""
        likely = self.hypothesis_weight > NEGLIGIBLE
        kept = np.flatnonzero(likely.any(axis=0))
        root, overlap = self.marginal.root[:, kept, :, first:], self.marginal.overlap[:, kept]
        weight, basis = self.weight[:, kept] * likely[:, kept, None, None], self.basis[:, kept]
        weight /= weight.sum(axis=(1, 2, 3), keepdims=True)
        scaled, share, score = weight * self.variance[:, kept], weight.sum(axis=-1, keepdims=True), self.score[:, kept]
        shrink = self.shrink[:, kept] if self.shrink.shape[1] > 1 else self.shrink
        # The covariance of the independent coefficients under each shape: between the sizes, and within them.
        typical = _contract(shrink.mT, weight) / (share + 1e-300)
        apart = (shrink - typical[..., None, :]) * score[..., None, :]
        inner = (apart.mT * weight[..., None, :]) @ apart
        np.einsum("...ii->...i", inner)[...] += _contract(shrink.mT, scaled)
        # The fixed coefficients are root' (fixed_score - overlap @ learnt), plus noise of their own.
        loading = np.concatenate([-(root.mT @ overlap)[:, :, None] @ basis, basis], axis=-2)
        count, size, fixed = len(score), loading.shape[-2], root.shape[-1]
        centres = times(loading, typical * score)
        centres[..., :fixed] += times(root.mT, self.marginal.fixed_score[:, kept])[:, :, None]
        centre = (share * centres).sum(axis=(1, 2))
        between = ((centres - centre[:, None, None]) * np.sqrt(share)).reshape(count, -1, size)
        stacked = loading.mT.reshape(len(loading), -1, size)
        covariance = between.mT @ between + (inner @ loading.mT).reshape(count, -1, size).mT @ stacked
        covariance[:, :fixed, :fixed] += np.einsum("sk,skij->sij", scaled.sum(axis=(2, 3)), root.mT @ root)
        return Joint(centre, covariance, self.typical_dof)

    @cached_property
    def typical_dof(self) -> Floats:
        return np.asarray(1 / (self.hypothesis_weight / self.dof).sum(axis=1))


def _contract(matrices: Floats, vectors: Floats) -> Floats:
    """(series or 1, hypotheses or 1, shapes, a, b) times (series, hypotheses, shapes, b)."""
    if matrices.shape[1:3] == (1, 1):
        return np.asarray(vectors[:, :, 0] @ matrices[:, 0, 0].mT)[:, :, None]
    return times(matrices, vectors)
