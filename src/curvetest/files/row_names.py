"""R's write.table names the rows in a first column, for which the header has no cell."""

import re

import numpy as np
import pyarrow.compute as pc

from curvetest.errors import InputError
from curvetest.files.grid import Grid, flags
from curvetest.files.spelling import DATE_LIKE


def has_row_names(width: int, body: Grid, expected: bool) -> bool:
    """Whether the first cell of each row stands outside the `width` columns of the header.

    Names are `expected` in a matrix or its sample sheet, whatever they look like.
    """
    # R quotes the rows' names, even if they are numbers, and no other number.
    is_quoted = body.example.startswith('"') and bool(re.search(r"\d", re.sub(r'"[^"]*"', "", body.example)))
    is_surely_r = is_quoted and bool(re.match(r'"\d+"', body.example))
    ends_in_gap = body.separator == " " and is_surely_r and body.example.endswith(" ")
    if not body.separator or not ((body.widths == width + 1) | (ends_in_gap & (body.widths == width))).all():
        return False
    first = body.cells(0)
    if len(first.unique()) < len(first):
        return False
    if is_surely_r:
        return True
    are_dates = flags(pc.match_substring_regex(first, f"^(?:{DATE_LIKE})$", ignore_case=True)).all()
    are_counts = flags(pc.match_substring_regex(first, r"^[1-9]\d{0,8}$")).all()
    last_filled = flags(pc.not_equal(body.cells(width), ""))
    if last_filled.any():
        if body.example.startswith('"'):
            return True
        # The cell too many could be half of a decimal number, the time after a date, or a remark without a header.
        are_names = not are_dates and not flags(pc.match_substring_regex(first, r"^[-+]?\d*[.,]\d+$")).any()
        return body.separator != "," and (expected or (are_names and 2 * int(last_filled.sum()) > len(first)))

    # Each row ends in a separator: one to spare, or the one before a last column that is empty.
    counts = np.asarray(first.cast("int64")) if are_counts else None
    could_number_rows = counts is not None and (counts[-1] == len(counts) or len(set(np.diff(counts))) > 1)
    if (is_quoted and not are_dates) or (body.separator == "\t" and could_number_rows):
        raise InputError(
            f"line {body.lines[0]} and those below have one cell more than the header, and the last is empty. If the "
            f"first cell names the row, as R writes it, add {body.separator!r} at the start of the header; "
            "if not, add it at the end"
        )
    return False
