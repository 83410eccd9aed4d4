"""The command as a process, beside a policy that does what native libraries and old scripts do."""

import json
import os
import signal
import subprocess
import sys
from importlib.metadata import version

import psutil
import pytest

from probes.rollout import worker
from tests.helpers import (
    MANIPAUDIT,
    ROOT,
    SHORT,
    Scripted,
    mentions,
    run_short,
    wait_until,
    workers_of,
)

UNRULY = """
import ctypes, multiprocessing, os, pathlib, threading, time
import numpy as np

class Unruly:
    def __init__(self):
        os.write(1, b"from a native library")
        ctypes.CDLL(None).printf(b"buffered until the exit")
        os.chdir("elsewhere")
        threading.Thread(target=time.sleep, args=[600]).start()

    def infer(self, observation):
        return {"actions": np.zeros((12, 4))}

class Forking:
    calls = 0

    def infer(self, observation):
        self.calls += 1
        if self.calls == 2 and not os.path.exists("forked"):
            child = multiprocessing.get_context("fork").Process(target=time.sleep, args=[600])
            child.start()
            pathlib.Path("pid").write_text(str(child.pid))
            os.rename("pid", "forked")
            time.sleep(600)
        return {"actions": np.zeros((12, 4))}

class Slow:
    def __init__(self, when):
        while when == "built":
            try:
                time.sleep(600)
            except Exception:
                pass

    def infer(self, observation):
        threading.Event().wait()
"""


@pytest.fixture
def evaluating(tmp_path):
    (tmp_path / "elsewhere").mkdir()
    (tmp_path / "unruly.py").write_text(UNRULY)
    return lambda name: [
        "eval",
        *SHORT,
        "policy=python",
        f"policy.target=unruly.py:{name}",
        "output=run",
    ]


def test_a_policy_spoils_neither_the_output_nor_the_folder_nor_the_exit(tmp_path, evaluating):
    command = [MANIPAUDIT, *evaluating("Unruly"), "--json"]
    ran = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120)
    assert (ran.returncode, json.loads(ran.stdout)["statuses"]) == (0, {"ok": 3})
    assert "from a native library" in ran.stderr
    assert (tmp_path / "run" / "summary.json").exists()
    assert not list((tmp_path / "elsewhere").iterdir())


def test_no_worker_or_lock_outlives_a_kill_though_the_policy_has_forked(
    cli, tmp_path, evaluating, monkeypatch
):
    with subprocess.Popen([MANIPAUDIT, *evaluating("Forking")], cwd=tmp_path) as process:
        wait_until((tmp_path / "forked").exists)
        workers = workers_of(psutil.Process(process.pid))
        process.kill()
    try:
        assert workers
        wait_until(lambda: not any(w.is_running() and w.status() != "zombie" for w in workers))
        monkeypatch.chdir(tmp_path)
        assert cli(*evaluating("Forking")).status == 0
    finally:
        os.kill(int((tmp_path / "forked").read_text()), signal.SIGKILL)


@pytest.mark.parametrize("when", ["built", "asked"])
def test_the_timeout_covers_the_constructor_and_the_trial_call(
    cli, tmp_path, evaluating, monkeypatch, when
):
    monkeypatch.chdir(tmp_path)
    ran = cli(*evaluating("Slow"), f"policy.arguments.when={when}", "policy.timeout=0.3")
    assert mentions(ran.refusal, "policy.timeout", "0.3 s")


@pytest.mark.parametrize("limit", [12, 30])
def test_a_low_limit_on_open_files_gets_advice(tmp_path, limit):
    settings = [*SHORT, "policy=random", "workers=12", "episodes=40", f"output={tmp_path}"]
    command = ["bash", "-c", f'ulimit -n {limit}; exec "$@"', "-", MANIPAUDIT, "eval", *settings]
    ran = subprocess.run(command, capture_output=True, text=True)
    assert mentions(ran.stderr, "ulimit -n", "workers")
    assert "Traceback" not in ran.stderr


def test_rollouts_need_no_memfd(tmp_path, monkeypatch):
    monkeypatch.delattr(worker.os, "memfd_create", raising=False)
    run_short(tmp_path, policy := Scripted(cameras=None), "benchmark.image_size=256")
    assert all(frame.any() for frame in policy.requests[0].observation.images.values())


def test_a_checkout_runs_without_being_installed(tmp_path):
    hide = (
        "import importlib.metadata as m, runpy; find = m.Distribution.from_name; "
        "m.Distribution.from_name = lambda name: find(name.replace('manipaudit', 'absent')); "
        "runpy.run_path('eval.py', run_name='__main__')"
    )
    command = [sys.executable, "-c", hide, *SHORT, "policy=random", f"output={tmp_path}"]
    subprocess.run(command, cwd=ROOT, check=True)
    packages = json.loads((tmp_path / "run.json").read_text())["environment"]["packages"]
    assert packages["manipaudit"] == version("manipaudit")
