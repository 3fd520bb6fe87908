"""The noise grid of a design, for a series alone or in the pool of a screen."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from curvetest.model.empirical import EmpiricalPrior
from curvetest.model.noise import INDEPENDENT, WHITE, NoiseGrid
from curvetest.model.noise_prior import gathered, noise_prior
from curvetest.model.spacing import Spacing

LEAST_PRIOR = 0.006  # that a noise model of the single call keeps, by merging with its neighbours


@dataclass(frozen=True, eq=False)
class Pool:
    """Series learn only from those of their own `design_class`."""

    priors: Mapping[Hashable, EmpiricalPrior]

    def prior_for(self, spacing: Spacing) -> EmpiricalPrior | None:
        return self.priors.get(design_class(spacing))


def design_class(spacing: Spacing) -> Hashable:
    """Records within a factor of two in length, and alike in having replicates."""
    return round(np.log2(spacing.steps)), spacing.replicates > 1, spacing.subjects


def noise_grid(spacing: Spacing, horizon: float, independent: bool, pool: Pool | None) -> NoiseGrid:
    """The noise models of a design. A memory beyond the `horizon`, a share of the record, counts as curve."""
    return _noise_grid(spacing, horizon, independent, pool and pool.prior_for(spacing))


@lru_cache(256)
def _noise_grid(spacing: Spacing, horizon: float, independent: bool, prior: EmpiricalPrior | None) -> NoiseGrid:
    models = (INDEPENDENT if spacing.stated else WHITE).models if independent else noise_prior(spacing, horizon).models
    if prior is not None and spacing.subjects:
        models = prior.noise
    elif prior is not None:
        scale = (1 - prior.weight) / sum(model.prior for model in models)
        own = sorted((replace(model, prior=model.prior * scale) for model in models), key=lambda model: model.caution)
        learnt = (replace(model, prior=model.prior * prior.weight) for model in prior.noise)
        models = (*gathered(own, min(LEAST_PRIOR, 1 - prior.weight)), *learnt)
    return NoiseGrid(models, spacing.steps, spacing, prior)
