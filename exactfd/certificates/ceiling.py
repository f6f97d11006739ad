"""The rule `ceiling`, and the directions that change no function of an architecture."""

from exactfd.certificates.document import Json, indices, number, numbers
from exactfd.core.algebra import primes
from exactfd.core.invariance.coordinates import Direction
from exactfd.network import Network


def spell_ceiling(circuit: Network) -> Json:
    if circuit.is_relu_chain:
        return {"rule": "ceiling"}
    runs, invariances = circuit.bound_evidence
    return {
        "rule": "ceiling",
        "prime": next(primes(invariances.denominator)),
        "merged": [{"first": first, "last": end - 1} for first, end in runs],
        "directions": [spell_direction(direction) for direction in invariances.directions],
    }


def spell_direction(direction: Direction) -> Json:
    generators = [
        {
            "layer": int(depth),
            "units": indices(unit for unit, _ in rates),
            "sources": indices(source for _, source in rates),
            "rates": [number(rate) for rate in rates.values()],
        }
        for depth, rates in sorted(direction.generator.items())
    ]
    return {
        "generators": generators,
        "parameters": direction.parameters.tolist(),
        "multipliers": direction.multipliers.tolist(),
        "coefficients": numbers(direction.coefficients),
    }
