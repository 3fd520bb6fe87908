import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from curvetest.errors import InputError

nan = np.nan


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["+1", "-.18", "2.", "1E3"], [1, -0.18, 2, 1000]),
        (["1,5", "1,250", "1.000,5"], [1.5, 1.25, 1000.5]),
        (["1,234.5", "1,250", "7"], [1234.5, 1250, 7]),
        (["1 234,5", "12\xa0000"], [1234.5, 12000]),
        (["1'234.5", "2"], [1234.5, 2]),
        (["1.250", "2.500"], [1.25, 2.5]),
        (["700", "1.457", "1.200.000"], [700, 1457, 1200000]),
        (["12%", "7.5%", ""], [12, 7.5, nan]),
        (["TRUE", "false", "NA"], [1, 0, nan]),
        (["1", "", "NA", "n/a", "NaN", "null", ".", "-", "***", "#N/A", "#DIV/0!"], [1] + [nan] * 10),
        (["10", "99", "120"], [10, 99, 120]),
    ],
)
def test_numbers(typed, cells, expected):
    assert_array_equal(typed(cells, "numbers")[0], expected)


@pytest.mark.parametrize(
    ("cells", "message", "remedy", "expected"),
    [
        (["1", "<0.25", "2"], "line 3: '<0.25' is a limit", {"missing": ("<0.25",)}, [1, nan, 2]),
        (["1", "2", "lost"], "line 4: 'lost' is not a number", {"missing": ("lost",)}, [1, 2, nan]),
        (["1,250", "2,500"], "--decimal", {"decimal": ","}, [1.25, 2.5]),
        (["1,250", "750"], "--decimal", {"decimal": "."}, [1250, 750]),
        (["700", "1.457", "12"], "line 3: '1.457' .* --decimal", {"decimal": ","}, [700, 1457, 12]),
        (["1.125", "250"], "--decimal", {"decimal": "."}, [1.125, 250]),
        (["315", "-99.990", "400"], "line 3: .* --missing=-99.99 ", {"missing": ("-99.99",)}, [315, nan, 400]),
        (["0", "-9999", "190000"], "--missing=-9999 ", {"missing": ("-9999",)}, [0, nan, 190000]),
        (["1", "3", "999"], "--not-missing=999 ", {"not_missing": ("999",)}, [1, 3, 999]),
    ],
)
def test_a_doubtful_number_is_refused_until_an_option_settles_it(typed, cells, message, remedy, expected):
    with pytest.raises(InputError, match=message):
        typed(cells, "numbers")
    assert_array_equal(typed(cells, "numbers", **remedy)[0], expected)


@pytest.mark.parametrize(
    "cells", [["1.5", "2.5", "3,5"], ["1", "2 mg", "3 g"], ["1 mg", "2 g", "3"], ["1", "0x1F", "2"]]
)
def test_mixed_spellings_are_refused(typed, cells):
    with pytest.raises(InputError, match="line"):
        typed(cells, "numbers")


def test_other_columns_tell_thousands_from_decimals(table_of):
    assert table_of("x;y\n0,5;1.250\n1,5;750\n").read(1, "numbers").tolist() == [1250, 750]
    assert table_of("x;y\n0.5;1.250\n1.5;750\n").read(1, "numbers").tolist() == [1.25, 750]
    assert table_of("x,y\n0.5,1.250\n1.5,750\n").read(1, "numbers").tolist() == [1.25, 750]
    with pytest.raises(InputError, match="--decimal"):
        table_of("x;y\n1;1.250\n2;750\n").read(1, "numbers")


