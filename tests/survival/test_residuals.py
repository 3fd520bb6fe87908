from itertools import permutations

import numpy as np
import pytest

from curvetest.survival.residuals import Residuals
from curvetest.survival.risk import risk_sets


def log_chance_of_any_order(time, event, x, beta):
    """The exact likelihood of the ranks, summed over every order of tied events."""
    risks, total = np.exp(beta @ x), 0.0
    for at in np.unique(time[event]):
        dying = event & (time == at)
        surviving = risks[(time >= at) & ~dying].sum()
        total += np.log(sum(np.prod(order / (surviving + np.cumsum(order))) for order in permutations(risks[dying])))
    return total


@pytest.mark.parametrize(("tie", "tolerance"), [(1, 1e-5), (4, 0.02)])
def test_score_and_information_are_derivatives_of_the_exact_likelihood(tie, tolerance):
    rng = np.random.default_rng(1)
    time, event, x = (np.arange(40) // tie).astype(float), rng.random(40) < 0.8, rng.standard_normal((2, 40))
    beta, steps = np.array([0.6, -0.3]), 1e-3 * np.eye(2)
    risk, order = risk_sets(time, event, None, None)
    sums = Residuals(risk, x[:, order], beta).sums(np.zeros(len(risk.sizes), dtype=int), 1)

    def slope(at):
        ends = [[log_chance_of_any_order(time, event, x, at + side * step) for step in steps] for side in (1, -1)]
        return np.subtract(*ends) / 2e-3

    curvature = np.array([slope(beta - step) - slope(beta + step) for step in steps]) / 2e-3
    assert sums.score[0] == pytest.approx(slope(beta), abs=tolerance * np.sqrt(curvature.max()))
    assert sums.information[0] == pytest.approx(curvature, abs=tolerance * curvature.max())
