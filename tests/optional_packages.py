"""A pytest plugin that splits the suite in two: without the optional packages, and then with them.

The first run saves what it skipped for want of a package. The second runs only that, and may skip none of it
for that reason.
"""

import json
import os
import re
import sys
from pathlib import Path

import pytest

MISSING_PACKAGE = "Skipped: could not import"  # how the reasons of `pytest.importorskip` begin
MISSING_EXTRA = re.compile(r"No module named '(torch|sklearn|h5py|safetensors|dask|distributed)'")

os.environ["KERAS_BACKEND"] = "torch"  # its default is TensorFlow, which the tests do not install


def pytest_addoption(parser):
    parser.addoption("--save-skipped", type=Path, help="list in this file the tests that lack a package")
    parser.addoption("--only-skipped", type=Path, help="run only the tests in such a list")


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    """Some source files are imported only on demand, and need an extra. Their doctests skip without it."""
    report = yield
    is_source = collector.nodeid.startswith("exactfd/")
    if is_source and report.failed and (missing := MISSING_EXTRA.search(report.longreprtext)):
        report.outcome = "skipped"
        report.longrepr = (str(collector.path), 1, f"{MISSING_PACKAGE} {missing[1]!r}")
    if report.skipped and isinstance(collector, pytest.Module):
        # pytest keeps a module whose import has failed, and the next one to import it would get half of it.
        sys.modules.pop(collector.nodeid.removesuffix(".py").replace("/", "."), None)
    return report


def pytest_collection_modifyitems(config, items):
    path = config.getoption("--only-skipped")
    if path is None:
        return
    listed = set(json.loads(path.read_text()))
    chosen = []
    others = []
    for item in items:
        # A module that skips as a whole is listed in the place of its tests.
        is_listed = any(node.nodeid in listed for node in item.listchain())
        (chosen if is_listed else others).append(item)
    config.hook.pytest_deselected(items=others)
    items[:] = chosen


def pytest_sessionfinish(session):
    config = session.config
    if hasattr(config, "workerinput"):  # a worker of pytest-xdist sees only its share
        return
    terminal = config.pluginmanager.get_plugin("terminalreporter")
    lacking = {}
    for report in terminal.stats.get("skipped", []):
        _, _, reason = report.longrepr
        if reason.startswith(MISSING_PACKAGE):
            lacking[report.nodeid] = reason
    if path := config.getoption("--save-skipped"):
        path.write_text(json.dumps(sorted(lacking), indent=0))
    if config.getoption("--only-skipped") and lacking:
        for test, reason in lacking.items():
            terminal.write_line(f"FAILED {test} still lacks a package. {reason}", red=True)
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
