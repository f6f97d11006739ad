import errno
import json
import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest

from exactfd.core import shards
from exactfd.errors import ExactfdError, InputError

# A script as people write them, with no `if __name__ == "__main__"`. Shard 5 waits for the file "go".
SCRIPT = """
import os, sys, time
from pathlib import Path
from exactfd.core import shards

def square(x):
    Path(f"began-{x}-{os.getpid()}").touch()
    try:
        while x == 5 and not Path("go").exists():
            time.sleep(0.02)
    except KeyboardInterrupt:
        return "bounds"
    return x * x

try:
    print(list(shards.run(square, range(8), jobs=int(sys.argv[1]), out="out", settings={"power": 2})))
except KeyboardInterrupt:
    sys.exit(130)
"""
SQUARES = [x * x for x in range(8)]


def wait_for(condition):
    deadline = time.monotonic() + 90
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def kept(folder):
    return sorted(int(path.stem) for path in (folder / "shards").glob("[0-9]*.json"))


def alive(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout
    return state.strip()[:1] not in ("", "Z")


def test_results_come_in_order_from_workers_with_one_blas_thread():
    def work(x):
        import numpy  # noqa: F401
        from threadpoolctl import threadpool_info

        time.sleep(0.2 * (x == 0))
        return x, os.getpid(), {pool["num_threads"] for pool in threadpool_info()} == {1}

    results = list(shards.run(work, range(20), jobs=2))
    assert [x for x, _, _ in results] == list(range(20))
    assert all(pid != os.getpid() and single for _, pid, single in results)


def test_quick_work_starts_no_pool_and_reports_progress():
    shares = []
    results = shards.run(lambda _: os.getpid(), range(4), progress=lambda _, share: shares.append(share))
    assert set(results) == {os.getpid()}
    assert shares == [0.25, 0.5, 0.75, 1]
    assert list(shards.run(abs, [], jobs=2)) == []


@pytest.mark.parametrize(("jobs", "how"), [(1, "SIGINT"), (2, "SIGINT"), (2, "SIGKILL")])
def test_a_stopped_script_resumes_with_nothing_lost_or_repeated(tmp_path, jobs, how):
    preamble = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
    (tmp_path / "script.py").write_text(preamble + SCRIPT)
    command = [sys.executable, "script.py", str(jobs)]
    done = [0, 1, 2, 3, 4] if jobs == 1 else [0, 1, 2, 3, 4, 6, 7]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, start_new_session=True) as first:
        try:
            wait_for(lambda: kept(tmp_path / "out") == done and any(tmp_path.glob("began-5-*")))
            (os.killpg if how == "SIGINT" else os.kill)(first.pid, getattr(signal, how))
            first.wait(60)
            workers = {int(path.name.split("-")[2]) for path in tmp_path.glob("began-*")}
            wait_for(lambda: not any(map(alive, workers)))
            if how == "SIGINT":
                assert (first.returncode, first.stderr.read()) == (130, b"")
        finally:
            with suppress(ProcessLookupError):
                os.killpg(first.pid, signal.SIGKILL)
    assert kept(tmp_path / "out") == done
    (tmp_path / "go").touch()
    second = subprocess.run([*command[:2], "1"], cwd=tmp_path, capture_output=True, check=True, timeout=60)
    assert json.loads(second.stdout) == SQUARES
    assert [len(list(tmp_path.glob(f"began-{x}-*"))) for x in range(8)] == [1, 1, 1, 1, 1, 2, 1, 1]


def test_a_dead_worker_is_one_line_and_the_run_resumes(tmp_path):
    def work(x):
        if x == 5 and not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os._exit(9)
        return x * x

    with pytest.raises(ExactfdError, match="a worker process died"):
        list(shards.run(work, range(8), jobs=2, out=tmp_path))
    assert list(shards.run(work, range(8), jobs=2, out=tmp_path)) == SQUARES


