"""What an experiment is given: its size, where to write, and where to run."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from exactfd.core import shards
from exactfd.core.budget import Progress


@dataclass(frozen=True)
class Context:
    """`out` is the folder that all experiments share, or None when only the numbers are wanted.

    `full` asks for the paper's own sizes. `data` is a folder of data sets, which `download` allows
    fetching. `options` holds those of `reproduce`'s other options that the user gave.
    """

    name: str = ""
    out: Path | None = None
    full: bool = False
    data: Path | None = None
    download: bool = False
    options: dict[str, Any] = field(default_factory=dict)
    jobs: int | None = 1
    scheduler: str | None = None
    progress: Progress | None = None
    written: list[str] = field(default_factory=list)

    def run(
        self, function: Callable[[Any], Any], tasks: Iterable[Any], part: str = "", **settings: Any
    ) -> list[Any]:
        """`shards.run` on the user's workers. An experiment that calls it twice names each `part`."""
        settings = {"experiment": self.name, "full": self.full, **settings}
        folder = f"{self.name}-{part}" if part else self.name
        return list(
            shards.run(function, tasks, self.jobs, self.scheduler, self.out, settings, self.progress, folder)
        )

    def each(
        self, function: Callable[[Any], Any], items: Iterable[Any], step: int, part: str = ""
    ) -> list[Any]:
        """`run` for items that are too quick to be a shard each: `step` of them make one."""
        items = list(items)
        tasks = [items[start : start + step] for start in range(0, len(items), step)]
        return [result for results in self.run(partial(_each, function), tasks, part) for result in results]

    def path(self, name: str) -> Path:
        """Where to write the file `name`, which is then listed among the experiment's."""
        assert self.out is not None
        self.written.append(name)
        return self.out / name

    def table(self, name: str, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
        from exactfd.formats import write_table

        write_table(self.path(name), header, rows)


def _each(function: Callable[[Any], Any], items: list[Any]) -> list[Any]:
    return [function(item) for item in items]
