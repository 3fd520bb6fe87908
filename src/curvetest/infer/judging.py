"""One change beside the others of its set: its evidence, date and size."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np

from curvetest.arrays import Bools, Floats, Ints
from curvetest.infer.dating import RowDates
from curvetest.infer.modes import TESTED_SIZE, Evidence, Modes, log_masses
from curvetest.infer.score import evidence
from curvetest.infer.selection import KIND_PRIOR, open_places
from curvetest.infer.steps import BOTH, Candidates, Scan, Scores, columns_of
from curvetest.model.noise import NoiseGrid
from curvetest.model.steps import BEND, PHASED, STEP
from curvetest.model.terms import EFFECT_SIZES
from curvetest.solve.grid import NEGLIGIBLE
from curvetest.solve.marginal import Marginal
from curvetest.solve.student import Mixture, log_sum, normalised

# Somewhere in slow noise there is a change beside which it looks fast. So in a search the noise is weighed with these
# odds against a change, and not as if there were one.
SEARCH_DOUBT = 0.5
# Markov's inequality makes one over a Bayes factor a p-value. For one change the true tail is about a twentieth of
# that, so for several, and against one noise model, it is taken as this share.
MARKOV_SHARE = 0.1
IMPOSSIBLE = -1e12  # a log mass


@dataclass(frozen=True)
class Judged:
    """One change, beside the others. `at`, `step` and `slope` are each a value, low and high.

    `share` is the posterior probability of this very place and kind.
    """

    kind: int
    pvalue: float
    log_bayes_factor: float
    share: float
    at: Floats
    step: Floats
    slope: Floats


@dataclass(frozen=True)
class Trial:
    """A scan for tests, with the `kurtosis` of the innovations and the `most_dof` of the variance: (series, 1).

    At a given place, the variance is taken as `inflation` times what each noise model has left.
    """

    scan: Scan
    kurtosis: Floats
    most_dof: Floats
    inflation: Floats

    def against_walks(self, pvalue: Floats, log_bayes_factor: Floats) -> Floats:
        """Beside its best change a random walk looks stationary. So a lone change must also fit better than a walk
        does, whatever a walk's prior, or else stand out in one."""
        odds = log_bayes_factor - best_of_kind("wandering", self.scan.posterior.noise, self.scan.marginal)
        tails = np.exp(np.minimum(np.log(MARKOV_SHARE) - odds, 0))
        if (series := np.flatnonzero(tails > pvalue)).size:
            within = self.of_one_more(series, [()] * len(series), kind="wandering").evidence.pvalue
            tails[series] = np.minimum(tails[series], within)
        return np.asarray(np.maximum(pvalue, tails))

    def of_one_more(
        self, series: Ints, sets: Sequence[Candidates], given: Ints | None = None, kind: str | None = None
    ) -> "OneMore":
        """Beside each series' set: anywhere, or at its `given` place. The noise may be held to one `kind`."""
        scores, marginal = self.scan.beside(series, sets), self.scan.marginal.series(series)
        if kind is not None:
            own = self.scan.posterior.noise.of_kind(kind)[marginal.noise]
            marginal = replace(marginal, constant=np.where(own, marginal.constant, IMPOSSIBLE))
        spent = np.array([[len(columns_of(changes))] for changes in sets])
        squares = np.maximum(marginal.squares - scores.explained, 0)
        marginal = replace(marginal, squares=squares, optional_dof=marginal.optional_dof + spent)
        if given is None:
            allowed = open_places(self.scan, series, sets)
        else:
            scores, allowed = scores.at(given[:, None]), np.ones((len(series), 1), dtype=bool)
        marginal, scores = _likely_noise(marginal, scores, allowed)
        if (inflation := self.inflation[series]).max() > 1:
            left = OneMore(marginal, scores, allowed, self.most_dof).variance[:, :, BOTH, 0]
            marginal = replace(marginal, floor=np.where(inflation > 1, inflation * left, marginal.floor))
        # As in `score_test`, heavy tails cost the more degrees of freedom, the fewer cells make the statistic.
        concentration = np.minimum(scores.fleeting / scores.precision[:, :, :BOTH], 1)
        dof = 4 + 6 / (self.kurtosis[series, ..., None, None] * concentration + 1e-12)
        return OneMore(marginal, scores, allowed, np.minimum(dof, self.most_dof[series, ..., None, None]))


