"""A date whose year, month, day and time of day stand in columns of their own."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from curvetest.arrays import Floats
from curvetest.errors import InputError, RowError
from curvetest.files.spelling import MISSING, MONTH_NUMBERS, name_key
from curvetest.files.table import Table, as_text
from curvetest.present.text import listing

# The least and the greatest value of each part, and its length in seconds. Loggers write midnight as hour 24.
_PARTS = {
    "year": (100, 9999, 0),
    "month": (1, 12, 0),
    "day": (1, 31, 86400),
    "hour": (0, 24, 3600),
    "minute": (0, 59, 60),
    "second": (0, 60, 1),
}
_HEADERS = {
    "year": "year|yr|yyyy",
    "month": "month|mon?",
    "day": "day|dy|dd",
    "hour": "hour|hr|hh",
    "minute": "minute|min",
    "second": "second|sec",
    "quarter": "quarter|qtr|q",
    "week": "(iso|epi)?week|wk",
    "day of the year": "doy|yday|jday|dayofyear|julian(day)?",
}
_ORDER = "give --x for the year, month, day, hour and minute in that order, or for a date and then its time of day"


def join_date(table: Table, indices: Sequence[int]) -> Table:
    """The table with one more column, the last, which holds the date that these columns give together."""
    *days, last = indices
    if table.conventions.date_format:  # a format spells out the cells, with a space between them
        joined = _joined([_text(table, index) for index in indices])
    elif table.column(last).holding(clock := _text(table, last)).mostly_match(r"\d+:\d\d.*"):
        day = _text(table, days[0]) if len(days) == 1 else pa.array(_dates(table, days)).cast(pa.date32())
        joined = _joined([day.cast(pa.large_string()), clock])
    else:
        joined = pa.array(_dates(table, indices), from_pandas=True)
    width = len(table.headers)
    name = "date" if "date" not in map(name_key, table.headers) else " ".join(table.names[index] for index in indices)
    return replace(
        table, headers=[*table.headers, name], cells=lambda index: joined if index == width else table.cells(index)
    )


def whole_numbers(table: Table, index: int, part: str, least: int, most: int) -> Floats:
    """A column that holds one part of a date, with NaN for the missing."""
    column = (_with_month_numbers(table, index) if part == "month" else table).read(index, "numbers")
    if part == "year" and column.dtype.kind == "M":  # as Stata stores years
        column = column.dt.year
    if column.dtype.kind not in "fi":
        raise InputError(f"column {table.names[index]!r} holds dates or times, not the {part} as a number; see --x")
    values = column.to_numpy(float)
    if (bad := ((values % 1 > 0) & (part != "second")) | (values < least) | (values > most)).any():
        with table.citing_lines():
            article = "an" if part == "hour" else "a"
            problem = f"{values[bad][0]:g} is not {article} {part} from {least} to {most}; see --x"
            raise RowError(table.names[index], int(bad.argmax()), problem)
    return values


def month_starts(years: Floats, months: NDArray[Any]) -> NDArray[np.datetime64]:
    """NaT where either is missing."""
    return np.asarray((12 * (years - 1970) + months - 1).astype("datetime64[M]"), "datetime64[us]")


def _dates(table: Table, indices: Sequence[int]) -> NDArray[np.datetime64]:
    first = table.read(indices[0], "axis")
    is_dated = first.dtype.kind == "M" and not re.fullmatch(_HEADERS["year"], name_key(table.headers[indices[0]]))
    parts, columns = (list(_PARTS)[3:], indices[1:]) if is_dated else (list(_PARTS), indices)
    if len(columns) > len(parts):
        raise InputError(f"--x is given too often; {_ORDER}")
    values = {}
    for part, index in zip(parts, columns, strict=False):
        _check_header(table.headers[index], part)
        values[part] = whole_numbers(table, index, part, *_PARTS[part][:2])
    roles = zip(indices, ["date"] * is_dated + parts, strict=False)
    table.notes.append(f"Read {listing([f'{table.names[index]!r} as the {role}' for index, role in roles])}.")
    if is_dated:
        dates = first.to_numpy("datetime64[us]")
    else:
        starts = month_starts(values.pop("year"), values.pop("month"))
        dates = starts + (values.pop("day", np.ones(1)) - 1).astype("timedelta64[D]")
        if (bad := dates.astype("datetime64[M]") > starts).any():
            with table.citing_lines():
                month = starts[bad][0].astype("datetime64[M]")
                raise RowError(table.names[indices[2]], int(bad.argmax()), f"the month {month} has no such day")
    for part, counts in values.items():
        dates = dates + (1e6 * _PARTS[part][2] * counts).round().astype("timedelta64[us]")
    return np.asarray(dates)


def _check_header(header: str, part: str) -> None:
    """Quarters 1 to 4 would pass for months, and so would the first twelve days."""
    named = next((other for other, names in _HEADERS.items() if re.fullmatch(f"({names})s?", name_key(header))), part)
    if named != part:
        raise InputError(
            f"column {header!r} would be read as the {part}; {_ORDER}. "
            "Other parts need a format, such as --dates '%Y %j' for the year and the day of the year"
        )


def _with_month_numbers(table: Table, index: int) -> Table:
    text = as_text(table.column(index))
    place = pc.index_in(pc.utf8_rtrim(pc.utf8_lower(text), "."), pa.array(list(MONTH_NUMBERS), text.type))
    numbers = pc.coalesce(pa.array(map(str, MONTH_NUMBERS.values()), text.type).take(place), text)
    return replace(table, cells=lambda _: numbers)


def _text(table: Table, index: int) -> Any:
    """A stored date without its midnight, a stored duration as a clock shows it, and null for the missing."""
    cells = table.column(index)
    if pa.types.is_duration(cells.values.type):
        cells = cells.holding(cells.values.cast(pa.duration("us"), safe=False).cast(pa.int64()).cast(pa.time64("us")))
    text = pc.replace_substring_regex(as_text(cells), r"^(.+)[ T]00:00:00(\.0*)?$", r"\1")
    return cells.holding(text).without_missing(MISSING).values


def _joined(texts: list[Any]) -> Any:
    return pc.binary_join_element_wise(*texts, pa.scalar(" ", pa.large_string()))
