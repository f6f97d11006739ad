import numpy as np
import pytest
from scipy.integrate import quad
from scipy.special import expit

from exactfd import InputError, Network
from exactfd.core.normalisation import Normalisation
from exactfd.intrinsic.infinite import InfiniteNetwork, SmoothedNetwork, convergence, sample
from exactfd.plots.infinite import plot_infinite

ROOT_PI = np.sqrt(np.pi)


def gaussian(w):
    return np.exp(-(w**2).sum(axis=1) / 2) / (2 * np.pi) ** (w.shape[1] / 2)


def within(estimate, truth, relative):
    return np.all(abs(estimate.value - truth) <= estimate.error) and np.all(
        estimate.error <= relative * np.abs(truth).max()
    )


@pytest.mark.parametrize(("inputs", "relative"), [(1, 1e-5), (2, 1e-4), (5, 1e-2), (10, 3e-2)])
def test_gaussian_weights_give_the_norm(inputs, relative):
    points = np.random.default_rng(inputs).normal(size=(3, inputs))
    truth = np.linalg.norm(points, axis=1) / np.sqrt(2 * np.pi)
    assert within(InfiniteNetwork(gaussian, inputs=inputs)(points), truth, relative)


@pytest.mark.parametrize(
    ("u", "options", "x", "truth"),
    [
        ("1 / (1 + w^2)^2", {}, 3, 1.5),
        ("1 / (1 + w^2)", {"activation": "sigmoid"}, 3, np.pi / 2),
        ("1 / (1 + w1^2) / (1 + w2^2)", {"activation": "sigmoid"}, [1, 2], np.pi**2 / 2),
        ("exp(-(w - 300)^2)", {}, 1, 300 * ROOT_PI),
        ("exp(-w^2) + exp(-(w - 50)^2)", {}, 1, 0.5 + 50 * ROOT_PI),
        ("exp(-10^8 * w^2)", {}, 1, 0.5e-8),
        ("exp(w) / (1 + exp(w))^2", {}, 1, np.log(2)),
        ("exp(-w^2)", {"activation": "exp(z)"}, 2, np.e * ROOT_PI),
        ("1", {"support": (0, 2)}, 1, 2),
        ("exp(-w)", {"support": "0:inf"}, 2, 2),
        ("exp(-(w1 - 20)^2 - (w2 + 9)^2)", {}, [1, 1], 11 * np.pi),
        ("exp(-w^2 - b^2)", {"bias": True}, 0, ROOT_PI / 2),
    ],
)
def test_known_integrals(u, options, x, truth):
    assert within(InfiniteNetwork(u, **options)(x), truth, 1e-3)


def test_split():
    split = InfiniteNetwork("(w - 1) * exp(-w^2)", "sigmoid").split(2)
    for mass, mean, density, ends in [
        (split.mass_plus, split.mean_plus, split.mu_plus, (1, 9)),
        (split.mass_minus, split.mean_minus, split.mu_minus, (-9, 1)),
    ]:
        assert within(mass, quad(lambda w: abs(w - 1) * np.exp(-w * w), *ends)[0], 1e-4)
        assert quad(lambda w, mu=density: mu(w)[0], *ends)[0] == pytest.approx(1, abs=1e-4)
        assert mean.value == pytest.approx(
            quad(lambda w, mu=density: expit(2 * w) * mu(w)[0], *ends)[0], 1e-4
        )
    assert InfiniteNetwork("exp(-w^2)").split(1).mean_minus is None


def test_perturbation():
    # F is |x| / sqrt(2 pi): first order along x, and second order across it.
    model, e = InfiniteNetwork(gaussian, inputs=2), 0.25
    along, across = model.perturbation([1, 0], [5, 0], e), model.perturbation([1, 0], [0, 1], e)
    assert within(along.id, e / (1 + e), 1e-6)
    assert within(along.increment_id, 1, 1e-6)
    length = np.hypot(1, e)
    assert within(across.weighted_id, e**2 / length / np.sqrt(2 * np.pi), 1e-2)
    assert within(across.increment_id, e**2 / length / (length - 1), 1e-2)
    assert InfiniteNetwork("1", support=(0, 1)).perturbation(-1, 1, 0.5).id is None


