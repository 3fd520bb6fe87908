"""The five tests of Benavoli and Mangili."""

import json
from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import logsumexp

from curvetest import InputError, gp, published
from curvetest.cli import main
from curvetest.gp import solvers
from curvetest.published.groups import distance_from_zero
from curvetest.published.period_grid import log_evidence

RNG = np.random.default_rng(0)
X = np.arange(1, 41) / 40
NOISE = 0.1 * RNG.standard_normal(40)
WAVE = np.sin(8 * np.pi * X)
BOTH, GROUP = np.tile(X, 2), np.repeat(["a", "b"], 40)
IN_B = GROUP == "b"
PAIR = np.sin(5 * BOTH) + 0.2 * RNG.standard_normal(80)
RATE = 20 * np.exp(np.sin(4 * BOTH))

CLAIMS = {
    "equality": ({"x": BOTH, "y": PAIR + 0.4 * BOTH * IN_B, "group": GROUP}, "different"),
    "proportionality": (
        {"x": BOTH, "y": RNG.poisson(RATE * np.exp(BOTH * IN_B)), "group": GROUP},
        "not proportional",
    ),
    "monotonicity": ({"x": X, "y": 4 * X + NOISE}, "increasing"),
    "trend": ({"x": X, "y": WAVE - X + NOISE}, "decreasing"),
    "periodicity": ({"x": X, "y": 0.2 * WAVE + NOISE}, "periodic"),
}


def evidence(result):
    return result.statistic if hasattr(result, "statistic") else result.probability


@pytest.mark.parametrize("name", CLAIMS)
def test_a_clear_effect_is_claimed_in_any_units_and_row_order(name):
    data, claim = CLAIMS[name]
    test = getattr(published, name)
    result = test(**data)
    assert (result.verdict, result.method) == (claim, "benavoli-mangili")
    assert "independent" in result.notes[0]

    moved = pd.DataFrame(data).sample(frac=1, random_state=0)
    moved["x"] = pd.Timestamp("2001-01-01") + pd.to_timedelta(4000 * moved["x"], "D")
    if name != "proportionality":
        moved["y"] = 1e6 + 1e3 * moved["y"]
    other = test(*data, data=moved)
    assert other.verdict == claim
    assert evidence(other) == pytest.approx(evidence(result), rel=1e-3)
    if name == "trend":
        assert result.slope.low < -1 < result.slope.high
        assert other.slope.value == pytest.approx(result.slope.value * 1e3 / 4000 * 365.25, rel=1e-3)
    if name in ("trend", "periodicity"):
        assert other.period.value == pytest.approx(1000, rel=0.04)


@pytest.mark.parametrize("name", CLAIMS)
def test_low_rank_algebra_gives_the_dense_answer(name, monkeypatch):
    data, _ = CLAIMS[name]
    if name == "monotonicity":
        data = {"x": X, "y": 0.3 * X + NOISE}  # a probability short of 1
    dense = getattr(published, name)(**data)
    monkeypatch.setattr(solvers, "FEW_POINTS", 0)
    monkeypatch.setattr(solvers, "_LARGEST_RANK", 2)
    low_rank = getattr(published, name)(**data)
    assert low_rank.verdict == dense.verdict
    assert evidence(low_rank) == pytest.approx(evidence(dense), rel=0.01)
    assert_allclose(low_rank.residuals.y, dense.residuals.y, atol=0.01)


def test_thousands_of_rows_are_taken():
    x = np.arange(2000) / 2000
    y = x + np.sin(40 * np.pi * x) + np.random.default_rng(0).standard_normal(2000)
    result = published.trend(x, y, kernel=gp.Quadratic(quadratic=0))
    assert result.verdict == "increasing"
    assert result.period.value == pytest.approx(0.05, rel=0.01)


@pytest.mark.parametrize("name", CLAIMS)
def test_the_command_runs_each_method_and_writes_its_report(name, tmp_path, capsys):
    data, claim = CLAIMS[name]
    pd.DataFrame(data).to_csv(tmp_path / "data.csv", index=False)
    columns = [word for column in data for word in (f"--{column}", column)]
    report = tmp_path / "report.html"
    options = ["--method", "benavoli-mangili", "--json", "--report", str(report)]
    assert main([name, str(tmp_path / "data.csv"), *columns, *options]) == 0
    answer = json.loads(capsys.readouterr().out)
    assert (answer["verdict"], answer["method"]) == (claim, "benavoli-mangili")
    assert "Benavoli and Mangili" in report.read_text(encoding="utf-8")


