import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import curvetest as ct

RNG = np.random.default_rng(0)
NAMES = [f"m{number}" for number in RNG.permutation(24) + 1]
SHEET = pd.DataFrame(
    {
        "sample": NAMES,
        "hour": np.tile(np.arange(0, 48, 4), 2),
        "diet": np.repeat(["chow", "fat"], 12),
        "cage": np.repeat(list("abcdef"), 4),
        "depth": RNG.uniform(0.5, 2, 24).round(2),
        "reads": 5000,
    }
)
RHYTHMS = np.exp((np.arange(60) < 5)[:, None] * np.cos(SHEET.hour.to_numpy() * np.pi / 12))
COUNTS = pd.DataFrame(
    RNG.poisson(RNG.uniform(20, 300, (60, 1)) * RHYTHMS * SHEET.depth.to_numpy()),
    pd.Index([f"g{number}" for number in range(60)], name="gene"),
    NAMES,
)
SHUFFLED = SHEET.sample(frac=1, random_state=0)
FILES = "counts.csv --samples sheet.csv --x hour"
RHYTHM = f"periodicity {FILES} --period 24"
LINE = f"{RHYTHM} --family poisson"


@pytest.fixture(autouse=True)
def files(folder):
    COUNTS.to_csv("counts.csv")
    SHUFFLED.to_csv("sheet.csv", index=False)


@pytest.fixture
def check(command):
    """Run a line and compare its table with the library's. Gives the labels and the notes."""

    def check(line, expected):
        status, _, err = command(f"{line} --out out.parquet")
        assert status == 0, err
        written = pd.read_parquet("out.parquet")
        pd.testing.assert_frame_equal(written[expected.columns], expected.reset_index(drop=True))
        return written.drop(columns=expected.columns).to_dict("list"), err

    return check


def rhythms(counts=COUNTS, sheet=SHEET, **options):
    return ct.screen("periodicity", "hour", counts, data=sheet, period=24, **options)


@pytest.fixture(scope="module")
def expected():
    return rhythms(family="poisson", exposure=ct.library_sizes(COUNTS))


def test_counts_get_library_sizes_and_samples_are_matched_by_name(check, expected):
    labels, err = check(LINE, expected)
    assert labels == {"gene": list(COUNTS.index)}
    assert list(expected.index[expected.verdict == "periodic"]) == list(COUNTS.index[:5])
    assert "Matched 24 samples by 'sample'" in err
    assert "Worked out library sizes" in err


@pytest.mark.parametrize(
    ("test", "flags", "options"),
    [
        ("equality", "--group diet --reference fat --scale log", {"group": "diet", "reference": "fat", "scale": "log"}),
        ("equality", "--group diet --period 24 --no-pool", {"group": "diet", "period": 24, "pool": False}),
        ("trend", "--subject cage --within 4:40", {"subject": "cage", "within": (4, 40)}),
        ("monotonicity", "--family binomial --trials reads", {"family": "binomial", "trials": "reads"}),
        ("convexity", "--error depth", {"error": "depth"}),
        ("proportionality", "--group diet --exposure depth", {"group": "diet", "exposure": "depth"}),
        ("proportionality", "--covariate depth", {"covariate": "depth"}),
    ],
)
def test_options_name_columns_of_the_sheet(check, test, flags, options):
    COUNTS[:3].to_csv("counts.csv")
    _, err = check(f"{test} {FILES} {flags}", ct.screen(test, "hour", COUNTS[:3], data=SHEET, **options))
    assert "Worked out" not in err


def test_sizes_can_be_given_or_switched_off(check):
    assert "sizes" not in check(f"{LINE} --exposure depth", rhythms(family="poisson", exposure="depth"))[1]
    assert "sizes" not in check(f"{LINE} --library-sizes none", rhythms(family="poisson"))[1]


def test_proportionality_has_counts_without_being_told(command):
    assert "Worked out library sizes" in command(f"proportionality {FILES} --group diet --row g0").err


def test_a_few_rows_keep_the_rhythm_that_they_share(check, command):
    COUNTS[:5].to_csv("counts.csv")
    assert "Took the library sizes to be equal" in check(LINE, rhythms(COUNTS[:5], family="poisson"))[1]
    assert "Warning: library sizes from only 5" in command(f"{LINE} --library-sizes ratios").err


def test_measurements_are_divided_by_their_sizes_only_on_request(check):
    sizes = ct.library_sizes(COUNTS)
    assert "sizes" not in check(f"{RHYTHM} --scale log", rhythms(scale="log"))[1]
    divided = rhythms(COUNTS / sizes, error=SHEET.depth.to_numpy() / sizes)
    assert "divided the values" in check(f"{RHYTHM} --error depth --library-sizes ratios", divided)[1]


