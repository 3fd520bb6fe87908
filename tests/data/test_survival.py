import numpy as np
import pandas as pd
import polars as pl
import pytest

from curvetest import InputError
from curvetest.data.survival import prepare_survival

ROWS = {"t": [1.0, 2, 3, 4, 5, 6], "e": [1, 1, 0, 1, 1, 1], "x": [3, 1, 2, 3, 1, 2], "start": [0, 0, 1, 1, 2, 5]}


def prepared(changes=None, covariates="x", **options):
    return prepare_survival("t", "e", covariates, data=ROWS | (changes or {}), **options)


@pytest.mark.parametrize(
    ("changes", "options", "message"),
    [
        ({"t": [1, -2, 3, 4, 5, 6]}, {}, "'t', row 2: -2 is a negative time"),
        ({"t": [1, 2, np.inf, 4, 5, 6]}, {}, "'t', row 3: inf is infinite"),
        ({"t": pd.date_range("2020", periods=6)}, {}, "'t' holds dates"),
        ({"e": [1, 1, 2, 1, 2, 1]}, {}, "'e', row 3: 2 is not 0, 1.*event_value"),
        ({"e": ["dead", "alive"] * 3}, {}, "'e', row 1: 'dead'.*event_value"),
        ({"e": ["dead", "alive"] * 3}, {"event_value": "died"}, "'died' is not a value of 'e'"),
        ({"start": [0, 3, 0, 0, 0, 0]}, {"entry": "start"}, "'start', row 2: 3 is later"),
        ({"start": [0, 2, 0, 0, 0, 0]}, {"entry": "start"}, "row 2.*never at risk"),
        ({"x": [1, 2]}, {}, "6 values but 'x' has 2"),
        ({}, {"covariates": []}, "at least one covariate"),
        ({}, {"covariates": ["x", "x"]}, "'x' is given twice"),
        ({}, {"categorical": "z"}, "categorical names 'z'"),
        ({}, {"reference": 1}, "'x' is continuous"),
        ({}, {"categorical": "x", "reference": 7}, "7 is not a value of 'x'"),
        ({"x": list("aabccc")}, {"reference": "b"}, "'b' of 'x' has no events"),
        ({}, {"within": (4, 2)}, "low to high"),
    ],
)
def test_bad_input_is_named(changes, options, message):
    with pytest.raises(InputError, match=message):
        prepared(changes, **options)


def test_a_stray_word_among_measurements_is_not_a_level():
    with pytest.raises(InputError, match="row 21: 'unknown' is not a number"):
        prepare_survival(np.arange(21), np.ones(21), [*map(str, range(20)), "unknown"])


def test_limits():
    time, event = np.arange(200), np.ones(200)
    with pytest.raises(InputError, match="200 levels, and the limit is 40"):
        prepare_survival(time, event, [f"id{i}" for i in time])
    with pytest.raises(InputError, match="101 coefficients, and the limit is 100"):
        prepare_survival(time, event, np.ones((200, 101)))


@pytest.mark.parametrize(
    ("values", "event_value"),
    [
        ([True, True, False, True, True, True], None),
        (list("110111"), None),
        ([2.0, 2, 1, 2, 2, 2], "2"),
        (list("ddcddd"), "d"),
    ],
)
def test_ways_to_mark_an_event(values, event_value):
    assert prepared({"e": values}, event_value=event_value).event.tolist() == ROWS["e"]


def test_incomplete_rows_are_left_out_and_counted():
    data = pl.DataFrame(ROWS | {"e": [None, 1, 0, 1, 1, 1], "g": ["a", "a", None, "b", "b", "a"]})
    sample = prepare_survival("t", "e", ["x", "g"], data=data)
    assert (sample.time.tolist(), sample.missing) == ([2, 4, 5, 6], 2)


def test_unused_and_eventless_levels_are_dropped():
    sample = prepared({"x": pd.Categorical(list("aabccc"), categories=list("zcba"))})
    assert sample.covariates[0].levels == ("c", "a")
    assert sample.eventless == (("x", "b", 1),)


@pytest.mark.parametrize("reference", [3, "3", {"x": 3}])
def test_the_reference_comes_first(reference):
    covariate = prepared(categorical="x", reference=reference).covariates[0]
    assert covariate.levels == ("3", "1", "2")
    assert covariate.values.tolist() == [0, 1, 2, 0, 1, 2]


def test_within_drops_early_exits_and_censors_late_events():
    sample = prepared(within=(2, 4))
    assert (sample.time.tolist(), sample.event.tolist()) == ([2, 3, 4, 5, 6], [1, 0, 1, 0, 0])
