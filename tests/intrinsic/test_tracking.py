import pytest

import exactfd as fd
from exactfd.formats import read_table
from exactfd.intrinsic import Tracker, estimate

torch = pytest.importorskip("torch")
nn = torch.nn


@pytest.fixture
def inputs():
    torch.manual_seed(0)
    return torch.randn(200, 2, dtype=torch.float64)


def test_a_record_against_autograd(inputs, tmp_path):
    model = nn.Sequential(nn.Linear(2, 6), nn.ReLU(inplace=True), nn.Linear(6, 2)).double()
    tracker = Tracker(inputs, 10, layers=["0"], dimension_points=7)
    record = tracker.record(model, epoch=3, loss=torch.tensor(0.5))
    assert record["lid"] == pytest.approx(estimate(model(inputs), 10).mean)
    assert record["lid 0"] == pytest.approx(estimate(model[0](inputs), 10).mean)
    gradients = (
        torch.autograd.grad(y, list(model.parameters()), retain_graph=True) for y in model(inputs[:7]).ravel()
    )
    jacobian = torch.stack([torch.cat([part.ravel() for part in row]) for row in gradients])
    assert record["dimension"] == torch.linalg.matrix_rank(jacobian)
    tracker.save(tmp_path / "history.csv")
    assert read_table(tmp_path / "history.csv").floats(["epoch", "loss"]).tolist() == [[3, 0.5]]


def test_training_is_not_disturbed(inputs):
    model = nn.Sequential(nn.Linear(2, 6), nn.BatchNorm1d(6), nn.GELU(), nn.Dropout())
    model[1].eval()
    state = torch.get_rng_state()
    record = Tracker(inputs.numpy(), 10).record(model)
    assert record["dimension"] is None and "dimension: " in record["notes"] and record["lid"] > 1
    assert [module.training for module in model.modules()] == [True, True, False, True, True]
    assert torch.equal(state, torch.get_rng_state()) and not model._forward_hooks


@pytest.mark.parametrize(("value", "note"), [(0.0, "1 distinct row"), (float("nan"), "NaN")])
def test_a_collapsed_model_does_not_end_the_training(inputs, value, note):
    model = nn.Linear(2, 3)
    nn.init.constant_(model.weight, value)
    record = Tracker(inputs, 10).record(model)
    assert record["lid"] is None and note in record["notes"]


def test_mistakes_are_caught_at_once(inputs):
    with pytest.raises(fd.InputError, match="too large"):
        Tracker(inputs, 200)
    with pytest.raises(fd.InputError, match="no layer 'fc'"):
        Tracker(inputs, 10, layers=["fc"]).record(nn.Sequential(nn.Linear(2, 2)))


def test_a_convolutional_model_against_autograd():
    torch.manual_seed(0)
    images = torch.randn(40, 1, 4, 4, dtype=torch.float64)
    layers = nn.Conv2d(1, 2, 2), nn.LeakyReLU(0.25), nn.MaxPool2d(2), nn.Flatten(), nn.Linear(2, 2)
    model = nn.Sequential(*layers).double()
    record = Tracker(images, 10, dimension_points=12).record(model)
    outputs = model(images[:12]).ravel()
    gradients = (torch.autograd.grad(y, list(model.parameters()), retain_graph=True) for y in outputs)
    jacobian = torch.stack([torch.cat([part.ravel() for part in row]) for row in gradients])
    assert record["dimension"] == torch.linalg.matrix_rank(jacobian), record["notes"]
