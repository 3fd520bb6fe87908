"""Series along one dimension of an xarray DataArray."""

import math
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from curvetest.arrays import Floats, Ints
from curvetest.data.axis import DAYS_PER_YEAR, Axis
from curvetest.data.columns import column
from curvetest.errors import InputError
from curvetest.screening.fields import MOST_CLAIMS, Columns, verdicts
from curvetest.screening.inquiry import Inquiry
from curvetest.screening.running import Runner
from curvetest.screening.wide import SharedRows
from curvetest.screening.work import Job, Task

SLAB_VALUES = 2**24  # read from a file at a time
_CLAIM = "curvetest claim"
# xarray computes a lazy array of objects to learn what it holds. So words have a fixed width, and free text is marked.
_WORDS = np.dtype("U16")
_TYPES = {"status": _WORDS, "reason": np.dtype(object, metadata={"element_type": str})}


def screen_grid(inquiry: Inquiry, runner: Runner, x: Any, y: Any) -> xr.Dataset:
    data = inquiry.reading.get("data")
    x = x.name if isinstance(x, xr.DataArray) else x
    y = y if isinstance(y, xr.DataArray) else _variable(data, y)
    variables = y.coords.to_dataset().merge(data, compat="override") if isinstance(data, xr.Dataset) else y.coords
    along = _variable(variables, x, y.dims)
    if along.ndim != 1 or along.dims[0] not in y.dims:
        raise InputError(f"x must name a dimension of y, or a coordinate along one: {_listed(y.dims)}")
    dim = along.dims[0]
    own = {role: array.transpose(..., dim) for role, array in ({"y": y} | _own_values(inquiry, variables, y)).items()}
    y = own["y"]
    table = {name: axis_values(part) for name, part in variables.items() if part.dims == (dim,)}
    table |= {name: axis_values(part) for name, part in y.coords.items() if part.dims == (dim,)}
    sheet = table if data is None or isinstance(data, xr.Dataset) else data
    shared = SharedRows.of(
        replace(inquiry, reading={**inquiry.reading, "data": sheet}),
        replace(column(axis_values(along), "x"), name=str(x)),
        {role: str(array.name or role) for role, array in own.items()},
    )

    if y.chunks is None:
        columns = _shaped(runner.run(Job(shared.fields, math.prod(y.shape[:-1]), _tasks(shared, own))), y.shape[:-1])
        columns["verdict"], columns["q"] = _verdicts(columns.pop("claims"), columns.pop("tails"), inquiry.fdr)
    else:
        columns = _lazily(shared, own, inquiry.fdr)
    units = {name + end: {"unit": unit} for name, unit in shared.fields.units.items() for end in ("", "_low", "_high")}
    coords = {name: part.variable for name, part in y.coords.items() if dim not in part.dims}
    if clashes := columns.keys() & {*coords, *y.dims[:-1]}:
        raise InputError(f"rename the coordinate {_listed(clashes)}, as the screen has a variable of that name")
    found = {name: (y.dims[:-1], columns[name], units.get(name)) for name in ["verdict", "q", *columns]}
    return xr.Dataset(found, coords, {"question": inquiry.name, "fdr": inquiry.fdr})


def axis_values(along: xr.DataArray) -> NDArray[Any]:
    """A climate model's calendar is stretched to the real one, so that its year stays a year."""
    if along.dtype == object and hasattr(along.values.flat[0], "calendar"):
        return Axis("", "dates").restore((along.dt.decimal_year.values - 1970) * DAYS_PER_YEAR)
    return along.values


def _variable(variables: Any, name: Any, dims: tuple[Hashable, ...] = ()) -> xr.DataArray:
    if not isinstance(name, str) or (name not in variables and name not in dims):
        shown = repr(name) if isinstance(name, str) else f"a {type(name).__name__}"
        raise InputError(f"expected the name of one of {_listed(dict.fromkeys([*dims, *variables]))}, not {shown}")
    found: xr.DataArray = variables[name]
    return found


def _listed(names: Any) -> str:
    return ", ".join(map(repr, names))


