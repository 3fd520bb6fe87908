"""A cycle whose timing drifts: its phase in each stretch of the record, as a line plus a random walk plus noise."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from curvetest.arrays import Floats
from curvetest.infer.stretches import Stretches
from curvetest.solve.cholesky import inverse_root
from curvetest.solve.student import normalised

FEWEST_BLOCKS, MOST_BLOCKS = 6, 32  # whose phases are modelled
FINEST_BLOCKS = 1024  # along which they are followed
CLEAR_PHASE = 8.0  # the squared score of a block that keeps its phase from slipping by a whole cycle
IN_STEP = 0.9  # the share of its power that a cycle keeps in blocks that are short enough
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
        followed = [_phases(stretches.series(np.array([index]))) for index in range(len(stretches.residual))]
        phase, variance, blocks = map(np.array, zip(*(_coarsened(*own) for own in followed), strict=True))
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
        left, knots = (
            np.vecmat(weight, walked[:, 1:]) - offset[:, None] * time,
            np.linspace(-0.5, 0.5, 2 * FINEST_BLOCKS),
        )
        at_knots = [np.interp(knots, at[:last], own[:last]) for at, own, last in zip(time, left, blocks, strict=True)]
        for index, (fine, _) in enumerate(followed):
            if len(fine) > MOST_BLOCKS:  # it loses step within a block of the model
                at_knots[index] = (
                    np.interp(knots, (np.arange(len(fine)) + 0.5) / len(fine) - 0.5, fine) - offset[index] * knots
                )
        return cls(
            (1 - normalised(mass)[:, 0]) * enough,
            offset,
            np.sqrt(np.vecdot(weight, spread)),
            dof[:, 0],
            np.array(at_knots),
            np.where(enough, scale[:, 0] / typical, 1),
        )


def _finest(stretches: Stretches) -> int:
    return int(np.clip(min(stretches.frequency[0], stretches.dof[0] / 4), 1, FINEST_BLOCKS))


def _phases(stretches: Stretches) -> tuple[Floats, Floats]:
    """For one series, how many cycles the strongest harmonic is ahead in each block, and the variance of that.

    The blocks are as long as the cycle keeps step in them, and no shorter than shows its phase.
    """
    strongest = stretches.strongest

    def power(harmonic: int, blocks: int) -> float:
        ratio, information = stretches.by_block(harmonic, blocks)
        return float(np.abs(ratio) ** 2 @ information - 2 * (information > 0).sum())

    finest = _finest(stretches)
    whole, strongest = max((power(own, finest), own) for own in {0, strongest})
    most = int(np.clip(whole / CLEAR_PHASE, 1, finest))
    blocks = min(most, MOST_BLOCKS)
    while blocks < most and power(strongest, blocks) < IN_STEP * whole:
        blocks = min(2 * blocks, most)
    ratio, information = stretches.by_block(strongest, blocks)
    squared, turn = np.abs(ratio) ** 2 * information - 1, 2 * np.pi * (1 + strongest)
    if not (shown := np.flatnonzero(squared > 1)).size:
        return np.zeros(1), np.full(1, np.inf)
    phase = np.interp(np.arange(blocks), shown, -np.unwrap(np.angle(ratio[shown])) / turn)
    return phase, np.where(squared > 1, 1 / np.maximum(squared, 1) / turn**2, np.inf)


def _coarsened(phase: Floats, variance: Floats) -> tuple[Floats, Floats, int]:
    """To `MOST_BLOCKS` places, of which so many are used."""
    blocks = min(len(phase), MOST_BLOCKS)
    block = np.arange(len(phase)) * blocks // len(phase)
    centres = (np.arange(MOST_BLOCKS) + 0.5) * len(phase) / blocks - 0.5
    information = np.bincount(block, 1 / variance, MOST_BLOCKS) / np.maximum(np.bincount(block, None, MOST_BLOCKS), 1)
    return np.interp(centres, np.arange(len(phase)), phase), 1 / (information + 1e-6), blocks


@cache
def _walks() -> tuple[Floats, Floats]:
    """The covariances of the blocks' phases, the first being none, and their log priors."""
    lag = np.abs(np.subtract.outer(*[np.arange(MOST_BLOCKS)] * 2))
    walks = [size * (own**lag).cumsum(axis=0).cumsum(axis=1) for own in PERSISTENCE for size in WALKS]
    return np.array([0 * walks[0], *walks]), np.log([STEADY, *[(1 - STEADY) / len(walks)] * len(walks)])
