"""Student-t distributions of one number, alone and in mixtures, and of a whole curve."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from scipy import special

from curvetest.arrays import Floats, Ints

RUNGS = 64  # of a table over 1 / sqrt(dof), in which the logarithm of a chi-square quantile is nearly straight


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
            inside = (newton > low) & (newton < high)  # strictly, or several modes can trap it between two points
            moved = np.where(moving, np.where(inside, newton, (low + high) / 2), value)
            moving &= (np.abs(np.log(below / tail)) > np.where(inside, 1e-2, 1e-6)) & (moved != value)
            value = moved
        return np.asarray(value)


@dataclass(frozen=True)
class Joint:
    """A multivariate Student-t per series: the centre (series, p), the scale matrix (series, p, p) and the dof."""

    centre: Floats
    covariance: Floats
    dof: Floats

    def mapped(self, matrix: Floats) -> "Joint":
        """`matrix` is (k, p), or (series, k, p)."""
        return Joint(np.matvec(matrix, self.centre), matrix @ self.covariance @ matrix.mT, self.dof)

    def times(self, factor: Floats) -> "Joint":
        return Joint(self.centre * factor[:, None], self.covariance * factor[:, None, None] ** 2, self.dof)

    def series(self, chosen: Ints | slice) -> "Joint":
        return Joint(self.centre[chosen], self.covariance[chosen], self.dof[chosen])

    @cached_property
    def scale(self) -> Floats:
        return np.sqrt(np.maximum(np.diagonal(self.covariance, axis1=1, axis2=2), 1e-280))

    def intervals(self, alpha: float) -> Floats:
        """Centre, low and high of each entry on its own, (series, p, 3)."""
        return self.limits(critical_value(alpha / 2, self.dof))

    def limits(self, scales: Floats) -> Floats:
        return np.asarray(self.centre[..., None] + (self.scale * scales[:, None])[..., None] * [0, -1, 1])

    def deviations(self, count: int, seed: int) -> Floats:
        """Draws less the centre, (series, p, count).

        Mirrored pairs and a symmetric root keep them in step with a change of units.
        """
        values, vectors = np.linalg.eigh(self.covariance)
        root = (vectors * np.sqrt(np.maximum(values - 1e-12 * values[:, -1:], 0))[:, None]) @ vectors.mT
        half, size = (count + 1) // 2, values.shape[1]
        drawn = (root.reshape(-1, size) @ _normal(half, size, seed).T).reshape(-1, size, half)
        # The scale takes evenly spread quantiles in turn. They are smooth in dof, where a sampler would jump.
        scales = min(half, count // 16 + 8)
        drawn *= _student_scales(self.dof, scales)[:, None, np.arange(half) % scales]
        return np.concatenate([drawn, -drawn], axis=2)[..., :count]


def _student_scales(dof: Floats, count: int) -> Floats:
    """Evenly spread quantiles of sqrt(dof / chi-square), (series, count), interpolated between rungs of dof."""
    place = RUNGS / np.sqrt(dof)
    rung = np.maximum(place.astype(int), 1)
    rungs, which = np.unique(rung, return_inverse=True)
    below, above = (np.array([_log_scales(index, count) for index in (rungs + up).tolist()])[which] for up in (0, 1))
    return np.asarray(np.exp(below + (place - rung)[:, None] * (above - below)))


@lru_cache(4 * RUNGS)
def _log_scales(rung: int, count: int) -> Floats:
    half = (RUNGS / rung) ** 2 / 2
    return np.asarray(np.log(half / special.gammaincinv(half, (np.arange(count) + 0.5) / count)) / 2)


@lru_cache(1)
def _normal(count: int, size: int, seed: int) -> Floats:
    return np.random.default_rng(seed).standard_normal((count, size))
