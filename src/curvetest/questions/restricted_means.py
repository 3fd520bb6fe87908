"""The groups' Kaplan-Meier curves and restricted means: in the user's units, in words and as a panel."""

import math
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from curvetest.arrays import Floats, Ints
from curvetest.data.axis import Axis
from curvetest.data.columns import Labels, group_counts, label_text
from curvetest.data.survival import SurvivalSample, first_events
from curvetest.errors import InputError
from curvetest.present.parts import Band, Estimate, Panel, Points
from curvetest.present.text import level_text, listing
from curvetest.survival.kaplan_meier import Curves, unseen_loss

# No picture shows more steps than this.
_MOST_STEPS = 2000


def time_unit(axis: Axis) -> str:
    return axis.period_unit.spoken


@dataclass(frozen=True, repr=False)
class Contrasts(Mapping[tuple[Hashable, Hashable], Estimate]):
    """Look up any two groups as `contrasts[a, b]`. Iterating gives each group against the first.

    `sizes` counts each group's subjects, or else its rows, and `total` all of them. A group without events has no
    variance, and `unseen` is how far below its mean the truth may lie.
    """

    labels: Labels
    means: Floats
    covariance: Floats
    unseen: Floats
    sizes: Ints
    total: int
    alpha: float
    unit: str

    def __getitem__(self, pair: tuple[Hashable, Hashable]) -> Estimate:
        try:
            first, second = map(self.labels.position, pair)
        except (ValueError, TypeError) as error:
            raise KeyError(f"{pair!r} is not a pair of groups: {error}") from None
        each = np.eye(len(self.means))
        return self.combination(each[first] - each[second])

    def __iter__(self) -> Iterator[tuple[Hashable, Hashable]]:
        return ((name, self.labels.names[0]) for name in self.labels.names[1:])

    def __len__(self) -> int:
        return len(self.means) - 1

    def __repr__(self) -> str:
        return repr(dict(self))

    def key_text(self, pair: tuple[Hashable, Hashable]) -> str:
        return " - ".join(map(label_text, pair))

    def combination(self, weights: Floats) -> Estimate:
        """A weighted sum of the means, with Student's interval on Welch's degrees of freedom.

        What is unseen adds to the margin on its own side, in squares.
        """
        value, variance = float(weights @ self.means), float(weights @ self.covariance @ weights)
        margin, unseen = 0.0, (weights * self.unseen).tolist()
        if variance > 0:
            parts = weights**2 * self.covariance.diagonal()
            dof = min(1 / ((parts / parts.sum()) ** 2 / np.maximum(self.sizes - 1, 1)).sum(), self.total - 1)
            margin = -stdtrit(dof, self.alpha / 2) * math.sqrt(variance)
        below, above = (math.hypot(margin, *(max(side * own, 0) for own in unseen)) for side in (1, -1))
        return Estimate(value, value - below, value + above, self.unit)


