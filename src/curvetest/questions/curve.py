"""One series fitted with a free curve: what fit, equality and the questions of shape have in common."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from curvetest.arrays import Floats, Ints
from curvetest.data.sample import Sample
from curvetest.gp.basis import Warp
from curvetest.gp.cleaning import Cleaned
from curvetest.gp.noise import LONG_RECORD, NoiseGrid, noise_for
from curvetest.gp.rows import run_starts
from curvetest.gp.smooth import Smooth, Solution, hedged, sceptical
from curvetest.gp.student import Joint
from curvetest.present.parts import Band, Panel, Region
from curvetest.questions.observed import Observed

SPREAD_THRESHOLD = 5.0  # the chi-square at which the spread is taken to change
DRAWN_POINTS = 120


@dataclass(frozen=True)
class Frame:
    """The axis and the basis, which depend on the design alone."""

    warp: Warp
    model: Smooth
    levels: Floats

    @classmethod
    def of(cls, sample: Sample, groups: int = 1) -> "Frame":
        levels = sample.x[run_starts(sample.x)]
        return cls(Warp.evening(levels), Smooth.suited_to(len(sample.x) // groups, len(levels)), levels)

    def values(self, x: Floats) -> Floats:
        """The matrix from the coefficients to the curve at x."""
        return self.model.design(self.warp(x))

    def slopes(self, x: Floats, order: int = 1) -> Floats:
        """The same for a derivative, per span of x."""
        u, pace = self.warp(x), self.warp(x, 1)[:, None]
        first = self.model.design(u, 1)
        return first * pace if order == 1 else self.model.design(u, 2) * pace**2 + first * self.warp(x, 2)[:, None]

    def grid(self, within: tuple[float, float] | None = None) -> Floats:
        return self.warp.grid(max(DRAWN_POINTS, 3 * self.model.size), within)

    def checkpoints(self, within: tuple[float, float] | None = None) -> Floats:
        """Where a claim is checked: at the levels of a coarse design, since nothing is known between them."""
        count = max(48, self.model.size)
        if len(self.levels) > count:
            return self.warp.grid(count, within)
        return self.levels if within is None else np.unique(np.clip(self.levels, *within))

    @property
    def log_x(self) -> bool:
        return self.warp.bend is not None and 0 < 30 * self.warp.low < self.warp.high


@dataclass(frozen=True)
class Curve:
    frame: Frame
    observed: Observed
    cleaned: Cleaned
    solution: Solution

    @cached_property
    def smooth_joint(self) -> Joint:
        """The coefficients, for derivatives and claims of shape, which take the curve as equally smooth throughout."""
        return sceptical(self.solution.posterior).joint()

    @cached_property
    def joint(self) -> Joint:
        """The coefficients, for bands and estimates."""
        return hedged(self.solution.posterior, self.smooth_joint)

    def band(self, x: Floats, alpha: float, label: str = "") -> Band:
        units = self.observed.units
        value, low, high = units.level(self.joint.mapped(self.frame.values(x)).band(alpha).T)
        return Band(self.observed.axis.restore(x), value, low, high, units.level_unit, label)

    def slope_band(self, x: Floats, alpha: float, order: int = 1) -> Band:
        axis, units = self.observed.axis, self.observed.units
        slopes = self.smooth_joint.mapped(self.frame.slopes(x, order)).band(alpha).T
        per = axis.slope_step / self.frame.warp.span
        value, low, high = units.change(slopes * per ** (order - 1), per)
        return Band(axis.restore(x), value, low, high, units.slope_unit(axis) + "²" * (order - 1))

    def panel(self, band: Band, regions: tuple[Region, ...] = ()) -> Panel:
        points = self.observed.points(self.cleaned.set_aside)
        log_y = self.observed.units.response.scale == "log"
        name = self.observed.axis.name
        return Panel(
            "Data and fitted curve", name, band.unit, (points,), (band,), regions, None, self.frame.log_x, log_y
        )


def fit_curves(frame: Frame, observed: Observed, noise: NoiseGrid | None = None) -> Iterator[tuple[int, Curve]]:
    """Every series with its position. Those that need no weights of their own share one factorisation."""
    noise = noise or noise_for(observed.rows).doubting_white(min(max(observed.rows.visits / LONG_RECORD, 0.5), 1) ** 2)
    for chosen, cleaned in observed.cleaned(frame.model.pilot, SPREAD_THRESHOLD):
        for members, rows in cleaned.rows.complete_batches():
            solution = frame.model.solve(rows, noise)
            for position, member in enumerate(members.tolist()):
                index = int(chosen[member])
                one = observed.series(slice(index, index + 1))
                yield index, Curve(frame, one, cleaned.series(member), solution.series(position))


def curves_of(sample: Sample) -> Iterator[tuple[Ints, Curve]]:
    frame = Frame.of(sample)
    return ((np.array([index]), curve) for index, curve in fit_curves(frame, Observed.of(sample, frame.warp)))
