import json
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import HealthCheck, settings

from exactfd.cli.main import run

settings.register_profile(
    "quick",
    derandomize=True,
    deadline=None,
    max_examples=50,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")

NETWORKS = Path(__file__).parents[2] / "shared" / "networks"


@pytest.fixture
def networks():
    """The folder of public trained networks, which a plain clone lacks."""
    if not NETWORKS.is_dir():
        pytest.skip("the public networks are not beside this checkout")
    return NETWORKS


@pytest.fixture
def cli(capsys):
    """Run a command line in this process: cli("dim", "1,3,1", "--json").json"""

    def invoke(*arguments):
        status = run([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        parsed = json.loads(out) if "--json" in arguments and out else None
        return SimpleNamespace(status=status, out=out, err=err, json=parsed)

    return invoke
