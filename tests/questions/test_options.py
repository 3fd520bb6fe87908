"""Each option and each field of a result, against a known truth."""

import datetime as dt
import json
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import curvetest as ct
from tests.questions.rates import at_least

X = np.linspace(0, 1, 80)
PAIRED, GROUP = np.tile(X, 2), np.repeat([0, 1], 80)
SURE = 0.001  # an alpha at which a single draw is all but certain to be covered


@pytest.fixture
def rng():
    return np.random.default_rng(1)


def covers(estimate, truth, width):
    """The interval holds the truth, and is narrow enough for that to mean something."""
    return estimate.low < truth < estimate.high < estimate.low + width


def holds(band, curve):
    return ((band.low < curve(band.x)) & (curve(band.x) < band.high)).all()


def test_a_margin_is_met_only_by_a_gap_inside_it(rng):
    y = np.sin(5 * PAIRED) + 0.2 * GROUP + rng.normal(0, 0.02, 160)
    wide = ct.equality(PAIRED, y, GROUP, margin=0.4, alpha=SURE)
    assert wide.verdict == "equivalent"
    assert "although they do differ" in str(wide)
    assert covers(wide.largest_gap, 0.2, 0.2)
    assert ct.equality(PAIRED, y, GROUP, margin=0.19).verdict == "different"


def test_noise_alone_is_not_equivalence(rng):
    assert ct.equality(PAIRED, rng.normal(size=160), GROUP, margin=0.1).verdict == "inconclusive"


def test_on_the_log_scale_gaps_and_margins_are_ratios(rng):
    y = np.exp(3 * PAIRED + rng.normal(0, 0.012, 160)) * 1.1**GROUP
    result = ct.equality(PAIRED, y, GROUP, scale="log", margin=1.25, alpha=SURE)
    assert result.verdict == "equivalent"
    assert covers(result.contrasts[1, 0], 1.1, 0.03)
    assert result.contrasts[0, 1].value == pytest.approx(1 / result.contrasts[1, 0].value)


def test_up_to_a_shift_a_change_of_shape_remains(rng):
    y = np.sin(5 * PAIRED) + GROUP * (5 + PAIRED) + rng.normal(0, 0.1, 160)
    result = ct.equality(PAIRED, y, GROUP, up_to="shift", alpha=SURE)
    assert result.verdict == "different"
    assert {(region.kind, region.low > 0.5, region.high > 0.5) for region in result.regions} == {
        ("below", False, False),
        ("above", True, True),
    }
    assert holds(result.gaps[1, 0], lambda x: x - 0.5)


def test_several_columns_make_a_group_and_any_can_be_the_reference(rng):
    table = pd.MultiIndex.from_product([["f", "m"], ["drug", "sham"], X[::4]], names=["sex", "arm", "x"]).to_frame()
    table["y"] = table.x + ((table.sex == "m") & (table.arm == "drug")) + rng.normal(0, 0.1, 80)
    result = ct.equality("x", "y", ["sex", "arm"], data=table, reference=("m", "sham"))
    assert [second for _, second in result.contrasts] == [("m", "sham")] * 3
    assert covers(result.contrasts[("m", "drug"), ("f", "drug")], 1, 0.4)
    assert {region.label for region in result.regions} == {"m/drug - m/sham"}


def test_subjects_in_both_groups_are_their_own_controls(rng):
    subject, arm, x = (axis.ravel() for axis in np.meshgrid(np.arange(8), [0, 1], X[::8]))
    y = x + rng.normal(0, 2, 8)[subject] + 0.3 * arm + rng.normal(0, 0.1, len(x))
    paired = ct.equality(x, y, arm, subject=subject)
    assert paired.verdict == "different"
    assert covers(paired.contrasts[1, 0], 0.3, 0.3)
    assert ct.equality(x, y, arm, subject=subject + 8 * arm).verdict == "inconclusive"


def test_a_slope_on_the_log_scale_is_a_percentage(rng):
    years = np.arange(40)
    slope = ct.trend(years, 1.05**years * rng.lognormal(0, 0.05, 40), scale="log").slope
    assert covers(slope, 5, 1)
    assert slope.unit == "% per x"


def test_stated_errors_weight_the_rows(rng):
    error = np.where(np.arange(80) % 4, 3, 0.03)
    assert covers(ct.trend(X, X + rng.normal(0, error), error=error).slope, 1, 0.4)


def test_errors_stated_too_small_make_no_claim(rng):
    assert ct.trend(X, rng.normal(size=80), error=0.01).verdict == "inconclusive"


def test_exposure_turns_counts_into_rates(rng):
    people = 1000 * (1 + 4 * X)
    cases = rng.poisson(0.05 * people)
    assert ct.trend(X, cases, family="poisson").slope.low > 0
    assert ct.trend(X, cases, family="poisson", exposure=people, alpha=SURE).verdict == "inconclusive"
    rate = ct.fit(X, cases, family="poisson", exposure=people)
    assert (rate.mean(0.5), rate.curve.unit) == (pytest.approx(0.05, rel=0.05), "y per exposure")


