"""Each series' marginal likelihood under every noise model and effect, from which a screen learns its priors."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from curvetest.arrays import Floats
from curvetest.infer.score import Modes, log_masses, shape_priors
from curvetest.model.terms import EFFECT_SIZES
from curvetest.solve.marginal import Marginal
from curvetest.solve.posterior import Posterior
from curvetest.solve.student import Mixture


@dataclass(frozen=True)
class Likelihoods:
    """Logarithms: `null` is (series, models), and `effect` (series, models, shapes, sizes).

    `shapes` is the single call's prior. `log_variance` and `dof`, (series, models), estimate the variance that is to
    be moderated, in the user's units, and `level`, (series,), is what its prior may follow.
    """

    null: Floats
    effect: Floats
    shapes: Floats
    log_variance: Floats
    dof: Floats
    level: Floats

    @classmethod
    def of_modes(cls, posterior: Posterior, marginal: Marginal, modes: Sequence[Modes]) -> "Likelihoods":
        """For the alternatives of a score test."""
        prior = shape_priors(modes)
        shapes = prior.mean(axis=0)
        effect = np.concatenate([log_masses(marginal, part) for part in modes], axis=2)
        effect += np.log(prior / shapes)[:, None, :, None] - np.log([*EFFECT_SIZES.values()])
        null = marginal.weigh(np.zeros(marginal.squares.shape))[1]
        # What the first, broadest shape can explain is left out, so that the variance holds whatever the effect.
        first = modes[0]
        taken = first.share[:, :, 0] > 0.01 * first.share[:, :, 0].max(axis=-1, keepdims=True)
        dof = np.maximum(marginal.dof - marginal.optional_dof - taken.sum(axis=-1), 0.5)
        variance = np.maximum((marginal.squares - np.vecdot(first.score[:, :, 0] ** 2, taken)) / dof, marginal.floor)
        return cls._by_noise(posterior, null, effect, shapes, variance, dof)

    @classmethod
    def of_coefficient(cls, posterior: Posterior, estimate: Mixture) -> "Likelihoods":
        """From its posterior under a flat prior. A normal prior multiplies that mass by a Student-t density."""
        widths = 1 + np.array([0, *EFFECT_SIZES])
        square, dof = ((estimate.centre / estimate.scale) ** 2)[..., None], estimate.dof[..., None]
        mass = np.log(estimate.weight / estimate.scale)[..., None] - np.log(widths) / 2
        mass -= (dof + 1) / 2 * np.log1p(square / (dof * widths))
        variance = posterior.grid.by_hypothesis(posterior.grid.variance)
        return cls._by_noise(posterior, mass[..., 0], mass[:, :, None, 1:], np.ones(1), variance, estimate.dof)

    @classmethod
    def _by_noise(
        cls, posterior: Posterior, null: Floats, effect: Floats, shapes: Floats, variance: Floats, dof: Floats
    ) -> "Likelihoods":
        """Hypotheses that differ in an optional term merge. Replicates, where there are any, give the variance."""
        count, models, own = len(null), len(posterior.noise), posterior.cells.variances
        scatter, scatter_dof = own.scatter
        variance, dof = (
            np.where(scatter_dof > 0, among, other[:, -models:])
            for among, other in [(scatter, variance), (scatter_dof, dof)]
        )
        if null.shape[1] > models:
            null, effect = (
                np.logaddexp.reduce(part.reshape(count, -1, models, *part.shape[2:]), axis=1) for part in (null, effect)
            )
        log_unit, level = own.in_users_units
        # A scatter of next to nothing, as when small counts happen to agree, would stretch the logarithms.
        log_variance = np.log(np.maximum(variance, own.rounding + own.working.least / (1 + dof))) + log_unit
        return cls(null, effect, shapes, log_variance, dof, level[:, 0])

    @classmethod
    def joined(cls, parts: Sequence["Likelihoods"]) -> "Likelihoods":
        shapes = np.average([part.shapes for part in parts], axis=0, weights=[len(part.null) for part in parts])
        effect = np.concatenate([part.effect + np.log(part.shapes / shapes)[:, None] for part in parts])
        rest = {
            name: np.concatenate([getattr(part, name) for part in parts])
            for name in ("null", "log_variance", "dof", "level")
        }
        return cls(effect=effect, shapes=shapes, **rest)

    def without_shapes(self) -> "Likelihoods":
        top = self.effect.max(axis=(1, 2, 3), keepdims=True)
        effect = np.log(self.shapes @ np.exp(np.maximum(self.effect - top, -300)))[:, :, None] + top
        return replace(self, effect=effect, shapes=np.ones(1))

    def times(self, log_factor: Floats) -> "Likelihoods":
        """With a further factor on each series' effects, such as the price of a search."""
        return replace(self, effect=self.effect + log_factor[:, None, None, None])

    @cached_property
    def relative(self) -> Floats:
        """Not logarithms: (series, models, 1 + shapes * sizes), with no effect first and each series' largest one."""
        masses = np.concatenate([self.null[..., None], self.effect.reshape(*self.null.shape, -1)], axis=2)
        masses -= masses.max(axis=(1, 2), keepdims=True)
        return np.asarray(np.exp(np.maximum(masses, -60, out=masses), out=masses))

    def variances(self, noise: Floats, effects: Floats) -> tuple[Floats, Floats]:
        """Each series' log variance and its dof, averaged over the noise models under these prior weights."""
        weight = self.relative @ effects * noise
        weight /= weight.sum(axis=1, keepdims=True)
        return np.vecdot(weight, self.log_variance), np.vecdot(weight, self.dof)