def test_a_wide_table_gets_sizes_only_on_request(command, check, expected):
    COUNTS.set_axis([f"ZT{hour}" for hour in SHEET.hour], axis=1).to_csv("counts.csv")
    line = "periodicity counts.csv --wide --period 24 --family poisson"
    assert "sizes" not in command(line).err
    check(f"{line} --library-sizes ratios", expected)


def test_low_rows_are_left_out_after_the_sizes_are_known(check):
    kept = COUNTS[COUNTS.mean(axis=1) >= 250]
    labels, err = check(f"{LINE} --min-mean 250", rhythms(kept, family="poisson", exposure=ct.library_sizes(COUNTS)))
    assert labels == {"gene": list(kept.index)}
    assert f"Left out {60 - len(kept)} of 60 rows" in err


def test_one_row_gets_the_single_test_with_the_sizes_of_all(command):
    single = ct.periodicity(
        SHEET.hour, COUNTS.loc["g1"], period=24, family="poisson", exposure=ct.library_sizes(COUNTS)
    )
    assert json.loads(command(f"{LINE} --row g1 --json --report g1.html").out) == single.to_dict()
    assert "Worked out library sizes" in Path("g1.html").read_text(encoding="utf-8")


def test_an_outlier_or_a_bad_count_is_named_by_its_sample(command):
    COUNTS.assign(**{NAMES[5]: 5000.5}).to_csv("counts.csv")
    assert f"Outliers: sample {NAMES[5]}." in command(f"trend {FILES} --row g9").out
    assert f"'g9' in sample '{NAMES[5]}': 5000.5" in command(f"{LINE} --row g9").err


def test_only_the_listed_and_described_samples_are_used(check):
    SHEET.assign(hour=SHEET.hour.mask(SHEET.index == 2))[2:].to_csv("sheet.csv", index=False)
    used = COUNTS[NAMES[3:]]
    labels, err = check(LINE, rhythms(used, SHEET[3:], family="poisson", exposure=ct.library_sizes(used)))
    assert list(labels) == ["gene"]
    assert f"does not list: '{NAMES[0]}' and '{NAMES[1]}'" in err
    assert f"Left out '{NAMES[2]}', with no 'hour'" in err


def test_the_output_of_featurecounts(check, expected):
    exons = {"Chr": "1;1;1", "Start": "10;50;90", "End": "20;60;99", "Strand": "+;+;+", "Length": 32}
    table = pd.DataFrame(exons, COUNTS.index).join(COUNTS.rename(columns="out/{}.sorted.bam".format))
    comment = '# Program:featureCounts v2.0.1; Command:"featureCounts" "-a" "genes.gtf"\n'
    Path("counts.csv").write_text(comment + table.rename_axis("Geneid").to_csv(sep="\t"))
    assert list(check(LINE, expected)[0]) == ["Geneid"]
    assert list(check(f"{LINE} --label 1 --label length", expected)[0]) == ["Geneid", "Length"]


def test_the_tallies_of_htseq_are_not_genes(check, expected):
    pd.concat([COUNTS, pd.DataFrame(999999, ["__no_feature", "__ambiguous"], NAMES)]).to_csv("counts.csv")
    assert "2 rows of reads without a gene" in check(LINE, expected)[1]


@pytest.mark.parametrize("layout", [{"index_label": ""}, {"index_label": False, "sep": "\t"}], ids=["csv", "table"])
def test_row_names_from_r(check, expected, layout):
    COUNTS.to_csv("counts.csv", quoting=2, **layout)
    SHUFFLED.set_index("sample").to_csv("sheet.csv", quoting=2, **layout)
    assert check(LINE, expected)[0] == {"column 1": list(COUNTS.index)}


def test_names_that_look_like_numbers(command, check, expected):
    numbers = {name: name[1:] for name in NAMES}
    ids = [f"{number:03}" for number in range(60)]
    COUNTS.rename(columns=numbers).set_axis(pd.Index(ids, name="id")).assign(symbol="x").to_csv("counts.csv")
    sheet = SHUFFLED.replace({"sample": numbers}).set_axis(range(1, 25))
    sheet.to_csv("sheet.csv", index=False)
    assert check(LINE, expected)[0] == {"id": ids, "symbol": ["x"] * 60}

    sheet.to_csv("sheet.csv")
    assert "say which holds the samples' names with --samples-id" in command(LINE).err
    check(f"{LINE} --samples-id sample", expected)
    sheet.replace({"sample": {"7": "77"}}).to_csv("sheet.csv")  # the rows' numbers now match better
    assert "--samples-id" in command(LINE).err


