"""Arguments and options that several commands share."""

import os
import re
from collections.abc import Callable
from typing import Any

import click

from exactfd.core.budget import DEFAULT_SECONDS
from exactfd.errors import InputError
from exactfd.network import Network, check_architecture, load

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]


def _together(*decorators: Decorator) -> Decorator:
    def apply(function: Callable[..., Any]) -> Callable[..., Any]:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return apply


json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON value.")
box_option = click.option("--box", metavar="LOW:HIGH,...", help="Bound every input, or each in turn.")
plot_option = click.option("--plot", metavar="FILE", help="Draw the result: .png, .svg or .pdf.")
certificate_option = click.option(
    "--certificate", metavar="FILE", help="Write evidence for `exactfd check`: .json or .json.gz."
)
budget_option = click.option(
    "--budget", type=float, default=DEFAULT_SECONDS, metavar="SECONDS", help="Report bounds after this long."
)
zeros_option = click.option(
    "--zeros",
    type=click.Choice(["off", "exclude"], case_sensitive=False),
    help="Count a neuron at 0 as off (the default), or use only parametrically smooth points.",
)
executor_options = _together(
    click.option("--jobs", type=click.IntRange(min=1), help="Worker processes.  [default: one a core]"),
    click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask scheduler."),
)
random_options = _together(
    click.option("--seed", type=click.IntRange(min=0), default=0, help="Seed of a random network."),
    click.option(
        "--init",
        type=click.Choice(["he", "normal"], case_sensitive=False),
        default="he",
        help="Distribution of a random network.",
    ),
    click.option("--output-relu", is_flag=True, help="Put a ReLU on the output, as Liang's thesis does."),
)
reading_options = _together(
    click.option("--key", metavar="NAME", help="Which network or output to take from a file with several."),
    click.option(
        "--activation",
        metavar="NAME,...",
        help="For weights alone: relu, leaky:0.01 or none, for all hidden layers or for each.",
    ),
    click.option("--logits", is_flag=True, help="Take the outputs before the model's final softmax."),
    click.option("--softmax", is_flag=True, help="Put a softmax after a model that gives logits."),
    click.option(
        "--free",
        metavar="GLOB",
        multiple=True,
        help="Only tensors with such names are parameters; '*' frees every weight. May be repeated.",
    ),
    click.option("--input-shape", metavar="1,28,28", help="Of one input, where the source leaves it open."),
)
# A command collects these as `**source` and hands them to `open_network`.
network_options = _together(random_options, reading_options)


def is_architecture(name: str) -> bool:
    """Whether a NET argument is meant as widths, well formed or not, and is no file's name."""
    # Unlike pathlib's, this test takes the widths of a deep network, which are too long for a name.
    return bool(re.fullmatch(r"[\d\s,.x()\[\]+-]+", name)) and not os.path.exists(name)


def open_network(
    name: str,
    *,
    seed: int = 0,
    init: str = "he",
    output_relu: bool = False,
    logits: bool = False,
    softmax: bool = False,
    free: tuple[str, ...] = (),
    **reading: Any,
) -> Network:
    """The network that a NET argument stands for: a file, or a random one of an architecture."""
    if logits and softmax:
        raise InputError("--logits takes the softmax away and --softmax adds one: give one of them")
    if logits or softmax:
        reading["softmax"] = softmax
    if free:
        reading["free"] = free
    if not is_architecture(name):
        net = load(name, **reading)
        return net.with_output_relu() if output_relu else net
    net = Network.random(check_architecture(name), seed, init, output_relu=output_relu)
    return net if all(option is None for option in reading.values()) else load(net, **reading)
