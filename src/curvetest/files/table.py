"""A file's table, whose columns are typed only when asked for, by the role that they play."""

import difflib
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from curvetest.arrays import Ints
from curvetest.errors import InputError, RowError
from curvetest.files.cells import Cells
from curvetest.files.conventions import Conventions
from curvetest.files.labels import read_labels
from curvetest.files.numbers import read_numbers
from curvetest.files.positions import read_positions
from curvetest.files.spelling import MISSING, NUMBER_LIKE, name_key

# "axis" is numbers, dates or durations. "either" is numbers if most cells look so, and else labels.
Role = Literal["axis", "numbers", "labels", "either"]


@dataclass(frozen=True)
class Table:
    """Columns not yet typed.

    Attributes
    ----------
    headers
        The names as the file gives them, "" where it gives none.
    cells
        Gives the column at an index as an Arrow array: text, unless the file stores types.
    lines, line_word
        Where each row stands in the file, and what the file's users call that.
    decimal_mark
        The mark that the file as a whole uses, as `usual_mark` gives it.
    notes
        What was skipped or decided in reading, in sentences. It grows as columns are read.
    row_names
        The columns that would name the rows, if any do: the first, or the index that pandas stored.
    value_labels
        For a column's name, the word that Stata or SPSS shows for each of its codes.
    """

    headers: list[str]
    cells: Callable[[int], Any]
    lines: Ints
    conventions: Conventions
    line_word: str = "line"
    decimal_mark: str | None = "."
    notes: list[str] = field(default_factory=list)
    row_names: tuple[int, ...] = (0,)
    value_labels: dict[str, dict[Any, str]] = field(default_factory=dict)

    @cached_property
    def names(self) -> list[str]:
        """A distinct name for each column."""
        counts = Counter(self.headers)
        return [
            name if name and counts[name] == 1 else f"{name} (column {place})" if name else f"column {place}"
            for place, name in enumerate(self.headers, 1)
        ]

    def find(self, wanted: str) -> int:
        """The index of a column, given by its name or else by its position from 1."""
        for key in (str, name_key):
            found = [index for index, name in enumerate(self.headers) if name and key(name) == key(wanted)]
            if len(found) > 1:
                places = " and ".join(str(index + 1) for index in found)
                raise InputError(f"columns {places} are named {wanted!r}; give the position of the one you mean")
            if found:
                return found[0]
        if wanted in self.names:
            return self.names.index(wanted)
        if wanted.isdecimal() and 1 <= int(wanted) <= len(self.headers):
            return int(wanted) - 1
        raise InputError(f"there is no column {wanted!r}; {self._suggestion(wanted)}")

    def column(self, index: int) -> Cells:
        return Cells(self.names[index], self.cells(index), self.conventions, self.notes.append)

    def rows(self, chosen: Ints) -> "Table":
        """These rows only, in this order. The notes are shared."""
        return replace(self, cells=lambda index: self.cells(index).take(chosen), lines=self.lines[chosen])

    def read(self, index: int, role: Role) -> "pd.Series[Any]":
        """One column's values, with NaN or NaT for the missing."""
        cells = self.column(index)
        with self.citing_lines():
            return pd.Series(self._typed(cells, role), name=cells.name, copy=False)

    def citing_lines(self) -> AbstractContextManager[None]:
        """Restate an error about a row of these columns with its place in the file."""
        return _citing(self.lines, self.line_word)

    def _typed(self, cells: Cells, role: Role) -> Any:
        kind = cells.values.type
        if pa.types.is_temporal(kind) and not pa.types.is_time(kind) and role != "labels":
            return cells.values.to_pandas(date_as_object=False)
        if (pa.types.is_floating(kind) or pa.types.is_decimal(kind)) and role != "labels":
            if role != "axis" or not _may_be_dates(cells):
                return read_numbers(cells, ".")
            cells = _as_written(cells)
        text = cells.holding(as_text(cells))
        filled = text.without_missing(MISSING)
        is_category = pa.types.is_dictionary(kind)
        if role == "labels" or (role == "either" and (is_category or not filled.mostly_match(NUMBER_LIKE))):
            return read_labels(text)
        values = (read_positions if role == "axis" else read_numbers)(filled, self.decimal_mark)
        if pd.isna(values).all():
            raise InputError(f"column {cells.name!r} holds no values")
        return values

    def _suggestion(self, wanted: str) -> str:
        named = {name_key(name): name for name in self.headers if name}
        if not named or wanted.isdecimal():
            advice = "" if named else " and no header, so give a position from 1, or the --header line"
            return f"the table has {len(self.headers)} columns{advice}"
        key = name_key(wanted)
        near = [*difflib.get_close_matches(key, named), *(other for other in named if key and other.startswith(key))]
        if near:
            return f"did you mean {' or '.join(repr(named[other]) for other in list(dict.fromkeys(near))[:3])}?"
        return f"the table has {', '.join(map(repr, self.names[:20]))}{', ...' if len(self.names) > 20 else ''}"


@contextmanager
def _citing(lines: Ints, line_word: str) -> Iterator[None]:
    try:
        yield
    except RowError as error:
        raise InputError(f"column {error.column!r}, {line_word} {lines[error.row]}: {error.problem}") from error


def _may_be_dates(cells: Cells) -> bool:
    """Stored numbers go the slower way of text only if they are large enough to begin with a year."""
    return bool(cells.conventions.date_format) or (pc.max(cells.sample().values).as_py() or 0) > 1000


def _as_written(cells: Cells) -> Cells:
    """Stored numbers, ready to be cast to text: there a long whole float would get an exponent."""
    values = pc.if_else(pc.is_nan(cells.values), None, cells.values)
    with suppress(pa.ArrowInvalid):
        values = values.cast(pa.int64())
    return replace(cells, values=values, conventions=replace(cells.conventions, decimal="."))


def as_text(cells: Cells) -> Any:
    try:
        return pc.utf8_trim_whitespace(cells.values.cast(pa.large_string()))
    except pa.ArrowException as error:
        raise InputError(f"column {cells.name!r} holds {cells.values.type}, not numbers, dates or text") from error
