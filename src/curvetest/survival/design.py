"""Rows of survival data, sorted into risk sets, with their covariates as standardised columns."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from curvetest.arrays import Bools, Floats, Ints
from curvetest.survival.cohort import Cohort
from curvetest.survival.cox import NoEstimateError
from curvetest.survival.risk import gathered, risk_sets
from curvetest.survival.subjects import Subjects

# The quantiles of a spline's outer knots. The others lie evenly between them.
_OUTER_KNOTS = (0.05, 0.95)


@dataclass(frozen=True)
class Design:
    """The cohort's columns are the covariates divided by `scales`. `terms` gives each covariate's columns."""

    cohort: Cohort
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
    edges = [0, *accumulate(max(levels - 1, 1) for _, levels in covariates)]
    terms = tuple(map(slice, edges[:-1], edges[1:]))
    x = np.empty((edges[-1], len(time)))
    for term, (values, levels) in zip(terms, covariates, strict=True):
        if levels:
            x[term] = gathered(np.asarray(values, dtype=int), order, levels) == np.arange(1, levels)[:, None]
        else:
            values.astype(float, copy=False).take(order, out=x[term.start], mode="clip")
    scales = _standardise(x, risk.row_edges)
    return Design(Cohort(risk, x), scales, terms, Subjects.of(subject, order))


def natural_spline(values: Floats, at_events: Floats, most: int) -> list[Floats]:
    """A line, and the bends of a natural cubic spline: at most `most` columns.

    The knots are values at which events occurred, since a bend with no event on one side has no finite estimate.
    """
    knots = np.unique(np.quantile(at_events, np.linspace(*_OUTER_KNOTS, most + 1), method="nearest"))
    if len(knots) < 3:
        return [values]
    unit, knots = ((part - knots[0]) / (knots[-1] - knots[0]) for part in (values, knots))
    *beyond, last = (part * part * part for knot in knots for part in [np.maximum(unit - knot, 0)])
    cubes = [(cube - last) / (1 - knot) for cube, knot in zip(beyond, knots[:-1], strict=True)]
    return [values, *(cube - cubes[-1] for cube in cubes[:-1])]


def _standardise(x: Floats, edges: Ints) -> Floats:
    """Centre each column, within the strata between `edges`, and scale it to unit variance, in place."""
    scales = np.empty(len(x))
    for column, values in enumerate(x):
        # A power of two scales exactly, and keeps the squares of huge or tiny values in range.
        exponent = math.frexp(max(values.max(), -values.min()))[1]
        np.ldexp(values, -exponent, out=values)
        values -= values.sum() / len(values)
        if len(edges) > 2:
            counts = edges[1:] - edges[:-1]
            values -= (np.add.reduceat(values, edges[:-1]) / counts).repeat(counts)
        spread, high, low = math.sqrt(values @ values / len(values)), values.max(), values.min()
        if max(high, -low) < 1e-14 or high == low:
            raise NoEstimateError("constant", np.array([column]))
        values /= spread
        scales[column] = math.ldexp(spread, exponent)
    return scales
