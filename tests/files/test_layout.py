"""Row names, separators that also stand inside cells, and results below the table."""

import pytest

from curvetest.errors import InputError

X, Y = [0, 1, 2, 4, 8, 16], [0.5, 1.5, 2.25, 4.0, 5.5, 6.75]
TABLE = "x,y\n" + "".join(f"{x},{y}\n" for x, y in zip(X, Y, strict=True))
NAMED = "site,x,y\n" + "".join(f"{site},{x},{y}\n" for site, x, y in zip("aaabbb", X, Y, strict=True))
ROW_NAMES = {"numbers": range(1, 7), "a subset": [2, 3, 7, 11, 12, 40], "words": list("abcdef")}


def assert_whole(table):
    assert [table.read(table.find(name), "numbers").tolist() for name in "xy"] == [X, Y]


def from_r(names, separator, quote='"', empty_last=False):
    header = [f"{quote}{name}{quote}" for name in ("x", "y", "note")[: 2 + empty_last]]
    rows = [
        [f"{quote}{name}{quote}", str(x), str(y), *[""] * empty_last] for name, x, y in zip(names, X, Y, strict=True)
    ]
    return "".join(separator.join(row) + "\n" for row in [header, *rows])


@pytest.mark.parametrize("names", ROW_NAMES)
@pytest.mark.parametrize(("separator", "quote"), [*((mark, '"') for mark in " \t,;"), *((mark, "") for mark in " \t;")])
def test_rs_row_names_do_not_shift_the_columns(table_of, names, separator, quote):
    table = table_of(from_r(ROW_NAMES[names], separator, quote), ["x", "y"])
    assert_whole(table)
    assert "rows' names" in table.notes[-1]


@pytest.mark.parametrize("separator", " \t,;")
def test_nor_with_an_empty_last_column(table_of, separator):
    assert_whole(table_of(from_r(ROW_NAMES["a subset"], separator, empty_last=True), ["x", "y"]))


@pytest.mark.parametrize(("names", "quote"), [("numbers", ""), ("a subset", ""), ("words", '"')])
def test_row_names_that_could_be_a_spare_separator_are_refused(table_of, names, quote):
    text = from_r(ROW_NAMES[names], "\t", quote, empty_last=True)
    with pytest.raises(InputError, match=r"line 2 .* at the start of the header"):
        table_of(text, ["x", "y"])
    assert_whole(table_of("\t" + text, ["x", "y"]))


@pytest.mark.parametrize("separator", "\t,;")
def test_a_spare_separator_after_each_row_shifts_nothing(table_of, separator):
    assert_whole(table_of(TABLE.replace("\n", ",\n").replace("y,", "y").replace(",", separator), ["x", "y"]))


@pytest.mark.parametrize(
    "text",
    ["x,y\n1,2,5\n2,3,5\n3,4,5\n", "x y\n2020-01-01 10:00 1\n2020-01-02 11:00 2\n", "x\ty\n1\t2\tok\n2\t3\t\n3\t4\t\n"],
)
def test_other_cells_too_many_are_no_row_names(table_of, text):
    with pytest.raises(InputError, match="line 2 has 3 cells"):
        table_of(text, ["x", "y"])


@pytest.mark.parametrize("separator", ",;\t|")
@pytest.mark.parametrize("title", ["", "Samples of station 4 in the north field\n"])
@pytest.mark.parametrize("header", ["sample date,CO2 ppm\n", "date of the sample,CO2\n", "date,CO2\n", ""])
@pytest.mark.parametrize("date", ["{} Jan 2020 18:00", "Mon Jan {} 2020", "1/{}/2020 6:00 PM", "plot number {}"])
def test_spaces_inside_cells_do_not_divide_them(table_of, separator, title, header, date):
    rows = "".join(f"{date.format(day + 1)},{y}\n" for day, y in enumerate(Y))
    assert table_of(title + (header + rows).replace(",", separator)).read(1, "numbers").dropna().tolist() == Y


@pytest.mark.parametrize(("header", "last"), [("x y z\n", "a"), ("x y z\n", "7"), ("", "7")])
def test_decimal_commas_between_spaces_do_not_divide_cells(table_of, header, last):
    rows = "".join(f"{x} {y} {last}\n".replace(".", ",") for x, y in zip(X, Y, strict=True))
    assert table_of(header + rows).read(1, "numbers").tolist() == Y


@pytest.mark.parametrize(
    "text",
    [
        TABLE + "Mean,3.4\nSD,2.4\nn,6\n",
        TABLE + "\nStd. Dev.,2.4\nCV (%),70\nblank,0.1\n",
        TABLE + ",\nSlope,0.37\nIntercept,1.5\nR²,0.85\n",
        TABLE + "\nEC50 (nM),3.2,2.1 to 4.4,from Prism\n",
        TABLE + "\nLinear fit\na,0.37\nb,1.5\n\nChecked by AB\n",
        TABLE + "\nSummary\nx,mean,sd\n" + "1,2,3\n" * 9,
        TABLE + "\nPer dose\ndose,mean,SEM\n1,2,3\n2,3,4\n",
        TABLE + "\nResults\n" + "".join(f"term {name},1.5\n" for name in "abcdefghijklmn"),
        NAMED + "Mean,5.2,3.4\nSD,6,2.4\nN,6,6\n",
        NAMED + "\nMean of a,1,1.4\nMean of b,9.3,5.4\n",
        NAMED + "\nSummary\nMean,5.2,3.4\nSlope,,0.4\n",
        NAMED + ",Mean,3.4\n,SD,2.4\n",
        NAMED + "\nsite,mean,sd\na,1.4,0.9\nb,5.4,1.4\n",
    ],
)
@pytest.mark.parametrize("wanted", [["x", "y"], []])
def test_a_block_of_results_is_left_out_and_reported(table_of, text, wanted):
    table = table_of(text, wanted)
    assert_whole(table)
    assert "below the table" in table.notes[0]


@pytest.mark.parametrize(
    "rest",
    [
        "Mean,3.4\n32,7\n64,8\n",
        "\nTreated\n0,1\n1,2\n",
        "\nTreated (mean of 3)\n0,1\n1,2\n",
        "\nResults of day 2\nx,y\n0,1\n1,2\n",
    ],
)
def test_more_data_are_not_taken_for_results(table_of, rest):
    with pytest.raises(InputError, match=r"is not a number|repeats the header"):
        table_of(TABLE + rest, ["x", "y"]).read(0, "numbers")


@pytest.mark.parametrize("rest", ["Max,1,2\nsd,3,4\n", "mean,1,2\nmean,3,4\n", "\nfit,1,2\nper,3,4\n"])
def test_nor_are_rows_with_unlucky_names(table_of, rest):
    assert len(table_of(NAMED + rest, ["x", "y"]).lines) == 8


def test_an_instruments_settings_do_not_hide_the_header(table_of):
    assert_whole(table_of(f"Plate reader\n600,37\n450,25\n\n{TABLE}", ["x", "y"]))
