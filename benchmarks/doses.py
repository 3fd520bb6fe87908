"""Dose-response designs: how often intervals cover, and how often curves are called different up to potency.

python -m benchmarks.doses                   every row
python -m benchmarks.doses "potency/probit*" some of them
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import optimize, special

import curvetest as ct
from benchmarks.rows import Cells, run
from curvetest.arrays import Floats

# The share of the response at a dose over the median one.
SHAPES: dict[str, Callable[[Floats], Floats]] = {
    "log-logistic": lambda dose: dose**2 / (1 + dose**2),
    "probit": lambda dose: special.ndtr(1.2 * np.log(dose + 1e-300)),
    "steep": lambda dose: dose**6 / (1 + dose**6),
    "shallow": lambda dose: dose**0.8 / (1 + dose**0.8),
    "partial": lambda dose: 0.6 * dose**2 / (1 + dose**2),
}


@dataclass(frozen=True)
class Design:
    """`size` is the number of animals, or of replicates, at each dose."""

    doses: tuple[float, ...]
    size: int
    family: str
    proportional: bool = False  # whether the noise is so to the mean
    independent: bool = False
    shared: float = 0.0  # the standard deviation of an error that a dose's replicates share

    def mean(self, share: Floats) -> Floats:
        return {"binomial": share, "poisson": 30 - 28 * share, "gaussian": 4 - 3 * share}[self.family]

    def draw(self, rng: np.random.Generator, shape: str, median: float) -> tuple[Floats, Any]:
        x = np.repeat(self.doses, 1 if self.family == "binomial" else self.size)
        mean = self.mean(SHAPES[shape](x / median))
        if self.family == "gaussian":
            if self.shared:
                mean += rng.normal(0, self.shared, len(self.doses)).repeat(self.size)
            return x, rng.normal(mean, mean / 8 if self.proportional else 0.3)
        return x, rng.binomial(self.size, mean) if self.family == "binomial" else rng.poisson(mean)

    @property
    def options(self) -> dict[str, Any]:
        trials = self.size if self.family == "binomial" else None
        return {"family": self.family, "trials": trials, "independent": self.independent}

    def median(self, rng: np.random.Generator) -> float:
        """Anywhere within a factor of 1.5 of the middle of the doses."""
        return float(np.exp(np.log([dose for dose in self.doses if dose]).mean() + rng.uniform(-0.4, 0.4)))


DESIGNS = {
    "4 doses of 5 animals": Design((1, 2, 4, 8), 5, "binomial"),
    "zero and 6 doses of 20 animals": Design((0, 1, 2, 4, 8, 16, 32), 20, "binomial"),
    "zero and 7 doses, 4 measurements": Design((0, 1, 2, 4, 8, 16, 32, 64), 4, "gaussian"),
    "zero and 7 doses, declared independent": Design((0, 1, 2, 4, 8, 16, 32, 64), 4, "gaussian", independent=True),
    "zero and 7 doses, changing spread": Design((0, 1, 2, 4, 8, 16, 32, 64), 4, "gaussian", proportional=True),
    "zero and 7 doses, shared errors": Design((0, 1, 2, 4, 8, 16, 32, 64), 4, "gaussian", shared=0.2),
    "zero and 7 doses, large shared errors": Design((0, 1, 2, 4, 8, 16, 32, 64), 4, "gaussian", shared=0.5),
    "zero and 5 tenfold doses, 3 measurements": Design((0, 0.01, 0.1, 1, 10, 100), 3, "gaussian"),
    "zero and 6 doses, 3 counts": Design((0, 1, 2, 4, 8, 16, 32), 3, "poisson"),
}


def covers(estimate: ct.Estimate, truth: float) -> bool:
    return estimate.low <= truth <= estimate.high


def percent(outcomes: Any) -> str:
    return f"{100 * np.mean(outcomes):.1f}%"


@dataclass(frozen=True)
class Coverage:
    shape: str
    design: str

    @property
    def name(self) -> str:
        return f"fit/{self.shape}, {self.design}"

    def measure(self, rng: np.random.Generator, runs: int) -> Cells:
        columns = zip(*(self._once(rng) for _ in range(runs)), strict=True)
        return dict(zip(("at", "crossing", "ED50", "ED90"), map(percent, columns), strict=True))

    def _once(self, rng: np.random.Generator) -> list[bool]:
        design, share = DESIGNS[self.design], SHAPES[self.shape]
        median, ends = design.median(rng), np.array(design.doses)[[0, -1]]
        fit = ct.fit(*design.draw(rng, self.shape, median), **design.options)
        first, last = share(ends / median)
        half = float(design.mean(np.array(0.5)))
        doses = [
            optimize.brentq(lambda x, part=part: share(x / median) - first - part * (last - first), *ends)
            for part in (0.5, 0.9)
        ]
        estimates = (fit.at(median), fit.crossing(half), fit.effective_dose(50), fit.effective_dose(90))
        return list(map(covers, estimates, (half, median, *doses)))


@dataclass(frozen=True)
class Potency:
    """With two different shapes, the rate of "different" is the power. Each run is slow, so it takes a quarter."""

    shapes: tuple[str, str]
    design: str

    @property
    def name(self) -> str:
        return f"potency/{' against '.join(dict.fromkeys(self.shapes))}, {self.design}"

    def measure(self, rng: np.random.Generator, runs: int) -> Cells:
        different, covered, spans = zip(*(self._once(rng) for _ in range(max(runs // 4, 1))), strict=True)
        if self.shapes[0] != self.shapes[1]:
            return {"different": percent(different), "covered": "", "high / low": ""}
        return {"different": percent(different), "covered": percent(covered), "high / low": f"{np.median(spans):.2f}"}

    def _once(self, rng: np.random.Generator) -> tuple[bool, bool, float]:
        design = DESIGNS[self.design]
        median, potency = design.median(rng), rng.uniform(1, 3)
        medians = median / np.sqrt(potency), median * np.sqrt(potency)
        x, y = np.hstack([design.draw(rng, *own) for own in zip(self.shapes, medians, strict=True)])
        result = ct.equality(x, y, np.repeat(["a", "b"], len(x) // 2), up_to="potency", **design.options)
        found = result.potencies["a", "b"]
        return result.verdict == "different", covers(found, potency), found.high / found.low if found.low else np.inf


if __name__ == "__main__":
    cases = [(shape, design) for design in DESIGNS for shape in ("log-logistic", "probit", "steep")]
    unlike = [("steep", "shallow"), ("log-logistic", "partial")]
    tables: dict[str, Any] = {
        "Coverage of 95% intervals": [Coverage(*case) for case in cases],
        "Up to potency": [Potency((shape, shape), design) for shape, design in cases]
        + [Potency(shapes, design) for design in DESIGNS for shapes in unlike],
    }
    run(__doc__, "doses", tables, 200, "dose-response.md")
