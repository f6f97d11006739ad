"""The claim `points`: a network's values at some points, and its patterns and slopes there."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from flint import fmpq

from exactfd.checker.network import Network, margins
from exactfd.checker.reading import bits, fields, items, need, rationals, step


def verify(claim: Any, proof: Any) -> Iterator[str]:
    with step("claim"):
        _, network, entries = fields(claim, "kind network points")
        net, lines, stated = Network(network), [], []
        for entry in items(entries):
            point, values, pattern, slopes = fields(entry, "point values", "pattern slopes")
            values = rationals(values, net.outputs)
            lines.append(f"f({_text(rationals(point, net.inputs))}) = {_text(values)}")
            if pattern is not None or slopes is not None:
                slopes = [rationals(row, net.inputs) for row in items(slopes, net.outputs)]
                bits(pattern, net.gates)
                lines[-1] += f" with pattern {pattern} and slopes {' and '.join(map(_text, slopes))}"
            stated.append((values, pattern, slopes))
        inner = net.inner_points([entry["point"] for entry in entries])
    yield f"{net} has {'; '.join(lines)}"
    signs, last = net.signs(net.first_layer(inner)), np.identity(net.outputs + 1, dtype=object)
    for number, (values, pattern, slopes) in enumerate(stated):
        with step(f"point {number}"):
            fields(proof, "")
            x, on = inner[number], signs[number] > 0
            *forms, (*_, scale) = net.pull_back(last, len(net.layers), on)
            outputs = list(zip(forms, net.output_map, strict=True))
            found = [a * fmpq(form.dot(x), scale * x[-1]) + b for form, (a, b) in outputs]
            need(found == values, f"the values are {_text(found)}")
            if pattern is not None:
                unclamped = margins(x[None], net.inner_box(net.clamp))[0] > 0
                need(unclamped and net.off_walls(signs[number]), "it is not inside a region")
                need((on == bits(pattern)).all(), "the pattern is another")
                for (form, (a, _)), row in zip(outputs, slopes, strict=True):
                    found = [a * fmpq(form[i], scale) * inward for i, (inward, _) in enumerate(net.input_map)]
                    need(found == row, f"the slopes are {_text(found)}")


def _text(numbers: list[fmpq]) -> str:
    return ", ".join(map(str, numbers))
