"""Hands out the shards that are not done, keeps each as it ends, and yields all of them in order."""

import json
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from exactfd.core.budget import Progress
from exactfd.core.files import PathLike
from exactfd.core.shards import executors
from exactfd.core.shards.folder import Folder
from exactfd.errors import InputError

MAX_JOBS = 256  # each is a process of about 150 MB
_POOL_SECONDS = 2.0  # workers take about a second to start, so less work than this is done without them


def run(
    function: Callable[[Any], Any],
    tasks: Iterable[Any],
    jobs: int | None = None,
    scheduler: str | None = None,
    out: PathLike | None = None,
    settings: dict[str, Any] | None = None,
    progress: Progress | None = None,
    part: str = "",
) -> Iterator[Any]:
    """`function(task)` for each task, in order. Tasks and results are JSON values; tuples return as lists.

    `jobs` is the number of local processes: by default one a core, once the work proves long enough.
    `scheduler` is the address of a Dask scheduler to use instead. With `out`, results are kept in
    `out/shards/part` and never computed twice; `settings` names all else that they depend on, and a
    folder from other settings is refused.

    >>> list(run(abs, [-1, 2, -3]))
    [1, 2, 3]
    """
    check_workers(jobs, scheduler)
    tasks = list(tasks)
    folder = None if out is None else Folder(Path(out, "shards", part), settings or {})
    return _Run(function, tasks, folder, progress).results(jobs, scheduler)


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


class _Run:
    def __init__(
        self,
        function: Callable[[Any], Any],
        tasks: list[Any],
        folder: Folder | None,
        progress: Progress | None,
    ) -> None:
        self.function, self.tasks, self.folder, self.progress = function, tasks, folder, progress
        self.running: dict[Future[str], int] = {}
        self.ready: dict[int, Any] = {}
        self.begun = self.finished = self.computed = 0

    def results(self, jobs: int | None, scheduler: str | None) -> Iterator[Any]:
        with ExitStack() as stack:
            executor: Executor = executors.Inline()
            room, start = 1, time.monotonic()
            if scheduler is not None:
                executor, room = stack.enter_context(executors.cluster(scheduler))
            for index in range(len(self.tasks)):
                while index not in self.ready:
                    if isinstance(executor, executors.Inline) and (workers := self._workers(jobs, start)) > 1:
                        executor, room = stack.enter_context(executors.pool(workers))
                    self._advance(executor, room)
                yield self.ready.pop(index)

    def _workers(self, jobs: int | None, start: float) -> int:
        left = len(self.tasks) - self.begun
        if jobs is None:
            if not self.computed or (time.monotonic() - start) / self.computed * left < _POOL_SECONDS:
                return 1
            from loky import cpu_count

            jobs = min(cpu_count(), MAX_JOBS)
        return min(jobs, left)

    def _advance(self, executor: Executor, room: int) -> None:
        """Begin one more shard if there is room; otherwise wait for one to end."""
        if self.begun < len(self.tasks) and len(self.running) < room:
            self._begin(executor)
        full = self.begun == len(self.tasks) or len(self.running) >= room
        for future in wait(self.running, None if full else 0, FIRST_COMPLETED).done:
            index, result = self.running.pop(future), json.loads(future.result())
            if self.folder is not None:
                self.folder.keep(index, self.tasks[index], result)
            self.computed += 1
            self._finish(index, result)

    def _begin(self, executor: Executor) -> None:
        index, task = self.begun, self.tasks[self.begun]
        self.begun += 1
        if self.folder is not None:
            with suppress(KeyError):
                return self._finish(index, self.folder.load(index, task))
        self.running[executor.submit(_call, self.function, task)] = index
        return None

    def _finish(self, index: int, result: Any) -> None:
        self.ready[index] = result
        self.finished += 1
        if self.progress is not None:
            self.progress(f"shard {self.finished:,} of {len(self.tasks):,}", self.finished / len(self.tasks))
