"""Names for the array types used throughout, and the grouping of series that are alike."""

from collections.abc import Sequence
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]

Array = TypeVar("Array", bound=NDArray[Any])

CACHED_VALUES = 2**16  # in an array that stays in a processor's cache


def distinct(rows: NDArray[Any]) -> tuple[Ints, Ints]:
    """Along the first axis: the first of each distinct row, and which of those each row equals."""
    flat = np.ascontiguousarray(rows).reshape(len(rows), -1)
    if len(rows) == 1 or not flat.size:
        return np.zeros(1, dtype=int), np.zeros(len(rows), dtype=int)
    # As bytes, since NumPy's unique along an axis is slow.
    return np.unique(flat.view(f"V{flat[0].nbytes}")[:, 0], return_index=True, return_inverse=True)[1:]


def sorting(values: Floats) -> Ints:
    """A stable argsort, without its cache misses on large arrays.

    A plain sort of the values, with each one's position in place of its last bits, leaves little to put right.
    """
    last_bits = (1 << len(values).bit_length()) - 1
    rough: Ints = np.sort(values.view(np.int64) & ~last_bits | np.arange(len(values))) & last_bits
    return rough[np.argsort(values[rough], kind="stable")]


def sorted_distinct(values: Array) -> Array:
    """NumPy's unique hashes integers and dates, which takes fifty times as long if most are distinct."""
    ordered = np.sort(values)
    return cast(Array, ordered[np.append(True, ordered[1:] != ordered[:-1])[: len(ordered)]])


def equal_rows(rows: NDArray[Any]) -> list[Ints]:
    """The positions of each distinct row."""
    first, which = distinct(rows)
    if len(first) == 1:
        return [np.arange(len(rows))]
    return np.split(np.argsort(which, kind="stable"), np.bincount(which).cumsum()[:-1])


def pieces(chosen: Ints, most: int) -> list[Ints]:
    """Runs of at most so many, and at least one."""
    most = max(most, 1)
    return [chosen[first : first + most] for first in range(0, len(chosen), most)]


def taken(values: Array, chosen: Ints | Bools | slice) -> Array:
    """Along the last axis. On long arrays, `take` is several times as fast as an index after an ellipsis."""
    if isinstance(chosen, slice):
        return cast(Array, values[..., chosen])
    return cast(Array, values.compress(chosen, axis=-1) if chosen.dtype == bool else values.take(chosen, axis=-1))


def keeps_step(first: Floats | float, second: float) -> Bools:
    """Whether one is a whole multiple of the other."""
    ratio = np.maximum(first / second, second / first)
    return np.asarray(np.abs(ratio - np.rint(ratio)) < 1e-9)


def side_by_side(parts: Sequence[Floats]) -> Floats:
    """Joined along the last axis, where those of one row serve every series."""
    count = max(map(len, parts))
    return np.concatenate([part if len(part) == count else part.repeat(count, axis=0) for part in parts], axis=-1)
