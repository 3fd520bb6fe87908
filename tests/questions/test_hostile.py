"""Awkward numbers get the right answer, or an error that names the cause."""

import numpy as np
import pandas as pd
import pytest

import curvetest as ct

X = np.linspace(0, 1, 60)
NOISE = np.random.default_rng(0).normal(size=60)
GROUP = np.arange(60) % 2
ONE_SERIES = [ct.fit, ct.monotonicity, ct.convexity, ct.trend, ct.periodicity]
EVERY = [*ONE_SERIES, lambda x, y, **options: ct.equality(x, y, np.arange(len(y)) % 2, **options)]


@pytest.mark.parametrize(
    ("test", "y", "verdict"),
    [
        (ct.monotonicity, X, "increasing"),
        (ct.monotonicity, np.exp(-5 * X), "decreasing"),
        (ct.monotonicity, np.sin(7 * X), "not monotone"),
        (ct.monotonicity, X > 0.5, "increasing"),
        (ct.convexity, X**2, "convex"),
        (ct.convexity, np.log(X + 0.2), "concave"),
        (ct.convexity, 3 * X, "inconclusive"),
        (ct.convexity, np.sin(7 * X), "neither"),
        (ct.trend, -X, "decreasing"),
        (ct.trend, np.sin(33 * X), "inconclusive"),
        (ct.trend, np.sin(33 * X) + X / 10, "increasing"),
        (ct.periodicity, np.sin(33 * X), "periodic"),
        (ct.periodicity, X, "inconclusive"),
        (ct.periodicity, np.exp(3 * X), "inconclusive"),
        (ct.periodicity, X > 0.4, "inconclusive"),
    ],
)
def test_noise_free_data(test, y, verdict):
    assert test(X, y).verdict == verdict


@pytest.mark.parametrize("x", [X, np.repeat(X[::2], 2)], ids=["interleaved", "aligned"])
@pytest.mark.parametrize("curve", [np.exp, np.positive, lambda x: np.sin(9 * x)])
def test_noise_free_groups(x, curve):
    assert ct.equality(x, curve(x), GROUP).verdict == "inconclusive"
    assert ct.equality(x, curve(x) + 0.05 * GROUP, GROUP).verdict == "different"


def test_a_constant_group_beside_a_varying_one():
    assert ct.equality(X, GROUP * (X + NOISE / 20), GROUP).verdict == "different"


@pytest.mark.parametrize("test", EVERY)
@pytest.mark.parametrize(
    ("x", "y", "cause"),
    [
        (X, np.ones(60), "'y' is constant"),
        (X, 0.1 * np.arange(1, 61) / np.arange(1, 61), "'y' is constant"),
        (np.ones(60), NOISE, "'x' has 1 distinct value"),
        ([], [], "0 usable rows, and at least"),
        ([1, 2, 3], [np.nan, np.nan, 3.0], "1 usable row, and at least"),
        (X, np.r_[NOISE[1:], np.inf], "'y', row 60"),
    ],
)
def test_degenerate_data_are_refused(test, x, y, cause):
    with pytest.raises(ct.InputError, match=cause):
        test(x, y)


@pytest.mark.parametrize("x_size", [1e-300, 1e300])
@pytest.mark.parametrize("y_size", [1e-300, 1e300])
def test_extreme_magnitudes(x_size, y_size):
    x, y = X * x_size, (X + NOISE / 30) * y_size
    assert ct.monotonicity(x, y).net_change.value == pytest.approx(y_size, rel=0.1)
    assert ct.trend(x, y).verdict == "increasing"
    assert ct.convexity(x, (X**2 + NOISE / 100) * y_size).verdict == "convex"
    assert ct.equality(x, y + y_size * GROUP, GROUP).contrasts[1, 0].value == pytest.approx(y_size, rel=0.1)
    assert ct.periodicity(x, (np.sin(40 * X) + NOISE / 5) * y_size).period.value == pytest.approx(
        x_size * np.pi / 20, rel=0.02
    )
    assert ct.fit(x, y).mean(x[30])[0] == pytest.approx(y_size / 2, rel=0.1)


