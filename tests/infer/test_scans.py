"""The periodogram, the windows and the bands against independent calculations."""

import numpy as np
import pytest
from scipy import special, stats

from curvetest.infer import spectrum
from curvetest.infer.bands import band
from curvetest.infer.conditions import Conditions
from curvetest.infer.search import Search
from curvetest.infer.spectrum import Frequencies
from curvetest.infer.windows import Windows
from curvetest.solve.student import Joint


@pytest.mark.parametrize("direct_values", [0, np.inf], ids=["fast", "direct"])
@pytest.mark.parametrize(("series", "beyond"), [(1, 0), (3, 1)])
def test_the_periodogram_equals_its_defining_sum(series, beyond, direct_values, monkeypatch):
    monkeypatch.setattr(spectrum, "DIRECT_VALUES", direct_values)
    rng = np.random.default_rng(0)
    x, values = np.sort(rng.random(300)), rng.normal(size=(series, 300))
    grid = Frequencies.spanning(Search(2, 150, 2, np.inf), 150, 2)
    sums = values @ np.exp(2j * np.pi * np.outer(x, grid.step * np.arange(grid.top + 1 + beyond)))
    expected = np.abs(sums) ** 2 / (values**2).sum(axis=1, keepdims=True)
    np.testing.assert_allclose(grid.power(x, values, beyond), expected, atol=1e-3)


@pytest.mark.parametrize("kept", [slice(None), np.r_[0, 0, 3:70, 69, 90:101]], ids=["whole", "gaps and ties"])
def test_the_periodogram_on_a_lattice_equals_its_defining_sum(kept):
    x = np.linspace(0, 1, 101)[kept]
    values, grid = (
        np.random.default_rng(0).normal(size=(2, len(x))),
        Frequencies.spanning(Search(2, 50, 2, 50, steps=100), 50, 2),
    )
    sums = values @ np.exp(2j * np.pi * np.outer(x, grid.step * np.arange(grid.top + 601)))
    assert grid.padded
    np.testing.assert_allclose(
        grid.power(x, values, 600), np.abs(sums) ** 2 / (values**2).sum(axis=1)[:, None], atol=1e-9
    )


def test_local_power_is_exponential_under_coloured_noise():
    noise = np.convolve(np.random.default_rng(1).normal(size=20_002), [1, 0.8, 0.4], "valid")
    grid = Frequencies.spanning(Search(50, 9000, 1, 10_000), 9000, 1)
    power = grid.local_power(grid.power(np.linspace(0, 1, 20_000), noise[None], grid.margin))[0, grid.first : grid.last]
    np.testing.assert_allclose(np.quantile(power, [0.5, 0.99]), stats.expon.ppf([0.5, 0.99]), rtol=0.05)


@pytest.mark.parametrize("degree", [1, 2])
def test_windows_match_local_polynomials_and_never_turn_against_the_shape(degree):
    rng = np.random.default_rng(2)
    x, weight, y = np.sort(rng.random(70)), rng.uniform(0.2, 5, 70), rng.normal(size=70)
    windows = Windows.over(x[None], weight[None], degree)
    for first, last, contrast in list(zip(windows.first, windows.last, windows.contrast[0], strict=True))[::25]:
        part = slice(first, last + 1)
        position = (x[part] - x[first]) / (x[last] - x[first])
        assert contrast @ y == pytest.approx(np.polyfit(position, y[part], degree, w=np.sqrt(weight[part]))[0])
    # Every rising curve is a sum of steps, and every convex one of hinges.
    extremes = (x[:, None] > x) * (x[:, None] - x) ** (degree - 1)
    assert (windows.contrast @ extremes).min() > -1e-7


@pytest.mark.parametrize("distance", [2.0, 4.0, 6.0])
def test_the_chance_of_any_violation_holds_far_out(distance):
    curve = Joint(np.full((1, 10), -distance), np.eye(10)[None], np.array([1e9]))
    each = Conditions(np.arange(10)[:, None], np.ones((1, 10, 1)))
    exact = -np.expm1(10 * special.log_ndtr(distance))
    assert each.violation_tail(np.zeros((1, 10)), curve, curve.deviations(20_000, 0))[0] == pytest.approx(
        exact, rel=0.3, abs=0
    )


@pytest.mark.parametrize(("length", "dof"), [(0.1, 30.0), (1.0, 5.0), (1.0, 1.0)])
def test_a_band_holds_whole_curves(length, dof):
    u = np.linspace(0, 1, 80)
    covariance = np.exp(-(((u[:, None] - u) / length) ** 2) / 2) * np.outer(1 + u, 1 + u) + 1e-8 * np.eye(80)
    _, low, high = band(Joint(u[None], covariance[None], np.array([dof])), 0.05)[0].T
    draws = stats.multivariate_t(u, covariance, dof, allow_singular=True).rvs(20_000, np.random.default_rng(3))
    assert 0.035 < ((draws < low) | (draws > high)).any(axis=1).mean() < 0.056
