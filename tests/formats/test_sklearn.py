import numpy as np
import pytest

import exactfd as fd
from tests.formats.support import assert_close, noted, outputs, refusal, sample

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
    assert noted(fd.load(model), "softmax")
    model = mlp.MLPClassifier(**QUICK).fit(X, np.arange(12) % 2)
    assert_close(1 / (1 + np.exp(-outputs(fd.load(model), X))), model.predict_proba(X)[:, 1])


def test_refusals():
    assert "not fitted" in refusal(mlp.MLPRegressor())
    assert "layer 1" in refusal(mlp.MLPRegressor(activation="tanh", **QUICK).fit(X, X[:, 0]))
    model = pipeline.make_pipeline(preprocessing.Normalizer(), mlp.MLPRegressor(**QUICK)).fit(X, X[:, 0])
    assert "'normalizer'" in refusal(model)
