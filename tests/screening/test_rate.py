import numpy as np
import pytest
from scipy.stats import false_discovery_control

import curvetest as ct
from curvetest.screening.rate import first_claims, qvalues


def test_qvalues_are_scipys_without_the_untested():
    tails = np.round(np.random.default_rng(0).random(300) ** 3, 3)
    tails[::7] = np.nan
    q, tested = qvalues(tails), ~np.isnan(tails)
    assert np.isnan(q[~tested]).all()
    assert q[tested] == pytest.approx(false_discovery_control(tails[tested]))


def test_a_strong_claim_is_not_carried_by_the_weak_claims_of_others():
    tails = np.array([[0.001, 0.001], [0.04, 0.002], [0.9, 0.003], [0.8, 0.6], [np.nan, np.nan]])
    first, q = first_claims(tails, 0.05)
    assert first.tolist() == [0, 1, 1, -1, -1]
    assert q == pytest.approx([0.004, 0.004, 0.004, 0.6, np.nan], nan_ok=True)


def test_q_belongs_to_the_claim_that_the_row_makes(ramps):
    found = ct.screen("trend", *ramps, period=None)
    for verdict, evidence in [("increasing", "drift_probability"), ("net increase", "probability")]:
        q = false_discovery_control(np.minimum(2 * (1 - found[evidence]), 1))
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
