"""This checkout beside another, such as the last release: `python -m benchmarks.release OTHER_CHECKOUT`.

Each side runs `_timings` in a process of its own, twice and in turn, and the least CPU time counts.
"""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

SEED = 3000
ROUNDS = 2
DIMENSIONS = {
    (1, 16, 16, 16, 1): 20,
    (2, 16, 16, 1): 20,
    (2, 24, 24, 24, 1): 4,
    (3, 16, 16, 16, 1): 8,
    (4, 12, 12, 1): 30,
    (5, 5, 5, 5, 1): 60,
    (10, 10, 10, 10, 1): 30,
    (15, 15, 15, 15, 1): 20,
    (10, 10, 10, 10, 10, 10, 1): 4,
    (2, 64, 64, 64, 1): 1,
    (4, 64, 64, 2): 1,
    (784, 256, 256, 10): 1,
    (1, 10_000, 1): 4,
}
REGIONS = {(2, 32, 32, 32, 1): 20, (2, 64, 64, 64, 64, 1): 4, (3, 16, 16, 16, 1): 20, (5, 10, 10, 10, 1): 3}
SYMMETRIES = {(2, 16, 16, 1): 10, (3, 12, 12, 12, 1): 10}


def _timings() -> Iterator[tuple[str, float]]:
    import exactfd as fd

    tasks: list[tuple[str, Callable[[Any], Any], dict[Any, int]]] = [
        ("dimension", fd.dimension, DIMENSIONS),
        ("regions", partial(fd.regions, box=(-1, 1), jobs=1), REGIONS),
        ("symmetries", fd.symmetries, SYMMETRIES),
    ]
    for architecture in [
        (2, 16, 16, 1),
        (1, 16, 16, 16, 1),
        (10, 10, 10, 10, 1),
        (4, 48, 48, 2),
        (99, 9, 9, 2),
    ]:
        fd.dimension(fd.Network.random(architecture, 1))  # loads the compiled code
    fd.symmetries(fd.Network.random((2, 16, 16, 1)))
    for name, task, counts in tasks:
        for architecture, count in counts.items():
            nets = [fd.Network.random(architecture, SEED + i) for i in range(count)]
            start = time.process_time()
            for net in nets:
                task(net)
            yield f"{name} {','.join(map(str, architecture))}", (time.process_time() - start) / count


def _in_checkout(checkout: Path) -> dict[str, float]:
    path = os.pathsep.join([str(checkout), os.environ.get("PYTHONPATH", "")])
    environment = os.environ | {"PYTHONPATH": path, "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    done = subprocess.run(
        [sys.executable, "-P", __file__], env=environment, stdout=subprocess.PIPE, check=True
    )
    return json.loads(done.stdout)


def main(other: Path) -> None:
    from benchmarks.timing import print_table

    runs = [(_in_checkout(other.resolve()), _in_checkout(Path(__file__).parents[1])) for _ in range(ROUNDS)]
    rows = []
    for name in runs[0][0]:
        theirs = min(run[0][name] for run in runs)
        ours = min(run[1][name] for run in runs)
        rows.append([name, theirs, ours, ours / theirs])
    print_table(["task", "other, s", "this, s", "this over other"], rows)


if __name__ == "__main__":
    if len(sys.argv) > 1:
        main(Path(sys.argv[1]))
    else:
        print(json.dumps(dict(_timings())))
