"""Find the column names and the data among a file's titles, units and footnotes."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from curvetest.errors import InputError
from curvetest.files.conventions import Conventions
from curvetest.files.grid import Grid, flags, split
from curvetest.files.spelling import is_value, is_word, name_key
from curvetest.present.text import count_text

_HEAD_ROWS = 400
_TYPICAL_ROWS = 50
_FOOT_ROWS = 20
_SUMMARY = re.compile(r"((grand )?totals?|sum|mean|average|median)\W*", re.IGNORECASE)

HeaderTest = Callable[[Sequence[str]], bool]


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
    head = grid.texts(slice(_HEAD_ROWS))
    valued = _value_columns(head[len(head) // 2 :][-_TYPICAL_ROWS:])
    if conventions.header is None:
        header = _find_header(head, valued, wanted, conventions.wide, is_header)
    else:
        header = _row_at(grid, conventions.header)
    start = 0 if header is None else header + 1
    while start < len(head) and _is_text(head[start], valued):
        start += 1
    stop = _end_of_data(grid, start, valued)
    if start >= stop:
        raise InputError("the file has no rows of data")

    body = grid.part(slice(start, stop))
    if header is None:
        names = _commented_names(grid, body)
    else:
        names = _with_row_names(grid.texts(slice(header, start))[0], body, conventions)
    _check_widths(body, len(names))
    titles = start if header is None else header
    skipped = [
        ("above the table", grid.lines[:titles].tolist()),
        ("under the header, as units or formats", grid.lines[titles + 1 : start].tolist()),
        ("among the data, as comments", [line for line, _ in grid.comments if line > body.lines[0]]),
        ("below the table, as totals or footnotes", grid.lines[stop:].tolist()),
    ]
    return Layout(names, body, [f"Skipped {_lines_text(lines)} {where}." for where, lines in skipped if lines])


def _value_columns(rows: list[list[str]]) -> list[int]:
    """The columns that hold more numbers and dates than words."""
    balance = np.zeros(max(map(len, rows)))
    for row in rows:
        balance[: len(row)] += [is_value(cell) - is_word(cell) for cell in row]
    return np.flatnonzero(balance > 0).tolist()


def _pick(row: list[str], columns: list[int]) -> list[str]:
    return [row[index] if index < len(row) else "" for index in columns]


def _is_text(row: list[str], valued: list[int]) -> bool:
    """Whether a row has words, or is a rule, where the data have values."""
    cells = _pick(row, valued)
    is_rule = all(re.fullmatch(r"[-=_:+ ]*", cell) for cell in row)
    return is_rule or (any(map(is_word, cells)) and not any(map(is_value, cells)))


def _find_header(
    head: list[list[str]], valued: list[int], wanted: Collection[str], headed: bool, is_header: HeaderTest | None
) -> int | None:
    def is_data(row: list[str]) -> bool:
        cells = _pick(row, valued)
        return not any(map(is_word, cells)) and 2 * sum(map(is_value, cells)) > len(cells)

    first_data = next((index for index, row in enumerate(head) if is_data(row)), len(head) - 1)
    if is_header and (known := [index for index, row in enumerate(head[: first_data + 1]) if is_header(row)]):
        return known[0]
    keys = {name_key(name) for name in wanted if not name.isdecimal()}
    width = np.median([sum(map(bool, row)) for row in head[first_data:]])
    ranked = []
    for index, row in enumerate(head[: first_data + 1]):
        hits, filled = len(keys & set(map(name_key, row))), sum(map(bool, row))
        cells = _pick(row, valued)
        wordy = sum(map(is_word, cells)) > sum(map(is_value, cells)) or not valued
        if hits or (wordy and 2 * filled > width):
            ranked.append((hits, min(filled, len(head[first_data])), -index))
    return -max(ranked)[2] if ranked else first_data if headed else None


def _row_at(grid: Grid, line: int) -> int | None:
    if line == 0:
        return None
    if line not in grid.lines:
        raise InputError(f"--header {line}: that line is empty, a comment or beyond the end of the file")
    return int(np.searchsorted(grid.lines, line))


def _end_of_data(grid: Grid, start: int, valued: list[int]) -> int:
    stop = len(grid)
    for row in reversed(grid.texts(slice(max(start, stop - _FOOT_ROWS), stop))):
        index, label = next((index, cell) for index, cell in enumerate(row) if cell)
        is_total = _SUMMARY.fullmatch(label) and flags(pc.equal(grid.cells(index)[start:], label)).sum() == 1
        is_footnote = not is_value(label) and sum(map(bool, row)) == 1 and len(valued) > 1
        if not (is_total or is_footnote or _is_text(row, valued)):
            break
        stop -= 1
    return stop


def _commented_names(grid: Grid, body: Grid) -> list[str]:
    """Names from the comment just above the data, as NumPy's savetxt writes them, or else none."""
    width = int(np.bincount(body.widths).argmax() if grid.separator == " " else body.widths.max())
    above = [text.lstrip("# \t") for line, text in grid.comments if line < body.lines[0]]
    if above and above[-1].count('"') % 2 == 0:
        names = split(pa.array(above[-1:]), body.lines[:1], grid.separator).texts(slice(1))[0]
        if len(names) == width:
            return names
    return [""] * width


def _with_row_names(names: list[str], body: Grid, conventions: Conventions) -> list[str]:
    """R's write.table numbers or names the rows in a first column, for which the header has no cell."""
    # Among commas, the cell too many could be half of a decimal number.
    if body.separator in (" ", "\t") and (body.widths == len(names) + 1).all():
        first = body.cells(0)
        is_numbered = first.equals(pa.array(np.arange(1, len(body) + 1)).cast(first.type))
        is_named = len(first.unique()) == len(first) and flags(pc.not_equal(body.cells(len(names)), "")).any()
        if is_numbered or (conventions.row_names and is_named):
            return ["", *names]
    return names


def _check_widths(body: Grid, width: int) -> None:
    """A stray separator, or a gap in text that only spaces divide, would shift cells into the wrong columns."""
    widths = body.widths
    if body.separator == " ":
        wrong, advice = widths != width, "write NA in a gap, and put quotation marks around a cell with spaces"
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
