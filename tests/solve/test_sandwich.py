"""Variances from the subjects' scatter against t tests and cluster-robust least squares."""

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import stats

from curvetest.model.basis import polynomials
from curvetest.model.noise import WHITE, Noise, NoiseGrid
from curvetest.model.terms import LEVEL, SLOPE, By
from curvetest.solve.sandwich import Sandwich
from tests.solve.dense import rows_at, uneven, unweighted_fit

VISITS = np.linspace(0, 1, 5)
EXCHANGEABLE = NoiseGrid((Noise("subjects", 1.0, 1.0, ((2.0, 1e9),)),))
OFFSET = By.of("offset", LEVEL, "by", np.zeros((1, 1, 1)))


def last_coefficient(rows, terms, y, noise=WHITE):
    """Its estimate, standard error and degrees of freedom."""
    posterior = unweighted_fit(rows, terms, y.ravel(), noise)
    joint = Sandwich.of(posterior).about(posterior.grid).mapped(np.eye(posterior.model.size)[-1:])
    return joint.centre.item(), joint.scale.item(), joint.dof.item()


@pytest.mark.parametrize("noise", [WHITE, EXCHANGEABLE], ids=["white", "exchangeable"])
def test_a_common_slope_has_the_t_test_of_the_subjects_own_slopes(noise):
    y = np.random.default_rng(0).normal(size=(7, 5)).cumsum(axis=1)
    slopes = np.linalg.lstsq(polynomials(VISITS, 2), y.T)[0][1]
    found = last_coefficient(rows_at(np.tile(VISITS, 7), np.arange(35) // 5), (LEVEL, SLOPE), y, noise)
    assert found == pytest.approx((slopes.mean(), stats.sem(slopes), 6), rel=1e-4)


@pytest.mark.parametrize("noise", [WHITE, EXCHANGEABLE], ids=["white", "exchangeable"])
def test_two_conditions_in_each_subject_have_the_paired_t_test(noise):
    rng, group = np.random.default_rng(1), np.arange(80) // 5 % 2
    y = rng.normal(size=(8, 2, 5)) + rng.normal(0, 3, (8, 1, 1)) + rng.normal(size=(8, 2, 1))
    rows = rows_at(np.tile(VISITS, 16), np.arange(80) // 10, group).with_inputs(by=group[None] - 0.5)
    value, error, dof = last_coefficient(rows, (LEVEL, SLOPE, OFFSET), y, noise)
    paired = stats.ttest_rel(y[:, 1].mean(axis=1), y[:, 0].mean(axis=1))
    assert (value / error, dof) == pytest.approx((paired.statistic, paired.df), rel=1e-4)


@pytest.mark.parametrize(("sizes", "tolerance"), [((6, 6), 1e-4), ((5, 15), 0.05)], ids=["balanced", "unbalanced"])
def test_two_cohorts_have_welchs_standard_error(sizes, tolerance):
    rng, cohort = np.random.default_rng(2), np.repeat([0, 1], sizes)
    y = rng.normal(size=(len(cohort), 5)) + rng.normal(0, 3 - 2 * cohort)[:, None]
    group = cohort.repeat(5)
    rows = rows_at(np.tile(VISITS, len(y)), np.arange(y.size) // 5, group).with_inputs(by=group[None] - group.mean())
    value, error, dof = last_coefficient(rows, (LEVEL, SLOPE, OFFSET), y)
    welch = stats.ttest_ind(y[cohort == 1].mean(axis=1), y[cohort == 0].mean(axis=1), equal_var=False)
    assert value / error == pytest.approx(welch.statistic, rel=tolerance)
    assert min(sizes) - 1 <= dof <= sum(sizes) - 2 + 1e-6


def test_many_unbalanced_subjects_have_the_cluster_robust_error_of_statsmodels():
    rng = np.random.default_rng(3)
    visits = rng.integers(3, 9, 150)
    u, subject = np.concatenate([uneven(rng, count) for count in visits]), np.arange(150).repeat(visits)
    y = rng.normal(size=150)[subject] + rng.normal(0, 3, 150)[subject] * u + rng.normal(0, 0.3, len(u))
    ols = sm.OLS(y, polynomials(u, 2)).fit(cov_type="cluster", cov_kwds={"groups": subject})
    value, error, _ = last_coefficient(rows_at(u, subject), (LEVEL, SLOPE), y)
    assert value == pytest.approx(ols.params[1], rel=1e-6)
    assert error == pytest.approx(ols.bse[1], rel=0.01)


def test_rows_as_subjects_have_the_hc2_error_of_statsmodels():
    rng = np.random.default_rng(4)
    u = np.sort(rng.random(15) ** 3)
    y = rng.normal(0, 0.1 + u)
    posterior = unweighted_fit(rows_at(u), (LEVEL, SLOPE), y)
    slope = Sandwich.by_cell(posterior).about(posterior.grid).linear(np.array([0.0, 1]))
    assert slope.scale.item() == pytest.approx(sm.OLS(y, polynomials(u, 2)).fit(cov_type="HC2").bse[1], rel=1e-4)
