import hashlib
import tarfile
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pytest

from exactfd import InputError
from exactfd.intrinsic.datasets import download, load_images
from tests.intrinsic import plain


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
