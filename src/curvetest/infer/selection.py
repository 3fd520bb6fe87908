"""The set of changes with the most posterior mass: forward selection, backward pruning and re-dating.

Each series' search is a generator, which yields the set that it wants scanned, so that a batch shares its scans.
"""

import math
from collections.abc import Generator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from curvetest.arrays import Bools, Floats, Ints
from curvetest.infer.steps import BOTH, Candidate, Candidates, Scan, Scores, columns_of
from curvetest.model.terms import EFFECT_SIZES
from curvetest.solve.loop import as_independent
from curvetest.solve.marginal import Marginal
from curvetest.solve.student import log_sum

KIND_PRIOR = np.array([0.35, 0.25, 0.15, 0.25])  # of a step, a bend, a step that is phased in, and a step with a bend
DETOUR = 4.0  # the log mass that added changes may lose on the way to a better set
SHORTEST_STRETCH = 3  # positions between changes that are searched for. Fewer are outliers.
MOST_CHANGES = 30
TIE = 1e-6  # in log mass: what a move must gain, so that rounding decides nothing


class Choice(NamedTuple):
    """A set of changes, and its log prior times its marginal likelihood, summed over the noise models."""

    changes: Candidates
    mass: float


@dataclass(frozen=True)
class _Answer:
    """A set, the best of those with one more change, and the products of the set's own columns."""

    without: Choice
    further: Choice
    gram: Floats
    cross: Floats


Search = Generator[Candidates, _Answer, Choice]


def select(scan: Scan) -> list[Choice]:
    """For each series, the best set that has any change, with its mass over that of none.

    One large change among several gains little, since slow noise stands in for the rest. So one start is what
    independent noise would choose, cut back under all the noise models.
    """
    posterior, everyone = scan.posterior, range(len(scan.posterior))
    plain = Scan(posterior.under(as_independent(posterior.model)))
    crowded = _run(plain, {series: _climb(()) for series in everyone})
    return _run(scan, {series: _best_of(scan, series, crowded[series].changes) for series in everyone})


def improve(scan: Scan, series: Ints, sets: Sequence[Candidates], most: int = 0) -> list[Choice]:
    """From these starts. Changes are added only up to the `most`."""
    return _run(scan, {index: _climb(changes, most) for index, changes in zip(series.tolist(), sets, strict=True)})


def bayes_factors(scan: Scan, series: Ints, sets: Sequence[Candidates]) -> Floats:
    """The log mass of each set over that of none, where k changes have the prior 1 / k(k + 1)."""
    pairs = zip(_answers(scan, series, sets), _answers(scan, series, [()] * len(sets)), strict=True)
    masses = [some.without.mass - none.without.mass for some, none in pairs]
    return np.asarray(masses - np.log([len(own) * (len(own) + 1) for own in sets]))


def open_places(scan: Scan, series: Ints, sets: Sequence[Candidates]) -> Bools:
    """Where each series could have one more change."""
    seen = scan.seen[series]
    before = seen.cumsum(axis=1) - seen
    allowed = seen & (np.minimum(before, seen.sum(axis=1, keepdims=True) - before) >= SHORTEST_STRETCH)
    for row, counted, changes in zip(allowed, before, sets, strict=True):
        for place, _ in changes:
            row &= np.abs(counted - counted[place]) >= SHORTEST_STRETCH
    return np.asarray(allowed)


def _best_of(scan: Scan, series: int, crowded: Candidates) -> Search:
    best = yield from _over_none(_climb(()))
    if len(crowded) > 1:
        start = _cut_back(scan, series, (yield crowded))
        best = _better(best, (yield from _over_none(_climb(start))))
    return best


def _over_none(search: Search) -> Search:
    changes, mass = yield from search
    return Choice(changes, mass - (yield ()).without.mass)


def _climb(start: Candidates, most: int = MOST_CHANGES) -> Search:
    """Until no move gains. Changes are added at a loss too, as the first end of an excursion explains little."""
    answer = yield start
    best = answer.without if start else answer.further
    while True:
        before = best
        for change in before.changes:
            if change in best.changes:
                answer = yield tuple(other for other in best.changes if other != change)
                best = _better(_better(best, answer.without), answer.further)
        further = best
        while len(further.changes) < most and further.mass > best.mass - DETOUR:
            reached, further = further, (yield further.changes).further
            if further.changes == reached.changes:
                break
            best = _better(best, further)
        if best is before:
            return best


def _better(old: Choice, new: Choice) -> Choice:
    return new if new.changes and new.mass > old.mass + TIE else old


