"""The findings on many series, and their summary for the terminal."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import pandas as pd
from numpy.typing import NDArray
from rich.console import Console
from rich.table import Table
from rich.text import Text

from curvetest.present.result import Verdict
from curvetest.present.text import level_text, number, position_text, printable

_MOST_LISTED, _MOST_LABELS = 10, 3
# A weaker claim has a smaller q on the same data, so q alone would list the mildest effects first.
_WEAKNESS = {"net increase": 1, "net decrease": 1, "inconclusive": 2}
_TOGETHER = (("amplitude_ratio", "phase_shift"), ("step", "slope_change", "at"))


@dataclass(frozen=True)
class Overview:
    """A screen's table, with the `labels` of its rows and the unit of each estimate.

    When the rows are the cells of a map, `axes` holds the two coordinates; the second changes fastest.
    """

    table: pd.DataFrame
    labels: pd.DataFrame
    question: str
    fdr: float
    units: Mapping[str, str]
    axes: Mapping[str, NDArray[Any]] = field(default_factory=dict)

    @property
    def headline(self) -> str:
        question = self.question.replace("_", " ").capitalize()
        return f"{question} of {len(self.table):,} series, at a false discovery rate of {100 * self.fdr:.4g}%"

    @property
    def outcomes(self) -> "pd.Series[Any]":
        """Each series' verdict, or else its status."""
        return self.table["verdict"].fillna(self.table["status"])

    @property
    def counts(self) -> dict[str, int]:
        """Of the outcomes that occur: claims, then "inconclusive", then statuses."""
        counts = self.outcomes.value_counts()
        verdicts = sorted(map(str, Verdict), key=lambda verdict: verdict == Verdict.INCONCLUSIVE)
        return {name: int(counts[name]) for name in [*verdicts, *counts.index] if name in counts}

    @property
    def claimed(self) -> "pd.Series[bool]":
        return self.table["q"] <= self.fdr

    @property
    def measures(self) -> tuple[str, ...]:
        """Those of two cycles or of a change, or the first estimate that was not simply given, or else the evidence."""
        for names in _TOGETHER:
            if all(name in self.units for name in names):
                return names
        estimated = (name for name in self.units if (self.table[f"{name}_low"] < self.table[f"{name}_high"]).any())
        return (next(estimated, next(iter(self.units), "log10_bayes_factor")),)

    @property
    def measure(self) -> str:
        """The one that is drawn."""
        return self.measures[0]

    def title(self, measure: str) -> str:
        unit = self.units.get(measure)
        return measure.replace("_", " ") + (f" ({unit})" if unit else "")

    def joined(self) -> pd.DataFrame:
        """The labels beside the table, with no name used twice."""
        labels = self.labels.rename(columns=lambda name: f"{name} (label)" if name in self.table else name)
        return pd.concat([labels, self.table], axis=1)


def show_overview(overview: Overview, saved: bool) -> None:
    """Everything goes through `Text`, so that a label is never read as markup."""
    console = Console()
    if not console.is_terminal:
        console.width = 10_000  # a pipe gets whole lines
    console.print(Text(overview.headline, "bold"))
    counts, table = Table(box=None, show_header=False, padding=(0, 0, 0, 2)), overview.table
    counts.add_column(justify="right")
    for outcome, count in overview.counts.items():
        reasons = table["reason"][table["status"] == outcome].mode()
        counts.add_row(f"{count:,}", outcome, *(Text(printable(f"not tested: {text}")) for text in reasons[:1]))
    console.print(counts, "", _strongest(overview), sep="\n")
    if not saved:
        console.print("\n--out FILE.csv writes every series with all its estimates.", highlight=False)


def _strongest(overview: Overview) -> Table:
    measures, labels = overview.measures, overview.labels.iloc[:, :_MOST_LABELS]
    has_interval = overview.measure in overview.units
    titles = [*labels.columns, "verdict", "q"]
    for measure in measures:
        titles += [overview.title(measure), *[f"{level_text(overview.fdr)} interval"] * has_interval]
    listed = Table(box=None, padding=(0, 0, 0, 2))
    for title in titles:
        listed.add_column(Text(printable(str(title))), overflow="fold")
    tested = overview.table.dropna(subset="q")
    tested = tested.assign(weakness=tested["verdict"].map(_WEAKNESS).fillna(0))
    if "probability" in tested:
        tested = tested.assign(doubt=1 - tested["probability"])
    ranking = [name for name in ("weakness", "q", "doubt", "pvalue") if name in tested]
    for place, row in tested.sort_values(ranking).head(_MOST_LISTED).iterrows():
        names = ["" if pd.isna(name := part[place]) else str(name) for _, part in labels.items()]  # type: ignore[call-overload]
        q = "< 1e-12" if row["q"] < 1e-12 else f"{row['q']:.2g}"
        cells = [*names, row["verdict"], q]
        for measure in measures:
            numbers = [row[measure + end] for end in ("", "_low", "_high")[: 1 + 2 * has_interval]]
            text = position_text if measure == "at" else partial(number, resolution=max(numbers) - min(numbers))
            value, *ends = map(text, numbers)
            cells += [value, *[" to ".join(ends)] * has_interval]
        listed.add_row(*(Text(printable(cell)) for cell in cells))
    return listed
