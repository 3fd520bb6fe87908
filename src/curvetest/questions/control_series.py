"""From treated and control series to the one series, their gap, in which a change is sought."""

from dataclasses import replace
from typing import Any

import numpy as np

from curvetest.arrays import Bools, Floats, sorted_distinct
from curvetest.data.columns import Labels, label_text
from curvetest.data.sample import Response, Sample
from curvetest.errors import InputError
from curvetest.infer.changes import Doubts
from curvetest.infer.controls import CONTROLS, Gap
from curvetest.model.basis import Warp
from curvetest.model.noise import WHITE
from curvetest.model.steps import ROUNDING
from curvetest.model.terms import ADJUST, LEVEL
from curvetest.present.text import count_text, position_text
from curvetest.questions.change_report import Contrast
from curvetest.questions.observed import Observed, level_runs
from curvetest.questions.record import Record


def treated_labels(group: Labels | None, reference: Any) -> Bools:
    """For each of the group's labels."""
    if group is None:
        if reference is not None:
            raise InputError("reference names the control series, so it needs group")
        return np.zeros(0, dtype=bool)
    several = isinstance(reference, set | frozenset | list) or np.ndim(reference) > bool(group.factors)
    if not (controls := [] if reference is None else [*reference] if several else [reference]):
        raise InputError(f"group needs reference: which labels of {group.name!r} are the controls?")
    treated = np.ones(len(group.names), dtype=bool)
    treated[[group.position(label) for label in controls]] = False
    if not treated.any():
        raise InputError(f"reference holds every label of {group.name!r}, so no series is left to have changed")
    return treated


def shared_positions(sample: Sample, reference: Any, fewest: int) -> Observed:
    """One series' rows at the positions that both sides have. Where each has several subjects, it needs two there."""
    assert sample.group is not None
    treated, levels = treated_labels(sample.group, reference)[sample.group.codes], level_runs(sample.x)
    units = sample.cluster or sample.subject
    codes = np.zeros(len(treated), dtype=int) if units is None else units.codes
    counts = [
        np.bincount(sorted_distinct((levels.index * len(codes) + codes)[side]) // len(codes), minlength=len(levels))
        for side in (treated, ~treated)
    ]
    several = all(codes[side].any() and np.ptp(codes[side]) for side in (treated, ~treated))
    if (shared := np.minimum(*counts) > several).sum() < fewest:
        each = f" with two of {units.name!r} on each side" if units and several else ""
        raise InputError(
            f"the reference and the other groups of {sample.group.name!r} share "
            f"{count_text(int(shared.sum()), 'value')} of {sample.axis.name!r}{each}, and at least {fewest} are "
            "needed" + "; round the times of the visits" * several
        )
    sample = sample.rows(levels.repeat(shared))
    return Observed.of(sample, Warp(sample.x[0], sample.x[-1]))


def check_groups(sample: Sample, dates: Floats | None) -> None:
    """One that joins or leaves at a date has no level on its other side, and would pass for a change."""
    assert sample.group is not None
    for date in () if dates is None else dates:
        before = sample.x < date - ROUNDING * np.ptp(sample.x)
        for side, word in ((before, "before"), (~before, "from")):
            if (absent := np.setdiff1d(sample.group.codes, sample.group.codes[side])).size:
                label, at = label_text(sample.group.names[absent[0]]), position_text(sample.axis.point(date))
                raise InputError(f"{label!r} of {sample.group.name!r} has no value {word} at={at}; leave it out")


def contrast_of(both: Observed, reference: Any, expected: Floats) -> tuple[Contrast, Sample, Observed, Doubts]:
    """The gap as a series of measurements, and what the design says of its variance.

    Where each side has several subjects, every row stands for the gap, so that their scatter can judge it.
    """
    sample, rows, size = both.sample, both.rows, both.units.size[0]
    assert sample.group is not None
    treated = treated_labels(sample.group, reference)[sample.group.codes]
    position = np.searchsorted(rows.levels, rows.u)
    gap = Gap.of(both.model(WHITE, LEVEL), both.y, position, treated, expected)
    units = 1 if rows.sampled is None else min(len(np.unique(rows.sampled[side])) for side in (treated, ~treated))
    own = replace(
        sample,
        response=Response(sample.response.name, unit=sample.response.unit),
        group=None,
        error=None,
        size=None,
        side=None,
        adjust=(),
    )
    if units > 1:
        kept, contrasted = np.argsort(position, kind="stable"), gap.pseudo_values
        own = own.rows(kept)
    else:
        kept, contrasted = np.arange(len(rows.levels)), gap.between
        own = replace(own, subject=None, cluster=None).rows(np.unique(position, return_index=True)[1])
        if both.family.size is not None:
            own = replace(own, error=size * np.sqrt((1 / gap.information).sum(axis=0))[None])
    y = size * (contrasted(gap.values)[kept] + gap.between(gap.levels).mean())[None]
    if np.ptp(y) <= ROUNDING**0.5 * size:
        raise InputError(f"the gap in {sample.response.name!r} between the groups of {sample.group.name!r} is constant")
    # The engine sorts the rows by subject, and `origin` tells how.
    observed = Record.observing(own := replace(own, y=y, origin=np.arange(len(kept))))[1]
    order, inputs = kept[observed.sample.origin], {}
    if both.bases:
        columns = np.array([contrasted(column)[order] for column in rows.inputs[ADJUST]])
        inputs[ADJUST] = columns - columns.mean(axis=1, keepdims=True)
    controls = gap.controls(rows.levels) if units == 1 else None
    if controls:
        inputs[CONTROLS] = controls.factors(gap.between(gap.values))
    observed = replace(
        observed,
        sample=replace(observed.sample, origin=None if units == 1 or sample.origin is None else sample.origin[order]),
        rows=observed.rows.with_inputs(**inputs),
        units=replace(observed.units, response=sample.response),
        bases=both.bases,
    )
    return Contrast(both, gap), own, observed, Doubts(units - 1 if units > 1 else np.inf, controls)
