"""What a run trains on, at which size, and how its outcome is stated."""

from dataclasses import dataclass
from typing import Any

from exactfd.errors import InputError
from exactfd.intrinsic.datasets.images import TITLES, locate, missing
from exactfd.papers.barbe.experiments import autoencoders
from exactfd.papers.barbe.experiments.findings import Judgement
from exactfd.papers.context import Context

BUILT_IN = "digits"
RATE = 0.002  # the report's for Figure 3; it gives none for Figures 1, 2 and 5 to 8


@dataclass(frozen=True)
class RunSize:
    """`limit` images in each part of a set (None is all), and LID at `sample` points in Figures 1 and 2."""

    limit: int | None
    epochs: int
    sample: int | None
    dense: tuple[int, ...]
    convolutional: tuple[int, ...]
    widths: tuple[int, ...]  # in Figure 7
    seeds: int  # for each data set in Figure 8


SMALL = RunSize(10_000, 20, 2_000, (8, 16, 32, 64, 128), (1, 4), (64, 128, 256, 512), 2)
FULL = RunSize(None, 50, None, (8, 16, 32, 64, 128, 256), (1, 2, 4, 8, 16), (64, 128, 256, 512, 1024), 7)


class TrainingPlan:
    """Those of the `wanted` data sets that are to be had, or the built-in one if no folder is named."""

    def __init__(self, context: Context, *wanted: str) -> None:
        self.context = context
        self.size = FULL if context.full else SMALL
        self.folder = context.data
        if self.folder is None and context.download and context.out:
            self.folder = context.out / "data"
        autoencoders.pytorch()
        if self.folder is None:
            self.datasets = [BUILT_IN]
            self.absent = []
            return
        self.datasets = [
            name for name in wanted if locate(name, self.folder, context.download, context.progress)
        ]
        self.absent = [name for name in wanted if name not in self.datasets]
        if not self.datasets:
            raise InputError(missing(self.absent, self.folder))

    def task(self, model: str, dataset: str | None = None, **changes: Any) -> dict[str, Any]:
        return {
            "dataset": dataset or self.datasets[0],
            "folder": None if self.folder is None else str(self.folder.resolve()),
            "limit": self.size.limit,
            "model": model,
            "epochs": self.size.epochs,
            "rate": RATE,
            "seed": 0,
        } | changes

    @property
    def title(self) -> str:
        return " and ".join(TITLES[name] for name in self.datasets)

    def outcome(self, judgement: Judgement, tasks: list[dict[str, Any]], **measured: Any) -> dict[str, Any]:
        """A finding that fails on the sets that were run fails; one that holds needs all of the report's."""
        epochs = " or ".join(map(str, sorted({task["epochs"] for task in tasks})))
        uses_all = self.size.limit is None or BUILT_IN in self.datasets
        images = "all" if uses_all else f"up to {self.size.limit:,}"
        duration = "1 epoch" if epochs == "1" else f"{epochs} epochs"
        scope = f"{self.title}, {images} training images, {duration}"
        verdict = "reproduced" if judgement.agrees else "not-reproduced"
        if BUILT_IN in self.datasets:
            verdict = "not-checkable"
            scope = f"{scope}; this small set does not test the report's claim"
        elif self.absent:
            scope += f"; {' and '.join(TITLES[name] for name in self.absent)} not found, and not run"
            verdict = "not-checkable" if judgement.agrees else verdict
        summary = f"{verdict} ({scope}): {judgement.details[0]}"
        return {
            "summary": summary,
            "verdict": verdict,
            "scope": scope,
            "details": judgement.details,
            **measured,
        }
