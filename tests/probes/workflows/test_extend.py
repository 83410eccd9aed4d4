"""Raising `episodes` goes on from a finished run."""

import shutil

import pytest

from probes import InputError, summarize
from tests.helpers import QUICK, Scripted, outcomes, run_short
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
