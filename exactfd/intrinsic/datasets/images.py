"""MNIST, CIFAR-10 and HASYv2 from a folder in their publishers' formats, and scikit-learn's digits."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from exactfd.core.budget import Budget, Progress
from exactfd.core.files import PathLike
from exactfd.errors import InputError, require
from exactfd.formats import read_table
from exactfd.formats.data.arrays import read_cifar, read_idx
from exactfd.formats.data.labels import as_labels
from exactfd.formats.guards import parsing

TITLES = {"mnist": "MNIST", "cifar-10": "CIFAR-10", "hasy": "HASYv2", "digits": "scikit-learn's digits"}
HELD_OUT = 10_000  # the report validates on this many images of each set
# As patterns, since some unpackers write the second dash of MNIST's names as a dot.
_FILES = {
    "mnist": [
        f"{part}-{kind}-ubyte" for part in ("train", "t10k") for kind in ("images?idx3", "labels?idx1")
    ],
    "cifar-10": [*(f"data_batch_{number}.bin" for number in range(1, 6)), "test_batch.bin"],
    "hasy": ["hasy-data-labels.csv"],
}
_DEPTH = 3  # of the subfolders searched; torchvision keeps MNIST in MNIST/raw
_HASY_SIZE = (32, 32)


@dataclass(frozen=True, eq=False)
class Images:
    """Bytes, as (image, colour, row, column). `labels` are those of the `validation` images."""

    train: np.ndarray
    validation: np.ndarray
    labels: np.ndarray


def load_images(
    name: str, folder: PathLike | None = None, *, download: bool = False, limit: int | None = None
) -> Images:
    """The set "mnist", "cifar-10" or "hasy" from `folder`, or "digits", with at most `limit` images a part.

    MNIST and CIFAR-10 validate on their test images; HASYv2 on a fixed random choice.

    >>> _ = __import__("pytest").importorskip("sklearn")
    >>> load_images("digits", limit=100).train.shape
    (100, 1, 8, 8)
    """
    if name not in TITLES:
        raise InputError(f"the data set is {name!r:.40}: expected one of {', '.join(TITLES)}")
    if name == "digits":
        digits = require("sklearn.datasets", "sklearn", "the built-in data set").load_digits()
        images = np.round(digits.images[:, None] * (255 / 16)).astype(np.uint8)
        train, held = _split(len(images), len(images) // 3, limit)
        return Images(images[train], images[held], digits.target[held])
    if folder is None:
        raise InputError(f"{TITLES[name]} needs a folder: give --data FOLDER")
    files = locate(name, Path(folder), download)
    if files is None:
        raise InputError(missing([name], Path(folder)))
    return {"mnist": _mnist, "cifar-10": _cifar, "hasy": _hasy}[name](files, limit)


def locate(
    name: str, folder: Path, download: bool = False, progress: Progress | None = None
) -> list[Path] | None:
    """The set's files in `folder` or a little below it, fetched if need be and allowed; else None."""
    files = [_find(folder, pattern) for pattern in _FILES[name]]
    if None in files and download:
        from exactfd.intrinsic.datasets.download import SOURCES, fetch

        for source in SOURCES[name]:
            fetch(source, folder, Budget(None, progress))
        return locate(name, folder)
    return None if None in files else [path for path in files if path]


def missing(names: list[str], folder: Path) -> str:
    lacking = (next(pattern for pattern in _FILES[name] if not _find(folder, pattern)) for name in names)
    sets = " or ".join(
        f"{TITLES[name]} (no {file.replace('?', '-')})" for name, file in zip(names, lacking, strict=True)
    )
    return f"{folder} does not hold {sets}: unpack the publisher's files there, or add --download"


def _find(folder: Path, pattern: str) -> Path | None:
    patterns = ("*/" * depth + pattern + suffix for depth in range(_DEPTH) for suffix in ("", ".gz"))
    paths = (path for full in patterns for path in sorted(folder.glob(full)) if path.is_file())
    # Fashion-MNIST and its like use MNIST's file names, and torchvision keeps them side by side.
    return next((path for path in paths if not _is_lookalike(path.relative_to(folder))), None)


def _is_lookalike(path: Path) -> bool:
    folders = [part.lower() for part in path.parts[:-1]]
    return any("fashion" in part or part.startswith(".") or "mnist" in part[1:6] for part in folders)


def _split(count: int, held: int, limit: int | None) -> tuple[np.ndarray, np.ndarray]:
    order = np.random.default_rng(0).permutation(count)
    return order[held:][:limit], order[:held][:limit]


def _mnist(files: list[Path], limit: int | None) -> Images:
    train_path, _, validation_path, labels_path = files
    train = read_idx(train_path)
    validation = read_idx(validation_path)
    labels = read_idx(labels_path)
    for path, images in ((train_path, train), (validation_path, validation)):
        if images.dtype != np.uint8 or images.shape[1:] != (28, 28):
            raise InputError(
                f"{path}: holds {images.dtype} of shape {images.shape}, not images of 28 x 28 bytes"
            )
    return Images(train[:limit, None], validation[:limit, None], as_labels(labels, len(validation))[:limit])


def _cifar(files: list[Path], limit: int | None) -> Images:
    batches: list[np.ndarray] = []
    for path in files[:-1]:
        if limit is None or sum(map(len, batches)) < limit:
            batches.append(read_cifar(path)[0])
    validation, labels = read_cifar(files[-1])
    return Images(np.concatenate(batches)[:limit], validation[:limit], labels[:limit])


def _hasy(files: list[Path], limit: int | None) -> Images:
    table = read_table(files[0])
    folder = files[0].parent
    names = table.column("path")
    symbols = as_labels(table.floats(["symbol_id"]), len(table))
    train, held = _split(len(names), min(HELD_OUT, len(names) // 2), limit)
    train_images = np.array([_picture(folder / names[i]) for i in train])
    held_images = np.array([_picture(folder / names[i]) for i in held])
    return Images(train_images, held_images, symbols[held])


def _picture(path: Path) -> np.ndarray:
    from PIL import Image

    with parsing(f"cannot read {path}"), Image.open(path, formats=["PNG"]) as picture:
        if picture.size != _HASY_SIZE:
            raise InputError(
                f"{path}: is {picture.width} x {picture.height}, but HASYv2's images are 32 x 32"
            )
        return np.asarray(picture.convert("L"))[None]
