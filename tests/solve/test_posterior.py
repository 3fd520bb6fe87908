"""The posterior against dense Gaussian processes, least squares and generalised linear models."""

from dataclasses import replace

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import special, stats
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import Matern

from curvetest.model.basis import polynomials
from curvetest.model.families import Binomial, Family, NegativeBinomial
from curvetest.model.model import Model
from curvetest.model.noise import INDEPENDENT, WHITE, Noise, NoiseGrid
from curvetest.model.terms import CURVE_SIZES, LEVEL, SLOPE, Known, Spline, curve_size_log_prior, matern_root
from curvetest.solve import grid as grid_module
from curvetest.solve.loop import fit
from curvetest.solve.outliers import quantiles
from curvetest.solve.student import Joint, Mixture
from tests.solve.dense import (
    assert_close,
    covariance_of,
    every_noise,
    restricted_log_likelihood,
    rows_at,
    uneven,
    unweighted_fit,
)

COUNT = 40
NOISE = NoiseGrid(
    (Noise("white", 0.5), Noise("AR", 0.3, 0.5, ((1.0, 1.0),)), Noise("slow", 0.2, 1.0, ((0.3, 2.0), (0.2, 9.0)))), 40.0
)
SPLINE = Spline.suited_to("bend", COUNT, COUNT)
USABLE = CURVE_SIZES < 1e5  # beyond which rounding and the ridge begin to show


@pytest.fixture(scope="module")
def curve():
    rng = np.random.default_rng(0)
    u = uneven(rng, COUNT)
    return u, np.sin(7 * u) + rng.normal(0, 0.4, COUNT)


def dense_hypotheses(posterior):
    """For each noise model, length and size: its place, its log likelihood, and the coefficients' mean and scale."""
    u, y = posterior.model.rows.u, posterior.y[0]
    columns = posterior.model.functional({"u": u}, *posterior.model.slices)
    line = columns[:, :2]
    for place in np.ndindex(len(NOISE), len(SPLINE.prior.roots), USABLE.sum()):
        noise, root = covariance_of(NOISE, place[0], u), SPLINE.prior.roots[place[1]]
        noise /= np.exp(np.linalg.slogdet(noise)[1] / COUNT)
        prior = np.pad(CURVE_SIZES[place[2]] * posterior.grid.unit[0][place[:2]] * root @ root.T, (2, 0))
        covariance = noise + columns @ prior @ columns.T
        # Universal kriging (Rasmussen and Williams 2006, section 2.7).
        precision = np.linalg.inv(covariance)
        of_line, gain = np.linalg.inv(line.T @ precision @ line), prior @ columns.T @ precision
        coefficients, loading = of_line @ line.T @ precision @ y, np.eye(len(prior), 2) - gain @ line
        residual = y - line @ coefficients
        scale = (prior - gain @ columns @ prior + loading @ of_line @ loading.T) * (residual @ precision @ residual)
        mean = gain @ y + loading @ coefficients
        yield place, restricted_log_likelihood(y, line, covariance), mean, scale / (COUNT - 2)


def test_marginal_likelihoods_are_those_of_a_dense_gaussian_process(curve, monkeypatch):
    monkeypatch.setattr(grid_module, "AGAINST_INTERPOLATION", 0.0)
    monkeypatch.setattr(grid_module, "LARGEST_BEND", np.inf)
    posterior = unweighted_fit(rows_at(curve[0]), (LEVEL, SLOPE, SPLINE), curve[1], NOISE)
    found = posterior.grid.log_mass[0] - NOISE.log_prior[0, :, None, None] - curve_size_log_prior()
    assert np.ptp([found[place] - expected for place, expected, *_ in dense_hypotheses(posterior)]) < 2e-4


