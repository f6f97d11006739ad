"""The dimension on a batch, against the float64 estimates that papers use."""

import gzip
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import click
import numpy as np
import torch
from torch import nn

import exactfd as fd
from benchmarks.timing import cpu_seconds, print_table

Peer = Callable[[], int]
Case = tuple[str, fd.Network, np.ndarray, Peer | None]


def gram_rank(net: fd.Network, points: np.ndarray) -> int:
    """From the eigenvalues of the Gram matrix of a dense chain, which is formed layer by layer."""
    activations = [points]
    gates = []
    for layer in net.layers:
        z = activations[-1] @ layer.floats[:, :-1].T + layer.floats[:, -1]
        gates.append(z > 0 if layer.gates else np.ones(z.shape, bool))
        activations.append(z * gates[-1])
    count = len(points)
    gram = np.zeros((count, net.outputs, count, net.outputs))
    g = np.tile(np.eye(net.outputs), (count, 1, 1))
    for layer, h, on in reversed(list(zip(net.layers, activations, gates, strict=False))):
        g = g * on[:, None]
        flat = g.reshape(-1, layer.width)
        gram += (flat @ flat.T).reshape(gram.shape) * (h @ h.T + 1)[:, None, :, None]
        g = g @ layer.floats[:, :-1]
    return int(np.linalg.matrix_rank(gram.reshape(count * net.outputs, -1), hermitian=True))


def autograd_rank(model: nn.Module, points: np.ndarray) -> int:
    """From the singular values of the Jacobian that `torch.func` gives."""
    parameters = {name: tensor.detach() for name, tensor in model.named_parameters()}

    def outputs(parameters: dict[str, torch.Tensor], point: torch.Tensor) -> torch.Tensor:
        return torch.func.functional_call(model, parameters, point[None])[0]

    jacobian = torch.func.vmap(torch.func.jacrev(outputs), in_dims=(None, 0))
    blocks = jacobian(parameters, torch.from_numpy(points))
    matrix = torch.cat([block.flatten(0, 1).flatten(1) for block in blocks.values()], dim=1)
    return int(torch.linalg.matrix_rank(matrix))


def small_cnn(seed: int, side: int, hidden: int) -> nn.Module:
    """Two convolutions with max pooling, a dense layer of `hidden` neurons, if any, and ten outputs."""
    torch.manual_seed(seed)
    layers = [nn.Conv2d(1, 4, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)]
    layers += [nn.Conv2d(4, 8, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2), nn.Flatten()]
    features = 8 * (side // 4) ** 2
    if hidden:
        layers += [nn.Linear(features, hidden), nn.ReLU()]
    return nn.Sequential(*layers, nn.Linear(hidden or features, 10)).double()


def cnn_cases(seed: int) -> Iterator[Case]:
    rng = np.random.default_rng(seed)
    for side, hidden, count in (28, 32, 200), (16, 32, 300), (16, 0, 300), (8, 16, 500):
        model = small_cnn(seed, side, hidden)
        points = rng.normal(size=(count, 1, side, side))
        net = fd.load(model, input_shape=(1, side, side))
        name = f"CNN on {side} x {side}, {net.parameters:,} parameters"
        yield name, net, points.reshape(count, -1), partial(autograd_rank, model, points)


def dense_cases(seed: int) -> Iterator[Case]:
    rng = np.random.default_rng(seed)
    for architecture, count in ((784, 64, 64, 10), 1000), ((2, 32, 32, 32, 1), 10_000):
        net = fd.Network.random(architecture, seed)
        points = rng.normal(size=(count, net.inputs))
        yield ",".join(map(str, architecture)), net, points, partial(gram_rank, net, points)


def mnist_cases(folder: Path) -> Iterator[Case]:
    net = fd.load(folder / "mnist_30x3.onnx")
    with gzip.open(folder / "mnist_30x3_points.npy.gz") as file:
        points = np.load(file).astype(float)
    yield "mnist_30x3", net, points[:600], partial(gram_rank, net, points[:600])
    yield "mnist_30x3", net, points, None  # its Gram matrix alone takes 3.2 GB


def measure(case: Case, budget: float, peers: bool) -> list[object]:
    name, net, points, peer = case
    ours, result = cpu_seconds(partial(fd.dimension, net, points=points, budget=budget), 3)
    row: list[object] = [name, f"{len(points):,}", f"{result.lower:,} {result.status}", ours]
    if peer is None or not peers:
        return [*row, "", "", ""]
    theirs, rank = cpu_seconds(peer, 3)
    return [*row, f"{rank:,}", theirs, theirs / ours]


@click.command()
@click.argument("groups", nargs=-1, type=click.Choice(["cnn", "dense"]))
@click.option("--seed", default=1000)
@click.option(
    "--mnist", type=click.Path(exists=True, path_type=Path), help="The folder with mnist_30x3.onnx."
)
@click.option("--budget", default=60.0, help="Seconds for each case.")
@click.option("--peers/--no-peers", default=True, help="Time the float estimates, which take minutes.")
def main(groups: tuple[str, ...], seed: int, mnist: Path | None, budget: float, peers: bool) -> None:
    torch.set_num_threads(1)
    cases = [*mnist_cases(mnist)] if mnist else []
    for group in groups or (() if mnist else ("cnn", "dense")):
        cases += {"cnn": cnn_cases, "dense": dense_cases}[group](seed)
    warm = fd.Network.random((100, 20, 10), seed)
    fd.dimension(warm, points=np.random.default_rng(seed).normal(size=(300, 100)))
    header = ["network", "points", "exactfd", "s", "float64", "s", "ratio"]
    print_table(header, (measure(case, budget, peers) for case in cases))


if __name__ == "__main__":
    main()
