"""The x axis and its units: plain numbers, or days when x holds dates or durations."""

import datetime as dt
import re
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from curvetest.arrays import Floats
from curvetest.data.columns import Column, column, numbers
from curvetest.errors import InputError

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
    """How the floats that the numerics see relate to what the user gave. Dates are days since 1970, in UTC."""

    name: str
    kind: Literal["numbers", "dates", "durations"] = "numbers"

    @property
    def period_unit(self) -> str:
        return self.name if self.kind == "numbers" else "days"

    @property
    def slope_unit(self) -> str:
        return {"numbers": self.name, "dates": "year", "durations": "day"}[self.kind]

    @property
    def slope_step(self) -> float:
        """The length of `slope_unit` on this axis."""
        return DAYS_PER_YEAR if self.kind == "dates" else 1.0

    def restore(self, x: Floats) -> NDArray[Any]:
        """Positions as the user would write them: datetime64 for dates."""
        if self.kind != "dates":
            return x
        dates: NDArray[Any] = _EPOCH + np.round(np.asarray(x) * 86_400_000).astype("timedelta64[ms]")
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
        return x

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
            days = float(spelled[1]) * _DAYS_IN[spelled[2]]
        elif isinstance(value, dt.timedelta | np.timedelta64):
            days = pd.Timedelta(value) / pd.Timedelta(days=1)
        else:
            raise InputError(f"{role}={value!r} is not a number or a duration such as '24h', '7d', '6mo' or '1y'")
        if self.kind == "numbers":
            raise InputError(f"{role}={value!r} needs dates on x; give it as a number in the units of {self.name!r}")
        return days


def read_axis(source: Column) -> tuple[Axis, Floats]:
    """The axis of a column, and its values as floats with NaN for the missing."""
    values = source.values
    if isinstance(values.dtype, pd.PeriodDtype):
        values = values.dt.to_timestamp()
    elif values.dtype.kind not in "fiub":
        content = pd.api.types.infer_dtype(values, skipna=True)
        if content in ("date", "datetime", "datetime64") or values.dtype.kind == "M":
            values = pd.to_datetime(values, utc=True).dt.tz_localize(None)
        elif content in ("timedelta", "timedelta64"):
            values = pd.to_timedelta(values)
        elif content == "string" and values.str.match(r"\s*\d{4}-\d\d").any():
            values = _iso_dates(source)
    if values.dtype.kind == "M":
        return Axis(source.name, "dates"), (values.astype("datetime64[us]").to_numpy() - _EPOCH) / _DAY
    if values.dtype.kind == "m":
        return Axis(source.name, "durations"), values.astype("timedelta64[ns]").to_numpy() / _DAY
    return Axis(source.name), numbers(source)


def _iso_dates(source: Column) -> "pd.Series[Any]":
    dates = pd.to_datetime(source.values, format="ISO8601", errors="coerce", utc=True)
    source.refuse((dates.isna() & source.values.notna()).to_numpy(), "is not a date written as year-month-day")
    return dates.dt.tz_localize(None)
