"""The text of an option to the value that the library takes. Each raises ValueError with what it expected."""

import re
from typing import Any

_TIMES_ZONE = r"(?:[T ]\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?:Z|[-+]\d\d(?::?\d\d)?)?)?"
_DATE = rf"\d{{4}}(?:-\d\d(?:-\d\d{_TIMES_ZONE})?)?"


def number_or_text(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text


def period(text: str) -> Any:
    if text.lower() in ("none", "auto"):
        return None if text.lower() == "none" else "auto"
    return tuple(map(number_or_text, _halves(text))) if ":" in text else number_or_text(text)


def stretch(text: str) -> tuple[str, str]:
    """The ends stay text until it is known whether x holds dates, for which "1990" is a year."""
    dates = re.fullmatch(f"({_DATE}):({_DATE})", text)
    return (dates[1], dates[2]) if dates else _halves(text)


def number_pair(text: str) -> tuple[float, float]:
    first, second = _halves(text)
    return float(first), float(second)


def name_pair(text: str) -> tuple[str, str]:
    return _halves(text)


def header_line(text: str) -> int:
    if text.lower() != "none" and not text.isdecimal():
        raise ValueError(f"{text!r} is not a line number or 'none'")
    return int(text) if text.isdecimal() else 0


def separator(text: str) -> str:
    mark = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}.get(text.lower(), text)
    if len(mark) != 1 or mark in '"\r\n':
        raise ValueError(f"{text!r} is not one character, 'tab' or 'space'")
    return mark


def date_spelling(text: str) -> str:
    if "%" not in text and text.lower() not in ("dmy", "mdy", "ymd", "none"):
        raise ValueError(f"{text!r} is not 'dmy', 'mdy', 'ymd', 'none' or a strftime format such as %d/%m/%Y")
    return text if "%" in text else text.lower()


def decimal_mark(text: str) -> str:
    mark = {"point": ".", "comma": ","}.get(text.lower(), text)
    if mark not in (".", ","):
        raise ValueError(f"{text!r} is not 'point' or 'comma'")
    return mark


def _halves(text: str) -> tuple[str, str]:
    parts = [part.strip() for part in text.split(":")]
    if len(parts) != 2 or not all(parts):
        raise ValueError(f"{text!r} is not two values joined by a colon")
    return parts[0], parts[1]
