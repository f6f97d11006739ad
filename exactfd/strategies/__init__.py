"""Hypothesis strategies for architectures, networks and patterns. All shrink toward few, small integers."""

from exactfd.strategies.chains import (
    architectures,
    degenerate_networks,
    generic_networks,
    initial_patterns,
    networks,
    patterns,
)
from exactfd.strategies.graphs import general_networks

__all__ = [
    "architectures",
    "degenerate_networks",
    "general_networks",
    "generic_networks",
    "initial_patterns",
    "networks",
    "patterns",
]
