"""The posterior of the periodic kernel's period, with its other parameters and the noise integrated out on a grid.

The kernel is a cosine series with Bessel weights, so each period costs a few small eigenproblems.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import digamma, ive, logsumexp

from curvetest.arrays import Floats
from curvetest.gp.hyperpriors import Gamma, Prior, TruncatedNormal

_LENGTH_RANGE = (0.2, 30.0)  # from a spike to a pure sine; a prior that lies elsewhere moves it
_LENGTHS = 12
_LOG_RATIOS = np.arange(-8.0, 20.0)  # of the kernel's variance to the noise
_HARMONICS = np.arange(25)
_WEAKEST_HARMONIC = 1e-4  # relative to the first
_FINE_STEP, _STEP, _FINE_BELOW = 0.05, 0.125, 4  # in cycles over the range of x
_HEAVIEST_CELL = 0.05  # a cell with more of the posterior is split, along with its neighbours
_MOST_SPLITS = 8
_SPLIT = np.linspace(0, 1, 5)
_CHUNK = 200  # periods
_CACHED = 20_000  # periods times points
FEWEST_CYCLES = 2  # section 5: a period is detectable when it is less than half the range


@dataclass(frozen=True)
class PeriodPosterior:
    """`mass[i]` is the probability of a period between `edges[i]` and `edges[i + 1]`, which rise."""

    edges: Floats
    mass: Floats

    @property
    def centres(self) -> Floats:
        return (self.edges[1:] + self.edges[:-1]) / 2

    @property
    def density(self) -> Floats:
        return self.mass / np.diff(self.edges)

    def below(self, period: float) -> float:
        return min(1.0, float(np.interp(period, self.edges, np.r_[0, self.mass.cumsum()])))

    def quantiles(self, levels: list[float]) -> Floats:
        return np.asarray(np.interp(levels, np.r_[0, self.mass.cumsum()], self.edges))


def is_broad(prior: Prior | None) -> bool:
    """Whether the grid of variance ratios resolves this prior: its logarithm must spread over half a step or more."""
    if isinstance(prior, Gamma):
        return prior.shape <= 4
    return isinstance(prior, TruncatedNormal) and prior.centre <= 2 * prior.spread


def period_posterior(
    x: Floats, y: Floats, priors: Mapping[str, Prior], shortest: float, longest: float
) -> PeriodPosterior:
    """For x on (0, 1], with `priors` as a `DenseModel` of the periodic kernel holds them."""
    cycles = np.r_[np.arange(0, _FINE_BELOW, _FINE_STEP), np.arange(_FINE_BELOW, 1 / shortest, _STEP)]
    inside = cycles[(cycles > 1 / longest + _FINE_STEP / 2) & (cycles < 1 / shortest - _FINE_STEP / 2)]
    edges = np.r_[shortest, 1 / inside[::-1], longest]
    known: dict[float, float] = {}
    for _ in range(_MOST_SPLITS):
        centres = (edges[1:] + edges[:-1]) / 2
        new = np.array([centre for centre in centres if centre not in known])
        for chunk in np.array_split(new, len(new) // _CHUNK + 1):
            known.update(zip(chunk, log_evidence(x, y, chunk, priors), strict=True))
        log_mass = np.array([known[centre] for centre in centres]) + priors["pe.period"].log_density(centres)
        log_mass += np.log(np.diff(edges))
        posterior = PeriodPosterior(edges, np.exp(log_mass - logsumexp(log_mass)))
        heavy = np.flatnonzero(np.convolve(posterior.mass > _HEAVIEST_CELL, np.ones(3))[1:-1])
        if not len(heavy):
            break
        edges = np.union1d(edges, edges[heavy, None] + np.diff(edges)[heavy, None] * _SPLIT[1:-1])
    return posterior


def log_evidence(x: Floats, y: Floats, periods: Floats, priors: Mapping[str, Prior]) -> Floats:
    """The log likelihood of each period, up to a constant."""
    lengths = _lengths(priors["pe.length"])
    weights = ive(_HARMONICS, 1 / lengths[:, None] ** 2) * np.where(_HARMONICS, 2, 1)
    orders = (weights[:, 1:] > _WEAKEST_HARMONIC * weights[:, 1:2]).sum(axis=1)
    gram, projection = _wave_products(x, y, periods, orders.max())
    ratios = np.exp(_LOG_RATIOS)[:, None, None]
    shape = len(y) / 2 - 2  # of the noise variance's inverse-gamma likelihood, with the Jacobian of the ratio
    parts = []
    for length, weight, order in zip(lengths, weights, orders, strict=True):
        root = np.sqrt(weight[: order + 1]).repeat(2)[1:]
        values, vectors = np.linalg.eigh(gram[:, : len(root), : len(root)] * np.outer(root, root))
        energy = np.einsum("pij,pi->pj", vectors, projection[:, : len(root)] * root) ** 2
        inflation = 1 + ratios * np.maximum(values, 0)
        residual = np.maximum(y @ y - (ratios * energy / inflation).sum(axis=2), np.finfo(float).eps * (y @ y))
        # The noise integrates analytically, with the priors held at its typical value: they vary far more slowly.
        noise = residual / 2 / np.exp(digamma(shape))
        log_prior = _log_prior(priors["noise"], noise) + _log_prior(priors["pe.variance"], ratios[:, 0] * noise)
        log_prior += _LOG_RATIOS[:, None] + np.log(length) + priors["pe.length"].log_density(length)
        parts.append(log_prior - shape * np.log(residual) - 0.5 * np.log(inflation).sum(axis=2))
    return np.asarray(np.logaddexp.reduce(np.concatenate(parts)))


def _lengths(prior: Prior) -> Floats:
    """The midpoints of cells of equal width in the logarithm."""
    low, high = prior.bounds
    least, most = _LENGTH_RANGE
    edges = np.geomspace(max(low, min(least, high / 10)), min(high, max(most, 10 * low)), _LENGTHS + 1)
    return np.sqrt(edges[1:] * edges[:-1])


def _log_prior(prior: Prior, values: Floats) -> Floats:
    low, high = prior.bounds
    return np.where((low <= values) & (values <= high), prior.log_density(values), -np.inf)


def _wave_products(x: Floats, y: Floats, periods: Floats, order: int) -> tuple[Floats, Floats]:
    """For each period, the inner products of the waves with each other and with y.

    The waves are a constant, then the cosine and sine of each harmonic. A product of two is a sum of two others, so
    Fourier sums give them all.
    """
    harmonic = np.arange(order + 1).repeat(2)[1:]
    phase = np.tile(np.r_[1, np.tile([1, -1j], order)], (len(periods), 1))  # a wave is Re(phase · exp(i harmonic θ))
    # On an even grid, an overtone at the sampling rate looks like a slow drift, and would let a line pass as a cycle.
    if rate := _sampling_rate(x):
        cycles = harmonic / periods[:, None]
        drift = np.abs(cycles - rate * np.round(cycles / rate))
        phase *= (harmonic < 2) | (cycles < rate / 2) | (drift > 2 * FEWEST_CYCLES)
    chunks = np.array_split(periods, len(periods) * len(x) // _CACHED + 1)
    plain, with_y = np.concatenate([_fourier_sums(x, y, chunk, 2 * order) for chunk in chunks], axis=1)
    signed = np.concatenate([plain, plain[:, :0:-1].conj()], axis=1)  # a negative index is a negative harmonic
    above, below = signed[:, harmonic[:, None] + harmonic], signed[:, harmonic[:, None] - harmonic]
    gram = phase[:, :, None] * (phase[:, None] * above + phase[:, None].conj() * below) / 2
    return gram.real, (phase * with_y[:, harmonic]).real


def _fourier_sums(x: Floats, y: Floats, periods: Floats, order: int) -> NDArray[np.complex128]:
    """Σ exp(ikθ) and Σ y exp(ikθ) for k from 0 to `order`: shape (2, periods, order + 1)."""
    rotation = np.exp(2j * np.pi * x / periods[:, None])
    wave, weights = np.ones_like(rotation), y.astype(complex)
    sums = np.empty((2, len(periods), order + 1), complex)
    for k in range(order + 1):
        sums[0, :, k], sums[1, :, k] = wave.sum(axis=1), wave @ weights
        wave *= rotation
    return sums


def _sampling_rate(x: Floats) -> float:
    """Steps per unit of x if it lies on a grid, perhaps with gaps and as roughly as calendar months do; else 0."""
    gaps = np.diff(np.unique(x))
    steps = gaps / np.quantile(gaps, 0.25, method="lower")
    on_grid = np.mean(np.abs(steps - np.maximum(np.round(steps), 1)) < 0.15) > 0.9
    return float(np.round(steps).sum() / gaps.sum()) if on_grid else 0.0
