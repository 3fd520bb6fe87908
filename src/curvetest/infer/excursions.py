"""Excursions too brief to be changes. In noise that wanders they lie near the fit, and each edge looks like a step."""

from collections.abc import Iterator, Sequence

import numpy as np

from curvetest.arrays import Bools, Floats, Ints
from curvetest.infer.selection import SHORTEST_STRETCH, masses_of
from curvetest.infer.steps import Candidate, Candidates, Scan, columns_of
from curvetest.model.steps import STEP
from curvetest.solve.student import log_sum

CLEAR = 1.0  # the log mass that an excursion must gain, once its place and its width are paid for


def excursions(scan: Scan, sets: Sequence[Candidates]) -> Bools:
    """The rows, (series, n), of those that fit better than the change of the set at their edge (Chen and Liu 1993)."""
    model, brief = scan.posterior.model, np.zeros(scan.posterior.y.shape, dtype=bool)
    if not model.robust or model.rows.subject is not None:
        return brief
    everyone = np.arange(len(sets))
    whole = _mass(scan, everyone, scan.beside(everyone, sets).explained, sets)
    for turn in range(max(map(len, sets))):
        series = np.array([index for index, changes in enumerate(sets) if turn < len(changes)])
        edge, log_places = [sets[index][turn].place for index in series], np.log(scan.seen[series].sum(axis=1))
        # The nearest changes may stand for the excursion's other edge, and so go with this one.
        others = [
            tuple(own for own in sets[index] if abs(own.place - place) > SHORTEST_STRETCH)
            for index, place in zip(series, edge, strict=True)
        ]
        scores = scan.beside(series, others).at(np.array(edge)[:, None])
        without = _mass(scan, series, scores.explained, others)
        rivals = [
            whole[series] - log_places * [len(sets[i]) - 1 - len(rest) for i, rest in zip(series, others, strict=True)]
        ]
        for kind, gain in enumerate(np.moveaxis(scores.gains[..., 0], 2, 0)):
            rivals.append(
                _mass(scan, series, scores.explained + gain, [(*rest, Candidate(0, kind)) for rest in others])
            )
        changed = np.max(rivals, axis=0)
        needed = np.maximum(changed, without + CLEAR + log_places + np.log(SHORTEST_STRETCH - 1))
        # An edge explains about half of what its excursion does, so a weak change needs no trial.
        for row in np.flatnonzero(changed - without > log_places / 2):
            if tried := list(_from_edge(scan, series[row], edge[row], others[row])):
                masses = _excursion_masses(scan, series[row], others[row], tried)
                first, after = scan.edges[list(tried[masses.argmax()])]
                brief[series[row]] |= (model.rows.u >= first) & (model.rows.u < after) & (masses.max() > needed[row])
    return brief


def _excursion_masses(scan: Scan, series: int, others: Candidates, tried: list[tuple[int, int]]) -> Floats:
    """Each is a step at either end, and the two sum to zero."""
    copies = np.full(len(tried), series)
    scores = scan.beside(copies, [(*(Candidate(end, STEP) for end in ends), *others) for ends in tried])
    inverse = np.linalg.inv(scores.gram)[..., :2, :].sum(axis=-2)
    net = np.vecdot(inverse, scores.cross) ** 2 / inverse[..., :2].sum(axis=-1)
    return _mass(scan, copies, scores.explained - net, [(*others, Candidate(0, STEP))])


def _from_edge(scan: Scan, series: int, edge: int, others: Candidates) -> Iterator[tuple[int, int]]:
    """The first place and the one after the last, of each excursion that leaves two places to its neighbours."""
    seen, levels = np.flatnonzero(scan.seen[series]), scan.posterior.model.rows.levels
    own, *taken = np.searchsorted(seen, [edge, 0, len(scan.edges), *(change.place for change in others)])
    for other in range(max(own + 1 - SHORTEST_STRETCH, 0), min(own + SHORTEST_STRETCH, len(seen))):
        first, after = sorted(seen[[own, other]].tolist())
        binned = np.ptp(np.searchsorted(levels, scan.edges[[first, after]])) - (after - first)
        if 0 < abs(other - own) < SHORTEST_STRETCH - binned and np.abs(np.subtract(taken, other)).min() > 1:
            yield first, after


def _mass(scan: Scan, series: Ints, explained: Floats, sets: Sequence[Candidates]) -> Floats:
    columns = np.array([[len(columns_of(changes))] for changes in sets])
    return log_sum(masses_of(scan.marginal.series(series), explained, columns))
