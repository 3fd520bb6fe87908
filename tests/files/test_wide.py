import numpy as np
import pandas as pd
import pytest

from curvetest import InputError
from curvetest.files.conventions import Conventions
from curvetest.files.reading import read_table
from curvetest.files.wide import read_wide, without_prefix


@pytest.fixture
def wide(tmp_path):
    def wide(headers, body="a,1,2,3,4\nb,5,6,7,8\n", span=None, grouped=False):
        path = tmp_path / "wide.csv"
        path.write_text(f"{headers}\n{body}", encoding="utf-8")
        return read_wide(read_table(path, (), Conventions(wide=True)), span, grouped)

    return wide


@pytest.mark.parametrize(
    ("headers", "x"),
    [
        ("CT18,CT20,CT22,CT24", [18, 20, 22, 24]),
        ("0,0.5,1,-2", [0, 0.5, 1, -2]),
        ("0 h,0.5 h,12h,24h", [0, 0.5, 12, 24]),
        ("ZT0_rep1,ZT0_rep2,ZT4_rep1,ZT4_rep2", [0, 0, 4, 4]),
        ("ZT0,ZT0,ZT4_A,ZT4_2", [0, 0, 4, 4]),
        ("day-0,day-7,day-14,day-21", [0, 7, 14, 21]),
        ("day -7,day 0,day 7,day 14", [-7, 0, 7, 14]),
        ("1990,1991,1992,1993", [1990, 1991, 1992, 1993]),
        ("2020-01,2020-02,2020-03,2020-04", list(pd.date_range("2020", periods=4, freq="MS"))),
        ("1/22/20,1/23/20,1/24/20,1/25/20", list(pd.date_range("2020-01-22", periods=4))),
    ],
)
def test_x_is_read_from_the_headers(wide, headers, x):
    found = wide(f"id,{headers}")
    assert found.x.tolist() == x
    assert found.values.tolist() == [[1, 2, 3, 4], [5, 6, 7, 8]]
    assert found.labels.to_dict("list") == {"id": ["a", "b"]}


@pytest.mark.parametrize(
    ("cells", "x"),
    [
        (["ZT0", "ZT4.5"], [0, 4.5]),
        (["day-0", "day-7"], [0, 7]),
        (["day -7", "day 0"], [-7, 0]),
        (["Mar 2020", "Mar 2021"], list(pd.to_datetime(["2020-03", "2021-03"]))),
    ],
)
def test_a_column_may_be_written_as_such_headers_are(table_of, cells, x):
    table = table_of("id,time\n" + "".join(f"s{row},{cell}\n" for row, cell in enumerate(cells)), ["time"])
    assert without_prefix(table, 1).read(1, "axis").tolist() == x


def test_labels_stay_as_written_wherever_they_stand(wide):
    found = wide("Rates\nISO3;T0;T1;code;T2", "NA;1,5;;007;2\nDEU;1,250;NA;08;3\n")
    assert found.labels.to_dict("list") == {"ISO3": ["NA", "DEU"], "code": ["007", "08"]}
    np.testing.assert_equal(found.values, [[1.5, np.nan, 2], [1.25, np.nan, 3]])


def test_rows_without_labels_go_by_their_line(wide):
    assert wide("0,1,2", "4,5,6\n7,8,9\n").labels.to_dict("list") == {"line": [2, 3]}


def test_the_words_in_the_headers_name_the_groups(wide):
    found = wide("id,WT_ZT0,KO_ZT0,WT_ZT4,KO_ZT4", grouped=True)
    assert (found.groups, found.x.tolist()) == (["WT", "WT", "KO", "KO"], [0, 4, 0, 4])
    assert found.values[0].tolist() == [1, 3, 2, 4]


def test_a_span_chooses_the_columns(wide):
    found = wide("id,log2FC,T0,T1,T2", span=("T0", "5"))
    assert (found.x.tolist(), list(found.labels)) == ([0, 1, 2], ["id", "log2FC"])


@pytest.mark.parametrize(
    ("headers", "options", "message"),
    [
        ("id,30min,1h,2h,4h", {}, "'30min' and '1h' are not written alike"),
        ("id,S1_T0,S2_T0,S3_T4,S4_T4", {}, "needs headers that give x"),
        ("id,T0,T1,T2,T3", {"grouped": True}, "must name the groups"),
        ("id,T0,T1,late,T3", {"span": ("T0", "T3")}, "'late', within --columns"),
        ("id,T0,T1,T2,T3", {"body": "a,1,2,3,4\nb,5,6,lost,8\nc,1,2,3,4\n"}, "column 'T2', line 3: 'lost' is not"),
        ("id,T0,T1,T2,T3", {"body": "a,1,2,3,4\nb,5,-999,7,8\n"}, "column 'T1', line 3: -999 looks like a code"),
    ],
)
def test_what_could_be_misread_is_refused(wide, headers, options, message):
    with pytest.raises(InputError, match=message):
        wide(headers, **options)
