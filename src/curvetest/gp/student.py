"""Student-t distributions of one number, alone and in mixtures, and of a whole curve."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from curvetest.arrays import Floats

# Doubt about a variance is worth 2 / (the variance of its log) degrees of freedom. A grid of noise models is bounded,
# so its tail is far lighter than a Student's, and counting this share of the doubt keeps the tests at their level.
DOUBT_SHARE = 0.25
# Below `FAR_OUT`, no tail is taken for less than this multiple of its average over the noise models.
CAUTION, FAR_OUT = 1.5, 0.05


def doubtful_dof(dof: float, doubt: Floats | float) -> Floats:
    return np.asarray(1 / (1 / dof + DOUBT_SHARE * doubt / 2))


def cautious_tail(tail: Floats, under_each: Floats, wary: Floats) -> Floats:
    """Far out, a tail is set by the unlikely noise model that would explain the data away."""
    return np.asarray(np.maximum(tail, 1 / (1 / np.maximum(CAUTION * (wary @ under_each), 1e-300) + 1 / FAR_OUT)))


def normal_score(t: Floats, dof: Floats | float) -> Floats:
    """The normal deviate with the same tail as `t`. Hill's (1970) series holds in the far tail and is much faster
    than the exact function, which serves for few degrees of freedom."""
    t, dofs = np.broadcast_arrays(np.clip(t, -1e100, 1e100), np.minimum(dof, 1e9))
    half = np.maximum(dofs, 1.0) - 0.5
    square = half * np.log1p(t * t / dofs)
    score: Floats = np.copysign(np.sqrt(square) * (1 + (square + 3) / (48 * half * half)), t)
    if (few := dofs < 8).any():
        tail = np.maximum(special.stdtr(dofs[few], -np.abs(t[few])), 1e-300)
        score[few] = np.copysign(special.ndtri(tail), t[few])
    return score


def upper_tail(t: Floats, dof: Floats | float) -> Floats:
    return np.asarray(special.ndtr(-normal_score(t, dof)))


def critical_value(tail: Floats | float, dof: Floats | float) -> Floats:
    return np.asarray(-special.stdtrit(np.minimum(dof, 1e9), tail))


@dataclass(frozen=True)
class Mixture:
    """A mixture of Student-t distributions per series. Each array has shape (series, components)."""

    weight: Floats
    centre: Floats
    scale: Floats
    dof: Floats

    def below(self, value: Floats | float) -> Floats:
        """The probability of lying below `value`, accurate however small."""
        distance = (self.centre - np.reshape(value, (-1, 1))) / self.scale
        return np.asarray((self.weight * upper_tail(distance, self.dof)).sum(axis=1))

    def __neg__(self) -> "Mixture":
        return Mixture(self.weight, -self.centre, self.scale, self.dof)

    @property
    def mean(self) -> Floats:
        return np.asarray((self.weight * self.centre).sum(axis=1))

    @property
    def spread(self) -> Floats:
        """The scale of the one Student-t that matches the mixture."""
        return np.asarray(np.sqrt(np.vecdot(self.weight, self.scale**2 + (self.centre - self.mean[:, None]) ** 2)))

    @property
    def typical_dof(self) -> Floats:
        return np.asarray(1 / (self.weight / self.dof).sum(axis=1))

    def interval(self, alpha: float) -> Floats:
        """Mean, low and high, (series, 3)."""
        return np.column_stack([self.mean, self._lower(alpha / 2), -(-self)._lower(alpha / 2)])

    def _lower(self, tail: float) -> Floats:
        """Secant steps on the probit of the distribution function, which is nearly a straight line."""
        target = special.ndtri(tail)
        before, gap_before = self.mean, np.full(len(self.weight), -target)
        value = before + target * self.spread
        for _ in range(6):
            gap = special.ndtri(np.clip(self.below(value), 1e-300, 1 - 1e-16)) - target
            moving = np.abs(gap - gap_before) > 1e-11
            step = np.where(moving, gap * (value - before) / np.where(moving, gap - gap_before, 1), 0)
            before, gap_before, value = value, gap, np.minimum(value - step, (value + self.mean) / 2)
        return np.asarray(value)


@dataclass(frozen=True)
class Joint:
    """A multivariate Student-t: the centre (p,), the scale matrix (p, p) and the degrees of freedom."""

    centre: Floats
    covariance: Floats
    dof: float

    def mapped(self, matrix: Floats) -> "Joint":
        return Joint(matrix @ self.centre, matrix @ self.covariance @ matrix.T, self.dof)

    def __sub__(self, other: "Joint") -> "Joint":
        """The difference of independent vectors, with Welch's degrees of freedom."""
        sizes = np.array([np.trace(self.covariance), np.trace(other.covariance)])
        dof = 1 / ((sizes / sizes.sum()) ** 2 @ [1 / self.dof, 1 / other.dof] + 1e-9)
        return Joint(self.centre - other.centre, self.covariance + other.covariance, float(dof))

    @property
    def scale(self) -> Floats:
        return np.sqrt(np.maximum(np.diag(self.covariance), 1e-280))

    def intervals(self, alpha: float) -> Floats:
        """Centre, low and high of each entry on its own, (p, 3)."""
        return self._limits(float(critical_value(alpha / 2, self.dof)))

    def band(self, alpha: float) -> Floats:
        """Centre, low and high, (p, 3), holding for all the entries at once when they trace a curve."""
        levels = critical_value(alpha / 2 * np.geomspace(1, 1e-4, 12), self.dof)
        return self._limits(float(np.interp(-np.log(alpha), -np.log(self.excursion(levels)), levels)))

    def excursion(self, level: Floats) -> Floats:
        """The chance that the curve strays anywhere by more than `level` scales: Hotelling's tube formula."""
        scale = self.scale
        length = np.arccos(np.clip(np.diag(self.covariance, 1) / (scale[1:] * scale[:-1]), -1, 1)).sum()
        dof = min(self.dof, 1e9)
        crossings = length / np.pi * np.exp(-dof / 2 * np.log1p(level**2 / dof))
        return np.asarray(np.maximum(2 * upper_tail(level, dof) + crossings, 1e-300))

    def draws(self, count: int, seed: int) -> Floats:
        """Shape (count, p). Mirrored pairs and a symmetric root keep the draws in step with a change of units."""
        rng = np.random.default_rng(seed)
        half = (count + 1) // 2
        values, vectors = np.linalg.eigh(self.covariance)
        root = (vectors * np.sqrt(np.maximum(values - 1e-12 * values[-1], 0))) @ vectors.T
        deviations = rng.standard_normal((half, len(values))) @ root
        dof = min(self.dof, 1e9)
        # Wilson and Hilferty's chi-square is smooth in dof, where a rejection sampler would jump.
        cube_root = 1 - 2 / (9 * dof) + rng.standard_normal((half, 1)) * np.sqrt(2 / (9 * dof))
        deviations *= np.maximum(cube_root, 0.05) ** -1.5
        return np.asarray(self.centre + np.concatenate([deviations, -deviations])[:count])

    def _limits(self, level: float) -> Floats:
        return np.asarray(self.centre[:, None] + np.outer(self.scale, [0, -level, level]))
