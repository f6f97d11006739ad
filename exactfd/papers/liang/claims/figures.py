"""The thesis's experiments, as rows of `verify`: each reruns one and compares it with the thesis's number."""

from functools import partial

from exactfd.papers.claim import Claim, Finding, worded
from exactfd.papers.context import Context
from exactfd.papers.liang.claims.wording import EXPERIMENT_WORDINGS
from exactfd.papers.reproduction import EXPERIMENTS


def _check(name: str, thorough: bool) -> Finding:
    found = EXPERIMENTS[name].run(Context(name, full=thorough))
    lines = (f"{label}: {found[key]}" for label, key in _LABELS.items())
    verdict = "reproduced" if found["reproduced"] else "not-reproduced"
    return Finding(verdict, "experiment", found["scope"], (*lines, *found["readings"]))


_LABELS = {"thesis": "thesis", "here": "ours", "criterion": "criterion"}

_CLAIMS = [
    Claim(name, experiment.about, partial(_check, name))
    for name, experiment in EXPERIMENTS.items()
    if name.startswith("liang-")
]
CLAIMS = worded(_CLAIMS, EXPERIMENT_WORDINGS)
