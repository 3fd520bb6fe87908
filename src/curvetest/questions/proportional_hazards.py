"""Are the hazards proportional, or does a covariate's hazard ratio change with time?"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from curvetest.arrays import Floats
from curvetest.data.axis import Axis
from curvetest.data.options import error_rate
from curvetest.data.survival import SurvivalSample, prepare_survival
from curvetest.errors import InputError
from curvetest.present.result import Result, Verdict
from curvetest.present.text import listing, pvalue_text
from curvetest.questions.findings import Findings, Status
from curvetest.questions.hazard_ratios import Term, effect_panel, effect_text, effects_of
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
from curvetest.survival.course import fit_course
from curvetest.survival.cox import NoEstimateError
from curvetest.survival.departure import with_others_constant, with_others_free
from curvetest.survival.model import ConstantModel, fit_constant

# A term with a larger adjusted p-value than this is not worth a second test, which could only raise it.
_SUSPECT = 0.2
# The summary describes this many effects, strongest evidence first.
_MOST_DESCRIBED = 4


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class ProportionalHazardsResult(Result):
    """Whether any hazard ratio changes with time.

    Attributes
    ----------
    pvalue, log10_bayes_factor
        The evidence that at least one does.
    events
        The number of events among the `n` rows.
    terms
        The answer for each covariate, by name.
    """

    pvalue: float
    log10_bayes_factor: float
    events: int
    terms: Mapping[str, Term]


@dataclass(frozen=True)
class _Detail:
    model: ConstantModel
    pvalues: Floats
    log_bayes_factors: Floats


def proportional_hazards(
    time: Any,
    event: Any,
    covariates: Any,
    *,
    data: Any = None,
    entry: Any = None,
    strata: Any = None,
    subject: Any = None,
    categorical: Any = (),
    event_value: Any = None,
    reference: Any = None,
    within: Any = None,
    time_unit: str | None = None,
    alpha: float = 0.05,
) -> ProportionalHazardsResult:
    """Test whether the hazard ratios of a Cox model are constant over time.

    Parameters
    ----------
    time
        When each row had its event or was censored: numbers or durations, from zero up.
    event
        1 or True for an event, 0 or False for censoring.
    covariates
        One column or several. Numbers are continuous; text, booleans and categories are categorical.
    data
        A pandas, Polars or Arrow table, or a dict. The other arguments are then column names.
    entry
        When each row came under observation, for delayed entry and start-stop rows. It is at risk over (entry, time].
    strata
        One column or several, whose groups each have a baseline hazard of their own.
    subject
        One column or several, naming the unit whose rows are dependent: a person with recurrent events, or with two
        eyes. Intervals and the test then use robust (sandwich) variances.
    categorical
        Names of numeric covariates to treat as categorical.
    event_value
        The value of `event` that marks an event. Every other value is then censoring.
    reference
        The level that the others are compared with, or a dict from covariate to level. By default, the first.
    within
        (low, high): ask only about this stretch of time.
    time_unit
        Its name, such as "days", for estimates, sentences and axes.
    alpha
        The error rate of a claim. Intervals and bands have level 1 - alpha.

    Returns
    -------
    ProportionalHazardsResult
        The verdict is "not proportional" or "inconclusive", overall and in `terms` for each covariate.

    Raises
    ------
    InputError
        For a bad cell, too few events or subjects, or covariates that are constant, collinear or separate the
        events perfectly.
    """
    alpha = error_rate(alpha)
    sample = prepare_survival(
        time,
        event,
        covariates,
        data=data,
        entry=entry,
        strata=strata,
        subject=subject,
        categorical=categorical,
        event_value=event_value,
        time_unit=time_unit,
        reference=reference,
        within=within,
    )
    findings = assess(sample)
    if findings.status[0] != Status.OK:
        raise InputError(findings.reason[0])
    return describe(sample, findings, alpha)


def assess(sample: SurvivalSample) -> Findings:
    """The evidence, as a batch of one series. Degenerate data get a status, not an exception."""
    if problem := _degeneracy(sample):
        return _findings(*problem)
    try:
        model = fit_constant(design_for(sample, sample.covariates))
    except NoEstimateError as error:
        return _findings(*no_estimate(sample, sample.covariates, error))
    if len(model.intervals) < 2:
        return _findings(Status.TOO_FEW, "the covariates can be compared at only one event time, so no change can show")

    marginal, log_bayes_factors = np.transpose(
        [evidence_of(with_others_constant(model.sums, term)) for term in model.terms]
    )
    # A change in one term also shows in those correlated with it. To be blamed, a term must stand with them set free.
    own = marginal.copy()
    for index in np.flatnonzero(_holm(marginal) < _SUSPECT) if len(marginal) > 1 else ():
        own[index] = max(marginal[index], evidence_of(with_others_free(model.sums, model.terms[index]))[0])
    simes = (np.sort(marginal) * len(marginal) / np.arange(1, len(marginal) + 1)).min()
    average = np.logaddexp.reduce(log_bayes_factors) - np.log(len(marginal))
    return _findings(Status.OK, "", simes, average, _Detail(model, _holm(own), log_bayes_factors))


def describe(sample: SurvivalSample, findings: Findings, alpha: float) -> ProportionalHazardsResult:
    """Put the findings, whose status is ok, into the user's units and into words."""
    detail: _Detail = findings.detail
    model = detail.model
    course, converged = fit_course(model)
    terms = {}
    for index, covariate in enumerate(sample.covariates):
        claimed = bool(detail.pvalues[index] <= alpha)
        terms[covariate.name] = Term(
            verdict=Verdict.NOT_PROPORTIONAL if claimed else Verdict.INCONCLUSIVE,
            pvalue=float(detail.pvalues[index]),
            log10_bayes_factor=float(detail.log_bayes_factors[index] / np.log(10)),
            reference=covariate.levels[0] if covariate.levels else None,
            effects=effects_of(covariate, model.terms[index], model, course, sample.axis, alpha, locate=claimed),
        )
    pvalue = float(findings.evidence["pvalue"][0])
    label = sample.axis.label
    return ProportionalHazardsResult(
        question="proportional hazards",
        verdict=findings.verdict(alpha),
        n=len(sample.time),
        missing=sample.missing,
        alpha=alpha,
        pvalue=pvalue,
        log10_bayes_factor=float(findings.evidence["log10_bayes_factor"][0]),
        events=len(model.risk.deaths),
        terms=terms,
        summary=_summary(terms, sample.axis, pvalue, alpha),
        notes=_notes(sample, model, converged),
        panels=tuple(effect_panel(effect, label) for term in terms.values() for effect in term.effects.values()),
    )


