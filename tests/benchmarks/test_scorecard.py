"""A quick seeded slice of the scorecard, which catches a test that has lost its level or its power."""

import pytest

from benchmarks import nulls
from benchmarks.scorecard import matching, score

RUNS = 20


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
    (index,) = matching([name])
    assert score(index, RUNS, seed=0)["false"] <= 20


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
def test_real_effects_are_found_and_covered(name):
    (index,) = matching([name])
    rates = score(index, RUNS, seed=0)
    assert min(rates["power"], rates.get("covered", 100), rates.get("right period", 100)) >= 75


@pytest.mark.parametrize("test", ["equality", "monotonicity", "convexity", "trend", "periodicity"])
def test_random_nulls_are_answered_and_rarely_claimed(test):
    overall = [records[0] for run in range(15) if (records := nulls.false_claims(test, 0, run))]
    assert len(overall) >= 12
    assert sum(record[0.01] for record in overall) <= 1
