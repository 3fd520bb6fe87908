"""Series that are the parts of a long table."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from curvetest.arrays import Ints
from curvetest.data.columns import Column, column, columns, labels, same_length
from curvetest.data.many import Long
from curvetest.data.sample import measured_columns, measured_values
from curvetest.data.survival import prepare_survival
from curvetest.errors import InputError, RowError
from curvetest.model.pool import Pool
from curvetest.questions.findings import Findings, Status
from curvetest.questions.restricted_means import time_unit
from curvetest.screening.examples import LOT_PARTS, drawn, lots
from curvetest.screening.fields import Columns, Fields
from curvetest.screening.inquiry import Inquiry
from curvetest.screening.work import PIECE_VALUES, Job, Task, assess_piece, series_per_piece

OF_HAZARDS = ("equal_hazards", "proportional_hazards")
# Their options that give columns, each with the name of a column that has none of its own.
_HAZARD_COLUMNS = {"covariates": "covariate"} | {
    role: role for role in ("adjust", "entry", "group", "strata", "subject")
}


def long_job(inquiry: Inquiry, x: Any, y: Any, by: Any) -> tuple[Job, "pd.Index[Any]"]:
    """With the label of each series."""
    if len(getattr(y, "shape", ())) > 1:
        raise InputError("by splits one column into series; leave it out when y has a series in each row")
    data = inquiry.reading.get("data")
    x_column, keys = column(x, "x", data), columns(by, "by", data)
    sources = measured_columns(y, data, len(x_column), **inquiry.measured)
    design, usable = inquiry.design(x_column, [*sources.values(), *keys], sources["y"].name, shared=False)
    values = {role: measured_values(source, role) for role, source in sources.items()}
    names = {role: source.name for role, source in sources.items()}
    codes, index = _series(keys)
    fields = Fields.of(inquiry.result, design, inquiry.cycles)

    codes = np.where(usable, codes, -1)

    def piece(rows: Ints, series: Ints, count: int) -> Long:
        return Long(design.rows(rows), {role: part[rows] for role, part in values.items()}, names, series, count)

    def tasks(pool: Pool | None) -> Iterator[Task]:
        return (partial(assess_piece, inquiry.assess, fields, pool, piece(*run)) for run in _pieces(codes, len(index)))

    def examples() -> Long:
        found, first = np.empty((len(index), LOT_PARTS)), 0
        for run in _pieces(codes, len(index)):
            for members, matrix in piece(*run).matrices():
                found[first + members] = lots(matrix)
            first += run[-1]
        chosen, place = drawn(found), np.full(len(index) + 1, -1)
        place[chosen] = np.arange(len(chosen))
        rows = np.flatnonzero(place[codes] >= 0)
        return piece(rows, place[codes[rows]], len(chosen))

    return Job(fields, len(index), tasks, examples), index


def hazards_job(inquiry: Inquiry, time: Any, event: Any, by: Any) -> tuple[Job, "pd.Index[Any]"]:
    """Survival samples share nothing, so each is prepared by itself."""
    options = dict(inquiry.reading)
    data = options.pop("data", None)
    keys = columns(by, "by", data)
    sources = {"time": [column(time, "time", data)], "event": [column(event, "event", data)]}
    for role, name in _HAZARD_COLUMNS.items():
        if (value := options.pop(role, None)) is not None and not (role == "adjust" and _is_empty(value)):
            sources[role] = columns(value, name, data)
    same_length([*keys, *(source for parts in sources.values() for source in parts)])
    # A bad option is raised here, and not blamed on each series. The others name levels, which no rows would lack.
    empty = prepare_survival(
        **_arguments(_take(sources, slice(0))), categorical=options.get("categorical"), within=options.get("within")
    )
    inquiry.assess(empty)
    codes, index = _series(keys)
    fields, inquiry = Fields.of(inquiry.result), replace(inquiry, reading=options)
    if "group" in sources and len(labels(sources["group"]).names) == 2:
        fields = replace(fields, units={"contrast": time_unit(empty.axis)})

    def tasks(_: Pool | None) -> Iterator[Task]:
        for rows, series, count in _pieces(codes, len(index)):
            yield partial(_assess_hazards, inquiry, fields, _take(sources, rows), np.bincount(series, minlength=count))

    return Job(fields, len(index), tasks), index


def _series(keys: Sequence[Column]) -> tuple[Ints, "pd.Index[Any]"]:
    found, names = labels(keys), [key.name for key in keys]
    if len(keys) > 1:
        return found.codes, pd.MultiIndex.from_tuples(list(found.names), names=names)  # type: ignore[arg-type]
    return found.codes, pd.Index(list(found.names), name=names[0], tupleize_cols=False)


def _pieces(codes: Ints, count: int) -> Iterator[tuple[Ints, Ints, int]]:
    """Runs of whole series: their rows, each row's series counted from the run's first, and the number of series."""
    order = np.argsort(codes, kind="stable")
    starts = np.bincount(codes + 1, minlength=count + 1).cumsum()
    first, most = 0, series_per_piece(count)
    while first < count:
        fitting = int(np.searchsorted(starts, starts[first] + PIECE_VALUES, side="right")) - 1
        end = min(max(fitting, first + 1), first + most)
        rows = order[starts[first] : starts[end]]
        yield rows, codes[rows] - first, end - first
        first = end


def _take(sources: Mapping[str, list[Column]], rows: Ints | slice) -> dict[str, list[Column]]:
    return {role: [Column(part.name, part.values.iloc[rows]) for part in parts] for role, parts in sources.items()}


def _arguments(sources: Mapping[str, list[Column]]) -> dict[str, Any]:
    named = {role: [part.values.rename(part.name) for part in parts] for role, parts in sources.items()}
    arguments = {role: parts[0] if role in ("time", "event", "entry") else parts for role, parts in named.items()}
    return {"covariates": arguments.pop("adjust", None), **arguments}


def _is_empty(names: Any) -> bool:
    return isinstance(names, list | tuple) and not names


def _assess_hazards(inquiry: Inquiry, fields: Fields, sources: Mapping[str, list[Column]], sizes: Ints) -> Columns:
    parts, rows_used = [], np.zeros(len(sizes), dtype=int)
    for series, (start, end) in enumerate(pairwise([0, *sizes.cumsum()])):
        try:
            sample = prepare_survival(**_arguments(_take(sources, slice(start, end))), **inquiry.reading)
            rows_used[series] = len((sample.whole or sample).time)
            findings = replace(inquiry.assess(sample), detail=None)
        except RowError as error:
            findings = Findings.refused(Status.FAILED, f"in {error.column!r}, {error.problem}")
        except (InputError, np.linalg.LinAlgError) as error:
            findings = Findings.refused(Status.FAILED, str(error))
        parts.append((np.array([series]), findings))
    return fields.columns(Findings.merged(parts, len(sizes)), rows_used)
