"""False claims, power and coverage of the default tests on every scenario.

python -m benchmarks.scorecard [--runs 500] [--seed 0] [--write] [question[/scenario] ...]
"""

import argparse
import zlib
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from fnmatch import fnmatch
from functools import partial
from itertools import groupby

import numpy as np

import curvetest as ct
from benchmarks.pages import markdown_table, replace_block
from benchmarks.scenarios import ALL, Columns, Scenario

Outcome = dict[str, bool]

RISING = ("increasing", "net increase")
FINE = np.linspace(0.01, 1, 1000)


def ask(scenario: Scenario, data: Columns) -> ct.Result:
    question = scenario.question.removesuffix("_counts")
    if question == "proportional_hazards":
        return ct.proportional_hazards(data["time"], data["event"], data.get("group", data.get("covariate")))
    options = {"family": "binomial" if "trials" in data else "poisson"} if "counts" in scenario.question else {}
    if question == "trend" and scenario.suite == "paper" and scenario.truth == "increasing":
        options["alternative"] = "increasing"
    return getattr(ct, question)(**data, **options)


def inside(band: ct.Band | ct.Estimate, truth: np.ndarray | float) -> bool:
    return bool(np.all((band.low <= truth) & (truth <= band.high)))


def judge(scenario: Scenario, result) -> Outcome:
    """A false claim is any verdict that the truth contradicts."""
    question, truth, verdict = scenario.question.removesuffix("_counts"), scenario.truth, str(result.verdict)
    curves = getattr(scenario.draw, "curves", ())
    if question == "monotonicity":
        return judge_monotonicity(scenario, result)
    if question == "convexity":
        if truth == "neither":
            return {"false": verdict in ("convex", "concave"), "power": verdict == truth}
        return {"false": verdict not in (truth, "inconclusive")} | (
            {"power": verdict == truth} if truth == "convex" else {}
        )
    if truth in ("equal", "flat", "aperiodic", "proportional"):
        wanders = question == "trend" and scenario.name == "random-walk"
        outcome = {"false": verdict in ("increasing", "decreasing") if wanders else verdict != "inconclusive"}
    elif question == "periodicity":
        period = float(truth.partition(":")[2])
        outcome = {"power": verdict == "periodic"}
        outcome["right period"] = outcome["power"] and abs(result.period.value / period - 1) < 0.05
        outcome |= {"covered": inside(result.period, period)} if outcome["power"] else {}
    else:
        outcome = {"power": verdict in (truth, "net increase")}
    if curves and question == "equality":
        band = result.gaps[len(curves) - 1, 0]
        outcome["covered"] = inside(band, curves[-1](band.x) - curves[0](band.x))
    if curves and question == "trend" and scenario.name != "random-walk":
        outcome["covered"] = inside(result.slope, np.ptp(curves[0](np.array([0.0, 1.0]))))
    return outcome


def judge_monotonicity(scenario: Scenario, result) -> Outcome:
    verdict = str(result.verdict)
    if scenario.truth == "flat":
        outcome = {"false": verdict != "inconclusive"}
    elif scenario.truth == "increasing":
        outcome = {"false": verdict not in (*RISING, "inconclusive"), "power": verdict in RISING}
        outcome["increasing"] = verdict == "increasing"
    else:
        # The dip of g7 is within the default tolerance.
        false = verdict in ("increasing", "decreasing") and scenario.name != "g7"
        outcome = {"false": false, "power": verdict == "not monotone"}
    for curve in getattr(scenario.draw, "curves", ()):
        heights = curve(FINE[result.curve.x[0] <= FINE])
        reversal = min((np.maximum.accumulate(side) - side).max() for side in (heights, -heights))
        outcome["bound holds"] = reversal <= result.largest_reversal.high
        outcome["covered"] = inside(result.curve, curve(result.curve.x))
    return outcome


def score(index: int, runs: int, seed: int) -> dict[str, float]:
    """Percentages for the scenario `ALL[index]`, on a stream of its own."""
    scenario = ALL[index]
    rng = np.random.default_rng([seed, zlib.crc32(f"{scenario.question}/{scenario.name}".encode())])
    outcomes = defaultdict(list)
    for _ in range(runs):
        for name, happened in judge(scenario, ask(scenario, scenario.draw(rng))).items():
            outcomes[name].append(happened)
    return {name: 100 * float(np.mean(values)) for name, values in outcomes.items()}


def matching(patterns: Sequence[str]) -> list[int]:
    patterns = [pattern if "/" in pattern else f"{pattern}/*" for pattern in patterns or ["*"]]
    chosen = [i for i, s in enumerate(ALL) if any(fnmatch(f"{s.question}/{s.name}", pattern) for pattern in patterns)]
    return sorted(chosen, key=lambda index: ALL[index].question)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patterns", nargs="*")
    parser.add_argument("--runs", type=int, default=500)
    parser.add_argument("--seed", type=int, default=2027)
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--write", action="store_true", help="put the tables into docs/scorecard.md")
    arguments = parser.parse_args()
    chosen = matching(arguments.patterns)
    with ProcessPoolExecutor(arguments.workers) as pool:
        scores = pool.map(partial(score, runs=arguments.runs, seed=arguments.seed), chosen)
        for question, indices in groupby(chosen, key=lambda index: ALL[index].question):
            rows = [
                {"scenario": ALL[index].name, "suite": ALL[index].suite, "truth": ALL[index].truth.partition(":")[0]}
                | {name: f"{rate:.1f}" for name, rate in next(scores).items()}
                for index in indices
            ]
            table = markdown_table(rows)
            print(f"\n{question}, {arguments.runs} runs\n{table}", flush=True)
            if arguments.write:
                replace_block(
                    "scorecard.md", question, f"{table}\n\n{arguments.runs} runs per row, seed {arguments.seed}."
                )


if __name__ == "__main__":
    main()
