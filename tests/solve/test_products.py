"""Whitening and cross-products against dense covariances."""

from dataclasses import replace

import numpy as np
import pytest

from curvetest.model.families import Family
from curvetest.model.model import Absorption, Model
from curvetest.model.noise import WHITE
from curvetest.model.terms import CHUNK_ROWS, LEVEL, SLOPE, By, Harmonics, Polynomial
from curvetest.model.working import Working
from curvetest.solve import gls as gls_module
from curvetest.solve.cells import Cells
from curvetest.solve.cholesky import inverse_root
from curvetest.solve.gls import GLS
from curvetest.solve.kalman import Whitener
from tests.solve.dense import assert_close, every_noise, rows_at, serial_covariance, uneven

NOISE = every_noise(32.0)
TERMS = (LEVEL, SLOPE, Polynomial("bend", 2, first=2))
DESIGNS = {
    "even": lambda rng: rows_at(np.linspace(0, 1, 33)),
    "uneven": lambda rng: rows_at(uneven(rng, 30)),
    "ties": lambda rng: rows_at(uneven(rng, 15).repeat(rng.integers(1, 4, 15))),
    "groups": lambda rng: rows_at(np.r_[uneven(rng, 12), uneven(rng, 18)], group=np.repeat([0, 1], [12, 18])),
    "subjects": lambda rng: rows_at(np.concatenate([uneven(rng, 6) for _ in range(5)]), np.arange(30) // 6),
    "groups-within-subjects": lambda rng: rows_at(
        np.concatenate([uneven(rng, 5) for _ in range(6)]), np.arange(30) // 10, np.arange(30) // 5 % 2
    ),
}


def gls_of(model, working):
    return GLS(model, Cells(model.rows, working))


def working_of(rng, count, weighting, series=2):
    y, ones = rng.normal(size=(series, count)), np.ones((1, count))
    precision, weight, spread = ones, ones, ones
    if weighting in ("gaps", "everything"):
        weight = 1.0 * (rng.random(y.shape) > 0.2)
        weight[0, 0] = weight[1, -1] = 0
    if weighting == "shared-weights":
        precision = rng.lognormal(size=(1, count))
    if weighting == "everything":
        spread = rng.lognormal(0, 0.3, y.shape)
        precision, weight = rng.lognormal(size=y.shape) / spread**2, weight * rng.uniform(0.1, 2, y.shape).clip(max=1)
    return Working(y, precision, weight, np.zeros((1, 1)), spread, 1.0 * (weight > 0))


def dense_products(model, working, series):
    """[X, y]' P [X, y] of the cells' means under each noise model, where P has the determinant of their weights."""
    rows = model.rows
    precision, weight, spread = (
        np.broadcast_to(part, working.y.shape)[series] for part in (working.precision, working.weight, working.spread)
    )
    group = np.zeros(len(rows)) if rows.group is None else rows.group
    unit = group if rows.subject is None else rows.subject
    keys, cell = np.unique(np.column_stack([unit, group, rows.u]), axis=0, return_inverse=True)
    member = cell == np.arange(len(keys))[:, None]
    member, keys = member[member @ weight > 0], keys[member @ weight > 0]
    information, presence = member @ (precision * weight), np.minimum(member @ weight, 1)
    columns = np.column_stack([model.functional(rows.inputs, *model.slices), working.y[series]])
    means = member * precision * weight @ columns / information[:, None]
    local = member @ spread**-2.0 / member.sum(axis=1)
    sd = (local * (information / local).sum() / presence.sum()) ** -0.5
    for noise in model.noise.models:
        serial = serial_covariance(noise, keys[:, 2] * model.noise.steps, keys[:, 0]) * np.outer(sd, sd)
        covariance = serial + np.diag((presence * noise.nugget + 1 - presence) / information)
        scale = np.exp((np.linalg.slogdet(covariance)[1] + np.log(information).sum()) / presence.sum())
        yield scale * means.T @ np.linalg.solve(covariance, means)


def bordered(products, series):
    gram, cross = products.gram[min(series, len(products.gram) - 1)], products.cross[series]
    return np.block([[gram, cross[..., None]], [cross[:, None], products.total[series, :, None, None]]])


def test_whitening_is_by_the_cholesky_factor_of_the_covariance():
    rng = np.random.default_rng(0)
    u, weight, columns = uneven(rng, 40), rng.lognormal(size=(1, 40)), rng.normal(size=(1, 40, 3))
    whitener = Whitener(NOISE, NOISE.numbers, 1, 3)
    found = whitener(columns, weight, 0 * weight, NOISE.step_kinds(np.diff(u, prepend=-np.inf))[None])
    for index, noise in enumerate(NOISE.models):
        factor = np.linalg.cholesky(serial_covariance(noise, u * NOISE.steps) + np.diag(noise.nugget / weight[0]))
        assert_close(found[0, index], np.linalg.solve(factor, columns[0]), 1e-7)
        assert whitener.log_det[0, index] == pytest.approx(np.log(np.diag(factor) ** 2 * weight).sum(), abs=1e-6)


@pytest.mark.parametrize("in_pieces", [False, True], ids=["at-once", "in-pieces"])
@pytest.mark.parametrize("weighting", ["plain", "shared-weights", "gaps", "everything"])
@pytest.mark.parametrize("design", DESIGNS)
def test_products_are_those_of_the_dense_covariance(design, weighting, in_pieces, monkeypatch):
    if in_pieces:
        monkeypatch.setattr(gls_module, "CHUNK_ROWS", 7)
        monkeypatch.setattr(gls_module, "CACHED_VALUES", 500)
    rng = np.random.default_rng(1)
    rows = DESIGNS[design](rng)
    model, working = Model(rows, TERMS, Family(), NOISE), working_of(rng, len(rows), weighting)
    products = gls_of(model, working).products(NOISE)
    for series in range(2):
        for found, expected in zip(bordered(products, series), dense_products(model, working, series), strict=True):
            assert_close(found, expected, 1e-7)


@pytest.mark.parametrize("design", ["ties", "groups-within-subjects"])
def test_whitened_columns_have_the_same_products(design):
    rng = np.random.default_rng(2)
    rows = DESIGNS[design](rng)
    working = working_of(rng, len(rows), "everything")
    for noise in (WHITE, NOISE.take([len(NOISE) - 1])):
        model = Model(rows, TERMS, Family(), noise)
        columns, y = gls_of(model, working).whitened(noise)
        both = np.column_stack([columns[1], y[1]])
        assert_close(both.T @ both, next(dense_products(model, working, 1)), 1e-7)


def test_a_long_record_in_stretches_equals_one_pass(monkeypatch):
    rng, count = np.random.default_rng(3), 2 * CHUNK_ROWS + 1
    model = Model(rows_at(uneven(rng, count), most_cells=None), TERMS, Family(), every_noise(float(count)))
    working = working_of(rng, count, "everything")
    stretched = gls_of(model, working).products(model.noise)
    monkeypatch.setattr(gls_module, "CHUNK_ROWS", count)
    whole = gls_of(model, working).products(model.noise)
    assert np.isfinite(whole.total).all()
    for found, expected in zip(bordered(stretched, 1), bordered(whole, 1), strict=True):
        assert_close(found, expected, 1e-9)


@pytest.mark.parametrize("kept", [1.0, 0.2, 1e-8])
def test_absorption_is_a_random_level_at_each_x(kept):
    rng, u, group = np.random.default_rng(4), np.tile(np.linspace(0, 1, 10), 3), np.arange(30) // 10
    rows = rows_at(u, group=group).with_inputs(by=group[None] - 1.0)
    model = Model(
        rows,
        (SLOPE, By.of("tilt", SLOPE, "by", np.zeros((1, 1, 1)))),
        Family(),
        WHITE,
        absorption=Absorption(np.r_[kept], np.zeros(1)),
    )
    working = working_of(rng, 30, "plain", 1)
    columns = np.column_stack([model.functional(rows.inputs, "slope", "tilt"), working.y[0]])
    covariance = np.eye(30) + (1 / kept - 1) / 3 * (u[:, None] == u)
    found = bordered(gls_of(model, working).products(WHITE), 0)[0]
    assert_close(found, columns.T @ np.linalg.solve(covariance, columns), 1e-6)


@pytest.mark.parametrize(("cycles", "lost"), [(3.0, 0.005), (410.0, 1e-8)], ids=["across-cells", "inside-cells"])
def test_binning_loses_next_to_nothing_of_a_season_in_independent_noise(cycles, lost):
    rng, count = np.random.default_rng(5), 2 * CHUNK_ROWS + 100
    season = Harmonics("cycle", 4, frequency=np.array([cycles, cycles + 0.4]))
    binned = Model(rows_at(uneven(rng, count)), (LEVEL, season), Family(), WHITE)
    exact = replace(binned, rows=replace(binned.rows, most_cells=None))
    working = working_of(rng, count, "everything")
    found, expected = (gls_of(model, working).products(WHITE) for model in (binned, exact))
    assert binned.rows.binned
    assert_close(found.gram, expected.gram, lost)
    assert_close(found.cross, expected.cross, 10 * lost)


def test_the_scatter_inside_cells_is_left_out_of_the_residual():
    rng, u = np.random.default_rng(6), np.linspace(0, 1, 5000)
    model = Model(rows_at(u), (LEVEL, Harmonics("cycle", 2, frequency=np.array([700.0]))), Family(), WHITE)
    noise = working_of(rng, 5000, "plain", 1)
    products = gls_of(model, replace(noise, y=noise.y + 30 * np.sin(1400 * np.pi * u))).products(WHITE)
    gram, cross, cells = products.gram[0, 0], products.cross[0, 0], model.rows.cells
    means = cells.sum(noise.y[0]) / cells.sizes
    expected = cells.sizes @ (means - noise.y.mean()) ** 2
    assert products.total[0, 0] - cross @ np.linalg.solve(gram, cross) == pytest.approx(expected, rel=0.01)


@pytest.mark.parametrize("shape", [(1, 1), (5, 7, 7), (2, 3, 40, 40)])
def test_the_inverse_root_is_that_of_lapack(shape):
    rng = np.random.default_rng(7)
    half, ridge = rng.normal(size=(*shape[:-1], 2 * shape[-1])), rng.random(shape[:-1])
    expected = np.linalg.inv(np.linalg.cholesky(half @ half.mT + ridge[..., None] * np.eye(shape[-1])))
    assert_close(inverse_root(half @ half.mT, ridge), expected, 1e-10)


def test_the_inverse_root_of_a_singular_matrix_still_gives_the_least_squares_fit():
    rng = np.random.default_rng(8)
    columns, y = rng.normal(size=(20, 3))[:, [0, 1, 0, 2, 1]], rng.normal(size=20)
    root = inverse_root(columns.T @ columns, np.full(5, 1e-9))
    assert_close(columns @ (root.T @ (root @ (columns.T @ y))), columns @ np.linalg.lstsq(columns, y)[0], 1e-6)
    assert inverse_root(np.zeros((2, 0, 0)), np.zeros((2, 0))).shape == (2, 0, 0)
