import numpy as np
import pandas as pd
import pytest

from curvetest import InputError
from curvetest.files.conventions import Conventions
from curvetest.files.reading import read_table
from curvetest.files.wide import read_wide, without_prefix

MONTHS = pd.date_range("2019-11", periods=4, freq="MS")


@pytest.fixture
def wide(tmp_path):
    def wide(headers, body="a,1,2,3,4\nb,5,6,7,8\n", span=None, grouped=False, **conventions):
        path = tmp_path / "wide.csv"
        path.write_text(f"{headers}\n{body}", encoding="utf-8")
        return read_wide(read_table(path, (), Conventions(wide=True, **conventions)), span, grouped)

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
        (".25,.5,1,2", [0.25, 0.5, 1, 2]),
        ("dose .25,dose .5,dose 1,dose 2", [0.25, 0.5, 1, 2]),
        ("-.5 h,+.5 h,1 h,2 h", [-0.5, 0.5, 1, 2]),
        ("1e-6,1E-05,2.5e-4,1e+3", [1e-6, 1e-5, 2.5e-4, 1e3]),
        ("1e-6 M_1,1e-6 M_2,1e-5 M_1,1e-5 M_2", [1e-6, 1e-6, 1e-5, 1e-5]),
        ('"0,5","1,000",2,4', [0.5, 1, 2, 4]),
        ('0.5,"1,000","2,000","1,000,000"', [0.5, 1e3, 2e3, 1e6]),
        ("500 Hz,1 000 Hz,2 000 Hz,4 000 Hz", [500, 1000, 2000, 4000]),
        ("0.125,1.250,12.500,125", [0.125, 1.25, 12.5, 125]),
        ("0,0.1,1,10", [0, 0.1, 1, 10]),
        ("1,1.1,1.2,1.3", [1, 1.1, 1.2, 1.3]),
        ("0.9,1,1.1,1.2", [0.9, 1, 1.1, 1.2]),
        ("0,1,2,999", [0, 1, 2, 999]),
        ("X0,X0.5,X4,X8", [0, 0.5, 4, 8]),
        ("day.0,day.7,day.14,day.21", [0, 7, 14, 21]),
        ("0h,0h.1,4h,4h.1", [0, 0, 4, 4]),
        ("1990_1,1990_2,1991_1,1991_2", [1990, 1990, 1991, 1991]),
        ("1000_01,1000_02,2000_01,2000_02", [1000, 1000, 2000, 2000]),
        ("1e-06,1e-06.1,1e-05,1e-05.1", [1e-6, 1e-6, 1e-5, 1e-5]),
        ("marker 1,marker 2,marker 3,marker 4", [1, 2, 3, 4]),
        ("X2019Q3,X2019Q4,X2020Q1,X2020Q2", list(pd.date_range("2019-07", periods=4, freq="QS"))),
        ("2000/01,2001/02,2002/03,2003/04", [2000, 2001, 2002, 2003]),
        *(
            (",".join(MONTHS.strftime(style)), list(MONTHS))
            for style in ("%Y%m", "X%Y%m", "%Y%m%d", "X%Y.%m.%d", "ndvi_%Y_%m", "cases %Y-%m-%d", "%b-%y", "%d.%m.%Y")
        ),
        ("X1.22.20,X1.23.20,X1.24.20,X1.25.20", list(pd.date_range("2020-01-22", periods=4))),
        ("2020-W01,2020-W02,2020-W03,2020-W04", list(pd.date_range("2019-12-30", periods=4, freq="7D"))),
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


@pytest.mark.parametrize(
    ("headers", "options", "x"),
    [
        ("2019M11,2019M12,2020M01,2020M02", {"dates": "%YM%m"}, list(MONTHS)),
        ("X2019.11,X2019.12,X2020.01,X2020.02", {"dates": "X%Y.%m"}, list(MONTHS)),
        ("X2019.11,X2019.12,X2020.01,X2020.02", {"dates": "%Y.%m"}, list(MONTHS)),
        ("201911,201912,202001,202002", {"dates": "none"}, [201911, 201912, 202001, 202002]),
        ('500,"1,000","2,000","4,000"', {"decimal": "."}, [500, 1000, 2000, 4000]),
        ("0,0.5,1,2", {"decimal": ",", "missing": ("0",)}, [0, 0.5, 1, 2]),
    ],
)
def test_options_settle_the_headers(wide, headers, options, x):
    assert wide(f"id,{headers}", **options).x.tolist() == x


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
        ('id,500,"1,000","2,000","4,000"', {}, "column 3: '1,000' .* --decimal"),
        ("id,500,1.000,2.000,4.000", {}, "column 3: '1.000' .* --decimal"),
        ("id,X.8,X.4,X0,X4", {}, "column 2: 'X.8' may have lost a minus"),
        ("id,X.8,X.4,X.2,X.1", {}, "'X.8' may have lost a minus"),
        ("id,day.7,day0,day7,day14", {}, "'day.7' may have lost a minus"),
        ("id,X1e.06,X1e.05,X1e.04,X1e.03", {}, "'X1e.06' may have lost a minus"),
        ("id,ZT0,ZT0.1,ZT4,ZT4.1", {}, "column 3: 'ZT0.1' could be a repeated header"),
        ("id,0,4,0.1,4.1", {}, "'0.1' could be a repeated header"),
        ("id,0.5,0.5.1,1,1.1", {}, "'1.1' could be a repeated header"),
        ("id,1h,1h30,2h,3h", {}, "'1h30' does not give a value of x"),
        ("id,ZT4 101,ZT4 102,ZT8 103,ZT8 104", {}, "'ZT4 101' could hold thousands or end in a replicate"),
        ("id,１,2,3,4", {}, "column 2: '１' is not a number"),
        ("id,10^-6,10^-5,10^-4,10^-3", {}, "needs headers that give x"),
        ("id,X1.1.20,X2.1.20,X3.1.20,X4.1.20", {}, "'X2.1.20' could have the day first"),
        ("id,X2019.11,X2019.12,X2020.01,X2020.02", {}, "could be a year and a month"),
        ("id,2019M11,2019M12,2020M01,2020M02", {}, "--dates"),
        ("id,2019M11,2019M12,2019M13,2020M02", {"dates": "%YM%m"}, "column 4: '2019M13' is not a date"),
        ("id,Nov2019,Dec2019,Jan2020,Feb2020", {}, "--dates"),
        ("id,22:00,23:00,0:00,1:00", {}, "column 4: '0:00' .* midnight"),
        ("id,T0,T1,T2,T3", {"grouped": True}, "must name the groups"),
        ("id,T0,T1,late,T3", {"span": ("T0", "T3")}, "'late', within --columns"),
        ("id,T0,T1,T2,T3", {"body": "a,1,2,3,4\nb,5,6,lost,8\nc,1,2,3,4\n"}, "column 'T2', line 3: 'lost' is not"),
        ("id,T0,T1,T2,T3", {"body": "a,1,2,3,4\nb,5,-999,7,8\n"}, "column 'T1', line 3: -999 looks like a code"),
    ],
)
def test_what_could_be_misread_is_refused(wide, headers, options, message):
    with pytest.raises(InputError, match=message):
        wide(headers, **options)


def test_one_word_among_numeric_headers_does_not_make_the_first_series_the_header(wide):
    with pytest.raises(InputError, match=r"'about 0\.25' and '0\.5' are not written alike"):
        wide("gene,about 0.25,0.5,1,2")
