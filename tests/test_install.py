"""The wheel, built and installed apart from the checkout, does the main job with no extras."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
# Runs the installed script as if the optional libraries were absent.
BARE = """
import runpy, sys
sys.modules.update(dict.fromkeys("torch dask distributed h5py safetensors sklearn pandas pytest".split()))
import exactfd
assert exactfd.__file__.startswith(sys.argv[1]), exactfd.__file__
sys.argv[:2] = [sys.argv[1] + "/bin/exactfd"]
runpy.run_path(sys.argv[0], run_name="__main__")
"""


@pytest.mark.slow
def test_the_wheel(tmp_path):
    def run(*command, **environment):
        done = subprocess.run(
            [sys.executable, *map(str, command)],
            cwd=tmp_path,
            env=os.environ | environment,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stderr
        return done

    def exactfd(line):
        return run("-c", BARE, site, *line.split(), PYTHONPATH=str(site), NUMBA_CACHE_DIR=str(cache))

    site, cache = tmp_path / "site", tmp_path / "cache"
    run("-m", "pip", "wheel", "--no-deps", "--wheel-dir", tmp_path, ROOT)
    run("-m", "pip", "install", "--no-deps", "--target", site, *tmp_path.glob("*.whl"))
    installed = set(site.rglob("*"))
    assert {path.relative_to(ROOT) for path in (ROOT / "exactfd").rglob("*.py")} <= {
        path.relative_to(site) for path in installed
    }

    first, second = exactfd("dim 2,5,5,1 --certificate c.json"), exactfd("dim 2,5,5,1")
    assert first.stdout.startswith("The dimension is 40 of at most 41, proved.")
    assert "compiling" in first.stderr and (second.stdout, second.stderr) == (first.stdout, "")
    assert "c.json: valid" in exactfd("check c.json").stdout
    assert "liang-2.1.16: refuted" in exactfd("verify liang-2.1.16").stdout
    assert set(site.rglob("*")) == installed  # so it could have been read-only
