"""The files that torch, safetensors and Stable-Baselines3 write."""

import copy
import io
import json
import zipfile

import numpy as np
import pytest

import exactfd as fd
from tests.formats.autograd import assert_agrees, torch
from tests.formats.support import assert_close, assert_same, noted, outputs, refusal, sample
from tests.formats.test_torch_modules import built, mlp, nn, prune


def load(source, key=None, **options):
    return fd.load(source, key, activation="relu", **options)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float64])
@pytest.mark.parametrize("name", ["m.pt", "legacy.pth", "m.safetensors"])
def test_state_dicts_keep_their_exact_values_and_layer_10_follows_layer_9(tmp_path, name, dtype):
    module = mlp(*[2] * 8).to(dtype)
    state = dict(sorted(module.state_dict().items()))
    if name == "m.safetensors":
        pytest.importorskip("safetensors.torch").save_file(state, tmp_path / name)
    else:
        torch.save(state, tmp_path / name, _use_new_zipfile_serialization=name == "m.pt")
    net = load(tmp_path / name)
    assert_same(net, fd.load(module))
    assert net.layers[5].weights.tolist() == module[10].weight.tolist()


def test_the_command_line_asks_for_the_activation(cli, tmp_path):
    torch.save(mlp(2, 3, 1).state_dict(), tmp_path / "m.pt")
    refused = cli("dim", tmp_path / "m.pt")
    assert refused.status == 2 and refused.err.count("\n") == 1
    assert "--activation" in refused.err and "skip connection" in refused.err
    assert cli("dim", tmp_path / "m.pt", "--activation", "relu").status == 0


def test_a_checkpoint_with_an_optimiser_and_two_networks(tmp_path):
    actor = mlp(3, 4, 2)
    critic = mlp(2, 4, 1)
    moments = {"state": {0: {"exp_avg": torch.ones(4, 3)}}, "param_groups": [{"lr": 0.1}]}
    checkpoint = {"epoch": 3, "loss": torch.tensor(0.5), "actor": actor.state_dict(), "optimizer": moments}
    checkpoint |= {
        "score": np.float32(0.9),
        "history": np.ones(3),
        "generator": np.random.RandomState(0).get_state(),
    }
    path = tmp_path / "c.ckpt"
    torch.save(checkpoint, path)
    assert_same(load(path), fd.load(actor))
    assert noted(load(path), "'history', 'loss', 'score'")
    assert load(path, free="0.*").parameters == 16
    torch.save(checkpoint | {"critic": critic.state_dict()}, path)
    assert "several networks, 'actor', 'critic'" in refusal(path)
    assert "under the key '7'" in refusal(path, "7")
    assert "by position" in refusal(path, 0)
    assert_same(load(path, "critic"), fd.load(critic))
    assert_same(load(path, "actor,critic"), fd.load(nn.Sequential(actor, nn.ReLU(), critic)))


def test_an_averaged_model():
    module = mlp(3, 4, 2)
    assert_same(load(torch.optim.swa_utils.AveragedModel(module).state_dict()), fd.load(module))


def test_pruning_masks_are_honoured():
    module = built(lambda: mlp(3, 4, 4, 2))
    prune.l1_unstructured(module[2], "weight", 6)
    prune.l1_unstructured(module[4], "bias", 1)
    assert_agrees(load(module.state_dict()), module, parameters=46 - 7)
    assert load(module.state_dict(), free="*").parameters == 46


@pytest.mark.parametrize("name", ["m.pt", "m.safetensors"])
def test_ties_survive_saving_and_copies_are_none(tmp_path, name):
    def saved(module):
        if name == "m.pt":
            torch.save(module.state_dict(), tmp_path / name)
        else:
            pytest.importorskip("safetensors.torch").save_model(module, tmp_path / name)
        return load(tmp_path / name)

    module = built(lambda: mlp(2, 3, 3, 3, 1), (2,))
    module[4] = module[2]
    assert saved(module).gates == 9
    assert_agrees(saved(module), module)
    module[4] = copy.deepcopy(module[2])
    assert saved(module).parameters == 37


def test_files_that_hold_more_than_dense_layers_are_refused(tmp_path):
    path = tmp_path / "m.pt"
    for stored, words in [
        (mlp(2, 2), "never run here"),
        ({"0.weight": torch.ones(1, 1), "log": np.array([{}])}, "tensors and numbers"),
        (nn.Sequential(nn.Linear(3, 4), nn.BatchNorm1d(4)).state_dict(), "key '1.weight'"),
        (nn.Sequential(nn.utils.spectral_norm(nn.Linear(3, 4))).state_dict(), "no weights"),
        ({"0.weight": torch.zeros(1).expand(10**6, 10**6)}, "limit"),
        (torch.ones(2, 2), "no weights"),
    ]:
        torch.save(stored, path)
        assert words in refusal(path, activation="relu")
    path.write_bytes(path.read_bytes()[:-40])
    assert "not a whole PyTorch file" in refusal(path)


def agent(path, parts, **settings):
    state = {f"{part}.{name}": w for part, module in parts.items() for name, w in module.state_dict().items()}
    weights = io.BytesIO()
    torch.save(state, weights)
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("policy.pth", weights.getvalue())
        archive.writestr("data", json.dumps(settings))
    return path


def test_agents_of_stable_baselines(tmp_path):
    path = tmp_path / "agent.zip"
    q = mlp(3, 4, 2)
    parts = {"q_net.q_net": q, "q_net_target.q_net": mlp(3, 4, 2)}
    assert "--activation" in refusal(agent(path, parts))
    assert_same(load(path), fd.load(q))
    agent(path, parts, policy_class={"__module__": "stable_baselines3.dqn.policies"})
    assert_same(fd.load(path), fd.load(q))

    trunk = mlp(3, 4, 4)
    parts = {"mlp_extractor.policy_net": trunk, "mlp_extractor.value_net": mlp(3, 4, 4)}
    parts |= {"action_net": nn.Linear(4, 2), "value_net": nn.Linear(4, 1)}
    settings = {"policy_class": {"__module__": "stable_baselines3.common.policies"}}
    assert "Tanh" in refusal(agent(path, parts, **settings), activation="relu")
    settings["policy_kwargs"] = {"activation_fn": "<class 'torch.nn.modules.activation.ReLU'>"}
    settings["action_space"] = {":type:": "<class 'gymnasium.spaces.discrete.Discrete'>"}
    policy = fd.load(agent(path, parts, **settings))
    assert_same(policy, fd.load(nn.Sequential(trunk, nn.ReLU(), parts["action_net"])))
    assert policy.softmax and not fd.load(path, "mlp_extractor.value_net,value_net").softmax
    assert "features extractor" in refusal(agent(path, parts | {"features_extractor": mlp(3, 3)}))


@pytest.mark.parametrize(
    "name",
    ["masden_model1.pt", "relucent_ckpt4630.pt", "udacity_dqn_lunarlander.pth", "dfdx_mnist.safetensors"],
)
def test_public_networks_match_torch(networks, name):
    if name.endswith("safetensors"):
        state = pytest.importorskip("safetensors.torch").load_file(networks / name)
    else:
        state = torch.load(networks / name, weights_only=True, map_location="cpu")
    tensors = [tensor for _, tensor in sorted(state.get("state_dict", state).items())]
    net = load(networks / name)
    h = torch.from_numpy(sample(net.inputs, 2))
    for depth, (bias, weight) in enumerate(zip(tensors[::2], tensors[1::2], strict=True)):
        h = nn.functional.linear(h.relu() if depth else h, weight.float(), bias.float())
    assert_close(outputs(net, sample(net.inputs, 2)), h.numpy())
