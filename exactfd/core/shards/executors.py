"""Where shards run: in this process, a pool of local ones, or a Dask cluster."""

import logging
import os
import re
import signal
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, CancelledError, Executor, Future
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

from exactfd.errors import ExactfdError, InputError, require

CONNECT_SECONDS = 3  # a live scheduler answers in milliseconds, and a wrong address should fail soon
WORKER_SECONDS = 20  # workers that were started together with the command need time to import and join
_QUEUED = 3  # tasks a worker, so that none idles while the caller handles a result
_SPARE = 64  # more tasks on a cluster, to give work to those who join later
_ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)
_RESUME = "with --out, the same command resumes"


class _Stop(BaseException):
    """Ctrl-C under another name. A dimension answers `KeyboardInterrupt` with bounds, which would be kept."""


def _stop(*_: Any) -> None:
    raise _Stop


class Inline(Executor):
    """Runs each task at once, in this process."""

    def submit(self, function: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Future[Any]:
        future: Future[Any] = Future()
        usual = signal.getsignal(signal.SIGINT) is signal.default_int_handler
        rename = usual and threading.current_thread() is threading.main_thread()
        try:
            if rename:
                signal.signal(signal.SIGINT, _stop)
            future.set_result(function(*arguments, **keywords))
        except (_Stop, SystemError) as error:
            cause: BaseException | None = error
            while isinstance(cause, SystemError):  # numba wraps what is raised while it returns
                cause = cause.__cause__
            if isinstance(cause, _Stop):
                raise KeyboardInterrupt from None
            raise
        finally:
            if rename:
                signal.signal(signal.SIGINT, signal.default_int_handler)
        return future


class Workers(NamedTuple):
    """An executor, and the number of tasks to keep in it. `check` raises if no task will ever end."""

    executor: Executor
    room: int = 1
    check: Callable[[], None] = lambda: None


def may_start_processes() -> bool:
    """Not in a worker of `multiprocessing.Pool`, which Python forbids to have children."""
    from multiprocessing import current_process

    return not current_process().daemon


@contextmanager
def pool(jobs: int) -> Iterator[Workers]:
    """Local processes. Unlike the standard pool, loky's never runs the caller's script again."""
    import loky

    executor = loky.get_reusable_executor(jobs, initializer=_serve, initargs=(os.getpid(),), env=_ONE_THREAD)
    try:
        yield Workers(executor, _QUEUED * jobs)
    except BaseException as error:
        executor.shutdown(kill_workers=True)
        if isinstance(error, BrokenExecutor):
            raise ExactfdError(f"a worker process died, perhaps for lack of memory; {_RESUME}") from error
        raise


def _serve(parent: int) -> None:
    """A worker leaves Ctrl-C to its parent, and does not outlive a parent that was killed."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if os.name == "posix":
        threading.Thread(target=watch, daemon=True).start()


def check_address(address: Any) -> None:
    match = re.fullmatch(r"(?:(?:tcp|tls|wss?|ucx)://)?(?:[\w.-]+|\[[\w:.%]+\]):(\d{1,5})/?", str(address))
    if not match or not 0 < int(match[1]) < 1 << 16:
        raise InputError(f"scheduler is {address!r:.60}: expected an address such as tcp://127.0.0.1:8786")


@contextmanager
def cluster(address: str) -> Iterator[Workers]:
    """A Dask scheduler, which hands a dead worker's tasks to the others."""
    distributed = require("distributed", "dask", "--scheduler")
    try:
        client = distributed.Client(address.rstrip("/"), timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"no Dask scheduler answers at {address}") from error
    with client:
        if not _await_worker(client, f"waiting for a worker to join {address}"):
            raise InputError(f"{address} has no workers: start one with `dask worker {address}`")
        room = _QUEUED * sum(client.nthreads().values()) + _SPARE
        try:
            yield Workers(client.get_executor(pure=False), room, partial(_check_cluster, client, address))
        except (CancelledError, distributed.KilledWorker, distributed.comm.CommClosedError) as error:
            raise ExactfdError(f"the cluster at {address} lost a shard; {_RESUME}") from error


def _check_cluster(client: Any, address: str) -> None:
    if not _await_worker(client, f"no worker is left at {address}; waiting {WORKER_SECONDS} s for one"):
        raise ExactfdError(f"no worker is left at {address}; {_RESUME}")


def _await_worker(client: Any, note: str) -> bool:
    """Whether the cluster has a worker, or gets one in time."""
    if client.nthreads():
        return True
    logging.getLogger("exactfd").warning(note)
    try:
        client.wait_for_workers(1, timeout=WORKER_SECONDS)
    except TimeoutError:
        return False
    return True
