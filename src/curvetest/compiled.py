"""How the inner loops are compiled."""

from collections.abc import Callable
from typing import TypeVar, cast

from numba import njit

Loop = TypeVar("Loop", bound=Callable[..., None])


def kernel(reordering: bool = False) -> Callable[[Loop], Loop]:
    """For a loop that fills the arrays it is given. With `reordering`, its sums may be added up in any order."""
    fastmath = {"contract", "reassoc"} if reordering else {"contract"}
    return cast(Callable[[Loop], Loop], njit(cache=True, error_model="numpy", fastmath=fastmath))
