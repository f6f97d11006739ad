"""Checks certificates, in integers alone and with none of the code that wrote them.

The format and the rules are specified in docs/certificates.md. `claims/` has a file for each kind of claim,
and `rules/` one for each rule that bounds a dimension.
"""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from exactfd.checker import migration
from exactfd.checker.claims import CLAIMS
from exactfd.checker.reading import Fields, Rejected, choice, load, step, tag
from exactfd.errors import InputError

FORMAT = "exactfd-certificate"
VERSION = 2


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
        lines = [f"{self.file}: {'valid' if self.valid else 'REJECTED'}"]
        if self.claim:
            lines.append(f"  claim: {self.claim}")
        if not self.valid:
            lines.append(f"  failed: {self.reason}")
        return "\n".join(lines)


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
    """Check a certificate that is given as JSON data."""
    text = None
    try:
        parts = _open(certificate)
        with step("claim"):
            kind = tag(parts["claim"], "kind", *CLAIMS)
            claim = CLAIMS[kind](parts["claim"])
        text = str(claim)
        claim.verify(parts["proof"])
    except Rejected as error:
        return Verdict(name, False, text, str(error))
    except MemoryError:
        return Verdict(name, False, text, "checking it takes more memory than there is")
    return Verdict(name, True, text, None)


def _open(certificate: Any) -> Fields:
    """The parts of a certificate, in the present version."""
    with step("header"):
        tag(certificate, "format", FORMAT)
        version = choice(certificate.get("version"), 1, VERSION)
    if version == 1:
        with step("reading version 1"):
            certificate = migration.to_version_2(certificate)
    with step("header"):
        return Fields(certificate, "format version claim proof", "note")
