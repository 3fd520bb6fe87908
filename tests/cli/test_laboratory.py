"""A column for each group, replicate or well, and a date in several columns."""

import json
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyreadstat
import pytest

from curvetest.cli.inputs import read_inputs

Y = (np.arange(8)[:, None] * [0.5, 0.5, 1, 1] + np.random.default_rng(0).normal(0, 0.3, (8, 4))).round(2)
ROWS = [[x, *row] for x, row in enumerate(Y.tolist())]
GROUPS = ["WT", "WT", "KO", "KO"]


def write(*header, rows=ROWS, merged=None):
    if merged is None:
        lines = [*header, *(",".join(map(str, row)) for row in rows)]
        Path("data").write_text("\n".join(lines))
        return
    book = openpyxl.Workbook()
    for row in [*([cell or None for cell in line.split(",")] for line in header), *rows]:
        book.active.append(row)
    for cells in merged:
        book.active.merge_cells(cells)
    book.save("data")


@pytest.fixture
def read(command, monkeypatch):
    """The column that the command would give the library for each keyword."""

    def read(line):
        found = []
        with monkeypatch.context() as patch:
            patch.setattr("curvetest.cli.run.run", lambda request: found.append(read_inputs(request).arguments))
            outcome = command(line)
        assert outcome.status == 0, outcome.err
        data = found[0].pop("data")
        columns = {key: data[name].tolist() for key, name in found[0].items() if isinstance(name, str) and name in data}
        return columns | {"notes": outcome.err, "data": data}

    return read


@pytest.mark.parametrize("y", ["--y WT --y KO", "--y WT:KO"])
@pytest.mark.parametrize(
    ("header", "merged"),
    [
        (["x,WT,WT,KO,KO"], None),
        (["x,WT,,KO,"], None),
        (["x,WT,WT.1,KO,KO.1"], None),
        (["x,WT,,KO,", ",rep 1,rep 2,rep 1,rep 2"], None),
        ([",WT,,KO,", "x,1,2,1,2"], None),
        (["Growth", ",WT,,KO,", "x,a,b,a,b"], None),
        (["x,WT,,KO,"], ["B1:C1", "D1:E1"]),
        (["Growth", "x,WT,,KO,", ",1,2,1,2"], ["A1:E1", "A2:A3", "B2:C2", "D2:E2"]),
        ([",WT,,KO,", "x,a,b,a,b"], ["B1:C1", "D1:E1"]),
    ],
)
def test_the_columns_names_are_the_groups(read, header, merged, y):
    write(*header, merged=merged)
    found = read(f"equality data --x x {y}")
    assert (found["x"], found["y"], found["group"]) == (np.repeat(range(8), 4).tolist(), Y.ravel().tolist(), GROUPS * 8)


@pytest.mark.parametrize(
    "header", ["x,WT 1,WT 2,KO 1,KO 2", "x,WT_rep1,WT_rep2,KO_rep1,KO_rep2", "x,WT-A,WT-B,KO-A,KO-B"]
)
def test_a_name_stands_for_its_numbered_replicates(read, header):
    write(header)
    assert read("equality data --x x --y WT --y KO")["group"] == GROUPS * 8


def test_the_answer_is_that_of_the_long_table_with_the_first_column_as_reference(command):
    write("x,WT,WT,KO,KO")
    long = {"x": np.repeat(range(8), 4), "value": Y.ravel(), "column": GROUPS * 8}
    pd.DataFrame(long).to_csv("long.csv")
    wide = json.loads(command("equality data --x x --y 2:5 --json").out)
    long = json.loads(command("equality long.csv --x x --y value --group column --reference WT --json").out)
    assert wide["pvalue"] == pytest.approx(long["pvalue"], rel=0.05)
    assert (wide["n"], wide["verdict"]) == (32, long["verdict"])
    assert wide["summary"] == long["summary"]


