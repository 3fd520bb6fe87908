"""A score test against Gaussian priors: its Bayes factor, and an analytic p-value that reaches far into the tail."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from curvetest.arrays import Floats

# Expected noncentralities of a departure: barely detectable, clear and obvious, then a thin tail of huge ones, without
# which overwhelming data would be judged by how well they suit a small effect.
SIZES = np.array([4.0, 16.0, 64.0, 1e3, 1e5, 1e8])
SIZE_WEIGHTS = np.array([0.32, 0.32, 0.32, 0.025, 0.01, 0.005])
# The p-value is most powerful near this size, where power is neither hopeless nor certain.
TESTED_SIZE = 16.0
SMALLEST_PVALUE = 1e-300
# Information below this share of the largest is rounding error.
_RANK_TOLERANCE = 1e-11


@dataclass(frozen=True)
class Alternative:
    """A prior shape for the coefficients. `covariance` (d, d) is positive semidefinite, and its scale is ignored."""

    covariance: Floats
    weight: float


@dataclass(frozen=True)
class ScoreEvidence:
    """The natural log of the Bayes factor against the null, and the p-value, each of shape (series,)."""

    log_bayes_factor: Floats
    pvalue: Floats


def score_test(
    score: Floats,
    information: Floats,
    alternatives: Sequence[Alternative],
    dof: float | Floats = np.inf,
    variance: Floats | None = None,
) -> ScoreEvidence:
    """Test that the coefficients are zero.

    Parameters
    ----------
    score
        Shape (series, d). Under the null each row is N(0, information), divided by sqrt(chi2(dof) / dof).
    information
        Shape (d, d), possibly singular.
    alternatives
        The prior shapes. One about which the data hold no information is left out; with none left, the Bayes factor
        and the p-value are 1.
    dof
        Degrees of freedom of the variance that scaled the score: one number, or one per series.
    variance
        The score's null covariance, where that is known to differ from the information.
    """
    dof = np.broadcast_to(np.asarray(dof, dtype=float), len(score))
    visible = [shape for shape in alternatives if shape.weight > 0 and _is_visible(shape.covariance, information)]
    if not visible:
        return ScoreEvidence(np.zeros(len(score)), np.ones(len(score)))
    weights = np.array([shape.weight for shape in visible]) / sum(shape.weight for shape in visible)

    root, whitening = _whiten(information)
    white = score @ whitening
    spectra, axes = np.linalg.eigh(np.stack([root.T @ shape.covariance @ root for shape in visible]))
    spectra = np.where(spectra > 1e-14 * spectra[:, -1:], spectra, 0)
    spectra /= spectra.sum(axis=1, keepdims=True)
    squares = (white @ axes) ** 2  # (shapes, series, rank)

    shrinkage = TESTED_SIZE * spectra / (1 + TESTED_SIZE * spectra)
    weights_of_terms = shrinkage
    if variance is not None:
        terms = whitening @ axes * np.sqrt(shrinkage)[:, None]
        weights_of_terms = np.maximum(np.linalg.eigvalsh(terms.mT @ variance @ terms), 0)
    tails = quadratic_form_tail(np.einsum("ksr,kr->ks", squares, shrinkage), weights_of_terms, dof)
    squares *= (shrinkage.sum(axis=1) / weights_of_terms.sum(axis=1))[:, None, None]
    pvalue = _combine(tails, weights, _correlations(axes, shrinkage, dof))
    return ScoreEvidence(_log_bayes_factor(squares, spectra, weights, dof), pvalue)


def quadratic_form_tail(observed: Floats, weights: Floats, dof: Floats) -> Floats:
    """P(Σ weights·z² > observed·chi2(dof) / dof) for standard normal z, by a second-order saddlepoint.

    `observed` has shape (forms, series), `weights` (forms, terms) and `dof` (series,). The chi-square is one more term
    of the form, with a negative weight. The formula is Lugannani and Rice's, with Daniels's next term.
    """
    largest = weights.max(axis=1, keepdims=True)
    weights = weights / largest
    weights = weights[:, None, weights.max(axis=0) > 1e-9]
    inverse_dof = 1 / np.minimum(dof, 1e15)
    mean = weights.sum(axis=2)
    # The formula is 0/0 at the mean, so step just past it.
    margin = 0.005 * np.sqrt((weights**2).sum(axis=2) + mean**2 * inverse_dof)
    q = np.clip(observed / largest, 1e-12, 1e100)
    q = np.where(abs(q - mean) < margin, mean + margin, q)

    # With u = 1 - 2t the saddlepoint equation is concave and rising, so Newton's steps from the left cannot overshoot.
    u = (1 / q + inverse_dof) / (1 + inverse_dof)
    for _ in range(50):
        divisors = 1 - weights + u[..., None] * weights
        tilted = weights / divisors
        total = tilted.sum(axis=2)
        second = np.einsum("ksr,ksr->ks", tilted, tilted) / total**2 + inverse_dof
        step = (1 / q + (1 - u) * inverse_dof - 1 / total) / second
        if not (abs(step) > 1e-12 * u).any():
            break
        u = u + step

    shares = tilted / total[..., None]
    squared = shares * shares
    third = np.einsum("ksr,ksr->ks", squared, shares) - inverse_dof**2
    fourth = np.einsum("ksr,ksr->ks", squared, squared) + inverse_dof**3
    skewness, kurtosis = np.sqrt(8) * third / second**1.5, 12 * fourth / second**2
    stretch = (1 - u) * q * inverse_dof
    # At the saddlepoint 1 + stretch = q / total, which does not cancel when q is tiny.
    log_stretch = np.where(stretch > -0.5, np.log1p(np.maximum(stretch, -0.5)), np.log(q / total))
    r = np.sign(1 - u) * np.sqrt(np.log(divisors).sum(axis=2) + log_stretch / inverse_dof)
    v = (1 - u) * total * np.sqrt(second / 2)
    correction = (1 + kurtosis / 8 - 5 * skewness**2 / 24) / v - skewness / (2 * v**2) - 1 / v**3 - 1 / r + 1 / r**3
    tail: Floats = np.clip(ndtr(-r) + np.exp(-(r**2) / 2) / np.sqrt(2 * np.pi) * correction, SMALLEST_PVALUE, 1)
    return tail


def _is_visible(covariance: Floats, information: Floats) -> bool:
    products = covariance * information
    return bool(products.sum() > _RANK_TOLERANCE * abs(products).sum())


def _whiten(information: Floats) -> tuple[Floats, Floats]:
    """A root (d, rank) of the information, and the map (d, rank) to coordinates where it is the identity."""
    # Equilibrate first, so that the rank does not depend on the units of the coefficients.
    scale = np.sqrt(np.maximum(information.diagonal(), 0))
    inverse_scale = np.divide(1, scale, out=np.zeros_like(scale), where=scale > 0)
    values, vectors = np.linalg.eigh(information * inverse_scale * inverse_scale[:, None])
    kept = values > _RANK_TOLERANCE * values[-1]
    lengths, vectors = np.sqrt(values[kept]), vectors[:, kept]
    return scale[:, None] * vectors * lengths, inverse_scale[:, None] * vectors / lengths


def _log_bayes_factor(squares: Floats, spectra: Floats, weights: Floats, dof: Floats) -> Floats:
    """The ratio of the score's Student-t densities, averaged over shapes and sizes."""
    variances = spectra[..., None] * SIZES  # (shapes, rank, sizes)
    explained, left = squares @ (variances / (1 + variances)), squares @ (1 / (1 + variances))
    dof = np.minimum(dof, 1e100)[:, None]
    gain = (dof + spectra.shape[1]) * np.log1p(explained / (dof + left))
    terms = (gain - np.log1p(variances).sum(axis=1)[:, None]) / 2 + np.log(weights[:, None, None] * SIZE_WEIGHTS)
    peak = terms.max(axis=(0, 2))
    average: Floats = peak + np.log(np.exp(terms - peak[:, None]).sum(axis=(0, 2)))
    return average


