"""Columns, their derivatives and their values."""

import numpy as np
import pytest
from sklearn.gaussian_process.kernels import Matern

from curvetest.model.basis import Warp, polynomials, spline_centres
from curvetest.model.families import Binomial, NegativeBinomial
from curvetest.model.terms import (
    CHUNK_ROWS,
    MOST_SPLINES,
    By,
    Detuning,
    Factor,
    Harmonics,
    Polynomial,
    Spline,
    matern_root,
)
from tests.solve.dense import assert_close

TERMS = {
    "polynomial": Polynomial("term", 4, first=1),
    "spline": Spline("term", 12),
    "harmonics": Harmonics("term", 6, frequency=np.array([3.3])),
    "harmonics-without-aliases": Harmonics("term", 6, frequency=np.array([3.3]), fastest=7),
    "spline-by-group": By.of("term", Spline("bend", 8), "by", np.zeros((1, 2, 1))),
}


def inputs_at(u):
    return {"u": u, "x": u, "by": np.cos(np.outer([1, 2], np.arange(len(u))))}


@pytest.mark.parametrize("order", [1, 2])
@pytest.mark.parametrize("name", TERMS)
def test_derivatives_agree_with_finite_differences(name, order):
    u, step, term = np.random.default_rng(0).uniform(0.01, 0.99, 50), 1e-6, TERMS[name]
    before, after = (term.columns(inputs_at(u + side * step), order - 1) for side in (-1, 1))
    assert_close(term.columns(inputs_at(u), order), (after - before) / (2 * step), 1e-6)


@pytest.mark.parametrize("count", [30, 2 * CHUNK_ROWS + 5, 200 * MOST_SPLINES])
@pytest.mark.parametrize("name", [*TERMS, "largest-spline"])
def test_values_are_the_columns_times_the_coefficients_however_many_rows(name, count):
    rng, term = np.random.default_rng(1), TERMS.get(name, Spline("term", MOST_SPLINES))
    inputs, coefficients = inputs_at(np.r_[0, rng.random(count - 2), 1]), rng.normal(size=(3, term.size))
    tolerance = 3e-4 if "spline" in name and count > 30 else 1e-10  # splines are then interpolated
    assert_close(term.values(coefficients, inputs), coefficients @ term.columns(inputs).T, tolerance)


def test_harmonics_are_each_series_own_cosines_and_sines_and_aliases_are_zero():
    x, frequency = np.linspace(0, 1, 40), np.array([5.0, 2.5, 5.0])
    columns = Harmonics("cycle", 6, frequency=frequency, fastest=12).columns({"x": x})
    for own, cycles in zip(columns, frequency, strict=True):
        rates = cycles * np.arange(1, 4)
        waves = [(rate <= 12) * wave(2 * np.pi * rate * (x - 0.5)) for rate in rates for wave in (np.cos, np.sin)]
        assert_close(own, np.transpose(waves), 1e-12)


def test_detuning_is_the_derivative_with_respect_to_frequency():
    inputs, coefficients = {"x": np.linspace(0, 1, 60)}, np.random.default_rng(2).normal(size=(2, 4))
    slower, cycle, faster = (Harmonics("cycle", 4, frequency=np.array([3.0, 7.2]) + step) for step in (-1e-6, 0, 1e-6))
    found = Detuning("detuning", 1, cycle=cycle, coefficients=coefficients).columns(inputs)[..., 0]
    assert_close(found, (faster.values(coefficients, inputs) - slower.values(coefficients, inputs)) / 2e-6, 1e-6)


def test_a_factor_has_a_level_from_each_edge_on_and_no_slope():
    factor, inputs = Factor("stretch", 3, edges=np.array([0, 0.3, 0.8])), {"u": np.array([0, 0.29, 0.3, 0.79, 1])}
    assert factor.values(np.array([[5.0, 6, 7]]), inputs).tolist() == [[5, 5, 6, 6, 7]]
    assert not factor.columns(inputs, 1).any()


def test_polynomials_are_orthonormal_on_the_unit_interval():
    nodes, weights = np.polynomial.legendre.leggauss(10)
    columns = polynomials((nodes + 1) / 2, 7)
    assert_close(columns.T * weights / 2 @ columns, np.eye(7), 1e-10)


@pytest.mark.parametrize("length", [0.05, 1.0])
def test_spline_coefficients_have_the_matern_covariance_of_scikit_learn(length):
    root = matern_root(20, length)
    assert_close(root @ root.T, Matern(length, nu=2.5)(spline_centres(20)[:, None]), 1e-10)


def test_a_warp_evens_out_geometric_doses_and_leaves_even_ones():
    doses = np.geomspace(0.01, 100, 9)
    warp, between = Warp.evening(doses), np.sqrt(doses[1:] * doses[:-1])
    assert_close(warp(doses), np.linspace(0, 1, 9), 1e-9)
    assert warp.inverse(warp(between)) == pytest.approx(between, rel=1e-3)
    slope = (warp(between * (1 + 1e-6)) - warp(between * (1 - 1e-6))) / (2e-6 * between)
    assert warp(between, 1) == pytest.approx(slope * warp.span, rel=1e-5)
    assert_close(Warp.evening(np.arange(9.0))(np.arange(0, 8.5, 0.5)), np.linspace(0, 1, 17), 1e-12)


@pytest.mark.parametrize("kind", [NegativeBinomial, Binomial])
def test_the_variance_of_a_count_is_the_derivative_of_its_mean(kind):
    family, predictor = kind(np.full((1, 9), 5.0)), np.linspace(-4, 4, 9)[None]
    slope = (family.mean(predictor + 1e-5) - family.mean(predictor - 1e-5)) / 2e-5
    assert family.variance(family.mean(predictor)) == pytest.approx(slope, rel=1e-6)
