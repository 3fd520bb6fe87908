import datetime as dt
import gzip
import io

import numpy as np
import openpyxl
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from curvetest.errors import InputError, RowError
from curvetest.files.stack import stack_months

X, Y, SITES = [1, 2, 3, 4, 5, 6], [0.5, -1.25, np.nan, 4, 5.5, 6.75], ["µ", "é"] * 3
CLEAN = "x,y,site\n1,0.5,µ\n2,-1.25,é\n3,NA,µ\n4,4,é\n5,5.5,µ\n6,6.75,é\n"
HEADER, BODY = CLEAN.split("\n", 1)
FORMS = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace(",", " "),
    "padded spaces": "".join("".join(f"{cell:>9}" for cell in line.split(",")) + "\n" for line in CLEAN.split()),
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs and decimal commas": CLEAN.replace(",", "\t").replace(".", ","),
    "spaces and decimal commas": CLEAN.replace(",", " ").replace(".", ","),
    "quoted": "".join(",".join(f'"{cell}"' for cell in line.split(",")) + "\n" for line in CLEAN.split()),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "Windows": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "old Mac": CLEAN.replace("\n", "\r"),
    "UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "gzip": gzip.compress(CLEAN.encode()),
    "typographic minus": CLEAN.replace("-", "−"),
    "decomposed accents": CLEAN.replace("é", "e\u0301"),
    "titles": f"Survey of 2020, second draft\n\nStation,12\nExported,2020-01-05\n{CLEAN}",
    "separator hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "comments": '# a "note\n' + CLEAN.replace("4,4", "# recalibrated, twice, here\n4,4"),
    "commented header": f"# {CLEAN}",
    "empty rows": CLEAN.replace("\n", "\n\n,,\n  \n"),
    "stray spaces": CLEAN.replace(",", " , "),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "letter case": f"X,Y,Site\n{BODY}",
    "units": f"{HEADER}\ns,mg/L,\n{BODY}",
    "formats": f"{HEADER}\n5s,10d,8s\n{BODY}",
    "two header rows": f"Time,Result,Place\n{CLEAN}",
    "total and footnote": f"{CLEAN}Total,15.5,\nSource: our survey\n",
    "R row names": '"x" "y" "site"\n' + "".join(f'"{r[0]}" {r.replace(",", " ")}\n' for r in BODY.split()),
}


def assert_clean(table, names=("x", "y", "site")):
    x, y, site = map(table.find, names)
    assert_array_equal(table.read(x, "axis"), X)
    assert_array_equal(table.read(y, "numbers"), Y)
    assert table.read(site, "labels").tolist() == SITES


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(stream := io.BytesIO())
    return stream.getvalue()


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_a_file_reads_alike(table_of, form):
    assert_clean(table_of(FORMS[form], ["x", "y"]))


@pytest.mark.parametrize("form", sorted(FORMS.keys() - {"R row names"}))
def test_positions_need_no_names_to_find_the_data(table_of, form):
    assert_clean(table_of(FORMS[form], ["1", "2"]), ("1", "2", "3"))


@pytest.mark.parametrize("content", [BODY, f"A title\n{BODY}", BODY.replace(",", ";").replace(".", ",")])
def test_a_file_without_a_header_keeps_its_first_row(table_of, content):
    assert_clean(table_of(content), ("1", "2", "3"))


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("1,5;2,5\n2,5;3,75\n3,5;4,25\n", [2.5, 3.75, 4.25]),
        ("1,5\t2,5\n2,5\t3,75\n3,5\t4,25\n", [2.5, 3.75, 4.25]),
        ("2020-01-01 12:00,1\n2020-01-02 12:00,2\n2020-01-03 12:00,3\n", [1, 2, 3]),
        ("the day,the level\n1 Jan 2020,1\n2 Jan 2020,2\n3 Jan 2020,3\n", [1, 2, 3]),
        ("id,y\n#1,1\n#2,2\n#N/A,3\n", [1, 2, 3]),
    ],
)
def test_marks_inside_cells_do_not_mislead(table_of, content, expected):
    assert table_of(content).read(1, "numbers").tolist() == expected


def test_what_is_skipped_is_reported(table_of):
    notes = table_of(f"Title\n{HEADER}\ns,mg,\n{BODY}# late\nTotal,15.5,\n", ["x"]).notes
    assert [note.split()[2] for note in notes] == ["1", "3", "10", "11"]


