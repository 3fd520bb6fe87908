"""Cases that users of other tools have tripped over, each with its right answer."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import curvetest as ct
from tests.questions.rates import RUNS, at_least, at_most, singly


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def two_groups(x, first, second, noise, rng):
    y = np.r_[first, second] + rng.normal(0, noise, 2 * len(x))
    return np.tile(x, 2), y, np.repeat(["a", "b"], len(x))


def test_alternating_noise_does_not_hide_a_short_rise():
    t = np.arange(12)
    result = ct.trend(t, 0.36 + 0.009 * t + 0.02 * (-1) ** t)
    assert result.verdict in ("increasing", "net increase")
    assert 0.975 < result.probability <= 1
    assert 0 < result.slope.low < 0.009 < result.slope.high


@pytest.mark.parametrize("as_dates", [False, True])
def test_the_slope_is_per_unit_of_time_and_not_per_row(as_dates, rng):
    years = np.array([2000, 2001, 2002, 2005, 2010, 2011, 2018, 2020])
    table = {"year": pd.to_datetime(years.astype(str)) if as_dates else years}
    y = 2 * (years - 2000) + rng.normal(0, 0.1, (2 * RUNS, 8))
    found = singly("trend", table["year"], y)
    assert ((found.slope_low < 2) & (found.slope_high > 2)).sum() >= at_least(0.95, len(y))
    assert np.median(found.slope_high - found.slope_low) < 0.06
    assert " per year (95% interval" in str(ct.trend("year", "y", data=table | {"y": y[0]}))


@pytest.mark.parametrize(
    ("y", "usable"), [([], "0 usable rows"), ([1.0], "1 usable row"), ([None, None, 3], "1 usable")]
)
def test_a_nearly_empty_series_is_told_its_count_and_the_minimum(y, usable):
    with pytest.raises(ct.InputError, match=f"{usable}.*at least 5"):
        ct.trend(np.arange(len(y)), y)


@pytest.mark.parametrize("period", ["auto", 12])
def test_a_season_with_a_month_always_missing(period, rng):
    month = np.arange(60)
    y = 0.05 * month + 2 * np.sin(2 * np.pi * month / 12) + rng.normal(0, 0.3, 60)
    y[(month < 6) | (month % 12 == 6)] = np.nan
    result = ct.trend(month, y, period=period)
    assert 0.03 < result.slope.low < 0.05 < result.slope.high < 0.07
    assert result.period.value == pytest.approx(12, abs=0.3)
    assert (result.n, result.missing) == (49, 11)
    assert "Used 49 rows; left out 11" in str(result)


@pytest.mark.parametrize(
    ("curve", "verdicts"),
    [
        (np.zeros_like, {"inconclusive"}),
        (np.positive, {"increasing", "net increase"}),
        (lambda x: np.minimum(3 * x, 1), {"increasing", "net increase"}),
        (lambda x: np.exp(-((x - 0.5) ** 2) / 0.03), {"not monotone"}),
    ],
    ids=["constant", "ramp", "plateau", "bump"],
)
def test_every_shape_gets_one_verdict(curve, verdicts, rng):
    x = np.linspace(0, 1, 30)
    assert ct.monotonicity(x, curve(x) + rng.normal(0, 0.1, 30)).verdict in verdicts


def test_a_gap_has_a_slope_with_a_band(rng):
    x = np.linspace(0, 1, 80)
    slope = ct.equality(*two_groups(x, np.sin(4 * x), np.sin(4 * x) + 2 * np.minimum(x, 0.5), 0.03, rng)).gap_slopes[
        "b", "a"
    ]
    growing, steady = np.searchsorted(slope.x, [0.25, 0.75])
    assert 0 < slope.low[growing] < 2 < slope.high[growing]
    assert slope.low[steady] < 0 < slope.high[steady] < 2


def test_red_noise_is_not_a_cycle_but_a_cycle_in_it_is_found(rng):
    t = np.arange(200)
    noise = lfilter([1], [1, -0.9], rng.normal(size=(RUNS, 300)))[:, 100:]
    alone, added = (singly("periodicity", t, noise + size * np.sin(2 * np.pi * t / 11)) for size in (0, 2))
    assert (alone.pvalue <= 0.05).sum() <= at_most(0.05)
    assert ((added.pvalue <= 0.05) & (abs(added.period - 11) < 0.3)).sum() >= at_least(0.9)
    assert "noise that may be correlated" in str(ct.periodicity(t, noise[0]))


@pytest.mark.parametrize("level", [1, 0.1])
@pytest.mark.parametrize(
    "test", [ct.fit, ct.monotonicity, ct.convexity, ct.trend, ct.periodicity, lambda x, y: ct.equality(x, y, x % 2 < 1)]
)
def test_rounding_error_is_not_evidence(test, level, rng):
    with pytest.raises(ct.InputError, match="'y' is constant"):
        test(np.arange(180) + rng.uniform(-0.3, 0.3, 180), np.full(180, level))


def test_periods_that_the_sampling_cannot_resolve_are_left_out(rng):
    result = ct.periodicity(np.arange(500), rng.normal(size=500), period=(0.5, 50))
    assert result.verdict == "inconclusive"
    assert result.period_posterior.x.min() == pytest.approx(2, abs=0.01)
    assert "Periods from 2.00 to 50.0" in str(result)


def test_a_scan_finds_the_period_of_a_dense_least_squares_search(rng):
    t = np.arange(500)
    y = 0.6 * np.sin(2 * np.pi * t / 7.3) + rng.normal(size=500)
    periods = np.linspace(7.2, 7.4, 401)
    waves = (np.column_stack([t**0, np.sin(2 * np.pi * t / p), np.cos(2 * np.pi * t / p)]) for p in periods)
    best = periods[np.argmin([np.linalg.lstsq(design, y)[1][0] for design in waves])]
    assert ct.periodicity(t, y, period=(0.5, 50)).period.value == pytest.approx(best, abs=0.005)


def test_hours_and_minutes_give_the_same_rhythm(rng):
    hours = np.sort(rng.choice(np.arange(0, 48.5, 0.5), 80, replace=False))
    y = np.cos(2 * np.pi * (hours - 7) / 24) + rng.normal(0, 0.5, 80)
    coarse, fine = ct.periodicity(hours, y, period=24), ct.periodicity(60 * hours, y, period=1440)
    assert coarse.verdict == "periodic"
    assert coarse.peak.value == pytest.approx(7, abs=1.5)
    assert fine.log10_bayes_factor == pytest.approx(coarse.log10_bayes_factor, rel=1e-6)
    assert np.log(fine.pvalue) == pytest.approx(np.log(coarse.pvalue), rel=1e-6)
    assert (fine.period.value, fine.peak.value) == pytest.approx((1440, 60 * coarse.peak.value), rel=1e-6)


def test_the_band_of_a_gap_holds_over_the_whole_range(rng):
    x = np.linspace(0, 1, 40)
    gaps = [ct.equality(*two_groups(x, np.sin(6 * x), np.sin(6 * x), 0.3, rng)).gaps["b", "a"] for _ in range(RUNS)]
    assert gaps[0].simultaneous
    assert sum(((gap.low > 0) | (gap.high < 0)).any() for gap in gaps) <= at_most(0.05)


def test_an_offset_is_a_difference_unless_only_shapes_are_compared(rng):
    x = np.linspace(0, 6, 50)
    sample = two_groups(x, np.sin(x), np.sin(x) + 1, 0.2, rng)
    whole = ct.equality(*sample)
    assert whole.verdict == "different"
    assert whole.contrasts["b", "a"].value == pytest.approx(1, abs=0.1)
    assert ct.equality(*sample, up_to="shift", alpha=0.001).verdict == "inconclusive"


def test_a_late_difference_is_placed_late_and_absent_early(rng):
    x = np.linspace(0, 1, 60)
    sample = two_groups(x, np.sin(4 * x), np.sin(4 * x) + 4 * np.maximum(x - 0.6, 0), 0.2, rng)
    regions = ct.equality(*sample, alpha=0.01).regions
    assert {(region.kind, region.label) for region in regions} == {("above", "b - a")}
    assert 0.55 < regions[0].low < 0.85 < 0.95 < regions[-1].high
    assert ct.equality(*sample, within=(0, 0.4), alpha=0.001).verdict == "inconclusive"


def test_contrasts_say_which_group_is_lower_in_any_row_order(rng):
    table = pd.DataFrame({"x": np.tile(np.linspace(0, 6, 30), 4), "arm": np.repeat(["ctrl", "a", "b", "c"], 30)})
    table["y"] = np.sin(table.x) - (table.arm == "b") + rng.normal(0, 0.2, 120)
    result, shuffled = (
        ct.equality("x", "y", "arm", data=rows, reference="ctrl") for rows in (table, table.sample(120, random_state=0))
    )
    assert result.verdict == "different"
    found = {name: contrast["value"] for name, contrast in result.to_dict()["contrasts"].items()}
    assert found == pytest.approx({"a - ctrl": 0, "b - ctrl": -1, "c - ctrl": 0}, abs=0.15)
    assert {(region.label, region.kind) for region in result.regions} == {("b - ctrl", "below")}
    assert shuffled.contrasts["b", "ctrl"].value == pytest.approx(found["b - ctrl"], rel=1e-6)


def test_a_rhythm_found_in_one_group_only_is_not_a_difference(rng):
    hours, group = np.r_[np.arange(96), np.arange(0, 96, 8)], np.repeat(["a", "b"], [96, 12])
    waves = np.column_stack([hours**0, np.cos(2 * np.pi * hours / 24), np.sin(2 * np.pi * hours / 24)])
    y = rng.normal(size=108)
    for own in (slice(96), slice(96, None)):  # each group then has exactly this rhythm, in noise of unit size
        noise = y[own] - waves[own] @ np.linalg.lstsq(waves[own], y[own])[0]
        y[own] = 0.9 * waves[own, 1] + noise / noise.std()
    assert ct.periodicity(hours[:96], y[:96], period=24).verdict == "periodic"
    assert ct.periodicity(hours[96:], y[96:], period=24).verdict == "inconclusive"
    both = ct.equality(hours, y, group)
    assert both.verdict == "inconclusive"
    assert both.largest_gap.high > 0.9
    assert "could hide" in str(both)


def test_subjects_own_curves_are_not_a_group_difference(rng):
    x, subject = np.tile(np.linspace(0, 1, 50), 6), np.repeat(np.arange(6), 50)

    def own_curves():
        level, slope, wave = rng.normal(0, 0.5, (3, 6))[:, subject]
        return np.sin(6 * x) + level + slope * x + wave * np.cos(5 * x) + rng.normal(0, 0.1, 300)

    found = singly("equality", x, np.array([own_curves() for _ in range(RUNS)]), group=subject // 3, subject=subject)
    assert (found.pvalue <= 0.05).sum() <= at_most(0.05)
    with pytest.raises(ct.InputError, match="confounded"):
        ct.equality(x, own_curves(), subject // 3, subject=subject // 3)


def test_shuffled_tied_and_nearly_tied_positions_without_noise(rng):
    t = np.sort(np.r_[np.linspace(0, 6, 40), np.linspace(0, 6, 40)[::5], 3, 3 + 1e-12])
    mixed = rng.permutation(t)
    in_order, shuffled = ct.fit(t, np.sin(t)), ct.fit(mixed, np.sin(mixed))
    assert shuffled.mean(t) == pytest.approx(in_order.mean(t), abs=1e-9)
    assert np.abs(shuffled.draws(100, t) - np.sin(t)).max() < 0.02
