"""A file's bytes, out of their gzip or zip wrapping, within a limit on what they may grow to."""

import gzip
import io
import re
import sys
import zipfile
import zlib
from functools import reduce
from pathlib import Path, PurePosixPath

import pyarrow as pa

from curvetest.errors import InputError

MOST_BYTES = 2 * 10**9
ZIP_SIGNATURE = b"PK\x03\x04"
_BLOCK_BYTES = 2**20
_CELL_BYTES = 32  # in calamine
_WORKBOOK_PARTS = {"[Content_Types].xml", "META-INF/manifest.xml"}  # of Excel and of OpenDocument
# zipfile raises RuntimeError for a password, or for a method that it lacks.
_FAULTS = (OSError, EOFError, zlib.error, zipfile.BadZipFile, RuntimeError)


def read_content(source: str | Path) -> bytes:
    """`source` is a path, or "-" for standard input. A workbook stays packed, as its reader needs it so."""
    try:
        content = sys.stdin.buffer.read() if source == "-" else Path(source).read_bytes()
        if content.startswith(b"\x1f\x8b"):
            content = _gunzipped(content)
        if content.startswith(ZIP_SIGNATURE):
            content = _unzipped(content)
    except _FAULTS as error:
        raise InputError(f"cannot read {str(source)!r}: {getattr(error, 'strerror', None) or error}") from error
    return content


def check_size(size: int, advice: str) -> None:
    if size > MOST_BYTES:
        raise InputError(f"the file unpacks to more than the limit of {MOST_BYTES / 1e9:g} GB; {advice}")


def _gunzipped(content: bytes) -> bytes:
    # The size that gzip records wraps at 4 GB. A pass that keeps nothing measures it in little memory.
    size = 0
    with pa.input_stream(pa.py_buffer(content), "gzip") as stream:
        while block := stream.read(_BLOCK_BYTES):
            check_size(size := size + len(block), "if that is right, unpack it first")
    return gzip.decompress(content)


def _unzipped(content: bytes) -> bytes:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if _is_workbook(archive):
            return content
        files = [entry for entry in archive.infolist() if not entry.is_dir() and not _is_hidden(entry.filename)]
        if len(files) != 1:
            names = ", ".join(repr(entry.filename) for entry in files[:10])
            raise InputError(f"the zip archive holds {len(files)} files ({names}); unpack the one with the table")
        check_size(files[0].file_size, "if that is right, unpack it first")
        with archive.open(files[0]) as stream:
            content = stream.read(files[0].file_size)
    if content.startswith(ZIP_SIGNATURE):
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            if not _is_workbook(archive):
                raise InputError("the zip archive holds another; unpack it first")
    return content


def _is_workbook(archive: zipfile.ZipFile) -> bool:
    """If so, it is held to the limit here, since its reader has none."""
    if _WORKBOOK_PARTS.isdisjoint(archive.namelist()):
        return False
    check_size(sum(entry.file_size for entry in archive.infolist()), "save the sheet as CSV")
    for name in archive.namelist():
        if name.startswith("xl/worksheets/") and name.endswith(".xml"):
            _check_extent(archive, name)
    return True


def _check_extent(archive: zipfile.ZipFile, sheet: str) -> None:
    """The reader holds every cell up to the farthest value. The stated extent also counts those with only a format."""
    with archive.open(sheet) as stream:
        stated = _cells_up_to(re.findall(rb'<dimension ref="\w+:([A-Z]+)(\d+)"', stream.read(_BLOCK_BYTES)))
    if _CELL_BYTES * stated > MOST_BYTES:
        filled = _cells_up_to(re.findall(rb'<c r="([A-Z]+)(\d+)"[^>]*><(?:v|f|is)\b', archive.read(sheet)))
        check_size(_CELL_BYTES * filled, "delete any stray cell far to the right of the table or far below it")


def _cells_up_to(places: list[tuple[bytes, bytes]]) -> int:
    columns = (
        reduce(lambda total, letter: 26 * total + letter - ord("A") + 1, letters, 0) for letters in {*dict(places)}
    )
    return max(columns, default=0) * max((int(row) for _, row in places), default=0)


def _is_hidden(name: str) -> bool:
    """As are the files that macOS adds to an archive."""
    return PurePosixPath(name).name.startswith(".")
