"""How a log hazard ratio may change with time, as Gaussian-process priors on the information clock in [0, 1]."""

import numpy as np

from curvetest.arrays import Floats

# The test looks for three patterns. A power of time, as between Weibull curves of unlike shape, shows mostly at the
# start. An effect that sets in or wears off is a soft step, seldom early since most information accrues early. A wave
# covers a passing episode and everything else. The weights balance power on crossing, delayed and passing effects.
_STEP_TIMES = (1 / 2, 2 / 3)
_STEP_WIDTH = 0.1
_WAVE_LENGTH = 0.2
SHAPE_WEIGHTS = (0.2, 0.3, 0.3, 0.2)

# The wave is a squared-exponential process in a cosine basis. Higher frequencies hold under 0.01% of its variance.
_FREQUENCIES = np.pi * np.arange(1, 7)
_SPECTRUM = np.exp(-0.5 * (_FREQUENCIES * _WAVE_LENGTH) ** 2)
# Each shape's prior variances (shapes, functions) for the coefficients of `departure_basis`.
SHAPE_VARIANCES = np.block([[np.eye(3), np.zeros((3, len(_SPECTRUM)))], [np.zeros(3), _SPECTRUM]])

# The curve that is drawn favours no time: it is a line, a slow and a quick wave, and a rough part that lets plentiful
# data follow a sharp step.
_CURVE_LENGTHS = (0.3, 0.1)
_ROUGH_SHARE = 0.003


def departure_basis(clock: Floats) -> Floats:
    """The functions (intervals, functions) that the test's alternatives are made of."""
    times = clock[:, None]
    return np.hstack([np.log(times + 1e-3), np.tanh((times - _STEP_TIMES) / _STEP_WIDTH), np.cos(times * _FREQUENCIES)])


def curve_kernel(clock: Floats) -> Floats:
    """The prior covariance (..., intervals, intervals) of the curve. Its smooth parts have equal variance."""
    row, column = clock[..., None, :], clock[..., None]
    waves = sum(np.exp(-0.5 * ((row - column) / length) ** 2) for length in _CURVE_LENGTHS)
    kernel: Floats = (12 * (row - 0.5) * (column - 0.5) + waves) / 3 + _ROUGH_SHARE * np.eye(clock.shape[-1])
    return kernel