@dataclass(frozen=True)
class OneMore:
    """One more change, at any of the `allowed` places. Each place and kind is a shape of the score test."""

    marginal: Marginal
    scores: Scores
    allowed: Bools
    most_dof: Floats

    @cached_property
    def modes(self) -> list[Modes]:
        """By kind."""
        score, sizes = self.scores.standardised, np.full(self.allowed.shape[1], TESTED_SIZE)
        parts = [*((kind, [kind], [kind]) for kind in range(BOTH)), (BOTH, [STEP, BOTH + BEND], [STEP, BEND])]
        return [
            Modes(
                score[:, :, own].mT,
                np.full((1, 1, 1, len(own)), 1 / len(own)),
                KIND_PRIOR[kind] * self.allowed + 1e-300,
                sizes,
                most_dof=self.most_dof[:, :, limits].min(axis=2),
            )
            for kind, own, limits in parts
        ]

    @cached_property
    def evidence(self) -> Evidence:
        return evidence(self.marginal, self.modes, doubt=SEARCH_DOUBT * (self.allowed.shape[1] > 1))

    def alike(self, places: Ints) -> Bools:
        """Where a change would go the same way as at each series' own place, (series, hypotheses, places)."""
        scores = self.scores.standardised[:, :, :2]
        return np.asarray((scores * np.take_along_axis(scores, places[:, None, None, None], 3)).sum(axis=2) >= 0)

    def weights(self, window: Bools) -> Floats:
        """The posterior of (series, hypotheses, kinds, places), given a sizeable change in the `window`."""
        large = np.array([*EFFECT_SIZES]) > TESTED_SIZE
        masses = np.stack([log_sum(log_masses(self.marginal, own)[..., large]) for own in self.modes], axis=2)
        masses = np.where(window[:, :, None], masses + np.log(KIND_PRIOR)[:, None], -np.inf)
        return normalised(masses.reshape(len(masses), -1)).reshape(masses.shape)

    @cached_property
    def variance(self) -> Floats:
        """Of the noise, beside each kind at each place."""
        left = (self.marginal.squares[..., None, None] - self.scores.gains) / self.dof[..., None]
        return np.asarray(np.maximum(left, self.marginal.floor[..., None, None]))

    @property
    def dof(self) -> Floats:
        return np.asarray(np.maximum((self.marginal.dof - self.marginal.optional_dof)[..., None] - [1, 1, 1, 2], 1))

    def size(self, part: int, weights: Floats) -> Mixture:
        """Of the STEP or the BEND, of whatever kind. The noise models merge into one component."""
        alone = [STEP, PHASED] if part == STEP else [BEND]
        kinds, own = [*alone, BOTH], [*alone, BOTH + part]
        weight, precision = weights[:, :, kinds], self.scores.precision[:, :, own]
        total = weight.sum(axis=1)
        weight, centres = weight / total[:, None], self.scores.standardised[:, :, own] / np.sqrt(precision)
        centre = (weight * centres).sum(axis=1)
        variance = (weight * (self.variance[:, :, kinds] / precision + (centres - centre[:, None]) ** 2)).sum(axis=1)
        dof = 1 / (weight / np.minimum(self.dof[:, :, kinds, None], self.most_dof[:, :, [part]])).sum(axis=1)
        parts = (total / total.sum(axis=(1, 2), keepdims=True), centre, np.sqrt(variance), dof)
        return Mixture(*(values.reshape(len(weights), -1) for values in parts))


