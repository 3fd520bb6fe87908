"""The reading step: a request's file and columns to the arguments of the library's function."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, fields
from typing import Any

import pandas as pd

from curvetest.cli.options import BY, GROUP, READING, STACK, WIDE, XY, Option
from curvetest.cli.outputs import tell
from curvetest.cli.request import Request
from curvetest.cli.values import number_or_text
from curvetest.errors import InputError
from curvetest.files.conventions import Conventions
from curvetest.files.netcdf import is_netcdf, open_netcdf
from curvetest.files.numbers import is_boolean
from curvetest.files.reading import read_table
from curvetest.files.stack import stack_months
from curvetest.files.table import Role, Table
from curvetest.files.wide import read_wide
from curvetest.present.text import Places

Columns = dict[Option, tuple[str, ...]]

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
    if request.get("wide"):
        return _from_wide(request)
    request.refuse(WIDE, "goes with --wide")
    table, columns = _open_table(request)
    try:
        arguments = _arguments(request, table, columns)
        places = _places(table, arguments["data"][arguments["x"]] if request.get("stack") else None)
        return Inputs(arguments, BY in columns, table.notes, table.citing_lines(), places=places)
    finally:
        tell(table.notes)  # a skipped line may be the very cause of an error


def _places(table: Table, months: "pd.Series[Any] | None") -> Places:
    """A line of a stacked table holds a whole year, so there the month is named too."""

    def name(row: int) -> str:
        return str(table.lines[row]) + ("" if months is None else f" ({months.iloc[row].month_name()[:3]})")

    return Places("Outliers in the file", table.line_word, name)


def _from_wide(request: Request) -> Inputs:
    others = [option for option in request.given if option.role and option.name != "x"]
    request.refuse([STACK, *others], "does not go with --wide, where each row is a whole series")
    table, grouped = read_table(request.source, (), _conventions(request)), GROUP in request.question.options
    try:
        wide = read_wide(table, request.get("columns"), grouped)
    finally:
        tell(table.notes)
    x = wide.x.rename(request.get("x", wide.x.name))
    arguments = _settings(request, x) | {"x": x, "y": wide.values} | ({"group": wide.groups} if grouped else {})
    return Inputs(arguments, True, labels=wide.labels)


def _from_netcdf(request: Request) -> Inputs:
    request.refuse([BY, *WIDE, STACK, *READING], "does not go with a NetCDF file")
    if not set(XY) <= set(request.question.options):
        raise InputError(f"{request.question.command} does not read NetCDF")
    named = {option: _names(option, value) for option, value in request.given.items() if option.role}
    data = open_netcdf(request.source, [name for names in named.values() for name in names])
    arguments = {option.name: names[0] if len(names) == 1 else list(names) for option, names in named.items()}

    from curvetest.screening.grid import axis_values

    x = pd.Series(axis_values(data[request.get("x")]).ravel(), name=request.get("x"))
    many = data[request.get("y")].ndim > 1
    columns = data if many else {name: axis_values(data[name]) for names in named.values() for name in names}
    return Inputs(_settings(request, x) | arguments | {"data": columns}, many)


def _conventions(request: Request) -> Conventions:
    return Conventions(**{part.name: request.get(part.name, part.default) for part in fields(Conventions)})


def _names(option: Option, value: Any) -> tuple[str, ...]:
    return tuple(value) if option.repeated else (value,)


def _settings(request: Request, x: "pd.Series[Any]") -> dict[str, Any]:
    """The test's options that name no column."""
    settings = {option.name: value for option, value in request.test_options.items() if not option.role}
    if "within" in settings:
        settings["within"] = _stretch(settings["within"], x)
    return settings


def _open_table(request: Request) -> tuple[Table, Columns]:
    """The file's table, and the columns of it that each option names."""
    conventions = _conventions(request)
    columns = {option: _names(option, value) for option, value in request.given.items() if option.role}
    if (months := request.get("stack")) is None:
        return read_table(request.source, [name for names in columns.values() for name in names], conventions), columns

    year = request.get("x", "1")
    table = read_table(request.source, [year, *months], conventions)
    # The other columns are looked up before stacking moves them, so that positions mean those of the file.
    others = {option: names for option, names in columns.items() if option.name not in ("x", "y")}
    columns = {option: tuple(table.names[table.find(name)] for name in names) for option, names in others.items()}
    table = stack_months(table, year, months[0], months[1], request.get("y", "value"))
    x, y = (option for option in request.question.options if option.name in ("x", "y"))
    return table, columns | {x: (table.names[0],), y: (table.names[1],)}


def _arguments(request: Request, table: Table, columns: Columns) -> dict[str, Any]:
    """Keywords for the test. `data` holds only the columns in use, each typed by its role."""
    arguments: dict[str, Any] = {}
    roles: dict[int, tuple[Role, Option]] = {}
    for option, wanted in columns.items():
        indices = list(dict.fromkeys(map(table.find, wanted)))
        for index in indices:
            roles[index] = _shared_role(table.names[index], option, roles.get(index))
        names = [table.names[index] for index in indices]
        arguments[option.name] = names if len(names) > 1 or option.name in ("covariates", "categorical") else names[0]
    data = {table.names[index]: table.read(index, role) for index, (role, _) in roles.items()}
    arguments |= _settings(request, data[arguments["x" if "x" in arguments else "time"]])

    if "categorical" in arguments:  # naming a column there is enough to make it a covariate
        arguments["covariates"] = list(dict.fromkeys([*arguments.get("covariates", []), *arguments["categorical"]]))
    event = arguments.get("event")
    if (
        event
        and "event_value" not in arguments
        and data[event].dtype == "category"
        and is_boolean(data[event].cat.categories)
    ):
        data[event] = table.read(table.find(event), "numbers")
    if isinstance(arguments.get("group"), list) and "reference" in arguments:
        arguments["reference"] = tuple(arguments["reference"].split("/", len(arguments["group"]) - 1))
    return arguments | {"data": data}


def _shared_role(name: str, option: Option, earlier: tuple[Role, Option] | None) -> tuple[Role, Option]:
    assert option.role is not None
    if earlier is None:
        return option.role, option
    if {earlier[0], option.role} <= {"labels", "either"}:
        return "labels", option
    if earlier[0] == option.role == "numbers":
        return earlier
    raise InputError(f"column {name!r} cannot be both {earlier[1].flag} and {option.flag}")


def _stretch(ends: tuple[str, str], x: "pd.Series[Any]") -> tuple[Any, ...]:
    """For dates, a year, month or day counts whole: 1990:1999 runs to the end of 1999."""
    if x.dtype.kind != "M":
        return tuple(map(number_or_text, ends))
    try:
        low, high = (pd.Timestamp(pd.to_datetime(end, format="ISO8601", utc=True)).tz_localize(None) for end in ends)
    except ValueError:
        raise InputError(f"--within must be dates such as 1990-01-01:1999-12-31, as {x.name!r} holds dates") from None
    if ":" not in ends[1]:
        high = pd.Period(ends[1]).end_time.floor("us")
    return str(low), str(high)
