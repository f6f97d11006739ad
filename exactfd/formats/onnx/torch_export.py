"""What a file from one of torch's exporters shows of the module that it was made from.

An exporter folds, merges and drops tensors, so the file may be another model than the module. Where that
shows, the user is asked. Any --free answers: it takes the file as it is.
"""

import re
from collections import Counter
from collections.abc import Iterable
from typing import Any

from exactfd.core.graph import Graph
from exactfd.errors import InputError
from exactfd.formats.guards import listing

# Metadata that only the newer exporter writes.
_KIND = "pkg.torch.export.graph_signature.InputSpec.kind"
_SIGNATURE = "pkg.torch.export.ExportedProgram.graph_signature"
_FOLDED_FROM = "pkg.onnxscript.optimizer.folded_from"
_ROLES = {"PARAMETER": "free", "BUFFER": "constant", "CONSTANT_TENSOR": "constant"}

_ATTRIBUTE = re.compile(r"(\w+\.)*[A-Za-z_]\w*")  # the older exporter's own names are numbers, or have ::
_STATISTIC = re.compile(r"mean|std|var|sigma|mask|(^|[._])mu$", re.IGNORECASE)
_AS_IT_IS = "load the live model, or add --free '*' to take the file as it is"


class TorchExport:
    """`roles` says "free" or "constant" of the stored tensors whose kind the file records."""

    def __init__(self, graph: Any) -> None:
        self.roles: dict[str, str] = {}
        self._sources: dict[str, list[str]] = {}
        self._stored = {tensor.name for tensor in graph.initializer}
        for value in graph.value_info:
            metadata = _metadata(value)
            if metadata.get(_KIND) in _ROLES:
                self.roles[value.name] = _ROLES[metadata[_KIND]]
            if _FOLDED_FROM in metadata:
                self._sources[value.name] = re.findall(r"'([^']+)'", metadata[_FOLDED_FROM])
        self._parameters = re.findall(r"PARAMETER target='([^']+)'", _metadata(graph).get(_SIGNATURE, ""))

    def check(self, graph: Graph, kept_fixed: Iterable[str]) -> None:
        """Refuse a graph that may have other parameters than the module. `kept_fixed` are its offsets."""
        self._check_learnt(kept_fixed)
        self._check_pruned(graph)
        self._check_lost(graph)
        self._check_untied()

    def _check_learnt(self, kept_fixed: Iterable[str]) -> None:
        doubtful = [name for name in kept_fixed if self._may_be_learnt(name)]
        if doubtful:
            raise InputError(
                f"the file does not say whether {listing(doubtful)} was learnt: add --free '*' to keep it "
                f"fixed, and also --free {doubtful[0]!r} to count it"
            )

    def _may_be_learnt(self, name: str) -> bool:
        if name not in self._stored:
            return False
        if self._parameters:
            return any(source in self._parameters for source in self._sources.get(name, ()))
        return bool(_ATTRIBUTE.fullmatch(name)) and not _STATISTIC.search(name)

    def _check_pruned(self, graph: Graph) -> None:
        for tensor in graph.tensors.values():
            if not tensor.free or len(tensor.shape) < 2 or not self._is_computed(tensor.name):
                continue
            zeros = tensor.values[tensor.free_entries] == 0
            if zeros.any() and not zeros.all():
                raise InputError(
                    f"the exporter computed {tensor.name!r}, whose zeros may be those of a pruning mask: "
                    f"export with dynamo=False and do_constant_folding=False, {_AS_IT_IS}"
                )

    def _is_computed(self, name: str) -> bool:
        return "::" in name or len(self._sources.get(name, ())) > 1

    def _check_lost(self, graph: Graph) -> None:
        """The newer exporter drops biases of 0, and stores equal parameters once."""
        kept = self._stored.union(*self._sources.values())
        lost = [name for name in self._parameters if name not in kept]
        if not tied_names(graph):
            # A module that is missing whole is one that no output needs.
            modules = {_module_of(name) for name in kept}
            lost = [name for name in lost if "." in name and _module_of(name) in modules]
        if lost:
            raise InputError(f"the exporter dropped {listing(lost)}, or merged it with an equal: {_AS_IT_IS}")

    def _check_untied(self) -> None:
        """The newer exporter stores a transposed use of a parameter as a tensor of its own."""
        copies = Counter(source for name in self._stored for source in self._sources.get(name, [name]))
        copied = [name for name in self._parameters if copies[name] > 1]
        if copied:
            raise InputError(f"the exporter made several tensors of {listing(copied)}: {_AS_IT_IS}")


def tied_names(graph: Graph) -> list[str]:
    """Of the free tensors that several steps use."""
    uses = Counter(tensor.name for step in graph.steps for tensor in step.tensors.values() if tensor.free)
    return [name for name, count in uses.items() if count > 1]


def _metadata(part: Any) -> dict[str, str]:
    return {entry.key: entry.value for entry in part.metadata_props}


def _module_of(name: str) -> str:
    return name.rpartition(".")[0]
