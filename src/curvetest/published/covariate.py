"""The fit behind the test of proportional intensities for a continuous covariate (the end of section 6)."""

from collections.abc import Mapping

import numpy as np

from curvetest.arrays import Floats
from curvetest.errors import InputError
from curvetest.gp.dense import Normal
from curvetest.gp.dense_model import DenseModel
from curvetest.gp.hyperpriors import Prior
from curvetest.gp.kernels import Kernel
from curvetest.gp.optimum import maximise
from curvetest.gp.surface import AcrossCovariate, Surface, SurfaceCounts
from curvetest.published import paper
from curvetest.published.paper import Scaled

_SAME_LINE = 1e-9  # how near to 1 a correlation must be for the covariate to be x in other units


class CovariateFit:
    """The log rate at the MAP hyperparameters, with the covariate scaled to [0, 1].

    `shown` holds the two values of the covariate whose curves are drawn: the quartiles of its distinct values.
    """

    def __init__(self, scaled: Scaled, kernel: Kernel, priors: Mapping[str, Prior] | None) -> None:
        sample = scaled.sample
        assert sample.covariate is not None
        assert sample.size is not None
        values = np.unique(sample.covariate)
        if len(values) < 2:
            raise InputError(f"{sample.covariate_name!r} is constant")
        covariate = (sample.covariate - values[0]) / np.ptp(values)
        if abs(np.corrcoef(scaled.x, covariate)[0, 1]) > 1 - _SAME_LINE:
            raise InputError(f"{sample.covariate_name!r} cannot be told apart from {sample.axis.name!r}")
        quartiles = [len(values) // 4, -1 - len(values) // 4]
        self.shown: list[float] = values[quartiles].tolist()
        self._shown_scaled = (values[quartiles] - values[0]) / np.ptp(values)
        surface = Surface(kernel, AcrossCovariate())
        counts = SurfaceCounts(scaled.x, covariate, scaled.y, sample.size[0] * np.exp(scaled.centre))
        model = DenseModel(surface, counts, paper.chosen_priors(surface, priors, paper.COMPARISON_PRIOR))
        self.hyperparameters = maximise(model)
        (self.posterior,) = model.posteriors(self.hyperparameters)

    def mixed_derivative(self) -> Normal:
        """At the observations. It is zero everywhere if the rates are proportional."""
        return self.posterior.slope(self.posterior.x)

    def curves(self, grid: Floats) -> tuple[Normal, Normal, Normal]:
        """The log rate at the lower and the upper of `shown`, and the upper minus the lower."""
        both = self.posterior.value(np.column_stack([np.tile(grid, 2), self._shown_scaled.repeat(len(grid))]))
        lower, upper = np.split(np.eye(2 * len(grid)), 2)
        return both.mapped(lower), both.mapped(upper), both.mapped(upper - lower)
