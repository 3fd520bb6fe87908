"""The grid of noise models, and the cells that it describes."""

import numpy as np
import pytest

from curvetest.model.noise_prior import EXPONENTS, KINDS, noise_prior
from curvetest.model.rows import MOST_CELLS
from curvetest.model.spacing import PER_OCTAVE, Lattice, Spacing
from curvetest.solve.kalman import serial_variances
from tests.solve.dense import assert_close, covariance_of, every_noise, rows_at, serial_covariance, uneven


def test_the_grid_that_the_solvers_are_tested_on_has_every_kind_of_noise():
    models = every_noise(40.0).models
    assert {model.kind for model in models} >= {*KINDS, "excess", "walk", "subjects"}
    assert any(model.by_reading and model.kind == "AR" for model in models)


@pytest.mark.parametrize("steps", [3.0, 40.0, 5000.0])
def test_every_model_is_a_covariance_with_a_prior(steps):
    grid = every_noise(steps)
    u = np.cumsum(np.random.default_rng(0).lognormal(0, 2, 60)) / steps
    assert np.isfinite(grid.log_prior).all()
    assert min(np.linalg.eigvalsh(covariance_of(grid, index, u))[0] for index in range(len(grid))) > 0


def dense_covariance(grid, index, steps):
    """From the variances of the sums of every two cells."""
    count = len(steps)
    sums = (np.eye(count)[:, None] + np.eye(count)).reshape(1, -1, count)
    ends, wanted = np.repeat([[0], [count - 1]], count**2, axis=1), np.ones((1, len(grid)), dtype=bool)
    variances = serial_variances(grid, sums, ends, steps[None], wanted)[0, index].reshape(count, count)
    return (variances - np.add.outer(np.diag(variances), np.diag(variances)) / 4) / 2


@pytest.mark.parametrize("steps", [60.0, 1000.0])
def test_long_memory_has_the_spectrum_of_a_power_law(steps):
    models = [
        own for own in noise_prior(Spacing(steps, True, 1.0, False, False), 1.0).models if own.kind == "long memory"
    ]
    angles, lags = np.geomspace(2 / steps, np.pi, 30), np.arange(1, 20 * steps)
    for model, exponent in zip(models, EXPONENTS, strict=True):
        covariance = sum(variance * np.exp(-lags / memory) for variance, memory in model.parts)
        total = model.nugget + sum(variance for variance, _ in model.parts)
        spectrum = total + 2 * np.cos(angles[:, None] * lags) @ covariance
        assert np.ptp(np.log(spectrum * angles**exponent)) < 0.4


def test_the_variance_of_a_contrast_is_the_sum_over_its_exponentials():
    grid, u = every_noise(30.0), uneven(np.random.default_rng(1), 30)
    steps = grid.step_kinds(np.diff(u, prepend=-np.inf))
    for index, model in enumerate(grid.models):
        assert_close(dense_covariance(grid, index, steps), serial_covariance(model, u * grid.steps), 1e-9)


def test_rounding_the_gaps_barely_moves_a_correlation():
    grid, u = every_noise(30.0), uneven(np.random.default_rng(2), 30)
    steps, slack = grid.step_kinds(np.diff(u, prepend=-np.inf)), 2 ** (0.5 / PER_OCTAVE) - 1
    for index in [index for index, model in enumerate(grid.models) if model.kind == "AR"]:
        exact = serial_covariance(grid.models[index], u * grid.steps, rounded=False)
        assert_close(dense_covariance(grid, index, steps), exact, slack / 2)  # lag * exp(-lag) stays below a half


@pytest.mark.parametrize("horizon", [0.05, 1.0])
def test_no_length_of_record_switches_the_prior_of_independence(horizon):
    grids = [noise_prior(Spacing(steps, True, 1.0, False, False), horizon) for steps in np.geomspace(4, 4096, 401)]
    shares = [grid.models[0].prior / np.exp(grid.log_prior).sum() for grid in grids]
    assert {grid.models[0].kind for grid in grids} == {"white"}
    assert np.abs(np.diff(shares)).max() < 0.05  # a kind of noise enters the grid once its prior is a hundredth


def test_a_lattice_is_found_through_gaps_and_calendar_months_but_not_in_random_times():
    assert Lattice.of(np.delete(np.arange(50), [3, 4, 20]) / 49) == Lattice(49, exact=True)
    days = np.arange("2001-01", "2005-01", dtype="M8[M]").astype("M8[D]").astype(float)
    assert Lattice.of((days - days[0]) / np.ptp(days)) == Lattice(47, exact=False)
    assert Lattice.of(uneven(np.random.default_rng(3), 50)) is None


def test_cells_are_few_and_span_neither_a_wide_gap_nor_two_groups():
    u = np.r_[np.linspace(0, 0.3, 1001), np.linspace(0.7, 1, 2000)]
    rows = rows_at(np.tile(u, 2), group=np.repeat([0, 1], len(u)))
    first, last = rows.cells.starts, rows.cells.starts + rows.cells.sizes - 1
    assert MOST_CELLS <= len(rows.cells) / 2 <= MOST_CELLS + 1
    assert (rows.group[first] == rows.group[last]).all()
    assert (rows.u[last] - rows.u[first]).max() < 0.01
