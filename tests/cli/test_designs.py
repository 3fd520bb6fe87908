"""Covariates, clusters and limits in the command."""

import json

import numpy as np
import pandas as pd
import pytest

import curvetest as ct


@pytest.fixture
def river(folder):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"day": np.arange(80.0), "flow": rng.normal(size=80).round(2), "lab": np.arange(80) % 3})
    truth = np.exp(table.flow + table.day / 80 + rng.normal(0, 0.4, 80)).round(2)
    table["mark"] = np.where(truth < 0.75, "<", np.where(truth > 6, ">", ""))
    return table.assign(value=truth.clip(0.75, 6))


@pytest.mark.parametrize(
    ("spelled", "saving", "more"),
    [
        (lambda row: f"{row.mark}{row.value}", {}, ""),
        (lambda row: f"{row.mark.replace('<', '≤')} {row.value}".replace(".", ","), {"sep": ";", "decimal": ","}, ""),
        (lambda row: row.value, {}, "--censored mark"),
    ],
)
def test_limits_and_covariates_are_read_as_the_library_takes_them(command, river, spelled, saving, more):
    river.assign(value=river.apply(spelled, axis=1)).to_csv("river.csv", index=False, **saving)
    outcome = command(f"trend river.csv --x day --y value --scale log --adjust flow --categorical lab --json {more}")
    options = {"adjust": ["flow", "lab"], "categorical": "lab", "censored": "mark", "scale": "log"}
    found, expected = json.loads(outcome.out), ct.trend("day", "value", data=river, **options).to_dict()
    assert found["slope"] == pytest.approx(expected["slope"])
    assert list(found["adjustments"]["lab"]) == ["1 against 0", "2 against 0"]
    assert bool(more) != (f"Read {(river.mark == '<').sum()} cells of 'value'" in outcome.err)


def test_a_column_of_yes_and_no_marks_the_limits_of_each_series(command, river):
    table = river.assign(below=np.where(river.mark == "<", "yes", "no"), site=river.index % 2)
    table.to_csv("river.csv", index=False)
    found = json.loads(command("trend river.csv --x day --y value --censored below --by site --no-pool --json").out)
    own = table[table.site == 1]
    assert found[1]["slope"] == pytest.approx(ct.trend("day", "value", censored=own.mark == "<", data=own).slope.value)


def test_a_wide_table_may_hold_limits(command, river):
    cells = np.reshape((river.mark + river.value.astype(str)).tolist(), (4, 20))
    pd.DataFrame(cells, list("abcd"), [f"day{day}" for day in range(20)]).to_csv("wide.csv", index_label="well")
    expected = ct.trend(np.arange(20), river.value[20:40], censored=river.mark[20:40]).slope.value
    assert json.loads(command("trend wide.csv --wide --no-pool --json").out)[1]["slope"] == pytest.approx(expected)
    assert json.loads(command("trend wide.csv --wide --row b --json").out)["slope"]["value"] == pytest.approx(expected)


def test_clusters_are_named_in_the_notes(command, river):
    river.assign(plate=river.index % 8).to_csv("river.csv", index=False)
    assert "in 8 clusters named by plate" in command("trend river.csv --x day --y value --cluster plate").out


def test_a_limit_that_is_no_number_is_refused(command, river):
    river.assign(value=river.value.astype(str).mask(river.mark == "<", "<LOD")).to_csv("river.csv", index=False)
    outcome = command("trend river.csv --x day --y value")
    assert outcome.status == 2
    assert "'<LOD' is a limit" in outcome.err
