"""One series fitted with a free curve: what fit, equality and the questions of shape have in common."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from curvetest.arrays import Floats, Ints
from curvetest.data.sample import Sample
from curvetest.infer.bands import Curves, band
from curvetest.model.basis import Warp
from curvetest.model.terms import LEVEL, SLOPE, By, Spline, Term
from curvetest.present.parts import Band, Panel, Region
from curvetest.questions.batches import settled
from curvetest.questions.observed import Observed, level_runs
from curvetest.solve.loop import fit
from curvetest.solve.posterior import Posterior
from curvetest.solve.student import Joint

CURVE_HORIZON = 1 / 28  # of the record: noise with a longer memory cannot be told from a free curve
CHECKPOINTS = 48
DRAWN_POINTS = 120
CURVE_TERMS = ("level", "slope", "bend")


@dataclass(frozen=True)
class Frame:
    """The axis and the basis, which depend on the design alone."""

    warp: Warp
    spline: Spline
    levels: Floats

    @classmethod
    def of(cls, sample: Sample, groups: int = 1) -> "Frame":
        levels = sample.x[level_runs(sample.x).starts]
        return cls(Warp.evening(levels), Spline.suited_to("bend", len(sample.x) // groups, len(levels)), levels)

    def grid(self, within: tuple[float, float] | None = None) -> Floats:
        return self.warp.grid(max(DRAWN_POINTS, 3 * self.spline.size), within)

    def checkpoints(self, within: tuple[float, float] | None = None) -> Floats:
        """Where a claim is checked: at the levels of a coarse design, since nothing is known between them."""
        count = max(CHECKPOINTS, self.spline.size)
        if len(self.levels) > count:
            return self.warp.grid(count, within)
        return self.levels if within is None else np.unique(np.clip(self.levels, *within))

    @property
    def log_x(self) -> bool:
        return self.warp.bend is not None and 0 < 30 * self.warp.low < self.warp.high


@dataclass(frozen=True)
class Curve:
    """The sum of the terms with these `names` in one series' posterior, times `sign`."""

    frame: Frame
    observed: Observed
    posterior: Posterior
    names: tuple[str, ...] = CURVE_TERMS
    sign: float = 1.0

    @cached_property
    def distribution(self) -> Curves:
        return Curves(self.posterior)

    def functional(self, x: Floats, order: int = 0) -> Floats:
        """The matrix from the coefficients to the curve at x, or to a derivative per span of x."""
        warp = self.frame.warp
        if order == 0:
            return self._columns(warp(x), 0)
        u, pace = warp(x), warp(x, 1)[:, None]
        first = self._columns(u, 1)
        return first * pace if order == 1 else self._columns(u, 2) * pace**2 + first * warp(x, 2)[:, None]

    def at(self, x: Floats, order: int = 0) -> Joint:
        return self.distribution.of(self.functional(x, order), smooth=order > 0)

    def band(self, x: Floats, alpha: float, label: str = "") -> Band:
        units = self.observed.units
        value, low, high = units.level(band(self.at(x), alpha).T)
        return Band(self.observed.axis.restore(x), value, low, high, units.level_unit, label)

    def slope_band(self, x: Floats, alpha: float, order: int = 1, label: str = "") -> Band:
        axis, units = self.observed.axis, self.observed.units
        per = axis.slope_step / self.frame.warp.span
        value, low, high = units.change(band(self.at(x, order), alpha).T * per ** (order - 1), per)
        return Band(axis.restore(x), value, low, high, units.slope_unit(axis) + "²" * (order - 1), label)

    def panel(self, band: Band, regions: tuple[Region, ...] = ()) -> Panel:
        """The points have any other terms taken out."""
        others = [name for name in self.posterior.model.slices if name not in self.names]
        less = self.posterior.model.values(self.posterior.mean, *others)[0] if others else None
        points, log_y = self.observed.points(self.posterior, less=less), self.observed.units.response.scale == "log"
        name = self.observed.axis.name
        return Panel(
            "Data and fitted curve", name, band.unit, (points,), (band,), regions, None, self.frame.log_x, log_y
        )

    def _columns(self, u: Floats, order: int) -> Floats:
        """A term that is multiplied by an input is taken where that is one."""
        model = self.posterior.model
        ones = {term.source: np.ones((1, len(u))) for term in model.terms if isinstance(term, By)}
        return self.sign * model.functional({"u": u, **ones}, *self.names, order=order)


def fit_batches(frame: Frame, observed: Observed, *others: Term) -> Iterator[tuple[Ints, Posterior]]:
    """Batches of the series, with their positions."""
    model = observed.model(observed.noise(CURVE_HORIZON), LEVEL, *others, SLOPE, frame.spline)
    return settled(fit(model, observed.y)).alike(max(1, 2**13 // frame.spline.size**2))


def each_curve(frame: Frame, observed: Observed, members: Ints, batch: Posterior) -> Iterator[tuple[Ints, Curve]]:
    batch = batch.solved()
    for place, member in enumerate(members[:, None]):
        yield member, Curve(frame, observed.series(member), batch.series(np.array([place])))


def curves_of(sample: Sample) -> Iterator[tuple[Ints, Curve]]:
    frame = Frame.of(sample)
    observed = Observed.of(sample, frame.warp)
    for members, batch in fit_batches(frame, observed):
        yield from each_curve(frame, observed, members, batch)
