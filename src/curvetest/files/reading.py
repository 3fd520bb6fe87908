"""A file of any supported kind to a table."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from curvetest.errors import InputError
from curvetest.files.conventions import Conventions
from curvetest.files.grid import Grid, text_grid
from curvetest.files.header import HeaderTest
from curvetest.files.layout import find_layout
from curvetest.files.netcdf import NETCDF_SIGNATURES
from curvetest.files.numbers import usual_mark
from curvetest.files.parquet import is_parquet, parquet_table
from curvetest.files.spans import find_span
from curvetest.files.statistical import statistical_table
from curvetest.files.table import Table
from curvetest.files.unpacking import read_content
from curvetest.files.workbook import WORKBOOK_SIGNATURES, sheet_grids

_SAMPLE_CELLS = 5000


def read_table(
    source: str | Path,
    wanted: Collection[str] = (),
    conventions: Conventions | None = None,
    is_header: HeaderTest | None = None,
) -> Table:
    """Read delimited text, a workbook, Parquet, or a file of Stata, SPSS or SAS, told apart by their content.

    Parameters
    ----------
    source
        A path, or "-" for standard input.
    wanted
        The columns that will be asked for. They help to find the header, and the sheet.
    conventions
        What the user said about the file.
    is_header
        Knows the header by its cells, when the columns' names are not known for sure.
    """
    conventions = conventions or Conventions()
    content = read_content(source)
    if content.startswith(WORKBOOK_SIGNATURES):
        return _workbook(content, wanted, conventions, is_header)
    if conventions.sheet is not None:
        raise InputError("--sheet goes with a workbook, and this file is not one")
    if content.startswith(NETCDF_SIGNATURES):
        raise InputError("NetCDF is read only as the main file, unpacked and not through a pipe")
    if is_parquet(content):
        return parquet_table(content, len(wanted), conventions)
    table = statistical_table(content, conventions)
    return table or _table(text_grid(content, conventions), wanted, conventions, is_header)


def _table(grid: Grid, wanted: Collection[str], conventions: Conventions, is_header: HeaderTest | None) -> Table:
    layout = find_layout(grid, wanted, conventions, is_header)
    body = layout.body
    step = len(body) * len(layout.names) // _SAMPLE_CELLS + 1
    mark = usual_mark([cell for row in body.texts(slice(0, None, step)) for cell in row], grid.separator)
    return Table(layout.names, body.cells, body.lines, conventions, decimal_mark=mark, notes=layout.notes)


def _workbook(content: bytes, wanted: Collection[str], conventions: Conventions, is_header: HeaderTest | None) -> Table:
    """The first sheet that has the columns."""
    names, grids = sheet_grids(content, conventions.sheet)
    problems = []
    for name, grid in grids:
        try:
            table = _table(grid, wanted, conventions, is_header)
            for column in wanted:
                find_span(table, column)
            if is_header and conventions.sheet is None and len(names) > 1 and not is_header(table.headers):
                raise InputError("its headers are not the samples' names, so choose with --sheet")
        except InputError as error:
            problems.append(f"sheet {name!r}: {error}")
            continue
        if conventions.sheet is None and len(names) > 1:
            others = ", ".join(repr(other) for other in names if other != name)
            table.notes.insert(0, f"Read sheet {name!r}; --sheet picks another of {others}.")
        return replace(table, line_word="row")
    raise InputError("; ".join(problems[:3]) or "the workbook has no visible sheet")
