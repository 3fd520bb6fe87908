"""Do the groups have the same hazard at all times, and so the same survival curve?"""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from curvetest.data.columns import label_text
from curvetest.data.options import error_rate
from curvetest.data.survival import MOST_LEVELS, Covariate, SurvivalSample, prepare_survival
from curvetest.errors import InputError
from curvetest.present.parts import Estimate, Panels
from curvetest.present.result import Result, Verdict
from curvetest.present.text import amount_text, count_text, estimate_text, listing, pvalue_text
from curvetest.questions.adjusted_hazards import adjusting_columns, adjustment_notes, adjustments_of
from curvetest.questions.findings import Findings, Status
from curvetest.questions.hazards import (
    design_for,
    evidence_of,
    group_sizes,
    hazard_findings,
    left_out_notes,
    lone_subject,
    no_estimate,
    rows_text,
    subject_notes,
    too_little,
)
from curvetest.questions.restricted_means import Survival
from curvetest.survival.cox import NoEstimateError
from curvetest.survival.difference import group_difference

# The summary gives the means of this many groups.
_MOST_DESCRIBED = 5


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class EqualHazardsResult(Result):
    """Whether the groups' survival curves differ.

    Attributes
    ----------
    pvalue, log10_bayes_factor
        The evidence that any of them do, over the whole of follow-up.
    events
        The number of events among the `n` rows.
    horizon
        The time up to which the means are taken. For dates, it is in days from the first entry.
    restricted_means, standard_errors
        For each group, the mean time without an event up to the horizon: the area under its Kaplan-Meier curve.
        Neither `adjust` nor `strata` changes them.
    contrasts
        `contrasts[a, b]` is the restricted mean of a minus that of b.
    adjustments
        For each column of `adjust`, its hazard ratios within the groups: of each label against the first, or of a
        number's upper quartile against its lower.
    """

    pvalue: float
    log10_bayes_factor: float
    events: int
    horizon: float
    restricted_means: Mapping[Hashable, Estimate]
    standard_errors: Mapping[Hashable, float]
    contrasts: Mapping[tuple[Hashable, Hashable], Estimate]


def equal_hazards(
    time: Any,
    event: Any,
    group: Any,
    *,
    data: Any = None,
    horizon: Any = None,
    entry: Any = None,
    strata: Any = None,
    adjust: Any = None,
    categorical: Any = (),
    subject: Any = None,
    event_value: Any = None,
    time_unit: str | None = None,
    alpha: float = 0.05,
) -> EqualHazardsResult:
    """Test whether groups have the same survival curve, without assuming that their hazards are proportional.

    Parameters
    ----------
    time
        When each row had its event or was censored: numbers or durations, from zero up.
    event
        1 or True for an event, 0 or False for censoring.
    group
        One column or several, which label two or more groups.
    data
        A pandas, Polars or Arrow table, or a dict. The other arguments are then column names.
    horizon
        The time up to which the restricted means are taken: a number, or for durations also text such as "2y". By
        default, the last time at which every curve is known. The test does not depend on it.
    entry
        When each row came under observation, for delayed entry and start-stop rows. It is at risk over (entry, time].
    strata
        One column or several. The test compares the groups within each stratum.
    adjust
        One column or several that the test allows for, by a Cox model. Labels are factors; a number's effect may bend.
    categorical
        Names of numeric columns of `adjust` to treat as labels.
    subject
        One column or several, naming the unit whose rows are dependent: a person with recurrent events, or with two
        eyes. Intervals and the test then use robust (sandwich) variances.
    event_value
        The value of `event` that marks an event. Every other value is then censoring.
    time_unit
        Its name, such as "days", for estimates, sentences and axes.
    alpha
        The error rate of a claim. Intervals have level 1 - alpha.

    Returns
    -------
    EqualHazardsResult
        The verdict is "different" or "inconclusive".

    Raises
    ------
    InputError
        For a bad cell, one group, too few events or subjects, a horizon beyond a group's follow-up, or groups that
        cannot be told from the strata or from what is adjusted for.
    """
    alpha = error_rate(alpha)
    if group is None:
        raise InputError("group is required")
    sample = prepare_survival(
        time,
        event,
        adjust,
        group=group,
        data=data,
        entry=entry,
        strata=strata,
        subject=subject,
        categorical=categorical,
        event_value=event_value,
        time_unit=time_unit,
    )
    findings = assess(sample, alpha=alpha, horizon=horizon)
    if findings.status[0] != Status.OK:
        raise InputError(findings.reason[0])
    return describe(sample, findings, alpha)


def assess(sample: SurvivalSample, *, alpha: float = 0.05, horizon: Any = None) -> Findings:
    """The evidence, as a batch of one series. Degenerate data get a status, and only a bad option an exception."""
    assert sample.group is not None and sample.whole is not None
    horizon = None if horizon is None else sample.axis.length(horizon, "horizon")
    groups = Covariate(sample.group.name, sample.group.codes, tuple(map(label_text, sample.group.names)))
    problem = _unfit_groups(sample, sample.whole) or too_little(sample, [groups, *sample.covariates])
    if problem := problem or lone_subject(sample, [groups]):
        return Findings.refused(*problem)
    columns = [groups, *adjusting_columns(sample)]
    try:
        pvalue, log_bayes_factor = evidence_of(group_difference(design_for(sample, columns)))
        survival = Survival.of(sample.whole, horizon, alpha)
    except NoEstimateError as error:
        return Findings.refused(*_no_comparison(sample, columns, error))
    except InputError as error:
        return Findings.refused(Status.TOO_FEW, str(error))
    findings = hazard_findings(Verdict.DIFFERENT, Status.OK, "", pvalue, log_bayes_factor, (survival, columns[1:]))
    contrast = next(iter(survival.contrasts.values()))
    return replace(
        findings,
        evidence={**findings.evidence, "horizon": np.array([survival.horizon])},
        estimates={"contrast": np.array([[contrast.value, contrast.low, contrast.high]])},
    )


