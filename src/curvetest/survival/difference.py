"""The score for any difference between the hazards of groups, under the model in which there is none."""

from dataclasses import replace

import numpy as np

from curvetest.arrays import Floats
from curvetest.survival.cohort import Cohort
from curvetest.survival.cox import NoEstimateError, fit_cox, require_full_rank
from curvetest.survival.departure import Departure, from_no_effect
from curvetest.survival.design import Design
from curvetest.survival.intervals import cut_follow_up, settle
from curvetest.survival.residuals import Residuals


def group_difference(design: Design) -> Departure:
    """The groups are the first term, and the others are adjusted for.

    No hazard ratio of the groups is estimated, so a group may be without events.
    """
    cohort, groups, subjects = design.cohort, design.terms[0], design.subjects
    beta = np.zeros(len(cohort.x))
    if len(beta) > groups.stop:
        try:
            beta[groups.stop :] = _adjusting_effects(Cohort(cohort.risk, cohort.x[groups.stop :]))
        except NoEstimateError as error:
            raise NoEstimateError(error.cause, error.columns + groups.stop) from None
    # The weight of a single column is of no consequence, so one sweep serves.
    whole = Residuals(cohort, beta, terms=[groups], covariance=np.eye(len(beta)))
    information = whole.sums.information[0]
    require_full_rank(information, cohort.risk.events)
    if groups.stop > 1:
        whole = Residuals(cohort, beta, terms=[groups], covariance=np.linalg.inv(information[groups, groups]))
    intervals = cut_follow_up(cohort.risk, whole.by_term)
    residuals = Residuals(cohort, beta, intervals.of_block, len(intervals), by_row=subjects is not None)
    sums = residuals.sums
    if subjects is not None:
        effective = subjects.effective(cohort, residuals.parts, np.linalg.inv(information))
        by_subject = subjects.scatter_root(cohort, residuals.parts, intervals.of_block, len(intervals))
        sums = replace(sums, by_subject=by_subject, effective=effective(groups))
    return from_no_effect(sums, groups)


def _adjusting_effects(cohort: Cohort) -> Floats:
    intervals = cut_follow_up(cohort.risk, cohort.risk.sizes[None].astype(float))
    return settle(cohort, fit_cox(cohort).coefficients, intervals)[0]
