import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process import kernels as sk

from curvetest import InputError, gp

RNG = np.random.default_rng(0)
X, AT = np.sort(RNG.random(30)), np.linspace(0, 1, 7)
Y = X + 0.5 * np.sin(8 * np.pi * X) + 0.1 * RNG.standard_normal(30)
COUNTS, EXPOSURE = RNG.poisson(3 * np.exp(np.sin(5 * X))), RNG.uniform(1, 3, 30)
KERNEL = gp.SquaredExponential(1.5, 0.4) + gp.Periodic(0.5, 1.2, 0.25)
WEAK = gp.Gamma(2, 0.5)


def test_posterior_agrees_with_scikit_learn():
    reference = GaussianProcessRegressor(
        1.5 * sk.RBF(0.4) + 0.5 * sk.ExpSineSquared(1.2, 0.25), alpha=0.02, optimizer=None
    ).fit(X[:, None], Y)
    posterior = gp.Measurements(X, Y).condition(KERNEL, 0.02)
    mean, covariance = reference.predict(AT[:, None], return_cov=True)
    assert_allclose(posterior.value(AT).mean, mean)
    assert_allclose(posterior.value(AT).covariance, covariance, atol=1e-10)
    assert_allclose(posterior.log_likelihood, reference.log_marginal_likelihood_value_)


def test_a_component_treats_the_rest_as_noise():
    smooth, season = KERNEL.terms
    noise = np.linalg.inv(season(X, X) + 0.02 * np.eye(30))
    covariance = np.linalg.solve(np.eye(30) + smooth(X, X) @ noise, smooth(X, X))
    part = gp.Measurements(X, Y).condition(KERNEL, 0.02).value(X, smooth)
    assert_allclose(part.covariance, covariance, atol=1e-9)
    assert_allclose(part.mean, covariance @ noise @ Y, atol=1e-7)


@pytest.mark.parametrize("component", [None, KERNEL.terms[0]])
def test_slope_is_the_limit_of_differences(component):
    posterior, h = gp.Measurements(X, Y).condition(KERNEL, 0.02), 1e-4
    values = posterior.value(np.r_[AT + h, AT - h], component)
    difference = np.hstack([np.eye(7), -np.eye(7)]) / (2 * h)
    slope = posterior.slope(AT, component)
    assert_allclose(slope.mean, difference @ values.mean, atol=1e-4)
    assert_allclose(slope.covariance, difference @ values.covariance @ difference.T, atol=1e-3)


def test_draws_have_the_posterior_moments():
    curve = gp.Measurements(X, Y).condition(KERNEL, 0.02).value(AT)
    draws = curve.draws(40_000)
    assert_allclose(np.cov(draws.T), curve.covariance, atol=0.04 * curve.covariance.max())
    assert_allclose(np.quantile(draws, [0.025, 0.975], axis=0), curve.interval(), atol=0.01)


def test_laplace_agrees_with_a_general_optimiser():
    kernel = gp.Matern(1.2, 0.3, 1.5)
    root = np.linalg.cholesky(kernel(X, X))
    found = optimize.minimize(
        lambda z: z @ z / 2 - stats.poisson.logpmf(COUNTS, EXPOSURE * np.exp(root @ z)).sum(), np.zeros(30)
    )
    hessian = np.eye(30) + root.T * (EXPOSURE * np.exp(root @ found.x)) @ root
    posterior = gp.Counts(X, COUNTS, EXPOSURE).condition(kernel)
    assert_allclose(posterior.value(X).mean, root @ found.x, atol=1e-4)
    assert_allclose(posterior.value(X).covariance, root @ np.linalg.solve(hessian, root.T), atol=1e-5)
    assert_allclose(posterior.log_likelihood, -found.fun - np.linalg.slogdet(hessian)[1] / 2, atol=1e-4)


@pytest.mark.parametrize(
    ("prior", "reference"),
    [
        (gp.Gamma(2.5, 0.5), stats.gamma(2.5, scale=2)),
        (gp.TruncatedNormal(1, 5), stats.truncnorm(-0.2, np.inf, 1, 5)),
        (gp.Uniform(0.1, 9), stats.uniform(0.1, 8.9)),
    ],
)
def test_priors_agree_with_scipy(prior, reference):
    assert_allclose(prior.log_density(AT + 0.5), reference.logpdf(AT + 0.5))
    assert reference.sf(prior.bounds[1]) < 1e-15


