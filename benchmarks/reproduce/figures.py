"""Figures 1 to 6 of Benavoli and Mangili (2015), drawn afresh from seeded data."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from benchmarks.reproduce.studies import STUDIES
from benchmarks.scenarios import g4, g6, grid, groups, series, uniform, wave, white
from curvetest import gp, published

_BLUE, _RED = "#0072B2", "#D55E00"


def draw_all(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    first, second, fourth = _seasonal_example()
    for index, figure in enumerate([first, second, _gap(), fourth, _period(), _benchmark_curves()], 1):
        figure.savefig(folder / f"figure-{index}.png", dpi=80)


def _figure(panels: int = 1, width: float = 6, height: float = 2.6) -> tuple[Figure, np.ndarray]:
    figure = Figure((width, height), layout="constrained")
    return figure, figure.subplots(1, panels, squeeze=False, subplot_kw={"xlabel": "x"})[0]


def _seasonal_example() -> tuple[Figure, Figure, Figure]:
    """Figures 1, 2 and 4 share one sample and one fit, in the paper's own units."""
    x, y = series(g6, white(0.1), grid(300))(np.random.default_rng(1)).values()
    priors = dict.fromkeys(gp.Quadratic().parameters, gp.TruncatedNormal(1, 5))
    priors |= dict.fromkeys(["pe.variance", "pe.length"], gp.TruncatedNormal(7, 5))
    model = gp.DenseModel(
        gp.Quadratic() + gp.Periodic(), gp.Measurements(x, y), priors | {"pe.period": gp.Uniform(2 / len(x), 1)}
    )
    (posterior,) = model.posteriors(gp.maximise(model))
    trend, season = posterior.kernel.terms

    data, (ax,) = _figure()
    ax.plot(x, y, ".", color=_RED, markersize=3)
    ax.plot(x, g6(x), color=_BLUE)
    components, axes = _figure(2)
    for ax, part, truth, title in zip(axes, (trend, season), (x / 5, g4(x)), ("Quadratic", "Periodic"), strict=True):
        ax.plot(x, posterior.value(x, part).mean, color=_BLUE, label="estimate")
        ax.plot(x, truth, "k:", label="truth")
        ax.set_title(title)
    axes[0].legend(frameon=False)
    slopes, (ax,) = _figure()
    ax.plot(x, posterior.slope(x, trend).draws(30).T, color=_BLUE, linewidth=0.6)
    ax.axhline(1 / 5, color="black", linestyle=":")
    ax.set(ylabel="slope of the trend", ylim=(0, 0.4))
    return data, components, slopes


def _gap() -> Figure:
    curves = (lambda x: x, lambda x: x + wave(x))
    data = groups(*(series(f, white(0.5), uniform(100)) for f in curves))(np.random.default_rng(3))
    gap = published.equality(**data, reference=1).gap
    figure, (left, right) = _figure(2)
    for label, (curve, colour) in enumerate(zip(curves, (_BLUE, _RED), strict=True)):
        rows = data["group"] == label
        left.plot(data["x"][rows], data["y"][rows], ".", gap.x, curve(gap.x), color=colour, markersize=3)
    right.plot(gap.x, -wave(gap.x), "-", gap.x, gap.low, "--", gap.x, gap.high, "--", color=_BLUE)
    right.axhline(0, color="black", linewidth=0.6)
    right.set_ylabel("f1 − f2")
    return figure


def _period() -> Figure:
    posterior = published.periodicity(**series(g4, white(0.2))(np.random.default_rng(5))).period_posterior
    figure, (ax,) = _figure()
    ax.plot(posterior.x, posterior.value, color=_BLUE)
    ax.axvline(1 / 3, color="black", linestyle=":")
    ax.set(xlabel="period", ylabel="posterior density")
    return figure


class _Noiseless:
    """Stands in for a generator, so that a scenario draws its bare curve."""

    standard_normal = staticmethod(np.zeros)


def _benchmark_curves() -> Figure:
    names = ("g1", "g3", "g4", "g5", "g6", "g7", "g11")
    figure, axes = _figure(len(names), width=11, height=1.8)
    for ax, name in zip(axes, names, strict=True):
        ax.plot(*STUDIES["table-4"].cases[name].draw(_Noiseless()).values(), color=_BLUE)
        ax.set_title(name)
    return figure
