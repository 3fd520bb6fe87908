"""Names for the array types used throughout, and a cache for functions of arrays."""

from collections.abc import Callable, Hashable
from functools import lru_cache, wraps
from typing import Any, ParamSpec, TypeVar

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]

Array = TypeVar("Array", bound=NDArray[Any])
Arguments = ParamSpec("Arguments")
Value = TypeVar("Value")


class _Call:
    """Positional arguments that compare by value, arrays included."""

    def __init__(self, arguments: tuple[Any, ...]) -> None:
        self.arguments = arguments
        self._key: Hashable = tuple(
            (part.shape, part.tobytes()) if isinstance(part, np.ndarray) else part for part in arguments
        )

    def __hash__(self) -> int:
        return hash(self._key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Call) and self._key == other._key


def remembered(count: int) -> Callable[[Callable[Arguments, Value]], Callable[Arguments, Value]]:
    """Keep a function's last results, for the series of a screen that share a design."""

    def decorate(function: Callable[..., Value]) -> Callable[..., Value]:
        cached = lru_cache(count)(lambda call: function(*call.arguments))
        return wraps(function)(lambda *arguments: cached(_Call(arguments)))

    return decorate
