"""The x axis and its units: plain numbers, or days when x holds dates or durations."""

import datetime as dt
import re
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from curvetest.arrays import Floats, keeps_step
from curvetest.data.columns import Column, column, numbers
from curvetest.data.offsets import split_offsets
from curvetest.errors import InputError
from curvetest.units import Unit, counted, named_unit

DAYS_PER_YEAR = 365.25
_EPOCH = np.datetime64("1970-01-01", "us")
_DAY = np.timedelta64(86_400_000_000, "us")
_DAYS_IN = {
    name: days
    for names, days in [
        ("s sec second seconds", 1 / 86400),
        ("min minute minutes", 1 / 1440),
        ("h hr hour hours", 1 / 24),
        ("d day days", 1.0),
        ("w week weeks", 7.0),
        ("mo month months", DAYS_PER_YEAR / 12),
        ("y yr year years", DAYS_PER_YEAR),
    ]
    for name in names.split()
}


@dataclass(frozen=True)
class Axis:
    """How the floats that the numerics see relate to what the user gave. Dates are days since 1970, in UTC.

    A climate model counts its own days, of which a `year` has fewer. `zone` holds each x from which the local clock
    has another offset from UTC, with that offset in days. Dates and durations `span` so many days. `unit` is
    the one that the user named.
    """

    name: str
    kind: Literal["numbers", "dates", "durations"] = "numbers"
    year: float = DAYS_PER_YEAR
    zone: tuple[tuple[float, float], ...] = ()
    span: float = np.inf
    unit: str = ""

    def in_units(self, unit: Any, role: str) -> "Axis":
        if (unit := named_unit(unit, role)) and self.kind != "numbers":
            raise InputError(
                f"{role} goes with numbers, but {self.name!r} holds {self.kind}, which have their own; leave it out"
            )
        return replace(self, unit=unit)

    @property
    def label(self) -> str:
        unit = "days" if self.kind == "durations" else self.unit
        return f"{self.name} ({unit})" if unit else self.name

    @property
    def period_unit(self) -> Unit:
        return counted(self.unit or self.name, bool(self.unit)) if self.kind == "numbers" else counted("days", True)

    def per(self, compounding: bool = False) -> tuple[Unit, float]:
        """The name and the length of what a slope is per. A percentage is not compounded beyond the record."""
        if self.kind == "numbers":
            return counted(self.unit or self.name, bool(self.unit), plural=False), 1.0
        daily = self.kind == "durations" or (compounding and self.brief)
        return counted("day" if daily else "year", True, plural=False), 1.0 if daily else self.year

    @property
    def brief(self) -> bool:
        """Under a year, of which monthly values span eleven months."""
        return self.span < 0.9 * DAYS_PER_YEAR

    @property
    def calendar(self) -> tuple[float, ...]:
        """The periods that are likely beforehand."""
        return (1.0, 7.0, self.year) if self.kind == "dates" else ()

    @property
    def utc_offset(self) -> float:
        """At the start, in days."""
        return self.zone[0][1] if self.zone else 0.0

    def clock_offset(self, x: Floats) -> Floats:
        starts, offsets = np.transpose(self.zone or [(0.0, 0.0)])
        return np.asarray(offsets[np.maximum(np.searchsorted(starts, x, "right") - 1, 0)])

    def local(self, x: Floats, period: float) -> Floats:
        """On the clock that a cycle of this period follows."""
        return x + self.clock_offset(x) * keeps_step(period, 1.0)

    def restore(self, x: Floats) -> NDArray[Any]:
        """Positions as the user would write them: datetime64 for dates, with a model's year stretched to ours."""
        if self.kind != "dates":
            return x
        milliseconds = np.asarray(x) * (DAYS_PER_YEAR / self.year * 86_400_000)
        dates: NDArray[Any] = _EPOCH + np.round(milliseconds).astype("timedelta64[ms]")
        return dates

    def point(self, x: float) -> Any:
        """One position: a float, or a Timestamp for dates."""
        return pd.Timestamp(self.restore(np.array([x]))[0]) if self.kind == "dates" else float(x)

    def positions(self, values: Any, role: str) -> Floats:
        """Positions given by the user, such as `within`, as floats on this axis."""
        source = column([values] if np.ndim(values) == 0 else values, role)
        if self.kind == "dates" and pd.api.types.is_string_dtype(source.values):
            source = Column(role, _iso_dates(source))
        axis, x = read_axis(source)
        if axis.kind != self.kind and (self.kind, axis.kind) != ("durations", "numbers"):
            raise InputError(f"{role} holds {axis.kind}, but {self.name!r} holds {self.kind}")
        source.refuse(np.isnan(x), "is missing")
        return x * (self.year / axis.year)

    def length(self, value: Any, role: str) -> float:
        """A positive stretch of the axis, such as a period: a number, a timedelta, or text such as "24h"."""
        try:
            length = float(value) if not isinstance(value, np.timedelta64) else self._days(value, role)
        except (TypeError, ValueError):
            length = self._days(value, role)
        if not 0 < length < np.inf:
            raise InputError(f"{role} must be positive and finite, not {value!r}")
        return length

    def _days(self, value: Any, role: str) -> float:
        spelled = re.fullmatch(r"\s*(\d*\.?\d+)\s*([a-z]+)\s*", value.lower()) if isinstance(value, str) else None
        if spelled and spelled[2] in _DAYS_IN:
            unit = _DAYS_IN[spelled[2]]
            days = float(spelled[1]) * (unit if unit <= 7 else unit / DAYS_PER_YEAR * self.year)
        elif isinstance(value, dt.timedelta | np.timedelta64):
            days = pd.Timedelta(value) / pd.Timedelta(days=1)
        else:
            raise InputError(f"{role}={value!r} is not a number or a duration such as '24h', '7d', '6mo' or '1y'")
        if self.kind == "numbers":
            raise InputError(f"{role}={value!r} needs dates on x; give it as a number in the units of {self.name!r}")
        return days


