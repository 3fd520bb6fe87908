"""Cells as dates or durations."""

import contextlib
import datetime as dt
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from curvetest.arrays import Bools, Floats, Ints
from curvetest.files.cells import Cells
from curvetest.files.grid import flags
from curvetest.files.spelling import DATE_LIKE, MONTH_NUMBERS

Times = NDArray[Any]

_ORDERS = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}
_CLOCK = r"(?P<hour>\d+):(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d(?:[.,]\d+)?))? ?(?P<half>[ap]m)?"
_ZONE = r"(?P<zone> ?(?:z|utc|gmt)? ?(?:(?P<sign>[-+])(?P<zone_hour>\d\d):?(?P<zone_minute>\d\d)?)?)"
_DATE = (
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    r"(?P<a>\d{1,4}|[a-z]+)(?:st|nd|rd|th)?[-/., ]+(?P<b>\d{1,4}|[a-z]+)(?:st|nd|rd|th)?(?:[-/., ]+(?P<c>\d{1,4}))?"
)
_DOTTED = r"\d{1,2}\. ?\d{1,2}\. ?(\d\d|\d{4})( .*)?|\d{4}\.\d\d?\.\d\d?( .*)?"
_YEAR, _MONTH, _DAY = r"((?:1[7-9]|20)\d\d)", "(0[1-9]|1[0-2])", r"(0[1-9]|[12]\d|3[01])"
# Dates that would pass for numbers, and then be spaced wrongly.
_COMPACT = {
    _YEAR + _MONTH: r"\1-\2",
    _YEAR + _MONTH + _DAY: r"\1-\2-\3",
    _YEAR + _MONTH + _DAY + r"T?([01]\d|2[0-4])([0-5]\d)": r"\1-\2-\3 \4:\5",
    _YEAR + _MONTH + _DAY + r"T?([01]\d|2[0-4])([0-5]\d)([0-5]\d)": r"\1-\2-\3 \4:\5:\6",
    rf"{_MONTH}\.{_YEAR}": r"\2-\1",
}


def read_times(cells: Cells) -> Times | None:
    """Dates in UTC, or durations. None if the column holds neither."""
    if cells.conventions.dates == "none":
        return None
    for pattern, spelled in _COMPACT.items():
        if cells.all_match(pattern):
            cells.note(f"Read {cells.name!r} as dates; --dates none would read it as numbers.")
            return _dates(cells.holding(pc.replace_substring_regex(cells.values, pattern, spelled)))
    if cells.mostly_match(_CLOCK):
        clock, rows = _fields(cells.values, _CLOCK)
        cells.refuse(cells.present & flags(clock["hour"].is_null())[rows], "{} is not a time such as 13:05 or 13:05:30")
        cells.note(f"Read {cells.name!r} as hours:minutes from 0:00 on one day, so periods and slopes are in days.")
        return np.where(cells.present, _duration(_seconds(clock))[rows], np.timedelta64("NaT", "us"))
    if not cells.mostly_match(f"{DATE_LIKE}|{_DOTTED}"):
        return None
    for kind in (pa.timestamp("us"), pa.timestamp("us", "UTC")):
        with contextlib.suppress(pa.ArrowInvalid):  # ISO 8601 needs nothing more
            return np.asarray(cells.values.cast(kind))
    return _dates(cells)


def _dates(cells: Cells) -> Times:
    text = pc.replace_substring_regex(cells.values, r"[Tt, ]+\d+:.*", "")
    if cells.mostly_match(r"\d{4}[- ]?q[1-4]"):
        for quarter in range(4):
            text = pc.replace_substring_regex(text, f"[- ]?[Qq]{quarter + 1}$", f"-{3 * quarter + 1}")
    parts, rows = _fields(text, _DATE)
    readings = {order: _calendar(parts, order)[rows] for order in _ORDERS}
    cells.refuse(
        cells.present & np.all([np.isnat(days) for days in readings.values()], axis=0),
        "{} is not a date; write it as year-month-day, or if it means that there is no value, add --missing {}",
    )
    # A month's name or a leading four-digit year settles a row. The other rows must share one order.
    days = readings[cells.conventions.dates or "dmy"]
    for other in readings.values():
        days = np.where(np.isnat(days), other, days)
    unsettled = (_matches(parts["a"], r"^\d\d?$") & _matches(parts["b"], r"^\d\d?$"))[rows]
    if unsettled.any():
        days = np.where(unsettled, readings[_shared_order(cells, readings, unsettled)], days)
    if (cells.present & ~np.any([_matches(part, r"\d{4}") for part in parts.values()], axis=0)[rows]).any():
        span = " to ".join(str(pick(days[cells.present])) for pick in (np.min, np.max))
        cells.note(f"Read the two-digit years of {cells.name!r} as the latest that are not in the future: {span}.")
    times: Times = days + _time_of_day(cells)
    return times


def _time_of_day(cells: Cells) -> Times:
    """The time after each date, in UTC."""
    clock, rows = _fields(pc.replace_substring_regex(cells.values, "^[^:]*$|^[^:]*[Tt, ]", ""), f"(?:{_CLOCK}{_ZONE})?")
    cells.refuse((flags(clock["hour"].is_null()) | (_number(clock["hour"]) > 24))[rows], "{} has no valid time of day")
    if (zoned := _matches(clock["zone"], r"\S")).any():
        cells.refuse(cells.present & ~zoned[rows], "{} has no time zone, but other rows have one")
    return _duration(_seconds(clock) - _offset(clock))[rows]


