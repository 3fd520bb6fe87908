"""What `equal_hazards` adjusts for: its columns, their hazard ratios, and a sentence on each."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby

import numpy as np
from scipy.special import stdtrit

from curvetest.arrays import Floats
from curvetest.data.columns import Labels
from curvetest.data.survival import Covariate, SurvivalSample
from curvetest.present.parts import Estimate
from curvetest.present.text import number
from curvetest.questions.hazard_ratios import ratios
from curvetest.questions.hazards import design_for
from curvetest.survival.cox import NoEstimateError
from curvetest.survival.design import natural_spline
from curvetest.survival.model import fit_constant

# A number's effect gets as many spline coefficients as the events can support, up to a limit.
_EVENTS_PER_COEFFICIENT, _MOST_SPLINE_COEFFICIENTS = 15, 4


def adjusting_columns(sample: SurvivalSample) -> list[Covariate]:
    """A number becomes several columns of its name, the first of which is itself."""
    numbers = sum(not covariate.levels for covariate in sample.covariates)
    spare = np.count_nonzero(sample.event) // _EVENTS_PER_COEFFICIENT - sum(own.width for own in sample.covariates)
    most = int(np.clip(1 + spare // max(numbers, 1), 1, _MOST_SPLINE_COEFFICIENTS))
    columns = []
    for own in sample.covariates:
        values = np.asarray(own.values, dtype=float)
        parts = [own.values] if own.levels else natural_spline(values, values[sample.event], most)
        columns += [replace(own, values=part) for part in parts]
    return columns


def adjustments_of(
    sample: SurvivalSample, columns: Sequence[Covariate], alpha: float
) -> dict[str, dict[str, Estimate]]:
    """Hazard ratios within the groups, which are strata here. There are none if the groups leave no estimate."""
    assert sample.group is not None
    if not columns:
        return {}
    cells = sample.group.codes + (0 if sample.strata is None else sample.strata.codes * len(sample.group.names))
    names, codes = np.unique(cells, return_inverse=True)
    try:
        model = fit_constant(design_for(replace(sample, strata=Labels("", codes, tuple(names))), columns))
    except NoEstimateError:
        return {column.name: {} for column in columns}
    found: dict[str, dict[str, Estimate]] = {}
    own = slice(0, 0)
    for name, parts in _by_name(columns).items():
        own, found[name] = slice(own.stop, own.stop + sum(part.width for part in parts)), {}
        critical = -stdtrit(model.dof[own].min(), alpha / 2)
        for label, contrast in _contrasts(parts).items():
            weights = contrast / model.scales[own]
            margin = critical * np.sqrt(weights @ model.cox.covariance[own, own] @ weights)
            value, low, high = ratios(weights @ model.cox.coefficients[own], margin, 1).tolist()
            found[name][label] = Estimate(value, low, high, "times the hazard")
    return found


def adjustment_notes(columns: Sequence[Covariate]) -> list[str]:
    notes = []
    for name, parts in _by_name(columns).items():
        curve = f"a natural spline of {len(parts)} coefficients" if len(parts) > 1 else "a line"
        form = f"a factor of {len(parts[0].levels)} levels" if parts[0].levels else curve
        notes.append(f"The test allows for {name} as {form}.")
    return notes


def _by_name(columns: Sequence[Covariate]) -> dict[str, list[Covariate]]:
    return {name: list(parts) for name, parts in groupby(columns, key=lambda column: column.name)}


def _contrasts(parts: Sequence[Covariate]) -> dict[str, Floats]:
    """Each label against the first, or a number's upper quartile against its lower, or its ends if those are equal."""
    values, levels = parts[0].values, parts[0].levels
    if levels:
        return {
            f"{name} against {levels[0]}": row for name, row in zip(levels[1:], np.eye(len(levels) - 1), strict=True)
        }
    order = np.argsort(values)
    low, high = order[len(order) // 4], order[-1 - len(order) // 4]
    if values[low] == values[high]:
        low, high = order[0], order[-1]
    ends = (number(float(values[row]), float(values[high] - values[low])) for row in (high, low))
    return {" against ".join(ends): np.array([part.values[high] - part.values[low] for part in parts])}
