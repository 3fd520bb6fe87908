"""Score tests against F tests, and Bayes factors against dense densities."""

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import special, stats

from curvetest.infer.modes import Shape
from curvetest.infer.score import known_variance_test, score_test
from curvetest.model.basis import polynomials
from curvetest.model.noise import Noise, NoiseGrid
from curvetest.model.terms import EFFECT_SIZES, LEVEL, SLOPE, By, Polynomial
from tests.solve.dense import covariance_of, restricted_log_likelihood, rows_at, uneven, unweighted_fit

NOISE = NoiseGrid((Noise("white", 0.6), Noise("AR", 0.4, 0.2, ((1.0, 2.0),))), 30.0)
SADDLEPOINT = 0.06  # the relative error allowed to a tail


def added(size):
    return LEVEL, SLOPE, Polynomial("bend", size, first=2)


def light_tailed(rng, shape):
    """Noise that does not call for the correction for heavy tails."""
    return rng.uniform(-1, 1, shape)


@pytest.fixture
def information():
    half = np.random.default_rng(0).normal(size=(4, 9))
    return half @ half.T


@pytest.mark.parametrize("index", [0, 1], ids=["white", "correlated"])
@pytest.mark.parametrize("size", [1, 2, 5])
def test_a_shape_that_favours_no_direction_gives_the_f_test(size, index):
    rng = np.random.default_rng(1)
    u = uneven(rng, 30)
    y = light_tailed(rng, (6, 30)) + np.outer(np.arange(6), (u - 0.5) ** 2)
    columns, covariance = polynomials(u, 2 + size), covariance_of(NOISE, index, u)
    fits = [sm.GLS(own, columns, covariance).fit() for own in y]
    shape = Shape(np.linalg.cholesky(fits[0].normalized_cov_params[2:, 2:]), 1.0)
    found = score_test(unweighted_fit(rows_at(u), added(size), y, NOISE.take([index])), "bend", [shape])
    expected = [own.f_test(np.eye(2 + size)[2:]).pvalue for own in fits]
    assert found.pvalue == pytest.approx(np.ravel(expected), rel=SADDLEPOINT, abs=0)


def test_the_bayes_factor_is_a_ratio_of_densities():
    rng = np.random.default_rng(2)
    u = uneven(rng, 30)
    y, (line, bend) = np.sin(5 * u) + light_tailed(rng, 30), np.hsplit(polynomials(u, 6), [2])
    shapes = [Shape(rng.normal(size=(4, 3)), 0.7), Shape(rng.normal(size=(4, 1)), 0.3)]
    null, alternative = [], []
    for index, log_prior in enumerate(NOISE.log_prior[0]):
        noise = covariance_of(NOISE, index, u)
        precision = np.linalg.inv(noise)
        beside_line = precision - precision @ line @ np.linalg.solve(line.T @ precision @ line, line.T @ precision)
        null.append(log_prior + restricted_log_likelihood(y, line, noise))
        for shape in shapes:
            effect = bend @ shape.root @ (bend @ shape.root).T
            effect /= np.trace(beside_line @ effect)  # a size is a noncentrality
            for size, prior in EFFECT_SIZES.items():
                likelihood = restricted_log_likelihood(y, line, noise + size * effect)
                alternative.append(log_prior + np.log(shape.prior * prior) + likelihood)
    found = score_test(unweighted_fit(rows_at(u), added(4), y, NOISE), "bend", shapes)
    assert found.log_bayes_factor[0] == pytest.approx(
        special.logsumexp(alternative) - special.logsumexp(null), abs=1e-4
    )


def test_null_pvalues_of_several_shapes_are_nearly_uniform():
    rng, u, levels = np.random.default_rng(3), np.linspace(0, 1, 20), np.array([0.05, 0.2])
    shapes = [Shape(np.diag(np.arange(1.0, 6) ** -power), 1.0) for power in (0, 2)] + [Shape(np.ones((5, 1)), 1.0)]
    pvalues = score_test(unweighted_fit(rows_at(u), added(5), rng.normal(size=(10_000, 20))), "bend", shapes).pvalue
    assert (pvalues[:, None] < levels).mean(axis=0) == pytest.approx(levels, rel=0.2)


