"""Whitening by a noise covariance, and variances under it, in time linear in the number of cells."""

import numpy as np

from curvetest.arrays import Bools, Floats, Ints
from curvetest.compiled import kernel
from curvetest.model.noise import NoiseGrid


class Whitener:
    """Turns the columns of a batch into standardised innovations, a stretch of cells at a time.

    `log_det`, (batch, models), is that of the covariance so far over that of independent noise.
    """

    def __init__(self, noise: NoiseGrid, numbers: Ints, batch: int, size: int) -> None:
        """`numbers`, (batch or 1, models), are the models' places in the grid."""
        self._noise = np.ascontiguousarray(numbers), noise.nuggets, noise.variances, noise.decays
        shape = (batch, numbers.shape[1])
        self._state, self._covariance, self.log_det = (
            np.zeros((*shape, 3, size)),
            np.zeros((*shape, 6)),
            np.zeros(shape),
        )

    def __call__(self, columns: Floats, weight: Floats, absence: Floats, steps: Ints) -> Floats:
        """(batch, cells, p) to (batch, models, cells, p). The other arrays are (batch or 1, cells).

        A cell's own variance is `nugget / weight`, and its nugget nears one with its `absence`. One with no weight is
        passed over. `steps` index `noise.decays`.
        """
        whitened = np.empty((*self.log_det.shape, *columns.shape[1:]))
        dense = np.ascontiguousarray
        cells = dense(columns), dense(weight), dense(absence), dense(steps)
        _filter(*cells, *self._noise, self._state, self._covariance, whitened, self.log_det)
        return whitened


@kernel()
def _filter(
    columns: Floats,
    weight: Floats,
    absence: Floats,
    steps: Ints,
    numbers: Ints,
    nuggets: Floats,
    variances: Floats,
    decays: Floats,
    states: Floats,
    covariance: Floats,
    whitened: Floats,
    log_det: Floats,
) -> None:
    """A Kalman filter whose state has three exponentials, a, b and c.

    It tracks the covariance of the state's prediction, not that of its error, so a component's variance may be
    negative (Foreman-Mackey et al. 2017, the celerite recursion).
    """
    count, cells, size = columns.shape
    for series in range(count):
        own, shared = min(series, len(weight) - 1), min(series, len(steps) - 1)
        for place in range(numbers.shape[1]):
            model = numbers[min(series, len(numbers) - 1), place]
            state, kept = states[series, place], covariance[series, place]
            aa, ab, ac, bb, bc, cc = kept[0], kept[1], kept[2], kept[3], kept[4], kept[5]
            total, product = 0.0, 1.0
            for i in range(cells):
                if weight[own, i] == 0:
                    for j in range(size):
                        whitened[series, place, i, j] = 0.0
                    continue
                step = steps[shared, i]
                a, b, c = decays[model, step, 0], decays[model, step, 1], decays[model, step, 2]
                aa, ab, ac, bb, bc, cc = aa * a * a, ab * a * b, ac * a * c, bb * b * b, bc * b * c, cc * c * c
                with_a = variances[model, 0] - aa - ab - ac
                with_b = variances[model, 1] - ab - bb - bc
                with_c = variances[model, 2] - ac - bc - cc
                nugget = nuggets[model] + (1 - nuggets[model]) * absence[shared, i]
                variance = nugget / weight[own, i] + with_a + with_b + with_c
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
                    whitened[series, place, i, j] = innovation * scale
                product *= variance * weight[own, i]
                if not 1e-100 < product < 1e100:
                    total, product = total + np.log(product), 1.0
            kept[0], kept[1], kept[2], kept[3], kept[4], kept[5] = aa, ab, ac, bb, bc, cc
            log_det[series, place] += total + np.log(product)


def serial_variances(noise: NoiseGrid, contrasts: Floats, ends: Ints, steps: Ints, wanted: Bools) -> Floats:
    """Of contrasts, (series or 1, k, cells), under the serial part of the `wanted` models, (series or 1, models).

    Each is zero outside its `ends`, (2, k). The result is (series or 1, models, k).
    """
    count = max(len(contrasts), len(steps))
    wanted = wanted if count > 1 else np.asarray(wanted.any(axis=0, keepdims=True))
    result = np.zeros((*wanted.shape, contrasts.shape[1]))
    dense = np.ascontiguousarray
    _serial_variances(dense(contrasts), dense(ends), dense(steps), dense(wanted), noise.variances, noise.decays, result)
    return result


@kernel()
def _serial_variances(
    contrasts: Floats, ends: Ints, steps: Ints, wanted: Bools, variances: Floats, decays: Floats, result: Floats
) -> None:
    """a'Ca = Σ a (a + 2 r) for one exponential, where r is what the earlier entries of a carry to this cell."""
    for series in range(len(result)):
        own, shared = min(series, len(contrasts) - 1), min(series, len(steps) - 1)
        for model in range(len(variances)):
            for part in range(variances.shape[1]):
                if wanted[series, model] and variances[model, part] != 0:
                    for k in range(contrasts.shape[1]):
                        total = carried = 0.0
                        for i in range(ends[0, k], ends[1, k] + 1):
                            carried *= decays[model, steps[shared, i], part]
                            total += contrasts[own, k, i] * (contrasts[own, k, i] + 2 * carried)
                            carried += contrasts[own, k, i]
                        result[series, model, k] += variances[model, part] * total
