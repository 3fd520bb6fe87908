"""The one input path: columns and options to a checked, sorted sample."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from curvetest.arrays import Bools, Floats, Ints, sorting, taken
from curvetest.data.axis import Axis, read_axis
from curvetest.data.columns import (
    Column,
    Labels,
    column,
    columns,
    floats,
    label_text,
    labels,
    numbers,
    same_length,
    sides,
)
from curvetest.data.covariates import Covariate, lacking, read_covariates
from curvetest.data.options import one_of, pair
from curvetest.errors import InputError
from curvetest.units import named_unit

Family = Literal["gaussian", "poisson", "binomial"]
Scale = Literal["linear", "log"]


@dataclass(frozen=True)
class Response:
    """What y is, and so the scale on which its curve is modelled."""

    name: str
    family: Family = "gaussian"
    scale: Scale = "linear"
    exposure_name: str = ""
    unit: str = ""

    @property
    def multiplicative(self) -> bool:
        """Whether differences of the modelled curve are logs of ratios."""
        return self.scale == "log" or self.family != "gaussian"


@dataclass(frozen=True)
class Sample:
    """Series that share their rows, sorted by x.

    `y` has shape (series, rows), with NaN where a series lacks a row, and is already logged for `scale="log"`.
    `error` is on that same scale, and `size` is the exposure or the number of trials; both have shape
    (1, rows) or that of `y`. `missing` counts the rows that were left out for a missing value, and `origin` is each
    row's place in the input. `independent` and `robust` are what the user assumes of the noise. `pool` is what a
    screen has learnt; a `studied` sample is one that it learns from, and is not tested. A `single` one is no
    part of a screen.

    `side`, shaped as `error`, is -1 where the truth is below y, and +1 where it is above. A `cluster` holds subjects;
    without any, it is the `subject` itself.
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
    origin: Ints | None = None
    independent: bool = False
    robust: bool = True
    pool: Any = None
    studied: bool = False
    adjust: tuple[Covariate, ...] = ()
    cluster: Labels | None = None
    side: Floats | None = None
    single: bool = False

    @property
    def usable(self) -> Bools:
        """The rows that each series has, (series, rows)."""
        missing = np.isnan(self.y)
        for values in (self.error, self.size, self.side):
            if values is not None:
                missing |= np.isnan(values)
        return ~missing

    @property
    def trials(self) -> Floats:
        """The independent units behind each row, (series or 1, rows or 1)."""
        return (
            np.nan_to_num(self.size)
            if self.response.family == "binomial" and self.size is not None
            else np.ones((1, 1))
        )

    def alone(self, series: int) -> "Sample":
        """One series, without the rows that it lacks."""
        own = self if len(self.y) == 1 else self.series(slice(series, series + 1))
        usable = own.usable[0]
        return own if usable.all() else own.rows(usable)

    def rows(self, chosen: Ints | Bools | slice) -> "Sample":
        arrays = {name: getattr(self, name) for name in ("x", "y", "error", "size", "side", "covariate", "origin")}
        labelled = {name: getattr(self, name) for name in ("group", "subject", "cluster")}
        return replace(
            self,
            adjust=tuple(covariate.take(chosen) for covariate in self.adjust),
            **{name: taken(array, chosen) for name, array in arrays.items() if array is not None},
            **{name: part.take(chosen) for name, part in labelled.items() if part is not None},
        )

    def series(self, chosen: Ints | Bools | slice) -> "Sample":
        arrays = {name: getattr(self, name) for name in ("y", "error", "size", "side")}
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
    cluster: Any = None,
    adjust: Any = None,
    categorical: Any = None,
    censored: Any = None,
    family: Family = "gaussian",
    exposure: Any = None,
    trials: Any = None,
    scale: Scale = "linear",
    error: Any = None,
    within: Any = None,
    independent: bool = False,
    robust: bool = True,
    x_unit: str | None = None,
    y_unit: str | None = None,
) -> Sample:
    """Check one series, leave out its incomplete rows and those not `within`, and sort it."""
    check_choices(family, scale, exposure, trials, error, censored)
    x_column = column(x, "x", data)
    sources = measured_columns(y, data, len(x_column), exposure=exposure, trials=trials, error=error, censored=censored)
    design = read_design(x_column, sources.values(), data, group, subject, covariate, cluster, adjust, categorical)
    design = assuming(design, independent, robust)
    if any(covariate.name == sources["y"].name for covariate in design.adjust):
        raise InputError(f"adjust holds {sources['y'].name!r}, which is y itself")
    exposure_name = sources["exposure"].name if "exposure" in sources else ""
    design = in_units(
        replace(design, response=Response(sources["y"].name, family, scale, exposure_name)), x_unit, y_unit
    )
    values = {role: (sides if role == "censored" else numbers)(source) for role, source in sources.items()}
    for role, bad, problem in faults(design.response, values, {role: part.name for role, part in sources.items()}):
        sources[role].refuse(bad, problem)
    sample = with_values(design, {role: part[None] for role, part in values.items()})

    incomplete, outside = unusable_rows(sample, within)
    sample = replace(sample, missing=int((incomplete & ~outside).sum()), origin=np.arange(len(sample.x)), single=True)
    if (unused := incomplete | outside).any():
        sample = sample.rows(~unused)
    return sample.rows(sorting(sample.x)) if (sample.x[1:] < sample.x[:-1]).any() else sample


