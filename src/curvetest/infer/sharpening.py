"""A prior for a curve that is steep in one place and flat in others, as a dose-response curve is.

Under an evenly smooth prior such a rise is rounded off, and the misfit passes for an error that replicates share.
"""

from dataclasses import replace

import numpy as np

from curvetest.arrays import Floats
from curvetest.model.basis import spline_centres
from curvetest.model.terms import Smoothness
from curvetest.solve.posterior import Posterior

CALMEST = 1e-3  # of the largest step, so that the walk can take any shape


def sharpened(posterior: Posterior, pilot: Floats, *names: str) -> Posterior:
    """With one more shape in the spline's prior: a random walk, whose steps grow as the square of a pilot's.

    The `pilot` holds coefficients, and the curve is the sum of the terms with these `names`.
    """
    model = posterior.model
    *fixed, spline = model.terms
    assert isinstance(spline.prior, Smoothness)
    heights = model.functional({"u": spline_centres(spline.size).clip(0, 1)}, *names) @ pilot
    steps = np.diff(heights, prepend=heights[0]) ** 2
    walk = np.tri(spline.size) * (steps / (steps.max() + 1e-300) + CALMEST)
    spline = replace(spline, prior=Smoothness((walk, *spline.prior.roots)))
    return posterior.under(replace(model, terms=(*fixed, spline)))
