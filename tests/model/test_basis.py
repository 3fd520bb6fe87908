"""Basis functions and sums over runs, against SciPy and NumPy."""

import numpy as np
import pytest
from scipy.interpolate import BSpline

from curvetest.model.basis import splines, waves
from curvetest.model.rows import Runs
from tests.solve.dense import assert_close, rows_at


@pytest.mark.parametrize("order", [0, 1, 2])
@pytest.mark.parametrize("count", [4, 11, 96])
def test_splines_are_scipys_inside_the_interval_and_beyond(count, order):
    u = np.r_[0, 1, -0.01, 1.02, np.random.default_rng(0).random(196)].reshape(4, 50)
    expected = BSpline((np.arange(count + 4) - 3.0) / (count - 3), np.eye(count), 3)(u, order)
    assert_close(splines(u, count, order), expected, 1e-11)


def test_waves_keep_their_precision_at_every_phase_and_harmonic():
    cycles = np.r_[np.linspace(-1, 1, 801), 1e6 + 0.125]
    angles = 2 * np.pi * np.outer(cycles % 1, np.arange(1, 65))
    assert_close(waves(cycles, 64), np.stack([np.cos(angles), np.sin(angles)], axis=-1).reshape(-1, 128), 1e-12)


@pytest.mark.parametrize("longest", [2, 50])
def test_runs_are_summed_and_repeated_whether_short_or_long(longest):
    rng = np.random.default_rng(1)
    sizes = rng.integers(1, longest + 1, 3000)
    runs, values = Runs(sizes.cumsum() - sizes, sizes.sum()), rng.normal(size=(2, 3, sizes.sum()))[:, ::-1]
    sums = np.stack([part.sum(axis=-1) for part in np.split(values, runs.starts[1:], axis=-1)], axis=-1)
    assert_close(runs.sum(values), sums, 1e-12)
    assert (runs.repeat(sums) == sums.repeat(sizes, axis=-1)).all()


def test_a_few_ties_in_a_record_are_its_only_replicates():
    chosen, runs = rows_at(np.sort(np.r_[np.arange(100), 7, 7, 99]) / 99).replicates
    assert chosen.tolist() == [7, 8, 9, 101, 102]
    assert runs.sizes.tolist() == [3, 2]
