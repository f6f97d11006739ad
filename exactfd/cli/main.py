"""The entry point: finds the command, and turns each expected failure into one line and a status."""

import gc
import logging
import signal
import sys
from contextlib import suppress
from importlib import import_module

import click

from exactfd.cli.output import NO_SINGLE_VALUE
from exactfd.core.budget import is_interrupt
from exactfd.errors import ExactfdError, OutOfBudget

BAD_INPUT = 2
INTERRUPTED = 130  # this and the next are as a shell reports those signals
CLOSED_PIPE = 141
_ALLOCATIONS_PER_COLLECTION = 200_000

# Listed here so that --help imports none of them.
TASKS = {
    "The dimension of a network": {
        "dim": "The functional dimension of a network, proved.",
        "symmetries": "Say where the missing dimensions went.",
        "effective": "The dimension against epsilon, or against batch size.",
        "inspect": "Show what was read from a model.",
        "check": "Check certificates.",
    },
    "Its regions and its function": {
        "regions": "Count, list or draw the activation regions.",
        "region": "The region that holds a point: its facets and nearest wall.",
        "boundary": "The decision boundary, with its faces and Betti numbers.",
        "lipschitz": "The Lipschitz constant, exactly.",
        "simplify": "Write a smaller network that is exactly equal.",
        "compare": "Prove two networks equal, or find where they differ.",
    },
    "Architectures and patterns": {
        "architecture": "The greatest dimension of an architecture, proved.",
        "survey": "The dimensions of many random networks.",
        "paths": "The open paths of a pattern, as monomials.",
        "jacobian": "The Jacobian of some patterns as polynomials, and its rank.",
        "relations": "The integer relations among activation patterns.",
        "sequences": "Every sequence of patterns of an architecture with one input.",
        "realise": "Decide whether a network has a given sequence of patterns.",
        "sweep": "The relations of all 2^N initial patterns.",
    },
    "Intrinsic dimension": {
        "lid": "The local intrinsic dimension of a data set.",
        "neurons": "Activation sets and neuron types on a data set.",
        "calculus": "The exact intrinsic dimension of a formula or a network.",
    },
    "The two papers": {
        "verify": "Check the claims of the two papers.",
        "reproduce": "Rerun the papers' experiments.",
    },
}
COMMANDS = [name for commands in TASKS.values() for name in commands]


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return COMMANDS

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return import_module(f"exactfd.cli.commands.{cmd_name}").command if cmd_name in COMMANDS else None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, COMMANDS))
        for task, commands in TASKS.items():
            with formatter.section(task):
                formatter.write_dl([(name.ljust(width), summary) for name, summary in commands.items()])


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.version_option(package_name="exactfd")
def cli() -> None:
    """Exact answers about the dimension of ReLU networks. Try: exactfd dim 2,16,16,1"""


def run(arguments: list[str]) -> int:
    """Run one command line and return its exit status."""
    try:
        return cli.main(arguments, "exactfd", standalone_mode=False) or 0
    except click.exceptions.NoArgsIsHelpError as error:
        click.echo(error.format_message(), err=True)
        return BAD_INPUT
    except SystemExit as error:  # click's answer to a closed pipe is 1, which here means a rejection
        return CLOSED_PIPE if error.code else 0
    except (Exception, KeyboardInterrupt) as error:
        if is_interrupt(error):
            return INTERRUPTED
        if (message := _complaint(error)) is None:
            raise
        click.echo("exactfd: " + " ".join(message.split()), err=True)
        return NO_SINGLE_VALUE if isinstance(error, OutOfBudget) else BAD_INPUT


def _complaint(error: BaseException) -> str | None:
    """What to tell the user, or None if the fault is ours."""
    if isinstance(error, click.ClickException):
        return error.format_message()
    if isinstance(error, ExactfdError | OSError):
        return str(error)
    if isinstance(error, MemoryError):
        return "not enough memory for this input"
    if isinstance(error, ValueError) and "set_int_max_str_digits" in str(error):
        return (
            f"a number in the result has more than Python's limit of {sys.get_int_max_str_digits():,} "
            "digits: set PYTHONINTMAXSTRDIGITS=0 to print it"
        )
    return None


def main() -> None:
    logging.basicConfig(format="exactfd: %(message)s")
    # A job started in the background inherits an ignored SIGINT, and could not be asked for its bounds.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    # Imports make many objects that stay, and collecting among them would take a fifth of a small run.
    gc.set_threshold(_ALLOCATIONS_PER_COLLECTION)
    status = run(sys.argv[1:])
    gc.freeze()
    if status == BAD_INPUT and sys.stdout is not None:
        with suppress(OSError):  # on a full disk, Python would try again as it exits, and complain again
            sys.stdout.close()
    sys.exit(status)
