"""A prior for a curve that is steep in one place and flat in others, as a dose-response curve is.

Under an evenly smooth prior such a rise is rounded off, and the misfit passes for an error that replicates share. A
prior that can follow it can follow such an error too, so the noise must then be doubted more.
"""

from dataclasses import replace

import numpy as np
from scipy import special

from curvetest.arrays import Floats
from curvetest.infer.levels import Levels
from curvetest.model.basis import spline_centres
from curvetest.model.noise_prior import always_shared
from curvetest.model.terms import Smoothness
from curvetest.solve.posterior import Posterior

CALMEST = 1e-3  # of the largest step, so that the walk can take any shape
# The logistic curves that are tried, along u, and how far the best may be out: in its logit, and in its log width.
PLACES, WIDTHS = np.linspace(0, 1, 41), np.geomspace(0.02, 0.5, 14)
PLACE_DOUBT, WIDTH_DOUBT = 0.5, 0.3


def sharpened(levels: Levels, *names: str) -> Posterior:
    """Of one series, whose curve is the sum of the terms with these `names`, with two more shapes in its prior.

    One is a random walk, whose steps grow as the square of the fitted curve's. The other is a logistic curve, which
    spends so few degrees of freedom that the rest can show a shared error.
    """
    posterior, model = levels.posterior, levels.posterior.model
    *fixed, spline = model.terms
    assert isinstance(spline.prior, Smoothness)
    centres = spline_centres(spline.size)
    heights = model.functional({"u": centres.clip(0, 1)}, *names) @ posterior.mean[0]
    steps = np.diff(heights, prepend=heights[0]) ** 2
    walk = np.tri(spline.size) * (steps / (steps.max() + 1e-300) + CALMEST)
    spline = replace(spline, prior=Smoothness((walk, *spline.prior.roots, _logistic(levels, centres))))
    return posterior.under(replace(model, terms=(*fixed, spline), noise=always_shared(model.noise)))


def _logistic(levels: Levels, u: Floats) -> Floats:
    """The logistic curve that fits the levels best, and its derivatives in place and width: (len(u), 3)."""
    weight = levels.information[0] / levels.information[0].sum()
    places, widths = (grid.reshape(-1, 1) for grid in np.meshgrid(PLACES, WIDTHS))
    shares = special.expit((levels.position[0] - places) / widths)
    shares -= (shares @ weight)[:, None]
    best = np.argmax((shares @ (weight * levels.value[0])) ** 2 / (shares**2 @ weight + 1e-12))
    share = special.expit(logit := (u - places[best]) / widths[best])
    slope = share * (1 - share)
    return np.column_stack([share, PLACE_DOUBT * slope, WIDTH_DOUBT * logit * slope])
