"""Each shortcut for a long record against the exact path."""

from functools import cache

import numpy as np
import pytest
from scipy import special

import curvetest as ct
from benchmarks.draws import ar, long_memory
from curvetest.model.families import Family
from curvetest.model.noise import WHITE
from curvetest.model.noise_prior import noise_prior
from curvetest.model.rows import MOST_CELLS
from curvetest.model.spacing import Spacing
from curvetest.model.terms import CHUNK_ROWS, LEVEL, SLOPE, Harmonics, Spline
from curvetest.questions.curve import CURVE_HORIZON
from curvetest.questions.record import RECORD_HORIZON
from tests.solve.dense import rows_at, uneven, unweighted_fit

COUNT, SERIES = 8 * MOST_CELLS + 37, 40
NOISES = {
    "white": lambda rng, count: rng.normal(size=count),
    "red": lambda rng, count: ar(rng, count, 0.8),
    "red-and-white": lambda rng, count: ar(rng, count, 0.9) + rng.normal(size=count),
    "long-memory": long_memory,
}
# Correlated noise is judged at the scale of the cells, so standard errors agree less closely there.
FACTOR = dict.fromkeys(NOISES, 1.7) | {"white": 1.15}


def drawn(noise, count=COUNT, series=SERIES):
    rng = np.random.default_rng(0)
    return np.linspace(0, 1, count), np.array([NOISES[noise](rng, count) for _ in range(series)])


def fitted(u, terms, y, most_cells, horizon=RECORD_HORIZON):
    rows = rows_at(u, most_cells=most_cells)
    return unweighted_fit(rows, terms, y, noise_prior(Spacing.of(rows, Family()), horizon))


def assert_alike(found, exact, factor, shift=0.5):
    """Nine estimates in ten move by a fraction of their standard error, which typically stays within the factor."""
    assert np.quantile(np.abs(found.mean - exact.mean) / exact.sd, 0.9) < shift
    assert 1 / factor < np.median(found.sd / exact.sd) < factor


@cache
def slopes(noise):
    """From the cells, and from every row."""
    u, y = drawn(noise)
    return [fitted(u, (LEVEL, SLOPE), y, cells).linear("slope", np.ones(1)) for cells in (MOST_CELLS, None)]


def test_in_independent_noise_cells_give_the_same_curve():
    rng = np.random.default_rng(1)
    u = uneven(rng, COUNT)
    y, terms = np.sin(9 * u) + rng.normal(size=COUNT), (LEVEL, SLOPE, Spline.suited_to("bend", COUNT, COUNT))
    posteriors = [unweighted_fit(rows_at(u, most_cells=cells), terms, y, WHITE) for cells in (MOST_CELLS, None)]
    functional = posteriors[0].model.functional({"u": np.linspace(0, 1, 50)}, "level", "slope", "bend")
    binned, exact = (posterior.grid.joint().mapped(functional) for posterior in posteriors)
    assert len(posteriors[0].model.rows.cells) < len(posteriors[1].model.rows.cells) / 4
    assert np.abs((binned.centre - exact.centre) / exact.scale).max() < 0.15
    assert binned.scale == pytest.approx(exact.scale, rel=0.15)  # the variance is estimated from fewer numbers


@pytest.mark.parametrize("noise", ["white", "red"])
def test_cells_give_the_same_curve_over_the_grid_of_noise_models(noise):
    (u, y), terms = drawn(noise, series=6), (LEVEL, SLOPE, Spline.suited_to("bend", COUNT, COUNT))
    binned, exact = (fitted(u, terms, y + 2 * np.sin(9 * u), cells, CURVE_HORIZON) for cells in (MOST_CELLS, None))
    for functional in exact.model.functional({"u": np.array([0.02, 0.3, 0.5, 0.85])}, "level", "slope", "bend"):
        assert_alike(binned.grid.linear(functional), exact.grid.linear(functional), factor=FACTOR[noise])


@pytest.mark.parametrize("noise", NOISES)
def test_cells_give_the_same_slope(noise):
    binned, exact = slopes(noise)
    assert np.quantile(np.abs(binned.mean - exact.mean) / exact.sd, 0.9) < 0.5
    assert 0.75 < np.median(binned.sd) / binned.mean.std() < 1.8


@pytest.mark.parametrize("noise", ["white", "long-memory"])
def test_cells_give_the_slope_the_same_standard_error(noise):
    """A short memory is another noise among cells than among rows, so there the true error is the judge, above."""
    assert_alike(*slopes(noise), factor=1.25)