def test_trials_and_single_outcomes_give_the_same_proportions(rng):
    dose = np.arange(8.0)
    died = rng.random((8, 60)) < expit(dose - 3.5)[:, None]
    pooled = ct.fit(dose, died.sum(axis=1), family="binomial", trials=60)
    assert holds(pooled.curve, lambda x: expit(x - 3.5))
    assert ct.fit(dose.repeat(60), died.ravel(), family="binomial").mean(dose) == pytest.approx(
        pooled.mean(dose), abs=0.03
    )


def test_proportional_rates_with_unequal_exposures(rng):
    exposure = np.where(GROUP, 1 + 3 * PAIRED, 1)
    counts = rng.poisson(40 * np.exp(np.sin(5 * PAIRED)) * 2.0**GROUP * exposure)
    result = ct.proportionality(PAIRED, counts, GROUP, exposure=exposure, alpha=SURE)
    assert result.verdict == "inconclusive"
    assert covers(result.contrasts[1, 0], 2, 0.6)
    assert holds(result.ratio, lambda x: 2)
    assert ct.proportionality(PAIRED, counts, GROUP).verdict == "not proportional"


def test_a_covariate_has_a_rate_ratio_per_unit(rng):
    x, dose = X.repeat(3), rng.uniform(0, 4, 240)
    constant = ct.proportionality(x, rng.poisson(20 * (1 + x) * 1.3**dose), covariate=dose)
    assert constant.verdict == "inconclusive"
    assert covers(constant.contrasts["covariate"], 1.3, 0.1)
    fading = ct.proportionality(x, rng.poisson(20 * np.exp(0.4 * (1 - x) * dose)), covariate=dose)
    assert fading.verdict == "not proportional"
    assert holds(fading.ratio, lambda x: np.exp(0.4 * (1 - x)))
    assert covers(fading.largest_departure, np.exp(0.2), 0.4)


def test_a_season_is_not_a_reversal_once_its_period_is_given(rng):
    month = np.arange(96)
    y = month / 20 + np.sin(2 * np.pi * month / 12) + rng.normal(0, 0.05, 96)
    assert ct.monotonicity(month, y).verdict == "not monotone"
    for period in (12, (10, 14), "auto"):
        result = ct.monotonicity(month, y, period=period)
        assert result.verdict == "increasing"
        assert covers(result.net_change, 95 / 20, 0.5)


def test_the_size_and_place_of_a_reversal(rng):
    result = ct.monotonicity(X, np.sin(2.5 * X) + rng.normal(0, 0.02, 80))
    assert covers(result.largest_reversal, 1 - np.sin(2.5), 0.25)
    rise, fall = result.regions
    assert (rise.kind, fall.kind) == ("rise", "fall")
    assert 0.45 < rise.high < np.pi / 5 < fall.low < 0.8
    assert holds(result.slope, lambda x: 2.5 * np.cos(2.5 * x))


def test_a_wider_tolerance_lets_a_noisy_plateau_count_as_increasing(rng):
    y = np.minimum(3 * X, 1) + rng.normal(0, 0.04, 80)
    assert ct.monotonicity(X, y, tolerance=0).verdict == "net increase"
    assert ct.monotonicity(X, y, tolerance=0.3).verdict == "increasing"


def test_the_sag_and_curvature_of_a_parabola(rng):
    result = ct.convexity(X, -(X**2) + rng.normal(0, 0.01, 80))
    assert result.verdict == "concave"
    assert covers(result.sag, -0.25, 0.05)
    assert holds(result.curvature, lambda x: -2)


def test_losses_and_alternative_move_the_threshold(rng):
    noise = rng.normal(size=80)
    y = 0.6 * X + noise - np.polyval(np.polyfit(X, noise, 2), X)  # about 1.5 standard errors, whatever is drawn
    tail = 1 - ct.trend(X, y).probability
    assert 0.001 < tail < 0.3
    assert ct.trend(X, y, losses=(1, 19)).to_dict() == ct.trend(X, y, alpha=0.05).to_dict()
    losses = (1.5 * tail, 1 - 1.5 * tail)
    assert ct.trend(X, y, losses=losses).verdict == "inconclusive"
    assert ct.trend(X, y, losses=losses, alternative="increasing").verdict == "net increase"
    assert ct.trend(X, y, losses=losses, alternative="decreasing").verdict == "inconclusive"


def test_a_one_sided_test_does_not_deny_the_opposite_trend(rng):
    assert "no credible rise" in str(ct.trend(X, rng.normal(0, 0.1, 80) - X, alternative="increasing"))


