"""A hook for a training loop: records the LID of a model's values, and its batch functional dimension."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np

from exactfd.core.files import PathLike
from exactfd.errors import InputError
from exactfd.formats.data.rows import as_rows
from exactfd.intrinsic.cloud import blocks, distinct, rounding_of
from exactfd.intrinsic.estimates import check_request, estimate
from exactfd.intrinsic.metrics import NoEstimate
from exactfd.intrinsic.neighbourhoods import check_count


class Tracker:
    """Call `record(model)` whenever you like; `history` keeps a dict for each call.

    `inputs` is a fixed batch. "lid" is the mean estimate at the model's output, and "lid NAME" that after
    each submodule named in `layers`. "dimension" is the proved functional dimension on the first
    `dimension_points` inputs, if the model is piecewise linear and `budget` seconds are enough. What
    has no value is None, and "notes" says why. The model's mode, gradients and random state are kept.

    >>> torch = __import__("pytest").importorskip("torch")
    >>> model = torch.nn.Sequential(torch.nn.Linear(2, 8), torch.nn.Tanh(), torch.nn.Linear(8, 4))
    >>> tracker = Tracker(torch.rand(500, 2), k=20)
    >>> record = tracker.record(model, epoch=0)
    >>> record["epoch"], round(record["lid"]), record["dimension"]
    (0, 2, None)
    """

    def __init__(
        self,
        inputs: Any,
        k: int = 100,
        method: str = "mle",
        *,
        layers: Sequence[str] = (),
        sample: int | None = 1000,
        seed: int = 0,
        dimension_points: int = 256,
        budget: float = 5.0,
    ) -> None:
        rows = as_rows(inputs, "the inputs")
        self.method, self.k = check_request(method, k, sample=sample, seed=seed)
        # Equal inputs may come out a rounding apart, and would then pass for near neighbours.
        kept = distinct(rows, rounding_of(inputs)).rows
        check_count(len(kept), len(rows), self.k)
        if not isinstance(dimension_points, int) or dimension_points < 0:
            raise InputError(f"dimension_points is {dimension_points!r:.40}: expected a whole number, or 0")
        self.inputs = inputs.detach()[kept] if hasattr(inputs, "detach") else np.asarray(inputs)[kept]
        self.layers = [layers] if isinstance(layers, str) else list(layers)
        self.sample = sample
        self.seed = seed
        self.budget = budget
        self.history: list[dict[str, Any]] = []
        self._points = rows[kept[:dimension_points]]

    def record(self, model: Any, **values: Any) -> dict[str, Any]:
        """Measure a `torch.nn.Module`. `values`, such as the epoch and the loss, are kept alongside."""
        if not hasattr(model, "named_modules"):
            raise InputError(f"the model is {model!r:.60}: expected a torch.nn.Module")
        record = {name: value.item() if hasattr(value, "item") else value for name, value in values.items()}
        notes = []
        with _undisturbed(model):
            for name, rows in self._values(model).items():
                record[name], cause = self._lid(rows)
                if cause:
                    notes.append(f"{name}: {cause}")
            if len(self._points):
                record["dimension"], cause = self._dimension(model)
                if cause:
                    notes.append(f"dimension: {cause}")
        self.history.append(record | {"notes": "; ".join(notes)})
        return self.history[-1]

    def save(self, path: PathLike) -> None:
        """Write `history` as a CSV file."""
        from exactfd.formats import write_table

        header = list(dict.fromkeys(name for record in self.history for name in record))
        write_table(path, header, ([record.get(name) for name in header] for record in self.history))

    def _values(self, model: Any) -> dict[str, np.ndarray]:
        import torch

        modules = dict(model.named_modules())
        if unknown := [name for name in self.layers if name not in modules]:
            raise InputError(f"the model has no layer {unknown[0]!r}; it has {', '.join(list(modules)[1:])}")
        watched = {"lid": model} | {f"lid {name}": modules[name] for name in self.layers}
        seen: dict[str, list[Any]] = {name: [] for name in watched}
        like = next(model.parameters(), torch.zeros(()))
        with ExitStack() as stack:
            for name, module in watched.items():
                stack.enter_context(module.register_forward_hook(_keeper(name, seen[name])))
            for part in blocks(len(self.inputs), 1, 1024):
                batch = torch.as_tensor(self.inputs[part]).to(like.device, copy=True)
                tokens = torch.is_tensor(self.inputs) and not batch.is_floating_point()
                model(batch if tokens else batch.to(like.dtype))
        for name, parts in seen.items():
            if sum(map(len, parts)) != len(self.inputs):
                raise InputError(f"{name}: the layer must run once, and give a row for each input")
        return {name: torch.cat(parts).numpy() for name, parts in seen.items()}

    def _lid(self, rows: np.ndarray) -> tuple[float | None, str]:
        if not np.isfinite(rows).all():
            return None, "some values are NaN or infinite"
        try:
            found = estimate(
                rows,
                self.k,
                self.method,
                metric="euclidean",
                sample=self.sample,
                seed=self.seed,
                strict=False,
            )
        except NoEstimate as error:
            return None, str(error)
        return found.mean, ""

    def _dimension(self, model: Any) -> tuple[int | None, str]:
        from exactfd.network import load
        from exactfd.rank.functional import dimension

        try:
            net = load(model, input_shape=self.inputs.shape[1:] or None)
            found = dimension(net, points=self._points, budget=self.budget)
        except InputError as error:
            return None, str(error)
        if found.status == "proved":
            return found.value, ", ".join(net.notes)
        return None, f"from {found.lower} to {found.upper} when the budget ended"


def _keeper(name: str, parts: list[Any]) -> Any:
    def keep(module: Any, arguments: Any, output: Any) -> None:
        if not hasattr(output, "detach"):
            raise InputError(f"{name}: the output is a {type(output).__name__}, not a tensor")
        # A copy, since a later layer may work in place; numpy has no bfloat16.
        parts.append((output if output.element_size() > 2 else output.float()).to("cpu", copy=True))

    return keep


@contextmanager
def _undisturbed(model: Any) -> Iterator[None]:
    import torch

    modes = [(module, module.training) for module in model.modules()]
    try:
        with torch.no_grad(), torch.random.fork_rng(devices=[]):
            model.eval()
            yield
    finally:
        for module, training in modes:
            module.training = training
