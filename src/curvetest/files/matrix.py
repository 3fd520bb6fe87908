"""A table with a series in each row, whose columns a sample sheet has named."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from curvetest.arrays import Floats
from curvetest.errors import InputError
from curvetest.files.limits import Marks
from curvetest.files.samples import some
from curvetest.files.table import Table, as_text
from curvetest.files.wide import holds_words, read_row_labels, read_values
from curvetest.present.text import count_text

_ANNOTATION = ["Chr", "Start", "End", "Strand", "Length"]  # of featureCounts, with an entry for each exon
# The reads that HTSeq and STAR gave to no gene.
_TALLIES = (
    *("__no_feature", "__ambiguous", "__too_low_aQual", "__not_aligned", "__alignment_not_unique"),
    *("N_unmapped", "N_multimapping", "N_noFeature", "N_ambiguous"),
)


def read_matrix(
    table: Table, samples: Sequence[int], listed: Sequence[int], labels: Sequence[str]
) -> tuple[Floats, Marks | None, pd.DataFrame]:
    """The values in the columns `samples`, the marks of any limits, and the labels of their rows.

    `listed` holds every column that the sheet lists, used or not. `labels` names the columns to keep, if the user did.
    """
    others = [index for index in range(len(table.names)) if index not in listed]
    if 0 in listed and not table.headers[-1] and _is_filled(table, -1):
        raise InputError(
            f"the matrix's first column is headed by the sample {table.headers[0]!r} and its last has no header, "
            "so the headers seem to stand one column too far left; add a header for the first column"
        )
    kept = _chosen_labels(table, labels, listed) if labels else _usual_labels(table, others)
    table = _without_tallies(table, [index for index in others if index in kept or index in table.row_names])
    if kept:
        table.notes.append(f"Kept {some([table.names[index] for index in kept])} as labels.")
    if rest := [table.names[index] for index in others if index not in kept and _is_filled(table, index)]:
        table.notes.append(
            f"Left out {count_text(len(rest), 'column')} that the sample sheet does not list: {some(rest)}. "
            "--label chooses the columns to keep as labels."
        )
    return *read_values(table, samples), read_row_labels(table, kept)


def _chosen_labels(table: Table, labels: Sequence[str], listed: Sequence[int]) -> list[int]:
    kept = list(dict.fromkeys(map(table.find, labels)))
    if both := [table.names[index] for index in kept if index in listed]:
        raise InputError(f"column {both[0]!r} is a sample in the sheet, so it cannot be a --label")
    return kept


def _usual_labels(table: Table, others: list[int]) -> list[int]:
    """Other columns of numbers may be samples that the sheet does not list."""
    annotation = _ANNOTATION if table.headers[1:6] == _ANNOTATION else []
    return [
        index
        for index in others
        if table.headers[index] not in annotation and (index in table.row_names or holds_words(table, index))
    ]


def _is_filled(table: Table, index: int) -> bool:
    """A separator at the end of each line leaves a column with nothing in it."""
    return bool(table.headers[index]) or any(as_text(table.column(index)).to_pylist())


def _without_tallies(table: Table, labels: list[int]) -> Table:
    for cells in map(table.column, labels):
        text = cells.holding(as_text(cells))
        if (tallies := text.among(_TALLIES)).any():
            found = text.values.filter(tallies).to_pylist()
            table.notes.append(f"Left out {count_text(len(found), 'row')} of reads without a gene: {some(found)}.")
            return table.rows(np.flatnonzero(~tallies))
    return table
