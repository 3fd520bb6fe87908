"""Salomond's model: a curve of k steps with independent normal heights, and the exact posterior of k."""

from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp

from curvetest.arrays import Floats, Ints

MOST_STEPS = 1000


@dataclass(frozen=True)
class Steps:
    """The posterior for one k: given σ, height j is normal with mean `means[j]` and variance σ² / `precisions[j]`.

    Step j covers the sorted rows from `edges[j]` up to `edges[j + 1]`. An unknown σ² is inverse-gamma with shape n / 2
    and scale `misfit` / 2.
    """

    edges: Ints
    means: Floats
    precisions: Floats
    misfit: float


class StepModel:
    """`y` is sorted by `x` and has the prior mean taken off. Each height has prior variance σ² / `shrinkage`."""

    def __init__(self, x: Floats, y: Floats, shrinkage: float, sigma: float | None) -> None:
        self.n, self.shrinkage, self.sigma = len(y), shrinkage, sigma
        # Steps end only where x changes, so that the order of tied rows cannot matter.
        self._cuts = np.flatnonzero(np.r_[True, x[1:] > x[:-1], True])
        self._sums = np.r_[0, y.cumsum()]
        self._square = float(y @ y)
        self.ks = np.arange(2, min(len(self._cuts) - 1, MOST_STEPS) + 1)

    def given(self, k: int) -> Steps:
        edges = self._cuts[np.arange(k + 1) * (len(self._cuts) - 1) // k]
        sums, precisions = np.diff(self._sums[edges]), np.diff(edges) + self.shrinkage
        means = sums / precisions
        return Steps(edges, means, precisions, self._square - float(sums @ means))

    def log_evidence(self, k: int) -> float:
        """Up to a constant. An unknown σ² has the prior 1 / σ²."""
        steps = self.given(k)
        fit = self.n * np.log(steps.misfit) if self.sigma is None else steps.misfit / self.sigma**2
        return float(np.log(self.shrinkage / steps.precisions).sum() - fit) / 2

    def log_posterior(self, log_prior: Floats) -> Floats:
        """Of each of `ks`."""
        joint = log_prior + np.array([self.log_evidence(k) for k in self.ks.tolist()])
        return np.asarray(joint - logsumexp(joint))

    def draw(self, steps: Steps, count: int, generator: np.random.Generator) -> tuple[Floats, Floats]:
        """σ, shape (count,), and the heights, shape (count, k)."""
        sigma = np.full(count, self.sigma) if self.sigma else np.sqrt(steps.misfit / generator.chisquare(self.n, count))
        noise = generator.standard_normal((count, len(steps.means))) / np.sqrt(steps.precisions)
        return sigma, steps.means + sigma[:, None] * noise
