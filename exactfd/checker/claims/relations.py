"""The claim `relations`: a basis of the integer relations among activation patterns."""

from typing import Any

import numpy as np

from exactfd.checker import numbers
from exactfd.checker.algebra import prime, rank, reduce, small_times, times, zeros
from exactfd.checker.network import Network
from exactfd.checker.reading import Fields, bits, index, need, step, text

_SPELLED = 16  # a claim about so few patterns is printed in full


def _words(value: Any) -> list[np.ndarray]:
    return [bits(word) for word in text(value).split(",")]


class RelationsClaim:
    """`layers` has an array for each layer, with a row for each pattern."""

    def __init__(self, value: Any) -> None:
        fields = Fields(value, "kind patterns rank relations", "network points")
        patterns = fields.each("patterns", _words)
        need(patterns, "there are no patterns")
        shapes = {tuple(map(len, words)) for words in patterns}
        need(len(shapes) == 1, "the patterns have different layers")
        self.count = len(patterns)
        self.spelled = fields["patterns"]
        self.layers = [np.array(words) for words in zip(*patterns, strict=True)]
        self.rank = fields.read("rank", index)
        relations = fields.each("relations", numbers.integers, self.count)
        self.basis = np.array(relations, object).reshape(len(relations), self.count)
        need(("network" in fields) == ("points" in fields), "a network and points go together")
        self.net: Network | None = fields.read("network", Network)
        if self.net is not None:
            self.points = fields.read("points", numbers.points, self.net.inputs)
            need(len(self.points) == self.count, "there is not one point for each pattern")

    def __str__(self) -> str:
        if self.count <= _SPELLED:
            patterns = f"the patterns {' '.join(self.spelled)}"
            basis = " and ".join(f"({numbers.spell(row)})" for row in self.basis) or "none"
        else:
            patterns = f"the {self.count:,} patterns (digest {numbers.digest(' '.join(self.spelled))})"
            basis = f"the {len(self.basis):,} listed relations"
        if self.net is not None:
            patterns += f", which {self.net} has at the listed points,"
        return f"{patterns} have rank {self.rank:,}, and their integer relations have as a basis {basis}"

    def verify(self, proof: Any) -> None:
        if self.net is not None:
            with step("the patterns at the points"):
                self._verify_patterns(self.net)
        with step("the basis"):
            self._verify_basis(Fields(proof, "prime inverse"))

    def _verify_patterns(self, net: Network) -> None:
        circuit = net.circuit
        widths = [layer.gated for layer in circuit.layers if layer.gated]
        need([layer.shape[1] for layer in self.layers] == widths, "their layers are not the network's")
        signs = circuit.signs(net.inner_points(self.points))
        need(np.array_equal(np.hstack(self.layers), circuit.patterns(signs)), "they are not the network's")
        need(circuit.off_walls(signs).all(), "a point is on a wall")

    def _verify_basis(self, proof: Fields) -> None:
        p = proof.read("prime", prime)
        size = len(self.basis)
        gram = self._gram()
        found = rank(reduce(gram, p), p)
        need(found == self.rank == self.count - size, f"the rank is {found:,}, with {size:,} relations")
        need(not times(self.basis, gram).any(), "a relation does not hold")
        # With an integer right inverse, the relations are independent and generate all others.
        columns = proof.each("inverse", numbers.vector, self.count)
        need(len(columns) == size, "the inverse has not one column for each relation")
        for number, column in enumerate(columns):
            product = self.basis[:, list(column)].dot(np.array(list(column.values()), object))
            product[number] -= 1
            need(not product.any(), "the inverse is wrong")

    def _gram(self) -> np.ndarray:
        """A pattern is the Kronecker product of its layers, so its inner products are products of theirs."""
        gram = zeros(self.count, self.count) + 1
        for layer in self.layers:
            words = layer.astype(np.int64)
            gram *= small_times(words, words.T).astype(object)
        return gram
