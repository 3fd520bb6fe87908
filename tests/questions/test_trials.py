"""Baselines and several group columns, against the analyses of covariance and of variance."""

import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

import curvetest as ct
from tests.questions.rates import RUNS, at_least, at_most, singly


def test_a_baseline_gives_the_analysis_of_covariance():
    rng, arm = np.random.default_rng(0), np.arange(200) % 2
    visits = 1.7 * rng.normal(size=(200, 1)) + rng.normal(size=(200, 2)) + np.outer(arm, [0, 0.8])
    who = np.arange(200).repeat(2)
    found = ct.equality(np.tile([0.1, 3], 200), visits.ravel(), arm[who], subject=who, baseline=0.1)
    exact = sm.OLS(visits[:, 1], np.column_stack([arm, visits[:, 0], arm**0])).fit()
    expected, contrast = [exact.params[0], *exact.conf_int()[0]], found.contrasts[1, 0]
    assert [contrast.value, contrast.low, contrast.high] == pytest.approx(expected, abs=0.1 * np.ptp(expected))
    assert found.at(3)[1, 0].value == pytest.approx(contrast.value)
    assert any("taken as equal up to x 0.1" in note for note in found.notes)
    assert len(found.plot()) == 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"baseline": -1}, "baseline must lie within"),
        ({"baseline": 9}, "before its end"),
        ({"baseline": 0, "up_to": "shift"}, "does not go with up_to"),
        ({"baseline": 0, "period": 4}, "does not go with a period"),
    ],
)
def test_a_baseline_that_cannot_be_is_refused(options, message):
    with pytest.raises(ct.InputError, match=message):
        ct.equality(np.arange(40) % 10, np.sin(np.arange(40)), np.arange(40) // 20, **options)


@pytest.fixture
def sheet():
    """Two by three groups of unequal sizes, at six times."""
    a, b = np.repeat([[0, 0, 0, 1, 1, 1], [0, 1, 2, 0, 1, 2]], 6 * np.array([2, 4, 3, 4, 2, 2]), axis=1)
    return pd.DataFrame({"x": np.arange(len(a)) % 6.0, "a": a, "b": b})


@pytest.mark.parametrize("period", [None, 6])
def test_a_main_effect_is_found_and_is_no_other_effect(sheet, period):
    gap = 4 * np.sin(np.pi * sheet.x / 3) * sheet.a
    y = gap.to_numpy() + np.random.default_rng(0).normal(size=(RUNS, len(sheet)))
    found = singly("equality", "x", y, group=["a", "b"], data=sheet, period=period, independent=True)
    assert (found["pvalue a"] < 0.05).sum() >= at_least(0.99)
    assert (found[["pvalue b", "pvalue a:b"]] < 0.05).sum().max() <= at_most(0.05)
    single = ct.equality("x", y[0], ["a", "b"], data=sheet, period=period, independent=True)
    assert {f"pvalue {name}": own.pvalue for name, own in single.effects.items()} == pytest.approx(
        found.filter(like="pvalue ").loc[0].to_dict(), rel=1e-5
    )


def test_the_other_effects_cost_their_degrees_of_freedom():
    rows = np.arange(40)
    y, group = np.random.default_rng(0).normal(size=(600, 40)), {"a": rows % 2, "b": rows // 2 % 2}
    found = singly("equality", rows // 4 % 6, y, group=group)
    assert (found.filter(like="pvalue ") < 0.05).sum().max() <= at_most(0.05, 600)


def test_an_interaction_is_found_and_saved(sheet):
    y = 2 * (sheet.a - 0.5) * (sheet.b - 1) * (1 + sheet.x / 3) + np.random.default_rng(0).normal(size=len(sheet))
    found = pickle.loads(pickle.dumps(ct.equality("x", y, ["a", "b"], data=sheet)))
    assert found.effects["a:b"].verdict == "different"
    assert min(found.effects[name].pvalue for name in "ab") > 0.01
    assert found.to_dict()["effects"]["a:b"]["verdict"] == "different"


def test_effects_that_the_groups_cannot_show_are_left_out(sheet):
    sheet["y"] = np.random.default_rng(0).normal(size=len(sheet))
    assert not ct.equality("x", "y", "a", data=sheet).effects
    three = ct.equality("x", "y", ["a", "b"], data=sheet.query("b < 2 and a + b < 2"))
    assert list(three.effects) == ["a", "b"]
    with pytest.raises(KeyError, match="a:b"):
        three.effects["a:b"]


@pytest.mark.parametrize(("scale", "none"), [("linear", 0), ("log", 1)])
def test_there_is_no_gap_at_the_baseline_and_none_is_known_until_the_next_visit(scale, none):
    x, arm = np.arange(48) // 12, np.arange(48) % 2
    found = ct.equality(x, np.random.default_rng(0).lognormal(size=48), arm, baseline=0, scale=scale)
    assert [(gap.value, gap.low, gap.high) for gap in found.at(0).values()] == [(none, none, none)]
    with pytest.raises(ct.InputError, match="no gap is known between the baseline and x 1"):
        found.at(0.5)
