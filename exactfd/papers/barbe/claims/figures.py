"""The findings of Barbe's autoencoder experiments. Only training on the report's data can judge them."""

import os
from functools import partial
from pathlib import Path

from exactfd.errors import InputError, MissingExtra
from exactfd.papers.claim import Claim, Finding

DATA_VARIABLE = "EXACTFD_DATA"

_STATEMENTS = {
    1: "On MNIST, an autoencoder's output has an LID below the data's, and higher the wider it is.",
    2: "On CIFAR-10, an autoencoder's output has an LID below the data's, and higher the wider it is.",
    3: "Over the first epochs on MNIST, the LID of an autoencoder's output falls and then rises.",
    4: "Over a long training on MNIST and on CIFAR-10, the LID of the output falls and then rises.",
    5: "Of an unbalanced ReLU's two activation sets, the small one has a lower LID and a dominant class.",
    6: "On MNIST most neurons are normal and almost none balanced, whatever the initialisation.",
    7: "The width of the hidden layer has no significant effect on the types of the neurons.",
    8: "Neurons are mostly normal on MNIST and mostly inverted on HASYv2, with CIFAR-10 between the two.",
}


def _check(figure: int, thorough: bool) -> Finding:
    """Train on the sets in the folder that `DATA_VARIABLE` names; else, if thorough, on the built-in set."""
    name = f"barbe-fig-{figure}"
    folder = os.environ.get(DATA_VARIABLE)
    advice = (
        f"To judge it, set {DATA_VARIABLE} to a folder of the report's image sets, or run "
        f"`exactfd reproduce {name} --download --out DIR`. Either needs PyTorch, and a minute or two.",
        "docs/autoencoders.md records such a run on MNIST and CIFAR-10.",
    )
    if not folder and not thorough:
        return Finding(
            "not-checkable", "none", f"nothing was run: {DATA_VARIABLE} names no image sets", advice
        )
    from exactfd.papers.barbe.experiments import figures
    from exactfd.papers.context import Context

    try:
        found = getattr(figures, f"figure_{figure}")(Context(name, data=Path(folder) if folder else None))
    except (MissingExtra, InputError) as error:
        return Finding("not-checkable", "none", f"nothing was run: {error}", advice)
    return Finding(
        found["verdict"], "experiment", found["scope"], (*found["details"], *(() if folder else advice))
    )


CLAIMS = [Claim(f"barbe-fig-{figure}", text, partial(_check, figure)) for figure, text in _STATEMENTS.items()]