def in_units(design: Sample, x_unit: Any, y_unit: Any) -> Sample:
    response = replace(design.response, unit=named_unit(y_unit, "y_unit"))
    return replace(design, axis=design.axis.in_units(x_unit, "x_unit"), response=response)


def assuming(design: Sample, independent: Any, robust: Any) -> Sample:
    for role, value in [("independent", independent), ("robust", robust)]:
        if not isinstance(value, bool | np.bool_):
            raise InputError(f"{role} must be True or False, not {value!r}")
    if independent and design.subject is not None:
        raise InputError(
            f"independent=True says that every row is its own unit, but {design.subject.name!r} says that units are "
            "measured repeatedly; give one or the other"
        )
    return replace(design, independent=bool(independent), robust=bool(robust))


def check_choices(family: Family, scale: Scale, exposure: Any, trials: Any, error: Any, censored: Any) -> None:
    one_of(family, ("gaussian", "poisson", "binomial"), "family")
    one_of(scale, ("linear", "log"), "scale")
    for role, given, needs in [
        ("exposure", exposure is not None, "poisson"),
        ("trials", trials is not None, "binomial"),
        ("error", error is not None, "gaussian"),
        ("censored", censored is not None, "gaussian"),
        ("scale='log'", scale == "log", "gaussian"),
    ]:
        if given and family != needs:
            raise InputError(f"{role} goes with family={needs!r}, not {family!r}")


def measured_columns(y: Any, data: Any, length: int, **optional: Any) -> dict[str, Column]:
    """y, and those of its errors, exposures, trials and marks of censoring that are given, by role."""
    return {"y": column(y, "y", data)} | {
        role: column_or_constant(value, role, data, length) for role, value in optional.items() if value is not None
    }


def measured_values(source: Column, role: str) -> Floats:
    """With infinities let through, since in a screen they spoil one series only."""
    return sides(source) if role == "censored" else floats(source)


def column_or_constant(value: Any, role: str, data: Any, length: int) -> Column:
    return column(np.full(length, value) if isinstance(value, int | float | np.number) else value, role, data)


def read_design(
    x: Column,
    others: Iterable[Column],
    data: Any,
    group: Any,
    subject: Any,
    covariate: Any,
    cluster: Any,
    adjust: Any,
    categorical: Any,
) -> Sample:
    """A sample of no series, with its rows as given. `others` must be as long."""
    numeric = [] if covariate is None else [column(covariate, "covariate", data)]
    groups, subjects, clusters, adjusted = (
        [] if argument is None else columns(argument, role, data)
        for role, argument in [("group", group), ("subject", subject), ("cluster", cluster), ("adjust", adjust)]
    )
    same_length([x, *others, *numeric, *groups, *subjects, *clusters, *adjusted])
    units, inner = labels(clusters) if clusters else None, labels(subjects) if subjects else None
    axis, positions = read_axis(x)
    return Sample(
        positions,
        np.empty((0, len(x))),
        axis,
        Response("y"),
        group=labels(groups) if groups else None,
        subject=_nested(inner, units) if inner and units else inner or units,
        cluster=units,
        adjust=read_covariates(adjusted, categorical),
        covariate=numbers(numeric[0]) if numeric else None,
        covariate_name=numeric[0].name if numeric else "",
    )