@dataclass(frozen=True)
class Survival:
    """The curves of `sample`, which holds only first events if they `recur`. Each runs from `start` to its `last`."""

    sample: SurvivalSample
    curves: Curves
    recur: bool
    independent: bool
    start: float
    last: Floats
    horizon: float
    contrasts: Contrasts

    @classmethod
    def of(cls, sample: SurvivalSample, horizon: float | None, alpha: float) -> "Survival":
        assert sample.group is not None
        labels, early = sample.group, first_events(sample)
        if early is not None:
            if lacking := np.setdiff1d(labels.codes, labels.codes[early]).tolist():
                group = _group_text(labels, lacking[0])
                raise InputError(f"{group} has no rows before a subject's first event, so it has no survival curve")
            sample, labels = sample.rows(early), labels.take(early)
        count = len(labels.names)
        subject = None if sample.subject is None else sample.subject.codes
        curves = Curves.of(sample.time, sample.event, labels.codes, sample.entry, subject)
        start = float(sample.entry.min()) if sample.entry is not None and sample.axis.kind == "dates" else 0.0
        last = np.full(count, -np.inf)
        np.maximum.at(last, labels.codes, sample.time)
        horizon = _checked_horizon(horizon, last - start, curves, labels)
        sizes = np.array(group_counts(labels.codes, count, sample.subject))
        means, covariance = curves.restricted_means(start, start + horizon)
        total = len(sample.time) if curves.subjects is None else curves.subjects.count
        recur, independent = (
            early is not None and not early.all(),
            early is not None or int(sizes.sum()) == len(sample.time),
        )
        unseen, end = np.zeros(count), start + horizon
        for code, own in enumerate(curves.blocks):
            if not (curves.risk.times[own][:1] < end).any():
                rows = labels.codes == code
                entry = None if sample.entry is None else sample.entry[rows]
                # Rows that are at risk together may all share their subject's fate.
                each = 1 if independent else np.count_nonzero(rows) / sizes[code]
                unseen[code] = min(each * unseen_loss(sample.time[rows], entry, start, end, alpha), horizon)
        contrasts = Contrasts(labels, means, covariance, unseen, sizes, total, alpha, time_unit(sample.axis))
        return cls(sample, curves, recur, independent, start, last, horizon, contrasts)

    @property
    def means(self) -> dict[Hashable, Estimate]:
        names = self.contrasts.labels.names
        estimates = map(self.contrasts.combination, np.eye(len(names)))
        return {
            name: Estimate(own.value, max(own.low, 0.0), min(own.high, self.horizon), own.unit)
            for name, own in zip(names, estimates, strict=True)
        }

    @property
    def standard_errors(self) -> dict[Hashable, float]:
        errors = np.sqrt(self.contrasts.covariance.diagonal()).tolist()
        return dict(zip(self.contrasts.labels.names, errors, strict=True))

    def notes(self) -> list[str]:
        curves, names = self.curves, [label_text(name) for name in self.contrasts.labels.names]
        notes = []
        if self.recur:
            notes.append("The test counts every event; the curves and their means are of each subject's first.")
        if self.sample.axis.kind == "dates":
            notes.append(
                f"Time is calendar time, and the means count from {self.sample.axis.point(self.start):%Y-%m-%d}."
            )
        if (entry := self.sample.entry) is not None and np.ptp(entry) and not self.recur:
            notes.append("A curve stays level wherever none of its group is at risk, as before the first entry.")
        for name, own, last, variance, unseen in zip(
            names, curves.blocks, self.last, self.contrasts.covariance.diagonal(), self.contrasts.unseen, strict=True
        ):
            zero = curves.risk.times[own][curves.survival[own] == 0]
            if len(zero) and not np.isclose(zero[0] - self.start, last - self.start):
                notes.append(
                    f"The curve of {name} falls to zero before all its rows have entered, so its mean is too low."
                )
            elif unseen:
                notes.append(
                    f"Group {name} has no event before the horizon, so its interval reaches down as far as that allows."
                )
            elif variance == 0:
                notes.append(
                    f"The times of {name} show no scatter before the horizon, so its intervals are too narrow."
                )
        return notes

    def panel(self) -> Panel:
        sample, labels = self.sample, self.contrasts.labels
        bands, points = [], []
        for group, name in enumerate(map(label_text, labels.names)):
            times = np.append(self.start, self.curves.risk.times[self.curves.blocks[group]])
            heights = np.hstack([np.ones((3, 1)), self.curves.pointwise(group, self.contrasts.alpha)])
            # Greenwood's limits do not allow for subjects.
            heights = heights if self.independent else heights[[0, 0, 0]]
            if sample.entry is None:
                censored = sample.time[(labels.codes == group) & ~sample.event]
                points.append(
                    Points(censored, heights[0, times.searchsorted(censored, side="right") - 1], name, ticks=True)
                )
            drawn = np.linspace(0, len(times) - 1, min(len(times), _MOST_STEPS)).round().astype(int)
            corners = np.append(times[drawn].repeat(2)[1:], self.last[group])
            value, low, high = heights[:, drawn].repeat(2, axis=1)
            bands.append(Band(sample.axis.restore(corners), value, low, high, label=name, simultaneous=False))
        marks = [f"pointwise {level_text(self.contrasts.alpha)} bands"] * self.independent
        marks += ["censored times marked"] * any(len(part.x) for part in points)
        title = f"Kaplan-Meier curves by {labels.name}" + (f", with {listing(marks)}" if marks else "")
        return Panel(title, sample.axis.label, "share without an event", tuple(points), tuple(bands))


def _checked_horizon(horizon: float | None, follow_up: Floats, curves: Curves, labels: Labels) -> float:
    """By default, as far as every curve is known."""
    known = np.where(curves.exhausted, np.inf, follow_up)
    shortest = int(known.argmin())
    group = _group_text(labels, shortest)
    if known[shortest] == 0:
        raise InputError(f"{group} has no follow-up, so it has no survival curve")
    if horizon is None:
        return float(min(known[shortest], follow_up.max()))
    if horizon > known[shortest] * (1 + 1e-9):
        raise InputError(
            f"horizon={horizon:.10g} is beyond the follow-up of {group}, which ends at {known[shortest]:.10g}"
        )
    return horizon


def _group_text(labels: Labels, code: int) -> str:
    return f"group {label_text(labels.names[code])!r} of {labels.name!r}"
