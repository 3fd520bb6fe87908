import numpy as np
import pytest
from scipy import stats
from scipy.special import logsumexp

from curvetest.gp.score import SIZE_WEIGHTS, SIZES, Alternative, quadratic_form_tail, score_test


def problem(d=12, rank=12, seed=0):
    rng = np.random.default_rng(seed)
    x = np.linspace(-1, 1, d)
    root = (np.eye(d) + 0.1 * rng.standard_normal((d, d)))[:, :rank]
    kernels = [np.outer(x, x)] + [np.exp(-(((x[:, None] - x) / length) ** 2)) for length in (1, 0.4, 0.1)]
    return rng, root, [Alternative(kernel, weight) for kernel, weight in zip(kernels, (4, 3, 2, 1), strict=True)]


@pytest.mark.parametrize("dof", [5, 30, np.inf])
@pytest.mark.parametrize("d", [1, 2, 7, 200])
def test_one_spherical_shape_gives_the_f_test(d, dof):
    exact = np.array([0.9, 0.5, 0.1, 0.05, 1e-2, 1e-4, 1e-8])
    squares = stats.chi2.isf(exact, d) if np.isinf(dof) else d * stats.f.isf(exact, d, dof)
    found = score_test(np.sqrt(squares / d)[:, None] * np.ones(d), np.eye(d), [Alternative(np.eye(d), 1)], dof)
    assert found.pvalue == pytest.approx(exact, rel=0.05, abs=0)


def test_unequal_weights_match_the_closed_form_for_pairs():
    weights, q = np.array([1, 0.4, 0.05]), np.array([1.0, 5, 10, 20, 40])
    exact = sum(np.exp(-q / (2 * w)) * np.prod([w / (w - v) for v in weights if v != w]) for w in weights)
    found = quadratic_form_tail(q[None], np.repeat(weights, 2)[None], np.full(5, np.inf))
    assert found[0] == pytest.approx(exact, rel=0.03, abs=0)


@pytest.mark.parametrize("dof", [5, 1e9])
def test_null_pvalues_are_uniform(dof):
    rng, root, shapes = problem(rank=9)
    runs = 100_000
    score = rng.standard_normal((runs, 9)) @ root.T / np.sqrt(rng.chisquare(dof, (runs, 1)) / dof)
    pvalue = score_test(score, root @ root.T, shapes, dof).pvalue
    assert 0.046 < np.mean(pvalue <= 0.05) < 0.052
    for level in (0.5, 0.1, 0.01):
        assert np.mean(pvalue <= level) == pytest.approx(level, rel=0.1)


@pytest.mark.parametrize("dof", [6, np.inf])
def test_bayes_factor_is_a_ratio_of_densities(dof):
    rng, root, shapes = problem()
    information, score = root @ root.T, 2 * rng.standard_normal((3, 12))
    terms = []
    for shape in shapes:
        signal = information @ shape.covariance @ information / np.trace(shape.covariance @ information)
        for size, weight in zip(SIZES, SIZE_WEIGHTS, strict=True):
            density = stats.multivariate_t(shape=information + size * signal, df=dof)
            terms.append(density.logpdf(score) + np.log(weight * shape.weight / 10))
    expected = logsumexp(terms, axis=0) - stats.multivariate_t(shape=information, df=dof).logpdf(score)
    assert score_test(score, information, shapes, dof).log_bayes_factor == pytest.approx(expected, abs=1e-6)


def test_coordinates_and_the_scale_of_a_prior_change_nothing():
    rng, root, shapes = problem(rank=8)
    score = 2 * rng.standard_normal((5, 8)) @ root.T
    change = 10.0 ** rng.uniform(-6, 6, (12, 1)) * rng.standard_normal((12, 12))
    back = np.linalg.inv(change)
    moved = [Alternative(1e9 * back.T @ shape.covariance @ back, shape.weight) for shape in shapes]
    before = score_test(score, root @ root.T, shapes, 20)
    after = score_test(score @ change.T, change @ root @ root.T @ change.T, moved, 20)
    assert after.pvalue == pytest.approx(before.pvalue, rel=1e-6)
    assert after.log_bayes_factor == pytest.approx(before.log_bayes_factor, abs=1e-5)


@pytest.mark.parametrize("dof", [1, 5, 1000, np.inf])
def test_pvalue_falls_steadily_from_one_to_its_floor(dof):
    rng, root, shapes = problem()
    lengths = np.r_[0, np.geomspace(1e-3, 1e3, 4000), np.geomspace(1e4, 1e120, 50)]
    found = score_test(lengths[:, None] * rng.standard_normal(12), root @ root.T, shapes, dof)
    assert found.pvalue[0] == pytest.approx(1)
    assert (np.diff(found.pvalue) <= 1e-9 * found.pvalue[1:]).all()
    assert 1e-300 <= found.pvalue[-1] < 1e-40
    assert np.isfinite(found.log_bayes_factor).all()


def test_each_series_may_have_its_own_dof():
    rng, root, shapes = problem()
    score, dof = 2 * rng.standard_normal((3, 12)), np.array([5, 40, np.inf])
    alone = [score_test(score[[i]], root @ root.T, shapes, dof[i]).pvalue[0] for i in range(3)]
    assert score_test(score, root @ root.T, shapes, dof).pvalue == pytest.approx(alone, rel=1e-8)


def test_a_shape_that_sees_nothing_cannot_veto_another():
    shapes = [Alternative(np.diag([1.0, 0]), 0.9), Alternative(np.diag([0, 1.0]), 0.1)]
    assert score_test(np.array([[0.0, 6]]), np.eye(2), shapes).pvalue[0] < 1e-7


def test_no_information_is_no_evidence():
    found = score_test(np.ones((1, 2)), np.diag([1.0, 0]), [Alternative(np.diag([0, 1.0]), 1)])
    assert (found.pvalue[0], found.log_bayes_factor[0]) == (1, 0)
