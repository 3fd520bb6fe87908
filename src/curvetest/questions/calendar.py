"""Lengths, places and phases on an axis, as people say them: "8 hours", "18:00", "Tuesday" and "1 March"."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from curvetest.arrays import Floats
from curvetest.data.axis import DAYS_PER_YEAR, Axis
from curvetest.present.parts import Estimate, Region, Ticks
from curvetest.present.text import length_text, number, regions_text
from curvetest.units import Percent, Unit, counted, time_word

_ORIGIN = pd.Timestamp("1970-01-01")  # from which the cycles of dates are counted
_BY_THE_HOUR = 3.0  # days, within which a record is told in hours
_MONTH = DAYS_PER_YEAR / 12
_MONDAY = 4.0  # days after the origin


def rescaled(axis: Axis, length: Estimate) -> Estimate:
    """In hours or years, where days would be too long or too short."""
    size = abs(length.value)
    if axis.kind == "numbers" or not np.isfinite(size) or not size:
        return length
    units = [
        ("year", axis.year if size == axis.year else 2 * axis.year, axis.year),
        ("day", 1, 1),
        ("hour", 1 / 24, 1 / 24),
    ]
    name, days = next(((name, days) for name, least, days in units if size >= least * (1 - 1e-6)), ("minute", 1 / 1440))
    return Estimate(length.value / days, length.low / days, length.high / days, counted(name, True))


def pace(axis: Axis, compounding: bool) -> tuple[str, float]:
    """What a slope is best told per, and the length of that. It is no longer than the record."""
    name, length = axis.per(compounding)
    if axis.kind == "numbers" or (length == axis.year and not axis.brief):
        return name.spoken, length
    return ("day", 1.0) if axis.span >= _BY_THE_HOUR else ("hour", 1 / 24)


def paced(axis: Axis, slope: Estimate, order: int = 1) -> Estimate:
    unit = slope.unit
    (name, length), (old, own) = pace(axis, percent := isinstance(unit, Percent)), axis.per(percent)
    if length == own or not isinstance(unit, Unit):
        return slope
    values, factor = np.array([slope.value, slope.low, slope.high]), (length / own) ** order
    value, low, high = (100 * ((1 + values / 100) ** factor - 1) if percent else values * factor).tolist()
    return Estimate(value, low, high, type(unit)(unit, name.join(unit.spoken.rsplit(old.spoken, 1))))


def on_the_clock(axis: Axis, position: Any) -> Any:
    """A zoned time as it was there, and a brief duration in hours."""
    if axis.zone:
        offset = axis.clock_offset(np.array([(position - _ORIGIN) / pd.Timedelta(days=1)]))[0]
        return position + pd.Timedelta(seconds=round(86400 * offset))
    return 24 * position if axis.kind == "durations" and axis.span < _BY_THE_HOUR else position


def named(axis: Axis, positions: str) -> str:
    """For example "day 3 to 8", "dose 5 mg/L" or "2020-03-01". They are `on_the_clock`."""
    if axis.kind == "dates":
        return positions + " local time" * bool(axis.zone and ":" in positions)
    if axis.kind == "durations":
        return f"{'hour' if axis.span < _BY_THE_HOUR else 'day'} {positions}"
    if axis.unit and axis.name.lower() in ("time", "t", "x", axis.unit.lower()):
        return f"{positions} {axis.unit}"
    return f"{time_word(axis.name) or axis.name} {positions} {axis.unit * (not time_word(axis.name))}".rstrip()


def places_text(axis: Axis, regions: Sequence[Region]) -> str:
    shown = [replace(own, low=on_the_clock(axis, own.low), high=on_the_clock(axis, own.high)) for own in regions]
    return named(axis, regions_text(shown))


def place_text(axis: Axis, low: Any, high: Any = None) -> str:
    return places_text(axis, [Region(low, low if high is None else high, "")])


def period_text(axis: Axis, period: float) -> str:
    """Of one that is known exactly."""
    own = rescaled(axis, Estimate(period, period, period, axis.period_unit))
    return length_text(f"{own.value:.6g}", own.unit)


def rounded_length(axis: Axis, length: float, resolution: float = 0.0) -> str:
    """Of one that was estimated, with the digits that tell apart lengths `resolution` apart."""
    own = rescaled(axis, Estimate(length, 0.0, resolution, axis.period_unit))
    return length_text(number(own.value, own.high), own.unit)


@dataclass(frozen=True)
class Dial:
    """The phases of a cycle. With `whole_days`, a value stands for its day and not for the midnight that begins it.

    Monthly and quarterly values stand for their month, and are dated so many days `into_month`.
    """

    axis: Axis
    period: float
    whole_days: bool = False
    into_month: float | None = None

    @classmethod
    def of(cls, axis: Axis, period: float, x: Floats) -> "Dial":
        if axis.kind != "dates":
            return cls(axis, period)
        days = np.unique(axis.local(x[:500], 1.0))
        dates = pd.DatetimeIndex(axis.restore(days))
        monthly = np.diff(days).min(initial=np.inf) >= 27 and np.ptp(dates.day) <= 3
        return cls(axis, period, len(np.unique(days % 1)) == 1, float(np.mean(dates.day)) - 1 if monthly else None)

    @property
    def kind(self) -> str:
        """One of "day", "week" and "year", or nothing if the phases have no names. A part of a day counts as one."""
        if self.axis.kind != "dates":
            return ""
        if np.isclose(self.period, self.axis.year, rtol=1e-9):
            return "year"
        if np.isclose(self.period, 7, rtol=1e-9):
            return "week"
        return "day" if np.isclose(1 / self.period, max(round(1 / self.period), 1), rtol=1e-9) else ""

    @property
    def start(self) -> float:
        """The phase at which its picture begins."""
        if self.kind == "year" and self.into_month is not None:
            return self.into_month - _MONTH / 2
        return _MONDAY - self.whole_days / 2 if self.kind == "week" else 0.0

    @property
    def label(self) -> str:
        clock = " (local)" * bool(self.axis.zone)
        names = {"day": f"time of day{clock}", "week": "day of the week", "year": "time of year"}
        return names.get(self.kind, f"{self.axis.period_unit.spoken} into each cycle")

    def text(self, phase: float) -> str:
        days = phase % self.period
        if self.kind == "year" and self.into_month is not None:
            month = round((days * DAYS_PER_YEAR / self.period - self.into_month) / _MONTH) % 12
            return _ORIGIN.replace(month=month + 1).month_name()
        if self.kind == "year":
            date = _ORIGIN + pd.Timedelta(days=round(days * DAYS_PER_YEAR / self.period) % 365)
            return f"{date.day} {date.month_name()}"
        moment = (_ORIGIN + pd.Timedelta(days=days)).round("D" if self.whole_days else "min")
        if self.kind == "day":
            return f"{moment:%H:%M}"
        return moment.day_name() + ("" if self.whole_days else f" {moment:%H:%M}")

    @property
    def preposition(self) -> str:
        return "at" if self.kind == "day" else "in" if self.kind == "year" and self.into_month is not None else "on"

    def stretch(self, low: float, high: float) -> str:
        return " to ".join(dict.fromkeys([self.text(low), self.text(high)]))

    def ticks(self, start: float = 0.0) -> Ticks:
        """For a picture of one cycle from this phase on."""
        if self.kind == "year":
            months = pd.date_range(_ORIGIN, periods=12, freq="MS")
            places = (months.day_of_year.to_numpy() - 1 + (self.into_month or 0)) * self.period / DAYS_PER_YEAR
            return tuple(zip(places.tolist(), months.month_name().str[:3], strict=True))
        if self.kind == "week":
            days = np.ceil(start) + np.arange(7.0)
            return tuple((day, replace(self, whole_days=True).text(day)[:3]) for day in days.tolist())
        if self.kind == "day":
            phases = np.linspace(0, self.period, 9 if self.period == 1 else 5)[:-1]
            return tuple((phase, self.text(phase)) for phase in phases.tolist())
        return ()
