"""A bad series gets a status; a bad option gets an error."""

import numpy as np
import pandas as pd
import pytest

import curvetest as ct

quietly = pytest.mark.filterwarnings("ignore:.*series were not tested")


def test_one_bad_row_does_not_end_the_batch():
    x, y = np.arange(0, 48, 4), np.random.default_rng(0).normal(size=(100, 12))
    y[:30] += 4 * np.cos(x * np.pi / 12)
    y[57, 1:], y[58] = np.nan, 0
    with pytest.warns(UserWarning, match="2 of 100 series were not tested: 1 too few points and 1 constant"):
        found = ct.screen("periodicity", x, y, period=24)
    assert list(found.index) == list(range(100))
    assert found.status[found.status != "ok"].to_dict() == {57: "too few points", 58: "constant"}
    assert "1 usable row" in found.reason[57]
    assert found.loc[[57, 58]].drop(columns=["status", "n", "reason"]).isna().all(axis=None)
    without = ct.screen("periodicity", x, np.delete(y, [57, 58], axis=0), period=24)
    assert found.q.dropna().tolist() == pytest.approx(without.q.tolist(), rel=1e-6)


@quietly
@pytest.mark.parametrize(
    ("options", "value", "reason"),
    [
        ({}, np.inf, "in 'y', inf is infinite"),
        ({"scale": "log"}, 0, "in 'y', 0.0 is not positive, so has no logarithm"),
        ({"family": "poisson"}, 2.5, "in 'y', 2.5 is not a whole number, so is not a count"),
        ({"family": "poisson"}, -np.inf, "in 'y', -inf is infinite"),
        ({"family": "binomial", "trials": 50}, 51, "in 'y', 51.0 is more than the trials in 'trials'"),
    ],
)
def test_a_bad_value_fails_its_own_series_only(options, value, reason):
    x, y = np.arange(15), np.random.default_rng(0).poisson(20, (3, 15)).astype(float)
    y[1, 4] = value
    given = y.copy()
    wide = ct.screen("trend", x, y, period=None, **options)
    long = ct.screen("trend", np.tile(x, 3), y.ravel(), by=np.repeat([0, 1, 2], 15), period=None, **options)
    for found in (wide, long):
        assert (found.status.tolist(), found.reason[1]) == (["ok", "failed", "ok"], reason)
    np.testing.assert_equal(y, given)


@quietly
def test_a_series_may_lack_every_row_a_group_or_the_reference():
    table = pd.DataFrame({"x": np.tile(np.repeat(np.arange(10.0), 2), 4), "arm": np.tile(["a", "b"], 40)})
    table = table.assign(y=np.random.default_rng(0).normal(size=80), well=np.repeat([1, 2, 3, np.nan], 20))
    table.loc[table.well == 2, "x"] = np.nan
    table.loc[table.well == 3, "arm"] = "a"
    found = ct.screen("equality", "x", "y", by="well", group="arm", reference="b", data=table)
    assert found.status.to_dict() == {1: "ok", 2: "too few points", 3: "too few points"}
    assert found.n.tolist() == [20, 0, 20]


@quietly
@pytest.mark.parametrize("name", ["trend", "periodicity", "monotonicity", "convexity", "equality", "proportionality"])
def test_the_columns_do_not_depend_on_the_values(name):
    x, y = np.repeat(np.arange(12), 2), np.random.default_rng(0).poisson(20, (1, 24))
    options = {"group": np.tile([0, 1], 12)} if name in ("equality", "proportionality") else {}
    tested, *untested = (ct.screen(name, x, values, **options) for values in (y, y * np.nan, y[:0]))
    assert list(tested.columns[:3]) == ["verdict", "q", "status"]
    assert [list(found.columns) for found in untested] == [list(tested.columns)] * 2
    assert [len(found) for found in untested] == [1, 0]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"test": "fit"}, "one of the default tests"),
        ({"test": ct.published.salomond}, "one of the default tests"),
        ({"test": "equality"}, "needs group"),
        ({"test": "equality", "group": [0, 1] * 6, "reference": 2}, "2 is not a value"),
        ({"test": "proportional_hazards", "covariates": "age"}, "takes a long table"),
        ({"alpha": 0.1}, "fdr takes the place of alpha"),
        ({"fdr": 5}, "fdr must be a number between 0 and 1"),
        ({"workers": 0}, "workers must be"),
        ({"margin": 1}, "trend has no option 'margin'"),
        ({"alternative": "up"}, "alternative must be"),
        ({"exposure": 2}, "goes with family='poisson'"),
        ({"error": np.ones((2, 12))}, "error has shape"),
        ({"y": np.ones((12, 3))}, "transpose it"),
        ({"y": np.ones(12)}, "a series in each row"),
        ({"y": [[1] * 12, [2] * 11]}, "differ in length"),
        ({"y": pd.DataFrame([["Per1", *range(11)]])}, "labels in its index"),
        ({"by": [1, 2, 3]}, "leave it out"),
        ({"y": np.ones(12), "by": [1, 2]}, "'by' has 2"),
    ],
)
def test_bad_input_is_refused_with_its_cause(arguments, message):
    with pytest.raises(ct.InputError, match=message):
        ct.screen(**{"test": "trend", "x": np.arange(12), "y": np.ones((3, 12))} | arguments)


@quietly
@pytest.mark.parametrize("test", ["trend", "monotonicity", "change", "periodicity"])
def test_a_constant_series_with_positions_of_its_own_gets_its_status(test):
    x, y = np.r_[:18, 4:18], np.r_[np.random.default_rng(0).normal(size=18), np.zeros(14)]
    assert ct.screen(test, x, y, by=np.repeat(["a", "b"], [18, 14])).status.tolist() == ["ok", "constant"]
