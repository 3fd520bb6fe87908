"""The command on many series: which options fit, where the work runs, and what is written."""

import json
import sys
import warnings
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
from rich.console import Console
from rich.text import Text

from curvetest.cli.inputs import Inputs
from curvetest.cli.options import ALPHA, LOSSES
from curvetest.cli.request import Request
from curvetest.errors import InputError
from curvetest.files.netcdf import is_netcdf
from curvetest.files.writing import table_format, write_grid, write_table
from curvetest.present.overview import Overview, show_overview
from curvetest.present.result import plain
from curvetest.present.text import printable
from curvetest.screening.api import UntestedWarning, screen

_CONNECT_SECONDS = 10


def check_screen(request: Request) -> None:
    request.refuse([ALPHA, LOSSES], "is for one series; with many, give --fdr")
    if request.get("report") is not None:
        raise InputError("--report is for one series; with many, give --out and --plot")
    if request.get("method", "default") != "default":
        raise InputError("--method is for one series; many take the default test")
    if request.get("workers") is not None and request.get("scheduler") is not None:
        raise InputError("give --workers or --scheduler, not both")
    if (path := request.get("out")) is not None:
        table_format(path, is_netcdf(request.source))


def run_screen(request: Request, inputs: Inputs) -> Any:
    options = dict(inputs.arguments)
    x, y = (options.pop(name) for name in (("x", "y") if "x" in options else ("time", "event")))
    options |= {name: request.get(name) for name in ("fdr", "pool", "workers") if request.get(name) is not None}
    with _cluster(request.get("scheduler")), warnings.catch_warnings():
        warnings.simplefilter("ignore", UntestedWarning)  # the summary counts them
        found = screen(request.question.name, x, y, progress=True, **options)
    if not (found["status"] == "ok").any():
        reasons = pd.Series(found["reason"].to_numpy().ravel()).mode()
        raise InputError(f"no series could be tested: {next(iter(reasons), 'there are none')}")
    return found


def write_screen(request: Request, found: Any, labels: pd.DataFrame | None) -> None:
    overview = _of_table(found, labels) if isinstance(found, pd.DataFrame) else _of_grid(found)
    try:  # the files come first, as a reader such as `head` may close the pipe
        if (path := request.get("out")) is not None and Path(path).suffix.lower() == ".nc":
            write_grid(found, path)
        elif path is not None:
            write_table(overview.joined(), path)
        if (path := request.get("plot")) is not None:
            from curvetest.present.overview_plot import overview_figure
            from curvetest.present.plot import save_figure

            save_figure(overview_figure(overview), path)
    finally:
        _print_screen(request, overview, found.attrs.get("learnt", ""))


def _print_screen(request: Request, overview: Overview, learnt: str) -> None:
    if request.get("json"):
        if learnt:  # in every row, since the output is a list of rows and nothing else
            overview = replace(overview, table=overview.table.assign(learnt=learnt))
        print(json.dumps(plain(overview.joined().to_dict("records")), allow_nan=False), flush=True)
        return
    show_overview(overview, saved=request.get("out") is not None)
    if learnt:
        Console().print(Text(f"\n{printable(learnt)}"), soft_wrap=not sys.stdout.isatty())


def _of_table(found: pd.DataFrame, labels: pd.DataFrame | None) -> Overview:
    labels = found.index.to_frame(index=False) if labels is None else labels
    return Overview(found.reset_index(drop=True), labels, *(found.attrs[name] for name in ("question", "fdr", "units")))


def _of_grid(found: Any) -> Overview:
    dims = [dim for dim in found["q"].dims if found.sizes[dim] > 1] or found["q"].dims[:1]
    cells = found.to_dataframe(found["q"].dims).reset_index()
    table = cells[list(found.data_vars)].assign(verdict=cells["verdict"].where(cells["status"] == "ok"))
    units = {name: found[name].attrs["unit"] for name in found.data_vars if f"{name}_low" in found}
    axes = {dim: found[dim].values for dim in dims} if len(dims) == 2 else {}
    return Overview(table, cells.drop(columns=table.columns), found.attrs["question"], found.attrs["fdr"], units, axes)


def _cluster(address: str | None) -> AbstractContextManager[Any]:
    if address is None:
        return nullcontext()
    try:
        from distributed import Client
    except ImportError as error:
        raise InputError("--scheduler needs the dask extra: pip install 'curvetest[dask]'") from error
    try:
        return Client(address, timeout=_CONNECT_SECONDS)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise InputError(f"cannot reach the Dask scheduler at {address!r}: {error}") from error
