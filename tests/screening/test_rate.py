import subprocess
import sys

import numpy as np
import pytest

import curvetest as ct
from curvetest.screening.rate import first_claims, qvalues


def by_definition(tails):
    """For each tail, the least estimated rate of any threshold that would select it."""
    tails = np.asarray(tails)
    rates = np.array([cut * len(tails) / np.sum(tails <= cut) for cut in tails])
    return np.array([rates[tails >= tail].min() for tail in tails])


@pytest.mark.parametrize(
    ("tails", "expected"),
    [
        ([0.04, np.nan, 0.01, 0.9, 0.03], [0.16 / 3, np.nan, 0.04, 0.9, 0.16 / 3]),
        ([np.nan, 0.2], [np.nan, 0.2]),
        ([np.nan], [np.nan]),
        ([], []),
    ],
)
def test_qvalues_of_worked_examples(tails, expected):
    assert qvalues(np.array(tails)) == pytest.approx(expected, nan_ok=True)


def test_scipy_stats_is_not_imported_until_a_screen_needs_it():
    code = "import sys, curvetest.screening.api, curvetest.cli.screens; print('scipy.stats' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "False\n"


def test_qvalues_follow_the_definition_without_the_untested():
    tails = np.round(np.random.default_rng(0).random(300) ** 3, 3)
    tails[::7] = np.nan
    q, tested = qvalues(tails), ~np.isnan(tails)
    assert np.isnan(q[~tested]).all()
    assert q[tested] == pytest.approx(by_definition(tails[tested]))


def test_a_strong_claim_is_not_carried_by_the_weak_claims_of_others():
    tails = np.array([[0.001, 0.001], [0.04, 0.002], [0.9, 0.003], [0.8, 0.6], [np.nan, np.nan]])
    first, q = first_claims(tails, 0.05)
    assert first.tolist() == [0, 1, 1, -1, -1]
    assert q == pytest.approx([0.004, 0.004, 0.004, 0.6, np.nan], nan_ok=True)


def test_q_belongs_to_the_claim_that_the_row_makes(ramps):
    found = ct.screen("trend", *ramps, period=None)
    for verdict, evidence in [("increasing", "drift_probability"), ("net increase", "probability")]:
        q = by_definition(np.minimum(2 * (1 - found[evidence]), 1))
        made = found.verdict == verdict
        assert made.any()
        assert found.q[made].to_numpy() == pytest.approx(q[made], rel=1e-4, abs=1e-12)
    assert ((found.q <= 0.05) == (found.verdict != "inconclusive")).all()


@pytest.mark.parametrize("true", [200, 0])
def test_a_selection_keeps_the_requested_rate(true):
    x, y = np.arange(48), np.random.default_rng(21).normal(size=(2000, 48))
    y[:true] += 2 * np.cos(x * np.pi / 6)
    found = ct.screen("periodicity", x, y, period=12)
    selected = (found.verdict == "periodic").to_numpy()
    assert selected[:true].sum() >= 0.8 * true
    assert selected[true:].sum() <= 0.075 * selected.sum() + 1
    assert (found.log10_bayes_factor[selected] > 0).all()


@pytest.mark.parametrize(
    ("name", "options"),
    [("trend", {"period": None}), ("periodicity", {}), ("monotonicity", {}), ("equality", {"group": [0, 1] * 60})],
)
def test_one_clear_effect_would_be_found_among_a_million(name, options):
    x = np.arange(120.0)
    effect = {"periodicity": 3 * np.sin(x), "equality": 4 * (x % 2)}.get(name, x / 2)
    y = effect + np.random.default_rng(0).normal(size=(1, 120))
    assert ct.screen(name, x, y, **options, fdr=0.05e-6).verdict[0] != "inconclusive"
