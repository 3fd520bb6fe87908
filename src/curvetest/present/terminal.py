"""A result for the terminal. Everything goes through `Text`, so that a label is never read as markup."""

from rich.console import Console
from rich.table import Table
from rich.text import Text

from curvetest.present.figures import estimate_rows, evidence_items, part_verdicts
from curvetest.present.result import Presentable
from curvetest.present.text import POSITIONS, Places, level_text, outliers_text, printable

_MOST_ESTIMATES = 24
_WIDTH = 110


def show(result: Presentable, console: Console | None = None, places: Places = POSITIONS) -> None:
    console = console or Console()
    width = min(console.width, _WIDTH) if console.is_terminal else None
    if width is None:
        console.width = 10_000  # a pipe gets whole lines

    def paragraph(text: str, style: str = "") -> None:
        console.print(Text(printable(text), style), width=width)

    paragraph(result.headline, "bold")
    paragraph(", ".join(evidence_items(result)))
    for line in part_verdicts(result)[:_MOST_ESTIMATES]:
        paragraph(f"  {line}")
    console.print()
    paragraph(" ".join(result.summary))
    if rows := estimate_rows(result):
        table = Table(box=None, padding=(0, 0, 0, 2))
        for title in ("", "estimate", f"{level_text(result.alpha)} interval", "unit" * any(row.unit for row in rows)):
            table.add_column(title, justify="right" if title == "estimate" else "left", overflow="fold")
        for row in rows[:_MOST_ESTIMATES]:
            table.add_row(*map(Text, row))
        console.print()
        console.print(table, width=width)
        if len(rows) > _MOST_ESTIMATES:
            paragraph(f"  and {len(rows) - _MOST_ESTIMATES} more, in --json and --report")
    if result.notes:
        console.print()
        paragraph(" ".join(result.notes))
    if result.outliers:
        paragraph(outliers_text(result.outliers, places))
