"""Lengths and phases on an axis of dates, as people say them: "8 hours", "18:00", "Tuesday" and "1 March"."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from curvetest.arrays import Floats
from curvetest.data.axis import DAYS_PER_YEAR, Axis
from curvetest.present.parts import Estimate, Ticks
from curvetest.present.text import length_text
from curvetest.units import counted

_ORIGIN = pd.Timestamp("1970-01-01")  # from which the cycles of dates are counted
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


def period_text(axis: Axis, period: float) -> str:
    """Of one that is known exactly."""
    own = rescaled(axis, Estimate(period, period, period, axis.period_unit))
    return length_text(f"{own.value:.6g}", own.unit)


@dataclass(frozen=True)
class Dial:
    """The phases of a cycle. With `whole_days`, a value stands for its day and not for the midnight that begins it."""

    axis: Axis
    period: float
    whole_days: bool = False

    @classmethod
    def of(cls, axis: Axis, period: float, x: Floats) -> "Dial":
        return cls(axis, period, axis.kind == "dates" and len(np.unique(axis.local(x[:500], 1.0) % 1)) == 1)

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
        return _MONDAY - self.whole_days / 2 if self.kind == "week" else 0.0

    @property
    def label(self) -> str:
        clock = " (local)" * bool(self.axis.zone)
        names = {"day": f"time of day{clock}", "week": "day of the week", "year": "time of year"}
        return names.get(self.kind, f"{self.axis.period_unit.spoken} into each cycle")

    def text(self, phase: float) -> str:
        days = phase % self.period
        if self.kind == "year":
            date = _ORIGIN + pd.Timedelta(days=round(days * DAYS_PER_YEAR / self.period) % 365)
            return f"{date.day} {date.month_name()}"
        moment = (_ORIGIN + pd.Timedelta(days=days)).round("D" if self.whole_days else "min")
        if self.kind == "day":
            return f"{moment:%H:%M}"
        return moment.day_name() + ("" if self.whole_days else f" {moment:%H:%M}")

    def stretch(self, low: float, high: float) -> str:
        return " to ".join(dict.fromkeys([self.text(low), self.text(high)]))

    def ticks(self, start: float = 0.0) -> Ticks:
        """For a picture of one cycle from this phase on."""
        if self.kind == "year":
            months = pd.date_range(_ORIGIN, periods=12, freq="MS")
            places = (months.day_of_year.to_numpy() - 1) * self.period / DAYS_PER_YEAR
            return tuple(zip(places.tolist(), months.month_name().str[:3], strict=True))
        if self.kind == "week":
            days = np.ceil(start) + np.arange(7.0)
            return tuple((day, replace(self, whole_days=True).text(day)[:3]) for day in days.tolist())
        if self.kind == "day":
            phases = np.linspace(0, self.period, 9 if self.period == 1 else 5)[:-1]
            return tuple((phase, self.text(phase)) for phase in phases.tolist())
        return ()