def _nested(subject: Labels, cluster: Labels) -> Labels:
    """The subjects, numbered cluster by cluster."""
    known = (subject.codes >= 0) & (cluster.codes >= 0)
    home = np.zeros(len(subject.names), dtype=int)
    home[subject.codes[known]] = cluster.codes[known]
    if (strays := np.flatnonzero(known & (home[subject.codes] != cluster.codes))).size:
        who, homes = subject.codes[strays[0]], (cluster.codes[strays[0]], home[subject.codes[strays[0]]])
        where = " and ".join(repr(label_text(cluster.names[code])) for code in homes)
        raise InputError(
            f"{label_text(subject.names[who])!r} of {subject.name!r} is in both {where} of {cluster.name!r}; "
            "if the numbering starts again in each cluster, give both columns as the subject"
        )
    order = np.argsort(home, kind="stable")
    codes = np.where(subject.codes < 0, -1, np.argsort(order)[subject.codes])
    return Labels(subject.name, codes, tuple(subject.names[code] for code in order))


def faults(
    response: Response, values: Mapping[str, Floats], names: Mapping[str, str]
) -> Iterator[tuple[str, Bools, str]]:
    """Each rule for measured values, as the role that it is about, where it is broken, and the complaint."""
    y = values["y"]
    if "error" in values:
        yield "error", (values["error"] <= 0) & ~np.isnan(y), "is not a positive standard error"
    if "error" in values and "censored" in values:  # to leave out only the limits would bias the rest
        unknown = np.isnan(values["error"]) & (np.abs(values["censored"]) > 0) & ~np.isnan(y)
        yield "error", unknown, "is no standard error for a limit; give that of a value measured at the limit"
    if response.scale == "log":
        yield "y", y <= 0, "is not positive, so has no logarithm"
    for role in ("y", "trials"):
        if role in values and response.family != "gaussian":
            yield role, values[role] < 0, "is negative, so is not a count"
            yield role, values[role] > np.floor(values[role]), "is not a whole number, so is not a count"
    if "trials" in values:
        yield "y", y > values["trials"], f"is more than the trials in {names['trials']!r}"
    elif response.family == "binomial":
        yield "y", y > 1, "is not 0 or 1; give trials for counts of successes"
    if "exposure" in values:
        yield "exposure", values["exposure"] < 0, "is a negative exposure"
        yield "y", (y > 0) & (values["exposure"] == 0), f"events cannot happen where {names['exposure']!r} is zero"


def with_values(design: Sample, values: Mapping[str, Floats]) -> Sample:
    """The design with its series, on the scale on which they are modelled. The values have no faults."""
    y, error = values["y"], values.get("error")
    if design.response.family != "gaussian":
        size = values.get("exposure", values.get("trials", np.ones((1, y.shape[1]))))
        return replace(design, y=y, size=np.where(size == 0, np.nan, size))  # nothing was observed there
    design = replace(design, side=values.get("censored"))
    if design.response.scale == "log":
        return replace(design, y=np.log(y), error=None if error is None else error / y)
    return replace(design, y=y, error=error)


def unusable_rows(sample: Sample, within: Any) -> tuple[Bools, Bools]:
    """The rows that lack a value, and those that are not `within`."""
    incomplete = np.isnan(sample.x)
    for values in (sample.y, sample.error, sample.size, sample.side, sample.covariate):
        if values is not None:
            incomplete |= np.isnan(np.atleast_2d(values)).any(axis=0)
    for part in (sample.group, sample.subject, sample.cluster, *sample.adjust):
        if part is not None:
            incomplete |= lacking(part)
    if within is None:
        return incomplete, np.zeros_like(incomplete)
    low, high = sample.axis.positions(list(pair(within, "within")), "within")
    if low >= high:
        raise InputError(f"within must run from low to high, not {within!r}")
    outside = (sample.x < low) | (sample.x > high)
    if outside.all():
        raise InputError(f"no value of {sample.axis.name!r} lies within {within!r}")
    return incomplete, outside
