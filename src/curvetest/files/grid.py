"""Text files and spreadsheets as rows of text cells, before anything is known of their meaning."""

import csv
import io
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from curvetest.arrays import Bools, Ints
from curvetest.errors import InputError
from curvetest.files.conventions import Conventions

_ROWS = pa.large_list(pa.large_string())
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # given a free choice, the detector reads "µg/L" as Big5
_SEPARATORS = ",;\t| "
_SAMPLE_LINES = 60
_SAMPLE_CHARACTERS = 20_000
_CHUNK_ROWS = 20_000


@dataclass(frozen=True)
class Grid:
    """Rows of any length, as an Arrow array of lists, with the line of the file on which each starts.

    `separator` is " " for any white space and "" for a spreadsheet. `comments` holds the lines that start with #.
    """

    rows: Any
    lines: Ints
    separator: str = ""
    comments: tuple[tuple[int, str], ...] = ()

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
    separator = conventions.separator or _separator(sample)
    if separator != " " and sample and comment.any():
        # "#12,0.5,3" is a row whose label starts with #, and "#N/A,3" one that lacks a value.
        marked = lines.filter(comment)
        full = pc.equal(pc.count_substring(marked, separator), sample[-1].count(separator))
        comment[comment] = ~flags(pc.and_(full, pc.match_substring_regex(marked, r"^#[^\s#]")))
    comments = tuple(zip((np.flatnonzero(comment) + 1).tolist(), lines.filter(comment).to_pylist(), strict=True))
    used = ~blank & ~comment
    lines = lines.filter(used)
    pa.default_memory_pool().release_unused()  # or each copy of the text would add to the peak
    return replace(split(lines, np.flatnonzero(used) + 1, separator), comments=comments).without_empty_rows()


def split(lines: Any, numbers: Ints, separator: str) -> Grid:
    """Cut an Arrow array of lines into cells."""
    if separator == " ":
        lines = pc.utf8_trim_whitespace(pc.replace_substring(lines, "\t", " "))
    if flags(pc.match_substring(lines, '"')).any():
        return _split_quoted(lines, numbers, separator)
    rows = pc.ascii_split_whitespace(lines) if separator == " " else pc.split_pattern(lines, separator)
    return Grid(rows, numbers, separator)


def sheet_grids(content: bytes, sheet: str | None) -> tuple[list[str], Iterator[tuple[str, Grid]]]:
    """The names of a workbook's visible sheets, and the cells of the one asked for or else of each in turn."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
    except CalamineError as error:
        raise InputError(f"the file is not a workbook that can be read: {error}") from error
    visible = [entry.name for entry in book.sheets_metadata if entry.visible == SheetVisibleEnum.Visible]

    def grids() -> Iterator[tuple[str, Grid]]:
        for name in visible if sheet is None else [_sheet_name(sheet, book.sheet_names)]:
            try:
                values = book.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)
            except CalamineError as error:
                raise InputError(f"sheet {name!r} cannot be read: {error}") from error
            rows = pa.array(([_cell_text(value) for value in row] for row in values), _ROWS)
            yield name, Grid(rows, np.arange(1, len(rows) + 1)).without_empty_rows()

    return visible, grids()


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
        raise InputError("the file is not text, a workbook or Parquet; if it is text, name its --encoding")
    text = text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    return pc.split_pattern(pa.array([text], pa.large_string()), "\n").values


def _separator(lines: list[str]) -> str:
    from clevercsv import Detector

    # Columns padded with spaces show their pattern only once each run of spaces counts as one.
    sample = "\n".join(" ".join(filter(None, line.split(" "))) for line in lines)
    end = sample.find("\n", _SAMPLE_CHARACTERS)
    dialect = Detector().detect(sample[:end] if end > 0 else sample, delimiters=_SEPARATORS) if lines else None
    if lines and dialect is None:
        raise InputError("cannot tell what separates the columns; name it with --separator")
    return (dialect and dialect.delimiter) or " "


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
        while len(part := pa.array(islice(stream, _CHUNK_ROWS), _ROWS)):
            parts.append(part)
        last = starts[-2]
    except csv.Error:
        last = starts[-1]
    if last != len(lines):
        raise InputError(f"line {numbers[last]}: a quotation mark is opened and never closed")
    return Grid(pa.concat_arrays(parts)[:-1], numbers[starts[:-2]], separator)


def _sheet_name(wanted: str, names: list[str]) -> str:
    for name in names:
        if name.strip().casefold() == wanted.strip().casefold():
            return name
    if wanted.isdecimal() and 1 <= int(wanted) <= len(names):
        return names[int(wanted) - 1]
    raise InputError(f"there is no sheet {wanted!r}; the workbook has {', '.join(map(repr, names))}")


def _cell_text(value: Any) -> str:
    return repr(value).removesuffix(".0") if isinstance(value, float) else str(value)
