"""The simulations: which data each table draws, and which methods answer."""

import zlib
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np

import curvetest as ct
from benchmarks.reproduce import rivals
from benchmarks.scenarios import Columns, Curve, Scenario, bump, grid, select, series, white, zero

ALPHA = 0.05
TABLE_M0 = 1.3  # rejects a flat curve about 5% of the time at n = 100, as the published tables were calibrated
SIZES = (100, 250, 500, 1000)
_RIVAL_RUNS, _DEFAULT_RUNS = 500, 100


@dataclass(frozen=True)
class Method:
    """`kind` is "published", "rival" or "default". `answer` gives the outcome that is counted, mostly a verdict."""

    kind: str
    runs: int
    answer: Callable[[Columns, np.random.Generator], str]


@dataclass(frozen=True)
class Study:
    cases: Mapping[str, Scenario]
    methods: Mapping[str, Method]


def tally(study: str, method: str, case: str, runs: range) -> Counter[str]:
    """A run's data depend only on its case and number, so every method sees the same, whatever the workers."""
    answer, draw = STUDIES[study].methods[method].answer, STUDIES[study].cases[case].draw
    generators = (np.random.default_rng([zlib.crc32(case.encode()), run]) for run in runs)
    return Counter(answer(draw(rng), rng) for rng in generators)


def _published(test: str, runs: int, **options: object) -> Method:
    return Method("published", runs, lambda data, _: str(getattr(ct.published, test)(**data, **options).verdict))


def _default(test: str, **options: object) -> Method:
    return Method("default", _DEFAULT_RUNS, lambda data, _: str(getattr(ct, test)(**data, **options).verdict))


def _rival(claim: str, pvalue: Callable[[Columns, np.random.Generator], float]) -> Method:
    return Method("rival", _RIVAL_RUNS, lambda data, rng: claim if pvalue(data, rng) <= ALPHA else "inconclusive")


def _pardo_fernandez(data: Columns, rng: np.random.Generator, variant: int) -> float:
    return rivals.pardo_fernandez(**data, rng=rng)[variant]


def _schoenfeld(data: Columns, rng: np.random.Generator) -> float:
    """Each counted event becomes a survival time, somewhere within its bin."""
    time = data["x"].repeat(data["y"])
    return rivals.schoenfeld(time + rng.uniform(-0.5, 0.5, len(time)), data["group"].repeat(data["y"]))


def _seasonal_kendall(data: Columns, _: np.random.Generator) -> str:
    pvalue, rises = rivals.seasonal_kendall(data["y"], period=round(len(data["y"]) / 3))
    return "inconclusive" if pvalue > ALPHA else "increasing" if rises else "decreasing"


def _log10_b01(data: Columns, _: np.random.Generator) -> str:
    return f"{-ct.published.salomond(**data, direction='decreasing').log10_bayes_factor:.2f}"


def _hump(x: np.ndarray) -> np.ndarray:
    return 0.2 * bump(x, 0.5, 50)


def _ripple(x: np.ndarray) -> np.ndarray:
    return -0.5 * np.cos(6 * np.pi * x)


# Each curve with the variance of its noise. The null hypothesis of the slides is a curve that never rises.
_SLIDE_CURVES: dict[str, tuple[Curve, float]] = {
    "f1": (lambda x: -15 * (x - 0.5) ** 3 * (x <= 0.5) - 0.3 * (x - 0.5) + bump(x, 0.25, 250), 0.01),
    "f2": (lambda x: 0.15 * x, 0.01),
    "f3": (_hump, 0.01),
    "f4": (_ripple, 0.01),
    "f5": (lambda x: _hump(x) - 0.2 * x, 0.004),
    "f6": (lambda x: _ripple(x) - 0.2 * x, 0.006),
    "f7": (lambda x: 0.45 * bump(x, 0.5, 50) - 1 - x, 0.01),
    "f8": (lambda x: -(x**2) / 2, 0.01),
    "f9": (zero, 0.01),
}


def _slides(n: int, suffix: str = "") -> dict[str, Scenario]:
    return {
        name + suffix: Scenario(
            "monotonicity",
            "slides",
            name,
            "never rises" if name in ("f8", "f9") else "rises",
            series(f, white(variance**0.5), grid(n)),
        )
        for name, (f, variance) in _SLIDE_CURVES.items()
    }


def _paper(question: str) -> dict[str, Scenario]:
    return {scenario.name: scenario for scenario in select(question, "paper")}


STUDIES = {
    "table-1": Study(
        _paper("equality"),
        {
            "gp": _published("equality", 200),
            "cm1": _rival("different", partial(_pardo_fernandez, variant=0)),
            "cm2": _rival("different", partial(_pardo_fernandez, variant=1)),
            "default": _default("equality"),
        },
    ),
    "table-2": Study(
        _paper("equality_counts"),
        {"gp": _published("equality", 100, family="poisson"), "default": _default("equality", family="poisson")},
    ),
    "table-3": Study(
        _paper("proportionality"),
        {
            "gp": _published("proportionality", 100),
            "zph": _rival("not proportional", _schoenfeld),
            "default": _default("proportionality"),
        },
    ),
    "table-4": Study(
        _paper("monotonicity"),
        {
            "gp": _published("monotonicity", 100),
            "salomond": _published("salomond", 100, m0=TABLE_M0),
            "default": _default("monotonicity"),
        },
    ),
    "table-5": Study(
        _paper("trend"),
        {
            "gp": _published("trend", 100),
            "kendall": Method("rival", _RIVAL_RUNS, _seasonal_kendall),
            "default": _default("trend"),
        },
    ),
    "table-6": Study(
        _paper("periodicity"),
        {
            "gp": _published("periodicity", 100),
            "fisher": _rival("periodic", lambda data, _: rivals.fisher_g(data["y"])),
            "default": _default("periodicity"),
        },
    ),
    "slides-1": Study(
        _slides(100),
        {
            "salomond": _published("salomond", 200, direction="decreasing", m0=TABLE_M0),
            "salomond-default-m0": _published("salomond", 100, direction="decreasing"),
            "default": _default("monotonicity"),
        },
    ),
    "slides-2": Study(
        {name: case for n in SIZES for name, case in _slides(n, f"-{n}").items()},
        {"salomond": Method("published", 25, _log10_b01)},
    ),
}
