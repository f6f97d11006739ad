"""The activation regions of a network, with every sign certain."""

from exactfd.core.limits import TooLarge
from exactfd.geometry.blocks import Block
from exactfd.geometry.enumeration import stream
from exactfd.geometry.listing import Regions, iter_regions, regions
from exactfd.geometry.region import Region, region_at
from exactfd.geometry.restriction import Restriction
from exactfd.geometry.smoothness import nonsmooth

__all__ = [
    "Block",
    "Region",
    "Regions",
    "Restriction",
    "TooLarge",
    "iter_regions",
    "nonsmooth",
    "region_at",
    "regions",
    "stream",
]
