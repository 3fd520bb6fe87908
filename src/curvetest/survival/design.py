"""Rows of survival data, sorted into risk sets, with their covariates as standardised columns."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from curvetest.arrays import Bools, Floats, Ints
from curvetest.survival.cox import NoEstimateError
from curvetest.survival.risk import RiskSets, risk_sets
from curvetest.survival.subjects import Subjects

# The quantiles of a spline's outer knots. The others lie evenly between them.
_OUTER_KNOTS = (0.05, 0.95)


@dataclass(frozen=True)
class Design:
    """`x` is (columns, sorted rows): the covariates divided by `scales`. `terms` gives each covariate's columns."""

    risk: RiskSets
    x: Floats
    scales: Floats
    terms: tuple[slice, ...]
    subjects: Subjects | None


def design_of(
    time: Floats,
    event: Bools,
    covariates: Sequence[tuple[Floats | Ints, int]],
    entry: Floats | None = None,
    stratum: Ints | None = None,
    subject: Ints | None = None,
) -> Design:
    """Covariates are (values, levels): numbers where levels is 0, and otherwise codes with 0 the reference."""
    risk, order = risk_sets(time, event, entry, stratum)
    edges = np.cumsum([0, *(max(levels - 1, 1) for _, levels in covariates)]).tolist()
    terms = tuple(map(slice, edges[:-1], edges[1:]))
    x = np.empty((edges[-1], len(time)))
    for term, (values, levels) in zip(terms, covariates, strict=True):
        x[term] = values[order] == np.arange(1, levels)[:, None] if levels else values[order]
    scales = _standardise(x, None if stratum is None else stratum[order])
    return Design(risk, x, scales, terms, Subjects.of(subject, order))


def natural_spline(values: Floats, at_events: Floats, most: int) -> list[Floats]:
    """A line, and the bends of a natural cubic spline: at most `most` columns.

    The knots are values at which events occurred, since a bend with no event on one side has no finite estimate.
    """
    knots = np.unique(np.quantile(at_events, np.linspace(*_OUTER_KNOTS, most + 1), method="nearest"))
    if len(knots) < 3:
        return [values]
    unit, knots = ((part - knots[0]) / (knots[-1] - knots[0]) for part in (values, knots))
    cubes = [(np.maximum(unit - knot, 0) ** 3 - np.maximum(unit - 1, 0) ** 3) / (1 - knot) for knot in knots[:-1]]
    # Between crowded knots these columns are nearly alike, so each keeps only what it adds to those before it.
    columns = np.column_stack([np.ones(len(unit)), unit, *(cube - cubes[-1] for cube in cubes[:-1])])
    return [values, *np.linalg.qr(columns)[0].T[2:]]


def _standardise(x: Floats, stratum: Ints | None) -> Floats:
    """Centre each column, within strata, and scale it to unit variance, in place. Returns the scales."""
    scales = np.empty(len(x))
    counts = None if stratum is None else np.bincount(stratum)
    for column, values in enumerate(x):
        # A power of two scales exactly, and keeps the squares of huge or tiny values in range.
        exponent = np.frexp(max(values.max(), -values.min()))[1]
        np.ldexp(values, -exponent, out=values)
        values -= values.mean()
        if stratum is not None and counts is not None:
            values -= (np.bincount(stratum, values) / counts)[stratum]
        spread = np.sqrt(values @ values / len(values))
        if max(values.max(), -values.min()) < 1e-14 or values.max() == values.min():
            raise NoEstimateError("constant", np.array([column]))
        values /= spread
        scales[column] = np.ldexp(spread, exponent)
    return scales
