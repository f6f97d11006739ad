"""Hands out the shards that are not done, keeps each as it ends, and yields all of them in order."""

import json
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from exactfd.core.budget import Progress
from exactfd.core.files import PathLike
from exactfd.core.shards import executors
from exactfd.core.shards.executors import Inline, Workers
from exactfd.core.shards.folder import ShardFolder
from exactfd.errors import InputError

MAX_JOBS = 256  # each is a process of about 150 MB
_POOL_SECONDS = 2.0  # workers take about a second to start, so less work than this is done without them
_CHECK_SECONDS = 2.0  # with no shard ending, after which we look whether any worker is left


def run(
    function: Callable[[Any], Any],
    tasks: Iterable[Any],
    jobs: int | None = None,
    scheduler: str | None = None,
    out: PathLike | None = None,
    settings: dict[str, Any] | None = None,
    progress: Progress | None = None,
    part: str = "",
    accept: Callable[[Any, Any], bool] | None = None,
) -> Iterator[Any]:
    """`function(task)` for each task, in order. Tasks and results are JSON values; tuples return as lists.

    `jobs` is the number of local processes: by default one a core, once the work proves long enough.
    `scheduler` is the address of a Dask scheduler to use instead. With `out`, results are kept in
    `out/shards/part` and never computed twice; `settings` names all else that they depend on, and a
    folder from other settings is refused. A stored result is computed again if its checksum is wrong, or
    if `accept(task, result)` is false.

    >>> list(run(abs, [-1, 2, -3]))
    [1, 2, 3]
    """
    check_workers(jobs, scheduler)
    tasks = list(tasks)
    folder = None if out is None else ShardFolder(Path(out, "shards", part), settings or {})
    return _Run(function, tasks, folder, progress, accept).results(jobs, scheduler)


def check_workers(jobs: int | None, scheduler: str | None) -> None:
    if jobs is not None and not (isinstance(jobs, int) and 1 <= jobs <= MAX_JOBS):
        raise InputError(f"jobs is {jobs!r}: expected a whole number from 1 to {MAX_JOBS}")
    if scheduler is not None:
        executors.check_address(scheduler)


def _call(function: Callable[[Any], Any], task: Any) -> str:
    """Text crosses any process boundary, and makes a fresh result the same as a stored one."""
    from threadpoolctl import threadpool_limits

    with threadpool_limits(1):
        return json.dumps(function(task))


@dataclass
class _Run:
    function: Callable[[Any], Any]
    tasks: list[Any]
    folder: ShardFolder | None
    progress: Progress | None
    accept: Callable[[Any, Any], bool] | None
    running: dict[Future[str], int] = field(default_factory=dict)
    ready: dict[int, Any] = field(default_factory=dict)
    begun: int = 0
    finished: int = 0
    computed: int = 0  # finished, and not read from the folder

    def results(self, jobs: int | None, scheduler: str | None) -> Iterator[Any]:
        start = time.monotonic()
        with ExitStack() as stack:
            workers = Workers(Inline())
            if scheduler is not None:
                workers = stack.enter_context(executors.cluster(scheduler))
            for index in range(len(self.tasks)):
                while index not in self.ready:
                    if isinstance(workers.executor, Inline):
                        processes = self._processes(jobs, start)
                        if processes > 1 and executors.may_start_processes():
                            workers = stack.enter_context(executors.pool(processes))
                    self._advance(workers)
                yield self.ready.pop(index)

    def _processes(self, jobs: int | None, start: float) -> int:
        """How many the work that is left deserves. The results do not depend on it."""
        left = len(self.tasks) - self.begun
        if jobs is not None:
            return min(jobs, left)
        if not self.computed:
            return 1
        seconds_left = (time.monotonic() - start) / self.computed * left
        if seconds_left < _POOL_SECONDS:
            return 1
        from loky import cpu_count

        return min(cpu_count(), MAX_JOBS, left)

    def _can_begin(self, workers: Workers) -> bool:
        return self.begun < len(self.tasks) and len(self.running) < workers.room

    def _advance(self, workers: Workers) -> None:
        """Begin one more shard if there is room; otherwise wait for one to end."""
        if self._can_begin(workers):
            self._begin(workers)
        patience = 0 if self._can_begin(workers) else _CHECK_SECONDS
        ended = wait(self.running, patience, FIRST_COMPLETED).done
        if patience and self.running and not ended:
            workers.check()
        for future in ended:
            index = self.running.pop(future)
            result = json.loads(future.result())
            if self.folder is not None:
                self.folder.keep(index, self.tasks[index], result)
            self.computed += 1
            self._finish(index, result)

    def _begin(self, workers: Workers) -> None:
        index = self.begun
        task = self.tasks[index]
        self.begun += 1
        stored = None if self.folder is None else self.folder.load(index, task)
        if stored is not None and (self.accept is None or self.accept(task, stored["result"])):
            self._finish(index, stored["result"])
        else:
            self.running[workers.executor.submit(_call, self.function, task)] = index

    def _finish(self, index: int, result: Any) -> None:
        self.ready[index] = result
        self.finished += 1
        if self.progress is not None:
            self.progress(f"shard {self.finished:,} of {len(self.tasks):,}", self.finished / len(self.tasks))
