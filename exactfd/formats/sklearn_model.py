"""A fitted scikit-learn MLP, alone or after scalers in a pipeline."""

from typing import Any

from exactfd.errors import InputError
from exactfd.formats.chain import Chain, unsupported
from exactfd.formats.guards import refuse_key
from exactfd.network import Network

_ACTIVATIONS = {"identity": "linear", "logistic": "sigmoid"}


def from_estimator(estimator: Any, key: str | None) -> Network:
    refuse_key(key)
    estimator = getattr(estimator, "best_estimator_", estimator)  # the winner of a search
    steps = getattr(estimator, "steps", [(type(estimator).__name__, estimator)])
    steps = [(f"step {name!r}", step) for name, step in steps if step not in (None, "passthrough")]
    for place, step in steps:
        if not hasattr(step, "n_features_in_"):
            raise InputError(f"{place} is not fitted")
    chain = Chain((1, steps[0][1].n_features_in_ if steps else 1))
    for place, step in steps:
        _apply(chain, step, place)
    return chain.network()


def _apply(chain: Chain, step: Any, place: str) -> None:
    match type(step).__name__:
        case "MLPRegressor" | "MLPClassifier":
            for depth, (weights, biases) in enumerate(zip(step.coefs_, step.intercepts_, strict=True), 1):
                name = step.activation if depth < len(step.coefs_) else step.out_activation_
                chain.dense(weights.T, biases, f"layer {depth} of {place}")
                chain.activation(_ACTIVATIONS.get(name, name), f"layer {depth} of {place}")
        case "StandardScaler":
            chain.arithmetic("sub", step.mean_ if step.with_mean else 0, place)
            chain.arithmetic("div", step.scale_ if step.with_std else 1, place)
        case "RobustScaler":
            chain.arithmetic("sub", step.center_ if step.with_centering else 0, place)
            chain.arithmetic("div", step.scale_ if step.with_scaling else 1, place)
        case "MinMaxScaler" if not step.clip:
            chain.affine(step.scale_, step.min_, place)
        case _:
            raise unsupported(place, "only an MLP, after a StandardScaler, RobustScaler or MinMaxScaler, can")
