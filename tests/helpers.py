import contextlib
import csv
import json
import os
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import numpy as np
import psutil
import pytest

from probes import EvalConfig, Policy, Reply, evaluate, load_config
from probes.rollout.engine import Engine
from probes.rollout.pool import PoolOptions

ROOT = Path(__file__).resolve().parent.parent
SAMPLES = ROOT / "tests" / "samples"
MANIPAUDIT = Path(sys.executable).with_name("manipaudit")

# A short training on touch_red and lift_blue, with checkpoints at steps 10 and 20.
QUICK = ["benchmark=toy", "debug=quick", "model.hidden=[32]"]
# A short plan: three episodes of touch_red, of 12 steps each.
SHORT = ["benchmark=toy", "tasks=[0]", "episodes=3", "benchmark.horizon=12", "workers=1"]
TIMINGS = ("seconds", "spent")


class Scripted(Policy):
    """Keeps still, but for what `on_request` does or returns. It notes every request."""

    cameras = ()

    def __init__(self, on_request=None, **declarations):
        self.requests = []
        self.handles = []
        self._on_request = on_request
        vars(self).update(declarations)

    def begin(self, handle):
        self.handles.append(handle)

    def act(self, requests):
        self.requests += requests
        return [self._answer(request) for request in requests]

    def _answer(self, request):
        """`on_request` also gets the number of this try, counted over the whole run."""
        reply = self._on_request and self._on_request(request, self.handles.index(request.handle))
        return keep_still() if reply is None else reply


def keep_still(steps=4, width=4, **fields):
    return Reply(np.zeros((steps, width)), **fields)


def run_short(folder, policy=None, *overrides):
    return evaluate(load_config(EvalConfig, [*SHORT, f"output={folder}", *overrides]), policy)


def mentions(text, *facts):
    return all(str(fact) in text for fact in facts)


def read_lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


def outcomes(folder):
    """A run's outcomes in a fixed order, without their timings."""
    rows = sorted(read_lines(folder / "episodes.jsonl"), key=lambda r: (r["task"], r["episode"]))
    return [{key: value for key, value in row.items() if key not in TIMINGS} for row in rows]


def count_lines(path):
    return path.read_bytes().count(b"\n") if path.exists() else 0


def workers_of(process):
    found = []
    for child in process.children(recursive=True):
        with contextlib.suppress(psutil.Error):
            if any(word.endswith("boot.py") for word in child.cmdline()):
                found.append(child)
    return found


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.01)


@contextlib.contextmanager
def running(*arguments, **options):
    """`manipaudit` as a process in a group of its own, as a terminal would start it."""
    command = [MANIPAUDIT, *map(str, arguments)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with psutil.Popen(command, start_new_session=True, **pipes, **options) as process:
        try:
            yield process
        finally:
            if process.poll() is None:
                process.kill()


def tampered_python(folder, patch):
    """An interpreter for `benchmark.python` that runs `patch` before it becomes a worker."""
    script = folder / "python"
    script.write_text(
        f"#!{sys.executable}\nimport os, runpy, sys\nos.environ['MUJOCO_GL'] = 'egl'\n"
        f"{textwrap.dedent(patch)}\n"
        "del sys.argv[0]\nrunpy.run_path(sys.argv[0], run_name='__main__')\n"
    )
    script.chmod(0o755)
    return str(script)


def own_interpreter(variable, simulator):
    """The Python that has a simulator which is on no registry, and so is never in CI."""
    if not os.environ.get(variable):
        pytest.skip(f"needs {variable}: an interpreter with {simulator}, installed from upstream")
    return os.environ[variable]


@contextlib.contextmanager
def simulator_of(protocol, python=None):
    """Gives a function that calls the methods of a worker's simulator."""
    with Engine(protocol, PoolOptions(workers=1, timeout=300, python=python)) as engine:
        yield engine.call


def write_results(path, scores, **columns):
    """A CSV of (tasks, episodes) scores. Other columns are a constant, or of the same shape."""
    scores = np.atleast_2d(scores)
    task, episode = np.indices(scores.shape)
    cells = {"task": task, "episode": episode, "score": scores, **columns}
    flat = [np.broadcast_to(values, scores.shape).ravel() for values in cells.values()]
    with path.open("w", newline="") as stream:
        csv.writer(stream).writerows([cells, *zip(*flat, strict=True)])
    return path


def check_calvin(python, *arguments):
    command = [python, "-m", "tests.calvin_checks", *map(str, arguments)]
    printed = subprocess.check_output(command, cwd=ROOT, text=True)
    return json.loads(printed.partition("\nRESULT ")[2].splitlines()[0])


def contains(actual, stored):
    """Whether `actual` has every stored value. A later release may add keys."""
    if isinstance(stored, dict):
        return all(key in actual and contains(actual[key], value) for key, value in stored.items())
    if isinstance(stored, list):
        return len(actual) == len(stored) and all(map(contains, actual, stored))
    return actual == pytest.approx(stored)
