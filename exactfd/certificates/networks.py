"""Certificates that need no proof, as the checker works them out: region counts, and values at points."""

from fractions import Fraction
from typing import Any

import numpy as np

from exactfd.certificates.document import Json, box_field, document, numbers, pattern, write
from exactfd.core.files import PathLike
from exactfd.geometry.affine import affine_map
from exactfd.geometry.maxima import region_patterns
from exactfd.geometry.points import first_wall, signs_at
from exactfd.network import Network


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
    contending = region_patterns(net, signs)
    entries = []
    for i, point in enumerate(given):
        entry: Json = {"point": numbers(point), "values": numbers(net(point))}
        on_no_wall = first_wall(net, contending[i], contending[i] == 0) < 0
        if on_no_wall and _is_unclamped(net, point):
            entry |= {"pattern": pattern(patterns[i]), "slopes": numbers(affine_map(net, signs[i])[:, :-1])}
        entries.append(entry)
    return document("points", {"points": entries, "network": net.to_json()}, {})


def _is_unclamped(net: Network, point: np.ndarray) -> bool:
    return all(
        (low is None or low < x) and (high is None or x < high)
        for x, (low, high) in zip(map(Fraction, point), net.domain().sides, strict=True)
    )
