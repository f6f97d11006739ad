"""A plain, slow reference in exact rationals. It reads a network's numbers and uses none of the package.

An affine *form* is a list of coefficients with the constant last. Boxes and points are in the user's units.
The arithmetic is flint's `fmpq`, for speed; all that is returned holds `Fraction`.
"""

from fractions import Fraction

from flint import fmpq, fmpq_mat

ZERO, ONE = fmpq(0), fmpq(1)


def regions(net, box=None):
    """A dict from each region's flat tuple of signs to a point inside it."""
    walls = _box_forms(net, box)
    cells = [((), walls, _interior(walls, net.inputs), _input_forms(net))]
    for rows, _, relu in _layers(net):
        cells = [(signs, walls, x, _compose(rows, h)) for signs, walls, x, h in cells]
        for u in range(len(rows) if relu else 0):
            cells = [part for cell in cells for part in _cut(*cell, u)]
    return {signs: tuple(map(_fraction, x)) for signs, _, x, _ in cells}


def signs_at(net, point):
    """The flat tuple of the gates' signs at one point."""
    h, signs = _inner(net, point), []
    for rows, _, relu in _layers(net):
        h = [_value(row, h) for row in rows]
        if relu:
            signs += map(_sign, h)
            h = [max(z, ZERO) for z in h]
    return tuple(signs)


def is_smooth(net, signs):
    """Whether every gate at 0 has a dark layer at or after its own."""
    own, dark = _by_layer(net, signs), [False]
    for layer, part in zip(net.layers, own, strict=True):
        dark.append(all(s < 0 for s in part) or (dark[-1] and not layer.has_bias))
    return all(0 not in part or any(dark[i + 1 :]) for i, part in enumerate(own))


def jacobian_rows(net, signs, point=None):
    """With the gates frozen at `signs`: each output's gradient at `point`, or rows that span them all.

    The outputs are the last layer's, before any fixed normalisation.
    """
    points = _frame(net) if point is None else [_inner(net, point)]
    return [list(map(_fraction, row)) for x in points for row in _gradients(net, _layers(net), signs, x)]


def dimension(net, box=None, points=None, zeros="off"):
    """The Jacobian's rank over the regions, or over `points`; None if zeros="exclude" leaves nothing."""
    if points is None:
        samples = [(signs, x) for signs in regions(net, box) for x in _frame(net)]
    else:
        samples = [(signs_at(net, point), _inner(net, point)) for point in points]
    if zeros == "exclude":
        samples = [(signs, x) for signs, x in samples if is_smooth(net, signs)]
    layers = _layers(net)
    rows = [row for signs, x in samples for row in _gradients(net, layers, signs, x)]
    return fmpq_mat(rows).rref()[1] if rows else None


def _cut(signs, walls, x, z, u):
    """The open parts of a cell on which neuron u keeps one sign, with its ReLU applied."""
    off = [*z[:u], [ZERO] * len(z[u]), *z[u + 1 :]]
    if not any(z[u]):
        yield (*signs, 0), walls, x, off
        return
    for sign, h in ((-1, off), (1, z)):
        wall = [sign * a for a in z[u]]
        inside = _step(walls, x, wall)
        if inside is not None:
            yield (*signs, sign), [*walls, wall], inside, h


def _interior(forms, n):
    """A point of R^n at which all the forms are positive, or None."""
    x = [ZERO] * n
    for i, form in enumerate(forms):
        x = _step(forms[:i], x, form)
        if x is None:
            return None
    return x


