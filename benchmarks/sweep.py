"""The sweep against a loop over python-flint's `nullspace`, and its time and memory as N grows."""

import argparse
import json
from collections import Counter

import numpy as np
from flint import fmpz_mat

from benchmarks.timing import cpu_seconds, print_table, run_python
from exactfd import Network, relations
from exactfd.symbolic import sweep
from exactfd.symbolic.sweeping import column_choices

COMPARED = 16
WIDTHS = (16, 20, 24)
NETWORKS = ((1, 1000, 1), (1, 64, 64, 64, 1), (2, 16, 16, 1), (2, 24, 24, 1))


def flint_loop(width: int) -> dict[int, int]:
    """The same count by support, with each matrix put together from ready lists."""
    choices = column_choices(width).tolist()
    supports: Counter[int] = Counter()
    for number in range(1 << width):
        kernel, _ = fmpz_mat([choices[j][number >> j & 1] for j in range(width)]).nullspace()
        supports[sum(1 for i in range(width + 1) if kernel[i, 0])] += 1
    return dict(supports)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0, help="of the networks; a sweep draws nothing")
    seed = parser.parse_args().seed

    sweep(2)
    ours, found = cpu_seconds(lambda: sweep(COMPARED, jobs=1))
    theirs, expected = cpu_seconds(lambda: flint_loop(COMPARED))
    if found.by_support != expected:
        raise RuntimeError("the sweep and python-flint disagree")
    print_table(("N", "sweep, s", "flint loop, s", "ratio"), [(COMPARED, ours, theirs, theirs / ours)])

    def command(width: int) -> tuple[object, ...]:
        seconds, megabytes, output = run_python("-m", "exactfd", "sweep", width, "--jobs", 1, "--json")
        result = json.loads(output)
        return width, f"{result['nontrivial']:,}", result["mismatches"], seconds, megabytes

    print_table(("N", "nontrivial", "mismatches", "command, wall s", "peak MB"), map(command, WIDTHS))

    def relate(architecture: tuple[int, ...]) -> tuple[object, ...]:
        seconds, result = cpu_seconds(lambda: relations(Network.random(architecture, seed)))
        return (
            architecture,
            len(result.bits),
            len(result),
            int(np.abs(result.relations).max(initial=0)),
            seconds,
        )

    relations(Network.random((2, 2, 1)))
    print_table(("network", "patterns", "relations", "largest coefficient", "s"), map(relate, NETWORKS))


if __name__ == "__main__":
    main()
