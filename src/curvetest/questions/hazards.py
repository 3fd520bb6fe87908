"""What the questions about hazards share: the checks of a sample, the score test, and some sentences."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from curvetest.data.columns import group_counts
from curvetest.data.survival import Covariate, SurvivalSample
from curvetest.infer.modes import Shape
from curvetest.infer.score import known_variance_test
from curvetest.present.result import Verdict
from curvetest.present.text import count_text, group_sizes_text, listing
from curvetest.questions.findings import Claim, Findings, Status
from curvetest.survival.cox import NoEstimateError
from curvetest.survival.departure import Departure
from curvetest.survival.design import Design, design_of

# For one coefficient. Each further one needs one more.
FEWEST_EVENTS = FEWEST_SUBJECTS = 5


def design_for(sample: SurvivalSample, covariates: Sequence[Covariate]) -> Design:
    coded = [(covariate.values, len(covariate.levels)) for covariate in covariates]
    stratum, subject = (None if part is None else part.codes for part in (sample.strata, sample.subject))
    return design_of(sample.time, sample.event, coded, sample.entry, stratum, subject)


def evidence_of(departure: Departure) -> tuple[float, float]:
    """The p-value and the log Bayes factor."""
    variances, axes = np.linalg.eigh(np.asarray(departure.shapes))
    shapes = list(map(Shape, axes * np.sqrt(np.maximum(variances, 0))[:, None], departure.weights))
    evidence = known_variance_test(departure.score, departure.variance, shapes)
    return float(evidence.pvalue[0]), float(evidence.log_bayes_factor[0])


def hazard_findings(
    claim: Verdict,
    status: Status,
    reason: str,
    pvalue: float = np.nan,
    log_bayes_factor: float = np.nan,
    detail: Any = None,
) -> Findings:
    """A batch of one series."""
    tail = np.array([pvalue])
    return Findings(
        status=np.array([status], dtype=object),
        reason=np.array([reason], dtype=object),
        claims=(Claim(np.array([claim], dtype=object), tail),),
        evidence={"pvalue": tail, "log10_bayes_factor": np.array([log_bayes_factor / np.log(10)])},
        detail=detail,
    )


def too_little(sample: SurvivalSample, covariates: Sequence[Covariate]) -> tuple[Status, str] | None:
    """Why the events, the subjects or the covariates' spread cannot support a test, if so."""
    events, further = int(np.count_nonzero(sample.event)), sum(covariate.width for covariate in covariates) - 1
    for covariate in covariates if len(sample.time) > 1 else ():
        if covariate.values.min() == covariate.values.max():
            return Status.CONSTANT, f"covariate {covariate.name!r} is constant"
    if events < FEWEST_EVENTS + further:
        found = f"{count_text(events, 'event')} in {count_text(len(sample.time), 'usable row')}"
        return Status.TOO_FEW, f"found {found}, but the test needs at least {FEWEST_EVENTS + further} events"
    if sample.subject is None:
        return None
    having = len(np.unique(sample.subject.codes[sample.event]))
    if having < FEWEST_SUBJECTS + further:
        found = f"{sample.subject.name!r} has {count_text(having, 'subject')} with an event"
        return Status.TOO_FEW, f"{found}, but robust variances need at least {FEWEST_SUBJECTS + further}"
    return None


def lone_subject(sample: SurvivalSample, covariates: Sequence[Covariate]) -> tuple[Status, str] | None:
    """A level of one subject shows no scatter, so its robust variance would be far too small."""
    if (subject := sample.subject) is None:
        return None
    for covariate in covariates:
        for code, level in enumerate(covariate.levels):
            if np.ptp(subject.codes[covariate.values == code]) == 0:
                return Status.TOO_FEW, (
                    f"{level!r} of {covariate.name!r} has only one subject, so it is confounded with {subject.name!r}"
                )
    return None


def no_estimate(sample: SurvivalSample, covariates: Sequence[Covariate], error: NoEstimateError) -> tuple[Status, str]:
    owners = [covariate.name for covariate in covariates for _ in range(covariate.width)]
    names = listing([repr(name) for name in dict.fromkeys(owners[column] for column in error.columns)])
    among = "among the rows at risk of an event" + ("" if sample.strata is None else " in each stratum")
    return {
        "constant": (Status.CONSTANT, f"covariate {names}, or a level of it, is constant {among}"),
        "collinear": (Status.FAILED, f"the columns of {names} are collinear {among}; leave one out"),
        "separated": (
            Status.FAILED,
            f"the order of the events is perfectly separated by {names}, so a hazard ratio is infinite; "
            "merge rare levels, or use strata",
        ),
        "extreme": (
            Status.FAILED,
            f"the Cox fit did not converge: {names} has extreme values, or separates the events almost perfectly",
        ),
    }[error.cause]


def rows_text(sample: SurvivalSample) -> str:
    return (
        f"{count_text(int(np.count_nonzero(sample.event)), 'event')} in {count_text(len(sample.time), 'row')}"
        + ("" if sample.entry is None else ", each at risk only after its entry")
        + ("" if sample.strata is None else f", stratified by {sample.strata.name}")
    )


def group_sizes(sample: SurvivalSample, name: str, labels: Sequence[str], codes: Any) -> str:
    noun = "row" if sample.subject is None else "subject"
    members = group_sizes_text(name, labels, group_counts(codes, len(labels), sample.subject), noun)
    events = group_sizes_text(name, labels, group_counts(codes[sample.event], len(labels)), "event")
    return f"There were {members}, with {events}."


def subject_notes(sample: SurvivalSample) -> list[str]:
    if sample.subject is None:
        return []
    subjects = f"{count_text(len(sample.subject.names), 'subject')} of {sample.subject.name}"
    return [f"Variances are robust (sandwich), and allow for any dependence within each of the {subjects}."]


def left_out_notes(sample: SurvivalSample) -> list[str]:
    notes = [
        f"Level {level} of {name} has no events and cannot inform the test: {count_text(rows, 'row')} left out."
        for name, level, rows in sample.eventless
    ]
    if sample.missing:
        notes.append(f"Left out {count_text(sample.missing, 'row')} with a missing value.")
    return notes