def _step(forms, x, new):
    """Given x at which `forms` are positive, a point at which `new` is positive too, or None.

    If `new` is not positive at x, then by convexity there is such a point just when the open set of
    `forms` meets the hyperplane new = 0. That is the same question with one variable fewer.
    """
    if _value(new, x) > 0:
        return x
    j = next((j for j in range(len(x)) if new[j]), None)
    if j is None:
        return None

    def on_hyperplane(form):
        return [a - form[j] / new[j] * b for i, (a, b) in enumerate(zip(form, new, strict=True)) if i != j]

    y = _interior([on_hyperplane(form) for form in reversed(forms)], len(x) - 1)
    if y is None:
        return None
    y.insert(j, ZERO)
    y[j] = -_value(new, y) / new[j]
    room = min((_value(form, y) / abs(form[j]) for form in forms if form[j]), default=ONE)
    y[j] += _sign(new[j]) * room / 2
    return y


def _gradients(net, layers, signs, x):
    """Backpropagation at the inner point x, with the gates frozen."""
    gates, inputs = _by_layer(net, signs), [x]
    for (rows, _, _), own in zip(layers, gates, strict=True):
        inputs.append([_value(row, inputs[-1]) if s > 0 else ZERO for row, s in zip(rows, own, strict=True)])
    for output in range(net.outputs):
        back, gradient = [fmpq(int(i == output)) for i in range(net.outputs)], []
        for (rows, has_bias, _), own, h in reversed(list(zip(layers, gates, inputs, strict=False))):
            back = [g if s > 0 else ZERO for g, s in zip(back, own, strict=True)]
            gradient = [g * a for g in back for a in h + [ONE] * has_bias] + gradient
            back = [sum(g * row[j] for g, row in zip(back, rows, strict=True)) for j in range(len(h))]
        yield gradient


def _by_layer(net, signs):
    """The signs of each layer; one with no ReLU is always on."""
    rest = iter(signs)
    return [[next(rest) if layer.relu else 1 for _ in layer.matrix] for layer in net.layers]


def _frame(net):
    """The origin and the unit points: the values there of an affine map span all its values."""
    return [[fmpq(int(i == j)) for i in range(net.inputs)] for j in range(-1, net.inputs)]


def _layers(net):
    return [([list(map(_exact, row)) for row in a.matrix.tolist()], a.has_bias, a.relu) for a in net.layers]


def _compose(rows, forms):
    columns = list(zip(*forms, strict=True))
    return [[_dot(row, column) for column in columns[:-1]] + [_value(row, columns[-1])] for row in rows]


def _input_forms(net):
    n, fixed = net.inputs, net.input_map
    scale, shift = ([1] * n, [0] * n) if fixed is None else (fixed.scale, fixed.shift)
    return [[_exact(scale[i] * (i == j)) for j in range(n)] + [_exact(shift[i])] for i in range(n)]


def _inner(net, point):
    x = list(map(_exact, point))
    for i, (low, high) in enumerate(net.clamp.sides if net.clamp else ()):
        x[i] = x[i] if low is None else max(x[i], _exact(low))
        x[i] = x[i] if high is None else min(x[i], _exact(high))
    return [_value(form, x) for form in _input_forms(net)]


def _box_forms(net, box):
    """From None, (low, high), a list of such pairs or a `Box`; an infinite end is None or a float."""
    forms = []
    for given in (box, net.clamp):
        sides = getattr(given, "sides", given) or []
        if sides and not isinstance(sides[0], tuple | list):
            sides = [sides] * net.inputs
        for i, side in enumerate(sides):
            for sign, end in zip((1, -1), side, strict=True):
                if str(end) not in ("None", "inf", "-inf"):
                    forms.append(
                        [fmpq(sign * (i == j)) for j in range(net.inputs)] + [-sign * _exact(str(end))]
                    )
    return forms


def _dot(a, b):
    return sum([p * q for p, q in zip(a, b, strict=False)], ZERO)


def _value(form, x):
    return _dot(form, x) + form[-1]


def _sign(value):
    return int(value > 0) - int(value < 0)


def _exact(value):
    exact = Fraction(value)
    return fmpq(int(exact.numerator), int(exact.denominator))


def _fraction(value):
    return Fraction(int(value.p), int(value.q))
