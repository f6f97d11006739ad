"""What every command owes its user, whatever the input: a status from the manual, and no traceback."""

import gzip
import json
import os
import shlex
import signal
import subprocess
import sys

import numpy as np
import pytest

import exactfd as fd
from exactfd.cli.main import CLOSED_PIPE, COMMANDS, INTERRUPTED
from exactfd.core.budget import Budget
from exactfd.formats.data import dialect
from exactfd.formats.native import reader as native
from exactfd.geometry.cutter.driver import Cutter
from exactfd.geometry.cutter.plan import Plan
from exactfd.symbolic import pieces

HUGE = "1e999999999"
MANY = "9" * 20
# A quick line for each command, and the options through which it writes.
QUICK = {
    "dim 2,3,1": ["--certificate x.json"],
    "inspect 2,3,1": [],
    "lipschitz 2,3,1": [],
    "simplify 2,3,1 --output small.json": ["--output x.json", "--certificate x.json"],
    "compare 2,3,1 2,3,1": ["--certificate x.json"],
    "regions 2,3,1": ["--output x.csv", "--plot x.png", "--certificate x.json"],
    "region 2,3,1 --at 1,2": [],
    "boundary 3,3,2": ["--output x.ply", "--plot x.png"],
    "symmetries 2,3,1": ["--plot x.png"],
    "effective 1,3,1": ["--output x.csv", "--plot x.png"],
    "check certificate.json": [],
    "paths 1,2,1 --pattern 01,1": ["--plot x.png"],
    "relations --initial 0110": ["--certificate x.json"],
    "sweep 3 --jobs 1": ["--out x"],
    "sequences 1,1,1,1 --jobs 1": ["--output x.json", "--out x"],
    "realise 1,1,1 --pattern 0 --pattern 1": ["--witness x.json"],
    "jacobian 1,1,1 --pattern 1": [],
    "architecture 1,2,1": ["--witness x.json", "--certificate x.json"],
    "verify liang-2.1.4": ["--report x.html"],
    "survey 1,3,1 --count 2 --jobs 1": ["--output x.csv", "--plot x.png", "--out x"],
    "reproduce liang-fig-2.3 --jobs 1 --out results": ["--out x"],
    "lid data.npy -k 5": ["--output x.csv", "--plot x.png"],
    "neurons 2,3,1 data.npy --no-lid": ["--output x.csv", "--plot x.png"],
    "calculus x^2": [],
}
TAKE_A_NETWORK = [
    *(f"{command} {{}}" for command in ("dim", "regions", "symmetries", "effective", "relations", "survey")),
    *("paths {} --at 1", "verify --on {}", "neurons {} data.npy", "lid data.npy --through {}"),
    *("calculus --net {} --at 1,1", "inspect {}", "region {} --at 1,1", "boundary {}", "lipschitz {}"),
    *("simplify {} --output x.json", "compare {} 2,3,1", "compare 2,3,1 {}", "architecture {}"),
    *("sequences {}", "realise {} --pattern 1", "jacobian {} --pattern 1"),
]
REFUSED = [
    *(
        line.format(net)
        for line in TAKE_A_NETWORK
        for net in (f"2,{MANY},1", "2,0,1", "2,1.5,1", ",".join("1" * 600), "huge.json", "missing.nnet")
    ),
    f"dim 2,3,1 --box 0:{HUGE}",
    f"dim 1,3,1 --epsilon {HUGE}",
    "dim 2,3,1 --points huge.csv",
    "dim 2,3,1 --budget nan",
    f"regions 2,3,1 --through '{HUGE},0;0,0'",
    "regions 2,3,1 --box 0:1e-1900 --plot x.png",
    "regions 70,70,1",
    f"regions 2,3,1 --jobs {MANY}",
    f"effective 1,3,1 --batches --trials {MANY}",
    f"effective 1,3,1 --measure uniform:0,{HUGE}",
    "check missing.json",
    "paths 1,99,99,99,99,1 --at 1",
    "paths 1,30000,1 --at 1 --count --plot x.png",
    "paths long.json --at 1",
    "relations long.json",
    "relations 5,50,50,1",
    "sweep 64",
    f"sequences 1,{MANY},1",
    f"architecture 1,{MANY},1",
    "jacobian 1,5000,5000,1 --pattern " + "1" * 10000,
    f"sweep 3 --jobs {MANY}",
    f"survey 1,3,1 --count {MANY}",
    f"reproduce hidden-symmetries --out results --count {HUGE}",
    f"lid data.npy -k {MANY}",
    "lid huge.csv",
    *(f"{command} 2,3,1 --box 0:{HUGE}" for command in ("boundary", "lipschitz", "compare 2,3,1")),
    *(f"{command} 2,3,1 --budget -1" for command in ("boundary", "lipschitz", "region --at 1,2")),
    f"region 2,3,1 --at {HUGE},1",
    "region 2,3,1 --at 1,2,3",
    f"boundary 2,3,2 --classes 0,{MANY}",
    "boundary 2,3,1 --output x.ply",
    "simplify 2,3,1 --output x.txt",
    "compare 2,3,1 3,3,1",
    "realise 1,2,1 --pattern 012",
    f"calculus x --at {HUGE}",
    "no-such-command",
]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("data.npy", np.random.default_rng(0).normal(size=(30, 2)))
    (tmp_path / "huge.csv").write_text(f"{HUGE},1\n2,3\n")
    (tmp_path / "huge.json").write_text(f'{{"layers": [{{"weights": [[{HUGE}]]}}]}}')
    fd.Network([([["1e1900"]], [1])] * 3).save("long.json")
    return tmp_path


