"""A sample in the engine's terms, and the way back to the user's units."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from curvetest.arrays import Bools, Floats, Ints
from curvetest.data.axis import Axis
from curvetest.data.sample import Response, Sample
from curvetest.gp.cleaning import Cleaned, Pilot, clean
from curvetest.gp.counts import Link, linearised
from curvetest.gp.residuals import quantiles
from curvetest.gp.rows import Rows
from curvetest.present.parts import Points


@dataclass(frozen=True)
class Units:
    """The modelled curve is `centre + size * value`, with shapes (series, 1). Methods take (series, k), or any shape
    for one series."""

    response: Response
    centre: Floats
    size: Floats

    def series(self, chosen: Ints | slice) -> "Units":
        return Units(self.response, self.centre[chosen], self.size[chosen])

    def level(self, values: Floats) -> Floats:
        curve = (self.centre + self.size * values).reshape(np.shape(values))
        if not self.response.multiplicative:
            return curve
        return Link(self.response.family == "binomial").mean(np.minimum(curve, 700))

    def gap(self, values: Floats) -> Floats:
        """A difference, or a ratio."""
        gap = (self.size * values).reshape(np.shape(values))
        return np.exp(np.minimum(gap, 700)) if self.response.multiplicative else gap

    def change(self, values: Floats, per: float = 1.0) -> Floats:
        """A difference, or a percentage."""
        with np.errstate(over="ignore"):
            change = np.clip((self.size * values).reshape(np.shape(values)) * per, -1.7e308, 1.7e308)
        return 100 * np.expm1(np.minimum(change, 700)) if self.response.multiplicative else change

    @property
    def level_unit(self) -> str:
        if self.response.exposure_name:
            return f"{self.response.name} per {self.response.exposure_name}"
        return f"proportion {self.response.name}" if self.response.family == "binomial" else self.response.name

    @property
    def gap_unit(self) -> str:
        if self.response.family == "binomial":
            return "times the odds"
        return "times" if self.response.multiplicative else self.response.name

    @property
    def change_unit(self) -> str:
        if self.response.family == "binomial":
            return "% in the odds"
        return "%" if self.response.multiplicative else self.response.name

    def slope_unit(self, axis: Axis) -> str:
        return f"{self.change_unit} per {axis.slope_unit}"


@dataclass(frozen=True)
class Observed:
    """Rows on [0, 1] with values of order one, and the user's `x` of each. `link` is set for counts."""

    x: Floats
    rows: Rows
    units: Units
    axis: Axis
    link: Link | None

    @classmethod
    def of(cls, sample: Sample, position: Callable[[Floats], Floats], units: Units | None = None) -> "Observed":
        """Errors, sizes and subjects come with a single series."""
        units = units or units_of(sample)
        unit = None
        if sample.subject is not None and 1 < len(sample.subject.names) < len(sample.x):
            order = np.argsort(sample.subject.codes, kind="stable")
            unit = sample.subject.codes[order]
            sample = sample.rows(order)
        rows = Rows(position(sample.x), sample.y, np.ones(len(sample.x)), unit=unit)
        if sample.size is not None:
            size = sample.size[0] * np.exp(units.centre[0])
            link = Link(sample.response.family == "binomial")
            return cls(sample.x, replace(rows, y=sample.y / size, sd=size**-0.5), units, sample.axis, link)
        y = sample.y / units.size - units.centre / units.size
        absent = np.isnan(y)
        y[absent] = 0
        if sample.error is not None:
            rows = replace(rows, sd=sample.error[0] / units.size[0], stated=True)
        return cls(sample.x, replace(rows, y=y).without(absent), units, sample.axis, None)

    def series(self, chosen: Ints | slice) -> "Observed":
        return replace(self, rows=self.rows.series(chosen), units=self.units.series(chosen))

    def cleaned(self, pilot: Pilot, spread_threshold: float) -> Iterator[tuple[Ints, Cleaned]]:
        """Gaussian rows with the right weights, in batches that share them."""
        if self.link is None:
            return clean(self.rows, pilot, spread_threshold)
        return iter([(np.zeros(1, dtype=int), linearised(self.rows, self.link, pilot))])

    def points(self, set_aside: Bools | None = None, label: str = "") -> Points:
        """The first series, on the scale of `Units.level`."""
        y = self.rows.y[0]
        y = self.units.level(y) if self.link is None else y * np.exp(self.units.centre[0])
        return Points(self.axis.restore(self.x), y, label, None if set_aside is None else set_aside[0])


def units_of(sample: Sample) -> Units:
    if sample.size is not None:
        centre: Floats = np.zeros((1, 1))
        if sample.response.family == "poisson":
            centre += np.log(sample.y.mean()) - np.log(sample.size.max())
        return Units(sample.response, centre, np.ones((1, 1)))
    centre = 2 * quantiles(sample.y / 2, [0.5])[0]
    ends = [extreme.reduce(sample.y, axis=1, keepdims=True) / 2 for extreme in (np.fmin, np.fmax)]
    return Units(sample.response, centre, ends[1] - ends[0])
