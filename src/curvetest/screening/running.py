"""Run a job's tasks: in this process, on several cores, or on a Dask cluster."""

import sys
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from numbers import Integral
from typing import Any

from curvetest.errors import InputError
from curvetest.screening.fields import Columns
from curvetest.screening.work import Job, Task

QUEUED_PER_THREAD = 4


@dataclass(frozen=True)
class Runner:
    """Without `workers`, the current Dask client does the work if there is one."""

    workers: int | None = None
    progress: bool = False

    def __post_init__(self) -> None:
        count = self.workers
        if count is not None and not (isinstance(count, Integral) and (count > 0 or count == -1)):
            raise InputError(f"workers must be a positive whole number, or -1 for every core, not {count!r}")

    def run(self, job: Job) -> Columns:
        whole, first = job.fields.blank(job.count), 0
        results = self._results(job.tasks)
        for columns in _with_bar(results, job.count) if self.progress else results:
            end = first + len(columns["n"])
            for name, values in columns.items():
                whole[name][first:end] = values
            first = end
        return whole

    def _results(self, tasks: Iterable[Task]) -> Iterable[Columns]:
        if self.workers is None and (client := _current_client()):
            return _on_cluster(client, tasks)
        if self.workers in (None, 1):
            return (task() for task in tasks)
        from joblib import Parallel, delayed

        pool = Parallel(self.workers, return_as="generator", batch_size=1, max_nbytes=None)
        results: Iterable[Columns] = pool(delayed(task)() for task in tasks)
        return results


def _current_client() -> Any:
    with suppress(KeyError, ValueError):  # Dask is not in use, or has no client
        return sys.modules["distributed"].Client.current()


def _on_cluster(client: Any, tasks: Iterable[Task]) -> Iterator[Columns]:
    """The data travel inside the tasks, which the scheduler keeps, so it can repeat those of a worker that dies."""
    pending: deque[Any] = deque()
    most = QUEUED_PER_THREAD * max(sum(client.nthreads().values()), 1)
    for task in tasks:
        pending.append(client.submit(task, pure=False))
        if len(pending) >= most:
            yield pending.popleft().result()
    while pending:
        yield pending.popleft().result()


def _with_bar(results: Iterable[Columns], count: int) -> Iterator[Columns]:
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

    parts = ("Testing", BarColumn(), MofNCompleteColumn(), "series", TimeRemainingColumn())
    console = Console(stderr=True)
    shown = console.is_terminal or console.is_jupyter
    with Progress(*parts, console=console, transient=True, redirect_stdout=False, disable=not shown) as bar:
        task = bar.add_task("", total=count)
        for columns in results:
            bar.advance(task, len(columns["n"]))
            yield columns
