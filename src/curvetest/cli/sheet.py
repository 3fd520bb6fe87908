"""A matrix with its sample sheet. The sheet is a second file, so its notes and errors say that they are its own."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from curvetest.cli.arguments import censoring, named_columns, table_arguments
from curvetest.cli.options import SHEET_READING
from curvetest.cli.request import Request
from curvetest.errors import InputError
from curvetest.files.conventions import Conventions
from curvetest.files.matrix import read_matrix
from curvetest.files.reading import read_table
from curvetest.files.samples import candidate_names, header_holds, pair_samples, some
from curvetest.files.table import Table
from curvetest.files.wide import without_prefix
from curvetest.present.text import count_text

_TWINS = "|".join(option.flag.removeprefix("--samples-") for option in SHEET_READING)


@dataclass(frozen=True)
class Study:
    """The test's keywords, with the matrix as y. `samples` names its columns, and `labels` its rows."""

    arguments: dict[str, Any]
    samples: list[str]
    labels: pd.DataFrame


def read_with_sheet(request: Request, conventions: Conventions, notes: list[str]) -> Study:
    """`conventions` are the matrix's. `notes` gets those of both files, even if there is an error."""
    if request.source == request.get("samples") == "-":
        raise InputError("the matrix and the sample sheet cannot both be standard input")
    with _in_sheet():
        sheet = _read_sheet(request)
    matrix = None
    try:
        with _in_sheet():
            candidates = candidate_names(sheet, request.get("samples_id")).values()
        matrix = read_table(
            request.source, (), conventions, lambda row: any(header_holds(row, names) for names in candidates)
        )
        return _study(request, matrix, sheet)
    finally:
        notes += [f"In the sample sheet: {_respelled(note)}" for note in sheet.notes] + (matrix.notes if matrix else [])


def _read_sheet(request: Request) -> Table:
    """The matrix's options do not carry over: its `--missing 0` would take away the samples of hour 0."""
    given = {option: value for option, value in request.given.items() if option in SHEET_READING}
    own = {option.name.removeprefix("samples_"): value for option, value in given.items()}
    wanted = [name for names in named_columns(request).values() for name in names]
    return read_table(request.get("samples"), wanted, Conventions(dates=request.get("dates"), row_names=True, **own))


def _study(request: Request, matrix: Table, sheet: Table) -> Study:
    pairing = pair_samples(matrix, sheet, request.get("samples_id"))
    sheet = sheet.rows(np.array(pairing.rows))  # in the matrix's order, so that the sheet's cannot matter
    with _in_sheet():
        arguments = table_arguments(
            request, without_prefix(sheet, sheet.find(request.get("x"))), named_columns(request)
        )
    data, names = pd.DataFrame(arguments["data"]), np.array([matrix.names[index] for index in pairing.columns], object)
    matrix.notes.append(f"Matched {count_text(len(names), 'sample')} by {pairing.name_column!r} in the sample sheet.")
    for column, gaps in data.isna().items():
        if gaps.any():
            matrix.notes.append(f"Left out {some(names[gaps].tolist())}, with no {column!r} in the sample sheet.")
    used = np.flatnonzero(data.notna().all(axis=1))
    if not len(used):
        raise InputError("no row of the sample sheet is complete")
    columns = [pairing.columns[place] for place in used]
    values, marks, labels = read_matrix(matrix, columns, pairing.columns, request.get("labels", ()))
    arguments |= {"data": data.iloc[used].reset_index(drop=True), "y": values} | censoring(request, marks)
    return Study(arguments, names[used].tolist(), labels)


@contextmanager
def _in_sheet() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"in the sample sheet: {_respelled(str(error))}") from error


def _respelled(message: str) -> str:
    """With the sheet's own options for those of the main file. Quoted text stays."""
    return re.sub(rf"'[^']*'|--({_TWINS})\b", lambda found: f"--samples-{found[1]}" if found[1] else found[0], message)
