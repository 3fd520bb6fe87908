"""Covariance functions on a line, with their derivatives, sums and products.

Every method takes 1-D arrays `a` and `b`, and returns matrices of shape (len(a), len(b)).
"""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields, replace
from typing import ClassVar

import numpy as np
from numpy.polynomial import Polynomial

from curvetest.arrays import Floats
from curvetest.errors import InputError


class Kernel(ABC):
    """The prior covariance of a random function f. Kernels are immutable, and combine with `+` and `*`."""

    @abstractmethod
    def __call__(self, a: Floats, b: Floats) -> Floats:
        """The covariance of f(a) with f(b)."""

    @abstractmethod
    def slope_with_value(self, a: Floats, b: Floats) -> Floats:
        """The covariance of f′(a) with f(b)."""

    @abstractmethod
    def slope_with_slope(self, a: Floats, b: Floats) -> Floats:
        """The covariance of f′(a) with f′(b)."""

    @abstractmethod
    def gradients(self, a: Floats, b: Floats) -> list[Floats]:
        """The derivative of the covariance by the logarithm of each parameter, in the order of `parameters`."""

    @property
    @abstractmethod
    def factors(self) -> tuple["Elementary", ...]:
        """The elementary kernels that this one is made of, from left to right."""

    @abstractmethod
    def _refilled(self, values: Iterator[float]) -> "Kernel":
        """A copy whose parameters are the next of `values`."""

    @property
    def terms(self) -> tuple["Kernel", ...]:
        """The components of a sum. Any other kernel is its own only term."""
        return (self,)

    @property
    def parameters(self) -> dict[str, float]:
        """Values by names such as "se.length". A second kernel of one kind is "se2"."""
        seen: Counter[str] = Counter()
        named: dict[str, float] = {}
        for factor in self.factors:
            seen[factor.label] += 1
            prefix = factor.label + (str(seen[factor.label]) if seen[factor.label] > 1 else "")
            named |= {f"{prefix}.{name}": getattr(factor, name) for name in factor.parameter_names}
        return named

    def with_parameters(self, values: Mapping[str, float]) -> "Kernel":
        """A copy with some of its `parameters` replaced."""
        current = self.parameters
        if unknown := [name for name in values if name not in current]:
            raise InputError(f"the kernel has no parameter {unknown[0]!r}; it has {', '.join(current)}")
        return self._refilled(iter({**current, **values}.values()))

    def __add__(self, other: "Kernel") -> "Kernel":
        return Sum(self, other) if isinstance(other, Kernel) else NotImplemented

    def __mul__(self, other: "Kernel") -> "Kernel":
        return Product(self, other) if isinstance(other, Kernel) else NotImplemented


@dataclass(frozen=True)
class Elementary(Kernel):
    """A kernel given by a formula, whose fields are its parameters."""

    label: ClassVar[str]

    def __post_init__(self) -> None:
        for name in self.parameter_names:
            value, is_scale = getattr(self, name), name in ("length", "period")
            if not 0 <= value < np.inf or (is_scale and value == 0):
                wanted = "positive" if is_scale else "non-negative"
                raise InputError(f"the {name} of a kernel must be a {wanted} number, not {value!r}")

    @property
    def parameter_names(self) -> tuple[str, ...]:
        return tuple(field.name for field in fields(self))

    @property
    def factors(self) -> tuple["Elementary", ...]:
        return (self,)

    def _refilled(self, values: Iterator[float]) -> Kernel:
        return replace(self, **{name: float(next(values)) for name in self.parameter_names})


@dataclass(frozen=True)
class Quadratic(Elementary):
    """QD: constant + linear · ab + quadratic · a²b², a parabola with random coefficients."""

    label = "qd"
    constant: float = 1.0
    linear: float = 1.0
    quadratic: float = 1.0

    def __call__(self, a: Floats, b: Floats) -> Floats:
        product = np.outer(a, b)
        return self.constant + product * (self.linear + self.quadratic * product)

    def slope_with_value(self, a: Floats, b: Floats) -> Floats:
        return (self.linear + 2.0 * self.quadratic * np.outer(a, b)) * b

    def slope_with_slope(self, a: Floats, b: Floats) -> Floats:
        return self.linear + 4.0 * self.quadratic * np.outer(a, b)

    def gradients(self, a: Floats, b: Floats) -> list[Floats]:
        product = np.outer(a, b)
        return [np.full(product.shape, float(self.constant)), self.linear * product, self.quadratic * product**2]


@dataclass(frozen=True)
class SquaredExponential(Elementary):
    """SE: variance · exp(−(a − b)² / 2 length²), an infinitely smooth function."""

    label = "se"
    variance: float = 1.0
    length: float = 1.0

    def __call__(self, a: Floats, b: Floats) -> Floats:
        return np.asarray(self.variance * np.exp(-0.5 * self._lags(a, b) ** 2))

    def slope_with_value(self, a: Floats, b: Floats) -> Floats:
        return np.asarray(-self._lags(a, b) / self.length * self(a, b))

    def slope_with_slope(self, a: Floats, b: Floats) -> Floats:
        return (1 - self._lags(a, b) ** 2) / self.length**2 * self(a, b)

    def gradients(self, a: Floats, b: Floats) -> list[Floats]:
        covariance = self(a, b)
        return [covariance, self._lags(a, b) ** 2 * covariance]

    def _lags(self, a: Floats, b: Floats) -> Floats:
        return np.asarray(np.subtract.outer(a, b) / self.length)


