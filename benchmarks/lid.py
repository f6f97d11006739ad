"""Local intrinsic dimension against scikit-dimension and faiss: one thread each, k = 100."""

import argparse
import tempfile
from pathlib import Path

import faiss
import numpy as np
import skdim

import exactfd as fd
from benchmarks.timing import cpu_seconds, print_table, run_python
from exactfd.formats import read_data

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
    peer = getattr(skdim.id, method.upper())()
    fd.lid(data[:300], K, method)
    ours, values = cpu_seconds(lambda: fd.lid(data, K, method))
    with np.errstate(all="ignore"):
        theirs, fitted = cpu_seconds(lambda: peer.fit(data, n_neighbors=K))
    gap = np.abs(values - fitted.dimension_pw_).max()
    return name, method, ours, "scikit-dimension", theirs, theirs / ours, f"{gap:.0e}"


def against_faiss(name, data):
    single = data.astype(np.float32)
    index = faiss.IndexFlatL2(data.shape[1])
    index.add(single)
    fd.lid(data[:20_000], K, sample=10)
    ours, _ = cpu_seconds(lambda: fd.lid(data, K))
    theirs = cpu_seconds(lambda: index.search(single[:FAISS_QUERIES], K + 1))[0] * len(data) / FAISS_QUERIES
    return name, "mle", ours, "faiss, the search alone", theirs, theirs / ours, ""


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
    arguments = parser.parse_args()
    if arguments.memory:
        seconds, _, beyond = run_python("-c", MEMORY.format(seed=arguments.seed, rows=60_000))
        header = "data", "wall seconds", "MB beyond the data, numba's import included"
        print_table(header, [("uniform, 60,000 x 784", seconds, float(beyond))])
        return
    rng = np.random.default_rng(arguments.seed)
    faiss.omp_set_num_threads(1)
    wide = read_data(arguments.data).rows.astype(float) if arguments.data else rng.normal(size=(10_000, 784))
    name = Path(arguments.data).name if arguments.data else "normal, 10,000 x 784"
    header = "data", "method", "exactfd (s)", "peer", "peer (s)", "ratio", "largest difference"
    print_table(header, comparisons(rng, wide, name))
    with tempfile.TemporaryDirectory() as folder:
        np.save(path := Path(folder, "data.npy"), wide)
        seconds, peak, _ = run_python("-m", "exactfd", "lid", path)
    print_table(("command", "wall seconds", "peak MB"), [(f"exactfd lid, {name}", seconds, peak)])


if __name__ == "__main__":
    main()