def test_a_full_disk_leaves_whole_shards_only(tmp_path, monkeypatch):
    write, calls = Path.write_bytes, []

    def filling(path, data):
        if path.name.endswith("000003.json"):
            write(path, data[:5])
            raise OSError(errno.ENOSPC, "No space left on device")
        return write(path, data)

    def square(x):
        calls.append(x)
        return x * x

    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_bytes", filling)
        with pytest.raises(InputError, match="No space left"):
            list(shards.run(square, range(8), jobs=1, out=tmp_path))
    assert len(list((tmp_path / "shards").iterdir())) == 4
    (tmp_path / "shards" / "000001.json").write_text('{"task": 1, "resu')  # as a power cut may leave it
    assert list(shards.run(square, range(8), jobs=1, out=tmp_path)) == SQUARES
    assert calls == [0, 1, 2, 3, 1, 3, 4, 5, 6, 7]


def test_a_folder_from_other_work_is_refused_and_left_alone(tmp_path):
    assert list(shards.run(abs, [-1], out=tmp_path, settings={"seed": 0, "box": (1, 2)})) == [1]
    with pytest.raises(InputError, match="begun with seed 0, not 1"):
        shards.run(abs, [-1], out=tmp_path, settings={"seed": 1, "box": (1, 2)})
    with pytest.raises(InputError, match="a shard of other work"):
        list(shards.run(abs, [-2], out=tmp_path, settings={"seed": 0, "box": (1, 2)}))
    assert list(shards.run(None, [-1], out=tmp_path, settings={"seed": 0, "box": (1, 2)})) == [1]
    manifest = tmp_path / "shards" / "manifest.json"
    manifest.write_text(manifest.read_text().replace('"version": 1', '"version": 2'))
    with pytest.raises(InputError, match="version 2"):
        shards.run(abs, [-1], out=tmp_path)
    manifest.write_text("[")
    with pytest.raises(InputError, match="damaged"):
        shards.run(abs, [-1], out=tmp_path)
    manifest.unlink()
    with pytest.raises(InputError, match="missing"):
        shards.run(abs, [-1], out=tmp_path)
    with pytest.raises(InputError, match="cannot make the folder"):
        shards.run(abs, [-1], out=tmp_path / "shards" / "000000.json")


@pytest.mark.parametrize("jobs", [1, 2])
def test_an_error_in_a_shard_reaches_the_caller(jobs):
    def refuse(x):
        raise InputError("no")

    with pytest.raises(InputError, match="no"):
        list(shards.run(refuse, range(4), jobs=jobs))


@pytest.mark.parametrize("address", ["", "not an address", "tcp://", "tcp://127.0.0.1:99999", "ftp://:1"])
def test_a_malformed_address_is_refused_before_anything_is_written(tmp_path, address):
    with pytest.raises(InputError, match="expected an address"):
        shards.run(abs, [1], scheduler=address, out=tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("jobs", [0, 1.5, 10**6])
def test_a_bad_number_of_jobs_is_refused(jobs):
    with pytest.raises(InputError, match="jobs is"):
        shards.run(abs, [1], jobs=jobs)


def test_a_closed_port_is_refused():
    pytest.importorskip("distributed")
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    with pytest.raises(InputError, match="no Dask scheduler answers"):
        list(shards.run(abs, [1], scheduler=f"tcp://127.0.0.1:{port}"))


def test_a_daemonic_process_runs_its_own_shards():
    program = """
import multiprocessing
from exactfd.core import shards
def work(_):
    return list(shards.run(abs, [-1, -2], jobs=2))
with multiprocessing.get_context("fork").Pool(1) as pool:
    print(pool.map(work, [0]))
"""
    if os.name != "posix":
        pytest.skip("needs fork")
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.stdout == "[[1, 2]]\n", done.stderr


@pytest.mark.slow
def test_the_loss_of_the_last_worker_is_reported(monkeypatch, caplog):
    distributed = pytest.importorskip("distributed")
    monkeypatch.setattr(shards.executors, "WORKER_SECONDS", 1)
    local = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_port": 0}
    with distributed.LocalCluster(n_workers=1, threads_per_worker=1, **local) as cluster:
        results = shards.run(time.sleep, [0.2] * 100, scheduler=cluster.scheduler_address)
        next(results)
        cluster.scale(0)
        with pytest.raises(ExactfdError, match="no worker is left"):
            list(results)
    assert "no worker is left" in caplog.text
