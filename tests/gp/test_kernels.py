import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.gaussian_process import kernels as sk

from curvetest import InputError
from curvetest.gp import Matern, Periodic, Quadratic, SquaredExponential

A, B = np.array([-0.4, 0.1, 0.35, 1.2]), np.array([-0.7, 0.3, 0.9])
SE, PE, QD = SquaredExponential(1.7, 0.6), Periodic(0.8, 1.3, 0.7), Quadratic(0.5, 2, 3)
SMOOTH = [SE, PE, QD, Matern(2, 0.4, 1.5), Matern(2, 0.4), QD + PE, SE * PE, (QD + SE) * (PE + QD)]


@pytest.mark.parametrize(
    ("kernel", "reference"),
    [
        (SE, 1.7 * sk.RBF(0.6)),
        (PE, 0.8 * sk.ExpSineSquared(1.3, 0.7)),
        (QD, 0.5 + 2 * sk.DotProduct(0) + 3 * sk.DotProduct(0) ** 2),
        *[(Matern(2, 0.4, order), 2 * sk.Matern(0.4, nu=order)) for order in (0.5, 1.5, 2.5)],
        (SE * PE + SE, 1.7 * sk.RBF(0.6) * (0.8 * sk.ExpSineSquared(1.3, 0.7) + 1)),
    ],
)
def test_covariances_agree_with_scikit_learn(kernel, reference):
    assert_allclose(kernel(A, B), reference(A[:, None], B[:, None]))


@pytest.mark.parametrize("kernel", SMOOTH)
def test_slopes_agree_with_finite_differences(kernel):
    h = 1e-6
    assert_allclose(kernel.slope_with_value(A, B), (kernel(A + h, B) - kernel(A - h, B)) / (2 * h), atol=1e-6)
    for other in (A, B):
        change = kernel.slope_with_value(A, other + h) - kernel.slope_with_value(A, other - h)
        assert_allclose(kernel.slope_with_slope(A, other), change / (2 * h), rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("kernel", [*SMOOTH, Matern(2, 0.4, 0.5)])
def test_gradients_agree_with_finite_differences(kernel):
    for (name, value), gradient in zip(kernel.parameters.items(), kernel.gradients(A, B), strict=True):
        up, down = (kernel.with_parameters({name: value * np.exp(h)})(A, B) for h in (1e-6, -1e-6))
        assert_allclose(gradient, (up - down) / 2e-6, atol=1e-6)


def test_kernels_of_one_kind_are_numbered():
    assert (SE + SE).with_parameters({"se2.length": 3}).terms == (SE, SquaredExponential(1.7, 3))


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: Periodic(period=0), "period"),
        (lambda: Quadratic(linear=-1), "linear"),
        (lambda: Matern(order=2), "order"),
        (lambda: Matern(order=0.5).slope_with_value(A, B), "no slope"),
        (lambda: SE.with_parameters({"length": 1}), "se.length"),
    ],
)
def test_bad_parameters_are_named(call, cause):
    with pytest.raises(InputError, match=cause):
        call()
