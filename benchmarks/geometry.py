"""Boundaries, faces, one region, and small boxes: python -m benchmarks.geometry [--networks FOLDER]

All times are CPU seconds on one thread, from the network to the answer.
"""

import argparse
from functools import partial
from pathlib import Path

import numpy as np

import exactfd as fd
from benchmarks.timing import cpu_seconds, print_table
from exactfd.formats import read_points

DEEP = (3, *[32] * 8, 1)


def through_the_origin(net):
    """Most deep random networks have no zero. This one has, where its regions are densest."""
    *body, last = net.layers
    return fd.Network([*body, (last.weights, last.biases - float(net([0] * net.inputs)[0]))])


def boundary_row(name, net):
    seconds, found = cpu_seconds(partial(fd.boundary, net, budget=None))
    listing, regions = cpu_seconds(partial(fd.regions, net, jobs=1, budget=None))
    return name, sum(found.f_vector), found.betti, seconds, len(regions), listing


def boundary_rows(seed, folder):
    for own_seed in range(seed, seed + 3):
        yield boundary_row(
            f"3, 8 x 32, 1; seed {own_seed}", through_the_origin(fd.Network.random(DEEP, own_seed))
        )
    if folder is not None:
        yield boundary_row(
            "relucent_ckpt5490.pt", fd.load(folder / "relucent_ckpt5490.pt", activation="relu")
        )
        yield boundary_row("hcas_pra0_tau00.nnet", fd.load(folder / "hcas_pra0_tau00.nnet"))


def face_row(architecture, seed):
    net = fd.Network.random(architecture, seed)
    seconds, f_vector = cpu_seconds(lambda: fd.regions(net, jobs=1, budget=None).f_vector)
    graph, _ = cpu_seconds(lambda: fd.regions(net, jobs=1, budget=None).graph())
    return architecture, f_vector[-1], sum(f_vector), seconds, graph


def point_row(name, net, point):
    distance, _ = cpu_seconds(lambda: fd.region_at(net, point).distance_squared)
    seconds, facets = cpu_seconds(lambda: fd.region_at(net, point, budget=120).inequalities)
    return name, net.gates, distance, len(facets), seconds


def point_rows(seed, folder):
    point = np.random.default_rng(seed).random(784)
    for architecture in [(784, 64, 64, 10), (784, 256, 256, 10)]:
        yield point_row(architecture, fd.Network.random(architecture, seed), point)
    if folder is not None:
        image = read_points(folder / "mnist_30x3_points.npy.gz")[0]
        for name in ("mnist_30x3.onnx", "mnist_256x2.onnx"):
            yield point_row(name, fd.load(folder / name), image)


def box_row(architecture, seed):
    """The first of a series of growing boxes that holds over a hundred regions."""
    net = fd.Network.random(architecture, seed)
    centre = np.random.default_rng(seed).random(net.inputs).round(3)
    radius = 1e-5
    found = []
    while len(found) <= 100:
        radius *= 1.1
        box = np.column_stack([centre - radius, centre + radius]).round(8)
        seconds, found = cpu_seconds(partial(fd.regions, net, box), repeats=1)
    return architecture, radius, len(found), 1000 * seconds / len(found)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--networks", type=Path, help="a folder of the public networks")
    arguments = parser.parse_args()
    seed = arguments.seed
    fd.boundary(fd.Network.random((2, 3, 2)))
    print_table(
        ["Boundary of", "Faces", "Betti numbers", "Seconds", "Regions", "Seconds to list them"],
        boundary_rows(seed, arguments.networks),
    )
    print_table(
        ["Architecture", "Regions", "Faces", "f-vector, s", "Graph, s"],
        (
            face_row(architecture, seed)
            for architecture in [(2, 64, 64, 64, 1), (3, 32, 32, 1), (4, 16, 16, 1)]
        ),
    )
    print_table(
        ["One region of", "Gates", "Distance, s", "Facets", "Facets, s"], point_rows(seed, arguments.networks)
    )
    print_table(
        ["A small box for", "Half side", "Regions", "Milliseconds a region"],
        (box_row(architecture, seed) for architecture in [(64, 64, 64, 10), (784, 256, 256, 10)]),
    )


if __name__ == "__main__":
    main()
