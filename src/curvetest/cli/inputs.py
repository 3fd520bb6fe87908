"""The reading step: a request's file and columns to the arguments of the library's function."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, fields, replace
from typing import Any

import numpy as np
import pandas as pd

from curvetest.cli.arguments import Columns, censoring, named_columns, settings_of, table_arguments
from curvetest.cli.matrix import chosen_rows, citing_samples, sized
from curvetest.cli.options import BY, GROUP, LAYOUT, MATRIX, SAMPLES, SHEET, SHEET_READING, STACK, WIDE, XY, X, Y
from curvetest.cli.outputs import tell
from curvetest.cli.request import Request
from curvetest.cli.several import EACH_COLUMN, with_one_x, with_one_y
from curvetest.cli.sheet import read_with_sheet
from curvetest.errors import InputError
from curvetest.files.conventions import Conventions
from curvetest.files.gather import Gathered
from curvetest.files.netcdf import is_netcdf, open_netcdf
from curvetest.files.reading import read_table
from curvetest.files.stack import stack_months
from curvetest.files.table import Table
from curvetest.files.wide import read_wide
from curvetest.present.text import Places

_FROM_ONE = Places("Outliers, counted from 1", "row", lambda row: str(row + 1))  # as errors count a NetCDF series


@dataclass(frozen=True)
class Inputs:
    """Keywords for the test, or for `screen` if there are `many` series.

    `citing` restates an error about a row with its line, and `places` names outliers in the same way. `labels`
    describe the rows of a wide table.
    """

    arguments: dict[str, Any]
    many: bool
    notes: Sequence[str] = ()
    citing: AbstractContextManager[None] = field(default_factory=nullcontext)
    labels: pd.DataFrame | None = None
    places: Places = _FROM_ONE


def read_inputs(request: Request) -> Inputs:
    if is_netcdf(request.source):
        return _from_netcdf(request)
    if request.get("samples") is not None:
        return _from_samples(request)
    request.refuse([*SHEET, *SHEET_READING], "goes with --samples")
    if request.get("wide"):
        return _from_wide(request)
    request.refuse(WIDE, "goes with --wide")
    request.refuse(MATRIX, "goes with --wide or --samples")
    table, columns = _open_table(request)
    try:
        if not request.get("stack"):
            table, columns = with_one_y(request, *with_one_x(table, columns))
        if request.question.name == "equality" and GROUP not in columns:
            raise InputError("equality needs --group, or a column of --y for each group")
        arguments = table_arguments(request, table, columns)
        if GROUP in columns and GROUP not in request.given:  # the first column is the reference, whatever its name
            groups = arguments["data"][arguments["group"]]
            arguments["data"][arguments["group"]] = groups.cat.reorder_categories(groups.dropna().unique().tolist())
        return Inputs(arguments, BY in columns, table.notes, table.citing_lines(), places=_places(table, arguments))
    finally:
        tell(table.notes)  # a skipped line may be the very cause of an error


def _places(table: Table, arguments: dict[str, Any]) -> Places:
    """Where a line holds several measurements, the column is named too."""

    def name(row: int) -> str:
        column = f" ({table.source(table.find(arguments['y']), row)})" if isinstance(table, Gathered) else ""
        return f"{table.lines[row]}{column}"

    return Places("Outliers in the file", table.line_word, name)


def _from_wide(request: Request) -> Inputs:
    others = [option for option in request.given if option.role and option.name != "x"]
    request.refuse([STACK, *others], "does not go with --wide, where each row is a whole series")
    request.refuse_several("--wide")
    table, grouped = read_table(request.source, (), _conventions(request)), GROUP in request.question.options
    try:
        wide = read_wide(table, request.get("columns"), grouped)
        x = wide.x.rename(request.get("x", wide.x.name))
        arguments = settings_of(request, x) | {"x": x, "y": wide.values} | ({"group": wide.groups} if grouped else {})
        arguments |= censoring(request, wide.marks)
        return _of_matrix(request, arguments, wide.names, wide.labels, table.notes)
    finally:
        tell(table.notes)


def _from_samples(request: Request) -> Inputs:
    request.refuse([BY], "does not go with --samples; to test some of the samples, list only those in the sheet")
    request.refuse([STACK, Y, WIDE[1]], "does not go with --samples, where the sheet names the columns of values")
    request.refuse_several("--samples")
    notes: list[str] = []
    try:
        study = read_with_sheet(request, replace(_conventions(request), wide=True, row_names=True), notes)
        return _of_matrix(request, study.arguments, study.samples, study.labels, notes)
    finally:
        tell(notes)


def _of_matrix(
    request: Request, arguments: dict[str, Any], samples: list[str], labels: pd.DataFrame, notes: list[str]
) -> Inputs:
    """The sizes come from all the rows, whichever are then tested."""
    values, arguments = arguments["y"], sized(request, arguments, samples, notes)
    rows, citing = chosen_rows(request, values, labels, notes), citing_samples(samples)
    if isinstance(marks := arguments.get("censored"), np.ndarray):
        arguments |= {"censored": marks[rows if request.get("row") is None else rows[0]]}
    if (label := request.get("row")) is None:
        return Inputs(
            arguments | {"y": arguments["y"][rows]}, True, notes, citing, labels.iloc[rows].reset_index(drop=True)
        )
    y = pd.Series(arguments["y"][rows[0]], name=label)
    return Inputs(arguments | {"y": y}, False, notes, citing, places=Places("Outliers", "sample", samples.__getitem__))


def _from_netcdf(request: Request) -> Inputs:
    request.refuse(
        [BY, *WIDE, SAMPLES, *SHEET, *SHEET_READING, *MATRIX, STACK, *LAYOUT], "does not go with a NetCDF file"
    )
    if not set(XY) <= set(request.question.options):
        raise InputError(f"{request.question.command} does not read NetCDF")
    request.refuse_several("a NetCDF file")
    named = named_columns(request)
    notes: list[str] = []
    data = open_netcdf(
        request.source,
        request.get("x"),
        [name for names in named.values() for name in names],
        _conventions(request),
        notes,
    )
    tell(notes)
    arguments = {option.name: names[0] if len(names) == 1 else list(names) for option, names in named.items()}

    x = pd.Series(data[request.get("x")].values.ravel(), name=request.get("x"))
    many = data[request.get("y")].ndim > 1
    columns = data if many else {name: data[name].values for names in named.values() for name in names}
    return Inputs(settings_of(request, x) | arguments | {"data": columns}, many, notes)


def _conventions(request: Request) -> Conventions:
    return Conventions(**{part.name: request.get(part.name, part.default) for part in fields(Conventions)})


def _open_table(request: Request) -> tuple[Table, Columns]:
    """The file's table, and the columns of it that each option names."""
    conventions = _conventions(request)
    columns = named_columns(request)
    if (months := request.get("stack")) is None:
        wanted = [name for names in columns.values() for name in names if name != EACH_COLUMN]
        return read_table(request.source, wanted, conventions), columns

    request.refuse_several("--stack")
    year = request.get("x", "1")
    table = read_table(request.source, [year, *months], conventions)
    # The other columns are looked up before stacking moves them, so that positions mean those of the file.
    others = {option: names for option, names in columns.items() if option.name not in ("x", "y")}
    columns = {option: tuple(table.names[table.find(name)] for name in names) for option, names in others.items()}
    table = stack_months(table, year, months[0], months[1], request.get("y", "value"))
    return table, columns | {X: (table.names[0],), Y: (table.names[1],)}
