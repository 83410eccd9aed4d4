import os
import subprocess
import sys

import pytest

from probes.models.checkpoint import list_checkpoints, open_checkpoint
from tests.helpers import ROOT, outcomes

BRIEF = [
    *("tasks=[0]", "episodes=1", "benchmark.horizon=15", "videos=0", "logger.mode=disabled"),
    *("model.backbone=facebook/dinov2-small", "model.layers=1", "model.image_size=56"),
    *("trainer.steps=2", "trainer.checkpoint_every=1", "trainer.batch_size=2"),
    *("trainer.loader_workers=0", "benchmark.settings.shadows=false"),
]


def reproduce(*arguments):
    command = [sys.executable, ROOT / "scripts" / "reproduce_libero.py", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True)


@pytest.mark.slow
def test_two_seeds_pair_and_a_refused_job_is_left_out(tmp_path, libero_demos):
    flags = [
        "--suites",
        "libero_spatial",
        "--gpus",
        "cpu,cpu",
        "--data",
        libero_demos,
        "--output",
        tmp_path,
    ]
    ran = reproduce(*flags, "--seeds", "0,1", *BRIEF)
    assert ran.returncode == 0, ran.stderr
    assert "libero_spatial 2/2 0 0.0 ± 0.0 0.0 ± 0.0 99.0" in " ".join(ran.stdout.split())
    assert "Protocol: paper, 224 px, 1 episode a task, simulator seed 0" in ran.stdout
    assert "NOT THE PAPER'S RECIPE" in ran.stdout
    positions = [
        ran.stderr.index(words) for words in ("2 demos", "control step", "hours of", "running on")
    ]
    assert positions == sorted(positions)
    seeds = sorted((tmp_path / "libero_spatial").iterdir())
    assert len({outcomes(seed / "runs" / "step_0000002")[0]["start_hash"] for seed in seeds}) == 1
    assert len({open_checkpoint(list_checkpoints(seed)[-1]).sha256 for seed in seeds}) == 2

    ran = reproduce(*flags, "--seeds", "1,2", *BRIEF, "trainer.steps=1")
    assert ran.returncode == 1
    assert "libero_spatial 1/2 0 0.0 0.0 99.0" in " ".join(ran.stdout.split())
    assert "UNFINISHED, and left out: libero_spatial seed_1" in ran.stdout


@pytest.mark.sims
@pytest.mark.parametrize(
    ("arguments", "message"),
    [(["tasks=[0]"], "libero_goal"), (["seed=1"], "sets seed")],
)
def test_bad_input_stops_it_before_any_training(tmp_path, libero_demos, arguments, message):
    ran = reproduce("--data", libero_demos, "--output", tmp_path, *arguments)
    assert ran.returncode == 2
    assert message in ran.stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("cores", "shares"), [({0, 1}, [[0], [1], [0]]), (range(7), [[0, 1, 2], [3, 4], [5, 6]])]
)
def test_every_job_gets_cores_and_every_core_a_job(monkeypatch, cores, shares):
    monkeypatch.syspath_prepend(ROOT / "scripts")
    from job_queue import share_cores

    monkeypatch.setattr(os, "sched_getaffinity", lambda _: cores)
    assert share_cores(3) == shares
