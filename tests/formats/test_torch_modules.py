"""Live torch modules, against autograd."""

import copy
from itertools import pairwise

import pytest

import exactfd as fd
from tests.formats.autograd import assert_agrees, torch
from tests.formats.support import assert_same, noted, refusal

nn = torch.nn
F = nn.functional
prune = pytest.importorskip("torch.nn.utils.prune")
parametrize = nn.utils.parametrize
parametrizations = nn.utils.parametrizations
pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning", "ignore::DeprecationWarning")


class Custom(nn.Module):
    """A function of the module and its input, with the parts that it names."""

    def __init__(self, function, **parts):
        super().__init__()
        self.function = function
        for name, part in parts.items():
            setattr(self, name, part)

    def forward(self, x):
        return self.function(self, x)


def parameter(*shape):
    return nn.Parameter(torch.randn(shape))


def mlp(*widths):
    parts = []
    for fan_in, width in pairwise(widths):
        parts += [nn.Linear(fan_in, width), nn.ReLU()]
    return nn.Sequential(*parts[:-1])


def around(function, width=4, **parts):
    """A function between a layer a, from 3 inputs to 4, and a layer c, from `width` to 2."""
    whole = lambda m, x: m.c(function(m, m.a(x)))  # noqa: E731
    return Custom(whole, c=nn.Linear(width, 2), a=nn.Linear(3, 4), **parts)


def between(*parts):
    return nn.Sequential(nn.Linear(3, 4), *parts, nn.LazyLinear(2))


def built(make, shape=(3,)):
    """In float64, with running statistics and slopes that are not the initial ones."""
    torch.manual_seed(0)
    module = make().double().eval()
    with torch.no_grad():
        module(torch.zeros(1, *shape, dtype=torch.float64))
        for part in module.modules():
            if isinstance(part, nn.modules.batchnorm._BatchNorm | nn.PReLU):
                for tensor in [*part.parameters(), *part.buffers()]:
                    if tensor.is_floating_point():
                        tensor.uniform_(0.5, 2)
    return module


def in_place(m, h):
    h *= 3
    h -= 1
    return h.relu_()


def through_a_view(m, h):
    h = h.clone()
    h.view(-1, 2)[:, 0].relu_()
    return h


def overwritten(m, h):
    h = h.relu().clone()
    h[:, 0] = 2
    h[:, 1] += h[:, 2]
    return h


def filled(m, h):
    out = h.new_zeros(len(h), 5)
    out[:, :2] = h[:, 2:].relu()
    out[:, [4, 3]] = h[:, :2].abs()
    return out


def residual_in_place(m, h):
    h = h.relu()
    out = m.b(h)
    out += h
    return F.relu(out, inplace=True)


def tied(first, second, role):
    setattr(second, role, getattr(first, role))
    return nn.Sequential(nn.Linear(3, 3), nn.ReLU(), first, nn.ReLU(), second, nn.ReLU(), nn.Linear(3, 1))


def frozen(module, *names):
    for name in names:
        module.get_parameter(name).requires_grad_(False)
    return module


def parametrised(function, **parts):
    module = mlp(3, 4, 4, 2)
    parametrize.register_parametrization(module[2], "weight", Custom(function, **parts))
    return module


def adapter():
    return {"down": parameter(1, 4), "up": parameter(4, 1)}


