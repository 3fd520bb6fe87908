"""The pieces that every result is made of."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

from numpy.typing import NDArray

from curvetest.arrays import Bools, Floats, Ints
from curvetest.present.text import estimate_text, position_text

Ticks = tuple[tuple[float, str], ...]


@dataclass(frozen=True)
class Estimate:
    """A value with its credible interval, in the user's units."""

    value: float
    low: float
    high: float
    unit: str = ""

    def __str__(self) -> str:
        return estimate_text(self)


@dataclass(frozen=True)
class Position(Estimate):
    """An estimate of a place on x. For dates, its value and limits are Timestamps."""

    value: Any
    low: Any
    high: Any

    def __str__(self) -> str:
        return f"{position_text(self.value)} ({position_text(self.low)} to {position_text(self.high)})"


@dataclass(frozen=True, eq=False)
class Band:
    """A curve with a credible band. `x` is datetime64 for dates."""

    x: NDArray[Any]
    value: Floats
    low: Floats
    high: Floats
    unit: str = ""
    label: str = ""
    simultaneous: bool = True


class DeferredBand(Band):
    """A band whose limits are worked out when first asked for, since most results are never drawn."""

    _make: Callable[[], Sequence[Floats]]

    @classmethod
    def of(cls, x: NDArray[Any], value: Floats, limits: Callable[[], Sequence[Floats]], unit: str, label: str) -> Band:
        band = object.__new__(cls)
        vars(band).update(x=x, value=value, unit=unit, label=label, _make=cache(limits))
        return band

    @cached_property
    def low(self) -> Floats:
        return self._make()[0]

    @cached_property
    def high(self) -> Floats:
        return self._make()[1]

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        return Band, (self.x, self.value, self.low, self.high, self.unit, self.label)


@dataclass(frozen=True)
class Region:
    """A stretch of x, and what the curve credibly does there, such as "rise" or "above"."""

    low: Any
    high: Any
    kind: str
    label: str = ""


@dataclass(frozen=True, eq=False)
class Points:
    """Observations. Those marked in `set_aside` were treated as outliers.

    Where `side` is -1, the truth lies below the value, and where it is +1, above. Rows of one `subject` are joined, and
    each counts by its `weight` in the mean at its x. `ticks` only mark places on a curve.
    """

    x: NDArray[Any]
    y: Floats
    label: str = ""
    set_aside: Bools | None = None
    side: Floats | None = None
    subject: Ints | None = None
    weight: Floats | None = None
    ticks: bool = False


@dataclass(frozen=True, eq=False)
class Panel:
    """What one plot shows. Points and bands with the same label share a colour, as do the pairs of labels in `alike`.

    Where x has only a few `levels`, a band's width is drawn as it is at those. `x_ticks` name places on x.
    Dates are shown `utc_offset` days ahead.
    """

    title: str
    x_label: str
    y_label: str
    points: tuple[Points, ...] = ()
    bands: tuple[Band, ...] = ()
    regions: tuple[Region, ...] = ()
    baseline: float | None = None
    log_x: bool = False
    log_y: bool = False
    baseline_label: str = ""
    alike: tuple[tuple[str, str], ...] = ()
    levels: NDArray[Any] | None = None
    x_ticks: Ticks = ()
    utc_offset: float = 0.0


@dataclass(frozen=True, eq=False)
class Panels(Sequence[Panel]):
    """Panels that are worked out when first asked for, since most results are never drawn."""

    make: Callable[[], Sequence[Panel]]

    @cached_property
    def _made(self) -> tuple[Panel, ...]:
        return tuple(self.make())

    def __getitem__(self, index: Any) -> Any:
        return self._made[index]

    def __len__(self) -> int:
        return len(self._made)

    def __reduce__(self) -> tuple[type, tuple[tuple[Panel, ...]]]:
        return tuple, (self._made,)
