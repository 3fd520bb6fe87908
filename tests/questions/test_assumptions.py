"""What `independent` and `robust` assume, and what becomes of data that cannot be tested."""

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import special, stats

import curvetest as ct
from curvetest.solve import loop
from tests.questions.rates import singly

X = np.arange(60.0)


def equality(x, y, **options):
    return ct.equality(x, y, np.arange(len(x)) % 2, **options)


def proportionality(x, y, **options):
    return ct.proportionality(x, y, np.arange(len(x)) % 2, **options)


MEASURED = [ct.fit, ct.monotonicity, ct.convexity, ct.trend, ct.periodicity, equality]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def normal_scores(pvalues):
    return -special.ndtri(np.asarray(pvalues) / 2)


@pytest.mark.parametrize(("levels", "copies"), [(6, 1), (4, 5), (30, 1), (12, 3)])
def test_an_independent_trend_is_the_t_test_of_the_slope(levels, copies, rng):
    x = np.arange(levels).repeat(copies)
    y = 5 * x / levels / np.sqrt(len(x)) + rng.normal(size=(60, len(x)))
    found = singly("trend", x, y, independent=True, period=None)
    textbook = stats.linregress(x, y, axis=1)
    reach = stats.t.isf(0.025, len(x) - 2) * textbook.stderr
    assert np.quantile(np.abs(normal_scores(2 * (1 - found.probability)) - normal_scores(textbook.pvalue)), 0.8) < 0.05
    assert np.median(np.abs(found.slope - textbook.slope) / reach) < 1e-3
    assert np.median((found.slope_high - found.slope) / reach) == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize(("levels", "copies"), [(8, 1), (6, 3), (12, 1), (24, 2)])
def test_an_independent_rhythm_is_nearly_the_cosinor_f_test(levels, copies, rng):
    hours = np.arange(0, 48, 48 / levels).repeat(copies)
    waves = np.column_stack([hours**0, np.cos(np.pi * hours / 12), np.sin(np.pi * hours / 12)])
    y = 3 * waves[:, 1] / np.sqrt(len(hours)) + rng.normal(size=(60, len(hours)))
    found = normal_scores(singly("periodicity", hours, y, period=24, independent=True).pvalue)
    textbook = normal_scores([sm.OLS(own, waves).fit().f_pvalue for own in y])
    assert np.median(np.abs(found - textbook)) < 0.25
    assert abs(np.mean(found - textbook)) < 0.2


@pytest.mark.parametrize("copies", [3, 10])
def test_independent_groups_at_two_doses_have_the_contrast_of_a_two_way_anova(copies, rng):
    x, group = np.tile([0, 1], 2 * copies), np.repeat([0, 1], 2 * copies)
    y = x + group + rng.normal(size=(40, len(x)))
    found = singly("equality", x, y, group=group, independent=True)
    columns = np.column_stack([group, x**0, x, (x - 0.5) * (group - 0.5)])
    low, high = np.transpose([sm.OLS(own, columns).fit().conf_int()[0] for own in y])
    assert np.median(np.abs(found.contrast - (low + high) / 2) / (high - low)) < 0.01
    assert np.median((found.contrast_high - found.contrast_low) / (high - low)) == pytest.approx(1, abs=0.02)


def test_declaring_independence_narrows_the_interval_of_a_short_record(rng):
    y = rng.normal(size=(40, 12))
    declared, default = (singly("trend", X[:12], y, independent=flag) for flag in (True, False))
    assert np.median((declared.slope_high - declared.slope_low) / (default.slope_high - default.slope_low)) < 0.95


@pytest.mark.parametrize("test", [*MEASURED, proportionality])
def test_independent_rows_cannot_have_subjects(test, rng):
    with pytest.raises(ct.InputError, match=r"independent=True.*'subject'"):
        test(X, rng.poisson(9, 60), subject=X % 6, independent=True)


@pytest.mark.parametrize("value", ["no", 1, None, [True]])
@pytest.mark.parametrize("option", ["independent", "robust"])
def test_an_assumption_must_be_true_or_false(option, value, rng):
    y = rng.poisson(9, 60)
    for test in [*MEASURED, proportionality, lambda x, y, **options: ct.screen("trend", x, y[None], **options)]:
        with pytest.raises(ct.InputError, match=f"{option} must be"):
            test(X, y, **{option: value})