DENSE = {
    "functional": lambda: around(lambda m, h: F.relu(torch.relu(h).contiguous().double())),
    "no activation": lambda: between(),
    "normalised": lambda: Custom(lambda m, x: 1 - 2 * m.net((x.view(len(x), -1) - 5) / 3), net=mlp(3, 4, 2)),
    "bare parameters": lambda: around(lambda m, h: (m.v + h @ m.w).relu(), w=parameter(4, 4), v=parameter(4)),
    "on the left": lambda: around(lambda m, h: (m.w @ h.relu().T).T, w=parameter(4, 4)),
    "addmm": lambda: around(
        lambda m, h: torch.addmm(m.v, h, m.w, beta=2, alpha=3).relu(), w=parameter(4, 4), v=parameter(4)
    ),
    "einsum": lambda: around(lambda m, h: torch.einsum("bi,ji->bj", h.relu(), m.w), w=parameter(4, 4)),
    "vector": lambda: Custom(lambda m, x: m.a(x).relu() @ m.v, a=nn.Linear(3, 4), v=parameter(4)),
    "on each row": lambda: around(lambda m, h: m.b(h.relu().view(-1, 2, 2)).flatten(1), b=nn.Linear(2, 2)),
    "learnt input offset": lambda: Custom(
        lambda m, x: m.c(m.a(x + m.v).relu()), a=nn.Linear(3, 4, False), c=nn.Linear(4, 1), v=parameter(3)
    ),
    "learnt output offset": lambda: Custom(lambda m, x: m.net(x) - m.v, net=mlp(3, 4, 2), v=parameter()),
    "learnt scale": lambda: around(lambda m, h: m.v * h.relu(), v=parameter(4)),
    "temperature": lambda: Custom(lambda m, x: m.net(x).relu() / m.v, net=mlp(3, 4, 2), v=parameter(1)),
    "learnt token": lambda: around(
        lambda m, h: torch.cat([h.relu(), m.v.expand(len(h), 1)], 1), 5, v=parameter(1)
    ),
    "reordered": lambda: around(lambda m, h: h.relu()[:, [2, 0, 3, 1]].flip(1).roll(1, 1)),
    "selected": lambda: Custom(lambda m, x: m.net(x)[:, 1], net=mlp(3, 4, 2)),
    "split": lambda: around(lambda m, h: torch.maximum(*h.chunk(2, 1)), 2),
    "stacked": lambda: around(lambda m, h: torch.stack([h.relu(), -h], 2).flatten(1), 8),
    "dense block": lambda: around(lambda m, h: torch.cat([h, m.b(h).relu()], 1), 6, b=nn.Linear(4, 2)),
    "residual": lambda: around(lambda m, h: h + m.b(h.relu()), b=nn.Linear(4, 4)),
    "residual in place": lambda: around(residual_in_place, b=nn.Linear(4, 4)),
    "in place": lambda: around(in_place),
    "through a view": lambda: around(through_a_view),
    "overwritten": lambda: around(overwritten),
    "filled": lambda: around(filled, 5),
    "masked": lambda: around(lambda m, h: h.relu().masked_fill(torch.arange(4) == 1, 0.5)),
    "leaky": lambda: between(nn.LeakyReLU(0.2, inplace=True)),
    "prelu": lambda: between(nn.PReLU(4)),
    "one slope": lambda: between(nn.PReLU()),
    "rrelu": lambda: between(nn.RReLU()),
    "absolute": lambda: around(lambda m, h: abs(h)),
    "relu6": lambda: around(lambda m, h: F.relu6(4 * h)),
    "hardtanh": lambda: between(nn.Hardtanh()),
    "clamp": lambda: around(lambda m, h: h.clamp(min=-0.5).clamp_max(1)),
    "learnt clamp": lambda: around(lambda m, h: h.clamp(min=m.v), v=parameter(4)),
    "maximum with 0": lambda: around(lambda m, h: torch.max(torch.zeros_like(h), h)),
    "minimum": lambda: around(lambda m, h: torch.min(h[:, :2], h[:, 2:]), 2),
    "maxout": lambda: around(lambda m, h: h.view(-1, 2, 2).max(2).values, 2),
    "threshold": lambda: between(nn.Threshold(0.25, 0.25)),
    "hardsigmoid": lambda: around(lambda m, h: F.hardsigmoid(3 * h)),
    "softshrink": lambda: between(nn.Softshrink()),
    "duelling": lambda: around(lambda m, h: (a := h.relu()) - a.mean(1, keepdim=True) + a.sum(-1)[:, None]),
    "batch norm": lambda: between(nn.BatchNorm1d(4), nn.ReLU()),
    "fixed batch norm": lambda: between(nn.ReLU(), nn.BatchNorm1d(4, affine=False)),
    "tied weights": lambda: tied(nn.Linear(3, 3), nn.Linear(3, 3), "weight"),
    "tied biases": lambda: tied(nn.Linear(3, 3), nn.Linear(3, 3), "bias"),
    "applied twice": lambda: around(lambda m, h: m.b(m.b(h.relu()).relu()), b=nn.Linear(4, 4)),
    "tied when transposed": lambda: Custom(
        lambda m, x: F.linear(m.a(x).relu(), m.a.weight.t(), m.v), a=nn.Linear(3, 4), v=parameter(3)
    ),
    "sliced weights": lambda: around(lambda m, h: (h @ m.w[:, :2]).relu() @ m.w[:2], w=parameter(4, 4)),
    "joined weights": lambda: around(
        lambda m, h: F.linear(h.relu(), torch.cat([m.u, m.w])), u=parameter(1, 4), w=parameter(3, 4)
    ),
    "frozen": lambda: frozen(mlp(3, 4, 4, 2), "0.weight", "0.bias", "4.bias"),
    "adapter beside": lambda: frozen(
        around(lambda m, h: (m.b(h) + h @ m.down.T @ m.up.T * 0.5).relu(), b=nn.Linear(4, 4), **adapter()),
        *("a.weight", "b.weight", "b.bias"),
    ),
    "adapter within": lambda: frozen(
        parametrised(lambda m, w: w + 0.5 * (m.up @ m.down), **adapter()),
        "2.parametrizations.weight.original",
    ),
    "symmetric": lambda: parametrised(lambda m, w: w.triu() + w.triu(1).T),
    "skew": lambda: parametrised(lambda m, w: w - w.T),
    "positive": lambda: parametrised(lambda m, w: F.softplus(w)),
    "scaled weights": lambda: parametrised(lambda m, w: w * torch.arange(1, 5) / 3),
    "two heads": lambda: Custom(
        lambda m, x: (m.b(h := m.a(x).relu()), {"value": m.c(h), "spread": m.v.exp()}),
        **{"a": nn.Linear(3, 4), "b": nn.Linear(4, 2), "c": nn.Linear(4, 1), "v": parameter(2)},
    ),
}


