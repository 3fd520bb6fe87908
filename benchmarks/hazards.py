"""False claims, power and coverage of `equal_hazards`, and of both tests of hazards with `subject`.

python -m benchmarks.hazards [--runs 1000] [--seed 0] [question[/row] ...]

The size m counts the people in the smallest group, and is drawn anew for every run. The textbook is the log-rank test,
with subjects that of each one's first event; for `proportional_hazards` it is the same call without `subject`,
whose p-value is too small.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import stats

import curvetest as ct
from benchmarks.draws import Rng, whole_between
from benchmarks.nulls import Null
from benchmarks.power import Effect, Found
from benchmarks.rows import Cells, run, yes_or_no
from benchmarks.scenarios import Columns, Curve

Study = Callable[[Rng, int], Columns]

UNIT_RATE: Curve = np.asarray


def weibull(budget: np.ndarray) -> np.ndarray:
    """With nearly the mean of the unit rate, so that the curves cross."""
    return 1.05 * budget ** (1 / 1.8)


def episode(ratio: float, start: float, end: float, budget: np.ndarray) -> np.ndarray:
    """The inverse cumulative hazard of a unit rate that is multiplied by `ratio` from `start` to `end`."""
    spent = np.clip(budget - start, 0, ratio * (end - start))
    return budget - spent + spent / ratio


def trial(
    rng: Rng,
    m: int,
    sizes: tuple[int, ...] = (1, 1),
    first: Curve = UNIT_RATE,
    follow_up: tuple[float, float] = (3, 3),
    tick: float = 0,
) -> Columns:
    """`first` is the inverse cumulative hazard of the first group. `follow_up` is its longest, and the others'."""
    group = np.repeat(np.arange(len(sizes)), m * np.array(sizes))
    budget = rng.exponential(size=len(group))
    time = np.where(group == 0, first(budget), budget)
    stop = np.where(group == 0, *follow_up) * rng.uniform(0.1, 1, len(group))
    if tick:
        time, stop = np.ceil(time / tick) * tick, np.ceil(stop / tick) * tick
    return {"time": np.minimum(time, stop), "event": time <= stop, "group": group}


def late_entry(rng: Rng, m: int) -> Columns:
    """The hazard rises with age, and one group enters older."""
    group = np.arange(2 * m) % 2
    entry = rng.uniform(0, 0.6 + 0.4 * group)
    time, stop = np.sqrt(entry**2 + rng.exponential(size=2 * m)), entry + rng.uniform(0.3, 2, 2 * m)
    return {"time": np.minimum(time, stop), "event": time <= stop, "group": group, "entry": entry}


def confounded(rng: Rng, m: int, role: str = "adjust") -> Columns:
    """The groups differ in a covariate whose effect bends. As strata, it is rounded."""
    group = np.arange(2 * m) % 2
    age = rng.normal(0.8 * group)
    age = age.round() if role == "strata" else age
    time, stop = rng.exponential(np.exp(-np.logaddexp(0, 2 * age) / 2)), rng.uniform(0.2, 2, 2 * m)
    return {"time": np.minimum(time, stop), "event": time <= stop, "group": group, role: age}


def recurrent(rng: Rng, m: int, others: int = 1, ratio: float = 1, power: float = 1) -> Columns:
    """Start-stop rows with gamma frailties. The first group's mean count grows as `ratio`·t^`power`."""
    group = np.repeat([0, 1], [m, others * m])
    end, powers = rng.uniform(1, 3, len(group)), np.where(group == 0, power, 1)
    counts = rng.poisson(np.where(group == 0, ratio, 1) * rng.exponential(size=len(group)) * 1.5 * end**powers)
    subject = np.repeat(np.arange(len(group)), counts + 1)
    event = np.append(np.diff(subject) == 0, False)
    time = end[subject] * np.where(event, rng.random(len(subject)) ** (1 / powers[subject]), 1)
    time = time[np.lexsort((time, subject))]
    entry = np.where(np.roll(event, 1), np.roll(time, 1), 0)
    return {"time": time, "event": event, "group": group[subject], "entry": entry, "subject": subject}


def pairs(rng: Rng, m: int, split: bool = True, first: Curve = UNIT_RATE) -> Columns:
    """Two correlated times a subject: one in each group if `split`, and otherwise both in one."""
    subject = np.repeat(np.arange(m if split else 2 * m), 2)
    group = (np.arange(len(subject)) if split else subject) % 2
    normal = np.sqrt(0.7) * rng.standard_normal(2 * m)[subject] + np.sqrt(0.3) * rng.standard_normal(len(subject))
    budget, stop = -stats.norm.logsf(normal), rng.uniform(0.3, 3, 2 * m)[subject]
    time = np.where(group == 0, first(budget), budget)
    return {"time": np.minimum(time, stop), "event": time <= stop, "group": group, "subject": subject}


def one_row_each(rng: Rng, m: int) -> Columns:
    """A small arm with few events, whose own scatter says little."""
    data = trial(rng, m, (1, 10), follow_up=(1, 1))
    return data | {"subject": np.arange(len(data["time"]))}


def different(data: Columns) -> bool:
    return ct.equal_hazards(**data).verdict == "different"


def proportional(data: Columns) -> ct.Result:
    return ct.proportional_hazards(**{"covariates" if name == "group" else name: part for name, part in data.items()})


def changing(data: Columns) -> bool:
    return proportional(data).verdict == "not proportional"