@pytest.mark.parametrize("wild", [1e2, 1e5, 1e9])
@pytest.mark.parametrize("row", [0, 25, 59])
def test_one_wild_value_is_set_aside(wild, row):
    y = X + NOISE / 20
    y[row] = wild
    assert ct.trend(X, y).slope.value == pytest.approx(1, abs=0.1)
    assert ct.monotonicity(X, y).net_change.value == pytest.approx(1, abs=0.15)
    assert ct.periodicity(X, y + np.sin(40 * X)).period.value == pytest.approx(np.pi / 20, rel=0.02)


def test_zoned_times_are_instants_but_a_day_peaks_by_the_local_clock():
    dates = pd.date_range("2021-03-20", periods=24 * 20, freq="h", tz="UTC")
    y = np.sin(2 * np.pi * np.arange(len(dates)) / 24) + np.resize(NOISE, len(dates)) / 5
    utc, local = (ct.periodicity(dates.tz_convert(zone), y, period="24h") for zone in ("UTC", "Asia/Tokyo"))
    assert (utc.peak.value, local.peak.value) == pytest.approx((6 / 24, 15 / 24), abs=0.02)
    summer = dates.tz_convert("Europe/Berlin")
    assert ct.trend(summer, y, period=None).to_dict() == ct.trend(dates, y, period=None).to_dict()


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: ct.equality(X, NOISE, X > 0.5), "does not overlap"),
        (lambda: ct.equality(X, NOISE, GROUP, subject=GROUP), "confounded"),
        (lambda: ct.equality(X, NOISE, np.zeros(60)), "has 1 group"),
        (lambda: ct.equality(X, NOISE, np.arange(60) % 20 == 0), "3 usable rows"),
        (lambda: ct.equality(np.arange(1e4), np.arange(1e4), np.arange(10**4)), "takes 2 to 100"),
        (lambda: ct.equality(X, NOISE, GROUP, reference="c"), "'c' is not a value"),
        (lambda: ct.equality(X, np.exp(NOISE), GROUP, scale="log", margin=0.2), "ratio"),
        (lambda: ct.periodicity(X, NOISE, period=0.01), "too short"),
        (lambda: ct.periodicity(X**2, NOISE, period=(1e-12, 1)), "limit is 10,000,000 cycles"),
        (lambda: ct.periodicity(X, NOISE, period=3), "too long"),
        (lambda: ct.periodicity(X, NOISE, period=None), "nothing to test"),
        (lambda: ct.trend(X, NOISE, alternative="up"), "alternative must be"),
        (lambda: ct.monotonicity(X, NOISE, tolerance=5), "tolerance must be"),
        (lambda: ct.trend(X, 0 * X, family="poisson"), "constant"),
        (lambda: ct.trend(X, GROUP - 1, family="poisson"), "row 1: -1 is negative"),
        (lambda: ct.trend(X, X, family="poisson"), "row 2: .* not a whole number"),
        (lambda: ct.fit(X, 3 * GROUP, family="binomial", trials=2), "row 2: 3 is more than the trials"),
        (lambda: ct.proportionality(X, GROUP, covariate=0 * X), "'covariate' is constant"),
        (lambda: ct.proportionality(X, GROUP), "either a group or a covariate"),
        (lambda: ct.fit(X, NOISE).mean(2), "within the range"),
    ],
)
def test_impossible_requests_name_the_cause(call, cause):
    with pytest.raises(ct.InputError, match=cause):
        call()


@pytest.mark.parametrize("cycles", [30, 70, 180, 400])
def test_a_long_record_gives_the_period_and_not_a_multiple(cycles):
    x = np.linspace(0, 1, 3000)
    y = 2 * np.sin(2 * np.pi * cycles * x) + np.random.default_rng(0).normal(size=3000)
    assert ct.periodicity(x, y).period.value == pytest.approx(1 / cycles, rel=1e-3)
