"""A screen's table or grid to a file."""

from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from curvetest.errors import InputError
from curvetest.present.saving import whole_file

# A spreadsheet runs a cell that starts with one of these as a formula, unless it is a plain number.
_FORMULA = r"^(\s*[-+=@]|[\t\r])"
_NUMBER = r"^[-+]?[\d.]+$"


def table_format(path: str, is_grid: bool) -> str:
    suffix, formats = Path(path).suffix.lower(), (".csv", ".parquet", ".nc")[: 2 + is_grid]
    if suffix not in formats:
        raise InputError(f"cannot write {path!r}: the name must end in {' or '.join(formats)}")
    return suffix


def write_table(table: pd.DataFrame, path: str) -> None:
    from pyarrow import csv, parquet

    columns = pa.Table.from_pandas(table, preserve_index=False)
    with whole_file(path) as scratch, scratch.open("wb") as stream:
        if table_format(path, is_grid=False) == ".parquet":
            parquet.write_table(columns, stream)
        else:
            names = _inert(pa.array(columns.column_names)).to_pylist()
            csv.write_csv(pa.table([_inert(column) for column in columns.columns], names), stream)


def write_grid(grid: Any, path: str) -> None:
    with whole_file(path) as scratch:
        try:
            grid.to_netcdf(scratch, engine="netcdf4")
        except (RuntimeError, PermissionError) as error:  # HDF5 reports a full disk as either
            raise OSError(f"the disk may be full, or the folder read-only ({error})") from error


def _inert(column: Any) -> Any:
    """Text that would be a formula gets the apostrophe with which a spreadsheet marks text."""
    if not (pa.types.is_string(column.type) or pa.types.is_large_string(column.type)):
        return column
    risky = pc.and_not(pc.match_substring_regex(column, _FORMULA), pc.match_substring_regex(column, _NUMBER))
    return pc.if_else(risky, pc.replace_substring_regex(column, "(?s)^(.)", r"'\1", max_replacements=1), column)
