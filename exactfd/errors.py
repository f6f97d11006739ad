"""The exception family, and the one way to ask for an optional library."""

from importlib import import_module
from types import ModuleType


class ExactfdError(Exception):
    """Base of all that exactfd raises on purpose. The message is one line."""


class InputError(ExactfdError, ValueError):
    """An argument or a file is wrong, or past a stated limit."""


class MissingExtra(ExactfdError, ImportError):
    """An optional library is needed and is not installed."""


class OutOfBudget(ExactfdError):
    """The time allowed has run out."""


def require(module: str, extra: str, purpose: str) -> ModuleType:
    """Import an optional library, or say how to install it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise MissingExtra(
            f"{purpose} needs {module}: run pip install '.[{extra}]' in the exactfd checkout"
        ) from error
