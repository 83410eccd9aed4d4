"""Sweeps that keep their workers busy, and that run beside the training."""

import json
import shutil
import threading

import psutil
import pytest

from envs import Episode, find_benchmark
from probes import summarize
from probes.models.checkpoint import list_checkpoints
from probes.rollout.engine import Engine
from probes.rollout.episode_queue import EpisodeQueue, TaskAffinity
from probes.rollout.plan import make_plan
from probes.rollout.pool import PoolOptions
from tests.helpers import QUICK, Scripted, is_gone, outcomes, running, wait_until
from tests.workers import ListWriter


def test_workers_go_on_to_the_next_run_while_the_last_episode_of_one_is_slow():
    protocol = find_benchmark("toy").configure({"horizon": 4})
    episodes, release = make_plan(protocol, tasks=[0], episodes=3).episodes, threading.Event()
    slow = Scripted(lambda _, number: release.wait(120) and None if number == 2 else None)
    first, second = ListWriter(), ListWriter()
    with (
        Engine(protocol, PoolOptions(workers=2, timeout=120)) as engine,
        engine.open_policy([slow]) as policy,
        engine.playing(policy, episodes, first) as finished,
    ):
        wait_until(lambda: len(slow.handles) == 3)
        engine.run(episodes, [Scripted()], second)
        assert (len(second), finished.done()) == (3, False)
        release.set()
        finished.result()
    assert len(first) == 3


def test_over_ten_runs_no_two_workers_build_one_scene():
    plan = [Episode("b", "official", "test", task, i, 0) for task in "uvwxyz" for i in range(5)]
    queues, affinity, built = [EpisodeQueue(plan) for _ in range(10)], TaskAffinity(), set()
    for turn in range(9 * len(plan)):  # Only at the very end may one help another.
        _, episode = affinity.choose(turn % 3, [queue for queue in queues if queue][:2])
        built.add((turn % 3, episode.task))
    assert len(built) == 6


@pytest.mark.sims
def test_checkpoints_are_scored_while_the_training_goes_on(tmp_path):
    endless = ["trainer.steps=1000000", "trainer.checkpoint_every=50", "evaluate_early=true"]
    with running("train", *QUICK, *endless, "workers=1", f"output={tmp_path}") as process:
        wait_until(lambda: list_checkpoints(tmp_path), seconds=300)
        process.suspend()  # The scoring has its own process. Further training would only cost time.
        wait_until((tmp_path / "summary.json").exists, seconds=300)
        children = process.children(recursive=True)
        process.kill()
    wait_until(lambda: all(map(is_gone, children)), seconds=60)
    summary = summarize(tmp_path)
    assert summary["checkpoints"][0]["episodes"] == 4
    # Later checkpoints could change the best and the final score.
    assert (summary["complete"], summary["best"], summary["final"]) == (False, None, None)
    assert summary["unstarted_steps"][-1] == 1000000


@pytest.mark.sims
def test_scoring_early_changes_no_weight_and_no_outcome(tmp_path, cli):
    for early in ("true", "false"):
        settings = ["exact=true", f"evaluate_early={early}", "logger.mode=disabled"]
        ran = cli("train", *QUICK, *settings, f"output={tmp_path / early}")
        assert ran.status == 0
    assert (tmp_path / "true/sweep.json").read_text() == (tmp_path / "false/sweep.json").read_text()
    for run in (tmp_path / "true" / "runs").iterdir():
        assert outcomes(run) == outcomes(tmp_path / "false" / "runs" / run.name)
    assert not [
        p for p in psutil.Process().children() if "probes.system.children" in str(p.cmdline())
    ]


def test_a_sweep_keeps_to_one_precision(tmp_path, cli, trained):
    (tmp_path / "checkpoints").mkdir()
    shutil.copy(list_checkpoints(trained)[0], tmp_path / "checkpoints")
    command = ["eval", f"run={tmp_path}", "tasks=[0]", "episodes=1", f"output={tmp_path / 'out'}"]
    assert cli(*command, "policy.precision=bf16").status == 0
    (record,) = tmp_path.glob("out/runs/*/run.json")
    assert json.loads(record.read_text())["method"]["precision"] == "bf16"
    assert "precision" in cli(*command).refusal
    assert "exact=true" in cli(*command, "policy.precision=bf16", "exact=true").refusal
