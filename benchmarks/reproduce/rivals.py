"""The other tests that Benavoli and Mangili ran themselves. Each returns a p-value, or one for each of its variants."""

from fractions import Fraction
from math import comb

import numpy as np
import pymannkendall
from scipy import optimize, signal, stats

_BOOTSTRAPS = 200


def pardo_fernandez(x: np.ndarray, y: np.ndarray, group: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """T¹_CM and T²_CM (Pardo-Fernández, Van Keilegom and González-Manteiga 2007), for x on [0, 1].

    They compare the distribution of the residuals from each group's own curve with that from the pooled curve: the
    first group by group, the second with the groups pooled. The null distribution comes from a smooth bootstrap.
    """
    members = [np.flatnonzero(group == label) for label in np.unique(group)]
    bandwidth = len(x) ** -0.3
    nearness = np.maximum(1 - (np.subtract.outer(x, x) / bandwidth) ** 2, 0)
    pooled, own = (w / w.sum(axis=0) for w in (nearness, nearness * np.equal.outer(group, group)))

    def spread(values: np.ndarray) -> np.ndarray:
        return np.sqrt(np.maximum(values**2 @ own - (values @ own) ** 2, 1e-12))

    def statistics(values: np.ndarray) -> np.ndarray:
        null, free = ((values - values @ smoother) / spread(values) for smoother in (pooled, own))
        return np.array(
            [sum(_cramer_von_mises(null[:, m], free[:, m]) for m in members), _cramer_von_mises(null, free)]
        )

    residuals = (y - y @ own) / spread(y)
    errors = np.empty((_BOOTSTRAPS, len(x)))
    for rows in members:
        shape, blur = (_BOOTSTRAPS, len(rows)), 2 * len(rows) ** -0.3
        resampled = rng.choice(stats.zscore(residuals[rows]), shape)
        errors[:, rows] = np.sqrt(1 - blur**2) * resampled + blur * rng.standard_normal(shape)
    exceeded = statistics(y @ pooled + spread(y) * errors) >= statistics(y[None])
    return (1 + exceeded.sum(axis=1)) / (1 + _BOOTSTRAPS)


def _cramer_von_mises(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """n ∫ (F − G)² dF for each row, where F and G are the distribution functions of `first` and `second`."""
    n = first.shape[1]
    in_first = np.argsort(np.hstack([first, second]), axis=1) < n
    gap = np.where(in_first, 1, -1).cumsum(axis=1) / n
    return (gap**2 * in_first).sum(axis=1)


def schoenfeld(time: np.ndarray, group: np.ndarray) -> float:
    """Grambsch and Therneau's (1994) test on Kaplan-Meier time, for two groups with untied, uncensored events.

    This is the form that R's cox.zph had when the paper was written, with the variance averaged over the events.
    """
    z = group[np.argsort(time)]
    ones, zeros = (members[::-1].cumsum()[::-1] for members in (z == 1, z == 0))

    cox = optimize.minimize_scalar(lambda b: np.log(ones * np.exp(b) + zeros).sum() - b * z.sum(), bounds=(-20, 20))
    share = ones / (ones + zeros * np.exp(-cox.x))
    clock = np.arange(len(z)) - (len(z) - 1) / 2
    return float(stats.chi2.sf((clock @ (z - share)) ** 2 / (np.mean(share * (1 - share)) * (clock @ clock)), 1))


def seasonal_kendall(y: np.ndarray, period: int) -> tuple[float, bool]:
    """The two-sided p-value, and whether the trend rises."""
    result = pymannkendall.seasonal_test(y, period=period)
    return float(result.p), bool(result.s > 0)


def fisher_g(y: np.ndarray) -> float:
    """Fisher's (1929) exact test of the largest periodogram ordinate. Its alternating sum needs exact arithmetic."""
    power = signal.periodogram(y)[1][1 : (len(y) + 1) // 2]
    m, g = len(power), Fraction(power.max() / power.sum())
    return float(sum((-1) ** (j - 1) * comb(m, j) * (1 - j * g) ** (m - 1) for j in range(1, int(1 / g) + 1)))