def test_the_mean_and_covariance_are_those_of_the_dense_mixture(curve):
    posterior = unweighted_fit(rows_at(curve[0]), (LEVEL, SLOPE, SPLINE), curve[1], NOISE)
    grid = replace(posterior.grid, log_mass=np.where(USABLE, posterior.grid.log_mass, -1e4))
    places, _, means, scales = zip(*dense_hypotheses(posterior), strict=True)
    weight = np.array([grid.weight[0][place] for place in places])
    mean = weight @ np.array(means)
    covariance = np.tensordot(weight, scales, 1) + np.cov(means, rowvar=False, aweights=weight, ddof=0)
    assert grid.hypothesis_weight.min() > 0.001
    assert_close(grid.mean()[0], mean, 1e-6)
    assert_close(grid.joint().centre[0], mean, 1e-6)
    assert_close(grid.joint().covariance[0], covariance, 1e-6)
    functional = posterior.model.functional({"u": np.array([0.37])}, *posterior.model.slices, order=1)[0]
    slope = grid.linear(functional)
    expected = functional @ mean, np.sqrt(functional @ covariance @ functional)
    assert (slope.mean[0], slope.sd[0]) == pytest.approx(expected, rel=1e-5)


def test_a_spline_with_a_known_prior_is_the_matern_process_of_scikit_learn(curve):
    (u, y), root, fine = curve, matern_root(80, 0.3), np.linspace(0, 1, 50)
    posterior = unweighted_fit(rows_at(u), [Spline("bend", 80, Known(np.linalg.inv(root @ root.T)[None] / 6))], y)
    process = GaussianProcessRegressor(6 * Matern(0.3, nu=2.5), alpha=1, optimizer=None).fit(u[:, None], y)
    mean, sd = process.predict(fine[:, None], return_std=True)
    joint = posterior.grid.joint().mapped(posterior.model.functional({"u": fine}, "bend"))
    assert_close(joint.centre[0], mean, 2e-3)
    assert joint.scale[0] / np.sqrt(posterior.grid.variance.item()) == pytest.approx(sd, rel=5e-3)


def test_every_noise_model_gives_the_gls_slope_and_its_restricted_likelihood(curve):
    (u, y), noise = curve, every_noise(40.0)
    posterior = unweighted_fit(rows_at(u), (LEVEL, SLOPE), y, noise)
    slope, line, expected = posterior.linear("slope", np.ones(1)), polynomials(u, 2), []
    for index in range(len(noise)):
        covariance = covariance_of(noise, index, u)
        gls = sm.GLS(y, line, covariance).fit()
        found = slope.centre[0, index], slope.scale[0, index], slope.dof[0, index]
        assert found == pytest.approx((gls.params[1], gls.bse[1], gls.df_resid), rel=1e-5)
        expected.append(restricted_log_likelihood(y, line, covariance))
    assert np.ptp(posterior.grid.log_mass.ravel() - noise.log_prior - expected) < 1e-5


@pytest.mark.parametrize("copies", [1, 3])
def test_a_slope_in_white_noise_has_the_interval_of_least_squares(copies):
    rng = np.random.default_rng(1)
    u = uneven(rng, 9).repeat(copies)
    y = u + rng.normal(size=len(u))
    y += 2 * np.sin(40 * u)  # so that the positions scatter more than their replicates do
    ols = sm.OLS(y, polynomials(u, 2)).fit()
    found = unweighted_fit(rows_at(u), (LEVEL, SLOPE), y).linear("slope", np.ones(1)).interval(0.1)[0]
    assert found == pytest.approx([ols.params[1], *ols.conf_int(0.1)[1]], rel=1e-4)