def read_axis(source: Column) -> tuple[Axis, Floats]:
    """The axis of a column, and its values as floats with NaN for the missing."""
    values, local = source.values, None
    if isinstance(values.dtype, pd.PeriodDtype):
        values = values.dt.to_timestamp()
    elif values.dtype == object and len(values) and hasattr(values.iloc[0], "calendar"):
        return _model_axis(source)
    elif values.dtype.kind not in "fiub":
        content = pd.api.types.infer_dtype(values, skipna=True)
        if content in ("date", "datetime", "datetime64") or values.dtype.kind == "M":
            values, local = pd.to_datetime(values, utc=True).dt.tz_localize(None), _wall_clock(values)
        elif content in ("timedelta", "timedelta64"):
            values = pd.to_timedelta(values)
        elif content == "string" and values.str.match(r"\s*\d{4}-\d\d").any():
            bare, offsets = split_offsets(pa.array(values.astype(object), pa.large_string()))
            values = _iso_dates(Column(source.name, bare.to_pandas()))
            if not np.isnat(offsets).all():
                values, local = values - pd.Series(offsets).fillna(pd.Timedelta(0)).to_numpy(), values
    if values.dtype.kind == "M":
        x = _days(values)
        zone = () if local is None else _zone(x, _days(local))
        return Axis(source.name, "dates", zone=zone, span=_span(x)), x
    if values.dtype.kind == "m":
        x = values.astype("timedelta64[ns]").to_numpy() / _DAY
        return Axis(source.name, "durations", span=_span(x)), x
    return Axis(source.name), numbers(source)


def _span(days: Floats) -> float:
    return float(np.fmax.reduce(days, initial=-np.inf) - np.fmin.reduce(days, initial=np.inf))


def _days(dates: "pd.Series[Any]") -> Floats:
    return np.asarray((dates.astype("datetime64[us]").to_numpy() - _EPOCH) / _DAY)


def _wall_clock(dates: "pd.Series[Any]") -> "pd.Series[Any] | None":
    if dates.dtype != object:
        return dates.dt.tz_localize(None) if dates.dt.tz is not None else None
    return pd.to_datetime(dates.map(lambda at: at.replace(tzinfo=None) if getattr(at, "tzinfo", None) else at))


def _zone(x: Floats, local: Floats) -> tuple[tuple[float, float], ...]:
    order = np.argsort(x, kind="stable")[: np.isfinite(x).sum()]
    offset = np.rint((local - x)[order] * 86400) / 86400
    changes = np.flatnonzero(np.diff(offset, prepend=np.nan))
    return tuple(zip(x[order[changes]].tolist(), offset[changes].tolist(), strict=True)) if offset.any() else ()


def _model_axis(source: Column) -> tuple[Axis, Floats]:
    """For the dates of cftime, whose calendar may have no leap years, or months of thirty days."""
    epoch = source.values.iloc[0].replace(year=1970, month=1, day=1, hour=0, minute=0, second=0, microsecond=0)
    days = np.array([(date - epoch) / dt.timedelta(days=1) for date in source.values])
    return Axis(source.name, "dates", (epoch.replace(year=1974) - epoch).days / 4, span=_span(days)), days


def _iso_dates(source: Column) -> "pd.Series[Any]":
    dates = pd.to_datetime(source.values, format="ISO8601", errors="coerce", utc=True)
    source.refuse((dates.isna() & source.values.notna()).to_numpy(), "is not a date written as year-month-day")
    return dates.dt.tz_localize(None)
