"""Write a file whole or not at all."""

import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path

from curvetest.errors import InputError


def check_target(path: str | PathLike[str]) -> Path:
    """Where `path` leads, if a file can stand there."""
    target = Path(path).resolve()
    if not target.parent.is_dir():
        raise InputError(f"cannot write {str(path)!r}: its folder does not exist")
    if Path(path).exists() and not target.is_file():
        raise InputError(f"cannot write {str(path)!r}: it is a folder or a device")
    return target


@contextmanager
def whole_file(path: str | PathLike[str]) -> Iterator[Path]:
    """Yield a scratch path with the same suffix, which replaces `path` only if the block succeeds."""
    try:
        target = check_target(path)
        scratch = target.with_name(f".curvetest-{secrets.token_hex(6)}{Path(path).suffix}")
        try:
            yield scratch
            if target.exists():
                shutil.copymode(target, scratch)
            scratch.replace(target)
        finally:
            scratch.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"cannot write {str(path)!r}: {error.strerror or error}") from error
