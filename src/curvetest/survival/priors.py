"""How a log hazard ratio may run along time, as Gaussian-process priors on the information clock in [0, 1]."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from curvetest.arrays import Floats

_STEP_TIMES = (1 / 2, 2 / 3)
_STEP_WIDTH = 0.1
_WAVE_LENGTH = 0.2

# The wave is a squared-exponential process in a cosine basis. Higher frequencies hold under 0.01% of its variance.
_FREQUENCIES = np.pi * np.arange(1, 7)
_SPECTRUM = np.exp(-0.5 * (_FREQUENCIES * _WAVE_LENGTH) ** 2)

# The curve that is drawn favours no time: it is a line, a slow and a quick wave, and a rough part that lets plentiful
# data follow a sharp step.
_CURVE_LENGTHS = (0.3, 0.1)
_ROUGH_SHARE = 0.003


@dataclass(frozen=True)
class Mixture:
    """A test's alternatives. `basis` gives the functions (intervals, functions) that they are made of.

    Each shape has a weight, and a row of `variances` (shapes, functions) for the coefficients.
    """

    basis: Callable[[Floats], Floats]
    variances: Floats
    weights: tuple[float, ...]


def _changes(clock: Floats) -> Floats:
    times = clock[:, None]
    return np.hstack([np.log(times + 1e-3), np.tanh((times - _STEP_TIMES) / _STEP_WIDTH), np.cos(times * _FREQUENCIES)])


def _effects(clock: Floats) -> Floats:
    times = clock[:, None]
    return np.hstack([np.ones_like(times), np.sqrt(12) * (times - 0.5), np.cos(times * _FREQUENCIES)])


# A change has three patterns. A power of time, as between Weibull curves of unlike shape, shows mostly at the start.
# An effect that sets in or wears off is a soft step, seldom early since most information accrues early. A wave covers
# a passing episode and everything else. The weights balance power on crossing, delayed and passing effects.
ANY_CHANGE = Mixture(
    _changes, np.block([[np.eye(3), np.zeros((3, len(_SPECTRUM)))], [np.zeros(3), _SPECTRUM]]), (0.2, 0.3, 0.3, 0.2)
)
# An effect is a constant, for which the log-rank test is best; a line, whose level and slope count alike, for early,
# late and crossing effects; or the wave with its level, which in the cosine basis has half the spectrum's height.
ANY_EFFECT = Mixture(
    _effects, np.block([[np.tri(2), np.zeros((2, len(_SPECTRUM)))], [0.5, 0, _SPECTRUM]]), (0.4, 0.3, 0.3)
)


def curve_kernel(clock: Floats) -> Floats:
    """The prior covariance (..., intervals, intervals) of the curve. Its smooth parts have equal variance."""
    row, column = clock[..., None, :], clock[..., None]
    waves = sum(np.exp(-0.5 * ((row - column) / length) ** 2) for length in _CURVE_LENGTHS)
    kernel: Floats = (12 * (row - 0.5) * (column - 0.5) + waves) / 3 + _ROUGH_SHARE * np.eye(clock.shape[-1])
    return kernel
