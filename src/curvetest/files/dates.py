"""Cells as dates, in the spellings that need no format."""

import datetime as dt

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from curvetest.arrays import Bools, Ints
from curvetest.files.cells import Cells, Times
from curvetest.files.clock import HOUR, since_midnight
from curvetest.files.fields import Fields, matches, number, split_fields
from curvetest.files.formats import note_century, read_format
from curvetest.files.grid import flags
from curvetest.files.spelling import DOTTED_DATE, FORMAT_ADVICE, MONTH_NUMBERS

_ORDERS = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}
_DATE = (
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    r"(?P<a>\d{1,4}|[a-z]+)(?:st|nd|rd|th)?[-/., ]+(?P<b>\d{1,4}|[a-z]+)(?:st|nd|rd|th)?(?:[-/., ]+(?P<c>\d{1,4}))?"
)
# ISO 8601's weeks and days of the year.
_FORMATS = {
    r"\d{4}-W\d\d?": "%G-W%V",
    r"\d{4}W\d\d?": "%GW%V",
    r"\d{4}-W\d\d-\d": "%G-W%V-%u",
    r"\d{4}-\d{3}": "%Y-%j",
}


def iso_dates(cells: Cells) -> Times | None:
    """Most columns are year-month-day throughout, and need nothing more."""
    try:
        for part in (cells.sample(), cells):  # Arrow is slow to fail on a long column
            dates = part.values.cast(pa.timestamp("us"))
    except pa.ArrowInvalid:
        return None
    return np.asarray(dates)


def read_dates(cells: Cells) -> Times:
    """Dates, each perhaps with a time of day but with no offset from UTC."""
    if (plain := iso_dates(cells)) is not None:
        return plain
    for pattern, style in _FORMATS.items():
        if cells.mostly_match(pattern):
            return read_format(cells, style)
    times: Times = _days(cells) + _time_of_day(cells)
    return times


def _days(cells: Cells) -> Times:
    text = pc.replace_substring_regex(cells.values, r"[Tt, ]+\d+:.*", "")
    if cells.mostly_match(r"\d{4}[- ]?q[1-4]"):
        for quarter in range(4):
            text = pc.replace_substring_regex(text, f"[- ]?[Qq]{quarter + 1}$", f"-{3 * quarter + 1}")
    parts, rows = split_fields(text, _DATE)
    readings = {order: _calendar(parts, order)[rows] for order in _ORDERS}
    # A month's name or a leading four-digit year settles a row. The other rows must share one order.
    days = readings[cells.conventions.dates or "dmy"]
    for other in readings.values():
        days = np.where(np.isnat(days), other, days)
    _refuse_without_year(cells, parts, rows, days)
    cells.refuse(
        cells.present & np.isnat(days),
        f"{{}} is not a date; write it as year-month-day, {FORMAT_ADVICE}, "
        "or if it means that there is no value, add --missing {}",
    )
    unsettled = (matches(parts["a"], r"^\d\d?$") & matches(parts["b"], r"^\d\d?$"))[rows]
    if unsettled.any():
        days = np.where(unsettled, readings[_shared_order(cells, readings, unsettled)], days)
    if (cells.present & ~np.any([matches(part, r"\d{4}") for part in parts.values()], axis=0)[rows]).any():
        note_century(cells, days)
    return days


def _refuse_without_year(cells: Cells, parts: Fields, rows: Ints, days: Times) -> None:
    """The 20 of Mar-20 is a year only if some such number can be no day, or the rows step through the months."""
    pairs = matches(parts["c"], "^$") & ~matches(parts["a"], r"\d{3}") & ~matches(parts["b"], r"\d{3}")
    largest = np.maximum(number(parts["a"]), number(parts["b"]))[pairs]
    if not pairs.any() or ((largest < 1) | (largest > 31)).any():
        return
    months = days[pairs[rows] & ~np.isnat(days)].astype("datetime64[M]")
    steps = np.diff(pd.unique(months.astype(np.int64)))
    in_order = len(months) and (np.abs(steps) < 12).all() and len(np.unique(np.sign(steps))) < 2
    if not in_order or (cells.present & ~pairs[rows]).any():
        cells.refuse(
            pairs[rows],
            "{} could be a date with no year; add the year, or if it is a month and a year, give the format, "
            "as in --dates %b-%y",
        )


def _time_of_day(cells: Cells) -> Times:
    clock = cells.holding(pc.replace_substring_regex(cells.values, "^[^:]*$|^[^:]*[Tt, ]", ""))
    times, timed = since_midnight(clock), matches(clock.values, ".")
    cells.refuse(timed & ~(times < 25 * HOUR), f"{{}} has no valid time of day; correct it, {FORMAT_ADVICE}")
    return np.where(timed, times, np.timedelta64(0, "us"))


def _shared_order(cells: Cells, readings: dict[str, Times], rows: Bools) -> str:
    failures = {order: rows & np.isnat(days) for order, days in readings.items()}
    best = cells.conventions.dates or min(failures, key=lambda order: failures[order].sum())
    cells.refuse(failures[best], f"{{}} is not a date with the {_ORDERS[best]}, as the column is read; see --dates")
    if cells.conventions.dates is None and not (best == "dmy" and cells.all_match(DOTTED_DATE)):  # dots mean day first
        for rival in (order for order in _ORDERS if not failures[order].any()):
            cells.refuse(
                rows & (readings[rival] != readings[best]),
                f"{{}} could have the {_ORDERS[best]} or the {_ORDERS[rival]}, and no row tells which; "
                f"say --dates {best} or --dates {rival}",
            )
    return best


def _calendar(parts: Fields, order: str) -> Times:
    """The day of each row if its fields come in this order, or NaT. Two fields are a month and a year."""
    has_day = pa.array(matches(parts["c"], r"\d"))
    three = dict(zip(order, (parts[name] for name in "abc"), strict=True))
    two = dict(zip(order.replace("d", ""), (parts[name] for name in "ab"), strict=True))
    year_text, month_text = (pc.if_else(has_day, three[name], two[name]) for name in "ym")
    day = np.where(flags(has_day), number(three["d"]), 1)
    named = pa.array(list(MONTH_NUMBERS.values())).take(pc.index_in(month_text, pa.array(list(MONTH_NUMBERS))))
    month = number(month_text) + np.asarray(named.fill_null(0))
    year, this_year = number(year_text), dt.date.today().year
    short = matches(year_text, r"^\d\d$")
    year = np.where(short, this_year - (this_year - year) % 100, year)

    months = (12 * (year - 1970) + month - 1).astype(np.int64).astype("datetime64[M]")
    days = months + (day - 1).astype(np.int64).astype("timedelta64[D]")
    valid = (month >= 1) & (month <= 12) & (days.astype("datetime64[M]") == months)
    valid &= matches(year_text, r"^\d{4}$") | (short & (flags(has_day) | flags(named.is_valid())))
    return np.where(valid, days, np.datetime64("NaT", "D"))
