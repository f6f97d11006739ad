"""The claim `architecture`: lower <= the greatest dimension of a dense chain over all parameters <= upper.

The rules by which layers are rewritten are proved in proofs/maxima.md.
"""

from itertools import pairwise
from typing import Any

from exactfd.checker.question import Question
from exactfd.checker.reading import Fields, choice, flag, index, need, step, tag
from exactfd.checker.rules import LOWER_BOUNDS

MAX_LAYERS = 500  # of the architecture, as for any network: each rewrite copies the list of widths

# With biases, these consecutive hidden widths can do no more than those.
_REPLACEMENTS = {"clamp": ([1, 1, 1], [1, 1]), "unimodal": ([1, 2, 1, 1], [1, 1, 2, 1])}


class ArchitectureClaim:
    def __init__(self, value: Any) -> None:
        fields = Fields(value, "kind widths biases output_relu lower upper")
        self.widths = fields.each("widths", index)
        need(2 <= len(self.widths) <= MAX_LAYERS + 1, f"widths: expected 2 to {MAX_LAYERS + 1} of them")
        need(all(self.widths), "widths: one is 0")
        self.biases = fields.read("biases", flag)
        self.output_relu = fields.read("output_relu", flag)
        self.lower = fields.read("lower", index)
        self.upper = fields.read("upper", index)

    def __str__(self) -> str:
        if self.lower == self.upper:
            value = f"{self.upper:,}"
        elif self.lower == 0:
            value = f"at most {self.upper:,}"
        else:
            value = f"between {self.lower:,} and {self.upper:,}"
        kind = "with biases" if self.biases else "without biases"
        if self.output_relu:
            kind += " and with an output ReLU"
        widths = ",".join(map(str, self.widths))
        return f"the greatest functional dimension of the architecture {widths}, {kind}, is {value}"

    def verify(self, proof: Any) -> None:
        with step("proof"):
            fields = Fields(proof, "rewrites", "witness")
            rewrites = fields.each("rewrites", Fields, "rule layer")
        widths = self.widths
        for number, rewrite in enumerate(rewrites):
            with step(f"rewrites[{number}]"):
                widths = self._rewritten(widths, rewrite)
        with step("upper bound"):
            parameters = sum((fan_in + self.biases) * width for fan_in, width in pairwise(widths))
            found = parameters - sum(widths[1:-1])
            need(found <= self.upper, f"it gives {found:,}, but the claim is {self.upper:,}")
        with step("lower bound"):
            found = fields.read("witness", self._witnessed, default=0)
            need(found >= self.lower, f"it gives {found:,}, but the claim is {self.lower:,}")

    def _rewritten(self, widths: list[int], rewrite: Fields) -> list[int]:
        """The input is layer 0, and a rule applies only to hidden layers."""
        layer = rewrite.read("layer", index, len(widths) - 1)
        need(layer > 0, "layer 0 is the input")
        if self.biases:
            old, new = _REPLACEMENTS[rewrite.read("rule", choice, *_REPLACEMENTS)]
            end = layer + len(old)
            need(widths[:-1][layer:end] == old, f"the hidden widths from layer {layer} on are not {old}")
            return widths[:layer] + new + widths[end:]
        if rewrite.read("rule", choice, "ray", "two-rays") == "ray":
            need(widths[layer] == 1, f"layer {layer} has not width one")
            return widths[: layer + 1] + widths[-1:]
        need(widths[0] == 1, "there is more than one input")
        return [1, 2, *widths[layer + 1 :]]

    def _witnessed(self, value: Any) -> int:
        """A lower bound on the dimension, over all inputs, of one network of the architecture."""
        witness = Fields(value, "network lower")
        on_all_inputs = {"network": witness["network"], "zeros": "off"}
        question = Question(Fields(on_all_inputs, "network zeros", "box points epsilon measure"))
        net = question.net
        need(not net.softmax and not net.clamp.limited, "the network has a softmax or a clamp")
        layers = net.circuit.chain
        need(
            [net.inputs, *(layer.width for layer in layers)] == self.widths, "it is no chain of these widths"
        )
        for depth, layer in enumerate(layers, 1):
            has_relu = depth < len(layers) or self.output_relu
            need(layer.gated == layer.width * has_relu, f"layer {depth} has the wrong activation")
            need(layer.has_bias == self.biases, f"layer {depth} differs from the claim in its biases")
        rule = witness.read("lower", tag, "rule", *LOWER_BOUNDS)
        with step(f"by {rule}"):
            return LOWER_BOUNDS[rule](question, witness["lower"])