def _own_values(inquiry: Inquiry, variables: Any, y: xr.DataArray) -> dict[str, xr.DataArray]:
    """The errors, exposures or trials that differ between series, each in the shape of y."""
    own = {}
    for role, value in inquiry.measured.items():
        value = _variable(variables, value) if isinstance(value, str) else value
        if isinstance(value, np.ndarray) and value.shape == y.shape:
            own[role] = xr.DataArray(value, dims=y.dims)
        elif isinstance(value, xr.DataArray):
            try:
                own[role] = xr.align(value, y, join="exact", copy=False)[0].broadcast_like(y).transpose(*y.dims)
            except ValueError as error:
                raise InputError(f"{role} must lie on the coordinates of y") from error
    return own


def _tasks(shared: SharedRows, own: Mapping[str, xr.DataArray]) -> Iterator[Task]:
    arrays = {role: array.variable if array.ndim > 1 else array.values[None] for role, array in own.items()}
    length, *others = arrays["y"].shape
    step = max(SLAB_VALUES // max(math.prod(others), 1), 1)
    for first in range(0, length, step):
        yield from shared.tasks({role: _flat(array[first : first + step]) for role, array in arrays.items()})


def _lazily(shared: SharedRows, own: Mapping[str, xr.DataArray], fdr: float) -> Columns:
    """Each chunk is assessed by itself. Only the claims are brought together, since the rate depends on them all."""
    y, blank = own["y"], shared.fields.blank(0)
    dim = y.dims[-1]
    # Joining the chunks along x would otherwise put the whole of a grid that is chunked by time into one.
    y = y if len(y.chunksizes[dim]) == 1 else y.chunk(dict.fromkeys(y.dims, "auto") | {dim: -1})
    found = xr.apply_ufunc(
        partial(_assess_chunk, shared, tuple(own)),
        *(array.variable.chunk(dict(y.chunksizes)) for array in {**own, "y": y}.values()),
        input_core_dims=[[dim]] * len(own),
        output_core_dims=[[_CLAIM] * (values.ndim - 1) for values in blank.values()],
        output_dtypes=[_TYPES.get(name, values.dtype) for name, values in blank.items()],
        dask="parallelized",
        dask_gufunc_kwargs={"output_sizes": {_CLAIM: MOST_CLAIMS}},
    )
    columns = dict(zip(blank, found, strict=True))
    judged = xr.apply_ufunc(
        partial(_verdicts, fdr=fdr),
        columns.pop("claims").chunk(-1),
        columns.pop("tails").chunk(-1),
        input_core_dims=[[_CLAIM]] * 2,
        output_core_dims=[[], []],
        output_dtypes=[_WORDS, float],
        dask="parallelized",
    )
    chunks = dict(columns["n"].chunksizes)
    columns["verdict"], columns["q"] = (part.chunk(chunks) for part in judged)
    return {name: part.data for name, part in columns.items()}


def _assess_chunk(shared: SharedRows, roles: tuple[str, ...], *chunks: NDArray[Any]) -> tuple[NDArray[Any], ...]:
    arrays = dict(zip(roles, map(_flat, chunks), strict=True))
    columns = Runner(workers=1).run(Job(shared.fields, len(arrays["y"]), shared.tasks(arrays)))
    return tuple(_shaped(columns, chunks[0].shape[:-1]).values())


def _verdicts(claims: Ints, tails: Floats, fdr: float) -> tuple[NDArray[np.str_], Floats]:
    verdict, q = verdicts(claims, tails, fdr)
    return verdict.astype(_WORDS), q


def _flat(array: Any) -> NDArray[Any]:
    return np.asarray(array).reshape(math.prod(array.shape[:-1]), array.shape[-1])


def _shaped(columns: Columns, shape: tuple[int, ...]) -> Columns:
    typed = {name: values.astype(_TYPES.get(name, values.dtype), copy=False) for name, values in columns.items()}
    return {name: values.reshape(shape + values.shape[1:]) for name, values in typed.items()}
