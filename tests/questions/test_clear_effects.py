"""Effects that anyone would see in a plot, and flat data in designs that resemble them."""

import numpy as np
import pytest
from scipy.signal import lfilter
from statsmodels.datasets import co2

import curvetest as ct


@pytest.mark.parametrize(("doses", "replicates"), [(4, 6), (8, 4)])
def test_a_replicated_peak_at_one_dose_is_not_monotone(doses, replicates):
    dose = np.arange(doses).repeat(replicates)
    y = 8 * (dose == 2) + np.random.default_rng(0).normal(0, 0.1, len(dose))
    assert ct.monotonicity(dose, y).verdict == "not monotone"


def test_a_wild_last_value_does_not_turn_a_rise():
    x = np.arange(30)
    y = np.r_[0.1 * x[:-1] + np.random.default_rng(1).normal(0, 0.3, 29), -50]
    result = ct.monotonicity(x, y)
    assert result.verdict in ("increasing", "net increase")
    assert 29 in result.outliers


def test_a_step_from_all_no_to_all_yes_is_a_rise():
    x = np.arange(30)
    assert ct.monotonicity(x, 1 * (x > 14), family="binomial").verdict in ("increasing", "net increase")


def test_saturation_curves_in_duplicate_differ_by_their_plateau():
    dose = np.tile(np.repeat([0.02, 0.06, 0.11, 0.22, 0.56, 1.1], 2), 2)
    treated = np.repeat([0, 1], 12)
    rate = (150 + 70 * treated) * dose / (dose + 0.06) + np.random.default_rng(2).normal(0, 8, 24)
    assert ct.equality(dose, rate, treated).verdict == "different"


def test_the_claims_about_a_flat_curve_do_not_add_up_their_errors():
    noise = lfilter([1], [1, -0.6], np.random.default_rng(3).standard_normal((1000, 130)))[:, 30:]
    claims = [ct.monotonicity(np.arange(100), y).verdict != "inconclusive" for y in noise]
    assert np.mean(claims) < 0.075


def test_thinning_samples_of_red_noise_do_not_look_like_a_growing_spread():
    rng, x = np.random.default_rng(4), np.geomspace(1, 40, 1000)
    fine = np.linspace(1, 40, 50_000)
    records = [np.interp(x, fine, lfilter([1], [1, -0.999], rng.standard_normal(len(fine)))) for _ in range(100)]
    assert np.mean(["spread changes" in str(ct.periodicity(x, y)) for y in records]) < 0.15


def test_the_drawn_trend_and_season_pass_through_an_accelerating_record():
    whole, folded = ct.trend("date", "co2", data=co2.load_pandas().data.rename_axis("date")).panels
    for panel in (whole, folded):
        assert np.mean(panel.bands[0].value) == pytest.approx(np.mean(panel.points[0].y), abs=0.7)
