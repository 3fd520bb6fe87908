"""The grid of noise models that every question averages over, and its one prior."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import product

import numpy as np

from curvetest.arrays import Floats, Ints
from curvetest.model.spacing import PER_OCTAVE, Spacing, octaves

Covariance = tuple[float, tuple[tuple[float, float], ...]]  # a nugget, and pairs of variance and memory

COMPONENTS = 3
# The prior of each kind of noise in a long record. "shared" is independent from one position to the next, but larger
# than the replicates or the stated errors account for.
KINDS = {
    "white": 0.46,
    "shared": 0.17,
    "AR": 0.25,
    "AR and white": 0.05,
    "long memory": 0.03,
    "fast and slow": 0.003,
    "smooth": 0.02,
    "alternating": 0.01,
}
# The variance over that of the replicates or the stated errors, as a conjugate prior: its centre, and its degrees of
# freedom. Noise with a memory has that of "excess".
EXCESS = {"white": (1.0, np.inf), "shared": (2.5, 6.0), "excess": (4.0, 1.0)}
# A record of this many steps, unreplicated, has half the odds of independence of a long one, whose data can tell.
SHORT_RECORD, DOUBT = 50.0, 2.0
EXPERIMENT = 80.0  # steps, below which replicates make independence likelier
SHORTEST_MEMORY = 0.8  # in steps: a correlation of 0.29 between neighbours. Less is lost in independent noise.
SHORTEST_HORIZON = 2.0  # steps of memory that count as noise, however short the record
STRENGTH_RATIO = 5.0  # from one strength of a memory under white noise to the next
EXPONENTS = (0.4, 0.6)  # of long memory's spectrum, as in rivers, climate and flicker noise
SLOW_PARTS = ((0.3, 0.1), (1.0, 0.5))
TILT = 0.3
ROUNDING = 0.05  # of one step's innovation, by which readings differ however close they are
NEGLIGIBLE = 0.1  # of a model's prior, left once the horizon has tapered it

_SHORTEST_STEP, _LONGEST_STEP = -12 * PER_OCTAVE, 24 * PER_OCTAVE


@dataclass(frozen=True)
class Noise:
    """The covariance `nugget + Σ variance * exp(-lag / memory)` of the cells, up to scale, with lags in steps.

    `parts` are the pairs of variance and memory; a negative memory alternates in sign. With `by_reading`, a step is
    one from each position to the next, however far apart they are. With `pooled`, the variance is that of the
    replicates or the stated errors, and otherwise it is larger.
    """

    kind: str
    prior: float
    nugget: float = 1.0
    parts: tuple[tuple[float, float], ...] = ()
    by_reading: bool = False

    @property
    def excess(self) -> tuple[float, float]:
        return EXCESS.get(self.kind, EXCESS["excess"])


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


@lru_cache(256)
def noise_prior(spacing: Spacing, horizon: float) -> NoiseGrid:
    """The models for this design. A memory beyond the `horizon`, a share of the record, counts as curve."""
    if spacing.subjects:
        return NoiseGrid(_subjects(spacing.steps), spacing.steps)
    longest = SHORTEST_HORIZON + horizon * spacing.steps
    memories = _ladder(longest)
    kinds = {
        "AR": [[(ROUNDING * -np.expm1(-2 / memory), ((1.0, memory),))] for memory in memories],
        "AR and white": [
            _under_white(memory, STRENGTH_RATIO * np.sqrt(1 / horizon + SHORT_RECORD * 4 / spacing.steps))
            for memory in memories[1::2]
        ],
        "long memory": [[_fractional(exponent, longest) for exponent in EXPONENTS]],
        "fast and slow": [_fast_and_slow(longest)],
        "smooth": [[_twice_filtered(memory)] for memory in memories[:3] + memories[4:5]],
    }
    # A short record cannot show that it is independent. Replicates at a few positions, though, are an experiment.
    doubt = 1 + DOUBT / (1 + (spacing.steps * spacing.replicates**2 / SHORT_RECORD) ** 2)
    experiment = 1 + (1 - 1 / spacing.replicates) * EXPERIMENT / spacing.steps
    white, shared = (KINDS[kind] * experiment / doubt for kind in ("white", "shared"))
    models = [Noise("white", white if spacing.stated or spacing.replicates > 1 else white + shared)]
    if spacing.stated:  # that the stated variance falls short says nothing of memory
        models.append(Noise("excess", (white + shared) / experiment))
    if spacing.replicates > 1:  # a large shared error outweighs any difference in the number of replicates
        models += [Noise("shared", shared), Noise("excess", shared / 8, 0.1, ((1.0, 1e-6),))]
    for kind, members in kinds.items():
        own = np.array([alike[0][1][0][1] for alike in members])
        taper = 1 / (1 + (own / longest) ** 4)
        weights = KINDS[kind] * taper * own**TILT / (taper * own**TILT).sum()
        weights *= (
            np.sqrt(horizon) if kind in ("AR and white", "long memory", "fast and slow") else 1
        )  # their slow part may be curve
        for alike, weight, left in zip(members, weights, taper, strict=True):
            models += [
                Noise(kind, weight / len(alike), *model)
                for model in alike
                if left > NEGLIGIBLE and weights.sum() > NEGLIGIBLE**3
            ]
    if not spacing.even:  # an instrument may remember its last reading, not the last minute
        short = [model for model in models if model.kind == "AR"][:5:2]
        models = [replace(model, prior=model.prior / 2) if model in short else model for model in models]
        models += [replace(model, prior=model.prior / 2, by_reading=True) for model in short]
    models.append(Noise("alternating", KINDS["alternating"], ROUNDING, ((1.0, -2 * SHORTEST_MEMORY),), by_reading=True))
    return NoiseGrid(tuple(models), spacing.steps)


@lru_cache(256)
def with_walks(grid: NoiseGrid, steps: float) -> NoiseGrid:
    """Also random walks under white noise, whose variance over the record runs from barely visible to all there is."""
    memory = 100 * steps
    totals = np.geomspace(30 / steps, 30 * steps, 6)
    walks = [Noise("walk", 1 / len(totals), 1.0, ((total * memory / steps / 2, memory),)) for total in totals]
    return NoiseGrid((*grid.models, *walks), steps)


def _ladder(longest: float) -> list[float]:
    """Memories that draw apart as they grow, since a record holds fewer of them and so fixes them less well."""
    memories = [SHORTEST_MEMORY]
    while memories[-1] < 2 * longest:
        memories.append(memories[-1] * (1.5 + len(memories) / 10))
    return memories


def _under_white(memory: float, ratio: float) -> list[Covariance]:
    """A memory under white noise, from dominating it to just doubling its spectrum at the lowest frequencies."""
    innovations = 7 / np.sqrt(ratio) * ratio ** -np.arange(7.0)
    return [(1.0, ((float(step * memory / 2), memory),)) for step in innovations if step * memory**2 > 0.7]


def _fast_and_slow(longest: float) -> list[Covariance]:
    """A slow memory under a short one, plain or smooth, as where weather rides on climate."""
    fast = [(ROUNDING, ((1.0, 1.5 * SHORTEST_MEMORY),)), _twice_filtered(0.7 * SHORTEST_MEMORY)]
    return [
        (nugget, (*parts, (share * sum(variance for variance, _ in parts), longest * length)))
        for (nugget, parts), (share, length) in product(fast, SLOW_PARTS)
    ]


def _fractional(exponent: float, longest: float) -> Covariance:
    """Fractional Gaussian noise up to a lag of `longest`, as the sum of exponentials that has its variogram."""
    lags, memories = np.geomspace(1, longest, 16), np.geomspace(SHORTEST_MEMORY, longest, COMPONENTS + 1)[1:]
    power = 1 + exponent
    variogram = 1 - ((lags + 1) ** power - 2 * lags**power + (lags - 1) ** power) / 2
    # The spectrum of Σ v·exp(-lag / m) is f^-exponent when v ∝ m^(exponent - 1) on a geometric ladder of memories.
    shares = memories ** (exponent - 1)
    columns = np.column_stack([np.ones(len(lags)), -np.expm1(-lags[:, None] / memories) @ shares])
    nugget, size = np.maximum(np.linalg.lstsq(columns, variogram)[0], ROUNDING * variogram[0]).tolist()
    return nugget, tuple(zip((size * shares).tolist(), memories.tolist(), strict=True))


def _twice_filtered(memory: float) -> Covariance:
    """Noise that has passed through two first-order filters, and so is smoother than AR(1)."""
    second = min(memory, SHORTEST_HORIZON) * 0.9
    innovation = -np.expm1(-1 / memory) * -np.expm1(-1 / second) * (1 - second / memory)
    return ROUNDING * innovation, ((1.0, memory), (-second / memory, second))


def _subjects(steps: float) -> tuple[Noise, ...]:
    """Each subject has a level and a curve of its own. These are working covariances, with no prior preference."""
    curves = [(0.0, 1.0), *product(10.0 ** np.arange(4), steps * 5.0 ** np.arange(-2, 1))]
    return tuple(
        Noise("subjects", 1.0, 1.0, ((float(variance), float(memory)), (level * (1 + variance), 1e6 * steps)))
        for variance, memory in curves
        for level in (0.05, 0.5, 3.0, 30.0)
    )
