"""Imports point one way: a package uses only those in earlier rows."""

import ast
from pathlib import Path

import exactfd

ROWS = [
    {"errors"},
    {"budget", "files", "checker", "statistics"},
    {"jit", "network"},
    {"formats", "arithmetic", "shards"},
    {"geometry", "jacobian"},
    {"univariate", "walls", "facts"},
    {"rank"},
    {"numeric", "mechanisms", "intrinsic"},
    {"effective", "symbolic"},
    {"strategies"},
    {"conjectures"},
    {"certificates", "plots"},
    {"experiments"},
    {"claims"},
    {"cli"},
    {"__main__"},
]
ROW = {name: number for number, row in enumerate(ROWS) for name in row} | {"__init__": 0}
ROOT = Path(exactfd.__file__).parent


def imports(path):
    for node in ast.walk(ast.parse(path.read_text())):
        names = [alias.name for alias in node.names] if isinstance(node, ast.Import | ast.ImportFrom) else []
        for name in names:
            parts = (f"{node.module}.{name}" if isinstance(node, ast.ImportFrom) else name).split(".")
            used = parts[1] if parts[0] == "exactfd" and len(parts) > 1 else None
            # A result's `plot` method reaches up for its drawing code, when it is called.
            if used in ROW and not (used == "plots" and node.col_offset):
                yield used


def test_imports_point_one_way():
    upward = set()
    for path in ROOT.rglob("*.py"):
        own = path.relative_to(ROOT).parts[0].removesuffix(".py")
        upward |= {(own, used) for used in imports(path) if used != own and ROW[used] >= ROW[own]}
    assert not upward
