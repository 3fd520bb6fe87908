"""The terms of a proportional-hazards result: each hazard ratio in the user's units, in words and as a panel."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any

import numpy as np
from scipy.special import stdtrit

from curvetest.arrays import Floats
from curvetest.data.axis import Axis
from curvetest.data.survival import Covariate
from curvetest.present.parts import Band, Estimate, Panel, Points, Region
from curvetest.present.result import Verdict
from curvetest.present.text import estimate_text, listing
from curvetest.questions.calendar import place_text, places_text
from curvetest.survival.course import Course
from curvetest.survival.intervals import Intervals
from curvetest.survival.model import ConstantModel

# An interval with less than this share of the average information is not drawn: its estimate could be anything.
_LEAST_DRAWN = 0.25


@dataclass(frozen=True, kw_only=True, eq=False)
class Effect:
    """One hazard ratio: per unit of a continuous covariate, or of one level against the reference.

    Attributes
    ----------
    coefficient, standard_error, hazard_ratio
        Cox's estimates for a constant effect, with Efron's rule for ties. The coefficient is the log hazard ratio.
        With `subject`, the standard error is the robust one, and the interval is Student's.
    over_time
        The hazard ratio along time, with a simultaneous band.
    change, change_at
        The hazard ratio from the time `change_at` on, divided by that before it. That time halves the information.
        Both are None when the data cannot tell early from late.
    regions
        Where the hazard ratio is credibly "above" or "below" its own average, judged point by point. Empty for an
        inconclusive term.
    unsmoothed
        What each stretch of follow-up shows on its own.
    """

    label: str
    coefficient: float
    standard_error: float
    hazard_ratio: Estimate
    over_time: Band
    change: Estimate | None
    change_at: Any
    regions: tuple[Region, ...]
    unsmoothed: Points = field(repr=False)


@dataclass(frozen=True, kw_only=True, eq=False)
class Term:
    """The answer for one covariate.

    Attributes
    ----------
    pvalue
        Holm-adjusted for the number of covariates.
    reference
        The reference level, or None for a continuous covariate.
    effects
        One for each other level, by its name, or one under the name of a continuous covariate. Where there is only
        one, its `hazard_ratio` and `over_time` are also attributes of the term.
    """

    verdict: Verdict
    pvalue: float
    log10_bayes_factor: float
    reference: str | None
    effects: Mapping[str, Effect]

    @property
    def regions(self) -> tuple[Region, ...]:
        return tuple(region for effect in self.effects.values() for region in effect.regions)

    @property
    def hazard_ratio(self) -> Estimate:
        return self._only_effect().hazard_ratio

    @property
    def over_time(self) -> Band:
        return self._only_effect().over_time

    def _only_effect(self) -> Effect:
        if len(self.effects) > 1:
            raise AttributeError(
                f"this term has several hazard ratios; choose one of its effects: {list(self.effects)}"
            )
        return next(iter(self.effects.values()))


def effects_of(
    covariate: Covariate, term: slice, model: ConstantModel, course: Course, axis: Axis, alpha: float, *, locate: bool
) -> dict[str, Effect]:
    """The hazard ratios of one covariate, whose columns are `term`. They get regions only with `locate`."""
    intervals = model.intervals
    effects = {}
    for column, (name, label) in enumerate(_labels(covariate).items(), term.start):
        scale, critical = float(model.scales[column]), -stdtrit(model.dof[column], alpha / 2)
        coefficient, error = model.cox.coefficients[column], np.sqrt(model.cox.covariance[column, column])
        change = change_at = None
        if halves := course.late_against_early(column):
            split, difference, spread = halves
            change = Estimate(*ratios(difference, critical * spread, scale).tolist())
            change_at = axis.point(intervals.first[split])
        curve, low, high = ratios(course.mean[column], course.half_widths(column, alpha), scale)
        weights = course.weights[column]
        drawn = weights > _LEAST_DRAWN * weights.mean()
        own = ratios(course.weighted[column, drawn] / weights[drawn], 0, scale)[0]
        effects[name] = Effect(
            label=label,
            coefficient=float(coefficient) / scale,
            standard_error=float(error) / scale,
            hazard_ratio=Estimate(*ratios(coefficient, critical * error, scale).tolist()),
            over_time=Band(axis.restore(intervals.middle), curve, low, high, label=label),
            change=change,
            change_at=change_at,
            regions=_regions(course.sides(column, alpha), intervals, axis, label) if locate else (),
            unsmoothed=Points(axis.restore(intervals.middle[drawn]), own, label),
        )
    return effects


def effect_text(effect: Effect, verdict: Verdict, axis: Axis, alpha: float) -> str:
    text = f"The hazard ratio {effect.label} averages {estimate_text(effect.hazard_ratio, alpha)}"
    if (change := effect.change) is None:
        return f"{text}; the data cannot rule out any change in it."
    later = f"from {place_text(axis, effect.change_at)} on"
    stretches = [
        f"{kind} its average at {places_text(axis, regions)}"
        for kind in ("above", "below")
        if (regions := [region for region in effect.regions if region.kind == kind])
    ]
    where = f" It is {listing(stretches)}." if stretches else ""
    size = f"{later}, it is {estimate_text(replace(change, unit='times'))} what it was before"
    if verdict == Verdict.INCONCLUSIVE:
        return f"{text}, with no credible change; {size}."
    simple = "" if not change.low <= 1 <= change.high else ", so its change is not simply one from early to late"
    return f"{text}; {size}{simple}.{where}"


def effect_panel(effect: Effect, time_label: str) -> Panel:
    return Panel(
        f"Hazard ratio {effect.label}",
        time_label,
        "hazard ratio",
        points=(effect.unsmoothed,),
        bands=(effect.over_time,),
        regions=effect.regions,
        baseline=effect.hazard_ratio.value,
        baseline_label="average",
        log_y=True,
    )


def _labels(covariate: Covariate) -> dict[str, str]:
    if not covariate.levels:
        return {covariate.name: f"per unit of {covariate.name}"}
    return {level: f"of {covariate.name} {level} against {covariate.levels[0]}" for level in covariate.levels[1:]}


def ratios(value: Any, margin: Any, scale: float) -> Floats:
    """Value, low and high, per unit. A covariate in tiny units has a ratio per unit beyond what a float can hold."""
    limit = 700 * scale
    ratios: Floats = np.exp(np.clip([value, value - margin, value + margin], -limit, limit) / scale)
    return ratios


def _regions(sides: Floats, intervals: Intervals, axis: Axis, label: str) -> tuple[Region, ...]:
    # A region ends where the curve does: the last interval may trail off into a few very late events.
    first, last = (np.clip(times, *intervals.middle[[0, -1]]) for times in (intervals.first, intervals.last))
    edges = [0, *(np.flatnonzero(np.diff(sides)) + 1), len(sides)]
    kinds = {1: "above", -1: "below"}
    return tuple(
        Region(axis.point(first[start]), axis.point(last[stop - 1]), kinds[sides[start]], label)
        for start, stop in pairwise(edges)
        if sides[start]
    )
