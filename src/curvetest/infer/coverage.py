"""The phases at which the data fix a cycle, and those at which they only bound it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from curvetest.arrays import Bools, Floats
from curvetest.infer.profiles import Profile
from curvetest.model.families import LONGEST_STEP
from curvetest.model.terms import Harmonics
from curvetest.solve.grid import Grid

UNSEEN = 3.0  # times its typical variance, from which the cycle at a phase counts as unknown
VAGUE = 1.0  # the variance of a log rate or log odds, beyond which its linearisation says nothing
# The chance of no event in a stretch of phases, below which the cycle is taken to stop them. Less is asked where the
# fit has nothing else to offer.
BY_CHANCE, BY_CHANCE_IF_VAGUE = 1e-3, 0.1
MORE_EVENTS = 2.7  # times the root of one more than were seen: about the upper end of a 95% interval for their mean


@dataclass(frozen=True)
class Coverage:
    """Arrays are (series, phases). An event is also a failure among successes, or a measured value among limits."""

    profile: Profile
    grid: Grid

    @cached_property
    def known(self) -> Bools:
        """Not the nights of an office, nor the weeks between quarters if the shape is sharp, nor empty hours."""
        return np.asarray(self._fixed & (self.empty == 0))

    @property
    def bounded(self) -> Bools:
        """The series with phases at which its rows do not fix the cycle."""
        return np.asarray(((self._own > 0) & ~self.known).any(axis=1))

    @cached_property
    def empty(self) -> Floats:
        """-1 where the rows show only that the cycle is low, as hours without events do, and +1 that it is high."""
        profile, empty = self.profile, np.zeros(self._fixed.shape)
        for side, (bounds, chance) in self._bounds.items():
            only = profile.binned(profile.posterior.weights.present - bounds) @ self._near == 0
            by_chance = np.exp(profile.binned(bounds * np.log(chance + 1e-300)) @ self._near)
            # A few events hold a linearised fit so loosely that it may end far from where their likelihood allows.
            astray = profile.binned((-side * self._moved - LONGEST_STEP) * bounds) @ self._near > 0
            own = (only | astray) & (by_chance < np.where(self._fixed, BY_CHANCE, BY_CHANCE_IF_VAGUE))
            empty += side * own * (own & (self._own > 0)).any(axis=1, keepdims=True)
        return np.asarray(empty * (self._fixed & (empty == 0)).any(axis=1, keepdims=True))

    def bound(self, side: int) -> tuple[Floats, Floats]:
        """The height above the cycle's average at which the empty phases would hold one more event, and its error."""
        profile, posterior = self.profile, self.profile.posterior
        rows, weight = (profile.at_rows(self.empty) == side) * self._open, posterior.cells.row_weight
        more = 1 + np.vecdot(rows, 1 - self._bounds[side][0])
        value, nearest = (
            posterior.model.family.bounding(posterior.y, rows, side, posterior.working.sd[:, 0], events)
            for events in (more, more + MORE_EVENTS * np.sqrt(more))
        )
        return value - np.vecdot(posterior.predictor, weight) / weight.sum(axis=1), np.abs(value - nearest) / 2

    def filled(self, cycle: Floats) -> Floats:
        """Heights above the cycle's average, with their bounds at the empty phases."""
        for side in np.unique(self.empty[self.empty != 0]).tolist():
            cycle = np.where(self.empty == side, self.bound(side)[0][:, None], cycle)
        return cycle

    @cached_property
    def _moved(self) -> Floats:
        """How far the posterior mean lies from where the rows were linearised."""
        posterior = self.profile.posterior
        return posterior.model.values(self.grid.mean()) - posterior.predictor

    @cached_property
    def _near(self) -> Floats:
        """For each phase, those that its harmonics cannot tell from it."""
        count, harmonics = self.profile.count, np.count_nonzero(~self.profile.term.absent.all(axis=0)) / 2
        apart = np.abs((np.arange(count) - np.arange(count)[:, None] + count / 2) % count - count / 2)
        return np.asarray(apart <= max(int(count / (4 * harmonics)) - 1, 0), float)

    @cached_property
    def _bounds(self) -> dict[int, tuple[Floats, Floats]]:
        """By side: the rows that lie on it, and their chance of that at their phase of any faster cycle."""
        posterior, found = self.profile.posterior, {}
        sides, present = posterior.model.family.sides(posterior.y), posterior.weights.present
        for side in () if sides is None else (-1, 1):
            if not (bounds := (sides == side) * present).any():
                continue
            overall = (bounds.sum(axis=1) / present.sum(axis=1))[:, None] + 0 * bounds
            chances = [overall]
            for term in posterior.model.terms:
                if isinstance(term, Harmonics) and (faster := term.frequency > self.profile.term.frequency).any():
                    other = Profile(posterior, term.name)
                    chances.append(other.at_rows(other.binned(bounds) / np.maximum(other.rows, 1)) * faster[:, None])
            found[side] = bounds, np.max(chances, axis=0)
        return found

    @cached_property
    def _open(self) -> Floats:
        """How far each row counts. The nights, which a day leaves empty, say nothing of the week."""
        weight = self.profile.posterior.weights.present
        for _, chance in self._bounds.values():
            weight = weight * (1 - chance) / (1 - chance.min(axis=1, keepdims=True) + 1e-300)
        return weight

    @cached_property
    def _own(self) -> Floats:
        """The rows that count, in each bin."""
        return np.rint(self.profile.binned(self._open)) if self._bounds else self.profile.rows

    @cached_property
    def _fixed(self) -> Bools:
        profile, whole = self.profile, (self._own @ self._near).all(axis=1, keepdims=True)
        if whole.all() and not self._bounds:
            return np.ones((len(profile.posterior), profile.count), dtype=bool)
        columns = profile.columns - profile.average
        variance = np.vecdot(columns @ self.grid.joint().covariance, columns)
        measured = (self._own > 0) | whole
        for bounds, _ in self._bounds.values():  # a single event fixes a rate, if only roughly
            events = profile.binned(profile.posterior.weights.present - bounds)
            measured = measured & ((variance < VAGUE) | (events > 0) | ~bounds.any(axis=1, keepdims=True))
        return np.asarray(measured | (variance < UNSEEN * np.vecdot(variance, profile.shares)[:, None]))
