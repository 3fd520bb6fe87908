"""Cells as times of day."""

import numpy as np
import pyarrow.compute as pc

from curvetest.files.cells import Cells, Times
from curvetest.files.fields import matches, number, split_fields
from curvetest.files.spelling import FORMAT_ADVICE

CLOCK = r"(?P<hour>\d+):(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d(?:[.,]\d+)?))? ?(?P<half>[ap]m)?"
HOUR = np.timedelta64(1, "h")


def read_clock(cells: Cells) -> Times:
    """A column of times with no date."""
    times = since_midnight(cells)
    cells.refuse(
        cells.present & np.isnat(times), f"{{}} is not a time such as 13:05 or 13:05:30; correct it, {FORMAT_ADVICE}"
    )
    cells.note(f"Read {cells.name!r} as hours:minutes from 0:00 on one day, so periods and slopes are in days.")
    _refuse_midnight(cells, times[cells.present] / HOUR)
    return times


def since_midnight(cells: Cells) -> Times:
    """NaT where a cell is no time."""
    parts, rows = split_fields(cells.values, CLOCK)
    hour = number(parts["hour"])
    hour = np.where(matches(parts["half"], "m"), hour % 12 + 12 * matches(parts["half"], "p"), hour)
    seconds = 3600 * hour + 60 * number(parts["minute"]) + number(pc.replace_substring(parts["second"], ",", "."))
    times = np.round(1e6 * seconds).astype(np.int64).astype("timedelta64[us]")
    return np.where(matches(parts["hour"], r"\d"), times, np.timedelta64("NaT", "us"))[rows]


def _refuse_midnight(cells: Cells, hours: Times) -> None:
    """In rows that run in order, a fall of half a day or more is a step past midnight, or a new series."""
    rows, steps = np.flatnonzero(cells.present), np.diff(hours)
    onward, backward = (((sign * steps) % 24 <= 12)[steps != 0].sum() for sign in (1, -1))
    if backward > onward:  # the newest row comes first
        rows, hours, steps, onward = rows[::-1], hours[::-1], -steps[::-1], backward
    falls = steps <= -12
    if hours.max() > 24 or not falls.any() or onward < 0.75 * np.count_nonzero(steps):
        return
    starts_again = (hours[1:] == hours[0]) | (np.abs(hours[1:] - hours[0]) < 24 + steps)
    cells.refuse(
        np.isin(np.arange(len(cells.values)), rows[1:][falls & ~starts_again]),
        "{} seems to lie past midnight, on the next day; add the dates, or count on, as in 24:30. "
        "If all the times belong to one day, give their format, as in --dates %H:%M",
    )
    cells.note(f"The times of {cells.name!r} start again, and count as the same day; for later days, add the dates.")
