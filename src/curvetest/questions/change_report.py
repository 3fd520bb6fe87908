"""The words and the panels of `change`."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from curvetest.arrays import Bools, Floats
from curvetest.data.columns import label_text
from curvetest.infer.bands import Curves, band
from curvetest.infer.changes import Found
from curvetest.infer.controls import CONTROLS, Gap
from curvetest.infer.profiles import cycles_average
from curvetest.infer.selection import MOST_CHANGES
from curvetest.model.families import Binomial
from curvetest.model.rows import Inputs
from curvetest.model.steps import Step
from curvetest.model.terms import LEVEL, SLOPE, Harmonics, Spline
from curvetest.present.parts import Band, Estimate, Panel, Points, Position, Region
from curvetest.present.result import Verdict
from curvetest.present.text import (
    count_text,
    estimate_text,
    level_text,
    listing,
    position_text,
    pvalue_text,
)
from curvetest.questions.calendar import named, on_the_clock, paced
from curvetest.questions.observed import Observed
from curvetest.questions.seasons import Season, season_text
from curvetest.solve.loop import as_independent
from curvetest.solve.posterior import Posterior

KINDS = ("step", "bend", "step", "step and bend")
MOST_NAMED = 5  # changes or groups, in a sentence
DRAWN_POINTS = 200
_COURSE = ("level", "slope", "change")
_WITHOUT = "without the change"


@dataclass(frozen=True)
class Change:
    """One change.

    Attributes
    ----------
    kind
        "step", "bend" or "step and bend", whichever is likeliest.
    at
        The first x after the change. For dates, its value and limits are Timestamps.
    step
        The jump in the level. It is in percent for counts and logs.
    slope_change
        The slope after, less the slope before: per unit of x, or for dates per year or per day, as its unit says.
    pvalue
        Against no change here, beside the other changes.
    phased_in
        Whether the step takes some positions to reach its size. Over nine tenths of it are there at the fifth.
    """

    kind: str
    at: Position
    step: Estimate
    slope_change: Estimate
    pvalue: float
    phased_in: bool


@dataclass(frozen=True)
class Contrast:
    """The rows of `both` sides, and the gap between them."""

    both: Observed
    gap: Gap

    @property
    def exact(self) -> bool:
        """Whether the gap is the same whatever change is expected, as for measurements with none missing."""
        rows = self.both.rows
        return self.both.family.linear and bool((rows.visits == len(rows.levels)).all())

    def names(self, treated: bool) -> str:
        group = self.both.sample.group
        assert group is not None
        names = [label_text(group.names[code]) for code in np.unique(group.codes[self.gap.treated == treated])]
        return (
            f"{group.name} {listing(names)}"
            if len(names) <= MOST_NAMED
            else f"{len(names)} {'treated series' if treated else 'controls'}"
        )

    def treated_rows(self, positions: Bools) -> tuple[int, ...]:
        """Their places in the input."""
        origin = self.both.sample.origin
        return (
            () if origin is None else tuple(np.sort(origin[self.gap.treated & positions[self.gap.position]]).tolist())
        )


@dataclass(frozen=True)
class Detail:
    """With controls, `observed` is the gap to them."""

    observed: Observed
    found: Found
    given: bool
    season: Season
    contrast: Contrast | None = None


def summary(
    detail: Detail, verdict: Verdict, changes: tuple[Change, ...], strongest: Change, gradual: bool, alpha: float
) -> tuple[str, ...]:
    name, evidence = detail.observed.units.response.name, pvalue_text(detail.found.pvalue)
    if detail.contrast is not None:
        name = f"{name} in {detail.contrast.names(True)}, relative to {detail.contrast.names(False)},"
    if verdict == Verdict.CHANGED:
        times = "" if detail.given or gradual else {1: " once", 2: " twice"}.get(len(changes), f" {len(changes)} times")
        opening = f"The course of {name} changed{times} ({evidence})."
    else:
        opening = f"The data show no credible change in {name.rstrip(',')} ({evidence})"
        opening += "; they rule out only the sizes outside the intervals." if changes else "."
    if not changes:
        return (
            opening,
            f"The best candidate is {_sizes(detail, strongest, alpha)} at {_date(detail, strongest.at.value)}.",
        )
    described = sorted(sorted(changes, key=lambda own: own.pvalue)[:MOST_NAMED], key=lambda own: own.at.value)
    sentences = [opening, *["A smooth curve fits as well, so the change may have been gradual."] * gradual]
    for own in described:
        at = own.at
        where = _date(detail, at.value)
        if at.low < at.high:
            where += f" ({level_text(alpha)} interval {_position(detail, at.low)} to {_position(detail, at.high)})"
        own_evidence = f"; {pvalue_text(own.pvalue)}" if len(changes) > 1 else ""
        if detail.given:
            sentences.append(
                f"At {where}, the estimates are {_sizes(detail, replace(own, kind=KINDS[-1]), alpha)}{own_evidence}."
            )
        elif gradual:
            sentences.append(f"If it was sudden, it is {_sizes(detail, own, alpha)} at {where}.")
        else:
            sentences.append(f"At {where}, there is {_sizes(detail, own, alpha)}{own_evidence}.")
    if len(changes) > len(described):
        sentences.append(f"That leaves out {count_text(len(changes) - len(described), 'weaker change')}.")
    return tuple(sentences)


def assumptions(detail: Detail) -> list[str]:
    observed, model = detail.observed, detail.found.fitted.model
    periods = detail.season.periods
    sentences = [f"{season_text(periods, observed.axis)} allowed for."] if periods else []
    if detail.contrast is not None:
        weighted = ", weighted to follow the shocks that they share" if CONTROLS in model.slices else ""
        sentences.append(
            f"Without a change, the gap to the controls{weighted}{',' * bool(weighted)} would have kept its course."
        )
        sentences.append(
            f"It rests on the {count_text(len(detail.contrast.both.rows), 'row')} at positions that both sides share."
        )
    if not detail.given:
        sentences.append("The dates were searched for, which the p-values and the intervals allow for.")
    if len(detail.found.changes) >= MOST_CHANGES:
        sentences.append(f"The search stops at {MOST_CHANGES} changes, so there may be more.")
    course = "a straight line" if model.rows.subject is not None else "a straight line, or else a smooth curve"
    return [*sentences, f"Apart from any change, the course is taken to be {course}."]


def panels(detail: Detail, changes: tuple[Change, ...], alpha: float) -> list[Panel]:
    observed, contrast, posterior = detail.observed, detail.contrast, detail.found.posterior
    posterior = posterior if changes else posterior.under(posterior.model.without("change"))
    model, units = posterior.model, observed.units
    removed = [name for name in model.slices if name not in _COURSE]
    less = model.values(posterior.mean, *removed)[0] - _season_level(posterior) if removed else None
    points = observed.points(posterior, less=less)
    if contrast is not None:
        points = replace(points, y=_shown(detail, observed.y[0] - (0 if less is None else less)))
    title = "Data and fitted course" if contrast is None else "Gap to the controls"
    title += ", less the shocks that they share" * (CONTROLS in model.slices)
    if any(isinstance(term, Harmonics) for term in model.terms) and not isinstance(model.family, Binomial):
        title += ", with the season removed"
    unit = units.level_unit if contrast is None else units.gap_unit
    regions = tuple(Region(own.at.low, own.at.high, "date of a change") for own in changes)
    whole = observed.panel(title, [points], list(_courses(detail, posterior, unit, alpha)), regions=regions)
    if contrast is None:
        return [whole]
    return [
        _sides(detail, contrast, regions),
        replace(whole, y_label=units.gap_label, log_y=units.response.multiplicative),
    ]


def _courses(detail: Detail, posterior: Posterior, unit: str, alpha: float) -> Iterator[Band]:
    """The fitted one, and from each change to the next, that without it. The band is that of the change's effect."""
    model, x = posterior.model, detail.observed.sample.x
    starts = [own.at[0] for own in detail.found.changes] if "change" in model.slices else []
    u = np.union1d(np.linspace(0, 1, DRAWN_POINTS), np.add.outer(starts, [-1e-9, 0]))
    inputs, positions = {"x": u, "u": u}, detail.observed.axis.restore(x.min() + np.ptp(x) * u)
    fitted = model.values(posterior.mean, *(name for name in _COURSE if name in model.slices), inputs=inputs)[0]
    fitted += _drift(posterior, inputs) + _season_level(posterior)
    line, curves = _shown(detail, fitted), Curves(posterior)
    yield Band(positions, line, line, line, unit, "fitted")
    for start, end in pairwise([*starts, np.inf]):
        term, after = model["change"], (u >= start) & (u < end)
        assert isinstance(term, Step)
        effect = curves.of(posterior.functional("change", term.columns(inputs)[after] * (term.at[0] == start)))
        value, high, low = _shown(detail, fitted[after] - band(effect, alpha)[0].T)
        yield Band(positions[after], value, low, high, unit, _WITHOUT)