@pytest.mark.parametrize(
    "call",
    [
        lambda: published.equality(BOTH, PAIR, GROUP),
        lambda: published.monotonicity(X, np.sin(4 * X) + NOISE),
        lambda: published.trend(X, WAVE + NOISE, period=0.25),
        lambda: published.trend(X, WAVE - X + NOISE, period=(0.2, 0.3), alternative="increasing"),
        lambda: published.periodicity(X, NOISE),
        lambda: published.periodicity(X, X + NOISE),  # which an aliased overtone would fit
    ],
)
def test_no_claim_is_made_without_cause(call):
    assert call().verdict == "inconclusive"


def test_a_constant_ratio_is_different_but_proportional_and_exposure_explains_it():
    counts = np.random.default_rng(1).poisson(RATE * (1 + 2 * IN_B))
    result = published.equality(BOTH, counts, GROUP, family="poisson")
    assert (result.verdict, result.pair) == ("different", ("b", "a"))
    assert np.median(result.gap.value) == pytest.approx(3, rel=0.1)
    assert published.proportionality(BOTH, counts, GROUP).verdict == "inconclusive"
    small, large = (
        published.equality(BOTH, counts, GROUP, family="poisson", exposure=unit * (1 + 2 * IN_B)) for unit in (1, 1e6)
    )
    assert small.verdict == "inconclusive"
    assert small.statistic == pytest.approx(large.statistic, rel=1e-3)


def test_the_odd_one_of_three_groups_is_named():
    y = np.r_[PAIR, np.sin(5 * X) + 0.5 + NOISE]
    result = published.equality(np.tile(X, 3), y, np.repeat(list("abc"), 40), reference="a")
    assert (result.verdict, result.pair) == ("different", ("c", "a"))
    assert np.median(result.gap.value) == pytest.approx(0.5, abs=0.15)


def test_a_shared_noise_variance_lies_between_those_of_the_groups(tmp_path, capsys):
    frame = pd.DataFrame({"x": BOTH, "y": PAIR + np.r_[0 * NOISE, 6 * NOISE], "group": GROUP})
    own = published.equality(*frame, data=frame).hyperparameters
    frame.to_csv(tmp_path / "data.csv", index=False)
    options = "--x x --y y --group group --method benavoli-mangili --shared-noise --json"
    assert main(["equality", str(tmp_path / "data.csv"), *options.split()]) == 0
    shared = published.equality(*frame, data=frame, shared_noise=True)
    assert json.loads(capsys.readouterr().out)["statistic"] == pytest.approx(shared.statistic, rel=1e-3)
    assert "noise2" not in shared.hyperparameters
    assert shared.hyperparameters["noise"] == pytest.approx((own["noise"] + own["noise2"]) / 2, rel=0.1)


def test_equation_11_drops_the_small_eigenvalues():
    gap = gp.Normal(np.array([2.0, 3.0, 50.0]), np.diag([4, 1, 0.01]))
    assert distance_from_zero(gap, 0.01) == pytest.approx((10, 2))
    assert distance_from_zero(gap, 0.9) == pytest.approx((1, 1))


def test_losses_set_the_probability_that_a_claim_needs():
    weak = partial(published.trend, X, 0.12 * X + NOISE, period=None, kernel=gp.Quadratic(quadratic=0))
    probability = weak().probability
    odds = probability / (1 - probability)
    assert weak(losses=(1, 0.9 * odds)).verdict == "increasing"
    assert weak(losses=(1, 1.1 * odds)).verdict == "inconclusive"


def test_the_slope_keeps_its_uncertainty_when_map_removes_the_trend():
    flat = NOISE - np.polyval(np.polyfit(X, NOISE, 2), X)
    slope = published.trend(X, flat, period=None).slope
    assert slope.high == pytest.approx(1.96 * flat.std() / np.sqrt(40 * X.var()), rel=0.1)


def test_kernel_and_priors_are_used():
    result = published.monotonicity(
        X, 4 * X + NOISE, kernel=gp.Matern(), priors={"matern.length": gp.Uniform(0.02, 0.03)}
    )
    assert result.hyperparameters["matern.length"] == pytest.approx(0.03)
    assert result.verdict == "inconclusive"


