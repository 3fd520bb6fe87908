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
# Serial numbers and decimal years can look like these, so they are never taken on trust. Each has the fewest distinct
# parts that raise the doubt. Within one `whole`, the numbers are spaced rightly anyway.
_WHOLE_YEAR = f"(?P<whole>{YEARS})"
_ONE_TO_31, _ONE_TO_12 = r"(?:0?[1-9]|[12]\d|3[01])", "(?:0?[1-9]|1[0-2])"
_DOUBTFUL = {
    r"(?P<whole>\d\d(?:0[1-9]|1[0-2]))(?P<part>0[1-9]|[12]\d|3[01])": (4, "a date; say --dates %y%m%d"),
    rf"(?P<part>{_ONE_TO_31}(?:0[1-9]|[12]\d|3[01]){YEARS})": (4, "a date; say --dates %d%m%Y or %m%d%Y"),
    rf"{_WHOLE_YEAR}(?P<part>00[1-9]|0[1-9]\d|[12]\d\d|3[0-5]\d|36[0-6])": (4, "a year and a day; say --dates %Y%j"),
    rf"{_WHOLE_YEAR}(?P<part>0[1-9]|[1-4]\d|5[0-3])": (4, "a year and a week; say --dates %G%V"),
    rf"{_WHOLE_YEAR}\.?(?P<part>[1-4])": (4, "a year and a quarter; write it as 2020-Q1"),
    rf"{_WHOLE_YEAR}\.(?P<part>0[1-9]|1[0-2]?)": (4, "a year and a month; say --dates %Y.%m"),
    rf"{_WHOLE_YEAR}\.(?P<part>{_ONE_TO_12})": (10, "a year and a month; say --dates %Y.%m"),
    rf"{_WHOLE_YEAR}:(?P<part>{_ONE_TO_12})": (4, "a year and a month; say --dates %Y:%m"),
    rf"(?P<part>{_ONE_TO_12})\.?{_WHOLE_YEAR}": (4, "a month and a year; say --dates %m%Y or %m.%Y"),
}
_SPAN = r"(?P<first>\d{4}) ?[-/–] ?(?P<last>\d\d?|\d{4})"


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
    for pattern, (fewest, advice) in _DOUBTFUL.items():
        if sample.all_match(pattern + _AS_FLOAT) and cells.all_match(pattern + _AS_FLOAT):
            counts = {
                name: len(part.unique()) for name, part in split_fields(sample.values, pattern + _AS_FLOAT)[0].items()
            }
            if counts["part"] >= fewest and 1 < counts.get("whole", 2) < len(sample.values):
                cells.refuse(cells.present, f"{{}} could be {advice}, or say --dates none if it is a number")
    return cells


def first_years(cells: Cells) -> Cells:
    """Winters or financial years as the year in which each starts, and any other column as it is."""
    if not cells.mostly_match(_SPAN):
        return cells
    parts, rows = split_fields(cells.values, _SPAN)
    following, last = number(parts["first"]) + 1, number(parts["last"])
    spans = matches(parts["first"], r"\d") & (last == following % 10.0 ** np.asarray(pc.utf8_length(parts["last"])))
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
