"""Raising `episodes` goes on from a finished run."""

import json
import shutil

import pytest

from probes import InputError, summarize
from tests.helpers import QUICK, Scripted, mentions, outcomes, read_lines, run_short
from tests.reporting import edit_json


def test_a_finished_run_plays_only_the_added_episodes_and_says_that_it_was_extended(tmp_path):
    assert not run_short(tmp_path / "run", Scripted())["notes"]
    policy = Scripted()
    summary = run_short(tmp_path / "run", policy, "episodes=5")
    assert (len(policy.handles), summary["episodes"], summary["overrides"]["episodes"]) == (2, 5, 5)
    assert "may not hold their level" in summary["notes"][0]
    run_short(tmp_path / "at_once", Scripted(), "episodes=5")
    assert outcomes(tmp_path / "run") == outcomes(tmp_path / "at_once")


@pytest.mark.parametrize("changes", [["episodes=2"], ["episodes=5", "benchmark.horizon=9"]])
def test_nothing_else_may_change(tmp_path, changes):
    run_short(tmp_path, Scripted())
    before = (tmp_path / "run.json").read_text()
    with pytest.raises(InputError, match="other settings"):
        run_short(tmp_path, Scripted(), *changes)
    assert (tmp_path / "run.json").read_text() == before


def test_a_training_gains_episodes_for_every_checkpoint(cli, trained, tmp_path):
    folder = shutil.copytree(trained, tmp_path / "training")
    # As if the command had been killed before it extended any run.
    longer = {"touch_red": [0, 1, 2], "lift_blue": [0, 1, 2]}
    edit_json(folder / "sweep.json", lambda r: r["evaluation"]["plan"].update(episodes=longer))
    assert [run["pending"] for run in summarize(folder)["checkpoints"]] == [2, 2]
    result = cli("train", *QUICK, "episodes=3", f"output={folder}", "--json").json
    assert [run["episodes"] for run in result["checkpoints"]] == [6, 6]
    low, high = result["cross_fitted"]["interval"]
    assert low <= result["cross_fitted"]["score"] <= high
    assert result["best_per_task"]["optimistic"]


def test_each_task_at_its_own_best_checkpoint_is_printed_with_a_warning(cli, trained, tmp_path):
    folder = shutil.copytree(trained, tmp_path / "training")
    logs = sorted(folder.glob("runs/*/episodes.jsonl"))
    for log, solved in zip(logs, ("touch_red", "lift_blue"), strict=True):
        rows = read_lines(log)
        for row in rows:
            row["score"] = row["peak_score"] = int(row["task"] == solved)
        log.write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    printed = cli("summary", folder).out
    assert mentions(printed, "Best (step", "50.0%", "own best step: 100.0%", "more optimistic")
