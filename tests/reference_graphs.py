"""The plain, slow reference for any network. It runs the steps as they stand, and knows nothing of layers.

Every gate is a choice of the greatest among some values, and the first wins a tie. A region's *choices* are
those of all gates, in order. Derivatives come from dual numbers. Boxes and points are in the user's units.
"""

from itertools import product

import numpy as np
from flint import fmpq, fmpq_mat

from tests.reference import (
    ONE,
    ZERO,
    _box_forms,
    _exact,
    _fraction,
    _frame,
    _inner,
    _input_forms,
    _interior,
    _value,
)


class Dual:
    """A number with its derivatives by some variables."""

    def __init__(self, value, slopes=None):
        self.value = value
        self.slopes = slopes or {}

    def __add__(self, other):
        slopes = dict(self.slopes)
        for variable, slope in other.slopes.items():
            slopes[variable] = slopes.get(variable, ZERO) + slope
        return Dual(self.value + other.value, slopes)

    def __mul__(self, other):
        left = Dual(self.value * other.value, {v: slope * other.value for v, slope in self.slopes.items()})
        return left + Dual(ZERO, {v: slope * self.value for v, slope in other.slopes.items()})

    def __neg__(self):
        return self * Dual(-ONE)


NOTHING = Dual(ZERO)


def outputs(net, point):
    """Before any softmax."""
    inputs = [Dual(x) for x in _inner(net, point)]
    return tuple(_fraction(y.value) for y in _run(net.graph, inputs, _greatest, vary=False))


def choices_at(net, point):
    made = []

    def choose(rivals):
        made.append(_greatest(rivals))
        return made[-1]

    _run(net.graph, [Dual(x) for x in _inner(net, point)], choose, vary=False)
    return tuple(made)


def regions(net, box=None):
    """A dict from each region's choices to a point inside it."""
    found = {}
    fixed = _fixed(box)
    pending = [((), [form for form in _box_forms(net, box) if not any(form[i] for i in fixed)])]
    while pending:
        choices, walls = _finish_region(net, fixed, *pending.pop(), pending)
        inside = enumerate(_interior(walls, net.inputs))
        found[choices] = tuple(_fraction(fixed.get(i, x)) for i, x in inside)
    return found


def parameters(net):
    """Each free entry as (the tensor's name, its index), in the order of the Jacobian's columns."""
    tensors = net.graph.tensors.values()
    return [(t.name, index) for t in tensors for index in np.ndindex(t.shape) if _is_free(t, index)]


def jacobian(net, point):
    """Of the outputs before any softmax."""
    rows = _rows(net, choices_at(net, point), _inner(net, point), ())
    return [list(map(_fraction, row)) for row in rows]


def dimension(net, box=None, points=None):
    """The Jacobian's rank over the regions, or over `points`. A gate at 0 is off."""
    return all_rows(net, box, points).rref()[1]


def dimension_of_regions(net, chosen):
    return _matrix(net, product(chosen, _frame(net))).rref()[1]


def all_rows(net, box=None, points=None):
    """A matrix whose rows span those of the Jacobian."""
    if points is None:
        frame = [[_fixed(box).get(i, x) for i, x in enumerate(point)] for point in _frame(net)]
        frame = [[_value(form, point) for form in _input_forms(net)] for point in frame]
        return _matrix(net, product(regions(net, box), frame))
    return _matrix(net, [(choices_at(net, point), _inner(net, point)) for point in points])


def _fixed(box):
    """The inputs that a list of (low, high) holds still."""
    sides = enumerate(box if isinstance(box, list) else [])
    return {i: _exact(low) for i, (low, high) in sides if low is not None and low == high}


def _matrix(net, samples):
    rows = {tuple(row) for choices, x in samples for row in _rows(net, choices, x, net.graph.softmax)}
    return fmpq_mat(len(rows), len(parameters(net)), [entry for row in rows for entry in row])


def _rows(net, choices, x, softmax):
    rest = iter(choices)
    values = _run(net.graph, [Dual(entry) for entry in x], lambda _: next(rest), vary=True)
    for first, *others in softmax:
        for output in (*others, first):
            values[output] += -values[first]
    columns = parameters(net)
    return [[y.slopes.get(column, ZERO) for column in columns] for y in values]


def _finish_region(net, fixed, given, walls, pending):
    """Follow some choices, and then the first that is possible at each gate. The others go to `pending`."""
    made = []

    def choose(rivals):
        nonlocal walls
        if len(made) < len(given):
            made.append(given[len(made)])
            return made[-1]
        forms = [[r.slopes.get(i, ZERO) for i in range(net.inputs)] + [r.value] for r in rivals]
        possible = []
        for winner, form in enumerate(forms):
            leads = [[a - b for a, b in zip(form, other, strict=True)] for other in forms if other != form]
            if form not in forms[:winner] and _interior(walls + leads, net.inputs) is not None:
                possible.append(((*made, winner), walls + leads))
        pending.extend(possible[1:])
        choices, walls = possible[0]
        made.append(choices[-1])
        return made[-1]

    inputs = [Dual(form[-1], dict(enumerate(form[:-1]))) for form in _input_forms(net)]
    for i, value in fixed.items():
        inputs[i] = Dual(inputs[i].value + inputs[i].slopes[i] * value)
    _run(net.graph, inputs, choose, vary=False)
    return tuple(made), walls


