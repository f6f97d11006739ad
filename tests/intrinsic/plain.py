"""The estimators written out from their definitions, and files in the publishers' formats."""

import gzip
import math
import struct

import numpy as np
from scipy.spatial.distance import cdist


def neighbours(data, query, k):
    """Distances and rows of the k nearest points that differ from the query; the earlier row wins a tie."""
    distances = cdist([query], data)[0]
    rows = [row for row in np.argsort(distances, kind="stable") if distances[row] > 0][:k]
    return distances[rows], rows


def estimate_at(data, query, k, method):
    data, query = np.asarray(data, float), np.asarray(query, float)
    r, rows = neighbours(data, query, k)
    w = r[-1]
    total = sum(math.log(w / x) for x in r)
    if method == "mle":
        return (k - 1) / total
    if method == "mom":
        return r.mean() / (w - r.mean())
    if method == "alid":
        within = [j for j, d in enumerate(cdist([query], data)[0]) if d != w or j in rows]
        apart = cdist(data[rows], data[within])
        ratios = [
            (w - x) / d for x, row in zip(r, apart, strict=True) for d in row if 0 < d <= (w - x) * (1 + 1e-9)
        ]
        return (k + len(ratios)) / (total + sum(map(math.log, ratios)))
    spokes, logs = (data[rows] - query) / w, []
    for i, u in enumerate(spokes):
        for j, v in enumerate(spokes):
            if i != j and min(np.linalg.norm(u - v), np.linalg.norm(u + v)) > 1e-6:
                logs += [-math.log(_share_of_the_way_out(u, target)) for target in (v, -v)]
    return (2 * k + len(logs)) / (2 * total + sum(logs))


def _share_of_the_way_out(start, target):
    """How far `target` lies along the ray from `start` to the unit sphere."""
    step = target - start
    return 1 / max(np.roots([step @ step, 2 * start @ step, start @ start - 1]).real)


def write_idx(path, array):
    code = {"u1": 8, "i1": 9, "i2": 11, "i4": 12, "f4": 13, "f8": 14}[array.dtype.str[1:]]
    header = struct.pack(f">HBB{array.ndim}I", 0, code, array.ndim, *array.shape)
    content = header + array.astype(array.dtype.newbyteorder(">")).tobytes()
    path.write_bytes(gzip.compress(content) if path.suffix == ".gz" else content)
    return path


def pictures(count, shape, seed=0):
    return np.random.default_rng(seed).integers(0, 256, (count, *shape), np.uint8)


def write_mnist(folder, count=30, suffix=".gz"):
    folder.mkdir(parents=True, exist_ok=True)
    for seed, part in enumerate(("train", "t10k")):
        write_idx(folder / f"{part}-images-idx3-ubyte{suffix}", pictures(count, (28, 28), seed))
        write_idx(folder / f"{part}-labels-idx1-ubyte{suffix}", (np.arange(count) % 10).astype(np.uint8))


def write_cifar(folder, count=4):
    folder.mkdir(parents=True, exist_ok=True)
    for seed, name in enumerate([*(f"data_batch_{i}" for i in range(1, 6)), "test_batch"]):
        records = (
            bytes([i % 10]) + image.tobytes() for i, image in enumerate(pictures(count, (3, 32, 32), seed))
        )
        (folder / f"{name}.bin").write_bytes(b"".join(records))


def write_hasy(folder, count=12):
    """Image i is white, with a black pixel at place i; its symbol is 31 + i."""
    from PIL import Image

    (folder / "hasy-data").mkdir(parents=True)
    lines = ["path,symbol_id,latex,user_id"]
    for i in range(count):
        picture = Image.new("RGB", (32, 32), "white")
        picture.putpixel((i % 32, i // 32), (0, 0, 0))
        picture.save(folder / "hasy-data" / f"v2-{i:05}.png")
        lines.append(f"hasy-data/v2-{i:05}.png,{31 + i},{['A', chr(92) + '#', '|', '0', '-'][i % 5]},50")
    (folder / "hasy-data-labels.csv").write_text("\n".join(lines) + "\n")