@pytest.mark.parametrize("paired", [False, True])
def test_an_offset_between_subjects_or_within_them_has_the_t_test_of_their_means(paired):
    rng, track = np.random.default_rng(4), np.arange(80) // 5
    y = rng.normal(size=(8, 2, 5)) + rng.normal(size=(8, 2, 1)) + rng.normal(size=(8, 1, 1)) + [[0], [1]]
    rows = rows_at(np.tile(np.linspace(0, 1, 5), 16), track // 2 if paired else track, track % 2)
    posterior = unweighted_fit(
        rows.with_inputs(by=track[None] % 2 - 0.5),
        (LEVEL, SLOPE, By.of("offset", LEVEL, "by", np.zeros((1, 1, 1)))),
        y.ravel(),
    )
    expected = (stats.ttest_rel if paired else stats.ttest_ind)(*y.mean(axis=2).T).pvalue
    found = score_test(posterior, "offset", [Shape(np.ones((1, 1)), 1.0)]).pvalue[0]
    assert found == pytest.approx(expected, rel=SADDLEPOINT)


@pytest.mark.parametrize("size", [0.3, 1, 3, 8])
def test_a_known_variance_gives_the_chi_square_and_normal_tests(size, information):
    score, direction = size * np.linalg.cholesky(information) @ [1, -0.5, 0.8, 0.2], np.array([1.0, 0, 2, -1])
    every = known_variance_test(score, information, [Shape(np.linalg.cholesky(np.linalg.inv(information)), 1.0)])
    expected = stats.chi2.sf(score @ np.linalg.solve(information, score), 4)
    assert every.pvalue[0] == pytest.approx(expected, rel=0.01, abs=0)
    one = known_variance_test(score, information, [Shape(direction[:, None], 1.0)])
    expected = stats.chi2.sf((direction @ score) ** 2 / (direction @ information @ direction), 1)
    assert one.pvalue[0] == pytest.approx(expected, rel=SADDLEPOINT, abs=0)


def test_with_a_known_variance_the_bayes_factor_is_a_ratio_of_normal_densities(information):
    root, score = np.diag([1, 0.5, 0.2, 0.1]), information @ [1, -0.5, 0.3, 0]
    effect = information @ root @ root.T @ information / np.trace(root.T @ information @ root)
    densities = [
        stats.multivariate_normal.logpdf(score, cov=information + size * effect) for size in [0, *EFFECT_SIZES]
    ]
    expected = special.logsumexp(densities[1:], b=[*EFFECT_SIZES.values()]) - densities[0]
    found = known_variance_test(score, information, [Shape(root, 1.0)])
    assert found.log_bayes_factor[0] == pytest.approx(expected, abs=0.01)


def test_coordinates_and_the_scale_of_a_shape_change_nothing(information):
    rng = np.random.default_rng(5)
    score, root, change = information @ [1, -0.5, 0.3, 0], rng.normal(size=(4, 2)), rng.normal(size=(4, 4))
    plain = known_variance_test(score, information, [Shape(root, 1.0)])
    moved = Shape(1e3 * np.linalg.solve(change.T, root), 0.2)
    changed = known_variance_test(change @ score, change @ information @ change.T, [moved])
    assert changed.pvalue == pytest.approx(plain.pvalue, rel=1e-6)
    assert changed.log_bayes_factor == pytest.approx(plain.log_bayes_factor, abs=0.01)


def test_a_shape_that_the_design_cannot_see_is_no_evidence_and_costs_nothing():
    score, information = np.array([4.0, 0]), np.diag([1.0, 0])
    seen, blind = Shape(np.eye(2)[:, :1], 0.1), Shape(np.eye(2)[:, 1:], 0.9)
    alone, both, nothing = (known_variance_test(score, information, own) for own in ([seen], [seen, blind], [blind]))
    assert both.pvalue == pytest.approx(alone.pvalue, rel=1e-6)
    assert (nothing.pvalue[0], nothing.log_bayes_factor[0]) == pytest.approx((1, 0), abs=0.01)