def test_within_keeps_both_ends_and_takes_dates_as_text(rng):
    days = pd.date_range("2020-01-01", "2021-12-31")
    y = np.abs(np.arange(len(days)) - 366) / 365.25 + rng.normal(0, 0.02, len(days))
    result = ct.trend(days, y, period=None, within=("2020-01-01", "2020-12-31"))
    assert (result.n, result.missing, result.slope.unit) == (366, 0, "y per year")
    assert covers(result.slope, -1, 0.1)


@pytest.mark.parametrize("period", [7, "7d", "1w", "168h", dt.timedelta(weeks=1), ("5d", "9d"), "auto"])
def test_with_dates_periods_are_in_days_and_peaks_count_from_1970(period, rng):
    days = pd.date_range("1970-01-01", periods=140)
    result = ct.periodicity(
        days, 3 * np.cos(2 * np.pi * (days.day_of_week - 5) / 7) + rng.normal(0, 0.3, 140), period=period
    )
    assert (result.period.value, result.period.unit) == (pytest.approx(7, abs=0.02), "days")
    assert result.peak.value == pytest.approx(2, abs=0.25)  # 1970 began on a Thursday
    assert covers(result.amplitude, 3, 0.6)


def test_the_amplitude_and_peak_of_a_skewed_cycle(rng):
    def wave(hour):
        return np.cos(2 * np.pi * hour / 24) + 0.5 * np.sin(4 * np.pi * hour / 24)

    hours, fine = np.arange(1000, 1120), np.linspace(0, 24, 2401)
    result = ct.periodicity(hours, wave(hours) + rng.normal(0, 0.04, 120), period=24, alpha=SURE)
    assert covers(result.amplitude, np.ptp(wave(fine)) / 2, 0.3)
    assert covers(result.peak, fine[wave(fine).argmax()], 1.5)
    assert result.period_posterior is None


def test_an_alias_is_named_as_a_rival(rng):
    days = np.r_[0:20, 600:620]
    result = ct.periodicity(days, np.sin(2 * np.pi * days / 5) + rng.normal(0, 0.3, 40), period=(3, 8))
    cycles_between_runs = [600 / period for period in (result.period.value, *(rival.period for rival in result.rivals))]
    assert cycles_between_runs == pytest.approx(np.round(cycles_between_runs), abs=0.1)
    assert cycles_between_runs[0] == pytest.approx(120, abs=4.5)
    assert len(set(np.round(cycles_between_runs))) == len(cycles_between_runs) > 1


def test_the_true_period_is_among_the_aliases_that_are_named(rng):
    days = np.r_[0:20, 600:620]
    draws = np.sin(2 * np.pi * days / 5) + rng.normal(0, 0.3, (100, 40))
    results = [ct.periodicity(days, y, period=(3, 8)) for y in draws]
    named = [np.array([result.period.value, *(rival.period for rival in result.rivals)]) for result in results]
    assert sum(120 in np.round(600 / periods) for periods in named) >= at_least(0.95, 100)


def test_a_fit_answers_questions_of_the_users_own(rng):
    curve = ct.fit(X, np.sin(4 * X) + rng.normal(0, 0.05, 80))
    assert curve.mean([0.2, 0.7]) == pytest.approx(np.sin([0.8, 2.8]), abs=0.05)
    assert holds(curve.band(), lambda x: np.sin(4 * x))
    assert holds(curve.derivative(), lambda x: 4 * np.cos(4 * x))
    assert holds(curve.derivative(order=2), lambda x: -16 * np.sin(4 * x))
    assert curve.derivative(X[8:56], order=2).value.mean() == pytest.approx(-16 * np.sin(4 * X[8:56]).mean(), rel=0.2)
    assert curve.draws(500).mean(axis=0) == pytest.approx(curve.mean(), abs=0.01)
    assert covers(curve.estimate(lambda x, y: x[y.argmax()]), np.pi / 8, 0.15)
    assert curve.probability(lambda x, y: y.max() > 0.9) > 0.99
    assert curve.probability(lambda x, y: y[-1] > 0) < 0.01


def test_draws_repeat_unless_the_seed_changes(rng):
    y = X + rng.normal(0, 0.1, 80)
    assert np.array_equal(ct.fit(X, y).draws(3), ct.fit(X, y).draws(3))
    assert not np.array_equal(ct.fit(X, y).draws(3), ct.fit(X, y, rng=1).draws(3))


@pytest.mark.parametrize(
    "test", [ct.fit, ct.monotonicity, ct.convexity, ct.trend, ct.periodicity, ct.equality, ct.proportionality]
)
def test_a_result_can_be_pickled_shown_and_written_as_strict_json(test, rng):
    groups = [GROUP] if test in (ct.equality, ct.proportionality) else []
    result = test(pd.Timestamp("2020") + pd.to_timedelta(PAIRED * 790, "D"), rng.poisson(20 + 20 * PAIRED), *groups)
    assert pickle.loads(pickle.dumps(result)).to_dict() == json.loads(json.dumps(result.to_dict(), allow_nan=False))
    assert "n = 160" in result._repr_html_()