def log_rank(data: Columns) -> bool:
    first = data.get("entry", 0 * data["time"]) == 0
    groups = (first & (data["group"] == code) for code in (0, 1))
    samples = (stats.CensoredData.right_censored(data["time"][own], ~data["event"][own]) for own in groups)
    return bool(stats.logrank(*samples).pvalue < 0.05)


def changing_by_rows(data: Columns) -> bool:
    return changing({name: part for name, part in data.items() if name != "subject"})


def claimed(test: Callable[[Columns], bool], study: Study, rng: Rng, m: int) -> bool | None:
    """A draw with too few events does not count."""
    data = study(rng, m)
    return test(data) if data["event"].sum() >= 8 else None


def found(
    ours: Callable[[Columns], bool], textbook: Callable[[Columns], bool], study: Study, rng: Rng, m: int
) -> Found:
    data = study(rng, m)
    return ours(data), textbook(data)


def constant_ratio(rng: Rng, m: int, study: Callable[..., Columns] = trial, size: float = 5) -> Columns:
    return study(rng, m, first=lambda budget: budget * np.exp(size / np.sqrt(m)))


@dataclass(frozen=True)
class Coverage:
    """`draw(rng, m)` gives a 95% interval or band, which should hold `truth`."""

    name: str
    sizes: tuple[int, int]
    truth: float
    draw: Callable[[Rng, int], ct.Estimate | ct.Band]

    def covered(self, rng: Rng, runs: int) -> int:
        drawn = (self.draw(rng, whole_between(rng, *self.sizes)) for _ in range(runs))
        return sum(bool(np.all((own.low <= self.truth) & (self.truth <= own.high))) for own in drawn)

    def measure(self, rng: Rng, runs: int) -> Cells:
        covered = self.covered(rng, runs)
        holds = yes_or_no(covered >= stats.binom.ppf(0.01, runs, 0.94))
        return {"sizes": "{} to {}".format(*self.sizes), "covered": f"{100 * covered / runs:.1f}", "holds": holds}


def contrast(study: Study, rng: Rng, m: int) -> ct.Estimate:
    return ct.equal_hazards(**study(rng, m)).contrasts[1, 0]


def recurrent_effect(name: str, rng: Rng, m: int) -> ct.Estimate | ct.Band:
    return getattr(proportional(recurrent(rng, m, ratio=0.5)).terms["covariate"].effects["covariate"], name)


SIZES = (15, 300)
WITH_SUBJECTS = {
    "recurrent": recurrent,
    "recurrent-one-to-five": partial(recurrent, others=5),
    "one-row-each-one-to-ten": one_row_each,
    "pairs-across-groups": pairs,
    "pairs-within-groups": partial(pairs, split=False),
}
SAME = {
    "two-groups": trial,
    "one-to-ten": partial(trial, sizes=(1, 10)),
    "four-groups": partial(trial, sizes=(1, 1, 2, 4)),
    "three-quarters-censored": partial(trial, follow_up=(0.55, 0.55)),
    "one-to-ten-censored": partial(trial, sizes=(1, 10), follow_up=(0.55, 0.55)),
    "unequal-censoring": partial(trial, sizes=(1, 3), follow_up=(0.6, 4)),
    "tied-times": partial(trial, tick=0.5),
    "late-entry": late_entry,
    "adjusted": confounded,
    "stratified": partial(confounded, role="strata"),
    **WITH_SUBJECTS,
}
PROPORTIONAL = {**WITH_SUBJECTS, "recurrent-ratio-2": partial(recurrent, ratio=2)}
NULLS = [
    Null(f"{question}/{name}", 5, SIZES, partial(claimed, test, study))
    for question, test, studies in [
        ("equal_hazards", different, SAME),
        ("proportional_hazards", changing, PROPORTIONAL),
    ]
    for name, study in studies.items()
]
EFFECTS = [
    Effect(f"equal_hazards/{name}", behind, (80, 200), partial(found, different, log_rank, study))
    for name, behind, study in [
        ("constant-ratio", 10, constant_ratio),
        ("crossing", -50, partial(trial, first=weibull)),
        ("delayed-effect", 0, partial(trial, first=partial(episode, 0.4, 0.5, np.inf))),
        ("early-effect", 0, partial(trial, first=partial(episode, 0.4, 0, 0.3))),
        ("passing-effect", 0, partial(trial, first=partial(episode, 2.5, 0.3, 0.6))),
        ("recurrent", 0, partial(recurrent, ratio=0.6)),
        ("pairs-across-groups", 0, partial(constant_ratio, study=pairs, size=3)),
    ]
]
EFFECTS.append(
    Effect(
        "proportional_hazards/recurrent-rising",
        15,
        (80, 200),
        partial(found, changing, changing_by_rows, partial(recurrent, power=1.25)),
    )
)
COVERAGES = [
    Coverage("equal_hazards/contrast", SIZES, 0, partial(contrast, trial)),
    Coverage("equal_hazards/contrast-of-pairs", SIZES, 0, partial(contrast, pairs)),
    Coverage("proportional_hazards/recurrent-ratio", SIZES, 2, partial(recurrent_effect, "hazard_ratio")),
    Coverage("proportional_hazards/recurrent-change", SIZES, 1, partial(recurrent_effect, "change")),
    Coverage("proportional_hazards/recurrent-band", SIZES, 2, partial(recurrent_effect, "over_time")),
]

if __name__ == "__main__":
    run(
        __doc__,
        "hazards",
        {"null": NULLS, "effect": EFFECTS, "interval": COVERAGES},
        runs=1000,
        page="equal-hazards.md",
    )
