"""Imports point one way, late ones too: a folder uses only those before it."""

import ast
from pathlib import Path

import exactfd

ORDER = [
    "errors",
    "checker",
    "core",
    "formats",
    "network",
    "geometry",
    "plots",
    "jacobian",
    "facts",
    "rank",
    "symbolic",
    "intrinsic",
    "strategies",
    "certificates",
    "papers",
    "cli",
    "__init__",
    "__main__",
]
ROOT = Path(exactfd.__file__).parent


def imported_names(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def folders_used_by(path):
    for name in imported_names(path):
        package, _, rest = name.partition(".")
        folder = rest.partition(".")[0]
        if package == "exactfd":
            yield folder if folder in ORDER else "__init__"


def test_imports_point_one_way():
    upward = set()
    for path in ROOT.rglob("*.py"):
        own = path.relative_to(ROOT).parts[0].removesuffix(".py")
        later = ORDER[ORDER.index(own) + 1 :]
        upward |= {(str(path.relative_to(ROOT)), used) for used in folders_used_by(path) if used in later}
    assert not upward
