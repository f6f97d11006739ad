"""Region enumeration against regioncam and affinitree: python -m benchmarks.regions

Each side is timed from the weights to all the regions in [-1, 1]^n, in CPU seconds on one thread. For
exactfd that includes the array of all patterns. regioncam needs about 7 GB on the widest network.
"""

import argparse
import os
import time
from contextlib import contextmanager
from functools import partial

import numpy as np

import exactfd as fd
from benchmarks.timing import cpu_seconds, print_table, run_python

CUBE = (-1, 1)


@contextmanager
def silenced():
    """affinitree writes its progress straight to the standard output's descriptor."""
    saved = os.dup(1)
    try:
        with open(os.devnull, "w") as sink:
            os.dup2(sink.fileno(), 1)
            yield
    finally:
        os.dup2(saved, 1)
        os.close(saved)


def regioncam_count(layers):
    import regioncam

    cam = regioncam.Regioncam(size=1)
    for weights, biases in layers[:-1]:
        cam.linear(np.ascontiguousarray(weights.T, np.float32), biases.astype(np.float32))
        cam.relu()
    return cam.num_faces


def affinitree_count(layers):
    from affinitree import AffFunc, AffTree, Architecture, Polytope, builder

    inputs = layers[0][0].shape[1]
    architecture = Architecture(inputs)
    for weights, biases in layers[:-1]:
        architecture.linear(AffFunc.from_mats(weights.copy(), biases.copy()))
        architecture.relu()
    cube = AffTree.from_poly(Polytope.hyperrectangle(inputs, [CUBE] * inputs), AffFunc.identity(inputs), None)
    with silenced():
        return builder.from_layers(architecture, cube).num_terminals()


# An architecture, its peer, and the ratio aimed at.
RACES = [
    ((2, 32, 32, 32, 1), regioncam_count, 2),
    ((2, 64, 64, 64, 64, 1), regioncam_count, 2),
    ((2, 256, 256, 256, 1), regioncam_count, 2),
    ((3, 16, 16, 16, 1), affinitree_count, 100),
    ((4, 12, 12, 1), affinitree_count, 50),
    ((5, 10, 10, 10, 1), affinitree_count, 50),
]
DEGENERACIES = {
    "none": lambda w, b, rng: (w, b),
    "zero biases": lambda w, b, rng: (w, 0 * b),
    "pruned": lambda w, b, rng: (w * (rng.random(w.shape) < 0.4), b * (rng.random(b.shape) < 0.6)),
    "integers": lambda w, b, rng: (np.round(6 * w), np.round(20 * b)),
    "ternary": lambda w, b, rng: (np.sign(np.round(4 * w)), np.round(10 * b)),
    "scaled by 2^30": lambda w, b, rng: (w * 2.0**30, b * 2.0**30),
}


def arrays(architecture, seed):
    return [(layer.weights, layer.biases) for layer in fd.Network.random(architecture, seed).layers]


def count(layers, box):
    return len(fd.regions(fd.Network(layers), box, jobs=1, budget=None).patterns)


def race(architecture, peer, target, seed):
    layers = arrays(architecture, seed)
    ours, found = cpu_seconds(partial(count, layers, CUBE))
    whole, everywhere = cpu_seconds(partial(count, layers, None))
    theirs, claimed = cpu_seconds(partial(peer, layers))
    name = peer.__name__.removesuffix("_count")
    per_region = whole / everywhere / (ours / found)
    return architecture, found, ours, name, claimed, theirs, theirs / ours, target, per_region


def degenerate(name, seed):
    rng = np.random.default_rng(seed)
    layers = [DEGENERACIES[name](w, b, rng) for w, b in arrays((3, 16, 16, 16, 1), seed)]
    seconds, found = cpu_seconds(partial(count, layers, None))
    return name, found, seconds, 1e6 * seconds / found


def in_use(seed):
    """Wall time, which is what threads and start-up change."""
    net = fd.Network.random((2, 256, 256, 256, 1), seed)
    for jobs in (1, 2):
        start = time.perf_counter()
        fd.regions(net, CUBE, jobs=jobs)
        yield f"fd.regions, 2,256,256,256,1, jobs={jobs}", time.perf_counter() - start, ""
    held = f"import exactfd as fd; fd.regions(fd.Network.random({net.architecture}, {seed}), {CUBE}).patterns"
    yield "the same in a new process, with .patterns", *run_python("-c", held)[:2]
    for name in ("2,16,16,1", "2,256,256,256,1"):
        command = "regions", name, "--box=-1:1", f"--seed={seed}"
        yield f"exactfd regions {name}", *run_python("-m", "exactfd", *command)[:2]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--small", action="store_true", help="leave out the widest network")
    arguments = parser.parse_args()
    for peer in (partial(count, box=None), regioncam_count, affinitree_count):
        peer(arrays((2, 3, 1), 0))
    races = [entry for entry in RACES if not (arguments.small and 256 in entry[0])]
    print_table(
        [
            "Architecture",
            "Regions",
            "Seconds",
            "Peer",
            "Its regions",
            "Its seconds",
            "Ratio",
            "Target",
            "R^n / box, a region",
        ],
        (race(*entry, arguments.seed) for entry in races),
    )
    print_table(
        ["Degeneracy of 3,16,16,16,1 on R^3", "Regions", "Seconds", "Microseconds a region"],
        (degenerate(name, arguments.seed) for name in DEGENERACIES),
    )
    if not arguments.small:
        print_table(["In use", "Wall seconds", "Peak MB"], in_use(arguments.seed))


if __name__ == "__main__":
    main()
