"""Series along one dimension of an xarray DataArray."""

import math
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from curvetest.data.columns import column
from curvetest.data.many import Matrix
from curvetest.errors import InputError
from curvetest.screening.cubes import flat, judged, shaped
from curvetest.screening.inquiry import Inquiry
from curvetest.screening.learnt import attributes
from curvetest.screening.running import Runner
from curvetest.screening.wide import SharedRows

SLAB_VALUES = 2**24  # read from a file at a time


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
    table = {name: part.values for name, part in variables.items() if part.dims == (dim,)}
    table |= {name: part.values for name, part in y.coords.items() if part.dims == (dim,)}
    sheet = table if data is None or isinstance(data, xr.Dataset) else data
    shared = SharedRows.of(
        replace(inquiry, reading={**inquiry.reading, "data": sheet}),
        replace(column(along.values, "x"), name=str(x)),
        {role: str(array.name or role) for role, array in own.items()},
    )

    pool = None
    if y.chunks is None:
        job = shared.job(math.prod(y.shape[:-1]), partial(_pieces, shared, own))
        columns = shaped(runner.run(job, pool := inquiry.learn(job)), y.shape[:-1])
        columns["verdict"], columns["q"] = judged(columns.pop("claims"), columns.pop("tails"), inquiry.fdr)
        learnt = attributes(pool) if pool else {}
    else:
        from curvetest.screening.lazy import screen_lazily

        columns, learnt = screen_lazily(inquiry, shared, own)
    units = {name + end: {"unit": unit} for name, unit in shared.fields.units.items() for end in ("", "_low", "_high")}
    coords = {name: part.variable for name, part in y.coords.items() if dim not in part.dims}
    if clashes := {*columns, *learnt} & {*coords, *y.dims[:-1]}:
        raise InputError(f"rename the coordinate {_listed(clashes)}, as the screen has a variable of that name")
    found = {name: (y.dims[:-1], columns[name], units.get(name)) for name in ["verdict", "q", *columns]}
    # Attributes cannot wait for Dask, so what was learnt is in scalar coordinates too.
    return xr.Dataset(found, coords | {name: ((), value) for name, value in learnt.items()}, inquiry.attributes(pool))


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


def _pieces(shared: SharedRows, own: Mapping[str, xr.DataArray]) -> Iterator[Matrix]:
    arrays = {role: array.variable if array.ndim > 1 else array.values[None] for role, array in own.items()}
    length, *others = arrays["y"].shape
    step = max(SLAB_VALUES // max(math.prod(others), 1), 1)
    for first in range(0, length, step):
        yield from shared.pieces({role: flat(array[first : first + step]) for role, array in arrays.items()})
