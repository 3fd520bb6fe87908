"""A free curve: a straight line with a flat prior, plus B-splines whose coefficients are a Matérn process."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from curvetest.arrays import Floats
from curvetest.gp.basis import polynomials, spline_centres, splines
from curvetest.gp.kernels import Matern
from curvetest.gp.moments import Moments, moments
from curvetest.gp.noise import WHITE, NoiseGrid
from curvetest.gp.posterior import Posterior
from curvetest.gp.rows import Rows, condense

LENGTHS = (0.05, 0.17, 0.6)  # of the Matérn-5/2 kernel, as fractions of the range
FINEST_LENGTH = 0.015  # added where the basis can resolve it
MOST_BINS = 256
MOST_SPLINES = 96
# The prior variance of the curve's strongest mode over that mode's noise variance. The first size is a straight line;
# the last suits noise-free data.
SIZES = np.concatenate([[0.0], 2.5 ** np.arange(33.0)])
LINE_PRIOR = 0.4
SIZE_DECAY = 0.1  # the prior falls as this power of the size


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

    def posterior(self, sums: Moments) -> Posterior:
        """One eigendecomposition per noise model and length serves every size."""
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
        return Posterior.weigh(sums, factor, score, ratio, _size_log_prior() - np.log(len(roots)), log_det)

    def pilot(self, rows: Rows) -> Floats:
        """A quick fit under independent noise, at the rows, (series, n)."""
        quick = replace(self, lengths=(self.lengths[0], self.lengths[-1]))
        coefficients = np.empty((len(rows.y), self.size + 2))
        for chosen, batch in rows.complete_batches():
            coefficients[chosen] = quick.fit(condense(batch, MOST_BINS), WHITE).mean()
        return self.values(coefficients, rows.x)

    def values(self, coefficients: Floats, u: Floats) -> Floats:
        if len(u) <= 4096:
            return coefficients @ self.design(u).T
        grid = np.linspace(0, 1, 4096)
        return np.array([np.interp(u, grid, curve) for curve in self.values(coefficients, grid)])


SCEPTIC_LEAST = 2.0
SCEPTIC_SHIFT = 1


def sceptical(posterior: Posterior) -> Posterior:
    """The posterior behind bands and bounds, which must also allow for features too faint to have been seen.

    The evidence favours the smoothest curve that fits, and bands from it miss shallow dips. Here each size hands its
    weight to the next larger one, and sizes too small to bend the curve visibly are ruled out.
    """
    log_mass = np.roll(posterior.log_mass, SCEPTIC_SHIFT, axis=-1)
    log_mass[..., -1] = np.logaddexp(log_mass[..., -1], posterior.log_mass[..., -1])
    log_mass[..., (SIZES < SCEPTIC_LEAST) | (np.arange(len(SIZES)) < SCEPTIC_SHIFT)] -= 1e3
    shifted = replace(posterior, log_mass=log_mass, variance=np.roll(posterior.variance, SCEPTIC_SHIFT, axis=-1))
    return shifted.with_noise(posterior.noise_log_mass)


def straight(posterior: Posterior) -> Posterior:
    """Given that the curve is a straight line, so that any bend counts as noise."""
    return replace(
        posterior,
        shrink=posterior.shrink[:, :, :1],
        variance=posterior.variance[..., :1],
        log_mass=posterior.log_mass[..., :1],
    )


@cache
def matern_root(size: int, length: float) -> Floats:
    centres = spline_centres(size)
    values, vectors = np.linalg.eigh(Matern(length=length, order=2.5)(centres, centres))
    return np.asarray(vectors * np.sqrt(np.maximum(values, 0)))


def _size_log_prior() -> Floats:
    bent = SIZES[1:] ** -SIZE_DECAY
    return np.log(np.concatenate([[LINE_PRIOR], (1 - LINE_PRIOR) * bent / bent.sum()]))
