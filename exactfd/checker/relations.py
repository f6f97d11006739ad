"""The claim `relations`: a basis of the integer relations among patterns, each a Kronecker product of layers."""

from collections.abc import Iterator
from typing import Any

import numpy as np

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
            zip(*(items(pattern, len(patterns[0])) for pattern in patterns), strict=True),
        )
        layers = [np.array([bits(word, len(bits(words[0]))) for word in words]) for words in by_layer]
        rows = [[integer(entry) for entry in items(row, count)] for row in items(relations)]
        net = None if network is points is None else Network(network)
        these, basis = f"{count:,} patterns", f"{len(rows):,} listed relations"
        if count <= _SPELLED:
            these = f"patterns {' '.join(','.join(pattern) for pattern in patterns)}"
            basis = f"relations [{', '.join('(' + ', '.join(map(str, row)) + ')' for row in relations)}]"
        source = "" if net is None else f", which {net} has at the listed points,"
        text = f"the {these}{source} have rank {index(claimed):,}, and the {basis} are a basis of their integer relations"
    yield text
    if net is not None:
        with step("the patterns at the points"):
            signs = net.signs(net.first_layer(net.inner_points(items(points, count))))
            widths = [layer.width for layer in net.layers if layer.relu]
            need([layer.shape[1] for layer in layers] == widths, "their layers are not the network's")
            need(np.array_equal(np.hstack(layers), signs > 0), "they are not the network's")
            need(all(map(net.off_walls, signs)), "a point is on a wall")
    with step("the basis"):
        modulus, columns = fields(proof, "prime inverse")
        gram = zeros(count, count, 0) + 1
        for layer in layers:
            gram *= (layer.astype(np.int64) @ layer.T.astype(np.int64)).astype(object)
        found = rank(reduce(gram, prime(modulus)), modulus)
        need(found == claimed == count - len(rows), f"the rank is {found:,}, with {len(rows):,} relations")
        matrix, right = np.array(rows, dtype=object).reshape(len(rows), count), zeros(count, len(rows), 0)
        for number, (row, column) in enumerate(zip(matrix, items(columns, len(rows)), strict=True)):
            used, vector = np.flatnonzero(row), sparse(column, count)
            need(
                row[used].dot(gram[np.ix_(used, used)]).dot(row[used]) == 0,
                f"relation {number} does not hold",
            )
            right[[*vector], number] = np.array([*vector.values()], dtype=object)
        # With an integer right inverse, the relations are independent and generate all others.
        need((times(matrix, right) == np.identity(len(rows), dtype=int)).all(), "the inverse is wrong")