def _findings(
    status: Status, reason: str, pvalue: float = np.nan, log_bayes_factor: float = np.nan, detail: Any = None
) -> Findings:
    return hazard_findings(Verdict.NOT_PROPORTIONAL, status, reason, pvalue, log_bayes_factor, detail)


def _degeneracy(sample: SurvivalSample) -> tuple[Status, str] | None:
    if problem := too_little(sample, sample.covariates) or lone_subject(sample, sample.covariates):
        return problem
    for covariate in sample.covariates:
        at_events = covariate.values[sample.event]
        value = at_events[0]
        if (at_events == value).all() and (
            covariate.levels or value in (covariate.values.min(), covariate.values.max())
        ):
            shown = repr(covariate.levels[value]) if covariate.levels else f"{value:g}"
            return Status.TOO_FEW, (
                f"there are no events except where {covariate.name!r} is {shown}, "
                "so its hazard ratio has no estimate and cannot be tested"
            )
    return None


def _holm(pvalues: Floats) -> Floats:
    order = np.argsort(pvalues)
    adjusted = np.empty_like(pvalues)
    adjusted[order] = np.minimum(np.maximum.accumulate(pvalues[order] * np.arange(len(order), 0, -1)), 1)
    return adjusted


def _summary(terms: Mapping[str, Term], axis: Axis, pvalue: float, alpha: float) -> tuple[str, ...]:
    claimed = [name for name, term in terms.items() if term.verdict == Verdict.NOT_PROPORTIONAL]
    if claimed:
        named = listing([f"{name} ({pvalue_text(terms[name].pvalue)})" for name in claimed])
        opening = f"The effect of {named} changes with time."
    elif pvalue <= alpha:
        opening = f"Some effect changes with time ({pvalue_text(pvalue)}), but the data do not single out a covariate."
    else:
        opening = f"No change of a hazard ratio with time was found ({pvalue_text(pvalue)})."
    ranked = sorted(terms.values(), key=lambda term: (term.pvalue, -term.log10_bayes_factor))
    effects = [(term, effect) for term in ranked for effect in term.effects.values()]
    sentences = [
        opening,
        *(effect_text(effect, term.verdict, axis, alpha) for term, effect in effects[:_MOST_DESCRIBED]),
    ]
    changes = [effect.change for _, effect in effects[:_MOST_DESCRIBED] if effect.change is not None]
    if pvalue > alpha and any(not change.low <= 1 <= change.high for change in changes):
        sentences.append("Each interval stands alone, while the test allows for every term and any shape of change.")
    if len(effects) > _MOST_DESCRIBED:
        sentences.append(f"These are {_MOST_DESCRIBED} of the {len(effects)} hazard ratios.")
    return tuple(sentences)


def _notes(sample: SurvivalSample, model: ConstantModel, converged: bool) -> tuple[str, ...]:
    scale = "calendar time" if sample.axis.kind == "dates" else sample.axis.name
    notes = [
        f"A Cox model was fitted to {rows_text(sample)}.",
        *(group_sizes(sample, own.name, own.levels, own.values) for own in sample.covariates[:1] if own.levels),
        *subject_notes(sample),
        "The constant effects use Efron's rule for ties; the test allows for any order of tied events."
        if model.risk.tied
        else "No event times are tied, so Efron's rule for ties is exact.",
        f"The time scale is the information accrued along {scale}, so only the order of the times matters.",
    ]
    if any(not covariate.levels for covariate in sample.covariates):
        notes.append("Numeric covariates are taken to act linearly on the log hazard.")
    if len(sample.covariates) > 1:
        notes.append("The terms' p-values are Holm-adjusted.")
    notes += left_out_notes(sample)
    if not converged:
        notes.append("The curves did not settle and are rough; the verdicts do not rest on them.")
    return tuple(notes)
