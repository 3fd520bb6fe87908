"""One model of the noise."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from curvetest.arrays import Floats
from curvetest.model.spacing import OCTAVES, PER_OCTAVE

COMPONENTS = 3
# The variance of an innovation over that of the replicates or the stated errors: the centre of its conjugate prior, the
# degrees of freedom of that, and its least value. A memory adds to the known variance, so it cannot leave it at one.
EXCESS = {"white": (1.0, np.inf, 1.0), "shared": (3.0, 4.0, 1.0), "excess": (2.0, 1.5, 1.0), "memory": (2.0, 1.5, 1.25)}

SHORTEST_STEP, LONGEST_STEP = -12 * PER_OCTAVE, OCTAVES * PER_OCTAVE


@dataclass(frozen=True)
class Noise:
    """The covariance `nugget + Σ variance * exp(-lag / memory)` of the cells, up to scale, with lags in steps.

    `parts` are the pairs of variance and memory; a negative memory alternates in sign. With `by_reading`, a step is
    one from each position to the next, however far apart they are. A `learnt` model comes from a screen: its nugget
    is the replicates' own error, and its variance is moderated.
    """

    kind: str
    prior: float
    nugget: float = 1.0
    parts: tuple[tuple[float, float], ...] = ()
    by_reading: bool = False
    learnt: bool = False

    @property
    def excess(self) -> tuple[float, float, float]:
        return EXCESS.get(self.kind, EXCESS["memory"])

    @property
    def correlation(self) -> float:
        """Across one step."""
        carried = sum(variance * np.sign(memory) * np.exp(-1 / abs(memory)) for variance, memory in self.parts)
        return float(carried / (self.nugget + sum(variance for variance, _ in self.parts)))

    @property
    def caution(self) -> tuple[float, float]:
        """The variance of a long mean over that of independent noise, and then the excess over the replicates'."""
        slow = sum(variance / np.tanh(0.5 / abs(memory)) ** np.sign(memory) for variance, memory in self.parts)
        return round(
            (self.nugget + slow) / (self.nugget + sum(variance for variance, _ in self.parts)), 6
        ), self.excess[0]

    @property
    def decays(self) -> Floats:
        return _decays(tuple(memory for _, memory in self.parts), self.by_reading)


@lru_cache(1024)
def _decays(memories: tuple[float, ...], by_reading: bool) -> Floats:
    lags = np.r_[0, 2 ** (np.arange(SHORTEST_STEP, LONGEST_STEP + 1) / PER_OCTAVE)][:, None]
    memory = np.array(memories + (1.0,) * (COMPONENTS - len(memories)))
    decay = np.exp(-(np.sign(lags) if by_reading else lags) / np.abs(memory))
    decay *= np.where(lags > 0, np.sign(memory), 1)
    decay[np.abs(decay) < 1e-30] = 0  # subnormal numbers are slow
    return np.vstack([decay, np.zeros(COMPONENTS)])
