"""Equality with a period: whether cycles differ, and by what amplitude and phase."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from matplotlib.figure import Figure

import curvetest as ct
from tests.questions.rates import RUNS, at_least, at_most, singly

HOURS, GROUP = np.tile(np.repeat(np.arange(0.0, 48, 4), 2), 2), np.repeat(["a", "b"], 24)
IS_B = GROUP == "b"
SHAPES = {
    "spike": lambda hours: 6 * np.exp(4 * (np.cos(hours * np.pi / 12) - 1)),
    "square": lambda hours: 2.0 * (hours % 24 < 12),
}


def wave(peak, amplitude=1.0, hours=HOURS):
    return amplitude * np.cos((hours - peak) * np.pi / 12)


def noise(scale=0.2, size=48):
    return np.random.default_rng(0).normal(0, scale, size)


def ends(estimate):
    return [estimate.value, estimate.low, estimate.high]


def covers(estimate, truth, width):
    """With a margin of its own width, so that no seed is special."""
    return abs(estimate.value - truth) < estimate.high - estimate.low < width


@pytest.fixture(scope="module")
def y():
    """In b the cycle is half as large, and four hours later."""
    return np.where(IS_B, wave(10, 1), wave(6, 2)) + noise()


@pytest.fixture(scope="module")
def result(y):
    return ct.equality(pd.Series(HOURS, name="hour"), y, GROUP, period=24)


def test_amplitude_ratio_and_phase_shift_agree_with_a_cosinor(y):
    waves = [np.ones(48), wave(0), wave(6)]
    cosinor = sm.OLS(y, np.column_stack([part * own for own in (~IS_B, IS_B) for part in waves])).fit()
    draws = np.random.default_rng(0).multivariate_normal(cosinor.params, cosinor.cov_params(), 20_000)
    quotients = (draws[:, 4] + 1j * draws[:, 5]) / (draws[:, 1] + 1j * draws[:, 2])
    found = ct.equality(HOURS, y, GROUP, period=24, independent=True, robust=False)
    for estimates, values in [
        (found.amplitude_ratios, abs(quotients)),
        (found.phase_shifts, np.angle(quotients) * 12 / np.pi),
    ]:
        expected = np.quantile(values, [0.5, 0.025, 0.975])
        assert ends(estimates["b", "a"]) == pytest.approx(expected, abs=0.15 * np.ptp(expected))


def test_a_pair_in_reverse_has_the_inverse_ratio_and_the_opposite_shift(result):
    ratio, low, high = ends(result.amplitude_ratios["b", "a"])
    assert ends(result.amplitude_ratios["a", "b"]) == pytest.approx([1 / ratio, 1 / high, 1 / low], rel=1e-6)
    shift, low, high = ends(result.phase_shifts["b", "a"])
    assert ends(result.phase_shifts["a", "b"]) == pytest.approx([-shift, -high, -low], rel=1e-6)


@pytest.mark.parametrize(("a", "b", "shift"), [(23, 1, 2), (1, 23, -2), (11, 13, 2), (2, 16, -10), (20, 7, 11)])
def test_the_phase_shift_goes_the_short_way_round(a, b, shift):
    found = ct.equality(HOURS, wave(np.where(IS_B, b, a), 2) + noise(), GROUP, period=24)
    assert covers(found.phase_shifts["b", "a"], shift, 1.5)
    assert ("later" if shift > 0 else "earlier") in " ".join(found.summary)


def test_opposite_cycles_have_a_narrow_interval_across_half_a_period():
    shift = ct.equality(HOURS, wave(12 * IS_B, 2) + noise(), GROUP, period=24).phase_shifts["b", "a"]
    assert 11 < abs(shift.value) <= 12
    assert shift.low < shift.value < shift.high < shift.low + 1.5


def test_a_group_with_no_cycle_has_no_timing():
    flat = noise(size=(2, 12, 1)) * [1, -1]  # replicates that cancel
    y = wave(6, 2) * ~IS_B + flat.ravel()
    found = ct.equality(HOURS, y, GROUP, period=24)
    shift = found.phase_shifts["b", "a"]
    assert found.verdict == "different"
    assert (found.amplitude_ratios["b", "a"].low, found.amplitude_ratios["a", "b"].high) == (0, np.inf)
    assert shift.high - shift.low == pytest.approx(24)
    assert "its timing cannot be told" in " ".join(found.summary)
    assert "b has no credible cycle" in " ".join(ct.equality(HOURS, y, GROUP, period=24, reference="b").summary)


@pytest.mark.parametrize("independent", [False, True])
@pytest.mark.parametrize("delay", [0, 2], ids=["same times", "other times"])
@pytest.mark.parametrize("shape", SHAPES)
def test_a_shared_cycle_of_any_shape_is_no_difference(shape, delay, independent):
    rng, hours = np.random.default_rng(0), HOURS + delay * IS_B
    y = SHAPES[shape](hours - rng.uniform(0, 24, (RUNS, 1))) + rng.normal(0, 0.5, (RUNS, 48))
    found = singly("equality", hours, y, group=GROUP, period=24, independent=independent)
    assert (found.status == "ok").all()
    assert (found.pvalue < 0.05).sum() <= at_most(0.05)


def test_a_sharp_cycle_of_one_day_with_little_noise_is_no_difference_at_other_times():
    rng, group = np.random.default_rng(0), np.repeat([0, 1], 18)
    hours = np.tile(np.repeat(np.arange(0.0, 24, 4), 3), 2) + 2 * group
    y = SHAPES["square"](hours - rng.uniform(0, 24, (RUNS, 1))) + rng.normal(0, 0.1, (RUNS, 36))
    assert (singly("equality", hours, y, group=group, period=24, independent=True).pvalue < 0.05).sum() <= at_most(0.05)


def test_a_shift_is_found_and_its_intervals_cover():
    rng = np.random.default_rng(0)
    y = wave(rng.uniform(0, 24, (RUNS, 1)) + 4 * IS_B, 2 - 0.5 * IS_B) + rng.normal(0, 0.5, (RUNS, 48))
    found = singly("equality", HOURS, y, group=GROUP, period=24)
    assert (found.pvalue < 0.05).sum() >= at_least(0.9)
    for name, truth in [("amplitude_ratio", 0.75), ("phase_shift", 4)]:
        assert ((found[f"{name}_low"] > truth) | (found[f"{name}_high"] < truth)).sum() <= at_most(0.05)


def test_a_shift_is_found_when_one_group_is_sampled_half_an_hour_later():
    hours = HOURS + 0.5 * IS_B
    assert ct.equality(hours, wave(6 + 4 * IS_B, 2, hours) + noise(0.5), GROUP, period=24).verdict == "different"


@pytest.mark.parametrize("independent", [False, True])
@pytest.mark.parametrize("later", [48, 2400])
def test_groups_from_different_times_are_compared_at_their_own_levels(later, independent):
    """Each drifts in its own way, which says nothing of the time when the other was measured."""
    y = wave(6, 2) + 5 * IS_B + (HOURS - 22) / np.where(IS_B, 20, -15) + noise()
    found = ct.equality(HOURS + later * IS_B, y, GROUP, period=24, independent=independent)
    assert covers(found.contrasts["b", "a"], 5, 1.5)
    cycles, gap = found.panels
    for band, points, own in zip(cycles.bands, cycles.points, (y[~IS_B], y[IS_B]), strict=True):
        assert [band.value.mean(), points.y.mean()] == pytest.approx([own.mean()] * 2, abs=0.2)
    assert gap.bands[0].x[[0, -1]] == pytest.approx([0, 24])


def test_a_gap_between_the_levels_counts_unless_it_is_set_aside():
    y = wave(6, 2) + noise()
    found = ct.equality(HOURS, y + 3 * IS_B, GROUP, period=24)
    assert found.verdict == "different"
    assert covers(found.contrasts["b", "a"], 3, 1)
    with_gap, without = (ct.equality(HOURS, y + gap * IS_B, GROUP, period=24, up_to="shift") for gap in (3, 0))
    assert with_gap.verdict == "inconclusive"
    assert with_gap.pvalue == pytest.approx(without.pvalue, abs=0.05)


def test_counts_are_compared_on_the_log_scale_given_their_exposure():
    rng = np.random.default_rng(0)
    exposure = rng.uniform(0.5, 2, 48) * (1 + 2 * IS_B)
    counts = rng.poisson(100 * exposure * np.exp(np.where(IS_B, wave(9, 0.5), wave(6, 1))))
    found = ct.equality(HOURS, counts, GROUP, period=24, family="poisson", exposure=exposure)
    assert found.verdict == "different"
    assert covers(found.amplitude_ratios["b", "a"], 0.5, 0.3)
    assert covers(found.phase_shifts["b", "a"], 3, 2)


def test_counts_with_cycles_of_other_sizes_keep_their_level():
    counts = np.random.default_rng(0).poisson(10_000 * np.exp(np.where(IS_B, wave(9, 0.5), wave(6, 1))))
    assert covers(ct.equality(HOURS, counts, GROUP, period=24, family="poisson").contrasts["b", "a"], 1, 0.1)


def test_subjects_with_their_own_levels_and_phases_are_the_units():
    rng, subject = np.random.default_rng(0), np.repeat(np.arange(12), 8)
    hours, group = np.tile(np.arange(0.0, 24, 3), 12), subject % 2
    levels, peaks = rng.normal(0, 2, (RUNS, 12))[:, subject], rng.normal(6, 1, (RUNS, 12))[:, subject]
    y = levels + rng.normal(0, 0.3, (RUNS, 96))
    alike = singly("equality", hours, y + wave(peaks, 2, hours), group=group, subject=subject, period=24)
    assert (alike.pvalue < 0.05).sum() <= at_most(0.05)
    found = ct.equality(hours, y[0] + wave(peaks[0] + 6 * group, 2, hours), group, subject=subject, period=24)
    assert found.verdict == "different"
    assert covers(found.phase_shifts[1, 0], 6, 5)


def test_three_groups_are_compared_in_pairs():
    hours, code = np.tile(HOURS[:24], 3), np.repeat([0, 1, 2], 24)
    y = wave(np.array([6, 6, 11])[code], np.array([2, 1, 2])[code], hours) + noise(size=72)
    found = ct.equality(hours, y, np.array(list("abc"))[code], period=24)
    assert found.verdict == "different"
    for pair, ratio, shift in [("ba", 0.5, 0), ("ca", 1, 5), ("cb", 2, 5), ("bc", 0.5, -5)]:
        assert covers(found.amplitude_ratios[tuple(pair)], ratio, ratio / 2)
        assert covers(found.phase_shifts[tuple(pair)], shift, 2)
    assert "amplitude_ratio" not in singly("equality", hours, y[None], group=code, period=24)


def test_dates_give_the_same_answer_in_days(y, result):
    found = ct.equality(pd.Timestamp("2024-03-01") + pd.to_timedelta(HOURS, "h"), y, GROUP, period="24h")
    shift = found.phase_shifts["b", "a"]
    assert shift.unit == "days"
    assert 24 * np.array(ends(shift)) == pytest.approx(ends(result.phase_shifts["b", "a"]), rel=1e-4)
    assert np.log(found.pvalue) == pytest.approx(np.log(result.pvalue), rel=1e-3)


@pytest.mark.parametrize(("name", "unit"), [("hour", "hours"), ("Hours", "hours"), ("h", "h"), ("ZT", "units of ZT")])
def test_the_summary_gives_the_shift_in_a_unit_that_can_be_read(y, name, unit):
    found = ct.equality(pd.Series(HOURS, name=name), y, GROUP, period=24)
    assert f"it peaks {found.phase_shifts['b', 'a'].value:.2f} {unit} (" in " ".join(found.summary)


def test_a_row_of_a_screen_is_the_single_call(y):
    rows = np.array([y, y[::-1], np.where(np.arange(48) == 7, np.nan, y), noise()])
    table = singly("equality", HOURS, rows, group=GROUP, period=24)
    for (_, row), values in zip(table.iterrows(), rows, strict=True):
        single = ct.equality(HOURS, values, GROUP, period=24)
        assert row.pvalue == pytest.approx(single.pvalue, rel=1e-5, abs=1e-12)
        for name in ("amplitude_ratio", "phase_shift", "contrast"):
            expected = ends(getattr(single, f"{name}s")["b", "a"])
            assert row[[name, f"{name}_low", f"{name}_high"]].tolist() == pytest.approx(expected, rel=1e-5, abs=1e-9)


@pytest.mark.parametrize(
    ("hours", "period", "message"),
    [
        (HOURS, (20, 28), "compares cycles of one period"),
        (HOURS, -24, "period must be positive"),
        (HOURS, "24h", "needs dates on x"),
        (np.where(IS_B, HOURS // 12 * 12, HOURS), 24, "group 'b' .* at 2 points of the cycle, and at least 3"),
    ],
)
def test_what_cannot_be_compared_is_refused(y, hours, period, message):
    with pytest.raises(ct.InputError, match=message):
        ct.equality(hours, y, GROUP, period=period)


def test_the_plot_folds_both_groups_on_one_cycle(result):
    figure = Figure()
    result.plot(figure.subplots(2))
    figure.draw_without_rendering()
    cycles = [line.get_xydata() for line in figure.axes[0].lines if len(line.get_xdata()) > 48]
    assert [cycle[cycle[:, 1].argmax(), 0] for cycle in cycles] == pytest.approx([6, 10], abs=1.5)
    assert all(cycle[[0, -1], 0] == pytest.approx([0, 24]) for cycle in cycles)


def test_rhythms_are_compared_in_a_record_too_long_to_weigh_its_noise_whole():
    hour, arm = np.divmod(np.arange(80_000), 2)
    y = np.cos(2 * np.pi * (hour - arm) / 24) + np.random.default_rng(0).standard_normal(len(hour))
    result = ct.equality(hour, y, arm, period=24)
    assert result.verdict == "different"
    assert result.phase_shifts[1, 0].value == pytest.approx(1, abs=0.15)
