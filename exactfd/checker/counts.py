"""The claim `regions`: how many regions there are, and how many of them are not smooth."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

from exactfd.checker import breakpoints, cones
from exactfd.checker.network import Network, describe
from exactfd.checker.reading import fields, index, need, step


def verify(claim: Any, proof: Any) -> Iterator[str]:
    with step("claim"):
        _, network, count, nonsmooth, box = fields(claim, "kind network count nonsmooth", "box")
        net = Network(network)
        domain = net.domain(box)
        numbers = f"{index(count):,} regions in {describe(domain)}, of which {index(nonsmooth):,}"
    yield f"{net} has {numbers} are not parametrically smooth"
    with step("cutting the domain"):
        fields(proof, "")
        if breakpoints.applies(net):
            smooth = (region[-1] for region in breakpoints.Line(net).regions(net.inner_box(domain)))
        else:
            found = cones.regions(net, net.inner_box(domain))
            smooth = (bool(signs.all() or net.smooth(signs[None])[0]) for signs, _ in found)
        flags = bytes(islice(smooth, count + 1))
        need(len(flags) == count, f"it gives {'more' if len(flags) > count else f'{len(flags):,}'} regions")
        need(flags.count(0) == nonsmooth, f"{flags.count(0):,} regions are not smooth")
