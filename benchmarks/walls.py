"""Lower bounds by walls: against the sampled recipe, against width, and on trained networks."""

import statistics
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import click
import numpy as np

import exactfd as fd
from benchmarks.timing import cpu_seconds, print_table, run_python
from exactfd.core.budget import Budget
from exactfd.rank.walls import WallSearch

SMALL = [(10, 10, 10, 10, 1), (15, 15, 15, 15, 1)]
WIDE = [(784, 64, 64, 10), (784, 128, 128, 10), (784, 256, 256, 10), (3072, 512, 512, 10), (2, 10000, 1)]
TRAINED = [
    "mnist_256x2.onnx",
    "dfdx_mnist.safetensors",
    "acasxu_1_1.nnet",
    "udacity_dqn_lunarlander.pth",
    "arch_acc.onnx",
    "arch_tora.onnx",
    "dubinsrejoin.onnx.gz",
    "marabou_taxinet.onnx",
    "marabou_mnist_leaky.onnx",
    "marabou_traffic64.onnx",
    "marabou_cnn_max.onnx",
    "verivital_avgpool.onnx",
    "oval_cifar_base.onnx",
    "resnet_2b.onnx",
    "mlperf_wakeword.h5",
    "mlperf_resnet8.h5",
]
WEIGHTS_ALONE = (".pth", ".safetensors")
ON_A_BOX = [("mnist_256x2.onnx", (0, 1))]


def lenet(seed: int) -> fd.Network:
    """LeNet-5 with ReLUs and max pooling, initialised as torch does it."""
    rng = np.random.default_rng(seed)

    def drawn(*shape: int) -> tuple[np.ndarray, np.ndarray]:
        reach = 1 / np.sqrt(np.prod(shape[1:]))
        weights = rng.uniform(-reach, reach, shape).astype(np.float32)
        return weights, rng.uniform(-reach, reach, shape[0]).astype(np.float32)

    build = fd.Builder((1, 32, 32))
    x = build.max_pool(build.relu(build.convolution(build.input, *drawn(6, 1, 5, 5))), 2)
    x = build.max_pool(build.relu(build.convolution(x, *drawn(16, 6, 5, 5))), 2)
    x = build.relu(build.dense(build.reshape(x, -1), *drawn(120, 400)))
    x = build.relu(build.dense(x, *drawn(84, 120)))
    return fd.Network(build.finish(build.dense(x, *drawn(10, 84))))


def against_the_recipe(seeds: range) -> Iterator[list[object]]:
    """Over the networks that reach the bound. The recipe's time does not depend on the weights."""
    from benchmarks.recipe import sampled_recipe  # it needs torch, and the tests that use `lenet` do not

    sampled_recipe(fd.Network.random((6, 12, 12, 1)))  # warm up
    for architecture in SMALL:
        theirs, _ = cpu_seconds(partial(sampled_recipe, fd.Network.random(architecture, seeds[0])))
        ratios = []
        for seed in seeds:
            first = fd.dimension(fd.Network.random(architecture, seed), budget=0.5)
            if first.lower == first.architecture_bound:
                ours, _ = cpu_seconds(lambda: fd.dimension(fd.Network.random(architecture, seed)), 3)  # noqa: B023
                ratios.append(theirs / ours)
        middle = statistics.geometric_mean(ratios)
        yield [architecture, f"{len(ratios)} of {len(seeds)}", theirs / middle, theirs, middle, min(ratios)]


def against_width(seed: int) -> Iterator[list[object]]:
    for architecture in WIDE:
        spelled = ",".join(map(str, architecture))
        seconds, megabytes, output = run_python(
            "-m", "exactfd", "dim", spelled, "--seed", seed, "--budget", 600
        )
        yield [architecture, output.splitlines()[0], seconds, round(megabytes)]


def degenerate(seed: int) -> Iterator[tuple[str, fd.Network]]:
    """784-256-256-10, changed so that some neurons have no wall."""
    first, second, last = ((a.weights, a.biases, a.relu) for a in fd.Network.random(WIDE[2], seed).chain())
    weights, biases, _ = second
    assert biases is not None
    one_on = np.vstack([abs(weights[0]), weights[1:]]), np.append(1, biases[1:])
    yield "one neuron always on", fd.Network([first, one_on, last])
    yield "first layer linear", fd.Network([(*first[:2], False), second, last])
    yield "second layer linear", fd.Network([first, (weights, biases, False), last])
    yield "second layer's weights 0", fd.Network([first, (0 * weights, biases), last])


def with_certificates(seed: int) -> Iterator[list[object]]:
    """Through the command line, in the default budget."""
    networks = [("784,256,256,10", fd.Network.random(WIDE[2], seed)), ("LeNet-5", lenet(seed))]
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder) / "net.json"
        path = Path(folder) / "c.json"
        for name, net in [*networks, *degenerate(seed)]:
            net.save(source)
            made, megabytes, output = run_python("-m", "exactfd", "dim", source, "--certificate", path)
            checked = run_python("-m", "exactfd", "check", path)[0]
            size = path.stat().st_size / 1e6
            yield [name, output.splitlines()[0], made, round(megabytes), size, checked, checked / made]


def trained(folder: Path, seconds: float) -> Iterator[list[object]]:
    for name, box in [*((name, None) for name in TRAINED), *ON_A_BOX]:
        net = fd.load(folder / name, activation="relu" if name.endswith(WEIGHTS_ALONE) else None).contrasts
        start = time.process_time()
        budget = Budget(seconds)
        walls = WallSearch(net, net.inner_box(box))
        while budget.remaining and walls.lower < net.architecture_bound:
            walls.advance(budget)
        name += " on a box" if box else ""
        yield [name, f"{walls.lower:,}", f"{net.architecture_bound:,}", time.process_time() - start]


@click.command()
@click.option("--seed", default=1000, help="The first seed.")
@click.option("--count", default=20, help="Networks of each small architecture.")
@click.option(
    "--networks", type=click.Path(exists=True, path_type=Path), help="A folder of trained networks."
)
@click.option("--seconds", default=60.0, help="The budget for each trained network.")
def main(seed: int, count: int, networks: Path | None, seconds: float) -> None:
    fd.dimension(fd.Network.random((6, 12, 12, 1)))  # warm up
    header = ["architecture", "at the bound", "exactfd, s", "recipe, s", "ratio, geometric mean", "least"]
    print_table(header, against_the_recipe(range(seed, seed + count)))
    print_table(["architecture", "exactfd dim", "wall, s", "peak MB"], against_width(seed))
    header = ["network", "exactfd dim", "wall, s", "peak MB", "certificate, MB", "check, s", "ratio"]
    print_table(header, with_certificates(seed))
    if networks:
        print_table(
            ["network", "lower bound by walls", "architecture bound", "s"], trained(networks, seconds)
        )


if __name__ == "__main__":
    main()
