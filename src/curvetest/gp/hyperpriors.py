"""Priors on the positive parameters of kernels and noise."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
from scipy.special import gammainccinv, gammaln, log_ndtr, ndtri_exp

from curvetest.arrays import Floats
from curvetest.errors import InputError

# An unbounded prior is cut off where this much of it lies beyond. Strong data can pull a parameter far into a tail.
_NEGLECTED = 1e-200


class Prior(ABC):
    """A density on positive numbers. Its methods apply to values within `bounds`."""

    @property
    @abstractmethod
    def bounds(self) -> tuple[float, float]:
        """The lowest and the highest value worth considering."""

    @abstractmethod
    def log_density(self, value: Floats) -> Floats: ...

    @abstractmethod
    def gradient(self, value: float) -> float:
        """The derivative of the log density by the logarithm of the value."""


@dataclass(frozen=True)
class Gamma(Prior):
    """The Gamma distribution with mean shape / rate."""

    shape: float
    rate: float

    def __post_init__(self) -> None:
        if not (0 < self.shape < np.inf and 0 < self.rate < np.inf):
            raise InputError(f"the shape and rate of {self} must be positive")

    @property
    def bounds(self) -> tuple[float, float]:
        return 0.0, float(gammainccinv(self.shape, _NEGLECTED) / self.rate)

    def log_density(self, value: Floats) -> Floats:
        constant = self.shape * np.log(self.rate) - gammaln(self.shape)
        return np.asarray(constant + (self.shape - 1) * np.log(value) - self.rate * value)

    def gradient(self, value: float) -> float:
        return self.shape - 1 - self.rate * value


@dataclass(frozen=True)
class TruncatedNormal(Prior):
    """The positive part of a normal distribution with this centre and standard deviation."""

    centre: float
    spread: float

    def __post_init__(self) -> None:
        if not (np.isfinite(self.centre) and 0 < self.spread < np.inf):
            raise InputError(f"{self} needs a finite centre and a positive spread")

    @property
    def bounds(self) -> tuple[float, float]:
        beyond = np.log(_NEGLECTED) + log_ndtr(self.centre / self.spread)
        return 0.0, float(self.centre - self.spread * ndtri_exp(beyond))

    def log_density(self, value: Floats) -> Floats:
        constant = np.log(self.spread * np.sqrt(2 * np.pi)) + log_ndtr(self.centre / self.spread)
        return np.asarray(-0.5 * ((value - self.centre) / self.spread) ** 2 - constant)

    def gradient(self, value: float) -> float:
        return -value * (value - self.centre) / self.spread**2


@dataclass(frozen=True)
class Uniform(Prior):
    """Flat between two limits."""

    low: float
    high: float

    def __post_init__(self) -> None:
        if not 0 <= self.low < self.high < np.inf:
            raise InputError(f"{self} needs finite limits with 0 <= low < high")

    @property
    def bounds(self) -> tuple[float, float]:
        return self.low, self.high

    def log_density(self, value: Floats) -> Floats:
        return np.full(np.shape(value), -np.log(self.high - self.low))

    def gradient(self, value: float) -> float:
        return 0.0
