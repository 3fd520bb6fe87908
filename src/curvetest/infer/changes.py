"""The evidence for changes in a series, and their dates and sizes. Positions are shares of the span."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np

from curvetest.arrays import CACHED_VALUES, Bools, Floats, Ints, equal_rows, pieces
from curvetest.infer.compression import compressed
from curvetest.infer.controls import Controls
from curvetest.infer.cycle import WORTH_CHECKING
from curvetest.infer.dating import RowDates
from curvetest.infer.excursions import excursions
from curvetest.infer.likelihoods import Likelihoods
from curvetest.infer.modes import TESTED_SIZE, Evidence, Modes, log_masses
from curvetest.infer.score import evidence
from curvetest.infer.selection import KIND_PRIOR, MOST_CHANGES, bayes_factors, improve, open_places, select
from curvetest.infer.steps import BOTH, Candidate, Candidates, Scan, Scores, columns_of, step_term
from curvetest.infer.tails import SMALLEST_PVALUE, combined
from curvetest.model.families import NEARLY_EMPTY
from curvetest.model.noise import NoiseGrid
from curvetest.model.steps import BEND, PHASED, STEP, CutRows, Step
from curvetest.model.terms import EFFECT_SIZES, Flat
from curvetest.solve.cholesky import least_squares
from curvetest.solve.grid import NEGLIGIBLE
from curvetest.solve.loop import as_independent, fit
from curvetest.solve.marginal import RIDGE, Marginal
from curvetest.solve.posterior import Posterior, excess_kurtosis
from curvetest.solve.sandwich import Sandwich
from curvetest.solve.student import Mixture, log_sum, normalised

# Somewhere in slow noise there is a change beside which it looks fast. So in a search the noise is weighed with these
# odds against a change, and not as if there were one.
SEARCH_DOUBT = 0.5
# Markov's inequality makes one over a Bayes factor a p-value. For one change the true tail is about a twentieth of
# that, so for several, and against one noise model, it is taken as this share.
MARKOV_SHARE = 0.1
LEVEL_ODDS = 2.0  # the log odds against a slope, as for even odds on one of a few standard errors
IMPOSSIBLE = -1e12  # a log mass
MOST_ROUNDS = 3  # of fitting the weights and moving the changes in turn
CREDIBLE = 0.05  # the p-value that each of several changes needs beside the others, once its search is paid for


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
class Found:
    """One series' evidence for any change, and its changes in order: at least the best candidate.

    It is the series `index` of `fitted`, whose weights were learnt beside the changes.
    """

    pvalue: float
    changes: tuple[Judged, ...]
    fitted: Posterior
    index: int

    @property
    def strongest(self) -> Judged:
        return max(self.changes, key=lambda change: change.log_bayes_factor)

    @cached_property
    def posterior(self) -> Posterior:
        """With these changes as the term "change"."""
        own, edges = self.fitted.series(np.array([self.index])), np.array([change.at[0] for change in self.changes])
        place, kind = np.transpose(
            columns_of(tuple(Candidate(*pair) for pair in enumerate(own.kind for own in self.changes)))
        )
        model = (
            _cut_at(own, edges).model.without("change").plus(Step.of(own.model.rows, edges[None, place], kind[None]))
        )
        return own.under(model) if model.family.linear else fit(model, own.given, own.weights)

    @property
    def may_be_gradual(self) -> bool:
        """Whether one of the smooth curves in the noise fits better than a lone change does."""
        null = self.posterior.under(self.posterior.model.without("change"))
        factor = _best_of_kind("curve", null.noise, null.grid.marginal)[0]
        return len(self.changes) == 1 and bool(factor > self.strongest.log_bayes_factor)


@dataclass(frozen=True)
class Doubts:
    """What the design says of a change's variance beside the noise model: its `most_dof`, and any `controls`."""

    most_dof: float = np.inf
    controls: Controls | None = None

    def about(self, fitted: Posterior) -> tuple[tuple[Floats, Floats] | None, Floats]:
        """`Scan.variances`, from the subjects' scatter or else the controls', and the most dof, (series, 1)."""
        ratio: Floats
        dof, grid = np.full((len(fitted), 1), self.most_dof), fitted.grid
        if (sandwich := Sandwich.of(fitted)) is not None:
            functional = fitted.functional("change", np.eye(fitted.model["change"].size))
            robust = sandwich.about(grid).mapped(functional)
            ratio = (robust.scale / grid.joint().mapped(functional).scale) ** 2
            dof = np.minimum(dof, robust.dof[:, None])
        elif self.controls is None or (ratio := self.controls.placebo_ratio(fitted)).max() <= 1:
            return None, dof
        else:  # only the part beyond the model's is an estimate (Satterthwaite)
            dof = np.minimum(dof, (len(self.controls.apart) - 1) / (1 - 1 / ratio.max()) ** 2)
        modelled = (grid.weight * grid.variance).sum(axis=(1, 2, 3))[:, None]
        return (ratio.max(axis=1, keepdims=True) * modelled, modelled), dof


