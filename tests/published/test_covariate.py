"""Proportional intensities for a continuous covariate."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize
from sklearn.gaussian_process.kernels import RBF

from curvetest import InputError, gp, published
from curvetest.cli import main
from curvetest.gp import solvers
from curvetest.gp.surface import AcrossCovariate, Surface, SurfaceCounts
from curvetest.published.groups import distance_from_zero

RNG = np.random.default_rng(0)
X, Z = np.arange(1, 81) / 80, RNG.permutation(80) / 79  # already in the scaled units
RATE = 20 * np.exp(np.sin(4 * X) + Z**2)
STEADY, DRIFTING = RNG.poisson(RATE), RNG.poisson(RATE * np.exp(2 * X * (Z - 0.5)))


@pytest.mark.parametrize("few_points", [80, 0], ids=["dense", "low-rank"])
def test_the_statistic_agrees_with_finite_differences_of_a_dense_gp(few_points, monkeypatch):
    monkeypatch.setattr(solvers, "FEW_POINTS", few_points)
    monkeypatch.setattr(solvers, "_LARGEST_RANK", 2)
    result = published.proportionality(X, DRIFTING, covariate=Z)
    variance, *lengths = result.hyperparameters.values()
    kernel, points, h = variance * RBF(lengths), np.c_[X, Z], 0.01
    prior, level = kernel(points), DRIFTING.mean()
    values, vectors = np.linalg.eigh(prior)
    root = vectors * np.sqrt(np.maximum(values, 0))
    mode = optimize.root(lambda u: root.T @ (DRIFTING - level * np.exp(root @ u)) - u, np.zeros(80), method="lm").x
    rate = level * np.exp(root @ mode)
    corners = np.vstack([points + h * np.array(step) for step in [(1, 1), (1, -1), (-1, 1), (-1, -1)]])
    difference = np.kron([1, -1, -1, 1], np.eye(80)) / (2 * h) ** 2
    cross = difference @ kernel(corners, points)
    covariance = difference @ kernel(corners) @ difference.T
    covariance -= cross @ np.linalg.solve(prior + np.diag(1 / rate), cross.T)
    expected = distance_from_zero(gp.Normal(cross @ (DRIFTING - rate), covariance), 0.01)
    assert (result.statistic, result.degrees_of_freedom) == pytest.approx(expected, rel=0.01)


def test_the_gradient_agrees_with_finite_differences():
    kernel = Surface(gp.SquaredExponential(), AcrossCovariate())
    model = gp.DenseModel(kernel, SurfaceCounts(X, Z, STEADY), dict.fromkeys(kernel.parameters, gp.Gamma(2, 0.5)))
    logs = np.array([1, -1, -0.5])
    differences = [(model.log_joint(logs + step) - model.log_joint(logs - step)) / 2e-3 for step in 1e-3 * np.eye(3)]
    assert_allclose(model.log_joint_and_gradient(logs)[1], differences, rtol=0.01)


def test_a_constant_effect_raises_no_claim_and_its_ratio_is_drawn():
    result = published.proportionality(X, STEADY, covariate=Z)
    high, low = result.pair
    assert result.verdict == "inconclusive"
    assert np.median(result.gap.value) == pytest.approx(np.exp(high**2 - low**2), rel=0.1)


def test_the_command_finds_a_drifting_effect_in_any_units(tmp_path, capsys):
    pd.DataFrame({"x": X, "y": DRIFTING, "age": 70 - 50 * Z})[::-1].to_csv(tmp_path / "data.csv", index=False)
    options = ["--x", "x", "--y", "y", "--covariate", "age", "--method", "benavoli-mangili", "--json", "--report"]
    assert main(["proportionality", str(tmp_path / "data.csv"), *options, str(tmp_path / "report.html")]) == 0
    answer = json.loads(capsys.readouterr().out)
    assert answer["verdict"] == "not proportional"
    assert answer["statistic"] == pytest.approx(published.proportionality(X, DRIFTING, covariate=Z).statistic, rel=0.01)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({}, "either a group or a covariate"),
        ({"group": Z > 0.5, "covariate": Z}, "either a group or a covariate"),
        ({"covariate": Z, "reference": 0}, "reference goes with a group"),
        ({"covariate": 0 * Z}, "constant"),
        ({"covariate": 3 * X}, "told apart"),
    ],
)
def test_bad_input_is_named(options, cause):
    with pytest.raises(InputError, match=cause):
        published.proportionality(X, STEADY, **options)
