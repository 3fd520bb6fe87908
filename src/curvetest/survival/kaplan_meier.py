"""Each group's Kaplan-Meier curve, and the area under it."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from curvetest.arrays import Bools, Floats, Ints
from curvetest.survival.risk import RiskSets, risk_sets
from curvetest.survival.subjects import Subjects


@dataclass(frozen=True)
class Curves:
    """Arrays over the blocks of `risk`, which has a stratum for each group. `blocks` gives each group's own.

    `survival` holds just after a block's events, and `greenwood` is the block's part of the variance of its logarithm.
    """

    risk: RiskSets
    group: Ints
    subjects: Subjects | None
    blocks: tuple[slice, ...]
    survivors: Floats
    survival: Floats
    greenwood: Floats

    @classmethod
    def of(
        cls, time: Floats, event: Bools, group: Ints, entry: Floats | None = None, subject: Ints | None = None
    ) -> "Curves":
        risk, order = risk_sets(time, event, entry, group)
        group = group[order]
        edges = group[risk.deaths[risk.starts]].searchsorted(np.arange(group[-1] + 2)).tolist()
        blocks = tuple(map(slice, edges[:-1], edges[1:]))
        survivors = risk.over_survivors(np.ones(risk.rows), 0)
        at_risk = survivors + risk.sizes
        survival = np.concatenate([(survivors[own] / at_risk[own]).cumprod() for own in blocks])
        greenwood = np.where(survivors > 0, risk.sizes / (at_risk * np.maximum(survivors, 1)), 0)
        return cls(risk, group, Subjects.of(subject, order), blocks, survivors, survival, greenwood)

    @property
    def exhausted(self) -> Bools:
        """Whether each curve reaches zero, and so is known at all later times."""
        return np.array([(self.survival[own] == 0).any() for own in self.blocks])

    def restricted_means(self, start: float, end: float) -> tuple[Floats, Floats]:
        """The area under each curve between these times, and the covariance of the areas.

        The variance is Greenwood's, or with subjects the infinitesimal jackknife's.
        """
        means, later = np.empty(len(self.blocks)), np.empty(len(self.survival))
        for index, own in enumerate(self.blocks):
            widths = np.diff(np.minimum(self.risk.times[own], end), prepend=start, append=end)
            areas = (widths * np.append(1, self.survival[own]))[::-1].cumsum()[::-1]
            means[index], later[own] = areas[0], areas[1:]
        if self.subjects is None:
            return means, np.diag([later[own] ** 2 @ self.greenwood[own] for own in self.blocks])
        # A row's weight moves the area by -Σ later·(event - hazard) / survivors, over the blocks where it is at risk.
        influence = self.risk.over_survived(later * self.greenwood, 0)
        influence[self.risk.deaths] -= self.risk.per_event(later / (self.survivors + self.risk.sizes))
        parts = self.subjects.totals(influence * (self.group == np.arange(len(means))[:, None]))
        return means, parts.T @ parts

    def pointwise(self, group: int, alpha: float) -> Floats:
        """The curve and its limits, (3, blocks), by Greenwood's variance on the log-log scale."""
        own = self.blocks[group]
        survival = self.survival[own]
        hazard = -np.log(np.maximum(survival, 1e-300))
        power = np.exp(-ndtri(alpha / 2) * np.sqrt(self.greenwood[own].cumsum()) / hazard)
        return np.stack([survival, survival**power, survival ** (1 / power)])


def unseen_loss(time: Floats, entry: Floats | None, start: float, end: float, alpha: float) -> float:
    """How much area a curve may yet lose between these times, though its rows had no event.

    They allow -log(alpha / 2) expected events. Those cost most where few are at risk and much time remains.
    """
    exits, entries = np.sort(time), np.full(len(time), start) if entry is None else np.sort(entry)
    times = np.concatenate([entries, exits])
    at_risk = entries.searchsorted(times, side="right") - exits.searchsorted(times, side="right")
    per_event = ((end - times)[at_risk > 0] / at_risk[at_risk > 0]).max(initial=0)
    return float(-np.log(alpha / 2) * per_event)