@pytest.mark.parametrize("name", DENSE)
def test_flat_modules_agree_with_autograd(name):
    module = built(DENSE[name])
    assert_agrees(fd.load(module), module)


def images(*parts):
    return nn.Sequential(*parts, nn.Flatten(), nn.LazyLinear(1))


def on_image(function, **parts):
    return images(nn.Conv2d(2, 2, 2), Custom(function, **parts))


IMAGES = {
    "strides": lambda: images(nn.Conv2d(2, 2, (2, 3), stride=(2, 1), padding=(1, 0)), nn.ReLU()),
    "groups": lambda: images(nn.Conv2d(2, 4, 2, dilation=2, groups=2, bias=False), nn.ReLU()),
    "same": lambda: images(nn.Conv2d(2, 1, 2, padding="same"), nn.ReLU()),
    "reflected": lambda: images(nn.Conv2d(2, 1, 3, 2, padding=1, padding_mode="reflect"), nn.ReLU()),
    "circular": lambda: images(nn.Conv2d(2, 1, 3, 2, padding=1, padding_mode="circular"), nn.ReLU()),
    "one axis": lambda: images(
        nn.Flatten(2), nn.Conv1d(2, 2, 3, 2), nn.ReLU(), nn.MaxPool1d(2), nn.AvgPool1d(2)
    ),
    "max pool": lambda: on_image(lambda m, h: F.max_pool2d(h.relu(), 2, ceil_mode=True)),
    "padded max pool": lambda: on_image(lambda m, h: m.pool(h), pool=nn.MaxPool2d(3, 2, 1)),
    "average pool": lambda: on_image(
        lambda m, h: F.avg_pool2d(h.relu(), 2, padding=1, count_include_pad=False)
    ),
    "partial average": lambda: on_image(lambda m, h: F.avg_pool2d(h.relu(), 2, ceil_mode=True)),
    "divisor": lambda: on_image(lambda m, h: F.avg_pool2d(h.relu(), 2, divisor_override=3)),
    "global pools": lambda: on_image(
        lambda m, h: F.adaptive_avg_pool2d(h.relu(), 1) + F.adaptive_max_pool2d(h, 1) + h.amin((2, 3), True)
    ),
    "uneven pool": lambda: on_image(lambda m, h: F.adaptive_avg_pool2d(h.relu(), (2, 3))),
    "padded and enlarged": lambda: on_image(
        lambda m, h: F.interpolate(F.pad(h.relu(), (1, -2), value=0.5), scale_factor=2)
    ),
    "residual": lambda: on_image(
        lambda m, h: (h.relu() + m.norm(m.conv(h.relu()))).relu(),
        conv=nn.Conv2d(2, 2, 1),
        norm=nn.BatchNorm2d(2),
    ),
    "prelu": lambda: images(nn.Conv2d(2, 2, 3), nn.PReLU(2)),
    "frames": lambda: images(
        Custom(lambda m, x: m.conv(x.view(-1, 1, 4, 5)).relu().view(len(x), -1), conv=nn.Conv2d(1, 1, 3))
    ),
    "channels last": lambda: on_image(lambda m, h: m.b(h.relu().permute(0, 2, 3, 1)), b=nn.Linear(2, 1)),
    "adapter": lambda: on_image(
        lambda m, h: F.conv2d(h.relu(), m.w + (m.up @ m.down).view(2, 2, 2, 2)),
        **{"w": parameter(2, 2, 2, 2).requires_grad_(False), "up": parameter(2, 1), "down": parameter(1, 8)},
    ),
}