@pytest.mark.parametrize(
    ("kind", "tolerance"),
    [
        ("measurements", 1e-6),
        ("stated-errors", 1e-6),
        ("counts", 1e-3),
        ("counts", 1e-6),
    ],
)
def test_a_missing_row_equals_a_deleted_one(kind, tolerance):
    rng = np.random.default_rng(2)
    u, size = uneven(rng, 30).repeat(2), rng.uniform(20, 40, (1, 60))
    y = np.sin(5 * u) + rng.normal(0, 0.1 + u**2, (1, 60)) + 9 * (np.arange(60) == 20)
    y = rng.poisson(size * np.exp(y / 3)) / size if kind == "counts" else y
    family = {"measurements": Family(), "stated-errors": Family(size), "counts": NegativeBinomial(size)}[kind]
    kept = np.delete(np.arange(60), [0, 1, 7, 30, 31, 32, 59])
    model = Model(rows_at(u), (LEVEL, SLOPE, SPLINE), family, NOISE)
    shorter = replace(model, rows=rows_at(u[kept]), family=type(family)(None if family.size is None else size[:, kept]))
    gappy, deleted = fit(model, np.where(np.isin(np.arange(60), kept), y, np.nan)), fit(shorter, y[:, kept])
    assert_close(gappy.predictor[:, kept], deleted.predictor, tolerance)
    assert_close(gappy.mean, deleted.mean, tolerance)
    assert_close(gappy.grid.weight, deleted.grid.weight, tolerance)


@pytest.mark.parametrize("counts", [False, True])
def test_a_series_is_fitted_alike_alone_and_in_a_batch(counts):
    rng = np.random.default_rng(3)
    u = uneven(rng, COUNT)
    y = np.sin(5 * u) + rng.normal(0, 0.2, (4, COUNT))
    y[1, 9], y[2] = 6, y[2] + 3 * u**3 * rng.normal(size=COUNT)
    y = rng.poisson(10 * np.exp(y)) / 10 if counts else y
    y[3, 5:8] = np.nan
    family = NegativeBinomial(np.full((1, COUNT), 10.0)) if counts else Family()
    model = Model(rows_at(u), (LEVEL, SLOPE, SPLINE), family, NOISE)
    together = fit(model, y)
    assert together.outliers[1, 9]
    assert_close(together.mean, np.vstack([fit(model, own[None]).mean for own in y]), 1e-6)


@pytest.mark.parametrize(("kind", "reference"), [(NegativeBinomial, "Poisson"), (Binomial, "Binomial")])
def test_counts_settle_at_the_glm(kind, reference):
    rng, u = np.random.default_rng(4), np.linspace(0, 1, 80)
    size = rng.integers(20, 60, 80)
    rate = rng.binomial(size, special.expit(2 * u - 1.5)) / size
    posterior = unweighted_fit(rows_at(u), (LEVEL, SLOPE), rate, family=kind(1.0 * size[None]))
    glm = sm.GLM(rate, polynomials(u, 2), getattr(sm.families, reference)(), var_weights=size).fit()
    assert posterior.converged.all()
    assert (np.abs(posterior.mean[0] - glm.params) < 0.05 * glm.bse).all()
    assert posterior.grid.joint().scale[0] == pytest.approx(glm.bse, rel=0.01)


def test_overdispersed_counts_settle_at_the_negative_binomial_fit():
    rng, u = np.random.default_rng(5), np.linspace(0, 1, 250)
    y = rng.poisson(np.exp(1 + 2 * u) * rng.gamma(3, 1 / 3, 250))
    model = Model(rows_at(u), (LEVEL, SLOPE), NegativeBinomial(np.ones((1, 250))), INDEPENDENT, robust=False)
    posterior, reference = fit(model, 1.0 * y[None]), sm.NegativeBinomial(y, polynomials(u, 2)).fit(disp=False)
    assert posterior.weights.excess.item() == pytest.approx(reference.params[2], abs=1.5 * reference.bse[2])
    assert (np.abs(posterior.mean[0] - reference.params[:2]) < 0.1 * reference.bse[:2]).all()
    assert posterior.grid.joint().scale[0] == pytest.approx(reference.bse[:2], rel=0.1)


def test_a_changing_spread_is_learnt_and_an_even_one_is_left_alone():
    rng, u = np.random.default_rng(6), np.linspace(0, 1, 2000)
    y = rng.normal(size=(2, 2000)) * [np.ones(2000), np.exp(1.5 * u)]
    even, fanning = np.log(fit(Model(rows_at(u), (LEVEL,), Family(), WHITE), y).weights.spread)
    assert np.abs(even).max() < 0.05
    assert np.polyfit(u, fanning, 1)[0] == pytest.approx(1.5, abs=0.25)


