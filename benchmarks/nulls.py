"""False claims on nulls that are drawn at random: a new curve, size, design and noise for every run.

python -m benchmarks.nulls [--runs 600] [--seed 0] [--write] [test ...]
"""

import argparse
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from importlib import import_module

import numpy as np
import pandas as pd
from scipy import signal, special

from benchmarks.pages import markdown_table, replace_block
from benchmarks.scenarios import Columns, Curve
from curvetest.data.sample import prepare

Rng = np.random.Generator

ALPHAS = (0.01, 0.05, 0.1)
SIZES = (8, 5000)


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

    Replicates share it, and add noise of their own. At a dozen levels or fewer, what they share is the curve itself,
    so there they share nothing.
    """
    carried, smoothed = rng.uniform(-0.3, 0.85), rng.uniform(-0.3, 0.7)

    def draw(x: np.ndarray) -> np.ndarray:
        levels, level = np.unique(x, return_inverse=True)
        if len(levels) <= 12 and len(levels) < len(x):
            return rng.standard_normal(len(x))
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
class Null:
    """Data, the verdicts that are true of them, and the families they belong to."""

    columns: Columns
    true_verdicts: tuple[str, ...]
    families: tuple[str, ...]


def true_curve(rng: Rng, test: str, n: int) -> tuple[Curve, tuple[str, ...]]:
    plain = rng.random() < 0.3
    if test == "equality":
        return (rising if plain else wiggly)(rng), ()
    if test == "periodicity":
        return np.polynomial.Polynomial(rng.standard_normal(3) * (not plain)), ()
    if plain or (test == "trend" and n < 30):
        return np.zeros_like, ()
    if test == "trend":
        return season(rng, n), ()
    return (rising(rng), ("increasing", "net increase")) if test == "monotonicity" else (bending(rng), ("convex",))


def draw_null(rng: Rng, test: str) -> Null:
    n = int(np.exp(rng.uniform(*np.log(SIZES))))
    design, noise_name = rng.choice(list(DESIGNS)), rng.choice(list(NOISES))
    # A season can be told from a trend only where the design follows it through its cycles.
    curve, true_verdicts = true_curve(rng, test, n if design in ("even", "uneven") or test != "trend" else 0)
    noise, strength = NOISES[noise_name](rng), 10 ** rng.uniform(0, 1.5 if test != "trend" else 0.7)
    groups = rng.choice([2, 2, 3, 4]) if test == "equality" else 1
    same_design = rng.random() < 0.5
    parts = []
    for group in range(groups):
        subjects = int(np.clip(rng.integers(3, 25), 3, max(n // 6, 3))) if noise_name == "subjects" else 1
        if group == 0 or not same_design:
            x = np.sort(DESIGNS[design](rng, max(int(n * rng.uniform(0.5, 1) if group else n) // subjects, 8)))
        spread = np.exp(rng.uniform(-0.5, 0.5))
        for subject in range(subjects):
            own = 2 * wiggly(rng, 8)(x) if subjects > 1 else 0
            y = strength * curve(x) + spread * (own + noise(x))
            parts.append(pd.DataFrame({"x": x, "y": y, "group": group, "subject": 100 * group + subject}))
    frame = pd.concat(parts)
    if noise_name == "rounding":
        step = rng.uniform(0.5, 2)
        frame["y"] = np.round(frame["y"] / step + rng.random()) * step
    names = ["x", "y"] + ["group"] * (test == "equality") + ["subject"] * (noise_name == "subjects")
    size = "n under 30" if n < 30 else "n 30 to 300" if n < 300 else "n over 300"
    return Null({name: frame[name].to_numpy() for name in names}, true_verdicts, (str(design), str(noise_name), size))


def false_claims(test: str, seed: int, run: int) -> list[dict]:
    """One record per family: whether the verdict is false at each alpha. None if the data are refused."""
    null = draw_null(np.random.default_rng([seed, run, len(test)]), test)
    findings = import_module(f"curvetest.questions.{test}").assess(prepare(**null.columns), alpha=0.05)
    if findings.status[0] == "failed":
        raise RuntimeError(f"{test}, run {run}: {findings.reason[0]}")
    if findings.status[0] != "ok":
        return []
    false = {alpha: findings.verdict(alpha) not in (*null.true_verdicts, "inconclusive") for alpha in ALPHAS}
    return [{"family": family} | false for family in ("all", *null.families)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tests", nargs="*", default=["equality", "monotonicity", "convexity", "trend", "periodicity"])
    parser.add_argument("--runs", type=int, default=600)
    parser.add_argument("--seed", type=int, default=2027)
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--write", action="store_true", help="put the table into docs/scorecard.md")
    arguments = parser.parse_args()
    rows = []
    with ProcessPoolExecutor(arguments.workers) as pool:
        for test in arguments.tests:
            runs = pool.map(partial(false_claims, test, arguments.seed), range(arguments.runs), chunksize=20)
            families = pd.DataFrame([record for records in runs for record in records]).groupby("family")
            rates, counts = 100 * families.mean(), families.size()
            print(f"\n{test}\n{rates.round(1).assign(runs=counts).to_string()}", flush=True)
            for alpha in ALPHAS:
                worst = rates[alpha].drop("all").idxmax()
                rows.append(
                    {"test": test, "alpha": f"{100 * alpha:g}", "false": f"{rates[alpha]['all']:.1f}"}
                    | {"runs": str(counts["all"]), "worst family": worst}
                    | {"false there": f"{rates[alpha][worst]:.1f}", "runs there": str(counts[worst])}
                )
    if arguments.write:
        replace_block("scorecard.md", "nulls", f"{markdown_table(rows)}\n\nSeed {arguments.seed}.")


if __name__ == "__main__":
    main()
