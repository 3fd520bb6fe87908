"""What is timed: every test and option, on simulated rows of any number."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from benchmarks.scenarios import Columns, ar1


def curve(count: int, seed: int = 0) -> Columns:
    rng = np.random.default_rng(seed)
    x = np.sort(np.random.default_rng(0).random(count))
    return {"x": x, "y": x + 0.3 * np.sin(6 * x) + 0.2 * rng.standard_normal(count)}


def two_curves(count: int, seed: int = 0) -> Columns:
    return curve(count, seed) | {"group": np.arange(count) % 2}


def five_curves(count: int, seed: int = 0) -> Columns:
    return curve(count, seed) | {"group": np.arange(count) % 5}


def counts(count: int, seed: int = 0) -> Columns:
    columns = two_curves(count, seed)
    return columns | {"y": np.random.default_rng(seed).poisson(np.exp(1 + columns["y"]))}


def subjects(count: int, seed: int = 0, visits: int = 12) -> Columns:
    """At least six, in two groups."""
    rng, visits = np.random.default_rng(seed), min(count // 6, visits)
    subject, x = np.divmod(np.arange(count), visits)
    level, slope = rng.standard_normal((2, subject[-1] + 1))[:, subject]
    y = np.sqrt(x / visits) + 0.3 * (level + slope * x / visits) + 0.2 * rng.standard_normal(count)
    return {"x": x, "y": y, "group": subject % 2, "subject": subject}


def covariates(count: int, seed: int = 0) -> Columns:
    columns, flow = curve(count, seed), np.random.default_rng(99).standard_normal(count)
    return columns | {"y": columns["y"] + 0.3 * np.tanh(flow), "adjust": flow}


def censored(count: int, seed: int = 0) -> Columns:
    columns = curve(count, seed)
    return columns | {"y": np.maximum(columns["y"], 0.4), "censored": columns["y"] < 0.4}


def doses(count: int, seed: int = 0) -> Columns:
    group, dose = np.arange(count) % 2, 2.0 ** (np.arange(count) // 2 % 7)
    y = dose / (dose + 6 + 4 * group) + 0.05 * np.random.default_rng(seed).standard_normal(count)
    return {"x": dose, "y": y, "group": group}


def cycle(count: int, seed: int = 0, cycles: float | None = None) -> Columns:
    x, noise = curve(count)["x"], np.random.default_rng(seed).standard_normal(count)
    return {"x": x, "y": np.sin(2 * np.pi * (cycles or 3.3 + count / 63) * x) + noise}


def record(count: int, seed: int = 0) -> Columns:
    """Even steps with red noise and no season."""
    x = np.arange(count)
    return {"x": x, "y": ar1(1, 0.6)(np.random.default_rng(seed), x)}


def seasonal(count: int, seed: int = 0) -> Columns:
    columns = record(count, seed)
    return columns | {"y": columns["y"] + np.sin(np.pi * columns["x"] / 6) + columns["x"] / count}


def hourly(count: int, seed: int = 0) -> Columns:
    """Dates, with a daily and a weekly cycle."""
    hour, noise = record(count, seed).values()
    y = noise + np.sin(2 * np.pi * hour / 24) + 0.7 * (hour // 24 % 7 > 4)
    return {"x": np.datetime64("1900-01-01T00:00:00") + 3600 * hour, "y": y}


def rhythms(count: int, seed: int = 0) -> Columns:
    columns, group = seasonal(count, seed), np.arange(count) % 2
    return columns | {"group": group, "x": columns["x"] // 2}


def stepped(count: int, seed: int = 0) -> Columns:
    columns = record(count, seed)
    return columns | {"y": columns["y"] + 2.5 * (columns["x"] > 0.3 * count) - 2.5 * (columns["x"] > 0.7 * count)}


def lifetimes(count: int, seed: int = 0) -> Columns:
    rng = np.random.default_rng(seed)
    covariate, ends = rng.standard_normal(count), 3 * rng.random(count)
    life = rng.exponential(np.exp(-0.5 * covariate))
    return {"time": np.minimum(life, ends), "event": life < ends, "covariates": covariate}


def two_arms(count: int, seed: int = 0) -> Columns:
    columns = lifetimes(count, seed)
    return {"time": columns["time"], "event": columns["event"], "group": columns["covariates"] > 0}


@dataclass(frozen=True)
class Workload:
    """`columns` makes so many rows. With another seed, only the response differs."""

    test: str
    detail: str
    columns: Callable[..., Columns]
    options: dict[str, Any] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return f"{self.test}, {self.detail}" if self.detail else self.test


WORKLOADS = [
    Workload("fit", "", curve),
    Workload("monotonicity", "", curve),
    Workload("monotonicity", "censored", censored),
    Workload("convexity", "", curve),
    Workload("equality", "", two_curves),
    Workload("equality", "five groups", five_curves),
    Workload("equality", "subjects", subjects),
    Workload("equality", "counts", counts, {"family": "poisson"}),
    Workload("equality", "rhythms", rhythms, {"period": 6}),
    Workload("equality", "potency", doses, {"up_to": "potency"}),
    Workload("proportionality", "", counts),
    Workload("trend", "no season", record),
    Workload("trend", "a season", seasonal),
    Workload("trend", "a covariate", covariates),
    Workload("trend", "censored", censored),
    Workload("periodicity", "uneven", cycle),
    Workload("periodicity", "two cycles", hourly),
    Workload("change", "none", record),
    Workload("change", "two steps", stepped),
    Workload("proportional_hazards", "", lifetimes),
    Workload("equal_hazards", "", two_arms),
]
