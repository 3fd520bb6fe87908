import json
from math import factorial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import softmax

from curvetest import InputError, published
from curvetest.cli import main
from curvetest.published.ordering import log_ordered
from curvetest.published.steps import StepModel, Steps
from curvetest.published.threshold import reversal_threshold

X = np.arange(1, 25) / 24
Y = 0.6 * X + 0.3 * np.random.default_rng(0).standard_normal(24)


@pytest.mark.parametrize("sigma", [None, 0.3])
@pytest.mark.parametrize("k_prior", ["geometric", "poisson"])
def test_posterior_of_k_agrees_with_a_dense_likelihood(sigma, k_prior):
    ks, logs = np.arange(2, 25), []
    for k in ks:
        step = np.repeat(np.arange(k), np.diff(np.arange(k + 1) * 24 // k))
        shape = np.eye(24) + np.equal.outer(step, step) / 0.5
        # A Student t with no degrees of freedom is the normal with the prior 1 / σ² integrated out.
        law = stats.multivariate_normal(cov=sigma**2 * shape) if sigma else stats.multivariate_t(shape=shape, df=1e-9)
        logs.append(law.logpdf(Y - 0.2))
    prior = stats.geom.logpmf(ks, 0.3) if k_prior == "geometric" else stats.poisson.logpmf(ks, 5)
    found = published.salomond(X, Y, sigma=sigma, k_prior=k_prior, prior_mean=0.2, shrinkage=0.5).k_posterior
    assert_allclose([found.get(k, 0) for k in ks], softmax(logs + prior), atol=1e-7)


@pytest.mark.parametrize("k", [2, 5, 10])
def test_exchangeable_heights_are_in_order_once_in_k_factorial(k):
    steps = Steps(np.arange(k + 1), np.zeros(k), np.ones(k), 1.0)
    assert np.exp(log_ordered(StepModel(X, Y, 0.1, 1.0), steps)) * factorial(k) == pytest.approx(1, rel=0.02)


def test_a_far_tail_of_the_ordering_agrees_with_students_t():
    model = StepModel(X, 1.0 * (X < 0.51) + Y / 5 - 0.56, 0.1, None)
    steps = model.given(2)
    t = np.diff(steps.means)[0] / np.sqrt(steps.misfit / 24 * (1 / steps.precisions).sum())
    assert t < -10
    assert log_ordered(model, steps) == pytest.approx(stats.t.logcdf(t, 24), abs=0.05)


@pytest.mark.parametrize(("sigma", "direction"), [(None, "increasing"), (0.3, "increasing"), (None, "decreasing")])
def test_b01_and_the_threshold_test_agree_with_simulation(sigma, direction):
    result = published.salomond(X, Y, sigma=sigma, direction=direction, m0=0.5)
    model = StepModel(X, (Y - Y.mean()) * (1 if direction == "increasing" else -1), 0.1, sigma)
    ordered = exceeded = 0
    for k, weight in list(result.k_posterior.items())[:8]:
        sigmas, heights = model.draw(model.given(k), 100_000, np.random.default_rng(k))
        fall = np.max([heights[:, i] - heights[:, j] for j in range(k) for i in range(j)], axis=0)
        ordered += weight * np.mean(fall <= 0)
        exceeded += weight * np.mean(fall > 0.5 * sigmas * np.sqrt(k * np.log(24) / 24))
    prior = sum(0.7**k / factorial(k) for k in range(2, 25)) / sum(0.7**k for k in range(2, 25))
    assert result.b01 == pytest.approx(ordered / (1 - ordered) * (1 - prior) / prior, rel=0.08)
    assert result.probability == pytest.approx(exceeded, abs=0.02)


@pytest.mark.parametrize("k", [2, 10, 100, 1000])
def test_noise_on_k_flat_steps_seldom_passes_the_default_threshold(k):
    rng = np.random.default_rng(k)
    threshold = reversal_threshold(Steps(np.arange(k + 1), np.zeros(k), np.ones(k), 1.0), k, None)
    heights = (rng.standard_normal(k) + rng.standard_normal((61, k)) for _ in range(300))
    falls = [np.median((np.maximum.accumulate(draws, axis=1) - draws).max(axis=1)) for draws in heights]
    assert np.mean(np.array(falls) > threshold) <= 0.05


def test_a_plateau_passes_and_a_dip_does_not_in_a_large_sample():
    x = np.linspace(0, 1, 200_000)
    y = np.maximum(5 * x - 2.5, 0) + 0.1 * np.random.default_rng(0).standard_normal(len(x))
    assert published.salomond(x, y).verdict == "inconclusive"
    dip = published.salomond(x, y - 0.1 * np.exp(-500 * (x - 0.25) ** 2))
    assert dip.verdict == "not monotone"
    assert dip.largest_reversal.value == pytest.approx(0.1, abs=0.02)


def test_units_direction_and_the_order_of_tied_rows_do_not_matter():
    x, order = np.arange(24) // 3, np.random.default_rng(0).permutation(24)
    first = published.salomond(x, Y, sigma=0.2)
    second = published.salomond(10.0 ** x[order], 5 - 1e3 * Y[order], sigma=200, direction="decreasing")
    assert (second.probability, second.b01) == pytest.approx((first.probability, first.b01))
    assert second.threshold == pytest.approx(1e3 * first.threshold)


@pytest.mark.parametrize(("direction", "verdict"), [("increasing", "inconclusive"), ("decreasing", "not monotone")])
def test_the_command_tests_either_direction(direction, verdict, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pd.DataFrame({"x": X, "y": Y + X}).to_csv("data.csv", index=False)
    line = f"monotonicity data.csv --x x --y y --method salomond --direction {direction} --m0 2 --json --plot k.png"
    assert main(line.split()) == 0
    answer = json.loads(capsys.readouterr().out)
    assert (answer["verdict"], answer["method"]) == (verdict, "salomond")


@pytest.mark.parametrize(
    "options",
    [{"direction": "up"}, {"sigma": 0}, {"m0": -1}, {"k_prior": "flat"}, {"k_parameter": 2}, {"prior_mean": "a"}],
)
def test_a_bad_option_is_named(options):
    with pytest.raises(InputError, match=next(iter(options))):
        published.salomond(X, Y, **options)
