"""Columns that stand side by side, as one long column."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np
import pyarrow as pa

from curvetest.errors import RowError
from curvetest.files.table import Table, as_text


@dataclass(frozen=True)
class Gathered(Table):
    """Each row of the file has become several. `sources` names the file's columns behind each gathered one."""

    sources: Mapping[int, list[str]] = field(default_factory=dict)

    def source(self, index: int, row: int) -> str:
        """The file's column that this cell came from."""
        names = self.sources.get(index, [self.names[index]])
        return names[row % len(names)]

    @contextmanager
    def citing_lines(self) -> Iterator[None]:
        with super().citing_lines():
            try:
                yield
            except RowError as error:
                if error.column not in self.names:
                    raise
                raise RowError(
                    self.source(self.names.index(error.column), error.row), error.row, error.problem
                ) from error


def gather(table: Table, count: int, new: Sequence[tuple[str, Any]], kept: Sequence[int]) -> Gathered:
    """A table with `count` rows for each of the old, row after row. Its columns are the `new` and then the `kept`.

    A new column has a name, and either the indices of `count` columns to gather or an Arrow array of its own.
    """
    rows = np.repeat(np.arange(len(table.lines)), count)

    def cells(index: int) -> Any:
        if index >= len(new):
            return table.cells(kept[index - len(new)]).take(rows)
        if isinstance(content := new[index][1], pa.Array):
            return content
        columns = [table.column(source) for source in content]
        is_stored = all(pa.types.is_floating(column.values.type) for column in columns)
        joined = pa.concat_arrays([own.values.cast(pa.float64()) if is_stored else as_text(own) for own in columns])
        return joined.take(np.arange(len(rows)).reshape(count, -1).T.ravel())

    sources = {
        index: [table.names[source] for source in content]
        for index, (_, content) in enumerate(new)
        if not isinstance(content, pa.Array)
    }
    headers = [*(name for name, _ in new), *(table.names[index] for index in kept)]
    changed: dict[str, Any] = {"headers": headers, "cells": cells, "lines": table.lines[rows], "sources": sources}
    return Gathered(**{part.name: getattr(table, part.name) for part in fields(Table)} | changed)
