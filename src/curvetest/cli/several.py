"""Options that name several columns for one purpose: --x for the parts of a date, --y for groups or replicates."""

from collections.abc import Collection, Iterable
from typing import Any

import numpy as np
import pyarrow as pa

from curvetest.cli.arguments import Columns
from curvetest.cli.options import BY, GROUP, SUBJECT, Option, X, Y
from curvetest.cli.request import Request
from curvetest.errors import InputError
from curvetest.files.date_parts import join_date
from curvetest.files.gather import gather
from curvetest.files.replicates import measured_columns
from curvetest.files.samples import some
from curvetest.files.spelling import name_key
from curvetest.files.table import Table

# Not in the file: an option such as --by names it to mean the column that each measurement stands in.
EACH_COLUMN = "column"
_SHAREABLE = ("trials", "exposure")


def with_one_x(table: Table, columns: Columns) -> tuple[Table, Columns]:
    if len(columns.get(X, ())) < 2:
        return table, columns
    table = join_date(table, [table.find(name) for name in columns[X]])
    return table, columns | {X: (table.names[-1],)}


def with_one_y(request: Request, table: Table, columns: Columns) -> tuple[Table, Columns]:
    """If --y stands for several columns, a long table with a row for each of their cells."""
    if Y not in columns:
        return table, columns
    measured = measured_columns(table, columns[Y])
    paired = _paired(table, columns, len(measured))
    if len(measured) == 1:
        return table, columns | {Y: (table.names[next(iter(measured))],)}

    # From here a column is its index in the file, or None for EACH_COLUMN.
    others = {
        option: [_find(table, name) for name in names]
        for option, names in columns.items()
        if option != Y and option not in paired
    }
    if _are_groups(request, others):
        others[GROUP] = [None]
    _check(table, measured, others)
    table.notes.append(_reading(table, measured, others))

    kept = sorted({index for indices in others.values() for index in indices if index is not None})
    taken = [table.names[index] for index in kept]
    headings = list(measured.values())
    new: dict[Option, tuple[str, Any]] = {
        Y: (_unused(headings[0] if len(set(headings)) == 1 else "value", taken), list(measured)),
        GROUP: (_unused(EACH_COLUMN, taken), _each_row(table, headings)),
        # Replicates share a heading, but each is a subject of its own.
        SUBJECT: (_unused("replicate", taken), _each_row(table, (table.names[index] for index in measured))),
    } | {option: (_unused(option.name, taken), indices) for option, indices in paired.items()}
    columns = {option: (new[option][0],) for option in (Y, *paired)}
    for option, indices in others.items():
        each = new[SUBJECT if option == SUBJECT else GROUP][0]
        columns[option] = tuple(each if index is None else table.names[index] for index in indices)
    return gather(table, len(measured), list(new.values()), kept), columns


def _find(table: Table, name: str) -> int | None:
    return None if name == EACH_COLUMN and name not in map(name_key, table.headers) else table.find(name)


def _paired(table: Table, columns: Columns, count: int) -> dict[Option, list[int]]:
    """The errors, trials and the like that have a column for each column of measurements."""
    paired = {}
    for option, names in columns.items():
        if not option.several or option in (X, Y) or (len(names) == 1 and (count == 1 or option.name in _SHAREABLE)):
            continue
        if len(names) != count:
            raise InputError(
                f"{option.flag} needs one column for each column of --y, in the same order: {count}, not {len(names)}"
            )
        paired[option] = [table.find(name) for name in names]
    return paired


def _are_groups(request: Request, others: dict[Option, list[int | None]]) -> bool:
    """The columns are the groups if the question compares some, and nothing else was named to tell them apart."""
    if request.question.name == "change" and request.get("reference") is None:
        return False
    is_told = GROUP in others or request.get("covariate") is not None or None in others.get(BY, [])
    return GROUP in request.question.options and not is_told


def _check(table: Table, measured: dict[int, str], others: dict[Option, list[int | None]]) -> None:
    for option, indices in others.items():
        if both := [table.names[index] for index in measured if index in indices]:
            raise InputError(f"column {both[0]!r} cannot be both --y and {option.flag}")
    if None in others.get(GROUP, []) and len(others[GROUP]) == len(set(measured.values())) == 1:
        raise InputError(
            f"the columns of --y are all {next(iter(measured.values()))!r}, so there is only one group; "
            "give a --y for each group, or name the --group column"
        )
    if None in others.get(GROUP, []) and None in others.get(BY, []):
        raise InputError(f"--by {EACH_COLUMN} would leave each series one group; name another --group")
    axis = others[X][0]
    if axis is None:
        raise InputError(f"--x {EACH_COLUMN}: to read x from the headers, give --wide")
    if table.headers[axis] and table.headers[: max(measured)].count(table.headers[axis]) > 1:
        raise InputError(
            f"several columns are named {table.headers[axis]!r}, so the columns of --y may not share one x; "
            "put the tables one below the other, with a column for the group"
        )


def _reading(table: Table, measured: dict[int, str], others: dict[Option, list[int | None]]) -> str:
    """What the columns were taken for, in a sentence."""
    headings = some(list(dict.fromkeys(measured.values())))
    opening = f"Read {len(measured)} columns, {headings}, as"
    if None in others.get(GROUP, []) or None in others.get(BY, []):
        reading = f"{opening} a {'group' if None in others.get(GROUP, []) else 'series'} for each name."
    else:
        reading = f"{opening} {'subjects' if None in others.get(SUBJECT, []) else 'replicates'}."
    has_replicates = reading.endswith("replicates.") or len(set(measured.values())) < len(measured)
    if has_replicates and SUBJECT not in others:
        reading += f" If each column follows one well or animal along x, add --subject {EACH_COLUMN}."
    return reading


def _each_row(table: Table, labels: Iterable[str]) -> Any:
    own = pa.array(labels, pa.large_string())
    return own.take(np.tile(np.arange(len(own)), len(table.lines)))


def _unused(name: str, taken: Collection[str]) -> str:
    return f"{name} (--y)" if name in taken else name
