"""The distribution of the inputs, and the threshold epsilon, from what users type."""

import hashlib
import os
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache
from typing import Any

import numpy as np

from exactfd.core.box import Box
from exactfd.core.numbers import printed_rational, to_json
from exactfd.errors import InputError
from exactfd.network import Network

PARAMETERS = {"normal": "MEAN,DEVIATION", "uniform": "LOW,HIGH", "cauchy": "LOCATION,SCALE"}


@dataclass(frozen=True)
class Law:
    """Each input is location + scale * u, with u standard normal, standard Cauchy or uniform on (0, 1)."""

    kind: str
    location: Fraction = Fraction(0)
    scale: Fraction = Fraction(1)

    def inner(self, net: Network) -> "Law":
        """The law of the first inner coordinate. Its scale is negative if the network mirrors its input."""
        if net.input_map is None:
            return self
        factor = net.input_map.scale[0]
        offset = net.input_map.shift[0]
        return Law(self.kind, factor * self.location + offset, factor * self.scale)

    def sample(self, rng: np.random.Generator, shape: Any) -> np.ndarray:
        draw: Any = {"normal": rng.standard_normal, "cauchy": rng.standard_cauchy, "uniform": rng.random}
        return float(self.location) + float(self.scale) * draw[self.kind](shape)

    def _parameters(self) -> dict[str, Fraction]:
        if self.kind == "uniform":
            return {"low": self.location, "high": self.location + self.scale}
        return {"location": self.location, "scale": self.scale}

    def to_json(self) -> dict[str, Any]:
        return {"kind": self.kind} | {name: to_json(value) for name, value in self._parameters().items()}

    def identity(self) -> str:
        return str(self)

    def __str__(self) -> str:
        return f"{self.kind}:{','.join(map(spell, self._parameters().values()))}"


@dataclass(frozen=True, eq=False)
class Data:
    """The empirical measure of the rows of an exact array, in the user's units."""

    points: np.ndarray

    def to_json(self) -> dict[str, Any]:
        return {"kind": "data", "points": np.frompyfunc(to_json, 1, 1)(self.points).tolist()}

    def identity(self) -> str:
        """Text that differs whenever the points do."""
        content = (
            repr(self.points.tolist()).encode() if self.points.dtype == object else self.points.tobytes()
        )
        return f"data:{hashlib.sha256(content).hexdigest()}"

    def __str__(self) -> str:
        return f"a data set of {len(self.points):,} points"


Measure = Law | Data


def read_measure(spec: Any, net: Network, domain: Box) -> Measure:
    """From a law's name with or without parameters, a file of points, or the points themselves.

    A bare "uniform" is on the domain if that is a bounded interval or cube, and otherwise on (0, 1).

    >>> net, box = Network.random((1, 2, 1)), Box.of("-1:1", 1)
    >>> print(read_measure("Normal: 0, 10", net, box), read_measure("uniform", net, box))
    normal:0,10 uniform:-1,1
    """
    if isinstance(spec, Law | Data):
        return spec
    if isinstance(spec, str):
        kind, colon, rest = spec.partition(":")
        if kind.strip().lower() in PARAMETERS:
            return _law(kind.strip().lower(), rest if colon else None, domain)
    if isinstance(spec, str | os.PathLike):
        if not os.path.isfile(spec):
            forms = ", ".join(f"{kind}[:{names}]" for kind, names in PARAMETERS.items())
            raise InputError(f"measure is {str(spec)!r:.80}: expected {forms}, or a file of points")
        from exactfd.formats import read_points

        spec = read_points(spec, net.inputs)
    try:
        return Data(net.as_points(spec))
    except InputError as error:
        raise InputError(f"the measure's {error}") from None


def check_one_input(measure: Measure, net: Network) -> None:
    if isinstance(measure, Law) and net.inputs > 1:
        raise InputError(
            f"the {measure.kind} measure needs a network of one input, not {net.inputs}: "
            "give a data set as the measure"
        )


@lru_cache(maxsize=8)  # loops over many small networks name the same law each time
def _law(kind: str, parameters: str | None, domain: Box) -> Law:
    if parameters is None:
        low, high = domain.sides[0]
        if kind == "uniform" and low is not None and high is not None and len(set(domain.sides)) == 1:
            return Law(kind, low, high - low)
        return Law(kind)
    texts = parameters.split(",")
    names = PARAMETERS[kind].lower().split(",")
    if len(texts) != 2:
        raise InputError(f"measure is '{kind}:{parameters:.60}': expected {kind}:{PARAMETERS[kind]}")
    first, second = (
        printed_rational(text, f"the {kind} measure's {name}")
        for text, name in zip(texts, names, strict=True)
    )
    scale = second - first if kind == "uniform" else second
    if scale <= 0:
        wanted = "low below high" if kind == "uniform" else f"a positive {names[1]}"
        raise InputError(f"measure is '{kind}:{parameters:.60}': expected {wanted}")
    return Law(kind, first, scale)


def read_epsilon(value: Any) -> Fraction:
    """A probability above 0. A float means the decimal that it prints as."""
    epsilon = printed_rational(value, "epsilon")
    if not 0 < epsilon <= 1 or isinstance(value, bool):
        raise InputError(f"epsilon is {value!s:.40}: expected a probability above 0 and at most 1")
    return epsilon


def spell(value: Fraction) -> str:
    """A number without loss, as a decimal where a float prints as one."""
    if value.denominator == 1 or abs(value) > 10**300:
        return str(value)
    return repr(float(value)) if Fraction(repr(float(value))) == value else str(value)