@pytest.mark.parametrize(
    ("test", "options"),
    [
        *((test, {"family": family}) for test in MEASURED for family in ("gaussian", "poisson")),
        (proportionality, {}),
    ],
)
def test_outliers_are_rows_of_the_input_unless_all_keep_their_weight(test, options, rng):
    x = rng.permutation(120) * 1.0
    y = np.round(50 + x / 6 + rng.uniform(-6, 6, 120))
    wild = np.flatnonzero(np.isin(x, [31, 84]))
    y[wild] = 900
    missing = np.setdiff1d(np.arange(6), wild)
    x[missing[:2]], y[missing[2:]] = np.nan, np.nan
    result = test(x, y, **options)
    assert (result.outliers, result.missing) == (tuple(wild), len(missing))
    assert test(x, y, robust=False, **options).outliers == ()


def test_outliers_are_counted_among_all_rows_when_only_some_are_within_range(rng):
    y = rng.uniform(-1, 1, 60) + 50 * np.isin(X, [5, 40])
    assert ct.fit(X[::-1], y[::-1], within=(20, 55)).outliers == (19,)


def test_a_wild_value_pulls_the_mean_only_if_it_keeps_its_weight(rng):
    y = rng.uniform(-1, 1, 60) + 60 * (X == 30)
    assert ct.fit(X, y).mean(X).mean() == pytest.approx(np.delete(y, 30).mean(), abs=0.05)
    assert ct.fit(X, y, robust=False).mean(X).mean() == pytest.approx(y.mean(), abs=0.2)


def test_four_doses_of_five_animals_are_enough():
    dose, died, options = [1, 2, 4, 8], [0, 1, 4, 5], {"family": "binomial", "trials": 5}
    assert ct.monotonicity(dose, died, **options).verdict in ("increasing", "net increase")
    assert ct.trend(dose, died, **options).slope.low > 0
    assert ct.fit(dose, died, **options).mean(dose) == pytest.approx(np.divide(died, 5), abs=0.2)
    both = ct.equality(dose * 2, [*died, 0, 0, 0, 1], np.repeat(["a", "b"], 4), **options)
    assert both.contrasts["a", "b"].value > 1
    with pytest.raises(ct.InputError, match="4 usable rows"):
        ct.fit(dose, died)


def test_too_few_trials_are_counted_as_trials():
    with pytest.raises(ct.InputError, match="has 4 trials"):
        ct.fit([1, 2, 3], [0, 1, 1], family="binomial", trials=[1, 1, 2])


@pytest.mark.parametrize(("level", "scale"), [(0.3, "linear"), (-7e20, "linear"), (1.0, "log"), (3e-9, "log")])
@pytest.mark.parametrize("test", MEASURED)
def test_values_that_differ_only_by_rounding_are_constant(test, level, scale):
    y = level * (np.sin(X) ** 2 + np.cos(X) ** 2) * (1 + X // 20 * np.finfo(float).eps)
    assert np.ptp(y) > 0
    with pytest.raises(ct.InputError, match="'y' is constant"):
        test(X, y, scale=scale)


@pytest.mark.parametrize("scale", ["linear", "log"])
def test_a_tiny_real_change_is_not_constant(scale, rng):
    assert ct.trend(X, 1 + 1e-11 * (X + rng.normal(size=60)), scale=scale).verdict == "increasing"


@pytest.mark.parametrize("test", MEASURED)
def test_a_fit_that_does_not_converge_is_an_error(test, rng, monkeypatch):
    monkeypatch.setattr(loop, "MOST_STEPS", 1)
    with pytest.raises(ct.InputError, match="did not converge"):
        test(X, rng.poisson(5 + X), family="poisson")


@pytest.mark.parametrize("question", ["trend", "monotonicity", "periodicity"])
def test_a_series_that_does_not_converge_harms_no_other_in_a_screen(question, rng, monkeypatch):
    y = X / 60 + rng.uniform(-1, 1, (5, 60))
    y[2, 17] = 80  # so that this series alone needs a second step
    expected = singly(question, X, np.delete(y, 2, axis=0))
    monkeypatch.setattr(loop, "MOST_STEPS", 1)
    with pytest.warns(UserWarning, match="1 of 5 series.*not converged"):
        found = singly(question, X, y)
    numbers = found.select_dtypes(float)
    assert found.status.tolist() == ["ok", "ok", "not converged", "ok", "ok"]
    assert found.verdict.isna().tolist() == [False, False, True, False, False]
    assert numbers.loc[2].isna().all()
    np.testing.assert_allclose(numbers.drop(2), expected[numbers.columns], rtol=1e-6, atol=1e-9)
