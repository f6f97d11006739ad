"""One-input networks: the n log n route, and Figure 3.7's experiment against a float Jacobian and rank."""

import argparse
import math
from collections.abc import Iterator

import numpy as np

import exactfd as fd
from benchmarks.timing import cpu_seconds, print_table
from exactfd.rank.numeric import jacobian

EPSILON, POINTS, DEVIATION = 0.01, 10_000, 10


def growth(seed: int) -> Iterator[tuple[object, ...]]:
    for relu in (False, True):
        for width in (1000, 10_000, 100_000):
            net = fd.Network.random((1, width, 1), seed, output_relu=relu)
            seconds, found = cpu_seconds(lambda net=net: fd.dimension(net))
            yield (
                f"1,{width},1",
                relu,
                found.value,
                found.status,
                seconds,
                1e6 * seconds / width / math.log2(width),
            )


def float_rank(net: fd.Network, points: np.ndarray) -> int:
    """The thesis's method in plain numpy: the rank of the rows of the points in well-filled regions."""
    w, b = net.layers[0].floats.T
    region = np.sort(-b / w).searchsorted(points)
    kept = points[np.bincount(region)[region] >= EPSILON * len(points)]
    return int(np.linalg.matrix_rank(jacobian(net, kept[:, None])))


def figure_3_7(seed: int, count: int) -> Iterator[tuple[object, ...]]:
    """Both sides are given the same networks and points, whose drawing is not timed."""
    methods = {
        "float Jacobian and rank": float_rank,
        "exact, probability by the batch": lambda net, x: (
            fd.effective_dimension(net, EPSILON, x, points=x).value
        ),
        "exact, probability by the law": lambda net, x: (
            fd.effective_dimension(net, EPSILON, f"normal:0,{DEVIATION}", points=x).value
        ),
    }
    rng = np.random.default_rng(seed)
    seconds, ranks = dict.fromkeys(methods, 0.0), {name: [] for name in methods}
    for start in range(0, count, 100):
        seeds = range(seed + start, seed + min(start + 100, count))
        cases = [
            (fd.Network.random((1, 11, 1), s, "normal"), rng.normal(0, DEVIATION, POINTS)) for s in seeds
        ]
        for name, method in methods.items():
            spent, found = cpu_seconds(lambda m=method, cases=cases: [m(*case) for case in cases], repeats=1)
            seconds[name] += spent
            ranks[name] += found
    for name in methods:
        yield (
            name,
            seconds[name],
            seconds["float Jacobian and rank"] / seconds[name],
            float(np.mean(ranks[name])),
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--count", type=int, default=2000, help="networks in Figure 3.7's experiment")
    options = parser.parse_args()
    fd.effective_dimension(fd.Network.random((1, 2, 1)), EPSILON, points=[1.0])
    print_table(
        ["Figure 3.7", "CPU seconds", "Speed-up", "Mean rank"], figure_3_7(options.seed, options.count)
    )
    header = ["Network", "Output ReLU", "Dimension", "Status", "CPU seconds", "Microseconds / (n log2 n)"]
    print_table(header, growth(options.seed))


if __name__ == "__main__":
    main()
