"""Designs and noise that invite a false claim or a useless interval."""

import numpy as np
import pytest
from scipy import stats

import curvetest as ct
from benchmarks.draws import FALLING, RISING, ar, counts, long_form
from tests.questions.rates import RUNS, at_least, at_most, singly


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize(("family", "size"), [("gaussian", 3.7), ("poisson", 1), ("poisson", 40), ("binomial", 1)])
@pytest.mark.parametrize("period", ["auto", 12])
def test_a_lone_event_among_zeros_is_not_periodic(period, family, size):
    for count, place in [(30, 11), (48, 20), (200, 77), (600, 599)]:
        x = np.arange(count)
        assert ct.periodicity(x, size * (x == place), period=period, family=family).verdict == "inconclusive"


def test_a_lone_count_at_the_start_of_a_short_record_is_not_periodic():
    x = np.arange(30)
    assert ct.periodicity(x, 40 * (x == 0), period=12, family="poisson").verdict == "inconclusive"


def test_red_noise_in_a_long_record_is_not_periodic(rng):
    y = np.array([ar(rng, 2049, phi) for phi in rng.uniform(0.8, 0.995, RUNS)])
    assert (singly("periodicity", np.arange(2049), y).pvalue <= 0.05).sum() <= at_most(0.05)


@pytest.mark.parametrize("place", [0, 1, 10, 30])
@pytest.mark.parametrize("wild", [500, 50_000])
def test_one_wild_count_does_not_reverse_a_rise(place, wild, rng):
    x = np.arange(60)
    y = rng.poisson(10 * 1.03**x)
    y[place] = wild
    result = ct.trend(x, y, family="poisson")
    assert result.verdict in RISING
    assert result.slope.value == pytest.approx(3, abs=0.6)
    assert place in result.outliers
    assert ct.monotonicity(x, y, family="poisson").verdict in RISING


@pytest.mark.parametrize("kind", ["rain", "rounded"])
def test_mostly_zeros_do_not_rise_and_fall(kind, rng):
    shape = (RUNS, 100)
    rain = rng.exponential(size=shape) * (rng.random(shape) < 0.2)
    y = rain if kind == "rain" else np.round(rng.normal(0, 0.35, shape))
    assert (singly("monotonicity", np.arange(100), y).pvalue <= 0.05).sum() <= at_most(0.05)


def test_counts_that_rise_from_zero_do_not_fall(rng):
    x = np.linspace(0, 1, 100)
    draws = [counts(rng, 8 * np.clip((x - 0.45) / 0.3, 0, 1), size) for size in np.geomspace(0.5, 5, RUNS)]
    verdicts = [ct.monotonicity(x, y, family="poisson").verdict for y in draws]
    assert sum(verdict in ("not monotone", *FALLING) for verdict in verdicts) <= at_most(0.05)
    assert sum(verdict in RISING for verdict in verdicts) >= at_least(0.8)


@pytest.mark.parametrize("visits", [2, 8])
def test_a_paired_design_has_the_interval_of_the_paired_t_test(visits, rng):
    shifts, widths = [], []
    for _ in range(15):
        curves = rng.normal(0, 5, (10, 1, visits)) + rng.normal(0, 0.3, (10, 2, 1)) + [[0], [1]]
        curves += rng.normal(0, 0.2, curves.shape)
        x, y, track = long_form(np.arange(visits), curves.reshape(20, visits))
        result = ct.equality(x, y, track % 2, subject=track // 2)
        low, high = stats.ttest_rel(*curves.mean(axis=2).T[::-1]).confidence_interval()
        gap = result.contrasts[1, 0]
        assert result.verdict == "different"
        shifts.append(abs(gap.value - (low + high) / 2) / (high - low))
        widths.append((gap.high - gap.low) / (high - low))
    assert np.median(shifts) < 0.03
    assert np.median(widths) == pytest.approx(1, abs=0.05)


def test_weather_that_two_groups_share_cancels(rng):
    x, group = np.tile(np.arange(60), 2), np.repeat([0, 1], 60)
    weather = np.tile([5 * ar(rng, 60, 0.5) for _ in range(RUNS)], 2)
    own = rng.normal(0, 0.3, weather.shape)
    null = singly("equality", x, weather + own, group=group)
    assert (null.pvalue <= 0.05).sum() <= at_most(0.05)
    assert ((null.contrast_low > 0) | (null.contrast_high < 0)).sum() <= at_most(0.05)
    paired_width = 2 * stats.t.isf(0.025, 59) * 0.3 * np.sqrt(2 / 60)
    assert np.median(null.contrast_high - null.contrast_low) < 1.15 * paired_width
    shifted = singly("equality", x, (weather + own + 0.3 * group)[:40], group=group)
    assert (shifted.pvalue <= 0.05).sum() >= at_least(0.95, 40)


def test_a_few_huge_counts_among_zeros_are_no_trend():
    rng = np.random.default_rng(0)
    counts = rng.poisson(rng.lognormal(-1, 3, (3000, 48)))
    found = singly("trend", np.arange(12).repeat(4), counts, family="poisson", independent=True, period=None)
    assert (found.probability > 1 - 0.002 / 2).sum() <= at_most(0.002, 3000)
    doubted = found[found.probability < 0.975]
    assert ((doubted.slope_low <= 0) & (doubted.slope_high >= 0)).all()


def test_a_wild_value_that_its_own_group_bends_to_is_no_gap():
    rng = np.random.default_rng(1)
    x, group = np.tile(np.sort(rng.random(12)), 2), np.repeat([0, 1], 12)
    noise = rng.normal(size=(1500, 24)) * np.where(rng.random((1500, 24)) < 0.05, 10, 1)
    pvalues = singly("equality", x, np.sin(6 * x) + 0.3 * noise, group=group, independent=True).pvalue
    assert (pvalues < 0.05).mean() < 0.07
    assert (pvalues < 0.01).mean() < 0.022
