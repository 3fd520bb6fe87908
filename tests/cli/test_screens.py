import csv
import json
import re
import socket
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from distributed import LocalCluster

import curvetest as ct
from curvetest.questions.findings import Findings, Status
from curvetest.screening.fields import Fields

HOURS = np.arange(0, 96, 4)
LABELS = ["=1+1", "+A1", "-B2", "@C3", "[red]x\x1b[2J", "-5", "007", "$x^$"]
WIDE = "periodicity wide.csv --wide --period 24"
LONG = "periodicity long.csv --by gene --x hour --y level --period 24"
GRID = "trend grid.nc --x time --y sst --period none"

pytestmark = pytest.mark.filterwarnings("ignore:.*series were not tested")


@pytest.fixture(autouse=True)
def values(folder):
    """Eight series, as a wide table, a long one and a grid. Three have a rhythm and the last is constant."""
    y = np.random.default_rng(0).normal(size=(8, 24)).round(4)
    y[:3] += (5 * np.cos(HOURS * np.pi / 12)).round()
    y[7] = 1
    wide = pd.DataFrame(y, pd.Index(LABELS, name="gene"), [f"CT{hour}" for hour in HOURS])
    wide.assign(status="known").to_csv("wide.csv")
    pd.DataFrame({"gene": np.repeat(LABELS, 24), "hour": np.tile(HOURS, 8), "level": y.ravel()}).to_csv("long.csv")
    coords = {"lat": [30, 10], "lon": [0, 5, 10, 15], "time": pd.date_range("1990", periods=24, freq="YS")}
    grid = xr.DataArray(y.reshape(2, 4, 24) + np.arange(24), coords, name="sst").transpose("time", ...)
    grid.where(grid.lon > 0).to_netcdf("grid.nc")
    return y


def test_a_wide_table_gives_the_librarys_numbers_beside_its_labels(command, values):
    status, out, err = command(f"{WIDE} --fdr 0.1 --out out.parquet --plot out.svg")
    assert (status, err) == (
        0,
        "Read x from 24 headers, 'CT0' to 'CT92', as 0 to 92; kept 'gene' and 'status' as labels.\n",
    )
    written = pd.read_parquet("out.parquet")
    assert (written.pop("gene").tolist(), set(written.pop("status (label)"))) == (LABELS, {"known"})
    pd.testing.assert_frame_equal(written, ct.screen("periodicity", HOURS, values, period=24, fdr=0.1))
    assert [line.split() for line in out.splitlines()[1:3]] == [["3", "periodic"], ["4", "inconclusive"]]
    assert "not tested: 'y' is constant" in out
    assert r"[red]x\x1b[2J" in out
    assert "amplitude (y)" in Path("out.svg").read_text(encoding="utf-8")


def test_a_label_stays_text_in_a_spreadsheet(command):
    Path("wide.csv").write_text(Path("wide.csv").read_text().replace("gene", "=gene"))
    assert command(f"{WIDE} --out out.csv").status == 0
    with Path("out.csv").open(newline="") as stream:
        assert [row[0] for row in csv.reader(stream)] == ["'=gene", "'=1+1", "'+A1", "'-B2", "'@C3", *LABELS[4:]]
    assert pd.read_csv("out.csv").log10_bayes_factor.min() < 0


def test_a_long_table_gives_the_same_rows_as_strict_json(command):
    long, wide = ({row["gene"]: row for row in json.loads(command(f"{line} --json").out)} for line in (LONG, WIDE))
    assert (long["$x^$"]["verdict"], long["$x^$"]["q"], long["$x^$"]["status"]) == (None, None, "constant")
    for label in LABELS[:-1]:
        assert long[label]["q"] == pytest.approx(wide[label]["q"], rel=1e-6)


def test_groups_come_from_the_headers_of_a_wide_table(command, values):
    names = [f"{arm}_{hour}h" for hour in range(12) for arm in ("WT", "KO")]
    pd.DataFrame(values + np.tile([0, 9], 12), columns=names).to_csv("in.csv", index=False)
    rows = json.loads(command("equality in.csv --wide --reference WT --json").out)
    assert [row["contrast"] for row in rows[3:7]] == pytest.approx([9] * 4, abs=1.5)


def test_the_summary_lists_the_strongest_claims_first(command):
    y = np.random.default_rng(0).normal(size=(30, 36)) + np.linspace(0, 0.6, 30)[:, None] * np.arange(36)
    pd.DataFrame(y).to_csv("in.csv", index=False)
    counts, listed, _ = command("trend in.csv --wide --period none --no-pool").out.split("\n\n")
    assert "net increase" in counts
    assert [line.split()[1] for line in listed.splitlines()[1:]] == ["increasing"] * 10


def test_what_the_series_learnt_is_printed_unless_each_is_tested_alone(command):
    y = np.random.default_rng(0).normal(size=(300, 24))
    pd.DataFrame(y, columns=HOURS).to_csv("wide.csv", index=False)
    learnt = ct.screen("periodicity", HOURS, y, period=24).attrs["learnt"]
    assert command(WIDE).out.endswith(f"\n\n{learnt}\n")
    assert {row["learnt"] for row in json.loads(command(f"{WIDE} --json").out)} == {learnt}

    assert learnt not in command(f"{WIDE} --no-pool").out
    alone = json.loads(command(f"{WIDE} --no-pool --json").out)[0]
    assert "learnt" not in alone
    assert alone["pvalue"] == pytest.approx(ct.periodicity(HOURS, y[0], period=24).pvalue, rel=1e-6)


