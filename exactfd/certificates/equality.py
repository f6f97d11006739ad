"""That two networks are equal on a box, or differ at a point."""

from typing import TYPE_CHECKING

from exactfd.certificates.document import Json, box_field, document, numbers, write
from exactfd.certificates.facts import spell_facts
from exactfd.core.files import PathLike
from exactfd.errors import InputError

if TYPE_CHECKING:
    from exactfd.facts.equivalence import Comparison


def write_comparison(path: PathLike, result: "Comparison", note: str | None = None) -> None:
    """Write the certificate of a result of `compare`."""
    write(path, comparison_certificate(result), note)


def comparison_certificate(result: "Comparison") -> Json:
    """The proof that two networks are equal, or a point where they differ.

    >>> import exactfd as fd
    >>> a, b = (fd.Network.random((2, 3, 1), seed) for seed in (0, 1))
    >>> [comparison_certificate(fd.compare(a, other))["claim"]["kind"] for other in (a, b)]
    ['equal', 'different']
    """
    if result.equal is None:
        raise InputError("a comparison that is undecided has no certificate")
    first, second = result.networks
    networks = {"first": first.to_json(), "second": second.to_json()}
    if not result.equal:
        return document("different", {"point": numbers(result.point)} | networks, {})
    proof = {"first": spell_facts(result.proofs[0]), "second": spell_facts(result.proofs[1])}
    return document("equal", box_field(result.domain) | networks, proof)
