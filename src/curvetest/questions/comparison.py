"""Several groups' curves side by side: what equality and proportionality have in common."""

from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import combinations, pairwise
from typing import Any, Generic, TypeVar

import numpy as np

from curvetest.arrays import Bools, Floats, Ints, pieces
from curvetest.data.axis import Axis
from curvetest.data.columns import Labels, label_text
from curvetest.data.sample import Sample
from curvetest.errors import InputError
from curvetest.infer.alternative import Alternative
from curvetest.infer.gaps import GAP_TERMS, any_gap, common_bend, gap_terms, known_gaps, vague
from curvetest.infer.groups import Groups
from curvetest.infer.modes import Evidence
from curvetest.infer.score import score_test
from curvetest.model.noise import NoiseGrid
from curvetest.model.terms import ADJUST, LEVEL, SLOPE, Term
from curvetest.present.parts import Estimate, Panel
from curvetest.present.text import count_text, stretch_text
from curvetest.questions.batches import amount, settled
from curvetest.questions.curve import CURVE_HORIZON, CURVE_TERMS, FEW_LEVELS, Curve, Frame, at_once
from curvetest.questions.findings import Findings
from curvetest.questions.gap import Gap
from curvetest.questions.observed import Observed
from curvetest.questions.places import inside
from curvetest.solve.loop import fit
from curvetest.solve.posterior import Posterior

MOST_GROUPS = 100
FEWEST_PER_GROUP, FEWEST_LEVELS = 4, 2
HINTED = 0.05  # the p-value below which a gap is worth a search for jumps

Value = TypeVar("Value", covariant=True)


