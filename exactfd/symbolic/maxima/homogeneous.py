"""The lower bound, without biases: networks to try. With one input, the first reaches the maximum."""

import numpy as np

from exactfd.network import Network
from exactfd.symbolic.maxima.rewriting import Widths

_POINTS = 4  # sample inputs for each neuron of the widest layer
_INWARD = 0.2  # a point moves so far towards another, since a wall on the edge of the image is not crossed
_TILT = 0.05  # of a wall, against the points that it was put through: enough to make the network generic


def homogeneous_network(widths: Widths, output_relu: bool, seed: int) -> Network:
    """Each wall goes through images of sample inputs, so that it is met. Neurons come in opposite pairs.

    Where a layer's input has one or two rays for its image, no wall can be crossed, and all weights are
    positive so that nothing is hidden. The output's weights are positive for the same reason.
    """
    rng = np.random.default_rng(seed)
    image = rng.normal(size=(_POINTS * max(widths), widths[0]))
    layers = []
    for depth, width in enumerate(widths[1:]):
        on_rays = 1 in widths[: depth + 1]
        if depth == len(widths) - 2 or (depth and on_rays):
            weights = rng.uniform(0.5, 2, (width, widths[depth]))
        else:
            weights = _through(image, width, rng)
        layers.append((weights.astype(np.float32), None))
        image = np.maximum(image @ weights.T, 0)
        image = _on_sphere(image)
    return Network(layers, output_relu)


def _on_sphere(image: np.ndarray) -> np.ndarray:
    """Only directions matter, and a point at which the whole layer is off has none."""
    lengths = np.linalg.norm(image, axis=1)
    live = lengths > 0
    return image[live] / lengths[live, None] if live.any() else image


def _through(image: np.ndarray, width: int, rng: np.random.Generator) -> np.ndarray:
    fan_in = image.shape[1]
    weights = np.empty((width, fan_in))
    for neuron in range(0, width, 2):
        chosen, others = rng.integers(len(image), size=(2, fan_in - 1))
        points = image[chosen] + _INWARD * image[others]
        normal = np.linalg.qr(points.T, mode="complete").Q[:, -1] * rng.choice([-1, 1])
        weights[neuron] = normal
        weights[neuron + 1 : neuron + 2] = -normal
    return weights * (1 + _TILT * rng.normal(size=weights.shape))
