"""The activations of a chain whose weights do not record them: the option --activation."""

from dataclasses import dataclass
from fractions import Fraction

from exactfd.core.numbers import rational
from exactfd.errors import InputError
from exactfd.formats.tracing import Traced
from exactfd.formats.tracing import operations as ops

_NO_ACTIVATION = ("none", "linear", "identity")
_EXPECTED = "expected a piecewise linear one: relu, leaky:SLOPE, abs, relu6, clip:LOW:HIGH or none"


@dataclass(frozen=True)
class HiddenActivation:
    """ "none", "relu", "leaky" with its slope, or "clip" with its two ends."""

    kind: str
    numbers: tuple[Fraction, ...] = ()

    @classmethod
    def parse(cls, text: str) -> "HiddenActivation":
        """
        >>> print(HiddenActivation.parse("leaky:0.01"), HiddenActivation.parse("ReLU6"))
        leaky:1/100 clip:0:6
        """
        name, *settings = text.strip().lower().split(":")
        numbers = tuple(rational(setting, f"the activation {text!r:.40}") for setting in settings)
        match name, len(numbers):
            case ("relu", 0) | ("clip", 2):
                return cls(name, numbers)
            case "leaky" | "leaky_relu", 1:
                return cls("leaky", numbers)
            case "abs", 0:
                return cls("leaky", (Fraction(-1),))
            case "relu6", 0:
                return cls("clip", (Fraction(0), Fraction(6)))
            case _, 0 if name in _NO_ACTIVATION:
                return cls("none")
        raise InputError(f"the activation is {text!r:.40}: {_EXPECTED}")

    def apply(self, x: Traced, place: str) -> Traced:
        match self.kind:
            case "relu":
                return ops.relu(x, place)
            case "leaky":
                return ops.leaky_relu(x, self.numbers[0], place)
            case "clip":
                return ops.clip(x, self.numbers[0], self.numbers[1], place)
        return x

    def __str__(self) -> str:
        return ":".join([self.kind, *map(str, self.numbers)])


def hidden_activations(given: str | None, recorded: str | None, count: int) -> list[HiddenActivation]:
    """One for each hidden layer, from what the user has given and what the file has recorded."""
    if recorded is not None:
        activations = _for_each_layer(recorded, count)
        if given is not None and _for_each_layer(given, count) != activations:
            raise InputError(f"the file records the activation {recorded}: leave out --activation {given}")
        return activations
    if given is not None:
        return _for_each_layer(given, count)
    if count:
        raise InputError(
            "weights alone do not record the activations: add --activation relu (or leaky:0.01, or a list "
            "such as relu,none); a skip connection needs the live model or an ONNX export"
        )
    return []


def _for_each_layer(text: str, count: int) -> list[HiddenActivation]:
    activations = [HiddenActivation.parse(part) for part in text.split(",")]
    if len(activations) == 1:
        return activations * count
    if len(activations) != count:
        raise InputError(
            f"--activation lists {len(activations)}: expected one, or one for each of {count} hidden layers"
        )
    return activations
