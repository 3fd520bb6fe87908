"""A request's options, and the columns of a table that they name, as the library's keywords."""

from typing import Any

import pandas as pd

from curvetest.cli.options import CENSORED, Option
from curvetest.cli.request import Request
from curvetest.cli.values import number_or_text
from curvetest.errors import InputError
from curvetest.files.limits import Marks, without_limits
from curvetest.files.numbers import is_boolean
from curvetest.files.statistical import check_event_labels, with_value_labels
from curvetest.files.table import Role, Table

Columns = dict[Option, tuple[str, ...]]

_LISTED = ("adjust", "categorical", "covariates")


def named_columns(request: Request) -> Columns:
    named = {option: value for option, value in request.given.items() if option.role}
    return {option: (value,) if isinstance(value, str) else tuple(value) for option, value in named.items()}


def settings_of(request: Request, x: "pd.Series[Any]") -> dict[str, Any]:
    """The test's options that name no column."""
    settings = {option.name: value for option, value in request.test_options.items() if not option.role}
    if periods := settings.get("period"):
        settings["period"] = list(periods) if len(periods) > 1 else periods[0]
    if "within" in settings:
        settings["within"] = _stretch(settings["within"], x)
    if "at" in settings:  # for dates, "1990" is a year
        settings["at"] = [text if _holds_dates(x) else number_or_text(text) for text in settings["at"]]
    if isinstance(settings.get("reference"), tuple):
        settings["reference"] = list(settings["reference"])
    return settings


def table_arguments(request: Request, table: Table, columns: Columns) -> dict[str, Any]:
    """Keywords for the test. `data` holds only the columns in use, each typed by its role."""
    arguments: dict[str, Any] = {}
    roles: dict[int, tuple[Role, Option]] = {}
    for option, wanted in columns.items():
        indices = list(dict.fromkeys(map(table.find, wanted)))
        for index in indices:
            roles[index] = _shared_role(table.names[index], option, roles.get(index))
        names = [table.names[index] for index in indices]
        arguments[option.name] = names if len(names) > 1 or option.name in _LISTED else names[0]
    if "y" in arguments:
        table, marks = without_limits(table, table.find(arguments["y"]))
        arguments |= censoring(request, marks)
    if "event" in arguments and request.get("event_value") is None:
        check_event_labels(table, table.find(arguments["event"]))
    data = {
        table.names[index]: (table if _takes_codes(request, option) else with_value_labels(table, index, role)).read(
            index, role
        )
        for index, (role, option) in roles.items()
    }
    arguments |= settings_of(request, data[arguments["x" if "x" in arguments else "time"]])

    if "categorical" in arguments:  # naming a column there is enough to make it a covariate
        covariates = "adjust" if any(option.name == "adjust" for option in request.question.options) else "covariates"
        arguments[covariates] = list(dict.fromkeys([*arguments.get(covariates, []), *arguments["categorical"]]))
    for flags in filter(
        None, [None if "event_value" in arguments else arguments.get("event"), *columns.get(CENSORED, ())]
    ):
        own = data[table.names[table.find(flags)]]
        if own.dtype == "category" and is_boolean(own.cat.categories):
            data[str(own.name)] = table.read(table.find(flags), "numbers")
    if isinstance(arguments.get("group"), list) and "reference" in arguments:
        given, cuts = arguments["reference"], len(arguments["group"]) - 1
        labels = [tuple(text.split("/", cuts)) for text in (given if isinstance(given, list) else [given])]
        arguments["reference"] = labels if isinstance(given, list) else labels[0]
    return arguments | {"data": data}


def censoring(request: Request, marks: Marks | None) -> dict[str, Marks]:
    """The keyword for the limits that were read among the values."""
    if marks is None:
        return {}
    if CENSORED not in request.question.options or request.get("method", "default") != "default":
        raise InputError("some values are limits, which only the default tests of measurements allow for")
    request.refuse([CENSORED], "does not go with values that carry a < or > themselves")
    return {"censored": marks}


def _shared_role(name: str, option: Option, earlier: tuple[Role, Option] | None) -> tuple[Role, Option]:
    assert option.role is not None
    if earlier is None:
        return option.role, option
    if {earlier[0], option.role} <= {"labels", "either"}:
        return "labels", option
    if earlier[0] == option.role == "numbers":
        return earlier
    raise InputError(f"column {name!r} cannot be both {earlier[1].flag} and {option.flag}")


def _takes_codes(request: Request, option: Option) -> bool:
    """An event that Stata or SPSS shows as "Died" is still a 1, unless --event-value names it by that word."""
    is_by_word = isinstance(number_or_text(request.get("event_value", "1")), str)
    return option == CENSORED or (option.name == "event" and not is_by_word)


def _holds_dates(x: "pd.Series[Any]") -> bool:
    """They are objects if their offsets differ, or if they are a climate model's."""
    return hasattr(x.iloc[0], "year")


def _stretch(ends: tuple[str, str], x: "pd.Series[Any]") -> tuple[Any, ...]:
    """For dates, a year, month or day counts whole: 1990:1999 runs to the end of 1999."""
    if not _holds_dates(x):
        return tuple(map(number_or_text, ends))
    try:
        low, high = (pd.Timestamp(pd.to_datetime(end, format="ISO8601", utc=True)).tz_localize(None) for end in ends)
    except ValueError:
        raise InputError(f"--within must be dates such as 1990-01-01:1999-12-31, as {x.name!r} holds dates") from None
    if ":" not in ends[1]:
        high = pd.Period(ends[1]).end_time.floor("us")
    return str(low), str(high)
