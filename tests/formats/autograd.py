"""What torch's own differentiation says about a model, to compare with what was read from it."""

import numpy as np
import pytest

import exactfd as fd
from tests.formats.support import assert_close, outputs

torch = pytest.importorskip("torch")


def flat(result):
    if isinstance(result, dict):
        result = list(result.values())
    if isinstance(result, tuple | list):
        return torch.cat([flat(member) for member in result])
    return result.reshape(-1)


def batch_rank(function, parameters, points, tolerance=1e-9):
    """Of the Jacobian of a function of one batch, at one point after another."""
    rows = []
    for point in points:
        for output in flat(function(point[None])):
            parts = torch.autograd.grad(output, parameters, retain_graph=True, materialize_grads=True)
            rows.append(flat(parts).double().numpy())
    values = np.linalg.svd(rows, compute_uv=False)
    return int((values > tolerance * values[0]).sum())


def dyadic_points(shape, count):
    """Exact in float32, and on no wall of a network with generic weights."""
    return np.round(np.random.default_rng(1).normal(0, 2, size=(count, *shape)) * 2**12) / 2**12


def assert_agrees(net, module, parameters=None, has_ending=False, count=24):
    """The parameters, the outputs, and the dimension on a batch that is large enough to show each tie."""
    module.eval()
    free = [tensor for tensor in module.parameters() if tensor.requires_grad]
    assert net.parameters == (sum(tensor.numel() for tensor in free) if parameters is None else parameters)
    points = dyadic_points(net.input_shape, count)
    given = torch.from_numpy(points).to(free[0].dtype)
    if not has_ending:
        wanted = [flat(module(point[None])).detach().numpy() for point in given[:3]]
        assert_close(outputs(net, points[:3]), wanted)
    tolerance = 1e-9 if given.dtype == torch.float64 else 2e-6
    assert fd.dimension(net, points=points).value == batch_rank(module, free, given, tolerance)
