import copy
from itertools import pairwise

import numpy as np
import pytest

import exactfd as fd
from tests.formats.support import assert_close, assert_same, noted, outputs, refusal, sample

torch = pytest.importorskip("torch")
nn, F = torch.nn, torch.nn.functional


class Custom(nn.Module):
    """The layers are registered in an order that says nothing about `forward`."""

    def __init__(self, forward):
        super().__init__()
        torch.manual_seed(0)
        self.c, self.b, self.a = nn.Linear(4, 2), nn.Linear(4, 4), nn.Linear(3, 4)
        self.w, self.v = nn.Parameter(torch.randn(3, 4)), nn.Parameter(torch.randn(4))
        self.register_buffer("mean", torch.randn(3))
        self.function = forward

    def forward(self, x):
        return self.function(self, x)


def mlp(*widths):
    torch.manual_seed(0)
    pairs = [(nn.Linear(a, b), nn.ReLU()) for a, b in pairwise(widths)]
    return nn.Sequential(*[part for pair in pairs for part in pair][:-1])


def assert_computes(net, module):
    points = sample(net.inputs)
    assert_close(outputs(net, points), module.eval()(torch.from_numpy(points)).detach().numpy())


def in_place(m, x):
    h = m.a(x if x.dim() == 2 else x[None])
    h.relu_()
    y = m.c(h)
    y *= 3
    return y


def through_a_view(m, x):
    h = m.a(x)
    h.view(-1).relu_()
    return m.c(h)


def overwritten(m, x):
    h = m.a(x)
    h[:, 0] = 0
    return m.c(h)


FORWARDS = {
    "functional": lambda m, x: m.c(F.relu(m.b(torch.relu(m.a(x))))),
    "no activation": lambda m, x: m.c(m.b(m.a(x)).clamp(min=0)).relu(),
    "normalised": lambda m, x: 1 - 2 * m.c(m.a((x.view(x.size(0), -1).float() - m.mean) / 3).relu()),
    "bare parameters": lambda m, x: m.c((m.v + x @ m.w).relu()),
    "on the left": lambda m, x: m.c(torch.matmul(m.w.T, x.T).T.relu()),
    "addmm": lambda m, x: m.c(torch.addmm(m.v, x, m.w).relu()),
    "reordered": lambda m, x: m.c(m.a(x).relu()[:, [2, 0, 3, 1]]),
    "in place": in_place,
}


@pytest.mark.parametrize("name", FORWARDS)
def test_forward_is_followed(name):
    module = Custom(FORWARDS[name])
    assert_computes(fd.Network.from_torch(module), module)


def test_a_module_made_in_inference_mode():
    with torch.inference_mode():
        net = fd.load(mlp(3, 4, 2))
    assert_same(net, fd.load(mlp(3, 4, 2)))


def test_an_added_parameter_is_a_bias_and_an_added_number_is_not():
    assert fd.load(Custom(lambda m, x: x @ m.w + m.v)).parameters == 16
    assert fd.load(Custom(lambda m, x: x @ m.w + torch.ones(4))).parameters == 12


def test_hooks_act_and_the_module_is_left_as_it_was():
    from torch.nn.utils import prune

    module = nn.Sequential(nn.Flatten(), *mlp(3, 5, 2), nn.Dropout())
    prune.l1_unstructured(module[1], "weight", 0.5)
    module[3].register_forward_hook(lambda _, __, y: 2 * y)
    net = fd.load(module)
    assert module.training and module[4].training and len(module[3]._forward_hooks) == 1
    assert noted(net, "Dropout") and noted(net, "Masked") and not fd.load(mlp(3, 2)).notes
    assert_computes(net, module)
    stored = fd.load(module.state_dict())
    assert stored.layers[0].matrix.tolist() == net.layers[0].matrix.tolist() and noted(stored, "Masked")


@pytest.mark.parametrize("ending", [nn.Tanh(), nn.Sigmoid(), nn.Softmax(1), nn.LogSoftmax(1)])
def test_a_final_activation_is_stated(ending):
    net = fd.load(nn.Sequential(mlp(3, 4, 2), ending))
    assert_same(net, fd.load(mlp(3, 4, 2)))
    assert noted(net, "The final")


REFUSED = {
    "module '1' (Tanh)": nn.Sequential(nn.Linear(3, 4), nn.Tanh(), nn.Linear(4, 1)),
    "module '1' (GELU)": nn.Sequential(nn.Linear(3, 4), nn.GELU(), nn.Linear(4, 1)),
    "module '1' (BatchNorm1d)": nn.Sequential(nn.Linear(3, 4), nn.BatchNorm1d(4), nn.Linear(4, 1)),
    "'0.weight'": nn.Sequential(nn.Conv2d(1, 2, 3), nn.Flatten(), nn.Linear(8, 1)),
    "skip connection": Custom(lambda m, x: m.c((h := m.a(x)) + m.b(h.relu()))),
    "shares its weights": Custom(lambda m, x: m.c(m.b(m.b(m.a(x)).relu()))),
    "branches on": Custom(lambda m, x: m.a(x) if x.sum() > 0 else m.a(-x)),
    "constants change": Custom(lambda m, x: m.a(x + torch.randn(3))),
    "drops or repeats": Custom(lambda m, x: m.a(x)[:, :2]),
    "through a view": Custom(through_a_view),
    "writes into": Custom(overwritten),
    "'0', '1': choose one": Custom(lambda m, x: (m.c(h := m.a(x).relu()), m.b(h))),
}


