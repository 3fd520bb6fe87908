"""Models of the noise, and the grids of them that a posterior averages over."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from curvetest.arrays import Floats, Ints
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


@dataclass(frozen=True)
class NoiseGrid:
    """Noise models for a record that is `steps` long."""

    models: tuple[Noise, ...]
    steps: float = 1.0

    def __len__(self) -> int:
        return len(self.models)

    def take(self, chosen: Sequence[int] | Ints) -> "NoiseGrid":
        return NoiseGrid(tuple(self.models[index] for index in chosen), self.steps)

    @cached_property
    def log_prior(self) -> Floats:
        return np.log([model.prior for model in self.models])

    @cached_property
    def independent(self) -> bool:
        return not any(model.parts for model in self.models)

    @cached_property
    def nuggets(self) -> Floats:
        return np.array([model.nugget for model in self.models])

    @cached_property
    def variances(self) -> Floats:
        """(models, components)."""
        return self._parts[..., 0].copy()

    @cached_property
    def decays(self) -> Floats:
        """What each component carries across each kind of step: (models, kinds of step, components)."""
        lags = np.r_[0, 2 ** (np.arange(_SHORTEST_STEP, _LONGEST_STEP + 1) / PER_OCTAVE)]
        lags = np.where([[model.by_reading] for model in self.models], lags > 0, lags)[..., None]
        memory = self._parts[:, None, :, 1]
        decay = np.exp(-lags / np.abs(memory)) * np.where(lags > 0, np.sign(memory), 1)
        decay[np.abs(decay) < 1e-30] = 0  # subnormal numbers are slow
        return np.pad(decay, [(0, 0), (0, 1), (0, 0)])

    def step_kinds(self, gaps: Floats) -> Ints:
        """The row of `decays` for each gap in x. An infinite gap carries nothing over."""
        kind = np.clip(octaves(np.maximum(gaps * self.steps, 1e-300)), _SHORTEST_STEP, _LONGEST_STEP)
        kind = np.where(gaps > 0, kind + 1 - _SHORTEST_STEP + np.isinf(gaps), 0)
        return np.asarray(kind, dtype=np.intp)

    def covariance(self, index: int, steps: Ints) -> Floats:
        """Of one model's serial part, for a single unit with these kinds of step."""
        covariance = np.zeros((len(steps), len(steps)))
        for component, (variance, _) in enumerate(self.models[index].parts):
            decay = self.decays[index, steps, component]
            elapsed, sign = np.cumsum(np.log(np.abs(decay) + 1e-30)), np.cumprod(np.where(decay < 0, -1, 1))
            covariance += np.outer(variance * sign, sign) * np.exp(-np.abs(elapsed[:, None] - elapsed).clip(max=50))
        return covariance

    @cached_property
    def _parts(self) -> Floats:
        return np.array([model.parts + ((0.0, 1.0),) * (COMPONENTS - len(model.parts)) for model in self.models])


INDEPENDENT = NoiseGrid((Noise("white", 0.5), Noise("excess", 0.5)))
WHITE = INDEPENDENT.take([0])
