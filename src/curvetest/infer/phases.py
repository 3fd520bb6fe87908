"""Cycles that differ between groups: their model, the alternative to none, and their amplitudes and phases."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from curvetest.arrays import Floats
from curvetest.infer.alternative import Alternative
from curvetest.infer.gaps import against_common, for_each, vague
from curvetest.infer.modes import TESTED_SIZE, Shape
from curvetest.model.rows import Runs, run_starts
from curvetest.model.terms import LEVEL, Harmonics, Known, Term
from curvetest.solve.loop import under_null
from curvetest.solve.posterior import Posterior
from curvetest.solve.student import Joint, critical_value

COMMON_HARMONICS = 12
PHASES = 4 * COMMON_HARMONICS  # of a cycle, that are told apart
ROUGHEST_DECAY = 1.5  # the least power of its number by which a shared harmonic's variance falls: a sharp peak fits
ALLOWANCE = 4.0  # on the variance of the harmonics that the groups' times cannot show, over what the others suggest
# The prior that cycles differ as a sine does, as a sawtooth does, or in every harmonic alike; and that levels do.
CYCLE_GAPS = {np.inf: 0.75, 2.0: 0.17, 0.0: 0.08}
LEVEL_GAP = 0.3


def common_cycle(fits: Sequence[Posterior], cycle: Harmonics, noise_variance: Floats) -> tuple[Term, ...]:
    """What the groups share: a level, a drift, and a cycle whose harmonics fall off as their own first three do.

    Between groups that were measured at different times, a higher harmonic looks like a gap in a lower one.
    """
    noise_variance = np.minimum(noise_variance, _pure_error(fits, cycle))
    power, noise = np.mean([_harmonic_powers(own, cycle) for own in fits], axis=0)
    higher = np.maximum(
        power[:, 1:] - noise[:, 1:] * noise_variance[:, None], noise[:, 1:] * noise_variance[:, None] / 4
    )
    first = np.maximum(power[:, :1], higher.max(axis=1, keepdims=True))
    decay = np.maximum((np.log(first / higher) / np.log([2, 3])).min(axis=1, keepdims=True), ROUGHEST_DECAY)
    number = np.arange(1.0, COMMON_HARMONICS + 1).repeat(2)
    precision = np.where(number > 1, number**decay, 1e-3) * noise_variance[:, None] / first / ALLOWANCE
    shared = replace(cycle, size=len(number), prior=Known(precision[:, None] * np.eye(len(number))))
    return vague(LEVEL, noise_variance), vague(fits[0].model["drift"], noise_variance), shared


def _pure_error(fits: Sequence[Posterior], cycle: Harmonics) -> Floats:
    """The variance among rows at the same phase, which no shape of the cycle can swell. Infinite if there are none."""
    squares = dof = np.zeros(1)
    for own in fits:
        phase = np.rint(own.model.rows.inputs["x"] * cycle.frequency * PHASES) % PHASES
        order = np.argsort(phase, kind="stable")
        y, weight, runs = (
            own.working.y[:, order],
            own.cells.row_weight[:, order],
            Runs(run_starts(phase[order]), len(order)),
        )
        squares = squares + np.vecdot((y - runs.repeat(runs.mean(y, weight))) ** 2, weight)
        dof = dof + np.maximum(runs.sum(own.working.weight[:, order]) - 1, 0).sum(axis=1)
    least = np.maximum(fits[0].working.least, fits[0].gls.variances.rounding)[:, 0]
    return np.where(dof >= 1, np.maximum(squares / np.maximum(dof, 1), least), np.inf)


def _harmonic_powers(own: Posterior, cycle: Harmonics) -> Floats:
    """The mean square of the first three harmonics' coefficients, and what unit noise adds: (2, series, 3)."""
    columns, information = replace(cycle, size=6).columns(own.model.rows.cell_inputs), own.cells.information
    # Weighted by a count's precision, a sine would seem lopsided.
    share = own.cells.presence / own.cells.presence.sum(axis=1, keepdims=True)
    centred = own.cells.mean - np.vecdot(own.cells.mean, share)[:, None]
    sums = [(2 * share * centred @ columns) ** 2, 4 * share**2 / np.maximum(information, 1e-300) @ columns**2]
    return np.asarray(np.reshape(np.broadcast_arrays(*sums), (2, -1, 3, 2)).mean(axis=-1))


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
