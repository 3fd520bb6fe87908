"""A workbook's sheets as rows of text cells."""

import datetime as dt
import io
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from curvetest.errors import InputError
from curvetest.files.grid import ROWS, Grid, Merge
from curvetest.files.unpacking import ZIP_SIGNATURE

WORKBOOK_SIGNATURES = (ZIP_SIGNATURE, b"\xd0\xcf\x11\xe0")


def sheet_grids(content: bytes, sheet: str | None) -> tuple[list[str], Iterator[tuple[str, Grid]]]:
    """The names of a workbook's visible sheets, and the cells of the one asked for or else of each in turn."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
    except CalamineError as error:
        raise InputError(f"the file is not a workbook that can be read: {error}") from error
    visible = [entry.name for entry in book.sheets_metadata if entry.visible == SheetVisibleEnum.Visible]

    def grids() -> Iterator[tuple[str, Grid]]:
        for name in visible if sheet is None else [_sheet_name(sheet, book.sheet_names)]:
            try:
                yield name, _grid(book, name)
            except CalamineError as error:
                raise InputError(f"sheet {name!r} cannot be read: {error}") from error

    return visible, grids()


def _grid(book: Any, name: str) -> Grid:
    from python_calamine import MergedCellsNotSupported

    try:
        sheet = book.get_sheet_by_name(name, load_merged_cells=True)
        merges = [Merge(top + 1, bottom + 1, left, right) for (top, left), (bottom, right) in sheet.merged_cell_ranges]
    except MergedCellsNotSupported:  # in OpenDocument
        sheet, merges = book.get_sheet_by_name(name, load_merged_cells=False), []
    lines: list[int] = []

    def texts() -> Iterator[list[str]]:
        for line, row in enumerate(_filled_down(sheet, merges), 1):
            if row.count("") < len(row):  # one stray cell far below leaves a million empty rows
                lines.append(line)
                yield list(map(_cell_text, row))

    rows = pa.array(texts(), ROWS)
    return Grid(rows, np.array(lines, int), merges=tuple(merges)).without_empty_rows()


def _filled_down(sheet: Any, merges: list[Merge]) -> Iterator[list[Any]]:
    """The rows from A1 on. Merged cells are not filled across, or a title would pass for the header."""
    continued = defaultdict(list)
    for merge in merges:
        for line in range(merge.top + 1, min(merge.bottom, sheet.total_height + 1) + 1):
            continued[line].append(merge.left)
    above: list[Any] = []
    margin = [""] * (sheet.start or (0, 0))[1]  # calamine leaves out the empty columns on the left
    for line, cells in enumerate(sheet.iter_rows(), 1):
        row = margin + cells
        for index in continued.get(line, ()):
            row[index : index + 1] = above[index : index + 1]
        yield (above := row)


def _sheet_name(wanted: str, names: list[str]) -> str:
    for name in names:
        if name.strip().casefold() == wanted.strip().casefold():
            return name
    if wanted.isdecimal() and 1 <= int(wanted) <= len(names):
        return names[int(wanted) - 1]
    raise InputError(f"there is no sheet {wanted!r}; the workbook has {', '.join(map(repr, names))}")


def _cell_text(value: Any) -> str:
    if isinstance(value, dt.timedelta):  # as the sheet shows it, where Python would write "1 day, 2:00:00"
        hours, rest = divmod(abs(value), dt.timedelta(hours=1))
        return f"{'-' * (value.days < 0)}{hours}{str(rest)[1:]}"
    return repr(value).removesuffix(".0") if isinstance(value, float) else str(value)
