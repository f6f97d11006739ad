"""Arguments and options that several commands share."""

import os
import re
from collections.abc import Callable, Collection
from typing import Any

import click
from click.core import ParameterSource

from exactfd.core.budget import DEFAULT_SECONDS, Budget
from exactfd.errors import InputError
from exactfd.network import Network, check_architecture, load

_NOTICEABLE = 0.25  # seconds of reading; less is not taken off, so that messages name the budget as given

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
    "--budget", type=float, default=DEFAULT_SECONDS, metavar="SECONDS", help="Stop after this long."
)
zeros_option = click.option(
    "--zeros",
    type=click.Choice(["off", "exclude"], case_sensitive=False),
    help="Count a neuron at 0 as off (the default), or use only parametrically smooth points.",
)
points_option = click.option("--points", metavar="FILE", help="A batch: .npy or CSV, a row a point.")
epsilon_option = click.option(
    "--epsilon", metavar="E", help="Use only the regions of probability at least E."
)
measure_option = click.option(
    "--measure",
    metavar="LAW|FILE",
    help="The inputs' distribution: normal, uniform:A,B, cauchy, or a data file.  [default: normal]",
)
numeric_option = click.option("--numeric", is_flag=True, help="Also give the float64 rank.")
latex_option = click.option("--latex", is_flag=True, help="Write LaTeX.")
witness_option = click.option("--witness", metavar="FILE", help="Save the witness: .json, .onnx or .nnet.")
biases_option = click.option("--biases/--no-biases", default=True, help="Whether the layers have biases.")
output_relu_option = click.option(
    "--output-relu", is_flag=True, help="Put a ReLU on the output, as Liang's thesis does."
)
jobs_option = click.option("--jobs", type=click.IntRange(min=1), help="Cores to use.  [default: all]")
executor_options = _together(
    jobs_option,
    click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask scheduler."),
)
random_options = _together(
    click.option("--seed", type=click.IntRange(min=0), default=0, help="Seed of a random network or sample."),
    click.option(
        "--init",
        type=click.Choice(["he", "normal"], case_sensitive=False),
        default="he",
        help="Distribution of a random network.",
    ),
    output_relu_option,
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


def output_option(name: str, what: str, **settings: Any) -> Decorator:
    """--output, as the argument `name`."""
    return click.option(
        "--output", name, metavar="FILE", help=f"Write the result to a file: {what}.", **settings
    )


def out_option(**settings: Any) -> Decorator:
    return click.option(
        "--out", metavar="DIR", help="Keep the work in this folder, or resume it.", **settings
    )


def pattern_option(name: str, **settings: Any) -> Decorator:
    text = "The gates, layer by layer, such as 010,101,1."
    if settings.get("multiple"):
        text += " May be repeated."
    return click.option("--pattern", name, metavar="BITS,...", help=text, **settings)


def refuse_given(names: Collection[str], when: str) -> None:
    """No option is ignored in silence: those for the arguments `names` have no effect `when`."""
    context = click.get_current_context()
    for option in context.command.params:
        name = option.name or ""
        if name in names and context.get_parameter_source(name) is ParameterSource.COMMANDLINE:
            raise InputError(f"{'/'.join(option.opts[-1:] + option.secondary_opts)} has no effect {when}")


def left_after_reading(budget: float, clock: Budget) -> float:
    """What remains of --budget, by a clock that was started before the input was read."""
    return round(clock.remaining, 1) if clock.elapsed > _NOTICEABLE else budget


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
    used: Collection[str] = (),
    **reading: Any,
) -> Network:
    """The network that a NET argument stands for: a file, or a random one of an architecture.

    A file takes no `seed` or `init`, unless the command has `used` it for something else.
    """
    if logits and softmax:
        raise InputError("--logits takes the softmax away and --softmax adds one: give one of them")
    if logits or softmax:
        reading["softmax"] = softmax
    if free:
        reading["free"] = free
    if not is_architecture(name):
        refuse_given({"seed", "init"} - set(used), "on a network from a file")
        net = load(name, **reading)
        return net.with_output_relu() if output_relu else net
    net = Network.random(check_architecture(name), seed, init, output_relu=output_relu)
    return net if all(option is None for option in reading.values()) else load(net, **reading)
