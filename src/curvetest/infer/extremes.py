"""The amplitude and the peak of a fitted cycle."""

import numpy as np

from curvetest.arrays import Bools, Floats
from curvetest.model.basis import waves
from curvetest.model.terms import MOST_HARMONICS, Harmonics, turned_by_phase
from curvetest.solve.grid import Grid
from curvetest.solve.posterior import Posterior
from curvetest.solve.sandwich import Sandwich

PHASES = 64
UNSEEN = 3.0  # times its typical variance, from which the cycle at a phase counts as unknown


def known_phases(posterior: Posterior, grid: Grid, name: str) -> tuple[Floats, Bools]:
    """Even phases, and for each series those at which the data fix the cycle: not the nights of an office, nor the
    weeks between quarters if its shape is sharp."""
    term = posterior.model[name]
    assert isinstance(term, Harmonics)
    count, present = term.size // 2, posterior.weights.present
    phases = np.linspace(0, 1, PHASES * max(count // MOST_HARMONICS, 1), endpoint=False)
    places = np.rint(term.phase(posterior.model.rows.inputs) % 1 * len(phases)).astype(int) % len(phases)
    places, present = np.broadcast_arrays(places, present)
    places = places + len(phases) * np.arange(len(places))[:, None]
    seen = np.bincount(places.ravel(), present.ravel(), len(places) * len(phases)).reshape(len(places), -1) > 0
    reach = max(int(len(phases) / (4 * np.count_nonzero(~term.absent.all(axis=0)) / 2)) - 1, 0)
    known = np.ones((len(posterior), len(phases)), dtype=bool)
    if (
        gapped := ~np.any([np.roll(seen, shift, axis=1) for shift in range(-reach, reach + 1)], axis=0).all(axis=1)
    ).any():
        own, columns = posterior.model.slices[name], waves(phases, count) * ~term.absent[:, None]
        columns = columns - (seen / seen.sum(axis=1, keepdims=True))[:, None] @ columns
        variance = np.vecdot(columns @ grid.joint().covariance[:, own, own], columns)
        typical = np.vecdot(variance, seen)[:, None] / seen.sum(axis=1, keepdims=True)
        known = seen | (variance < UNSEEN * typical) | ~gapped[:, None]
    return phases, known


def cycle_shape(posterior: Posterior, grid: Grid, name: str = "cycle") -> Floats:
    """Per series: half its range and the standard error of that, the phase of its peak from the middle of the record
    and the standard error of that, their degrees of freedom, and its variance. With subjects, they must agree."""
    term, (phases, known) = posterior.model[name], known_phases(posterior, grid, name)
    assert isinstance(term, Harmonics)
    coefficients = grid.mean()[:, posterior.model.slices[name]] * ~term.absent
    count, turned, series = term.size // 2, turned_by_phase(coefficients), np.arange(len(known))
    cycle = coefficients @ waves(phases, count).T
    places = np.array([np.where(known, sign * cycle, -np.inf).argmax(axis=1) for sign in (1, -1)])
    inside = known[series, places - 1] & known[series, (places + 1) % len(phases)]
    columns = waves(phases[places], count)
    bend = np.abs(np.vecdot(columns, turned_by_phase(turned))) + 1e-150
    extremes = phases[places] + inside * np.clip(np.vecdot(columns, turned) / bend * [[1], [-1]], -phases[1], phases[1])
    top, bottom = waves(extremes, count) * ~term.absent
    functionals = posterior.functional(name, np.stack([(top - bottom) / 2, turned_by_phase(top)], axis=1))
    half_range, turn = grid.linear(functionals[:, 0]), grid.linear(functionals[:, 1])
    errors, dof = np.column_stack([half_range.sd, turn.sd]), half_range.typical_dof
    if (sandwich := Sandwich.of(posterior)) is not None:
        robust = sandwich.about(grid).mapped(functionals)
        errors, dof = robust.scale, robust.dof
    # Beside an unknown stretch, the peak may lie anywhere up to the next phase that a harmonic could tell apart.
    phase_error = np.minimum(np.where(inside[0], errors[:, 1] / bend[0], 1 / (6 * count)), 0.25)
    return np.column_stack(
        [half_range.mean, errors[:, 0], extremes[0], phase_error, dof, cycle.var(axis=1, where=known)]
    )
