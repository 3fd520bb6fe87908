"""The one input path: columns and options to a checked, sorted sample."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from curvetest.arrays import Bools, Floats, Ints
from curvetest.data.axis import Axis, read_axis
from curvetest.data.columns import Column, Labels, column, columns, labels, numbers, same_length
from curvetest.data.options import one_of, pair
from curvetest.errors import InputError

Family = Literal["gaussian", "poisson", "binomial"]
Scale = Literal["linear", "log"]


@dataclass(frozen=True)
class Response:
    """What y is, and so the scale on which its curve is modelled."""

    name: str
    family: Family = "gaussian"
    scale: Scale = "linear"

    @property
    def multiplicative(self) -> bool:
        """Whether differences of the modelled curve are logs of ratios."""
        return self.scale == "log" or self.family != "gaussian"


@dataclass(frozen=True)
class Sample:
    """Series that share their rows, sorted by x.

    `y` has shape (series, rows), with NaN where a series lacks a row, and is already logged for `scale="log"`.
    `error` is on that same scale, and `size` is the exposure or the number of trials; both have shape
    (1, rows) or that of `y`. `missing` counts the rows that were left out for a missing value.
    """

    x: Floats
    y: Floats
    axis: Axis
    response: Response
    group: Labels | None = None
    subject: Labels | None = None
    error: Floats | None = None
    size: Floats | None = None
    covariate: Floats | None = None
    covariate_name: str = ""
    missing: int = 0

    def rows(self, chosen: Ints | Bools | slice) -> "Sample":
        arrays = {name: getattr(self, name) for name in ("x", "y", "error", "size", "covariate")}
        labelled = {name: getattr(self, name) for name in ("group", "subject")}
        return replace(
            self,
            **{name: array[..., chosen] for name, array in arrays.items() if array is not None},
            **{name: part.take(chosen) for name, part in labelled.items() if part is not None},
        )

    def series(self, chosen: Ints | Bools | slice) -> "Sample":
        arrays = {name: getattr(self, name) for name in ("y", "error", "size")}
        own = {name: array[chosen] for name, array in arrays.items() if array is not None and len(array) == len(self.y)}
        return replace(self, **own)


def prepare(
    x: Any,
    y: Any,
    *,
    data: Any = None,
    group: Any = None,
    subject: Any = None,
    covariate: Any = None,
    family: Family = "gaussian",
    exposure: Any = None,
    trials: Any = None,
    scale: Scale = "linear",
    error: Any = None,
    within: Any = None,
) -> Sample:
    """Check one series, leave out its incomplete rows and those not `within`, and sort it."""
    _check_choices(family, scale, exposure, trials, error)
    x_column, y_column = column(x, "x", data), column(y, "y", data)
    optional = {"covariate": covariate, "exposure": exposure, "trials": trials, "error": error}
    extra = {
        role: _column_or_constant(value, role, data, len(x_column))
        for role, value in optional.items()
        if value is not None
    }
    labelled = {
        role: columns(value, role, data)
        for role, value in [("group", group), ("subject", subject)]
        if value is not None
    }
    same_length([x_column, y_column, *extra.values(), *(part for parts in labelled.values() for part in parts)])

    axis, positions = read_axis(x_column)
    response = Response(y_column.name, family, scale)
    values, errors, sizes = _measurements(y_column, response, extra)
    sample = Sample(
        positions,
        values[None],
        axis,
        response,
        group=labels(labelled["group"]) if "group" in labelled else None,
        subject=labels(labelled["subject"]) if "subject" in labelled else None,
        error=None if errors is None else errors[None],
        size=None if sizes is None else sizes[None],
        covariate=numbers(extra["covariate"]) if "covariate" in extra else None,
        covariate_name=extra["covariate"].name if "covariate" in extra else "",
    )
    return _usable_rows(sample, within)


def _check_choices(family: Family, scale: Scale, exposure: Any, trials: Any, error: Any) -> None:
    one_of(family, ("gaussian", "poisson", "binomial"), "family")
    one_of(scale, ("linear", "log"), "scale")
    for role, given, needs in [
        ("exposure", exposure is not None, "poisson"),
        ("trials", trials is not None, "binomial"),
        ("error", error is not None, "gaussian"),
        ("scale='log'", scale == "log", "gaussian"),
    ]:
        if given and family != needs:
            raise InputError(f"{role} goes with family={needs!r}, not {family!r}")


def _column_or_constant(value: Any, role: str, data: Any, length: int) -> Column:
    is_constant = isinstance(value, int | float | np.number) and role != "covariate"
    return column(np.full(length, value) if is_constant else value, role, data)


def _measurements(
    source: Column, response: Response, extra: dict[str, Column]
) -> tuple[Floats, Floats | None, Floats | None]:
    """y, its standard errors and its exposures or trials."""
    y = numbers(source)
    if response.family == "gaussian":
        error = numbers(extra["error"]) if "error" in extra else None
        if error is not None:
            extra["error"].refuse((error <= 0) & ~np.isnan(y), "is not a positive standard error")
        if response.scale == "linear":
            return y, error, None
        source.refuse(y <= 0, "is not positive, so has no logarithm")
        return np.log(y), None if error is None else error / y, None

    _check_counts(source, y)
    size_column = extra.get("exposure", extra.get("trials"))
    if size_column is None:
        if response.family == "binomial":
            source.refuse(y > 1, "is not 0 or 1; give trials for counts of successes")
        return y, None, np.ones_like(y)
    size = numbers(size_column)
    if response.family == "binomial":
        _check_counts(size_column, size)
        source.refuse(y > size, f"is more than the trials in {size_column.name!r}")
    else:
        size_column.refuse(size < 0, "is a negative exposure")
        source.refuse((y > 0) & (size == 0), f"events cannot happen where {size_column.name!r} is zero")
    return y, None, np.where(size == 0, np.nan, size)  # nothing was observed there


def _check_counts(source: Column, values: Floats) -> None:
    source.refuse(values < 0, "is negative, so is not a count")
    source.refuse(values % 1 > 0, "is not a whole number, so is not a count")


def _usable_rows(sample: Sample, within: Any) -> Sample:
    incomplete = np.isnan(sample.x) | np.isnan(sample.y[0])
    for values in (sample.error, sample.size, sample.covariate):
        if values is not None:
            incomplete |= np.isnan(values).ravel()
    for part in (sample.group, sample.subject):
        if part is not None:
            incomplete |= part.codes < 0
    outside = np.zeros_like(incomplete)
    if within is not None:
        low, high = sample.axis.positions(list(pair(within, "within")), "within")
        if low >= high:
            raise InputError(f"within must run from low to high, not {within!r}")
        outside = (sample.x < low) | (sample.x > high)
        if outside.all():
            raise InputError(f"no value of {sample.axis.name!r} lies within {within!r}")
    sample = replace(sample, missing=int((incomplete & ~outside).sum()))
    if (unused := incomplete | outside).any():
        sample = sample.rows(~unused)
    return sample.rows(np.argsort(sample.x)) if (sample.x[1:] < sample.x[:-1]).any() else sample