def test_parquet_and_two_sheets_of_one_workbook(check, expected):
    COUNTS.set_axis(pd.Index(np.arange(60) ** 2, name="id")).to_parquet("counts.csv")
    SHUFFLED.to_parquet("sheet.csv")
    assert list(check(LINE, expected)[0]) == ["id"]
    with pd.ExcelWriter("book.xlsx") as book:
        SHUFFLED.to_excel(book, sheet_name="design", index=False)
        COUNTS.to_excel(book, sheet_name="reads")
    _, err = check(LINE.replace("counts.csv", "book.xlsx").replace("sheet.csv", "book.xlsx"), expected)
    assert "In the sample sheet: Read sheet 'design'; --samples-sheet picks another" in err


def test_each_file_has_its_own_options_for_reading(check, expected):
    SHUFFLED.assign(hour="ZT" + SHUFFLED.hour.astype(str)).to_csv("sheet.csv", sep="!", index=False)
    _, err = check(f"{LINE} --missing ZT0 --separator comma --samples-separator !", expected)
    assert "without the 'ZT' in every cell" in err


@pytest.mark.parametrize(
    ("counts", "sheet", "message"),
    [
        (COUNTS.rename(columns={"m7": "M7"}), SHEET, "no column for 'm7', which the sample sheet lists in 'sample'"),
        (COUNTS.rename(columns={"m7": "M7"}), SHEET, "The nearest header to 'm7' is 'M7'"),
        (COUNTS, pd.concat([SHEET, SHEET[:1]]), f"has '{NAMES[0]}' twice in 'sample', on lines 2 and 26"),
        (COUNTS[[*NAMES, NAMES[0]]], SHEET, "columns 2 and 26 of the matrix are each named for the sample"),
        (COUNTS, SHEET.replace({NAMES[3]: ""}), "line 5 of the sample sheet has no name in 'sample'"),
        (COUNTS.add_prefix("X"), SHEET, "no column of the sample sheet holds the matrix's headers"),
        (COUNTS.T, SHEET, "transpose it"),
        (COUNTS.reset_index().set_axis([*NAMES, ""], axis=1).set_index(NAMES[0]), SHEET, "one column too far left"),
        (COUNTS.assign(m7=0), SHEET, "sample 'm7' has too few counts"),
        (COUNTS.assign(m7=[1, "lost", *[1] * 58]), SHEET, "column 'm7', line 3: 'lost' is not a number"),
        (COUNTS, SHEET.replace({"hour": {8: "late"}}), "add --samples-missing 'late'"),
        (COUNTS, SHEET.rename(columns={"hour": "hours"}), "in the sample sheet: there is no column 'hour'"),
    ],
)
def test_files_that_do_not_fit_are_refused(command, counts, sheet, message):
    counts.to_csv("counts.csv")
    sheet.to_csv("sheet.csv", index=False)
    status, out, err = command(LINE)
    assert (status, out) == (2, "")
    assert message in err


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (f"{LINE} --out sheet.csv", "would overwrite the sample sheet"),
        (f"{LINE} --y m1", "--y does not go with --samples"),
        (f"{LINE} --by diet", "list only those in the sheet"),
        (f"{LINE} --samples-id diet", "column 'diet' of the sample sheet does not hold"),
        (f"{LINE} --label m1", "cannot be a --label"),
        (f"{LINE} --exposure depth --library-sizes ratios", "not both"),
        (f"{RHYTHM} --family binomial --trials reads --library-sizes ratios", "--trials gives the sizes"),
        (f"{LINE} --min-mean 1e9", "lower --min-mean"),
        (f"{LINE} --row g99", "no rows have the label 'g99'"),
        (f"{LINE} --row g1 --out out.csv", "--out does not go with --row"),
        (f"equality {FILES}", "equality needs --group"),
        ("trend - --samples - --x hour", "cannot both be standard input"),
        ("trend counts.csv --samples none.csv --x hour", "in the sample sheet: cannot read 'none.csv'"),
        ("trend counts.csv --wide --samples-id sample", "--samples-id goes with --samples"),
        ("trend sheet.csv --x hour --y depth --min-mean 1", "--min-mean goes with --wide or --samples"),
    ],
)
def test_options_that_do_not_fit_are_refused(command, line, message):
    status, out, err = command(line)
    assert (status, out) == (2, "")
    assert message in err
