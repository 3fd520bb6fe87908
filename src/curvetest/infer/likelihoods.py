"""Each series' marginal likelihood under every noise model and effect, from which a screen learns its priors."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from curvetest.arrays import Floats
from curvetest.infer.modes import Modes, shape_priors
from curvetest.infer.subjects import Scatter
from curvetest.model.terms import EFFECT_SIZES
from curvetest.solve.marginal import Marginal
from curvetest.solve.posterior import Posterior
from curvetest.solve.sandwich import Sandwich
from curvetest.solve.student import Mixture


@dataclass(frozen=True)
class Likelihoods:
    """Logarithms: `null` is (series, hypotheses), and `effect` (series, hypotheses, shapes, sizes).

    `shapes` is the single call's prior. `log_variance` and `dof`, shaped as `null`, estimate the variance that is to
    be moderated, in the user's units, and `level`, (series,), is what its prior may follow. With subjects,
    `scatter`, (series, shapes, 2), is the same pair of each shape's sandwich variance. Where the effect was searched
    for, `place`, (series,), is the share of the search's prior that lies before it.
    """

    null: Floats
    effect: Floats
    shapes: Floats
    log_variance: Floats
    dof: Floats
    level: Floats
    scatter: Floats
    place: Floats

    @classmethod
    def of_modes(cls, posterior: Posterior, marginal: Marginal, modes: Sequence[Modes]) -> "Likelihoods":
        """For the alternatives of a score test."""
        prior = shape_priors(modes)
        shapes = prior.mean(axis=0)
        effect = np.concatenate([_clear_masses(marginal, part) for part in modes], axis=2)
        effect += np.log(prior / shapes)[:, None, :, None]
        null = marginal.weigh(np.zeros(marginal.squares.shape))[1]
        # What the first, broadest shape can explain is left out, so that the variance holds whatever the effect.
        first = modes[0]
        taken = first.share[:, :, 0] > 0.01 * first.share[:, :, 0].max(axis=-1, keepdims=True)
        dof = np.maximum(marginal.dof - marginal.optional_dof - taken.sum(axis=-1), 0.5)
        variance = np.maximum((marginal.squares - np.vecdot(first.score[:, :, 0] ** 2, taken)) / dof, marginal.floor)
        table = cls._with_variances(posterior, null, effect, shapes, variance, dof)
        if first.directions is None or (sandwich := Sandwich.of(posterior)) is None:
            return table
        log_unit = posterior.gls.variances.in_users_units[0]
        scatters = (Scatter.of(marginal, part, sandwich) for part in modes)
        return replace(
            table, scatter=np.hstack([np.dstack([np.log(own.variance) + log_unit, own.dof]) for own in scatters])
        )

    @classmethod
    def of_coefficient(cls, posterior: Posterior, estimate: Mixture) -> "Likelihoods":
        """From its posterior under a flat prior. A normal prior multiplies that mass by a Student-t density."""
        widths = 1 + np.array([0, *EFFECT_SIZES])
        square, dof = ((estimate.centre / estimate.scale) ** 2)[..., None], estimate.dof[..., None]
        mass = np.log(estimate.weight / estimate.scale)[..., None] - np.log(widths) / 2
        mass -= (dof + 1) / 2 * np.log1p(square / (dof * widths))
        shrink = 1 - 1 / widths[1:]
        moment = shrink + shrink**2 * square * (dof + 1) / (dof + square / widths[1:])
        mass[..., 1:] += np.log(moment / (widths[1:] - 1))
        variance = posterior.grid.by_hypothesis(posterior.grid.variance)
        return cls._with_variances(posterior, mass[..., 0], mass[:, :, None, 1:], np.ones(1), variance, estimate.dof)

    @classmethod
    def _with_variances(
        cls, posterior: Posterior, null: Floats, effect: Floats, shapes: Floats, variance: Floats, dof: Floats
    ) -> "Likelihoods":
        """Replicates, where there are any, give the variance."""
        own = posterior.gls.variances
        scatter, scatter_dof = own.scatter
        variance, dof = np.where(scatter_dof > 0, scatter, variance), np.where(scatter_dof > 0, scatter_dof, dof)
        dof = np.broadcast_to(dof, null.shape)
        log_unit, level = own.in_users_units
        # A scatter of next to nothing, as when small counts happen to agree, would stretch the logarithms.
        log_variance = np.log(np.maximum(variance, own.rounding + own.working.least / (1 + dof))) + log_unit
        unsearched = np.full(len(null), np.nan)
        return cls(null, effect, shapes, log_variance, dof, level[:, 0], np.zeros((len(null), 0, 2)), unsearched)

    @classmethod
    def joined(cls, parts: Sequence["Likelihoods"]) -> "Likelihoods":
        shapes = np.average([part.shapes for part in parts], axis=0, weights=[len(part.null) for part in parts])
        effect = np.concatenate([part.effect + np.log(part.shapes / shapes)[:, None] for part in parts])
        rest = {
            name: np.concatenate([getattr(part, name) for part in parts])
            for name in ("null", "log_variance", "dof", "level", "scatter", "place")
        }
        return cls(effect=effect, shapes=shapes, **rest)

    def searched(self, log_price: Floats, place: Floats) -> "Likelihoods":
        return replace(self, effect=self.effect + log_price[:, None, None, None], place=place)

    @cached_property
    def relative(self) -> Floats:
        """Over each series' largest: (series, hypotheses, 1 + shapes * sizes), with no effect first."""
        masses = np.concatenate([self.null[..., None], self.effect.reshape(*self.null.shape, -1)], axis=2)
        masses -= masses.max(axis=(1, 2), keepdims=True)
        return np.asarray(np.exp(np.maximum(masses, -60, out=masses), out=masses))

    def variances(self, noise: Floats, effects: Floats) -> tuple[Floats, Floats]:
        """Each series' log variance and its dof, averaged over the noise models under these prior weights."""
        weight = self.relative @ effects * noise
        weight /= weight.sum(axis=1, keepdims=True)
        return np.vecdot(weight, self.log_variance), np.vecdot(weight, self.dof)


def _clear_masses(marginal: Marginal, modes: Modes) -> Floats:
    """Under moment priors (Johnson and Rossell 2010), which vanish at zero, so that no effect can stand in for none.

    Each is the normal prior's mass, times the ratio of the effect's posterior mean square to its prior one.
    """
    # A small effect in many directions at once is noise, so sizes count for every two directions.
    directions = np.minimum(1 / ((modes.share**2).sum(axis=-1, keepdims=True) + 1e-300), modes.share.shape[-1])
    modes = replace(modes, share=modes.share * np.maximum(directions / 2, 1))
    (variance, mass), shrinkage = marginal.weigh(modes.explained()), modes.by_size
    prior = np.einsum("...i->...", modes.share)[..., None] * [*EFFECT_SIZES] + 1e-300
    return np.asarray(
        mass - shrinkage.log_det() / 2 + np.log((modes.explained(2) / variance + shrinkage.dof + 1e-300) / prior)
    )
