"""Where the data end, and totals, results or footnotes begin."""

import re

import numpy as np
import pyarrow.compute as pc

from curvetest.files.grid import Grid, flags
from curvetest.files.rows import Row, is_data, is_text, pick, value_columns
from curvetest.files.spelling import is_value, is_word

_TOTAL = r"(grand )?totals?|sum|means?|average|avg|median"
_SPREAD = r"s\.?d|s\.?e\.?m?|std|st(an)?d?(ard)?\W*(dev(iation)?|err(or)?)|variance|%? ?(cv|rsd)"
_MEAN_OR_SPREAD = re.compile(rf"({_TOTAL}|{_SPREAD})\W*", re.IGNORECASE)
# These others are as often units, or names.
STATISTIC = re.compile(rf"{_MEAN_OR_SPREAD.pattern}|(n|count|min(imum)?|max(imum)?)\W*", re.IGNORECASE)
_FITTED = r"slope|intercept|r\^?[2²]|r.squared?|[eil][cd]50|auc|half.life|p.value|[vk]max|km|hill ?slope"
_HEADING = r"results?|summary|statistics|fit(ted)?|regression|parameters?"
_RESULT = re.compile(rf"{STATISTIC.pattern}|(.*[\W_])?({_TOTAL}|{_SPREAD}|{_FITTED}|{_HEADING})([\W_].*)?", re.I)
_TYPICAL_ROWS = 10
_FOOT_ROWS = 20
_BLOCK_ROWS = 400


def statistic_in(header: str) -> str:
    """The word of "Mean OD" or "sd_od" that names a mean or a spread, or else ""."""
    words = [header, *re.split(r"[\s_(]+", header)]
    return next((word.casefold() for word in words if _MEAN_OR_SPREAD.fullmatch(word)), "")


def end_of_data(grid: Grid, start: int, valued: list[int]) -> int:
    """The index of the first of the totals and footnotes that end the grid."""
    stop = len(grid)
    for row in reversed(grid.texts(slice(max(start, stop - _FOOT_ROWS), stop))):
        index, label = _label(row)
        is_total = re.fullmatch(rf"({_TOTAL})\W*", label, re.IGNORECASE) and _is_alone(grid, start, index, label)
        is_footnote = not is_value(label) and sum(map(bool, row)) == 1 and len(valued) > 1
        if not (is_total or is_footnote or is_text(row, valued)):
            break
        stop -= 1
    return stop


def start_of_results(grid: Grid, start: int) -> int:
    """The index at which a block of means, spreads or fitted values begins, or else the grid's length.

    Rows that may be more data are never part of it: the reader had better stumble on them than lose them.
    """
    above = {cell for row in grid.texts(slice(max(start - 2, 0), start)) for cell in row}
    first = max(start + 2, len(grid) - _BLOCK_ROWS)
    tail, steps = grid.texts(slice(first, None)), np.diff(grid.lines, prepend=0)
    after_gap = steps > np.median(steps)
    for place, row in enumerate(tail):
        at, (index, label) = first + place, _label(row)
        # An empty line may be followed by a title, and only then by the block's header or first result.
        opening = [label, *(_words(tail[place : place + 2]) if after_gap[at] and _is_heading(row) else [])]
        if not any(cell not in above and _RESULT.fullmatch(cell) for cell in opening):
            continue
        block, valued = tail[place:], value_columns(grid.texts(slice(start, min(at, start + _TYPICAL_ROWS))))
        if not valued:
            continue
        if after_gap[at] and _is_heading(row):
            # Under a mere title, such as "Results of day 2", rows in the table's shape may well continue it.
            has_header = any(_is_heading(other) and sum(map(bool, other)) > 1 for other in block)
            continues = any(is_data(other, valued) and other[0] and not _RESULT.fullmatch(other[0]) for other in block)
            is_block = (has_header or not continues) and not any(_repeats(other, above) for other in block)
        elif valued[0] == 0:  # a word stands where the data have x
            is_block = not any(is_value(pick(other, [0])[0]) for other in block)
        else:  # among names, "Max" or "sd" may be a gene, and "Mean" a group
            labels = [_label(other)[1] for other in block if not is_text(other, valued)]
            is_plain = all(map(STATISTIC.fullmatch, labels)) and any(re.match(_TOTAL, cell, re.I) for cell in labels)
            is_apart = after_gap[at] and all(map(_RESULT.fullmatch, labels))
            is_block = (is_plain or is_apart) and _is_alone(grid, start, index, label)
        if is_block:
            return at
    return len(grid)


def _label(row: Row) -> tuple[int, str]:
    return next(((index, cell) for index, cell in enumerate(row) if cell), (0, ""))


def _is_heading(row: Row) -> bool:
    return not any(map(is_value, row))


def _words(rows: list[Row]) -> list[str]:
    return [cell for row in rows if _is_heading(row) for cell in row if is_word(cell)]


def _repeats(row: Row, header: set[str]) -> bool:
    """Whether this is the table's header again, above more data."""
    filled = set(filter(None, row))
    return len(filled) > 1 and filled <= header


def _is_alone(grid: Grid, start: int, index: int, label: str) -> bool:
    return bool(flags(pc.equal(grid.cells(index)[start:], label)).sum() == 1)
