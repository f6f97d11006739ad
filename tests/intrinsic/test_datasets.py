import hashlib
import tarfile
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pytest

from exactfd import InputError
from exactfd.intrinsic.datasets import download, load_images, read_data, read_labels
from tests.intrinsic import plain


@pytest.mark.parametrize("dtype", ["u1", "i1", "i2", "i4", "f4", "f8"])
@pytest.mark.parametrize("name", ["images-idx3-ubyte", "images.idx3-ubyte.gz", "IMAGES.IDX"])
def test_idx(tmp_path, dtype, name):
    images = (plain.pictures(5, (2, 3)) - np.int64(100)).astype(dtype)
    data = read_data(plain.write_idx(tmp_path / name, images))
    assert (data.rows == images.reshape(5, 6)).all() and data.pixels == (dtype == "u1")


def test_numpy_files(tmp_path):
    x, y = np.random.default_rng(0).random((6, 2)), np.arange(6) % 3
    np.save(tmp_path / "x.npy", x)
    np.save(tmp_path / "hot.npy", np.eye(3)[y])
    np.savez_compressed(tmp_path / "one.npz", x=x, y=y)
    np.savez(tmp_path / "two.npz", train=x[:2], test=x)
    for data in (
        read_data(tmp_path / "x.npy"),
        read_data(tmp_path / "one.npz"),
        read_data(tmp_path / "two.npz", "test"),
    ):
        assert (data.rows == x).all()
    assert (
        read_labels(tmp_path / "hot.npy", 6).tolist()
        == read_labels(tmp_path / "one.npz", 6).tolist()
        == y.tolist()
    )
    with pytest.raises(InputError, match="'train', 'test': choose one with --array"):
        read_data(tmp_path / "two.npz")


@pytest.mark.parametrize(
    ("text", "labels"),
    [
        ("1\n2\n1\n", [1, 2, 1]),
        ("Digit\r\n1.0\r\n\r\n2\r\n1\r\n", [1, 2, 1]),
        ("cat\ndog\ncat\n", ["cat", "dog", "cat"]),
        ("animal\ncat\ndog\ncat\n", ["cat", "dog", "cat"]),
        ("id;Label\n7;cat\n8;dog\n9;cat\n", ["cat", "dog", "cat"]),
        ("id,label\na,cat\nb,dog\nc,cat\n", ["cat", "dog", "cat"]),
        ("red fox\nbig dog\nred fox\n", ["red fox", "big dog", "red fox"]),
        ("Pets\n\nanimal\ncat\ndog\nCAT \n", ["cat", "dog", "cat"]),
        ("a\nA\na\n", ["a", "A", "a"]),
        ("1,2,1\n", [1, 2, 1]),
    ],
)
def test_labels_as_people_save_them(tmp_path, text, labels):
    (tmp_path / "labels.csv").write_text(text)
    assert read_labels(tmp_path / "labels.csv", 3).tolist() == labels


def test_one_label_too_many_is_no_header(tmp_path):
    (tmp_path / "labels.csv").write_text("cat\ndog\ncat\ndog\n")
    with pytest.raises(InputError, match="4 labels, but the data has 3 rows"):
        read_labels(tmp_path / "labels.csv", 3)


@pytest.mark.parametrize("cell", ["NaN", "n/a", "inf"])
def test_a_missing_label_is_no_class(tmp_path, cell):
    (tmp_path / "labels.csv").write_text(f"label\n1\n{cell}\n2\n")
    with pytest.raises(InputError, match=f"label 2 is '{cell}'"):
        read_labels(tmp_path / "labels.csv", 3)


@pytest.mark.parametrize(
    "text",
    [
        "x,y,species\n0,1,cat\n2,3,dog\n",
        "name,x,,y,class\nTom,0,,1,cat\nRex,2,,3,dog\n",
        "0,1,cat\n2,3,dog\n",
    ],
)
def test_columns_of_words_are_no_coordinates(tmp_path, text):
    (tmp_path / "data.csv").write_text(text)
    data = read_data(tmp_path / "data.csv")
    assert (data.labels.tolist(), data.rows.tolist()) == (["cat", "dog"], [[0, 1], [2, 3]]) and data.notes


def test_a_missing_label_does_not_cost_the_points(tmp_path):
    (tmp_path / "data.csv").write_text("x,label\n0,cat\n2,\n")
    data = read_data(tmp_path / "data.csv")
    assert data.rows.tolist() == [[0], [2]] and data.labels is None and "label 2 is ''" in data.notes[0]


