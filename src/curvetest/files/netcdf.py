"""A NetCDF file as an xarray Dataset, whose values stay on disk until they are needed."""

from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING

from curvetest.errors import InputError

if TYPE_CHECKING:
    import xarray as xr

_SIGNATURES = (b"CDF\x01", b"CDF\x02", b"CDF\x05", b"\x89HDF")


def is_netcdf(source: str) -> bool:
    try:
        if source == "-" or not Path(source).is_file():  # a look would take the first bytes from a pipe
            return False
        with Path(source).open("rb") as stream:
            return stream.read(4) in _SIGNATURES
    except OSError:
        return False  # reading it as a table will say why


def open_netcdf(source: str, wanted: Collection[str]) -> "xr.Dataset":
    """`wanted` holds the variables and dimensions that it must have."""
    try:
        import netCDF4  # noqa: F401
        import xarray as xr
    except ImportError as error:
        raise InputError("NetCDF needs the xarray extra: pip install 'curvetest[xarray]'") from error
    try:
        data = xr.open_dataset(Path(source), engine="netcdf4")
    except (OSError, ValueError) as error:
        raise InputError(f"the NetCDF file cannot be read: {str(error).split('. ')[0]}") from error
    known = list(dict.fromkeys([*data.variables, *data.dims]))
    for name in wanted:
        if name not in known:
            raise InputError(f"there is no variable {name!r}; the file has {', '.join(map(repr, known[:20]))}")
    return data
