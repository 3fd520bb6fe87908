"""Nulls put together from a design, a kind of noise and a curve, each either named or drawn at random."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib import import_module

import numpy as np
import pandas as pd
from scipy import signal, special

from benchmarks.draws import RISING, Rng
from benchmarks.scenarios import Columns, Curve
from curvetest.data.sample import prepare
from curvetest.questions.findings import Status

FEWEST_UNDER_A_SEASON = 30


def clustered(rng: Rng, n: int) -> np.ndarray:
    centres = np.linspace(0, 1, rng.integers(4, 12))
    return np.clip(np.resize(centres, n) + rng.normal(0, 0.015, n), 0, 1)


DESIGNS: dict[str, Callable[[Rng, int], np.ndarray]] = {
    "even": lambda rng, n: np.linspace(0, 1, n),
    "uneven": lambda rng, n: rng.beta(*rng.uniform(1, 3, 2), n),
    "clustered": clustered,
    "replicated": lambda rng, n: np.resize(np.linspace(0, 1, min(rng.integers(4, 40), n // 2)), n),
    "geometric": lambda rng, n: np.geomspace(10 ** rng.uniform(-3, -1), 1, n),
}


def arma(rng: Rng) -> Callable[[np.ndarray], np.ndarray]:
    """Its memory is at most a tenth of the record, since a longer one is a curve.

    Replicates share it, and add noise of their own.
    """
    carried, smoothed = rng.uniform(-0.3, 0.85), rng.uniform(-0.3, 0.7)

    def draw(x: np.ndarray) -> np.ndarray:
        levels, level = np.unique(x, return_inverse=True)
        ar = min(carried, np.exp(-10 / len(levels)))
        values = signal.lfilter([1, smoothed], [1, -ar], rng.standard_normal(len(levels) + 100))[100:]
        return values[level] / np.sqrt((1 + 2 * ar * smoothed + smoothed**2) / (1 - ar**2)) + replicate_noise(x, levels)

    def replicate_noise(x: np.ndarray, levels: np.ndarray) -> np.ndarray:
        return rng.standard_normal(len(x)) * (len(levels) < len(x))

    return draw


def changing_spread(rng: Rng) -> Callable[[np.ndarray], np.ndarray]:
    slope, bend = rng.normal(0, 1.2, 2)
    return lambda x: np.exp(slope * (x - 0.5) + bend * np.sin(np.pi * x) / 2) * rng.standard_normal(len(x))


def skewed(rng: Rng) -> Callable[[np.ndarray], np.ndarray]:
    shape = rng.uniform(1, 4)
    return lambda x: (rng.gamma(shape, size=len(x)) - shape) / np.sqrt(shape)


NOISES: dict[str, Callable[[Rng], Callable[[np.ndarray], np.ndarray]]] = {
    "Gaussian": lambda rng: lambda x: rng.standard_normal(len(x)),
    "heavy tails": lambda rng: partial(lambda dof, x: rng.standard_t(dof, len(x)), rng.uniform(2, 5)),
    "skew": skewed,
    "rounding": lambda rng: lambda x: rng.standard_normal(len(x)),
    "changing spread": changing_spread,
    "ARMA": arma,
    "subjects": lambda rng: lambda x: rng.standard_normal(len(x)),
}


def wiggly(rng: Rng, terms: int = 6) -> Curve:
    weights = rng.standard_normal(terms) / np.arange(1, terms + 1) ** rng.uniform(0.5, 2)
    return lambda x: np.cos(np.pi * np.outer(x, np.arange(terms))) @ weights


def rising(rng: Rng) -> Curve:
    """A few rises, from abrupt to gentle, with plateaus between."""
    at, width, height = rng.random(3), 10 ** rng.uniform(-2.5, -0.5, 3), rng.dirichlet(np.full(3, 0.5))
    return lambda x: special.expit((x[:, None] - at) / width) @ height


def bending(rng: Rng) -> Curve:
    at, width, turn = rng.random(2), 10 ** rng.uniform(-2.5, -0.7, 2), rng.exponential(1, 2)
    tilt = rng.normal()
    return lambda x: (np.logaddexp(0, (x[:, None] - at) / width) * width) @ turn + tilt * x


def season(rng: Rng, n: int) -> Curve:
    cycles, weights = rng.uniform(3, max(3, min(n / 6, 60))), rng.standard_normal(4) * [1, 1, 0.4, 0.4]
    return lambda x: (
        np.column_stack([f(2 * np.pi * k * cycles * x) for k in (1, 2) for f in (np.cos, np.sin)]) @ weights
    )


@dataclass(frozen=True)
class Mixture:
    """Call it with a generator and about how many rows a group has. What is None is drawn anew for every run.

    A `plain` curve is flat, or for equality a few rises. Otherwise it has all the shape that the null allows.
    """

    test: str
    design: str | None = None
    noise: str | None = None
    plain: bool | None = None
    groups: tuple[int, ...] = (2, 2, 3, 4)

    def __call__(self, rng: Rng, n: int) -> bool | None:
        """Whether the verdict is false, or None if the data are rightly refused, as constant or too few."""
        columns, true_verdicts = self.data(rng, n)
        # The public function raises the same error for a refusal and for a failure.
        findings = import_module(f"curvetest.questions.{self.test}").assess(prepare(**columns), alpha=0.05)
        if findings.status[0] in (Status.CONSTANT, Status.TOO_FEW):
            return None
        if findings.status[0] != Status.OK:
            raise RuntimeError(findings.reason[0])
        return findings.verdict(0.05) not in (*true_verdicts, "inconclusive")

    def data(self, rng: Rng, n: int) -> tuple[Columns, tuple[str, ...]]:
        """With the verdicts that are true of them."""
        design, kind = self.design or rng.choice(list(DESIGNS)), self.noise or rng.choice(list(NOISES))
        curve, true_verdicts = self._curve(rng, design, n)
        noise, strength = NOISES[kind](rng), 10 ** rng.uniform(0, 0.7 if self.test == "trend" else 1.5)
        same_design, parts = rng.random() < 0.5, []
        for group in range(rng.choice(self.groups) if self.test == "equality" else 1):
            subjects = int(np.clip(rng.integers(3, 25), 3, max(n // 6, 3))) if kind == "subjects" else 1
            if group == 0 or not same_design:
                x = np.sort(DESIGNS[design](rng, max(int(n * rng.uniform(0.5, 1) if group else n) // subjects, 8)))
            spread = np.exp(rng.uniform(-0.5, 0.5))
            for subject in range(subjects):
                own = 2 * wiggly(rng, 8)(x) if subjects > 1 else 0
                y = strength * curve(x) + spread * (own + noise(x))
                parts.append(pd.DataFrame({"x": x, "y": y, "group": group, "subject": 100 * group + subject}))
        frame = pd.concat(parts)
        if kind == "rounding":
            step = rng.uniform(0.5, 2)
            frame["y"] = np.round(frame["y"] / step + rng.random()) * step
        names = ["x", "y"] + ["group"] * (self.test == "equality") + ["subject"] * (kind == "subjects")
        return {name: frame[name].to_numpy() for name in names}, true_verdicts

    def _curve(self, rng: Rng, design: str, n: int) -> tuple[Curve, tuple[str, ...]]:
        plain = rng.random() < 0.3 if self.plain is None else self.plain
        if self.test == "equality":
            return (rising if plain else wiggly)(rng), ()
        if plain:
            return np.zeros_like, ()
        if self.test == "periodicity":
            return np.polynomial.Polynomial(rng.standard_normal(3)), ()
        if self.test == "trend":
            # A season can be told from a trend only where the design follows it through its cycles.
            followed = design in ("even", "uneven") and n >= FEWEST_UNDER_A_SEASON
            return season(rng, n) if followed else np.zeros_like, ()
        return (rising(rng), RISING) if self.test == "monotonicity" else (bending(rng), ("convex",))
