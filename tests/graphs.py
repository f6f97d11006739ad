"""Small networks that are no dense chains, for all the tests: a named table, and a seeded generator."""

import math
import random
from fractions import Fraction

import numpy as np

from exactfd.core.builder import Builder
from exactfd.core.tensor import Tensor
from exactfd.errors import InputError
from exactfd.network import Network
from tests.cases import random_box


class Sketch(Builder):
    """A builder that draws its own weights: generic ones, unless `draw` gives others."""

    def __init__(self, input_shape, seed=0, draw=None):
        super().__init__(input_shape)
        self.rng = random.Random(seed)
        self.draw = draw or (lambda: Fraction(self.rng.choice([-1, 1]) * self.rng.randint(1, 4000), 1024))
        self.count = 0

    def numbers(self, *shape):
        return np.array([Fraction(self.draw()) for _ in range(math.prod(shape))]).reshape(shape)

    def tensor(self, *shape, **options):
        self.count += 1
        return Tensor.of(f"t{self.count}", self.numbers(*shape), **options)

    def linear(self, x, width, bias=True):
        x = self.reshape(x, -1)
        return self.dense(x, self.tensor(width, *x.shape), self.tensor(width) if bias else None)

    def filters(self, x, count, *size, bias=True, groups=1, **options):
        weights = self.tensor(count, x.shape[0] // groups, *size)
        return self.convolution(x, weights, self.tensor(count) if bias else None, groups=groups, **options)

    def normalise(self, x, free_shift=True):
        shape = (x.shape[0],) + (1,) * (len(x.shape) - 1)
        mean = self.numbers(*shape)
        variance = abs(self.numbers(*shape))
        return self.batch_norm(x, mean, variance, self.tensor(*shape), self.tensor(*shape, free=free_shift))

    def network(self, *outputs, **options):
        return Network(self.finish(*outputs, **options))


GRAPHS = {}


def _named(input_shape, **options):
    def register(body):
        sketch = Sketch(input_shape, seed=1)
        GRAPHS[body.__name__.strip("_")] = sketch.network(body(sketch, sketch.input), **options)

    return register


@_named(2)
def _leaky(s, x):
    return s.linear(s.leaky_relu(s.linear(s.leaky_relu(s.linear(x, 3), "1/8"), 2), "1/8"), 1)


@_named(2)
def _prelu(s, x):
    return s.linear(s.leaky_relu(s.linear(x, 3), s.tensor(3)), 1)


@_named(2)
def _prelu_at_slope_one(s, x):
    return s.linear(s.leaky_relu(s.linear(x, 3), Tensor.of("slope", [1])), 1)


@_named(2)
def _absolute(s, x):
    return s.linear(s.absolute(s.linear(x, 3)), 2)


@_named(2)
def _relu6(s, x):
    return s.linear(s.clip(s.linear(x, 3), 0, 6), 1)


@_named(2)
def _hardtanh(s, x):
    return s.linear(s.clip(s.linear(x, 3), -1, 1), 1)


@_named(2)
def _residual(s, x):
    stream = s.linear(x, 2)
    return s.linear(s.relu(s.add(stream, s.linear(s.relu(s.linear(stream, 2)), 2))), 1)


@_named(2)
def _dense_block(s, x):
    joined = s.concatenate(x, s.relu(s.linear(x, 2)))
    return s.linear(s.concatenate(joined, s.relu(s.linear(joined, 2))), 1)


@_named(2)
def _tied(s, x):
    weights = s.tensor(2, 2)
    return s.linear(s.relu(s.dense(s.relu(s.dense(x, weights, s.tensor(2))), weights, s.tensor(2))), 1)


@_named(2)
def _pruned(s, x):
    weights = s.tensor(3, 2, mask=[[1, 0], [1, 1], [0, 0]])
    return s.linear(s.relu(s.dense(x, weights)), 1, bias=False)


@_named(3)
def _adapter(s, x):
    frozen = s.dense(x, s.tensor(3, 3, free=False), s.tensor(3, free=False))
    update = s.linear(s.linear(x, 2, bias=False), 3, bias=False)
    return s.linear(s.relu(s.add(frozen, update)), 1)


@_named(2)
def _batch_norm(s, x):
    return s.linear(s.relu(s.normalise(s.linear(x, 3))), 1)


@_named(2)
def _batch_norm_with_a_fixed_shift(s, x):
    return s.linear(s.relu(s.normalise(s.linear(x, 3), free_shift=False)), 1)


@_named((1, 3))
def _convolution(s, x):
    return s.linear(s.relu(s.filters(x, 2, 2)), 1)


@_named((1, 3))
def _padded_linear_convolutions(s, x):
    return s.filters(s.filters(x, 1, 2, padding=[(1, 0)]), 1, 2, padding=[(1, 0)])


@_named((1, 2, 2))
def _average_pool(s, x):
    return s.linear(s.average_pool(s.relu(s.filters(x, 2, 1, 2)), (2, 1)), 1)


@_named((1, 4))
def _max_pool(s, x):
    return s.linear(s.max_pool(s.relu(s.filters(x, 2, 2)), 3), 1)


@_named(2)
def _maxout(s, x):
    return s.linear(s.relu(s.max_pool(s.reshape(s.linear(x, 4), (1, 4)), 2)), 1)


@_named(2)
def _maximum_of_four(s, x):
    return s.maximum(*(s.linear(x, 1) for _ in range(4)))


@_named(2, softmax=True)
def _softmax(s, x):
    return s.linear(s.relu(s.linear(x, 3)), 3)


@_named(2, softmax=True)
def _pruned_softmax(s, x):
    return s.dense(s.relu(s.linear(x, 3)), s.tensor(3, 3, mask=np.eye(3)), s.tensor(3))


@_named(2, softmax=[(0, 1)])
def _two_heads(s, x):
    trunk = s.relu(s.linear(x, 3))
    return s.concatenate(s.linear(trunk, 2), s.linear(trunk, 1))


def random_graph_case(seed, gates=7):
    """A network of at most so many gates, most often degenerate, and a box as in `tests.cases`."""
    rng = random.Random(seed)
    while True:
        try:
            net = _Random(rng).build()
        except InputError:  # such as a window that does not fit
            continue
        if net.gates <= gates and net.parameters <= 70:
            return net, random_box(rng, net.inputs)


def random_slice(rng, inputs):
    """A box that fixes some inputs, often at 0."""
    sides = [(None, None), (-1, 2), (0, 0), (0, 0), (1, 1), (Fraction(-3, 2), Fraction(-3, 2))]
    return [rng.choice(sides) for _ in range(inputs)]


class _Random(Sketch):
    def __init__(self, rng):
        draws = [
            lambda: rng.randint(-1, 1),
            lambda: rng.randint(-2, 2),
            lambda: Fraction(rng.randint(-4, 4), rng.choice([1, 2, 3, 10])),
            lambda: rng.gauss(0, 1),
            lambda: rng.gauss(0, 1),
        ]
        shape = rng.choice([(1,), (2,), (2,), (3,), (1, 2), (1, 3), (1, 3), (2, 1), (1, 2, 2)])
        super().__init__(shape, draw=rng.choice(draws))
        self.rng = rng
        self.tensors = []
        self.values = [self.input]
        self.quirks = rng.choice([0, 0.1, 0.3])

    def tensor(self, *shape, **options):
        rng = self.rng
        earlier = [tensor for tensor in self.tensors if tensor.shape == shape]
        if earlier and rng.random() < self.quirks:
            return rng.choice(earlier)
        options["free"] = rng.random() >= self.quirks
        if rng.random() < self.quirks:
            options["mask"] = np.reshape([rng.random() < 0.6 for _ in range(math.prod(shape))], shape)
        self.tensors.append(super().tensor(*shape, **options))
        return self.tensors[-1]

    def build(self):
        x = self.input
        for _ in range(self.rng.randint(1, 3)):
            for stage in (self.affine, self.mix, self.gate, self.mix):
                x = stage(x)
                self.values.append(x)
        if self.rng.random() < 0.85:
            x = self.linear(x, self.rng.randint(1, 3), self.rng.random() < 0.8)
        return self.network(x, softmax=self.rng.random() < 0.15)

    def affine(self, x):
        rng = self.rng
        bias = rng.random() < 0.8
        if len(x.shape) == 1 or rng.random() < 0.2:
            return self.linear(x, rng.randint(1, 3), bias)
        size = [rng.randint(1, 2) for _ in x.shape[1:]]
        padding = [(rng.choice([0, 0, 1]), rng.choice([0, 0, 0, 1])) for _ in size]
        steps = {"stride": rng.choice([1, 1, 2]), "dilation": rng.choice([1, 1, 1, 2]), "padding": padding}
        return self.filters(
            x, rng.randint(1, 2), *size, bias=bias, groups=rng.choice([1, x.shape[0]]), **steps
        )

    def gate(self, x):
        rng = self.rng
        match rng.choice(["relu"] * 5 + ["leaky", "prelu", "absolute", "clip", "none"]):
            case "relu":
                return self.relu(x)
            case "leaky":
                return self.leaky_relu(x, rng.choice(["1/10", 2, -2]))
            case "prelu":
                return self.leaky_relu(x, self.tensor(*rng.choice([(1,), x.shape])))
            case "absolute":
                return self.absolute(x)
            case "clip":
                return self.clip(x, *rng.choice([(0, 1), (-1, 1), (None, 1), (1, None)]))
        return x

    def mix(self, x):
        rng = self.rng
        other = rng.choice(self.values)
        alike = rng.choice([value for value in self.values if value.shape == x.shape])
        size = [rng.randint(1, min(length, 3)) for length in x.shape[1:]]
        kinds = ["add", "add", "branch", "join", "maximum", "norm", "scale", "shift", "select"]
        match rng.choice(kinds + ["max_pool", "average_pool"] * 2 * bool(size) + ["none"] * 14):
            case "add":
                return self.add(x, alike)
            case "branch":
                return self.add(x, self.reshape(self.linear(other, math.prod(x.shape)), x.shape))
            case "join":
                return self.concatenate(self.reshape(x, -1), self.reshape(other, -1))
            case "maximum":
                return self.maximum(*rng.sample([x, alike, self.scale(x, -1)], rng.randint(2, 3)))
            case "norm":
                return self.normalise(x)
            case "scale":
                return self.scale(x, rng.choice([self.numbers(*x.shape), self.tensor(*x.shape[-1:])]))
            case "shift":
                return self.shift(x, rng.choice([self.numbers(*x.shape), self.tensor(1)]))
            case "select":
                return self.select(x, [rng.randrange(-1, math.prod(x.shape)) for _ in range(3)])
            case "max_pool":
                return self.max_pool(x, size, 1, [rng.randrange(min(length, 2)) for length in size])
            case "average_pool":
                return self.average_pool(x, size, 1, rng.choice([0, 0, 1]), rng.random() < 0.5)
        return x


def lenet(seed=0):
    """LeNet-5 with max pooling, and He's initialisation."""
    rng = np.random.default_rng(seed)

    def layer(*shape):
        weights = rng.normal(0, math.sqrt(2 / math.prod(shape[1:])), shape)
        return weights.astype(np.float32), rng.normal(0, 0.1, shape[0]).astype(np.float32)

    build = Builder((1, 32, 32))
    x = build.max_pool(build.relu(build.convolution(build.input, *layer(6, 1, 5, 5))), 2)
    x = build.max_pool(build.relu(build.convolution(x, *layer(16, 6, 5, 5))), 2)
    x = build.relu(build.dense(build.reshape(x, -1), *layer(120, 400)))
    x = build.relu(build.dense(x, *layer(84, 120)))
    return Network(build.finish(build.dense(x, *layer(10, 84))))
