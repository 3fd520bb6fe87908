"""Student-t distributions of one number, alone and in mixtures, and of a whole curve."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy import special

from curvetest.arrays import Floats


def upper_tail(t: Floats | float, dof: Floats | float) -> Floats:
    return np.asarray(special.stdtr(dof, -t))


def critical_value(tail: Floats | float, dof: Floats | float) -> Floats:
    return np.asarray(-special.stdtrit(dof, tail))


def log_sum(log_values: Floats) -> Floats:
    """Over the last axis. SciPy's logsumexp costs more in its checks than these small sums do."""
    top = log_values.max(axis=-1)
    return np.asarray(top + np.log(np.einsum("...i->...", _relative(log_values, top[..., None]))))


def normalised(log_values: Floats) -> Floats:
    """Over the last axis."""
    mass = _relative(log_values, log_values.max(axis=-1, keepdims=True))
    mass *= 1 / mass.sum(axis=-1, keepdims=True)
    return mass


def _relative(log_values: Floats, top: Floats) -> Floats:
    """Never zero, nor so small that sums of products become subnormal and slow."""
    mass = log_values - top
    return np.asarray(np.exp(np.maximum(mass, -300, out=mass), out=mass))


@dataclass(frozen=True)
class Mixture:
    """A mixture of Student-t distributions per series. Each array has shape (series, components)."""

    weight: Floats
    centre: Floats
    scale: Floats
    dof: Floats

    def below(self, value: Floats | float, least_weight: float = 1e-300) -> Floats:
        """The probability of lying below `value`, accurate however small, from the components of that weight."""
        distance, kept = (self.centre - np.reshape(value, (-1, 1))) / self.scale, self.weight > least_weight
        tails = np.zeros(distance.shape)
        tails[kept] = upper_tail(distance[kept], self.dof[kept])
        return np.asarray(np.vecdot(self.weight, tails))

    def times(self, factor: Floats | float) -> "Mixture":
        factor = np.reshape(factor, (-1, 1))
        return Mixture(self.weight, self.centre * factor, self.scale * np.abs(factor), self.dof)

    @property
    def mean(self) -> Floats:
        return np.asarray(np.vecdot(self.weight, self.centre))

    @property
    def sd(self) -> Floats:
        """The scale of the one Student-t that matches the mixture."""
        return np.asarray(np.sqrt(np.vecdot(self.weight, self.scale**2 + (self.centre - self.mean[:, None]) ** 2)))

    @property
    def typical_dof(self) -> Floats:
        return np.asarray(1 / (self.weight / self.dof).sum(axis=1))

    def interval(self, alpha: float) -> Floats:
        """Mean, low and high, (series, 3)."""
        return np.column_stack([self.mean, self._quantile(alpha / 2), -self.times(-1)._quantile(alpha / 2)])

    def _quantile(self, tail: float) -> Floats:
        """Newton's method on the log of the distribution function, kept inside a bracket by bisection."""
        kept = self.weight > 1e-4 * tail
        series = np.nonzero(kept)[0]
        weight, centre, scale, dof = (part[kept] for part in (self.weight, self.centre, self.scale, self.dof))
        own, starts = centre - scale * critical_value(tail, dof), np.flatnonzero(np.diff(series, prepend=-1))
        low, high = np.minimum.reduceat(own, starts), np.maximum.reduceat(own, starts)
        value = np.clip(np.add.reduceat(weight * own, starts), low, high)
        peak = weight / scale * np.exp(-special.betaln(dof / 2, 0.5)) / np.sqrt(dof)
        moving = high > low
        while moving.any():
            t = (value[series] - centre) / scale
            below = np.add.reduceat(weight * special.stdtr(dof, t), starts) + 1e-300
            density = np.add.reduceat(peak * np.exp(-(dof + 1) / 2 * np.log1p(t * t / dof)), starts) + 1e-300
            low, high = np.where(below < tail, value, low), np.where(below < tail, high, value)
            newton = value - np.log(below / tail) * below / density
            inside = (newton >= low) & (newton <= high)
            moved = np.where(moving, np.where(inside, newton, (low + high) / 2), value)
            moving &= (np.abs(np.log(below / tail)) > np.where(inside, 1e-2, 1e-6)) & (moved != value)
            value = moved
        return np.asarray(value)


@dataclass(frozen=True)
class Joint:
    """A multivariate Student-t: the centre (p,), the scale matrix (p, p) and the degrees of freedom."""

    centre: Floats
    covariance: Floats
    dof: float

    def mapped(self, matrix: Floats) -> "Joint":
        return Joint(matrix @ self.centre, matrix @ self.covariance @ matrix.T, self.dof)

    @property
    def scale(self) -> Floats:
        return np.sqrt(np.maximum(np.diag(self.covariance), 1e-280))

    def intervals(self, alpha: float) -> Floats:
        """Centre, low and high of each entry on its own, (p, 3)."""
        return self.limits(float(critical_value(alpha / 2, self.dof)))

    def limits(self, scales: float) -> Floats:
        return np.asarray(self.centre[:, None] + np.outer(self.scale, [0, -scales, scales]))

    def draws(self, count: int, seed: int) -> Floats:
        """Shape (count, p). Mirrored pairs and a symmetric root keep the draws in step with a change of units."""
        values, vectors = np.linalg.eigh(self.covariance)
        root = (vectors * np.sqrt(np.maximum(values - 1e-12 * values[-1], 0))) @ vectors.T
        deviations = _normal((count + 1) // 2, len(values), seed) @ root
        # The scale takes evenly spread quantiles in turn. They are smooth in dof, where a sampler would jump.
        scales = min(len(deviations), count // 16 + 8)
        chi_square = 2 * special.gammaincinv(self.dof / 2, (np.arange(scales) + 0.5) / scales)
        deviations *= np.resize(np.sqrt(self.dof / chi_square), len(deviations))[:, None]
        return np.asarray(self.centre + np.concatenate([deviations, -deviations])[:count])


@lru_cache(1)
def _normal(count: int, size: int, seed: int) -> Floats:
    return np.random.default_rng(seed).standard_normal((count, size))