def _correlations(axes: Floats, shrinkage: Floats, dof: Floats) -> Floats:
    """Null correlations (series, shapes, shapes) of the quadratic forms, which also share the estimated variance."""
    forms = ((axes * shrinkage[:, None]) @ axes.mT).reshape(len(axes), -1)
    means = shrinkage.sum(axis=1)
    covariance = forms @ forms.T + np.outer(means, means) / dof[:, None, None]
    spread = np.sqrt(covariance.diagonal(axis1=1, axis2=2))
    correlations: Floats = covariance / spread[:, None] / spread[..., None]
    return correlations


def _combine(tails: Floats, weights: Floats, correlations: Floats) -> Floats:
    """The weighted harmonic mean of dependent p-values (shapes, series), corrected to be uniform.

    The mean is a p-value as it stands in the far tail, and when the shapes coincide. Elsewhere it behaves as the least
    of slightly more than one test, and each pair of shapes adds to that number. Unlike the Cauchy combination, it
    cannot be vetoed by one shape whose p-value is near 1.
    """
    mean = np.minimum(1 / (weights @ (1 / tails)), 1 - 1e-16)
    distance = np.where(correlations < 1 - 1e-12, 1 - correlations, 0)
    # Fitted to the simulated null distributions of random sets of two to six kernels, with 5 to infinite dof.
    pairs = 1.5 * np.outer(weights, weights) ** 0.93 * distance**1.3 * mean[:, None, None] ** (0.31 + 0.33 * distance)
    pvalue: Floats = np.maximum(-np.expm1((1 + pairs.sum(axis=(1, 2))) * np.log1p(-mean)), SMALLEST_PVALUE)
    return pvalue