def assert_refused(result, cause=""):
    assert (result.status, result.out) == (2, "")
    assert result.err.startswith("exactfd: ") and result.err.count("\n") == 1 and cause in result.err


def start(line, **streams):
    return subprocess.Popen([sys.executable, "-m", "exactfd", *line.split()], text=True, **streams)


def test_no_command_is_left_out():
    assert {line.split()[0] for line in QUICK} == set(COMMANDS)


@pytest.mark.parametrize("line", QUICK)
def test_json_is_one_value(cli, line):
    cli("relations", "--initial", "01", "--certificate", "certificate.json")
    result = cli(*line.split(), "--json")
    assert result.status == 0 and result.json and result.out.count("\n") == 1


@pytest.mark.parametrize("line", REFUSED, ids=lambda line: line[:50])
def test_absurd_input_gets_one_line(cli, folder, line):
    before = {path for path in folder.rglob("*") if path.is_file()}
    assert_refused(cli(*shlex.split(line), "--json"))
    assert {path for path in folder.rglob("*") if path.is_file()} == before


@pytest.mark.parametrize("line, option", [(line, option) for line in QUICK for option in QUICK[line]])
def test_an_unwritable_target(cli, folder, line, option):
    flag, name = option.split()
    assert_refused(cli(*line.split(), flag, f"data.npy/{name}"), "data.npy")
    if flag != "--out":
        assert_refused(cli(*line.split(), flag, f"missing/{name}"), "cannot write")
        (folder / name).mkdir()
        assert_refused(cli(*line.split(), flag, name), "cannot write")


@pytest.mark.parametrize(
    "line, module, extra",
    [
        ("dim huge.pt", "torch", "torch"),
        ("dim huge.h5", "h5py", "keras"),
        ("dim huge.safetensors", "safetensors", "safetensors"),
    ],
)
def test_a_missing_extra_is_named(cli, folder, monkeypatch, line, module, extra):
    (folder / line.split()[1]).write_bytes(b"weights")
    monkeypatch.setitem(sys.modules, module, None)
    assert_refused(cli(*line.split()), f"[{extra}]")


def test_widths_may_be_dashed_or_longer_than_a_file_name(cli):
    assert cli("dim", "2-3-1", "--json").json == cli("dim", "2x3x1", "--json").json
    assert cli("dim", "2-3-1", "--json").json["parameters"] == 13
    deep = ",".join("1" * 200)
    assert cli("dim", deep, "--budget", 0, "--json").json["parameters"] == 398
    assert cli("paths", deep, "--pattern", deep[2:], "--count", "--json").json["input_count"] == 1


