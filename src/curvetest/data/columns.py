"""Turn an argument, either values or the name of a column, into numbers or labels."""

import difflib
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd

from curvetest.arrays import Bools, Floats, Ints, sorted_distinct, taken
from curvetest.errors import InputError, RowError


@dataclass(frozen=True)
class Column:
    """One argument's values, under the name that messages and plots use for it."""

    name: str
    values: "pd.Series[Any]"

    def __len__(self) -> int:
        return len(self.values)

    def refuse(self, bad: Bools, problem: str) -> None:
        """Raise for the first bad row, if there is one."""
        if bad.any():
            row = int(bad.argmax())
            value = self.values.iloc[row]
            shown = repr(value) if isinstance(value, str) else str(value)
            raise RowError(self.name, row, f"{shown} {problem}")


@dataclass(frozen=True)
class Labels:
    """A categorical column: `names[codes[i]]` labels row i, and code -1 is missing.

    If it combines several columns, `factors` names them, and each label is a tuple.
    """

    name: str
    codes: Ints
    names: tuple[Hashable, ...]
    factors: tuple[str, ...] = ()

    def take(self, rows: Ints | Bools | slice) -> "Labels":
        """The chosen rows, none of them missing, without the labels that no longer occur."""
        codes = taken(self.codes, rows)
        used = np.bincount(codes, minlength=len(self.names)) > 0
        if used.all():
            return replace(self, codes=codes)
        return replace(self, codes=(used.cumsum() - 1)[codes], names=tuple(self.names[i] for i in np.flatnonzero(used)))

    def position(self, label: Hashable) -> int:
        """The code of a label, which may be given as its text."""
        for code, name in enumerate(self.names):
            if name == label or str(name) == str(label):
                return code
        known = ", ".join(repr(name) for name in self.names[:12])
        raise InputError(f"{label!r} is not a value of {self.name!r}, which has {known}")


def group_counts(codes: Ints, groups: int, subject: Labels | None = None) -> list[int]:
    """The rows that each group has, or with a `subject`, its subjects."""
    members = codes if subject is None else sorted_distinct(subject.codes * groups + codes) % groups
    counts: list[int] = np.bincount(members, minlength=groups).tolist()
    return counts


def column(argument: Any, role: str, data: Any = None) -> Column:
    """Look `argument` up in `data`, or take it as the values. `role` names values that carry no name."""
    if argument is None:
        raise InputError(f"{role} is required")
    if isinstance(argument, str | int | np.integer):
        if data is None:
            raise InputError(f"{role}={argument!r} looks like a column name, but data= was not given")
        return Column(str(argument), _series(_look_up(data, argument), str(argument)))
    own_name = getattr(argument, "name", None)
    name = own_name if isinstance(own_name, str) and own_name else role
    return Column(name, _series(argument, name))


def columns(argument: Any, role: str, data: Any = None) -> list[Column]:
    """One column or several: a list of names, a list or mapping of arrays, a frame, or a rows-by-columns array."""
    if isinstance(argument, Mapping):
        return [Column(str(name), _series(values, str(name))) for name, values in argument.items()]
    if nw.dependencies.is_into_dataframe(argument):
        return [column(name, role, argument) for name in column_names(argument)]
    if isinstance(argument, np.ndarray) and argument.ndim == 2:
        argument = list(argument.T)
    if isinstance(argument, list | tuple) and argument:
        are_names = data is not None and all(isinstance(item, str) for item in argument[:2])
        if are_names or np.ndim(argument[0]) == 1:
            return [column(item, f"{role}{index}", data) for index, item in enumerate(argument, 1)]
    return [column(argument, role, data)]


def column_names(data: Any) -> list[Any]:
    if isinstance(data, Mapping | pd.DataFrame):
        return list(data.keys())
    return _frame(data).columns


def same_length(given: Sequence[Column]) -> None:
    for other in given[1:]:
        if len(other) != len(given[0]):
            raise InputError(f"{given[0].name!r} has {len(given[0])} values but {other.name!r} has {len(other)}")


def numbers(source: Column) -> Floats:
    """Float64 values with NaN for the missing. Text that is not a number, and infinities, are refused."""
    result = floats(source)
    source.refuse(np.isinf(result), "is infinite")
    return result


