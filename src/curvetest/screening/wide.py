"""Series that share their x: the rows of an array or a frame."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd

from curvetest.arrays import Floats, Ints
from curvetest.data.columns import Column, column, sides
from curvetest.data.many import Matrix
from curvetest.data.sample import Sample, column_or_constant, measured_values
from curvetest.errors import InputError
from curvetest.model.pool import Pool
from curvetest.questions.findings import Findings
from curvetest.screening.examples import examples_of
from curvetest.screening.fields import Fields
from curvetest.screening.inquiry import Inquiry
from curvetest.screening.pairing import paired
from curvetest.screening.work import PIECE_VALUES, Job, Task, assess_piece, series_per_piece


@dataclass(frozen=True)
class SharedRows:
    """`design` is sorted, and `kept` holds the place of each of its rows along the x that was given.

    `common` holds the errors, exposures or trials that are the same for every series.
    """

    assess: Callable[[Sample], Findings]
    fields: Fields
    design: Sample
    kept: Ints
    common: Mapping[str, Floats]
    names: Mapping[str, str]

    @classmethod
    def of(cls, inquiry: Inquiry, x: Column, own: Mapping[str, str]) -> "SharedRows":
        """`own` names, by role, the arrays in which each series has values of its own."""
        data = inquiry.reading.get("data")
        sources = {
            role: column_or_constant(value, role, data, len(x))
            for role, value in inquiry.measured.items()
            if role not in own
        }
        design, usable = inquiry.design(x, list(sources.values()), own["y"])
        kept = np.flatnonzero(usable)[np.argsort(design.x[usable], kind="stable")]
        design = design.rows(kept)
        common = {role: measured_values(source, role)[None, kept] for role, source in sources.items()}
        names = {role: source.name for role, source in sources.items()} | dict(own)
        return cls(inquiry.assess, Fields.of(inquiry.result, design, inquiry.cycles), design, kept, common, names)

    def pieces(self, arrays: Mapping[str, Any]) -> Iterator[Matrix]:
        count, width = arrays["y"].shape
        step = max(min(series_per_piece(count), PIECE_VALUES // max(width, 1)), 1)
        for first in range(0, count, step):
            own = {role: _floats(array, slice(first, first + step), role) for role, array in arrays.items()}
            values = {role: part.take(self.kept, axis=1) for role, part in own.items()} | dict(self.common)
            yield Matrix(self.design, values, self.names, frozenset(self.common))

    def job(self, count: int, pieces: Callable[[], Iterable[Matrix]]) -> Job:
        def tasks(pool: Pool | None) -> Iterator[Task]:
            return (partial(assess_piece, self.assess, self.fields, pool, piece) for piece in pieces())

        return Job(self.fields, count, tasks, lambda: examples_of(pieces()))


def wide_job(inquiry: Inquiry, x: Any, y: Any) -> tuple[Job, "pd.Index[Any]"]:
    """With the label of each series."""
    if isinstance(y, pd.DataFrame):
        inquiry, x = paired(inquiry, x, y)
    x_column = column(x, "x", inquiry.reading.get("data"))
    arrays = {role: _array(value, role) for role, value in {"y": y, **inquiry.measured}.items()}
    shape = arrays["y"].shape
    if len(shape) != 2:
        raise InputError("y must hold a series in each row; for one column, name what splits it into series with by")
    if shape[1] != len(x_column):
        hint = "; transpose it, so that each row is a series" if shape[0] == len(x_column) else ""
        raise InputError(f"{x_column.name!r} has {len(x_column)} values, but y has {shape[1]} columns{hint}")
    arrays = {role: array for role, array in arrays.items() if len(array.shape) > 1}
    for role, array in arrays.items():
        if array.shape != shape:
            raise InputError(f"{role} has shape {array.shape}, but y has {shape}")
    shared = SharedRows.of(inquiry, x_column, {role: role for role in arrays})
    index = y.index if isinstance(y, pd.DataFrame) else pd.RangeIndex(shape[0])
    return shared.job(shape[0], partial(shared.pieces, arrays)), index


def _array(value: Any, role: str) -> Any:
    """What has a shape stays as it is, so that an array on disk is read a piece at a time."""
    if nw.dependencies.is_into_dataframe(value):
        return nw.from_native(value, eager_only=True).to_pandas() if not isinstance(value, pd.DataFrame) else value
    try:
        return value if hasattr(value, "shape") else np.asarray(value)
    except ValueError as error:
        raise InputError(f"the rows of {role} differ in length; pad them with NaN, or use by") from error


def _floats(array: Any, chosen: slice, role: str) -> Floats:
    part = array.iloc[chosen] if isinstance(array, pd.DataFrame) else array[chosen]
    if role == "censored":
        return sides(column(np.ravel(part), role)).reshape(part.shape)
    kinds = {kind.kind for kind in part.dtypes} if isinstance(part, pd.DataFrame) else {part.dtype.kind}
    if kinds & set("mMc"):
        raise InputError(f"{role} must hold real numbers, not dates, durations or complex numbers")
    try:
        if isinstance(part, pd.DataFrame):
            return part.to_numpy(dtype=float, na_value=np.nan)
        return np.asarray(np.ma.filled(np.ma.asarray(part, dtype=float), np.nan))
    except (TypeError, ValueError) as error:
        raise InputError(f"{role} must be a dense table of numbers, with any labels in its index: {error}") from error
