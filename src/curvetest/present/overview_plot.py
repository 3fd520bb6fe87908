"""The picture of a screen: maps for a grid, and otherwise the counts and each series' effect against its q."""

from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap, LogNorm, Normalize
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from curvetest.arrays import Floats
from curvetest.present.overview import Overview
from curvetest.present.text import printable

# Okabe and Ito's colours: warm for up, cool for down, and pale for the weaker claim. Greys mean no claim.
_COLOURS = {
    **dict.fromkeys(["increasing", "convex", "different", "periodic", "not proportional", "changed"], "#D55E00"),
    **dict.fromkeys(["decreasing", "concave", "equivalent"], "#0072B2"),
    **dict.fromkeys(["not monotone", "neither"], "#009E73"),
    "net increase": "#F2C06B",
    "net decrease": "#8CCBEF",
    "inconclusive": "#DDDDDD",
    "constant": "#999999",
    "too few points": "#555555",
    "not converged": "#7B3F61",
    "failed": "#CC79A7",
}
_LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}
_TITLE: dict[str, Any] = {"loc": "left", "fontsize": "medium", "fontweight": "bold", **_LITERAL}
_SMALLEST_Q = 1e-12
_SIGNED = ("slope", "net_change", "sag", "contrast", "step")


def overview_figure(overview: Overview) -> Figure:
    figure = Figure(figsize=(8.5, 7 if overview.axes else 6), layout="constrained")
    figure.suptitle(overview.headline, x=0.01, horizontalalignment="left")
    if overview.axes:
        upper, lower = figure.subplots(2)
        _effect_map(upper, overview)
        _verdict_map(lower, overview)
    else:
        upper, lower = figure.subplots(2, height_ratios=[len(overview.counts), 12])
        _counts(upper, overview)
        _effects(lower, overview)
    return figure


def _counts(ax: Axes, overview: Overview) -> None:
    counts = overview.counts
    bars = ax.barh(list(counts), list(counts.values()), color=[_COLOURS[name] for name in counts])
    ax.bar_label(bars, [f"{count:,}" for count in counts.values()], padding=3)
    ax.set(xticks=[], xlim=(0, 1.1 * max(counts.values())))
    ax.invert_yaxis()
    ax.spines[["top", "right", "bottom"]].set_visible(False)


def _effects(ax: Axes, overview: Overview) -> None:
    table, outcomes = overview.table, overview.outcomes
    size = float(np.clip(600 / np.sqrt(len(table)), 3, 25))
    for outcome in reversed(overview.counts):
        rows = table[outcomes == outcome]
        colour = "#AAAAAA" if outcome == "inconclusive" else _COLOURS[outcome]
        q = rows["q"].clip(lower=_SMALLEST_Q)
        ax.scatter(rows[overview.measure], q, size, colour, linewidths=0, alpha=0.7, rasterized=len(table) > 2000)
    ax.axhline(overview.fdr, color="black", linewidth=0.7, linestyle=(0, (4, 3)))
    ax.set_yscale("log")
    ax.invert_yaxis()
    ax.set_ylabel("q" + (f", or {_SMALLEST_Q:g} if less" if (table["q"] < _SMALLEST_Q).any() else ""))
    if _is_wide(_finite(table[overview.measure].to_numpy())):
        ax.set_xscale("log")
    ax.set_xlabel(printable(overview.title(overview.measure)), **_LITERAL)
    ax.spines[["top", "right"]].set_visible(False)


def _effect_map(ax: Axes, overview: Overview) -> None:
    """A period means nothing where no cycle was found, so it is drawn only where one was."""
    values = overview.table[overview.measure]
    values = values.where(overview.claimed) if overview.measure == "period" else values
    _outcome_mesh(ax, overview, greyed=True)
    if len(shown := _finite(values.to_numpy())):
        low, high = np.quantile(shown, [0.01, 0.99])
        norm, colours = (LogNorm if _is_wide(shown) else Normalize)(low, high), "viridis"
        if overview.measure in _SIGNED and not overview.units[overview.measure].startswith("times"):
            norm, colours = Normalize(-max(-low, high), max(-low, high)), "RdBu_r"
        mesh = _mesh(ax, overview, values.to_numpy(), norm=norm, cmap=colormaps[colours])
        ax.figure.colorbar(mesh, cax=ax.inset_axes((1.02, 0, 0.025, 1)), extend="both")
    title = overview.title(overview.measure)
    ax.set_title(printable(title[0].upper() + title[1:]), **_TITLE)


def _verdict_map(ax: Axes, overview: Overview) -> None:
    _outcome_mesh(ax, overview, greyed=False)
    keys = [Patch(color=_COLOURS[name], label=f"{name} ({count:,})") for name, count in overview.counts.items()]
    ax.legend(handles=keys, loc="upper left", bbox_to_anchor=(1, 1), frameon=False, fontsize="small")
    ax.set_title("Verdict", **_TITLE)


def _outcome_mesh(ax: Axes, overview: Overview, greyed: bool) -> None:
    outcomes = overview.outcomes.mask(overview.claimed & greyed, "inconclusive")
    codes = outcomes.map({name: float(code) for code, name in enumerate(_COLOURS)}).to_numpy()
    _mesh(ax, overview, codes, cmap=ListedColormap(list(_COLOURS.values())), vmin=-0.5, vmax=len(_COLOURS) - 0.5)


def _mesh(ax: Axes, overview: Overview, values: Floats, **style: Any) -> Any:
    """Coordinates that are not numbers are counted instead, and longitude always runs across."""
    axes = [
        (str(name), places if places.dtype.kind in "fiu" else np.arange(len(places)))
        for name, places in overview.axes.items()
    ]
    grid = values.reshape([len(places) for _, places in axes])
    if axes[0][0].lower() in ("x", "lon", "longitude"):
        axes, grid = axes[::-1], grid.T
    (y_name, y), (x_name, x) = axes
    ax.set_xlabel(printable(x_name), **_LITERAL)
    ax.set_ylabel(printable(y_name), **_LITERAL)
    return ax.pcolormesh(np.sort(x), np.sort(y), grid[np.ix_(y.argsort(), x.argsort())], rasterized=True, **style)


def _is_wide(values: Floats) -> bool:
    return bool(len(values) and 0 < 30 * values.min() < values.max())


def _finite(values: Floats) -> Floats:
    return values[np.isfinite(values)]