@dataclass(frozen=True)
class _Trial:
    """A scan for tests, with the `kurtosis` of the innovations and the `most_dof` of the variance: (series, 1)."""

    scan: Scan
    kurtosis: Floats
    most_dof: Floats

    def against_walks(self, pvalue: Floats, log_bayes_factor: Floats) -> Floats:
        """Beside its best change a random walk looks stationary. So a lone change must also fit better than a walk
        does, whatever a walk's prior, or else stand out in one."""
        odds = log_bayes_factor - _best_of_kind("wandering", self.scan.posterior.noise, self.scan.marginal)
        tails = np.exp(np.minimum(np.log(MARKOV_SHARE) - odds, 0))
        if (series := np.flatnonzero(tails > pvalue)).size:
            within = self.of_one_more(series, [()] * len(series), kind="wandering").evidence.pvalue
            tails[series] = np.minimum(tails[series], within)
        return np.asarray(np.maximum(pvalue, tails))

    def of_one_more(
        self, series: Ints, sets: Sequence[Candidates], given: Ints | None = None, kind: str | None = None
    ) -> "_OneMore":
        """Beside each series' set: anywhere, or at its `given` place. The noise may be held to one `kind`."""
        scores, marginal = self.scan.beside(series, sets), self.scan.marginal.series(series)
        if kind is not None:
            own = _of_kind(kind, self.scan.posterior.noise, marginal)
            marginal = replace(marginal, constant=np.where(own, marginal.constant, IMPOSSIBLE))
        spent = np.array([[len(columns_of(changes))] for changes in sets])
        squares = np.maximum(marginal.squares - scores.explained, 0)
        marginal = replace(marginal, squares=squares, optional_dof=marginal.optional_dof + spent)
        if given is None:
            allowed = open_places(self.scan, series, sets)
        else:
            scores, allowed = scores.at(given[:, None]), np.ones((len(series), 1), dtype=bool)
        marginal, scores = _likely_noise(marginal, scores, allowed)
        # As in `score_test`, heavy tails cost the more degrees of freedom, the fewer cells make the statistic.
        concentration = np.minimum(scores.fleeting / scores.precision[:, :, :BOTH], 1)
        dof = 4 + 6 / (self.kurtosis[series, ..., None, None] * concentration + 1e-12)
        return _OneMore(marginal, scores, allowed, np.minimum(dof, self.most_dof[series, ..., None, None]))


@dataclass(frozen=True)
class _OneMore:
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


def find_changes(null: Posterior, given: Floats | None, alpha: float, doubts: Doubts | None = None) -> list[Found]:
    """In each series of a fit without changes: from the `given` positions on, or else wherever they are."""
    found: list[Found] = []
    null, inquiry = _cut_at(null, given), _Inquiry(given is not None, alpha, doubts or Doubts())
    at_once = 4 * CACHED_VALUES // (len(null.model.rows.cells) * len(null.model.noise))
    for chunk in pieces(np.arange(len(null)), at_once):
        found += inquiry.beside_excursions(null.series(chunk), given, MOST_ROUNDS)
    return found


