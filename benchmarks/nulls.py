"""False claims at alpha = 0.05, with the size, the design and the noise drawn anew for every run.

python -m benchmarks.nulls [--runs 600] [--seed 0] [--write] [question[/null] ...]

The size m counts positions along x, and for a mixture a group's rows. It is spread evenly in its logarithm. A row holds
if its rate is within sampling error of its ceiling, or below, both overall and in each third of the range of sizes.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import signal

import curvetest as ct
from benchmarks.draws import (
    FALLING,
    Rng,
    ar,
    between,
    counts,
    long_form,
    long_memory,
    mostly_zero,
    positions,
    replicated,
    rhythm,
    smooth,
    whole_between,
    widening_gap,
)
from benchmarks.mixtures import FEWEST_UNDER_A_SEASON, Mixture
from benchmarks.rows import Cells, run, yes_or_no

Draw = Callable[[Rng, int], bool | None]

THIRDS = ("small", "middle", "large")


@dataclass(frozen=True)
class Null:
    """`draw(rng, m)` says whether a false claim was made, or None if the run does not count. Rates are in percent."""

    name: str
    ceiling: float
    sizes: tuple[int, int]
    draw: Draw

    def false_claims(self, rng: Rng, runs: int) -> dict[str, np.ndarray]:
        """The outcome of each run that counts: all of them under "false", and then those of each third."""
        low, high = self.sizes
        places = (np.arange(runs) + rng.random(runs)) / runs  # so that the thirds have equally many runs
        false = np.array([self.draw(rng, round(low * (high / low) ** place)) for place in places], dtype=float)
        thirds = {name: false[(3 * places).astype(int) == third] for third, name in enumerate(THIRDS)}
        return {name: part[~np.isnan(part)] for name, part in ({"false": false} | thirds).items()}

    def allowed(self, runs: int) -> float:
        """The percentage that a true rate at the ceiling exceeds about once in a hundred times."""
        return self.ceiling + 2.3 * np.sqrt(self.ceiling * (100 - self.ceiling) / runs)

    def measure(self, rng: Rng, runs: int) -> Cells:
        parts = self.false_claims(rng, runs)
        rates = {name: 100 * part.mean() for name, part in parts.items() if len(part)}
        holds = bool(rates) and all(rate <= self.allowed(len(parts[name])) for name, rate in rates.items())
        return (
            {"sizes": "{:,} to {:,}".format(*self.sizes), "answered": str(len(parts["false"]))}
            | {name: f"{rates[name]:.1f}" if name in rates else "" for name in parts}
            | {"ceiling": f"{self.ceiling:g}", "holds": yes_or_no(holds)}
        )


NULLS: list[Null] = []


def null(name: str, ceiling: float, sizes: tuple[int, int]) -> Callable[[Draw], Draw]:
    def register(draw: Draw) -> Draw:
        NULLS.append(Null(name, ceiling, sizes, draw))
        return draw

    return register


def answer(test: Callable[..., ct.Result], x: np.ndarray, y: np.ndarray, *group: np.ndarray, **options: Any) -> str:
    """The verdict. Data with nothing in them, such as all zeros, may be refused."""
    try:
        return str(test(x, y, *group, **options).verdict)
    except ct.InputError:
        if min(np.count_nonzero(y), np.count_nonzero(y - 1)) > 3:
            raise
        return "inconclusive"


def claimed(test: Callable[..., ct.Result], *columns: np.ndarray, **options: Any) -> bool:
    return answer(test, *columns, **options) != "inconclusive"


def called_different(x: np.ndarray, draw: Callable[[], np.ndarray], **options: Any) -> bool:
    """Of two groups that are drawn alike."""
    return claimed(ct.equality, np.r_[x, x], np.r_[draw(), draw()], np.repeat([0, 1], len(x)), **options)


@null("equality/independent-noise", ceiling=5, sizes=(4, 300))
def equality_independent_noise(rng: Rng, m: int) -> bool:
    x = np.repeat(positions(rng, m), rng.integers(1, 4))
    curve = 2 * smooth(rng, x)
    return called_different(x, lambda: curve + rng.standard_normal(len(x)))


@null("equality/skewed-noise", ceiling=7.5, sizes=(10, 300))
def equality_skewed_noise(rng: Rng, m: int) -> bool:
    x = positions(rng, m)
    curve = 2 * smooth(rng, x)
    return called_different(x, lambda: curve + rng.lognormal(0, 0.8, m))


@null("equality/correlated-noise", ceiling=10, sizes=(8, 200))
def equality_correlated_noise(rng: Rng, m: int) -> bool:
    x, phi = np.linspace(0, 1, m), rng.uniform(0.45, 0.6)
    curve = rng.choice([0, 2]) * smooth(rng, x)
    return called_different(x, lambda: curve + ar(rng, m, phi))


@null("equality/replicates-share-an-error", ceiling=10, sizes=(6, 40))
def equality_replicates_share_an_error(rng: Rng, m: int) -> bool:
    x, noise = replicated(rng, m)
    curve = 2 * smooth(rng, x)
    return called_different(x, lambda: curve + noise())


@null("equality/counts", ceiling=7.5, sizes=(6, 200))
def equality_counts(rng: Rng, m: int) -> bool:
    x, size = np.linspace(0, 1, m), between(rng, 0.5, 100)
    mean = between(rng, 0.5, 300) * np.exp(smooth(rng, x))
    return called_different(x, lambda: counts(rng, mean, size), family="poisson")


@null("equality/correlated-counts", ceiling=10, sizes=(8, 100))
def equality_correlated_counts(rng: Rng, m: int) -> bool:
    phi = rng.uniform(0.3, 0.6)
    return called_different(np.arange(m), lambda: rng.poisson(100 * np.exp(0.3 * ar(rng, m, phi))), family="poisson")


@null("equality/subjects-with-dropout", ceiling=7.5, sizes=(2, 40))
def equality_subjects_with_dropout(rng: Rng, m: int) -> bool:
    u, each = np.linspace(0, 1, m), whole_between(rng, 3, 30)
    curves = 2 * smooth(rng, u) + smooth(rng, u, 2 * each, 6)
    x, y, who = long_form(u, curves + 0.3 * rng.standard_normal(curves.shape))
    kept = (x <= rng.uniform(0.5, 2.5, 2 * each)[who]) | (who < 4)
    return claimed(ct.equality, x[kept], y[kept], who[kept] % 2, subject=who[kept])


@null("equality/both-conditions-in-each-subject", ceiling=7.5, sizes=(3, 40))
def equality_both_conditions_in_each_subject(rng: Rng, m: int) -> bool:
    u, people = np.linspace(0, 1, m), whole_between(rng, 5, 25)
    curves = np.repeat(2 * smooth(rng, u, people, 8), 2, axis=0) + 0.5 * smooth(rng, u, 2 * people, 8)
    x, y, row = long_form(u, curves + 0.2 * rng.standard_normal(curves.shape))
    return claimed(ct.equality, x, y, row % 2, subject=row // 2)


@null("equality/yes-or-no-in-subjects", ceiling=7.5, sizes=(3, 12))
def equality_yes_or_no_in_subjects(rng: Rng, m: int) -> bool:
    u, people = np.linspace(0, 1, m), 2 * whole_between(rng, 10, 60)
    x, y, who = long_form(u, 1 * (u - 0.5 + rng.normal(0, 1.5, (people, 1)) > rng.logistic(size=(people, m))))
    return claimed(ct.equality, x, y, who % 2, subject=who, family="binomial")


@null("equality/a-shared-rhythm-of-any-shape", ceiling=5, sizes=(6, 24))
def equality_shared_rhythm(rng: Rng, m: int) -> bool:
    """From a sine to a spike or a square wave. In half of the runs, the second group is sampled later."""
    times = np.repeat(np.arange(m * rng.integers(1, 3)) * 24 / m, rng.integers(1, 4))
    hours = np.r_[times, times + rng.integers(2) * rng.uniform(0, 24 / m)]
    wave = np.cos(2 * np.pi * (hours / 24 + rng.random()))
    shape = [wave, 2 * np.exp(between(rng, 1, 15) * (wave - 1)), np.sign(wave)][rng.integers(3)]
    y = between(rng, 0.5, 10) * shape + rng.standard_normal(len(hours))
    return claimed(ct.equality, hours, y, np.repeat([0, 1], len(times)), period=24)


@null("equality/rhythms-in-correlated-noise", ceiling=10, sizes=(12, 200))
def equality_rhythms_in_correlated_noise(rng: Rng, m: int) -> bool:
    hours, phi = np.arange(m) * 24 * rng.integers(2, 4) / m, rng.uniform(0.3, 0.7)
    cycle = 2 * np.cos(2 * np.pi * (hours / 24 + rng.random()))
    return called_different(hours, lambda: cycle + ar(rng, m, phi), period=24)


@null("equality/rhythms-of-counts", ceiling=7.5, sizes=(6, 24))
def equality_rhythms_of_counts(rng: Rng, m: int) -> bool:
    hours = np.repeat(np.arange(m) * 24 / m, 3)
    mean, size = between(rng, 2, 500) * np.exp(np.cos(2 * np.pi * (hours / 24 + rng.random()))), between(rng, 2, 100)
    return called_different(hours, lambda: counts(rng, mean, size), period=24, family="poisson")


@null("monotonicity/correlated-noise", ceiling=10, sizes=(8, 600))
def monotonicity_correlated_noise(rng: Rng, m: int) -> bool:
    return claimed(ct.monotonicity, np.arange(m), ar(rng, m, rng.uniform(0.3, 0.6)))


@null("monotonicity/replicates-share-an-error", ceiling=10, sizes=(6, 40))
def monotonicity_replicates_share_an_error(rng: Rng, m: int) -> bool:
    x, noise = replicated(rng, m)
    return claimed(ct.monotonicity, x, noise())


@null("monotonicity/mostly-zeros", ceiling=7.5, sizes=(20, 400))
def monotonicity_mostly_zeros(rng: Rng, m: int) -> bool:
    return claimed(ct.monotonicity, np.arange(m), mostly_zero(rng, m))


@null("monotonicity/counts-rise-from-zero", ceiling=7.5, sizes=(30, 800))
def monotonicity_counts_rise_from_zero(rng: Rng, m: int) -> bool:
    x = np.sort(rng.random(m))
    y = counts(rng, 8 * np.clip((x - rng.uniform(0.3, 0.6)) / 0.3, 0, 1), between(rng, 0.2, 5))
    return answer(ct.monotonicity, x, y, family="poisson") in ("not monotone", *FALLING)


@null("convexity/mostly-zeros", ceiling=7.5, sizes=(20, 400))
def convexity_mostly_zeros(rng: Rng, m: int) -> bool:
    return claimed(ct.convexity, np.arange(m), mostly_zero(rng, m))


@null("trend/independent-noise", ceiling=5, sizes=(6, 3000))
def trend_independent_noise(rng: Rng, m: int) -> bool:
    return claimed(ct.trend, np.sort(rng.random(m)), rng.standard_normal(m))


@null("trend/heavy-tails", ceiling=7.5, sizes=(10, 1000))
def trend_heavy_tails(rng: Rng, m: int) -> bool:
    return claimed(ct.trend, np.arange(m), rng.standard_t(2.5, m))


@null("trend/correlated-noise", ceiling=10, sizes=(10, 3000))
def trend_correlated_noise(rng: Rng, m: int) -> bool:
    return claimed(ct.trend, np.arange(m), ar(rng, m, rng.uniform(0.3, 0.6 if m < 60 else 0.9)))


@null("trend/long-memory", ceiling=10, sizes=(30, 3000))
def trend_long_memory(rng: Rng, m: int) -> bool:
    return claimed(ct.trend, np.arange(m), long_memory(rng, m))


@null("trend/counts-with-a-wild-one", ceiling=7.5, sizes=(20, 300))
def trend_counts_with_a_wild_one(rng: Rng, m: int) -> bool:
    y = rng.poisson(20, m)
    y[rng.choice([1, m // 2, m - 2, m - 1])] = y.mean() * between(rng, 20, 1000)
    return claimed(ct.trend, np.arange(m), y, family="poisson")


@null("trend/season-reported-in-red-noise", ceiling=5, sizes=(200, 9000))
def trend_season_reported_in_red_noise(rng: Rng, m: int) -> bool:
    return ct.trend(np.arange(m), ar(rng, m, 1 - between(rng, 0.01, 0.2))).period is not None


@null("periodicity/red-noise", ceiling=7.5, sizes=(200, 9000))
def periodicity_red_noise(rng: Rng, m: int) -> bool:
    y = ar(rng, m, 1 - between(rng, 0.005, 0.2)) + rng.uniform(0, 0.3) * rng.standard_normal(m)
    return claimed(ct.periodicity, np.arange(m), y)


@null("periodicity/red-noise-thinning-out", ceiling=7.5, sizes=(200, 6000))
def periodicity_red_noise_thinning_out(rng: Rng, m: int) -> bool:
    x = np.geomspace(1, between(rng, 5, 60), m)
    y = np.interp(x, np.linspace(x[0], x[-1], 200_000), ar(rng, 200_000, np.exp(-between(rng, 30, 300) / 200_000)))
    return claimed(ct.periodicity, x, y + 0.1 * rng.standard_normal(m))


@null("periodicity/sparse-counts", ceiling=7.5, sizes=(30, 600))
def periodicity_sparse_counts(rng: Rng, m: int) -> bool:
    return claimed(ct.periodicity, np.arange(m), rng.poisson(between(rng, 0.02, 0.5), m), family="poisson")


@null("periodicity/one-outbreak", ceiling=7.5, sizes=(30, 400))
def periodicity_one_outbreak(rng: Rng, m: int) -> bool:
    u = np.linspace(0, 1, m)
    mean = 0.05 + between(rng, 5, 200) * np.exp(-0.5 * ((u - rng.uniform(0.2, 0.8)) / rng.uniform(0.03, 0.1)) ** 2)
    return claimed(ct.periodicity, u, rng.poisson(mean), family="poisson")


@null("periodicity/yes-or-no-with-a-rise", ceiling=7.5, sizes=(30, 400))
def periodicity_yes_or_no_with_a_rise(rng: Rng, m: int) -> bool:
    u = np.linspace(0, 1, m)
    return claimed(ct.periodicity, u, 1 * (between(rng, 3, 60) * (u - 0.5) > rng.logistic(size=m)), family="binomial")


@null("periodicity/a-walk-with-momentum", ceiling=10, sizes=(30, 1500))
def periodicity_a_walk_with_momentum(rng: Rng, m: int) -> bool:
    return claimed(ct.periodicity, np.arange(m), ar(rng, m, rng.uniform(0, 0.95)).cumsum())


@null("periodicity/some-nights-only", ceiling=7.5, sizes=(20, 200))
def periodicity_some_nights_only(rng: Rng, m: int) -> bool:
    """The search reaches far below the typical step, where slow noise has aliases."""
    x = np.sort(rng.choice(8 * m, m, replace=False) + rng.uniform(0, 0.3, m))
    slow = (rng.standard_normal(m) * np.sqrt(np.diff(x, prepend=-1) / m)).cumsum()
    return claimed(ct.periodicity, x, rng.uniform(0, 3) * slow + rng.standard_normal(m))


@null("periodicity/dates", ceiling=7.5, sizes=(30, 2000))
def periodicity_dates(rng: Rng, m: int) -> bool:
    dates = np.datetime64("2020-01-01T00") + np.arange(m) * rng.choice([1, 24, 168])
    return claimed(ct.periodicity, dates, ar(rng, m, rng.uniform(0, 0.8)))


@null("periodicity/twentyfold-spread", ceiling=7.5, sizes=(30, 1000))
def periodicity_twentyfold_spread(rng: Rng, m: int) -> bool:
    return claimed(ct.periodicity, np.arange(m), np.geomspace(1, 20, m) * rng.standard_normal(m))


@null("periodicity/replicates-share-an-error", ceiling=10, sizes=(6, 24))
def periodicity_replicates_share_an_error(rng: Rng, m: int) -> bool:
    x, noise = replicated(rng, m)
    return claimed(ct.periodicity, x, noise(), period=1)


@null("equality/declared-independent", ceiling=5, sizes=(6, 48))
def equality_declared_independent(rng: Rng, m: int) -> bool:
    return ct.equality(*widening_gap(rng, np.linspace(0, 1, m), size=0), independent=True).pvalue < 0.05


@null("periodicity/declared-independent", ceiling=5, sizes=(8, 48))
def periodicity_declared_independent(rng: Rng, m: int) -> bool:
    hours = np.arange(m) * 24 / m
    return ct.periodicity(hours, rhythm(rng, hours, size=0), period=24, independent=True).pvalue < 0.05


def changed(rng: Rng, noise: np.ndarray, **options: Any) -> bool:
    """Of a line in this noise."""
    return claimed(
        ct.change, np.arange(len(noise)), rng.normal(0, 2) * np.linspace(0, 1, len(noise)) + noise, **options
    )


@null("change/independent-noise", ceiling=5, sizes=(15, 2000))
def change_independent_noise(rng: Rng, m: int) -> bool:
    return changed(rng, rng.standard_normal(m))


@null("change/correlated-noise", ceiling=10, sizes=(30, 2000))
def change_correlated_noise(rng: Rng, m: int) -> bool:
    return changed(rng, ar(rng, m, rng.uniform(0.3, 0.8)))


@null("change/long-memory", ceiling=10, sizes=(50, 2000))
def change_long_memory(rng: Rng, m: int) -> bool:
    return changed(rng, long_memory(rng, m))


@null("change/random-walk", ceiling=10, sizes=(30, 1000))
def change_random_walk(rng: Rng, m: int) -> bool:
    return changed(rng, rng.standard_normal(m).cumsum())


@null("change/smooth-curve", ceiling=10, sizes=(30, 1000))
def change_smooth_curve(rng: Rng, m: int) -> bool:
    """A claim that is said to be possibly gradual is still counted."""
    return changed(rng, between(rng, 0.3, 100) * smooth(rng, np.linspace(0, 1, m)) + rng.standard_normal(m))


@null("change/smooth-curve-called-sudden", ceiling=5, sizes=(30, 1000))
def change_smooth_curve_called_sudden(rng: Rng, m: int) -> bool:
    curve = between(rng, 0.3, 100) * smooth(rng, np.linspace(0, 1, m))
    found = ct.change(np.arange(m), curve + rng.standard_normal(m))
    return found.verdict == "changed" and not found.may_be_gradual


@null("change/heavy-tailed-shocks", ceiling=10, sizes=(30, 1000))
def change_heavy_tailed_shocks(rng: Rng, m: int) -> bool:
    return changed(rng, signal.lfilter([1], [1, -rng.uniform(0, 0.8)], rng.standard_t(3, m)))


@null("change/one-outlier", ceiling=7.5, sizes=(15, 1000))
def change_one_outlier(rng: Rng, m: int) -> bool:
    place = rng.choice([0, m - 1, rng.integers(m)])
    return changed(rng, rng.standard_normal(m) + between(rng, 4, 100) * (np.arange(m) == place))


@null("change/spread-jumps", ceiling=7.5, sizes=(30, 1000))
def change_spread_jumps(rng: Rng, m: int) -> bool:
    return changed(rng, rng.standard_normal(m) * np.where(np.arange(m) < m * rng.random(), 1, between(rng, 1 / 3, 3)))


@null("change/season-not-given", ceiling=7.5, sizes=(24, 600))
def change_season_not_given(rng: Rng, m: int) -> bool:
    season = between(rng, 0.3, 10) * np.cos(2 * np.pi * (np.arange(m) / 12 + rng.random()))
    return changed(rng, season + rng.standard_normal(m))


@null("change/sparse-counts", ceiling=7.5, sizes=(30, 600))
def change_sparse_counts(rng: Rng, m: int) -> bool:
    y = counts(rng, np.full(m, between(rng, 0.05, 5)), between(rng, 0.5, 100))
    return claimed(ct.change, np.arange(m), y, family="poisson")


@null("change/date-given-seasonal-counts", ceiling=7.5, sizes=(48, 300))
def change_date_given_seasonal_counts(rng: Rng, m: int) -> bool:
    y = counts(rng, 50 * np.exp(0.3 * np.sin(np.arange(m) * np.pi / 6) + 0.1 * ar(rng, m, 0.4)), between(rng, 0.5, 100))
    return claimed(ct.change, np.arange(m), y, at=0.6 * m, period=12, family="poisson")


@null("change/subjects", ceiling=7.5, sizes=(6, 60))
def change_subjects(rng: Rng, m: int) -> bool:
    x, y, subject = long_form(np.arange(m), rng.standard_normal((whole_between(rng, 4, 40), m)).cumsum(axis=1))
    return claimed(ct.change, x, y, subject=subject)


def shock_claimed(rng: Rng, m: int, loadings: np.ndarray) -> bool:
    """The first series is the treated one, and a shock hits them all at the date that is asked about."""
    shared = 5 * (np.arange(m) >= m // 2) + 2 * ar(rng, m, 0.95)
    x, y, unit = long_form(np.arange(m), np.array([own * shared + ar(rng, m, 0.3) for own in loadings]))
    return claimed(ct.change, x, y, at=m // 2, group=unit, reference=list(range(1, len(loadings))))


@null("change/shock-hits-the-control", ceiling=10, sizes=(30, 300))
def change_shock_hits_the_control(rng: Rng, m: int) -> bool:
    return shock_claimed(rng, m, np.ones(2))


@null("change/shock-hits-controls-unequally", ceiling=10, sizes=(30, 300))
def change_shock_hits_controls_unequally(rng: Rng, m: int) -> bool:
    return shock_claimed(rng, m, rng.uniform(0.5, 1.5, 1 + whole_between(rng, 3, 30)))


SIZES = (8, 1000)

NULLS += [
    Null("equality/three-or-four-groups", 7.5, SIZES, Mixture("equality", groups=(3, 4))),
    Null("monotonicity/rises-with-plateaus", 7.5, SIZES, Mixture("monotonicity", plain=False)),
    Null("convexity/convex-curves", 7.5, SIZES, Mixture("convexity", plain=False)),
    Null("trend/under-a-season", 7.5, (FEWEST_UNDER_A_SEASON, 1000), Mixture("trend", "even", plain=False)),
]
NULLS += [
    Null(f"{test}/{name}", ceiling, sizes, Mixture(test, design, noise))
    for test in ("equality", "monotonicity", "convexity", "trend", "periodicity")
    for name, ceiling, sizes, design, noise in [
        ("clustered-design", 5, SIZES, "clustered", "Gaussian"),
        ("geometric-design", 5, SIZES, "geometric", "Gaussian"),
        ("rounding", 7.5, SIZES, None, "rounding"),
        ("arma-noise", 10, SIZES, None, "ARMA"),
        ("changing-spread", 7.5, SIZES, None, "changing spread"),
        ("subjects", 7.5, SIZES, None, "subjects"),
        ("any-design-and-noise", 7.5, (8, 5000), None, None),
    ]
]


if __name__ == "__main__":
    run(__doc__, "nulls", {"null": NULLS}, runs=600)
