"""What the thesis's experiments share: their networks, their sizes, and the form of a comparison."""

from collections.abc import Iterable
from typing import Any, TypeVar

from exactfd.network import Network
from exactfd.papers.context import Context

Size = TypeVar("Size")

DEVIATIONS = {"variance 10": 10**0.5, "deviation 10": 10.0}  # the two readings of the thesis's N(0, 10)
READINGS = [(deviation, weights) for deviation in DEVIATIONS for weights in ("by the law", "by the batch")]
"""Nor does the thesis say whether a region's probability is the law's, or its share of the batch."""


def network(width: int, seed: int, **kind: Any) -> Network:
    """A (1, width, 1) network with N(0, 1) parameters. Scaling them all moves no breakpoint."""
    return Network.random((1, width, 1), seed, **{"init": "normal", **kind})


def size(context: Context, brief: Size, quick: Size, full: Size) -> Size:
    """`brief` is for `verify`, which writes no files and must end in moments."""
    if context.full:
        return full
    return brief if context.out is None else quick


def comparison(
    reproduced: bool, thesis: str, ours: str, criterion: str, scope: str, readings: Iterable[str] = ()
) -> dict[str, Any]:
    """What an experiment returns, and what its row in `verify` is made from."""
    return {
        "summary": f"{'' if reproduced else 'not '}reproduced. Thesis: {thesis}. Here: {ours}.",
        "reproduced": bool(reproduced),
        "thesis": thesis,
        "ours": ours,
        "criterion": criterion,
        "scope": scope,
        "readings": list(readings),
    }
