"""Basis functions on [0, 1], and the map from x to that interval."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import scipy  # whose subpackages load on first use

from curvetest.arrays import Floats
from curvetest.compiled import kernel

# A design whose distribution function strays this far from a straight line starts to be evened out, and at twice
# this it is evened out fully. Uniform random designs stay below it; geometric doses lie far above.
UNEVEN = 0.15
WARP_KNOTS = 17


@dataclass(frozen=True)
class Warp:
    """An increasing map of x onto [0, 1] that gives a crowded stretch of the design its share of the interval."""

    low: float
    high: float
    bend: "scipy.interpolate.CubicHermiteSpline | None" = None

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
        slopes = scipy.interpolate.PchipInterpolator(position, warped)(position, 1)
        secants = np.diff(warped) / np.diff(position)
        slopes[[0, -1]] = np.maximum(slopes[[0, -1]], secants[[0, -1]] / 3)
        return cls(plain.low, plain.high, scipy.interpolate.CubicHermiteSpline(position, warped, slopes))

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
    return np.asarray((coefficients.T @ powers).T)


@cache
def legendre_powers(count: int, order: int) -> Floats:
    """The coefficient of each power of 2u - 1 in `polynomials`, (powers, count)."""
    powers = np.zeros((count, count))
    for degree in range(count):
        powers[: degree + 1, degree] = np.polynomial.legendre.leg2poly([0] * degree + [np.sqrt(2 * degree + 1)])
    return np.asarray(np.polynomial.polynomial.polyder(powers, order, scl=2))


def waves(cycles: Floats, count: int) -> Floats:
    """Cosine and sine of 1 to `count` times a phase given in cycles. Shape (..., n, 2 count)."""
    columns = np.empty((*cycles.shape[:-1], 2 * count, cycles.shape[-1]))
    if columns.size:
        _waves(
            np.require(cycles.reshape(-1, cycles.shape[-1]), float, ["C", "W"]),
            columns.reshape(-1, *columns.shape[-2:]),
        )
    return columns.mT


@kernel()
def _waves(cycles: Floats, columns: Floats) -> None:
    """By Taylor's series for a quarter of the angle, and then by rotation. Unlike libm's calls, that is vectorised."""
    for series in range(len(cycles)):
        phase, cosine, sine = cycles[series], columns[series, 0], columns[series, 1]
        for i in range(len(phase)):
            angle = np.pi / 2 * (phase[i] - np.rint(phase[i]))
            real = imaginary = 1.0
            for power in range(16, 0, -2):
                real = 1 - real * angle * angle * (1 / (power * (power - 1)))
                imaginary = 1 - imaginary * angle * angle * (1 / (power * (power + 1)))
            imaginary *= angle
            real, imaginary = real * real - imaginary * imaginary, 2 * real * imaginary
            cosine[i], sine[i] = real * real - imaginary * imaginary, 2 * real * imaginary
        for j in range(2, columns.shape[1], 2):
            last, beside = columns[series, j - 2], columns[series, j - 1]
            own, other = columns[series, j], columns[series, j + 1]
            for i in range(len(phase)):
                own[i], other[i] = last[i] * cosine[i] - beside[i] * sine[i], last[i] * sine[i] + beside[i] * cosine[i]


def differentiated(columns: Floats, rates: Floats, order: int) -> Floats:
    """Of `waves`, whose harmonics have these rates in cycles."""
    if not order:
        return columns
    return np.asarray((np.ascontiguousarray(columns).view(complex) * (2j * np.pi * rates) ** order).view(float))


def spline_centres(count: int) -> Floats:
    return (np.arange(count) - 1.0) / (count - 3)


def splines(u: Floats, count: int, order: int = 0) -> Floats:
    """Evenly spaced cubic B-splines, or their derivatives. Shape (..., count).

    Only four are not zero at any place, where SciPy's `BSpline` would work out all.
    """
    place = u.ravel() * (count - 3)
    first = np.minimum(np.maximum(place.astype(int), 0), count - 4)
    powers = np.ones((4, u.size))
    np.subtract(place, first, out=powers[1])
    np.multiply(powers[1], powers[1], out=powers[2])
    np.multiply(powers[1], powers[2], out=powers[3])
    columns, pieces = np.zeros(count * u.size), _spline_pieces(order) @ powers[: 4 - order]
    columns[(first + np.arange(4)[:, None]) * u.size + np.arange(u.size)] = pieces * ((count - 3) ** order / 6)
    return columns.reshape(count, -1).T.reshape(*u.shape, count)


@cache
def _spline_pieces(order: int) -> Floats:
    """Six times each of the four, in powers of the place between two knots."""
    pieces = np.array([[1.0, -3, 3, -1], [4, 0, -6, 3], [1, 3, 3, -3], [0, 0, 0, 1]])
    return np.asarray(np.polynomial.polynomial.polyder(pieces, order, axis=1))
