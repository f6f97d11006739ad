"""`exactfd inspect`."""

from typing import Any

import click

from exactfd.cli import options
from exactfd.cli.output import print_json, print_table
from exactfd.core.graph import Graph
from exactfd.core.tensor import Tensor
from exactfd.formats.native.schema import KIND_OF
from exactfd.formats.native.writer import block_names
from exactfd.network import Network


@click.command()
@click.argument("name", metavar="NET")
@options.network_options
@options.json_option
def command(name: str, as_json: bool, **source: Any) -> None:
    """Show what was read from NET: each step, each tensor and whether it is free, and what was left out."""
    report = _report(options.open_network(name, **source))
    if as_json:
        print_json(report)
    else:
        _print(report)


def _report(net: Network) -> dict[str, Any]:
    graph = net.graph
    return {
        "inputs": net.inputs,
        "input_shape": graph.input_shape,
        "outputs": net.outputs,
        "gates": net.gates,
        "parameters": net.parameters,
        "architecture_bound": net.architecture_bound,
        "softmax": graph.softmax,
        "clamp": None if net.clamp is None else net.clamp.to_json(),
        "steps": _steps(graph),
        "tensors": [_tensor(tensor, graph) for tensor in graph.tensors.values()],
        "notes": net.notes,
    }


def _steps(graph: Graph) -> list[dict[str, Any]]:
    names = block_names(graph)
    return [
        {
            "name": names[block],
            "kind": KIND_OF[type(step)],
            "sources": [names[source] for source in step.sources],
            "shape": graph.shapes[block],
            "tensors": [tensor.name for tensor in step.tensors.values()],
        }
        for block, step in enumerate(graph.steps, 1)
    ]


def _tensor(tensor: Tensor, graph: Graph) -> dict[str, Any]:
    return {
        "name": tensor.name,
        "shape": tensor.shape,
        "free": tensor.free,
        "constant": tensor.constant,
        "pruned": 0 if tensor.mask is None else int((~tensor.mask).sum()),
        "uses": sum(tensor in step.tensors.values() for step in graph.steps),
        "parameters": tensor.parameters,
    }


def _print(report: dict[str, Any]) -> None:
    rows = [("input", "", "", _shape(report["input_shape"]), "")]
    for step in report["steps"]:
        sources = ", ".join(step["sources"])
        rows.append((step["name"], step["kind"], sources, _shape(step["shape"]), ", ".join(step["tensors"])))
    print_table(("step", "kind", "reads", "shape", "tensors"), rows)
    click.echo()
    tensors = [(t["name"], _shape(t["shape"]), _status(t), f"{t['parameters']:,}") for t in report["tensors"]]
    print_table(("tensor", "shape", "status", "parameters"), tensors)
    click.echo()
    for key in ("inputs", "outputs", "gates", "parameters", "architecture_bound"):
        click.echo(f"{key.replace('_', ' '):20}{report[key]:,}")
    groups = len(report["softmax"])
    if groups:
        softmax = "a softmax" if groups == 1 else f"a softmax on each of {groups:,} groups of outputs"
        click.echo(f"The model ends in {softmax}; --logits takes the outputs before it.")
    for text in report["notes"]:
        click.echo(text)


def _shape(shape: tuple[int, ...]) -> str:
    return " x ".join(map(str, shape)) or "1"


def _status(tensor: dict[str, Any]) -> str:
    if tensor["constant"]:
        return "constant"
    words = ["free" if tensor["free"] else "frozen"]
    if tensor["pruned"]:
        words.append(f"{tensor['pruned']:,} pruned")
    if tensor["uses"] > 1:
        words.append(f"tied in {tensor['uses']} steps")
    return ", ".join(words)
