"""A proved survey against the sampled float64 recipe, and two workers against one."""

import argparse
import json
from collections.abc import Iterator

import exactfd as fd
from benchmarks.timing import cpu_seconds, print_table, run_python
from exactfd.rank.numeric import sampled_rank

ARCHITECTURE = (5, 5, 5, 5, 1)


def against_the_recipe(seed: int, count: int) -> Iterator[tuple[object, ...]]:
    from benchmarks.recipe import sampled_recipe

    def networks(count: int) -> Iterator[fd.Network]:
        return (fd.Network.random(ARCHITECTURE, s) for s in range(seed, seed + count))

    methods = {
        "exactfd.survey, proved": lambda n: [
            r["dimension"] for r in fd.survey(ARCHITECTURE, n, seed, jobs=1).rows
        ],
        "sampled recipe, torch": lambda n: [sampled_recipe(net) for net in networks(n)],
        "sampled recipe, numpy": lambda n: [sampled_rank(net) for net in networks(n)],
    }
    results = {}
    for name, method in methods.items():
        method(5)
        results[name] = cpu_seconds(lambda method=method: method(count))
    ours, proved = next(iter(results.values()))
    for name, (seconds, ranks) in results.items():
        yield (
            name,
            1000 * seconds / count,
            seconds / ours,
            sum(a != b for a, b in zip(ranks, proved, strict=True)),
        )


def workers(seed: int, count: int) -> Iterator[tuple[object, ...]]:
    """Wall time of the whole command, start-up included. It needs two idle cores."""
    command = "-m", "exactfd", "survey", ",".join(map(str, ARCHITECTURE)), "--count", count, "--seed", seed
    runs = {jobs: run_python(*command, "--jobs", jobs, "--json") for jobs in (1, 2)}
    for jobs, (seconds, _, output) in runs.items():
        yield jobs, count, seconds, runs[1][0] / seconds, json.loads(output) == json.loads(runs[1][2])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1000)
    parser.add_argument("--count", type=int, default=200, help="networks against the recipe")
    parser.add_argument("--parallel", type=int, default=10_000, help="networks for the workers; 0 skips them")
    options = parser.parse_args()
    header = ["5,5,5,5,1", "CPU ms a network", "Times the survey's", "Wrong"]
    print_table(header, against_the_recipe(options.seed, options.count))
    if options.parallel:
        header = ["Workers", "Networks", "Wall seconds", "Speed-up", "Same result"]
        print_table(header, workers(options.seed, options.parallel))


if __name__ == "__main__":
    main()
