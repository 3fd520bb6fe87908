"""What the command does to a series-per-row matrix before the test: library sizes, and the choice of rows."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd

from curvetest.arrays import Floats, Ints
from curvetest.cli.options import MIN_MEAN
from curvetest.cli.request import Request
from curvetest.data.sizes import FEWEST_ROWS, counted_rows, library_sizes
from curvetest.errors import InputError, RowError
from curvetest.present.text import count_text


def sized(request: Request, arguments: dict[str, Any], samples: list[str], notes: list[str]) -> dict[str, Any]:
    """The test's keywords with the library sizes allowed for: counts get an exposure, and measurements are divided."""
    family = request.get("family", "poisson" if request.question.name == "proportionality" else "gaussian")
    if not _wants_sizes(request, family, arguments["y"], notes):
        return arguments
    sizes = library_sizes(pd.DataFrame(arguments["y"], columns=samples, copy=False))
    notes.append(
        f"Worked out library sizes by the median of ratios, from {sizes.min():.3g} for {sizes.idxmin()!r} to "
        f"{sizes.max():.3g} for {sizes.idxmax()!r}"
        + ("" if family == "poisson" else ", and divided the values by them")
        + ("." if request.get("library_sizes") else "; --library-sizes none takes them to be equal.")
    )
    if family == "poisson":
        return arguments | {"exposure": sizes}
    divided = {"y": arguments["y"] / sizes.to_numpy()}
    if "error" in arguments:
        divided["error"] = arguments["data"][arguments["error"]] / sizes.to_numpy()
    return arguments | divided


def chosen_rows(request: Request, values: Floats, labels: pd.DataFrame, notes: list[str]) -> Ints:
    """The one row that --row names, or all those that reach --min-mean."""
    if (label := request.get("row")) is not None:
        request.refuse([MIN_MEAN], "does not go with --row")
        rows = np.flatnonzero((labels.astype(str) == label).any(axis=1))
        if len(rows) != 1:
            advice = "; give a label that only one has" if len(rows) else ""
            raise InputError(f"{len(rows) or 'no'} rows have the label {label!r}{advice}")
        return rows
    if (least := request.get("min_mean")) is None:
        return np.arange(len(values))
    rows = np.flatnonzero(pd.DataFrame(values, copy=False).mean(axis=1) >= least)
    if not len(rows):
        raise InputError(f"no row has a mean of at least {least:g}; lower --min-mean")
    notes.append(
        f"Left out {len(values) - len(rows):,} of {count_text(len(values), 'row')}, with a mean under {least:g}."
    )
    return rows


@contextmanager
def citing_samples(samples: list[str]) -> Iterator[None]:
    """What the library takes for a row of the data is a column of the matrix."""
    try:
        yield
    except RowError as error:
        raise InputError(f"{error.column!r} in sample {samples[error.row]!r}: {error.problem}") from error


def _wants_sizes(request: Request, family: str, values: Floats, notes: list[str]) -> bool:
    choice, exposure = request.get("library_sizes"), request.get("exposure")
    if choice == "ratios":
        if exposure is not None:
            raise InputError("give --exposure or --library-sizes ratios, not both")
        if family == "binomial":
            raise InputError("--library-sizes does not go with --family binomial, where --trials gives the sizes")
        return True
    if choice == "none" or exposure is not None or family != "poisson" or request.get("samples") is None:
        return False
    if (count := counted_rows(values)) < FEWEST_ROWS:
        notes.append(
            f"Took the library sizes to be equal: it takes {FEWEST_ROWS} rows with counts to tell sizes from effects, "
            f"and there are {count}. If they differ, give them as a column of the sheet, with --exposure."
        )
    return count >= FEWEST_ROWS
