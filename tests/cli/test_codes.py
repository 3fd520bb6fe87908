"""Codes that stand for something else: labelled values, undeclared fill values, and a second row of headers."""

import json

import numpy as np
import pandas as pd
import pyreadstat
import pytest
import xarray as xr

from tests.cli.test_laboratory import Y, write

VALUES = np.random.default_rng(0).uniform(10, 40, 30).round(1)


def rows_used(outcome):
    assert outcome.status == 0, outcome.err
    return json.loads(outcome.out)["n"]


def test_means_and_spreads_with_further_words_are_no_replicates(command):
    rows = [[x, a, b, (a + b) / 2, 0.1, c, d, (c + d) / 2, 0.1] for x, (a, b, c, d) in enumerate(Y.tolist())]
    write("x,WT,,,,KO,,,", "," + ",".join(["r1,r2,Mean OD,SD (OD)"] * 2), rows=rows, merged=["B1:E1", "F1:I1"])
    assert rows_used(command("equality data --x x --y WT --y KO --json")) == Y.size
    write("x,r1,r2,mean_od,sd_od")
    assert "'mean_od', which looks like a statistic" in command("trend data --x x --y 2:5").err


def test_a_range_takes_its_groups_from_above_the_replicates_numbers(command):
    write(",WT,,KO,", "x,Y1,Y2,Y1,Y2", merged=["B1:C1", "D1:E1"])
    assert list(json.loads(command("equality data --x x --y 2:5 --json").out)["contrasts"]) == ["KO - WT"]


@pytest.mark.parametrize("name", ["codes.nc", "codes.sav"])
def test_an_undeclared_code_for_no_value_is_refused_until_it_is_named(command, name):
    code = -9999 if name.endswith("nc") else -9
    table = pd.DataFrame({"x": np.arange(30.0), "y": np.where(np.arange(30) < 5, code, VALUES)})
    xr.Dataset.from_dataframe(table.set_index("x")).to_netcdf("codes.nc")
    pyreadstat.write_sav(table, "codes.sav", variable_value_labels={"y": {code: "Not measured"}})
    assert f"--missing={code}" in command(f"trend {name} --x x --y y").err
    assert rows_used(command(f"trend {name} --x x --y y --missing={code} --json")) == 25


def test_codes_whose_labels_are_numbers_stand_for_those(command):
    hours = np.repeat([0.25, 0.5, 1, 2, 4, 8], 5)
    table = pd.DataFrame({"x": pd.Categorical(hours.astype(str)), "y": 3 * hours + VALUES / 1000})
    table.to_stata("coded.dta", write_index=False)
    slope = json.loads(command("trend coded.dta --x x --y y --json").out)["slope"]["value"]
    assert slope == pytest.approx(3, abs=0.01)


def test_a_one_that_is_labelled_censored_is_no_event(command):
    table = pd.read_csv("trial.csv").assign(status=lambda own: 1 - own.status)[["time", "status", "trt"]]
    pyreadstat.write_sav(table, "trial.sav", variable_value_labels={"status": {0: "Dead", 1: "Censored"}})
    line = "equal-hazards trial.sav --time time --event status --group trt"
    assert "--event-value" in command(line).err
    assert json.loads(command(f"{line} --event-value Dead --json").out)["events"] == 128


@pytest.mark.parametrize("headers", ["t0,t0_5,t1,t1_5", "ZT0.1,ZT0.2,ZT4.1,ZT4.2"])
def test_headers_that_may_end_in_a_decimal_or_a_replicate_are_refused(command, headers):
    write(f"gene,{headers}")
    assert "a decimal or in a replicate" in command("trend data --wide").err


def test_minutes_in_place_of_the_month_are_refused_and_pandas_durations_are_read(command):
    pd.DataFrame({"x": pd.date_range("2020", periods=30), "y": VALUES}).to_csv("dates.csv", index=False)
    assert "the month is %m" in command("trend dates.csv --x x --y y --dates %Y-%M-%d").err
    hours = 3 * np.arange(30)
    pd.DataFrame({"x": pd.to_timedelta(hours, "h"), "y": hours + VALUES / 1000}).to_csv("spans.csv", index=False)
    assert json.loads(command("trend spans.csv --x x --y y --json").out)["slope"]["value"] == pytest.approx(
        24, abs=0.01
    )
