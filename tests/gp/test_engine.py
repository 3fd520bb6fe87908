"""The basis engine against dense linear algebra."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from curvetest.gp import moments as moments_module
from curvetest.gp.basis import polynomials
from curvetest.gp.kernels import Matern
from curvetest.gp.moments import moments
from curvetest.gp.noise import WHITE, curve_noise, cycle_noise, trend_noise
from curvetest.gp.precision import Precision
from curvetest.gp.rows import Rows
from curvetest.gp.seasonal import Seasonal
from curvetest.gp.smooth import SIZES, Smooth
from curvetest.gp.spacing import Spacing
from curvetest.gp.student import Joint, Mixture, upper_tail


def dense_covariance(rows, grid, model):
    by_reading = grid.spacing is None or model.by_reading
    clock = np.unique(rows.x, return_inverse=True)[1] if by_reading else grid.spacing.clock(rows.x)
    lag = np.abs(clock[:, None] - clock)
    covariance = model.lasting * np.exp(-lag / max(model.memory, 1e-3)) * (-1.0) ** (lag * model.alternating)
    covariance += model.local[0] * np.eye(len(lag))
    for offset, value in enumerate(model.local[1:], 1):
        covariance += value * (lag == offset)
    covariance *= np.outer(rows.sd, rows.sd)
    if rows.unit is None:
        return covariance
    own = polynomials(rows.x, len(rows.effects)) @ rows.effects
    return (covariance + own @ own.T) * (rows.unit[:, None] == rows.unit)


def layouts():
    rng = np.random.default_rng(0)
    gappy = np.delete(np.linspace(0, 1, 140), [5, 6, 30, 77, 78, 79, 100])
    uneven = np.sort(np.r_[0, 1, rng.random(50), 0.5, 0.5])
    visits, unit = np.tile(np.linspace(0, 1, 20), 3), np.repeat(np.arange(3), 20)
    effects = np.tril(rng.normal(size=(3, 3)))

    def rows(x, **more):
        return Rows(x, rng.normal(size=(4, len(x))), rng.uniform(0.5, 2, len(x)), **more)

    return {
        "lattice": (rows(gappy), cycle_noise(Spacing.of(gappy))),
        "uneven": (rows(uneven), trend_noise(Spacing.of(uneven))),
        "by rank": (rows(uneven), curve_noise(53, True)),
        "subjects": (rows(visits, unit=unit, effects=effects), curve_noise(20, False)),
    }


@pytest.mark.parametrize(("rows", "grid"), layouts().values(), ids=layouts())
def test_precision_inverts_the_dense_covariance(rows, grid):
    precision = Precision(rows, grid)
    solved = precision(rows.y)
    for index, model in enumerate(grid.models):
        covariance = dense_covariance(rows, grid, model)
        np.testing.assert_allclose(solved[:, index] @ covariance, rows.y, atol=1e-6)
        assert precision.log_det[index] == pytest.approx(np.linalg.slogdet(covariance)[1], abs=1e-6)


def test_a_gap_equals_a_deleted_row():
    rows, grid = layouts()["lattice"]
    absent = np.random.default_rng(1).random(rows.y.shape) < [[0], [0.02], [0.1], [0.6]]
    model = Seasonal(3, 2)
    together = moments(rows.without(absent), grid, lambda u: model.design(u, 7.3))
    for index in range(4):
        alone = moments(rows.without(absent).alone(index), grid, lambda u: model.design(u, 7.3))
        np.testing.assert_allclose(together.series(index).gram, alone.gram, rtol=1e-7, atol=1e-7)
        for name in ("cross", "total", "log_det"):
            np.testing.assert_allclose(getattr(together, name)[index], getattr(alone, name)[0], rtol=1e-7, atol=1e-7)


def test_chunks_of_whole_subjects_change_nothing(monkeypatch):
    rows, grid = layouts()["subjects"]
    whole = Smooth(12).fit(rows, grid)
    monkeypatch.setattr(moments_module, "CHUNK_ROWS", 20)
    np.testing.assert_allclose(Smooth(12).fit(rows, grid).mean(), whole.mean(), atol=1e-8)


def dense_cell(rows, covariance, kernel, grid_points):
    """The mean, variance and log evidence of a GP with a flat line and an unknown scale."""
    y, line, new_line = rows.y[0], polynomials(rows.x, 2), polynomials(grid_points, 2)
    inverse = np.linalg.inv(covariance + kernel(rows.x, rows.x))
    information = line.T @ inverse @ line
    coefficients = np.linalg.solve(information, line.T @ inverse @ y)
    residual, cross = y - line @ coefficients, kernel(grid_points, rows.x)
    scale = residual @ inverse @ residual / (len(y) - 2)
    left = new_line - cross @ inverse @ line
    variance = (
        kernel(grid_points, grid_points) - cross @ inverse @ cross.T + left @ np.linalg.solve(information, left.T)
    )
    evidence = (np.linalg.slogdet(inverse)[1] - np.linalg.slogdet(information)[1] - (len(y) - 2) * np.log(scale)) / 2
    return new_line @ coefficients + cross @ inverse @ residual, scale * np.diag(variance), evidence


def test_smooth_posterior_matches_a_dense_gp():
    rng = np.random.default_rng(2)
    x = np.linspace(0, 1, 80)
    rows = Rows(x, (np.sin(7 * x) + 0.2 * rng.normal(size=80))[None], rng.uniform(0.7, 1.4, 80))
    model, grid, points = Smooth(80, (0.3,)), curve_noise(80, False), np.linspace(0, 1, 9)
    posterior = model.fit(rows, grid)
    offsets = []
    for noise, size in [(0, 6), (2, 6), (2, 9), (len(grid) - 1, 4)]:
        covariance = dense_covariance(rows, grid, grid.models[noise])
        # A size is the signal-to-noise ratio of the strongest mode that a line cannot imitate.
        inverse, line = np.linalg.inv(covariance), polynomials(x, 2)
        beyond_line = inverse - inverse @ line @ np.linalg.solve(line.T @ inverse @ line, line.T @ inverse)
        strongest = np.linalg.eigvals(beyond_line @ Matern(length=0.3)(x, x)).real.max()
        mean, variance, evidence = dense_cell(rows, covariance, Matern(SIZES[size] / strongest, 0.3), points)
        only = np.full(posterior.log_mass.shape, -1e4)
        only[0, noise, size] = 0
        curve = replace(posterior, log_mass=only).joint().mapped(model.design(points))
        np.testing.assert_allclose(curve.centre, mean, atol=2e-3)
        np.testing.assert_allclose(curve.scale, np.sqrt(variance), rtol=0.01)
        prior = np.log(grid.models[noise].prior) - 0.1 * np.log(SIZES[size])
        prior += 3 * np.log(80 - posterior.shrink[0, noise, size].sum())
        offsets.append(posterior.log_mass[0, noise, size] - prior - evidence)
    assert np.ptp(offsets) < 0.15  # splines only approximate the kernel


def test_slope_under_white_noise_is_the_t_test():
    x = np.linspace(0, 1, 30)
    y = 9 * x + np.random.default_rng(3).normal(size=30)
    slope = Seasonal(2).fit(Rows(x, y[None], np.ones(30)), WHITE).linear(np.array([0, np.sqrt(12)]))
    expected = stats.linregress(x, y)
    assert expected.pvalue < 1e-9
    assert 2 * slope.below(0)[0] == pytest.approx(expected.pvalue, rel=0.02)
    reach = stats.t.ppf(0.975, 28) * expected.stderr
    np.testing.assert_allclose(slope.interval(0.05)[0], expected.slope + np.array([0, -reach, reach]), rtol=1e-4)


@pytest.mark.parametrize("dof", [2, 8, 30, 1e6])
def test_student_tail_holds_far_out(dof):
    tails = np.array([0.3, 1e-2, 1e-5, 1e-9])
    np.testing.assert_allclose(upper_tail(stats.t.isf(tails, dof), dof), tails, rtol=0.1)


def test_mixture_interval_holds_the_stated_mass():
    mixture = Mixture(np.array([[0.9, 0.1]]), np.array([[0.0, 2]]), np.array([[1.0, 4]]), np.array([[10.0, 10]]))
    _, low, high = mixture.interval(0.05)[0]
    below = [0.9 * stats.t.cdf(end, 10) + 0.1 * stats.t.cdf(end, 10, 2, 4) for end in (low, high)]
    np.testing.assert_allclose(below, [0.025, 0.975], atol=1e-3)


def test_band_holds_whole_curves():
    x = np.linspace(0, 1, 100)
    curve = Joint(np.zeros(100), Matern(length=0.15)(x, x), 20.0)
    draws = stats.multivariate_t(curve.centre, curve.covariance + 1e-9 * np.eye(100), df=20, seed=4).rvs(20_000)
    assert 0.945 < (np.abs(draws) < curve.band(0.05)[:, 2]).all(axis=1).mean() < 0.965
