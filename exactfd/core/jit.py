"""The one decorator for compiled loops: cached on disk, and announced when it has to compile."""

import logging
import time
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

from exactfd.core.budget import Clock

Function = TypeVar("Function", bound=Callable[..., Any])


class _Announcer(event.Listener):
    """Hears of every compilation in the process, those of the user's own functions too."""

    def __init__(self) -> None:
        self.announced = False
        self.starts: list[float] = []

    def on_start(self, compilation: Any) -> None:
        self.starts.append(time.monotonic())
        function = compilation.data["dispatcher"].py_func
        module = function.__module__ or ""  # a function made by `exec` has none
        if not self.announced and module.startswith("exactfd."):
            self.announced = True
            logging.getLogger("exactfd").warning("compiling for this machine, once: up to half a minute")

    def on_end(self, compilation: Any) -> None:
        start = self.starts.pop()
        if not self.starts:
            Clock.compiling += time.monotonic() - start


event.register("numba:compile", _Announcer())


class _QuickCache(FunctionCache):
    """numba loads its whole compiler before it looks in the cache, which doubles the time of a small command.

    Compiled code needs only the runtime. If nothing is cached, the compiler loads the rest by itself.
    """

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        rtsys.initialize(target_context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(sig, target_context)


def jit(**options: Any) -> Callable[[Function], Function]:
    """`numba.njit` with a cache, which numba keeps in the user's folder if the install is read-only."""

    def decorate(function: Function) -> Function:
        dispatcher = numba.njit(nogil=True, error_model="numpy", **options)(function)
        try:
            dispatcher._cache = _QuickCache(function)
        except RuntimeError:
            logging.getLogger("exactfd").info("no writable cache folder: set NUMBA_CACHE_DIR")
        return cast(Function, dispatcher)

    return decorate
