"""A long record takes shortcuts in the search for a cycle, which must find what the whole search finds."""

import numpy as np
import pytest
from scipy.signal import lfilter

import curvetest as ct
from curvetest.infer import candidates
from curvetest.questions import record

ROWS = 20_000


def noise(carried, seed):
    return lfilter([1], [1, -carried], np.random.default_rng(seed).standard_normal(ROWS))


@pytest.mark.parametrize("even", [True, False], ids=["even", "uneven"])
@pytest.mark.parametrize(("carried", "cycles", "height"), [(0, 9.3, 0.2), (0.8, 41.7, 0.6), (1, 2500.4, 0.2)])
def test_the_shortcuts_find_the_cycle_as_well(even, carried, cycles, height, monkeypatch):
    x = np.linspace(0, 1, ROWS) + (not even) * np.random.default_rng(0).uniform(0, 0.9 / ROWS, ROWS)
    y = height * np.sin(2 * np.pi * cycles * x) + noise(carried, 1)
    quick = ct.periodicity(x, y)
    for module in (candidates, record):
        monkeypatch.setattr(module, "LONG_RECORD", np.inf)
    whole = ct.periodicity(x, y)
    assert quick.verdict == whole.verdict == "periodic"
    assert 1 / quick.period.value == pytest.approx(cycles, abs=0.2)
    errors = [abs(own.period.value - 1 / cycles) for own in (quick, whole)]
    assert errors[0] < errors[1] + (whole.period.high - whole.period.low) / 4
    assert quick.amplitude.value == pytest.approx(height, rel=0.25)


@pytest.mark.parametrize("carried", [0, 0.9, 1])
def test_noise_of_any_colour_is_seldom_called_periodic(carried):
    verdicts = [ct.periodicity(np.arange(ROWS), noise(carried, seed)).verdict for seed in range(12)]
    assert verdicts.count("periodic") <= 2


def test_the_period_of_a_fast_cycle_on_a_random_walk_in_uneven_times_lies_in_its_interval():
    covered = 0
    for rng in map(np.random.default_rng, range(12)):
        x, period = np.arange(3000) + rng.uniform(0, 0.9, 3000), rng.uniform(7, 9)
        found = ct.periodicity(x, 0.5 * np.sin(2 * np.pi * x / period) + rng.standard_normal(3000).cumsum()).period
        covered += found.low < period < found.high
    assert covered >= 10
