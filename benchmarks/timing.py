"""How every benchmark measures and reports."""

import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from threadpoolctl import threadpool_limits


def cpu_seconds(work: Callable[[], Any], repeats: int = 5, patience: float = 2.0) -> tuple[float, Any]:
    """The least CPU time of up to `repeats` runs on one thread, and the result.

    It stops repeating once `patience` seconds are spent, so warm up first whatever is slow and cached.
    """
    times: list[float] = []
    with threadpool_limits(1):
        while len(times) < repeats and sum(times) < patience:
            start = time.process_time()
            result = work()
            times.append(time.process_time() - start)
    return min(times), result


def run_python(*arguments: object) -> tuple[float, float, str]:
    """Wall seconds, peak megabytes and standard output of `python ARGUMENTS` in a new process."""
    # A child inherits its parent's peak memory, so it is started from a small go-between.
    launcher = (
        "import resource, subprocess, sys, time\n"
        "start = time.perf_counter()\n"
        "status = subprocess.call([sys.executable, *sys.argv[1:]])\n"
        "peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss\n"
        "print(f'\\n{time.perf_counter() - start} {peak} {status}')"
    )
    done = subprocess.run(
        [sys.executable, "-c", launcher, *map(str, arguments)], capture_output=True, text=True, check=True
    )
    output, _, last = done.stdout.rstrip().rpartition("\n")
    seconds, peak, status = last.split()
    if int(status) not in (0, 3):
        raise RuntimeError(f"{arguments} ended with status {status}: {done.stderr[-500:]}")
    return float(seconds), int(peak) / (2**20 if sys.platform == "darwin" else 2**10), output


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """A Markdown table, each row as soon as it is ready, with floats to three figures."""
    print("| " + " | ".join(header) + " |\n" + "|---" * len(header) + "|")
    for row in rows:
        cells = (f"{float(f'{cell:.3g}'):g}" if isinstance(cell, float) else str(cell) for cell in row)
        print("| " + " | ".join(cells) + " |", flush=True)
    print()
