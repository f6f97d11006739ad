"""Running a source beside the network that was read from it, so that no misreading passes in silence."""

import numpy as np

from exactfd.core.circuit import Circuit
from exactfd.core.normalisation import Normalisation
from exactfd.core.numbers import nearest_floats
from exactfd.core.passes import floats
from exactfd.errors import InputError
from exactfd.formats.guards import parsing
from exactfd.formats.reading import Reading

# The spread of each point, in inner coordinates. Biases show at small ones, and clips at large ones.
_SPREADS = np.array([0.125, 1, 1, 8])
_DISTURBANCES = 8  # random sign patterns, with which to see how an error passes through the ending
_ENDING_ROUNDINGS = 64  # in units of the source's precision, for its own exponentials and sums


def compare(reading: Reading, circuit: Circuit) -> None:
    """Refuse unless the circuit of the reading's graph computes what the source does, at a few points.

    This can only refuse. No tolerance here has a part in any result.
    """
    if reading.run is None:
        return
    rng = np.random.default_rng(0)
    with np.errstate(all="ignore"):
        points = _points(reading, rng)
        with parsing("the model cannot be run, so what was read cannot be compared with it"):
            wanted = np.asarray(reading.run(points.copy()), float).reshape(len(points), -1)
        outputs, sizes = _outputs(reading, circuit, points)
        ending = reading.ending or np.asarray
        found = ending(outputs)
        if found.shape != wanted.shape:
            raise InputError(
                f"the model gives {wanted.shape[1]} outputs, but what was read from it has {found.shape[1]}"
            )
        # Half the source's digits may be lost, counted from the terms that its last layer adds up.
        allowance = np.sqrt(reading.precision) * sizes
        slack = _ENDING_ROUNDINGS * reading.precision * np.abs(found)
        if reading.ending is None:
            slack += allowance
        else:
            signs = rng.choice([-1, 1], (_DISTURBANCES, *outputs.shape))
            slack += np.max([np.abs(ending(outputs + sign * allowance) - found) for sign in signs], axis=0)
            slack += _ENDING_ROUNDINGS * reading.precision * np.abs(found).max(axis=1, keepdims=True)
            slack += reading.precision  # 1 - p, or a tail that underflows
        differs = np.isfinite(wanted) & (np.abs(found - wanted) > slack)
    if differs.any():
        point, output = np.argwhere(differs)[0]
        raise InputError(
            f"what was read does not compute what the model does: at a test point, output {output + 1} is "
            f"{found[point, output]:.6g} where the model gives {wanted[point, output]:.6g}"
        )


def _points(reading: Reading, rng: np.random.Generator) -> np.ndarray:
    """In the user's units, with so few digits that the source takes them as they are."""
    graph = reading.graph
    points = _SPREADS[:, None] * rng.normal(size=(len(_SPREADS), graph.inputs))
    if graph.input_map is not None:
        scale, shift = _in_floats(graph.input_map)
        points = (points - shift) / scale
    mantissas, exponents = np.frexp(points)
    return np.ldexp(np.round(mantissas / reading.precision) * reading.precision, exponents)


def _outputs(reading: Reading, circuit: Circuit, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The graph's outputs, and the size against which the source's rounding of each is measured."""
    scale, shift = _in_floats(reading.graph.input_map)
    inner = points * scale + shift
    sources = inner
    outputs = inner
    for activations in floats.forward(circuit, inner):
        sources = outputs
        outputs = activations.h
    terms = floats.apply(circuit.layers[-1].magnitudes, np.abs(sources))
    sizes = terms.max(axis=1, keepdims=True)
    # A source that scales an input first, and shifts it then, rounds at the size of the shift.
    sizes *= 1 + np.sqrt(reading.precision) * np.abs(shift).max()
    scale, shift = _in_floats(reading.graph.output_map)
    return outputs * scale + shift, sizes * np.abs(scale)


def _in_floats(fixed: Normalisation | None) -> tuple[np.ndarray, np.ndarray]:
    if fixed is None:
        return np.ones(1), np.zeros(1)
    return nearest_floats(np.array(fixed.scale)), nearest_floats(np.array(fixed.shift))
