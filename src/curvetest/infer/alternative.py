"""A term that may be zero, as a test judges it and as a screen learns from it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from curvetest.arrays import Floats, Ints
from curvetest.infer.likelihoods import Likelihoods
from curvetest.infer.modes import Evidence, Shape, modes_of
from curvetest.infer.score import score_test
from curvetest.model.terms import of_series
from curvetest.solve.posterior import Posterior

MAIN_SHAPE = 0.2  # of the likeliest shape's prior


@dataclass(frozen=True)
class Alternative:
    """The terms from `first` on, which may take these `shapes`, in a posterior that is linearised without them."""

    null: Posterior
    first: str
    shapes: Sequence[Shape]
    kurtosis: Floats | None = None

    def test(self, most_dof: Floats | float = np.inf) -> Evidence:
        return score_test(self.null, self.first, self.shapes, most_dof, self.kurtosis, self.null.model.noise.effects)

    def likelihoods(self, posterior: Posterior, chosen: Ints, roughly: bool) -> Likelihoods:
        """Of the `chosen` series, in their posterior under other noise models: `roughly`, for the main shapes alone."""
        least = MAIN_SHAPE * max(shape.prior for shape in self.shapes)
        own = [
            replace(shape, root=of_series(shape.root, chosen)) if shape.root.ndim == 3 else shape
            for shape in self.shapes
            if not roughly or (shape.simple and shape.prior >= least)
        ]
        marginal = posterior.marginal(self.first)
        return Likelihoods.of_modes(posterior, marginal, modes_of(marginal, own))