def test_text_that_swells_when_parsed_is_refused_first(cli, folder):
    (folder / "lists.json.gz").write_bytes(gzip.compress(b"[" + b"[]," * native.MAX_LISTS + b"[]]", 1))
    assert_refused(cli("dim", "lists.json.gz"), "lists")
    (folder / "line.csv.gz").write_bytes(gzip.compress(b"0," * dialect.MAX_LINE, 1))
    assert_refused(cli("lid", "line.csv.gz"), "has a line of more than")


def test_the_wider_a_network_the_fewer_regions_are_held(cli, monkeypatch):
    monkeypatch.setattr(pieces, "MAX_SIGNS", 1000)
    assert_refused(cli("relations", "1,100,1"), "limit of 10 regions")


def test_a_claim_past_a_limit_does_not_end_the_audit(cli):
    result = cli("verify", "barbe", "--on", "long.json", "--json")
    assert result.status == 0 and {"holds", "not-checkable"} <= {row["verdict"] for row in result.json}


def test_a_huge_network_is_not_audited(cli):
    result = cli("verify", "barbe", "--on", "1,60000,1", "--json")
    assert {row["verdict"] for row in result.json} == {"not-checkable", "not-applicable"}


@pytest.mark.parametrize("command", ["effective 1,8,8,1", "effective 1,8,8,1 --batches"])
def test_a_budget_that_ends_is_not_bad_input(cli, command):
    assert cli(*command.split(), "--budget", 0).status == 3


def test_counting_by_breakpoints_keeps_the_budget(cli):
    assert cli("regions", "1,20000,1", "--budget", 0, "--json").json["count"] is None


def test_the_cutter_pauses_soon_among_many_inputs():
    net = fd.Network.random((50, 50, 1))
    cutter = Cutter(Plan(net, net.inner_box()), Budget())
    # With no work allowed, it returns at each pause. A region here takes over 0.1 ms.
    assert 0 < max(len(cutter.take(8192, work=0)) for _ in range(10)) < 1000


def test_an_interrupt_that_numba_wraps(cli, monkeypatch):
    def interrupted(*_):
        raise SystemError("returned a result with an exception set") from KeyboardInterrupt()

    monkeypatch.setattr("exactfd.symbolic.lattice.integer_kernel", interrupted)
    result = cli("relations", "--initial", "01")
    assert (result.status, result.err) == (INTERRUPTED, "")


@pytest.mark.parametrize("line", ["--help", "paths 1,2,1 --pattern 01,1", "verify --list"])
def test_a_closed_pipe(line):
    reader, writer = os.pipe()
    os.close(reader)
    with start(line, stdout=writer, stderr=subprocess.PIPE) as child:
        os.close(writer)
        assert (child.stderr.read(), child.wait()) == ("", CLOSED_PIPE)


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="no such device on this system")
def test_a_full_disk(monkeypatch):
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    with open("/dev/full", "w") as full, start("--help", stdout=full, stderr=subprocess.PIPE) as child:
        assert (child.stderr.read().count("\n"), child.wait()) == (1, 2)


@pytest.mark.slow
@pytest.mark.parametrize(
    "line, status",
    [
        ("dim 5,50,50,50,50,50,50,5", 3),
        ("symmetries 5,50,50,50,50,50,50,5", 3),
        ("regions 8,50,50,1 --output x.csv", 3),
        ("sweep 32 --jobs 1", INTERRUPTED),
        ("survey 2,6,6,1 --count 1000000 --jobs 1", INTERRUPTED),
    ],
)
def test_ctrl_c_once_the_bar_is_on_the_terminal(folder, monkeypatch, line, status):
    monkeypatch.setenv("TERM", "xterm")
    before, (screen, terminal) = set(folder.iterdir()), os.openpty()
    with (
        start(f"{line} --json", stdout=subprocess.PIPE, stderr=terminal) as child,
        open(screen, "rb", 0) as tty,
    ):
        os.close(terminal)
        shown = b""
        while b"0:00:00" not in shown:
            shown += tty.read(4096)
        child.send_signal(signal.SIGINT)
        out = child.communicate(timeout=60)[0]
        shown += tty.read(1 << 16)
    assert child.returncode == status and b"Traceback" not in shown and set(folder.iterdir()) == before
    assert b"\x1b[?25h" in shown  # the cursor is back
    assert json.loads(out)["lower"] >= 0 if status == 3 else out == ""
