"""A screen's columns as the variables of a grid."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from curvetest.arrays import Floats, Ints
from curvetest.screening.fields import Columns, verdicts

# xarray computes a lazy array of objects to learn what it holds. So words have a fixed width, and free text is marked.
WORDS, TEXT = np.dtype("U16"), np.dtype(object, metadata={"element_type": str})
TYPES = {"status": WORDS, "reason": TEXT}


def judged(claims: Ints, tails: Floats, fdr: float) -> tuple[NDArray[np.str_], Floats]:
    verdict, q = verdicts(claims, tails, fdr)
    return verdict.astype(WORDS), q


def flat(array: Any) -> NDArray[Any]:
    return np.asarray(array).reshape(math.prod(array.shape[:-1]), array.shape[-1])


def shaped(columns: Columns, shape: tuple[int, ...]) -> Columns:
    typed = {name: values.astype(TYPES.get(name, values.dtype), copy=False) for name, values in columns.items()}
    return {name: values.reshape(shape + values.shape[1:]) for name, values in typed.items()}
