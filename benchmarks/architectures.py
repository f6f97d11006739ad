"""The time to list all sequences, and to prove maximal dimensions. No peer does either."""

import argparse
from itertools import product

from benchmarks.timing import cpu_seconds, print_table
from exactfd import maximal_dimension, sequences

LISTED = [
    *((1, n, 1, 1) for n in range(1, 7)),
    (1, 2, 2, 1),
    (1, 2, 3, 1),
    (1, 3, 2, 1),
    (1, 2, 2, 1, 1),
]
FAMILIES = {
    "one input, up to 4 hidden layers of widths up to 4": [
        (1, *hidden, 1) for depth in range(1, 5) for hidden in product(range(1, 5), repeat=depth)
    ],
    "1,n,m,1 up to 16": [(1, n, m, 1) for n, m in product(range(1, 17), repeat=2)],
    "2, 5 or 20 inputs, 3 hidden layers of widths 1, 2 or 8, one of them 1": [
        (inputs, *hidden, 2)
        for inputs in (2, 5, 20)
        for hidden in product((1, 2, 8), repeat=3)
        if 1 in hidden
    ],
}


def listing(architecture: tuple[int, ...]) -> tuple[object, ...]:
    seconds, found = cpu_seconds(lambda: sequences(architecture, jobs=1), repeats=1)
    counts = found.relation_counts
    return (
        ",".join(map(str, architecture)),
        len(found),
        found.by_dimension[found.maximum],
        counts["nontrivial"],
        counts["costly"],
        found.refuted_by_solver,
        found.undecided,
        seconds,
    )


def maxima(family: str) -> tuple[object, ...]:
    times = []
    witnessed = 0
    for architecture, relu in product(FAMILIES[family], (False, True)):
        seconds, found = cpu_seconds(lambda a=architecture, r=relu: maximal_dimension(a, output_relu=r), 1)
        times.append(seconds)
        witnessed += found.computed is not None and found.computed.value == found.upper
    return family, len(times), witnessed, max(times), sum(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0, help="unused: nothing here is drawn at random")
    parser.add_argument("--thesis", action="store_true", help="also list 1,3,3,1, which takes minutes")
    arguments = parser.parse_args()

    sequences((1, 2, 1, 1, 1))
    print_table(("family", "cases", "proved by a witness", "slowest, s", "all, s"), map(maxima, FAMILIES))
    listed = [*LISTED, (1, 3, 3, 1)] if arguments.thesis else LISTED
    header = "architecture", "sequences", "at the maximum", "related", "costly", "by z3", "undecided", "s"
    print_table(header, map(listing, listed))


if __name__ == "__main__":
    main()
