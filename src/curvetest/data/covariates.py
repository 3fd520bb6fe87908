"""The covariates that a curve is adjusted for."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from curvetest.arrays import Bools, Floats, Ints
from curvetest.data.columns import Column, Labels, labels, numbers
from curvetest.errors import InputError


@dataclass(frozen=True)
class Numbers:
    """A numeric column, with NaN for the missing."""

    name: str
    values: Floats

    def take(self, rows: Ints | Bools | slice) -> "Numbers":
        return Numbers(self.name, self.values[rows])


Covariate = Numbers | Labels


def read_covariates(sources: Sequence[Column], categorical: Any) -> tuple[Covariate, ...]:
    """Text, booleans and categories are factors, as are the numbers that `categorical` names."""
    names, declared = (
        [source.name for source in sources],
        [str(name) for name in np.atleast_1d(() if categorical is None else categorical)],
    )
    for name in declared:
        if name not in names:
            known = "which has " + ", ".join(map(repr, names)) if names else "which was not given"
            raise InputError(f"categorical names {name!r}, but that is not in adjust, {known}")
    if repeated := [name for name in names if names.count(name) > 1]:
        raise InputError(f"adjust has {repeated[0]!r} more than once")
    return tuple(
        labels([source]) if source.name in declared or _is_factor(source) else Numbers(source.name, numbers(source))
        for source in sources
    )


def lacking(covariate: Covariate) -> Bools:
    return np.asarray(covariate.codes < 0 if isinstance(covariate, Labels) else np.isnan(covariate.values))


def as_numbers(covariate: Covariate) -> Floats | Ints:
    return covariate.codes if isinstance(covariate, Labels) else covariate.values


def _is_factor(source: Column) -> bool:
    values = source.values.infer_objects()
    return values.dtype.kind not in "fiumMc"
