"""Panels on Matplotlib axes."""

import math
import textwrap
from collections.abc import Sequence
from itertools import cycle
from os import PathLike
from pathlib import Path
from typing import IO, Any

import matplotlib as mpl
import numpy as np
from matplotlib import dates, ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from numpy.typing import NDArray

from curvetest.arrays import Floats, Ints
from curvetest.errors import InputError
from curvetest.present.parts import Band, Panel, Points
from curvetest.present.saving import whole_file
from curvetest.present.text import printable

FORMATS = (".png", ".svg", ".pdf")
# Okabe and Ito's colours, which stay distinct under the common kinds of colour blindness. Their yellow is too faint.
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
_DASHES = ("-", "--", ":", "-.")
_LIMITS = {-1: ("below this limit", "1"), 1: ("above this limit", "2")}
_MARKERS = "os^Dv"
_GREY = "#666666"
_SHADES = ("#E69F00", "#CC79A7", "#009E73", "#666666")  # no blue, which would pass for the first band
_PANEL_INCHES = (7.5, 2.9)
_MOST_IN_LEGEND = 16
_MOST_FILLED_BANDS = 7  # more would hide each other
_MOST_MARKERS = 5000  # beyond this, a marker stands for all the points in its cell of a grid
_GRID = (500, 160)
_SAVING = {"pdf.fonttype": 42, "svg.hashsalt": "curvetest"}  # journals refuse Type 3 fonts


def plot(panels: Sequence[Panel], axes: Any = None) -> NDArray[Any]:
    """Draw the first panels on the given axes, or all of them on a new pyplot figure."""
    if not panels:
        raise InputError("this result has nothing to plot")
    if axes is None:
        from matplotlib import pyplot

        return _fill(pyplot.figure(), panels)
    given = np.asarray(axes, dtype=object).ravel()[: len(panels)]
    colours = _colour_indices(panels)
    kinds = sorted({region.kind for panel in panels for region in panel.regions})
    shades = dict(zip(kinds, cycle(_SHADES)))
    for ax, panel in zip(given, panels, strict=False):
        _draw(ax, panel, colours, shades, _knee(panels))
    return given


def new_figure(panels: Sequence[Panel], across: bool = False) -> Figure:
    """A figure that pyplot does not know, and so needs no display."""
    figure = Figure()
    _fill(figure, panels, across)
    return figure


def picture_format(path: str | PathLike[str]) -> str:
    suffix = Path(path).suffix.lower()
    if suffix not in FORMATS:
        raise InputError(f"cannot write {str(path)!r}: a picture's name must end in {', '.join(FORMATS)}")
    return suffix[1:]


def save_figure(figure: Figure, path: str | PathLike[str]) -> None:
    kind = picture_format(path)
    with whole_file(path) as scratch, scratch.open("wb") as stream:
        write_figure(figure, stream, kind)


def write_figure(figure: Figure, stream: IO[bytes], kind: str) -> None:
    with mpl.rc_context(_SAVING):  # type: ignore[arg-type]
        figure.savefig(stream, format=kind, dpi=200, metadata={"Date": None} if kind == "svg" else None)


def _fill(figure: Figure, panels: Sequence[Panel], across: bool = False) -> NDArray[Any]:
    width, height = _PANEL_INCHES
    columns = len(panels) if across else 1 if len(panels) <= 4 else 2 if len(panels) <= 12 else 3
    rows = math.ceil(len(panels) / columns)
    figure.set_size_inches(width * (1 if across else (1 + columns) / 2), height * rows + 0.5 * (not across))
    figure.set_layout_engine("constrained", hspace=0.06)
    axes = plot(panels, [figure.add_subplot(rows, columns, index + 1) for index in range(len(panels))])
    leaders: dict[tuple[str, bool], Axes] = {}
    for ax, panel in zip(axes, panels, strict=True):
        ax.spines[["top", "right"]].set_visible(False)
        leader = leaders.setdefault((panel.x_label, panel.log_x), ax)
        if leader is not ax:
            ax.set_xlim(min(ax.get_xlim()[0], leader.get_xlim()[0]), max(ax.get_xlim()[1], leader.get_xlim()[1]))
            leader.set_xlim(ax.get_xlim())
    return axes


def _colour_indices(panels: Sequence[Panel]) -> dict[str, int]:
    """A label keeps its colour from panel to panel."""
    parts: list[Points | Band] = [part for panel in panels for kind in (panel.bands, panel.points) for part in kind]
    return {label: index for index, label in enumerate(dict.fromkeys(part.label for part in parts if part.label))}


def _knee(panels: Sequence[Panel]) -> float:
    """The least positive x, below which a logarithmic axis runs straight on to a zero."""
    logged = [panel for panel in panels if panel.log_x]
    parts: list[Points | Band] = [points for panel in logged for points in panel.points]
    parts = parts or [band for panel in logged for band in panel.bands]
    return min((float(part.x[part.x > 0].min(initial=np.inf)) for part in parts), default=1.0)


