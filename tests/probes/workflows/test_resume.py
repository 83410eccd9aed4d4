"""Evaluations that are killed, interrupted, starved of disk or changed, as real processes."""

import contextlib
import errno
import json
import os
import resource
import signal

import pytest

from probes import InputError
from probes.workflows import filming
from tests.helpers import (
    SHORT,
    Scripted,
    count_lines,
    is_gone,
    outcomes,
    run_short,
    running,
    wait_until,
    workers_of,
)
from tests.workers import METAWORLD, slow_toy

LONG = ["eval", "policy=random", *SHORT, "tasks=[0,3]", "episodes=15", "workers=2"]


@pytest.fixture(scope="module")
def uninterrupted(tmp_path_factory):
    folder = tmp_path_factory.mktemp("uninterrupted")
    run_short(folder, None, *LONG[1:])
    return outcomes(folder)


@pytest.fixture
def slowly(tmp_path_factory):
    """Runs `LONG` as a process, with workers that are slow until `process.speed_up()`."""
    scratch = tmp_path_factory.mktemp("slow")

    @contextlib.contextmanager
    def start(folder, **options):
        with running(*LONG, slow_toy(scratch), f"output={folder}", **options) as process:
            process.speed_up = (scratch / "slow").unlink
            yield process

    return start


@pytest.mark.sims
def test_a_kill_in_the_middle_of_a_line_resumes_to_each_episode_once(
    tmp_path, cli, slowly, uninterrupted
):
    journal = tmp_path / "episodes.jsonl"
    with slowly(tmp_path) as process:
        wait_until(lambda: count_lines(journal) >= 4)
        workers = workers_of(process)
        workers[0].suspend()  # Not even a hung worker may outlive the command.
        process.kill()
    wait_until(lambda: all(map(is_gone, workers)), seconds=20)
    *kept, torn = journal.read_bytes().splitlines(keepends=True)
    journal.write_bytes(b"".join(kept) + torn[:60])
    assert cli("summary", tmp_path, "--json").json["pending"] == 30 - len(kept)

    assert cli(*LONG, f"output={tmp_path}", "workers=3").status == 0
    assert journal.read_bytes().startswith(b"".join(kept))
    assert outcomes(tmp_path) == uninterrupted


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.sims
def test_an_interrupt_keeps_the_outcomes_and_leaves_no_process(
    tmp_path, cli, slowly, uninterrupted, number
):
    with slowly(tmp_path) as process:
        wait_until(lambda: count_lines(tmp_path / "episodes.jsonl") >= 3)
        children = process.children(recursive=True)
        os.killpg(process.pid, number)
        _, errors = process.communicate(timeout=60)
    assert process.returncode == 130
    assert "Interrupted" in errors
    assert "Traceback" not in errors
    assert children
    assert all(map(is_gone, children))
    summary = json.loads((tmp_path / "summary.json").read_text())
    assert (summary["complete"], summary["faults"]) == (False, 0)
    assert summary["episodes"] == count_lines(tmp_path / "episodes.jsonl")

    assert cli(*LONG, f"output={tmp_path}").status == 0
    assert outcomes(tmp_path) == uninterrupted


@pytest.mark.sims
def test_a_disk_that_fills_within_a_line_loses_no_outcome(tmp_path, cli, slowly, uninterrupted):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (6000, 6000))

    with slowly(tmp_path, preexec_fn=limit_file_size) as process:
        wait_until(lambda: count_lines(tmp_path / "episodes.jsonl") >= 1)
        workers = workers_of(process)
        process.speed_up()
        _, errors = process.communicate(timeout=120)
    assert process.returncode == 1
    assert "episodes.jsonl" in errors
    assert "space" in errors
    assert "Traceback" not in errors
    assert all(map(is_gone, workers))
    kept = (tmp_path / "episodes.jsonl").read_bytes()
    assert kept.endswith(b"\n")
    assert 10 < kept.count(b"\n") < 30

    assert cli(*LONG, f"output={tmp_path}").status == 0
    assert (tmp_path / "episodes.jsonl").read_bytes().startswith(kept)
    assert outcomes(tmp_path) == uninterrupted


