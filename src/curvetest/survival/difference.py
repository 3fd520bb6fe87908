"""The score for any difference between the hazards of groups, under the model in which there is none."""

from dataclasses import replace

import numpy as np

from curvetest.arrays import Floats
from curvetest.survival.cox import NoEstimateError, fit_cox, require_full_rank
from curvetest.survival.departure import Departure, from_no_effect
from curvetest.survival.design import Design
from curvetest.survival.intervals import cut_follow_up, settle
from curvetest.survival.residuals import Residuals
from curvetest.survival.risk import RiskSets


def group_difference(design: Design) -> Departure:
    """The groups are the first term, and the others are adjusted for.

    No hazard ratio of the groups is estimated, so a group may be without events.
    """
    risk, x, groups, subjects = design.risk, design.x, design.terms[0], design.subjects
    beta = np.zeros(len(x))
    if len(x) > groups.stop:
        try:
            beta[groups.stop :] = _adjusting_effects(risk, x[groups.stop :])
        except NoEstimateError as error:
            raise NoEstimateError(error.cause, error.columns + groups.stop) from None
    residuals = Residuals(risk, x, beta)
    information = residuals.total().information[0]
    require_full_rank(information, len(risk.deaths))
    intervals = cut_follow_up(risk, [residuals.information_on(groups, np.linalg.inv(information[groups, groups]))])
    sums = residuals.sums(intervals.of_block, len(intervals))
    if subjects is not None:
        effective = subjects.effective(x, residuals.expected(), np.linalg.inv(information), design.terms)
        sums = replace(sums, by_subject=subjects.scores(risk, x, intervals, beta[:, None]), effective=effective)
    return from_no_effect(sums, groups)


def _adjusting_effects(risk: RiskSets, x: Floats) -> Floats:
    residuals = Residuals(risk, x, fit_cox(risk, x).coefficients)
    return settle(risk, x, residuals, cut_follow_up(risk, [risk.sizes.astype(float)]))[0]
