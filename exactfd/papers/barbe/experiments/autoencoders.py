"""The report's autoencoders, and their training in PyTorch.

The report gives neither the optimiser, the loss, the batch size, the initial distribution nor the
convolutional decoder. Here they are Adam, cross-entropy on the pixels, 128, Glorot's uniform weights with
zero biases, and one transposed convolution.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from typing import Any

import numpy as np

from exactfd.errors import require

BATCH = 128
# A step of Adam moves a dense neuron by the rate times the sum of the pixels: about 100 in MNIST and 1,450
# in CIFAR-10, where the first steps would switch nearly every neuron off for good. So past this sum the
# first layer's weights learn more slowly, in proportion.
_INK = 120


def pytorch() -> Any:
    return require("torch", "torch", "training the autoencoders")


@contextmanager
def steady() -> Iterator[None]:
    """One thread, so that a result does not depend on the workers; no subnormals, which slow Adam down."""
    torch = pytorch()
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)
        torch.set_num_threads(threads)


def build(name: str, shape: tuple[int, ...], seed: int) -> Any:
    """D32 has 32 ReLU neurons; C8 has 8 maps of 5 x 5, a ReLU and 2 x 2 pooling. Sigmoids end both."""
    torch = pytorch()
    nn = torch.nn
    width = int(name[1:])
    pixels = math.prod(shape)
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        if name.startswith("D"):
            encoder = [nn.Flatten(), nn.Linear(pixels, width), nn.ReLU()]
            decoder = [nn.Linear(width, pixels), nn.Unflatten(1, shape)]
        else:
            encoder = [nn.Conv2d(shape[0], width, 5, padding=2), nn.ReLU(), nn.MaxPool2d(2)]
            decoder = [nn.ConvTranspose2d(width, shape[0], 6, stride=2, padding=2)]
        model = nn.Sequential(*encoder, *decoder, nn.Sigmoid())
        for parameter in model.parameters():
            (nn.init.xavier_uniform_ if parameter.ndim > 1 else nn.init.zeros_)(parameter)
    return model


def pixels(images: np.ndarray) -> Any:
    """Bytes as a tensor of values from 0 to 1."""
    return pytorch().from_numpy(images.astype(np.float32)).div_(255)


def steps_in(epochs: int, images: np.ndarray) -> int:
    return epochs * math.ceil(len(images) / BATCH)


def train(model: Any, images: np.ndarray, epochs: int, rate: float, seed: int) -> Iterator[int]:
    """Train, yielding the number of steps taken before the first and after each one."""
    torch = pytorch()
    first, *others = model.parameters()
    ink = images.mean() * images[0].size / 255
    is_dense = first.ndim == 2
    slowing = _INK / ink if is_dense and ink > _INK else 1.0
    groups = [{"params": [first], "lr": rate * float(slowing)}, {"params": others}]
    optimiser = torch.optim.Adam(groups, rate, fused=True)
    logits = model[:-1]
    rng = np.random.default_rng(seed)
    steps = count()
    yield next(steps)
    for _ in range(epochs):
        order = rng.permutation(len(images))
        for start in range(0, len(images), BATCH):
            batch = pixels(images[order[start : start + BATCH]])
            optimiser.zero_grad()
            torch.nn.functional.binary_cross_entropy_with_logits(logits(batch), batch).backward()
            optimiser.step()
            yield next(steps)


def apply(model: Any, images: np.ndarray) -> np.ndarray:
    with pytorch().no_grad():
        parts = (
            model(pixels(images[start : start + 4 * BATCH])) for start in range(0, len(images), 4 * BATCH)
        )
        return np.concatenate([part.numpy() for part in parts])


def squared_error(outputs: np.ndarray, images: np.ndarray) -> float:
    """The mean over pixels. It stands in for the report's "accuracy", which is not defined there."""
    pairs = zip(outputs, images, strict=True)
    errors = [np.mean((output - image / np.float32(255)) ** 2) for output, image in pairs]
    return float(np.mean(errors))
