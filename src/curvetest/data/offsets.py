"""Offsets from UTC at the end of dates written as text."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

# The time of day must come first, or the end of 2020-03-04 would pass for an offset.
_TIME = r"(?::\d\d|T(?:\d\d){1,3})(?:[.,]\d+)?(?: ?[ap]m)?"
_OFFSET = r"(?:utc|gmt)? ?(?P<sign>[-+])(?P<hours>[01]\d|2[0-3])(?::?(?P<minutes>[0-5]\d))?"
_ZONED = rf"(?i)(?P<time>{_TIME}) ?(?:z|utc|gmt|{_OFFSET})\s*$"


def split_offsets(texts: Any) -> tuple[Any, NDArray[np.timedelta64]]:
    """An Arrow array of text without its offsets, which leaves the local clock, and each offset or NaT."""
    zoned = np.asarray(pc.match_substring_regex(texts, _ZONED).fill_null(False))
    offsets = np.full(len(texts), np.timedelta64("NaT", "m"))
    if not zoned.any():
        return texts, offsets
    # Even a long column has few distinct endings.
    endings = pc.utf8_slice_codeunits(pc.utf8_rtrim_whitespace(texts.filter(zoned)), -6).dictionary_encode()
    sign, hours, minutes = pc.extract_regex(endings.dictionary, f"{_OFFSET}$").flatten()
    hours, minutes = (
        np.asarray(pc.utf8_lpad(part.fill_null(""), 1, "0").cast(pa.int64())) for part in (hours, minutes)
    )
    signs = np.where(pc.equal(sign, "-").fill_null(False), -1, 1)
    offsets[zoned] = (signs * (60 * hours + minutes))[np.asarray(endings.indices)]
    return pc.replace_substring_regex(texts, _ZONED, r"\1"), offsets
