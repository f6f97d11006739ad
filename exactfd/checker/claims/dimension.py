"""The claim `dimension`: lower <= functional dimension <= upper."""

from typing import Any

from exactfd.checker.question import Question
from exactfd.checker.reading import Fields, index, need, step, tag
from exactfd.checker.regions import regions_in_groups
from exactfd.checker.rules import LOWER_BOUNDS, UPPER_BOUNDS
from exactfd.checker.smoothness import smooth


class DimensionClaim:
    def __init__(self, value: Any) -> None:
        fields = Fields(value, "kind network zeros lower upper", "box points epsilon measure")
        self.lower = fields.read("lower", index)
        self.upper = fields.read("upper", index)
        self.question = Question(fields)

    def __str__(self) -> str:
        if self.lower == self.upper:
            value = f"{self.lower:,}"
        elif self.lower == 0 and self.question.smooth_only:
            value = f"undefined or between 0 and {self.upper:,}"
        else:
            value = f"between {self.lower:,} and {self.upper:,}"
        return f"the functional dimension of {self.question}, is {value}"

    def verify(self, proof: Any) -> None:
        with step("proof"):
            fields = Fields(proof, "lower upper")
            lower_rule = fields.read("lower", tag, "rule", *LOWER_BOUNDS)
            upper_rule = fields.read("upper", tag, "rule", *UPPER_BOUNDS)
        with step(f"lower bound by {lower_rule}"):
            found = LOWER_BOUNDS[lower_rule](self.question, fields["lower"])
            need(found >= self.lower, f"it gives {found:,}, but the claim is {self.lower:,}")
        with step(f"upper bound by {upper_rule}"):
            found = UPPER_BOUNDS[upper_rule](self.question, fields["upper"])
            need(found <= self.upper, f"it gives {found:,}, but the claim is {self.upper:,}")
        # A positive lower bound has shown something smooth already.
        if self.upper == 0 and self.question.smooth_only:
            need(_something_is_smooth(self.question), "nothing is smooth, so the dimension is undefined")


def _something_is_smooth(question: Question) -> bool:
    circuit = question.circuit
    if question.batch is not None and question.measure is None:
        return bool(question.listing.sure.any())
    # Cutting many inputs takes long to give its first cell, so try one point first.
    signs = circuit.signs(question.domain.inner_point()[None])
    if circuit.off_walls(signs)[0] and smooth(circuit, signs)[0]:
        return True
    return any(group.smooth.any() for group in regions_in_groups(circuit, question.domain))
