"""The search for a period, and the cycles that it reports."""

import numpy as np
import pytest

import curvetest as ct
from tests.questions.rates import RUNS, at_least, at_most, singly


def sine(x, period, phase=0.0):
    return np.sin(2 * np.pi * (x / period + phase))


def test_a_spread_learnt_beside_a_chance_cycle_does_not_make_it_credible():
    """These series of white noise have a stretch that a wave fits closely, and so seems to have little noise."""
    y = np.random.default_rng(1).standard_normal((5000, 48))[[1390]]
    assert (singly("periodicity", np.arange(48), y, independent=True).pvalue > 0.01).all()


def test_a_screen_favours_the_periods_at_which_its_effects_lie():
    rng, x = np.random.default_rng(0), np.arange(48.0)
    noise, phase = rng.standard_normal((400, 48)), rng.random((400, 1))
    pvalues = []
    for period in (8, 3.3):
        y = noise + 2 * sine(x, period, phase) * (np.arange(400) > 250)[:, None]
        y[0] += 1.2 * sine(x, 8)
        pvalues.append(ct.screen("periodicity", x, y, independent=True).pvalue[0])
    assert pvalues[0] < pvalues[1] / 2


@pytest.mark.parametrize("unit", ["subject", "cluster"])
def test_cycles_of_the_subjects_own_are_no_common_cycle(unit):
    rng, x, who = np.random.default_rng(0), np.tile(np.arange(0, 48, 2.0), 6), np.arange(6).repeat(24)
    noise = rng.standard_normal((RUNS, len(x)))
    own, common = (
        (singly("periodicity", x, noise + sine(x, 24, phase), period=24, **{unit: who}).pvalue < 0.05).sum()
        for phase in (rng.random((RUNS, 6))[:, who], 0)
    )
    assert own <= at_most(0.075)
    assert common >= at_least(0.95)


def test_two_subjects_in_step_have_a_cycle_whatever_their_amplitudes():
    x, who = np.tile(np.arange(240.0), 2), np.arange(2).repeat(240)
    y = (2 + 3 * who) * sine(x, 12) + np.random.default_rng(0).standard_normal(480)
    assert ct.periodicity(x, y, subject=who).verdict == "periodic"
