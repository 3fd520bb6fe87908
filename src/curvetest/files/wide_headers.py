"""Headers such as CT18, 0.5 h or ZT4_rep2: the words are taken off, and the rest is read as a column of x is."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from curvetest.arrays import Bools
from curvetest.files.cells import Cells
from curvetest.files.conventions import Conventions
from curvetest.files.formats import fits_format
from curvetest.files.positions import read_positions
from curvetest.files.spelling import DATE_LIKE, DOTTED_DATE, GAPS, YEARS
from curvetest.files.table import Table

# These only find where a value ends. A dot after a letter is R's for a space, as in day.7.
_DIGITS = rf"[1-9]\d{{0,2}}(?:[.,{GAPS}]\d{{3}})+(?:[.,]\d+)?(?!\d)|\d+(?:[.,]\d+)?|(?<![^\s_=(+−-])\.\d+"
_NUMBER = rf"[-−–+]?(?:{_DIGITS})(?:e[-+]?\d+)?"
_DATE = rf"{YEARS}(?:[-_/.]\d\d?[-_/.]\d\d?|[-_/]\d\d|Q[1-4])|\d\d?[/.]\d\d?[/.](?:\d{{4}}|\d\d)"
_REPLICATE = r"[-_. ]*r(?:ep)?[-_. ]?\d+|[-_. ]\d+|[-_.][a-f]"
_NUMBERED, _DATED = (
    re.compile(rf"(\D*?)({value})([^\d^]*?)(?:{_REPLICATE})?", re.IGNORECASE) for value in (_NUMBER, _DATE)
)
_WHOLE_DATE = re.compile(rf"{DATE_LIKE}|{DOTTED_DATE}|\d{{8}}T\d+", re.IGNORECASE)


@dataclass(frozen=True)
class Header:
    """The text as written, and its value with the words on either side. The mark of a replicate is in none of those."""

    text: str
    before: str
    value: str
    after: str


def split_headers(texts: Sequence[str], conventions: Conventions) -> dict[int, Header]:
    """The headers that hold a value, by their place."""
    if (style := conventions.date_format) and (fitting := fits_format(texts, style)).any():
        # A header with the digits of the others is kept although it does not fit, so that the slip gets named.
        shapes = [re.sub(r"\d+", "0", text) for text in texts]
        dated = {shape for shape, fits in zip(shapes, fitting, strict=True) if fits}
        return {place: Header(text, "", text, "") for place, text in enumerate(texts) if shapes[place] in dated}
    # Alone, 2000_01 could be a month or the first replicate of a dose.
    dates = sum(_DATED.fullmatch(text) is not None for text in texts)
    pattern = _DATED if 2 * dates > sum(re.search(r"\d", text) is not None for text in texts) else _NUMBERED
    return {place: header for place, text in enumerate(texts) if (header := _split(text, pattern) or _split(text))}


def header_positions(groups: list[list[Header]], table: Table) -> Any:
    """x for all the headers in turn. Those of a group have the same words. A RowError counts the headers."""
    values = [value for group in groups for value in _values(group, table.conventions)]
    written = pa.array([header.text for group in groups for header in group])
    # The options describe the cells below: no header is a code for a missing value, and one may show its own mark.
    conventions = Conventions(dates=table.conventions.dates, not_missing=tuple(values))
    cells = Cells("the header", pa.array(values, pa.large_string()), conventions, table.notes.append, written)
    cells.refuse(
        np.concatenate([_lost_signs(group) for group in groups]),
        "{} may have lost a minus sign, for which R writes a dot; keep the headers with check.names = FALSE",
    )
    cells.refuse(
        np.concatenate([_renamed_repeats(group) for group in groups]),
        "{} could be a repeated header, to which pandas and R add .1; write replicates alike or with _1 and _2. "
        "If the decimals are real, end them with a zero, as in 4.10",
    )
    cells.refuse(
        np.array([bool(header.before) and " " in header.value for group in groups for header in group]),
        "{} could hold thousands or end in a replicate; take out the space, or write _ for it before a replicate",
    )
    cells.refuse(
        np.concatenate([_decimal_or_replicate(group) for group in groups]),
        "{} could end in a decimal or in a replicate; write decimals as 0.50, and replicates as _1 and _2",
    )
    return read_positions(cells, table.conventions.decimal or table.decimal_mark)


def shared_prefix(cells: Cells) -> str:
    """The word that stands before a number in every cell, or ""."""
    texts = cells.values.drop_null().unique().to_pylist()
    headers = list(split_headers(texts, cells.conventions).values())
    if len(headers) < len(texts) or not headers or not re.fullmatch(r"[^\W\d]+ ?", headers[0].before):
        return ""
    if any(header.text != headers[0].before + header.value for header in headers):
        return ""
    return headers[0].before + "-" * _hyphenated(headers)


def _split(text: str, pattern: re.Pattern[str] = _NUMBERED) -> Header | None:
    if _WHOLE_DATE.fullmatch(text):
        return Header(text, "", text, "")
    parts = pattern.fullmatch(text)
    return Header(text, parts[1], parts[2], parts[3]) if parts else None


def _hyphenated(group: list[Header]) -> bool:
    """As in day-0, day-7, where the hyphen is no minus."""
    return all(header.before[-1:].strip() and header.value.startswith("-") for header in group)


def _values(group: list[Header], conventions: Conventions) -> list[str]:
    start = int(_hyphenated(group))
    values = [header.value[start:] for header in group]
    if conventions.date_format:
        return values
    # R writes a dot for any mark in a date, so after a prefix, dots do not put the day first.
    marks = "[_.]" if group[0].before else "_"
    return [re.sub(marks, "/", value) if re.fullmatch(_DATE, value) else value for value in values]


def _lost_signs(group: list[Header]) -> Bools:
    """R turns -8 into X.8, 1e-06 into X1e.06, and day-7 beside day7 into day.7."""
    dots = np.array([len(header.before) - len(header.before.rstrip(".")) for header in group])
    lost = np.array([re.match(r"X(\.|[\d.]+e\.)\d", header.text) is not None for header in group])
    return np.asarray(lost | (dots > dots.min()))


def _decimal_or_replicate(group: list[Header]) -> Bools:
    """As in ZT0.1, ZT0.2, ZT4.1, ZT4.2, or in t0, t0_5, t1, t1_5."""
    decimals: dict[str, list[str]] = {}
    for whole, _, decimal in (header.value.partition(".") for header in group):
        decimals.setdefault(whole, []).append(decimal)
    if len(decimals) > 1 and all(own == [*"123456789"[: max(len(own), 2)]] for own in decimals.values()):
        return np.ones(len(group), dtype=bool)
    marks = [found[1] if (found := re.search(r"(?<=\d)_(\d+)$", header.text)) else "" for header in group]
    halves = "" in marks and {*marks} <= {"", "5", "25", "75"}
    return np.array([halves and bool(mark) for mark in marks])


def _renamed_repeats(group: list[Header]) -> Bools:
    """As in ZT0, ZT0.1, ZT4, ZT4.1, but not in the doses 0, 0.1, 1, 10 or in even steps of a tenth."""
    origins: dict[str, Header] = {}
    texts = {header.text for header in group}
    for header in group:
        count = 1
        while (repeat := f"{header.text}.{count}") in texts:
            origins[repeat], count = header, count + 1
    repeated = {header.text for header in origins.values()}
    doubtful = np.array([header.text in origins and header.value != origins[header.text].value for header in group])
    firsts = [header for header in group if header.text not in origins]
    are_decimals = (
        len(firsts) < 2
        or all(not header.value.strip("0") for header in origins.values())
        or any(text.endswith(".9") for text in origins)
        or any("." in header.value and header.text not in repeated for header in firsts)
    )
    return np.asarray(doubtful & (not are_decimals))
