"""How deeply each sample of a count matrix was read, by the median of ratios."""

import warnings
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd

from curvetest.arrays import Floats
from curvetest.errors import InputError

# With fewer rows, a handful that change together can move the median.
FEWEST_ROWS = 50
_ROWS_WANTED = 200
_MOST_SWEEPS, _SETTLED = 50, 1e-9


def library_sizes(counts: Any) -> Any:
    """Work out the relative size of each sample's library, for use as `exposure`.

    A sample's size is the median, over the rows, of its count over the row's geometric mean: the median of ratios
    of DESeq2. Unlike a total, it is not moved by a few abundant genes. It assumes that most rows do not rise or fall
    together.

    As in DESeq2, only rows without a zero are used, provided that there are 200. Otherwise the 200 with the fewest
    zeros are, each through its positive counts.

    Parameters
    ----------
    counts
        A 2-D array or a frame, with a row per gene and a column per sample. NaN marks a gap. Intensities will do too,
        but not their logarithms.

    Returns
    -------
    pandas.Series or numpy.ndarray
        A size for each column, with a geometric mean of 1. A frame gives a Series indexed by its columns.

    Warns
    -----
    UserWarning
        If fewer than 50 rows have counts, since sizes then cannot be told from effects; or if a sample has zeros in
        most of the rows used. Totals serve better for such sparse counts.
    """
    if nw.dependencies.is_into_dataframe(counts) and not isinstance(counts, pd.DataFrame):
        counts = nw.from_native(counts, eager_only=True).to_pandas()
    table = _checked(counts)
    values = table.to_numpy(dtype=float, na_value=np.nan)
    if (bad := (values < 0) | np.isinf(values)).any():
        row, place = np.argwhere(bad)[0]
        raise InputError(
            f"library sizes need counts or intensities, but sample {table.columns.tolist()[place]!r} has "
            f"{values[row, place]:g}"
        )
    fullest = _fullest(values)
    if (empty := ~(fullest > 0).any(axis=0)).any():
        name = table.columns.tolist()[empty.argmax()]
        raise InputError(f"sample {name!r} has too few counts to be given a library size; leave it out")
    if (count := counted_rows(values)) < FEWEST_ROWS:
        message = f"library sizes from only {count} of the {FEWEST_ROWS} rows that they need may absorb real effects"
        warnings.warn(message, stacklevel=2)
    elif (sparse := (fullest == 0).mean(axis=0) > 0.5).any():
        name = table.columns.tolist()[sparse.argmax()]
        message = f"sample {name!r} has zeros in most of even the fullest rows, so its library size may be too high"
        warnings.warn(message, stacklevel=2)
    sizes = np.exp(_log_sizes(np.log(np.where(fullest > 0, fullest, np.nan))))
    return pd.Series(sizes, counts.columns, name="library size") if isinstance(counts, pd.DataFrame) else sizes


def counted_rows(values: Floats) -> int:
    """The number of rows that have a ratio to give, which takes two positive counts."""
    return int(((values > 0).sum(axis=1) > 1).sum())


def _checked(counts: Any) -> pd.DataFrame:
    if not isinstance(counts, pd.DataFrame):
        try:
            counts = np.ma.filled(np.ma.asarray(counts, dtype=float), np.nan)
        except (TypeError, ValueError) as error:
            raise InputError(f"counts must be a dense table of numbers: {error}") from error
    if counts.ndim != 2 or not counts.size:
        raise InputError(f"counts must have a row per gene and a column per sample, but has shape {counts.shape}")
    table = pd.DataFrame(counts, copy=False).infer_objects()
    for name, kind in table.dtypes.items():
        if kind.kind not in "fiu":
            raise InputError(f"column {name!r} of counts does not hold numbers; put the labels in the index")
    return table


def _fullest(values: Floats) -> Floats:
    """Low counts are seen only when they happen to be high, so the rows with many zeros would flatten the sizes."""
    filled = (values > 0).sum(axis=1)
    least = np.sort(filled)[-_ROWS_WANTED:][0]
    chosen: Floats = values[filled >= max(least, min(2, values.shape[1]))]
    return chosen


def _log_sizes(logs: Floats) -> Floats:
    """A row with gaps has its mean from some samples only, so their sizes are taken out of it, in turns."""
    sizes = np.zeros(logs.shape[1])
    for _ in range(_MOST_SWEEPS):
        medians = np.nanmedian(logs - np.nanmean(logs - sizes, axis=1, keepdims=True), axis=0)
        sizes, before = medians - medians.mean(), sizes
        if np.abs(sizes - before).max() < _SETTLED:
            break
    return sizes
