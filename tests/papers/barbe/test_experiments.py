import sys

import numpy as np
import pytest

import exactfd as fd
from exactfd.formats import read_table
from exactfd.papers.barbe.experiments import autoencoders, findings, plan, tasks
from exactfd.papers.context import Context
from tests.intrinsic import plain

FIGURES = range(1, 9)


def curve(*lids):
    return [{"epoch": epoch, "lid": lid, "error": 1 / (1 + epoch)} for epoch, lid in enumerate(lids)]


def layer(normal=0, balanced=0, inverted=0, small=(5, 0.5)):
    def neuron(name, high):
        sides = [{"size": size, "dominant": 1} for size in (high, 100 - high)]
        for side in sides:
            side["lid"], side["share"] = small if side["size"] < 50 else (10, 0.1)
        return {"layer": 1, "neuron": 1, "type": name, "high": sides[0], "low": sides[1]}

    return (
        [neuron("normal", 90)] * normal
        + [neuron("balanced", 50)] * balanced
        + [neuron("inverted", 10)] * inverted
    )


def outputs(mean):
    return lambda task: {
        "mean": 20 if task["model"] == "data" else mean(int(task["model"][1:])),
        "error": 0,
        "values": [],
    }


def by_data(mnist, cifar, hasy):
    return lambda task: layer(
        normal=(n := {"mnist": mnist, "cifar-10": cifar, "hasy": hasy}[task["dataset"]]), inverted=10 - n
    )


# Measurements that stand in for training: (figures, the task replaced, as the report says, otherwise).
PLANTED = [
    (
        (1, 2),
        "output_lid",
        outputs(np.log),
        [outputs(float), outputs(lambda n: 1 / n), outputs(lambda n: None)],
    ),
    (
        (3, 4),
        "lid_during_training",
        lambda task: curve(9, 4, 7),
        [
            lambda task, lids=lids: curve(*lids)
            for lids in [(9, 7, 4), (4, 7, 9), (5, 4.9, 5), (9, 4, 7, None)]
        ],
    ),
    (
        (5,),
        "activation_sets",
        lambda task: layer(9, 0, 1),
        [
            lambda task: layer(9, small=(12, 0.5)),
            lambda task: layer(9, small=(5, 0.1)),
            lambda task: layer(0, 9),
        ],
    ),
    (
        (6,),
        "activation_sets",
        lambda task: layer(9, 0, 1),
        [lambda task: layer(1, 0, 9), lambda task: layer(7, 3), lambda task: layer(9, 0, task["seed"])],
    ),
    (
        (7,),
        "activation_sets",
        lambda task: layer(3, 3, 3),
        [lambda task: layer(64, 0, int(task["model"][1:]))],
    ),
    ((8,), "activation_sets", by_data(9, 5, 1), [by_data(9, 10, 1), by_data(9, 8, 7), by_data(4, 3, 1)]),
]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    plain.write_mnist(tmp_path / "data", 130)
    plain.write_cifar(tmp_path / "data")
    plain.write_hasy(tmp_path / "data")
    monkeypatch.setenv("EXACTFD_DATA", str(tmp_path / "data"))
    return tmp_path / "data"


@pytest.mark.parametrize(
    ("figure", "task", "good", "bad"), [(n, *case[1:]) for case in PLANTED for n in case[0]]
)
def test_each_row_of_verify_can_fail(figure, task, good, bad, folder, monkeypatch):
    monkeypatch.setattr(autoencoders, "pytorch", lambda: None)
    for measure, verdict in [(good, "reproduced"), *((each, "not-reproduced") for each in bad)]:
        monkeypatch.setattr(tasks, task, measure)
        assert fd.verify(f"barbe-fig-{figure}")[0].verdict == verdict


