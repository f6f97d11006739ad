"""The claim `regions`: how many regions there are, and how many of them are not smooth."""

from collections.abc import Iterator
from typing import Any

from exactfd.checker import shallow
from exactfd.checker.model.slices import restricted
from exactfd.checker.network import Network
from exactfd.checker.reading import Fields, index, need, step
from exactfd.checker.regions import regions_in_groups


class RegionsClaim:
    def __init__(self, value: Any) -> None:
        fields = Fields(value, "kind network count nonsmooth", "box")
        self.count = fields.read("count", index)
        self.nonsmooth = fields.read("nonsmooth", index)
        self.net: Network = fields.read("network", Network)
        self.domain = self.net.read_domain(fields)

    def __str__(self) -> str:
        regions = f"{self.count:,} regions in {self.domain}"
        return f"{self.net} has {regions}, of which {self.nonsmooth:,} are not parametrically smooth"

    def verify(self, proof: Any) -> None:
        with step("proof"):
            Fields(proof, "")
        with step("cutting the domain"):
            count = nonsmooth = 0
            for smooth in self._smoothness():
                count += len(smooth)
                nonsmooth += smooth.count(False)
                need(count <= self.count, "it gives more regions")
            need(count == self.count, f"it gives {count:,} regions")
            need(nonsmooth == self.nonsmooth, f"{nonsmooth:,} regions are not smooth")

    def _smoothness(self) -> Iterator[list[bool]]:
        """Of each region, in groups, so that a false count is refused early."""
        circuit, domain = restricted(self.net.circuit, self.net.inner_box(self.domain))
        if shallow.applies(circuit):
            yield [piece.smooth for piece in shallow.Line(circuit).pieces(domain.sides[0])]
        else:
            yield from (group.smooth.tolist() for group in regions_in_groups(circuit, domain))
