"""Several cycles and the local clock, through the command."""

import json

import numpy as np
import pandas as pd
import pytest


@pytest.mark.parametrize("style", ["%Y-%m-%dT%H:%M%z", None, "%d.%m.%Y %H:%M:%S %z", "parquet"])
@pytest.mark.parametrize("start", ["2021-03-10", "2021-06-01"], ids=["into summer time", "one offset"])
def test_periods_repeat_and_follow_the_clock_of_the_file(command, style, start):
    time = pd.date_range(start, periods=24 * 42, freq="h", tz="Europe/London")
    y = (
        2 * np.cos((time.hour - 18) * np.pi / 12)
        + (time.day_of_week > 4)
        + np.random.default_rng(0).normal(0, 0.2, len(time))
    )
    if style == "parquet":
        pd.DataFrame({"time": time, "y": y}).to_parquet(name := "in.parquet")
    else:
        pd.DataFrame({"time": time, "y": y}).to_csv(name := "in.csv", index=False, date_format=style)
    outcome = command(f"trend {name} --x time --y y --period 1w --period 24h --within 2021:2021 --json")
    assert outcome.status == 0, outcome.err
    day, week = json.loads(outcome.out)["cycles"]
    assert (day["period"]["value"], week["period"]["value"]) == (1, 7)
    assert 24 * day["peak"]["value"] == pytest.approx(18, abs=0.15)
