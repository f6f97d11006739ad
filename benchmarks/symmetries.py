"""How much `symmetries` explains on random networks, and its time over that of `dimension`."""

from collections.abc import Iterator

import click

import exactfd as fd
from benchmarks.timing import cpu_seconds, print_table

ARCHITECTURES = [
    (2, 16, 16, 1),
    (2, 8, 8, 8, 8, 1),
    (2, 20, 20, 20, 3),
    (3, 12, 12, 12, 1),
    (4, 8, 8, 8, 2),
    (5, 5, 5, 5, 1),
    (5, 5, 5, 5, 5, 5, 1),
]


def measure(architecture: tuple[int, ...], seeds: range) -> Iterator[tuple[float, float, int, int]]:
    for seed in seeds:
        plain, _ = cpu_seconds(lambda: fd.dimension(fd.Network.random(architecture, seed)), 2)  # noqa: B023
        whole, found = cpu_seconds(lambda: fd.symmetries(fd.Network.random(architecture, seed)), 2)  # noqa: B023
        yield plain, whole, sum(found.mechanisms.values()), found.unexplained


@click.command()
@click.option("--seed", default=1000, help="The first seed.")
@click.option("--count", default=20, help="Networks of each architecture.")
def main(seed: int, count: int) -> None:
    def rows() -> Iterator[list[object]]:
        for architecture in ARCHITECTURES:
            runs = list(measure(architecture, range(seed, seed + count)))
            plain, whole, named, rest = map(sum, zip(*runs, strict=True))
            worst = max(run[1] / run[0] for run in runs)
            yield [architecture, named + rest, 100 * named / max(1, named + rest), whole / plain, worst]

    print_table(
        ["architecture", "hidden dimensions", "explained, %", "time over dimension's", "at worst"], rows()
    )


if __name__ == "__main__":
    main()
