"""The scan for changes against dense generalised least squares."""

import numpy as np
import pytest

from curvetest.data.sample import prepare
from curvetest.infer.steps import BOTH, Candidate, Scan, step_term
from curvetest.model.noise import NoiseGrid
from curvetest.model.noise_prior import with_curves
from curvetest.model.steps import BEND, PHASED, STEP, CutRows, Step
from curvetest.model.terms import LEVEL, SLOPE
from curvetest.questions.record import Record
from curvetest.solve.loop import fit
from tests.solve.dense import assert_close, covariance_of, every_noise, rows_at, uneven, unweighted_fit


def unexplained(y, columns, covariance):
    root = np.linalg.inv(np.linalg.cholesky(covariance))
    return np.sum((root @ (y - columns @ np.linalg.lstsq(root @ columns, root @ y)[0])) ** 2)


@pytest.mark.parametrize(
    "changes", [(), (Candidate(7, BOTH), Candidate(20, BEND)), (Candidate(9, PHASED), Candidate(20, STEP))]
)
def test_scan_equals_dense_gls_under_every_noise(changes):
    rng = np.random.default_rng(0)
    u, grid = uneven(rng, 30), with_curves(every_noise(30.0))
    grid = NoiseGrid(grid.models[::4], grid.steps)
    y = rng.standard_normal((2, 30))
    y[1, 12] = np.nan
    scan = Scan(unweighted_fit(rows_at(u), [LEVEL, SLOPE], y, grid))
    scores = scan.beside(np.arange(2), [changes, changes[:1]])
    for series, own in enumerate([changes, changes[:1]]):
        kept = ~np.isnan(y[series])
        x, values = u[kept], y[series, kept]

        def design(*more, x=x):
            return np.c_[x**0, x, step_term(rows_at(u), [more]).columns({"x": x})]

        for index in range(len(grid)):
            covariance = covariance_of(grid, index, x)
            base = unexplained(values, design(*own), covariance)
            left = scan.marginal.squares[series, index] - scores.explained[series, index]
            for place in (3, 14, 26):
                dense = [unexplained(values, design(*own, Candidate(place, kind)), covariance) for kind in range(4)]
                found = scores.gains[series, index, :, place] / left
                np.testing.assert_allclose(found, 1 - np.array(dense) / base, atol=1e-4)


def test_scan_sums_over_subjects_with_times_of_their_own():
    rng = np.random.default_rng(1)
    u, subject = np.sort(rng.integers(0, 40, (6, 8)) + np.arange(8) / 8).ravel() / 41, np.arange(6).repeat(8)
    grid, y = every_noise(8.0).take([-10]), rng.standard_normal(48)
    scan = Scan(unweighted_fit(rows_at(u, subject), [LEVEL, SLOPE], y, grid))
    share = scan.beside(np.arange(1), [()]).gains[0, 0] / scan.marginal.squares[0, 0]
    covariance, line = covariance_of(grid, 0, u, subject), np.c_[u**0, u]
    since = u - scan.edges[20]
    phased = (since >= 0) * -np.expm1(-(since * 8 + 1) / 2)
    for kind, column in [(STEP, since >= 0), (BEND, np.maximum(since, 0)), (PHASED, phased)]:
        dense = 1 - unexplained(y, np.c_[line, column], covariance) / unexplained(y, line, covariance)
        assert share[kind, 20] == pytest.approx(dense, abs=1e-7)


def test_step_columns_and_their_slopes():
    term = Step("change", 2, at=np.array([[0.5, 0.25]]), kind=np.array([[STEP, BEND]]), phasing=0.1)
    inputs = {"x": np.array([0, 0.25, 0.5, 1])}
    assert_close(term.columns(inputs).T, [[0, 0, 1, 1], [0, 0, 0.25, 0.75]], 1e-12)
    assert_close(term.columns(inputs, 1).T, [[0, 0, 0, 0], [0, 1, 1, 1]], 1e-12)


def test_no_cell_straddles_a_cut():
    u = np.linspace(0, 1, 5000)
    rows = CutRows.of(rows_at(u), u[[1234, 4001]])
    assert {1234, 4001} <= set(rows.cells.starts.tolist())
    assert rows.cells.sizes.min() > 8


def test_a_scan_of_censored_values_equals_the_fit_with_each_step():
    x, y = np.arange(40.0), np.random.default_rng(0).standard_normal(40)
    observed = Record.observing(prepare(x, np.maximum(y, 0), censored=y < 0))[1]
    null = fit(observed.model(observed.noise(1.0), LEVEL, SLOPE), observed.y)
    scan = Scan(null)
    gains = scan.beside(np.arange(1), [()]).gains[0, :, STEP]
    for place in (5, 22):
        stepped = null.under(null.model.plus(step_term(null.model.rows, [(Candidate(place, STEP),)]))).grid.marginal
        np.testing.assert_allclose(scan.marginal.squares[0] - gains[:, place], stepped.squares[0], rtol=1e-4)
