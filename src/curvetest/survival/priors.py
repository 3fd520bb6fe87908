"""How a log hazard ratio may change with time, as Gaussian-process priors on the information clock.

Each function takes times (..., intervals) in [0, 1] and gives covariances (..., intervals, intervals).
"""

import numpy as np

from curvetest.arrays import Floats

# The test looks for three patterns. A power of time, as between Weibull curves of unlike shape, shows mostly at the
# start. An effect that sets in or wears off is a soft step, seldom early since most information accrues early. A wave
# covers a passing episode and everything else. The weights balance power on crossing, delayed and passing effects.
_STEP_TIMES = (1 / 2, 2 / 3)
_STEP_WIDTH = 0.1
_WAVE_LENGTH = 0.2
SHAPE_WEIGHTS = (0.2, 0.3, 0.3, 0.2)

# The curve that is drawn favours no time: it is a line, a slow and a quick wave, and a rough part that lets plentiful
# data follow a sharp step.
_CURVE_LENGTHS = (0.3, 0.1)
_ROUGH_SHARE = 0.003


def departure_shapes(clock: Floats) -> list[Floats]:
    """The alternatives of the test, in the order of `SHAPE_WEIGHTS`."""
    power = np.log(clock + 1e-3)
    steps = (np.tanh((clock - time) / _STEP_WIDTH) for time in _STEP_TIMES)
    return [*map(_multiples_of, (power, *steps)), _wave(clock, _WAVE_LENGTH)]


def curve_kernel(clock: Floats) -> Floats:
    """The prior of the hazard ratio over time. Its smooth parts have equal variance."""
    smooth = 12 * _multiples_of(clock - 0.5) + sum(_wave(clock, length) for length in _CURVE_LENGTHS)
    return smooth / 3 + _ROUGH_SHARE * np.eye(clock.shape[-1])


def _multiples_of(curve: Floats) -> Floats:
    return curve[..., None] * curve[..., None, :]


def _wave(clock: Floats, length: float) -> Floats:
    kernel: Floats = np.exp(-0.5 * ((clock[..., None] - clock[..., None, :]) / length) ** 2)
    return kernel
