"""Cells such as "<0.25" and ">200", which hold a limit and the side of it on which the value lies."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from curvetest.files.cells import Cells
from curvetest.files.spelling import MISSING
from curvetest.files.table import Table, as_text
from curvetest.present.text import count_text

_SIDES = {"<": ("[<≤]", "below"), ">": ("[>≥]", "above")}
_BEFORE_NUMBER = r"=?\s*([-+−]?[.,]?\d.*)"


Marks = NDArray[np.str_]


def without_limits(table: Table, index: int) -> tuple[Table, Marks | None]:
    """The table with plain numbers in this column, and its marks."""
    cells = table.column(index)
    if pa.types.is_floating(cells.values.type) or pa.types.is_integer(cells.values.type):
        return table, None
    cells, marks = split_limits(cells.holding(as_text(cells)))
    plain = replace(table, cells=lambda place: cells.values if place == index else table.cells(place))
    return table if marks is None else plain, marks


def split_limits(cells: Cells) -> tuple[Cells, Marks | None]:
    """Text without the signs, and each cell's "<", ">" or "", if any is a limit."""
    if not pc.any(pc.match_substring_regex(cells.values, "^[<≤>≥]")).as_py():
        return cells, None
    cells, marks = cells.without_missing(MISSING), np.full(len(cells.values), "")
    for mark, (pattern, side) in _SIDES.items():
        if (limits := cells.match(pattern + _BEFORE_NUMBER)).any():
            marks[limits], example = mark, cells.values[int(limits.argmax())].as_py()
            cells.note(
                f"Read {count_text(int(limits.sum()), 'cell')} of {cells.name!r}, such as {example!r}, as limits "
                f"that the value lies {side}."
            )
            cells = cells.holding(pc.replace_substring_regex(cells.values, f"^{pattern}{_BEFORE_NUMBER}", r"\1"))
    return cells, marks if (marks != "").any() else None
