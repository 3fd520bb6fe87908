"""A panel's points: thinned if they are many, and set apart and averaged where they would hide each other."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray

from curvetest.arrays import Bools, Floats, Ints, sorted_distinct
from curvetest.present.parts import Panel, Points

LIMITS = {-1: ("below this limit", "1"), 1: ("above this limit", "2")}
_MOST_MARKERS = 5000  # beyond this, a marker stands for all the points in its cell of a grid
_GRID = (500, 160)
_SHADES = 8  # of such markers, since Matplotlib draws those that are alike many times as fast
_MOST_VISITS = 60  # values of x that get a mean each
_CROWDED = 3.0  # rows at a typical x, over all the groups, from which they are averaged
_MOST_SUBJECTS, _MOST_DODGED = 120, 6
_BINS = 10  # in which yes and no are averaged along a continuous x
_SPREAD = 0.36  # of the shortest step between visits, over which a visit's points are set apart


def draw_points(ax: Axes, panel: Panel, place: int, colour: str, marker: str) -> str:
    """Those at this place among the panel's. Returns what any larger markers stand for."""
    points = panel.points[place]
    if points.ticks:
        _scatter(ax, panel, points.x, points.y, 0.9, len(points.x), color=colour, marker="|", s=36, linewidths=0.8)
        return ""
    shown = np.isfinite(points.y) & ((points.y >= 0) | (not panel.log_y))
    aside = np.zeros_like(shown) if points.set_aside is None else points.set_aside
    side = np.zeros(shown.shape) if points.side is None else points.side
    everyone = np.concatenate([own.x for own in panel.points])
    total, visits = len(everyone), sorted_distinct(everyone)
    size, kept = float(np.clip(400 / np.sqrt(total + 1), 2.5, 20)), shown & ~aside
    binary = points.weight is not None and all(np.isin(own.y, (0, 1)).all() for own in panel.points)
    repeated = 1 < len(visits) <= _MOST_VISITS and total >= _CROWDED * len(visits)
    replicated = repeated and len(points.x) >= 2 * len(sorted_distinct(points.x))
    lined = not binary and _subject_lines(ax, panel, points, kept, colour)
    centres = x = points.x
    if repeated:
        lanes = len(panel.points) if len(panel.points) <= _MOST_DODGED else 1
        lane = (place % lanes + 0.5) / lanes - 0.5
        scatter = np.random.default_rng(place).uniform(-0.35, 0.35, len(x)) / lanes * (replicated and not lined)
        centres, x = _moved(x, visits, lane, panel.log_x), _moved(x, visits, lane * (not lined) + scatter, panel.log_x)
    averaged = (replicated or binary) and not side.any() and kept.any()
    dots = kept & (side == 0) & (not (binary and replicated)) & (not (lined and averaged))
    for chosen, style in [
        (dots, {"marker": marker, "s": size * (0.6 if averaged else 1), "linewidths": 0}),
        *(
            (kept & (side == sign), {"marker": arrow, "s": 1.5 * size, "linewidths": 0.6})
            for sign, (_, arrow) in LIMITS.items()
        ),
        (shown & aside, {"marker": "x", "s": max(1.5 * size, 14), "linewidths": 0.8}),
    ]:
        _scatter(ax, panel, x[chosen], points.y[chosen], 0.35 if averaged else 0.55, total, color=colour, **style)
    if not averaged:
        return ""
    at, means = _means(centres[kept], points, kept, panel.log_y and points.weight is None, binned=not replicated)
    ax.scatter(at, means, s=26, color=colour, marker=marker, edgecolors="white", linewidths=0.6, zorder=4)
    return "mean" if replicated else "mean of a bin"


def _subject_lines(ax: Axes, panel: Panel, points: Points, kept: Bools, colour: str) -> bool:
    """Unless they are too many to follow."""
    count = sum(len(np.unique(own.subject)) for own in panel.points if own.subject is not None)
    if points.subject is None or count > _MOST_SUBJECTS or kept.sum() > _MOST_MARKERS:
        return False
    rows = np.flatnonzero(kept)
    rows = rows[np.lexsort((points.x[rows], points.subject[rows]))]
    starts = np.flatnonzero(np.diff(points.subject[rows])) + 1
    x, y = np.insert(points.x[rows], starts, points.x[rows[starts]]), np.insert(1.0 * points.y[rows], starts, np.nan)
    ax.plot(x, y, color=colour, linewidth=0.5, alpha=float(np.clip(1.4 / np.sqrt(count), 0.12, 0.45)), zorder=1.2)
    return True


def _moved(x: NDArray[Any], visits: NDArray[Any], shares: Floats | float, logged: bool) -> NDArray[Any]:
    """By these shares of the room that a visit has."""
    if logged and (visits > 0).sum() > 1:
        positive = visits[visits > 0]
        moves = _SPREAD * shares * np.diff(np.log(positive)).min()
        return np.asarray(np.where(x > 0, x * np.exp(moves), moves * positive[0] / 3))
    steps = np.diff(visits)
    return np.asarray(x + max(steps.min(), np.sort(steps)[len(steps) // 2] / 2) * (_SPREAD * np.asarray(shares)))


def _means(x: NDArray[Any], points: Points, kept: Bools, geometric: bool, binned: bool) -> tuple[NDArray[Any], Floats]:
    y, weight = points.y[kept], np.ones(kept.sum()) if points.weight is None else points.weight[kept]
    at, which = np.unique(x, return_inverse=True)
    if binned and len(at) > _BINS:
        which = np.unique(np.sort(which).searchsorted(which) * _BINS // len(which), return_inverse=True)[1]
        sizes = np.bincount(which)
        at = np.sort(x)[sizes.cumsum() - (sizes + 1) // 2]
    means = np.bincount(which, weight * (np.log(y) if geometric else y)) / np.bincount(which, weight)
    return at, np.exp(means) if geometric else means


def _scatter(ax: Axes, panel: Panel, x: NDArray[Any], y: Floats, opacity: float, total: int, **style: Any) -> None:
    if not len(y):
        return
    if total <= _MOST_MARKERS:
        ax.scatter(x, y, alpha=opacity, zorder=1.5, **style)
        return
    kept, counts = _thin(x, y, panel)
    shades = np.rint(_SHADES * np.log1p(counts) / np.log1p(counts.max())) / _SHADES
    for shade in np.unique(shades):
        own, opacity = kept[shades == shade], (0.2 + 0.5 * shade) / np.sqrt(len(panel.points))
        ax.scatter(x[own], y[own], alpha=opacity, rasterized=True, zorder=1.5, **style)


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
