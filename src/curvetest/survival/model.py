"""The constant-effect fit, and the residual sums that every later step of the test of proportionality uses."""

from dataclasses import dataclass, replace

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
    cohort, subjects = design.cohort, design.subjects
    cox, dof = fit_cox(cohort), np.full(len(cohort.x), np.inf)
    at_cox = Residuals(
        cohort, cox.coefficients, terms=design.terms, covariance=cox.covariance, by_row=subjects is not None
    )
    intervals, leverage = cut_follow_up(cohort.risk, at_cox.by_term), at_cox.leverage()
    beta, residuals = settle(cohort, cox.coefficients, intervals, by_row=subjects is not None)
    sums = residuals.sums
    if subjects is not None:
        effective = subjects.effective(cohort, at_cox.parts, cox.covariance)
        by_subject = subjects.scatter_root(cohort, residuals.parts, intervals.of_block, len(intervals))
        sums = replace(sums, by_subject=by_subject, effective=np.concatenate([effective(own) for own in design.terms]))
        dof = np.maximum(np.concatenate([effective(slice(own, own + 1)) for own in range(len(beta))]) - 1, 1)
        cox = subjects.sandwich(cohort, cox)
    return ConstantModel(cohort, design.scales, design.terms, subjects, cox, dof, intervals, beta, sums, leverage)


def constant_effects(design: Design) -> tuple[CoxFit, Floats]:
    """The model's `cox` and `dof` alone. Only subjects need its residuals for those."""
    if design.subjects is None:
        return fit_cox(design.cohort), np.full(len(design.scales), np.inf)
    model = fit_constant(design)
    return model.cox, model.dof