def test_the_evidence_for_periods_agrees_with_dense_quadrature():
    x = np.sort(np.random.default_rng(2).random(40))
    y, periods = 0.15 * np.sin(8 * np.pi * x) + NOISE, np.array([0.11, 0.25, 0.5, 0.9])
    priors = {"pe.variance": gp.TruncatedNormal(7, 5), "pe.length": gp.TruncatedNormal(7, 5), "noise": gp.Uniform(0, 9)}
    variances, noises = np.geomspace(1e-3, 40, 60)[:, None], np.geomspace(2e-3, 0.2, 60)

    def dense(period, length):
        values, vectors = np.linalg.eigh(gp.Periodic(1, length, period)(x, x))
        total = variances[..., None] * values + noises[:, None]
        fit = -0.5 * (np.log(total) + (y @ vectors) ** 2 / total).sum(axis=2)
        prior = priors["pe.variance"].log_density(variances) + priors["pe.length"].log_density(length)
        return logsumexp(fit + prior + np.log(variances * noises * length))

    exact = np.array([logsumexp([dense(period, length) for length in np.geomspace(0.2, 30, 40)]) for period in periods])
    found = log_evidence(x, y, periods, priors)
    assert_allclose(found - found[0], exact - exact[0], atol=0.1)


def test_a_sharp_period_is_resolved_to_its_standard_error():
    period = published.periodicity(X, WAVE + NOISE / 10).period
    error = 0.25**2 * np.sqrt(6 / 40) * 0.01 / np.pi  # the Cramér-Rao bound
    assert period.low < 0.25 < period.high
    assert period.high - period.low == pytest.approx(2 * 1.96 * error, rel=0.5)


def test_what_the_grid_cannot_resolve_goes_to_mcmc_which_must_converge(monkeypatch):
    def call(variance):
        priors = {"pe.length": gp.Uniform(20, 22), "pe.variance": variance}
        return published.periodicity(X, WAVE + NOISE, priors=priors).period

    grid, chain = call(gp.Gamma(4, 1.6)), call(gp.Uniform(2, 3))
    assert_allclose([chain.low, chain.high], [grid.low, grid.high], atol=0.1 * (grid.high - grid.low))
    monkeypatch.setattr(gp, "sample", partial(gp.sample, most_steps=20))
    with pytest.raises(InputError, match="did not converge"):
        published.periodicity(X, WAVE + NOISE, kernel=gp.Periodic() + gp.Quadratic())


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: published.trend(np.arange(5001), np.arange(5001)), "at most 5,000 rows"),
        (lambda: published.monotonicity(X[:4], X[:4]), "4 usable rows"),
        (lambda: published.monotonicity(X, 0 * X), "constant"),
        (lambda: published.monotonicity(X > 0.5, X), "distinct values"),
        (lambda: published.monotonicity(X, X, kernel="se"), "kernel must be"),
        (lambda: published.monotonicity(X, X, priors={"length": gp.Gamma(1, 1)}), "se.length"),
        (lambda: published.trend(X, X, period=5), "longer than the range"),
        (lambda: published.trend(X, X, kernel=gp.Periodic()), "trend alone"),
        (lambda: published.periodicity(X, X, kernel=gp.Matern()), "one periodic factor"),
        (lambda: published.periodicity(X, X, priors={"pe.period": gp.Uniform(0.1, 0.3)}), "both sides"),
        (lambda: published.equality(X, X, ["a"] * 40), "two values"),
        (lambda: published.equality(X, X, X > 0.5), "share no stretch"),
        (lambda: published.equality(BOTH, PAIR, GROUP, epsilon=0), "epsilon"),
        (lambda: published.equality(BOTH, PAIR, GROUP, shared_noise="no"), "True or False"),
        (lambda: published.equality(BOTH, IN_B, GROUP, family="poisson", shared_noise=True), "no noise variance"),
        (lambda: published.equality(BOTH, IN_B, GROUP, family="binomial"), "family"),
        (lambda: published.proportionality(BOTH, 0 * BOTH, GROUP), "no events"),
    ],
)
def test_bad_input_is_named(call, cause):
    with pytest.raises(InputError, match=cause):
        call()
