"""The share of a screen's verdicts that are false, on simulated screens with a known share of true effects.

python -m benchmarks.false_discoveries [--size 1] [--seed 0] [--write] [question ...]

Series are independent, so each question and noise gets one pool of series without an effect and one with. Each screen
draws its series from those pools, and its verdicts are found by the code that `screen` uses.
"""

import argparse
import zlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from benchmarks.pages import markdown_table, replace_block
from benchmarks.scenarios import Curve, ar1, white
from curvetest.screening.fields import Columns, verdicts
from curvetest.screening.inquiry import Inquiry
from curvetest.screening.running import Runner
from curvetest.screening.wide import wide_job

FDR = 0.05
SHARES = (0, 0.01, 0.1)
NOISES = {"white": white(1), "AR(1), 0.6": ar1(1, 0.6)}


@dataclass(frozen=True)
class Study:
    """`effect` is added to noise of standard deviation 1, and makes the verdicts in `true` true."""

    x: np.ndarray
    options: Mapping[str, Any]
    effect: Curve
    true: tuple[str, ...]
    series: int
    screens: int


RISING = ("increasing", "net increase")
ARMS = np.repeat([0, 1], 24)
STUDIES = {
    "trend": Study(np.arange(120.0), {"period": 12}, lambda x: x / 24, RISING, 500, 60),
    "periodicity": Study(np.arange(48.0), {"period": (5, 7)}, lambda x: 1.5 * np.sin(x), ("periodic",), 500, 60),
    "monotonicity": Study(np.arange(48.0), {}, lambda x: x / 6, RISING, 100, 15),
    "equality": Study(np.tile(np.arange(24.0), 2), {"group": ARMS}, lambda x: ARMS * x / 3, ("different",), 100, 10),
}


def pool(question: str, noise: str, count: int, has_effect: bool, rng: np.random.Generator) -> Columns:
    study = STUDIES[question]
    parts = np.split(study.x, np.flatnonzero(np.diff(study.x) < 0) + 1)  # each group has noise of its own
    y = np.array([np.concatenate([NOISES[noise](rng, part) for part in parts]) for _ in range(count)])
    job, _ = wide_job(Inquiry.of(question, FDR, study.options), study.x, y + has_effect * study.effect(study.x))
    return Runner().run(job)


def simulate(question: str, noise: str, size: float, seed: int) -> Iterator[dict[str, str]]:
    study = STUDIES[question]
    rng = np.random.default_rng([seed, zlib.crc32(f"{question}/{noise}".encode())])
    screens = max(round(size * study.screens), 2)
    nulls = pool(question, noise, screens * study.series, False, rng)
    effects = pool(question, noise, screens * round(max(SHARES) * study.series), True, rng)
    for share in SHARES:
        true, outcomes = round(share * study.series), []
        for screen in range(screens):
            chosen = [(effects, screen * true, true), (nulls, screen * study.series, study.series - true)]
            claims, tails = (
                np.concatenate([part[name][first : first + count] for part, first, count in chosen])
                for name in ("claims", "tails")
            )
            verdict, q = verdicts(claims, tails, FDR)
            outcomes.append((np.sum(q <= FDR), np.isin(verdict[:true], study.true).sum()))
        made, right = np.transpose(outcomes)
        false = 100 * (made - right) / np.maximum(made, 1)
        yield {
            "question": question,
            "noise": noise,
            "true effects": f"{share:.0%}",
            "screens × series": f"{screens} × {study.series:,}",
            "false discovery rate, %": f"{false.mean():.1f} ± {false.std(ddof=1) / np.sqrt(screens):.1f}",
            "effects found, %": f"{100 * right.mean() / true:.0f}" if true else "",
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("questions", nargs="*", default=list(STUDIES))
    parser.add_argument("--size", type=float, default=1, help="multiplies the number of screens")
    parser.add_argument("--seed", type=int, default=2027)
    parser.add_argument("--write", action="store_true", help="put the table into docs/screening.md")
    arguments = parser.parse_args()
    rows = [
        row
        for question in arguments.questions
        for noise in NOISES
        for row in simulate(question, noise, arguments.size, arguments.seed)
    ]
    table = f"{markdown_table(rows)}\n\nSeed {arguments.seed}."
    print(table)
    if arguments.write:
        replace_block("screening.md", "false discoveries", table)


if __name__ == "__main__":
    main()
