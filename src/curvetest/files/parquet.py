"""A Parquet file as a table, whose columns are decoded when they are asked for."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from curvetest.errors import InputError
from curvetest.files.conventions import Conventions
from curvetest.files.table import Table
from curvetest.files.unpacking import check_size

_CELL_BYTES = 8
_ADVICE = "save only the rows and columns that are needed"


def is_parquet(content: bytes) -> bool:
    return content.startswith(b"PAR1") and b"\0" in content[:1000]


def parquet_table(content: bytes, columns_used: int, conventions: Conventions) -> Table:
    """`columns_used` is how many columns will be asked for at least, or 0 for all."""
    import pyarrow.parquet as pq

    with _reading("the Parquet file"):
        file = pq.ParquetFile(pa.BufferReader(content))
    stored, rows = file.schema_arrow.names, file.metadata.num_rows
    check_size(_CELL_BYTES * rows * (columns_used or len(stored)), _ADVICE)
    described = file.schema_arrow.pandas_metadata or {}
    kinds = {column.get("field_name"): column["numpy_type"] for column in described.get("columns", [])}
    index = described.get("index_columns", [])
    # An index that is a range has no column: pandas stores only its ends.
    ranges = [part for part in index if isinstance(part, dict) and part["name"] not in (None, *stored)]
    ranges = [part for part in ranges if len(range(part["start"], part["stop"], part["step"])) == rows]
    names = [*stored, *(str(part["name"]) for part in ranges)]
    sizes: dict[int, int] = {}

    def cells(place: int) -> Any:
        if place >= len(stored):
            return pa.array(np.arange(*(ranges[place - len(stored)][key] for key in ("start", "stop", "step"))))
        check_size(sum(sizes.values()) + _CELL_BYTES * rows * (place not in sizes), _ADVICE)
        with _reading(f"column {names[place]!r} of the Parquet file"):
            column = file.read([names[place]], use_threads=False)
            sizes[place] = column.nbytes
            values = column.column(0).combine_chunks()
        if period := re.fullmatch(r"period\[(.+)\]", kinds.get(names[place], "")):
            # Arrow knows the type only once pandas has registered it, so the stored counts are read.
            counts = getattr(values, "storage", values).fill_null(pd.NaT.value).to_numpy()
            return pa.array(pd.PeriodIndex.from_ordinals(counts, freq=period[1]).to_timestamp())
        return values

    row_names = tuple(place for place, name in enumerate(names) if name in index or place >= len(stored)) or (0,)
    return Table(names, cells, np.arange(1, rows + 1), conventions, "row", row_names=row_names)


@contextmanager
def _reading(what: str) -> Iterator[None]:
    try:
        yield
    except MemoryError:  # Arrow's is an ArrowException too, but no fault of the file
        raise
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{what} cannot be read: {error}") from error
