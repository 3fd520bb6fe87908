"""Run a job's tasks: in this process, on several cores, or on a Dask cluster."""

import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import islice
from numbers import Integral
from typing import Any

from curvetest.errors import InputError
from curvetest.model.pool import Pool
from curvetest.screening.fields import Columns
from curvetest.screening.work import Job, Task

QUEUED_PER_THREAD = 4
MOST_DEATHS = 3


@dataclass(frozen=True)
class Runner:
    """Without `workers`, the current Dask client does the work if there is one."""

    workers: int | None = None
    progress: bool = False

    def __post_init__(self) -> None:
        count = self.workers
        if count is not None and not (isinstance(count, Integral) and (count > 0 or count == -1)):
            raise InputError(f"workers must be a positive whole number, or -1 for every core, not {count!r}")

    def run(self, job: Job, pool: Pool | None) -> Columns:
        whole, first = job.fields.blank(job.count), 0
        results = self._results(partial(job.tasks, pool))
        for columns in _with_bar(results, job.count) if self.progress else results:
            end = first + len(columns["n"])
            for name, values in columns.items():
                whole[name][first:end] = values
            first = end
        return whole

    def _results(self, tasks: Callable[[], Iterable[Task]]) -> Iterable[Columns]:
        if self.workers is None and (client := _current_client()):
            return _on_cluster(client, tasks())
        if self.workers is None or self.workers == 1:
            return (task() for task in tasks())
        return _on_cores(self.workers, tasks)


def _current_client() -> Any:
    """None inside one of Dask's own tasks, which would wait for ever for the thread that it holds itself."""
    if (distributed := sys.modules.get("distributed")) is None:
        return None
    with suppress(ValueError):
        distributed.get_worker()
        return None
    with suppress(ValueError):
        return distributed.Client.current()


def _on_cores(workers: int, tasks: Callable[[], Iterable[Task]]) -> Iterator[Columns]:
    """If a process dies, the pieces that had not come back are run again."""
    from concurrent.futures.process import BrokenProcessPool

    from joblib import Parallel, delayed

    done = 0
    for deaths in range(MOST_DEATHS + 1):
        try:
            run = Parallel(workers, return_as="generator", batch_size=1, max_nbytes=None)
            for columns in run(delayed(task)() for task in islice(tasks(), done, None)):
                done += 1
                yield columns
            return
        except BrokenProcessPool:
            if deaths == MOST_DEATHS:
                raise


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
