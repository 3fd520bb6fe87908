"""The variables of a NetCDF file, with netCDF4's masking. xarray's own knows no default fill value or valid range."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

import netCDF4
import numpy as np
import pyarrow as pa
import xarray as xr
from xarray.core import indexing

from curvetest.errors import InputError, RowError
from curvetest.files.cells import Cells
from curvetest.files.conventions import Conventions
from curvetest.files.numbers import as_numbers, read_numbers

_SAMPLED = 1_000_000  # values
_VALID = ("valid_range", "valid_min", "valid_max")


class _Masked(xr.backends.BackendArray):
    """A variable that is read slab by slab, with NaN wherever netCDF4 masks it or it holds a `missing` code."""

    def __init__(self, variable: Any, dtype: np.dtype[Any], missing: list[float]) -> None:
        self.variable, self.shape, self.missing = variable, variable.shape, missing
        self.dtype = dtype if dtype.kind == "f" else np.dtype(float)

    def __getitem__(self, key: indexing.ExplicitIndexer) -> Any:
        return indexing.explicit_indexing_adapter(key, self.shape, indexing.IndexingSupport.BASIC, self._read)

    def _read(self, key: tuple[Any, ...]) -> Any:
        self.variable.set_auto_maskandscale(True)  # xarray turns it off
        try:
            values = np.ma.filled(np.ma.asarray(self.variable[key]).astype(self.dtype), np.nan)
        except RuntimeError as error:
            raise InputError(f"variable {self.variable.name!r} of the NetCDF file cannot be read: {error}") from error
        return np.where(np.isin(values, self.missing), np.nan, values) if self.missing else values


def read_variables(
    path: Path, x: str, wanted: Collection[str], conventions: Conventions, notes: list[str]
) -> xr.Dataset:
    file = netCDF4.Dataset(path.resolve())  # in full, so that it cannot be taken for a URL
    known = list(dict.fromkeys([*file.variables, *file.dimensions]))
    for name in wanted:
        if name not in known:
            raise InputError(f"there is no variable {name!r}; the file has {', '.join(map(repr, known[:20]))}")
    used = {name: file.variables[name] for name in wanted if name in file.variables}
    axes = {name for own in used.values() for name in (*own.dimensions, *getattr(own, "coordinates", "").split())}
    # Only these are shown to xarray, which would stop at the first variable that it cannot make sense of.
    store: Any = xr.backends.NetCDF4DataStore(file)  # type: ignore[no-untyped-call]
    raw = {name: store.open_store_variable(name, own) for name, own in file.variables.items() if name in {*used, *axes}}
    data = xr.decode_cf(xr.Dataset(raw), decode_times=False, decode_timedelta=False)
    if lacking := [name for name in wanted if name not in data.variables and name not in data.dims]:
        raise InputError(f"none of the variables that were named lies along {lacking[0]!r}")
    for name, variable in used.items():
        if data[name].dtype.kind in "fiu" and not _has_unpacked_range(variable):
            data[name] = _masked(data[name].variable, variable, as_numbers(conventions.missing))
        elif data[name].dtype.kind == "f" and conventions.missing:
            data[name] = data[name].where(~data[name].isin(as_numbers(conventions.missing)))
        if data[name].dtype.kind in "fiu" and name != x:
            _refuse_codes(data[name], conventions)
    for name in dict.fromkeys([x, *map(str, data.coords)]):
        if name in data.variables and " since " in str(data[name].attrs.get("units")):
            data = _with_dates(data, name, notes if name == x else [])
    return data


def _refuse_codes(variable: xr.DataArray, conventions: Conventions) -> None:
    """Such as a -9999 that the file does not declare. Of a large variable, the first slabs speak for the rest."""
    first = variable[: max(_SAMPLED * len(variable) // max(variable.size, 1), 1)] if variable.ndim else variable
    try:
        read_numbers(Cells(str(variable.name), pa.array(first.values.ravel()), conventions, lambda _: None), ".")
    except RowError as error:
        raise InputError(f"variable {variable.name!r}: {error.problem}") from error


def _has_unpacked_range(variable: Any) -> bool:
    """NOAA's packed files state the range in unpacked units. netCDF4 would hold the packed integers to it."""
    ends = [np.asarray(variable.getncattr(name)) for name in _VALID if name in variable.ncattrs()]
    is_packed = variable.dtype.kind in "iu" and not {"scale_factor", "add_offset"}.isdisjoint(variable.ncattrs())
    return is_packed and any(end.dtype.kind == "f" for end in ends)


def _masked(decoded: xr.Variable, stored: Any, missing: list[float]) -> xr.Variable:
    lazy = indexing.LazilyIndexedArray(_Masked(stored, decoded.dtype, missing))
    masked = xr.Variable(decoded.dims, lazy, decoded.attrs)
    # Whole numbers without a gap stay whole: they may be labels, or times that a float would round.
    return masked if masked.ndim > 1 or np.isnan(masked.values).any() else decoded


def _with_dates(data: xr.Dataset, name: str, notes: list[str]) -> xr.Dataset:
    counts: Any = data[name].variable
    gaps = counts.isnull()
    try:
        dates: Any = xr.decode_cf(xr.Dataset({"dates": counts.fillna(0) if gaps.any() else counts}))[
            "dates"
        ].variable.load()
    except (ValueError, OverflowError):
        notes.append(f"Read {name!r} as numbers, since {counts.attrs['units']!r} gives no dates in its calendar.")
        return data
    if not gaps.any():
        return data.assign({name: dates})
    if dates.dtype.kind == "M":
        return data.assign({name: dates.where(~gaps)})
    if dates.ndim != 1:
        return data
    notes.append(f"Left out the places where {name!r} is missing.")  # a model's calendar has no missing date
    return data.assign({name: dates}).isel({dates.dims[0]: ~gaps.values})
