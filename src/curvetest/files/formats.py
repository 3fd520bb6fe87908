"""Cells as dates or times in a strftime format."""

import datetime as dt
import re
from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from curvetest.arrays import Bools
from curvetest.errors import InputError
from curvetest.files.cells import Cells, Times

_YEAR = re.compile("%[YyGcx]")
_FIRST_WEEKDAY = {"%V": "1", "%W": "1", "%U": "0"}


def read_format(cells: Cells, style: str) -> Times:
    """A format with no part of a date gives the time since 0:00."""
    encoded = _with_zeros(cells, style).values.dictionary_encode()
    dates = _parsed(encoded.dictionary.to_pandas(), style).as_unit("us").to_numpy()
    times: Times = np.append(dates, np.datetime64("NaT", "us"))[np.asarray(encoded.indices.fill_null(-1))]
    cells.refuse(
        cells.present & np.isnat(times), f"{{}} is not a date in the format {style}; correct it, or see --dates"
    )
    if "%y" in style and cells.present.any():
        note_century(cells, times)
    return times if _YEAR.search(style) else times - np.datetime64("1900-01-01")


def fits_format(texts: Sequence[str], style: str) -> Bools:
    return np.asarray(_parsed(pd.Series(texts), style).notna())


def note_century(cells: Cells, times: Times) -> None:
    span = " to ".join(str(pick(times[cells.present]).astype("datetime64[D]")) for pick in (np.min, np.max))
    cells.note(f"Read the two-digit years of {cells.name!r} as the latest that are not in the future: {span}.")


def _parsed(texts: "pd.Series[str]", style: str) -> pd.DatetimeIndex:
    """NaT where a text does not fit. A week stands for its first day."""
    if not _YEAR.search(style) and re.search("%[mbBdjVWUaAuw]", style):
        raise InputError(f"--dates {style} has no year; add the year to the dates and to the format")
    if _YEAR.search(style) and "%M" in style and not re.search("%[HI]", style):
        raise InputError(f"--dates {style} has minutes but no hour; the month is %m")
    full_style = style
    if (week := re.search("%[VWU]", style)) and not re.search("%[aAuw]", style):
        texts, full_style = texts + f" {_FIRST_WEEKDAY[week[0]]}", f"{style} %w"
    try:
        dates = pd.DatetimeIndex(pd.to_datetime(texts, format=full_style, errors="coerce", utc=True)).tz_localize(None)
    except (ValueError, re.error) as error:
        raise InputError(f"--dates {style} is not a format that can be read: {error}") from error
    if "%y" in style:
        dates = dates.where(dates.year <= dt.date.today().year, dates - pd.DateOffset(years=100))
    # In any format, pandas takes "now" for a date, and day 366 of a common year for the next New Year.
    wrong = texts.isin(["now", "today"])
    if "%j" in style:
        wrong |= (dates.day_of_year == 1) & texts.str.contains("366")
    if "%G" in style:  # before version 3, it also takes week 53 of a short year for the next year's first
        wrong |= np.array(
            [str(year) not in text for year, text in zip(dates.isocalendar().year, texts, strict=True)], bool
        )
    return pd.DatetimeIndex(dates.where(~wrong.to_numpy(bool)))


def _with_zeros(cells: Cells, style: str) -> Cells:
    """Saved as numbers, dates lose zeros: beside 2019.09, 2019.1 is October, and 1012020 is 01012020."""
    if re.fullmatch("(%[dmyYHMSjGV])+", style):
        width = len(dt.date(2000, 1, 1).strftime(style))
        digits = pc.replace_substring_regex(cells.values, r"\.0+$", "")
        return cells.respelled(digits if style[1] in "YG" else pc.utf8_lpad(digits, width, "0"))
    if style != "%Y.%m" or not cells.match(r"\d+\.0\d").any():
        return cells
    return cells.respelled(pc.utf8_rpad(cells.values, len("2019.10"), "0"))
