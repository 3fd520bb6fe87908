"""A screen of a chunked DataArray, as a graph for Dask."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import dask.array as da
import numpy as np
import xarray as xr
from dask.delayed import delayed
from dask.graph_manipulation import bind
from numpy.typing import NDArray

from curvetest.data.many import Matrix
from curvetest.model.pool import Pool
from curvetest.screening.cubes import TEXT, TYPES, WORDS, flat, judged, shaped
from curvetest.screening.examples import examples_of
from curvetest.screening.fields import MOST_CLAIMS, Columns
from curvetest.screening.inquiry import Inquiry
from curvetest.screening.learnt import attributes, pool_of
from curvetest.screening.running import Runner
from curvetest.screening.wide import SharedRows

MERGED_AT_ONCE = 8
_CLAIM = "curvetest claim"


def screen_lazily(inquiry: Inquiry, shared: SharedRows, own: Mapping[str, xr.DataArray]) -> tuple[Columns, Columns]:
    """The columns, and what was learnt. Only a few examples and the claims are ever brought together."""
    y, blank, roles = own["y"], shared.fields.blank(0), tuple(own)
    dim = y.dims[-1]
    # Joining the chunks along x would otherwise put the whole of a grid that is chunked by time into one.
    y = y if len(y.chunksizes[dim]) == 1 else y.chunk(dict.fromkeys(y.dims, "auto") | {dim: -1})
    arrays = [array.variable.chunk(dict(y.chunksizes)) for array in {**own, "y": y}.values()]
    pool: Any = np.array(None)
    learnt = {}
    if inquiry.pooling:
        later = _learning(shared, roles, arrays)
        pool, said = _scalar(later, np.dtype(object)), delayed(attributes)(later)
        # The chunks are read a second time. They wait for the very array that their test takes, or they would pile up.
        arrays = [array.copy(data=bind(array.data, pool)) for array in arrays]
        kinds = {
            name: TEXT if isinstance(value, str) else np.dtype(type(value))
            for name, value in attributes(Pool({})).items()
        }
        learnt = {name: _scalar(said[name], kind) for name, kind in kinds.items()}
    found = xr.apply_ufunc(
        partial(_assess_chunk, shared, roles),
        xr.Variable((), pool),
        *arrays,
        input_core_dims=[[], *[[dim]] * len(own)],
        output_core_dims=[[_CLAIM] * (values.ndim - 1) for values in blank.values()],
        output_dtypes=[TYPES.get(name, values.dtype) for name, values in blank.items()],
        dask="parallelized",
        dask_gufunc_kwargs={"output_sizes": {_CLAIM: MOST_CLAIMS}},
    )
    columns = dict(zip(blank, found, strict=True))
    verdicts = xr.apply_ufunc(
        partial(judged, fdr=inquiry.fdr),
        columns.pop("claims").chunk(-1),
        columns.pop("tails").chunk(-1),
        input_core_dims=[[_CLAIM]] * 2,
        output_core_dims=[[], []],
        output_dtypes=[WORDS, float],
        dask="parallelized",
    )
    chunks = dict(columns["n"].chunksizes)
    columns["verdict"], columns["q"] = (part.chunk(chunks) for part in verdicts)
    return {name: part.data for name, part in columns.items()}, learnt


def _learning(shared: SharedRows, roles: tuple[str, ...], arrays: list[xr.Variable]) -> Any:
    chunks = zip(*(array.data.to_delayed().ravel() for array in arrays), strict=True)
    examples = [delayed(partial(_examples, shared, roles))(*parts) for parts in chunks]
    while len(examples) > 1:
        firsts = range(0, len(examples), MERGED_AT_ONCE)
        examples = [delayed(_merged)(*examples[first : first + MERGED_AT_ONCE]) for first in firsts]
    return delayed(partial(pool_of, shared.assess))(examples[0])


def _scalar(later: Any, kind: np.dtype[Any]) -> Any:
    return da.from_delayed(delayed(np.array)(later, kind), (), kind)  # type: ignore[no-untyped-call]


def _examples(shared: SharedRows, roles: tuple[str, ...], *chunks: NDArray[Any]) -> Matrix | None:
    return examples_of(shared.pieces(dict(zip(roles, map(flat, chunks), strict=True))))


def _merged(*examples: Matrix | None) -> Matrix | None:
    return examples_of(filter(None, examples))


def _assess_chunk(
    shared: SharedRows, roles: tuple[str, ...], pool: NDArray[Any], *chunks: NDArray[Any]
) -> tuple[NDArray[Any], ...]:
    arrays = dict(zip(roles, map(flat, chunks), strict=True))
    columns = Runner(workers=1).run(shared.job(len(arrays["y"]), partial(shared.pieces, arrays)), pool.item())
    return tuple(shaped(columns, chunks[0].shape[:-1]).values())
