"""The shards of the experiments: each trains one autoencoder and measures it.

A task names the `dataset`, its `folder`, the `limit` on images, the `model`, `epochs`, `rate` and `seed`.
"""

from functools import lru_cache
from typing import Any

import numpy as np

from exactfd.formats.data.rows import as_rows
from exactfd.intrinsic import Tracker, estimate, neurons
from exactfd.intrinsic.cloud import distinct
from exactfd.intrinsic.datasets import Images, load_images
from exactfd.intrinsic.metrics import NoEstimate
from exactfd.network import Network
from exactfd.papers.barbe.experiments import autoencoders

Task = dict[str, Any]

K = 100  # section 3.3
_CHECKPOINTS = 20  # evenly spread in the logarithm of the step, since the first steps change the most
_ERROR_IMAGES = 1000


@lru_cache(maxsize=1)
def _load(dataset: str, folder: str | None, limit: int | None) -> Images:
    return load_images(dataset, folder, limit=limit)


def _images(task: Task) -> Images:
    return _load(task["dataset"], task["folder"], task["limit"])


def _trained(task: Task) -> Any:
    train = _images(task).train
    model = autoencoders.build(task["model"], train.shape[1:], task["seed"])
    with autoencoders.steady():
        for _ in autoencoders.train(model, train, task["epochs"], task["rate"], task["seed"]):
            pass
    return model


def output_lid(task: Task) -> dict[str, Any]:
    """The LID of the reconstructed training images; of the images themselves for the model "data"."""
    images = _images(task).train
    images = images[distinct(as_rows(images)).rows]
    outputs = images
    error = 0.0
    if task["model"] != "data":
        outputs = autoencoders.apply(_trained(task), images)
        error = autoencoders.squared_error(outputs, images)
    try:
        found = estimate(outputs, K, sample=task["sample"], strict=False)
    except NoEstimate:  # every hidden neuron died
        return {"mean": None, "error": error, "values": []}
    return {"mean": found.mean, "error": error, "values": found.values[found.counted].round(3).tolist()}


def lid_during_training(task: Task) -> list[dict[str, Any]]:
    """The mean LID of the reconstructed validation images, and the training error, as training goes on."""
    images = _images(task)
    model = autoencoders.build(task["model"], images.train.shape[1:], task["seed"])
    tracker = Tracker(autoencoders.pixels(images.validation), K, sample=task["sample"], dimension_points=0)
    total = autoencoders.steps_in(task["epochs"], images.train)
    shown = images.train[:_ERROR_IMAGES]
    checkpoints = {0, *np.geomspace(1, total, _CHECKPOINTS).round().astype(int).tolist()}
    with autoencoders.steady():
        for step in autoencoders.train(model, images.train, task["epochs"], task["rate"], task["seed"]):
            if step in checkpoints:
                error = autoencoders.squared_error(autoencoders.apply(model, shown), shown)
                tracker.record(model, epoch=step / total * task["epochs"], error=error)
    return tracker.history


def activation_sets(task: Task) -> list[dict[str, Any]]:
    """The hidden neurons' sets among the validation images, with their LID if the task has a `method`."""
    images = _images(task)
    hidden = _trained(task)[1]
    encoder = Network([(hidden.weight, hidden.bias)], output_relu=True)
    inputs = autoencoders.pixels(images.validation)
    return neurons(encoder, inputs, images.labels, method=task.get("method")).to_json()["neurons"]
