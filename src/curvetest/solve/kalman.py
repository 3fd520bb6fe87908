"""Whitening by the Cholesky factor of a noise covariance, in time linear in the number of cells."""

import numpy as np
from numba import njit

from curvetest.arrays import Floats, Ints
from curvetest.model.noise import NoiseGrid


def whiten(
    columns: Floats, weight: Floats, absence: Floats, steps: Ints, noise: NoiseGrid, models: slice
) -> tuple[Floats, Floats]:
    """The standardised innovations of each column, (batch, models, cells, p), and the log determinant of the covariance
    over that of independent noise, (batch, models).

    `columns` is (batch, cells, p), and the other arrays are (batch, cells). A cell's own variance is
    `nugget / weight`, and its nugget nears one with its `absence`. One with no weight is passed over.
    `steps` index `noise.decays`.
    """
    nuggets = noise.nuggets[models]
    whitened = np.empty((len(columns), len(nuggets), *columns.shape[1:]))
    log_det = np.empty(whitened.shape[:2])
    arrays = (np.require(array, requirements=["C", "W"]) for array in (columns, weight, absence, steps))
    _filter(*arrays, nuggets, noise.variances[models], noise.decays[models], whitened, log_det)
    return whitened, log_det


@njit(cache=True, error_model="numpy", fastmath={"contract"})
def _filter(
    columns: Floats,
    weight: Floats,
    absence: Floats,
    steps: Ints,
    nuggets: Floats,
    variances: Floats,
    decays: Floats,
    whitened: Floats,
    log_det: Floats,
) -> None:
    """A Kalman filter whose state has three exponentials, a, b and c.

    It tracks the covariance of the state's prediction, not that of its error, so a component's variance may be
    negative (Foreman-Mackey et al. 2017, the celerite recursion).
    """
    count, cells, size = columns.shape
    state = np.empty((3, size))
    for series in range(count):
        for model in range(len(nuggets)):
            for j in range(size):
                state[0, j] = state[1, j] = state[2, j] = 0.0
            aa = ab = ac = bb = bc = cc = total = 0.0
            product = 1.0
            for i in range(cells):
                if weight[series, i] == 0:
                    for j in range(size):
                        whitened[series, model, i, j] = 0.0
                    continue
                step = steps[series, i]
                a, b, c = decays[model, step, 0], decays[model, step, 1], decays[model, step, 2]
                aa, ab, ac, bb, bc, cc = aa * a * a, ab * a * b, ac * a * c, bb * b * b, bc * b * c, cc * c * c
                with_a = variances[model, 0] - aa - ab - ac
                with_b = variances[model, 1] - ab - bb - bc
                with_c = variances[model, 2] - ac - bc - cc
                nugget = nuggets[model] + (1 - nuggets[model]) * absence[series, i]
                variance = nugget / weight[series, i] + with_a + with_b + with_c
                inverse = 1 / variance
                gain_a, gain_b, gain_c = with_a * inverse, with_b * inverse, with_c * inverse
                aa, ab, ac = aa + gain_a * with_a, ab + gain_a * with_b, ac + gain_a * with_c
                bb, bc, cc = bb + gain_b * with_b, bc + gain_b * with_c, cc + gain_c * with_c
                scale = np.sqrt(inverse)
                for j in range(size):
                    first, second, third = a * state[0, j], b * state[1, j], c * state[2, j]
                    innovation = columns[series, i, j] - first - second - third
                    state[0, j] = first + gain_a * innovation
                    state[1, j] = second + gain_b * innovation
                    state[2, j] = third + gain_c * innovation
                    whitened[series, model, i, j] = innovation * scale
                product *= variance * weight[series, i]
                if not 1e-100 < product < 1e100:
                    total, product = total + np.log(product), 1.0
            log_det[series, model] = total + np.log(product)