def likelihoods(posterior: Posterior, given: Floats | None) -> Likelihoods:
    """Of one change of each kind, summed over its places, for a screen to learn from."""
    posterior = _cut_at(posterior, given).with_all_noise()
    scan, everyone, none = Scan(posterior), np.arange(len(posterior)), [()] * len(posterior)
    scores, allowed = scan.beside(everyone, none), open_places(scan, everyone, none)
    if given is not None:
        scores, allowed = scores.at(_places(scan, given)), np.ones((len(posterior), len(given)), dtype=bool)
    more = _OneMore(scan.marginal, scores, allowed, np.full((1, 1, BOTH, 1), np.inf))
    # The variance is taken beside the first shape, so that is the likeliest step.
    likeliest = more.weights(more.allowed[:, None])[:, :, STEP].sum(axis=1).argmax(axis=1)
    first = replace(more.modes[STEP], score=more.modes[STEP].score[everyone, :, likeliest, None], size=np.ones(1))
    table = Likelihoods.of_modes(posterior, more.marginal, [replace(first, prior=np.full((1, 1), 1e-300)), *more.modes])
    effect = table.effect[:, :, 1:] + np.log(table.shapes[1:])[:, None]
    effect = log_sum(effect.reshape(*effect.shape[:2], len(KIND_PRIOR), -1, effect.shape[-1]).mT)
    return replace(table, effect=effect - np.log(KIND_PRIOR)[:, None], shapes=KIND_PRIOR)


def _cut_at(posterior: Posterior, dates: Floats | None) -> Posterior:
    rows = posterior.model.rows
    if dates is None or not rows.binned:
        return posterior
    cuts = rows.levels[np.searchsorted(rows.levels, dates)]
    return posterior.under(replace(posterior.model, rows=CutRows.of(rows, cuts)))


def _places(scan: Scan, given: Floats) -> Ints:
    """Each series' first place from each date on, (series, dates)."""
    return np.asarray((scan.seen[:, None] & (scan.edges >= given[:, None])).argmax(axis=2))


