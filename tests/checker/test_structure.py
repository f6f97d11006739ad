"""The checker stays independent of the search, and free of floats."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

from exactfd import checker
from tests.checker.truth import VERSION_1

SOURCES = sorted(Path(checker.__file__).parent.rglob("*.py"))
LIBRARIES = {"numpy", "flint", "scipy"} | sys.stdlib_module_names - {
    "importlib",
    "random",
    "secrets",
    "pickle",
    "time",
}


def nodes(source):
    return ast.walk(ast.parse(source.read_text()))


@pytest.mark.parametrize("source", SOURCES, ids=lambda source: source.name)
def test_imports(source):
    for node in nodes(source):
        if isinstance(node, ast.Import | ast.ImportFrom):
            for name in [node.module] if isinstance(node, ast.ImportFrom) else [a.name for a in node.names]:
                parts = name.split(".")
                assert parts[0] in LIBRARIES or parts[:2] in (["exactfd", "checker"], ["exactfd", "errors"])
                assert not getattr(node, "level", 0)


def test_checking_loads_none_of_the_search():
    code = "import sys, exactfd; assert exactfd.check(sys.argv[1]); print(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", code, VERSION_1], capture_output=True, text=True, check=True)
    loaded = done.stdout.split()
    assert {name.split(".")[1] for name in loaded if name.startswith("exactfd.")} == {"checker", "errors"}
    assert "numba" not in loaded


@pytest.mark.parametrize("source", SOURCES, ids=lambda source: source.name)
def test_no_floats(source):
    for node in nodes(source):
        assert not isinstance(getattr(node, "value", None), float | complex)
        name = getattr(node, "id", None) or getattr(node, "attr", "")
        assert "float" not in name and name not in ("eval", "exec", "__import__", "linalg", "random")
