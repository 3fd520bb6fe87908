"""The search for the changes in a series, and the evidence for any. Positions are shares of the span."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from curvetest.arrays import CACHED_VALUES, Bools, Floats, Ints, equal_rows, pieces
from curvetest.infer.compression import compressed
from curvetest.infer.controls import Controls
from curvetest.infer.cycle import WORTH_CHECKING
from curvetest.infer.dating import RowDates
from curvetest.infer.excursions import excursions
from curvetest.infer.innovations import kurtosis, stretch_ratio
from curvetest.infer.judging import MARKOV_SHARE, Judged, OneMore, Trial, best_of_kind, judge_each
from curvetest.infer.likelihoods import Likelihoods
from curvetest.infer.selection import KIND_PRIOR, MOST_CHANGES, bayes_factors, improve, open_places, select
from curvetest.infer.steps import BOTH, Candidate, Candidates, Scan, columns_of, step_term
from curvetest.infer.tails import SMALLEST_PVALUE, combined
from curvetest.model.families import NEARLY_EMPTY
from curvetest.model.steps import STEP, CutRows, Step
from curvetest.model.terms import Flat, of_series
from curvetest.solve.loop import as_independent, fit
from curvetest.solve.posterior import Posterior
from curvetest.solve.sandwich import Sandwich
from curvetest.solve.student import log_sum

LEVEL_ODDS = 2.0  # the log odds against a slope, as for even odds on one of a few standard errors
MOST_ROUNDS = 3  # of fitting the weights and moving the changes in turn
CREDIBLE = 0.05  # the p-value that each of several changes needs beside the others, once its search is paid for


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
        factor = best_of_kind("curve", null.noise, null.grid.marginal)[0]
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
    more = OneMore(scan.marginal, scores, allowed, np.full((1, 1, BOTH, 1), np.inf))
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
        ratio: Floats
        (variances, dof), ratio = self.doubts.about(fitted), np.ones((len(fitted), 1))
        if self.given and variances is None:
            ratio, own_dof = stretch_ratio(fitted)
            dof = np.minimum(dof, own_dof / ((1 - 1 / ratio) ** 2 + 1e-100))  # only that part is an estimate
        scan = Scan(compressed(_short_of_empty(fitted, null), level=False), variances)
        trial = Trial(scan, kurtosis(fitted), dof, ratio)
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
        pvalue = np.maximum(pvalue, of_one(null.bounded(), worth & fitted.weights.uneven))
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
        judged = [_beside_bounds(fitted, index, own) for index, own in enumerate(judged)]
        return sets, [
            Found(p, tuple(own) if len(own) > 1 else (replace(own[0], pvalue=p),), fitted, index)
            for index, (p, own) in enumerate(zip(pvalue.tolist(), judged, strict=True))
        ]

    def _simplest(
        self, trial: Trial, sets: list[Candidates], judged: list[list[Judged]]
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
            again = judge_each(trial, np.array([*moved]), [*moved.values()], False, self.alpha)
            sets, judged = [*sets], [*judged]
            for (index, changes), own in zip(moved.items(), again, strict=True):
                sets[index], judged[index] = changes, own
        return sets, judged

    def _pruned(self, trial: Trial, sets: list[Candidates]) -> tuple[list[Candidates], list[list[Judged]]]:
        """The best sets near these, without the changes that are not credible beside the others."""
        series = np.arange(len(sets))
        if self.given:
            return sets, judge_each(trial, series, sets, True, self.alpha)
        sets = [choice.changes for choice in improve(trial.scan, series, sets, MOST_CHANGES)]
        judged = judge_each(trial, series, sets, False, self.alpha)
        while cut := {i: kept for i, own in enumerate(sets) if (kept := _credible(own, judged[i])) != own}:
            series = np.array([*cut])
            redated = [choice.changes for choice in improve(trial.scan, series, [*cut.values()])]
            for index, changes, own in zip(
                cut, redated, judge_each(trial, series, redated, False, self.alpha), strict=True
            ):
                sets[index], judged[index] = changes, own
        return sets, judged


def _credible(changes: Candidates, judged: Sequence[Judged]) -> Candidates:
    """Neighbours may stand in for each other, so a weak change stays while one beside it is weaker."""
    tails = np.array([0, *(change.pvalue for change in judged), 0])
    weakest = (tails[1:-1] > CREDIBLE) & (tails[1:-1] >= tails[:-2]) & (tails[1:-1] > tails[2:])
    return tuple(change for change, gone in zip(changes, weakest, strict=True) if not gone) or changes


def _beside_bounds(fitted: Posterior, series: int, changes: list[Judged]) -> list[Judged]:
    """A stretch with no events, or only limits, may lie any distance beyond them. So may a step to it, or from it."""
    if (sides := fitted.model.family.series(np.array([series])).sides(fitted.y[[series]])) is None:
        return changes
    stretch = np.searchsorted([own.at[0] for own in changes], fitted.model.rows.u, "right")
    present = of_series(fitted.weights.present, np.array([series]))[0]
    total, count = (np.bincount(stretch, own, len(changes) + 1) for own in (sides[0] * present, present))
    falls, rises = total == -count, total == count
    ends = np.column_stack([falls[1:] | rises[:-1], rises[1:] | falls[:-1]])
    return [
        replace(own, step=np.r_[own.step[0], np.where(free, [-np.inf, np.inf], own.step[1:])])
        for own, free in zip(changes, ends, strict=True)
    ]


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
