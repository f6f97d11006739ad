"""The activation regions of a network, with every sign certain."""

from exactfd.geometry.smoothness import nonsmooth

__all__ = ["nonsmooth"]
