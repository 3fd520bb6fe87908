"""The marginal likelihood of every noise model, with the fixed terms and the noise variance integrated out."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property, lru_cache

import numpy as np
from scipy import special

from curvetest.arrays import Floats, Ints
from curvetest.model.empirical import EmpiricalPrior
from curvetest.model.terms import Flat, Known, Term, of_series
from curvetest.solve.cholesky import inverse_root
from curvetest.solve.products import Products, of_hypotheses

RIDGE = 1e-11  # of a column's information, which settles coefficients that the design cannot tell apart
ALIASED = 0.06  # a harmonic with this share of its information left counts for half


@dataclass(frozen=True)
class Marginal:
    """What the data say of the remaining q coefficients under each hypothesis: a noise model and the terms present.

    With A = LL' the posterior precision of the f fixed coefficients, `root` is the inverse of L, (series or 1,
    hypotheses or 1, f, f), and `overlap` and `fixed_score` are root @ X'P[Z, y]. `information` and `score` are the
    Schur complements Z'PZ and Z'Py, and `alone` is the diagonal of Z'PZ before that. The rest are (series,
    hypotheses): the residual sum of `squares` and its `dof`, both with the prior's, the `floor` under the variance, the
    other terms of the log mass, and the columns of optional terms that are present. `noise` is each hypothesis' model.
    """

    root: Floats
    overlap: Floats
    fixed_score: Floats
    information: Floats
    alone: Floats
    score: Floats
    squares: Floats
    dof: Floats
    floor: Floats
    constant: Floats
    optional_dof: Floats
    noise: Ints

    @classmethod
    def of(cls, products: Products, fixed: tuple[Term, ...], prior: EmpiricalPrior | None = None) -> "Marginal":
        """The `fixed` terms' columns come first. A screen's `prior` shifts the odds of optional ones."""
        size, models = sum(term.size for term in fixed), products.total.shape[1]
        absences = tuple((term.size, _absence(term, prior.absences if prior else {})) for term in fixed)
        noise, present, log_prior, spent = _hypotheses(models, absences)
        penalty, known, first = np.zeros((1, 1, size, size)), np.zeros(size), 0
        for term in fixed:
            own = slice(first, first := first + term.size)
            if isinstance(term.prior, Known):
                penalty = penalty + np.zeros((len(term.prior.precision), 1, 1, 1))
                penalty[:, 0, own, own], known[own] = term.prior.precision, 1
        optional = len(noise) > models
        products = products.models(noise) if optional else products
        gram, cross = products.gram, products.cross
        diagonal = np.diagonal(gram, axis1=-2, axis2=-1)
        # A term is made absent by a prior that pins it to zero.
        ridge = (diagonal[..., :size] + 1e-200) * (np.where(present, RIDGE, 1 / RIDGE**2) if optional else RIDGE)
        precision = gram[..., :size, :size] + penalty
        if gram.shape[1] < ridge.shape[1]:
            precision, diagonal = precision.repeat(len(noise), axis=1), diagonal.repeat(len(noise), axis=1)
        root = inverse_root(precision, ridge)
        overlap, fixed_score = root @ gram[..., :size, size:], times(root, cross[..., :size])
        log_pivots = -np.log(np.diagonal(root, axis1=-2, axis2=-1))
        if optional:  # its flat prior is measured against its information, so that it does not depend on units
            log_pivots = log_pivots * present.all(axis=0)

        fixed_dof = present.sum(axis=1)[None]
        if known.any():  # what is absorbed spends no degrees of freedom, and has no say in the noise
            common = np.repeat([term.common for term in fixed], [term.size for term in fixed])
            counted = 1 - known * common * (1 - products.unabsorbed[..., None])
            effective = known - np.vecdot((root[:, 0] @ penalty[:, 0]).mT, root[:, 0].mT)
            fixed_dof = fixed_dof - known.sum() + np.vecdot(effective[:, None], counted)
            log_pivots = log_pivots * counted
        dof = np.maximum(products.count - fixed_dof, 0) + products.prior_dof
        dof = np.maximum(dof, 0.5)
        # An optional column spends a degree of freedom of the tail, but has a proper prior in the likelihood.
        half, prior_half = (dof + spent) / 2, products.prior_dof / 2
        constant = special.gammaln(half) - half * np.log(half) + half + products.log_prior + log_prior
        constant += special.xlogy(prior_half, products.prior_squares / 2) - log_pivots.sum(axis=-1)
        constant -= special.gammaln(np.where(prior_half > 0, prior_half, 1))
        return cls(
            root,
            overlap,
            fixed_score,
            gram[..., size:, size:] - overlap.mT @ overlap,
            diagonal[..., size:],
            cross[..., size:] - times(overlap.mT, fixed_score),
            np.maximum(products.total - np.vecdot(fixed_score, fixed_score), 0) + products.prior_squares,
            dof + spent,
            products.floor,
            constant,
            spent[None],
            noise,
        )

    def series(self, chosen: Ints) -> "Marginal":
        return replace(self, **{part.name: of_series(getattr(self, part.name), chosen) for part in fields(self)[:-1]})

    def hypotheses(self, chosen: Ints) -> "Marginal":
        arrays = {part.name: of_hypotheses(getattr(self, part.name), chosen) for part in fields(self)[:-1]}
        return Marginal(**arrays, noise=self.noise[chosen])

    def weigh(self, explained: Floats) -> tuple[Floats, Floats]:
        """The noise variance and the log mass, once a further sum of squares, (series, hypotheses, ...), is explained.

        With N = dof and v = squares / N, the integral over the variance is Γ(N/2) (N v / 2)^(-N/2). Below the floor
        the likelihood at the floor takes its place.
        """
        expand = (..., *[None] * (explained.ndim - 2))
        variance = self.squares[expand] - explained
        variance *= 1 / self.dof[expand]
        within: Floats | float = 1.0  # the variance over the one that the likelihood is taken at
        if (variance < self.floor[expand]).any():
            within, variance = np.maximum(variance, 0), np.maximum(variance, self.floor[expand])
            within /= variance
        mass = np.log(variance)
        mass += within
        mass *= -self.dof[expand] / 2
        mass += self.constant[expand]
        return variance, mass

    @cached_property
    def orthogonalised(self) -> tuple[Floats, Floats]:
        """The inverse Cholesky factor of the information of harmonics, and how much each column counts.

        Each column then stands for what it adds to those before it, so without a cycle the scores are independent.
        """
        typical = (self.alone[..., ::2] + self.alone[..., 1::2]).repeat(2, axis=-1) / 2
        typical = np.maximum(typical, RIDGE * typical[..., :1] + 1e-200)
        root = inverse_root(self.information, 100 * RIDGE * typical)
        left = np.diagonal(root[:, 0], axis1=-2, axis2=-1) ** -2.0 / typical[:, 0] * (self.alone[:, 0] > 0)
        return root, left**3 / (left**3 + ALIASED**3) * (1 + ALIASED**3)


def _absence(term: Term, learnt: Mapping[str, float]) -> float | None:
    own = term.prior.absence if isinstance(term.prior, Flat) else None
    return None if own is None else own + learnt.get(term.name, 0)


@lru_cache(256)
def _hypotheses(models: int, terms: tuple[tuple[int, float | None], ...]) -> tuple[Ints, Floats, Floats, Floats]:
    """For terms' sizes and log odds of absence: each one's noise model, columns, log prior and optional columns."""
    noise, present, log_prior = np.arange(models), np.ones((models, sum(size for size, _ in terms))), np.zeros(models)
    first = 0
    for size, absence in terms:
        own = slice(first, first := first + size)
        if absence is not None:
            noise, present = np.tile(noise, 2), np.tile(present, (2, 1))
            present[len(log_prior) :, own] = 0
            log_prior = np.r_[log_prior, log_prior + absence]
    return noise, present, log_prior, present.sum(axis=1) - present.all(axis=0).sum()


def times(matrices: Floats, vectors: Floats) -> Floats:
    """(series or 1, ..., a, b) times (series, ..., b), in as few products as can be."""
    if len(matrices) == 1 and len(vectors) > 1:
        products = np.empty((*np.broadcast_shapes(matrices.shape[:-2], vectors.shape[:-1]), matrices.shape[-2]))
        np.matmul(np.moveaxis(vectors, 0, -2), matrices[0].mT, out=np.moveaxis(products, 0, -2))
        return products
    return np.asarray(np.matvec(matrices, vectors))


def distinct_matrices(matrices: Floats) -> tuple[Ints, Ints]:
    """In a stack, taken as flat: the first of each distinct matrix; and, in the stack's shape, which each one equals.

    Series with the same gaps have equal ones, as do noise models that differ only in the prior of their variance.
    """
    flat = matrices.reshape(math.prod(matrices.shape[:-2]), -1)
    if len(flat) == 1:
        return np.zeros(1, dtype=int), np.zeros(matrices.shape[:-2], dtype=int)
    signature = np.vecdot(flat, np.sqrt(np.arange(2.5, flat.shape[1] + 2)))
    first, which = np.unique(signature, return_index=True, return_inverse=True)[1:]
    return first, which.reshape(matrices.shape[:-2])


def distinct_eigh(matrices: Floats) -> tuple[Floats, Floats]:
    """Of a stack of symmetric matrices."""
    first, which = distinct_matrices(matrices)
    values, vectors = np.linalg.eigh(matrices.reshape(-1, *matrices.shape[-2:])[first])
    return values[which], vectors[which]
