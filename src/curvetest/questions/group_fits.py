"""Each group of a comparison as a `Fit`, whose draws are paired with those of the other groups."""

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from curvetest.arrays import Floats
from curvetest.questions.comparison import Comparison
from curvetest.questions.curve import Curve
from curvetest.questions.fit import Fit


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class GroupFit(Fit):
    _among: "GroupFits" = field(repr=False)
    _group: int = field(repr=False)

    def _deviations(self, count: int) -> Floats:
        return self._among.deviations(self._group, count)


@dataclass(frozen=True, eq=False, repr=False)
class GroupFits(Mapping[Hashable, Fit]):
    """Look up a group by its label. Each is worked out when first asked for."""

    comparison: Comparison
    alpha: float
    seed: int
    _made: dict[int, Fit] = field(default_factory=dict)

    def __getitem__(self, label: Hashable) -> Fit:
        try:
            group = self.comparison.labels.position(label)
        except ValueError as error:
            raise KeyError(str(error)) from None
        if group not in self._made:
            curve = self._curves[group]
            own = replace(curve.observed.sample, group=None, missing=0)
            reach = self.comparison.extent(group)
            self._made[group] = GroupFit.of(own, curve, reach, self.alpha, self.seed, _among=self, _group=group)
        return self._made[group]

    def __iter__(self) -> Iterator[Hashable]:
        return iter(self.comparison.labels.names)

    def __len__(self) -> int:
        return len(self.comparison.parts)

    def __repr__(self) -> str:
        return f"<a Fit for each of {list(self)}>"

    def deviations(self, group: int, count: int) -> Floats:
        """A group's part of joint draws of the coefficients, (count, p).

        The sandwich covariance is a sum of one part per subject, so a subject that gets the same normal multiplier in
        every group carries its correlation between them. The rest of a group's covariance is its own.
        """
        curve = self._curves[group]
        scales, by_subject, own = (np.random.default_rng([self.seed, stream]) for stream in (0, 1, 2 + group))
        covariance, subject = curve.distribution.coefficients.covariance[0], curve.observed.rows.sampled
        drawn = np.zeros((count, len(covariance)))
        if subject is not None and (everyone := self.comparison.observed.rows.sampled) is not None:
            parts = curve.distribution.by_subject()[0]
            drawn += by_subject.standard_normal((count, everyone.max() + 1))[:, np.unique(subject)] @ parts.T
            covariance = covariance - parts @ parts.T
        drawn += own.multivariate_normal(np.zeros(len(covariance)), covariance, count, check_valid="ignore")
        # What the groups share cancels only if they share the Student-t's scale too.
        dof = float(curve.distribution.coefficients.dof[0]) if subject is None else self._fewest_dof
        return np.asarray(drawn * np.sqrt(dof / (own if subject is None else scales).chisquare(dof, (count, 1))))

    @cached_property
    def _curves(self) -> list[Curve]:
        return [self.comparison.curve(group) for group in range(len(self))]

    @cached_property
    def _fewest_dof(self) -> float:
        return min(float(curve.distribution.coefficients.dof[0]) for curve in self._curves)
