"""The one prior on the noise, as a grid of models that suits the design."""

from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from itertools import product

import numpy as np
from scipy import optimize

from curvetest.model.noise import WHITE, NoiseGrid
from curvetest.model.noise_model import COMPONENTS, Noise
from curvetest.model.spacing import Spacing

Covariance = tuple[float, tuple[tuple[float, float], ...]]  # a nugget, and pairs of variance and memory

# The prior of each kind of noise in a long record. "shared" is an error that the replicates at a position share.
KINDS = {
    "white": 0.42,
    "shared": 0.21,
    "AR": 0.235,
    "AR and white": 0.035,
    "long memory": 0.06,
    "fast and slow": 0.003,
    "smooth": 0.02,
    "momentum": 0.012,
    "alternating": 0.01,
}
# A record much shorter than this many steps cannot show that its noise is independent, and has lower odds.
# With replicates it is an experiment, in which little carries over, and the odds grow as it shortens.
SHORT_RECORD = 50.0
DOUBT = 1.5  # the more so beside a free curve, which takes up the signs of a memory
SHORTEST_RECORD = 5.5  # steps: fewer are doses or classes, not a record, and seldom carry a memory
SHORTEST_MEMORY = 0.8  # in steps: a correlation of 0.29 between neighbours. Less is lost in independent noise.
SHORTEST_HORIZON = 2.0  # steps of memory that count as noise, however short the record
MEMORY_TILT = 0.22  # the prior grows as this power of the memory, since overlooking a long one costs the most
EXPONENTS = (0.5, 0.7)  # of long memory's spectrum, as in rivers and climate
ROUNDING = 0.05  # of one step's innovation, by which readings differ however close they are
# In a record shorter than this many steps, an effect that many series have would pass for a memory as long. A screen
# learns memories up to the share of the record that its length is of this.
TELLING_STEPS = 22.0
SHARED_SIZES = (0.3 * 1.8 ** np.arange(11.0)).tolist()  # of an error that replicates share, over that of their mean
CURVED = 0.03  # the odds that a record with no change follows a smooth curve under white noise, and not a line
RESTLESS = 0.1  # the prior of long memory where changes are sought, since it fakes them best
LARGEST_VARIANCE = 1e11  # of a curve over that of the noise, which rounding in the filter would otherwise drown
COARSEST = 0.04  # the prior that one model gathers in the shortest records, which tell few models apart


@lru_cache(256)
def noise_prior(spacing: Spacing, horizon: float) -> NoiseGrid:
    """The models for this design. A memory beyond the `horizon`, a share of the record, counts as curve."""
    if spacing.subjects:
        return NoiseGrid(_subjects(spacing.steps), spacing.steps)
    longest = SHORTEST_HORIZON + horizon * spacing.steps
    least = COARSEST / (1 + (2 * spacing.steps / SHORT_RECORD) ** 2)
    models = list(_independent(spacing, horizon))
    for kind, ladder in _serial(longest).items():
        if not ladder[0][1]:
            continue
        memories = np.array([memory for memory, _ in ladder])
        weights = memories**MEMORY_TILT / (1 + (memories / longest) ** 4)
        # Where a slow part lies under a fast one, the more of it counts as curve, the less likely it is as noise.
        slow = len(ladder[0][1]) > 1
        weights *= KINDS[kind] / weights.sum() * (np.sqrt(horizon) if slow else 1)
        weights /= 1 + (SHORTEST_RECORD / spacing.steps) ** 6
        fine = [
            Noise(kind, float(weight / len(alike)), *covariance)
            for weight, (_, alike) in zip(weights, ladder, strict=True)
            for covariance in alike
        ]
        models += gathered(fine, least)
    if not spacing.even:  # an instrument may remember its last reading, not the last minute
        short = [
            model for model in models if model.kind in ("AR", "smooth") and model.parts[0][1] < 4 * SHORTEST_HORIZON
        ]
        models = [replace(model, prior=model.prior / 2) if model in short else model for model in models]
        models += [replace(model, prior=model.prior / 2, by_reading=True) for model in short]
    models.append(Noise("alternating", KINDS["alternating"], ROUNDING, ((1.0, -2 * SHORTEST_MEMORY),), by_reading=True))
    return NoiseGrid(tuple(models), spacing.steps)


