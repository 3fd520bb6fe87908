"""The compiled sums of ridge factors against the whole array."""

import numpy as np
import pytest

from curvetest.solve.shrinkage import Shrinkage


@pytest.mark.parametrize("modes", [1, 7, 45])
def test_sums_are_those_of_the_array_of_factors(modes):
    rng = np.random.default_rng(modes)
    strength, sizes = rng.random((1, 2, modes)), rng.random((modes, 1)) * np.r_[0, 100.0 ** np.arange(7)]
    values, weight = rng.normal(size=(3, 1, modes)), rng.random((3, 2, 8))
    ratio, shrinkage = strength[..., None] * sizes, Shrinkage(strength, sizes)
    factors = ratio / (1 + ratio)
    for power in (1, 2):
        np.testing.assert_allclose(shrinkage.summed(values, power), np.vecmat(values, factors**power), atol=1e-12)
    np.testing.assert_allclose(shrinkage.log_det(), np.log1p(ratio).sum(axis=-2), atol=1e-10)
    centre = np.matvec(factors, weight)
    np.testing.assert_allclose(shrinkage.averaged(weight), centre, atol=1e-12)
    apart = factors - centre[..., None]
    np.testing.assert_allclose(shrinkage.scatter(weight, centre), apart * weight[..., None, :] @ apart.mT, atol=1e-10)
