"""The grids of noise models that the questions average over, with their priors."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, lru_cache

import numpy as np

from curvetest.arrays import Floats
from curvetest.gp.rows import MOST_BINS, Rows
from curvetest.gp.spacing import Spacing

# Lag-one correlations, spaced so that neighbours differ about equally in their effect on a slow signal.
CORRELATIONS = (0.2, 0.35, 0.5, 0.62, 0.73, 0.82)
READING_MEMORIES = (0.9, 1.7, 3.3, 7.0)  # in readings, where x is uneven
ECHO = 0.55  # of the last innovation, in noise that is smoother than AR(1)
WHITE_SHARES = (0.15, 0.45, 0.8)  # of the variance, where independent noise lies on top of a memory
RUNNING_MEANS = (2, 3, 4, 5, 7, 12)  # the widths with which people smooth their data
# Noise that has passed through two first-order filters, which is smoother than AR(1): the decay of each.
TWO_MEMORIES = (*((decay, decay) for decay in (0.3, 0.45, 0.6, 0.75, 0.87)), (0.75, 0.35), (0.9, 0.45), (0.98, 0.6))
# With replicates at this few levels, the design is an experiment, not a record, and its noise is independent.
FEW_LEVELS = 12
LONG_RECORD = 85  # positions; one curve with fewer is poor evidence that its noise is independent
# The prior of each kind of noise. The more a question's signal resembles correlated noise, the less independence can
# be assumed: a free curve absorbs slow noise itself, while a few cycles are the easiest thing for it to mimic.
CURVE_PRIOR = {"white": 0.85, "AR": 0.11, "AR and white": 0.02, "smooth": 0.03}
TREND_PRIOR = {"white": 0.62, "AR": 0.35, "AR and white": 0.03}
CYCLE_PRIOR = {"white": 0.4, "AR": 0.39, "AR and white": 0.12, "smooth": 0.045, "averaged": 0.025, "alternating": 0.02}
STATED_PRIOR = 0.5  # that given errors, or the variance of counts, are the whole of the noise


@dataclass(frozen=True)
class Noise:
    """A stationary covariance: `lasting * exp(-lag / memory)` plus `local[lag]`, with lags in steps.

    `local[0]` is each row's own noise, which replicates do not share. `alternating` flips the sign at odd lags.
    With `stated` the variance is known; otherwise it is integrated out. With `by_reading`, a step is one from each
    distinct x to the next, however far apart they are.
    """

    prior: float
    memory: float = 0.0
    lasting: float = 0.0
    local: tuple[float, ...] = (1.0,)
    alternating: bool = False
    wandering: bool = False
    stated: bool = False
    by_reading: bool = False


@dataclass(frozen=True)
class NoiseGrid:
    """Noise models on one clock: real time with a `spacing`, else one step from each distinct x to the next."""

    models: tuple[Noise, ...]
    spacing: Spacing | None = None

    def __len__(self) -> int:
        return len(self.models)

    def take(self, chosen: Sequence[int]) -> "NoiseGrid":
        return NoiseGrid(tuple(self.models[index] for index in chosen), self.spacing)

    @property
    def log_prior(self) -> Floats:
        return np.log([model.prior for model in self.models])

    @property
    def independent(self) -> bool:
        return not any(model.lasting for model in self.models)

    def wary(self, log_mass: Floats) -> Floats:
        """The models' posterior weights if the prior is only half believed, since it may be wrong about these data."""
        weight = np.exp((tempered := log_mass - self.log_prior / 2) - tempered.max())
        return np.asarray(weight / weight.sum())

    def doubting_white(self, odds: float) -> "NoiseGrid":
        """With the prior odds of the first model, independent noise, multiplied by `odds`."""
        return replace(self, models=(replace(self.models[0], prior=self.models[0].prior * odds), *self.models[1:]))

    def allowing_stated(self, stated: bool) -> "NoiseGrid":
        """With one more model, in which the stated errors are all there is."""
        if not stated:
            return self
        exact = Noise(STATED_PRIOR / (1 - STATED_PRIOR) * self.models[0].prior, stated=True)
        return replace(self, models=(exact, *self.models))


WHITE = NoiseGrid((Noise(1.0),))


def noise_for(*groups: Rows) -> NoiseGrid:
    """One grid of noise models that suits all these rows."""
    visits = int(np.median([rows.visits for rows in groups]))
    levels, count = (sum(map(len, arrays)) for arrays in zip(*((r.level_starts, r.x) for r in groups), strict=True))
    replicated = count > 1.5 * levels or (levels == count and all(rows.tallied for rows in groups))
    if visits <= FEW_LEVELS and replicated and all(rows.unit is None for rows in groups):
        return WHITE
    return curve_noise(min(visits, MOST_BINS), levels < count and any(rows.unit is not None for rows in groups))


@cache
def curve_noise(visits: int, tied: bool) -> NoiseGrid:
    """For a free curve. Memory beyond a twelfth of the record, or an eighth of a short one, counts as curve."""
    longest = max(visits / 12, min(visits / 8, 2.9), 1.5)
    memories = [memory for memory in (0.65, 1.1, 1.7, 2.8, 4.5, 8.0, 15.0) if memory <= longest]
    noisy = [(memory, share) for memory in (3.0, 8.0) if memory <= longest for share in (0.3, 0.65)]
    smoothed = [memory for memory in (0.8, 2.2, 5.0) if memory <= longest and not tied]
    return NoiseGrid(
        (
            Noise(CURVE_PRIOR["white"]),
            *_autoregressive(CURVE_PRIOR["AR"], memories, tied),
            *_with_white(CURVE_PRIOR["AR and white"], noisy),
            *_with_white(CURVE_PRIOR["smooth"], [(memory, _smoothing_share(memory)) for memory in smoothed]),
        )
    )