def test_no_room_for_a_video_keeps_its_episodes_outcome(tmp_path, cli, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(filming, "write_video", full)
    ran = cli("eval", "policy=expert", *SHORT, "videos=3", f"output={tmp_path}")
    assert ran.status == 1
    assert "No space left" in ran.err
    assert len(outcomes(tmp_path)) == 1


@pytest.mark.sims
def test_two_commands_cannot_write_to_one_folder(tmp_path, cli, slowly, uninterrupted):
    with slowly(tmp_path) as process:
        wait_until((tmp_path / "run.json").exists)
        process.suspend()
        second = cli(*LONG, f"output={tmp_path}")
        process.speed_up()
        process.resume()
        process.communicate(timeout=120)
    assert second.status == 2
    assert "Another command" in second.err
    assert outcomes(tmp_path) == uninterrupted


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("finished")
    run_short(folder, None, "policy=random")
    return folder


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ("episodes=2", "plan.episodes"),
        ("tasks=[0,1]", "plan.episodes"),
        ("tasks=[1]", "plan.episodes"),
        ("condition=fresh", "plan.condition"),
        ("split=validation", "plan.split"),
        ("benchmark.seed=1", "plan.seed"),
        ("benchmark.horizon=13", "horizon"),
        ("benchmark.image_size=48", "cameras"),
        ("policy=expert", "method.name"),
        ("policy.chunk=2", "method.chunk"),
        ("exact=true", "exact"),
    ],
)
def test_a_changed_plan_is_refused_and_the_folder_is_untouched(
    finished, cli, no_simulator, change, named
):
    before = {path: path.read_bytes() for path in finished.iterdir()}
    ran = cli("eval", "policy=random", *SHORT, change, f"output={finished}")
    assert ran.status == 2
    assert named in ran.err
    assert {path: path.read_bytes() for path in finished.iterdir()} == before


@pytest.mark.sims
def test_the_renderer_is_recorded_and_cannot_change_within_a_run(tmp_path, monkeypatch):
    monkeypatch.setenv("MUJOCO_GL", "osmesa")
    run_short(tmp_path, Scripted(), METAWORLD)
    renderer = json.loads((tmp_path / "run.json").read_text())["environment"]["renderer"]
    assert (renderer["backend"], renderer["software"]) == ("osmesa", True)
    (tmp_path / "episodes.jsonl").write_text("")
    monkeypatch.delenv("MUJOCO_GL")
    with pytest.raises(InputError, match=r'renderer\.backend was "osmesa", now "egl"'):
        run_short(tmp_path, Scripted(), METAWORLD)
    monkeypatch.setenv("MUJOCO_GL", "osmesa")
    with pytest.raises(InputError, match=r"settings\.shadows"):
        run_short(tmp_path, Scripted(), METAWORLD, "benchmark.settings.shadows=true")


@pytest.mark.sims
def test_a_renderer_that_was_asked_for_is_never_swapped(tmp_path, cli, monkeypatch):
    monkeypatch.setenv("MUJOCO_EGL_DEVICE_ID", "99")
    with pytest.raises(InputError, match="egl renderer"):
        run_short(tmp_path, Scripted(), METAWORLD, "benchmark.renderer=egl")
    ran = cli("eval", "policy=expert", *SHORT, METAWORLD, f"output={tmp_path}")
    assert "osmesa, not egl" in ran.err
    assert '"backend": "osmesa"' in (tmp_path / "run.json").read_text()


def test_other_hardware_on_resuming_is_recorded(tmp_path, monkeypatch):
    run_short(tmp_path, Scripted())
    (tmp_path / "episodes.jsonl").write_text("")
    monkeypatch.setattr("probes.system.machine._cpu_name", lambda: "another")
    run_short(tmp_path, Scripted())
    record = json.loads((tmp_path / "run.json").read_text())
    assert record["environment"]["hardware"]["cpu"] != "another"
    assert [later["hardware"]["cpu"] for later in record["resumed_in"]] == ["another"]
