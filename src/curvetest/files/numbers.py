"""Cells as numbers."""

import contextlib
import re
from collections.abc import Iterable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from curvetest.arrays import Floats
from curvetest.files.cells import Cells
from curvetest.files.spelling import GAPS

_TRUE, _FALSE = "true|yes", "false|no"
_EITHER_MARK = r"[-+]?[1-9]\d{0,2}[.,]\d{3}"
_WITH_UNIT = re.compile(r"([$€£] ?)?[-+]?[\d.,]*\d( ?(?:[%$€£]|[°µμA-Za-z][^\d\s]*))?")
_NINES = [99, 999, 9999, 99999, 999999, 9999999, 9.99, 9.999, 99.9, 99.99, 99.999, 999.9, 999.99, 999.999, 9999.9]
_MAGNITUDES = np.array([*_NINES, 9999.99, 99999.9, 32767, 32768, 1e20, 1e30, 1e36, 9.96921e36])
_SENTINELS = np.concatenate([_MAGNITUDES, _MAGNITUDES.astype(np.float32)])


def _grammar(mark: str) -> str:
    """A number with this decimal mark, whose thousands may be grouped by the other mark or by gaps."""
    group = f"[{',' if mark == '.' else '.'}{GAPS}]"
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:{group}\d{{3}})+)"
    return rf"[-+]?(?:(?:{whole}(?:[{mark}]\d*)?|[{mark}]\d+)(?:e[-+]?\d+)?|inf|infinity)"


def usual_mark(cells: Sequence[str], separator: str) -> str | None:
    """The decimal mark of a file, from a sample of all its cells.

    None if it could well be either, and "" if nothing shows it but a point is likely.
    """
    point, comma = (re.compile(_grammar(mark)) for mark in ".,")
    votes = [bool(point.fullmatch(cell)) - bool(comma.fullmatch(cell)) for cell in cells]
    if separator and (1 in votes) != (-1 in votes):
        return "." if 1 in votes else ","
    if separator == ";" or any(re.fullmatch(r"[-+]?\d+,\d+", cell) for cell in cells):
        return None
    return "" if separator else "."


def is_boolean(words: Iterable[str]) -> bool:
    """Whether `read_numbers` would take these words for ones and zeros."""
    return all(re.fullmatch(f"{_TRUE}|{_FALSE}", word, re.IGNORECASE) for word in words)


def read_numbers(cells: Cells, usual: str | None, problem: str = "is not a number; correct it") -> Floats:
    """`usual` is the file's decimal mark, for a column such as "1,250" that does not show its own.

    `problem` is what to say of other text.
    """
    if not pa.types.is_large_string(cells.values.type):
        values = np.array(cells.values.cast(pa.float64(), safe=False))
    elif cells.all_match(f"{_TRUE}|{_FALSE}"):
        values = np.where(cells.present, cells.match(_TRUE), np.nan)
    else:
        values = _parse(_without_unit(cells), usual, problem)
    values[np.isin(values, as_numbers(cells.conventions.missing))] = np.nan
    _refuse_sentinels(cells, values)
    return values


def _parse(cells: Cells, usual: str | None, problem: str) -> Floats:
    if usual == "" and not _may_be_grouped(cells):
        usual = "."
    if (cells.conventions.decimal or usual) == ".":
        with contextlib.suppress(pa.ArrowInvalid):  # most columns need nothing more
            return np.array(cells.values.cast(pa.float64()))
    cells = cells.holding(pc.replace_substring(pc.replace_substring(cells.values, "−", "-"), "–", "-"))
    fits = {mark: cells.match(_grammar(mark)) for mark in ".,"}
    lead = int(fits["."].sum()) - int(fits[","].sum())
    mark = cells.conventions.decimal or ("." if lead > 0 else "," if lead < 0 else usual)
    bad = cells.present & ~fits[mark or "."]
    cells.refuse(bad & cells.among((cells.name,)), "{} repeats the header; keep one table in each file or sheet")
    cells.refuse(
        bad & cells.match("[<>≤≥].*"),
        "{} is a limit, not a value. Only the measurements may hold limits, and each must be a number, as in <0.25; "
        "leaving such rows out or filling them in can fake a trend",
    )
    cells.refuse(
        bad & cells.match(r"n\.?d\.?|bdl|bl?l?o[dq]"),
        "{} may stand for a value below a limit, which must not be left out; write the limit, as in <0.25. "
        "If it means that nothing was measured, add --missing {}",
    )
    cells.refuse(
        bad & (fits["."] | fits[","]), "{} has another decimal mark than the rest; correct it, or set --decimal"
    )
    cells.refuse(bad, f"{{}} {problem}, or if it means that there is no value, add --missing {{}}")
    if not mark:
        cells.refuse(cells.match(_EITHER_MARK), "{} could hold decimals or thousands; say --decimal point or comma")
    grouping = f"[{'.' if mark == ',' else ','}{GAPS}]"
    plain = pc.replace_substring(pc.replace_substring_regex(cells.values, grouping, ""), ",", ".")
    return np.array(plain.cast(pa.float64()))


def _may_be_grouped(cells: Cells) -> bool:
    """As with 1,457, or 1.457 beside 700: decimals seldom have three places in every cell but the hundreds."""
    if pc.any(pc.match_substring(cells.values, ",")).as_py():
        return True
    if not (pc.any(pc.match_substring(cells.values, ".")).as_py() and cells.all_match(r"[-+−]?\d{1,3}(\.\d{3})?")):
        return False
    measured = ~cells.match("999|-9[9.]*0*")  # codes for missing values have a message of their own
    return all((cells.match(pattern) & measured).any() for pattern in (_EITHER_MARK, r"[-+−]?[1-9]\d\d"))


def _without_unit(cells: Cells) -> Cells:
    """Drop a unit such as "%", but only if every cell has the same one."""
    first = _WITH_UNIT.fullmatch("".join(cells.values.drop_null()[:1].to_pylist()))
    before, after = first.groups("") if first else ("", "")
    if not (before or after) or not cells.all_match(rf"(?-i:\Q{before}\E[-+]?[\d.,]*\d\Q{after}\E)"):
        return cells
    cells.note(f"Read {cells.name!r} as numbers, without the {(before + after).strip()!r} in every cell.")
    return cells.holding(pc.replace_substring_regex(cells.values, rf"^\Q{before}\E(.*)\Q{after}\E$", r"\1"))


def as_numbers(texts: Sequence[str]) -> list[float]:
    numbers = [float(text.replace(",", ".")) for text in texts if re.fullmatch(r"[-+]?\d*[.,]?\d+(e[-+]?\d+)?", text)]
    return [*numbers, *(float(np.float32(number)) for number in numbers if abs(number) < 1e38)]


def _refuse_sentinels(cells: Cells, values: Floats) -> None:
    """Refuse a code such as -999 that lies further from the other values than they span, or is alone in its sign."""
    suspect = np.isin(np.abs(values), _SENTINELS) & ~np.isin(values, as_numbers(cells.conventions.not_missing))
    others = values[~suspect & np.isfinite(values)] if suspect.any() else values[:0]
    if len(others):
        low, high = others.min(), others.max()
        far = suspect & ((values < 2 * low - high) | (values > 2 * high - low) | ((values < 0) & (low >= 0)))
        code = f"{values[far.argmax()]:.7g}"
        cells.refuse(
            far,
            f"{code} looks like a code for a missing value, as the others run from {low:g} to {high:g}; "
            f"add --missing={code} if it is, or --not-missing={code} if it was measured",
        )