def test_hazards_by_a_column(command):
    line = "proportional-hazards trial.csv --time time --event status --covariate karno --by trt --plot out.png"
    status, out, _ = command(line)
    assert (status, out.splitlines()[0]) == (0, "Proportional hazards of 2 series, at a false discovery rate of 5%")
    assert Path("out.png").read_bytes().startswith(b"\x89PNG")


def test_a_grid_goes_in_and_out_with_a_map(command):
    assert command(f"{GRID} --within 1992:2012 --out out.nc --plot map.svg").status == 0
    expected = ct.screen("trend", "time", xr.load_dataarray("grid.nc"), period=None, within=("1992-01", "2012-12"))
    xr.testing.assert_identical(xr.load_dataset("out.nc"), expected)
    picture = Path("map.svg").read_text(encoding="utf-8")
    assert all(text in picture for text in ("Slope (sst per year)", "too few points (2)", "lon"))

    assert command(f"{GRID} --out out.csv").status == 0
    table = pd.read_csv("out.csv", index_col=["lat", "lon"])
    assert table.status.xs(0, level="lon").tolist() == ["too few points"] * 2
    assert table.slope[10, 15] == pytest.approx(1, abs=0.01)


def test_one_series_in_a_netcdf_file_gets_the_single_test(command):
    series = xr.load_dataarray("grid.nc")[:, 1, 1]
    series.to_netcdf("one.nc")
    result = json.loads(command("trend one.nc --x time --y sst --json").out)
    assert result == ct.trend(series.time, series).to_dict()


def test_a_scheduler_does_the_work(command):
    expected = command(f"{LONG} --json")
    options = {"processes": False, "protocol": "tcp", "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=1, threads_per_worker=1, **options) as cluster:
        assert command(f"{LONG} --json --scheduler {cluster.scheduler_address}").out == expected.out
        assert cluster.workers[0].state.executed_count == 1


def test_a_scheduler_that_does_not_answer_is_named(command, monkeypatch):
    monkeypatch.setattr("curvetest.cli.screens._CONNECT_SECONDS", 0.2)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        status, _, err = command(f"{LONG} --scheduler 127.0.0.1:{deaf.getsockname()[1]}")
    assert (status, err[:38]) == (2, "Error: cannot reach the Dask scheduler")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (f"{WIDE} --alpha 0.1", "give --fdr"),
        (f"{WIDE} --by gene", "--by does not go with --wide"),
        (f"{WIDE} --y CT4", "--y does not go with --wide"),
        (f"{WIDE} --report out.html", "--report is for one series"),
        (f"{WIDE} --method benavoli-mangili", "--method"),
        (f"{WIDE} --out out.nc", "must end in .csv or .parquet"),
        (f"{WIDE} --out wide.csv", "would overwrite the input"),
        (f"{WIDE} --workers 0", "workers must be"),
        (f"{WIDE} --workers 2 --scheduler nowhere", "not both"),
        (f"{WIDE}00 --out out.csv", "no series could be tested: period 2400 is too long"),
        (f"{LONG} --columns 2:3", "--columns goes with --wide"),
        ("trend long.csv --x hour --y level --out out.csv", "--out goes with many series"),
        (f"{GRID} --header 9", "--header does not go with a NetCDF file"),
        (GRID.replace("sst", "temp"), "there is no variable 'temp'"),
    ],
)
def test_bad_input_gets_status_2_and_writes_nothing(command, folder, line, message):
    status, out, err = command(line)
    assert (status, out) == (2, "")
    assert message in err
    assert not list(folder.glob("out.*"))


def test_a_cut_off_netcdf_file_is_refused(command):
    Path("grid.nc").write_bytes(Path("grid.nc").read_bytes()[:500])
    status, _, err = command(GRID)
    assert (status, err[:38]) == (2, "Error: the NetCDF file cannot be read:")


@pytest.mark.parametrize("status", [status for status in Status if status != Status.OK])
def test_every_status_is_counted_drawn_and_saved(command, monkeypatch, status):
    def first_refused(self, findings, rows_used):
        refusal = (np.array([0]), Findings.refused(status, "of a made-up cause"))
        rest = Findings.merged([(np.arange(len(rows_used)), findings), refusal], len(rows_used))
        for claim in rest.claims:
            claim.tail[0] = np.nan
        return columns(self, rest, rows_used)

    columns = Fields.columns
    monkeypatch.setattr(Fields, "columns", first_refused)
    for line in (WIDE, f"{GRID} --out out.nc"):
        assert re.search(rf"\d +{status} +not tested: ", command(f"{line} --plot out.svg").out)
        assert status in Path("out.svg").read_text(encoding="utf-8")
    assert xr.load_dataset("out.nc").status[0, 0] == status


@pytest.mark.parametrize(
    "line",
    [
        *(f"{GRID} --out out.{suffix}" for suffix in ("csv", "parquet", "nc")),
        *(f"{GRID} --plot out.{suffix}" for suffix in ("png", "svg", "pdf")),
        "trend long.csv --x hour --y level --period none --report out.html",
    ],
)
def test_a_disk_without_room_gets_a_message_and_no_file(command, folder, line):
    resource = pytest.importorskip("resource")
    assert command(line).status == 0  # a first run writes caches of bytecode, which the limit would cut short
    (folder / line.split()[-1]).unlink()
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (500, limits[1]))
    try:
        status, _, err = command(line)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (status, "Error: cannot write 'out." in err) == (2, True), err
    assert not [*folder.glob("out.*"), *folder.glob(".curvetest*")]


def test_running_out_of_memory_gets_a_message(command, monkeypatch):
    monkeypatch.setattr("curvetest.files.reading.text_grid", lambda *_: np.empty(2**60, np.uint8))
    status, _, err = command(LONG)
    assert (status, err[:33]) == (2, "Error: there is not enough memory")
