"""Columns that would pass for something else, and then be spaced wrongly: 20200304, 2020366 and the winter 2000/01."""

import numpy as np
import pyarrow.compute as pc

from curvetest.arrays import Bools
from curvetest.files.cells import Cells
from curvetest.files.fields import matches, number, split_fields
from curvetest.files.spelling import YEARS

_YEAR, _MONTH, _DAY = f"({YEARS})", "(0[1-9]|1[0-2])", r"(0[1-9]|[12]\d|3[01])"
_HOUR, _SIXTY = r"[T_ ]?([01]\d|2[0-4])", r"([0-5]\d)"
_AS_FLOAT = r"(?:[.,]0+)?"
_COMPACT = {
    _YEAR + _MONTH + _AS_FLOAT: r"\1-\2-01",
    _YEAR + _MONTH + _DAY + _AS_FLOAT: r"\1-\2-\3",
    r"((?:19|20)\d\d)" + _MONTH + _DAY + _HOUR + _AS_FLOAT: r"\1-\2-\3 \4:00",  # Unix times begin with 17 or 18
    _YEAR + _MONTH + _DAY + _HOUR + _SIXTY + _AS_FLOAT: r"\1-\2-\3 \4:\5",
    _YEAR + _MONTH + _DAY + _HOUR + _SIXTY + _SIXTY + _AS_FLOAT: r"\1-\2-\3 \4:\5:\6",
    rf"{_MONTH}\.{_YEAR}": r"\2-\1-01",
}
# What may follow a year. Serial numbers and decimal years can look the same, so these are never taken on trust.
_PARTS_OF_YEAR = {
    r"00[1-9]|0[1-9]\d|[12]\d\d|3[0-5]\d|36[0-6]": "a day of the year; say --dates %Y%j",
    r"0[1-9]|[1-4]\d|5[0-3]": "a week; say --dates %G%V",
    r"\.0[1-9]|\.1[0-2]?": "a month; say --dates %Y.%m",
    r":0[1-9]|:1[0-2]": "a month; say --dates %Y:%m",
    r"\.?[1-4]": "a quarter; write it as 2020-Q1",
}
_SPAN = r"(?P<first>\d{4}) ?[-/–] ?(?P<last>\d\d|\d{4})"


def spelled_out(cells: Cells) -> Cells:
    """Compact dates as year-month-day, and any other column as it is."""
    sample = cells.sample()
    sample = sample.holding(sample.values.unique())
    for pattern, spelled in _COMPACT.items():
        if _is_rule(sample.match(pattern)):
            cells.refuse(
                cells.present & ~cells.match(pattern),
                "{} is not a date, though the other cells are; correct it, give their format with --dates, "
                "or say --dates none if they are numbers",
            )
            cells.note(f"Read {cells.name!r} as dates; --dates none would read it as numbers.")
            encoded = cells.values.dictionary_encode()
            texts = pc.replace_substring_regex(encoded.dictionary, f"(?i)^{pattern}$", spelled)
            return cells.respelled(texts.take(encoded.indices))
    for part, advice in _PARTS_OF_YEAR.items():
        pattern = f"(?P<year>{YEARS})(?P<part>{part}){_AS_FLOAT}"
        if sample.all_match(pattern) and cells.all_match(pattern):
            years, parts = (
                pc.count_distinct(field).as_py() for field in split_fields(sample.values, pattern)[0].values()
            )
            if 1 < years < len(sample.values) and parts > 3:  # within a year, the spacing is right
                cells.refuse(cells.present, f"{{}} could be a year and {advice}, or say --dates none if it is a number")
    return cells


def first_years(cells: Cells) -> Cells:
    """Winters or financial years as the year in which each starts, and any other column as it is."""
    if not cells.mostly_match(_SPAN):
        return cells
    parts, rows = split_fields(cells.values, _SPAN)
    following, last = number(parts["first"]) + 1, number(parts["last"])
    spans = matches(parts["first"], r"\d") & ((last == following) | (last == following % 100))
    if spans.sum() < 2 or not _is_rule(spans[np.unique(rows[cells.present])]):
        return cells
    cells.refuse(cells.present & ~spans[rows], "{} is not two years in a row, as the other cells are; see --dates")
    example = cells.values.drop_null()[0].as_py()
    cells.note(f"Read {cells.name!r} as years, with {example!r} as {example[:4]}; --dates with a format reads dates.")
    return cells.respelled(parts["first"].take(rows))


def _is_rule(fits: Bools) -> bool:
    """Whether all the distinct cells fit, or so many that the rest must be slips."""
    fitting = int(fits.sum())
    return fitting == len(fits) > 0 or (fitting > 3 and len(fits) - fitting <= max(1, len(fits) // 10))
