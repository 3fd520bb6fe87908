"""Terms: named columns made from the inputs, with a prior on their coefficients."""

from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from typing import ClassVar, Self, cast

import numpy as np

from curvetest.arrays import Array, Bools, Floats, Ints, keeps_step
from curvetest.model.basis import differentiated, legendre_powers, polynomials, spline_centres, splines, waves
from curvetest.model.rows import Inputs

CHUNK_ROWS = 2**12  # of columns, which then fit in a processor's cache
MOST_SPLINES = 96
SPLINES_PER_ROOT_ROW = 3.2  # more than a curve could ever show, and few enough to solve quickly
LONGEST_LENGTH = 1.0  # of a Matérn kernel, as a share of the range. The shortest is the least that the basis resolves.
# The prior variance of a curve's strongest mode over that mode's noise variance. The first size is no bend at all, and
# the last suits noise-free data.
CURVE_SIZES = np.concatenate([[0.0], 2.5 ** np.arange(33.0)])
STRAIGHT = 0.4  # the prior of no bend
SIZE_DECAY = 0.1  # the prior of the others falls as this power of the size

# How a cycle's variance falls from one harmonic to the next, as a power of its number, and the prior of each: a sine,
# a smooth wave, a sawtooth, a train of spikes.
CYCLE_SHAPES = {np.inf: 0.55, 4.0: 0.1, 2.0: 0.17, 0.6: 0.18}
# The noncentrality of an effect, and the prior of each: barely detectable, clear and obvious, then a thin tail of huge
# ones, without which overwhelming data would be judged by how well they suit a small effect.
EFFECT_SIZES = {5.0: 0.3, 18.0: 0.33, 70.0: 0.25, 500.0: 0.07, 5e3: 0.03, 1e5: 0.015, 1e9: 0.005}
MOST_HARMONICS = 8
ROWS_PER_HARMONIC = 7  # that carry the variance, for the harmonics' scores to be independent
ADJUST = "adjust"  # the name of the covariates' term, and of their input


@dataclass(frozen=True)
class Flat:
    """No prior. The term may be absent, with the log prior odds `absence`, which pay for its flat prior too."""

    absence: float | None = None


@dataclass(frozen=True)
class Known:
    """A Gaussian prior with this precision, (series or 1, p, p), in units of the noise's."""

    precision: Floats


@dataclass(frozen=True)
class Smoothness:
    """A Gaussian prior of unknown size, whose covariance has one of these `roots`, each (p, rank)."""

    roots: tuple[Floats, ...]


@dataclass(frozen=True)
class Spectrum:
    """Independent harmonics of unknown shape and size. `presence`, (series or 1,), is the log odds that any exist."""

    presence: Floats


Prior = Flat | Known | Smoothness | Spectrum


@dataclass(frozen=True)
class Term:
    """Columns of the design.

    A `smooth` term is as good as straight across a cell, and a `common` one is the same in every group at one x.
    """

    name: str
    size: int
    prior: Prior = Flat()
    source: str = "u"
    smooth: ClassVar[bool] = True
    common: ClassVar[bool] = True

    @property
    def optional(self) -> bool:
        return isinstance(self.prior, Flat) and self.prior.absence is not None

    def columns(self, inputs: Inputs, order: int = 0) -> Floats:
        """Shape (n, size), or (series, n, size). With an `order`, that derivative with respect to the source."""
        raise NotImplementedError

    def values(self, coefficients: Floats, inputs: Inputs) -> Floats:
        """(series, size) to (series, n)."""
        where, fine = inputs[self.source], 64 * MOST_SPLINES
        if len(where) <= fine:
            return coefficients @ self.columns(inputs).T
        grid = np.linspace(0, 1, fine)
        return np.array([np.interp(where, grid, curve) for curve in self.values(coefficients, {self.source: grid})])

    def series(self, chosen: Ints) -> Self:
        if isinstance(self.prior, Known):
            return replace(self, prior=Known(of_series(self.prior.precision, chosen)))
        if isinstance(self.prior, Spectrum):
            return replace(self, prior=Spectrum(of_series(self.prior.presence, chosen)))
        return self


def of_series(values: Array, chosen: Ints | slice) -> Array:
    """An array whose first axis has length one serves every series."""
    return values if len(values) == 1 else cast(Array, values[chosen])


@dataclass(frozen=True)
class Polynomial(Term):
    """Legendre polynomials of unit variance on [0, 1], from the degree `first` up."""

    first: int = 0

    def columns(self, inputs: Inputs, order: int = 0) -> Floats:
        return polynomials(inputs[self.source], self.first + self.size, order)[:, self.first :]

    def values(self, coefficients: Floats, inputs: Inputs) -> Floats:
        """By Horner's rule, which needs no array of columns."""
        *lower, top = (legendre_powers(self.first + self.size, 0)[:, self.first :] @ coefficients.T)[..., None]
        u = inputs[self.source]
        if not lower:
            return np.asarray(top.repeat(len(u), axis=1))
        values = top * (centred := 2 * u - 1)
        for coefficient in lower[:0:-1]:
            values += coefficient
            values *= centred
        values += lower[0]
        return np.asarray(values)


