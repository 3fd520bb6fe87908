"""One series fitted with a free curve: what fit, equality and the questions of shape have in common."""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from curvetest.arrays import Floats, Ints, equal_rows, pieces
from curvetest.data.axis import Axis
from curvetest.data.sample import Sample
from curvetest.infer.alternative import Alternative
from curvetest.infer.bands import Curves, band
from curvetest.infer.levels import Levels
from curvetest.infer.remainder import GapRemainder, Remainder
from curvetest.infer.sharpening import sharpened
from curvetest.model.basis import Warp
from curvetest.model.terms import LEVEL, SLOPE, By, Spline, Term, of_series
from curvetest.present.parts import Band, DeferredBand, Panel, Region
from curvetest.questions.batches import settled
from curvetest.questions.calendar import pace
from curvetest.questions.findings import Findings
from curvetest.questions.observed import Observed, level_runs
from curvetest.solve.loop import fit
from curvetest.solve.posterior import Posterior
from curvetest.solve.student import Joint

CURVE_HORIZON = 1 / 28  # of the record: noise with a longer memory cannot be told from a free curve
CHECKPOINTS = 48
DRAWN_POINTS = 120
FEW_LEVELS = 12  # between which a band would balloon, and so is drawn joined up
CURVE_TERMS = ("level", "slope", "bend")