@pytest.mark.parametrize("alpha", [0.5, 0.05, 1e-6])
def test_the_interval_of_a_mixture_leaves_the_stated_mass_on_each_side(alpha):
    rng, shape = np.random.default_rng(7), (300, 5)
    weight, centre, scale = rng.dirichlet(np.ones(5), 300), rng.normal(size=shape), rng.lognormal(0, 0.7, shape)
    dof = rng.uniform(2, 60, shape)
    mixture, components = Mixture(weight, centre, scale, dof), stats.t(dof, centre, scale)
    mean, low, high = mixture.interval(alpha).T
    assert mean == pytest.approx((weight * centre).sum(axis=1))
    assert (weight * components.cdf(low[:, None])).sum(axis=1) == pytest.approx(alpha / 2, rel=0.01)
    assert (weight * components.sf(high[:, None])).sum(axis=1) == pytest.approx(alpha / 2, rel=0.01)


def test_the_interval_of_a_mixture_of_narrow_and_wide_components_leaves_the_stated_mass():
    rng, shape = np.random.default_rng(8), (300, 4)
    weight, scale = rng.dirichlet([8, 1, 0.2, 0.1], 300), rng.lognormal(np.log([1, 3, 30, 300]), 0.5, shape)
    centre, dof = scale * rng.normal(0, 0.5, shape), np.full(shape, 20.0)
    low = Mixture(weight, centre, scale, dof).interval(0.05)[:, 1:2]
    assert (weight * stats.t.cdf(low, dof, centre, scale)).sum(axis=1) == pytest.approx(0.025, rel=0.05)


@pytest.mark.parametrize("value", [0.0, -30.0, -1e4])
def test_the_tail_of_a_mixture_holds_far_out(value):
    weight, centre, scale, dof = np.array([[[0.7, 0.3]], [[1.0, -1.0]], [[1.0, 2.0]], [[50.0, 12.0]]])
    expected = (weight * stats.t.cdf(value, dof, centre, scale)).sum()
    assert Mixture(weight, centre, scale, dof).below(value)[0] == pytest.approx(expected, rel=1e-9, abs=0)


def test_draws_follow_the_multivariate_student_distribution():
    joint = Joint(np.array([[1.0, -2.0]]), np.array([[[2.0, 0.9], [0.9, 1.0]]]), np.array([5.0]))
    deviations = joint.deviations(20_000, 0)[0].T
    distance = np.vecdot(deviations @ np.linalg.inv(joint.covariance[0]), deviations) / 2
    assert stats.kstest(distance, stats.f(2, 5).cdf).statistic < 0.02


def test_noise_models_that_were_solved_before_give_the_same_posterior():
    rng, u = np.random.default_rng(20), np.linspace(0, 1, 40)
    noise, y = every_noise(39.0), np.sin(5 * u) + 0.2 * rng.normal(size=(2, 40))
    solved = unweighted_fit(rows_at(u), (LEVEL, SLOPE, Spline.suited_to("bend", 40, 40)), y, noise)
    assert solved.grid.log_mass.shape[1] == len(noise)
    some = noise.allowing(rng.random((2, len(noise))) < 0.3)
    inherited, fresh = solved.under_noise(some), solved.under(replace(solved.model, noise=some))
    assert "products" in vars(inherited)
    assert_close(inherited.grid.hypothesis_weight, fresh.grid.hypothesis_weight, 1e-7)
    assert_close(inherited.mean, fresh.mean, 1e-7)


@pytest.mark.parametrize("count", [101, 70_000])
def test_quantiles_are_numpys_without_the_missing(count):
    rng, levels = np.random.default_rng(21), np.array([[0.0, 0.15, 0.5, 0.5 + 0.5 / count, 1.0]])
    values, present = rng.normal(size=(1, count)).round(4), rng.random((1, count)) < 0.9
    assert_close(quantiles(values, present, levels)[0], np.quantile(values[present], levels[0]), 1e-12)
