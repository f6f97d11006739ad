"""A fitted scikit-learn MLP, alone or after affine transformers in a pipeline."""

import warnings
from typing import Any

import numpy as np

from exactfd.errors import InputError
from exactfd.formats.guards import unsupported
from exactfd.formats.reading import Options, Reading
from exactfd.formats.tracing import Trace, Traced, Weight
from exactfd.formats.tracing import operations as ops

_ACTIVATIONS = {"identity": "linear", "logistic": "sigmoid"}
_KNOWN = "only an MLP can, after scalers, PCA or a selection of features"


def from_estimator(estimator: Any, options: Options) -> Reading:
    options.refuse("key", "activation", "input_shape")
    estimator = getattr(estimator, "best_estimator_", estimator)  # the winner of a search
    steps = _steps(type(estimator).__name__, estimator)
    for place, step in steps:
        if not hasattr(step, "n_features_in_"):
            raise InputError(f"{place} is not fitted")
    if not steps:
        raise InputError("the pipeline has no step")
    *transformers, (place, mlp) = steps
    if type(mlp).__name__ not in ("MLPRegressor", "MLPClassifier"):
        raise unsupported(place, _KNOWN)
    trace = Trace((1, steps[0][1].n_features_in_))
    x = trace.input
    for place, transformer in transformers:
        x = _transformed(x, transformer, place)
    return trace.finish(_mlp(x, mlp), run=lambda points: _predict(estimator, mlp, points))


def _steps(name: str, estimator: Any) -> list[tuple[str, Any]]:
    """Each with its place, and with nested pipelines opened."""
    if estimator in (None, "passthrough"):
        return []
    if type(estimator).__name__ != "Pipeline":
        return [(f"step {name!r}", estimator)]
    return [step for inner in estimator.steps for step in _steps(*inner)]


def _mlp(x: Traced, mlp: Any) -> Traced:
    for depth, (matrix, vector) in enumerate(zip(mlp.coefs_, mlp.intercepts_, strict=True)):
        place = f"layer {depth + 1}"
        weights = Weight.of(f"coefs_{depth}", matrix)
        biases = Weight.of(f"intercepts_{depth}", vector)
        x = ops.dense(x, weights.T, biases, place)
        name = mlp.activation if depth + 1 < len(mlp.coefs_) else mlp.out_activation_
        x = ops.activation(_ACTIVATIONS.get(name, name), x, place)
    return x


def _transformed(x: Traced, step: Any, place: str) -> Traced:
    """What a transformer has fitted is no parameter: training the MLP leaves it as it is."""
    match type(step).__name__:
        case "StandardScaler":
            x = ops.arithmetic("sub", x, step.mean_ if step.with_mean else 0, place)
            return ops.arithmetic("div", x, step.scale_ if step.with_std else 1, place)
        case "RobustScaler":
            x = ops.arithmetic("sub", x, step.center_ if step.with_centering else 0, place)
            return ops.arithmetic("div", x, step.scale_ if step.with_scaling else 1, place)
        case "MinMaxScaler":
            x = ops.arithmetic("add", ops.arithmetic("mul", x, step.scale_, place), step.min_, place)
            low, high = step.feature_range
            return ops.clip(x, low, high, place) if step.clip else x
        case "MaxAbsScaler":
            x = ops.arithmetic("div", x, step.scale_, place)
            return ops.clip(x, -1, 1, place) if getattr(step, "clip", False) else x
        case "PCA":
            x = ops.dense(ops.arithmetic("sub", x, step.mean_, place), step.components_, None, place)
            return ops.arithmetic("div", x, np.sqrt(step.explained_variance_) if step.whiten else 1, place)
        case "SimpleImputer" if np.isnan(step.missing_values) and not step.add_indicator:
            return x  # it changes only what is missing
    if hasattr(step, "get_support"):
        return ops.rearrange(x, lambda layout: layout[:, step.get_support()], place)
    raise unsupported(place, _KNOWN)


def _predict(estimator: Any, mlp: Any, points: np.ndarray) -> np.ndarray:
    with warnings.catch_warnings(action="ignore"):  # that the points have no feature names
        if not hasattr(mlp, "predict_proba"):
            return estimator.predict(points)
        # With two classes there is one output, and the first probability is what it leaves.
        return estimator.predict_proba(points)[:, -mlp.n_outputs_ :]
