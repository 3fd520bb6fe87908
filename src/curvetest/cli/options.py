"""Every option of the command, declared once."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from curvetest.cli import values

if TYPE_CHECKING:
    from curvetest.files.table import Role


@dataclass(frozen=True)
class Option:
    """`name` is the library's keyword. An option with a `role` names a column; `parse=bool` makes a switch.

    A `negated` switch turns off what the library has on by default. An option that takes `several` columns
    gives the library one, which the command makes of them.
    """

    name: str
    help: str
    metavar: str | None = None
    parse: Callable[[str], Any] = str
    choices: tuple[str, ...] = ()
    role: "Role | None" = None
    repeated: bool = False
    negated: bool = False
    several: bool = False

    @property
    def flag(self) -> str:
        """A repeated option takes one item at a time, so `covariates` is --covariate."""
        name = self.name.removesuffix("s") if self.repeated else self.name
        return ("--no-" if self.negated else "--") + name.replace("_", "-")


def column(name: str, role: "Role", help: str, repeated: bool = False) -> Option:
    return Option(name, f"{help} May be repeated." if repeated else help, "COLUMN", role=role, repeated=repeated)


def columns(name: str, role: "Role", help: str) -> Option:
    return Option(name, help, "COLUMN", role=role, several=True)


GROUP = column("group", "labels", "The groups to compare.", repeated=True)
REFERENCE = Option("reference", "The group that the others are compared with.", "LABEL")
EXPOSURE = columns("exposure", "numbers", "The time, area or population behind each count.")
SUBJECT = column("subject", "labels", "The unit that is measured repeatedly.", repeated=True)
DESIGN = (
    column("cluster", "labels", "The unit above the subjects or the rows, such as a cage.", repeated=True),
    column("adjust", "either", "A covariate to allow for. Numbers are continuous.", repeated=True),
    column("categorical", "labels", "A covariate whose numbers are labels.", repeated=True),
)
CENSORED = columns(
    "censored", "either", "True where y is a detection limit, or < and >. Cells such as <0.25 need none."
)
WITHIN = Option("within", "Use only this part of x, such as -5:5 or 1990-01-01:1999-12-31.", "LOW:HIGH", values.stretch)
PERIOD = Option(
    "period",
    "auto, none, a length (24, 1y, 12h) or a range to search (20:28). May be repeated, for several cycles.",
    "PERIOD",
    values.period,
    repeated=True,
)
TOLERANCE = Option("tolerance", "The reversal that may be ignored, as a share of the whole.", "SHARE", float)
ALPHA = Option("alpha", "The rate of false claims. The default is 0.05.", "RATE", float)
RNG = Option("rng", "The seed. It is fixed by default, so a run repeats exactly.", "SEED", int)
LOSSES = Option("losses", "In place of --alpha: the costs of a missed and a false claim.", "C0:C1", values.number_pair)

NOISE = (
    Option("independent", "Every row is its own unit, so the noise is not correlated along x.", parse=bool),
    Option("robust", "Every row keeps its full weight. By default outliers lose theirs.", parse=bool, negated=True),
)
X = columns("x", "axis", "The axis: numbers, dates or times. Repeat it for a year, month, day, hour and minute.")
Y = columns("y", "numbers", "The measurements. Repeat it, or give FIRST:LAST, for a column per group or replicate.")
XY = (X, Y)
UNITS = (
    Option("x_unit", "The name of x's unit, for estimates, sentences and axes.", "NAME"),
    Option("y_unit", "The name of y's unit.", "NAME"),
)
CURVE = (
    *XY,
    SUBJECT,
    *DESIGN,
    CENSORED,
    columns("error", "numbers", "Known standard errors of y."),
    columns("trials", "numbers", "For --family binomial: the number of trials behind each count."),
    EXPOSURE,
    Option("family", "Measurements (the default), counts or successes.", choices=("gaussian", "poisson", "binomial")),
    Option("scale", "With log, effects are ratios and percent change.", choices=("linear", "log")),
    WITHIN,
    *NOISE,
    *UNITS,
    ALPHA,
    RNG,
)
STACK = Option("stack", "Read these columns as months; --x is then the year.", "Jan:Dec", values.name_pair)
CODES = (
    Option("missing", "A further spelling of 'no value', such as -99.99. May be repeated.", "TEXT", repeated=True),
    Option("not_missing", "A value that only looks like a missing one. May be repeated.", "TEXT", repeated=True),
)
LAYOUT = (
    Option("sheet", "The workbook's sheet, by name or position.", "SHEET"),
    Option("dates", "dmy, mdy or ymd, a format such as %d%b%Y, or none for numbers.", "FORMAT", values.date_spelling),
    Option("decimal", "The decimal mark.", "point|comma", values.decimal_mark),
    Option("header", "The line that holds the column names.", "LINE|none", values.header_line),
    Option("separator", "What divides the columns: a character, tab or space.", "MARK", values.separator),
    Option("encoding", "For text that is not UTF-8, UTF-16 or Windows-1252.", "NAME"),
)
READING = (*CODES, *LAYOUT)
BY = column("by", "labels", "Test each series that this column names. '--by column' tests each of --y.", repeated=True)
WIDE = (
    Option("wide", "Test each row, with x read from headers such as CT18, CT20.", parse=bool),
    Option("columns", "For --wide: the columns that hold the values.", "FIRST:LAST", values.name_pair),
)
SAMPLES = Option(
    "samples", "Test each row. This sheet has a row per sample, and the columns that options name.", "FILE"
)
SHEET = (
    Option("samples_id", "The sheet's column of sample names. By default, the one that matches the headers.", "COLUMN"),
    Option("labels", "A column of the matrix to keep beside the results. May be repeated.", "COLUMN", repeated=True),
)
SHEET_READING = tuple(
    replace(option, name=f"samples_{option.name}", help=f"As {option.flag}, for the sample sheet.")
    for option in READING
    if option.name != "dates"  # a matrix has none, so --dates is the sheet's
)
MIN_MEAN = Option("min_mean", "Leave out the rows whose mean is lower.", "NUMBER", float)
MATRIX = (
    Option(
        "library_sizes",
        "Work out each sample's size by the median of ratios. The default for counts with --samples and no --exposure.",
        choices=("ratios", "none"),
    ),
    MIN_MEAN,
    Option("row", "Give only the row with this label to the single test, with its plot and report.", "LABEL"),
)
SCREENING = (
    Option("fdr", "In place of --alpha: the share of verdicts that may be false. The default is 0.05.", "RATE", float),
    Option("pool", "Test each series by itself. By default they learn from each other.", parse=bool, negated=True),
    Option("out", "Write the table as .csv or .parquet, or a grid also as .nc.", "FILE"),
    Option("workers", "The number of processes, or -1 for every core. The default is 1.", "COUNT", int),
    Option("scheduler", "Run on the Dask cluster at this address.", "ADDRESS"),
)
WRITING = (
    Option("json", "Print the result as JSON.", parse=bool),
    Option("plot", "Write the figure as .png, .svg or .pdf.", "FILE"),
    Option("report", "Write a self-contained HTML report.", "FILE"),
)
