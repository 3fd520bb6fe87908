"""A cycle whose timing drifts: its phase in each stretch of the record, as a line plus a random walk plus noise."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from curvetest.arrays import Floats
from curvetest.infer.stretches import Stretches
from curvetest.solve.cholesky import inverse_root
from curvetest.solve.student import normalised

FEWEST_BLOCKS, MOST_BLOCKS = 6, 32
CLEAR_PHASE = 8.0  # the squared score of a block that keeps its phase from slipping by a whole cycle
STEADY = 0.8  # the prior that the timing does not drift
# The variance of a step of the walk over that of a block's phase, and the correlation of successive steps.
WALKS, PERSISTENCE = 3.0 ** np.arange(-2, 7), (0.0, 0.5, 0.8)


@dataclass(frozen=True)
class Wander:
    """Per series: the `chance` that the timing drifts, and if so what the mean frequency has over the fitted one, the
    `error` and `dof` of that, and the `phase` that is left, in cycles at even knots. A steady cycle's phases scatter
    by the factor `misfit` more than the noise explains."""

    chance: Floats
    offset: Floats
    error: Floats
    dof: Floats
    phase: Floats
    misfit: Floats

    @classmethod
    def of(cls, stretches: Stretches) -> "Wander":
        phase, variance, blocks = _phases(stretches)
        seen = variance < 1
        count = seen.sum(axis=1)
        typical = np.maximum(count, 1) / (1 / variance).sum(axis=1)
        walks, log_prior = _walks()
        noise = np.eye(MOST_BLOCKS) * (variance / typical[:, None])[:, None, None]
        root = inverse_root(walks + noise, np.zeros(1))
        time = (np.arange(MOST_BLOCKS) + 0.5) / blocks[:, None] - 0.5
        white = root @ np.stack([np.ones(time.shape), time, phase], axis=-1)[:, None]
        # Restricted likelihood, with the noise at least that of the cycle's own fit, and seldom much more.
        inner = inverse_root(white[..., :2].mT @ white[..., :2], np.full(1, 1e-12))
        line = np.vecmat(np.matvec(inner, np.vecmat(white[..., 2], white[..., :2])), inner)
        residual, dof = white[..., 2] - np.matvec(white[..., :2], line), np.maximum(count - 2, 1)[:, None]
        squares = np.vecdot(residual, residual)
        scale = np.maximum(squares / dof, typical[:, None])
        log_det = sum(np.log(np.diagonal(own, axis1=-2, axis2=-1)).sum(axis=-1) for own in (root, inner))
        mass = log_prior + log_det - (dof * np.log(scale) + squares / scale) / 2 - np.log(scale)
        weight, enough = normalised(mass[:, 1:]), count >= FEWEST_BLOCKS

        offset = np.vecdot(weight, line[:, 1:, 1])
        spread = (scale * inner[..., 1, 1] ** 2 + (line[..., 1] - offset[:, None]) ** 2)[:, 1:]
        walked = np.matvec(walks, np.vecmat(residual, root)) + line[..., :1] + line[..., 1:] * time[:, None]
        left, knots = np.vecmat(weight, walked[:, 1:]) - offset[:, None] * time, np.linspace(-0.5, 0.5, 4 * MOST_BLOCKS)
        at_knots = [np.interp(knots, at[:last], own[:last]) for at, own, last in zip(time, left, blocks, strict=True)]
        return cls(
            (1 - normalised(mass)[:, 0]) * enough,
            offset,
            np.sqrt(np.vecdot(weight, spread)),
            dof[:, 0],
            np.array(at_knots),
            np.where(enough, scale[:, 0] / typical, 1),
        )


def _phases(stretches: Stretches) -> tuple[Floats, Floats, Floats]:
    """By block, how many cycles the strongest harmonic is ahead, and the variance of that; and the blocks' number."""
    series = np.arange(len(stretches.residual))
    strongest = (np.abs(stretches.coefficients) ** 2 * (np.abs(stretches.columns) ** 2).sum(axis=1)).argmax(axis=1)
    column = stretches.columns[series % len(stretches.columns), :, strongest]
    mean = stretches.coefficients[series, strongest][:, None] + 1e-150

    def by_block(blocks: Floats) -> tuple[Floats, Floats]:
        score, information = (own[:, :-1] for own in stretches.scores(column, *stretches.places(blocks)))
        own = (information > 1e-6 * information.max(axis=1, keepdims=True)) * information / 2
        explained = (np.abs(score) ** 2 * (own > 0) / information * 2).sum(axis=1)
        left = np.maximum(stretches.dof - 2 * (own > 0).sum(axis=1), 0)
        variance = (np.maximum(stretches.squares - explained, 0) + 4 * stretches.squares / stretches.dof) / (left + 4)
        return (mean + 2 * score / information) / mean, own * np.abs(mean) ** 2 / variance[:, None]

    blocks = np.clip(np.minimum(stretches.frequency, stretches.dof / 4), 1, MOST_BLOCKS).astype(int)
    ratio, information = by_block(blocks)
    power = np.vecdot(np.abs(ratio) ** 2, information) - 2 * (information > 0).sum(axis=1)
    blocks = np.clip(power / CLEAR_PHASE, 1, blocks).astype(int)
    ratio, information = by_block(blocks)
    squared = np.maximum(np.abs(ratio) ** 2 * information - 1, 0)
    # A block that shows no phase takes the last one's, so that the unwrapping passes over it.
    last = np.maximum.accumulate(np.where(squared > 1, np.arange(ratio.shape[1]), 0), axis=1)
    turn = 2 * np.pi * (1 + strongest[:, None])
    phase = -np.unwrap(np.angle(np.take_along_axis(ratio, last, axis=1))) / turn
    variance = np.where(squared > 1, 1 / np.maximum(squared, 1) / turn**2, 1e6)
    beyond = [(0, 0), (0, MOST_BLOCKS - phase.shape[1])]
    return np.pad(phase, beyond), np.pad(variance, beyond, constant_values=1e6), blocks


@cache
def _walks() -> tuple[Floats, Floats]:
    """The covariances of the blocks' phases, the first being none, and their log priors."""
    lag = np.abs(np.subtract.outer(*[np.arange(MOST_BLOCKS)] * 2))
    walks = [size * (own**lag).cumsum(axis=0).cumsum(axis=1) for own in PERSISTENCE for size in WALKS]
    return np.array([0 * walks[0], *walks]), np.log([STEADY, *[(1 - STEADY) / len(walks)] * len(walks)])
