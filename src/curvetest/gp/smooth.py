"""A free curve: a straight line with a flat prior, plus B-splines whose coefficients are a Matérn process."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from curvetest.arrays import Floats
from curvetest.gp.basis import polynomials, spline_centres, splines
from curvetest.gp.kernels import Matern
from curvetest.gp.moments import Moments, moments
from curvetest.gp.noise import FEW_LEVELS, WHITE, NoiseGrid
from curvetest.gp.posterior import KNOWN, Posterior, normalised
from curvetest.gp.rows import MOST_BINS, Rows, condense
from curvetest.gp.student import Joint

LENGTHS = (0.05, 0.17, 0.6)  # of the Matérn-5/2 kernel, as fractions of the range
FINEST_LENGTH = 0.015  # added where the basis can resolve it
MOST_SPLINES = 96
# The prior variance of the curve's strongest mode over that mode's noise variance. The first size is a straight line;
# the last suits noise-free data.
SIZES = np.concatenate([[0.0], 2.5 ** np.arange(33.0)])
LINE_PRIOR = 0.4
SIZE_DECAY = 0.1  # the prior falls as this power of the size
AGAINST_INTERPOLATION = 3.0  # and as this power of the share of the degrees of freedom that is left to the noise
LEAST_VISIBLE = 2.0  # the size below which a bend is lost in the noise
# A band also allows for this share of the distance to a fit with the shortest length and a few sizes rougher.
HEDGE, HEDGED_SIZES = 0.6, 2


@dataclass(frozen=True)
class Solution:
    """A posterior, with the condensed rows and the moments behind it."""

    binned: Rows
    sums: Moments
    posterior: Posterior

    def series(self, index: int) -> "Solution":
        return Solution(
            self.binned.series(slice(index, index + 1)), self.sums.series(index), self.posterior.series(index)
        )


@dataclass(frozen=True)
class Smooth:
    """The model. Its coefficients are the flat ones (the line's two first), then `size` splines."""

    size: int
    lengths: tuple[float, ...] = LENGTHS

    @classmethod
    def suited_to(cls, count: int, levels: int) -> "Smooth":
        """For `count` rows at `levels` distinct positions."""
        size = int(min(levels + 4, max(3.2 * np.sqrt(count), 16), MOST_SPLINES))
        return cls(size, (FINEST_LENGTH,) * (size > 64) + LENGTHS)

    def design(self, u: Floats, order: int = 0) -> Floats:
        line = polynomials(u, 2) if order == 0 else np.tile([0.0, np.sqrt(12) * (order == 1)], (len(u), 1))
        return np.hstack([line, splines(u, self.size, order)])

    def roots(self) -> Floats:
        """Roots of the prior covariance of the splines, (lengths, size, size)."""
        return np.array([matern_root(self.size, length) for length in self.lengths])

    def fit(self, rows: Rows, grid: NoiseGrid) -> Posterior:
        return self.posterior(moments(rows, grid, self.design))

    def solve(self, rows: Rows, grid: NoiseGrid) -> Solution:
        """For complete rows, however many."""
        binned = binned_for(rows, grid)
        sums = moments(binned, grid.allowing_stated(rows.stated), self.design)
        return Solution(binned, sums, self.posterior(sums))

    def posterior(self, sums: Moments) -> Posterior:
        """For series that share one gram. One eigendecomposition per noise model and length serves every size."""
        flat = sums.gram.shape[-1] - self.size
        lower = np.linalg.cholesky(sums.gram[..., :flat, :flat])
        flat_factor = np.linalg.inv(lower).mT
        overlap = flat_factor.mT @ sums.gram[..., :flat, flat:]
        remaining = (sums.gram[..., flat:, flat:] - overlap.mT @ overlap)[:, :, None]
        roots = self.roots()
        information, modes = np.linalg.eigh(roots.mT @ remaining @ roots)
        # Two distinct positions leave the splines no information at all.
        strongest = np.maximum(information[..., -1:], 1e-6 * sums.gram[..., None, 0, :1])
        information = np.maximum(information, 1e-14 * strongest)
        spline_factor = roots @ (modes / np.sqrt(information)[..., None, :])

        factor = np.zeros((*information.shape[:-1], flat + self.size, flat + self.size))
        factor[..., :flat, :flat] = flat_factor[:, :, None]
        factor[..., :flat, flat:] = -(flat_factor @ overlap)[:, :, None] @ spline_factor
        factor[..., flat:, flat:] = spline_factor
        score = (sums.cross[:, :, None, None, :] @ factor).reshape(len(sums.cross), -1, flat + self.size)
        ratio = SIZES[:, None] * (information / strongest).reshape(len(factor), -1, 1, self.size)
        log_det = 2 * np.log(np.diagonal(lower, axis1=-2, axis2=-1)).sum(axis=-1)
        factor = factor.reshape(len(factor), -1, *factor.shape[-2:])
        posterior = Posterior.weigh(sums, factor, score, ratio, _size_log_prior() - np.log(len(roots)), log_det)
        return _leaving_residuals(posterior, sums.count, sums.grid.independent)

    def pilot(self, rows: Rows) -> Floats:
        """A quick fit under independent noise, at the rows, (series, n)."""
        quick = replace(self, lengths=(self.lengths[0], self.lengths[-1]))
        coefficients = np.empty((len(rows.y), self.size + 2))
        for chosen, batch in rows.complete_batches():
            coefficients[chosen] = quick.fit(condense(batch, MOST_BINS, batch.visits <= FEW_LEVELS), WHITE).mean()
        return self.values(coefficients, rows.x)

    def values(self, coefficients: Floats, u: Floats) -> Floats:
        if len(u) <= 4096:
            return coefficients @ self.design(u).T
        grid = np.linspace(0, 1, 4096)
        return np.array([np.interp(u, grid, curve) for curve in self.values(coefficients, grid)])


def binned_for(rows: Rows, grid: NoiseGrid) -> Rows:
    """In a record, replicates may share their noise, so only their means are used. An experiment keeps them all."""
    if grid.independent:
        return condense(rows, MOST_BINS, keep_scatter=True)
    return condense(rows, min(MOST_BINS, rows.visits) if rows.unit is None else MOST_BINS)


def _leaving_residuals(posterior: Posterior, count: Floats, independent: bool) -> Posterior:
    """A curve through every point fits a short series as well as noise does, so the prior must prefer noise."""
    left = np.maximum(count[:, None, None] - posterior.shrink.sum(axis=-1), 1e-6)
    # Stated errors settle the matter where it is closest, in an experiment of few positions.
    settled = (posterior.dof >= KNOWN) & (count[:, None] <= FEW_LEVELS) & independent
    posterior = posterior.reweighted(AGAINST_INTERPOLATION * np.log(left / count[:, None, None]) * ~settled[..., None])
    dof = np.maximum(np.vecdot(normalised(posterior.log_mass), left), 1)
    return replace(posterior, dof=np.where(posterior.dof < KNOWN, np.minimum(posterior.dof, dof), KNOWN))


def sceptical(posterior: Posterior) -> Posterior:
    """The posterior behind bands and bounds, which must also allow for features too faint to have been seen.

    The evidence favours the smoothest curve that fits, and bands from it miss shallow dips. Here each size hands its
    weight to the next larger one, and sizes too small to bend the curve visibly are ruled out.
    """
    log_mass = np.roll(posterior.log_mass, 1, axis=-1)
    log_mass[..., -1] = np.logaddexp(log_mass[..., -1], posterior.log_mass[..., -1])
    log_mass[..., SIZES < LEAST_VISIBLE] -= 1e3
    shifted = replace(posterior, log_mass=log_mass, variance=np.roll(posterior.variance, 1, axis=-1))
    return shifted.with_noise(posterior.noise_log_mass)


def hedged(posterior: Posterior, joint: Joint) -> Joint:
    """Widen one series' joint where a rougher fit disagrees with it, as at a feature sharper than the rest."""
    shortest = np.flatnonzero(np.diff(posterior.noise, prepend=-1))
    weight = normalised(posterior.log_mass[0, shortest]) * normalised(posterior.noise_log_mass[0])[:, None]
    rougher = np.clip(np.arange(len(SIZES)) + HEDGED_SIZES, 2 * HEDGED_SIZES, len(SIZES) - 1)
    shrink = np.einsum("kc,kcp->kp", weight, posterior.shrink[0, shortest][:, rougher])
    rough = np.einsum("kqp,kp->q", posterior.factor[0, shortest], shrink * posterior.score[0, shortest])
    return replace(joint, covariance=joint.covariance + HEDGE**2 * np.outer(rough - joint.centre, rough - joint.centre))


def straight(posterior: Posterior) -> Posterior:
    """Given that the curve is a straight line, so that any bend counts as noise."""
    return posterior.given_sizes(slice(1))


@cache
def matern_root(size: int, length: float) -> Floats:
    centres = spline_centres(size)
    values, vectors = np.linalg.eigh(Matern(length=length, order=2.5)(centres, centres))
    return np.asarray(vectors * np.sqrt(np.maximum(values, 0)))


def _size_log_prior() -> Floats:
    bent = SIZES[1:] ** -SIZE_DECAY
    return np.asarray(np.log(np.concatenate([[LINE_PRIOR], (1 - LINE_PRIOR) * bent / bent.sum()])))
