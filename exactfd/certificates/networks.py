"""Certificates that need no proof, as the checker works them out: region counts, and values at points."""

from fractions import Fraction
from typing import Any

import numpy as np

from exactfd.certificates.document import Json, box_field, document, numbers, pattern, write
from exactfd.core.files import PathLike
from exactfd.geometry.points import on_walls, signs_at
from exactfd.network import Network
from exactfd.symbolic.pieces import Pieces


def write_regions(
    path: PathLike, net: Network, box: Any, count: int, nonsmooth: int, note: str | None = None
) -> None:
    """Write the claim that `net` has `count` regions in `box`, of which `nonsmooth` are not smooth."""
    write(path, regions_certificate(net, box, count, nonsmooth), note)


def regions_certificate(net: Network, box: Any, count: int, nonsmooth: int) -> Json:
    """The claim of a count of regions, which the checker enumerates again.

    >>> regions_certificate(Network.random((1, 3, 1)), (0, "inf"), 2, 0)["claim"]["box"]
    {'low': [0], 'high': [None]}
    """
    claim = {"count": int(count), "nonsmooth": int(nonsmooth)} | box_field(net.domain(box))
    return document("regions", claim | {"network": net.to_json()}, {})


def write_points(path: PathLike, net: Network, points: Any, note: str | None = None) -> None:
    """Write the network's values at points in the user's units."""
    write(path, points_certificate(net, points), note)


def points_certificate(net: Network, points: Any) -> Json:
    """A point inside a region also gets its pattern, and its slopes: a row for each output.

    >>> points_certificate(Network([([[1]], [0]), ([[3]], [1])]), [0, 2])["claim"]["points"]
    [{'point': [0], 'values': [1]}, {'point': [2], 'values': [7], 'pattern': '1', 'slopes': [[3]]}]
    """
    given = net.as_points(points)
    inner = net.inner_points(points)
    signs = signs_at(net, inner)
    patterns = (signs > 0) & net.deciding(signs > 0)
    slopes = Pieces(net, inner, signs).slopes()
    walls = on_walls(net, inner, signs)
    entries = []
    for i, point in enumerate(given):
        entry: Json = {"point": numbers(point), "values": numbers(net(point))}
        if walls[i] < 0 and _is_unclamped(net, point):
            entry |= {"pattern": pattern(patterns[i]), "slopes": numbers(slopes[i])}
        entries.append(entry)
    return document("points", {"points": entries, "network": net.to_json()}, {})


def _is_unclamped(net: Network, point: np.ndarray) -> bool:
    return all(
        (low is None or low < x) and (high is None or x < high)
        for x, (low, high) in zip(map(Fraction, point), net.domain().sides, strict=True)
    )