def describe(sample: SurvivalSample, findings: Findings, alpha: float) -> EqualHazardsResult:
    """Put the findings, whose status is ok, into words."""
    assert sample.whole is not None
    (survival, columns), groups = findings.detail, sample.whole.group
    assert groups is not None
    pvalue = float(findings.evidence["pvalue"][0])
    notes = [
        f"A score test was applied to {rows_text(sample)}.",
        group_sizes(sample.whole, groups.name, [label_text(name) for name in groups.names], groups.codes),
        "The test looks for a constant, linear or smooth log hazard ratio over the whole of follow-up.",
        "Censoring is taken to be independent of the event.",
        *adjustment_notes(columns),
        *subject_notes(sample),
        *survival.notes(),
        *left_out_notes(sample),
    ]
    return EqualHazardsResult(
        question="equal hazards",
        verdict=findings.verdict(alpha),
        n=len(sample.whole.time),
        missing=sample.missing,
        alpha=alpha,
        pvalue=pvalue,
        log10_bayes_factor=float(findings.evidence["log10_bayes_factor"][0]),
        events=int(np.count_nonzero(sample.event)),
        horizon=survival.horizon,
        restricted_means=survival.means,
        standard_errors=survival.standard_errors,
        contrasts=survival.contrasts,
        adjustments=adjustments_of(sample, columns, alpha),
        summary=_summary(sample, survival, pvalue, alpha),
        notes=tuple(notes),
        panels=Panels(lambda: [survival.panel()]),
    )


def _unfit_groups(sample: SurvivalSample, whole: SurvivalSample) -> tuple[Status, str] | None:
    assert sample.group is not None and whole.group is not None
    name, count = whole.group.name, len(whole.group.names)
    if not 2 <= count <= MOST_LEVELS:
        status = Status.TOO_FEW if count < 2 else Status.FAILED
        return status, f"{name!r} has {count_text(count, 'group')}, and a comparison takes 2 to {MOST_LEVELS}"
    if len(sample.group.names) < count:
        levels = listing([repr(owner) for owner in dict.fromkeys(owner for owner, *_ in sample.eventless)])
        return Status.FAILED, f"a group of {name!r} cannot be told from a level of {levels} that has no events"
    return None


def _no_comparison(sample: SurvivalSample, columns: Sequence[Covariate], error: NoEstimateError) -> tuple[Status, str]:
    groups = columns[0]
    if error.columns.min() >= groups.width:
        return no_estimate(sample, columns, error)
    owners = [column.name for column in columns for _ in range(column.width)]
    if others := dict.fromkeys(repr(owners[index]) for index in error.columns if index >= groups.width):
        return Status.FAILED, f"the groups of {groups.name!r} cannot be told from {listing([*others])}"
    within = "" if sample.strata is None else f" in one stratum of {sample.strata.name!r}"
    return Status.TOO_FEW, (
        f"the groups of {groups.name!r} cannot all be compared: some are never at risk together{within} "
        "at an event that leaves a survivor"
    )


def _summary(sample: SurvivalSample, survival: Survival, pvalue: float, alpha: float) -> tuple[str, ...]:
    contrasts, name = survival.contrasts, survival.contrasts.labels.name
    allowed = [covariate.name for covariate in sample.covariates] + ([sample.strata.name] if sample.strata else [])
    compared = f"The {'event rates' if survival.recur else 'survival curves'}"
    evidence = (f", allowing for {listing(allowed)}" if allowed else "") + f" ({pvalue_text(pvalue)})"
    if pvalue <= alpha:
        opening = f"{compared} differ by {name}{evidence}."
    else:
        opening = f"{compared} were not found to differ by {name}{evidence}, which does not show that they are equal."
    # The first mean gives the unit, and the level of the intervals.
    means = [
        f"{estimate_text(replace(mean, unit='')) if index else estimate_text(mean, alpha)} "
        f"for {name} {label_text(label)}"
        for index, (label, mean) in enumerate(list(survival.means.items())[:_MOST_DESCRIBED])
    ]
    pairs = list(contrasts.items())[: _MOST_DESCRIBED - 1]
    differences = [f"{estimate_text(replace(own, unit=''))} for {name} {label_text(pair[0])}" for pair, own in pairs]
    sentences = [
        opening,
        f"Up to {amount_text(survival.horizon, contrasts.unit)}, the {'unadjusted ' * bool(allowed)}restricted mean "
        f"time to {'the first' if survival.recur else 'the'} event is {listing(means)}.",
        f"The difference from {name} {label_text(contrasts.labels.names[0])} is {listing(differences)}.",
    ]
    if len(contrasts) > len(pairs):
        sentences.append(f"These are {_MOST_DESCRIBED} of the {len(contrasts) + 1} groups.")
    if pvalue <= alpha and len(contrasts) == 1 and pairs[0][1].low < 0 < pairs[0][1].high:
        sentences.append("Curves can differ while their means do not, as when they cross.")
    return tuple(sentences)
