"""The positions at which a user asks about a fitted curve."""

from typing import Any

from curvetest.arrays import Bools, Floats
from curvetest.data.axis import Axis
from curvetest.errors import InputError
from curvetest.present.text import stretch_text


def inside(positions: Floats, reach: tuple[float, float]) -> Bools:
    slack = 1e-6 * (reach[1] - reach[0])
    return (positions >= reach[0] - slack) & (positions <= reach[1] + slack)


def positions_within(axis: Axis, x: Any, reach: tuple[float, float]) -> Floats:
    positions = axis.positions(x, "x")
    if not inside(positions, reach).all():
        raise InputError(f"x must lie within the range of the data, {stretch_text(*map(axis.point, reach))}")
    return positions


def one_position(axis: Axis, x: Any, reach: tuple[float, float]) -> Floats:
    if len(positions := positions_within(axis, x, reach)) != 1:
        raise InputError(f"at takes one value of x, not {len(positions)}")
    return positions
