"""False claims and power of the options for real study designs, with each test that takes them.

python -m benchmarks.designs [--runs 300] [--seed 0] [--write] [question[/row] ...]

A null has nothing for the test to find but what the option must allow for. Power is beside the same test on data that
are rid of the nuisance, which no analysis could match.
"""

from collections.abc import Callable
from functools import partial
from itertools import product
from typing import Any

import numpy as np

import curvetest as ct
from benchmarks.draws import Rng, between, counts
from benchmarks.nulls import Null
from benchmarks.power import Effect, Found
from benchmarks.rows import run

Study = dict[str, Any]
Draw = Callable[[Rng, int, str, float, bool], tuple[Study, Study]]

# Each has a root mean square of about one, as a function of x on [0, 1] and of the group.
EFFECTS: dict[str, Callable[[np.ndarray, np.ndarray], np.ndarray]] = {
    "trend": lambda x, _: 3.5 * (x - 0.5),
    "monotonicity": lambda x, _: 4 * (x - 0.5),
    "convexity": lambda x, _: 20 * (x - 0.5) ** 2 - 1.7,
    "periodicity": lambda x, _: 1.4 * np.cos(2 * np.pi * x / 0.3),
    "equality": lambda x, group: 3.5 * x * (group - 0.5),
    "proportionality": lambda x, group: 7 * (x - 0.5) * (group - 0.5),
}


def study(rng: Rng, question: str, x: np.ndarray, group: np.ndarray, level: np.ndarray, counted: bool) -> Study:
    """`level` holds the noise too. Counts follow it at a quarter of its size on the log scale."""
    options: Study = {"x": x, "y": counts(rng, 40 * np.exp(level / 4), 1e3) if counted else level}
    options |= {"family": "poisson"} if counted and question != "proportionality" else {}
    options |= {"group": group} if question in ("equality", "proportionality") else {}
    return options | {"periodicity": {"period": 0.3}, "trend": {"period": None}}.get(question, {})


def adjusted(rng: Rng, m: int, question: str, size: float, counted: bool) -> tuple[Study, Study]:
    """A number with a bent effect and a batch, both of which follow the very effect that is sought."""
    x, group = np.round(rng.random(m) * (steps := rng.choice([7, 1000]))) / steps, np.arange(m) % 2
    effect = EFFECTS[question](x, group)
    flow, batch = effect / 2 + rng.standard_normal(m), np.digitize(effect / 2 + rng.standard_normal(m), [-0.5, 0.5])
    level = size * effect + rng.standard_normal(m)
    found = study(rng, question, x, group, level + 2 * np.tanh(flow) + batch, counted)
    options = {"adjust": {"flow": flow, "batch": batch}, "categorical": "batch"}
    return found | options, study(rng, question, x, group, level, counted)


def clustered(rng: Rng, m: int, question: str, size: float, counted: bool) -> tuple[Study, Study]:
    """Cages of three animals with eight visits. Each cage has its own share of the effect, which averages to none."""
    cages = max(m // 8, 6)
    x, animal = np.tile(np.linspace(0, 1, 8), 3 * cages), np.arange(3 * cages).repeat(8)
    cage = animal // 3
    effect, own = EFFECTS[question](x, cage % 2), rng.standard_normal(3 * cages)[animal] + rng.standard_normal(len(x))
    level = size * effect + own + 0.25 * rng.standard_normal(cages)[cage] * effect
    return (
        study(rng, question, x, cage % 2, level, counted) | {"subject": animal, "cluster": cage},
        study(rng, question, x, cage % 2, size * effect + own, counted) | {"subject": animal},
    )


def censored(rng: Rng, m: int, question: str, size: float, counted: bool) -> tuple[Study, Study]:
    """The limit is higher where the effect would be, and hides from a tenth to two thirds of the values there."""
    x, group = rng.random(m), np.arange(m) % 2
    effect = EFFECTS[question](x, group)
    level, limit = (
        size * effect + rng.standard_normal(m),
        rng.uniform(-1.3, 0.4) - between(rng, 0.3, 1.5) * (effect < 0),
    )
    whole = study(rng, question, x, group, level, counted)
    return whole | {"y": np.maximum(level, limit), "censored": level < limit}, whole


def from_baseline(rng: Rng, m: int, question: str, size: float, counted: bool) -> tuple[Study, Study]:
    """People who differ a lot, at two to five visits. The ideal is rid of their own levels."""
    visits, people = rng.integers(2, 6), max(m // 4, 10)
    x, who = np.tile(np.linspace(0, 1, visits), people), np.arange(people).repeat(visits)
    level = size * EFFECTS[question](x, who % 2) + rng.standard_normal(len(x))
    ours = study(rng, question, x, who % 2, level + rng.normal(0, 1.5, people)[who], counted)
    return ours | {"subject": who, "baseline": 0}, study(rng, question, x, who % 2, level, counted) | {"subject": who}


def factorial(rng: Rng, m: int, question: str, size: float, counted: bool) -> tuple[Study, Study]:
    """The effect is the interaction of two columns, each of which has a curve of its own."""
    x, a, b = np.arange(m) // 4 % 6 / 5, np.arange(m) % 2, np.arange(m) // 2 % 2
    level = size * EFFECTS[question](x, a ^ b) + rng.standard_normal(m)
    ours = study(rng, question, x, a, level + 2 * a * x + np.sin(4 * x) * b, counted)
    return ours | {"group": {"a": a, "b": b}}, study(rng, question, x, a ^ b, level, counted)


def claims(question: str, options: Study) -> bool:
    result = getattr(ct, question)(**options)
    judged = result.effects["a:b"] if isinstance(options.get("group"), dict) else result
    return bool(judged.verdict != "inconclusive")


def false_claim(draw: Draw, question: str, counted: bool, rng: Rng, m: int) -> bool:
    return claims(question, draw(rng, m, question, 0, counted)[0])


def found(draw: Draw, question: str, counted: bool, rng: Rng, m: int) -> Found:
    ours, ideal = draw(rng, m, question, 5 / np.sqrt(m), counted)
    return claims(question, ours), claims(question, ideal)


CASES = [
    (f"{question}/{draw.__name__.replace('_', '-')}" + "-counts" * counted, draw, question, counted)
    for question, draw, counted in [
        *product(EFFECTS, (adjusted, clustered, censored), (False, True)),
        *product(["equality"], (from_baseline, factorial), (False, True)),
    ]
    if not (counted and draw is censored) and (counted or question != "proportionality")
]
NULLS = [Null(name, 7.5, (30, 300), partial(false_claim, *case)) for name, *case in CASES]
POWER = [Effect(name, 30, (50, 200), partial(found, *case)) for name, *case in CASES]

if __name__ == "__main__":
    run(__doc__, "designs", {"null": NULLS, "effect": POWER}, runs=300)
