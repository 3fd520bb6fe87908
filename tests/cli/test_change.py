"""`curvetest change`."""

import json

import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def towns(folder):
    months = pd.date_range("2000", periods=60, freq="MS")
    table = pd.DataFrame({"month": np.tile(months, 3), "town": np.repeat(["a", "b", "c"], 60)})
    table["cases"] = np.random.default_rng(0).normal(20, 1, 180) - 8 * (table["town"] == "a") * (
        table["month"] >= "2003"
    )
    table.to_csv("towns.csv", index=False)
    return "change towns.csv --x month --y cases"


def test_dates_and_controls_repeat(command, towns, folder):
    line = f"{towns} --group town --reference b --reference c --at 2001-06-01 --at 2003"
    found = json.loads(command(f"{line} --json --plot towns.png").out)
    assert found["verdict"] == "changed" and (folder / "towns.png").exists()
    assert [change["at"]["value"][:10] for change in found["changes"]] == ["2001-06-01", "2003-01-01"]
    assert "change 2: step" in command(line).out


def test_a_screen_lists_dates(command, towns, folder):
    assert "2003-01-01" in command(f"{towns} --by town --out found.csv --plot found.png").out
    assert pd.read_csv("found.csv", parse_dates=["at"]).loc[0, ["changes", "at"]].tolist() == [1, pd.Timestamp("2003")]
    assert json.loads(command(f"{towns} --by town --json").out)[0]["at"] == "2003-01-01T00:00:00"


def test_a_date_outside_the_data_is_refused(command, towns):
    outcome = command(f"{towns} --at 2010-01-01")
    assert outcome.status == 2 and "--at 2010-01-01 lies outside 'month'" in outcome.err


def test_a_named_unit_is_that_of_the_estimates(command, towns):
    line = f"{towns} --group town --reference b --reference c --at 2003 --y-unit visits"
    assert json.loads(command(f"{line} --json").out)["changes"][0]["slope_change"]["unit"] == "visits per year"