def test_a_missing_set_can_refute_but_not_confirm(folder, monkeypatch):
    monkeypatch.setattr(autoencoders, "pytorch", lambda: None)
    (folder / "hasy-data-labels.csv").unlink()
    for measure, verdict in ((by_data(9, 5, 1), "not-checkable"), (by_data(9, 10, 1), "not-reproduced")):
        monkeypatch.setattr(tasks, "activation_sets", measure)
        (row,) = fd.verify("barbe-fig-8")
        assert row.verdict == verdict and "HASYv2 not found" in row.scope


@pytest.mark.parametrize("thorough", [False, True])
def test_verify_without_torch_or_data_claims_nothing(thorough, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    monkeypatch.delenv("EXACTFD_DATA", raising=False)
    rows = fd.verify([f"barbe-fig-{n}" for n in FIGURES], thorough=thorough)
    assert len(rows) == 8 and all(r.verdict == "not-checkable" and "nothing was run" in r.scope for r in rows)


def test_reproduce_names_what_it_lacks(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(autoencoders, "pytorch", lambda: None)
    done = cli("reproduce", "barbe-fig-2", "--data", tmp_path, "--out", tmp_path / "out")
    assert done.status == 2 and "CIFAR-10 (no data_batch_1.bin)" in done.err
    monkeypatch.undo()
    monkeypatch.setitem(sys.modules, "torch", None)
    done = cli("reproduce", "barbe-fig-3", "--out", tmp_path / "out")
    assert done.status == 2 and "needs torch" in done.err


def test_the_sigmoid(cli, tmp_path):
    (record,) = cli("reproduce", "barbe-fig-10", "--out", tmp_path, "--json").json
    x, y = read_table(tmp_path / "barbe-fig-10.csv").floats().T
    np.testing.assert_allclose(y, x / (2 + 2 * np.cosh(x)), atol=1e-15)
    assert record["peak"] == pytest.approx([1.54340, 0.22387], abs=1e-5)


@pytest.mark.parametrize("model", ["D16", "C2"])
def test_training_is_seeded_and_lowers_the_error(model):
    pytest.importorskip("torch")
    pytest.importorskip("sklearn")
    short = plan.TrainingPlan(Context(), "mnist").task(model, epochs=1, limit=400, sample=20, rate=0.02)
    first, again, longer = (tasks.output_lid(task) for task in (short, short, short | {"epochs": 10}))
    assert first == again and longer["error"] < first["error"] * 0.7


@pytest.mark.parametrize(
    "figure", [1, 3, 5, 8, *(pytest.param(n, marks=pytest.mark.slow) for n in (2, 4, 6, 7))]
)
def test_the_built_in_set_tests_no_claim(cli, tmp_path, monkeypatch, figure):
    pytest.importorskip("torch")
    pytest.importorskip("sklearn")
    monkeypatch.setattr(plan, "SMALL", plan.RunSize(150, 2, 30, (8, 16), (2,), (8, 16), 1))
    (record,) = cli("reproduce", f"barbe-fig-{figure}", "--out", tmp_path, "--jobs", 1, "--json").json
    assert record["verdict"] == "not-checkable" and "does not test the report's claim" in record["summary"]
    assert len(read_table(tmp_path / f"barbe-fig-{figure}.csv")) > 2
    assert (tmp_path / f"barbe-fig-{figure}.png").read_bytes().startswith(b"\x89PNG")


def test_bright_images_do_not_kill_the_neurons():
    pytest.importorskip("torch")
    rng = np.random.default_rng(0)
    images = (120 + rng.integers(-50, 50, (256, 3, 1, 1)) + rng.integers(0, 20, (256, 3, 32, 32))).astype(
        np.uint8
    )
    model = autoencoders.build("D16", images.shape[1:], 0)
    assert list(autoencoders.train(model, images, 15, plan.RATE, 0))[-1] == 30
    assert (model[:3](autoencoders.pixels(images)) > 0).any(dim=0).sum() >= 8


def test_type_shares():
    assert findings.type_shares(layer(2, 1, 1)) == {"normal": 0.5, "balanced": 0.25, "inverted": 0.25}
