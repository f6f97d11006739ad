"""Arguments and options that several commands share."""

import os
import re
from collections.abc import Callable
from typing import Any

import click

from exactfd.core.budget import DEFAULT_SECONDS
from exactfd.network import Network, check_architecture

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
# A command collects these as `**source` and hands them to `open_network`.
network_options = _together(
    random_options,
    click.option("--key", metavar="NAME", help="Which network to take from a file that holds several."),
)


def is_architecture(name: str) -> bool:
    """Whether a NET argument is meant as widths, well formed or not, and is no file's name."""
    # Unlike pathlib's, this test takes the widths of a deep network, which are too long for a name.
    return bool(re.fullmatch(r"[\d\s,.x()\[\]+-]+", name)) and not os.path.exists(name)


def open_network(name: str, *, seed: int, init: str, output_relu: bool, key: str | None) -> Network:
    """The network that a NET argument stands for: a file, or a random one of an architecture."""
    if is_architecture(name):
        return Network.random(check_architecture(name), seed, init, output_relu=output_relu)
    from exactfd.formats import load

    net = load(name, key=key)
    return net.with_output_relu() if output_relu else net
