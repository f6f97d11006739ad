"""`dimension`, proved, against the sampled float64 recipe; and how long the command takes to start."""

import statistics
from collections.abc import Iterator
from functools import partial

import click

import exactfd as fd
from benchmarks.recipe import sampled_recipe
from benchmarks.timing import cpu_seconds, print_table, run_python

ARCHITECTURES = [(1, 16, 16, 16, 1), (2, 16, 16, 1), (2, 24, 24, 24, 1), (3, 16, 16, 16, 1), (4, 12, 12, 1)]


def against_the_recipe(seeds: range) -> Iterator[list[object]]:
    ratios = []
    for architecture in ARCHITECTURES:
        for seed in seeds:
            ours, result = cpu_seconds(lambda: fd.dimension(fd.Network.random(architecture, seed)))  # noqa: B023
            theirs, rank = cpu_seconds(partial(sampled_recipe, fd.Network.random(architecture, seed)))
            ratios.append(theirs / ours)
            yield [architecture, seed, f"{result.value} {result.status}", rank, ours, theirs, ratios[-1]]
    yield ["geometric mean", "", "", "", "", "", statistics.geometric_mean(ratios)]
    yield ["least", "", "", "", "", "", min(ratios)]


def start_up() -> Iterator[list[object]]:
    def seconds(*arguments: str) -> float:
        return min(run_python(*arguments)[0] for _ in range(7))

    numpy = seconds("-c", "import numpy")
    for line in ("--help", "dim 2,16,16,1"):
        ours = seconds("-m", "exactfd", *line.split())
        yield [f"exactfd {line}", ours, numpy, ours / numpy]


@click.command()
@click.option("--seed", default=1000, help="The first seed.")
@click.option("--count", default=2, help="Networks of each architecture.")
def main(seed: int, count: int) -> None:
    for architecture in ((2, 8, 8, 1), (1, 8, 8, 1), (6, 12, 12, 1)):  # warm up every route, and the peer
        fd.dimension(net := fd.Network.random(architecture))
        sampled_recipe(net)
    header = ["architecture", "seed", "exactfd", "recipe", "exactfd, s", "recipe, s", "ratio"]
    print_table(header, against_the_recipe(range(seed, seed + count)))
    print_table(["command", "wall, s", "import numpy, s", "ratio"], start_up())


if __name__ == "__main__":
    main()
