"""Know a NetCDF file, and open it if the libraries for that are installed."""

from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING

from curvetest.errors import InputError
from curvetest.files.conventions import Conventions

if TYPE_CHECKING:
    import xarray as xr

NETCDF_SIGNATURES = (b"CDF\x01", b"CDF\x02", b"CDF\x05", b"\x89HDF")


def is_netcdf(source: str) -> bool:
    try:
        if source == "-" or not Path(source).is_file():  # a look would take the first bytes from a pipe
            return False
        with Path(source).open("rb") as stream:
            return stream.read(4) in NETCDF_SIGNATURES
    except OSError:
        return False  # reading it as a table will say why


def open_netcdf(
    source: str, x: str, wanted: Collection[str], conventions: Conventions, notes: list[str]
) -> "xr.Dataset":
    """The variables and dimensions in `wanted`, with their coordinates. Large ones stay on disk until needed."""
    try:
        from curvetest.files.variables import read_variables
    except ImportError as error:
        raise InputError("NetCDF needs the xarray extra: pip install 'curvetest[xarray]'") from error
    try:
        return read_variables(Path(source), x, wanted, conventions, notes)
    except InputError:
        raise
    except (OSError, ValueError, RuntimeError) as error:
        raise InputError(f"the NetCDF file cannot be read: {str(error).split('. ')[0]}") from error