@dataclass(frozen=True)
class Frame:
    """The axis and the basis, which depend on the design alone, and the `levels` of x, (series or 1, k)."""

    warp: Warp
    spline: Spline
    levels: Floats

    @classmethod
    def of(cls, sample: Sample, groups: int = 1) -> "Frame":
        runs, usable = level_runs(sample.x), sample.usable
        levels = sample.x[runs.starts][None]
        if not usable.all() and not (seen := runs.sum(1.0 * usable) > 0).all():
            levels = np.broadcast_to(levels, seen.shape)[seen].reshape(len(seen), -1)
        spline = Spline.suited_to("bend", int(usable[0].sum()) // groups, levels.shape[1])
        return cls(Warp.evening(_visits(sample, levels[0])), spline, levels)

    @classmethod
    def layout(cls, own: Sample, groups: int = 1) -> Hashable:
        """What must agree for series with different gaps to share a batch."""
        frame = cls.of(own, groups)
        levels = frame.levels.size if frame.warp.bend is None and own.subject is None else frame.levels.tobytes()
        visits = own.subject and _visits(own, frame.levels[0]).tobytes()
        return levels, visits, frame.spline.size, Observed.of(own, frame.warp).spacing

    def series(self, chosen: Ints) -> "Frame":
        return replace(self, levels=of_series(self.levels, chosen))

    def grid(self, within: tuple[float, float] | None = None) -> Floats:
        return self.warp.grid(max(DRAWN_POINTS, 3 * self.spline.size), within)

    def checkpoints(self, within: tuple[float, float] | None = None) -> Floats:
        """Where a claim is checked: at the levels of a coarse design, since nothing is known between them.

        The shape is (series or 1, k). A level outside the range repeats its end.
        """
        count = max(CHECKPOINTS, self.spline.size)
        if self.levels.shape[1] > count:
            return self.warp.grid(count, within)[None]
        return self.levels if within is None else np.clip(self.levels, *within)

    @property
    def coarse(self) -> bool:
        """Whether a place is best named by the levels themselves."""
        return len(self.levels[0]) <= CHECKPOINTS

    def drawing(self, axis: Axis) -> dict[str, Any]:
        """What a panel needs to know of the design."""
        levels = axis.restore(self.levels[0]) if self.levels.shape[1] <= FEW_LEVELS else None
        return {"log_x": self.log_x, "levels": levels, "utc_offset": axis.utc_offset}

    @property
    def log_x(self) -> bool:
        """A zero may stand among geometric levels."""
        lowest = self.levels[0, 1] if self.warp.low == 0 else self.warp.low
        return self.warp.bend is not None and bool(0 < 30 * lowest < self.warp.high)


@dataclass(frozen=True)
class Curve:
    """The sum of the terms with these `names` in a posterior, times `sign`. What is drawn is the first series.

    A gap between two groups has no levels of its own, so `gap_levels` makes a series' from the groups'.
    """

    frame: Frame
    observed: Observed
    posterior: Posterior
    names: tuple[str, ...] = CURVE_TERMS
    sign: float = 1.0
    gap_levels: Callable[[int], Levels] | None = None

    @cached_property
    def distribution(self) -> Curves:
        return Curves(self.posterior, min(self.posterior.model.slices[name].start for name in self.names))

    @cached_property
    def levels(self) -> Levels:
        return Levels.of(self.posterior, *self.names)

    @cached_property
    def remainder(self) -> Remainder | None:
        """Only a free curve that is fitted alone has levels, or the gap between two."""
        if self.gap_levels:
            return self._gap_remainder(0)
        if self.names != CURVE_TERMS or any(isinstance(term, By) for term in self.posterior.model.terms):
            return None
        return Remainder(self.levels, self.distribution, partial(self._columns, order=0))

    def sharpened(self) -> "Curve":
        """Of one series, with a prior that may be rough where this curve moves."""
        if self.remainder is None:
            return self
        return replace(self, posterior=sharpened(self.levels, *self.names))

    def functional(self, x: Floats, order: int = 0) -> Floats:
        """The matrix from the coefficients to the curve at x, or to a derivative per span of x."""
        warp = self.frame.warp
        if x.ndim > 1:
            places, which = np.unique(x, return_inverse=True)
            return self.functional(places, order)[which]
        if order == 0:
            return self._columns(warp(x), 0)
        u, pace = warp(x), warp(x, 1)[:, None]
        first = self._columns(u, 1)
        return first * pace if order == 1 else self._columns(u, 2) * pace**2 + first * warp(x, 2)[:, None]

    def at(self, x: Floats, order: int = 0) -> Joint:
        joint = self.distribution.of(self.functional(x, order), smooth=order > 0)
        if order and self.remainder:
            return self.remainder.added_to_derivative(joint, self.frame.warp(x), order, self.frame.warp(x, 1))
        return self.with_remainder(joint, x)

    def with_remainder(self, joint: Joint, x: Floats) -> Joint:
        return self.remainder.added_to(joint, self.frame.warp(x)) if self.remainder else joint

    def with_remainders(self, joint: Joint, x: Floats, chosen: Ints) -> Joint:
        """Of a gap at x, (series or 1, k), in which each of the `chosen` series gets its own."""
        covariance = np.array(np.broadcast_to(joint.covariance, (len(joint.centre), *joint.covariance.shape[1:])))
        for series in chosen.tolist():
            if remainder := self._gap_remainder(series) if series else self.remainder:
                own, u = (
                    Joint(joint.centre[[series]], covariance[[series]], joint.dof),
                    self.frame.warp(x[series % len(x)]),
                )
                covariance[series] = remainder.added_to(own, u).covariance[0]
        return replace(joint, covariance=covariance)

    def band(self, x: Floats, alpha: float, label: str = "") -> Band:
        units, centre = self.observed.units, self.distribution.mean(self.functional(x))[0]
        if self.remainder:
            centre += self.remainder.at_ends(self.frame.warp(x))[0][0]

        def limits() -> list[Floats]:
            return list(units.level(band(self.at(x), alpha)[0].T[1:]))

        return DeferredBand.of(
            self.observed.axis.restore(x), units.level(centre).ravel(), limits, units.level_unit, label
        )

    def slope_band(self, x: Floats, alpha: float, order: int = 1, label: str = "") -> Band:
        axis, units = self.observed.axis, self.observed.units
        per = units.slope_step(axis) / self.frame.warp.span
        value = units.change(self.distribution.mean(self.functional(x, order))[:1] * per ** (order - 1), per)

        def limits() -> list[Floats]:
            return list(units.change(band(self.at(x, order), alpha)[0].T[1:] * per ** (order - 1), per))

        return DeferredBand.of(axis.restore(x), value.ravel(), limits, units.slope_unit(axis, order), label)

    def panel(self, band: Band, regions: tuple[Region, ...] = ()) -> Panel:
        """The points have any other terms taken out."""
        others = [name for name in self.posterior.model.slices if name not in self.names]
        less = self.posterior.model.values(self.posterior.mean, *others)[0] if others else None
        points, drawing = self.observed.points(self.posterior, less=less), self.frame.drawing(self.observed.axis)
        return self.observed.panel("Data and fitted curve", [points], [band], regions=regions, **drawing)

    def lesson(self, alternative: Alternative) -> Findings:
        return self.observed.lesson(alternative.null, alternative.likelihoods, CURVE_HORIZON)

    def slope_panel(
        self, title: str, x: Floats, alpha: float, regions: tuple[Region, ...] = (), linear: bool = False
    ) -> Panel:
        """On a log axis it is per doubling of x. Large percentages would not compound to a picture, and are logs."""
        axis, units = self.observed.axis, self.observed.units
        drawing = self.frame.drawing(axis)
        drawing["log_x"] &= not linear
        per, length = pace(axis, units.response.multiplicative)
        step = length + 0 * x
        if drawing["log_x"]:
            step, per = x * np.log(2), f"doubling of {axis.name}"
        slopes = band(self.at(x, 1), alpha)[0].T * step / self.frame.warp.span
        what = units.level_label
        if not units.response.multiplicative or np.abs(units.size * slopes).max() < 1:
            slopes, what = units.change(slopes), units.change_unit if units.response.multiplicative else what
        else:
            slopes, what = units.size * slopes, "log odds" if units.response.family == "binomial" else f"log {what}"
        return Panel(
            title, axis.label, f"{what} per {per}", (), (Band(axis.restore(x), *slopes),), regions, 0, **drawing
        )

    def _gap_remainder(self, series: int) -> Remainder | None:
        assert self.gap_levels is not None
        levels, columns = self.gap_levels(series), partial(self._columns, order=0)
        return GapRemainder(levels, self.distribution, columns, series) if levels.position.size > 1 else None

    def _columns(self, u: Floats, order: int) -> Floats:
        """A term that is multiplied by an input is taken where that is one."""
        model = self.posterior.model
        terms = tuple(replace(term.term, name=term.name) if isinstance(term, By) else term for term in model.terms)
        return self.sign * replace(model, terms=terms).functional({"u": u, "x": u}, *self.names, order=order)


def _visits(sample: Sample, levels: Floats) -> Floats:
    """Subjects seldom come exactly when they are due. The scatter about a visit must not get a share of the axis."""
    if sample.subject is None:
        return levels
    usable = sample.usable[0]
    count = int(np.bincount(sample.subject.codes[usable]).max())
    if not 2 < count < len(levels) / 2:
        return levels
    return np.unique(
        np.r_[levels[0], np.quantile(sample.x[usable], (np.arange(1, count - 1) + 0.5) / count), levels[-1]]
    )


def fit_curves(frame: Frame, observed: Observed, *others: Term) -> Iterator[tuple[Ints, Curve]]:
    """Batches of the series, with their positions."""
    model = observed.model(observed.noise(CURVE_HORIZON), LEVEL, *others, SLOPE, frame.spline)
    for members, batch in settled(fit(model, observed.y)).alike(at_once(frame)):
        for kind in equal_rows(np.broadcast_to(kinds := Levels.kinds(batch), (len(batch), kinds.shape[1]))):
            for chosen in pieces(kind, 8 * at_once(frame)):
                own = members[chosen]
                yield own, Curve(frame.series(own), observed.series(own), batch.series(chosen))


def at_once(frame: Frame) -> int:
    """The series with factorisations of their own that fit in the cache."""
    return max(2**17 // max(frame.spline.size, 8) ** 2, 1)


def curves_of(sample: Sample) -> Iterator[tuple[Ints, Curve]]:
    frame = Frame.of(sample)
    return fit_curves(frame, Observed.of(sample, frame.warp))
