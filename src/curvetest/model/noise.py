"""The grid of noise models that a posterior averages over."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from curvetest.arrays import Bools, Floats, Ints
from curvetest.model.empirical import Effects, EmpiricalPrior
from curvetest.model.noise_model import COMPONENTS, LONGEST_STEP, SHORTEST_STEP, Noise
from curvetest.model.spacing import Spacing, octaves


@dataclass(frozen=True)
class NoiseGrid:
    """Noise models for a record that is `steps` long, with any `empirical` prior learnt for its `spacing`.

    Series need not share them all: `allowed`, (series, models), rules some out. With `picks`, (series or 1,), each
    series has the one model of that number.
    """

    models: tuple[Noise, ...]
    steps: float = 1.0
    spacing: Spacing | None = None
    empirical: EmpiricalPrior | None = None
    allowed: Bools | None = field(default=None, compare=False)
    picks: Ints | None = field(default=None, compare=False)

    def __len__(self) -> int:
        """The models that a series is weighed under."""
        return len(self.numbers[0])

    def take(self, chosen: Sequence[int] | Ints) -> "NoiseGrid":
        return NoiseGrid(tuple(self.models[index] for index in chosen), self.steps, self.spacing, self.empirical)

    def allowing(self, allowed: Bools) -> "NoiseGrid":
        """The first model measures the degrees of freedom, so it stays, or a series would depend on its batch."""
        kept = np.flatnonzero(allowed.any(axis=0) | (np.arange(allowed.shape[1]) == 0))
        return replace(self.take(kept), allowed=allowed[:, kept])

    def places_of(self, other: "NoiseGrid") -> list[int]:
        """Of the other's models among these, or none unless it was taken from this grid."""
        places = {id(model): place for place, model in enumerate(self.models)}
        taken = self.picks is other.picks is None and all(id(model) in places for model in other.models)
        return [places[id(model)] for model in other.models] if taken else []

    def picking(self, picks: Ints) -> "NoiseGrid":
        used, which = np.unique(picks, return_inverse=True)
        return replace(self.take(used), picks=which if len(used) > 1 else None)

    def series(self, chosen: Ints) -> "NoiseGrid":
        if self.picks is not None:
            return self.picking(self.picks[chosen])
        return self if self.allowed is None else replace(self, allowed=self.allowed[chosen])

    def of_kind(self, kind: str) -> Bools:
        return np.array([model.kind == kind for model in self.models])

    @cached_property
    def correlations(self) -> Floats:
        return np.array([model.correlation for model in self.models])

    @property
    def smooth(self) -> Bools:
        """The models in which a negative component cancels the roughness of another."""
        return np.asarray((self.variances < 0).any(axis=1))

    @property
    def effects(self) -> Effects | None:
        return self.empirical.effects if self.empirical else None

    @property
    def null_share(self) -> float:
        return self.empirical.null_share if self.empirical else 1.0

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
    def excess(self) -> Floats:
        """`Noise.excess` of each hypothesis, (3, series or 1, hypotheses)."""
        return np.asarray(np.array([model.excess for model in self.models]).T[:, self.numbers])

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
        kind = np.clip(octaves(np.maximum(gaps * self.steps, 1e-300)), SHORTEST_STEP, LONGEST_STEP)
        kind = np.where(gaps > 0, kind + 1 - SHORTEST_STEP + np.isinf(gaps), 0)
        return np.asarray(kind, dtype=np.intp)


INDEPENDENT = NoiseGrid((Noise("white", 0.5), Noise("excess", 0.5)))
WHITE = INDEPENDENT.take([0])