@dataclass(frozen=True)
class Periodic(Elementary):
    """PE: variance · exp(−2 sin²(π (a − b) / period) / length²). A short length gives a sharp waveform."""

    label = "pe"
    variance: float = 1.0
    length: float = 1.0
    period: float = 1.0

    def __call__(self, a: Floats, b: Floats) -> Floats:
        return np.asarray(self.variance * np.exp((self._circle(a, b)[0] - 1) / self.length**2))

    def slope_with_value(self, a: Floats, b: Floats) -> Floats:
        return np.asarray(-2 * np.pi / self.period * self._circle(a, b)[1] / self.length**2 * self(a, b))

    def slope_with_slope(self, a: Floats, b: Floats) -> Floats:
        cosine, sine = self._circle(a, b)
        return (2 * np.pi / (self.period * self.length)) ** 2 * (cosine - (sine / self.length) ** 2) * self(a, b)

    def gradients(self, a: Floats, b: Floats) -> list[Floats]:
        cosine, sine = self._circle(a, b)
        covariance = self(a, b)
        scaled = covariance / self.length**2
        angle = np.subtract.outer(a, b) * (2 * np.pi / self.period)
        return [covariance, 2 * (1 - cosine) * scaled, angle * sine * scaled]

    def _circle(self, a: Floats, b: Floats) -> tuple[Floats, Floats]:
        """Cosine and sine of each difference in phase, from one rotation per point instead of one per pair."""
        turn = 2j * np.pi / self.period
        rotation = np.outer(np.exp(turn * np.asarray(a)), np.exp(-turn * np.asarray(b)))
        return rotation.real, rotation.imag


# A Matérn kernel of half-integer order is p(r) exp(−r). These are the coefficients of p.
_MATERN_POLYNOMIALS = {0.5: (1.0,), 1.5: (1.0, 1.0), 2.5: (1.0, 1.0, 1 / 3)}


@dataclass(frozen=True)
class Matern(Elementary):
    """A function with limited smoothness: no derivative at order 0.5, one at 1.5 and two at 2.5."""

    label = "matern"
    variance: float = 1.0
    length: float = 1.0
    order: float = 2.5

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.order not in _MATERN_POLYNOMIALS:
            raise InputError(f"the order of a Matérn kernel must be 0.5, 1.5 or 2.5, not {self.order!r}")

    @property
    def parameter_names(self) -> tuple[str, ...]:
        return ("variance", "length")

    def __call__(self, a: Floats, b: Floats) -> Floats:
        return self._by_distance(a, b, derivative=0)

    def slope_with_value(self, a: Floats, b: Floats) -> Floats:
        self._require_slope()
        return np.asarray(np.sign(np.subtract.outer(a, b)) * self._by_distance(a, b, derivative=1))

    def slope_with_slope(self, a: Floats, b: Floats) -> Floats:
        self._require_slope()
        return -self._by_distance(a, b, derivative=2)

    def gradients(self, a: Floats, b: Floats) -> list[Floats]:
        return [self(a, b), -np.abs(np.subtract.outer(a, b)) * self._by_distance(a, b, derivative=1)]

    def _by_distance(self, a: Floats, b: Floats, derivative: int) -> Floats:
        rate = np.sqrt(2 * self.order) / self.length
        polynomial = Polynomial(_MATERN_POLYNOMIALS[self.order])
        for _ in range(derivative):
            polynomial = polynomial.deriv() - polynomial
        distance = rate * np.abs(np.subtract.outer(a, b))
        return np.asarray(self.variance * rate**derivative * polynomial(distance) * np.exp(-distance))

    def _require_slope(self) -> None:
        if self.order < 1:
            raise InputError("a Matérn kernel of order 0.5 has no slope; use order 1.5 or 2.5")


@dataclass(frozen=True)
class Pair(Kernel):
    """Two kernels joined by an operation."""

    left: Kernel
    right: Kernel

    @property
    def factors(self) -> tuple[Elementary, ...]:
        return self.left.factors + self.right.factors

    def _refilled(self, values: Iterator[float]) -> Kernel:
        return type(self)(self.left._refilled(values), self.right._refilled(values))


class Sum(Pair):
    """The sum of two independent functions."""

    @property
    def terms(self) -> tuple[Kernel, ...]:
        return self.left.terms + self.right.terms

    def __call__(self, a: Floats, b: Floats) -> Floats:
        return self.left(a, b) + self.right(a, b)

    def slope_with_value(self, a: Floats, b: Floats) -> Floats:
        return self.left.slope_with_value(a, b) + self.right.slope_with_value(a, b)

    def slope_with_slope(self, a: Floats, b: Floats) -> Floats:
        return self.left.slope_with_slope(a, b) + self.right.slope_with_slope(a, b)

    def gradients(self, a: Floats, b: Floats) -> list[Floats]:
        return self.left.gradients(a, b) + self.right.gradients(a, b)


class Product(Pair):
    """The product of two covariances, such as a season whose shape drifts."""

    def __call__(self, a: Floats, b: Floats) -> Floats:
        return self.left(a, b) * self.right(a, b)

    def slope_with_value(self, a: Floats, b: Floats) -> Floats:
        left, right = self.left, self.right
        return left.slope_with_value(a, b) * right(a, b) + left(a, b) * right.slope_with_value(a, b)

    def slope_with_slope(self, a: Floats, b: Floats) -> Floats:
        total = np.zeros((len(a), len(b)))
        for one, other in ((self.left, self.right), (self.right, self.left)):
            total += one.slope_with_slope(a, b) * other(a, b)
            total += one.slope_with_value(a, b) * other.slope_with_value(b, a).T
        return total

    def gradients(self, a: Floats, b: Floats) -> list[Floats]:
        left, right = self.left(a, b), self.right(a, b)
        pairs = ((self.left, right), (self.right, left))
        return [part * other for kernel, other in pairs for part in kernel.gradients(a, b)]
