import math

import numpy as np
import pytest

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
    at, own = risk.times[:, None], stratum[risk.deaths[risk.starts], None]
    survived = (stratum == own) & (entry < at) & ((time > at) | ((time == at) & ~event))
    return rng, risk, survived


@pytest.mark.parametrize("log_range", [1, 300])
@pytest.mark.parametrize("with_strata", [False, True])
@pytest.mark.parametrize("with_entry", [False, True])
def test_sums_match_the_definition_however_unequal_the_values(with_entry, with_strata, log_range):
    rng, risk, survived = follow_up(with_entry, with_strata)
    by_row, by_block = (np.exp(-log_range * rng.random(size)) for size in survived.shape[::-1])
    expected = [math.fsum(by_row[rows]) for rows in survived]
    assert risk.over_survivors(by_row, log_range) == pytest.approx(expected, rel=1e-7, abs=0)
    expected = [math.fsum(by_block[blocks]) for blocks in survived.T]
    assert risk.over_survived(by_block, log_range) == pytest.approx(expected, rel=1e-7, abs=0)


@pytest.mark.parametrize("general", [False, True])
def test_a_stretch_of_time_keeps_its_risk_sets(general):
    rng, risk, survived = follow_up(general, general)
    chosen, values = (risk.times > 8) & (risk.times < 15), rng.random(risk.rows)
    during, rows = risk.during(chosen)
    assert during.over_survivors(values[rows], 1) == pytest.approx(survived[chosen] @ values)


def test_times_are_ordered_when_negative_or_alike_in_all_but_their_last_digits():
    rng = np.random.default_rng(0)
    for time in (rng.normal(size=5000), 1e9 + 1e-4 * rng.permutation(5000)):
        _, order = risk_sets(time, np.ones(5000, dtype=bool), None, None)
        assert order.tolist() == time.argsort().tolist()


def test_times_that_differ_by_rounding_are_tied():
    risk, _ = risk_sets(np.array([0.3, 0.1 + 0.2, 0.3001, 1]), np.ones(4, dtype=bool), None, None)
    assert risk.sizes.tolist() == [2, 1, 1]
