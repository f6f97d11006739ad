"""The arrays in an HDF5 file. Links are not followed, so no other file is opened."""

import io
import math
from typing import Any

import numpy as np

from exactfd.errors import InputError, require
from exactfd.formats.guards import check_size, unsupported


class Hdf5:
    def __init__(self, data: bytes) -> None:
        self._file = require("h5py", "keras", "reading a Keras file").File(io.BytesIO(data))
        self.attributes = self._file.attrs
        self.arrays: dict[str, Any] = {}
        self.groups: dict[str, Any] = {}
        self._entries_read = 0
        self._file.visititems(self._visit)

    def _visit(self, name: str, item: Any) -> None:
        found = self.arrays if hasattr(item, "shape") else self.groups
        found[name.replace("\\", "/")] = item  # some versions wrote Windows's separators

    def read(self, path: str) -> np.ndarray:
        item = self.arrays[path]
        if item.external or item.is_virtual or item.dtype.itemsize > 8:
            raise InputError(f"{path!r} is not an array of numbers inside this file")
        if item.dtype in (np.int8, np.uint8):
            raise unsupported(repr(path), "it is quantised")
        self._entries_read += math.prod(item.shape)
        check_size([self._entries_read], "the model")
        array = np.asarray(item[()])
        if item.attrs.get("dtype") == "bfloat16":  # stored as opaque pairs of bytes
            import ml_dtypes  # slow to import

            return array.view(ml_dtypes.bfloat16).astype(np.float32)
        return array

    def listed_weights(self, group: str) -> list[str]:
        """The paths of the weights that a layer's group lists, in the layout of Keras 2."""
        if group not in self.groups:
            return []
        return [f"{group}/{name}" for name in strings(self.groups[group].attrs.get("weight_names", []))]


def strings(values: Any) -> list[str]:
    return [value.decode() if isinstance(value, bytes) else str(value) for value in values]
