"""The gap between two curves, and all that can be said of it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from curvetest.arrays import Bools, Floats
from curvetest.data.axis import Axis
from curvetest.infer.bands import band, excursion
from curvetest.present.parts import Band, Estimate, Panel, Region
from curvetest.present.text import estimate_text, regions_text
from curvetest.questions.curve import Curve, Frame
from curvetest.questions.observed import Observed
from curvetest.questions.places import one_position
from curvetest.questions.turning import runs
from curvetest.solve.student import Joint

MOST_DESCRIBED = 4


@dataclass(frozen=True)
class Gap:
    """A `curve` of which the data speak over `reach`.

    With `free_level`, only its departure from its own average is in question. Arrays are over series, and all else is
    of the first. It is `unbounded`, (series or 1, 2), below or above if a group has only limits on that side.
    """

    curve: Curve
    reach: tuple[float, float]
    label: str
    free_level: bool
    unbounded: Bools = field(default_factory=lambda: np.zeros((1, 2), dtype=bool), kw_only=True)
    by_precision: ClassVar[bool] = True

    @property
    def frame(self) -> Frame:
        return self.curve.frame

    @property
    def observed(self) -> Observed:
        return self.curve.observed

    @property
    def axis(self) -> Axis:
        """Along which it is drawn, from the `origin`."""
        return self.observed.axis

    @property
    def origin(self) -> float:
        return 0.0

    @property
    def domain(self) -> tuple[float, float]:
        """Where it may be asked for."""
        return self.reach

    def average(self, alpha: float) -> Floats:
        return self._interval(self.curve.distribution.of(self._averaging), alpha)

    def contrast(self, alpha: float) -> Estimate:
        value, low, high = self.average(alpha)[0].tolist()
        return Estimate(value, low, high, self.observed.units.gap_unit)

    def at(self, x: Any, alpha: float) -> Estimate:
        """With an interval for that x alone."""
        units, position = self.observed.units, one_position(self.observed.axis, x, self.domain)
        value, low, high = self._interval(self.curve.at(position), alpha)[0].tolist()
        return Estimate(value, low, high, units.gap_unit)

    def band(self, alpha: float) -> Band:
        """Of what is in question."""
        return self._band(self._drawn, alpha)

    def whole_band(self, alpha: float) -> Band:
        return self._band(self.curve.at(self._grid), alpha)

    def slope_band(self, alpha: float) -> Band:
        return replace(self.curve.slope_band(self._grid, alpha, label=self.label), x=self._shown)

    def regions(self, alpha: float) -> list[Region]:
        """Where the simultaneous band excludes zero."""
        _, low, high = band(self._drawn, alpha)[0].T
        found = [
            (*run, kind)
            for kind, side in [("above", low > 0), ("below", high < 0)]
            for run in runs(self._grid - self.origin, side)
        ]
        point = self.axis.point
        return [Region(point(start), point(end), kind, self.label) for start, end, kind in sorted(found)]

    def size(self, alpha: float) -> Floats:
        """Value, low and high of the largest absolute gap, in the engine's units."""
        value, low, high = band(self._checked, alpha).T
        low, high = np.where(self.unbounded[:, 0], -np.inf, low), np.where(self.unbounded[:, 1], np.inf, high)
        return np.column_stack(
            [part.max(axis=0, initial=0) for part in (np.abs(value), np.maximum(low, -high), np.maximum(high, -low))]
        )

    def beyond(self, margin: float) -> Floats:
        """The least alpha at which the simultaneous band lies inside the margin."""
        gap = self._checked
        room = ((margin / self.observed.units.size - np.abs(gap.centre)) / gap.scale).min(axis=1)
        return np.where((room > 0) & ~self.unbounded.any(axis=1), excursion(gap, np.clip(room, 0, 1e100)), 1)

    @cached_property
    def _grid(self) -> Floats:
        return self.frame.grid(self.reach)

    @property
    def _shown(self) -> NDArray[Any]:
        return self.axis.restore(self._grid - self.origin)

    @cached_property
    def _at_checkpoints(self) -> Floats:
        return self.curve.functional(self.frame.checkpoints(self.reach))

    @cached_property
    def _averaging(self) -> Floats:
        """Counts and censored values are weighted by precision, since a gap means little where nothing is seen."""
        weights = 1.0 * (np.diff(self.frame.checkpoints(self.reach), prepend=-np.inf) > 0)
        if self.by_precision and not self.observed.family.linear:
            weights = weights * self.curve.distribution.of(self._at_checkpoints).scale ** -2.0
        return np.asarray((weights / weights.sum(axis=1, keepdims=True))[:, None] @ self._at_checkpoints)

    @cached_property
    def _checked(self) -> Joint:
        return self.curve.distribution.of(self._at_checkpoints - self.free_level * self._averaging)

    @cached_property
    def _drawn(self) -> Joint:
        functional = self.curve.functional(self._grid) - self.free_level * self._averaging
        return self.curve.with_remainder(self.curve.distribution.of(functional), self._grid)

    def _interval(self, single: Joint, alpha: float) -> Floats:
        limits = single.intervals(alpha)[:, 0]
        limits[:, 1:] = np.where(self.unbounded, [-np.inf, np.inf], limits[:, 1:])
        return self.observed.units.gap(limits)

    def _band(self, curve: Joint, alpha: float) -> Band:
        value, low, high = self.observed.units.gap(band(curve, alpha)[0].T)
        return Band(self._shown, value, low, high, self.observed.units.gap_unit, self.label)


def largest_of(gaps: Sequence[Gap], alpha: float) -> Floats:
    return gaps[0].observed.units.gap(np.max([gap.size(alpha / len(gaps)) for gap in gaps], axis=0))


def regions_of(gaps: Sequence[Gap], alpha: float) -> tuple[Region, ...]:
    """The gaps share alpha, so that it holds for all their regions at once."""
    return tuple(region for gap in gaps for region in gap.regions(alpha / len(gaps)))


def gap_panel(title: str, gaps: Sequence[Gap], bands: Sequence[Band], regions: tuple[Region, ...]) -> Panel:
    observed = gaps[0].observed
    ratios = observed.units.response.multiplicative
    return Panel(
        title, gaps[0].axis.name, bands[0].unit, (), tuple(bands), regions, float(ratios), gaps[0].frame.log_x, ratios
    )


def gap_sentences(gaps: Sequence[Gap], regions: Sequence[Region], alpha: float) -> list[str]:
    """The average of a few gaps and where they stand out, beginning with those that do."""
    located = {region.label for region in regions}
    sentences = []
    for gap in sorted(gaps, key=lambda gap: gap.label not in located)[:MOST_DESCRIBED]:
        sentence = f"On average, {gap.label} is {estimate_text(gap.contrast(alpha), alpha)}"
        baseline = "its average" if gap.free_level else "one" if gap.observed.units.response.multiplicative else "zero"
        for kind in ("above", "below"):
            if own := [region for region in regions if (region.label, region.kind) == (gap.label, kind)]:
                sentence += f"; it is {kind} {baseline} over {gap.axis.name} {regions_text(own)}"
        sentences.append(f"{sentence}.")
    return sentences
