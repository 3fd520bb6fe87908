"""Stored counts as the Markdown tables of the reproduction page."""

import math
import re
import statistics
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from benchmarks.reproduce.quoted import QUOTED, QUOTED_B01, QUOTED_RUNS
from benchmarks.reproduce.studies import SIZES, STUDIES, TABLE_M0

Counts = dict[str, dict[str, dict[str, dict[str, int]]]]  # by study, method, case and outcome
Rule = Callable[[str, str], bool]  # whether an outcome counts, given the truth

_ALLOWANCE = 4  # points, on top of two standard errors
_ABSENT = "–"


def _claimed_when(claims: Sequence[str], truth_begins: str) -> Rule:
    return lambda outcome, truth: (outcome in claims) == truth.startswith(truth_begins)


def _says(*claims: str) -> Rule:
    return lambda outcome, _: outcome in claims


_DIFFERENT = _claimed_when(["different"], "different")
_NOT_PROPORTIONAL = _claimed_when(["not proportional"], "not proportional")
_INCREASING = _claimed_when(["increasing"], "increasing")
_RISING = _claimed_when(["increasing", "net increase"], "increasing")
_NOT_MONOTONE = _claimed_when(["not monotone"], "not monotone")
_PERIODIC = _claimed_when(["periodic"], "periodic")


@dataclass(frozen=True)
class Measured:
    """A column of measured percentages. `against` names the quoted column that it reproduces."""

    heading: str
    method: str
    rule: Rule
    against: str | None = None


@dataclass(frozen=True)
class Table:
    """A column that is plain text is quoted."""

    study: str
    columns: Sequence[str | Measured]
    averaged: bool = False


def _both(name: str, method: str, rule: Rule) -> tuple[str, Measured]:
    return name, Measured(f"{name} here", method, rule, name)


def _default(rule: Rule, heading: str = "Default") -> Measured:
    return Measured(heading, "default", rule)


TABLES = {
    "table-1": Table(
        "table-1",
        [
            "K_N",
            *_both("T¹_CM", "cm1", _DIFFERENT),
            *_both("T²_CM", "cm2", _DIFFERENT),
            *_both("GP", "gp", _DIFFERENT),
            _default(_DIFFERENT),
        ],
        averaged=True,
    ),
    "table-2": Table("table-2", ["BARS", *_both("GP", "gp", _DIFFERENT), _default(_DIFFERENT)]),
    "table-3": Table(
        "table-3",
        [*_both("ZPH", "zph", _NOT_PROPORTIONAL), *_both("GP", "gp", _NOT_PROPORTIONAL), _default(_NOT_PROPORTIONAL)],
    ),
    "table-4": Table(
        "table-4",
        [
            *_both("S1", "salomond", _NOT_MONOTONE),
            *("S2", "G", "M", "U", "B", "A"),
            *_both("GP", "gp", _INCREASING),
            _default(_INCREASING),
        ],
        averaged=True,
    ),
    "table-4-verdicts": Table(
        "table-4", [_default(_says(verdict), verdict) for verdict in ("increasing", "net increase", "not monotone")]
    ),
    "table-5": Table(
        "table-5", [*_both("KS", "kendall", _INCREASING), *_both("GP", "gp", _INCREASING), _default(_RISING)]
    ),
    "table-6": Table(
        "table-6", [*_both("Fisher", "fisher", _PERIODIC), *_both("GP", "gp", _PERIODIC), _default(_PERIODIC)]
    ),
    "slides-1": Table(
        "slides-1",
        [
            *("S_n", "T_B", "Salomond"),
            Measured(f"Here, M0 = {TABLE_M0}", "salomond", _says("not monotone"), "Salomond"),
            Measured("Here, default M0", "salomond-default-m0", _says("not monotone")),
            _default(_says("not monotone", "increasing", "net increase")),
        ],
    ),
}


def rewritten(page: str, counts: Counts) -> str:
    """The page with what lies between each `<!-- name -->` and `<!-- end -->` made anew."""

    def fill(found: re.Match[str]) -> str:
        rows = _b01_rows(counts) if found[1] == "slides-2" else _rows(TABLES[found[1]], counts)
        rule = ["---", *["--:"] * (len(rows[0]) - 1)]
        lines = [f"| {' | '.join(row)} |" for row in (rows[0], rule, *rows[1:])]
        return "\n".join([f"<!-- {found[1]} -->", "", *lines, "", "<!-- end -->"])

    return re.sub(r"<!-- ([\w-]+) -->.*?<!-- end -->", fill, page, flags=re.DOTALL)


def mark(measured: float, runs: int, quoted: float, quoted_runs: int) -> str:
    """An arrow when two percentages differ by more than sampling error and the allowance."""
    error = 2 * math.sqrt(measured * (100 - measured) / runs + quoted * (100 - quoted) / quoted_runs)
    return "" if abs(measured - quoted) <= error + _ALLOWANCE else " ↑" if measured > quoted else " ↓"


def _rows(table: Table, counts: Counts) -> list[list[str]]:
    columns = [["Case", *STUDIES[table.study].cases, *["Mean"] * table.averaged, "Runs"]]
    for column in table.columns:
        columns.append(_quoted(table, column) if isinstance(column, str) else _measured(table, column, counts))
    return [list(row) for row in zip(*columns, strict=True)]


def _quoted(table: Table, name: str) -> list[str]:
    values = QUOTED[table.study][name]
    mean = [f"*{statistics.mean(values):.1f}*"] if table.averaged else []
    return [f"*{name}*", *(_ABSENT if value is None else f"*{value:g}*" for value in values), *mean, "*quoted*"]


def _measured(table: Table, column: Measured, counts: Counts) -> list[str]:
    cases = STUDIES[table.study].cases
    tallies = counts.get(table.study, {}).get(column.method)
    if tallies is None:
        return [column.heading, *[_ABSENT] * (len(cases) + table.averaged), "0"]
    runs = _runs(tallies)
    shares = [
        100 * sum(count for outcome, count in tallies[name].items() if column.rule(outcome, case.truth)) / runs
        for name, case in cases.items()
    ]
    targets = QUOTED[table.study][column.against] if column.against else [None] * len(cases)
    cells = [
        f"{round(share, 1):g}" + ("" if target is None else mark(share, runs, target, QUOTED_RUNS[table.study]))
        for share, target in zip(shares, targets, strict=True)
    ]
    return [column.heading, *cells, *[f"{statistics.mean(shares):.1f}"] * table.averaged, str(runs)]


def _b01_rows(counts: Counts) -> list[list[str]]:
    tallies = counts.get("slides-2", {}).get("salomond")

    def median(case: str) -> str:
        if tallies is None:
            return _ABSENT
        exponent = statistics.median(map(float, Counter(tallies[case]).elements()))
        return f"{10**exponent:.2g}" if exponent > -3 else f"1e{exponent:.0f}"

    rows = [["Case", *(heading for n in SIZES for heading in (f"*n = {n}*", "here"))]]
    for name, quoted in QUOTED_B01.items():
        pairs = ((f"*{value:.2f}*", median(f"{name}-{n}")) for n, value in zip(SIZES, quoted, strict=True))
        rows.append([name, *(cell for pair in pairs for cell in pair)])
    return [*rows, ["Runs", *["*quoted*", str(_runs(tallies) if tallies else 0)] * len(SIZES)]]


def _runs(tallies: Mapping[str, Mapping[str, int]]) -> int:
    return sum(next(iter(tallies.values())).values())
