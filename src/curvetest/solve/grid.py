"""The coefficients' posterior as a Student-t mixture over noise models, and over the shapes and sizes of a prior."""

from collections.abc import Callable
from dataclasses import dataclass, replace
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
from curvetest.solve.marginal import Marginal, distinct_matrices, times
from curvetest.solve.products import of_hypotheses
from curvetest.solve.shrinkage import Shrinkage
from curvetest.solve.student import Joint, Mixture, log_sum, normalised

# A curve through every point fits a short series as well as noise does, so the prior of a size falls as this power of
# the share of the degrees of freedom that it leaves to the noise.
AGAINST_INTERPOLATION = 3.0
# y is of order one. Beyond this variance a bend's prior falls as the same power of its size, which keeps a band
# between few points finite.
LARGEST_BEND = 25.0
# A bend that is taken for noise counts against itself, so the noise is weighed with these log odds against no bend.
STRAIGHT_DOUBT = 2.8
NEGLIGIBLE = 1e-4  # the weight of a hypothesis that is left out of a covariance


@dataclass(frozen=True)
class Grid:
    """Arrays over (series or 1, hypotheses or 1, shapes, sizes, ...).

    `basis` turns q independent coefficients of unit information, with least-squares values `score`, into those of the
    learnt term. A size then only shrinks each towards zero, by the factors s of the `shrinkage`: the term has mean
    `basis @ (s * score)` and scale matrix `variance * basis @ diag(s) @ basis.T`. `log_mass` is the log of prior times
    marginal likelihood, and `unit` the prior variance, over the noise's, that size one stands for.
    """

    marginal: Marginal
    basis: Floats
    score: Floats
    shrinkage: Shrinkage
    variance: Floats
    log_mass: Floats
    unit: Floats

    @classmethod
    def of(cls, marginal: Marginal, learnt: Term | None) -> "Grid":
        unit: Floats = np.ones((1, 1, 1))
        prior = learnt and learnt.prior
        if isinstance(prior, Smoothness):
            strength, basis, unit = _modes(marginal, prior.roots)
            sizes = CURVE_SIZES[None].repeat(strength.shape[-1], axis=0)
            log_prior = curve_size_log_prior() - np.log(len(prior.roots))
        elif isinstance(prior, Spectrum):
            root, counts = marginal.orthogonalised
            basis = root.mT[:, :, None]
            shares, shape_prior = cycle_shapes(counts.shape[1])
            sizes = np.multiply.outer([0, *EFFECT_SIZES], shares).reshape(-1, counts.shape[1])[len(shares) - 1 :].T
            strength = counts[:, None, None]
            log_prior = np.log(np.outer([*EFFECT_SIZES.values()], shape_prior).ravel()) + prior.presence[:, None]
            log_prior = np.hstack([0 * log_prior[:, :1], log_prior])[:, None, None]
        else:
            basis, log_prior = marginal.information[:, :, None], np.zeros(1)
            strength, sizes = np.zeros((1, 1, 1, 0)), np.zeros((0, 1))
        shrinkage = Shrinkage(strength, np.ascontiguousarray(sizes))
        score = times(basis.mT, marginal.score[:, :, None])
        variance, log_mass = marginal.weigh(shrinkage.summed(score**2))
        log_mass += log_prior - shrinkage.log_det() / 2
        if isinstance(prior, Smoothness):
            left = np.maximum(1 - shrinkage.dof / marginal.dof[..., None, None], 1e-6)
            large = 1 + CURVE_SIZES / LARGEST_BEND * unit[..., None] * variance
            log_mass += AGAINST_INTERPOLATION * np.log(left / np.sqrt(large))
        return cls(marginal, basis, score, shrinkage, variance, log_mass, unit)

    def series(self, chosen: Ints) -> "Grid":
        return self._cut(self.marginal.series(chosen), lambda array: of_series(array, chosen))

    def given_noise(self, allowed: Bools) -> "Grid":
        """Given that the noise model is one of those marked."""
        return self.given_hypotheses(np.flatnonzero(allowed[self.marginal.noise]))

    def given_hypotheses(self, kept: Ints) -> "Grid":
        if len(kept) == self.log_mass.shape[1]:
            return self
        return self._cut(self.marginal.hypotheses(kept), lambda array: of_hypotheses(array, kept))

    def first_shape(self, log_mass: Floats) -> "Grid":
        """The first shape alone, with these masses, (series, hypotheses, sizes)."""
        return replace(self._cut(self.marginal, lambda array: array[:, :, :1]), log_mass=log_mass[:, :, None])

    def _cut(self, marginal: Marginal, cut: Callable[[Floats], Floats]) -> "Grid":
        shrinkage = replace(self.shrinkage, strength=cut(self.shrinkage.strength))
        basis, score, variance, log_mass = map(cut, (self.basis, self.score, self.variance, self.log_mass))
        return Grid(marginal, basis, score, shrinkage, variance, log_mass, cut(self.unit))

    @cached_property
    def doubting_straight(self) -> "Grid":
        """With lower odds for the sizes at which the learnt term takes less than two degrees of freedom."""
        return replace(self, log_mass=self.log_mass - STRAIGHT_DOUBT * np.clip(2 - self.shrinkage.dof, 0, 1))

    def given_present(self) -> "Grid":
        """Given that the learnt term's size is not zero."""
        shrinkage = replace(self.shrinkage, sizes=self.shrinkage.sizes[:, 1:].copy())
        return replace(self, shrinkage=shrinkage, variance=self.variance[..., 1:], log_mass=self.log_mass[..., 1:])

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
        return self.by_hypothesis(self.shrinkage.dof)

    @cached_property
    def dof(self) -> Floats:
        """Of the noise variance, (series, hypotheses)."""
        return np.asarray(np.maximum(self.marginal.dof - self.marginal.optional_dof - self.spent_dof, 1))

    def mean(self) -> Floats:
        """All the coefficients, (series, p)."""
        marginal = self.marginal
        learnt = times(self.basis, self.shrinkage.averaged(self.weight) * self.score).sum(axis=2)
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
        centres = self.shrinkage.summed(loading * self.score)
        within = self.shrinkage.summed(loading**2) + np.vecdot(fixed, fixed)[..., None, None]
        centre = self.by_hypothesis(centres)
        centres = centres - centre[..., None, None]
        variance = self.by_hypothesis(within * self.variance + centres**2)
        centre = centre + np.vecdot(fixed, marginal.fixed_score)
        return Mixture(self.hypothesis_weight, centre, np.sqrt(np.maximum(variance, 1e-280)), self.dof)

    def joint(self, first: int = 0) -> Joint:
        """One Student-t with the mixture's mean and scale, for the coefficients from the `first` on."""
        likely = self.hypothesis_weight > NEGLIGIBLE
        grid = self.given_hypotheses(np.flatnonzero(likely.any(axis=0)))
        marginal, basis, score = grid.marginal, grid.basis, grid.score
        root, overlap = marginal.root[..., first:], marginal.overlap
        weight = (self.weight * likely[..., None, None])[:, likely.any(axis=0)]
        weight /= weight.sum(axis=(1, 2, 3), keepdims=True)
        scaled, share = weight * grid.variance, weight.sum(axis=-1, keepdims=True)
        # The covariance of the independent coefficients under each shape: between the sizes, and within them.
        typical = grid.shrinkage.averaged(weight) / (share + 1e-300)
        inner = grid.shrinkage.scatter(weight, typical)
        inner *= score[..., None] * score[..., None, :]
        np.einsum("...ii->...i", inner)[...] += grid.shrinkage.averaged(scaled)
        # The fixed coefficients are root' (fixed_score - overlap @ learnt), plus noise of their own.
        loading = np.concatenate([-(root.mT @ overlap)[:, :, None] @ basis, basis], axis=-2)
        count, size, fixed = len(score), loading.shape[-2], root.shape[-1]
        centres = times(loading, typical * score)
        centres[..., :fixed] += times(root.mT, marginal.fixed_score)[:, :, None]
        centre = (share * centres).sum(axis=(1, 2))
        between = ((centres - centre[:, None, None]) * np.sqrt(share)).reshape(count, -1, size)
        stacked = np.broadcast_to(loading.mT, (len(loading), *inner.shape[1:-1], size)).reshape(len(loading), -1, size)
        covariance = between.mT @ between + (inner @ loading.mT).reshape(count, -1, size).mT @ stacked
        covariance[:, :fixed, :fixed] += np.einsum("sk,skij->sij", scaled.sum(axis=(2, 3)), root.mT @ root)
        return Joint(centre, covariance, self.typical_dof)

    @cached_property
    def typical_dof(self) -> Floats:
        return np.asarray(1 / (self.hypothesis_weight / self.dof).sum(axis=1))


def _modes(marginal: Marginal, roots: tuple[Floats, ...]) -> tuple[Floats, Floats, Floats]:
    """For each root of a prior: its modes' strengths, the largest being one, their basis, and the unit of size."""
    first, which = distinct_matrices(marginal.information)
    information, rank = marginal.information.reshape(-1, *marginal.information.shape[2:])[first], roots[0].shape[1]
    strength = np.zeros((len(first), len(roots), rank))
    basis = np.zeros((len(first), len(roots), len(roots[0]), rank))
    for index, root in enumerate(roots):
        own = slice(rank - root.shape[1], None)
        strength[:, index, own], modes = np.linalg.eigh(root.T @ information @ root)
        basis[:, index, :, own] = root @ modes
    # Two distinct positions leave a spline no information at all, and are joined by a line.
    seen = strength[..., -1] > 1e-9 * marginal.alone.sum(axis=-1).reshape(-1, 1)[first]
    unit = 1 / np.where(seen, strength[..., -1], 1e100)
    strength = np.maximum(strength * unit[..., None], 1e-14)
    basis *= np.sqrt(unit[..., None] / strength)[..., None, :]
    return strength[which], basis[which], unit[which]
