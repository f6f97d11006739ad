"""Every `python` and `sh` block of the manual runs, page by page and in order, in an empty folder."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests import api_reference

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r"^```(python|sh)\n(.*?)^```", re.MULTILINE | re.DOTALL)
OPTIONAL_IMPORT = re.compile(r"^(?:import|from) (torch|sklearn|pandas|h5py|safetensors|dask)\b", re.MULTILINE)
MISSING_EXTRA = re.compile(r"needs ([\w.]+): run pip install")


def name(page):
    return str(page.relative_to(ROOT))


@pytest.mark.parametrize("page", [page for page in PAGES if BLOCK.search(page.read_text())], ids=name)
def test_examples(page, tmp_path):
    blocks = BLOCK.findall(page.read_text())
    for _, code in blocks:
        for package in OPTIONAL_IMPORT.findall(code):
            pytest.importorskip(package)
    steps = [
        code if kind == "python" else f"__import__('subprocess').run(['sh', '-ec', {code!r}], check=True)\n"
        for kind, code in blocks
    ]
    (tmp_path / "page.py").write_text("\n".join(steps))
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": path, "MPLBACKEND": "Agg"}
    done = subprocess.run(
        [sys.executable, "page.py"], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    if done.returncode and (missing := MISSING_EXTRA.search(done.stderr)):
        pytest.importorskip(missing[1])
    assert done.returncode == 0, done.stderr[-3000:]


@pytest.mark.parametrize("page", [*PAGES, *sorted((ROOT / "proofs").glob("*.md"))], ids=name)
def test_links(page):
    targets = re.findall(r"\]\(([\w./-]+\.(?:md|png|json|py))(?:#[^)]*)?\)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_api_reference_is_current():
    assert api_reference.PAGE.read_text("utf-8") == api_reference.page(), "run python -m tests.api_reference"
