"""Several groups' curves side by side: what equality and proportionality have in common."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Generic, TypeVar

import numpy as np

from curvetest.arrays import Bools, Floats, Ints
from curvetest.data.columns import Labels, label_text
from curvetest.data.sample import Sample
from curvetest.errors import InputError
from curvetest.gp.basis import Warp
from curvetest.gp.contrast import Groups
from curvetest.gp.groups import as_if_same, weighed
from curvetest.gp.noise import noise_for
from curvetest.gp.rows import run_starts
from curvetest.present.parts import Panel
from curvetest.present.text import count_text
from curvetest.questions.curve import Curve, Frame, fit_curves
from curvetest.questions.gap import Gap
from curvetest.questions.observed import Observed, units_of

MOST_GROUPS = 100
FEWEST_PER_GROUP, FEWEST_LEVELS = 4, 2

Value = TypeVar("Value", covariant=True)


@dataclass(frozen=True)
class Comparison:
    """One series of each group. `tested` is linearised as if the curves were the same, and `fitted` as if not."""

    labels: Labels
    curves: Sequence[Curve]
    tested: Groups
    fitted: Groups
    free_levels: bool
    _gaps: dict[tuple[int, int], Gap] = field(default_factory=dict)

    @property
    def frame(self) -> Frame:
        return self.curves[0].frame

    def reach(self, group: int) -> tuple[float, float]:
        x = self.curves[group].observed.x
        return float(x.min()), float(x.max())

    def overlap(self, first: int, second: int) -> tuple[float, float] | None:
        lows, highs = zip(self.reach(first), self.reach(second), strict=True)
        return (max(lows), min(highs)) if max(lows) < min(highs) else None

    def gap(self, first: int, second: int) -> Gap:
        """The first group's curve minus the second's, where both were measured."""
        if (first, second) not in self._gaps:
            reach, label = self.overlap(first, second), self.pair_text(first, second)
            if reach is None or first == second:
                raise InputError(f"{label} cannot be estimated: it needs two groups that overlap")
            joints = self.fitted.take([first, second]).gap(np.array([1.0, 0.0]))
            self._gaps[first, second] = Gap(
                *joints, self.frame, self.curves[0].observed, reach, label, self.free_levels
            )
        return self._gaps[first, second]

    def pairs(self, reference: int) -> list[tuple[int, int]]:
        others = [group for group in range(len(self.curves)) if group != reference]
        return [(group, reference) for group in others if self.overlap(group, reference)]

    def pair_text(self, first: int, second: int) -> str:
        sign = "/" if self.curves[0].observed.units.response.multiplicative else "-"
        return f"{label_text(self.labels.names[first])} {sign} {label_text(self.labels.names[second])}"

    def gaps(self, reference: int) -> list[Gap]:
        return [self.gap(*pair) for pair in self.pairs(reference)]

    def panel(self, alpha: float) -> Panel:
        names = [label_text(name) for name in self.labels.names]
        named = list(zip(self.curves, names, strict=True))
        bands = tuple(curve.band(self.frame.grid(self.reach(g)), alpha, name) for g, (curve, name) in enumerate(named))
        points = tuple(curve.observed.points(curve.cleaned.set_aside, name) for curve, name in named)
        return replace(
            self.curves[0].panel(bands[0]), title=f"Curves by {self.labels.name}", points=points, bands=bands
        )


@dataclass(frozen=True, repr=False)
class Pairs(Mapping[tuple[Hashable, Hashable], Value], Generic[Value]):
    """Look up any two groups as `pairs[a, b]`. Iterating gives each group against the reference."""

    comparison: Comparison
    reference: int
    measure: Callable[[Gap], Value]

    def __getitem__(self, pair: tuple[Hashable, Hashable]) -> Value:
        try:
            first, second = map(self.comparison.labels.position, pair)
        except (ValueError, TypeError) as error:
            raise KeyError(f"{pair!r} is not a pair of groups: {error}") from None
        return self.measure(self.comparison.gap(first, second))

    def __iter__(self) -> Iterator[tuple[Hashable, Hashable]]:
        names = self.comparison.labels.names
        return ((names[first], names[second]) for first, second in self.comparison.pairs(self.reference))

    def __len__(self) -> int:
        return len(self.comparison.pairs(self.reference))

    def __repr__(self) -> str:
        return repr(dict(self))

    def key_text(self, pair: tuple[Hashable, Hashable]) -> str:
        return self.comparison.pair_text(*map(self.comparison.labels.position, pair))


def reference_of(labels: Labels, reference: Any) -> int:
    return 0 if reference is None else labels.position(reference)


def compare(sample: Sample, free_levels: bool) -> Iterator[tuple[Ints, Comparison]]:
    """Fit each group alone. With `free_levels`, the null lets the curves differ by constants."""
    assert sample.group is not None
    labels = sample.group
    parts = [sample.rows(labels.codes == code) for code in range(_count_groups(labels))]
    _check_groups(sample, labels, parts)
    frame = Frame.of(sample, len(parts))
    if sample.response.family == "poisson":
        frame = replace(frame, warp=_following_events(sample, frame.levels))
    units = units_of(sample)
    observed = [
        _numbered(Observed.of(part, frame.warp, units), sample, labels.codes == code) for code, part in enumerate(parts)
    ]
    noise, link = noise_for(*(part.rows for part in observed)), observed[0].link
    by_series = [dict(fit_curves(frame, part, noise)) for part in observed]
    for index in range(len(sample.y)):
        curves = [fits[index] for fits in by_series]
        rows = [curve.cleaned.rows.alone() for curve in curves]
        tested = fitted = weighed(frame.model, noise, rows, [curve.solution for curve in curves])
        if link is not None:
            tested = as_if_same(frame.model, [part.rows for part in observed], link, free_levels).plus(
                fitted.common_curve()
            )
        yield np.array([index]), Comparison(labels, curves, tested, fitted, free_levels)


def _numbered(group: Observed, sample: Sample, member: Bools) -> Observed:
    """With its subjects numbered as in the whole sample, so that one who is in several groups is recognised."""
    if group.rows.unit is None or sample.subject is None:
        return group
    return replace(group, rows=replace(group.rows, unit=np.unique(sample.subject.codes[member])[group.rows.unit]))


def _count_groups(labels: Labels) -> int:
    count = len(labels.names)
    if not 2 <= count <= MOST_GROUPS:
        raise InputError(f"{labels.name!r} has {count_text(count, 'group')}, and a comparison takes 2 to {MOST_GROUPS}")
    return count


def _check_groups(sample: Sample, labels: Labels, parts: Sequence[Sample]) -> None:
    reaches = np.array([(part.x[0], part.x[-1]) for part in parts])
    for name, part, (low, high) in zip(labels.names, parts, reaches, strict=True):
        group = f"group {label_text(name)!r} of {labels.name!r}"
        if len(part.x) < FEWEST_PER_GROUP:
            raise InputError(
                f"{group} has {count_text(len(part.x), 'usable row')}, and at least {FEWEST_PER_GROUP} are needed"
            )
        if low == high:
            raise InputError(f"{group} has only one distinct value of {sample.axis.name!r}")
        if part.subject is not None and len(part.subject.names) < 2:
            raise InputError(f"{group} has only one subject, so the group is confounded with {part.subject.name!r}")
        if ((reaches[:, 0] < high) & (reaches[:, 1] > low)).sum() < 2:
            raise InputError(f"{group} does not overlap any other group in {sample.axis.name!r}")


def _following_events(sample: Sample, levels: Floats) -> Warp:
    """An axis on which a long empty stretch takes little room."""
    events = np.add.reduceat(sample.y[0], run_starts(sample.x))
    return Warp.evening(levels, events + events.mean())
