"""The parameters that stored tensors stand for: pruned, normalised or tied."""

import re
from typing import Any

from exactfd.formats.guards import check_size, unsupported
from exactfd.formats.tracing import Weight
from exactfd.formats.weight_norm import WEIGHT_NORM_NOTE, normalised

# What averaging wrappers and training loops keep beside the weights.
_COUNTER = re.compile(
    r"(.*[./])?(n_averaged|num_batches_tracked|num_updates|initted|(global_)?steps?|epochs?|iterations?)"
)
_DIRECTION = re.compile(r"(?P<old>.*)_v|(?P<module>.*)parametrizations\.(?P<new>\w+)\.original1")


class Parameters:
    """`tensors` has each weight under its plain name, in the stored order."""

    def __init__(self, stored: dict[str, Any]) -> None:
        self.tensors = dict(stored)
        self.counters: list[str] = []
        self.notes: list[str] = []
        self._masks: dict[str, Any] = {}
        self._lengths: dict[str, Any] = {}
        self._by_address: dict[int, tuple[str, Weight]] = {}
        self._set_counters_aside()
        self._join_masks()
        self._join_lengths()

    def weight(self, key: str, name: str) -> Weight:
        """The tensor at a key. Keys that share their memory are tied, under the first one's name."""
        tensor = self.tensors[key]
        address, layout = _memory(tensor)
        if address not in self._by_address:
            weight = Weight.of(name, self._values(key), mask=self._masks.get(key))
            self._by_address[address] = key, weight
            return weight
        first, weight = self._by_address[address]
        place = f"key {key!r}"
        if any(tied in self._masks or tied in self._lengths for tied in (first, key)):
            raise unsupported(place, f"it is tied to {first!r}, and pruned or normalised too")
        self.notes.append(f"The tensors {first!r} and {key!r} are one.")
        _, first_layout = _memory(self.tensors[first])
        if layout == first_layout:
            return weight
        if layout == first_layout[::-1]:
            return weight.T
        raise unsupported(place, f"it shares a part of its memory with {first!r}")

    def _values(self, key: str) -> Any:
        if key not in self._lengths:
            return self.tensors[key]
        self.notes.append(WEIGHT_NORM_NOTE)
        direction = self.tensors[key]
        if key in self._masks:
            direction = direction * self._masks[key]
        return normalised(direction, self._lengths[key], f"key {key!r}")

    def _set_counters_aside(self) -> None:
        for name, tensor in list(self.tensors.items()):
            if _COUNTER.fullmatch(name) and tuple(tensor.shape) in ((), (1,)):
                self.counters.append(name)
                del self.tensors[name]

    def _join_masks(self) -> None:
        """torch's pruning stores weight_orig and weight_mask in the place of their product."""
        plain_names = {}
        for name in list(self.tensors):
            stem = name.removesuffix("_orig")
            if stem != name and f"{stem}_mask" in self.tensors and stem not in self.tensors:
                self._masks[stem] = self.tensors.pop(f"{stem}_mask")
                check_size(self._masks[stem].shape, f"the mask of {stem!r}")
                plain_names[name] = stem
        self._rename(plain_names)

    def _join_lengths(self) -> None:
        """Weight normalisation stores weight_g and weight_v or, as a parametrisation, two originals."""
        plain_names = {}
        for name in list(self.tensors):
            match = _DIRECTION.fullmatch(name)
            if match is None:
                continue
            stem = match["old"] or match["module"] + match["new"]
            length = name[:-1] + ("g" if match["old"] else "0")
            if length in self.tensors and length not in self._masks and stem not in self.tensors:
                self._lengths[stem] = self.tensors.pop(length)
                check_size(self._lengths[stem].shape, f"key {length!r}")
                plain_names[name] = stem
        self._rename(plain_names)

    def _rename(self, names: dict[str, str]) -> None:
        self.tensors = {names.get(name, name): tensor for name, tensor in self.tensors.items()}
        self._masks = {names.get(name, name): mask for name, mask in self._masks.items()}


def _memory(tensor: Any) -> tuple[int, list[tuple[int, int]]]:
    """Where a tensor or an array starts, and the length and stride of each axis."""
    if hasattr(tensor, "data_ptr"):
        return tensor.data_ptr(), list(zip(tensor.shape, tensor.stride(), strict=True))
    return tensor.ctypes.data, list(zip(tensor.shape, tensor.strides, strict=True))