@pytest.mark.parametrize(
    "style",
    [
        *("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%Y%m%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d-%m-%Y", "%m/%d/%y"),
        *("%d %b %Y", "%d-%b-%y", "%B %d, %Y", "%a, %d %B %Y", "%Y-%b-%d", "%Y-%m", "%m/%Y", "%b %Y", "%b-%y", "%Y%m"),
        *("%Y-%m-%dT%H:%M:%S", "%Y-%m-%d %H:%M", "%d/%m/%Y %H:%M:%S.%f", "%m/%d/%Y %I:%M %p", "%Y%m%d%H%M"),
    ],
)
def test_dates(typed, style):
    times = pd.date_range("1958-03-04 00:30", periods=40, freq="1213h")
    cells = times.strftime(style)
    unit = "min" if "%M" in style else "D" if "%d" in style else "M"
    values, _ = typed([*cells, "NA"], "axis")
    assert values.tolist() == [*times.to_period(unit).to_timestamp(), pd.NaT]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["2020-03-04T12:00:00+02:00", "2020-03-04T12:00:00Z"], ["2020-03-04 10:00Z", "2020-03-04 12:00Z"]),
        (["2020/03/04 12:00 -0530", "2020/03/04 12:00 UTC"], ["2020-03-04 17:30Z", "2020-03-04 12:00Z"]),
        (["2020-03-04", "25/03/2020", "1st April 2020"], ["2020-03-04", "2020-03-25", "2020-04-01"]),
        (["03.04.2020", "04.04.2020"], ["2020-04-03", "2020-04-04"]),
        (["2020-Q1", "2020Q4"], ["2020-01-01", "2020-10-01"]),
        (["1659-01-01", "1659/2/1"], ["1659-01-01", "1659-02-01"]),
    ],
)
def test_zones_and_rarer_dates(typed, cells, expected):
    assert typed(cells, "axis")[0].tolist() == [pd.Timestamp(text) for text in expected]


def test_clock_times_are_durations(typed):
    assert typed(["0:30", "26:00:30"], "axis")[0].dt.total_seconds().tolist() == [1800, 93630]


def test_the_order_of_day_and_month_is_never_guessed(typed):
    cells = ["03/04/2020", "05/04/2020"]
    with pytest.raises(InputError, match=r"line 2: '03/04/2020'.*--dates dmy or --dates mdy"):
        typed(cells, "axis")
    assert typed(cells, "axis", dates="dmy")[0][0] == pd.Timestamp("2020-04-03")
    assert typed(cells, "axis", dates="mdy")[0][0] == pd.Timestamp("2020-03-04")


@pytest.mark.parametrize(
    "cells",
    [
        ["13/04/2020", "14/04/2020", "04/15/2020"],
        ["2021-02-27", "2021-02-28", "2021-02-29"],
        ["2021-02-27", "2021-02-28", "soon"],
        ["2021-02-27T10:00Z", "2021-02-28T10:00Z", "2021-03-01T10:00"],
    ],
)
def test_a_bad_date_is_refused_by_line(typed, cells):
    with pytest.raises(InputError, match="line 4"):
        typed(cells, "axis")


def test_retyping_is_reported_and_can_be_turned_off(typed):
    assert "as dates" in typed(["20200101", "20200102"], "axis")[1]
    assert typed(["20200101", "20200102"], "axis", dates="none")[0].tolist() == [20200101, 20200102]
    assert "1958-03-29" in typed(["3/29/58", "4/5/58"], "axis")[1]


def test_labels_stay_text_in_natural_order(typed):
    values, _ = typed(["007", "7", "10", "None", "a\xa0b", "a b", ""], "labels")
    assert values.cat.categories.tolist() == ["007", "7", "10", "None", "a b"]
    assert values.isna().tolist() == [False] * 6 + [True]


def test_doubtful_labels_are_reported(typed):
    values, notes = typed(["EU", "NA", "eu"], "labels")
    assert values.isna().sum() == 1
    assert "--not-missing NA" in notes
    assert "'EU' and 'eu'" in notes
    assert typed(["EU", "NA"], "labels", not_missing=("NA",))[0].tolist() == ["EU", "NA"]


def test_a_covariate_is_numbers_or_labels_but_a_typo_does_not_decide(typed):
    assert typed(["1", "2"], "either")[0].tolist() == [1, 2]
    assert typed(["a", "b", "3"], "either")[0].tolist() == ["a", "b", "3"]
    with pytest.raises(InputError, match="'6O' is not a number"):
        typed(["58", "59", "6O"], "either")
