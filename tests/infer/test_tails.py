"""Tails of quadratic forms and of dependent tests, against exact distributions."""

import numpy as np
import pytest
from scipy import stats

from curvetest.infer.tails import SMALLEST_PVALUE, combined, positive_form

TAILS = np.array([0.99, 0.9, 0.7, 0.5, 0.3, 0.1, 0.05, 0.01, 1e-3, 1e-6, 1e-12])
FORMS = {"one": [1.0], "equal": [1.0] * 4, "falling": [1, 0.4, 0.1, 0.01], "either-sign": [1, 0.5, -0.2]}


@pytest.mark.parametrize("dof", [3, 10, 200])
@pytest.mark.parametrize("terms", [1, 2, 7, 40])
def test_equal_weights_give_the_f_distribution(terms, dof):
    against = stats.f.isf(TAILS, terms, dof) * terms / dof
    assert positive_form(np.ones(terms), against, dof) == pytest.approx(TAILS, rel=0.06 if terms < 3 else 0.03, abs=0)


@pytest.mark.parametrize("terms", [1, 3, 20])
def test_a_known_variance_gives_the_chi_square_distribution(terms):
    found = positive_form(np.ones(terms), stats.chi2.isf(TAILS, terms) / 1e9, 1e9)
    assert found == pytest.approx(TAILS, rel=0.06 if terms < 3 else 0.01, abs=0)


@pytest.mark.parametrize("dof", [4, 30, 1e6])
def test_pairs_of_unequal_weights_give_their_closed_form(dof):
    weights, against = np.array([1, 0.45, 0.1]), np.geomspace(0.3, 150, 30) / dof
    # Each pair is an exponential variable, and their sum has partial fractions.
    shares = [np.prod([own / (own - other) for other in weights if other != own]) for own in weights]
    expected = (1 + against[:, None] / weights) ** (-dof / 2) @ shares
    assert positive_form(weights.repeat(2), against, dof) == pytest.approx(expected, rel=0.05, abs=0)


def test_a_negative_weight_counts_as_part_of_the_chi_square():
    assert positive_form(np.array([2, 1, -0.7, -0.7]), 0.7, 5) == pytest.approx(positive_form(np.r_[2, 1], 0.7, 7))


@pytest.mark.parametrize("dof", [1, 8, 1e6])
@pytest.mark.parametrize("form", FORMS)
def test_the_tail_falls_steadily(form, dof):
    tails = positive_form(np.array(FORMS[form]), np.geomspace(1e-6, 1e6, 20_001) / dof, dof)
    assert (np.diff(tails) <= 1e-12 * tails[1:]).all()
    assert SMALLEST_PVALUE <= tails[-1] < 0.01 < 0.8 < tails[0] <= 1


@pytest.mark.parametrize("dof", [1, 8, 1e6])
@pytest.mark.parametrize("form", FORMS)
def test_the_tail_is_smooth_through_the_null_mean(form, dof):
    weights, distances = np.array(FORMS[form]), np.geomspace(1e-15, 0.3, 3000)
    offsets = np.r_[-distances[::-1], 0, distances]
    against = weights.sum() / dof * (1 + offsets)
    tails = positive_form(weights, against, dof)
    assert np.abs(positive_form(weights, against * (1 + 1e-13), dof) - tails).max() < 1e-9
    assert np.abs(positive_form(weights * (1 + 1e-13), against, dof) - tails).max() < 1e-9
    assert (np.abs(np.diff(tails)) < np.diff(offsets) + 1e-6).all()


@pytest.mark.parametrize("unit", [1e-30, 1e30])
def test_the_tail_does_not_depend_on_units(unit):
    weights, against = np.array(FORMS["falling"]), np.array([0.05, 0.3, 4])
    assert positive_form(weights * unit, against * unit, 9) == pytest.approx(positive_form(weights, against, 9))


def test_a_form_of_one_sign_is_certain():
    assert positive_form(np.ones(2), 0.0, 5) == 1
    assert positive_form(np.zeros(2), 0.0, 5) == 1
    assert positive_form(np.zeros(2), 1.0, 5) == SMALLEST_PVALUE


@pytest.mark.parametrize("correlation", [0.0, 0.5, 0.8, 0.95])
def test_dependent_tests_combine_to_a_nearly_uniform_pvalue(correlation):
    rng, levels = np.random.default_rng(0), np.array([0.01, 0.05, 0.2])
    scores = np.sqrt(correlation) * rng.normal(size=(100_000, 1)) + rng.normal(
        0, np.sqrt(1 - correlation), (100_000, 5)
    )
    pvalues = combined(2 * stats.norm.sf(np.abs(scores)), np.array([8.0, 4, 3, 3, 2]))
    assert (pvalues[:, None] < levels).mean(axis=0) == pytest.approx(levels, rel=0.25)


def test_one_test_is_its_own_combination_and_a_blind_one_cannot_veto_it():
    assert combined(TAILS[:, None], np.array([3.0])) == pytest.approx(TAILS, rel=1e-9, abs=0)
    assert combined(np.array([1e-9, 1.0]), np.ones(2)) == pytest.approx(2e-9, rel=0.01)