def test_a_label_column_by_position(tmp_path):
    (tmp_path / "data.csv").write_text("7,0,1\n9,2,3\n")
    data = read_data(tmp_path / "data.csv", label_column="1")
    assert (data.labels.tolist(), data.rows.tolist()) == ([7, 9], [[0, 1], [2, 3]])


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.idx", b"", "not an IDX file"),
        ("a.idx", b"\0\0\x08\x02\xff\xff\xff\xff\xff\xff\xff\xff", "0 bytes follow"),
        ("a-ubyte", b"\x1f\x8b\x08\0", "end its name in .gz"),
        ("a.bin", b"\0" * 3074, "3,073-byte records"),
        ("a.bin", b"\x0a" * 3073, "3,073-byte records"),
        ("data_batch_1", b"\x80\x02", "pickle"),
        ("a.npy", b"\x93NUMPY", "not a whole .npy"),
        ("a.npz", b"PK", "not a whole .npz"),
        ("a.csv", b"x,y\n1,nan\n3,nan\n", "line 2, column 2"),
        ("a.csv", b"x,y\n1,2\n3,nan\n", "line 3, column 2"),
    ],
)
def test_damaged_files(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_data(tmp_path / name)


def test_objects_are_never_unpickled(tmp_path):
    np.save(tmp_path / "a.npy", np.array([{}, {}]))
    with pytest.raises(InputError, match="Object arrays"):
        read_data(tmp_path / "a.npy")


def test_the_three_layouts_in_one_folder(tmp_path):
    plain.write_mnist(tmp_path / "FashionMNIST" / "raw", 11)
    plain.write_mnist(tmp_path / "KMNIST" / "raw", 12)
    plain.write_mnist(tmp_path / "MNIST" / "raw")
    plain.write_cifar(tmp_path / "cifar-10-batches-bin")
    plain.write_hasy(tmp_path)
    mnist, cifar, hasy = (load_images(name, tmp_path) for name in ("mnist", "cifar-10", "hasy"))
    assert np.array_equal(mnist.validation[:, 0], plain.pictures(30, (28, 28), 1)) and mnist.labels[13] == 3
    assert np.array_equal(cifar.train[4:8], plain.pictures(4, (3, 32, 32), 1)) and len(cifar.train) == 20
    assert (
        cifar.labels.tolist() == [0, 1, 2, 3] and len(load_images("cifar-10", tmp_path, limit=5).train) == 5
    )
    black = [images.reshape(6, -1).argmin(axis=1) for images in (hasy.train, hasy.validation)]
    assert sorted(np.concatenate(black)) == list(range(12)) and (hasy.labels == 31 + black[1]).all()
    (tmp_path / "hasy-data" / "v2-00003.png").write_bytes(b"")
    with pytest.raises(InputError, match=r"v2-00003\.png"):
        load_images("hasy", tmp_path)


class Quiet(SimpleHTTPRequestHandler):
    def log_message(self, *arguments):
        self.server.asked += 1


@pytest.fixture
def publisher(tmp_path, monkeypatch):
    """A server on this machine that takes the place of all three publishers."""
    site = tmp_path / "site"
    plain.write_mnist(site)
    plain.write_cifar(tmp_path / "c" / "cifar-10-batches-bin")
    plain.write_hasy(tmp_path / "h")
    for name, mode, content in (("cifar-10-binary.tar.gz", "w:gz", "c"), ("HASYv2.tar.bz2", "w:bz2", "h")):
        with tarfile.open(site / name, mode) as archive:
            archive.add(tmp_path / content, ".")
    server = HTTPServer(("127.0.0.1", 0), partial(Quiet, directory=site))
    server.site, server.asked = site, 0

    def local(source):
        content = (site / source.name).read_bytes()
        url = f"http://127.0.0.1:{server.server_port}/{source.name}"
        return source._replace(url=url, size=len(content), sha256=hashlib.sha256(content).hexdigest())

    monkeypatch.setattr(
        download, "SOURCES", {name: [*map(local, each)] for name, each in download.SOURCES.items()}
    )
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()


@pytest.mark.parametrize(("name", "count"), [("mnist", 30), ("cifar-10", 20), ("hasy", 6)])
def test_a_download_happens_on_request_and_once(publisher, tmp_path, name, count):
    with pytest.raises(InputError, match="add --download"):
        load_images(name, tmp_path / "data")
    assert publisher.asked == 0
    assert len(load_images(name, tmp_path / "data", download=True).train) == count
    asked = publisher.asked
    load_images(name, tmp_path / "data", download=True)
    assert publisher.asked == asked > 0


@pytest.mark.parametrize(("damage", "message"), [(b"other", "checksum"), (None, "cannot download .* 404")])
def test_a_failed_download_leaves_nothing(publisher, tmp_path, damage, message):
    path = publisher.site / "HASYv2.tar.bz2"
    path.write_bytes(damage) if damage else path.unlink()
    with pytest.raises(InputError, match=message):
        load_images("hasy", tmp_path / "data", download=True)
    assert list((tmp_path / "data").iterdir()) == []