@lru_cache(256)
def with_walks(grid: NoiseGrid, steps: float) -> NoiseGrid:
    """Also random walks under white noise, whose variance over the record runs from barely visible to all there is,
    and walks with momentum."""
    memory = 100 * steps
    totals = np.geomspace(30 / steps, 30 * steps, 6)
    walks = [Noise("walk", 1 / len(totals), 1.0, ((total * memory / steps / 2, memory),)) for total in totals]
    walks += [Noise("walk", 0.02, *covariance) for covariance in _with_momentum(steps, memory)[:-2]]
    return replace(grid, models=(*grid.models, *walks), steps=steps)


@lru_cache(256)
def with_curves(grid: NoiseGrid) -> NoiseGrid:
    """Also smooth curves, nearly integrated random walks, from barely visible to far above the noise.

    Unless the grid is independent, the noise on them may have a short memory or a long one, and there are as many odds
    on a random walk, plain or smoothed as averaging into bins smooths it.
    """
    steps = grid.steps
    sizes = np.geomspace(100 / steps, min(10 * steps**3, LARGEST_VARIANCE), 2 + int(1.5 * np.log(steps))).tolist()
    memories = () if grid.independent else (SHORTEST_HORIZON, steps)
    noises = [(1.0, ()), *((ROUNDING, ((-1 / float(np.expm1(-2 / memory)), memory),)) for memory in memories)]
    unit = sum(model.prior for model in grid.models) / len(sizes)
    curves = [
        Noise(
            "curve",
            unit * (KINDS["fast and slow"] / len(memories) if parts else CURVED),
            nugget,
            ((size, steps), (-size / 2, steps / 2), *parts),
        )
        for size, (nugget, parts) in product(sizes, noises)
    ]
    if not grid.independent:
        walks = [_autoregressive(10 * steps), _twice_filtered(10 * steps), _twice_filtered(10 * steps, SHORTEST_MEMORY)]
        curves += [Noise("wandering", unit * len(sizes) * CURVED / len(walks), *walk) for walk in walks]
    factor = RESTLESS / KINDS["long memory"]
    models = (
        replace(own, prior=own.prior * factor) if own.kind == "long memory" and not own.learnt else own
        for own in grid.models
    )
    return replace(grid, models=(*models, *curves))


@lru_cache(256)
def with_curves_by_reading(grid: NoiseGrid, readings: float) -> NoiseGrid:
    """Also curves under white noise that are smooth from each of so many positions to the next, however far apart."""
    curves, unit = with_curves(replace(WHITE, steps=readings)).models[1:], sum(model.prior for model in grid.models)
    own = (replace(model, prior=model.prior * unit / WHITE.models[0].prior, by_reading=True) for model in curves)
    return replace(grid, models=(*grid.models, *own))


def always_shared(grid: NoiseGrid) -> NoiseGrid:
    """Where replicates may share an error, they are taken to, and it may be of any size."""
    if all(model.kind != "shared" for model in grid.models):
        return grid
    models = (replace(model, kind="excess") if model.kind in ("white", "shared") else model for model in grid.models)
    return replace(grid, models=tuple(models))


