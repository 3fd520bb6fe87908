"""What the user assumes of the noise, and where the outliers are."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import curvetest as ct

TREND = "--x x --y y --period none"
TESTS = {
    "equality": {"group": "arm"},
    "monotonicity": {},
    "convexity": {},
    "trend": {},
    "periodicity": {},
    "proportionality": {"group": "arm"},
}
SWITCHES = {"--independent": {"independent": True}, "--no-robust": {"robust": False}}


@pytest.fixture
def table(folder):
    """In in.csv: counts that rise, with wild values at positions 12 and 41."""
    rows = np.arange(60)
    y = np.random.default_rng(0).poisson(100 + rows)
    y[[12, 41]] = 2000
    table = pd.DataFrame({"x": rows, "y": y, "arm": rows % 2, "site": "a"})
    table.to_csv("in.csv", index=False)
    return table


@pytest.mark.parametrize("switch", SWITCHES)
@pytest.mark.parametrize("name", TESTS)
def test_a_switch_is_the_librarys_option(command, table, name, switch):
    line = f"{name} in.csv --x x --y y {'--group arm' * bool(TESTS[name])} --json"
    options = {"data": table, **TESTS[name], **SWITCHES[switch]}
    found = json.loads(command(f"{line} {switch}").out)
    assert found == getattr(ct, name)("x", "y", **options).to_dict()
    assert found != json.loads(command(line).out)
    (row,) = json.loads(command(f"{line} {switch} --by site").out)
    assert row["q"] == pytest.approx(ct.screen(name, "x", "y", by="site", **options).q["a"], abs=0)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--independent --subject arm", "Error: --independent says that every row is its own unit, but 'arm'"),
        ("--independent --subject arm --by site", "Error: --independent says that every row is its own unit"),
        ("--no-robust --method benavoli-mangili", "does not take --no-robust"),
        ("--robust", "No such option"),
    ],
)
def test_errors_spell_the_switches_as_the_command_does(command, table, options, message):
    status, _, err = command(f"trend in.csv --x x --y y {options}")
    assert status == 2
    assert message in err


def test_outliers_are_lines_in_text_and_data_rows_in_json(command, table):
    table.loc[3, "y"] = np.nan
    lines = ["A title", *table[::-1].to_csv(index=False).splitlines()]
    lines[30:30] = ["", "# moved", ",,,"]
    Path("in.csv").write_text("\n".join(lines))
    first, second = (number for number, line in enumerate(lines, 1) if ",2000" in line)
    line, sentence = f"trend in.csv {TREND} --within 0:55", f"Outliers in the file: lines {first} and {second}."
    assert sentence in command(f"{line} --report out.html").out
    assert sentence in Path("out.html").read_text(encoding="utf-8")
    assert json.loads(command(f"{line} --json").out)["outliers"] == [59 - 41, 59 - 12]
    assert "Outliers" not in command(f"{line} --no-robust").out


@pytest.mark.parametrize(
    ("name", "sentence"),
    [
        ("in.csv", "Outliers in the file: lines 14 and 43."),
        ("in.xlsx", "Outliers in the file: rows 14 and 43."),
        ("in.parquet", "Outliers in the file: rows 13 and 42."),
        ("in.nc", "Outliers, counted from 1: rows 13 and 42."),
    ],
)
def test_each_format_names_outliers_in_its_own_terms(command, table, name, sentence):
    table.to_excel("in.xlsx", index=False)
    table.to_parquet("in.parquet")
    xr.Dataset.from_dataframe(table.set_index("x")[["y"]]).to_netcdf("in.nc")
    assert sentence in command(f"trend {name} {TREND}").out
    assert json.loads(command(f"trend {name} {TREND} --json").out)["outliers"] == [12, 41]


def test_a_stacked_outlier_is_named_with_its_month(command, table):
    months = pd.date_range("2000", periods=12, freq="MS").strftime("%b")
    pd.DataFrame(table.y.to_numpy().reshape(5, 12), range(1990, 1995), months).to_csv("in.csv", index_label="Year")
    line = "trend in.csv --stack Jan:Dec --period none"
    assert "Outliers in the file: lines 3 (Jan) and 5 (Jun)." in command(line).out
    assert json.loads(command(f"{line} --json").out)["outliers"] == [12, 41]
