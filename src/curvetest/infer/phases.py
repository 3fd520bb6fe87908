"""Cycles that differ between groups: their model, the alternative to none, and their amplitudes and phases."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from curvetest.arrays import Floats
from curvetest.infer.alternative import Alternative
from curvetest.infer.gaps import against_common, for_each, vague
from curvetest.infer.score import TESTED_SIZE, Shape
from curvetest.model.terms import LEVEL, Harmonics, Known, Term
from curvetest.solve.loop import under_null
from curvetest.solve.posterior import Posterior
from curvetest.solve.student import Joint, critical_value

COMMON_HARMONICS = 12
COMMON_DECAY = 1.5  # the power of its number by which a shared harmonic's prior variance falls: a sharp peak fits
# The prior that cycles differ as a sine does, as a sawtooth does, or in every harmonic alike; and that levels do.
CYCLE_GAPS = {np.inf: 0.75, 2.0: 0.17, 0.0: 0.08}
LEVEL_GAP = 0.3


def common_cycle(drift: Term, cycle: Harmonics, y: Floats, noise_variance: Floats) -> tuple[Term, ...]:
    """What the groups share: a level, a drift, and a cycle in which every harmonic may be as large as y allows."""
    number = np.arange(1.0, COMMON_HARMONICS + 1).repeat(2)
    precision = np.where(number > 1, number**COMMON_DECAY, 1e-3) * (noise_variance / np.nanvar(y, axis=1) / 2)[:, None]
    shared = replace(cycle, size=len(number), prior=Known(precision[:, None] * np.eye(len(number))))
    return vague(LEVEL, noise_variance), vague(drift, noise_variance), shared


def any_cycle_gap(posterior: Posterior, free_levels: bool) -> Alternative:
    tested, contrasts = ("offset", "gap")[free_levels:], posterior.model["offset"].size
    number = np.arange(1.0, posterior.model["gap"].size // contrasts // 2 + 1).repeat(2)
    roots = [np.diag(number ** (-decay / 2))[None, :, : 2 if np.isinf(decay) else None] for decay in CYCLE_GAPS]
    skipped = 0 if free_levels else contrasts
    shapes = [
        Shape(for_each(root, contrasts, skipped), prior) for root, prior in zip(roots, CYCLE_GAPS.values(), strict=True)
    ]
    shapes[1:] = [replace(shape, simple=False) for shape in shapes[1:]]
    if not free_levels:
        level = np.eye(shapes[0].root.shape[1])[None, :, :contrasts]
        both = np.concatenate([level, shapes[0].root], axis=2)
        shapes = [Shape(both, LEVEL_GAP, TESTED_SIZE**2), *shapes, Shape(level, LEVEL_GAP)]
    null = under_null(posterior, *tested)
    return Alternative(null, tested[0], shapes, against_common(null, *tested)[1])


@dataclass(frozen=True)
class CyclePair:
    """The cosine and sine of one sinusoid, and then of another."""

    coefficients: Joint

    def amplitude_ratio(self, alpha: float) -> Floats:
        """First over second, (series, 3), by Fieller's theorem. It has no bound if the second may be flat."""
        (first, second), covariance = self._polar.centre[:, :2].T, self._polar.covariance
        reach = critical_value(alpha / 2, self._polar.dof) ** 2
        a, c = second**2 - reach * covariance[:, 1, 1], first**2 - reach * covariance[:, 0, 0]
        b = first * second - reach * covariance[:, 0, 1]
        root = np.sqrt(np.maximum(b**2 - a * c, 0))
        low = np.maximum(c, 0) / np.maximum(b + root, 1e-150)
        return np.column_stack([first / second, low, np.where(a > 0, (b + root) / np.maximum(a, 1e-150), np.inf)])

    def phase_shift(self, alpha: float) -> Floats:
        """In cycles, (series, 3): how much later the first peaks. If either may be flat, any shift is possible."""
        first, second = np.ascontiguousarray(self.coefficients.centre).view(complex).T
        amplitudes = self._polar.centre[:, :2]
        across = self._polar.mapped(np.hstack([0 * amplitudes, [1, -1] / amplitudes])[:, None])
        sine = across.scale[:, 0] * critical_value(alpha / 2, across.dof)
        reach = np.where(sine < 1, np.arcsin(np.minimum(sine, 1)), np.pi)
        return np.asarray((np.angle(first * second.conj())[:, None] + np.outer(reach, [0, -1, 1])) / (2 * np.pi))

    @cached_property
    def _polar(self) -> Joint:
        """Along each one's own direction, which gives the amplitudes, and then across it."""
        pairs = self.coefficients.centre.reshape(-1, 2, 2) + np.array([1e-100, 0])
        along = pairs / np.linalg.norm(pairs, axis=-1, keepdims=True)
        axes = np.zeros((len(pairs), 4, 4))
        for index in range(2):
            own = slice(2 * index, 2 * index + 2)
            axes[:, index, own], axes[:, 2 + index, own] = along[:, index], along[:, index, ::-1] * [-1, 1]
        polar = self.coefficients.mapped(axes)
        return replace(polar, centre=np.maximum(polar.centre, 1e-100))
