"""A quick seeded slice of the scorecard, which catches a test that has lost its level or its power."""

from functools import cache

import numpy as np
import pytest

from benchmarks import nulls, power
from benchmarks.rows import stream
from benchmarks.scorecard import matching, score
from tests.questions.rates import RUNS, at_least, at_most

POWER_RUNS = 100
LEAST = {"power": 0.9, "right period": 0.9, "bound holds": 0.95}


@cache
def counts(name, runs):
    """Of each outcome in a scenario."""
    (index,) = matching([name])
    return {outcome: round(rate * runs / 100) for outcome, rate in score(index, runs, seed=0).items()}


@pytest.mark.parametrize(
    "name",
    [
        "equality/same-ar1",
        "equality/same-cohorts",
        "equality_counts/overdispersed",
        "equality_counts/litters-same",
        "monotonicity/step",
        "convexity/line-ar1",
        "trend/ar1-plus-white",
        "periodicity/ar2-no-peak",
        "proportional_hazards/tied-times-hr2",
    ],
)
def test_false_claims_are_rare(name):
    assert counts(name, RUNS)["false"] <= at_most(0.05)


@pytest.mark.parametrize(
    "name",
    [
        "equality/vii",
        "proportionality/xii-30",
        "monotonicity/g11",
        "monotonicity_counts/doses-all-or-none",
        "monotonicity_counts/doses-hook",
        "convexity/parabola",
        "trend/g6-0.1",
        "periodicity/sawtooth",
    ],
)
def test_real_effects_are_found(name):
    found = counts(name, POWER_RUNS)
    for outcome in {"power"} | (LEAST.keys() & found.keys()):
        assert found[outcome] >= at_least(LEAST[outcome], POWER_RUNS), outcome


@pytest.mark.parametrize(
    "name",
    [
        "equality/vii",
        "monotonicity/g11",
        "trend/g6-0.1",
        "periodicity/irregular-sine",
        "periodicity/sawtooth",
    ],
)
def test_intervals_and_bands_cover_the_truth(name):
    assert counts(name, POWER_RUNS)["covered"] >= at_least(0.95, POWER_RUNS)


@pytest.mark.parametrize("row", nulls.NULLS, ids=lambda row: row.name)
def test_each_null_is_drawn_and_answered(row):
    assert row.draw(stream(0, row.name), round(np.sqrt(np.prod(row.sizes)))) in (True, False)


@pytest.mark.parametrize("row", power.EFFECTS, ids=lambda row: row.name)
def test_each_effect_is_put_to_both_tests(row):
    ours, textbook = row.draw(stream(0, row.name), row.sizes[0])
    assert {ours, textbook} <= {True, False}


@pytest.mark.parametrize("test", power.GROWING)
def test_the_step_from_one_more_row_is_measured(test):
    assert 0 < power.step(test, stream(0, test).standard_normal((2, 2, 31)), 30) < 12


@pytest.mark.parametrize("trial", [power.trial_with_two_visits, power.trial_with_yes_or_no])
def test_the_real_trials_are_read_and_answered(trial):
    _, figure = trial(stream(0, ""))
    assert " to " in figure
    assert "nan" not in figure