def _draw(ax: Axes, panel: Panel, colours: dict[str, int], shades: dict[str, str], knee: float) -> None:
    keys: list[tuple[str, Any]] = []
    banded = {band.label for band in panel.bands}
    named = any(banded)
    for points in panel.points:
        index = colours.get(points.label)
        colour = _GREY if index is None else _COLOURS[index % len(_COLOURS)]
        marker = _MARKERS[(index or 0) % len(_MARKERS)] if len(panel.points) > 1 else "o"
        _scatter(ax, panel, points, colour, marker)
        if points.label and points.label not in banded:
            keys.append((points.label, Line2D([], [], color=colour, marker=marker, markersize=4, linestyle="")))
    for band in panel.bands:
        index = colours.get(band.label, len(_COLOURS) - 1 if named else 0)
        colour, dashes = _COLOURS[index % len(_COLOURS)], _DASHES[index // len(_COLOURS) % len(_DASHES)]
        if len(panel.bands) <= _MOST_FILLED_BANDS and (band.low != band.high).any():
            ax.fill_between(band.x, band.low, band.high, color=colour, alpha=0.22, linewidth=0, zorder=2.5)
        (line,) = ax.plot(band.x, band.value, color=colour, linestyle=dashes, linewidth=1.4, zorder=3)
        if band.label and (len(panel.bands) > 1 or band.label not in panel.title):
            keys.append((band.label, line))
    if any(points.set_aside is not None and points.set_aside.any() for points in panel.points):
        keys.append(("outlier", Line2D([], [], color=_GREY, marker="x", markersize=5, linestyle="")))
    for sign, (name, arrow) in _LIMITS.items():
        if any(points.side is not None and (points.side == sign).any() for points in panel.points):
            keys.append((name, Line2D([], [], color=_GREY, marker=arrow, markersize=6, linestyle="")))
    has_owners = len(panel.bands) > 1 and all(region.label and region.label in banded for region in panel.regions)
    keys += _underline(ax, panel, colours) if has_owners else _shade(ax, panel, shades)
    if panel.baseline is not None:
        line = ax.axhline(panel.baseline, color="black", linewidth=0.7, linestyle=(0, (4, 3)), zorder=2)
        if panel.baseline_label:
            keys.append((panel.baseline_label, line))
    _keep_data_in_view(ax, panel)
    _mark_axes(ax, panel, knee)
    _legend(ax, dict(keys))


def _keep_data_in_view(ax: Axes, panel: Panel) -> None:
    """A band that runs off to the sky is cut, or it would flatten the points."""
    values = np.concatenate([np.zeros(0), *(points.y[np.isfinite(points.y)] for points in panel.points)])
    if panel.log_y or not values.size or not (reach := np.ptp(values)):
        return
    low, high = ax.get_ylim()
    if high - low > 5 * reach:
        ax.set_ylim(
            max(min(ax.dataLim.y0, values.min()), values.min() - reach) - reach / 20, min(high, values.max() + reach)
        )


def _scatter(ax: Axes, panel: Panel, points: Points, colour: str, marker: str) -> None:
    total = sum(len(other.y) for other in panel.points)
    shown = np.isfinite(points.y) & ((points.y > 0) | (not panel.log_y))
    aside = np.zeros_like(shown) if points.set_aside is None else points.set_aside
    side = np.zeros(shown.shape) if points.side is None else points.side
    size = float(np.clip(400 / np.sqrt(total + 1), 2.5, 20))
    for chosen, style in [
        (shown & ~aside & (side == 0), {"marker": marker, "s": size, "linewidths": 0}),
        *(
            (shown & ~aside & (side == sign), {"marker": arrow, "s": 1.5 * size, "linewidths": 0.6})
            for sign, (_, arrow) in _LIMITS.items()
            if (side == sign).any()
        ),
        (shown & aside, {"marker": "x", "s": 1.5 * size, "linewidths": 0.8}),
    ]:
        x, y = points.x[chosen], points.y[chosen]
        opacity: Any = 0.55
        if len(y) and total > _MOST_MARKERS:
            kept, counts = _thin(x, y, panel)
            x, y, opacity = x[kept], y[kept], 0.2 + 0.5 * np.log1p(counts) / np.log1p(counts.max())
            opacity = opacity / np.sqrt(len(panel.points))
        if len(y):
            ax.scatter(x, y, color=colour, alpha=opacity, rasterized=total > _MOST_MARKERS, zorder=1.5, **style)  # type: ignore[arg-type]


def _thin(x: NDArray[Any], y: Floats, panel: Panel) -> tuple[Ints, Ints]:
    """One point from each occupied cell of the grid, and the number in that cell. A lone point always stays."""
    cell = np.zeros(len(y), np.int64)
    for values, logged, steps in zip((x, y), (panel.log_x, panel.log_y), _GRID, strict=True):
        places = values.astype(np.int64).astype(float) if values.dtype.kind == "M" else values.astype(float)
        places = np.log(np.maximum(places, places[places > 0].min(initial=1))) if logged else places
        cell = cell * (steps + 1) + ((places - places.min()) * (steps / (np.ptp(places) or 1))).astype(np.int64)
    counts = np.bincount(cell)
    member = np.zeros(len(counts), np.int64)
    member[cell] = np.arange(len(cell))
    return member[counts > 0], counts[counts > 0]


def _shade(ax: Axes, panel: Panel, shades: dict[str, str]) -> list[tuple[str, Any]]:
    for region in panel.regions:
        shade = shades[region.kind]
        ax.axvspan(region.low, region.high, color=shade, alpha=0.16, linewidth=1.5 * (region.low == region.high))
    return [(region.kind, Patch(color=shades[region.kind], alpha=0.3, linewidth=0)) for region in panel.regions]


def _underline(ax: Axes, panel: Panel, colours: dict[str, int]) -> list[tuple[str, Any]]:
    """Shading would not tell whose region it is, so each curve gets a row of bars in its own colour."""
    owners = list(dict.fromkeys(region.label for region in panel.regions))
    if not owners:
        return []
    height = min(0.03, 0.25 / len(owners))
    for region in panel.regions:
        bottom, colour = height * owners.index(region.label), _COLOURS[colours[region.label] % len(_COLOURS)]
        ax.axvspan(region.low, region.high, bottom + 0.2 * height, bottom + 0.9 * height, color=colour, zorder=3)
    ax.margins(y=0.05 + 2 * height * len(owners))
    return [(" or ".join(sorted({region.kind for region in panel.regions})), Line2D([], [], color=_GREY, linewidth=4))]


def _mark_axes(ax: Axes, panel: Panel, knee: float) -> None:
    literal: dict[str, Any] = {"parse_math": False, "usetex": False}
    ax.set_title(_wrapped(panel.title, 80), loc="left", fontsize="medium", fontweight="bold", **literal)
    ax.set_xlabel(_wrapped(panel.x_label, 80), **literal)
    ax.set_ylabel(_wrapped(panel.y_label, 30), **literal)
    parts: list[Points | Band] = [*panel.points, *panel.bands]
    if any(part.x.dtype.kind == "M" for part in parts):
        locator = dates.AutoDateLocator()  # type: ignore[no-untyped-call]
        ax.xaxis.set_major_locator(locator)
        ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
    elif panel.log_x and any((part.x == 0).any() for part in parts):
        ax.set_xscale("symlog", linthresh=knee, linscale=0.4)
        highest = max(part.x.max() for part in parts)
        ax.set_xlim(-knee / 4, highest * (highest / knee) ** 0.05)
        _plain_log_ticks(ax.xaxis, knee, highest)
        ticks = np.asarray(ax.xaxis.get_major_locator().tick_values(knee, highest))
        ax.set_xticks([0, *ticks[(ticks > 0.99 * knee) & (ticks < ax.get_xlim()[1])]])
    elif panel.log_x:
        ax.set_xscale("log")
        _plain_log_ticks(ax.xaxis, *ax.get_xlim())
    else:
        ax.ticklabel_format(axis="x", useOffset=False)
    if panel.log_y:
        ax.set_yscale("log")
        _plain_log_ticks(ax.yaxis, *ax.get_ylim())


def _plain_log_ticks(axis: Any, low: float, high: float) -> None:
    """0.5, 1, 2 and not powers of ten, unless the range is too wide for them."""
    decades = np.log10(high / low)
    if decades < 7:
        steps = (1, 2, 5) if decades < 3 else (1,)
        axis.set_major_locator(
            ticker.MaxNLocator(6, steps=[1, 2, 5, 10]) if decades < 1 else ticker.LogLocator(subs=steps)
        )
        axis.set_major_formatter(ticker.StrMethodFormatter("{x:.8g}"))
        axis.set_minor_locator(ticker.NullLocator())


def _legend(ax: Axes, keys: dict[str, Any]) -> None:
    if not keys or len(keys) > _MOST_IN_LEGEND:
        return
    # Beside the axes, where it hides no data. The texts are set afterwards, as a leading _ would drop an entry.
    place: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1, 1), "ncols": 1 + (len(keys) > 10)}
    legend = ax.legend(list(keys.values()), ["?"] * len(keys), frameon=False, fontsize="small", **place)
    for text, label in zip(legend.get_texts(), keys, strict=True):
        text.set(text=_wrapped(label, 22), parse_math=False, usetex=False)


def _wrapped(label: str, width: int) -> str:
    return textwrap.fill(printable(label), width, max_lines=3, placeholder="…")
