"""Which sign patterns are parametrically smooth."""

import numpy as np

from exactfd.network import Network


def nonsmooth(net: Network, signs: np.ndarray) -> np.ndarray:
    """For each row of signs, the first gate that is 0 with no dark layer at or after its own, or -1.

    A layer is *dark* if it puts out zero for all nearby parameters: all its gates are negative, or it
    has no biases and the layer before it is dark.

    >>> net = Network([([[1]], [0]), ([[1]], [0]), ([[1]], [0])])
    >>> nonsmooth(net, np.array([[1, 1], [-1, 0], [0, -1]]))
    array([-1,  1, -1])
    """
    faults = np.full(len(signs), -1)
    if signs.all():
        return faults
    dark = np.zeros(len(signs), bool)
    for layer, start in zip(net.layers, net.gate_offsets, strict=False):
        dark &= not layer.has_bias
        if layer.relu:
            own = signs[:, start : start + layer.width]
            dark |= (own < 0).all(axis=1)
            zero = own == 0
            faults = np.where((faults < 0) & zero.any(axis=1), start + zero.argmax(axis=1), faults)
        faults[dark] = -1
    return faults
