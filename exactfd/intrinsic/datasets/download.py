"""Fetching a data set from its publisher, by pooch. Nothing is kept unless its checksum is right."""

import tarfile
import tempfile
from pathlib import Path
from typing import NamedTuple

import pooch

from exactfd.core.budget import Budget
from exactfd.errors import InputError

_PATIENCE = 60  # seconds of silence from the server
_CHUNK = 1 << 20


class PublishedFile(NamedTuple):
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
        PublishedFile(
            _MNIST + "train-images-idx3-ubyte.gz",
            9_912_422,
            "440fcabf73cc546fa21475e81ea370265605f56be210a4024d2ca8f203523609",
        ),
        PublishedFile(
            _MNIST + "train-labels-idx1-ubyte.gz",
            28_881,
            "3552534a0a558bbed6aed32b30c495cca23d567ec52cac8be1a0730e8010255c",
        ),
        PublishedFile(
            _MNIST + "t10k-images-idx3-ubyte.gz",
            1_648_877,
            "8d422c7b0a1c1c79245a5bcf07fe86e33eeafee792b84584aec276f5a2dbc4e6",
        ),
        PublishedFile(
            _MNIST + "t10k-labels-idx1-ubyte.gz",
            4_542,
            "f7ae60f92e00ec6debd23a6088c31dbd2371eca3ffa0defaefb259924204aec6",
        ),
    ),
    "cifar-10": (
        PublishedFile(
            "https://www.cs.toronto.edu/~kriz/cifar-10-binary.tar.gz",
            170_052_171,
            "c4a38c50a1bc5f3a1c5537f2155ab9d68f9f25eb1ed8d9ddda3db29a59bca1dd",
            "cifar-10",
        ),
    ),
    "hasy": (
        PublishedFile(
            "https://zenodo.org/records/259444/files/HASYv2.tar.bz2",
            34_597_561,
            "7c3ffe709e8c2b83f6ab7d8afc79f7b5f46421657981b1752d22a0ed0052aa2d",
            "HASYv2",
        ),
    ),
}


class _DownloadBar:
    """The progress bar that pooch updates. It also stops a server that sends more than was published."""

    def __init__(self, source: PublishedFile, budget: Budget) -> None:
        self.source = source
        self.budget = budget
        self.received = 0

    def update(self, size: int) -> None:
        self.received += size
        if self.received > self.source.size + _CHUNK:
            raise ValueError("too long")
        self.budget.report(f"downloading {self.source.name}", min(1, self.received / self.source.size))

    def reset(self) -> None:
        self.received = 0

    def close(self) -> None:
        """The caller's bar goes on."""


def fetch(source: PublishedFile, folder: Path, budget: Budget) -> None:
    """Put the file in `folder`, unless it is there, and unpack it if it is an archive."""
    target = folder / source.name
    if not target.exists():
        _download(source, folder, budget)
    elif pooch.file_hash(str(target)) != source.sha256:  # pooch would write over it
        raise InputError(f"{target} is not the published file, by its checksum; remove it")
    if source.unpacks_to:
        budget.report(f"unpacking {source.name}")
        _unpack(target, folder / source.unpacks_to)


def _download(source: PublishedFile, folder: Path, budget: Budget) -> None:
    bar = _DownloadBar(source, budget)
    downloader = pooch.HTTPDownloader(progressbar=bar, chunk_size=_CHUNK, timeout=_PATIENCE)
    try:
        pooch.retrieve(source.url, source.sha256, source.name, folder, downloader=downloader)
    except OSError as error:
        raise InputError(f"cannot download {source.url}: {error}") from error
    except ValueError as error:
        raise InputError(f"{source.url} sent other content than was published, by its checksum") from error


def _unpack(archive_path: Path, target: Path) -> None:
    """Whole or not at all, so that half a data set is never taken for one."""
    try:
        with (
            tempfile.TemporaryDirectory(dir=target.parent, prefix=".") as waiting,
            tarfile.open(archive_path) as archive,
        ):
            content = Path(waiting, "content")
            archive.extractall(content, filter="data")
            content.rename(target)
    except OSError as error:
        raise InputError(f"cannot write {target}: {error.strerror or error}") from error
