"""Columns of x that could be dates or numbers, and dates in a format that the user gives."""

import io

import numpy as np
import pandas as pd
import pytest

from curvetest.cli.values import date_spelling
from curvetest.data.axis import read_axis
from curvetest.data.columns import Column
from curvetest.errors import InputError

DAYS = pd.date_range("2019-12-20", periods=24)
HOURS = pd.date_range("2019-12-31 12:00", periods=24, freq="h")
MONDAYS = pd.date_range("2020-10-05", periods=24, freq="7D")
MONTHS = pd.date_range("2019-07", periods=24, freq="MS")


@pytest.mark.parametrize(
    ("times", "style"),
    [
        *((DAYS, style) for style in ("%Y%m%d.0", "%Y%m%d.00", "%Y%m%d,0", "%Y-%j", "%G-W%V-%u")),
        *((HOURS, style) for style in ("%Y%m%d%H", "%Y%m%d%H%M.0", "%Y%m%dT%H%M%S", "%Y%m%d_%H%M", "%Y%m%d %H%M")),
        *((MONDAYS, style) for style in ("%G-W%V", "%GW%V", "%G-w%V")),
        *((MONTHS, style) for style in ("%Y%m.0", "%m.%Y", "%b-%y", "%y-%b", "%B %y")),
        (MONTHS[::-1], "%b-%y"),
    ],
)
def test_dates_that_need_no_format(typed, times, style):
    assert typed([*times.strftime(style), "NA"], "axis")[0].tolist() == [*times, pd.NaT]


@pytest.mark.parametrize(
    ("times", "style"),
    [
        *((DAYS, style) for style in ("%Y%j", "%d%b%Y", "%Y_%m_%d", "%Y年%m月%d日", "%Y %j", "%Y %m %d", "A%Y%j")),
        *((DAYS, style) for style in ("%d%m%Y", "%m%d%Y", "%y%m%d")),
        *((HOURS, style) for style in ("%d%b%Y:%H:%M:%S", "%Y-%m-%d %Hh", "%d/%m/%Y %H.%M", "%a %b %d %H:%M:%S %Y")),
        *((MONDAYS, style) for style in ("%G%V", "%G-%V", "%G week %V", "W%V %G")),
        *((MONTHS, style) for style in ("%YM%m", "%Y.%m", "%b%Y", "%Y %b.", "%b%y", "%Y:%m", "%m%Y")),
    ],
)
def test_any_other_spelling_points_to_the_option_that_reads_it(typed, times, style):
    cells = [*times.strftime(style), ""]
    with pytest.raises(InputError, match=r"line \d+: .*--dates"):
        typed(cells, "axis")
    assert typed(cells, "axis", dates=style)[0].tolist() == [*times, pd.NaT]


@pytest.mark.parametrize(
    ("cells", "style", "expected"),
    [
        (["2019.09", "2019.1", "2019.11"], "%Y.%m", ["2019-09", "2019-10", "2019-11"]),
        (["2019.1", "2019.10"], "%Y.%m", ["2019-01", "2019-10"]),
        (["580329", "200304"], "%y%m%d", ["1958-03-29", "2020-03-04"]),
        (["2020 01", "2020 02"], "%Y %U", ["2020-01-05", "2020-01-12"]),
        (["31122019", "1012020", "1112020"], "%d%m%Y", ["2019-12-31", "2020-01-01", "2020-11-01"]),
        (["2019365.0", "2020001.0"], "%Y%j", ["2019-12-31", "2020-01-01"]),
        (["1990", "1991"], "%Y", ["1990", "1991"]),
        (["20200304T1200+0200"], "%Y%m%dT%H%M%z", ["2020-03-04 12:00+02:00"]),
        (["04Mar2020 12:00 -05:30"], "%d%b%Y %H:%M %z", ["2020-03-04 12:00-05:30"]),
    ],
)
def test_formats(typed, cells, style, expected):
    assert list(map(str, typed(cells, "axis", dates=style)[0])) == [str(pd.Timestamp(text)) for text in expected]