def _greatest(rivals):
    values = [rival.value for rival in rivals]
    return values.index(max(values))


def _is_free(tensor, index):
    return tensor.free and (tensor.mask is None or tensor.mask[index])


def _table(shape, entry):
    array = np.empty(shape, object)
    for index in np.ndindex(*shape):
        array[index] = entry(*index)
    return array


def _run(graph, inputs, choose, vary):
    def numbers(tensor):
        def entry(*index):
            slopes = {(tensor.name, index): ONE} if vary and _is_free(tensor, index) else None
            return Dual(_exact(tensor.values[index]), slopes)

        return _table(tensor.shape, entry)

    blocks = [np.array(inputs, object).reshape(graph.input_shape)]
    for step in graph.steps:
        held = {role: numbers(tensor) for role, tensor in step.tensors.items()}
        sources = [blocks[source] for source in step.sources]
        blocks.append(np.asarray(_step(step, sources, held, choose), object))
    values = list(blocks[-1].flat)
    if graph.output_map is not None:
        fixed = zip(values, graph.output_map.scale, graph.output_map.shift, strict=True)
        values = [y * Dual(_exact(scale)) + Dual(_exact(shift)) for y, scale, shift in fixed]
    return values


def _step(step, sources, held, choose):
    x = sources[0]

    def best(*rivals):
        return rivals[choose(rivals)]

    def each(function, *arrays):
        arrays = np.broadcast_arrays(*arrays)
        return _table(arrays[0].shape, lambda *index: function(*(array[index] for array in arrays)))

    def clip(z):
        z = z if step.low is None else best(Dual(_exact(step.low)), z)
        return z if step.high is None else -best(-Dual(_exact(step.high)), -z)

    def mean(channel, *position):
        under = [x[channel][place] for _, place in _under(step.window, x.shape[1:], position)]
        count = int(np.prod(step.window.size)) if step.count_padding else len(under)
        return sum(under, NOTHING) * Dual(fmpq(1, count))

    def greatest(channel, *position):
        return best(*(x[channel][place] for _, place in _under(step.window, x.shape[1:], position)))

    def filtered(out, *position):
        filters, channels = held["weights"].shape[:2]
        first = out // (filters // step.groups) * channels
        total = held["biases"][out] if "biases" in held else NOTHING
        for channel, (tap, place) in product(range(channels), _under(step.window, x.shape[1:], position)):
            total += held["weights"][out, channel][tap] * x[first + channel][place]
        return total

    match type(step).__name__:
        case "Dense":
            return x.dot(held["weights"].T) + held.get("biases", NOTHING)
        case "Convolution":
            return _table((len(held["weights"]), *_positions(step.window, x.shape[1:])), filtered)
        case "AveragePool":
            return _table((len(x), *_positions(step.window, x.shape[1:])), mean)
        case "MaxPool":
            return _table((len(x), *_positions(step.window, x.shape[1:])), greatest)
        case "Scale":
            return x * held["factors"]
        case "Shift":
            return x + held["offsets"]
        case "Sum":
            return sum(sources[1:], x)
        case "Concatenate":
            return np.concatenate(sources, step.axis)
        case "Reshape":
            return x.reshape(step.to)
        case "Select":
            return np.array([*x.flat, NOTHING], object)[step.indices]
        case "Relu":
            return each(lambda z: best(NOTHING, z), x)
        case "LeakyRelu":
            return each(lambda z, slope: z if choose([NOTHING, z]) else slope * z, x, held["slopes"])
        case "Clip":
            return each(clip, x)
        case "Maximum":
            return each(best, *sources)
    raise NotImplementedError(step)


def _positions(window, extent):
    counts = []
    for axis, length in enumerate(extent):
        room = length + sum(window.padding[axis]) - window.dilation[axis] * (window.size[axis] - 1)
        counts.append(len(range(0, room, window.stride[axis])))
    return counts


def _under(window, extent, position):
    """Each tap of a window that is not in the padding, with its place in the image."""
    found = []
    for tap in np.ndindex(*window.size):
        axes = zip(position, window.stride, tap, window.dilation, window.padding, strict=True)
        place = tuple(at * stride + k * dilation - before for at, stride, k, dilation, (before, _) in axes)
        if all(0 <= i < length for i, length in zip(place, extent, strict=True)):
            found.append((tap, place))
    return found
