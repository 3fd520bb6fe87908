"""The tests that a textbook would use where the noise is independent and the shape of the effect is known."""

import numpy as np
from scipy import stats


def f_test(y: np.ndarray, extra: np.ndarray, base: np.ndarray | None = None) -> float:
    """The p-value of the `extra` columns by least squares, beside a constant and `base`."""
    small = np.ones((len(y), 1)) if base is None else np.c_[np.ones(len(y)), base]
    (before, p), (after, q) = (
        (np.sum((y - x @ np.linalg.pinv(x) @ y) ** 2), np.linalg.matrix_rank(x)) for x in (small, np.c_[small, extra])
    )
    return float(stats.f.sf((before - after) / (q - p) / (after / (len(y) - q)), q - p, len(y) - q))


def cosinor(x: np.ndarray, y: np.ndarray, period: float = 24) -> float:
    return f_test(y, np.c_[np.cos(2 * np.pi * x / period), np.sin(2 * np.pi * x / period)])


def polynomial_gap(x: np.ndarray, y: np.ndarray, group: np.ndarray) -> float:
    """A quadratic gap between two groups that share a cubic on [0, 1]."""
    cubic = np.polynomial.legendre.legvander(2 * x - 1, 3)
    return f_test(y, cubic[:, :3] * group[:, None], cubic)


def largest_t(rng: np.random.Generator, differences: np.ndarray, draws: int = 499) -> float:
    """The sign-flipping p-value of the largest |t| along paired differences, a curve per row."""
    signs = np.vstack([np.ones(len(differences)), rng.choice([-1, 1], (draws, len(differences)))])
    largest = (np.abs(signs @ differences) / np.linalg.norm(differences, axis=0)).max(axis=1)
    return float(np.mean(largest >= largest[0] - 1e-12))


def largest_break(rng: np.random.Generator, y: np.ndarray, draws: int = 199) -> float:
    """The simulated p-value of the largest Chow statistic for a break in a line, with 15% trimmed (Andrews 1993)."""
    x = np.linspace(0, 1, len(y))
    series, line = np.c_[y, rng.standard_normal((len(y), draws))], np.linalg.qr(np.c_[x**0, x])[0]
    series -= line @ (line.T @ series)
    breaks = (x >= x[(x > 0.15) & (x < 0.85), None])[..., None] * line
    bases = np.linalg.qr(breaks - line @ (line.T @ breaks))[0]
    largest = ((bases.mT @ series) ** 2).sum(axis=1).max(axis=0) / (series**2).sum(axis=0)
    return float(np.mean(largest >= largest[0]))
