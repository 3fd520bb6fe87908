"""What divides the columns of a text file."""

import re
from itertools import groupby

from curvetest.errors import InputError
from curvetest.files.spelling import is_value

_MARKS = "\t;|,"
_SAMPLE_CHARACTERS = 20_000
_SPACED_NUMBERS = re.compile(r" *-?\d+(,\d+)?( +-?\d+(,\d+)?)+ *")  # where any comma is a decimal mark
_NUMBER_WITH_COMMAS = re.compile(r"(?<!\S)[-+]?[\d.]+(,\d{3})*,\d+([eE][-+]?\d+)?(?!\S)")


def find_separator(lines: list[str]) -> str:
    """From the file's first lines. " " stands for any white space."""
    from clevercsv import Detector

    if all(_SPACED_NUMBERS.fullmatch(line) for line in lines):
        return " "
    # Columns padded with spaces show their pattern only once each run of spaces counts as one.
    sample = "\n".join(" ".join(filter(None, line.split(" "))) for line in lines)
    end = sample.find("\n", _SAMPLE_CHARACTERS)
    dialect = Detector().detect(sample[:end] if end > 0 else sample, delimiters=_MARKS + " ")
    if dialect and dialect.delimiter not in (None, "", " "):
        return str(dialect.delimiter)
    # The detector prefers the most cells, and dates such as "1 Jan 2020 18:00" give spaces the most.
    unquoted = [re.sub(r'"[^"]*"', "_", line) for line in lines]
    if mark := next((mark for mark in _MARKS if _divides(mark, unquoted)), None):
        return mark
    if dialect is None:
        raise InputError("cannot tell what separates the columns; name it with --separator")
    return " "


def _divides(mark: str, lines: list[str]) -> bool:
    """Whether most lines have the mark equally often, the header among them, and not just inside numbers."""
    runs = [list(run) for _, run in groupby(range(len(lines)), lambda index: lines[index].count(mark))]
    run = max(runs, key=len)
    first, above = lines[run[0]], lines[run[0] - 1] if run[0] else ""
    starts_with_data = any(map(is_value, first.split(mark) + first.split()))
    has_other_header = starts_with_data and len(above.split()) == len(first.split())
    is_outside_numbers = any(mark in _NUMBER_WITH_COMMAS.sub("", lines[index]) for index in run)
    return 2 * len(run) > len(lines) and is_outside_numbers and not has_other_header
