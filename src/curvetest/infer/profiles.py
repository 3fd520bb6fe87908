"""A fitted cycle as a function of its phase, apart from the other cycles of its model.

A week that is seen on workdays alone can mimic a day, so the fit fixes only their sum. The shorter cycle therefore gets
the mean of the longer over its turns that were seen. Over all the turns, that mean is nothing.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from curvetest.arrays import Bools, Floats, Ints
from curvetest.model.basis import differentiated, waves
from curvetest.model.terms import MOST_HARMONICS, Harmonics
from curvetest.solve.posterior import Posterior

PHASES = 64
FINE_PHASES = PHASES * MOST_HARMONICS
BRIDGED = FINE_PHASES // (2 * MOST_HARMONICS)  # a gap among them that a cycle spans: half of its finest wave


def cycles_average(posterior: Posterior) -> Floats:
    """The weights of all its cycles' mean over the rows, (series or 1, 1, p), which belongs with the level."""
    names = [term.name for term in posterior.model.terms if isinstance(term, Harmonics)]
    return sum((Profile(posterior, name).average for name in names), np.zeros((1, 1, posterior.model.size)))


@dataclass(frozen=True)
class Profile:
    posterior: Posterior
    name: str

    @cached_property
    def term(self) -> Harmonics:
        term = self.posterior.model[self.name]
        assert isinstance(term, Harmonics)
        return term

    @property
    def count(self) -> int:
        """Of the even bins of phase that resolve its harmonics."""
        return PHASES * max(self.term.size // 2 // MOST_HARMONICS, 1)

    @cached_property
    def rows(self) -> Floats:
        """Their number in each bin, (series or 1, bins)."""
        return self.binned(self.posterior.weights.present)

    @property
    def seen(self) -> Bools:
        return self.rows > 0

    @cached_property
    def phases(self) -> Floats:
        """One for each bin: that of its rows, if it has any, since they may fix the cycle at no other."""
        beside = self._phase * self.count - np.rint(self._phase * self.count)
        moved = self.binned(self.posterior.weights.present * beside) / np.maximum(self.rows, 1)
        return (np.arange(self.count) + moved) / self.count

    @cached_property
    def information(self) -> Floats:
        return self.binned(self.posterior.cells.row_weight)

    @property
    def shares(self) -> Floats:
        return np.asarray(self.information / self.information.sum(axis=1, keepdims=True))

    @cached_property
    def columns(self) -> Floats:
        return self.at(self.phases)

    def bins(self, phases: Floats) -> Ints:
        return np.asarray(np.rint(phases % 1 * self.count) % self.count, int)

    def at(self, phases: Floats, order: int = 0) -> Floats:
        """Weights on the model's coefficients for it or a derivative: (series or 1, k) to (series or 1, k, p)."""
        weights = self._whole(phases, order)
        weights = weights + np.zeros((len(self.posterior), 1, 1)) if self._nests else weights
        for longer, shorter, turns, chosen in self._nests:
            if shorter == self.name:
                weights[chosen] += longer._mean(turns, phases, order)[chosen]
            else:
                weights[chosen] -= longer._mean(turns, turns * phases % 1, order)[chosen] * turns**order
        return weights

    @cached_property
    def average(self) -> Floats:
        """The weights of its mean over the rows, (series or 1, 1, p). The level can mimic that."""
        return self.shares[:, None] @ self.columns

    def of(self, coefficients: Floats, phases: Floats, order: int = 0) -> Floats:
        return np.asarray(np.matvec(self.at(phases, order), coefficients))

    def gain(self, coefficients: Floats, phases: Floats) -> Floats:
        """Of the first series at any number of phases, what it has beyond its own term."""
        if not self._nests:
            return np.zeros(len(phases))
        fine = np.linspace(0, 1, FINE_PHASES, endpoint=False)[None]
        gained = np.matvec(self.at(fine) - self._whole(fine, 0), coefficients)
        return np.asarray(np.interp(phases, fine[0], gained[0], period=1))

    @cached_property
    def _phase(self) -> Floats:
        phase = self.term.phase(self.posterior.model.rows.inputs)
        return phase - np.floor(phase)

    def at_rows(self, values: Floats) -> Floats:
        """From (series, bins) to (series, n)."""
        return values[np.arange(len(values))[:, None], self.bins(self._phase)]

    def binned(self, values: Floats, count: int = 0) -> Floats:
        """The sums of the rows' values in its bins, or in so many."""
        count = count or self.count
        places = (self._phase * count + 0.5).astype(int)
        places[places == count] = 0
        places, values = np.broadcast_arrays(places, values)
        places = places + count * np.arange(len(places))[:, None]
        return np.asarray(np.bincount(places.ravel(), values.ravel(), len(places) * count), float).reshape(-1, count)

    def _whole(self, phases: Floats, order: int) -> Floats:
        """As its own term has it."""
        count = self.term.size // 2
        columns = differentiated(waves(phases, count), np.arange(1.0, count + 1), order)
        return self.posterior.functional(self.name, columns * ~self.term.absent[:, None])

    def _mean(self, turns: int, phases: Floats, order: int) -> Floats:
        """At these phases of a cycle that `turns` so often in this one, over the turns with rows as near as any."""
        own = (phases + np.arange(turns)[:, None, None]) / turns
        series = np.arange(len(self._from_rows))[:, None]
        distance = self._from_rows[series, np.rint(own * FINE_PHASES).astype(int) % FINE_PHASES]
        seen = distance <= distance.min(axis=0) + 2  # each may be rounded either way
        shares = seen / seen.sum(axis=0) - 1 / turns
        total = sum(share[..., None] * self._whole(at, order) for share, at in zip(shares, own, strict=True))
        return np.asarray(total / turns**order + np.zeros((len(self.posterior), 1, 1)))

    @cached_property
    def _from_rows(self) -> Ints:
        """How many steps each of the fine phases lies inside a gap that is not bridged, (series or 1, phases)."""
        places, seen = (
            np.arange(3 * FINE_PHASES),
            np.tile(self.binned(self.posterior.weights.present, FINE_PHASES) > 0, 3),
        )
        before = places - np.maximum.accumulate(np.where(seen, places, 0), axis=1)
        after = (places - np.maximum.accumulate(np.where(seen[:, ::-1], places, 0), axis=1))[:, ::-1]
        return np.asarray(np.minimum(before, after) * (before + after > BRIDGED))[:, FINE_PHASES:-FINE_PHASES]

    @cached_property
    def _nests(self) -> list[tuple["Profile", str, int, Ints]]:
        """Those that this cycle is part of: a longer cycle with unseen phases, the name of the shortest that turns a
        whole number of times in it, that number, and the series in which this is so."""
        terms = [term for term in self.posterior.model.terms if isinstance(term, Harmonics)]
        steady = [term for term in terms if not term.wander.size]
        nests: list[tuple[Profile, str, int, Ints]] = []
        frequency = np.array([np.broadcast_to(term.frequency, len(self.posterior)) for term in steady])
        for term, base in zip(steady, frequency, strict=True):
            turns = np.rint(frequency / base)
            nested = (turns > 1) & (turns <= MOST_HARMONICS) & (np.abs(frequency - turns * base) < 0.5)
            if not nested.any():
                continue
            longer, shorter = Profile(self.posterior, term.name), (turns * nested).argmax(axis=0)
            nested &= (np.arange(len(steady))[:, None] == shorter) & longer._from_rows.any(axis=1)
            for other, own in zip(steady, (turns * nested).astype(int), strict=True):
                if self.name in (term.name, other.name):
                    nests += [(longer, other.name, k, np.flatnonzero(own == k)) for k in set(own.tolist()) - {0}]
        return nests
