"""Tell rows of data from rows of words."""

import re

import numpy as np

from curvetest.files.spelling import is_value, is_word

Row = list[str]


def value_columns(rows: list[Row]) -> list[int]:
    """The columns that hold more numbers and dates than words."""
    balance = np.zeros(max(map(len, rows), default=0))
    for row in rows:
        balance[: len(row)] += [is_value(cell) - is_word(cell) for cell in row]
    return np.flatnonzero(balance > 0).tolist()


def pick(row: Row, columns: list[int]) -> Row:
    return [row[index] if index < len(row) else "" for index in columns]


def is_data(row: Row, valued: list[int]) -> bool:
    cells = pick(row, valued)
    return not any(map(is_word, cells)) and 2 * sum(map(is_value, cells)) > len(cells)


def is_text(row: Row, valued: list[int]) -> bool:
    """Whether a row has words, or is a rule, where the data have values."""
    cells = pick(row, valued)
    is_rule = all(re.fullmatch(r"[-=_:+ ]*", cell) for cell in row)
    return is_rule or (any(map(is_word, cells)) and not any(map(is_value, cells)))
