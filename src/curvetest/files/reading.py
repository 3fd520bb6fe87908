"""A file of any supported kind to a table."""

import gzip
import sys
import zlib
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from curvetest.errors import InputError
from curvetest.files.conventions import Conventions
from curvetest.files.grid import Grid, sheet_grids, text_grid
from curvetest.files.layout import HeaderTest, find_layout
from curvetest.files.numbers import usual_mark
from curvetest.files.table import Table

_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_SAMPLE_CELLS = 5000


def read_table(
    source: str | Path,
    wanted: Collection[str] = (),
    conventions: Conventions | None = None,
    is_header: HeaderTest | None = None,
) -> Table:
    """Read delimited text, a workbook or Parquet, told apart by their content.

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
    content = _content(source)
    if content.startswith(_WORKBOOK_SIGNATURES):
        return _workbook(content, wanted, conventions, is_header)
    if conventions.sheet is not None:
        raise InputError("--sheet goes with a workbook, and this file is not one")
    if content.startswith(b"PAR1") and b"\0" in content[:1000]:
        return _parquet(content, conventions)
    return _table(text_grid(content, conventions), wanted, conventions, is_header)


def _content(source: str | Path) -> bytes:
    try:
        content = sys.stdin.buffer.read() if source == "-" else Path(source).read_bytes()
        return gzip.decompress(content) if content.startswith(b"\x1f\x8b") else content
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"cannot read {str(source)!r}: {getattr(error, 'strerror', None) or error}") from error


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
                table.find(column)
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


def _parquet(content: bytes, conventions: Conventions) -> Table:
    import pyarrow.parquet as pq

    try:
        file = pq.ParquetFile(pa.BufferReader(content))
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"the Parquet file cannot be read: {error}") from error
    names = file.schema_arrow.names

    def cells(index: int) -> Any:
        try:
            return file.read([names[index]]).column(0).combine_chunks()
        except (pa.ArrowException, OSError) as error:
            raise InputError(f"column {names[index]!r} of the Parquet file cannot be read: {error}") from error

    stored = (file.schema_arrow.pandas_metadata or {}).get("index_columns", [])
    row_names = tuple(place for place, name in enumerate(names) if name in stored) or (0,)
    return Table(names, cells, np.arange(1, file.metadata.num_rows + 1), conventions, "row", row_names=row_names)
