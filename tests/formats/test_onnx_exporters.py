"""What torch's two exporters really write."""

import pytest

import exactfd as fd
from tests.formats.support import noted
from tests.formats.test_onnx import assert_close, model_outputs

torch = pytest.importorskip("torch")
nn = torch.nn
functional = nn.functional
pytestmark = pytest.mark.filterwarnings("ignore")


class Everything(nn.Module):
    def __init__(self):
        super().__init__()
        self.convolution = nn.Conv2d(1, 2, 3, padding="same", bias=False)
        self.slopes = nn.PReLU(2)
        self.norm = nn.BatchNorm2d(2)
        self.hidden = nn.Linear(8, 4)
        self.fixed_norm = nn.BatchNorm1d(4, affine=False)
        self.value = nn.Linear(4, 1)

    def forward(self, x):
        x = functional.pad(self.norm(self.slopes(self.convolution(x))), (1, 0, 0, 1))
        x = functional.avg_pool2d(functional.relu6(functional.max_pool2d(x, 2, ceil_mode=True)), 2)
        a, b = self.fixed_norm(self.hidden(x.view(x.size(0), -1))).chunk(2, 1)
        x = torch.cat([torch.maximum(a, b), functional.hardtanh(a)], 1)
        return self.value(x).squeeze(-1), x.softmax(1)


def chain():
    torch.manual_seed(0)
    return nn.Sequential(nn.Linear(2, 2), nn.ReLU(), nn.Linear(2, 2), nn.ReLU(), nn.Linear(2, 1))


@pytest.fixture
def exported(tmp_path):
    def export(module, shape=(2,), dynamo=False, free=None, **options):
        if dynamo:
            pytest.importorskip("onnxscript")
        path = tmp_path / "m.onnx"
        torch.onnx.export(
            module.eval(), (torch.randn(2, *shape),), path, dynamo=dynamo, verbose=False, **options
        )
        return fd.load(path, free=free)

    return export


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"do_constant_folding": False, "input_names": ["x"], "dynamic_axes": {"x": {0: "n"}}},
        pytest.param({"dynamo": True, "dynamic_shapes": ({0: "n"},)}, marks=pytest.mark.slow),
    ],
)
def test_every_kind_of_layer(exported, options):
    torch.manual_seed(0)
    module = Everything()
    net = exported(module, (1, 6, 6), **options)
    assert net.parameters == sum(parameter.numel() for parameter in module.parameters())
    x = torch.randn(2, 1, 6, 6)
    assert_close(model_outputs(net, x.numpy()), torch.column_stack(module(x)).detach().numpy())


def test_equal_weights_are_two_and_tied_ones_are_one(exported):
    module = chain()
    module[2].load_state_dict(module[0].state_dict())
    assert exported(module).parameters == 15
    module[2].weight = module[0].weight
    net = exported(module)
    assert net.parameters == 11
    assert noted(net, "merge")


def test_a_pruning_mask_counts_unless_the_exporter_folds_it(exported):
    from torch.nn.utils import prune

    module = chain()
    prune.l1_unstructured(module[2], "weight", 3)
    assert exported(module, do_constant_folding=False).parameters == 12
    with pytest.raises(fd.InputError, match="pruning mask"):
        exported(module)
    assert exported(module, free="*").parameters == 15


class Offsets(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = chain()
        self.gain = nn.Parameter(torch.tensor([0.5, 3.0]))
        self.register_buffer("mean", torch.tensor([1.0, 2.0]))

    def forward(self, x):
        return self.body((x - self.mean) * self.gain * 1.5)


class TiedDecoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.encoder = nn.Linear(2, 3)

    def forward(self, x):
        return functional.linear(self.encoder(x).relu(), self.encoder.weight.T)


def test_a_tensor_that_may_be_learnt_is_asked_about(exported):
    with pytest.raises(fd.InputError, match="whether 'gain' was learnt"):
        exported(Offsets())
    assert exported(Offsets(), free="*").parameters == 15
    assert exported(Offsets(), free=["*", "gain"]).parameters == 17


@pytest.mark.slow
def test_the_newer_exporter_records_what_is_learnt(exported):
    from torch.nn.utils import prune

    assert exported(Offsets(), dynamo=True).parameters == 17
    pruned = chain()
    prune.l1_unstructured(pruned[2], "weight", 3)
    with pytest.raises(fd.InputError, match="pruning mask"):
        exported(pruned, dynamo=True)
    merged = chain()
    merged[2].load_state_dict(merged[0].state_dict())
    with pytest.raises(fd.InputError, match="merged"):
        exported(merged, dynamo=True)
    with pytest.raises(fd.InputError, match="several tensors"):
        exported(TiedDecoder(), dynamo=True)


def test_weight_normalisation_leaves_the_weights_free(exported):
    module = chain()
    nn.utils.parametrizations.weight_norm(module[2])
    assert exported(module).is_chain
