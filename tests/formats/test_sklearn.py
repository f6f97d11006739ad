import numpy as np
import pytest

import exactfd as fd
from tests.formats.support import assert_close, outputs, refusal, sample

mlp = pytest.importorskip("sklearn.neural_network")
preprocessing = pytest.importorskip("sklearn.preprocessing")
pipeline = pytest.importorskip("sklearn.pipeline")
pytestmark = pytest.mark.filterwarnings("ignore:Stochastic Optimizer")

X = sample(3, 12).astype(float) * 5 + 2
QUICK = {"hidden_layer_sizes": (4, 4), "max_iter": 2, "random_state": 0}


@pytest.mark.parametrize("activation", ["relu", "identity"])
@pytest.mark.parametrize("scaler", ["StandardScaler", "MinMaxScaler", "RobustScaler"])
def test_a_regressor_after_a_scaler(scaler, activation):
    regressor = mlp.MLPRegressor(activation=activation, **QUICK)
    model = pipeline.make_pipeline(getattr(preprocessing, scaler)(), regressor).fit(X, X[:, :2])
    net = fd.load(model)
    assert_close(outputs(net, X), model.predict(X))
    assert net.parameters == fd.load(regressor).parameters == 46


def test_classifiers_give_their_logits():
    model = mlp.MLPClassifier(**QUICK).fit(X, np.arange(12) % 3)
    odds = np.exp(outputs(fd.load(model), X))
    assert_close(odds / odds.sum(1, keepdims=True), model.predict_proba(X))
    assert fd.load(model).softmax == ((0, 1, 2),)
    # The last layer has 4 sources and a bias, whose common part the softmax forgets.
    assert fd.load(model, softmax=False).architecture_bound - fd.load(model).architecture_bound == 5
    model = mlp.MLPClassifier(**QUICK).fit(X, np.arange(12) % 2)
    assert_close(1 / (1 + np.exp(-outputs(fd.load(model), X))), model.predict_proba(X)[:, 1])
    assert not fd.load(model).softmax
    several_labels = mlp.MLPClassifier(**QUICK).fit(X, X > 2)
    assert not fd.load(several_labels).softmax and fd.load(several_labels).outputs == 3


@pytest.mark.parametrize(
    ("module", "name", "settings"),
    [
        ("preprocessing", "MinMaxScaler", {"clip": True}),
        ("preprocessing", "MaxAbsScaler", {}),
        ("decomposition", "PCA", {"n_components": 2, "whiten": True}),
        ("feature_selection", "SelectKBest", {"k": 2}),
        ("impute", "SimpleImputer", {}),
    ],
)
def test_what_a_transformer_has_fitted_is_fixed(module, name, settings):
    transformer = getattr(pytest.importorskip(f"sklearn.{module}"), name)(**settings)
    regressor = mlp.MLPRegressor(**QUICK)
    model = pipeline.make_pipeline(pipeline.make_pipeline(transformer), "passthrough", regressor)
    net = fd.load(model.fit(X, X[:, 0] > 2))
    assert_close(outputs(net, 2 * X), model.predict(2 * X))
    assert net.parameters == fd.load(regressor).parameters


def test_a_model_that_predicts_otherwise_is_refused():
    model = mlp.MLPRegressor(**QUICK).fit(X, X[:, 0])
    model.predict = lambda points: points[:, 0]
    assert "does not compute" in refusal(model)


def test_refusals():
    assert "not fitted" in refusal(mlp.MLPRegressor())
    assert "layer 1" in refusal(mlp.MLPRegressor(activation="tanh", **QUICK).fit(X, X[:, 0]))
    model = pipeline.make_pipeline(preprocessing.Normalizer(), mlp.MLPRegressor(**QUICK)).fit(X, X[:, 0])
    assert "'normalizer'" in refusal(model)
