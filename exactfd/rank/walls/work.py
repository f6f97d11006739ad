"""What the steps of the search cost, in the operations that a budget counts. These were measured."""

from collections.abc import Sequence

from exactfd.core.layer import DenseLayer, Layer

CALL = 150_000  # a few dozen calls of numpy on small arrays
_DENSE_PRODUCT = 0.12  # in vector registers, and with the sources that are off left out
_SPARSE_PRODUCT = 0.4
_UNIT = 3
_LAYER = 40


def pass_work(layers: Sequence[Layer]) -> float:
    """Of one pass through these layers, for one point."""
    work = 0.0
    for layer in layers:
        product = _DENSE_PRODUCT if isinstance(layer, DenseLayer) else _SPARSE_PRODUCT
        work += product * layer.products + _UNIT * layer.width + _LAYER
    return work
