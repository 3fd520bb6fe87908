"""A working response for scores in which one epidemic does not outweigh all the rest."""

from dataclasses import replace

import numpy as np

from curvetest.model.families import NegativeBinomial
from curvetest.solve.outliers import quantiles
from curvetest.solve.posterior import Posterior

LINEAR_COUNTS = 10.0  # events, below which a count is taken much as it is


def compressed(null: Posterior, level: bool = True) -> Posterior:
    """Large counts are taken by their logarithm: if the series has one `level`, only those far above its median.

    That bends the mean of a row by its Poisson variance. So it sets in later where counts are few, and where unequal
    exposures could turn that bias into a cycle.
    """
    family, working = null.model.family, null.working
    if not isinstance(family, NegativeBinomial):
        return null
    present, mean = working.present, family.mean(null.predictor)
    known = 1 / (family.size * np.vecdot(mean, present)[:, None] / present.sum(axis=1, keepdims=True))
    uneven = known - np.vecdot(known, present)[:, None] / present.sum(axis=1, keepdims=True)
    bias = np.sqrt(np.vecdot(uneven**2 / (known + null.weights.excess), present))[:, None]
    typical = quantiles(null.y, present > 0, np.array([[0.5]])) if level else 0
    reach = 1 + (typical + LINEAR_COUNTS / family.size) / mean + 2 * bias
    residual = reach * np.log1p(np.maximum(working.y - null.predictor, -1) / (reach + 1e-9))
    return replace(null, working=replace(working, y=null.predictor + residual))