def _likely_noise(marginal: Marginal, scores: Scores, allowed: Bools) -> tuple[Marginal, Scores]:
    """Each series' own hypotheses that matter with or without one more change. Padding has no mass."""
    most = (scores.gains[:, :, BOTH] * allowed[:, None]).max(axis=2)
    masses = marginal.weigh(np.stack([0 * most, most], axis=2))[1]
    behind = (masses.max(axis=1, keepdims=True) - masses).min(axis=2)
    likely = behind < -np.log(NEGLIGIBLE)
    order = np.argsort(~likely, axis=1, kind="stable")[:, : likely.sum(axis=1).max()]

    def own(values: Floats) -> Floats:
        return np.broadcast_to(values, likely.shape + values.shape[2:])[np.arange(len(order))[:, None], order]

    parts: dict[str, Any] = {name: own(getattr(marginal, name)) for name in ("squares", "dof", "floor", "optional_dof")}
    marginal = replace(marginal, **parts, constant=own(np.where(likely, marginal.constant, IMPOSSIBLE)))
    return marginal, Scores(*(own(getattr(scores, part.name)) for part in fields(scores)))


def best_of_kind(kind: str, noise: NoiseGrid, marginal: Marginal) -> Floats:
    """The log Bayes factor of the likeliest noise model of this kind against all the models together, (series,)."""
    mass, prior = marginal.weigh(np.zeros(marginal.dof.shape))[1], noise.log_prior
    factors = mass - log_sum(mass)[:, None] - (prior - log_sum(prior)[:, None])[:, marginal.noise]
    return np.asarray(factors.max(axis=1, where=noise.of_kind(kind)[marginal.noise], initial=-np.inf))


def judge_each(trial: Trial, series: Ints, sets: Sequence[Candidates], given: bool, alpha: float) -> list[list[Judged]]:
    """Each change beside the others of its set. One that was sought may lie anywhere between its neighbours."""
    judged: list[list[Judged]] = [[] for _ in sets]
    edges = trial.scan.edges
    row_dates = [RowDates(trial.scan.posterior, *pair) for pair in zip(series.tolist(), sets, strict=True)]
    for turn in range(max(map(len, sets))):
        members = [index for index, changes in enumerate(sets) if len(changes) > turn]
        others = [sets[index][:turn] + sets[index][turn + 1 :] for index in members]
        bounds = np.array([[-1, *(own.place for own in sets[index]), len(edges)][turn : turn + 3] for index in members])
        more = trial.of_one_more(series[members], others, bounds[:, 1] if given else None)
        window = more.allowed[:, None]
        if not given:
            places = np.arange(len(edges))
            window = window & ((places > bounds[:, :1]) & (places < bounds[:, 2:]))[:, None] & more.alike(bounds[:, 1])
        weights = more.weights(window)
        step, slope = (more.size(part, weights).interval(alpha) for part in (STEP, BEND))
        kinds, reached = weights.sum(axis=(1, 3)).argmax(axis=1), weights.sum(axis=(1, 2)).cumsum(axis=1)
        variances = (weights * more.variance).sum(axis=(1, 2, 3))
        for row, index in enumerate(members):
            change = sets[index][turn]
            kind, at = int(kinds[row]), edges[[change.place] * 3]
            if not given:
                low, high = np.searchsorted(reached[row], [alpha / 2, 1 - alpha / 2]).tolist()
                ends = min(low, change.place), max(high, change.place)
                kind, at = change.kind, edges[[change.place, *ends]]
                if trial.scan.posterior.model.rows.binned:
                    at = row_dates[index].interval(change, *ends, variances[row], alpha)
            found, share = more.evidence, weights[row, :, kind, 0 if given else change.place].sum()
            pvalue, log_bayes_factor = found.pvalue[row], found.log_bayes_factor[row]
            judged[index].append(Judged(kind, pvalue, log_bayes_factor, share, at, step[row], slope[row]))
    return judged