@pytest.mark.parametrize("line", ["trend data --y a:d", "fit data --y 2:5", "change data --y a --y b --y c:d"])
def test_other_questions_take_them_as_replicates(read, line):
    write("x,a,b,c,d")
    found = read(f"{line} --x x")
    assert (found["y"], "group" in found) == (Y.ravel().tolist(), False)
    assert "as replicates" in found["notes"]


def test_so_do_comparisons_whose_groups_are_in_the_rows(read):
    write("x,a,b,c,d,diet", rows=[[*row, "ab"[row[0] % 2]] for row in ROWS])
    assert read("equality data --x x --y a:d --group diet")["group"] == list("aaaabbbb") * 4


def test_each_column_may_be_a_subject_or_a_series(read, command):
    write("x,WT,,KO,", merged=["B1:C1", "D1:E1"])
    found = read("equality data --x x --y WT:KO --subject column")
    assert (len(set(found["subject"])), found["subject"][:4] * 8, found["group"]) == (4, found["subject"], GROUPS * 8)
    rows = json.loads(command("trend data --x x --y 2:5 --by column --period none --json").out)
    assert {row["column"]: (row["n"], round(2 * row["slope"]) / 2) for row in rows} == {
        "WT": (16, 0.5),
        "KO": (16, 1.0),
    }


def test_errors_come_in_pairs_and_trials_may_be_shared(read):
    write("x,a,b,c,d")
    assert read("trend data --x x --y a --y c --error b --error d")["error"] == Y[:, 1::2].ravel().tolist()
    assert read("trend data --x x --y a --y c --trials d")["trials"] == Y[:, 3].repeat(2).tolist()


def test_means_and_spreads_under_a_merged_header_are_no_replicates(read, command):
    write("x,WT,,KO,", ",Mean,SD,Mean,SD", merged=["B1:C1", "D1:E1"])
    assert "did you mean 'WT SD' or 'WT Mean'" in command("equality data --x x --y WT --y KO").err
    assert read("equality data --x x --y WT_mean --y KO_mean")["y"] == Y[:, ::2].ravel().tolist()
    write("x,WT,,,", ",1,2,3,Mean", merged=["A1:A2", "B1:E1"])
    assert read("trend data --x x --y WT")["y"] == Y[:, :3].ravel().tolist()


def test_one_unnamed_column_is_reported_and_an_empty_one_skipped(read):
    write("x,a,,b,c")
    found = read("trend data --x x --y a")
    assert (found["y"], "--y 2:3" in found["notes"]) == (Y[:, 0].tolist(), True)
    write("x,a,,b", rows=[[x, a, "", b] for x, a, b, *_ in ROWS])
    assert read("equality data --x x --y a:b")["group"] == ["a", "b"] * 8


def test_units_and_remarks_change_no_name_and_cost_no_row(read):
    write("x,,10 min,20 min,Control", "min,,N,N,N")
    assert len(read("equality data --x x --y 3:5")["y"]) == 24
    write("x,a,b,c,d,Done by AB", merged=["F1:F5"])
    assert read("trend data --x x --y a:d")["y"] == Y.ravel().tolist()


def test_a_colon_in_a_name_is_no_range(read):
    write("x,a,a:b,b,c")
    assert read("trend data --x x --y a:b")["y"] == Y[:, 1].tolist()


def test_a_bad_cell_is_cited_by_its_own_column(command):
    write("x,a,b,c,d", rows=[*ROWS[:2], [2, 1, 1, "lost", 1], *ROWS[3:]])
    assert "column 'c', line 4: 'lost'" in command("trend data --x x --y a:d").err