@lru_cache(64)
def trend_noise(spacing: Spacing) -> NoiseGrid:
    """Stationary models, whose memory is at most a fifth of the record, and then the wandering ones."""
    longest = max(spacing.steps / 5, 3.0)
    stationary = (
        Noise(TREND_PRIOR["white"]),
        *_on_either_clock(TREND_PRIOR["AR"], _memories(longest), spacing),
        *_with_white(TREND_PRIOR["AR and white"], _noisy_memories(longest, spacing)),
    )
    # A walk is a memory far longer than the record. Its total variance runs from barely visible to all there is.
    memory = 50 * spacing.steps
    totals = np.geomspace(30 / spacing.steps, 30 * spacing.steps, 7)
    walks = [Noise(1 / len(totals), memory, 25 * total, wandering=True) for total in totals]
    return NoiseGrid((*stationary, *walks), spacing)


@lru_cache(64)
def cycle_noise(spacing: Spacing) -> NoiseGrid:
    """Everything that can pass for a cycle: memory of any length, smoothed data, and overshooting."""
    longest = max(spacing.steps, 6.0)
    models = [
        Noise(CYCLE_PRIOR["white"]),
        *_on_either_clock(CYCLE_PRIOR["AR"], _memories(longest, ratio=3.0), spacing),
        *_with_white(CYCLE_PRIOR["AR and white"], _noisy_memories(longest / 4, spacing)),
    ]
    if spacing.simple:
        means = [
            (np.ones(width), correlation)
            for width in RUNNING_MEANS
            for correlation in ((0.0, 0.45, 0.7, 0.9) if width <= 3 else (0.0, 0.7))
            if width <= spacing.steps / 10
        ]
        twice = [(decay ** np.arange(2 + round(10 * decay**2)), correlation) for correlation, decay in TWO_MEMORIES]
        each = CYCLE_PRIOR["alternating"] / 2
        models += [Noise(each, -1 / np.log(size), 1.0, (0.0,), alternating=True) for size in (0.3, 0.6)]
        models += [_filtered(CYCLE_PRIOR["averaged"] / len(means), *model) for model in means]
        models += [_filtered(CYCLE_PRIOR["smooth"] / len(twice), *model) for model in twice]
    return NoiseGrid(tuple(models), spacing)


def _memories(longest: float, ratio: float = 1.7) -> list[float]:
    short = [-1 / np.log(correlation) for correlation in CORRELATIONS]
    return [memory for memory in short if memory <= longest] + _ladder(8.0, longest, ratio, most=8)


def _noisy_memories(longest: float, spacing: Spacing) -> list[tuple[float, float]]:
    # Replicates may share an error of their own, which is a memory shorter than one step.
    memories = [0.5] * (not spacing.simple) + _ladder(3.0, longest, 2.8, most=6)
    return [(memory, share) for memory in memories for share in WHITE_SHARES + (0.95,) * (memory > 15)]


def _ladder(low: float, high: float, ratio: float, most: int) -> list[float]:
    if high < low:
        return []
    count = min(most, 1 + round(np.log(high / low) / np.log(ratio)))
    return [float(value) for value in np.geomspace(low, high, count)]


def _on_either_clock(prior: float, memories: Sequence[float], spacing: Spacing) -> list[Noise]:
    """With uneven x, an instrument may remember its last reading, not the last minute."""
    if spacing.regular:
        return _autoregressive(prior, memories, spacing.tied)
    readings = _autoregressive(prior / 3, READING_MEMORIES, spacing.tied)
    return _autoregressive(2 * prior / 3, memories, True) + [replace(model, by_reading=True) for model in readings]


def _autoregressive(prior: float, memories: Sequence[float], crowded: bool) -> list[Noise]:
    # Points that coincide, or nearly, still differ by part of one step's innovation.
    shares = [-0.3 * np.expm1(-1 / memory) if crowded else 0.0 for memory in memories]
    return _with_white(prior, list(zip(memories, shares, strict=True)))


def _smoothing_share(memory: float) -> float:
    """AR(1) noise that also repeats part of its last innovation has a negative share of white noise."""
    carry = np.exp(-1 / memory)
    return float(1 - (1 + carry * ECHO) * (carry + ECHO) / (1 + 2 * carry * ECHO + ECHO**2) / carry)


def _with_white(prior: float, models: Sequence[tuple[float, float]]) -> list[Noise]:
    return [Noise(prior / len(models), memory, 1 - share, (share,)) for memory, share in models]


def _filtered(prior: float, weights: Floats, correlation: float) -> Noise:
    """AR(1) noise after a moving filter, which leaves its covariance exponential beyond the filter's width."""
    width = len(weights)
    lags = np.arange(width + 1)
    covariance = correlation ** np.abs(lags[:, None] + np.arange(1 - width, width)) @ np.correlate(
        weights, weights, "full"
    )
    covariance /= covariance[0]
    lasting = covariance[width] / correlation**width if correlation else 0.0
    local = covariance[:width] - lasting * correlation ** lags[:width]
    local[0] += 0.01 * (1 - covariance[1])  # rounding fills the spectrum's zeros
    return Noise(prior, -1 / np.log(correlation) if correlation else 0.0, lasting, tuple(local))