def _season_level(posterior: Posterior) -> float:
    return float(cycles_average(posterior)[0, 0] @ posterior.mean[0])


def _drift(posterior: Posterior, inputs: Inputs) -> Floats:
    """The slow part of the noise, without which a line may lie far from the points."""
    model, working = posterior.model, posterior.working
    terms = (LEVEL, SLOPE, Spline.suited_to("bend", 0, len(model.rows.levels)))
    left = replace(working, y=working.y - model.values(posterior.mean))
    smooth = replace(posterior, model=as_independent(replace(model, terms=terms)), working=left)
    return np.asarray(smooth.model.values(smooth.mean, inputs=inputs)[0])


def _shown(detail: Detail, values: Floats) -> Floats:
    units = detail.observed.units
    return units.level(values) if detail.contrast is None else units.gap(values + units.centre[0] / units.size[0])


def _sides(detail: Detail, contrast: Contrast, regions: tuple[Region, ...]) -> Panel:
    """Each side's mean, and what the controls predict of the treated one without any change."""
    both, gap, observed, posterior = contrast.both, contrast.gap, detail.observed, detail.found.posterior
    units, model = both.units, posterior.model
    x = both.axis.restore(both.sample.x[np.unique(gap.position, return_index=True)[1]])
    by_size = replace(gap, weight=np.ones(len(gap.weight)) if both.family.size is None else both.family.size[0])
    treated, controls = (
        mean * np.exp(units.centre[0]) if both.family.counts else units.level(mean)
        for mean in (by_size.side(both.y[0], True), by_size.side(both.y[0], False))
    )
    course = model.values(posterior.mean, *(name for name in model.slices if name != "change"))[0] + _drift(
        posterior, model.rows.inputs
    )
    position = np.searchsorted(observed.rows.levels, observed.rows.u)
    course = observed.units.centre[0] + observed.units.size[0] * np.bincount(position, course) / np.bincount(position)
    without = units.level(gap.side(gap.values, False) + gap.side(gap.levels, False).mean() + course / units.size[0])
    unit, points = units.level_unit, Points(x, treated, contrast.names(True))
    lines = tuple(Band(x, own, own, own, unit, label) for own, label in [(without, _WITHOUT), (controls, "controls")])
    return both.panel("Treated and controls", [points], lines, regions=regions)


def _date(detail: Detail, at: object) -> str:
    return named(detail.observed.axis, _position(detail, at))


def _position(detail: Detail, at: object) -> str:
    shown = on_the_clock(detail.observed.axis, at)
    return position_text(float(f"{shown:.4g}") if detail.observed.axis.kind == "durations" else shown)


def _sizes(detail: Detail, change: Change, alpha: float) -> str:
    parts = {
        "step": ("a gradual step" if change.phased_in else "a step", change.step),
        "bend": ("a change in slope", paced(detail.observed.axis, change.slope_change)),
    }
    return listing(
        [f"{noun} of {estimate_text(size, alpha)}" for kind, (noun, size) in parts.items() if kind in change.kind]
    )
