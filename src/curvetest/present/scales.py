"""A panel's axes: their scales, limits and ticks."""

import datetime as dt
from typing import Any

import numpy as np
from matplotlib import dates, ticker
from matplotlib.axes import Axes

from curvetest.errors import InputError
from curvetest.present.parts import Band, Panel, Points

_DRAWN_DATES = np.array(["0002-01-01", "9998-12-31"], "datetime64[D]")  # Matplotlib's, with room for a tick
_INCHES_PER_DATE = 0.9


def scale_x(ax: Axes, panel: Panel, knee: float, inches: float) -> None:
    """Below the `knee`, a logarithmic axis runs straight on to a zero."""
    parts: list[Points | Band] = [*panel.points, *panel.bands]
    x = np.concatenate([part.x for part in parts] or [np.zeros(0)])
    if x.dtype.kind == "M":
        days = x.astype(_DRAWN_DATES.dtype)  # in nanoseconds, the limits would overflow
        if days.min() < _DRAWN_DATES[0] or days.max() > _DRAWN_DATES[1]:
            raise InputError("a picture can show only dates in the years 2 to 9998; give x as numbers, such as years")
        ax.set_xlim(*np.clip(np.array(ax.get_xlim()), *dates.date2num(_DRAWN_DATES)))  # type: ignore[no-untyped-call]
        zone = dt.timezone(dt.timedelta(seconds=round(86400 * panel.utc_offset)))
        most = int(np.clip(inches / _INCHES_PER_DATE, 4, 9))
        locator = dates.AutoDateLocator(zone, minticks=(most - 1) // 2, maxticks=most)  # type: ignore[no-untyped-call]
        ax.xaxis.set_major_locator(locator)
        ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator, zone))  # type: ignore[no-untyped-call]
    elif panel.x_ticks:
        ax.set_xticks(*zip(*panel.x_ticks, strict=True))
    elif panel.log_x and (x == 0).any():
        ax.set_xscale("symlog", linthresh=knee, linscale=0.4)
        ax.set_xlim(-knee / 4, x.max() * (x.max() / knee) ** 0.05)
        _ticks_from_zero(ax.xaxis, knee, ax.get_xlim()[1])
    elif panel.log_x:
        ax.set_xscale("log")
        _plain_log_ticks(ax.xaxis, *ax.get_xlim())
    else:
        ax.ticklabel_format(axis="x", useOffset=False, scilimits=(-5, 9))
        ax.xaxis.set_major_locator(ticker.MaxNLocator(int(np.clip(1.2 * inches, 3, 9)), steps=[1, 2, 5, 10]))


def scale_y(ax: Axes, panel: Panel) -> None:
    """A band that runs off to the sky is cut, or it would flatten the points."""
    values = np.concatenate(
        [np.zeros(0), *(points.y[np.isfinite(points.y)] for points in panel.points if not points.ticks)]
    )
    if not panel.log_y:
        lines = [
            band.value[np.isfinite(band.value)] for band in panel.bands if values.size and (band.low == band.high).all()
        ]
        values = np.concatenate([values, *lines])
        low, high = ax.get_ylim()
        if values.size and 0 < 5 * (reach := np.ptp(values)) < high - low:
            bottom = max(min(ax.dataLim.y0, values.min()), values.min() - reach) - reach / 20
            ax.set_ylim(bottom, min(high, values.max() + reach))
        return
    if (values == 0).any() and (values > 0).any():
        knee = values[values > 0].min()
        ax.set_yscale("symlog", linthresh=knee, linscale=0.4)
        ax.set_ylim(-knee / 4, min(1.3 * ax.dataLim.y1, 3 * values.max()))
        _ticks_from_zero(ax.yaxis, knee, ax.get_ylim()[1])
    else:
        ax.set_yscale("log")
        _plain_log_ticks(ax.yaxis, *ax.get_ylim())


def _ticks_from_zero(axis: Any, knee: float, highest: float) -> None:
    _plain_log_ticks(axis, knee, highest)
    ticks = np.asarray(axis.get_major_locator().tick_values(knee, highest))
    axis.set_ticks([0, *ticks[(ticks > 0.99 * knee) & (ticks < highest)]])


def _plain_log_ticks(axis: Any, low: float, high: float) -> None:
    """0.5, 1, 2 and not powers of ten, unless the range is too wide for them."""
    decades = np.log10(high / low)
    if decades < 7:
        steps = (1, 2, 5) if decades < 3 else (1,)
        axis.set_major_locator(
            ticker.MaxNLocator(8, steps=[1, 2, 5, 10]) if decades < 1 else ticker.LogLocator(subs=steps)
        )
        axis.set_major_formatter(ticker.StrMethodFormatter("{x:.12g}"))
        axis.set_minor_locator(ticker.NullLocator())
