"""The columns of measurements in a table that has one for each group, replicate or well."""

import re
from collections.abc import Sequence

from curvetest.errors import InputError
from curvetest.files.footer import statistic_in
from curvetest.files.samples import some
from curvetest.files.spans import find_span, is_range
from curvetest.files.spelling import MISSING
from curvetest.files.table import Table, as_text
from curvetest.files.wide import holds_words


def measured_columns(table: Table, wanted: Sequence[str]) -> dict[int, str]:
    """The index of each column that `wanted` stands for, and the heading that it shares with its replicates."""
    headings = _headings(table, with_copies=len(wanted) > 1 or is_range(table, wanted[0]))
    chosen: dict[int, str] = {}
    for text in wanted:
        span, ranged = find_span(table, text), is_range(table, text)
        is_position = not ranged and len(span) == 1 and text == str(span[0] + 1) != table.headers[span[0]]
        if not is_position and not re.fullmatch(r"\d+:\d+", text):
            span += _followers(table, headings, span)
        if ranged:
            _refuse_statistics(table, span, text)
        is_stem = not ranged and len({headings[index] for index in span}) > 1  # "Control" for "Control 1", "Control 2"
        # An empty column is a spacer, or a replicate that was not made.
        filled = [index for index in span if len(span) == 1 or _is_filled(table, index)] or span[:1]
        if empty := [table.names[index] for index in span if index not in filled and table.headers[index]]:
            table.notes.append(f"Left out {some(empty)}, with no values.")
        chosen |= {index: text if is_stem else headings[index] for index in filled}
    if (after := max(chosen) + 1) < len(headings) and table.headers[after - 1] and _is_unnamed_numbers(table, after):
        table.notes.append(
            f"Column {after + 1} has numbers and no header, and is not used. "
            f"If it is a replicate, give a range such as --y {after}:{after + 1}."
        )
    return chosen


def _headings(table: Table, with_copies: bool) -> list[str]:
    """Saved as text, a merged header leaves its name over the first column only, and pandas or R then number copies."""
    headings = [header or name for header, name in zip(table.headers, table.names, strict=True)]
    bare = [index for index in range(1, len(headings)) if any(table.headers) and _is_unnamed_numbers(table, index)]
    # One unnamed column may be anything. After each of several names, they show how the table is laid out.
    if sum(bool(table.headers[index - 1]) for index in bare) > 1:
        for index in bare:
            headings[index] = headings[index - 1]
    if with_copies:
        stems = [re.sub(r"(?<=\D)\.\d+$", "", heading) for heading in headings]
        headings = [stem if stem in table.headers else own for stem, own in zip(stems, headings, strict=True)]
    return headings


def _followers(table: Table, headings: list[str], span: list[int]) -> list[int]:
    """The other columns that are replicates of the span's last, although their own header does not say so."""
    last = span[-1]
    later = range(last + 1, len(headings))
    return [index for index in later if headings[index] == headings[last] != table.headers[index]]


def _refuse_statistics(table: Table, span: list[int], text: str) -> None:
    """A mean or an SD beside the replicates must not be taken for one more."""
    kinds = {index: statistic_in(table.headers[index]) for index in span}
    if len({*kinds.values()}) > 1:
        name = next(table.names[index] for index, kind in kinds.items() if kind)
        raise InputError(
            f"--y {text} takes in {name!r}, which looks like a statistic of other columns; "
            "give a range without it, or name each column with a --y of its own"
        )


def _is_filled(table: Table, index: int) -> bool:
    cells = table.column(index)
    return bool(cells.holding(as_text(cells)).without_missing(MISSING).present.any())


def _is_unnamed_numbers(table: Table, index: int) -> bool:
    return not table.headers[index] and _is_filled(table, index) and not holds_words(table, index)
