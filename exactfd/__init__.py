"""Exact answers about the dimension of ReLU networks, with evidence that a stranger can check."""

from importlib import import_module
from typing import Any

# Each name is imported on first use, so that `import exactfd` and `exactfd --help` stay instant.
_HOMES = {
    "ExactfdError": "errors",
    "InputError": "errors",
    "Network": "network",
    "Builder": "core.builder",
    "Tensor": "core.tensor",
    "load": "network",
    "regions": "geometry",
    "iter_regions": "geometry",
    "region_at": "geometry",
    "boundary": "geometry.faces.boundaries",
    "plot_boundary": "plots.boundary",
    "plot_regions": "plots.regions",
    "Dimension": "rank.result",
    "dimension": "rank.functional",
    "numeric_rank": "rank.numeric.comparison",
    "symmetries": "rank.symmetries",
    "effective_dimension": "rank.effective",
    "staircase": "rank.effective",
    "batch_curve": "rank.effective",
    "survey": "papers.surveys",
    "lipschitz": "facts.lipschitz",
    "simplify": "facts.equivalence",
    "compare": "facts.equivalence",
    "check": "checker",
    "graph": "symbolic",
    "open_paths": "symbolic",
    "relations": "symbolic",
    "sweep": "symbolic",
    "sequences": "symbolic.sequences",
    "realise": "symbolic.sequences",
    "symbolic_jacobian": "symbolic.jacobian",
    "maximal_dimension": "symbolic.maxima",
    "falsify": "papers.conjectures",
    "verify": "papers.audit",
    "lid": "intrinsic",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name == "strategies":
        return import_module("exactfd.strategies")
    if name not in _HOMES:
        raise AttributeError(f"module 'exactfd' has no attribute {name!r}")
    return getattr(import_module(f"exactfd.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted(__all__)