@pytest.mark.parametrize("words", REFUSED)
def test_what_cannot_be_analysed_is_refused_by_name(words):
    assert words in refusal(REFUSED[words])


def test_the_key_chooses_an_output():
    assert fd.load(REFUSED["'0', '1': choose one"], "1").architecture == (3, 4, 4)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float64])
@pytest.mark.parametrize("name", ["m.pt", "legacy.pth", "m.safetensors"])
def test_state_dicts_keep_their_exact_values_and_layer_10_follows_layer_9(tmp_path, name, dtype):
    module = mlp(*[2] * 8).to(dtype)
    state = dict(sorted(module.state_dict().items()))
    if name == "m.safetensors":
        pytest.importorskip("safetensors.torch").save_file(state, tmp_path / name)
    else:
        torch.save(state, tmp_path / name, _use_new_zipfile_serialization=name == "m.pt")
    net = fd.load(tmp_path / name)
    assert_same(net, fd.load(module))
    assert net.layers[5].weights.tolist() == module[10].weight.tolist()
    assert noted(net, "ReLU assumed")


def test_a_checkpoint_with_an_optimiser_and_two_networks(tmp_path):
    actor, critic = mlp(3, 4, 2), mlp(2, 4, 1)
    moments = {"state": {0: {"exp_avg": torch.ones(4, 3)}}, "param_groups": [{"lr": 0.1}]}
    checkpoint = {"epoch": 3, "loss": torch.tensor(0.5), "actor": actor.state_dict(), "optimizer": moments}
    checkpoint |= {"score": np.float64(0.9)}
    torch.save(checkpoint, path := tmp_path / "c.ckpt")
    assert_computes(fd.load(path), actor)
    assert noted(fd.load(path), "not used: 'loss'")
    torch.save(checkpoint | {"critic": critic.state_dict()}, path)
    assert "several networks, 'actor', 'critic'" in refusal(path)
    assert_computes(fd.load(path, "critic"), critic)
    assert_computes(fd.load(path, "actor,critic"), nn.Sequential(actor, nn.ReLU(), critic))


def test_files_that_hold_more_than_dense_layers_are_refused(tmp_path):
    path, square = tmp_path / "m.pt", nn.Linear(2, 2)
    for stored, words in [
        (mlp(2, 2), "never run here"),
        (REFUSED["module '1' (BatchNorm1d)"].state_dict(), "key '1.weight'"),
        (nn.Sequential(square, nn.ReLU(), square).state_dict(), "shares its weights"),
        ({"0.weight": torch.zeros(1).expand(10**6, 10**6)}, "limit"),
        (torch.ones(2, 2), "no weights"),
    ]:
        torch.save(stored, path)
        assert words in refusal(path)
    torch.save(nn.Sequential(square, copy.deepcopy(square)).state_dict(), path)
    assert fd.load(path).parameters == 12
    path.write_bytes(path.read_bytes()[:-40])
    assert "not a whole PyTorch file" in refusal(path)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("dynamo", [False, pytest.param(True, marks=pytest.mark.slow)])
@pytest.mark.parametrize("name", ["normalised", "bare parameters", "no activation"])
def test_what_torch_exports_to_onnx(tmp_path, name, dynamo):
    if dynamo:
        pytest.importorskip("onnxscript")
    module = Custom(FORWARDS[name]).eval()
    torch.onnx.export(module, (torch.zeros(5, 3),), tmp_path / "m.onnx", dynamo=dynamo)
    assert_same(fd.load(tmp_path / "m.onnx"), fd.load(module))


@pytest.mark.parametrize(
    "name",
    ["masden_model1.pt", "relucent_ckpt4630.pt", "udacity_dqn_lunarlander.pth", "dfdx_mnist.safetensors"],
)
def test_public_networks_match_torch(networks, name):
    if name.endswith("safetensors"):
        state = pytest.importorskip("safetensors.torch").load_file(networks / name)
    else:
        state = torch.load(networks / name, weights_only=True, map_location="cpu")
    tensors = [tensor for _, tensor in sorted(state.get("state_dict", state).items())]
    net = fd.load(networks / name)
    h = torch.from_numpy(sample(net.inputs))
    for depth, (bias, weight) in enumerate(zip(tensors[::2], tensors[1::2], strict=True)):
        h = F.linear(h.relu() if depth else h, weight.float(), bias.float())
    assert_close(outputs(net, sample(net.inputs)), h.numpy())
