"""Numbers, positions and regions as a paper would write them."""

import math
import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

import pandas as pd


class _Stretch(Protocol):
    """What is read of a `Region`. The parts print themselves through this module, so it cannot import them."""

    @property
    def low(self) -> Any: ...
    @property
    def high(self) -> Any: ...


class _Estimate(_Stretch, Protocol):
    @property
    def value(self) -> float: ...
    @property
    def unit(self) -> str: ...


class Places(NamedTuple):
    """How to point a reader to outliers: the opening words, the noun for a row, and a row's name from its position."""

    opening: str
    noun: str
    name: Callable[[int], str]


POSITIONS = Places("Outliers, counted from 0", "row", str)

_TIMES = ("second", "minute", "hour", "day", "week", "month", "year")
_UNITS_AS_WRITTEN = ("ms", "s", "sec", "min", "h", "hr", "hrs", "d", "yr", *(f"{word}s" for word in _TIMES))


def number(value: float, resolution: float = 0.0) -> str:
    """Three significant digits, or as many more as it takes to tell apart values `resolution` apart."""
    if value == 0 or not math.isfinite(value):
        return f"{value:g}"
    magnitude = math.floor(math.log10(abs(value)))
    digits = 3
    if 0 < resolution < math.inf:
        digits = min(10, max(digits, magnitude - math.floor(math.log10(resolution)) + 2))
    if -5 < magnitude < 9:
        return f"{value:.{max(0, digits - 1 - magnitude)}f}"
    return f"{value:.{digits - 1}e}"


def estimate_text(estimate: _Estimate, alpha: float | None = None) -> str:
    """For example "1.34 co2 per year (95% interval 1.30 to 1.38)"."""
    width = estimate.high - estimate.low
    value, low, high = (number(part, width) for part in (estimate.value, estimate.low, estimate.high))
    level = "" if alpha is None else f"{level_text(alpha)} interval "
    return f"{_with_unit(value, estimate.unit)} ({level}{low} to {high})"


def amount_text(value: float, unit: str) -> str:
    return _with_unit(number(value), unit)


def _with_unit(value: str, unit: str) -> str:
    return value + (unit if unit.startswith("%") or not unit else f" {unit}")


def length_unit(name: str) -> str:
    """What follows a length along the axis of this name: "hours" for "hour", but "units of ZT" for "ZT"."""
    if name.lower() in _TIMES:
        return f"{name.lower()}s"
    return name if name.lower() in _UNITS_AS_WRITTEN else f"units of {name}"


def length_text(value: str, name: str) -> str:
    """For example "1 day", "24 hours" or "12 units of ZT"."""
    unit = length_unit(name)
    return f"{value} {unit.removesuffix('s') if value == '1' and unit.removesuffix('s') in _TIMES else unit}"


def level_text(alpha: float) -> str:
    return f"{100 * (1 - alpha):.4g}%"


def pvalue_text(pvalue: float) -> str:
    return "p < 1e-12" if pvalue < 1e-12 else f"p = {pvalue:.2g}"


def probability_text(probability: float) -> str:
    if probability < 0.001:
        return "probability < 0.001"
    return "probability > 0.999" if probability > 0.999 else f"probability {probability:.3f}"


def position_text(position: Any) -> str:
    """One value of x, as its column would show it."""
    if not isinstance(position, pd.Timestamp):
        return f"{position:.{max(7, len(f'{position:.0f}'))}g}"
    return position.strftime("%Y-%m-%d" if position == position.normalize() else "%Y-%m-%d %H:%M:%S")


def stretch_text(low: Any, high: Any) -> str:
    if isinstance(low, pd.Timestamp):
        span = high - low
        style = "%Y-%m-%d" if span > pd.Timedelta(days=10) or not span else "%Y-%m-%d %H:%M:%S"
        ends = low.strftime(style), high.strftime(style)
    else:
        ends = number(low, high - low), number(high, high - low)
    return ends[0] if ends[0] == ends[1] else " to ".join(ends)


def regions_text(regions: Sequence[_Stretch], most: int = 3) -> str:
    stretches = [stretch_text(region.low, region.high) for region in regions[:most]]
    if len(regions) > most:
        stretches.append(f"{len(regions) - most} more")
    return listing(stretches)


def outliers_text(rows: Sequence[int], places: Places = POSITIONS, most: int = 10) -> str:
    """For example "Outliers in the file: lines 12, 40 and 3 more.", or "" if there are none."""
    if not rows:
        return ""
    names = [places.name(row) for row in rows[:most]]
    if len(rows) > most:
        names.append(f"{len(rows) - most:,} more")
    return f"{places.opening}: {places.noun}{'s' * (len(rows) > 1)} {listing(names)}."


def listing(items: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def count_text(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def printable(text: str) -> str:
    """Control codes and direction overrides spelled out, so that a label cannot act on whatever shows it."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]", lambda found: ascii(found[0])[1:-1], text)
