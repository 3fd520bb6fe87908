"""A table with a year in each row and a month in each column, as one monthly series."""

from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from curvetest.errors import InputError, RowError
from curvetest.files.spelling import MONTH_NUMBERS, name_key
from curvetest.files.table import Table

DATE = "date"


def stack_months(table: Table, year: str, first: str, last: str, value_name: str) -> Table:
    """A row for each year and month: its first day, its value, and then the columns that are not months.

    The first two columns are named `DATE` and `value_name`.
    """
    span, year_index = range(table.find(first), table.find(last) + 1), table.find(year)
    months = np.array([MONTH_NUMBERS.get(name_key(table.headers[index]).rstrip("."), 0) for index in span])
    if len(span) == 12 and not months.any():
        months = np.arange(1, 13)
    if not len(span) or not months.all() or (np.diff(months) <= 0).any() or year_index in span:
        raise InputError(f"--stack {first}:{last} must span columns named for months in calendar order, or any twelve")
    years = table.read(year_index, "numbers").to_numpy()
    if (bad := (years % 1 > 0) | (years < 1) | (years > 9999)).any():
        with table.citing_lines():
            raise RowError(table.names[year_index], int(bad.argmax()), f"{years[bad][0]:g} is not a year; see --x")

    rows = np.repeat(np.arange(len(years)), len(span))
    elapsed = (12 * (years[:, None] - 1970) + months - 1).ravel()
    dates = np.nan_to_num(elapsed).astype(np.int64).astype("datetime64[M]").astype("datetime64[us]")
    others = [index for index in range(len(table.headers)) if index not in span and index != year_index]

    def cells(index: int) -> Any:
        if index == 0:
            return pa.array(dates, mask=np.isnan(elapsed))
        if index > 1:
            return table.cells(others[index - 2]).take(rows)
        by_month = pa.concat_arrays([table.cells(month).cast(pa.large_string()) for month in span])
        return by_month.take(np.arange(len(rows)).reshape(len(span), -1).T.ravel())

    headers = [DATE, value_name, *(table.headers[index] for index in others)]
    return replace(table, headers=headers, cells=cells, lines=table.lines[rows])
