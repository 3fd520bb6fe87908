"""Random sizes, designs, curves and noise for the tables of false claims and of power."""

from collections.abc import Callable

import numpy as np
from scipy import signal

Rng = np.random.Generator

RISING, FALLING = ("increasing", "net increase"), ("decreasing", "net decrease")


def between(rng: Rng, low: float, high: float) -> float:
    """Evenly in the logarithm."""
    return low * (high / low) ** rng.random()


def whole_between(rng: Rng, low: int, high: int) -> int:
    return round(between(rng, low, high))


def positions(rng: Rng, m: int) -> np.ndarray:
    """Even, uneven or geometric, on [0, 1]."""
    return [np.linspace(0, 1, m), np.sort(rng.random(m)), np.geomspace(1e-3, 1, m)][rng.integers(3)]


def smooth(rng: Rng, u: np.ndarray, count: int | None = None, terms: int = 4) -> np.ndarray:
    """One random smooth curve of about unit size on [0, 1], or `count` of them."""
    order = np.arange(terms)
    weights = rng.standard_normal((count, terms) if count else terms) / (1 + order)
    return weights @ np.cos(np.pi * order[:, None] * u)


def ar(rng: Rng, m: int, phi: float) -> np.ndarray:
    """AR(1) of unit variance."""
    shocks = rng.standard_normal(m)
    shocks[1:] *= np.sqrt(1 - phi**2)
    return signal.lfilter([1], [1, -phi], shocks)


def long_memory(rng: Rng, m: int) -> np.ndarray:
    """Noise with a spectrum of 1 / f^0.4 to 1 / f^0.8, as climate and rivers have."""
    spectrum = np.fft.rfftfreq(16 * m)[1:] ** -rng.uniform(0.2, 0.4) * ([1, 1j] @ rng.standard_normal((2, 8 * m)))
    noise = np.fft.irfft(np.r_[0, spectrum])
    return noise[:m] / noise.std()


def counts(rng: Rng, mean: np.ndarray, size: float) -> np.ndarray:
    """Negative binomial, nearly Poisson for a large `size`."""
    return rng.poisson(mean * rng.gamma(size, 1 / size, len(mean)))


def mostly_zero(rng: Rng, m: int) -> np.ndarray:
    return [np.round(0.3 * rng.standard_normal(m)), rng.exponential(size=m) * (rng.random(m) < 0.2)][rng.integers(2)]


def replicated(rng: Rng, m: int) -> tuple[np.ndarray, Callable[[], np.ndarray]]:
    """Positions in replicate, and noise of which the replicates share up to half."""
    copies, shared = rng.integers(2, 5), rng.uniform(0.3, 1)

    def noise() -> np.ndarray:
        return np.repeat(shared * rng.standard_normal(m), copies) + rng.standard_normal(m * copies)

    return np.repeat(np.arange(m) / m, copies), noise


def long_form(u: np.ndarray, curves: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """x, y and the row's number, from a curve per row."""
    return np.tile(u, len(curves)), np.ravel(curves), np.repeat(np.arange(len(curves)), len(u))


def rhythm(rng: Rng, hours: np.ndarray, size: float = 1) -> np.ndarray:
    """A daily cycle in white noise. It shrinks as rows are added, so that the textbook's power stays in mid-range."""
    cycle = np.cos(2 * np.pi * (hours / 24 + rng.random()))
    return size * np.sqrt(26 / len(hours)) * cycle + rng.standard_normal(len(hours))


def widening_gap(rng: Rng, u: np.ndarray, size: float = 1) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """x, y and the group, for two curves in white noise. The gap shrinks as the `rhythm` does."""
    x, group = np.r_[u, u], np.repeat([0, 1], len(u))
    return x, 3 * np.sin(2 * x) + size * np.sqrt(75 / len(u)) * group * x + rng.standard_normal(len(x)), group
