"""Text as positions on an axis: numbers, dates or durations. Columns and wide headers both come this way."""

import datetime as dt
from typing import Any

import numpy as np
import pandas as pd

from curvetest.arrays import Floats
from curvetest.data.offsets import split_offsets
from curvetest.files.cells import Cells, Times
from curvetest.files.clock import CLOCK, read_clock
from curvetest.files.compact import first_years, spelled_out
from curvetest.files.dates import iso_dates, read_dates
from curvetest.files.formats import read_format
from curvetest.files.numbers import read_numbers
from curvetest.files.spelling import DATE_LIKE, DOTTED_DATE, FORMAT_ADVICE

_ELAPSED = r"-?\d+ days?(?:,? \+?\d+:[\d:.]+)?"  # as pandas and Python write durations
_NEITHER = f"is not a number or a known spelling of a date; correct it, {FORMAT_ADVICE}"


def read_positions(cells: Cells, usual: str | None) -> Any:
    """`usual` is the file's decimal mark, as for `read_numbers`."""
    if style := cells.conventions.date_format:
        local, offsets = _local(cells) if style.endswith("%z") else (cells, None)
        times = read_format(local, style if offsets is None else style.removesuffix("%z").rstrip())
        return _in_zones(times, offsets)
    cells = first_years(cells)
    if cells.conventions.dates != "none":
        cells = spelled_out(cells)
        if cells.mostly_match(_ELAPSED):
            elapsed: Times = pd.to_timedelta(cells.values.to_pandas(), errors="coerce").to_numpy("timedelta64[us]")
            cells.refuse(cells.present & np.isnat(elapsed), "{} is not a duration such as 2 days 03:00:00; correct it")
            return elapsed
        if cells.mostly_match(CLOCK):
            return read_clock(cells)
        if cells.mostly_match(f"{DATE_LIKE}|{DOTTED_DATE}"):
            if (plain := iso_dates(cells)) is not None:
                return plain
            local, offsets = _local(cells)
            return _in_zones(read_dates(local), offsets)
    numbers = read_numbers(cells, usual, _NEITHER)
    if cells.conventions.dates is None and _may_be_serials(cells.name, numbers):
        cells.note(
            f"Read {cells.name!r} as numbers. If they are a spreadsheet's dates, slopes are per day and no season is "
            "assumed; format the cells as dates and save again."
        )
    return numbers


def _may_be_serials(name: str, numbers: Floats) -> bool:
    """A spreadsheet counts days from 1900, so these are the years 1927 to 2064."""
    return "date" in name.lower() and not ((numbers < 10_000) | (numbers > 60_000)).any()


def _local(cells: Cells) -> tuple[Cells, Times | None]:
    """The dates on the local clock, and their offsets from UTC if they have them."""
    bare, offsets = split_offsets(cells.values)
    if np.isnat(offsets).all():
        return cells, None
    cells.refuse(cells.present & np.isnat(offsets), "{} has no time zone, but other rows have one")
    return cells.respelled(bare), offsets


def _in_zones(local: Times, offsets: Times | None) -> Any:
    """The dates keep their offsets, since a daily cycle follows the local clock."""
    if offsets is None or local.dtype.kind == "m" or not (distinct := np.unique(offsets[~np.isnat(offsets)])).any():
        return local
    dates, zones = pd.DatetimeIndex(local), [dt.timezone(offset.item()) for offset in distinct]
    if len(zones) == 1:
        return dates.tz_localize(zones[0])
    mixed = np.full(len(local), pd.NaT, dtype=object)
    for offset, zone in zip(distinct, zones, strict=True):
        mixed[offsets == offset] = dates[offsets == offset].tz_localize(zone).astype(object)
    return mixed