def floats(source: Column) -> Floats:
    """The same, with infinities let through."""
    values = source.values
    if values.dtype.kind in "mMc":
        kind = {"m": "durations", "M": "dates", "c": "complex numbers"}[values.dtype.kind]
        raise InputError(f"column {source.name!r} holds {kind}, but must hold real numbers")
    if values.dtype.kind not in "fiub":
        converted = pd.to_numeric(values.astype(object), errors="coerce")
        source.refuse((converted.isna() & values.notna()).to_numpy(), "is not a number")
        values = converted
    result: Floats = values.to_numpy(dtype=float, na_value=np.nan)
    return result


def sides(source: Column) -> Floats:
    """Marks of censoring as -1 for "<" or true, +1 for ">", and zero for a value that was measured."""
    values = source.values
    if values.dtype.kind in "fiub" or pd.api.types.infer_dtype(values, skipna=True) == "boolean":
        below = floats(source)
        source.refuse(
            (below != 0) & (below != 1) & ~np.isnan(below), 'is not true or false; for either side, use "<" and ">"'
        )
        return -below
    marks = values.astype(object).where(values.notna(), "").astype(str).str.strip()
    side = marks.map({"<": -1, "≤": -1, "<=": -1, ">": 1, "≥": 1, ">=": 1, "": 0, "=": 0}).to_numpy(dtype=float)
    source.refuse(np.isnan(side), 'is not "<", ">", "=" or blank')
    return np.asarray(side, dtype=float)


def labels(sources: Sequence[Column]) -> Labels:
    """The distinct values of a column, or the distinct tuples of several, in sorted order."""
    parts = [pd.factorize(source.values, sort=True) for source in sources]
    name = ", ".join(source.name for source in sources)
    if len(parts) == 1:
        return Labels(name, parts[0][0], tuple(parts[0][1].tolist()))
    table = np.column_stack([codes for codes, _ in parts])
    complete = (table >= 0).all(axis=1)
    distinct, inverse = np.unique(table[complete], axis=0, return_inverse=True)
    codes = np.full(len(table), -1)
    codes[complete] = inverse
    levels = [names.tolist() for _, names in parts]
    names = tuple(tuple(level[i] for level, i in zip(levels, row, strict=True)) for row in distinct)
    return Labels(name, codes, names, tuple(source.name for source in sources))


def label_text(label: Hashable) -> str:
    return "/".join(map(str, label)) if isinstance(label, tuple) else str(label)


def _frame(data: Any) -> "nw.DataFrame[Any]":
    if not nw.dependencies.is_into_dataframe(data):
        raise InputError(f"data must be a pandas, Polars or Arrow table or a dict, not {type(data).__name__}")
    frame: nw.DataFrame[Any] = nw.from_native(data, eager_only=True)
    return frame


def _look_up(data: Any, name: Any) -> Any:
    names = column_names(data)
    if names.count(name) > 1:
        raise InputError(f"there are {names.count(name)} columns named {name!r}")
    if name in names:
        return data[name] if isinstance(data, Mapping | pd.DataFrame) else _frame(data).get_column(name).to_native()
    if isinstance(data, pd.DataFrame) and name in data.index.names:
        return data.index.get_level_values(name)
    known = [str(known) for known in names]
    nearest = difflib.get_close_matches(str(name), known, n=3) or known[:12]
    raise InputError(f"there is no column {name!r}; did you mean {' or '.join(map(repr, nearest))}?")


def _series(values: Any, name: str) -> "pd.Series[Any]":
    if not isinstance(values, pd.Series | np.ndarray) and nw.dependencies.is_into_series(values):
        values = nw.from_native(values, series_only=True).to_pandas()
    if not isinstance(values, pd.Series | pd.Index | pd.api.extensions.ExtensionArray | np.ndarray | list | tuple):
        values = np.asarray(values)
    if (dimensions := getattr(values, "ndim", 1)) != 1:
        hint = "; for many series use screen()" if dimensions > 1 else ""
        raise InputError(f"{name!r} must be one column of values, but has shape {values.shape}{hint}")
    if isinstance(values, np.ndarray) and not values.dtype.isnative:  # as FITS files give
        values = values.astype(values.dtype.newbyteorder("="))
    return values.reset_index(drop=True) if isinstance(values, pd.Series) else pd.Series(values, copy=False)
