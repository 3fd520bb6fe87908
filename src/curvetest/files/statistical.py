"""The files of Stata, SPSS and SAS as tables, with their dates and value labels."""

import io
import re
import struct
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from curvetest.errors import InputError
from curvetest.files.conventions import Conventions
from curvetest.files.spelling import is_value
from curvetest.files.table import Role, Table, as_text

Contents = tuple[pd.DataFrame, dict[str, dict[Any, str]]]
# For each family of display formats: the seconds in its unit, and the day it counts from, or None for a duration.
Clocks = Mapping[str, tuple[int, str | None]]

_SPSS_CLOCKS: Clocks = {"[AEJS]?DATE|DATETIME|YMDHMS|MOYR|QYR|WKYR": (1, "1582-10-14"), "[DM]?TIME": (1, None)}
_SAS_CLOCKS: Clocks = {
    "DATETIME|DATEAMPM|MDYAMPM|DT[A-Z]+|NLDATM[A-Z]*|(E|B|IS)8601D[TNZX]": (1, "1960-01-01"),
    "TIME|TIMEAMPM|TOD|HHMM|HOUR|MMSS|(E|B|IS)8601T[MZ]": (1, None),
    "DATE|(DDMMYY|MMDDYY|YYMMDD|MMYY|YYMM|YYQR?)[BCDNPS]?|MONYY|YYMON|YEAR|JULIAN|(WEEK|WORD)DAT[EX]|NLDATE[A-Z]*"
    "|(E|B|IS)8601DA": (86400, "1960-01-01"),
}


def statistical_table(content: bytes, conventions: Conventions) -> Table | None:
    """None if the file is of none of these programs."""
    found = next((entry for signature, entry in _PROGRAMS.items() if re.match(signature, content)), None)
    if found is None:
        return None
    program, read = found
    try:
        frame, labels = read(io.BytesIO(content))
    except (ValueError, OSError, struct.error) as error:
        raise InputError(f"the {program} file cannot be read: {error}") from error

    def cells(index: int) -> Any:
        return pa.chunked_array(pa.array(frame.iloc[:, index], from_pandas=True)).combine_chunks()

    return Table(list(frame.columns), cells, np.arange(1, len(frame) + 1), conventions, "row", value_labels=labels)


def with_value_labels(table: Table, index: int, role: Role) -> Table:
    """The table with labels in place of this column's codes, if it serves as labels or they are all numbers.

    A covariate serves so if all its values have a label: an age whose only label is "90 or over" stays a number.
    """
    labels = table.value_labels.get(table.headers[index])
    if not labels:
        return table
    codes, texts = table.cells(index).to_pylist(), as_text(table.column(index)).to_pylist()
    used = set(codes) - {None}
    words, whole = pa.array(map(labels.get, codes, texts), pa.large_string()), used <= labels.keys()
    if role == "labels" or (role == "either" and whole):
        words = words.dictionary_encode()
    elif not (whole and all(is_value(labels[code]) for code in used)):
        _report_codes(table, index, {code: labels[code] for code in sorted(used & labels.keys())}, used)
        return table
    return replace(table, cells=lambda place: words if place == index else table.cells(place))


def check_event_labels(table: Table, index: int) -> None:
    """The code of an event is 1 by default, whatever the file calls it."""
    if label := table.value_labels.get(table.headers[index], {}).get(1):
        name = table.names[index]
        if re.search("censor|alive", label, re.IGNORECASE):
            raise InputError(f"1 in {name!r} is labelled {label!r}; give the event's label with --event-value")
        table.notes.append(f"Took 1 in {name!r}, labelled {label!r}, for an event.")


def _report_codes(table: Table, index: int, labelled: dict[Any, str], used: set[Any]) -> None:
    """A code for no answer is often labelled, and not declared missing."""
    name, others = table.names[index], used - labelled.keys()
    settled = (*table.conventions.missing, *table.conventions.not_missing)
    for code, label in labelled.items():
        if isinstance(code, str) or f"{code:g}" in settled or not others:
            continue
        advice = f"add --missing={code:g} if it is no value"
        if code < 0 <= min(others):
            raise InputError(
                f"{code:g} in {name!r} is labelled {label!r}; {advice}, or --not-missing={code:g} if it was measured"
            )
        table.notes.append(f"Took {code:g} in {name!r}, labelled {label!r}, as a number; {advice}.")
    if labelled and not others:
        table.notes.append(f"Took the codes of {name!r} as numbers, and not their labels.")


def _stata(stream: io.BytesIO) -> Contents:
    """pandas knows Stata's weekly, monthly and quarterly dates, and only ReadStat tells whose labels are whose."""
    labels = _readstat("read_dta", stream, metadataonly=True)[1].variable_value_labels
    stream.seek(0)
    return pd.read_stata(stream, convert_categoricals=False), labels


def _with_clocks(function: str, clocks: Clocks, stream: io.BytesIO) -> Contents:
    """ReadStat's own conversion would wrap durations at 24 hours, and leave months and quarters as numbers."""
    frame, about = _readstat(function, stream, disable_datetime_conversion=True)
    for name, style in about.original_variable_types.items():
        for family, (seconds, origin) in clocks.items():
            if re.fullmatch(rf"({family})[\d.]*", style or "", re.IGNORECASE):
                elapsed = (frame[name].to_numpy(float) * seconds * 1000).round().astype("timedelta64[ms]")
                frame[name] = elapsed if origin is None else np.datetime64(origin) + elapsed
    return frame, about.variable_value_labels


def _readstat(function: str, stream: io.BytesIO, **options: bool) -> Any:
    import pyreadstat

    try:
        return getattr(pyreadstat, function)(stream, **options)
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError) as error:
        raise ValueError(error) from error


_PROGRAMS: dict[bytes, tuple[str, Callable[[io.BytesIO], Contents]]] = {
    rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01": ("Stata", _stata),
    rb"\$FL[23]": ("SPSS", partial(_with_clocks, "read_sav", _SPSS_CLOCKS)),
    rb"\x00{12}\xc2\xea\x81\x60": ("SAS", partial(_with_clocks, "read_sas7bdat", _SAS_CLOCKS)),
    rb"HEADER RECORD\*{7}LIB": ("SAS", partial(_with_clocks, "read_xport", _SAS_CLOCKS)),
}
