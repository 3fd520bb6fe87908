"""The share of a screen's verdicts that are false, on simulated screens with a known share of true effects.

python -m benchmarks.false_discoveries [--size 1] [--seed 0] [--write] [table ...]
"""

import argparse
import warnings
import zlib
from collections.abc import Callable, Mapping
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
from scipy import ndimage, signal

import curvetest as ct
from benchmarks.pages import markdown_table, replace_block

FDR = 0.05
Rng = np.random.Generator


@dataclass(frozen=True)
class Design:
    """`effect` has a size near one and a random phase. Each series of `tracks` runs has noise of its own in each."""

    question: str
    x: np.ndarray
    effect: Callable[[np.ndarray], np.ndarray]
    options: Mapping[str, Any] = field(default_factory=dict)
    tracks: int = 1


HOURS, THRICE, YEARS = np.arange(24) * 2.0, np.repeat(np.arange(6) * 4.0, 3), np.linspace(-1, 1, 20)
DAYS, DOSES, BOTH = np.tile(np.linspace(0, 1, 12), 2), np.repeat(np.arange(8.0), 2), np.tile(THRICE, 2)
ARM, DIET = np.repeat([0, 1], 12), np.repeat([0, 1], 18)
VISITS, MOUSE = np.tile(np.linspace(0, 1, 5), 8), np.repeat(np.arange(8), 5)


def wave(hours: np.ndarray, phase: np.ndarray) -> np.ndarray:
    return np.cos(2 * np.pi * (hours / 24 + phase))


