"""Dimensions that need facts about gates: how many are proved, how fast, and how long checking takes."""

import argparse
import statistics
from functools import partial
from pathlib import Path

import exactfd as fd
from benchmarks.timing import cpu_seconds, print_table
from exactfd.certificates import dimension_certificate
from exactfd.checker import check_value

# Width, depth and the number of networks. The input is as wide as the hidden layers.
FAMILIES = [(10, 4, 100), (15, 4, 30), (5, 6, 30), (10, 6, 12), (15, 6, 4)]
# Wide, with few inputs: far below the bound, with many kinds of kernel vector.
WIDE = [
    (2, 64, 64, 64, 1),
    (2, 128, 128, 1),
    (3, 128, 128, 1),
    (4, 64, 64, 2),
    (4, 128, 128, 2),
    (6, 64, 64, 3),
]
TRAINED = ["mnist_256x2.onnx", "arch_acc.onnx", "dubinsrejoin.onnx.gz", "acasxu_1_1.onnx", "acasxu_1_1.nnet"]


def checking_seconds(result: fd.Dimension) -> float:
    seconds, verdict = cpu_seconds(partial(check_value, dimension_certificate(result)), 1)
    if not verdict:
        raise RuntimeError(verdict)
    return seconds


def family(width: int, depth: int, count: int, seed: int, budget: float) -> tuple[object, ...]:
    architecture = (width,) * depth + (1,)
    nets = (fd.Network.random(architecture, s) for s in range(seed, seed + count))
    times, proved, below, checking = [], 0, 0, 0.0
    for net in nets:
        seconds, result = cpu_seconds(partial(fd.dimension, net, budget=budget), 1)
        times.append(seconds)
        proved += result.status == "proved"
        below += result.upper < result.architecture_bound
        checking += checking_seconds(result)
    name = ",".join(map(str, architecture))
    return name, count, proved, below, statistics.median(times), max(times), checking / sum(times)


def single(name: object, net: fd.Network, budget: float) -> tuple[object, ...]:
    seconds, result = cpu_seconds(partial(fd.dimension, net, budget=budget), 1)
    gap = 100 * (result.upper - result.lower) / result.lower
    return name, result.architecture_bound, result.lower, result.upper, gap, seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1000)
    parser.add_argument("--budget", type=float, default=60, help="seconds for each random network")
    parser.add_argument("--networks", type=Path, help=f"a folder that holds {', '.join(TRAINED)}")
    parser.add_argument("--trained-budget", type=float, default=60, help="seconds for each of those")
    options = parser.parse_args()
    family(10, 4, 20, 0, options.budget)  # loads the compiled code
    header = [
        "Architecture",
        "Networks",
        "Proved",
        "Below the bound",
        "Median CPU s",
        "Longest",
        "Check / prove",
    ]
    print_table(header, (family(*shape, options.seed, options.budget) for shape in FAMILIES))
    cases = [(shape, fd.Network.random(shape, options.seed), options.budget) for shape in WIDE]
    if options.networks:
        cases += [(name, fd.load(options.networks / name), options.trained_budget) for name in TRAINED]
    header = ["Network", "Architecture bound", "Lower", "Upper", "Gap, %", "CPU s"]
    print_table(header, (single(*case) for case in cases))


if __name__ == "__main__":
    main()
