"""A table with a series in each row, whose headers give x."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from curvetest.arrays import Floats
from curvetest.errors import InputError, RowError
from curvetest.files.limits import Marks, split_limits
from curvetest.files.numbers import read_numbers
from curvetest.files.spelling import FORMAT_ADVICE, MISSING, NUMBER_LIKE
from curvetest.files.table import Table, as_text
from curvetest.files.wide_headers import Header, header_positions, shared_prefix, split_headers
from curvetest.present.text import count_text, listing

Pattern = tuple[str, str]


@dataclass(frozen=True)
class Wide:
    """`values` has shape (series, columns). `x`, `groups` and `names` describe its columns, and `labels` its rows."""

    x: "pd.Series[Any]"
    groups: list[str]
    names: list[str]
    values: Floats
    marks: Marks | None
    labels: pd.DataFrame


def read_wide(table: Table, span: tuple[str, str] | None, grouped: bool) -> Wide:
    """The values are in the columns that `span` names, or else in those whose header is a position.

    With `grouped`, the words around the number name the column's group. Otherwise all must have the same words.
    """
    headers = split_headers(table.headers, table.conventions)
    patterns = _patterns(table, headers, span)
    if not patterns:
        raise InputError(
            f"--wide needs headers that give x, such as CT18, 0.5h, 1990 or 2020-03; see --header, {FORMAT_ADVICE}"
        )
    if len(patterns) > 1 and not grouped:
        first, second = (table.headers[indices[0]] for indices in list(patterns.values())[:2])
        raise InputError(
            f"the headers {first!r} and {second!r} are not written alike; write them with the same words and unit, "
            "choose with --columns FIRST:LAST, "
            f"{FORMAT_ADVICE}"
        )
    if grouped and len(patterns) < 2:
        raise InputError("with --wide, the headers must name the groups, as in WT_0h, WT_4h, KO_0h, KO_4h")

    indices = [index for members in patterns.values() for index in members]
    x = _positions(table, headers, patterns)
    groups = [
        name for name, members in zip(_group_names(list(patterns)), patterns.values(), strict=True) for _ in members
    ]
    others = sorted(set(range(len(table.names))) - set(indices))
    low, high = (
        f"{end:g}" if isinstance(end, float) else str(end).removesuffix(" 00:00:00") for end in (x.min(), x.max())
    )
    table.notes.append(
        f"Read x from {count_text(len(indices), 'header')}, {table.headers[indices[0]]!r} to "
        f"{table.headers[indices[-1]]!r}, as {low} to {high}"
        + f" with {count_text(x.nunique(), 'distinct value')}" * (x.nunique() < len(x))
        + (f" in groups {listing(list(map(repr, dict.fromkeys(groups))))}" if grouped else "")
        + (f"; kept {listing([repr(table.names[index]) for index in others])} as labels." if others else ".")
    )
    names = [table.names[index] for index in indices]
    return Wide(x, groups, names, *read_values(table, indices), read_row_labels(table, others))


def read_row_labels(table: Table, indices: Sequence[int]) -> pd.DataFrame:
    """These columns as they were written, or else each row's place in the file."""
    labels = {table.names[index]: as_text(table.column(index)).to_pandas() for index in indices}
    return pd.DataFrame(labels or {table.line_word: table.lines})


def without_prefix(table: Table, index: int) -> Table:
    """If a column is written as such headers are, like ZT0 and ZT4, the table with the bare numbers in it."""
    cells = table.column(index)
    cells = cells.holding(as_text(cells)).without_missing(MISSING)
    if not (prefix := shared_prefix(cells)):
        return table
    cells.note(f"Read {cells.name!r} as numbers, without the {prefix.strip()!r} in every cell.")
    bare = pc.utf8_slice_codeunits(cells.values, len(prefix))
    return replace(table, cells=lambda other: bare if other == index else table.cells(other))


def _patterns(table: Table, headers: dict[int, Header], span: tuple[str, str] | None) -> dict[Pattern, list[int]]:
    """The columns of values, by the words before and after the number in their header."""
    chosen = range(len(table.headers)) if span is None else range(table.find(span[0]), table.find(span[1]) + 1)
    patterns = defaultdict(list)
    for index in chosen:
        if header := headers.get(index):
            patterns[header.before.strip("_. "), header.after.strip("_. ")].append(index)
        elif span is not None:
            raise InputError(f"the header {table.headers[index]!r}, within --columns, does not give a value of x")
    if span is not None:
        return patterns
    kept = {
        own: indices for own, indices in patterns.items() if len(patterns) < 2 or not holds_words(table, indices[0])
    }
    # A column of numbers whose header starts as these do, such as 1h30 among 1h and 2h, is no label.
    starts = {headers[indices[0]].before for indices in kept.values()}
    for index in (index for index in chosen if index not in headers):
        start = re.match(r"(\D*)\d", table.headers[index])
        if start and start[1] in starts and not holds_words(table, index):
            raise InputError(
                f"the header {table.headers[index]!r} does not give a value of x; write it as the others are, "
                "or choose with --columns FIRST:LAST"
            )
    return kept


def holds_words(table: Table, index: int) -> bool:
    """As a label does whose header happens to have a number, such as ISO3."""
    cells = table.column(index)
    filled = cells.holding(as_text(cells)).without_missing(MISSING)
    return bool(filled.present.any()) and not filled.mostly_match(NUMBER_LIKE)


def _positions(table: Table, headers: dict[int, Header], patterns: dict[Pattern, list[int]]) -> "pd.Series[Any]":
    try:
        x = pd.Series(header_positions([[headers[index] for index in own] for own in patterns.values()], table))
    except RowError as error:
        index = [index for own in patterns.values() for index in own][error.row]
        raise InputError(f"the header of column {index + 1}: {error.problem}") from error
    before, after = next(iter(patterns))
    return x.rename("date" if x.dtype.kind in "MO" else (after or before if len(patterns) == 1 else "") or "x")


def _group_names(patterns: list[Pattern]) -> list[str]:
    """The words that not all the patterns have."""
    words = [re.findall(r"[^_. ]+", " ".join(pattern)) for pattern in patterns]
    common = set(words[0]).intersection(*words)
    return ["_".join([word for word in own if word not in common] or own) for own in words]


def read_values(table: Table, indices: Sequence[int]) -> tuple[Floats, Marks | None]:
    """Typed as one column, so that the decimal mark and the codes for missing values are judged on all the cells.

    With them come the marks of any limits.
    """
    columns = [table.column(index) for index in indices]
    is_stored = all(pa.types.is_floating(cells.values.type) for cells in columns)
    joined = pa.concat_arrays([cells.values.cast(pa.float64()) if is_stored else as_text(cells) for cells in columns])
    cells = replace(columns[0], name="the values", values=joined)
    cells, marks = (cells, None) if is_stored else split_limits(cells)
    try:
        values = read_numbers(cells if is_stored else cells.without_missing(MISSING), table.decimal_mark)
    except RowError as error:
        place, row = divmod(error.row, len(table.lines))
        with table.citing_lines():
            raise RowError(columns[place].name, row, error.problem) from error
    return values.reshape(len(indices), -1).T, None if marks is None else marks.reshape(len(indices), -1).T
