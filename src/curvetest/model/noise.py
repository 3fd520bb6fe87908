"""Models of the noise, and the grids of them that a posterior averages over."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache

import numpy as np

from curvetest.arrays import Bools, Floats, Ints
from curvetest.model.spacing import PER_OCTAVE, octaves

COMPONENTS = 3
# The variance of an innovation over that of the replicates or the stated errors: the centre of its conjugate prior, the
# degrees of freedom of that, and its least value. A memory adds to the known variance, so it cannot leave it at one.
EXCESS = {"white": (1.0, np.inf, 1.0), "shared": (3.0, 4.0, 1.0), "excess": (2.0, 1.5, 1.0), "memory": (2.0, 1.5, 1.25)}

_SHORTEST_STEP, _LONGEST_STEP = -12 * PER_OCTAVE, 24 * PER_OCTAVE


@dataclass(frozen=True)
class Noise:
    """The covariance `nugget + Σ variance * exp(-lag / memory)` of the cells, up to scale, with lags in steps.

    `parts` are the pairs of variance and memory; a negative memory alternates in sign. With `by_reading`, a step is
    one from each position to the next, however far apart they are.
    """

    kind: str
    prior: float
    nugget: float = 1.0
    parts: tuple[tuple[float, float], ...] = ()
    by_reading: bool = False

    @property
    def excess(self) -> tuple[float, float, float]:
        return EXCESS.get(self.kind, EXCESS["memory"])

    @property
    def decays(self) -> Floats:
        return _decays(tuple(memory for _, memory in self.parts), self.by_reading)


@lru_cache(1024)
def _decays(memories: tuple[float, ...], by_reading: bool) -> Floats:
    lags = np.r_[0, 2 ** (np.arange(_SHORTEST_STEP, _LONGEST_STEP + 1) / PER_OCTAVE)][:, None]
    memory = np.array(memories + (1.0,) * (COMPONENTS - len(memories)))
    decay = np.exp(-(np.sign(lags) if by_reading else lags) / np.abs(memory))
    decay *= np.where(lags > 0, np.sign(memory), 1)
    decay[np.abs(decay) < 1e-30] = 0  # subnormal numbers are slow
    return np.vstack([decay, np.zeros(COMPONENTS)])


@dataclass(frozen=True)
class NoiseGrid:
    """Noise models for a record that is `steps` long.

    Series need not share them all: `allowed`, (series, models), rules some out. With `picks`, (series or 1,), each
    series has the one model of that number.
    """

    models: tuple[Noise, ...]
    steps: float = 1.0
    allowed: Bools | None = field(default=None, compare=False)
    picks: Ints | None = field(default=None, compare=False)

    def __len__(self) -> int:
        """The models that a series is weighed under."""
        return len(self.numbers[0])

    def take(self, chosen: Sequence[int] | Ints) -> "NoiseGrid":
        return NoiseGrid(tuple(self.models[index] for index in chosen), self.steps)

    def picking(self, picks: Ints) -> "NoiseGrid":
        used, which = np.unique(picks, return_inverse=True)
        return replace(self.take(used), picks=which if len(used) > 1 else None)

    def series(self, chosen: Ints) -> "NoiseGrid":
        if self.picks is not None:
            return self.picking(self.picks[chosen])
        return self if self.allowed is None else replace(self, allowed=self.allowed[chosen])

    @cached_property
    def numbers(self) -> Ints:
        """Of the models that each series is weighed under, (series or 1, hypotheses)."""
        return np.arange(len(self.models))[None] if self.picks is None else self.picks[:, None]

    @cached_property
    def log_prior(self) -> Floats:
        """(series or 1, hypotheses)."""
        log_prior = np.log([model.prior for model in self.models])[self.numbers]
        return np.asarray(log_prior if self.allowed is None else np.where(self.allowed, log_prior, -1e6))

    @cached_property
    def independent(self) -> bool:
        return not any(model.parts for model in self.models)

    @cached_property
    def nuggets(self) -> Floats:
        return np.array([model.nugget for model in self.models])

    @cached_property
    def variances(self) -> Floats:
        """(models, components)."""
        padded = (model.parts + ((0.0, 1.0),) * (COMPONENTS - len(model.parts)) for model in self.models)
        return np.array([[variance for variance, _ in parts] for parts in padded])

    @cached_property
    def decays(self) -> Floats:
        """What each component carries across each kind of step: (models, kinds of step, components)."""
        return np.array([model.decays for model in self.models])

    def step_kinds(self, gaps: Floats) -> Ints:
        """The row of `decays` for each gap in x. An infinite gap carries nothing over."""
        kind = np.clip(octaves(np.maximum(gaps * self.steps, 1e-300)), _SHORTEST_STEP, _LONGEST_STEP)
        kind = np.where(gaps > 0, kind + 1 - _SHORTEST_STEP + np.isinf(gaps), 0)
        return np.asarray(kind, dtype=np.intp)


INDEPENDENT = NoiseGrid((Noise("white", 0.5), Noise("excess", 0.5)))
WHITE = INDEPENDENT.take([0])
