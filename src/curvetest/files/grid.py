"""Rows of text cells, before anything is known of their meaning, and a text file as such rows."""

import csv
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from curvetest.arrays import Bools, Ints
from curvetest.errors import InputError
from curvetest.files.conventions import Conventions
from curvetest.files.separator import find_separator

ROWS = pa.large_list(pa.large_string())
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # given a free choice, the detector reads "µg/L" as Big5
_SAMPLE_LINES = 60
_CHUNK_ROWS = 20_000


class Merge(NamedTuple):
    """A sheet's merged cells: their first and last line, and the indices of their first and last column."""

    top: int
    bottom: int
    left: int
    right: int


@dataclass(frozen=True)
class Grid:
    """Rows of any length, as an Arrow array of lists, with the line of the file on which each starts.

    `separator` is " " for any white space and "" for a spreadsheet. `comments` holds the lines that start with #.
    `example` is a line of data as it was written, with its quotation marks.
    """

    rows: Any
    lines: Ints
    separator: str = ""
    comments: tuple[tuple[int, str], ...] = ()
    merges: tuple[Merge, ...] = ()
    example: str = ""

    def __len__(self) -> int:
        return len(self.lines)

    @property
    def widths(self) -> Ints:
        return np.asarray(self.rows.value_lengths())

    def cells(self, index: int) -> Any:
        """One column, trimmed, with "" where a row is too short."""
        places = pa.array(self.rows.offsets.to_numpy()[:-1] + index, mask=self.widths <= index)
        return pc.utf8_trim_whitespace(self.rows.values.take(places)).fill_null("")

    def texts(self, chosen: slice) -> list[list[str]]:
        return [[cell.strip() for cell in row] for row in self.rows[chosen].to_pylist()]

    def part(self, chosen: slice) -> "Grid":
        return replace(self, rows=self.rows[chosen], lines=self.lines[chosen])

    def without_empty_rows(self) -> "Grid":
        written = flags(pc.and_(pc.not_equal(self.rows.values, ""), pc.invert(pc.utf8_is_space(self.rows.values))))
        filled = np.diff(np.append(0, written.cumsum(dtype=np.int32))[self.rows.offsets.to_numpy()]) > 0
        return self if filled.all() else replace(self, rows=self.rows.filter(filled), lines=self.lines[filled])


def flags(mask: Any) -> Bools:
    """An Arrow array of booleans as a NumPy one, with False for null."""
    return np.asarray(mask.fill_null(False))


def text_grid(content: bytes, conventions: Conventions) -> Grid:
    lines = _lines(content, conventions.encoding)
    blank, comment = (flags(pc.match_substring_regex(lines, pattern)).copy() for pattern in (r"^\s*$", r"^ *#"))
    sample = lines.take(np.flatnonzero(~blank & ~comment)[:_SAMPLE_LINES]).to_pylist()
    separator = conventions.separator or find_separator(sample)
    if separator != " " and sample and comment.any():
        # "#12,0.5,3" is a row whose label starts with #, and "#N/A,3" one that lacks a value.
        marked = lines.filter(comment)
        full = pc.equal(pc.count_substring(marked, separator), sample[-1].count(separator))
        comment[comment] = ~flags(pc.and_(full, pc.match_substring_regex(marked, r"^#[^\s#]")))
    comments = tuple(zip((np.flatnonzero(comment) + 1).tolist(), lines.filter(comment).to_pylist(), strict=True))
    used = ~blank & ~comment
    lines = lines.filter(used)
    pa.default_memory_pool().release_unused()  # or each copy of the text would add to the peak
    grid, example = split(lines, np.flatnonzero(used) + 1, separator), sample[len(sample) // 2] if sample else ""
    return replace(grid, comments=comments, example=example).without_empty_rows()


def split(lines: Any, numbers: Ints, separator: str) -> Grid:
    """Cut an Arrow array of lines into cells."""
    if separator == " ":
        lines = pc.utf8_trim_whitespace(pc.replace_substring(lines, "\t", " "))
    if flags(pc.match_substring(lines, '"')).any():
        return _split_quoted(lines, numbers, separator)
    rows = pc.ascii_split_whitespace(lines) if separator == " " else pc.split_pattern(lines, separator)
    return Grid(rows, numbers, separator)


def _lines(content: bytes, encoding: str | None) -> Any:
    from charset_normalizer import from_bytes

    if encoding is None:
        # Tables are not prose, so the detector's scores say little: take the first encoding that fits at all.
        matches = from_bytes(content, cp_isolation=_ENCODINGS, threshold=np.inf, preemptive_behaviour=False)
        match = min(matches, key=lambda match: _ENCODINGS.index(match.encoding), default=None)
        text = "\0" if match is None else str(match)
    else:
        try:
            text = content.decode(encoding)
        except (LookupError, UnicodeError) as error:
            raise InputError(f"the file cannot be read with --encoding {encoding}: {error}") from error
    if "\0" in text:
        raise InputError(
            "the file is not text, a workbook, Parquet, or of Stata, SPSS or SAS; if it is text, name its --encoding"
        )
    text = text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    return pc.split_pattern(pa.array([text], pa.large_string()), "\n").values


def _split_quoted(lines: Any, numbers: Ints, separator: str) -> Grid:
    chunks = (lines[start : start + _CHUNK_ROWS].to_pylist() for start in range(0, len(lines), _CHUNK_ROWS))
    # One line more, which a quotation mark that is never closed would swallow.
    reader = csv.reader(chain(chain.from_iterable(chunks), ["end"]), delimiter=separator, skipinitialspace=True)
    starts = [0]

    def rows() -> Iterator[list[str]]:
        for row in reader:
            starts.append(reader.line_num)
            yield row

    parts, stream = [], rows()
    try:
        while len(part := pa.array(islice(stream, _CHUNK_ROWS), ROWS)):
            parts.append(part)
        last = starts[-2]
    except csv.Error:
        last = starts[-1]
    if last != len(lines):
        raise InputError(f"line {numbers[last]}: a quotation mark is opened and never closed")
    return Grid(pa.concat_arrays(parts)[:-1], numbers[starts[:-2]], separator)