DESIGNS = {
    "cycle": Design("periodicity", HOURS, lambda phase: 2 * wave(HOURS, phase), {"period": 24}),
    "cycle in triplicate": Design("periodicity", THRICE, lambda phase: 2.5 * wave(THRICE, phase), {"period": 24}),
    "period searched": Design(
        "periodicity", np.arange(48.0), lambda phase: 1.7 * wave(np.arange(48) * (3 + phase), phase)
    ),
    "trend": Design("trend", YEARS, lambda _: 2.5 * YEARS, {"period": None}),
    "equality": Design("equality", DAYS, lambda phase: 5 * ARM * np.sin(DAYS * (1 + 2 * phase)), {"group": ARM}, 2),
    "monotonicity": Design("monotonicity", DOSES, lambda phase: 6 / (1 + np.exp(4 + 6 * phase - 2 * DOSES))),
    "rhythms": Design(
        "equality",
        BOTH,
        lambda phase: 3.5 * DIET * wave(BOTH, phase),
        {"group": DIET, "period": 24, "up_to": "shift"},
        2,
    ),
    "subjects": Design(
        "equality", VISITS, lambda _: 5 * (MOUSE // 4) * VISITS, {"group": MOUSE // 4, "subject": MOUSE}, 8
    ),
}
TRUE = ("periodic", "increasing", "net increase", "different")


def correlated(rng: Rng, design: Design, shocks: Callable[[tuple[int, ...]], np.ndarray], phi: Any = 0.6) -> np.ndarray:
    """AR(1) along each track. With replicates, it is the half of the variance that they share."""
    levels = len(np.unique(design.x))
    copies, noise = len(design.x) // design.tracks // levels, shocks((design.tracks, levels))
    carried = np.reshape(phi, (-1, 1)) * (2 / 3 if copies > 1 else 1)
    for step in range(1, levels):
        noise[..., step] = carried * noise[..., step - 1] + np.sqrt(1 - carried**2) * noise[..., step]
    noise = noise.reshape(len(noise), -1)
    return noise if copies == 1 else (noise.repeat(copies, axis=1) + shocks((len(design.x),))) / np.sqrt(2)


def draw_noise(rng: Rng, kind: str, design: Design, count: int) -> np.ndarray:
    width = len(design.x)

    def normal(shape: tuple[int, ...]) -> np.ndarray:
        return rng.standard_normal((count, *shape))

    def over_a_grid(shape: tuple[int, ...]) -> np.ndarray:
        """On a torus, where neighbouring cells correlate at 0.97."""
        field = ndimage.gaussian_filter(normal(shape).reshape(-1, 40, *shape), 3, mode="wrap", axes=(0, 1))
        return (field / field.std()).reshape(count, *shape)

    if kind == "correlated":
        return correlated(rng, design, normal)
    if kind == "correlated, on a grid":
        return correlated(rng, design, over_a_grid)
    if kind == "a tenth strongly correlated":
        return correlated(rng, design, normal, np.where(rng.random(count) < 0.1, 0.75, 0))
    if kind == "heavy tails":
        return rng.standard_t(3, (count, width)) / np.sqrt(2)
    if kind == "skewed":
        return rng.gamma(2, np.sqrt(0.5), (count, width))
    if kind == "long memory":
        memory = np.arange(1, 200.0) ** -0.75
        return correlated(
            rng, design, lambda shape: signal.lfilter(memory, 1.5, normal((*shape[:-1], shape[-1] + 200)))[..., 200:], 0
        )
    if kind == "a few far noisier":
        return normal((width,)) * np.where(rng.random((count, 1)) < 0.02, 5, 1)
    return normal((width,))


@dataclass(frozen=True)
class Row:
    design: str
    noise: str
    share: float = 0.1
    series: int = 1000

    def screen(self, rng: Rng) -> tuple[float, float]:
        """The share of the verdicts that are false, and of the effects that are found."""
        design, true = DESIGNS[self.design], rng.random(self.series) < self.share
        if "grid" in self.noise:  # effects come in a patch too
            true = np.arange(self.series) < self.share * self.series
        y, options = draw_noise(rng, self.noise, design, self.series), dict(design.options)
        y += true[:, None] * rng.uniform(0.6, 1.4, (self.series, 1)) * design.effect(rng.random((self.series, 1)))
        if self.noise == "counts":
            options |= {"family": "poisson", "exposure": rng.lognormal(0, 0.3, len(design.x))}
            mean = rng.lognormal(3.5, 1.5, (self.series, 1)) * options["exposure"]
            y = rng.poisson(mean * np.exp(rng.uniform(0.1, 0.4, (self.series, 1)) * y))
        elif self.noise != "a few far noisier":
            y *= rng.lognormal(0, 0.5, (self.series, 1))
        if self.noise == "gaps":
            y[rng.random(y.shape) < 0.05] = np.nan
        with warnings.catch_warnings(action="ignore"):
            found = ct.screen(design.question, design.x, y, fdr=FDR, **options)
        made, right = (found.q <= FDR).sum(), found.verdict[true].isin(TRUE).sum()
        return (made - right) / max(made, 1), right / true.sum() if true.any() else np.nan

    def measure(self, size: float, seed: int) -> str:
        """Screens with few effects are the most variable, so there are more of them."""
        rng = np.random.default_rng([seed, zlib.crc32(repr(self).encode())])
        screens = max(
            round(size * np.clip(800 / (self.share * self.series + 20), 3, 100 if self.series < 500 else 40)), 2
        )
        false, found = 100 * np.transpose([self.screen(rng) for _ in range(screens)])
        rate = f"{false.mean():.1f} ± {false.std(ddof=1) / np.sqrt(screens):.1f}"
        return rate if np.isnan(found).all() else f"{rate}; {np.nanmean(found):.0f}"


BOTH_NOISES = [Row(design, noise) for design in DESIGNS for noise in ("independent", "correlated")]
SHARES = {f"{share:.0%}": {"share": share} for share in (0, 0.01, 0.1, 0.6)}
OTHER_NOISES = (
    "heavy tails",
    "skewed",
    "long memory",
    "a tenth strongly correlated",
    "a few far noisier",
    "gaps",
    "counts",
)
MAIN = ("cycle", "cycle in triplicate", "trend", "equality", "monotonicity")
TABLES: dict[str, tuple[list[Row], dict[str, dict[str, Any]]]] = {
    "shares": (BOTH_NOISES, SHARES),
    "sizes": (
        [Row(design, "correlated") for design in (*MAIN, "period searched")],
        {f"{count:,}": {"series": count} for count in (20, 200, 2000, 20_000)},
    ),
    "grid": (
        [Row(design, "correlated, on a grid", series=1600) for design in ("cycle", "period searched", "trend")],
        SHARES,
    ),
    "noises": ([Row("", noise) for noise in OTHER_NOISES], {design: {"design": design} for design in MAIN}),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=list(TABLES))
    parser.add_argument("--size", type=float, default=1, help="multiplies the number of screens")
    parser.add_argument("--seed", type=int, default=2027)
    parser.add_argument("--write", action="store_true", help="put the tables into docs/screen-rates.md")
    arguments = parser.parse_args()
    measure = partial(Row.measure, size=arguments.size, seed=arguments.seed)
    with ProcessPoolExecutor() as workers:
        for name in arguments.tables:
            rows, columns = TABLES[name]
            cells = workers.map(measure, [replace(row, **change) for row in rows for change in columns.values()])
            lines = [
                ({"design": row.design} if row.design else {})
                | {"noise": row.noise}
                | {column: next(cells) for column in columns}
                for row in rows
            ]
            table = f"{markdown_table(lines)}\n\nSeed {arguments.seed}."
            print(table, flush=True)
            if arguments.write:
                replace_block("screen-rates.md", name, table)


if __name__ == "__main__":
    main()
