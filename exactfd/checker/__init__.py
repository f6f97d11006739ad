"""Checks certificates, in integers alone and with none of the code that wrote them.

Each kind of claim has a function `verify(claim, proof)`. It yields the claim in words as soon as it has
read it, and then either ends or raises `Rejected`. The format is specified in docs/certificates.md.
"""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from exactfd.checker import counts, dimension, points, relations
from exactfd.checker.reading import Rejected, choice, fields, load, step, tag
from exactfd.errors import InputError

FORMAT, VERSION = "exactfd-certificate", 1
KINDS = {"dimension": dimension, "regions": counts, "relations": relations, "points": points}


@dataclass(frozen=True)
class Verdict:
    """`claim` is None if it could not be read. `reason` names the step that failed, if one did."""

    file: str
    valid: bool
    claim: str | None
    reason: str | None

    def __bool__(self) -> bool:
        return self.valid

    def __str__(self) -> str:
        claim = f"\n  claim: {self.claim}" if self.claim else ""
        return (
            f"{self.file}: valid{claim}"
            if self.valid
            else f"{self.file}: REJECTED{claim}\n  failed: {self.reason}"
        )


class Report(tuple[Verdict, ...]):
    """A verdict for each file. It is true only if all are valid."""

    @property
    def valid(self) -> bool:
        return all(self)

    def __bool__(self) -> bool:
        return self.valid

    def __repr__(self) -> str:
        return "\n".join(map(str, self))


def check(path: str | os.PathLike[str]) -> Report:
    """Check a certificate, or every .json and .json.gz file in and below a folder.

    >>> import tempfile, exactfd as fd
    >>> from exactfd.certificates import write_dimension
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     write_dimension(f"{folder}/c.json", fd.dimension(fd.Network.random((1, 3, 1))))
    ...     check(folder).valid
    True
    """
    return Report(map(check_file, find(path)))


def find(path: str | os.PathLike[str]) -> list[Path]:
    if not isinstance(path, str | os.PathLike) or not os.path.exists(path):
        raise InputError(f"cannot read {path}: no such file or folder")
    if not os.path.isdir(path):
        return [Path(path)]
    found = [file for file in Path(path).rglob("*") if file.name.lower().endswith((".json", ".json.gz"))]
    if not found:
        raise InputError(f"{path} holds no certificates: their names end in .json or .json.gz")
    return sorted(found)


def check_file(path: Path) -> Verdict:
    try:
        with step("reading the file"):
            certificate = load(path)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror or error}") from error
    except Rejected as error:
        return Verdict(str(path), False, None, str(error))
    return check_value(certificate, str(path))


def check_value(certificate: Any, name: str = "certificate") -> Verdict:
    text = None
    try:
        with step("header"):
            tag(certificate, "format", FORMAT)
            choice(certificate.get("version"), VERSION)
            _, _, claim, proof, _ = fields(certificate, "format version claim proof", "note")
            steps = KINDS[tag(claim, "kind", *KINDS)].verify(claim, proof)
        text = next(steps)
        next(steps, None)
    except Rejected as error:
        return Verdict(name, False, text, str(error))
    return Verdict(name, True, text, None)
