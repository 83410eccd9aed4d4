import json
import os
import pty
import subprocess
import sys
from types import SimpleNamespace

import pytest

from probes import TrainConfig, load_config
from probes.training.tracking import tracking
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
    with tracking(load_config(TrainConfig, ["output=x"]).logger, tmp_path, "order", {}) as tracker:
        for step in (300, 100, 200):
            tracker.log_checkpoint(step, SimpleNamespace(score=step / 1000, errors=0, tasks=[]), [])
    scores = [(row["checkpoint_step"], row["eval/score"]) for row in history(tmp_path)]
    assert scores == [(300, 0.3), (100, 0.1), (200, 0.2)]
    axes = {record.metric.glob_name: record.metric.step_metric for record in read_records(tmp_path)}
    assert axes["eval/*"] == "checkpoint_step"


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
