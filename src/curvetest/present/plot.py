"""Panels on Matplotlib axes."""

import math
import textwrap
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import IO, Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from numpy.typing import NDArray

from curvetest.errors import InputError
from curvetest.present.joining import joined_up
from curvetest.present.marks import LIMITS, draw_points
from curvetest.present.parts import Band, Panel, Points
from curvetest.present.saving import whole_file
from curvetest.present.scales import scale_x, scale_y
from curvetest.present.text import printable

FORMATS = (".png", ".svg", ".pdf")
# Okabe and Ito's colours, which stay distinct under the common kinds of colour blindness. Their yellow is too faint.
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
_DASHES = ("-", "--", ":", "-.")
_MARKERS = "os^Dv"
_GREY = "#666666"
_SHADES = ("#8C8C8C", "#CC79A7")  # neither of the first two curves' colours
_DOWNWARD = ("fall", "below", "concave")
_PANEL_INCHES = (7.5, 2.9)
_MOST_IN_LEGEND = 16
_MOST_FILLED_BANDS = 4  # more would hide each other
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
    shades = {kind: _SHADES[kind in _DOWNWARD] for kind in kinds}
    for ax, panel in zip(given, panels, strict=False):
        _draw(ax, joined_up(panel), colours, shades, _knee(panels))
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
    alike = {label: other for panel in panels for label, other in panel.alike}
    owners = {part.label: alike.get(part.label, part.label) for part in parts if part.label}
    indices = {owner: index for index, owner in enumerate(dict.fromkeys(owners.values()))}
    return {label: indices[owner] for label, owner in owners.items()}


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
    means = set()
    for place, points in enumerate(panel.points):
        index = colours.get(points.label)
        colour = _GREY if index is None else _COLOURS[index % len(_COLOURS)]
        marker = _MARKERS[(index or 0) % len(_MARKERS)] if len(panel.points) > 1 else "o"
        means.add(draw_points(ax, panel, place, colour, marker))
        if points.label and points.label not in banded:
            keys.append((points.label, Line2D([], [], color=colour, marker=marker, markersize=4, linestyle="")))
    for band in panel.bands:
        index = colours.get(band.label, len(_COLOURS) - 1 if named else 0)
        colour, dashes = _COLOURS[index % len(_COLOURS)], _DASHES[index // len(_COLOURS) % len(_DASHES)]
        if len(panel.bands) <= _MOST_FILLED_BANDS and (band.low != band.high).any():
            ax.fill_between(band.x, band.low, band.high, color=colour, alpha=0.22, linewidth=0, zorder=2.5)
        (line,) = ax.plot(band.x, band.value, color=colour, linestyle=dashes, linewidth=1.7, zorder=3)
        if band.label and (len(panel.bands) > 1 or band.label not in panel.title):
            keys.append((band.label, line))
    keys += [
        (name, Line2D([], [], color=_GREY, marker="o", markersize=5, linestyle="")) for name in sorted(means - {""})
    ]
    if any(points.set_aside is not None and points.set_aside.any() for points in panel.points):
        keys.append(("outlier", Line2D([], [], color=_GREY, marker="x", markersize=5, linestyle="")))
    for sign, (name, arrow) in LIMITS.items():
        if any(points.side is not None and (points.side == sign).any() for points in panel.points):
            keys.append((name, Line2D([], [], color=_GREY, marker=arrow, markersize=6, linestyle="")))
    has_owners = len(panel.bands) > 1 and all(region.label and region.label in banded for region in panel.regions)
    keys += _underline(ax, panel, colours) if has_owners else _shade(ax, panel, shades)
    if panel.baseline is not None:
        line = ax.axhline(panel.baseline, color="black", linewidth=0.7, linestyle=(0, (4, 3)), zorder=2)
        if panel.baseline_label:
            keys.append((panel.baseline_label, line))
    scale_x(ax, panel, knee, ax.bbox.width / ax.figure.dpi)
    scale_y(ax, panel)
    _name_axes(ax, panel)
    _legend(ax, dict(keys))


def _shade(ax: Axes, panel: Panel, shades: dict[str, str]) -> list[tuple[str, Any]]:
    for region in panel.regions:
        shade, thin = shades[region.kind], region.low == region.high
        ax.axvspan(region.low, region.high, color=shade, alpha=0.4 if thin else 0.16, linewidth=3 * thin)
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


def _name_axes(ax: Axes, panel: Panel) -> None:
    literal: dict[str, Any] = {"parse_math": False, "usetex": False}
    ax.set_title(_wrapped(panel.title, 80), loc="left", fontsize="medium", fontweight="bold", **literal)
    ax.set_xlabel(_wrapped(panel.x_label, 80), **literal)
    ax.set_ylabel(_wrapped(panel.y_label, 30), **literal)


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
