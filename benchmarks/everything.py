"""Every feature through the API and the command line, small and about ten times larger, with peak memory."""

import tempfile
from collections.abc import Iterator
from contextlib import chdir
from pathlib import Path

import click
import numpy as np

import exactfd as fd
from benchmarks.timing import print_table, run_python

# Each case is a name, a Python expression and a command line. The expression is timed on its second run.
Case = tuple[str, str, str]
API = """
import time, numpy as np, exactfd as fd
from exactfd.intrinsic import neurons
for _ in range(2):
    start = time.perf_counter()
    {}
    seconds = time.perf_counter() - start
    if seconds > 5:
        break
print(seconds)
"""
TRAINED = [
    "arch_single_pendulum.onnx",
    "nvjl_cartpole.nnet",
    "hcas_pra0_tau00.nnet",
    "arch_acc.onnx",
    "dfdx_mnist.safetensors",
]


def saved(name: str, net: fd.Network) -> str:
    net.save(path := f"{name}.json")
    return path


def respelled(net: fd.Network, spell: object) -> fd.Network:
    change = np.vectorize(spell, otypes=[object])
    return fd.Network([(change(layer.weights), change(layer.biases)) for layer in net.layers])


def networks(seed: int) -> Iterator[tuple[str, str]]:
    """Pairs of a kind of network and its file, each kind small and then larger."""
    rng = np.random.default_rng(seed)
    shapes = {
        "two inputs": [(2, 16, 16, 1), (2, 32, 32, 32, 1)],
        "four inputs": [(4, 8, 8, 8, 1), (4, 16, 16, 16, 1)],
        "one input": [(1, 16, 16, 1), (1, 64, 64, 64, 1)],
        "deep and narrow": [(3, *[4] * 8, 1), (3, *[6] * 20, 1)],
        "many outputs": [(2, 10, 10, 10), (2, 16, 16, 100)],
        "many inputs": [(100, 32, 32, 10), (400, 128, 128, 10)],
    }
    for kind, architectures in shapes.items():
        for architecture in architectures:
            net = fd.Network.random(architecture, seed)
            yield (
                f"{kind}, {net.parameters:,} parameters",
                saved(f"{kind[:6]}{net.parameters}".replace(" ", ""), net),
            )
    spellings = {
        "float64": lambda w: w * (1 + rng.random() / 2**30),
        "decimals": lambda w: f"{w:.5f}",
        "small integers": lambda w: round(4 * w),
        "pruned": lambda w: w * (abs(w) > 0.3),
    }
    for kind, spell in spellings.items():
        for architecture in shapes["two inputs"]:
            net = respelled(fd.Network.random(architecture, seed), spell)
            yield f"{kind}, {net.parameters:,} parameters", saved(f"{kind[:5]}{net.parameters}", net)


def cases(seed: int, trained: Path | None) -> Iterator[Case]:
    files = [*networks(seed), *((name, str(trained / name)) for name in TRAINED if trained)]
    for name, file in files:
        activation = "relu" if file.endswith(".safetensors") else None
        command = f"dim {file} --activation relu" if activation else f"dim {file}"
        yield f"dim: {name}", f"fd.dimension(fd.load({file!r}, activation={activation!r}))", command
    rng = np.random.default_rng(seed)
    for scale, (name, file) in zip((1, 10), files, strict=False):
        net, count = f"fd.load({file!r})", 1000 * scale
        np.save("points.npy", rng.normal(size=(count, 2)))
        np.save("data.npy", rng.normal(size=(2 * count, 30)))
        batch, line = "np.load('points.npy')", f"fd.Network.random((1, {16 * scale}, 16, 1), {seed})"
        yield (
            f"dim, {count:,} points",
            f"fd.dimension({net}, points={batch})",
            f"dim {file} --points points.npy",
        )
        yield f"dim in a small box: {name}", f"fd.dimension({net}, (0, 0.05))", f"dim {file} --box 0:0.05"
        yield (
            f"certificate: {name}",
            f"import exactfd.certificates as c; c.write_dimension('c.json', fd.dimension({net}))",
            f"dim {file} --certificate c.json",
        )
        yield f"check: {name}", "fd.check('c.json')", "check c.json"
        yield f"regions: {name}", f"fd.regions({net}).patterns", f"regions {file}"
        yield f"regions to CSV: {name}", f"fd.regions({net}).save('r.csv')", f"regions {file} --output r.csv"
        yield f"symmetries: {name}", f"fd.symmetries({net})", f"symmetries {file}"
        yield (
            f"epsilon, width {16 * scale}",
            f"fd.effective_dimension({line}, 0.001)",
            f"dim 1,{16 * scale},16,1 --seed {seed} --epsilon 0.001",
        )
        yield (
            f"staircase, width {16 * scale}",
            f"fd.staircase({line})",
            f"effective 1,{16 * scale},16,1 --seed {seed}",
        )
        yield (
            f"numeric, width {6 if scale == 1 else 18}",
            f"fd.numeric_rank(fd.Network.random((2, {(w := 6 if scale == 1 else 18)}, {w}, 1), {seed}))",
            f"dim 2,{w},{w},1 --seed {seed} --numeric",
        )
        yield (
            f"relations, width {w}",
            f"fd.relations(fd.Network.random((2, {w}, {w}, 1), {seed}))",
            f"relations 2,{w},{w},1 --seed {seed}",
        )
        on = ",".join(["1" * w, "1" * w])
        yield (
            f"paths, width {w}",
            f"list(fd.open_paths((1, {w}, {w}, 1), {on!r}))",
            f"paths 1,{w},{w},1 --pattern {on}",
        )
        yield f"sweep {(n := 16 if scale == 1 else 20)}", f"fd.sweep({n})", f"sweep {n}"
        yield (
            f"survey of {50 * scale}",
            f"fd.survey((5, 5, 5, 5, 1), {50 * scale}, seed={seed})",
            f"survey 5,5,5,5,1 --count {50 * scale} --seed {seed}",
        )
        yield f"lid, {2 * count:,} x 30", "fd.lid(np.load('data.npy'))", "lid data.npy"
        yield (
            f"neurons, {2 * count:,} x 30",
            f"neurons(fd.Network.random((30, 16, 1), {seed}), np.load('data.npy'))",
            f"neurons 30,16,1 data.npy --seed {seed}",
        )
    yield "verify", "fd.verify()", "verify"


@click.command()
@click.option("--seed", default=2000)
@click.option("--networks", "trained", type=click.Path(exists=True), help="A folder of the public networks.")
@click.option("--only", default="", help="Run just the cases with this in their name.")
def main(seed: int, trained: str | None, only: str) -> None:
    folder = Path(trained).resolve() if trained else None

    def rows() -> Iterator[list[object]]:
        for name, expression, line in cases(seed, folder):
            if only in name:
                _, api_peak, printed = run_python("-c", API.format(expression))
                seconds, peak, report = run_python("-m", "exactfd", *line.split())
                status = "bounded" if "is between" in report else "probable" if "probable" in report else ""
                yield [name, float(printed), round(api_peak), seconds, round(peak), status]

    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        print_table(["case", "API, s", "MB", "command, s", "MB", "unless proved"], rows())


if __name__ == "__main__":
    main()
