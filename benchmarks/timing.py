"""Processor time and memory, of a call in this process, of another process, or of a call in R."""

import os
import shutil
import subprocess
import sys
import tempfile
import tracemalloc
from collections.abc import Callable
from pathlib import Path
from time import process_time

import numpy as np

Work = Callable[[], object]


def _clock() -> float:
    times = os.times()
    return process_time() + times.children_user + times.children_system


def seconds(work: Work, budget: float = 1.5) -> float:
    """The median of as many calls as fit in the budget, the first left out if there are others."""
    times: list[float] = []
    while sum(times[1:]) < budget and sum(times) < 3 * budget:
        start = _clock()
        work()
        times.append(_clock() - start)
    return float(np.median(times[1:] or times))


def megabytes(work: Work) -> float:
    """The peak of what the call allocates, above the data."""
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def python(*arguments: str | Path) -> None:
    subprocess.run([sys.executable, *arguments], capture_output=True, check=True)


def r_seconds(columns: dict[str, np.ndarray], package: str, call: str) -> float | None:
    """The columns are the data frame `d`. None unless R has the package."""
    if (
        not shutil.which("Rscript")
        or subprocess.run(["Rscript", "-e", f"library({package})"], capture_output=True, check=False).returncode
    ):
        return None
    count = len(next(iter(columns.values())))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "data.bin")
        np.array(list(columns.values()), dtype=float).tofile(path)
        script = f"""
            suppressMessages(library({package}))
            d <- as.data.frame(matrix(readBin("{path}", "double", {count * len(columns)}), {count}))
            names(d) <- strsplit("{" ".join(columns)}", " ")[[1]]
            if (!is.null(d$group)) d$group <- ordered(d$group)
            if (!is.null(d$subject)) d$subject <- factor(d$subject)
            repeats <- {10 if count < 1000 else 1}
            once <- function() sum(system.time(for (i in 1:repeats) {call}, gcFirst = FALSE)[1:2]) / repeats
            cat(median(replicate({7 if count < 10_000 else 1}, once())))
        """
        return float(subprocess.run(["Rscript", "-e", script], capture_output=True, text=True, check=True).stdout)
