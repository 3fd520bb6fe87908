"""`screen` itself: from the form of the data to the job that suits it, and back."""

import sys
import warnings
from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from curvetest.errors import InputError
from curvetest.present.text import listing
from curvetest.questions.findings import Status
from curvetest.screening.fields import verdicts
from curvetest.screening.inquiry import Inquiry
from curvetest.screening.long import OF_HAZARDS, hazards_job, long_job
from curvetest.screening.running import Runner
from curvetest.screening.wide import wide_job


class UntestedWarning(UserWarning):
    """Some series of a screen could not be tested."""


def screen(
    test: str | Callable[..., Any],
    x: Any,
    y: Any,
    *,
    by: Any = None,
    fdr: float = 0.05,
    pool: bool = True,
    workers: int | None = None,
    progress: bool = False,
    **options: Any,
) -> Any:
    """Ask one question of many series, and give verdicts at a false discovery rate.

    Parameters
    ----------
    test
        A default test, such as `curvetest.trend`, or its name.
    x, y
        The positions and a 2-D array or frame with a series per row; or two columns that `by` splits; or the name of a
        dimension and an xarray DataArray. For the tests of hazards they are the time and the event.
    by
        The column, or columns, that say which series a row belongs to.
    fdr
        The share of the verdicts that may be false. It replaces `alpha`, so intervals have level 1 - fdr.
    pool
        The series learn their priors from each other: what their noise is like and how large, and the sizes and the
        share of their effects. With False, each row equals the single call.
    workers
        The number of processes, or -1 for every core. By default the current Dask client does the work if there is
        one, and otherwise this process.
    progress
        Show a bar on standard error, in a terminal or a notebook.
    **options
        Those of the test. `error`, `exposure`, `trials` and `censored` may have the shape of x or of y.
        If y is a pandas frame, then `data`, a Series or a frame that has its labels is paired with it by label, and all
        else by position.

    Returns
    -------
    pandas.DataFrame or xarray.Dataset
        For each series: `verdict`, `q`, `status`, the evidence, each estimate with its `_low` and `_high`, `n` and
        `reason`. A series whose status is not "ok" has no verdict and does not count towards the rate. A chunked
        DataArray gives a lazy Dataset. The attribute `learnt` says what the series taught each other.

    Warns
    -----
    UserWarning
        Once, if any series could not be tested, unless the result is lazy.
    """
    inquiry, runner = Inquiry.of(test, fdr, pool, options), Runner(workers, progress)
    is_grid = _is_xarray(y, "DataArray") or _is_xarray(options.get("data"), "Dataset")
    if is_grid and by is not None:
        raise InputError("by goes with a long table; a DataArray has a series at each point of its other dimensions")
    if inquiry.name in OF_HAZARDS and by is None:
        raise InputError(f"{inquiry.name} takes a long table, with by to split it")
    if is_grid:
        from curvetest.screening.grid import screen_grid

        found: Any = screen_grid(inquiry, runner, x, y)
    else:
        found = _screen_table(inquiry, runner, x, y, by)
    if not (is_grid and found.chunks):
        _warn_of_untested(np.ravel(found["status"]), np.ravel(found["reason"]))
    return found


def _is_xarray(value: Any, kind: str) -> bool:
    return "xarray" in sys.modules and isinstance(value, getattr(sys.modules["xarray"], kind))


def _screen_table(inquiry: Inquiry, runner: Runner, x: Any, y: Any, by: Any) -> pd.DataFrame:
    if by is None:
        job, index = wide_job(inquiry, x, y)
    else:
        job, index = (hazards_job if inquiry.name in OF_HAZARDS else long_job)(inquiry, x, y, by)
    columns = runner.run(job, pool := inquiry.learn(job))
    verdict, q = verdicts(columns.pop("claims"), columns.pop("tails"), inquiry.fdr)
    verdict[np.isnan(q)] = None
    table = pd.DataFrame({"verdict": verdict, "q": q, **columns}, index, copy=False)
    table.attrs = {**inquiry.attributes(pool), "units": dict(job.fields.units)}
    return table


def _warn_of_untested(status: Any, reason: Any) -> None:
    if (untested := status != Status.OK.value).any():
        kinds = listing([f"{count:,} {kind}" for kind, count in Counter(status[untested]).most_common()])
        ((commonest, _),) = Counter(reason[untested]).most_common(1)
        message = f"{untested.sum():,} of {len(status):,} series were not tested: {kinds}. Most often, {commonest}."
        warnings.warn(message, UntestedWarning, stacklevel=3)