LEVEL, SLOPE = Polynomial("level", 1), Polynomial("slope", 1, first=1)


@dataclass(frozen=True)
class Spline(Term):
    """Cubic B-splines whose coefficients are a Matérn-5/2 process."""

    @classmethod
    def suited_to(cls, name: str, rows: int, levels: int) -> "Spline":
        size = int(min(levels + 4, max(SPLINES_PER_ROOT_ROW * np.sqrt(rows), 16), MOST_SPLINES))
        return cls(name, size, _smoothness(size))

    def columns(self, inputs: Inputs, order: int = 0) -> Floats:
        return splines(inputs[self.source], self.size, order)


@dataclass(frozen=True, kw_only=True)
class Harmonics(Term):
    """A cosine and a sine for each multiple of a `frequency`, (series or 1,), in cycles per span.

    Phases count from the middle of the span. A harmonic has columns of zeros if it is above `fastest`, as an alias, or
    if it is also one of a `faster` cycle, (series or 1, cycles). A cycle that keeps step with the frequency `day`
    follows the local clock, which is ahead by the input "zone". `wander`, (series or 1, knots), adds to the phase.
    """

    frequency: Floats
    source: str = "x"
    fastest: float = np.inf
    day: float = 0.0
    faster: Floats = field(default_factory=lambda: np.zeros((1, 0)))
    wander: Floats = field(default_factory=lambda: np.zeros((1, 0)))
    smooth: ClassVar[bool] = False

    def phase(self, inputs: Inputs) -> Floats:
        """In cycles, (series or 1, n)."""
        x, frequency = inputs[self.source], self.frequency[:, None]
        phase = frequency * (x - 0.5)
        if self.day and "zone" in inputs:
            phase += frequency * keeps_step(frequency, self.day) * inputs["zone"]
        if self.wander.size:
            phase = phase + [np.interp(x, np.linspace(0, 1, len(own)), own) for own in self.wander]
        return phase

    @cached_property
    def rates(self) -> Floats:
        return self.frequency[:, None] * np.arange(1, self.size // 2 + 1)

    @cached_property
    def absent(self) -> Bools:
        """The columns of zeros, (series or 1, size)."""
        absent = (rates := self.rates) > self.fastest
        if self.faster.size:
            absent[:, 1:] |= (from_multiple(rates[:, 1:, None], self.faster[:, None]) < 0.5).any(axis=-1)
        return absent.repeat(2, axis=1)

    def columns(self, inputs: Inputs, order: int = 0) -> Floats:
        columns = differentiated(waves(self.phase(inputs), self.size // 2), self.rates[:, None], order)
        if (absent := self.absent).any():
            columns.mT[absent] = 0
        return columns[0] if len(columns) == 1 else columns

    def values(self, coefficients: Floats, inputs: Inputs) -> Floats:
        firsts = range(0, len(inputs[self.source]), CHUNK_ROWS)
        chunks = ({name: own[..., first : first + CHUNK_ROWS] for name, own in inputs.items()} for first in firsts)
        return np.hstack([(self.columns(part) @ coefficients[..., None])[..., 0] for part in chunks])

    def series(self, chosen: Ints) -> Self:
        frequency, faster, wander = (of_series(own, chosen) for own in (self.frequency, self.faster, self.wander))
        return replace(super().series(chosen), frequency=frequency, faster=faster, wander=wander)


def from_multiple(frequency: Floats, base: Floats) -> Floats:
    """The distance to the nearest harmonic of `base`."""
    return np.asarray(np.abs(frequency - base * np.maximum(np.rint(frequency / base), 1)))


@dataclass(frozen=True, kw_only=True)
class Detuning(Term):
    """The derivative of a cycle with these `coefficients` with respect to its frequency, for a Gauss-Newton step."""

    cycle: Harmonics
    coefficients: Floats
    smooth: ClassVar[bool] = False

    def columns(self, inputs: Inputs, order: int = 0) -> Floats:
        turned = self.cycle.values(turned_by_phase(self.coefficients), inputs)
        return np.asarray(turned * (inputs[self.cycle.source] - 0.5))[..., None]


def turned_by_phase(coefficients: Floats) -> Floats:
    """The coefficients, (series, size), of a cycle's derivative with respect to its phase."""
    pairs = np.ascontiguousarray(coefficients).view(complex)
    return np.asarray((pairs * (-2j * np.pi * np.arange(1, pairs.shape[1] + 1))).view(float))


@dataclass(frozen=True, kw_only=True)
class Factor(Term):
    """A level for each stretch of the source, which begin at `edges`."""

    edges: Floats

    def columns(self, inputs: Inputs, order: int = 0) -> Floats:
        level = np.maximum(np.searchsorted(self.edges, inputs[self.source], "right") - 1, 0)
        return np.eye(self.size)[level] * (order == 0)


@dataclass(frozen=True)
class Covariates(Term):
    """The rows of the input `source`, which average to zero. Where that is not given, they are at their average."""

    smooth: ClassVar[bool] = False
    common: ClassVar[bool] = False

    @classmethod
    def of(cls, size: int) -> "Covariates":
        """The prior is flat but for what the design cannot tell apart, as a site from its region."""
        return cls(ADJUST, size, Known(1e-6 * np.eye(size)[None]), ADJUST)

    def columns(self, inputs: Inputs, order: int = 0) -> Floats:
        if order or self.source not in inputs:
            return np.zeros((len(inputs["u"]), self.size))
        return inputs[self.source].T

    def values(self, coefficients: Floats, inputs: Inputs) -> Floats:
        return coefficients @ self.columns(inputs).T


@dataclass(frozen=True, kw_only=True)
class By(Term):
    """A copy of `term` for each row of the input `source`, multiplied by it: group contrasts, or a covariate.

    The input is measured from its `origin`, (series or 1, copies, 1). Where there is an input "later", as after a
    baseline, the term is zero in the rows that it does not mark.
    """

    term: Term
    origin: Floats
    common: ClassVar[bool] = False

    @classmethod
    def of(cls, name: str, term: Term, source: str, origin: Floats) -> "By":
        """Several copies have a flat prior."""
        copies = origin.shape[1]
        return cls(name, copies * term.size, term.prior if copies == 1 else Flat(), source, term=term, origin=origin)

    def columns(self, inputs: Inputs, order: int = 0) -> Floats:
        factor, own = self._factor(inputs), self.term.columns(inputs, order).mT
        columns = (factor[:, :, None] * own[..., None, :, :]).reshape(-1, self.size, factor.shape[-1]).mT
        return np.asarray(columns[0] if len(columns) == 1 else columns)

    def values(self, coefficients: Floats, inputs: Inputs) -> Floats:
        curves = self.term.values(coefficients.reshape(-1, self.term.size), inputs)
        curves = curves.reshape(len(coefficients), -1, curves.shape[-1])
        return np.asarray((curves * self._factor(inputs)).sum(axis=1))

    def series(self, chosen: Ints) -> Self:
        return replace(super().series(chosen), origin=of_series(self.origin, chosen))

    def _factor(self, inputs: Inputs) -> Floats:
        factor = inputs[self.source] - self.origin
        return factor * inputs["later"] if "later" in inputs else factor


@cache
def matern_root(size: int, length: float) -> Floats:
    """Of the covariance of spline coefficients, with the strongest modes last."""
    distance = np.sqrt(5) * np.abs(np.subtract.outer(spline_centres(size), spline_centres(size))) / length
    values, vectors = np.linalg.eigh((1 + distance + distance**2 / 3) * np.exp(-distance))
    return np.asarray(vectors * np.sqrt(np.maximum(values, 0)))


@cache
def _smoothness(size: int) -> Smoothness:
    lengths = np.geomspace(min(1.6 / size, LONGEST_LENGTH / 20), LONGEST_LENGTH, 3)
    # A curve that needs the finer modes of a long length has a shorter one to turn to.
    ranks = (size, max(size // 2, 20), max(size // 5, 16))
    return Smoothness(tuple(matern_root(size, a)[:, -b:].copy() for a, b in zip(lengths, ranks, strict=True)))


def matern_modes(size: int, length: float) -> Floats:
    """The strongest columns of `matern_root`, which are all that a test needs."""
    return matern_root(size, length)[:, -round(3 + 1 / length) :]


@cache
def curve_size_log_prior() -> Floats:
    bent = CURVE_SIZES[1:] ** -SIZE_DECAY
    return np.asarray(np.log(np.concatenate([[STRAIGHT], (1 - STRAIGHT) * bent / bent.sum()])))


@cache
def cycle_shapes(size: int) -> tuple[Floats, Floats]:
    """Each column's share of the variance, (shapes, size), and the shapes' priors. One harmonic has one shape."""
    if size == 2:
        return np.full((1, 2), 0.5), np.ones(1)
    shares = np.array([np.arange(1.0, size // 2 + 1) ** -power for power in CYCLE_SHAPES]).repeat(2, axis=1)
    return shares / shares.sum(axis=1, keepdims=True), np.array([*CYCLE_SHAPES.values()])