def candidates(spacing: Spacing, horizon: float, independent: bool, weight: float) -> tuple[Noise, ...]:
    """The finer grid from which a screen learns. With replicates, each model also gives the shared error's size.

    Many series can tell a rough memory from a smooth curve. So as their `weight` nears one, only slow noise under white
    keeps to the `horizon`.
    """
    models = [Noise("white", 1.0)]
    telling = max(min(spacing.steps**2 / TELLING_STEPS, spacing.steps), SHORTEST_MEMORY)
    longest = min(SHORTEST_HORIZON + horizon * spacing.steps, telling)
    rough, whole = (longest * (reach / longest) ** weight**2 for reach in (telling, max(spacing.steps, longest)))
    memories = _ladder(longest)
    some = memories[:: 1 + len(memories) // 5]
    if independent or spacing.subjects:
        pass
    elif spacing.replicates > 1:
        shared = [("shared", 1e-6), *(("AR and white", memory) for memory in some)]
        models += [Noise(kind, 1.0, 1.0, ((size, memory),)) for kind, memory in shared for size in SHARED_SIZES]
    else:
        clocks, ladders = (False,) if spacing.even else (False, True), _serial(longest)
        models += [Noise("AR", 1.0, *_autoregressive(memory), clock) for memory in _ladder(rough) for clock in clocks]
        models += [
            Noise("AR and white", 1.0, 1.0, ((size, memory),))
            for memory in some[:-1]
            for size in (12 * 2.5 ** -np.arange(14.0)).tolist()
            if size * memory > 0.3
        ]
        models += [Noise("long memory", 1.0, *_fractional(exponent, whole)) for exponent in (0.3, *EXPONENTS)]
        for kind in ("fast and slow", "smooth"):
            models += [Noise(kind, 1.0, *covariance) for _, alike in ladders[kind] for covariance in alike]
        models += [Noise("alternating", 1.0, ROUNDING, ((1.0, -memory),), True) for memory in memories[::-2][:2]]
    return tuple(replace(model, learnt=True) for model in models)


def _ladder(longest: float) -> list[float]:
    return list(np.geomspace(longest, SHORTEST_MEMORY / 1.5, 4 + int(3 * np.log(longest))).tolist())


def _independent(spacing: Spacing, horizon: float) -> Iterator[Noise]:
    """The models with no memory. They are one, unless replicates or stated errors vouch for a variance."""
    doubt = 1 + DOUBT / np.sqrt(horizon) / (1 + (spacing.steps * spacing.replicates**2 / SHORT_RECORD) ** 3)
    experiment = 1 + (1 - 1 / spacing.replicates) * SHORT_RECORD / spacing.steps
    white, shared = (KINDS[kind] * experiment / doubt for kind in ("white", "shared"))
    if spacing.stated:  # a known variance is a check on independence, but its falling short says nothing of memory
        yield from (Noise("white", white * np.sqrt(doubt)), Noise("excess", (white + shared) / experiment))
    else:
        yield Noise("white", white if spacing.replicates > 1 else white + shared)
    if spacing.replicates > 1:
        yield Noise("shared", shared)
        # A large shared error outweighs any difference in the number of replicates.
        yield Noise("excess", shared / 8, 2 * ROUNDING, ((1.0, 1e-6),))


def _serial(longest: float) -> dict[str, list[tuple[float, list[Covariance]]]]:
    """For each kind, a ladder of memories, each with the covariances that share its prior."""
    # The memories draw apart as they grow, since a record holds fewer of them and so fixes them less well.
    memories = [SHORTEST_MEMORY]
    while (longer := memories[-1] * (1.5 + len(memories) / 10)) < np.sqrt(3) * longest:
        memories.append(longer)
    return {
        "AR": [(memory, [_autoregressive(memory)]) for memory in memories],
        "AR and white": [(memory, _under_white(memory)) for memory in memories[1::2]],
        "long memory": [(longest, [_fractional(exponent, longest) for exponent in EXPONENTS])],
        "fast and slow": [(longest, _fast_and_slow(longest))],
        "smooth": [(memory, [_twice_filtered(memory)]) for memory in memories[:3] + memories[4:5]],
        "momentum": [(longest, _with_momentum(longest, longest))],
    }


def gathered(models: list[Noise], least: float) -> list[Noise]:
    """Neighbours merged into their middle one until each has about the `least` prior. A kind far below has none."""
    prior = np.array([model.prior for model in models])
    if prior.sum() < least / 4:
        return []
    count = np.minimum(prior / least, 1)
    group = ((count.cumsum() - count / 2) * max(round(count.sum()), 1) / count.sum()).astype(int)
    merged = []
    for members in (np.flatnonzero(group == index) for index in np.unique(group)):
        middle = members[np.searchsorted(prior[members].cumsum(), 0.499 * prior[members].sum())]
        merged.append(replace(models[middle], prior=float(prior[members].sum())))
    return merged


def _autoregressive(memory: float) -> Covariance:
    return float(ROUNDING * -np.expm1(-2 / memory)), ((1.0, memory),)


def _under_white(memory: float) -> list[Covariance]:
    """A memory under white noise, from dominating it to just doubling its spectrum at the lowest frequencies."""
    innovations = 3 * 5.0 ** -np.arange(7)
    return [(1.0, ((float(step * memory / 2), memory),)) for step in innovations if step * memory**2 > 0.7]


def _fast_and_slow(longest: float) -> list[Covariance]:
    """A slow memory under a short one, plain or smooth, as where weather rides on climate."""
    fast = [_autoregressive(1.5 * SHORTEST_MEMORY), _twice_filtered(0.7 * SHORTEST_MEMORY)]
    return [
        (nugget, (*parts, (share * sum(variance for variance, _ in parts), longest * share / 2)))
        for (nugget, parts), share in product(fast, (0.25, 1.0))
    ]


def _fractional(exponent: float, longest: float) -> Covariance:
    """White noise and exponentials whose spectrum is f^-exponent, up to a lag of `longest`.

    The error is relative. It counts for more at high frequencies, which are many and so decide the likelihood.
    """
    slowest = 1 + longest / 2
    memories = np.geomspace(min(2 * SHORTEST_MEMORY, slowest / 2), slowest, COMPONENTS)
    angles, carried = np.geomspace(1 / longest, np.pi, 24)[:, None], np.exp(-1 / memories)
    spectra = np.hstack([np.ones(angles.shape), (1 - carried**2) / (1 + carried**2 - 2 * carried * np.cos(angles))])
    weight = angles**0.25
    shares = optimize.nnls(spectra * angles**exponent * weight, weight[:, 0])[0]
    nugget, *variances = np.maximum(shares / shares.sum(), [ROUNDING] + [1e-6] * COMPONENTS).tolist()
    return nugget, tuple(zip(variances, memories.tolist(), strict=True))


def _with_momentum(longest: float, memory: float) -> list[Covariance]:
    """A level whose steps remember the last ones, as an economy's or a population's do.

    That may hold for a whole step, or for all but a rough share of it, and the smoothest may lie under white noise.
    """
    if longest < SHORT_RECORD / 2:
        return []
    seconds = np.geomspace(1.5, min(longest / 5, 50), round(np.log(min(longest, 250))) - 1).tolist()
    kinds = [
        *((own, 0.0, 1.0) for own in seconds),
        (seconds[1], 0.12, 1),
        (seconds[-1], 0.02, 1),
        (seconds[-1], 0, 1e4),
    ]
    return [
        (white * ROUNDING / (4 * memory * second**2), ((1.0, memory), ((rough - 1) * second / memory, second)))
        for second, rough, white in kinds
    ]


def _twice_filtered(memory: float, shorter: float = SHORTEST_HORIZON) -> Covariance:
    """Noise that has passed through two first-order filters, and so is smoother than AR(1)."""
    second = min(memory, shorter) * 0.9
    innovation = -np.expm1(-1 / memory) * -np.expm1(-1 / second) * (1 - second / memory)
    return ROUNDING * innovation, ((1.0, memory), (-second / memory, second))


def _subjects(steps: float) -> tuple[Noise, ...]:
    """Each subject has a level and a curve of its own. These are working covariances, with no prior preference."""
    curves = [(0.0, 1.0), *product(10.0 ** np.arange(4), steps * 5.0 ** np.arange(-2, 1))]
    return tuple(
        Noise("subjects", 1.0, 1.0, ((float(variance), float(memory)), (level * (1 + variance), 1e6 * steps)))
        for variance, memory in curves
        for level in (0.05, 0.5, 3.0, 30.0)
    )
