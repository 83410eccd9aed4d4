"""Through Hydra's real launchers. submitit's local one signals and requeues as Slurm does."""

import json
import os
import signal

import psutil
import pytest

from probes import summarize
from tests.helpers import SHORT, count_lines, outcomes, run_short, running, wait_until

RANDOM = ["eval", "--multirun", *SHORT, "policy=random"]


@pytest.mark.sims
def test_each_combination_gets_a_folder_and_a_failed_job_spares_the_rest(tmp_path):
    output = tmp_path / "my runs (${2})"
    swept = ["policy.chunk=2,3", "tasks=[0,1],[99]", "episodes=1"]
    with running(*RANDOM, *swept, f"output={output}", "--json") as process:
        out, _ = process.communicate()
    assert process.returncode == 1
    assert json.loads(out)["jobs"] == [
        {"output": str(output / f"policy.chunk={chunk},tasks={tasks}"), "status": status}
        for chunk in (2, 3)
        for tasks, status in (("[0,1]", 0), ("[99]", 2))
    ]
    assert [o["chunk"] for o in outcomes(output / "policy.chunk=3,tasks=[0,1]")] == [3, 3]


@pytest.mark.slow
def test_a_requeued_job_goes_on_from_where_it_was(tmp_path):
    settings, there = ["policy.chunk=2", "episodes=150"], tmp_path / "there"
    launcher = "hydra/launcher=submitit_local"
    with running(*RANDOM, *settings, launcher, f"output={there}") as process:
        wait_until(lambda: count_lines(there / "episodes.jsonl") >= 5)
        (job,) = (p for p in process.children(True) if "submitit.core._submit" in p.cmdline())
        job.send_signal(signal.SIGUSR2)  # As Slurm does before the time is up.
        psutil.wait_procs([job])
        assert not summarize(there)["complete"]
        _, errors = process.communicate(timeout=300)
    assert process.returncode == 0, errors
    run_short(tmp_path / "here", None, "policy=random", *settings)
    assert outcomes(there) == outcomes(tmp_path / "here")


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("episodes=1,0", "episodes is 0"),
        ("episodes=2,2", "episodes=2"),
        ("episodes=range(1,1000000000)", "1,000"),
        ("episodes=interval(1,2)", "episodes"),
        ("hydra/launcher=slurm", "hydra.*"),
        ("hydra.launcher.partition=gpu", "hydra.*"),
    ],
)
def test_bad_settings_launch_nothing(tmp_path, cli, setting, message):
    ran = cli(*RANDOM, setting, f"output={tmp_path}")
    assert ran.status == 2
    assert message in ran.err
    assert not list(tmp_path.rglob("run.json"))


def test_a_launcher_needs_the_flag(cli):
    assert "--multirun" in cli("train", "hydra/launcher=submitit_slurm", "output=x").refusal


@pytest.mark.sims
def test_a_slurm_jobs_srun_is_told_its_cores(tmp_path, monkeypatch):
    """Since Slurm 22.05 it would get one. These scripts stand in for Slurm, and refuse the job."""
    for name in ("sbatch", "srun"):
        (tmp_path / name).write_text(
            f"#!/bin/sh\necho $SRUN_CPUS_PER_TASK > {tmp_path}/cores\nexit 1"
        )
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    slurm = ["hydra/launcher=submitit_slurm", "hydra.launcher.cpus_per_task=16"]
    with running(*RANDOM, *slurm, f"output={tmp_path / 'jobs'}") as process:
        process.communicate(timeout=120)
    assert (tmp_path / "cores").read_text() == "16\n"