def test_a_format_with_no_date_gives_durations(typed):
    assert typed(["00:30+02:00"], "axis", dates="%H:%M%z")[0].dt.total_seconds().tolist() == [1800]
    assert typed(["05:30", "12:00"], "axis", dates="%M:%S")[0].dt.total_seconds().tolist() == [330, 720]


@pytest.mark.parametrize(
    ("cells", "style", "message"),
    [
        (["2019365", "2019366"], "%Y%j", "line 3: '2019366' is not a date in the format"),
        (["2019M12", "today"], "%YM%m", "line 3: 'today'"),
        (["201952", "201953"], "%G%V", "line 3: '201953'"),
        (["Mar 01"], "%b %d", "has no year"),
        (["2020"], "%Y%Q", "is not a format"),
        (["2020"], "%Y%Y", "is not a format"),
        (["NA", "NA"], "%y%m", "no values"),
    ],
)
def test_what_does_not_fit_a_format_is_refused(typed, cells, style, message):
    with pytest.raises(InputError, match=message):
        typed(cells, "axis", dates=style)


def test_the_option_takes_an_order_or_a_format():
    assert [date_spelling(text) for text in ("DMY", "%YM%m")] == ["dmy", "%YM%m"]
    with pytest.raises(ValueError, match="strftime"):
        date_spelling("DD/MM/YYYY")


@pytest.mark.parametrize("slip", ["20200132", "20201301", "2020011", "20200230", "99999999", "2020O112"])
def test_a_slip_among_compact_dates_is_named(typed, slip):
    with pytest.raises(InputError, match=f"line 26: '{slip}' is not a date"):
        typed([*DAYS.strftime("%Y%m%d"), slip], "axis")


@pytest.mark.parametrize(("times", "style"), [(DAYS, "%Y%m%d"), (HOURS, "%Y%m%d%H%M")])
def test_compact_dates_stored_as_floats(table_of, times, style):
    file = io.BytesIO()
    pd.DataFrame({"x": [*map(float, times.strftime(style)), np.nan], "year": 1990.1}).to_parquet(file)
    table = table_of(file.getvalue(), decimal=",")
    assert table.read(0, "axis").tolist() == [*times, pd.NaT]
    assert set(table.read(1, "axis")) == {1990.1}


@pytest.mark.parametrize("style", ["{0.year}.{0.month}", "{0.month}.{0.year}", "{0.month}{0.year}"])
def test_months_without_their_zero_are_refused(typed, style):
    with pytest.raises(InputError, match=r"could be .*a month"):
        typed(map(style.format, MONTHS), "axis")


def test_a_slip_among_months_with_short_years_is_named(typed):
    with pytest.raises(InputError, match="line 3: 'Fbe-20' is not a date"):
        typed(["Jan-20", "Fbe-20", "Mar-20"], "axis")


def test_serial_numbers_under_the_name_of_a_date_are_reported(table_of):
    table = table_of("Date,y\n43819,1\n43824,2\n")
    assert table.read(0, "axis").tolist() == [43819, 43824]
    assert "spreadsheet's dates" in table.notes[0]


@pytest.mark.parametrize("mark", ["", "."])
def test_years_with_quarters_are_refused(typed, mark):
    with pytest.raises(InputError, match="a quarter"):
        typed([f"{year}{mark}{quarter}" for year in (2019, 2020) for quarter in range(1, 5)], "axis")


@pytest.mark.parametrize(
    "numbers",
    [
        range(1700, 2100),
        range(200001, 200041),
        range(2019001, 2019100),
        range(170000, 210000, 2500),
        range(17001, 21000, 7),
        range(1700000000, 1710000000, 86400),
        range(1701010000, 1701013600, 60),
        range(43800, 43900),
        range(2000, 200000, 10000),
        range(100101, 100131),
        ["1.2000", "2.2000", "3.2000", "4.2000"],
        np.round(np.arange(1990, 1995, 1 / 12), 2),
        np.round(np.arange(1990.1, 1995, 0.1), 1),
        np.arange(1990.5, 2000),
        [1995.3, 1997.4, 2001.2, 2003.1, 2004.7],
        ["0.125", "0.250", "1.250", "500"],
        ["1.250", "2.500", "5", "10", "20"],
        [3.125, 6.25, 12.5, 100, 200],
    ],
)
def test_ordinary_numbers_stay_numbers(typed, numbers):
    values, notes = typed(numbers, "axis")
    assert (values.tolist(), notes) == ([float(number) for number in numbers], "")