@dataclass(frozen=True)
class _Inquiry:
    """What is asked of every series: about dates that were `given`, or about any."""

    given: bool
    alpha: float
    doubts: Doubts

    def beside_excursions(self, null: Posterior, dates: Floats | None, rounds: int) -> list[Found]:
        """Where a change fits better as the edge of a brief excursion, those rows are set aside and all is redone."""
        scan = Scan(compressed(null.bounded(), level=False))
        if dates is None:
            choices = select(scan)
            sets, likely = [own.changes for own in choices], np.array([own.mass > 0 for own in choices])
        else:
            sets = [tuple(Candidate(place, BOTH) for place in own) for own in _places(scan, dates).tolist()]
            likely = np.zeros(len(sets), dtype=bool)
        brief = excursions(scan, sets) & bool(rounds)
        found: dict[int, Found] = {}
        if (plain := np.flatnonzero(~brief.any(axis=1))).size:
            starts = [sets[series] for series in plain]
            own = self.of(null.series(plain), starts, likely[plain].tolist(), 1 if self.given else MOST_ROUNDS)
            found.update(zip(plain.tolist(), own, strict=True))
        if (again := np.flatnonzero(brief.any(axis=1))).size:
            part = null.series(again)
            part = fit(part.model, part.given, aside=part.weights.aside | brief[again])
            found.update(zip(again.tolist(), self.beside_excursions(part, dates, rounds - 1), strict=True))
        return [found[series] for series in range(len(null))]

    def of(self, null: Posterior, starts: list[Candidates], likely: list[bool], rounds: int) -> list[Found]:
        """The rows' weights are learnt beside each start, so that a change is no outlier and no spread.

        Where the changes then move, that is done again. In a long record, each `likely` one is made to begin a cell.
        """
        found: dict[int, Found] = {}
        cut = np.array(likely) & null.model.rows.binned
        for members in equal_rows(np.where(cut, -np.arange(len(cut)), [len(columns_of(own)) for own in starts])):
            part, begun = null.series(members), [starts[series] for series in members]
            if cut[members[0]]:
                part = _cut_at(part, dates := RowDates(part, 0, begun[0]).likeliest())
                places = np.searchsorted(part.model.rows.edges, dates).tolist()
                begun = [tuple(Candidate(place, kind) for place, (_, kind) in zip(places, begun[0], strict=True))]
            fitted = fit(part.model.plus(step_term(part.model.rows, begun)), part.given, aside=part.weights.aside)
            sets, judged = self._judge(part, fitted, begun)
            own = dict(enumerate(judged))
            again = [i for i in own if rounds > 1 and sets[i] != begun[i] and own[i].pvalue < WORTH_CHECKING]
            if again:
                redone = self.of(
                    part.series(np.array(again)), [sets[i] for i in again], [True] * len(again), rounds - 1
                )
                own.update(zip(again, redone, strict=True))
            found.update(zip(members.tolist(), own.values(), strict=True))
        return [found[series] for series in range(len(null))]

    def _judge(
        self, null: Posterior, fitted: Posterior, sets: list[Candidates]
    ) -> tuple[list[Candidates], list[Found]]:
        variances, dof = self.doubts.about(fitted)
        trial = _Trial(Scan(compressed(_short_of_empty(fitted, null), level=False), variances), _kurtosis(fitted), dof)
        sets, judged = self._pruned(trial, sets)
        if not self.given:
            sets, judged = self._simplest(trial, sets, judged)
        several = np.array([len(changes) > 1 for changes in sets])
        places = np.array([changes[0].place for changes in sets])

        def of_one(posterior: Posterior, chosen: Bools) -> Floats:
            tails, series = np.zeros(len(null)), np.flatnonzero(chosen & ~(several & self.given))
            if len(series):
                own = replace(trial, scan=Scan(posterior, variances))
                more = own.of_one_more(series, [()] * len(series), places[series] if self.given else None)
                tails[series] = more.evidence.pvalue
            return tails

        pvalue = np.where(several, of_one(trial.scan.posterior, several), [own[0].pvalue for own in judged])
        # A spread that is learnt beside a change is small where that happens to fit, and a few huge counts bend a fit
        # to themselves. So the change must also show under the weights, and in the score, of the fit without it.
        worth = pvalue < WORTH_CHECKING
        pvalue = np.maximum(pvalue, of_one(null.bounded(), worth & (fitted.weights.spread != 1).any(axis=1)))
        if not null.model.family.linear and worth.any():
            plain = as_independent(null.model) if null.model.rows.subject is None else null.model
            pvalue = np.maximum(pvalue, of_one(null.bounded().under(plain), worth))
        if not self.given and null.noise.empirical is None:  # a screen learns how common walks are
            lone = np.where(several | ~worth, np.inf, [own[0].log_bayes_factor for own in judged])
            pvalue = trial.against_walks(pvalue, lone)
        for series in np.flatnonzero(several):
            tails = np.array([change.pvalue for change in judged[series]])
            if self.given:
                pvalue[series] = combined(tails, np.ones(len(tails)))
            else:  # the posterior odds of this set and of those like it
                odds = bayes_factors(trial.scan, np.array([series]), [sets[series]])[0]
                odds -= np.log([change.share for change in judged[series]]).sum()
                together = max(MARKOV_SHARE * np.exp(-odds) if odds > 0 else 1, tails.min(), SMALLEST_PVALUE)
                pvalue[series] = min(pvalue[series], together)
        return sets, [
            Found(p, tuple(own) if len(own) > 1 else (replace(own[0], pvalue=p),), fitted, index)
            for index, (p, own) in enumerate(zip(pvalue.tolist(), judged, strict=True))
        ]

    def _simplest(
        self, trial: _Trial, sets: list[Candidates], judged: list[list[Judged]]
    ) -> tuple[list[Candidates], list[list[Judged]]]:
        """A line takes up most of a lone step, and leaves its date to chance. So here there may be no slope."""
        lone = np.flatnonzero([len(own) == 1 and own[0].pvalue < WORTH_CHECKING for own in judged])
        if not lone.size:
            return sets, judged
        posterior = trial.scan.posterior
        terms = tuple(
            replace(own, prior=Flat(LEVEL_ODDS)) if own.name == "slope" else own for own in posterior.model.terms
        )
        scan = replace(trial.scan, posterior=posterior.under(replace(posterior.model, terms=terms)))
        redated = [choice.changes for choice in improve(scan, lone, [sets[index] for index in lone])]
        if moved := {index: own for index, own in zip(lone.tolist(), redated, strict=True) if own != sets[index]}:
            again = _each(trial, np.array([*moved]), [*moved.values()], False, self.alpha)
            sets, judged = [*sets], [*judged]
            for (index, changes), own in zip(moved.items(), again, strict=True):
                sets[index], judged[index] = changes, own
        return sets, judged

    def _pruned(self, trial: _Trial, sets: list[Candidates]) -> tuple[list[Candidates], list[list[Judged]]]:
        """The best sets near these, without the changes that are not credible beside the others."""
        series = np.arange(len(sets))
        if self.given:
            return sets, _each(trial, series, sets, True, self.alpha)
        sets = [choice.changes for choice in improve(trial.scan, series, sets, MOST_CHANGES)]
        judged = _each(trial, series, sets, False, self.alpha)
        while cut := {i: kept for i, own in enumerate(sets) if (kept := _credible(own, judged[i])) != own}:
            series = np.array([*cut])
            redated = [choice.changes for choice in improve(trial.scan, series, [*cut.values()])]
            for index, changes, own in zip(cut, redated, _each(trial, series, redated, False, self.alpha), strict=True):
                sets[index], judged[index] = changes, own
        return sets, judged


