"""The weights of a mixture over noise models and effects, by maximum likelihood over many series."""

from dataclasses import dataclass, replace

import numpy as np

from curvetest.arrays import Floats
from curvetest.infer.likelihoods import Likelihoods
from curvetest.model.terms import EFFECT_SIZES

PRIOR_EFFECTS = 10.0  # the single call's prior on shapes and sizes counts as this many effects, and as many nulls
WORTHWHILE = 2.0  # the gain in log likelihood for which one more noise model is kept
MOST_MODELS = 5
ROUNDS, STEPS = 6, 12
# Slow noise and smooth effects can fit alike. Between two such accounts, each effect must earn this log likelihood.
EFFECT_PRICE = 0.5


@dataclass(frozen=True)
class Weights:
    """Of each noise model; the `share` of the series with an effect; and of each shape and size of effect."""

    noise: Floats
    share: float
    shapes: Floats
    sizes: Floats

    @property
    def effects(self) -> Floats:
        """Of no effect, and then of each shape and size."""
        return np.concatenate([[1 - self.share], self.share * np.outer(self.shapes, self.sizes).ravel()])


def fitted(table: Likelihoods) -> Weights:
    """The better of two maxima: from few effects and much noise, and from the reverse."""
    sizes, models = np.array([*EFFECT_SIZES.values()]), table.null.shape[1]
    found = [_climbed(table, Weights(np.full(models, 1 / models), share, table.shapes, sizes)) for share in (0.1, 0.9)]
    return max(
        found, key=lambda own: np.log(table.relative @ own.effects @ own.noise).mean() - EFFECT_PRICE * own.share
    )


def _climbed(table: Likelihoods, weights: Weights) -> Weights:
    """By EM, in turns for the noise and for the effects, since a turn needs the whole table only once."""
    sizes = np.array([*EFFECT_SIZES.values()])
    for _ in range(ROUNDS):
        weights = replace(weights, noise=_mixed(table.relative @ weights.effects, weights.noise))
        by_effect = weights.noise @ table.relative
        for _ in range(STEPS):
            counts = weights.effects * (1 / (by_effect @ weights.effects) @ by_effect)
            present = counts[1:].reshape(len(table.shapes), -1)
            by_shape = present.sum(axis=1) + PRIOR_EFFECTS * table.shapes
            by_size = present.sum(axis=0) + PRIOR_EFFECTS * sizes
            share = present.sum() / (counts.sum() + PRIOR_EFFECTS)
            weights = Weights(weights.noise, share, by_shape / by_shape.sum(), by_size / by_size.sum())
    return weights


def sparse(table: Likelihoods, weights: Weights, spare: bool = False) -> Weights:
    """With as few noise models as fit about as well, by forward selection. `spare` keeps the first and rivals too."""
    by_noise = table.relative @ weights.effects
    chosen = [int(np.log(by_noise).sum(axis=0).argmax())]
    noise: Floats = np.ones(1)
    shares = np.array([0.005, 0.05, 0.3])
    while True:
        ratio = by_noise / (by_noise[:, chosen] @ noise)[:, None]
        gains = np.array([np.log1p(share * (ratio - 1)).sum(axis=0) for share in shares])
        gains[:, chosen] = -np.inf
        step, best = np.unravel_index(gains.argmax(), gains.shape)
        if gains[step, best] < WORTHWHILE or len(chosen) == MOST_MODELS:
            break
        chosen.append(int(best))
        noise = _mixed(by_noise[:, chosen], np.append(noise * (1 - shares[step]), shares[step]))
    whole = np.zeros(len(weights.noise))
    if spare:
        whole[np.argsort(-weights.noise, kind="stable")[: MOST_MODELS - 2]] = whole[0] = 1e-3
    whole[chosen] = noise
    return replace(weights, noise=whole) if spare else _climbed(table, replace(weights, noise=whole))


def _mixed(likelihoods: Floats, weights: Floats) -> Floats:
    for _ in range(3 * STEPS):
        weights = weights * (1 / (likelihoods @ weights) @ likelihoods) / len(likelihoods)
    return weights