@pytest.mark.filterwarnings("ignore:Using padding")
@pytest.mark.parametrize("name", IMAGES)
def test_convolutional_modules_agree_with_autograd(name):
    module = built(IMAGES[name], (2, 4, 5))
    assert_agrees(fd.load(module, input_shape=(2, 4, 5)), module, count=48)


@pytest.mark.parametrize(
    "ending", [nn.Tanh(), nn.Sigmoid(), nn.LogSigmoid(), nn.Softplus(), nn.Softmax(1), nn.LogSoftmax(-1)]
)
def test_endings(ending):
    module = built(lambda: nn.Sequential(mlp(3, 4, 3), ending))
    net = fd.load(module)
    assert_same(net, fd.load(module[0]))
    assert bool(net.softmax) == ("Softmax" in str(ending))
    assert_agrees(net, module, has_ending=True)
    assert_agrees(fd.load(module, softmax=False), module[0])


def test_a_softmax_on_one_head_and_the_key():
    def heads(m, x):
        h = m.a(x).relu()
        return m.b(h).softmax(1), m.c(h), F.gelu(h)

    module = built(lambda: Custom(heads, a=nn.Linear(3, 4), b=nn.Linear(4, 3), c=nn.Linear(4, 1)))
    assert "gelu in Custom.forward" in refusal(module)
    assert "'0', '1', '2'" in refusal(module, 3)
    assert fd.load(module, key=1).architecture == (3, 4, 1)
    assert noted(fd.load(module, key=1), "not counted: 'b.weight', 'b.bias'")
    two = Custom(lambda m, x: m.net(x)[:2], net=module)
    assert fd.load(two).softmax == ((0, 1, 2),)
    assert_agrees(fd.load(two), two, has_ending=True)


@pytest.mark.parametrize("mask_is", ["pruning", "a buffer", "a frozen parameter"])
def test_masked_entries_are_no_parameters(mask_is):
    module = built(lambda: mlp(3, 4, 4, 2))
    mask = (torch.arange(16).view(4, 4) % 3 > 0).double()
    if mask_is == "pruning":
        prune.custom_from_mask(module[2], "weight", mask)
    else:
        held = nn.Buffer(mask) if mask_is == "a buffer" else nn.Parameter(mask, requires_grad=False)
        parametrize.register_parametrization(module[2], "weight", Custom(lambda m, w: w * m.mask, mask=held))
    net = fd.load(module)
    assert net.graph.tensors["2.weight"].mask.tolist() == mask.tolist()
    assert_agrees(net, module, parameters=46 - 6)
    assert fd.load(module, free="*").parameters == 46
    assert fd.load(module, free="2.*").parameters == 14


