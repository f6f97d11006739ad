"""Local intrinsic dimension against scikit-dimension, faiss and DADApy: one thread each, k = 100.

DADApy pins an older numpy, so it is in no extra. For --scales, install it with `pip install --no-deps`.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np

import exactfd as fd
from benchmarks.timing import cpu_seconds, print_table, run_python
from exactfd.formats import read_data
from exactfd.intrinsic import estimate, scales

K = 100
FAISS_QUERIES = 20_000  # a flat search costs the same for each query, so a part is timed and scaled

MEMORY = """
import resource, sys
import numpy as np
import exactfd as fd
data = np.random.default_rng({seed}).random(({rows}, 784))
before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
fd.lid(data)
after = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
print((after - before) / (2**20 if sys.platform == "darwin" else 2**10))
"""


def against_skdim(name, data, method):
    import skdim

    peer = getattr(skdim.id, method.upper())()
    fd.lid(data[:300], K, method)
    ours, values = cpu_seconds(lambda: fd.lid(data, K, method))
    with np.errstate(all="ignore"):
        theirs, fitted = cpu_seconds(lambda: peer.fit(data, n_neighbors=K))
    gap = np.abs(values - fitted.dimension_pw_).max()
    return name, method, ours, "scikit-dimension", theirs, theirs / ours, f"{gap:.0e}"


def against_faiss(name, data):
    import faiss

    faiss.omp_set_num_threads(1)
    single = data.astype(np.float32)
    index = faiss.IndexFlatL2(data.shape[1])
    index.add(single)
    fd.lid(data[:20_000], K, sample=10)
    ours, _ = cpu_seconds(lambda: fd.lid(data, K))
    theirs = cpu_seconds(lambda: index.search(single[:FAISS_QUERIES], K + 1))[0] * len(data) / FAISS_QUERIES
    return name, "mle", ours, "faiss, the search alone", theirs, theirs / ours, ""


def against_dadapy(name, data):
    from dadapy.id_estimation import IdEstimation

    scales(data[:300])
    scales(data, sample=10)
    ours, found = cpu_seconds(lambda: scales(data, 64))
    theirs, (dimensions, _, _) = cpu_seconds(lambda: IdEstimation(data, n_jobs=1).return_id_scaling_gride(64))
    gap = np.abs([scale.dimension for scale in found] - dimensions).max()
    return name, "scales", ours, "DADApy", theirs, theirs / ours, f"{gap:.0e}"


def coverages(rng, trials, count=1000):
    """For each estimator and kind of data, how often the interval holds the mean estimate of all trials."""

    def torus():
        angles = rng.uniform(0, 2 * np.pi, (count, 2))
        return np.hstack([np.cos(angles), np.sin(angles)])

    def mixture():
        data = rng.normal(size=(count, 6))
        data[rng.random(count) < 0.5, 2:] = 20
        return data

    kinds = torus, lambda: rng.random((count, 5)), lambda: rng.normal(size=(count, 20)), mixture
    estimators = {
        "mle, k = 20": lambda data: estimate(data, 20),
        "mle, k = 100": lambda data: estimate(data, 100),
        "mle, k = 20, 50 sampled": lambda data: estimate(data, 20, sample=50),
        "mom, k = 20": lambda data: estimate(data, 20, "mom"),
        "alid, k = 20": lambda data: estimate(data, 20, "alid"),
        "tle, k = 20": lambda data: estimate(data, 20, "tle"),
        "twonn": lambda data: estimate(data, method="twonn"),
        "scales, k = 2": lambda data: scales(data, 2)[-1],
        "scales, k = 32": lambda data: scales(data, 32)[-1],
    }
    for name, estimator in estimators.items():
        shares = []
        for draw in kinds:
            found = [estimator(draw()) for _ in range(trials)]
            mean = np.mean([each.dimension for each in found])
            shares.append(f"{np.mean([each.interval[0] < mean < each.interval[1] for each in found]):.1%}")
        yield name, *shares


def comparisons(rng, wide, name):
    yield against_skdim(name, wide, "mle")
    yield against_faiss("normal, 100,000 x 10", rng.normal(size=(100_000, 10)))
    yield against_skdim(name, wide, "tle")
    yield against_skdim("normal, 10,000 x 10", rng.normal(size=(10_000, 10)), "tle")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument(
        "--data", help="a file such as MNIST's test images, for the 10,000 x 784 normal points"
    )
    parser.add_argument("--memory", action="store_true", help="measure only the peak at 60,000 x 784")
    parser.add_argument("--scales", action="store_true", help="compare only the scales, with DADApy")
    parser.add_argument("--coverage", type=int, metavar="TRIALS", help="measure only the intervals' coverage")
    arguments = parser.parse_args()
    if arguments.memory:
        seconds, _, beyond = run_python("-c", MEMORY.format(seed=arguments.seed, rows=60_000))
        header = "data", "wall seconds", "MB beyond the data, numba's import included"
        print_table(header, [("uniform, 60,000 x 784", seconds, float(beyond))])
        return
    rng = np.random.default_rng(arguments.seed)
    if arguments.coverage:
        header = "estimator", "2-torus", "5-cube", "normal in 20", "mixture of 2 and 6"
        print_table(header, coverages(rng, arguments.coverage))
        return
    wide = read_data(arguments.data).rows.astype(float) if arguments.data else rng.normal(size=(10_000, 784))
    name = Path(arguments.data).name if arguments.data else "normal, 10,000 x 784"
    header = "data", "method", "exactfd (s)", "peer", "peer (s)", "ratio", "largest difference"
    if arguments.scales:
        sets = {name: wide, "normal, 20,000 x 10": rng.normal(size=(20_000, 10))}
        sets["normal, 5,000 x 50"] = rng.normal(size=(5_000, 50))
        print_table(header, (against_dadapy(*each) for each in sets.items()))
        return
    print_table(header, comparisons(rng, wide, name))
    with tempfile.TemporaryDirectory() as folder:
        np.save(path := Path(folder, "data.npy"), wide)
        seconds, peak, _ = run_python("-m", "exactfd", "lid", path)
    print_table(("command", "wall seconds", "peak MB"), [(f"exactfd lid, {name}", seconds, peak)])


if __name__ == "__main__":
    main()
