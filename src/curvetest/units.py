"""The names of units, as results hold them and as sentences say them."""

from typing import Any, Self

from curvetest.errors import InputError

_TIMES = ("second", "minute", "hour", "day", "week", "month", "year")
_SYMBOLS = ("ms", "s", "sec", "min", "h", "hr", "hrs", "d", "yr")


class Unit(str):
    """Without a named unit a result holds the column's name, as in "co2 per year", which is `spoken` as "per year"."""

    spoken: str

    def __new__(cls, text: str, spoken: str = "") -> Self:
        unit = super().__new__(cls, text)
        unit.spoken = spoken
        return unit


class Percent(Unit):
    """Of a change that could be told as a factor, unlike one in a quantity that is measured in percent."""


def spoken(unit: str) -> str:
    return unit.spoken if isinstance(unit, Unit) else unit


def named_unit(value: Any, role: str) -> str:
    if value is not None and not isinstance(value, str):
        raise InputError(f"{role} must be text, such as 'mg/L', not {value!r}")
    return (value or "").strip()


def time_word(name: str) -> str:
    """For example "day" for "Days", and nothing if the name is no unit of time."""
    word = name.lower().removesuffix("s")
    return word if word in _TIMES else ""


def counted(name: str, named: bool, plural: bool = True) -> Unit:
    """What lengths along an axis are counted in, from its `named` unit or else from its name."""
    if word := time_word(name):
        return Unit(word + "s" * plural if named else name, word + "s" * plural)
    return Unit(name, name if named or name.lower() in _SYMBOLS else f"unit{'s' * plural} of {name}")
