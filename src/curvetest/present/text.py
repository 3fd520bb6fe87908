"""Numbers, positions and regions as a paper would write them."""

import math
import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

import pandas as pd

from curvetest.units import Percent, spoken, time_word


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

MOST_PERCENT = 1000.0  # from which a change reads better as a factor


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
    """For example "1.34 ppm per year (95% interval 1.30 to 1.38)"."""
    (value, low, high), unit = _readable([estimate.value, estimate.low, estimate.high], estimate.unit)
    texts = [number(part, high - low) for part in (value, low, high)]
    level = "" if alpha is None else f"{level_text(alpha)} interval "
    return f"{_with_unit(texts[0], unit)} ({level}{texts[1]} to {texts[2]})"


def amount_text(value: float, unit: str, resolution: float = 0.0) -> str:
    (value,), unit = _readable([value], unit)
    return _with_unit(number(value, resolution), unit)


def _readable(values: list[float], unit: str) -> tuple[list[float], str]:
    if isinstance(unit, Percent) and max(filter(math.isfinite, values), default=0) >= MOST_PERCENT:
        return [1 + value / 100 for value in values], f"-fold{unit.spoken[1:]}"
    return values, spoken(unit)


def _with_unit(value: str, unit: str) -> str:
    return value + (unit if unit.startswith(("%", "-fold")) or not unit else f" {unit}")


def length_text(value: str, unit: str) -> str:
    """For example "1 day", "24 hours" or "12 units of ZT"."""
    words = spoken(unit)
    return f"{value} {time_word(words) or words.replace('units of', 'unit of', 1) if value == '1' else words}"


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
    elif all(math.isclose(end, float(f"{end:.4g}"), rel_tol=1e-9) for end in (low, high)):  # as they were typed
        ends = position_text(low), position_text(high)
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


def group_names(name: str, labels: Sequence[str]) -> list[str]:
    """Labels such as 1 and 2 need the name of their column."""
    bare = all(len(label) > 1 and label[0].isalpha() for label in labels)
    return [label if bare else f"{name} {label}" for label in labels]


def group_sizes_text(name: str, labels: Sequence[str], counts: Sequence[int], noun: str, most: int = 8) -> str:
    """For example "20 subjects for Diet 1 and 10 for Diet 2"."""
    if min(counts) == max(counts) or len(counts) > most:
        least = f"{min(counts):,} to " * (min(counts) < max(counts))
        return f"{least}{count_text(max(counts), noun)} in each of the {len(counts)} groups"
    sizes = [count_text(counts[0], noun), *(f"{count:,}" for count in counts[1:])]
    return listing([f"{size} for {label}" for size, label in zip(sizes, group_names(name, labels), strict=True)])


def printable(text: str) -> str:
    """Control codes and direction overrides spelled out, so that a label cannot act on whatever shows it."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]", lambda found: ascii(found[0])[1:-1], text)
