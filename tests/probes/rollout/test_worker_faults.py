"""A fault is not an outcome. These tests kill and freeze real workers."""

import sys

import psutil
import pytest

from probes import InputError, MachineryError, summarize
from tests.helpers import (
    SHORT,
    Scripted,
    is_gone,
    outcomes,
    read_lines,
    run_short,
    running,
    tampered_python,
    wait_until,
    workers_of,
)
from tests.workers import METAWORLD, patched_toy


def kill_worker():
    (worker,) = workers_of(psutil.Process())
    worker.kill()


def freeze_worker():
    (worker,) = workers_of(psutil.Process())
    worker.suspend()


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("undisturbed")
    run_short(folder, Scripted())
    return outcomes(folder)


@pytest.mark.parametrize(("harm", "message"), [(kill_worker, "died"), (freeze_worker, "silent")])
def test_a_lost_worker_is_replaced_and_its_episode_runs_again(tmp_path, undisturbed, harm, message):
    policy = Scripted(lambda request, number: harm() if (number, request.step) == (1, 4) else None)
    summary = run_short(tmp_path, policy, "worker_timeout=5")
    assert outcomes(tmp_path) == undisturbed
    assert (summary["errors"], summary["faults"]) == (0, 1)
    (fault,) = read_lines(tmp_path / "faults.jsonl")
    assert fault["episode"] == 1
    assert message in fault["message"]


def test_three_faults_leave_an_episode_pending_until_the_next_run(tmp_path, undisturbed):
    seeds = []

    def doom_the_first(request, number):
        seeds.append(request.seed)
        return kill_worker() if request.seed == seeds[0] else None

    with pytest.raises(MachineryError, match=r"^1 .*pending"):
        run_short(tmp_path, Scripted(doom_the_first))
    summary = summarize(tmp_path)
    counts = {
        key: summary[key] for key in ("planned", "attempted", "episodes", "pending", "faults")
    }
    assert counts == {"planned": 3, "attempted": 3, "episodes": 2, "pending": 1, "faults": 3}

    policy = Scripted()
    assert run_short(tmp_path, policy)["complete"]
    assert len(policy.handles) == 1
    assert outcomes(tmp_path) == undisturbed


def test_five_faults_in_a_row_stop_the_command_and_every_summary_says_so(tmp_path, cli):
    abort = """
        import resource
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        Toy.step = lambda *_: (print("native abort", flush=True), os.abort())
    """
    command = ["eval", "policy=expert", *SHORT, "episodes=9", f"output={tmp_path / 'run'}"]
    ran = cli(*command, patched_toy(tmp_path, abort))
    assert ran.status == 1
    assert "5 faults" in ran.err
    for printed in (ran.out, cli("summary", tmp_path / "run").out):
        assert "INCOMPLETE" in printed
        assert "9 of 9" in printed
    assert '"complete": false' in (tmp_path / "run" / "summary.json").read_text()
    faults = read_lines(tmp_path / "run" / "faults.jsonl")
    assert len(faults) == 5
    assert "native abort" in faults[0]["message"]

    ran = cli(*command, "--json")
    assert (ran.status, ran.json["episodes"], ran.json["errors"]) == (0, 9, 0)


@pytest.mark.sims
def test_failed_physics_is_an_outcome_and_not_a_fault(tmp_path):
    explode = """
        import metaworld
        move = metaworld.SawyerXYZEnv.set_xyz_action
        def explode(env, action):
            env.data.qvel[:] += 1e12 * (env.curr_path_length == 5)
            move(env, action)
        metaworld.SawyerXYZEnv.set_xyz_action = explode
    """
    python = tampered_python(tmp_path, explode)
    summary = run_short(tmp_path / "run", Scripted(), METAWORLD, f"benchmark.python={python}")
    assert (summary["statuses"], summary["faults"], summary["score"]) == ({"sim_error": 3}, 0, 0)
    assert {outcome["steps"] for outcome in outcomes(tmp_path / "run")} == {6}


@pytest.mark.parametrize(
    ("benchmark", "module", "advice"),
    [
        ("benchmark=toy", "msgpack", "Python 3.10.*msgpack"),
        (METAWORLD, "metaworld", "pip install metaworld=="),
        pytest.param(METAWORLD, "OpenGL", "apt-get install libosmesa6", marks=pytest.mark.sims),
    ],
)
def test_an_interpreter_that_lacks_a_module_gets_advice(tmp_path, benchmark, module, advice):
    python = tampered_python(tmp_path, f"sys.modules[{module!r}] = None")
    with pytest.raises(InputError, match=advice):
        run_short(tmp_path / "run", Scripted(), benchmark, f"benchmark.python={python}")
    assert not (tmp_path / "run" / "run.json").exists()


def nth_worker(folder, number, code):
    """An interpreter that runs `code` in one of the workers that it starts, counted from 1."""
    patch = f"""
        def no_renderer(_):
            raise package.SetupError("The renderer does not work.")
        with open({str(folder / "starts")!r}, "ab", buffering=0) as starts:
            starts.write(b".")
            if starts.tell() == {number}:
                {code}
    """
    return patched_toy(folder, patch)


@pytest.mark.sims
def test_one_death_at_the_start_does_not_change_the_renderer(tmp_path):
    run_short(tmp_path / "run", Scripted(), METAWORLD, nth_worker(tmp_path, 1, "os._exit(9)"))
    assert '"backend": "egl"' in (tmp_path / "run" / "run.json").read_text()


def test_a_later_worker_that_gets_no_renderer_is_a_fault(tmp_path, undisturbed):
    python = nth_worker(tmp_path, 2, "Toy.describe = no_renderer")
    policy = Scripted(lambda _, number: kill_worker() if number == 0 else None)
    assert run_short(tmp_path / "run", policy, python)["faults"] == 2
    assert outcomes(tmp_path / "run") == undisturbed


def test_a_hung_worker_behind_a_wrapper_dies_with_its_command(tmp_path):
    (tmp_path / "wrapper").write_text(f'#!/bin/sh\n"{sys.executable}" "$@"\nexit $?\n')
    (tmp_path / "wrapper").chmod(0o755)
    command = ["eval", "policy=expert", *SHORT, "episodes=5000", "benchmark.python=./wrapper"]
    with running(*command, "output=run", cwd=tmp_path) as process:
        wait_until((tmp_path / "run" / "episodes.jsonl").exists)
        wrapper, worker = workers_of(process)
        worker.suspend()
        process.kill()
    wait_until(lambda: is_gone(wrapper) and is_gone(worker), seconds=20)