def _cut_back(scan: Scan, series: int, answer: _Answer) -> Candidates:
    """Columns are dropped one by one, and the best set of several changes on the way is kept.

    With V the inverse of the gram and b the coefficients, dropping column j leaves b_j² / V_jj more unexplained.
    """
    marginal, places = scan.marginal.series(np.array([series])), int(scan.seen[series].sum())
    best, columns = answer.without, columns_of(answer.without.changes)
    inverse, cross = np.linalg.inv(answer.gram), answer.cross
    while len(columns) > 2:
        coefficients = np.matvec(inverse, cross)
        left = np.vecdot(coefficients, cross)[:, None] - coefficients**2 / np.diagonal(inverse, axis1=1, axis2=2)
        options = [_joined(columns[:j] + columns[j + 1 :]) for j in range(len(columns))]
        masses = log_sum(masses_of(marginal, left[None], np.array(len(columns) - 1))[0].T)
        masses += [_log_prior(changes, places) for changes in options]
        j = int(masses.argmax())
        if len(options[j]) > 1:
            best = _better(best, Choice(options[j], float(masses[j])))
        inverse = inverse - inverse[:, :, j, None] * inverse[:, None, j] / inverse[:, j, j, None, None]
        inverse, cross = np.delete(np.delete(inverse, j, 1), j, 2), np.delete(cross, j, 1)
        columns = columns[:j] + columns[j + 1 :]
    return best.changes


def _joined(columns: Candidates) -> Candidates:
    kinds: dict[int, int] = {}
    for place, kind in columns:
        kinds[place] = BOTH if place in kinds else kind
    return tuple(Candidate(*pair) for pair in kinds.items())


def _run(scan: Scan, searches: Mapping[int, Search]) -> list[Choice]:
    known: dict[int, dict[Candidates, _Answer]] = {series: {} for series in searches}
    wanted, chosen = {series: next(search) for series, search in searches.items()}, {}
    while wanted:
        for series, answer in zip(list(wanted), _answers(scan, np.array([*wanted]), [*wanted.values()]), strict=True):
            known[series][wanted[series]] = answer
            try:
                while wanted[series] in known[series]:
                    wanted[series] = searches[series].send(known[series][wanted[series]])
            except StopIteration as end:
                chosen[series] = end.value
                del wanted[series]
    return [chosen[series] for series in searches]


def _answers(scan: Scan, series: Ints, sets: Sequence[Candidates]) -> list[_Answer]:
    scores, marginal, allowed = scan.beside(series, sets), scan.marginal.series(series), open_places(scan, series, sets)
    sizes = np.array([len(columns_of(changes)) for changes in sets])
    place, kind, gain = _best_addition(marginal, scores, allowed, sizes)
    explained = np.stack([scores.explained, scores.explained + gain], axis=2)
    masses = log_sum(masses_of(marginal, explained, np.column_stack([sizes, sizes + 1 + (kind == BOTH)])[:, None]).mT)
    answers = []
    for index, (changes, size, places) in enumerate(zip(sets, sizes, scan.seen[series].sum(axis=1), strict=True)):
        further = tuple(sorted([*changes, Candidate(int(place[index]), int(kind[index]))]))
        without, more = (
            Choice(own, mass + _log_prior(own, places))
            for own, mass in zip((changes, further), masses[index].tolist(), strict=True)
        )
        own = scores.gram[index, :, :size, :size], scores.cross[index, :, :size]
        answers.append(_Answer(without, more if allowed[index].any() else without, *own))
    return answers


def _best_addition(marginal: Marginal, scores: Scores, allowed: Bools, sizes: Ints) -> tuple[Ints, Ints, Floats]:
    """Its place and kind, from each noise model's favourites, and what it explains under them all."""
    gains, everyone = scores.gains, np.arange(len(allowed))
    open_gains = np.where(allowed[:, None, None], gains, -1)
    places = (open_gains >= (1 - TIE**1.5) * open_gains.max(axis=3, keepdims=True)).argmax(axis=3)
    explained = scores.explained[..., None] + np.take_along_axis(gains, places[..., None], 3)[..., 0]
    added = np.array([len(columns_of((Candidate(0, kind),))) for kind in range(len(KIND_PRIOR))])
    masses = masses_of(marginal, explained, sizes[:, None, None] + added) + np.log(KIND_PRIOR)
    hypothesis, kind = np.divmod(masses.reshape(len(allowed), -1).argmax(axis=1), len(KIND_PRIOR))
    place = places[everyone, hypothesis, kind]
    return place, kind, gains[everyone, :, kind, place]


def masses_of(marginal: Marginal, explained: Floats, columns: Ints) -> Floats:
    """Of each hypothesis, where so many columns explain this much, under Zellner's g-prior with g an effect's size."""
    sizes = np.array([*EFFECT_SIZES])
    occam = np.log([*EFFECT_SIZES.values()]) - columns[..., None] * np.log1p(sizes) / 2
    return log_sum(marginal.weigh(explained[..., None] * (sizes / (1 + sizes)))[1] + occam)


def _log_prior(changes: Candidates, places: int) -> float:
    """Given their number. Any places are as likely as others, and the kinds tend to agree, as in Pólya's urn.

    So the k! orders of the places cancel the urn's denominator.
    """
    urn, total = KIND_PRIOR.tolist(), 0.0
    for _, kind in changes:
        total += math.log(urn[kind] / places)
        urn[kind] += 1
    return total
