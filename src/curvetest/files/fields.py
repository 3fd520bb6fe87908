"""The parts of dates and times. Each distinct text is cut up once, since long columns repeat them."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from curvetest.arrays import Bools, Floats, Ints
from curvetest.files.grid import flags

Fields = dict[str, Any]


def split_fields(texts: Any, pattern: str) -> tuple[Fields, Ints]:
    """The pattern's groups in each distinct text, null if it does not match, and which of those texts each row has.

    The distinct texts keep the order in which they first appear.
    """
    encoded = texts.fill_null("").dictionary_encode()
    found = pc.extract_regex(pc.utf8_lower(pc.utf8_normalize(encoded.dictionary, "NFKC")), f"^{pattern}$")
    parts = {field.name: part for field, part in zip(found.type, found.flatten(), strict=True)}
    return parts, np.asarray(encoded.indices)


def matches(texts: Any, pattern: str) -> Bools:
    return flags(pc.match_substring_regex(texts, pattern))


def number(texts: Any) -> Floats:
    """A field's value, and 0 where it is absent or a word."""
    return np.asarray(pc.if_else(matches(texts, r"^\d"), texts, "0").cast(pa.float64()))
