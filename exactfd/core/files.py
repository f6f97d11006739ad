"""Reading files with a cap on their size, and writing them whole or not at all."""

import gzip
import os
import uuid
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from exactfd.errors import InputError

PathLike = str | os.PathLike[str]

MAX_BYTES = 1 << 30  # after unpacking; all of CIFAR-10 is 180 MB
_CHUNK = 1 << 24


def read_bytes(path: PathLike, limit: int = MAX_BYTES) -> bytes:
    """A file's content, unpacked if its name ends in .gz."""
    chunks: list[bytes] = []
    try:
        with (gzip.open if _is_gzip(path) else open)(path, "rb") as stream:
            while chunk := stream.read(_CHUNK):
                chunks.append(chunk)
                if (len(chunks) - 1) * _CHUNK + len(chunk) > limit:
                    raise InputError(f"{path}: holds more than the limit of {limit >> 20} MB")
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from error
    return b"".join(chunks)


def read_text(path: PathLike, limit: int = MAX_BYTES) -> str:
    try:
        return read_bytes(path, limit).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: byte {error.start} is not UTF-8; save the file as UTF-8 text") from error


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path with the same suffix, which takes the place of `path` if all goes well."""
    with _scratch(path) as (scratch, target):
        yield scratch
        scratch.replace(target)


def check_writable(*paths: PathLike | None) -> None:
    """Refuse, before the long work, any path that could not be written after it."""
    for path in paths:
        if path is not None:
            with _scratch(path):
                pass


@contextmanager
def _scratch(path: PathLike) -> Iterator[tuple[Path, Path]]:
    """A new empty file, and the one beside it that `path` leads to through any links."""
    target = Path(os.path.realpath(path))
    scratch = target.parent / f".{uuid.uuid4().hex[:8]}-{Path(path).name}"
    try:
        # A rename would put a file in the place of a pipe or a device.
        if target.is_dir() or (os.path.exists(path) and not target.is_file()):
            raise InputError(f"cannot write {path}: it is {'a folder' if target.is_dir() else 'not a file'}")
        scratch.touch()
        try:
            yield scratch, target
        finally:
            scratch.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror or error}") from error


def write_text(path: PathLike, text: str) -> None:
    write_bytes(path, text.encode())


def write_bytes(path: PathLike, data: bytes) -> None:
    """Write atomically, gzipped if the name ends in .gz."""
    with replacing(path) as scratch:
        scratch.write_bytes(gzip.compress(data, 6, mtime=0) if _is_gzip(path) else data)


def _is_gzip(path: PathLike) -> bool:
    return Path(path).suffix.lower() == ".gz"