@pytest.mark.parametrize(
    "data",
    [gp.Measurements(X, Y), gp.Counts(X, COUNTS, EXPOSURE), [gp.Measurements(X, Y), gp.Measurements(AT, AT**2)]],
)
def test_gradient_of_the_joint_agrees_with_finite_differences(data):
    priors = {"se.variance": WEAK, "se.length": gp.TruncatedNormal(7, 5), "pe.period": gp.Uniform(0, 1)}
    model = gp.DenseModel(KERNEL, data, priors)
    logs = np.linspace(-0.5, -2, len(model.priors))
    steps = 1e-4 * np.eye(len(logs))
    differences = [(model.log_joint(logs + step) - model.log_joint(logs - step)) / 2e-4 for step in steps]
    assert_allclose(model.log_joint_and_gradient(logs)[1], differences, rtol=1e-3)


def test_map_is_as_high_as_differential_evolution_gets():
    priors = {"pe.variance": WEAK, "pe.length": WEAK, "pe.period": gp.Uniform(0.07, 1), "qd.linear": WEAK}
    model = gp.DenseModel(gp.Quadratic() + gp.Periodic(), gp.Measurements(X, Y), priors)
    best = gp.maximise(model)
    box = np.clip(model.bounds, -7, 3)
    rival = optimize.differential_evolution(lambda logs: -model.log_joint(logs), box, rng=0, maxiter=60)
    assert model.log_joint(np.log(list(best.values()))) > -rival.fun - 1e-4
    assert best["pe.period"] == pytest.approx(0.25, rel=0.03)


def test_mcmc_agrees_with_quadrature():
    data = gp.Measurements(X[::2], Y[::2])
    model = gp.DenseModel(gp.SquaredExponential(1, 0.5), data, {"se.variance": WEAK})
    grid = np.stack(np.meshgrid(np.linspace(-5, 4, 30), np.linspace(-4, 1.5, 30)), axis=-1).reshape(-1, 2)
    weights = np.exp([model.log_joint(logs) + logs.sum() for logs in grid])
    chain = gp.sample(model)
    assert chain.converged
    means = [np.log(draws).mean() for draws in chain.parameters.values()]
    assert_allclose(means, np.average(grid, axis=0, weights=weights), atol=0.12)

    curves = [model.posteriors(model.named(logs))[0].slope([0.5]) for logs in grid]
    mean, square = np.average([(c.mean[0], c.mean[0] ** 2 + c.sd[0] ** 2) for c in curves], axis=0, weights=weights)
    slopes = chain.draws(lambda posterior: posterior.slope([0.5]), 600)
    assert_allclose([slopes.mean(), slopes.std()], [mean, np.sqrt(square - mean**2)], atol=0.1)


def test_a_short_chain_is_reported_and_repeats():
    model = gp.DenseModel(gp.SquaredExponential(), gp.Measurements(X, Y), {"se.length": WEAK})
    first, second = (gp.sample(model, most_steps=30) for _ in range(2))
    assert not first.converged
    assert_allclose(first.parameters["noise"], second.parameters["noise"])


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: gp.Measurements(X, Y[:5]), "y has 5"),
        (lambda: gp.Measurements([0, np.nan], [1, 2]), "finite"),
        (lambda: gp.Measurements(np.arange(6000), np.arange(6000)), "at most 5,000"),
        (lambda: gp.Counts(X, Y), "whole numbers"),
        (lambda: gp.Measurements(X, Y).condition(KERNEL, 0), "noise"),
        (lambda: gp.Measurements(X, Y).condition(KERNEL, 1).value(AT, gp.Periodic()), "terms"),
        (lambda: gp.DenseModel(KERNEL, gp.Measurements(X, Y), {"length": WEAK}), "se.length"),
        (lambda: gp.Uniform(2, 1), "low < high"),
    ],
)
def test_bad_input_is_named(call, cause):
    with pytest.raises(InputError, match=cause):
        call()
