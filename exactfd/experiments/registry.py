"""The experiments that `reproduce` knows, and the loop that runs them."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from importlib import import_module
from typing import Any

from exactfd.errors import InputError
from exactfd.experiments.context import Context
from exactfd.files import write_text
from exactfd.shards.folder import make_folder
from exactfd.shards.runner import check_workers

FORMAT, VERSION = "exactfd-experiment", 1


@dataclass(frozen=True)
class Experiment:
    """`home` is "module:function" within this package, imported on use.

    The function takes a `Context`, writes its data and figures, and returns a JSON object whose
    "summary" is a line for the terminal. An experiment runs when none is named only if it is `usual`.
    """

    home: str
    about: str
    usual: bool = True


EXPERIMENTS: dict[str, Experiment] = {}


def reproduce(names: Iterable[str], context: Context) -> Iterator[dict[str, Any]]:
    """Run the named experiments, or the usual ones, and yield what each found as it ends."""
    chosen = [_find(name) for name in names] or [name for name, entry in EXPERIMENTS.items() if entry.usual]
    check_workers(context.jobs, context.scheduler)
    assert context.out is not None
    make_folder(context.out)
    for name in dict.fromkeys(chosen):
        module, function = EXPERIMENTS[name].home.split(":")
        own = replace(context, name=name, written=[])
        found = getattr(import_module(f"exactfd.experiments.{module}"), function)(own)
        record = {"format": FORMAT, "version": VERSION, "name": name, "full": context.full, **found}
        write_text(own.path(f"{name}.json"), json.dumps(record, indent=1) + "\n")
        yield record | {"files": own.written}


def _find(name: str) -> str:
    """The experiment that `name` is, or ends: "fig-3.1" and "3.1" mean "liang-fig-3.1"."""
    wanted = name.strip().lower().replace("figure", "fig")
    matches = [known for known in EXPERIMENTS if f"-{known}".endswith(f"-{wanted}")]
    if len(matches) != 1:
        raise InputError(f"no experiment is named {name!r:.40}: choose from {', '.join(EXPERIMENTS)}")
    return matches[0]
