"""The peer for `dimension`: what researchers run today."""

import torch

from exactfd import Network


def sampled_recipe(net: Network, seed: int = 0, dtype: torch.dtype = torch.float64) -> int:
    """The float rank of the Jacobian at 100 times the architecture bound of N(0, I) points."""
    torch.set_num_threads(1)
    parameters = [
        [torch.tensor(part, dtype=dtype) for part in (a.floats[:, :-1], a.floats[:, -1])[: 1 + a.has_bias]]
        for a in net.layers
    ]

    def forward(parameters: list[list[torch.Tensor]], h: torch.Tensor) -> torch.Tensor:
        for layer, (weights, *biases) in zip(net.layers, parameters, strict=True):
            h = weights @ h + biases[0] if biases else weights @ h
            h = torch.relu(h) if layer.relu else h
        return h

    generator = torch.Generator().manual_seed(seed)
    points = torch.randn(100 * net.architecture_bound, net.inputs, dtype=dtype, generator=generator)
    blocks = torch.func.vmap(torch.func.jacrev(forward), in_dims=(None, 0))(parameters, points)
    rows = len(points) * net.outputs
    jacobian = torch.cat([part.reshape(rows, -1) for layer in blocks for part in layer], dim=1)
    return int(torch.linalg.matrix_rank(jacobian))
