"""Find a table's header, and the name that it gives each column."""

from collections.abc import Callable, Collection, Sequence
from itertools import zip_longest

import numpy as np
import pyarrow as pa

from curvetest.files.footer import STATISTIC, statistic_in
from curvetest.files.grid import Grid, split
from curvetest.files.rows import Row, is_data, pick
from curvetest.files.spelling import is_value, is_word, name_key

HeaderTest = Callable[[Sequence[str]], bool]


def wanted_keys(wanted: Collection[str]) -> set[str]:
    """The names to look for in a header, with both ends of any range."""
    return {name_key(name) for text in wanted for name in (text, *text.split(":")) if not name.isdecimal()} - {""}


def find_header(
    head: list[Row], valued: list[int], keys: set[str], headed: bool, is_header: HeaderTest | None
) -> int | None:
    """The index of the header among the file's first rows. Of two that share the names asked for, the upper."""
    first_data = next((index for index, row in enumerate(head) if is_data(row, valued)), len(head) - 1)
    if is_header and (known := [index for index, row in enumerate(head[: first_data + 1]) if is_header(row)]):
        return known[0]
    width = np.median([sum(map(bool, row)) for row in head[first_data:]])
    ranked = []
    for index, row in enumerate(head[: first_data + 1]):
        hits, filled = len(_hits(row, keys)), sum(map(bool, row))
        cells = pick(row, valued)
        wordy = sum(map(is_word, cells)) > sum(map(is_value, cells)) or not valued
        if hits or (wordy and 2 * filled > width):
            ranked.append((hits, min(filled, len(head[first_data])), -index))
    # An instrument's settings can pass for data, so a row further down wins if it has more of the names.
    seen = set().union(*(_hits(row, keys) for row in head[: first_data + 1]))
    for index in range(first_data + 1, len(head) if seen < keys else 0):
        if len(found := _hits(head[index], keys)) > 1 and found > seen:
            return index
    if not ranked and headed:  # the headers are values, and a slip among them must not make the first series x
        slips = (index for index, row in enumerate(head[:first_data]) if 2 * sum(map(is_value, row)) > width)
        return next(slips, first_data)
    if not ranked:
        return None
    best = -max(ranked)[2]
    upper, lower = head[max(best - 1, 0)], head[best]
    return best - 1 if best and (_hits(upper, keys) - _hits(lower, keys) or _heads_blocks(upper, lower, keys)) else best


def header_names(grid: Grid, header: int, valued: list[int], keys: set[str]) -> tuple[Row, int]:
    """The columns' names, and the index of the first row below the header, which may take two rows or more."""
    names, *below = grid.texts(slice(header, header + 2))
    line, end = grid.lines[header], header + 1
    for merge in grid.merges:
        if merge.top <= line <= merge.bottom:
            for index in range(merge.left, min(merge.right + 1, len(names))):
                names[index] = names[merge.left]
            if merge.left in valued:  # and not a remark beside the table
                end = max(end, int(np.searchsorted(grid.lines, merge.bottom, "right")))
    lower, lacking = below[0] if below else [], keys - _hits(names, keys)
    if _hits(lower, lacking):
        names = [own if name_key(own) in lacking else name for name, own in zip_longest(names, lower, fillvalue="")]
        end = max(end, header + 2)
    has_statistics = any(map(statistic_in, lower)) and (end > header + 1 or not any(map(is_value, lower)))
    return _with_statistics(names, lower) if has_statistics else names, end


def commented_names(grid: Grid, body: Grid) -> Row:
    """Names from the comment just above the data, as NumPy's savetxt writes them, or else none."""
    width = int(np.bincount(body.widths).argmax() if grid.separator == " " else body.widths.max())
    above = [text.lstrip("# \t") for line, text in grid.comments if line < body.lines[0]]
    if above and above[-1].count('"') % 2 == 0:
        names = split(pa.array(above[-1:]), body.lines[:1], grid.separator).texts(slice(1))[0]
        if len(names) == width:
            return names
    return [""] * width


def _heads_blocks(upper: Row, lower: Row, keys: set[str]) -> bool:
    """Whether the lower row only numbers the replicates, as Y1, Y2, Y1, Y2 do under WT and KO."""
    repeated = [name for name in lower if name and lower.count(name) > 1]
    if not repeated or _hits(repeated, keys):
        return False
    headings = pick(upper, [index for index, name in enumerate(lower) if name == repeated[0]])
    return all(headings) and len(set(headings)) == len(headings)


def _hits(row: Row, keys: set[str]) -> set[str]:
    return keys & set(map(name_key, row)) if keys else set()


def _with_statistics(names: Row, lower: Row) -> Row:
    """Under a header that spans them, "Mean" and "SD" are no replicates: they become "Control Mean", "Control SD"."""
    full, heading = [], ""
    for index, name in enumerate(names):
        heading, own = name or heading, pick(lower, [index])[0]
        spans = (STATISTIC.fullmatch(own) or statistic_in(own)) and (
            not name or names.count(name) > 1 or names[index + 1 : index + 2] == [""]
        )
        full.append(f"{heading} {own}".strip() if spans else name)
    return full