def with_zones(cells: Cells, times: Times) -> Any:
    """Dates that end in an offset from UTC get it back, since a daily cycle follows the local clock."""
    if times.dtype.kind != "M" or not pc.any(pc.match_substring_regex(cells.values, r":[^-+]*[-+]\d")).as_py():
        return times
    zone, rows = _fields(pc.utf8_slice_codeunits(cells.values, -22), f"[^:]*:[\\d.,:]+ ?(?:[ap]m)?{_ZONE}")
    if not (offsets := _offset(zone)[rows]).any():
        return times
    utc, local = pd.DatetimeIndex(times, tz="UTC"), np.empty(len(times), dtype=object)
    zones = {own: dt.timezone(dt.timedelta(seconds=own)) for own in np.unique(offsets[cells.present]).tolist()}
    if len(zones) == 1:
        return utc.tz_convert(*zones.values())
    local[:] = pd.NaT
    for own, fixed in zones.items():
        local[offsets == own] = utc[offsets == own].tz_convert(fixed).astype(object)
    return local


def _offset(parts: dict[str, Any]) -> Floats:
    seconds = 3600 * _number(parts["zone_hour"]) + 60 * _number(parts["zone_minute"])
    return np.where(_matches(parts["sign"], "-"), -seconds, seconds)


def _shared_order(cells: Cells, readings: dict[str, Times], rows: Bools) -> str:
    failures = {order: rows & np.isnat(days) for order, days in readings.items()}
    best = cells.conventions.dates or min(failures, key=lambda order: failures[order].sum())
    cells.refuse(failures[best], f"{{}} is not a date with the {_ORDERS[best]}, as the column is read; see --dates")
    if cells.conventions.dates is None and not (best == "dmy" and cells.all_match(_DOTTED)):  # dots mean day first
        for rival in (order for order in _ORDERS if not failures[order].any()):
            cells.refuse(
                rows & (readings[rival] != readings[best]),
                f"{{}} could have the {_ORDERS[best]} or the {_ORDERS[rival]}, and no row tells which; "
                f"say --dates {best} or --dates {rival}",
            )
    return best


def _fields(texts: Any, pattern: str) -> tuple[dict[str, Any], Ints]:
    """The pattern's groups in each distinct text, null if it does not match, and which of those texts each row has."""
    encoded = texts.fill_null("").dictionary_encode()
    found = pc.extract_regex(pc.utf8_lower(pc.utf8_normalize(encoded.dictionary, "NFKC")), f"^{pattern}$")
    parts = {field.name: part for field, part in zip(found.type, found.flatten(), strict=True)}
    return parts, np.asarray(encoded.indices)


def _calendar(parts: dict[str, Any], order: str) -> Times:
    """The day of each row if its fields come in this order, or NaT. Two fields are a month and a year."""
    has_day = pa.array(_matches(parts["c"], r"\d"))
    three = dict(zip(order, (parts[name] for name in "abc"), strict=True))
    two = dict(zip(order.replace("d", ""), (parts[name] for name in "ab"), strict=True))
    year_text, month_text = (pc.if_else(has_day, three[name], two[name]) for name in "ym")
    day = np.where(flags(has_day), _number(three["d"]), 1)
    named = pa.array(list(MONTH_NUMBERS.values())).take(pc.index_in(month_text, pa.array(list(MONTH_NUMBERS))))
    month = _number(month_text) + np.asarray(named.fill_null(0))
    year, this_year = _number(year_text), dt.date.today().year
    short = _matches(year_text, r"^\d\d$")
    year = np.where(short, this_year - (this_year - year) % 100, year)

    months = (12 * (year - 1970) + month - 1).astype(np.int64).astype("datetime64[M]")
    days = months + (day - 1).astype(np.int64).astype("timedelta64[D]")
    valid = (month >= 1) & (month <= 12) & (days.astype("datetime64[M]") == months)
    valid &= _matches(year_text, r"^\d{4}$") | (short & (flags(has_day) | flags(named.is_valid())))
    return np.where(valid, days, np.datetime64("NaT", "D"))


def _seconds(parts: dict[str, Any]) -> Floats:
    hour = _number(parts["hour"])
    hour = np.where(_matches(parts["half"], "m"), hour % 12 + 12 * _matches(parts["half"], "p"), hour)
    return 3600 * hour + 60 * _number(parts["minute"]) + _number(pc.replace_substring(parts["second"], ",", "."))


def _duration(seconds: Floats) -> Times:
    return np.round(1e6 * seconds).astype(np.int64).astype("timedelta64[us]")


def _matches(texts: Any, pattern: str) -> Bools:
    return flags(pc.match_substring_regex(texts, pattern))


def _number(texts: Any) -> Floats:
    """A field's value, and 0 where it is absent or a word."""
    return np.asarray(pc.if_else(_matches(texts, r"^\d"), texts, "0").cast(pa.float64()))
