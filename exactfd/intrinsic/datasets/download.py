"""Fetching a data set from its publisher. Nothing is kept unless its checksum is right."""

import hashlib
import http.client
import tarfile
import tempfile
import urllib.request
from pathlib import Path
from typing import NamedTuple

from exactfd.core.budget import Budget
from exactfd.core.files import replacing
from exactfd.errors import InputError

_PATIENCE = 60  # seconds of silence from the server
_CHUNK = 1 << 20


class Source(NamedTuple):
    """A published file. An archive is unpacked into the subfolder `unpacks_to`."""

    url: str
    size: int
    sha256: str
    unpacks_to: str = ""

    @property
    def name(self) -> str:
        return self.url.rpartition("/")[2]


_MNIST = "https://storage.googleapis.com/cvdf-datasets/mnist/"  # hosted with its authors' permission
SOURCES = {
    "mnist": (
        Source(
            _MNIST + "train-images-idx3-ubyte.gz",
            9_912_422,
            "440fcabf73cc546fa21475e81ea370265605f56be210a4024d2ca8f203523609",
        ),
        Source(
            _MNIST + "train-labels-idx1-ubyte.gz",
            28_881,
            "3552534a0a558bbed6aed32b30c495cca23d567ec52cac8be1a0730e8010255c",
        ),
        Source(
            _MNIST + "t10k-images-idx3-ubyte.gz",
            1_648_877,
            "8d422c7b0a1c1c79245a5bcf07fe86e33eeafee792b84584aec276f5a2dbc4e6",
        ),
        Source(
            _MNIST + "t10k-labels-idx1-ubyte.gz",
            4_542,
            "f7ae60f92e00ec6debd23a6088c31dbd2371eca3ffa0defaefb259924204aec6",
        ),
    ),
    "cifar-10": (
        Source(
            "https://www.cs.toronto.edu/~kriz/cifar-10-binary.tar.gz",
            170_052_171,
            "c4a38c50a1bc5f3a1c5537f2155ab9d68f9f25eb1ed8d9ddda3db29a59bca1dd",
            "cifar-10",
        ),
    ),
    "hasy": (
        Source(
            "https://zenodo.org/records/259444/files/HASYv2.tar.bz2",
            34_597_561,
            "7c3ffe709e8c2b83f6ab7d8afc79f7b5f46421657981b1752d22a0ed0052aa2d",
            "HASYv2",
        ),
    ),
}


def fetch(source: Source, folder: Path, budget: Budget) -> None:
    """Put the file in `folder`, unless it is there, and unpack it if it is an archive."""
    target = folder / source.name
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if target.exists():
            _check(target, source, f"{target} is not the published file; remove it")
        else:
            with replacing(target) as scratch:
                _receive(source, scratch, budget)
                _check(scratch, source, f"{source.url} sent other content than was published")
        if source.unpacks_to:
            budget.report(f"unpacking {source.name}")
            with (
                tempfile.TemporaryDirectory(dir=folder, prefix=".") as waiting,
                tarfile.open(target) as archive,
            ):
                archive.extractall(Path(waiting, "content"), filter="data")
                Path(waiting, "content").rename(folder / source.unpacks_to)
    except OSError as error:
        raise InputError(f"cannot write {folder / source.unpacks_to}: {error.strerror or error}") from error


def _receive(source: Source, path: Path, budget: Budget) -> None:
    try:
        with urllib.request.urlopen(source.url, timeout=_PATIENCE) as response, path.open("wb") as stream:
            while stream.tell() <= source.size and (chunk := response.read(_CHUNK)):
                stream.write(chunk)
                budget.report(f"downloading {source.name}", min(1, stream.tell() / source.size))
    except (OSError, http.client.HTTPException) as error:
        raise InputError(f"cannot download {source.url}: {error}") from error


def _check(path: Path, source: Source, complaint: str) -> None:
    with path.open("rb") as stream:
        digest = hashlib.file_digest(stream, "sha256").hexdigest()
    if digest != source.sha256:
        raise InputError(f"{complaint} (its SHA-256 checksum is {digest}, not {source.sha256})")
