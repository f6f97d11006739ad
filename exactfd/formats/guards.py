"""What every reader shares: limits on size, and errors that name their place."""

import io
import math
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from exactfd.core.files import MAX_BYTES, PathLike
from exactfd.core.limits import MAX_PARAMETERS
from exactfd.errors import ExactfdError, InputError

MAX_TEXT_BYTES = 1 << 28  # of a network in text; two million float64 parameters take 80 MB
_LISTED = 8  # names in one message


@contextmanager
def naming(path: PathLike) -> Iterator[None]:
    """Put the file's name in front of any complaint about it."""
    try:
        yield
    except InputError as error:
        if str(error).startswith((f"{path}: ", "cannot read ")):
            raise
        raise InputError(f"{path}: {' '.join(str(error).splitlines())}") from error


@contextmanager
def parsing(complaint: str) -> Iterator[None]:
    """Other libraries fail on damaged input with exceptions of any type. Make each one line."""
    try:
        yield
    except ExactfdError:
        raise
    except Exception as error:
        detail = " ".join(str(error).split())[:160]
        raise InputError(f"{complaint} ({type(error).__name__}: {detail})") from error


def unsupported(
    place: str, reason: str = "it is no piecewise linear operation that is known here"
) -> InputError:
    return InputError(f"{place} cannot be analysed: {reason}")


def cannot_hold(kind: str, what: str) -> InputError:
    return InputError(f"{kind} cannot hold {what}; .json holds any network exactly")


def check_size(shape: Iterable[int], place: str) -> None:
    """Refuse an array by its declared shape, before it takes any memory."""
    if math.prod(shape) > MAX_PARAMETERS:
        raise InputError(f"{place} has more than the limit of {MAX_PARAMETERS:,} entries")


def open_zip(data: bytes) -> zipfile.ZipFile:
    archive = zipfile.ZipFile(io.BytesIO(data))
    if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
        raise InputError(f"unpacks to more than the limit of {MAX_BYTES >> 20} MB")
    return archive


def listing(names: Iterable[object]) -> str:
    quoted = [f"{name!r:.60}" for name in names]
    more = f" and {len(quoted) - _LISTED} more" if len(quoted) > _LISTED else ""
    return ", ".join(quoted[:_LISTED]) + more


def chosen_outputs(outputs: Sequence[str], key: str | None) -> list[int]:
    """The position of the output that a key names, or of all if there is no key."""
    if not outputs:
        raise InputError("the model has no output that depends on its input")
    if key is None:
        return list(range(len(outputs)))
    if key not in outputs:
        raise InputError(f"the outputs are {listing(outputs)}: choose one with --key")
    return [outputs.index(key)]
