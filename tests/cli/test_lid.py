import numpy as np
import pytest

import exactfd as fd
from exactfd.formats import read_table
from tests.intrinsic import plain

DATA = np.random.default_rng(0).normal(size=(130, 3))


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("data.npy", DATA)
    return tmp_path


def test_the_summary_counts_a_repeated_row_once(cli, folder, caplog):
    np.savetxt(
        "data.csv", np.c_[DATA, np.arange(130) * 50][[*range(130), 5]], header="x y z label", comments=""
    )
    done = cli("lid", "data.csv", "--json", "--output", "each.csv", "--plot", "lid.svg")
    expected = [plain.estimate_at(DATA, point, 100, "mle") for point in DATA]
    assert done.json["mean"] == pytest.approx(np.mean(expected))
    assert done.json["median"] == pytest.approx(np.median(expected))
    assert (done.json["points"], done.json["repeats"]) == (130, 1)
    assert "1 repeated row " in done.err and "'label' holds labels" in caplog.text
    np.testing.assert_allclose(read_table("each.csv").floats(["lid"])[:, 0], [*expected, expected[5]])
    assert f"mean {np.mean(expected):.2f}" in (folder / "lid.svg").read_text()


def test_queries_and_samples(cli):
    np.save("queries.npy", [[0, 0, 0.0]])
    done = cli("lid", "data.npy", "--queries", "queries.npy", "-k", 9, "--method", "TLE", "--json")
    assert done.json["mean"] == pytest.approx(plain.estimate_at(DATA, [0, 0, 0], 9, "tle"))
    assert "from 20 points (mle, k = 100)" in cli("lid", "data.npy", "--sample", 20).out


def test_through_a_network(cli):
    fd.Network([([[1, 0, 0], [0, 1, 0]], [9, 9]), ([[1, 1]], [-99]), ([[1]], [0])]).save("net.json")
    layers = cli("lid", "data.npy", "-k", 9, "--through", "net.json", "--json").json["layers"]
    assert layers[1]["mean"] == pytest.approx(fd.lid(DATA[:, :2], 9).mean()) and layers[2]["mean"] is None
    done = cli("lid", "data.npy", "-k", 9, "--through", "net.json", "--plot", "layers.png")
    assert done.status == 0 and "layer 3" in done.out and "layer 2 has no estimate" in done.err


def test_neurons_on_bytes(cli, folder, caplog):
    images = plain.write_idx(folder / "images-idx3-ubyte", np.arange(0, 250, 25, np.uint8).reshape(10, 1, 1))
    labels = plain.write_idx(folder / "labels-idx1-ubyte", np.array([3] * 6 + [5] * 4, np.uint8))
    fd.Network([([[1]], [-0.75]), ([[1]], None)]).save("net.json")
    done = cli("neurons", "net.json", images, "--labels", labels, "--json")
    assert done.json["neurons"][0]["type"] == "inverted" and "divided by 255" in caplog.text
    assert done.json["neurons"][0]["low"] == {"size": 8, "dominant": 3, "share": 0.75, "lid": None}
    assert cli("neurons", "net.json", images, "--scale", 1, "--json").json["types"]["normal"] == 1


def test_the_neurons_table_and_plot(cli, folder):
    (folder / "labels.csv").write_text("=A1\n" * 130)
    done = cli(
        "neurons", "3,4,1", "data.npy", "--labels", "labels.csv", "--output", "n.csv", "--plot", "n.svg"
    )
    assert (
        "high LID" in done.out and "at least 2/3" in done.out and "dominant" in (folder / "n.svg").read_text()
    )
    assert read_table("n.csv").column("high class") == ["'=A1"] * 4
    assert "LID" not in cli("neurons", "3,4,1", "data.npy", "--no-lid").out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("lid data.npy -k 130", "at most 129"),
        ("lid absent.npy", "cannot read"),
        ("lid data.npy --plot lid.gif", ".png"),
        ("lid data.npy --output no/lid.csv", "cannot write"),
        ("lid data.npy --through 2,2,1", "3 columns but the network has 2"),
        ("lid data.npy --through 3,2,1 --queries data.npy", "does not go with"),
        ("neurons 3,2,1 data.npy --labels data.npy", "labels of shape (130, 3)"),
        ("neurons 3,100000,1 data.npy", "the limit here"),
        ("lid data.npy --through 3,2,1 --scale 1e308", "times 1e+308"),
        ("neurons 3,2,1 data.npy --scale nan", "--scale"),
    ],
)
def test_bad_input(cli, arguments, message):
    done = cli(*arguments.split())
    assert (done.status, done.out, done.err.count("\n")) == (2, "", 1) and message in done.err


def test_scales(cli, folder):
    done = cli("lid", "data.npy", "--scales", "--json", "--plot", "s.svg", "--output", "s.csv")
    assert [scale["k"] for scale in done.json["scales"]] == [2, 4, 8, 16, 32, 64]
    assert read_table("s.csv").floats(["dimension"])[0, 0] == done.json["scales"][0]["dimension"]
    assert "k = 64" in (folder / "s.svg").read_text()
    assert "95% interval" in cli("lid", "data.npy", "--scales").out


def test_a_matrix_of_distances(cli):
    np.save("d.npy", np.linalg.norm(DATA[:, None] - DATA, axis=2))
    assert "--metric precomputed" in cli("lid", "d.npy").err
    given = cli("lid", "d.npy", "--metric", "precomputed", "--json").json
    own = cli("lid", "data.npy", "--json").json
    assert [given["dimension"], *given["interval"]] == pytest.approx([own["dimension"], *own["interval"]])