def test_pruned_filters_and_biases():
    module = built(lambda: images(nn.Conv2d(2, 3, 3), nn.ReLU()), (2, 4, 5))
    prune.ln_structured(module[0], "weight", 1, n=2, dim=0)
    prune.l1_unstructured(module[0], "bias", 1)
    assert_agrees(fd.load(module, input_shape=(2, 4, 5)), module, parameters=76 - 19, count=64)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("dim", [0, 1, None])
@pytest.mark.parametrize("normalise", [nn.utils.weight_norm, parametrizations.weight_norm])
def test_weight_normalisation_live_and_stored(normalise, dim, dtype):
    module = built(lambda: mlp(3, 4, 2)).to(dtype)
    normalise(module[0], dim=dim)
    net = fd.load(module)
    assert net.is_chain and "0.weight" in net.graph.tensors and not noted(net, "not counted")
    assert_same(net, fd.load(module.state_dict(), activation="relu"))
    assert_agrees(net, module.double(), parameters=26)


def test_weight_normalisation_that_is_not_onto_is_refused():
    module = mlp(3, 4, 2)
    nn.utils.weight_norm(module[0])
    assert "not trained alike" in refusal(frozen(module, "0.weight_g"))
    module[0].weight_g.data[0] = 0
    assert "a length or a direction is 0" in refusal(module)
    assert "a length or a direction is 0" in refusal(module.state_dict(), activation="relu")


def test_a_module_with_nothing_to_train_is_a_copy_for_inference():
    module = mlp(3, 4, 2)
    with torch.inference_mode():
        assert_same(fd.load(copy.deepcopy(module)), fd.load(module))
    with torch.autocast("cpu"):
        assert fd.load(module).parameters == 26
    assert fd.load(module.requires_grad_(False)).parameters == 26


@pytest.mark.parametrize(
    "features",
    [
        lambda m, x: m.a(x).detach(),
        torch.no_grad()(lambda m, x: m.a(x)),
        lambda m, x: F.linear(x, m.a.weight.data, m.a.bias.data),
    ],
)
def test_what_no_gradient_reaches_is_frozen(features):
    module = built(
        lambda: Custom(lambda m, x: m.c(features(m, x).relu()), a=nn.Linear(3, 4), c=nn.Linear(4, 2))
    )
    assert_agrees(fd.load(module), module, parameters=10)
    assert fd.load(module, free="*").parameters == 26


def test_forward_may_use_inference_mode():
    module = built(lambda: images(nn.Conv2d(2, 2, 2), nn.BatchNorm2d(2), nn.PReLU()), (2, 3, 3))
    wrapped = Custom(torch.inference_mode()(lambda m, x: m.net(x)), net=module)
    assert_agrees(fd.load(wrapped, input_shape=(2, 3, 3)), module)


def test_parameters_that_share_memory_or_are_not_listed():
    module = mlp(3, 4, 3)
    module[2].weight = nn.Parameter(module[0].weight.t())
    assert fd.load(module).parameters == 19
    module = mlp(3, 4, 2)
    nn.utils.vector_to_parameters(torch.randn(26), module.parameters())
    assert fd.load(module).parameters == 26
    hidden = [nn.Linear(4, 4)]
    assert fd.load(around(lambda m, h: hidden[0](h.relu()))).parameters == 46


def test_hooks_act_and_the_module_is_left_as_it_was():
    module = nn.Sequential(
        nn.Linear(3, 4), nn.BatchNorm1d(4), nn.ReLU(), nn.Dropout(), nn.Linear(4, 2)
    ).double()
    module[4].register_forward_hook(lambda _, __, y: 2 * y)
    before = copy.deepcopy(module.state_dict())
    generator = torch.get_rng_state()
    net = fd.load(module)
    assert all(part.training for part in module.modules()) and len(module[4]._forward_hooks) == 1
    assert all(torch.equal(tensor, before[name]) for name, tensor in module.state_dict().items())
    assert torch.equal(generator, torch.get_rng_state())
    assert noted(net, "Dropout") and noted(fd.load(around(lambda m, h: F.dropout(h))), "Dropout")
    assert not fd.load(mlp(3, 2)).notes
    assert_agrees(net, module)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_narrow_floats_keep_their_values(dtype):
    module = mlp(3, 4, 2).to(dtype)
    assert fd.load(module).layers[1].weights.tolist() == module[2].weight.tolist()


