"""Basis functions on [0, 1], and the map from x to that interval."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from numba import njit
from scipy.interpolate import BSpline, CubicHermiteSpline, PchipInterpolator

from curvetest.arrays import Floats

# A design whose distribution function strays this far from a straight line starts to be evened out, and at twice
# this it is evened out fully. Uniform random designs stay below it; geometric doses lie far above.
UNEVEN = 0.15
WARP_KNOTS = 17


@dataclass(frozen=True)
class Warp:
    """An increasing map of x onto [0, 1] that gives a crowded stretch of the design its share of the interval."""

    low: float
    high: float
    bend: CubicHermiteSpline | None = None

    @classmethod
    def evening(cls, levels: Floats, mass: Floats | None = None) -> "Warp":
        """The warp for these sorted distinct positions, each with the given mass or an equal one."""
        plain = cls(float(levels[0]), float(levels[-1]))
        reached = np.arange(len(levels), dtype=float) if mass is None else np.cumsum(mass) - mass / 2
        reached = (reached - reached[0]) / (reached[-1] - reached[0])
        if np.abs(reached - plain(levels)).max() <= UNEVEN:
            return plain
        knots = np.unique(np.searchsorted(reached, np.linspace(0, 1, WARP_KNOTS) - 1e-9))
        knots = np.arange(len(levels)) if len(levels) <= WARP_KNOTS else knots
        position, first = np.unique(plain(levels[knots]), return_index=True)
        stray = reached[knots][first] - position
        strength = np.clip(np.abs(stray).max() / UNEVEN - 1, 0, 1)
        if strength == 0:
            return plain
        warped = position + strength * stray
        # PCHIP may end flat, and every curve would then have a slope of exactly zero there.
        slopes, secants = PchipInterpolator(position, warped)(position, 1), np.diff(warped) / np.diff(position)
        slopes[[0, -1]] = np.maximum(slopes[[0, -1]], secants[[0, -1]] / 3)
        return cls(plain.low, plain.high, CubicHermiteSpline(position, warped, slopes))

    @property
    def span(self) -> float:
        return self.high - self.low

    def __call__(self, x: Floats, order: int = 0) -> Floats:
        """The map, or its derivative with respect to x as a fraction of the span."""
        position = (x - self.low) / self.span
        if self.bend is not None:
            return np.asarray(self.bend(position, order))
        return position if order == 0 else np.full_like(position, order == 1)

    def inverse(self, u: Floats) -> Floats:
        if self.bend is not None:
            knots = self.bend.x
            fine = np.interp(np.linspace(0, len(knots) - 1, 64 * len(knots) - 63), np.arange(len(knots)), knots)
            u = np.interp(u, self.bend(fine), fine)
        return self.low + self.span * u

    def grid(self, count: int, within: tuple[float, float] | None = None) -> Floats:
        """Positions in x that are about evenly spread on the warped axis."""
        ends = np.array(within or (self.low, self.high))
        first, last = self(ends)
        x = self.inverse(np.linspace(first, last, count))
        x[[0, -1]] = ends
        return x


def polynomials(u: Floats, count: int, order: int = 0) -> Floats:
    """The first `count` Legendre polynomials, of unit variance on [0, 1], or their derivatives. Shape (n, count)."""
    coefficients = legendre_powers(count, order)
    powers = np.ones((len(coefficients), len(u)))
    for degree in range(1, len(powers)):
        powers[degree] = powers[degree - 1] * powers[1] if degree > 1 else 2 * u - 1
    return np.asarray(powers.T @ coefficients)


@cache
def legendre_powers(count: int, order: int) -> Floats:
    """The coefficient of each power of 2u - 1 in `polynomials`, (powers, count)."""
    powers = np.zeros((count, count))
    for degree in range(count):
        powers[: degree + 1, degree] = np.polynomial.legendre.leg2poly([0] * degree + [np.sqrt(2 * degree + 1)])
    return np.asarray(np.polynomial.polynomial.polyder(powers, order, scl=2))


def waves(cycles: Floats, count: int) -> Floats:
    """Cosine and sine of 1 to `count` times a phase given in cycles. Shape (..., 2 count)."""
    columns = np.empty((*cycles.shape, 2 * count))
    _waves(np.tan(np.pi * (cycles - np.rint(cycles))).ravel(), columns.reshape(-1, 2 * count))
    return columns


@njit(cache=True, error_model="numpy", fastmath={"contract"})
def _waves(tangents: Floats, columns: Floats) -> None:
    """From the tangent of half the angle, which costs less than a cosine and a sine, and then by rotation."""
    for i in range(len(tangents)):
        scale = 2 / (1 + tangents[i] * tangents[i])
        cosine, sine, real, imaginary = scale - 1, scale * tangents[i], 1.0, 0.0
        for j in range(0, columns.shape[1], 2):
            real, imaginary = real * cosine - imaginary * sine, real * sine + imaginary * cosine
            columns[i, j], columns[i, j + 1] = real, imaginary


def spline_centres(count: int) -> Floats:
    return (np.arange(count) - 1.0) / (count - 3)


def splines(u: Floats, count: int, order: int = 0) -> Floats:
    """Evenly spaced cubic B-splines, or their derivatives. Shape (n, count)."""
    return np.asarray(_spline_family(count)(u, order))


@cache
def _spline_family(count: int) -> BSpline:
    return BSpline((np.arange(count + 4) - 3.0) / (count - 3), np.eye(count), 3)
