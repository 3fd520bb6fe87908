"""The columns that one word on the command line stands for: a name, its replicates, or a range FIRST:LAST."""

import re
from string import ascii_lowercase

from curvetest.errors import InputError
from curvetest.files.spelling import name_key
from curvetest.files.table import Table


def find_span(table: Table, wanted: str) -> list[int]:
    """The indices of the columns, in the file's order."""
    if found := _named(table, wanted):
        return found
    if is_range(table, wanted):
        return _between(table, *wanted.split(":"))
    try:
        return [table.find(wanted)]
    except InputError:
        if found := _numbered(table, wanted):
            return found
        raise


def is_range(table: Table, wanted: str) -> bool:
    return re.fullmatch("[^:]+:[^:]+", wanted) is not None and not _named(table, wanted)


def _named(table: Table, wanted: str) -> list[int]:
    """All the columns under a merged or repeated header."""
    for key in (str, name_key):
        if found := [index for index, name in enumerate(table.headers) if name and key(name) == key(wanted)]:
            return found
    return []


def _numbered(table: Table, stem: str) -> list[int]:
    """For "Control", the columns "Control 1" and "Control 2", or "Control_rep1" or "Control-A" and those after it."""
    pattern = re.compile(rf"{re.escape(name_key(stem))}[-.(#]*(?:r|rep|replicate)?[-.]?0?(\d+|[a-z])\)?")
    marks = {
        index: found[1] for index, name in enumerate(table.headers) if (found := pattern.fullmatch(name_key(name)))
    }
    in_turn = ([str(count + 1) for count in range(len(marks))], list(ascii_lowercase[: len(marks)]))
    return list(marks) if len(marks) > 1 and list(marks.values()) in in_turn else []


def _between(table: Table, first: str, last: str) -> list[int]:
    ends = [first.strip(), last.strip()]
    # Among headers such as 0, 1, 2, 10, the range 2:5 is of positions at both ends.
    are_positions = all(end.isdecimal() and 1 <= int(end) <= len(table.headers) for end in ends)
    are_positions &= not all(_named(table, end) for end in ends)
    start, stop = ([int(end) - 1] if are_positions else find_span(table, end) for end in ends)
    if start[0] > stop[-1]:
        raise InputError(f"in {first}:{last}, {first!r} comes after {last!r} in the file; write {last}:{first}")
    return list(range(start[0], stop[-1] + 1))
