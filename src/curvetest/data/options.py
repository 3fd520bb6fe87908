"""Checks of the options that several questions share."""

from collections.abc import Collection
from numbers import Real
from typing import Any

import numpy as np

from curvetest.data.axis import Axis
from curvetest.errors import InputError

Seed = int | np.random.Generator | None
Periods = tuple[float, float]
DEFAULT_SEED = 0
ANY_PERIOD = (0.0, np.inf)


def one_of(value: Any, choices: Collection[Any], role: str) -> None:
    if not any(value is choice or (isinstance(value, str) and value == choice) for choice in choices):
        raise InputError(f"{role} must be {' or '.join(map(repr, choices))}, not {value!r}")


def between(value: Any, low: float, high: float, role: str) -> float:
    """A number strictly inside the limits."""
    if not isinstance(value, Real) or not low < float(value) < high:
        limits = f"greater than {low:g}" if high == np.inf else f"between {low:g} and {high:g}"
        raise InputError(f"{role} must be a number {limits}, not {value!r}")
    return float(value)


def pair(value: Any, role: str) -> tuple[Any, Any]:
    if isinstance(value, str) or not isinstance(value, Collection) or len(value) != 2:
        raise InputError(f"{role} must be a pair of values, not {value!r}")
    first, second = value
    return first, second


def error_rate(alpha: float = 0.05, losses: tuple[float, float] | None = None) -> float:
    """The tail probability below which a claim is made.

    With `losses=(c0, c1)`, the costs of a missed claim and of a false one, claiming has the lower expected loss when
    the claim's probability exceeds c1 / (c0 + c1).
    """
    if losses is None:
        return between(alpha, 0, 1, "alpha")
    if alpha != 0.05:
        raise InputError("give alpha or losses, not both")
    missed, false = (between(loss, 0, np.inf, "each of losses") for loss in pair(losses, "losses"))
    return missed / (missed + false)


def seed_of(rng: Seed) -> int:
    """One seed for a whole call, so that the draws do not depend on how the series are chunked."""
    if isinstance(rng, int | np.integer) and rng >= 0:
        return int(rng)
    if rng is None or isinstance(rng, np.random.Generator):
        return int(np.random.default_rng(rng).integers(2**63))
    raise InputError(f"rng must be a non-negative integer, a numpy Generator or None, not {rng!r}")


def period_ranges(period: Any, axis: Axis) -> tuple[Periods, ...]:
    """One for each cycle of a list, and none for no season."""
    if not isinstance(period, list):
        return tuple(filter(None, [period_range(period, axis)]))
    ranges = [period_range(own, axis) for own in period]
    if not ranges or (len(ranges) > 1 and {None, ANY_PERIOD} & {*ranges}):
        raise InputError(f"a list of periods must hold values or ranges, not {period!r}")
    return tuple(filter(None, dict.fromkeys(ranges)))


def period_range(period: Any, axis: Axis) -> Periods | None:
    """The periods to consider: (0, inf) for "auto", (p, p) for a fixed one, None for no season."""
    if period is None:
        return None
    if isinstance(period, str) and period == "auto":
        return ANY_PERIOD
    if isinstance(period, list):
        if len(ranges := period_ranges(period, axis)) > 1:
            raise InputError(f"this test takes one cycle, but period={period!r} lists several; a range is a tuple")
        return next(iter(ranges), None)
    if isinstance(period, str) or np.ndim(period) == 0:
        return (axis.length(period, "period"),) * 2
    low, high = (axis.length(end, "period") for end in pair(period, "period"))
    if low > high:
        raise InputError(f"period must run from low to high, not {period!r}")
    return low, high
