"""The claim `relations`: a basis of the integer relations among activation patterns."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from flint import fmpz

from exactfd.checker.algebra import prime, rank, reduce, times, zeros
from exactfd.checker.network import Network
from exactfd.checker.reading import bits, fields, index, integer, items, need, sparse, step

_SPELLED = 16  # a claim about so few patterns is printed in full


def verify(claim: Any, proof: Any) -> Iterator[str]:
    with step("claim"):
        _, patterns, claimed, relations, network, points = fields(
            claim, "kind patterns rank relations", "network points"
        )
        need(items(patterns) and items(patterns[0]), "there are no patterns")
        count, by_layer = (
            len(patterns),
            zip(*(items(words, len(patterns[0])) for words in patterns), strict=True),
        )
        layers = [np.array([bits(word, len(bits(words[0]))) for word in words]) for words in by_layer]
        rows = [[integer(entry) for entry in items(row, count)] for row in items(relations)]
        net = None if network is None and points is None else Network(network)
        these, basis = f"the {count:,} patterns", f"the {len(rows):,} listed relations"
        if count <= _SPELLED:
            these = f"the patterns {' '.join(map(','.join, patterns))}"
            basis = " and ".join(f"({', '.join(str(fmpz(x)) for x in row)})" for row in rows) or "none"
        these += "" if net is None else f", which {net} has at the listed points,"
        these += f" have rank {index(claimed):,}"
    yield f"{these}, and their integer relations have as a basis {basis}"
    if net is not None:
        with step("the patterns at the points"):
            signs = net.signs(net.first_layer(net.inner_points(items(points, count))))
            widths = [layer.width for layer in net.layers if layer.relu]
            need([layer.shape[1] for layer in layers] == widths, "their layers are not the network's")
            need(np.array_equal(np.hstack(layers), signs > 0), "they are not the network's")
            need(all(map(net.off_walls, signs)), "a point is on a wall")
    with step("the basis"):
        _check_basis(layers, np.array(rows, dtype=object).reshape(len(rows), count), claimed, proof)


def _check_basis(layers: list[np.ndarray], basis: np.ndarray, claimed: int, proof: Any) -> None:
    """A pattern is the Kronecker product of its layers, so its inner products are the products of theirs."""
    modulus, columns = fields(proof, "prime inverse")
    size, count = basis.shape
    gram, right = zeros(count, count, 0) + 1, zeros(count, size, 0)
    for layer in layers:
        gram *= np.einsum("ik,jk->ij", layer, layer, dtype=np.int32).astype(object)
    found = rank(reduce(gram, prime(modulus)), modulus)
    need(found == claimed == count - size, f"the rank is {found:,}, with {size:,} relations")
    need(not times(basis, gram).any(), "a relation does not hold")
    for number, column in enumerate(items(columns, size)):
        for place, entry in sparse(column, count).items():
            right[place, number] = entry
    # With an integer right inverse, the relations are independent and generate all others.
    need((times(basis, right) == np.identity(size, dtype=int)).all(), "the inverse is wrong")
