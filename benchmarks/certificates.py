"""The time to check a certificate, against the time to find the answer and write its certificate."""

import argparse
import tempfile
from pathlib import Path

import numpy as np

import exactfd as fd
from benchmarks.timing import cpu_seconds, print_table
from exactfd import certificates

MOST_FOR_A_DIMENSION = 3  # times the time to produce it
MOST_FOR_REGIONS = 15


def small_cnn(seed):
    """Images of 12 by 12, four filters, a maximum over 2 by 2, and two dense layers with a softmax."""
    rng = np.random.default_rng(seed)

    def drawn(*shape):
        weights = rng.normal(0, np.sqrt(2 / np.prod(shape[1:])), shape)
        return weights.astype(np.float32), rng.normal(0, 0.1, shape[0]).astype(np.float32)

    build = fd.Builder((1, 12, 12))
    x = build.max_pool(build.relu(build.convolution(build.input, *drawn(4, 1, 3, 3))), 2)
    x = build.relu(build.dense(build.reshape(x, -1), *drawn(20, 100)))
    return fd.Network(build.finish(build.dense(x, *drawn(5, 20))).with_softmax(True))


def cases(seed, files, large):
    """Each is a name, and a function that finds an answer and writes its certificate."""

    def net(*architecture):
        return fd.Network.random(architecture, seed)

    def dim(network, **options):
        return lambda path: certificates.write_dimension(path, fd.dimension(network, **options))

    def count(network):
        def produce(path):
            found = fd.regions(network, (-1, 1), jobs=1)
            certificates.write_regions(path, network, (-1, 1), len(found), found.nonsmooth)

        return produce

    def effective(network):
        return lambda path: certificates.write_dimension(path, fd.effective_dimension(network, "1e-5"))

    def relations(network):
        return lambda path: certificates.write_relations(path, fd.relations(network))

    small = [
        (1, 100_000, 1),
        (1, 256, 256, 256, 1),
        (2, 32, 32, 32, 1),
        (3, 16, 16, 16, 1),
        (784, 256, 256, 10),
    ]
    for architecture in small + [(3, 32, 32, 32, 1), (3072, 512, 512, 10)] * large:
        yield f"dim {architecture}", dim(net(*architecture), budget=600)
    for inputs, width, outputs, size in [(2, 16, 1, 10_000), (784, 64, 10, 200)]:
        points = np.random.default_rng(seed).normal(size=(size, inputs))
        network = net(inputs, width, width, outputs)
        yield f"dim {network.architecture}, {size:,} points", dim(network, points=points)
    yield "effective (1, 10000, 1)", effective(net(1, 10_000, 1))
    yield "relations (2, 16, 16, 1)", relations(net(2, 16, 16, 1))
    for architecture in [(2, 32, 32, 32, 1), (3, 16, 16, 16, 1)] + [
        (5, 10, 10, 10, 1),
        (2, 64, 64, 64, 64, 1),
    ] * large:
        yield f"regions {architecture}", count(net(*architecture))
    yield "dim of a small CNN", dim(small_cnn(seed))
    yield (
        "dim of a small CNN, 100 points",
        dim(small_cnn(seed), points=np.random.default_rng(seed).normal(size=(100, 144))),
    )
    for file in files:
        yield f"dim {file.name}", dim(fd.load(file))


def measure(name, produce, path):
    produce(path)  # compiles what it needs
    producing, _ = cpu_seconds(lambda: produce(path), repeats=5, patience=3)
    checking, report = cpu_seconds(lambda: fd.check(path), repeats=5)
    if not report:
        raise RuntimeError(report)
    most = MOST_FOR_REGIONS if name.startswith("regions") else MOST_FOR_A_DIMENSION
    met = checking <= most * producing
    return (
        name,
        path.stat().st_size / 1e6,
        producing,
        checking,
        checking / producing,
        "met" if met else "missed",
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, help="networks to time as well")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--large", action="store_true", help="add cases that take minutes")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "certificate.json"
        rows = (measure(*case, path) for case in cases(options.seed, options.files, options.large))
        print_table(["Case", "MB", "Produce, s", "Check, s", "Ratio", "Target"], rows)


if __name__ == "__main__":
    main()
