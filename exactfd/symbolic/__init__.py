"""Graphs, open paths and integer relations: the objects of Liang's Chapters 1 and 2.

Importing this package loads none of sympy, networkx, flint or numba.
"""

from exactfd.symbolic.genericity import Decision, generic, transversal
from exactfd.symbolic.graphs import graph
from exactfd.symbolic.notation import formula, with_identifiers
from exactfd.symbolic.paths import OpenPaths, open_paths, substitute
from exactfd.symbolic.patterns import sequence, shallow_network
from exactfd.symbolic.relating import Relations, layer_relations, relations
from exactfd.symbolic.sweeping import Sweep, sweep

__all__ = [
    "Decision",
    "OpenPaths",
    "Relations",
    "Sweep",
    "formula",
    "generic",
    "graph",
    "layer_relations",
    "open_paths",
    "relations",
    "sequence",
    "shallow_network",
    "substitute",
    "sweep",
    "transversal",
    "with_identifiers",
]
