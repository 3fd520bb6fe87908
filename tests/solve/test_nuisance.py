"""The low-rank error of an sd, against dense algebra."""

import numpy as np
import pytest

from curvetest.solve.nuisance import integrated_out, whitened_further


def test_both_forms_are_gls_with_the_low_rank_covariance():
    values = np.random.default_rng(0).normal(size=(20, 6))
    kept, covariance = values[:, [0, 1, 2, 5]], np.eye(20) + values[:, 3:5] @ values[:, 3:5].T
    expected = kept.T @ np.linalg.solve(covariance, kept)
    sums, log_det = integrated_out((values.T @ values)[None, None], 3)
    assert sums[0, 0] == pytest.approx(expected)
    assert log_det[0, 0] == pytest.approx(np.linalg.slogdet(covariance)[1])
    whitened = whitened_further(values, 3)
    assert whitened.T @ whitened == pytest.approx(expected)
