"""Small models, and their covariances written out as dense matrices."""

import numpy as np

from curvetest.model.families import Family
from curvetest.model.model import Model
from curvetest.model.noise import WHITE, NoiseGrid
from curvetest.model.noise_prior import noise_prior, with_walks
from curvetest.model.rows import Rows
from curvetest.model.spacing import PER_OCTAVE, Spacing
from curvetest.model.working import Weights
from curvetest.solve.loop import fit


def rows_at(u, subject=None, group=None, **options):
    return Rows({"u": u, "x": u}, np.unique(u), subject, group, **options)


def uneven(rng, count):
    return np.r_[0, np.sort(rng.random(count - 2)), 1]


def every_noise(steps):
    """All the models of an uneven, replicated record with stated errors, its random walks, and those of subjects."""
    record = with_walks(noise_prior(Spacing(steps, False, 2.0, False, True), 1.0), steps)
    return NoiseGrid(record.models + noise_prior(Spacing(steps, False, 1.0, True, False), 1.0).models, steps)


def unweighted_fit(rows, terms, y, noise=WHITE, family=None):
    """With no outliers, no changing spread and no excess variance."""
    y = np.atleast_2d(y)
    present = 1.0 - np.isnan(y)
    weights = Weights(present, 0 * present, present, np.ones((1, len(rows))), np.zeros((len(y), 1)))
    return fit(Model(rows, tuple(terms), family or Family(), noise), y, weights)


def serial_covariance(noise, time, unit=None, rounded=True):
    """Of a noise model without its nugget, at times in steps. The engine rounds the gaps between a unit's times."""
    covariance = np.zeros((len(time), len(time)))
    unit = np.zeros(len(time)) if unit is None else unit
    for label in np.unique(unit):
        own = np.flatnonzero(unit == label)
        distinct, reading = np.unique(time[own], return_inverse=True)
        gaps = np.diff(distinct)
        gaps = 2 ** (np.rint(PER_OCTAVE * np.log2(gaps)) / PER_OCTAVE) if rounded else gaps
        elapsed = reading if noise.by_reading else np.r_[0, gaps.cumsum()][reading]
        lag, readings = np.abs(elapsed[:, None] - elapsed), np.abs(reading[:, None] - reading)
        for variance, memory in noise.parts:
            covariance[np.ix_(own, own)] += variance * np.exp(-lag / abs(memory)) * np.sign(memory) ** readings
    return covariance


def covariance_of(grid, index, u, unit=None):
    """Of unreplicated rows of equal weight."""
    noise = grid.models[index]
    return noise.nugget * np.eye(len(u)) + serial_covariance(noise, u * grid.steps, unit)


def restricted_log_likelihood(y, fixed, covariance):
    """Up to a constant, with flat priors on the fixed coefficients and on the log of the covariance's scale."""
    precision = np.linalg.inv(covariance)
    gram = fixed.T @ precision @ fixed
    residual = y - fixed @ np.linalg.solve(gram, fixed.T @ precision @ y)
    determinants = np.linalg.slogdet(covariance)[1] + np.linalg.slogdet(gram)[1]
    return -(determinants + (len(y) - len(gram)) * np.log(residual @ precision @ residual)) / 2


def assert_close(found, expected, tolerance):
    """Relative to the largest expected entry."""
    np.testing.assert_allclose(found, expected, rtol=0, atol=tolerance * np.abs(expected).max())