@pytest.mark.parametrize("style", ["{}/{:02}", "{}-{:02}", "{}–{:02}", "{0}/{2}", "{0}-{2}", "{0} - {2}"])
@pytest.mark.parametrize("years", [range(2000, 2012), range(1995, 2020)])
def test_a_winter_is_its_first_year(typed, style, years):
    values, notes = typed([style.format(year, (year + 1) % 100, year + 1) for year in years], "axis")
    assert values.tolist() == list(years)
    assert "as years" in notes


def test_an_offset_may_follow_a_bare_hour(typed):
    assert typed(["2020-03-04T12+02:00"], "axis")[0][0] == pd.Timestamp("2020-03-04 10:00Z")


def test_months_are_not_winters_and_a_slip_does_not_make_them_so(typed):
    assert typed(["2000/01", "2001/01", "2001/02"], "axis")[0].dt.month.tolist() == [1, 1, 2]
    with pytest.raises(InputError, match="line 6: '2004/06' is not two years in a row"):
        typed(["2000/01", "2001/02", "2002/03", "2003/04", "2004/06"], "axis")


@pytest.mark.parametrize("style", ["%b %d", "%d-%b", "%d %B", "%b-%d", "%m/%d", "%d/%m", "%m-%d", "%b %d %H:%M"])
@pytest.mark.parametrize("step", ["D", "7D", "SMS", "35D"])
def test_a_month_and_a_day_are_not_a_month_and_a_year(typed, style, step):
    with pytest.raises(InputError, match=r"line 2: .* no year"):
        typed(pd.date_range("2021-03-01", periods=8, freq=step).strftime(style), "axis")


@pytest.mark.parametrize(
    "cells",
    [
        ["22:00", "23:00", "00:00", "01:00"],
        ["23:00", "24:00", "1:00", "2:00"],
        ["8:00", "16:00", "0:00"],
        ["10:00 PM", "11:00 PM", "6:00 AM", "7:00 AM"],
        ["02:00", "01:00", "00:00", "23:00", "22:00"],
    ],
)
def test_clock_times_that_pass_midnight_are_refused(typed, cells):
    with pytest.raises(InputError, match=r"line 4: .*midnight"):
        typed(cells, "axis")


@pytest.mark.parametrize(
    "hours", [[8, 14, 20] * 3, [0, 6, 12, 18] * 2, [0, 8, 16, 24] * 2, [20, 22, 24, 26] * 2, [20, 8, 23, 2, 14, 5]]
)
def test_clock_times_may_start_again_or_come_in_any_order(typed, hours):
    values, _ = typed([f"{hour}:00" for hour in hours], "axis")
    assert (values.dt.total_seconds() / 3600).tolist() == hours


def test_a_format_says_that_the_times_are_of_one_day(typed):
    values, _ = typed(["22:00", "23:00", "00:00"], "axis", dates="%H:%M")
    assert (values.dt.total_seconds() / 3600).tolist() == [22, 23, 0]


@pytest.mark.parametrize(
    ("ending", "hours"), [("+02:00", 2), ("-0530", -5.5), (".5+02", 2), (" +02:00", 2), (" GMT-03:00", -3), ("Z", 0)]
)
def test_the_library_and_the_files_read_offsets_alike(typed, ending, hours):
    cells = [f"2020-03-04 12:00:00{ending}", "2020-07-04 12:00:00+01:00"]
    text_axis, text_x = read_axis(Column("v", pd.Series([*cells, None])))
    file_axis, file_x = read_axis(Column("v", typed([*cells, ""], "axis")[0]))
    assert file_axis == text_axis
    np.testing.assert_equal(file_x, text_x)
    assert [24 * offset for _, offset in text_axis.zone] == pytest.approx([hours, 1])
    assert 24 * (text_x[0] % 1) == pytest.approx(12 - hours, abs=1e-3)