def test_a_predicted_label_beside_its_scores_is_left_out():
    module = Custom(lambda m, x: (y := m.a(x), y.argmax(1)), a=nn.Linear(3, 2))
    assert fd.load(module).outputs == 2
    assert "argmax" in refusal(module, 1)


def test_a_script_is_followed():
    module = mlp(3, 4, 2)
    assert_same(fd.load(torch.jit.script(module)), fd.load(module))


def spectral():
    module = mlp(3, 4, 2)
    parametrizations.spectral_norm(module[0])
    return module


def stale():
    weights = parameter(4, 4)
    doubled = 2 * weights
    return around(lambda m, h: h @ doubled, w=weights)


def half_pruned():
    module = tied(nn.Linear(3, 3), nn.Linear(3, 3), "weight")
    prune.l1_unstructured(module[2], "weight", 2)
    return module


REFUSED = {
    "module '1' (Tanh)": lambda: nn.Sequential(nn.Linear(3, 4), nn.Tanh(), nn.Linear(4, 1)),
    "module '1' (GELU)": lambda: nn.Sequential(nn.Linear(3, 4), nn.GELU(), nn.Linear(4, 1)),
    "module '1' (LayerNorm)": lambda: nn.Sequential(nn.Linear(3, 4), nn.LayerNorm(4)),
    "jumps": lambda: around(lambda m, h: F.threshold(h, 0.5, 0)),
    "multiplies": lambda: around(lambda m, h: h * h),
    "gt in": lambda: around(lambda m, h: torch.where(h > 0, h, 1)),
    "to_copy in": lambda: around(lambda m, h: h.long().float()),
    "not its indices": lambda: around(lambda m, h: h[:, h.max(1).indices], 1),
    "branches on": lambda: around(lambda m, h: h if h.sum() > 0 else -h),
    "random numbers": lambda: around(lambda m, h: h + torch.randn(4)),
    "does not compute what the model does": lambda: around(lambda m, h: h + torch.tensor(h.tolist()).sin()),
    "where the model gives": lambda: around(lambda m, h: h - h.mean(0)),
    "may change the dimension": spectral,
    "before `forward` began": stale,
    "in two ways": half_pruned,
    "give input_shape": lambda: nn.Sequential(nn.Conv2d(1, 2, 3), nn.Flatten(), nn.Linear(8, 1)),
    "several sizes": lambda: Custom(lambda m, x: m.a(x[:, :3]) + m.a(x[:, -3:]), a=nn.Linear(3, 1)),
    "no values yet": lambda: between(),
    "no parameters": nn.ReLU,
    "returns a Normal": lambda: Custom(lambda m, x: torch.distributions.Normal(m.a(x), 1), a=nn.Linear(3, 1)),
}


@pytest.mark.parametrize("words", REFUSED)
def test_what_cannot_be_analysed_is_refused_by_name(words):
    assert words in refusal(REFUSED[words]())


def test_options_that_do_not_fit_are_refused():
    assert "fails on a batch of shape (1, 5)" in refusal(mlp(3, 2), input_shape=(5,))
    assert "products or more" in refusal(nn.Conv1d(1, 1, 5000), input_shape=(1, 20_000))
    assert "records its own activations" in refusal(mlp(3, 2), activation="relu")


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("dynamo", [False, pytest.param(True, marks=pytest.mark.slow)])
@pytest.mark.parametrize("name", ["normalised", "bare parameters", "no activation"])
def test_what_torch_exports_to_onnx(tmp_path, name, dynamo):
    if dynamo:
        pytest.importorskip("onnxscript")
    module = built(DENSE[name]).float()
    torch.onnx.export(module, (torch.zeros(5, 3),), tmp_path / "m.onnx", dynamo=dynamo)
    assert_same(fd.load(tmp_path / "m.onnx"), fd.load(module))