def test_under_long_memory_the_slope_of_a_very_long_record_has_about_its_true_error():
    u, y = drawn("long-memory", 8000, 30)
    slope = fitted(u, (LEVEL, SLOPE), y, MOST_CELLS).linear("slope", np.ones(1))
    assert 0.6 < np.median(slope.sd) / slope.mean.std() < 1.7


@pytest.mark.parametrize("noise", NOISES)
def test_cells_give_the_same_slow_cycle(noise):
    (u, y), terms = drawn(noise, series=15), (LEVEL, Harmonics("cycle", 2, frequency=np.array([6.3])))
    binned, exact = (fitted(u, terms, y + np.sin(12.6 * np.pi * u), cells) for cells in (MOST_CELLS, None))
    for weights in np.eye(2):
        assert_alike(binned.linear("cycle", weights), exact.linear("cycle", weights), factor=FACTOR[noise])


@pytest.mark.parametrize("noise", ["white", "red"])
@pytest.mark.parametrize("period", [5.0, 12.0], ids=["inside-a-cell", "about-a-cell"])
def test_a_strong_fast_season_leaves_the_slope_of_the_cells_alone(period, noise):
    (u, y), cycles = drawn(noise, series=15), (COUNT - 1) / period
    terms = (LEVEL, SLOPE, Harmonics("cycle", 2, frequency=np.array([cycles])))
    binned, exact = (fitted(u, terms, y + 20 * np.sin(2 * np.pi * cycles * u), cells) for cells in (MOST_CELLS, None))
    assert_alike(binned.linear("slope", np.ones(1)), exact.linear("slope", np.ones(1)), factor=FACTOR[noise])
    assert np.abs(binned["cycle"] - exact["cycle"]).max() < 0.05


@pytest.mark.parametrize("count", [3 * MOST_CELLS, 10 * CHUNK_ROWS], ids=["whole-record", "its-middle"])
@pytest.mark.parametrize("noise", NOISES)
def test_the_shortlist_of_noise_models_gives_what_all_of_them_give(noise, count):
    (u, y), terms = drawn(noise, count, 1), (LEVEL, SLOPE, Harmonics("cycle", 2, frequency=np.array([count / 9])))
    short, whole = fitted(u, terms, y + u, None), fitted(u, terms, y + u, None).with_all_noise()
    assert len(short.noise) < len(whole.noise)
    for name, weights in [("slope", np.ones(1)), ("cycle", np.ones(2))]:
        assert_alike(short.linear(name, weights), whole.linear(name, weights), factor=1.01, shift=0.01)


def equality_tail(x, noise):
    y = np.sin(3 * x / len(x)) + noise + [[0], [3 / np.sqrt(len(x))]]
    return ct.equality(np.tile(x, 2), y.ravel(), np.repeat([0, 1], len(x))).pvalue


def periodicity_tail(x, noise, period):
    return ct.periodicity(x, noise[0] + 6 * np.sin(2 * np.pi * x / 40) / np.sqrt(len(x)), period=period).pvalue


TAILS = {
    "equality": equality_tail,
    "trend": lambda x, noise: 1 - ct.trend(x, noise[0] + 8 * x / len(x) ** 1.5, alternative="increasing").probability,
    "monotonicity": lambda x, noise: ct.monotonicity(x, noise[0] + 4 * np.sin(5 * x / len(x)) / np.sqrt(len(x))).pvalue,
    "given-period": lambda x, noise: periodicity_tail(x, noise, 40),
    "unknown-period": lambda x, noise: periodicity_tail(x, noise, "auto"),
}


@pytest.mark.parametrize("count", [MOST_CELLS, 2 * MOST_CELLS, CHUNK_ROWS])
@pytest.mark.parametrize("question", TAILS)
def test_one_more_row_changes_little_where_a_shortcut_begins(question, count):
    """On the normal scale, one row in n moves a test by about the root of 1 / n, and more if it is far out."""
    rng, steps = np.random.default_rng(count), []
    for memory in [0, 0.5] * 3:
        x, noise = np.arange(count + 1.0), np.array([ar(rng, count + 1, memory) for _ in range(2)])
        tails = [TAILS[question](x[:rows], noise[:, :rows]) for rows in (count, count + 1)]
        steps.append(np.ptp(special.ndtri(np.clip(tails, 1e-15, 0.5))))
    assert np.median(steps) < 3 / np.sqrt(count)
    assert max(steps) < 0.6
