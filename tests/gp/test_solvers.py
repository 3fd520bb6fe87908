"""The low-rank algebra against the dense."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from curvetest import gp
from curvetest.gp import solvers

RNG = np.random.default_rng(0)
X = RNG.random(400).round(3)  # unsorted, with ties
DATA = [
    gp.Measurements(X, X + np.sin(8 * np.pi * X) + 0.1 * RNG.standard_normal(400)),
    gp.Counts(X, RNG.poisson(3 * np.exp(np.sin(5 * X)))),
]
KERNELS = [
    gp.Quadratic() + gp.SquaredExponential(1.5, 0.1),
    gp.Quadratic() + gp.Periodic(0.5, 1.2, 0.25),
    gp.SquaredExponential(1, 2) * gp.Periodic(0.5, 3, 0.25),
]


def answers(kernel, data):
    model = gp.DenseModel(kernel, data, dict.fromkeys(kernel.parameters, gp.Gamma(2, 0.5)))
    values = {name: kernel.parameters.get(name, 0.01) for name in model.priors}
    (posterior,) = model.posteriors(values)
    found = [*model.log_joint_and_gradient(np.log(list(values.values()))), posterior.weights]
    for curve in (posterior.value(X), posterior.slope(X), posterior.slope(X, posterior.kernel.terms[0])):
        found += [curve.mean, curve.covariance, curve.draws(4) - curve.mean]
    return type(posterior.solver), found


@pytest.mark.parametrize("data", DATA)
@pytest.mark.parametrize("kernel", KERNELS)
def test_low_rank_agrees_with_dense(kernel, data, monkeypatch):
    fast, found = answers(kernel, data)
    monkeypatch.setattr(solvers, "FEW_POINTS", len(X))
    slow, expected = answers(kernel, data)
    assert (fast, slow) == (solvers.LowRankSolver, solvers.DenseSolver)
    assert found[0] == pytest.approx(expected[0], abs=1e-4)
    for ours, theirs in zip(found[1:], expected[1:], strict=True):
        assert_allclose(ours, theirs, atol=1e-3 * np.abs(theirs).max())


@pytest.mark.parametrize("kernel", [gp.Matern(order=0.5), gp.SquaredExponential(variance=0)])
def test_a_kernel_of_full_rank_or_none_stays_dense(kernel):
    assert isinstance(DATA[0].condition(kernel, 0.01).solver, solvers.DenseSolver)


def test_a_posterior_of_low_rank_still_gives_the_whole_inverse():
    kernel = gp.SquaredExponential(1.0, 0.2)
    inverse = DATA[0].condition(kernel, 0.01).inverse
    assert_allclose(inverse @ (kernel(X, X) + 0.01 * np.eye(400)), np.eye(400), atol=1e-7)