@dataclass(frozen=True)
class Comparison:
    """Each group fitted alone. With `free_levels`, the null lets the curves differ by constants.

    Up to the `baseline`, they are known to be equal.
    """

    labels: Labels
    frame: Frame
    observed: Observed
    parts: tuple[Observed, ...]
    groups: Groups
    free_levels: bool
    _gaps: dict[tuple[int, int], Gap] = field(default_factory=dict)
    horizon: float = CURVE_HORIZON
    baseline: float = -np.inf

    @cached_property
    def together(self) -> Posterior:
        return self._joined(list(range(len(self.parts))))[1]

    @cached_property
    def alternative(self) -> Alternative:
        return self._any_gap(self.together)

    @cached_property
    def evidence(self) -> Evidence:
        settled(self.alternative.null)
        return self.alternative.test(self.groups.dof)

    @property
    def lesson(self) -> Findings:
        return self.observed.lesson(settled(self.alternative.null), self.alternative.likelihoods, self.horizon)

    @cached_property
    def likely_noise(self) -> NoiseGrid:
        """Estimates need not be solved under the noise models that the test found unlikely."""
        return self.alternative.null.likely_noise(self.evidence.weight)

    @property
    def domain(self) -> tuple[float, float]:
        """Where a gap may be asked for."""
        return self.frame.warp.low, self.frame.warp.high

    def reach(self, group: int) -> tuple[float, float]:
        x = self.parts[group].first.sample.x
        return float(x.min()), float(x.max())

    def extent(self, group: int) -> tuple[float, float]:
        """Of a group's own curve."""
        return self.reach(group)

    def curve(self, group: int) -> Curve:
        """With the covariates' effects that all the groups share."""
        own = self.groups.fits[group]
        if self.observed.bases:
            adjustment = self.together.adjustment_in(own.model.rows)
            working = replace(own.working, y=own.working.y - adjustment)
            own = replace(own, model=own.model.without(ADJUST), working=working, predictor=own.predictor - adjustment)
        own = own.under_noise(self.likely_noise).within_limits()
        return Curve(self.frame, replace(self.parts[group], bases=()), own)

    def contrast_test(self, tested: Floats, others: Floats) -> Evidence:
        """That the curves do not differ along some contrasts, (k, groups), however they do along the `others`."""
        rows, everyone = self.observed.rows, list(range(len(self.parts)))
        observed = replace(self.observed, rows=rows.with_inputs(beside=others[:, rows.group]))

        def terms(chosen: list[int], variance: Floats, origin: Floats) -> tuple[Term, ...]:
            own = self._terms(chosen, variance, origin)
            return *(self._beside(own, len(others), variance) if len(others) else ()), *own

        model = observed.model(self.groups.fits[0].model.noise)
        found = self._any_gap(self.groups.joined(model, everyone, terms, not observed.sample.independent, tested))
        return score_test(settled(found.null), found.first, found.shapes, self.groups.dof, found.kurtosis)

    def check_pair(self, first: int, second: int) -> None:
        if self.overlap(first, second) is None or first == second:
            raise InputError(f"{self.pair_text(first, second)} cannot be estimated: it needs two groups that overlap")

    def pair_pvalue(self, first: int, second: int) -> float:
        """That these two differ, times the number of pairs that could be tested (Bonferroni)."""
        self.check_pair(first, second)
        if len(self.parts) == 2:
            return float(self.evidence.pvalue[0])
        first, second = sorted([first, second])
        alternative, groups = self._pair_alternative(first, second), self.groups
        if not alternative.null.converged.all():
            return np.nan
        pair = Groups((groups.fits[first], groups.fits[second]), (groups.scales[first], groups.scales[second]))
        return min(float(alternative.test(pair.dof).pvalue[0]) * self._pair_count, 1.0)

    def overlap(self, first: int, second: int) -> tuple[float, float] | None:
        lows, highs = zip(self.reach(first), self.reach(second), strict=True)
        low, high = max(lows), min(highs)
        if low >= high or high <= self.baseline:
            return None
        return max(low, self.first_later), high

    @cached_property
    def first_later(self) -> float:
        """The first x after the baseline."""
        x = self.observed.sample.x
        return float(x[x > self.baseline].min())

    def gap_at_baseline(self, first: int, second: int) -> Estimate:
        """None, and without doubt, since that is what a baseline means."""
        self.check_pair(first, second)
        units = self.observed.units
        value, low, high = units.gap(np.zeros(3)).tolist()
        return Estimate(value, low, high, units.gap_unit)

    def gap(self, first: int, second: int) -> Gap:
        """The first group's curve minus the second's, where both were measured."""
        if (first, second) not in self._gaps:
            self.check_pair(first, second)
            pair = (self.observed, self.together) if len(self.parts) == 2 else self._joined(sorted([first, second]))
            unbounded = self.parts[first].unbounded | self.parts[second].unbounded[:, ::-1]
            self._gaps[first, second] = replace(self._gap_in(*pair, first, second), unbounded=unbounded)
        return self._gaps[first, second]

    def pairs(self, reference: int) -> list[tuple[int, int]]:
        others = [group for group in range(len(self.parts)) if group != reference]
        return [(group, reference) for group in others if self.overlap(group, reference)]

    def names(self, *groups: int) -> tuple[str, ...]:
        return tuple(label_text(self.labels.names[group]) for group in groups)

    def pair_text(self, first: int, second: int, ratio: bool | None = None) -> str:
        sign = "/" if (self.observed.units.response.multiplicative if ratio is None else ratio) else "-"
        return f" {sign} ".join(self.names(first, second))

    def gaps(self, reference: int) -> list[Gap]:
        return [self.gap(*pair) for pair in self.pairs(reference)]

    def panel(self, alpha: float) -> Panel:
        bands, points = [], []
        for group, (part, own) in enumerate(zip(self.parts, self.groups.fits, strict=True)):
            name = label_text(self.labels.names[group])
            bands.append(self.curve(group).band(self.frame.grid(self.reach(group)), alpha, name))
            points.append(part.points(own, name, self.together.adjustment_in(part.rows)[0]))
        return self.observed.panel(
            f"Curves by {self.labels.name}", points, bands, **self.frame.drawing(self.observed.axis)
        )

    @cached_property
    def _pair_count(self) -> int:
        return sum(self.overlap(*pair) is not None for pair in combinations(range(len(self.parts)), 2))

    @cached_property
    def _hinted(self) -> Bools:
        """The series in which a gap may jump. A smooth fit takes that for a gap, a memory or a changing spread.

        Few positions have a spline each, and can hardly show a jump beyond that.
        """
        if self.frame.levels.shape[1] <= FEW_LEVELS:
            return np.zeros(1, dtype=bool)
        noise, evidence = self.alternative.null.noise, self.evidence
        remembers = (noise.correlations > 0) & ~noise.of_kind("subjects")
        hinted = (evidence.pvalue < HINTED) | (np.sum(evidence.weight * remembers[noise.numbers], axis=1) > 0.5)
        for own in self.groups.fits:
            hinted |= own.weights.uneven
        return np.asarray(hinted)

    def _any_gap(self, joined: Posterior) -> Alternative:
        return any_gap(joined, self.free_levels)

    def _pair_alternative(self, first: int, second: int) -> Alternative:
        return self._any_gap(self._joined([first, second])[1])

    def _gap_in(self, observed: Observed, pair: Posterior, first: int, second: int) -> Gap:
        if pair.model.family.needs_sd:  # alone, each group had an sd of its own
            pair = settled(fit(pair.model, pair.given, pair.weights))
        pair, reach = pair.under_noise(self.likely_noise), self.overlap(first, second)
        assert reach is not None
        levels = partial(self.groups.gap_levels, first, second, self.frame.warp(np.array(reach)), CURVE_TERMS)
        curve = Curve(self.frame, observed, pair, GAP_TERMS, 1.0 if first < second else -1.0, levels)
        label, names = self.pair_text(first, second), self.names(first, second)
        return Gap(curve, reach, label, self.free_levels, names=names, hinted=self._hinted)

    def _terms(self, chosen: list[int], variance: Floats, origin: Floats) -> tuple[Term, ...]:
        common = common_bend(self.frame.spline, [self.groups.scales[group] for group in chosen], variance)
        offset, tilt, gap = gap_terms(self.frame.spline, origin)
        tilt = tilt if self.baseline == -np.inf else vague(tilt, variance)  # one later visit cannot show it
        return vague(LEVEL, variance), vague(SLOPE, variance), common, offset, tilt, gap

    def _beside(self, terms: tuple[Term, ...], copies: int, variance: Floats) -> tuple[Term, ...]:
        return known_gaps(next(term for term in terms if term.name == "bend"), copies, variance)

    def _joined(self, chosen: list[int]) -> tuple[Observed, Posterior]:
        group = self.observed.rows.group
        assert group is not None
        observed = (
            self.observed
            if len(chosen) == len(self.parts)
            else self.observed.take(np.flatnonzero(np.isin(group, chosen)))
        )
        model = observed.model(self.groups.fits[0].model.noise)
        return observed, self.groups.joined(model, chosen, self._terms, absorbing=not observed.sample.independent)


