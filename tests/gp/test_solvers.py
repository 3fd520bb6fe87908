"""The scan, the windows and the counts against independent calculations."""

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import special, stats

from curvetest.gp.basis import polynomials
from curvetest.gp.counts import Link, linearised
from curvetest.gp.rows import Rows
from curvetest.gp.seasonal import Seasonal
from curvetest.gp.shape import Windows, violation_tail
from curvetest.gp.spectrum import Frequencies
from curvetest.gp.student import Joint


def test_the_fast_periodogram_equals_the_direct_sum():
    rng = np.random.default_rng(0)
    x, values = np.sort(rng.random(500)), rng.normal(size=(2, 500))
    grid = Frequencies.spanning(2, 200, np.inf, 2)
    sums = values @ np.exp(2j * np.pi * np.outer(x, grid.step * np.arange(grid.top + 1)))
    expected = np.abs(sums) ** 2 / (values**2).sum(axis=1, keepdims=True)
    np.testing.assert_allclose(grid.power(x, values), expected, atol=1e-6)


def test_local_power_is_exponential_under_coloured_noise():
    noise = np.convolve(np.random.default_rng(1).normal(size=20_002), [1, 0.8, 0.4], "valid")
    grid = Frequencies.spanning(50, 9000, 10_000, 1)
    power = grid.local_power(np.linspace(0, 1, 20_000), noise[None])[0, grid.first : grid.last]
    np.testing.assert_allclose(np.quantile(power, [0.5, 0.99]), stats.expon.ppf([0.5, 0.99]), rtol=0.05)


@pytest.mark.parametrize("degree", [1, 2])
def test_windows_match_local_polynomials_and_never_turn_against_the_shape(degree):
    rng = np.random.default_rng(2)
    x, weight, y = np.sort(rng.random(70)), rng.uniform(0.2, 5, 70), rng.normal(size=70)
    windows = Windows.over(x, weight, degree)
    for first, last, contrast in list(zip(windows.first, windows.last, windows.contrast, strict=True))[::25]:
        part = slice(first, last + 1)
        position = (x[part] - x[first]) / (x[last] - x[first])
        assert contrast @ y == pytest.approx(np.polyfit(position, y[part], degree, w=np.sqrt(weight[part]))[0])
    # Every rising curve is a sum of steps, and every convex one of hinges.
    extremes = (x[:, None] > x) * (x[:, None] - x) ** (degree - 1)
    assert (windows.contrast @ extremes).min() > -1e-7


@pytest.mark.parametrize("distance", [2.0, 4.0, 6.0])
def test_the_chance_of_any_violation_holds_far_out(distance):
    curve = Joint(np.full(10, -distance), np.eye(10), 1e9)
    exact = -np.expm1(10 * special.log_ndtr(distance))
    assert violation_tail(np.eye(10), curve, seed=0) == pytest.approx(exact, rel=0.3)


@pytest.mark.parametrize("bounded", [False, True])
def test_linearised_counts_settle_at_the_glm(bounded):
    rng = np.random.default_rng(3)
    x, size = np.linspace(0, 1, 80), rng.integers(20, 60, 80)
    counts = rng.binomial(size, special.expit(2 * x - 1.5))
    cleaned = linearised(Rows(x, (counts / size)[None], size**-0.5), Link(bounded), Seasonal(2).pilot)
    family = sm.families.Binomial() if bounded else sm.families.Poisson()
    glm = sm.GLM(counts / size, polynomials(x, 2), family, var_weights=size).fit()
    np.testing.assert_allclose(cleaned.fitted[0], polynomials(x, 2) @ glm.params, atol=3e-3)
