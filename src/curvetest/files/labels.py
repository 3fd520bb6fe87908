"""Cells as labels, which stay text: "007" is not "7"."""

import re
import unicodedata
from collections import defaultdict

import numpy as np
import pandas as pd

from curvetest.errors import InputError
from curvetest.files.cells import Cells
from curvetest.files.spelling import MISSING_LABEL
from curvetest.present.text import count_text


def read_labels(cells: Cells) -> pd.Categorical:
    """The categories come in natural order, with "dose 2" before "dose 10"."""
    kept = cells.without_missing(MISSING_LABEL)
    spelled = cells.present & ~kept.present & ~cells.among(("", *cells.conventions.missing))
    if spelled.any():
        word = cells.values[int(spelled.argmax())].as_py()
        cells.note(
            f"Took {word!r} in {cells.name!r} for a missing value ({count_text(int(spelled.sum()), 'row')}); "
            f"--not-missing {word} would keep it as a label."
        )
    encoded = kept.values.dictionary_encode()
    if not len(encoded.dictionary):
        raise InputError(f"column {cells.name!r} holds no values")
    spellings = [unicodedata.normalize("NFC", " ".join(name.split())) for name in encoded.dictionary.to_pylist()]
    names = pd.Index(sorted(set(spellings), key=_natural), dtype=object)
    _note_lookalikes(cells, list(names))
    codes = np.append(names.get_indexer(pd.Index(spellings, dtype=object)), -1)
    return pd.Categorical.from_codes(codes[np.asarray(encoded.indices.fill_null(-1))], names)


def _natural(label: str) -> tuple[list[str | float], str]:
    pieces = re.split(r"(^-\d+(?:\.\d+)?|\d+(?:\.\d+)?)", label)
    return [float(piece) if index % 2 else piece for index, piece in enumerate(pieces)], label


def _note_lookalikes(cells: Cells, names: list[str]) -> None:
    """They cannot be merged: "Aa" and "aa" are two genotypes."""
    alike = defaultdict(list)
    for name in names:
        alike["".join(unicodedata.normalize("NFKC", name).casefold().split()).rstrip(".")].append(name)
    if twins := next((group for group in alike.values() if len(group) > 1), None):
        cells.note(f"Kept {twins[0]!r} and {twins[1]!r} in {cells.name!r} as different labels.")
