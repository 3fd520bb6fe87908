"""The amplitude and the peak of a fitted cycle."""

import numpy as np

from curvetest.arrays import Bools, Floats
from curvetest.infer.coverage import Coverage
from curvetest.infer.profiles import Profile
from curvetest.model.terms import MOST_HARMONICS
from curvetest.solve.cholesky import least_squares
from curvetest.solve.grid import Grid
from curvetest.solve.posterior import Posterior
from curvetest.solve.sandwich import Sandwich

CUT_OFF = 0.3  # the error in half the range from missing harmonics, over the height of the last octave of those fitted


def _last_octave(profile: Profile, cycle: Floats, known: Bools) -> Floats:
    """The height of what it adds to the lower harmonics at the known phases. A cycle of a few harmonics has none."""
    size, own = profile.term.size, profile.columns[..., profile.posterior.model.slices[profile.name]]
    if size <= (lower := max(size // 2, MOST_HARMONICS)):
        return np.zeros(len(cycle))
    # Where some phases are unseen, the octaves' own coefficients may be huge, and cancel.
    basis = np.concatenate([np.ones((*own.shape[:-1], 1)), own[..., :lower]], axis=-1) * known[..., None]
    fitted = np.matvec(basis, least_squares(basis, cycle, np.full(1, 1e-9 * known.shape[1])))
    more = profile.term.rates[:, -1] < profile.term.fastest  # or even times could show no further harmonic
    return np.asarray(np.abs(cycle - fitted).max(axis=1, where=known, initial=0) * more)


def cycle_shape(posterior: Posterior, grid: Grid, name: str = "cycle") -> Floats:
    """Per series: half its range and the standard error of that, the phase of its peak from the middle of the record
    and the standard error of that, their degrees of freedom, its variance, and whether the range may be any larger
    where the data only bound the cycle. With subjects, they must agree."""
    profile, coefficients = Profile(posterior, name), grid.mean()
    coverage, series, step = Coverage(profile, grid), np.arange(len(posterior))[:, None], 1 / profile.count
    known, cycle = coverage.known, np.matvec(profile.columns - profile.average, coefficients)
    places = np.column_stack([np.where(known, sign * cycle, -np.inf).argmax(axis=1) for sign in (1, -1)])
    inside = known[series, places - 1] & known[series, (places + 1) % profile.count]
    phases = np.broadcast_to(profile.phases, known.shape)[series, places]
    slope, bend = (profile.of(coefficients, phases, order) for order in (1, 2))
    bend = np.abs(bend) + 1e-150
    extremes = phases + inside * np.clip(slope / bend * [1, -1], -step, step)
    top, bottom = profile.at(extremes).swapaxes(0, 1)
    functionals = np.stack([(top - bottom) / 2, profile.at(extremes[:, :1], 1)[:, 0]], axis=1)
    half_range, turn = grid.linear(functionals[:, 0]), grid.linear(functionals[:, 1])
    errors, dof = np.column_stack([half_range.sd, turn.sd]), half_range.typical_dof
    if (sandwich := Sandwich.of(posterior)) is not None:
        robust = sandwich.about(grid).mapped(functionals)
        errors, dof = robust.scale, robust.dof
    # A sharp cycle goes on beyond its last harmonic, for want of which a dip is too shallow and an edge rings.
    error = np.hypot(errors[:, 0], CUT_OFF * _last_octave(profile, cycle, known))
    # Beside an unknown stretch, the peak may lie anywhere up to the next phase that a harmonic could tell apart.
    phase_error = np.minimum(np.where(inside[:, 0], errors[:, 1] / bend[:, 0], 1 / (3 * profile.term.size)), 0.25)
    half, filled = half_range.mean, coverage.filled(cycle)
    for side in np.unique(coverage.empty[coverage.empty != 0]).tolist():
        (bound, doubt), bounded = coverage.bound(side), (coverage.empty == side).any(axis=1)
        fitted = np.vecdot((top if side > 0 else bottom) - profile.average[:, 0], coefficients)
        half, error = half + bounded * side * (bound - fitted) / 2, np.hypot(error, bounded * doubt / 2)
    variance = filled.var(axis=1, where=known | (coverage.empty != 0))
    return np.column_stack([half, error, extremes[:, 0], phase_error, dof, variance, coverage.bounded])
