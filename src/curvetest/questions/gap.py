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
from curvetest.present.text import amount_text, count_text, estimate_text, group_names
from curvetest.questions.calendar import places_text
from curvetest.questions.curve import Curve, Frame
from curvetest.questions.observed import Observed
from curvetest.questions.places import inside, one_position
from curvetest.questions.turning import runs
from curvetest.solve.student import Joint

MOST_DESCRIBED = 4
MOST_TOGETHER, MOST_APART = 3, 8  # gaps in one panel, and with a panel each


@dataclass(frozen=True)
class Gap:
    """A `curve` of which the data speak over `reach`.

    With `free_level`, only its departure from its own average is in question. Arrays are over series, and all else is
    of the first. It is `unbounded`, (series or 1, 2), below or above if a group has only limits on that side.
    `names` are those of its two groups. In the `hinted` series, its size allows for jumps and kinks.
    """

    curve: Curve
    reach: tuple[float, float]
    label: str
    free_level: bool
    unbounded: Bools = field(default_factory=lambda: np.zeros((1, 2), dtype=bool), kw_only=True)
    names: tuple[str, ...] = field(default=(), kw_only=True)
    hinted: Bools = field(default_factory=lambda: np.zeros(1, dtype=bool), kw_only=True)
    cyclic: ClassVar[bool] = False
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
        """Where the simultaneous band excludes zero. In a coarse design, that is said of its levels alone."""
        x, (_, low, high) = self._grid, band(self._drawn, alpha)[0].T
        if self.frame.coarse and not self.cyclic:
            x = self.frame.levels[0][inside(self.frame.levels[0], self.reach)]
            low, high = (np.interp(x, self._grid, limit) for limit in (low, high))
        sides = [("above", low > 0), ("below", high < 0)]
        found = [(*run, kind) for kind, side in sides for run in runs(x - self.origin, side)]
        point = self.axis.point
        return [Region(point(start), point(end), kind, self.label) for start, end, kind in sorted(found)]

    def where(self, regions: Sequence[Region]) -> str:
        return places_text(self.axis, regions)

    @property
    def drawing(self) -> dict[str, Any]:
        return self.frame.drawing(self.axis)

    def size(self, alpha: float) -> Floats:
        """Value, low and high of the largest absolute gap, in the engine's units."""
        value, low, high = band(self._with_jumps(self.hinted), alpha).T
        low, high = np.where(self.unbounded[:, 0], -np.inf, low), np.where(self.unbounded[:, 1], np.inf, high)
        return np.column_stack(
            [part.max(axis=0, initial=0) for part in (np.abs(value), np.maximum(low, -high), np.maximum(high, -low))]
        )

    def beyond(self, margin: float) -> Floats:
        """The least alpha at which the simultaneous band lies inside the margin."""

        def tail(gap: Joint) -> Floats:
            room = ((margin / self.observed.units.size - np.abs(gap.centre)) / gap.scale).min(axis=1)
            return np.where((room > 0) & ~self.unbounded.any(axis=1), excursion(gap, np.clip(room, 0, 1e100)), 1)

        return tail(self._with_jumps(tail(self._smooth) < 0.5))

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
    def _smooth(self) -> Joint:
        return self.curve.distribution.of(self._at_checkpoints - self.free_level * self._averaging)

    def _with_jumps(self, chosen: Bools) -> Joint:
        """Jumps and kinks are sought series by series, so only where they could matter."""
        if not self.curve.gap_levels or not chosen.any():
            return self._smooth
        return self.curve.with_remainders(self._smooth, self.frame.checkpoints(self.reach), np.flatnonzero(chosen))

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


def gap_panels(title: str, gaps: Sequence[Gap], bands: Sequence[Band], regions: tuple[Region, ...]) -> list[Panel]:
    """Each gap has the colour of its first group. Bands that would hide each other get a panel each."""
    units, ratios = gaps[0].observed.units, gaps[0].observed.units.response.multiplicative
    alike = tuple((gap.label, gap.names[0]) for gap in gaps if gap.names)
    whole = Panel(
        title,
        gaps[0].axis.label,
        units.gap_label,
        (),
        tuple(bands),
        regions,
        float(ratios),
        log_y=ratios,
        alike=alike,
        **gaps[0].drawing,
    )
    if not MOST_TOGETHER < len(gaps) <= MOST_APART:
        return [whole]
    return [
        replace(
            whole,
            title=f"{title}: {own.label}",
            bands=(own,),
            regions=tuple(part for part in regions if part.label == own.label),
        )
        for own in bands
    ]


def largest_text(noun: str, largest: Estimate, ratio: bool) -> str:
    """Evidence may build up along x, while the band at each x alone still holds no gap at all."""
    if largest.low > ratio:
        return f"The largest {noun} is {estimate_text(largest)}."
    value, high = (amount_text(part, largest.unit) for part in (largest.value, largest.high))
    most = f", and at most {high}" if largest.high < np.inf else ""
    return f"The largest {noun} is about {value}{most}; the evidence is spread out, with no one place decisive."


def gap_sentences(gaps: Sequence[Gap], regions: Sequence[Region], alpha: float, found: bool) -> list[str]:
    """The average of a few gaps and where they stand out, the clearest first. `found` is whether the test says so."""
    units, located = gaps[0].observed.units, {region.label for region in regions}
    none, word = (1, "one") if units.response.multiplicative else (0, "zero")
    averages = {gap.label: gap.contrast(alpha) for gap in gaps}
    clear = {label for label, own in averages.items() if not own.low <= none <= own.high}
    ranked = sorted(gaps, key=lambda gap: (gap.label not in located, -_clarity(averages[gap.label], none)))
    sentences = []
    for gap in ranked[:MOST_DESCRIBED]:
        own = replace(averages[gap.label], unit="") if none else averages[gap.label]
        name = f"{units.gap_noun} {_pair_text(gap)}" if gap.names else gap.label.removeprefix("the ")
        sides = {
            kind: [part for part in regions if (part.label, part.kind) == (gap.label, kind)]
            for kind in ("above", "below")
        }
        baseline = "its average" if gap.free_level else word
        where = [f"{kind} {baseline} at {gap.where(parts)}" for kind, parts in sides.items() if parts]
        sentences.append(
            f"The {name} averages {estimate_text(own, alpha)}{', and is ' * bool(where)}{', and '.join(where)}."
        )
    if rest := ranked[MOST_DESCRIBED:]:
        some = sum(gap.label in clear for gap in rest)
        sentences.append(
            f"That leaves out {count_text(len(rest), 'more contrast')}, with "
            f"{count_text(some, 'interval') if some else 'no interval'} that exclude{'s' * (some < 2)} {word}."
        )
    if clear and not found and not gaps[0].free_level:
        sentences.append(
            "An average's interval stands alone, while the test allows for every group and any shape of gap."
        )
    return sentences


def _clarity(average: Estimate, ratio: int) -> float:
    with np.errstate(all="ignore"):
        value, low, high = (
            np.log(own) if ratio else np.float64(own) for own in (average.value, average.low, average.high)
        )
        return float(np.nan_to_num(abs(value) / (high - low)))


def _pair_text(gap: Gap) -> str:
    group = gap.observed.sample.group
    assert group is not None
    first, second = group_names(group.name, gap.names)
    return f"of {first} {'to' if gap.observed.units.response.multiplicative else 'from'} {second}"
