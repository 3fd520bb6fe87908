"""Where a few rows could sway a slope: those at the ends of a smooth record, or far out along a crowded axis."""

import numpy as np

from curvetest.arrays import Bools
from curvetest.solve.loop import as_independent
from curvetest.solve.posterior import Posterior

SWAYED = 3.0  # standard errors, by which two estimates of a slope seldom differ if the noise model is right


def levered(posterior: Posterior) -> Bools:
    """Where x crowds together, a few far rows carry the slope. A changing spread is least well known at those."""
    return np.broadcast_to(posterior.weights.uneven & ("even" in posterior.model.rows.inputs), len(posterior))


def unswayed(posterior: Posterior) -> Posterior:
    """Under smooth noise the slope rests on how the record begins and ends, so that one sharp move there can turn it.

    Where that slope is further from the plain fit's than it could be by chance (Hausman 1978), such noise is ruled
    out, and so is a spread that would favour one end.
    """
    noise = posterior.noise
    smooth = noise.smooth
    if not smooth.any():
        return posterior
    grid, functional = posterior.grid, posterior.functional("slope", np.ones(1))
    if not (some := np.flatnonzero(grid.hypothesis_weight @ smooth[grid.marginal.noise] > 0.5)).size:
        return posterior
    part = posterior.series(some)
    slope, plain = part.grid.linear(functional), part.under(as_independent(part.model))["slope"][:, 0]
    swayed = np.isin(np.arange(len(posterior)), some[np.abs(slope.mean - plain) > SWAYED * slope.sd])
    if not swayed.any():
        return posterior
    noise = posterior.model.noise
    rough = noise.allowing(~(swayed[:, None] & noise.smooth))
    return posterior.without_spread(swayed).under_noise(rough)