def _of_kind(kind: str, noise: NoiseGrid, marginal: Marginal) -> Bools:
    """By hypothesis."""
    return np.asarray(np.array([model.kind == kind for model in noise.models])[marginal.noise])


def _best_of_kind(kind: str, noise: NoiseGrid, marginal: Marginal) -> Floats:
    """The log Bayes factor of the likeliest noise model of this kind against all the models together, (series,)."""
    mass, prior = marginal.weigh(np.zeros(marginal.dof.shape))[1], noise.log_prior
    factors = mass - log_sum(mass)[:, None] - (prior - log_sum(prior)[:, None])[:, marginal.noise]
    return np.asarray(factors.max(axis=1, where=_of_kind(kind, noise, marginal), initial=-np.inf))


def _credible(changes: Candidates, judged: Sequence[Judged]) -> Candidates:
    """Neighbours may stand in for each other, so a weak change stays while one beside it is weaker."""
    tails = np.array([0, *(change.pvalue for change in judged), 0])
    weakest = (tails[1:-1] > CREDIBLE) & (tails[1:-1] >= tails[:-2]) & (tails[1:-1] > tails[2:])
    return tuple(change for change, gone in zip(changes, weakest, strict=True) if not gone) or changes


def _each(trial: _Trial, series: Ints, sets: Sequence[Candidates], given: bool, alpha: float) -> list[list[Judged]]:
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


def _kurtosis(fitted: Posterior) -> Floats:
    """Of the innovations under each series' likeliest noise model.

    It is the larger of that with the changes and that without, since they may have taken up the shocks that show it.
    """
    noise, grid = fitted.noise, fitted.grid
    likeliest = noise if len(noise) == 1 else noise.picking(grid.marginal.noise[grid.hypothesis_weight.argmax(axis=1)])
    columns, y = fitted.gls.whitened(likeliest)
    fixed = columns[..., : fitted.model.slices["change"].start]
    ridge = RIDGE * np.vecdot(fixed.mT, fixed.mT) + 1e-200
    fits = np.matvec(columns, fitted.mean), np.matvec(fixed, least_squares(fixed, y, ridge))
    return np.asarray(np.max([excess_kurtosis(y - own, fitted.cells.presence) for own in fits], axis=0))


def _short_of_empty(fitted: Posterior, null: Posterior) -> Posterior:
    """The null's terms, linearised at the fit with changes, but not so far that a stretch of zeros has no weight."""
    family = null.model.family
    if not family.counts:
        return fitted.under(null.model)
    there, here = family.known(fitted.predictor), family.known(null.predictor)
    assert there is not None and here is not None
    reach = np.maximum(np.log(NEARLY_EMPTY * there / np.maximum(here, 1)), 0)
    predictor = fitted.predictor + np.clip(null.predictor - fitted.predictor, -reach, reach)
    working = family.linearised(fitted.y, predictor, fitted.weights)
    return replace(fitted, model=null.model, predictor=predictor, working=working)
