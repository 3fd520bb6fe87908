"""Arguments in, text and files out."""

import atexit
import gc
import sys
from collections.abc import Sequence

_INTERRUPTED = 130  # what a shell reports for a program that Ctrl-C ended
_RARELY = 200_000  # new objects between collections


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command and return its exit status: 0 with any verdict, 2 for bad input."""
    if arguments is None:  # a process of its own, much of whose short life would go to collecting what imports made
        gc.set_threshold(_RARELY)
        atexit.register(gc.freeze)
    try:
        from curvetest.cli.app import invoke

        return invoke(list(sys.argv[1:] if arguments is None else arguments))
    except KeyboardInterrupt:
        print("\nInterrupted.", file=sys.stderr)
        return _INTERRUPTED
