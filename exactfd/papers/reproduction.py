"""The experiments that `reproduce` knows, and the loop that runs them."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from importlib import import_module
from typing import Any

from exactfd.core.files import write_text
from exactfd.core.shards.folder import make_folder
from exactfd.core.shards.runner import check_workers
from exactfd.errors import InputError
from exactfd.papers.context import Context

FORMAT = "exactfd-experiment"
VERSION = 1


@dataclass(frozen=True)
class Experiment:
    """`home` is "module:function" within this package, imported on use.

    The function takes a `Context`, writes its data and figures, and returns a JSON object whose
    "summary" is a line for the terminal. An experiment runs when none is named only if it is `usual`.
    """

    home: str
    about: str
    usual: bool = True

    def run(self, context: Context) -> dict[str, Any]:
        module, function = self.home.split(":")
        return getattr(import_module(f"exactfd.papers.{module}"), function)(context)


EXPERIMENTS: dict[str, Experiment] = {
    "liang-fig-2.3": Experiment("liang.experiments.bends:figure_2_3", "a (1,n,1) network bends n times"),
    "liang-fig-3.1": Experiment(
        "liang.experiments.gaps:figure_3_1", "the sorted gaps follow a power law of slope -1.905"
    ),
    "liang-fig-3.2": Experiment("liang.experiments.gaps:figure_3_2", "the power law ends at 0.48 n"),
    "liang-3.2-any-density": Experiment(
        "liang.experiments.gaps:any_density", "the law holds for any density of breakpoints"
    ),
    "liang-fig-3.3": Experiment(
        "liang.experiments.coverage:figure_3_3", "effective regions hold 40% of the measure"
    ),
    "liang-fig-3.4": Experiment("liang.experiments.coverage:figure_3_4", "40% of the regions are effective"),
    "liang-fig-3.5": Experiment(
        "liang.experiments.coverage:figure_3_5", "at most 82 of 100 points are effective"
    ),
    "liang-3.3-share": Experiment(
        "liang.experiments.histograms:share", "40% of the regions give 40% of the dimension"
    ),
    "liang-fig-3.6": Experiment(
        "liang.experiments.histograms:figure_3_6", "(1,11,1) is far below 23 at epsilon = 0.1"
    ),
    "liang-fig-3.7": Experiment(
        "liang.experiments.histograms:figure_3_7", "(1,11,1) is nearer to 23 at epsilon = 0.01"
    ),
    "liang-fig-3.8": Experiment(
        "liang.experiments.histograms:figure_3_8", "(1,11,1) reaches 23 at epsilon = 1e-13"
    ),
    "liang-fig-3.9": Experiment(
        "liang.experiments.difference:figure_3_9", "ineffective points add most at 4,642 points"
    ),
    "liang-4.1-experiment": Experiment(
        "liang.experiments.expectation:appendix", "the mean dimension is 3.74 at n = 2, and tends to n"
    ),
    "hidden-symmetries": Experiment(
        "surveys.hidden_symmetries:hidden_symmetries", "the share at the bound, recounted", usual=False
    ),
    "barbe-fig-1": Experiment(
        "barbe.experiments.figures:figure_1", "LID of autoencoders' outputs, MNIST", usual=False
    ),
    "barbe-fig-2": Experiment("barbe.experiments.figures:figure_2", "the same on CIFAR-10", usual=False),
    "barbe-fig-3": Experiment(
        "barbe.experiments.figures:figure_3", "output LID in the first epochs", usual=False
    ),
    "barbe-fig-4": Experiment(
        "barbe.experiments.figures:figure_4", "output LID in a long training", usual=False
    ),
    "barbe-fig-5": Experiment(
        "barbe.experiments.figures:figure_5", "activation sets of ReLU neurons", usual=False
    ),
    "barbe-fig-6": Experiment(
        "barbe.experiments.figures:figure_6", "neuron types by initialisation", usual=False
    ),
    "barbe-fig-7": Experiment("barbe.experiments.figures:figure_7", "neuron types by width", usual=False),
    "barbe-fig-8": Experiment("barbe.experiments.figures:figure_8", "neuron types by data set", usual=False),
    "barbe-fig-10": Experiment("barbe.experiments.figures:figure_10", "weighted ID of the sigmoid"),
}


def reproduce(names: Iterable[str], context: Context) -> Iterator[dict[str, Any]]:
    """Run the named experiments, or the usual ones, and yield what each found as it ends."""
    chosen = [known for name in names for known in find(name)]
    chosen = chosen or [name for name, entry in EXPERIMENTS.items() if entry.usual]
    check_workers(context.jobs, context.scheduler)
    assert context.out is not None
    make_folder(context.out)
    for name in dict.fromkeys(chosen):
        own = replace(context, name=name, written=[])
        found = EXPERIMENTS[name].run(own)
        record = {"format": FORMAT, "version": VERSION, "name": name, "full": context.full, **found}
        write_text(own.path(f"{name}.json"), json.dumps(record, indent=1) + "\n")
        yield record | {"files": own.written}


def find(name: str) -> list[str]:
    """The experiment whose name is or ends in `name` ("3.1"), or all whose names begin with it ("barbe")."""
    wanted = name.strip().lower().replace("figure", "fig")
    ending = [known for known in EXPERIMENTS if f"-{known}".endswith(f"-{wanted}")]
    matches = ending or [known for known in EXPERIMENTS if known.startswith((f"{wanted}-", f"{wanted}."))]
    if not matches:
        raise InputError(f"no experiment is named {name!r:.40}: choose from {', '.join(EXPERIMENTS)}")
    return matches
