"""A table with a year in each row and a month in each column, as one monthly series."""

import numpy as np
import pyarrow as pa

from curvetest.errors import InputError
from curvetest.files.date_parts import month_starts, whole_numbers
from curvetest.files.gather import gather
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
    years = whole_numbers(table, year_index, "year", 1, 9999)
    dates = pa.array(month_starts(years[:, None], months).ravel(), from_pandas=True)
    others = [index for index in range(len(table.headers)) if index not in span and index != year_index]
    return gather(table, len(span), [(DATE, dates), (value_name, span)], others)