def test_sampled_networks_converge():
    model = InfiniteNetwork("(w + b) * exp(-w^2 - b^2)", bias=True)
    study = convergence(model, [-1, 0.5, 2], repeats=100)
    assert study.rate == pytest.approx(-0.5, abs=0.05)
    assert study.errors == pytest.approx(study.predicted, rel=0.25)
    # The ReLU's even part cancels against an odd u, and leaves pi (x + 1) / 4.
    assert float(sample(model, 4096)([2])[0]) == pytest.approx(3 * np.pi / 4, abs=0.15)


def test_smoothing_a_finite_network():
    fixed = {"input_map": Normalisation.of([2, -1], [1, 0]), "output_map": Normalisation.of([3], [1])}
    net = Network(Network.random((2, 6, 1), 1).layers, **fixed)
    points = np.random.default_rng(0).normal(size=(20, 2))
    truth = np.array([float(net(point)[0]) for point in points])
    for bandwidth in (1e-6, 0.3):
        model = SmoothedNetwork(net, bandwidth)
        assert np.all(abs(model(points).value - truth) <= model.deviation(points))
    integrated = InfiniteNetwork(model.u, inputs=2, bias=True)
    assert within(integrated(points[:3]), model(points[:3]).value, 0.05)
    closed, summed = (m.perturbation(points[0], [1, 2], 0.5) for m in (model, integrated))
    assert within(summed.weighted_id, closed.weighted_id.value, 0.1)
    assert model.split([1, 1]).mass_minus.value == pytest.approx(
        integrated.split([1, 1]).mass_minus.value, 0.02
    )


@pytest.mark.parametrize(
    ("action", "cause"),
    [
        (lambda: InfiniteNetwork("1 / (1 + w^2)")(1), "diverges"),
        (lambda: InfiniteNetwork("w / (1 + w^2)", "tanh")(1), "of u diverges"),
        (lambda: InfiniteNetwork("exp(-abs(w))", "exp(z)")(2), "overflows"),
        (lambda: InfiniteNetwork("exp(-w^2)", bias=True)(1), "of u diverges"),
        (lambda: InfiniteNetwork("1 / (1 + w1^2) / (1 + w2^2)")([1, 1]), "diverges"),
        (lambda: InfiniteNetwork("exp(-w^2)", support=(-(10**5), 10**5))(1), "concentrated"),
        (lambda: InfiniteNetwork("0")(1), "u is 0"),
        (lambda: InfiniteNetwork("sqrt(w) * exp(-w^2)")(1), "not finite"),
        (lambda: InfiniteNetwork("exp(-x^2)"), "variable x"),
        (lambda: InfiniteNetwork("exp(-w^2)", "swish"), "formula in z"),
        (lambda: InfiniteNetwork(gaussian), "inputs="),
        (lambda: InfiniteNetwork(gaussian, inputs=10**9), "inputs is"),
        (lambda: InfiniteNetwork(gaussian, inputs=2)([1, 2, 3]), "shape"),
        (lambda: InfiniteNetwork("exp(-w^2)", "step").perturbation(1, 1, 0.1), "jumps"),
        (lambda: sample(InfiniteNetwork("exp(-w^2)", "tanh"), 3), "ReLU"),
        (lambda: sample(InfiniteNetwork("exp(-w^2)"), 10**12), "width"),
        (lambda: SmoothedNetwork(Network.random((1, 2, 2, 1))), "one hidden"),
    ],
)
def test_refusals(action, cause):
    with pytest.raises(InputError, match=cause):
        action()


@pytest.mark.parametrize("bias", [False, True])
def test_plot(tmp_path, bias):
    model = InfiniteNetwork("w * exp(-w^2 - b^2)" if bias else "w * exp(-w^2)", bias=bias, nodes=1024)
    plot_infinite(model, tmp_path / "model.svg")
    assert "width 1024" in (tmp_path / "model.svg").read_text()
