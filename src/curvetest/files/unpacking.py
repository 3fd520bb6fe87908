"""A file's bytes, out of their gzip or zip wrapping, within a limit on what they may grow to."""

import gzip
import io
import sys
import zipfile
import zlib
from pathlib import Path, PurePosixPath

import pyarrow as pa

from curvetest.errors import InputError

MOST_BYTES = 2 * 10**9
ZIP_SIGNATURE = b"PK\x03\x04"
_BLOCK_BYTES = 2**20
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
    return True


def _is_hidden(name: str) -> bool:
    """As are the files that macOS adds to an archive."""
    return PurePosixPath(name).name.startswith(".")
