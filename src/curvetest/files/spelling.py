"""How numbers, dates and missing values are spelled. The patterns suit both Python and Arrow, in any letter case."""

import re
import unicodedata

MONTHS = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
MONTH_NUMBERS = {name[:length]: number for number, name in enumerate(MONTHS, 1) for length in (3, 4, 9)}

# "ND" and "<LOD" are absent on purpose: a value below a detection limit is not missing at random.
MISSING = r"|na|n/a|n\.a\.?|<na>|-?nan|nat|null|\\n|none|nil|missing|\.+|[-–—]+|\?|\*+|#n/a|#(div/0|value|num|ref)!"
# "None", "-" and "?" are ordinary names for a group.
MISSING_LABEL = r"|na|n/a|<na>|nan|null|\\n|#n/a"

GAPS = " \xa0\u202f\u2009'’"  # between thousands
YEARS = r"(?:1[7-9]|20)\d\d"  # those that may be recognised among other digits
NUMBER_LIKE = "[<>≤≥]?=? ?[-+−]?[.,]?[0-9][0-9.,'’ \xa0\u202f]*(e[-+]?[0-9.]+)?"
_MONTH = "|".join(MONTH_NUMBERS)
DATE_LIKE = (
    r"\d+[-/:]\d.*|\d{4}[- ]?q[1-4]|\d{4}-?w\d\d?(-\d)?"
    rf"|(.*\W)?({_MONTH})\W+\d+(st|nd|rd|th)?([-, ]+\d.*)?|\d\d?[- ]({_MONTH})"
)
DOTTED_DATE = r"\d{1,2}\. ?\d{1,2}\. ?(\d\d|\d{4})( .*)?|\d{4}\.\d\d?\.\d\d?( .*)?"
FORMAT_ADVICE = "or give the format of dates, as in --dates %d%b%Y"

_VALUE = re.compile(f"{NUMBER_LIKE}|{DATE_LIKE}", re.IGNORECASE)
_MISSING = re.compile(MISSING, re.IGNORECASE)


def is_value(cell: str) -> bool:
    """Whether a cell looks like a number or a date, well-formed or not."""
    return _VALUE.fullmatch(unicodedata.normalize("NFKC", cell)) is not None


def is_word(cell: str) -> bool:
    return not is_value(cell) and _MISSING.fullmatch(cell) is None


def name_key(name: str) -> str:
    """What is left of a column's name without its letter case, spacing and underscores."""
    return re.sub(r"^#|[\s_\u200b]+", "", unicodedata.normalize("NFKC", name).casefold())
