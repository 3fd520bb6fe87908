"""Archives, workbooks, Parquet, NetCDF and the files of statistical programs."""

import datetime as dt
import gzip
import io
import tracemalloc
import zipfile

import netCDF4
import numpy as np
import openpyxl
import pandas as pd
import pyreadstat
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from curvetest.errors import InputError
from curvetest.files.conventions import Conventions
from curvetest.files.netcdf import open_netcdf
from curvetest.files.statistical import with_value_labels

TEXT = "x,y\n1,0.5\n2,1.5\n3,4\n"
MONTHS = pd.date_range("2019-11", periods=3, freq="MS")


def zipped(files):
    with zipfile.ZipFile(stream := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return stream.getvalue()


def workbook(rows, merged=()):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for cells in merged:
        book.active.merge_cells(cells)
    book.save(stream := io.BytesIO())
    return stream.getvalue()


def column(table, name, role="axis"):
    index = table.find(name)
    return with_value_labels(table, index, role).read(index, role).tolist()


@pytest.mark.parametrize(
    "files",
    [
        {"data.csv": TEXT},
        {"study/": "", "study/data.csv": TEXT, "study/.DS_Store": "", "__MACOSX/study/._data.csv": "\0"},
        {"data.xlsx": workbook([["x", "y"], [1, 0.5], [2, 1.5], [3, 4]])},
        {"data.parquet": pd.read_csv(io.StringIO(TEXT)).to_parquet()},
    ],
)
def test_a_zip_archive_gives_its_one_file(table_of, files):
    assert column(table_of(zipped(files)), "y") == [0.5, 1.5, 4]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (zipped({"a.csv": TEXT, "b.csv": TEXT}), r"2 files \('a.csv', 'b.csv'\); unpack the one"),
        (zipped({"a.zip": zipped({"a.csv": TEXT})}), "holds another"),
        (zipped({"a.csv": TEXT})[:-30], "cannot read"),
        (gzip.compress(TEXT.encode())[:-9], "cannot read"),
        (gzip.compress(b"CDF\x01\0\0"), "NetCDF is read only as the main file, unpacked"),
        (b"<stata_dta><header>", "Stata file cannot be read"),
        (b"$FL2@(#) SPSS", "SPSS file cannot be read"),
        (b"\0" * 12 + b"\xc2\xea\x81\x60", "SAS file cannot be read"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_container_without_one_whole_table_is_refused(table_of, content, message):
    with pytest.raises(InputError, match=message):
        table_of(content)


@pytest.mark.parametrize(
    "pack",
    [
        gzip.compress,
        lambda content: zipped({"a.csv": content}),
        lambda content: zipped({"[Content_Types].xml": "", "xl/worksheets/sheet1.xml": content}),
        lambda content: zipped({"a.xlsx": zipped({"[Content_Types].xml": content})}),
        lambda content: pd.DataFrame({"x": np.zeros(len(content) // 8)}).to_parquet(),
    ],
)
def test_a_file_that_unpacks_beyond_the_limit_is_refused_in_little_memory(table_of, monkeypatch, pack):
    monkeypatch.setattr("curvetest.files.unpacking.MOST_BYTES", 20_000_000)
    content = pack(b"0" * 30_000_000)
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match=r"more than the limit of 0\.02 GB"):
            table_of(content)
        assert tracemalloc.get_traced_memory()[1] < 10_000_000
    finally:
        tracemalloc.stop()


def test_merged_cells_fill_their_rows_and_a_merged_title_is_no_header(table_of):
    rows = [["Growth of strains"], ["strain", "x", "y"], ["a", 0, 1], [None, None, 2], [None, 1, 3], ["b", None, 4]]
    table = table_of(workbook(rows, ["A1:C1", "A3:A5", "B3:B4", "B5:B6"]))
    assert (column(table, "strain", "labels"), column(table, "x")) == (list("aaab"), [0, 0, 1, 1])
    assert "merged" in table.notes[-1]


def test_a_table_keeps_its_place_in_the_sheet(table_of):
    rows = [[], [], [None, None, "x", "y"], [None, None, 7, 1], [None, None, None, 2], [], [None, None, 8, 3]]
    table = table_of(workbook(rows, ["C4:C5", "H4:H9"]), ["x"])
    assert (column(table, "3"), table.lines.tolist()) == ([7, 7, 8], [4, 5, 7])


def test_durations_in_a_workbook_run_past_a_day(table_of):
    spans = [dt.timedelta(hours=hours, seconds=30.5) for hours in (0, 23, 24, 100)]
    assert column(table_of(workbook([["x", "y"], *([span, 1] for span in spans)])), "x") == spans


@pytest.mark.parametrize("frequency", ["M", "Q", "Q-NOV", "Y", "W", "D", "h"])
@pytest.mark.parametrize("as_index", [False, True])
def test_periods_in_parquet_are_their_first_moments(table_of, frequency, as_index):
    periods = pd.period_range("2019-11-04", periods=3, freq=frequency)
    frame = pd.DataFrame({"x": periods, "y": [1, 2, 3]})
    table = table_of((frame.set_index("x") if as_index else frame).to_parquet())
    assert column(table, "x") == periods.to_timestamp().tolist()


def test_a_range_in_parquet_is_a_column_if_it_has_a_name(table_of):
    frame = pd.DataFrame({"y": [1, 2, 3]}, pd.RangeIndex(1990, 2005, 5, name="year"))
    assert column(table_of(frame.to_parquet()), "year") == [1990, 1995, 2000]
    assert table_of(frame.rename_axis(None).to_parquet()).names == ["y"]


@pytest.mark.parametrize("version", [114, 117, 118])
def test_stata_has_dates_and_value_labels(table_of, version):
    frame = pd.DataFrame({"month": MONTHS, "day": MONTHS, "y": [0.5, np.nan, 2], "arm": [1, 2, 1], "age": [50, 90, 7]})
    frame.assign(site=["é", "", "b"]).to_stata(
        stream := io.BytesIO(),
        write_index=False,
        version=version,
        convert_dates={"month": "tm", "day": "td"},
        value_labels={"arm": {1: "Placebo", 2: "Drug"}, "age": {90: "90 or over"}},
    )
    table = table_of(stream.getvalue())
    assert column(table, "month") == column(table, "day") == MONTHS.tolist()
    assert_array_equal(column(table, "y", "numbers"), [0.5, np.nan, 2])
    assert column(table, "arm", "labels") == column(table, "arm", "either") == ["Placebo", "Drug", "Placebo"]
    assert (column(table, "arm"), column(table, "age", "either")) == ([1, 2, 1], [50, 90, 7])
    assert column(table, "site", "labels")[::2] == ["é", "b"]


def test_statas_lettered_missing_values_are_missing(table_of, tmp_path):
    frame = pd.DataFrame({"y": pd.Series([1.5, "a", 2.5], dtype=object)})
    pyreadstat.write_dta(frame, tmp_path / "a.dta", missing_user_values={"y": ["a"]})
    assert_array_equal(column(table_of((tmp_path / "a.dta").read_bytes()), "y"), [1.5, np.nan, 2.5])


@pytest.mark.parametrize("compress", [False, True])
def test_spss_has_dates_durations_value_labels_and_missing_codes(table_of, tmp_path, compress):
    seconds = [(month.to_pydatetime() - dt.datetime(1582, 10, 14)).total_seconds() for month in MONTHS]
    pyreadstat.write_sav(
        pd.DataFrame(
            {"day": MONTHS.date, "month": seconds, "t": [0, np.nan, 93600], "y": [1, -1, 3], "arm": [1, 2, 3]}
        ),
        tmp_path / "a.sav",
        compress=compress,
        variable_format={"month": "MOYR8", "t": "TIME8"},
        missing_ranges={"y": [-1]},
        variable_value_labels={"arm": {1: "Placebo", 2: "Drug"}},
    )
    table = table_of((tmp_path / "a.sav").read_bytes())
    assert column(table, "day") == column(table, "month") == MONTHS.tolist()
    assert column(table, "t") == [pd.Timedelta(0), pd.NaT, pd.Timedelta(hours=26)]
    assert_array_equal(column(table, "y", "numbers"), [1, np.nan, 3])
    assert column(table, "arm", "labels") == ["Placebo", "Drug", "3"]


@pytest.mark.parametrize("version", [5, 8])
def test_sas_has_dates(table_of, tmp_path, version):
    days = (MONTHS - pd.Timestamp("1960")).days
    frame = pd.DataFrame({"day": MONTHS.date, "at": MONTHS, "month": days, "y": [0, np.nan, 2.5]})
    pyreadstat.write_xport(frame, tmp_path / "a.xpt", file_format_version=version, variable_format={"month": "MONYY7."})
    table = table_of((tmp_path / "a.xpt").read_bytes())
    assert column(table, "day") == column(table, "at") == column(table, "month") == MONTHS.tolist()
    assert_array_equal(column(table, "y", "numbers"), [0, np.nan, 2.5])


@pytest.fixture
def netcdf(tmp_path):
    """Write stored values as they are, at four times and with or without a second dimension, and read them back."""

    def netcdf(values, kind="f8", grid=False, times=(0, 1, 2, 3), axis=None, **attributes):
        with netCDF4.Dataset(tmp_path / "a.nc", "w") as file:
            file.createDimension("t", 4)
            file.createDimension("site", 2)
            time = file.createVariable("t", "f8", "t")
            time[: len(times)] = times
            time.setncatts({"units": "days since 2001-01-01"} | (axis or {}))
            y = file.createVariable("y", kind, ("t", "site")[: 1 + grid])
            y[: len(values)] = np.transpose([values, values]) if grid else values
            y.setncatts(attributes)
            file.createVariable("issued", "f8", "t").units = "months since the start"
            file.createVariable("odd", "f8", ("site", "site")).scale_factor = "none"
        notes = []
        return open_netcdf(str(tmp_path / "a.nc"), "t", ["t", "y"], Conventions(), notes), notes

    return netcdf


@pytest.mark.parametrize("grid", [False, True])
@pytest.mark.parametrize(
    ("stored", "kind", "attributes"),
    [
        ([1, 2, 3], "i2", {}),
        ([1, 2, 3], "f4", {}),
        ([1, 2, 3, -999], "f8", {"valid_range": [-5.0, 40.0]}),
        ([1, 2, 3, 50], "i4", {"valid_max": np.int32(40)}),
        ([1, 2, 3, -1], "f8", {"missing_value": -1.0, "units": "days", "coordinates": "issued"}),
        ([0, 100, 200], "i2", {"scale_factor": 0.01, "add_offset": 1.0}),
        ([100, 200, 300, 900], "i2", {"scale_factor": 0.01, "valid_range": np.int16([0, 500])}),
        ([100, 200, 300, -1], "i2", {"scale_factor": 0.01, "valid_range": [0.0, 5.0], "missing_value": np.int16(-1)}),
    ],
)
def test_netcdf_masks_what_is_no_value(netcdf, grid, stored, kind, attributes):
    data, _ = netcdf(stored, kind, grid, **attributes)
    assert_allclose(data["y"].T[1] if grid else data["y"], [1, 2, 3, np.nan])
    assert_array_equal(data["t"], pd.date_range("2001", periods=4))


def test_a_netcdf_time_that_was_never_written_is_missing(netcdf):
    assert np.isnat(netcdf([1, 2, 3], times=(0, 1, 2))[0]["t"].values).tolist() == [False, False, False, True]


def test_a_models_calendar_keeps_its_own_days(netcdf):
    data, _ = netcdf([1, 2, 3], times=(0, 59, 360), axis={"calendar": "360_day"})
    assert [str(day)[:10] for day in data["t"].values] == ["2001-01-01", "2001-02-30", "2002-01-01"]


def test_months_since_a_date_stay_numbers(netcdf):
    data, notes = netcdf([1, 2, 3, 4], axis={"units": "months since 1960-01-01"})
    assert (data["t"].values.tolist(), notes[0][:19]) == ([0, 1, 2, 3], "Read 't' as numbers")


def test_a_stray_value_that_would_fill_the_memory_is_refused_but_a_stray_format_is_not(table_of):
    book = openpyxl.Workbook()
    for row in [("x", "y"), (1, 2), (2, 3)]:
        book.active.append(row)
    book.active["XFD6000"].number_format = "0.0"
    book.save(stream := io.BytesIO())
    assert table_of(stream.getvalue()).names == ["x", "y"]
    book.active["XFD6000"] = 1
    book.save(stream := io.BytesIO())
    with pytest.raises(InputError, match="stray cell"):
        table_of(stream.getvalue())