@dataclass(frozen=True, repr=False)
class Pairs(Mapping[tuple[Hashable, Hashable], Value], Generic[Value]):
    """Look up any two groups as `pairs[a, b]`. Iterating gives each group against the reference.

    They are named as `ratios` or as differences, by default as the groups' gaps are.
    """

    comparison: Comparison
    reference: int
    measure: Callable[..., Value]
    ratios: bool | None = None

    def __getitem__(self, pair: tuple[Hashable, Hashable]) -> Value:
        try:
            first, second = map(self.comparison.labels.position, pair)
        except (ValueError, TypeError) as error:
            raise KeyError(f"{pair!r} is not a pair of groups: {error}") from None
        return self._measured(first, second)

    def __iter__(self) -> Iterator[tuple[Hashable, Hashable]]:
        names = self.comparison.labels.names
        return ((names[first], names[second]) for first, second in self._listed())

    def __len__(self) -> int:
        return len(self._listed())

    def __repr__(self) -> str:
        return repr(dict(self))

    def key_text(self, pair: tuple[Hashable, Hashable]) -> str:
        first, second = map(self.comparison.labels.position, pair)
        return self.comparison.pair_text(first, second, self.ratios)

    def _listed(self) -> list[tuple[int, int]]:
        return self.comparison.pairs(self.reference)

    def _measured(self, first: int, second: int) -> Value:
        return self.measure(self.comparison.gap(first, second))


class PairsBy(Pairs[Value]):
    """Whose `measure` takes the positions of the two groups, and not their gap."""

    def _measured(self, first: int, second: int) -> Value:
        return self.measure(first, second)


@dataclass(frozen=True, repr=False, kw_only=True)
class PairsAt(Pairs[Value]):
    """Iterating leaves out the pairs that do not reach this `position`."""

    position: Floats

    def _listed(self) -> list[tuple[int, int]]:
        return [pair for pair in super()._listed() if inside(self.position, self.comparison.gap(*pair).domain).all()]


def reference_of(labels: Labels, reference: Any) -> int:
    return 0 if reference is None else labels.position(reference)


