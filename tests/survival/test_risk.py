import math

import numpy as np
import pytest

from curvetest.survival import cohort
from curvetest.survival.cohort import Cohort
from curvetest.survival.residuals import Residuals
from curvetest.survival.risk import risk_sets


def follow_up(with_entry, with_strata, rows=80):
    rng = np.random.default_rng(0)
    time = rng.integers(1, 25, rows).astype(float)
    entry = np.floor(time * rng.random(rows)) if with_entry else None
    stratum = rng.integers(0, 4, rows) if with_strata else None
    event = rng.random(rows) < 0.7
    risk, order = risk_sets(time, event, entry, stratum)
    time, event = time[order], event[order]
    entry = entry[order] if with_entry else np.zeros(rows)
    stratum = stratum[order] if with_strata else np.zeros(rows)
    at, own = risk.times[:, None], stratum[risk.firsts, None]
    survived = (stratum == own) & (entry < at) & ((time > at) | ((time == at) & ~event))
    return rng, risk, survived


@pytest.mark.parametrize("log_range", [1, 300])
@pytest.mark.parametrize("with_strata", [False, True])
@pytest.mark.parametrize("with_entry", [False, True])
def test_sums_match_the_definition_however_unequal_the_values(with_entry, with_strata, log_range, monkeypatch):
    monkeypatch.setattr(cohort, "PIECE", 20)
    rng, risk, survived = follow_up(with_entry, with_strata)
    x, by_block = rng.random(risk.rows), np.exp(-log_range * rng.random(len(survived)))
    followed = Cohort(risk, x[None])
    pieces = list(followed.sweep(followed.risks(np.array([float(log_range)]))))
    assert len(pieces) > 2
    by_row = np.exp(log_range * (x - x.max()))
    expected = np.array([[math.fsum((by_row * x**power)[rows]) for power in range(3)] for rows in survived])
    assert np.concatenate([piece.moments for piece in pieces[::-1]]) == pytest.approx(expected, rel=1e-7, abs=0)
    expected = [math.fsum(by_block[blocks]) for blocks in survived.T]
    assert risk.over_survived(by_block, log_range) == pytest.approx(expected, rel=1e-7, abs=0)


@pytest.mark.parametrize("general", [False, True])
def test_each_stretch_of_time_can_have_its_own_effects(general):
    rng, risk, _ = follow_up(general, general)
    followed, effects = Cohort(risk, rng.standard_normal((2, risk.rows))), rng.standard_normal((2, 3))
    interval = (risk.times // 9).astype(np.int8)
    expected = [Residuals(followed, beta, interval, 3).sums.score[index] for index, beta in enumerate(effects.T)]
    assert Residuals(followed, effects, interval, 3).sums.score == pytest.approx(np.array(expected))


def test_times_are_ordered_when_negative_or_alike_in_all_but_their_last_digits():
    rng = np.random.default_rng(0)
    for time in (rng.normal(size=5000), 1e9 + 1e-4 * rng.permutation(5000)):
        _, order = risk_sets(time, np.ones(5000, dtype=bool), None, None)
        assert order.tolist() == time.argsort().tolist()


def test_times_that_differ_by_rounding_are_tied():
    risk, _ = risk_sets(np.array([0.3, 0.1 + 0.2, 0.3001, 1]), np.ones(4, dtype=bool), None, None)
    assert risk.sizes.tolist() == [2, 1, 1]
