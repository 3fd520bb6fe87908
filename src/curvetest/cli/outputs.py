"""The writing step: a result to the terminal and to files."""

import json
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from curvetest.cli.request import Request
from curvetest.errors import InputError
from curvetest.present.result import Presentable
from curvetest.present.saving import check_target
from curvetest.present.text import Places, printable

_FILE_OPTIONS = ("plot", "report", "out")


def check_outputs(request: Request) -> None:
    """Refuse, before any work, an output that cannot be written or would replace the input or another output."""
    targets: dict[Path, str] = {}
    for name in _FILE_OPTIONS:
        if (path := request.get(name)) is None:
            continue
        target = check_target(path)
        if _is_input(target, request.source):
            raise InputError(f"--{name} {path} would overwrite the input")
        if (sheet := request.get("samples")) is not None and _is_input(target, sheet):
            raise InputError(f"--{name} {path} would overwrite the sample sheet")
        if targets.setdefault(target, name) != name:
            raise InputError(f"--{targets[target]} and --{name} name the same file")
    if (path := request.get("plot")) is not None:
        from curvetest.present.plot import picture_format

        picture_format(path)
    if (path := request.get("report")) is not None and Path(path).suffix.lower() not in (".html", ".htm"):
        raise InputError(f"cannot write {path!r}: a report's name must end in .html")


def tell(notes: Sequence[str]) -> None:
    """Notes go to standard error, which leaves standard output to the result."""
    for note in notes:
        print(printable(note), file=sys.stderr)


def print_result(request: Request, result: Presentable, places: Places) -> None:
    if request.get("json"):
        print(json.dumps(result.to_dict(), allow_nan=False), flush=True)
    else:
        from curvetest.present.terminal import show

        show(result, places=places)


def write_files(request: Request, result: Presentable, reading_notes: Sequence[str], places: Places) -> None:
    if (path := request.get("plot")) is not None:
        from curvetest.present.plot import new_figure, save_figure

        save_figure(new_figure(result.panels), path)
    if (path := request.get("report")) is not None:
        from curvetest.present.html import save_report

        save_report(result, path, request.command_line, reading_notes, places)


def _is_input(target: Path, source: str) -> bool:
    """By identity on disk, which sees through links and a redirected standard input."""
    try:
        return os.path.samestat(target.stat(), os.fstat(sys.stdin.fileno()) if source == "-" else Path(source).stat())
    except OSError:
        return False
