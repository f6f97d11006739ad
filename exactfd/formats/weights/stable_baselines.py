"""The zip that an agent of Stable-Baselines3 saves: weights in policy.pth, and settings as JSON in data.

Each object in the settings is pickled, with its fields beside it as text. Only that text is read.
"""

import json
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from exactfd.core.files import read_bytes
from exactfd.errors import InputError
from exactfd.formats.guards import open_zip, parsing, unsupported
from exactfd.formats.reading import Options, Reading
from exactfd.formats.weights.files import torch_contents
from exactfd.formats.weights.order import NEEDS_THE_MODEL
from exactfd.formats.weights.state_dict import from_tensors, tensors_in

_DEFAULT_ACTIVATIONS = {
    "stable_baselines3.common.policies": "Tanh",
    "stable_baselines3.dqn.policies": "ReLU",
    "stable_baselines3.sac.policies": "ReLU",
    "stable_baselines3.td3.policies": "ReLU",
}
# The library builds each with its default settings.
_ACTIVATIONS = {
    "ReLU": "relu",
    "LeakyReLU": "leaky:0.01",
    "ReLU6": "relu6",
    "Hardtanh": "clip:-1:1",
    "Identity": "none",
}
# The parts of the network that chooses actions, in order: for PPO and A2C, for SAC and TD3, and for DQN.
_ACTING_PARTS = (
    *("mlp_extractor.shared_net", "mlp_extractor.policy_net", "action_net"),
    *("actor.latent_pi", "actor.mu"),
    "q_net",
)


def read(path: Path, options: Options) -> Reading:
    with parsing("not a whole zip of Stable-Baselines3"):
        archive = open_zip(read_bytes(path))
        if "policy.pth" not in archive.namelist():
            raise InputError("a zip with no policy.pth is no agent of Stable-Baselines3: unzip it")
        settings = json.loads(archive.read("data")) if "data" in archive.namelist() else {}
        tensors = tensors_in(torch_contents(archive.read("policy.pth")))
        if options.key is None:
            options = replace(options, key=_acting_network(tensors, settings))
        reading = from_tensors(tensors, options, ordered=True, recorded=_activation(settings))
        is_policy = (options.key or "").endswith("action_net")
        if is_policy and options.softmax is None and _chooses_among_actions(settings):
            reading = replace(reading, graph=reading.graph.with_softmax(True))
        return reading


def _acting_network(tensors: dict[str, Any], settings: dict[str, Any]) -> str | None:
    """Its key, if the agent has one of the usual layouts."""
    extractor = settings.get("policy_kwargs", {}).get("features_extractor_class", "FlattenExtractor")
    if "FlattenExtractor" not in extractor or any("features_extractor" in name for name in tensors):
        raise unsupported("the agent's features extractor", f"its code is not in the file; {NEEDS_THE_MODEL}")
    parts = [part for part in _ACTING_PARTS if any(name.startswith(f"{part}.") for name in tensors)]
    return ",".join(parts) or None


def _activation(settings: dict[str, Any]) -> str | None:
    """None where the file does not say."""
    name = _class_name(settings.get("policy_kwargs", {}).get("activation_fn", ""))
    name = name or _DEFAULT_ACTIVATIONS.get(settings.get("policy_class", {}).get("__module__"), "")
    if name and name not in _ACTIVATIONS:
        raise unsupported("the agent", f"its activation is {name}, and not ReLU or one like it")
    return _ACTIVATIONS.get(name)


def _chooses_among_actions(settings: dict[str, Any]) -> bool:
    """Whether the policy is a softmax of its outputs."""
    space = _class_name(settings.get("action_space", {}).get(":type:", ""))
    if space == "MultiDiscrete":
        raise InputError("the policy has a softmax for each of several actions: add --logits")
    return space == "Discrete"


def _class_name(text: str) -> str:
    """From the likes of "<class 'torch.nn.modules.activation.ReLU'>"."""
    found = re.search(r"(\w+)'>", text)
    return found[1] if found else text
