import json
import os
import pty
import socket
import subprocess
import sys
from types import SimpleNamespace

import pytest

from probes import TrainConfig, load_config
from probes.training.tracking import tracking
from tests.helpers import MANIPAUDIT, QUICK, SHORT
from tests.wandb_logs import as_dict, history, read_records


def test_a_training_logs_losses_scores_and_videos(trained):
    rows = history(trained)
    assert [row["trainer/global_step"] for row in rows if "train/loss" in row] == [4, 9, 14, 19]
    logged = {row["checkpoint_step"]: row for row in rows if "eval/score" in row}
    summary = json.loads((trained / "summary.json").read_text())
    assert sorted(logged) == [10, 20]
    for run in summary["checkpoints"]:
        row = logged[run["step"]]
        assert row["eval/score"] == run["score"]
        assert [row[f"eval/task/{t['task']}"] for t in run["tasks"]] == [
            t["score"] for t in run["tasks"]
        ]
        (video,) = trained.glob(f"wandb/offline-run-*/files/{row['eval/video/touch_red_0.path']}")
        assert video.read_bytes()[4:8] == b"ftyp"
    updates = [as_dict(record.summary.update) for record in read_records(trained)]
    logged = {key: value for update in updates for key, value in update.items()}
    assert logged["final/step"] == 20
    assert logged["cross_fitted/score"] == summary["cross_fitted"]["score"]


def test_checkpoints_logged_out_of_order_all_survive(tmp_path):
    config = load_config(TrainConfig, ["output=x", "logger.mode=offline"]).logger
    with tracking(config, tmp_path, "order", {}) as tracker:
        assert tracker.run.settings.finish_timeout > 0
        for step in (300, 100, 200):
            summary = SimpleNamespace(score=step / 1000, errors=0, episodes=1000, tasks=[])
            tracker.log_run(step, summary, tmp_path)
    scores = [(row["checkpoint_step"], row["eval/score"]) for row in history(tmp_path)]
    assert scores == [(300, 0.3), (100, 0.1), (200, 0.2)]
    axes = {record.metric.glob_name: record.metric.step_metric for record in read_records(tmp_path)}
    assert axes["eval/task/*"] == "checkpoint_step"


@pytest.fixture
def no_preference(monkeypatch):
    monkeypatch.delenv("WANDB_MODE")
    monkeypatch.setenv("WANDB_BASE_URL", "http://127.0.0.1:1")  # Whatever happens stays here.


def test_a_user_at_a_terminal_who_never_logged_in_is_not_asked_to(tmp_path, no_preference):
    code = (
        "import pathlib; from probes.training.tracking import LoggerConfig, tracking\n"
        "with tracking(LoggerConfig.for_project('any'), pathlib.Path.cwd(), 'id', {}) as tracker:\n"
        "    tracker.run.log({'train/loss': 1})"
    )
    keyboard, terminal = pty.openpty()
    try:
        command = [sys.executable, "-c", code]
        subprocess.run(command, cwd=tmp_path, stdin=terminal, timeout=300, check=True)
    finally:
        os.close(keyboard)
        os.close(terminal)
    assert history(tmp_path)


@pytest.mark.parametrize(("preference", "mode"), [(None, "online"), ("offline", "offline")])
def test_a_user_who_logged_in_goes_online_unless_they_said_otherwise(
    no_preference, monkeypatch, preference, mode
):
    monkeypatch.setenv("WANDB_API_KEY", "0" * 40)
    monkeypatch.setenv("WANDB_SILENT", "true")
    if preference:
        monkeypatch.setenv("WANDB_MODE", preference)
    code = (
        "from probes.training.tracking import LoggerConfig, choose_mode;"
        "print(choose_mode(LoggerConfig.for_project('any')))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == mode


def test_eval_logs_as_train_does(trained, cli, tmp_path):
    for name, subject in (("sweep", f"run={trained}"), ("run", "policy=expert")):
        ran = cli(
            "eval", *SHORT, subject, "logger.mode=offline", f"output={tmp_path / name}", "--json"
        )
        logged = {row["checkpoint_step"]: row["eval/score"] for row in history(tmp_path / name)}
        runs = ran.json.get("checkpoints", [{**ran.json, "step": 0}])
        assert logged == {run["step"]: run["score"] for run in runs}
    assert "logger.every" in cli("eval", *SHORT, "logger.every=1", "output=x").refusal


@pytest.mark.sims
def test_a_user_who_logged_in_but_has_no_network_logs_offline(tmp_path, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        monkeypatch.delenv("WANDB_MODE")
        monkeypatch.setenv("WANDB_BASE_URL", f"http://127.0.0.1:{silent.getsockname()[1]}")
        monkeypatch.setenv("WANDB_API_KEY", "0" * 40)
        monkeypatch.setenv("WANDB_INIT_TIMEOUT", "3")
        command = [MANIPAUDIT, "eval", *SHORT, "policy=expert", f"output={tmp_path}"]
        ran = subprocess.run(command, capture_output=True, text=True, timeout=200)
    assert (ran.returncode, "logs offline" in ran.stderr) == (0, True), ran.stderr
    assert history(tmp_path)[0]["eval/episodes"] == 3


@pytest.mark.sims
def test_a_disabled_logger_and_no_videos_need_neither_wandb_nor_av(tmp_path):
    """Nor the other packages that scripts/check_gpu.py must do without."""
    quiet = ["logger.mode=disabled", "videos=0", "episodes=2"]
    commands = [
        ["train", *QUICK, *quiet, "output=training"],
        ["eval", "run=training", *quiet, "output=sweep"],
        ["audit", *SHORT, "policy=random", "diagnostics=[overfitting]", *quiet, "output=audit"],
    ]
    code = (
        "import sys; sys.modules.update(wandb=None, av=None, bs4=None, argcomplete=None)\n"
        "from probes.cli.main import main\n"
        f"sys.exit(max(map(main, {commands})))"
    )
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
