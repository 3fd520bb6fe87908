"""Which row of a sample sheet describes which column of a matrix. Only names decide, never places."""

import difflib
import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from curvetest.errors import InputError
from curvetest.files.table import Table, as_text
from curvetest.present.text import listing

_MOST_NAMED = 6
# featureCounts heads each column with the path of its alignments.
_ALIGNMENTS = re.compile(r"(?:.*[/\\])?(.+\.(?:bam|sam|cram))", re.IGNORECASE)

Owners = dict[str, list[int]]


@dataclass(frozen=True)
class Pairing:
    """Row `rows[i]` of the sheet describes column `columns[i]` of the matrix. They are in the matrix's order."""

    name_column: str
    rows: list[int]
    columns: list[int]


def candidate_names(sheet: Table, chosen: str | None) -> dict[int, list[str]]:
    """The cells of each column of the sheet that may hold the samples' names."""
    indices = range(len(sheet.names)) if chosen is None else [sheet.find(chosen)]
    texts = {index: _texts(sheet, index) for index in indices}
    distinct = {index: names for index, names in texts.items() if 2 * len(set(names) - {""}) > len(names)}
    return distinct or texts


def header_holds(header: Sequence[str], names: Collection[str]) -> bool:
    """Whether a row of cells has most of these names."""
    return 2 * len(_owners(header, names)) > len(set(names))


def pair_samples(matrix: Table, sheet: Table, chosen: str | None) -> Pairing:
    """`chosen` is the sheet's column of names. By default that is the one whose values are the matrix's headers."""
    indices = range(len(sheet.names)) if chosen is None else [sheet.find(chosen)]
    texts = {index: _texts(sheet, index) for index in indices}
    owners = {index: _owners(matrix.headers, names) for index, names in texts.items()}
    best = max(owners, key=lambda index: len(owners[index]))
    if not owners[best]:
        raise _unmatched(matrix, sheet, texts)
    # A rival need not match as well: one slip in the true names must not hand the matter to the rows' numbers.
    for other in owners:
        pairs = zip(texts[best], texts[other], strict=True)
        differs = any(owners[other].get(theirs) not in (None, owners[best].get(ours)) for ours, theirs in pairs)
        if differs and 2 * len(owners[other]) > len(sheet.lines):
            raise InputError(
                f"both {sheet.names[best]!r} and {sheet.names[other]!r} in the sample sheet match the matrix's "
                "headers, in different ways; say which holds the samples' names with --samples-id"
            )
    _check_names(sheet, best, texts[best])
    _check_owners(matrix, sheet.names[best], texts[best], owners[best])
    columns = [owners[best][name][0] for name in texts[best]]
    return Pairing(sheet.names[best], sorted(range(len(columns)), key=columns.__getitem__), sorted(columns))


def some(names: Sequence[str]) -> str:
    """The names in quotation marks, or the first few and a count of the rest."""
    shown = list(map(repr, names))
    if len(shown) > _MOST_NAMED + 1:
        shown[_MOST_NAMED:] = [f"{len(shown) - _MOST_NAMED:,} more"]
    return listing(shown)


def _texts(table: Table, index: int) -> list[str]:
    try:
        return [_plain(text or "") for text in as_text(table.column(index)).to_pylist()]
    except InputError:  # a column of lists, say, which names nothing
        return [""] * len(table.lines)


def _plain(name: str) -> str:
    return unicodedata.normalize("NFC", " ".join(name.split()))


def _owners(headers: Sequence[str], names: Collection[str]) -> Owners:
    """The places among the headers of each name that is there."""
    known, owners = set(names) - {""}, defaultdict(list)
    for place, header in enumerate(map(_plain, headers)):
        if name := next((name for name in _spellings(header) if name in known), None):
            owners[name].append(place)
    return dict(owners)


def _spellings(header: str) -> list[str]:
    """For "out/a.sorted.bam", also "a.sorted.bam", "a.sorted" and "a"."""
    parts = path[1].split(".") if (path := _ALIGNMENTS.fullmatch(header)) else []
    return [header, *(".".join(parts[:end]) for end in range(len(parts), 0, -1))]


def _unmatched(matrix: Table, sheet: Table, texts: dict[int, list[str]]) -> InputError:
    first = _texts(matrix, 0)
    if any(header_holds(first, names) for names in texts.values() if not all(map(str.isdecimal, names))):
        return InputError(
            f"the samples' names are in the matrix's column {matrix.names[0]!r}, but must be its headers; "
            "transpose it, so that each sample is a column"
        )
    subject = "no column of the sample sheet holds"
    if len(texts) == 1:
        subject = f"column {sheet.names[next(iter(texts))]!r} of the sample sheet does not hold"
    return InputError(
        f"{subject} the matrix's headers, which are {some(matrix.names)}; "
        "spell the names alike in both, or give the matrix's --header line"
    )


def _check_names(sheet: Table, index: int, names: list[str]) -> None:
    seen: dict[str, int] = {}
    for name, line in zip(names, sheet.lines, strict=True):
        if not name:
            raise InputError(f"{sheet.line_word} {line} of the sample sheet has no name in {sheet.names[index]!r}")
        if seen.setdefault(name, line) != line:
            raise InputError(
                f"the sample sheet has {name!r} twice in {sheet.names[index]!r}, on {sheet.line_word}s {seen[name]} "
                f"and {line}; each sample needs one row and a name of its own"
            )


def _check_owners(matrix: Table, name_column: str, names: list[str], owners: Owners) -> None:
    for name, places in owners.items():
        if len(places) > 1:
            raise InputError(
                f"columns {listing([str(place + 1) for place in places])} of the matrix are each named for the sample "
                f"{name!r}; give each a name of its own"
            )
    if lacking := [name for name in names if name not in owners]:
        taken = {places[0] for places in owners.values()}
        free = {header.casefold(): header for place, header in enumerate(matrix.headers) if place not in taken}
        near = difflib.get_close_matches(lacking[0].casefold(), free, 1, 0.5)
        raise InputError(
            f"the matrix has no column for {some(lacking)}, which the sample sheet lists in {name_column!r}; "
            "correct the name or take its row out"
            + (f". The nearest header to {lacking[0]!r} is {free[near[0]]!r}" if near else "")
        )
