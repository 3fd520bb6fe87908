"""The constant-effect fit, and the residual sums that every later step of the test of proportionality uses."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from curvetest.arrays import Floats
from curvetest.survival.cox import CoxFit, fit_cox
from curvetest.survival.design import Design
from curvetest.survival.intervals import Intervals, cut_follow_up, settle
from curvetest.survival.residuals import IntervalSums, Residuals


@dataclass(frozen=True)
class ConstantModel(Design):
    """`sums` are taken at `beta`, which differs from Cox's only with heavy ties.

    With subjects, `cox` has the sandwich covariance, whose degrees of freedom for each column are `dof`.
    """

    cox: CoxFit
    dof: Floats
    intervals: Intervals
    beta: Floats
    sums: IntervalSums
    leverage: Floats


def fit_constant(design: Design) -> ConstantModel:
    risk, x, subjects = design.risk, design.x, design.subjects
    cox, dof = fit_cox(risk, x), np.full(len(x), np.inf)
    residuals = Residuals(risk, x, cox.coefficients)
    intervals = cut_follow_up(risk, (residuals.information_on(term, cox.covariance) for term in design.terms))
    beta, sums = settle(risk, x, residuals, intervals)
    if subjects is not None:
        effective = partial(subjects.effective, x, residuals.expected(), cox.covariance)
        by_subject = subjects.scores(risk, x, intervals, beta[:, None])
        sums = replace(sums, by_subject=by_subject, effective=effective(design.terms))
        dof = np.maximum(effective([slice(column, column + 1) for column in range(len(x))]) - 1, 1)
        cox = subjects.sandwich(risk, x, cox)
    return ConstantModel(
        risk, x, design.scales, design.terms, subjects, cox, dof, intervals, beta, sums, residuals.leverage()
    )
