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
    def export(module, shape=(2,), dynamo=False, **options):
        path = tmp_path / "m.onnx"
        torch.onnx.export(
            module.eval(), (torch.randn(2, *shape),), path, dynamo=dynamo, verbose=False, **options
        )
        return fd.load(path)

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
    if "dynamo" in options:
        pytest.importorskip("onnxscript")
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
    assert noted(exported(module), "pruning mask")


def test_weight_normalisation_leaves_the_weights_free(exported):
    module = chain()
    nn.utils.parametrizations.weight_norm(module[2])
    assert exported(module).is_chain