@pytest.mark.parametrize(
    ("header", "line", "message"),
    [
        ("x,a,b,c,d", "trend --y d:a", "write a:d"),
        ("x,a,b,c,d", "trend --y a:e", "no column 'e'"),
        ("x,a,b,c,d", "trend --y x:d", "cannot be both --y and --x"),
        ("x,a,b,c,d", "trend --y a:c --error d", "--error needs one column for each column of --y"),
        ("x,a,b,c,d", "trend --y a --error c --error d", "1, not 2"),
        ("x,a,b,c,d", "equality --y a:a", "needs --group"),
        ("x,a,b,c,d", "equality --y a:d --by column", "needs --group"),
        ("x,a,a,c,d", "equality --y 2:3", "only one group"),
        ("x,a,b,Mean,SD", "trend --y 2:5", "takes in 'Mean'"),
        ("x,a,b,c,d", "trend --x a --wide", "--x may be given only once with --wide"),
        ("x,a,b,c,d", "trend --y a --y b --stack c:d", "--y may be given only once with --stack"),
    ],
)
def test_what_makes_no_sense_is_refused(command, header, line, message):
    write(header)
    status, _, err = command(f"{line} data --x x")
    assert (status, message in err) == (2, True), err


def test_tables_side_by_side_do_not_share_an_x(command):
    write("x,y,x,y,z")
    assert "may not share one x" in command("trend data --x 1 --y y").err


@pytest.mark.parametrize(
    ("header", "cells", "expected"),
    [
        ("year,month", "2020,2", "2020-02-01"),
        ("Year,Mon,Day", "2020,Feb.,29", "2020-02-29"),
        ("a,b,c,d", "1850.0,december,31,24", "1851-01-01"),
        ("YY,MM,DD,hh,mn,ss", "2020,02,03,04,05,6.5", "2020-02-03 04:05:06.5"),
        ("year,month,day,time", "2020,2,3,14:30", "2020-02-03 14:30"),
        ("date,time", "23/02/2020,2:30 PM", "2020-02-23 14:30"),
        ("date,hour", "2020-02-03,14", "2020-02-03 14:00"),
    ],
)
def test_a_date_may_stand_in_several_columns(read, header, cells, expected):
    write(f"{header},y", rows=[[cells, 1], [cells, 2], [cells.rsplit(",", 1)[0], "NA", 3]])
    found = read(f"trend data --y y --x {header.replace(',', ' --x ')}")
    assert found["x"] == [pd.Timestamp(expected), pd.Timestamp(expected), pd.NaT]


@pytest.mark.parametrize(
    ("header", "cells", "message"),
    [
        ("year,month,day", "2021,2,29", "column 'day', line 2: the month 2021-02 has no such day"),
        ("year,month", "2021,13", "column 'month', line 2: 13 is not a month"),
        ("year,month", "98,1", "98 is not a year"),
        ("year,quarter", "2021,2", "'quarter' would be read as the month"),
        ("year,day,month", "2021,2,3", "'day' would be read as the month"),
    ],
)
def test_parts_that_make_no_date_are_refused(command, header, cells, message):
    write(f"{header},y", rows=[[cells, 1], [cells, 2]])
    assert message in command(f"trend data --y y --x {header.replace(',', ' --x ')}").err


def test_stored_dates_and_times_are_joined_too(read, command):
    days, hours = pd.date_range("2020-02-03", periods=2), pd.to_timedelta(["14h", "90min"])
    pd.DataFrame({"d": days, "t": hours, "h": [14, 1.0], "e": days, "y": [1, 2]}).to_parquet("data")
    assert read("trend data --y y --x d --x t")["x"] == (days + hours).tolist()
    assert read("trend data --y y --x d --x h")["x"] == (days + hours.floor("h")).tolist()
    assert "'e' holds dates or times, not the hour" in command("trend data --y y --x d --x e").err


def test_a_labelled_event_is_read_by_its_code_or_its_word(read):
    frame = pd.DataFrame({"t": [1, 2, 3], "dead": [0, 1, 1], "arm": [1, 2, 1]})
    labels = {"dead": {0: "Alive", 1: "Died"}, "arm": {1: "Placebo", 2: "Drug"}}
    pyreadstat.write_sav(frame, "data", variable_value_labels=labels)
    line = "equal-hazards data --time t --event dead --group arm"
    assert (read(line)["event"], read(line)["group"]) == ([0, 1, 1], ["Placebo", "Drug", "Placebo"])
    assert read(f"{line} --event-value Died")["event"] == ["Alive", "Died", "Died"]
