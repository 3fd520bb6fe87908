"""Find the column names and the data among a file's titles, units and footnotes."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow.compute as pc

from curvetest.errors import InputError
from curvetest.files.conventions import Conventions
from curvetest.files.footer import end_of_data, start_of_results
from curvetest.files.grid import Grid, flags
from curvetest.files.header import HeaderTest, commented_names, find_header, header_names, wanted_keys
from curvetest.files.row_names import has_row_names
from curvetest.files.rows import is_text, value_columns
from curvetest.present.text import count_text

_HEAD_ROWS = 400
_TYPICAL_ROWS = 50


@dataclass(frozen=True)
class Layout:
    """The name of each column, "" where it has none; the data; and what was skipped, in sentences."""

    names: list[str]
    body: Grid
    notes: list[str]


def find_layout(grid: Grid, wanted: Collection[str], conventions: Conventions, is_header: HeaderTest | None) -> Layout:
    """`wanted` holds the names that the user asked for, which are the best clue to the header.

    A wide table must have a header, although it may look like data. `is_header` may know it by its cells.
    """
    if not len(grid):
        raise InputError("the file is empty")
    keys = wanted_keys(wanted)
    header, names, start, valued = _top(grid, keys, conventions, is_header)
    if (results := start_of_results(grid, start)) < len(grid):  # which may have hidden what the columns hold
        header, names, start, valued = _top(grid.part(slice(results)), keys, conventions, is_header)
    stop = end_of_data(grid.part(slice(results)), start, valued)
    if start >= stop:
        raise InputError("the file has no rows of data")

    body, notes = grid.part(slice(start, stop)), []
    if header is None:
        names = commented_names(grid, body)
    elif has_row_names(len(names), body, conventions.row_names):
        names = ["", *names][: body.widths.max()]
        notes.append(
            "Took the first column for the rows' names, as R writes them, since the header has no cell for it."
        )
    _check_widths(body, len(names))
    if any(body.lines[0] <= merge.top < merge.bottom <= body.lines[-1] for merge in grid.merges):
        notes.append("Gave the value of each merged cell to all the rows that it spans.")
    titles = start if header is None else header
    skipped = [
        ("above the table", grid.lines[:titles].tolist()),
        ("under the header, as units or formats", grid.lines[titles + 1 : start].tolist()),
        ("among the data, as comments", [line for line, _ in grid.comments if line > body.lines[0]]),
        ("below the table, as totals, results or footnotes", grid.lines[stop:].tolist()),
    ]
    return Layout(names, body, [f"Skipped {_lines_text(lines)} {where}." for where, lines in skipped if lines] + notes)


def _top(
    grid: Grid, keys: set[str], conventions: Conventions, is_header: HeaderTest | None
) -> tuple[int | None, list[str], int, list[int]]:
    """The header's index and its names, the index of the first row of data, and the columns that hold values."""
    head = grid.texts(slice(_HEAD_ROWS))
    valued = value_columns(head[len(head) // 2 :][-_TYPICAL_ROWS:])
    if conventions.header is None:
        header = find_header(head, valued, keys, conventions.wide, is_header)
    else:
        header = _row_at(grid, conventions.header)
    names, start = ([], 0) if header is None else header_names(grid, header, valued, keys)
    while start < len(head) and is_text(head[start], valued):
        start += 1
    return header, names, start, valued


def _row_at(grid: Grid, line: int) -> int | None:
    if line == 0:
        return None
    if line not in grid.lines:
        raise InputError(f"--header {line}: that line is empty, a comment or beyond the end of the file")
    return int(np.searchsorted(grid.lines, line))


def _check_widths(body: Grid, width: int) -> None:
    """A stray separator, or a gap in text that only spaces divide, would shift cells into the wrong columns."""
    widths = body.widths
    if body.separator == " ":
        wrong, advice = (
            widths != width,
            "write NA in a gap, and put quotation marks around a cell with spaces or save with tabs",
        )
    else:
        wrong, advice = np.zeros(len(body), bool), f"put quotation marks around a cell that holds {body.separator!r}"
        for index in range(width, widths.max()):
            wrong |= flags(pc.not_equal(body.cells(index), ""))
    if wrong.any():
        row = wrong.argmax()
        raise InputError(
            f"line {body.lines[row]} has {count_text(widths[row], 'cell')}, but the table has "
            f"{count_text(width, 'column')}; {advice}, or name the --separator or the --header line"
        )


def _lines_text(lines: Sequence[int]) -> str:
    if len(lines) == 1:
        return f"line {lines[0]}"
    return f"{len(lines):,} lines ({', '.join(map(str, lines[:5]))}{', ...' if len(lines) > 5 else ''})"