def test_an_error_about_a_row_names_the_line_of_the_file(table_of):
    table = table_of('# one\n\nx,note\n1,"two\nlines"\n\n2,b\n', ["x"])
    with pytest.raises(InputError, match="column 'x', line 7: is odd"), table.citing_lines():
        raise RowError("x", 1, "is odd")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("x,y\n", "no rows of data"),
        ("x,y\n1,2\n2,3,5\n3,4\n", "line 3 has 3 cells"),
        ("x y z\n1 2 3\n2 4\n3 4 5\n", "line 3 has 2 cells"),
        ('x,y,z\n1,2,"a"\n2,3,"b\n3,4,c\n', "line 3: a quotation mark"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "not text"),
        (b"PK\x03\x04broken", "not a zip file"),
        (b"\xd0\xcf\x11\xe0broken", "not a workbook"),
        (b"PAR1\0broken", "Parquet file cannot be read"),
    ],
)
def test_a_broken_file_is_refused_with_its_cause(table_of, content, message):
    with pytest.raises(InputError, match=message):
        table_of(content, ["x", "y"])


@pytest.mark.parametrize("cell", ["<0.25", "n.d."])
@pytest.mark.parametrize("line", [2, 7])
def test_a_bad_first_or_last_row_is_not_taken_for_units_or_a_footnote(table_of, cell, line):
    rows = ["x,y", *(f"{index},{index}" for index in range(6))]
    rows[line - 1] = f"9,{cell}"
    with pytest.raises(InputError, match=f"line {line}: '{cell}'"):
        table_of("\n".join(rows), ["x", "y"]).read(1, "numbers")


def test_finding_columns(table_of):
    table = table_of("weight,Weight,dose,dose,1\n1,2,3,4,5\n6,7,8,9,10\n", ["dose"])
    assert [table.find(name) for name in ("weight", "Weight", "4", "1")] == [0, 1, 3, 4]
    for name, message in [("wieght", "did you mean 'Weight'"), ("dose", "columns 3 and 4"), ("9", "has 5 columns")]:
        with pytest.raises(InputError, match=message):
            table.find(name)


def test_options_settle_the_header_and_the_encoding(table_of):
    assert table_of("0,6,12\n1,2,3\n", header=1).names == ["0", "6", "12"]
    assert table_of("x,вес\n1,2\n".encode("cp1251"), encoding="cp1251").names == ["x", "вес"]


def test_a_workbook_gives_the_first_sheet_with_the_columns(table_of):
    rows = [
        ["A title"],
        [],
        ["x", "y", "site"],
        *([x, None if y != y else y, s] for x, y, s in zip(X, Y, SITES, strict=True)),
    ]
    content = workbook(About=[["Read me"]], Data=rows, Other=[["x", "y"], [dt.date(2020, 4, 3), 1.234]])
    table = table_of(content, ["x", "y"])
    assert_clean(table)
    assert table.lines[0] == 4
    assert "Read sheet 'Data'" in table.notes[0]
    other = table_of(content, ["x"], sheet="other")
    assert (other.read(0, "axis")[0], other.read(1, "numbers")[0]) == (pd.Timestamp("2020-04-03"), 1.234)
    with pytest.raises(InputError, match="'About', 'Data', 'Other'"):
        table_of(content, sheet="Dat")


def test_parquet_keeps_its_types(table_of):
    days = pd.date_range("2020-01-01", periods=6, tz="Europe/Oslo")
    frame = pd.DataFrame({"x": X, "y": Y, "site": pd.Categorical(SITES), "day": days, "stage": pd.Categorical(X)})
    table = table_of(frame.assign(nested=[[1]] * 6, code=np.float32([1, 2, 3, 2, 1, -99.99])).to_parquet())
    assert_clean(table)
    assert table.read(3, "axis").tolist() == days.tolist()
    with pytest.raises(InputError, match="not numbers, dates or text"):
        table.read(5, "numbers")
    with pytest.raises(InputError, match=r"row 6: -99\.99 looks like"):
        table.read(6, "numbers")


def test_stacking_months_gives_one_series(table_of):
    text = "Year,Nov,Dec,Mean,Site\n1999,.1,***,.1,a\n2000,.3,oops,.4,b\n"
    stacked = stack_months(table_of(text, missing=("oops",)), "Year", "nov", "dec", "anomaly")
    assert stacked.read(0, "axis").dt.strftime("%Y-%m").tolist() == ["1999-11", "1999-12", "2000-11", "2000-12"]
    assert_array_equal(stacked.read(stacked.find("anomaly"), "numbers"), [0.1, np.nan, 0.3, np.nan])
    assert stacked.read(stacked.find("Site"), "labels").tolist() == list("aabb")
    with pytest.raises(InputError, match="line 3: 'oops'"):
        stack_months(table_of(text), "Year", "Nov", "Dec", "anomaly").read(1, "numbers")
    with pytest.raises(InputError, match="named for months"):
        stack_months(table_of(text), "Year", "Nov", "Mean", "anomaly")