def check_baseline(axis: Axis, x: Floats, baseline: float) -> None:
    if not x.min() <= baseline < x.max():
        known = stretch_text(axis.point(x.min()), axis.point(x.max()))
        raise InputError(f"the baseline must lie within {axis.name!r}, {known}, and before its end")


def compare(
    sample: Sample,
    free_levels: bool,
    kind: type[Comparison] = Comparison,
    overlapping: bool = True,
    baseline: float = -np.inf,
) -> Iterator[tuple[Ints, Comparison]]:
    assert sample.group is not None
    frame = Frame.of(sample, len(sample.group.names))
    observed = Observed.of(sample, frame.warp)
    if baseline > -np.inf:
        check_baseline(sample.axis, sample.x, baseline)  # a series in a screen may lack some of its rows
        observed = replace(observed, rows=observed.rows.with_inputs(later=1.0 * (observed.sample.x > baseline)))
    labels, parts = group_parts(observed, overlapping)
    for chosen, own, groups in fitted_groups(parts, observed.noise(CURVE_HORIZON), (LEVEL, SLOPE, frame.spline), frame):
        yield (
            chosen,
            kind(labels, frame.series(chosen), observed.series(chosen), own, groups, free_levels, baseline=baseline),
        )


def group_parts(observed: Observed, overlapping: bool = True) -> tuple[Labels, list[Observed]]:
    """Each group's rows, checked."""
    labels, rows = observed.sample.group, observed.rows
    assert labels is not None
    count = len(labels.names)
    if not 2 <= count <= MOST_GROUPS:
        raise InputError(f"{labels.name!r} has {count_text(count, 'group')}, and a comparison takes 2 to {MOST_GROUPS}")
    if rows.subject is None:  # they run group by group, and need no copy
        parts = [observed.take(slice(*ends)) for ends in pairwise([*rows.tracks.starts.tolist(), len(rows)])]
    else:
        parts = [observed.take(np.flatnonzero(rows.group == code)) for code in range(count)]
    _check_groups(labels, [part.first.sample for part in parts], overlapping)
    return labels, parts


def fitted_groups(
    parts: list[Observed], noise: NoiseGrid, terms: tuple[Term, ...], frame: Frame
) -> Iterator[tuple[Ints, tuple[Observed, ...], Groups]]:
    """Batches of the series, with each group fitted alone, for its own weights and variance."""
    for chosen in pieces(np.arange(len(parts[0].y)), at_once(frame)):
        own = tuple(part.series(chosen) for part in parts)
        groups = Groups.fitted([part.model(noise, *terms) for part in own], [part.y for part in own])
        for fitted in groups.fits:
            settled(fitted)
        yield chosen, own, groups


def comparison_layout(own: Sample, framed: bool = True) -> Hashable:
    """Each group must have the same ends and enough rows, and with `framed` all must have the same frame."""
    if own.group is None:
        return None
    parts = [own.rows(own.group.codes == code) for code in range(len(own.group.names))]
    enough = tuple(min(amount(part)[0], FEWEST_PER_GROUP) for part in parts)
    return enough, framed and Frame.layout(own, len(parts)), *((part.x[0], part.x[-1]) for part in parts)


def _check_groups(labels: Labels, parts: list[Sample], overlapping: bool) -> None:
    reaches: Floats = np.array([(part.x.min(), part.x.max()) for part in parts])
    for name, part, (low, high) in zip(labels.names, parts, reaches, strict=True):
        group = f"group {label_text(name)!r} of {labels.name!r}"
        count, noun = amount(part)
        if count < FEWEST_PER_GROUP:
            raise InputError(f"{group} has {count_text(count, noun)}, and at least {FEWEST_PER_GROUP} are needed")
        if low == high:
            raise InputError(f"{group} has only one distinct value of {part.axis.name!r}")
        if part.subject is not None and len(part.subject.names) < 2:
            raise InputError(f"{group} has only one subject, so the group is confounded with {part.subject.name!r}")
        if part.cluster is not None and len(part.cluster.names) < 2:
            raise InputError(f"{group} has only one cluster, so the group is confounded with {part.cluster.name!r}")
        if overlapping and ((reaches[:, 0] < high) & (reaches[:, 1] > low)).sum() < 2:
            raise InputError(f"{group} does not overlap any other group in {part.axis.name!r}")
