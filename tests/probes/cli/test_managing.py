"""`list runs`, `cache`, and completion in a shell."""

import os
import shutil
import subprocess
from contextlib import suppress

import pytest

from probes.system.cache import cache_entry
from probes.system.locks import locked
from probes.workflows.cache import temporary_entries
from tests.helpers import MANIPAUDIT, QUICK, SAMPLES, mentions


def test_list_runs_gives_each_folders_state_and_only_a_finished_ones_score(cli, tmp_path):
    root = shutil.copytree(SAMPLES / "format_1", tmp_path / "all")
    for name in ("cut", "busy", "broken"):
        journal = shutil.copytree(root / "run", root / "more" / name) / "episodes.jsonl"
        journal.write_text("?\n" if name == "broken" else journal.read_text().splitlines()[0])
    with locked(root / "more" / "busy"):
        runs = cli("list", "runs", root, "--json").json["runs"]
    listed = {run["path"].removeprefix(f"{root}/"): run for run in runs}
    states = {name: (run["kind"], run["state"]) for name, run in listed.items()}
    assert states.items() >= {
        ("run", ("run", "finished")),
        ("training", ("training", "finished")),
        ("audit", ("audit", "finished")),
        ("audit/policy", ("run", "finished")),
        ("unfinished", ("audit", "unfinished")),
        ("unfinished/probe", ("training", "unfinished")),
        ("more/cut", ("run", "unfinished")),
        ("more/busy", ("run", "running")),
        ("more/broken", ("run", "unreadable")),
    }
    assert not any(name.startswith("training/") for name in listed)
    assert listed["run"]["score"] == cli("summary", root / "run", "--json").json["score"]
    assert [listed["more/cut"][key] for key in ("episodes", "planned", "score")] == [1, 2, None]
    assert mentions(cli("list", "runs", root).out, "1 of 2", "episodes.jsonl, line 1")
    assert "folder" in cli("list", "runs", root / "absent").refusal
    assert "runs" in cli("list", "toy", root).refusal


def test_the_cache_is_listed_and_cleared_of_our_own_idle_entries_alone(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("MANIPAUDIT_CACHE", str(root := tmp_path / "cache"))
    assert cli("cache", "--json").json["entries"] == []
    command = ["train", *QUICK, "videos=0", "episodes=1", "workers=1"]
    assert cli(*command, f"output={tmp_path / 'a'}").status == 0
    for theirs in (root / "demos" / "mine" / "a.txt", root / "notes.txt"):
        theirs.parent.mkdir(exist_ok=True)
        theirs.write_text("Not ours.")
    demos, features, _ = entries = cli("cache", "--json").json["entries"]
    assert mentions(demos["purpose"], "4 demos", "2 tasks")
    assert mentions(features["purpose"], "builtin/tiny", demos["name"].removeprefix("demos/"))
    assert "../" in cli("cache", "--clear", "features", "../a").refusal
    assert cli("cache", "--clear", "features", "--json").json["removed"] == [features]
    with locked(root / demos["name"]):
        assert [e["in_use"] for e in cli("cache", "--clear", "--json").json["entries"]] == [True]
    assert cli("cache", "--clear", "--json").json["bytes"] == 0 < entries[0]["bytes"]
    assert sorted(p.name for p in root.rglob("*") if p.is_file()) == ["a.txt", "notes.txt"]


def test_a_jobs_own_entries_stay_until_it_finishes(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("MANIPAUDIT_CACHE", str(root := tmp_path / "cache"))
    (shared := root / "demos" / "old").mkdir(parents=True)
    with suppress(KeyboardInterrupt), temporary_entries(tmp_path / "near"):
        (own := cache_entry("demos", "new")).mkdir(parents=True)
        raise KeyboardInterrupt
    assert cache_entry("demos", "new") == root / "demos" / "new"
    (entry,) = cli("cache", "--json").json["entries"]
    assert own.is_relative_to(root / entry["name"])
    with temporary_entries(tmp_path / "near"):
        assert (cache_entry("demos", "old"), cache_entry("demos", "new")) == (shared, own)
        assert own.exists()
    assert (shared.exists(), own.exists()) == (True, False)


@pytest.mark.sims
@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("comp", ["compare", "completion"]),
        ("claim --base", ["--baseline "]),
        ("eval benchmark=libero_g", ["libero_goal "]),
        ("eval policy=lerobot policy.pa", ["policy.path="]),
        ("train trainer.acc", ["trainer.accumulate="]),
        ("eval benchmark=libero_goal condition=f", ["fresh "]),
        ("eval run=ru", ["runs/"]),
    ],
)
def test_bash_completes_commands_flags_settings_and_their_values(tmp_path, line, offered):
    (tmp_path / "runs").mkdir()
    script = """
        eval "$(manipaudit completion bash)"
        COMP_LINE="manipaudit $1" COMP_WORDBREAKS=$' \\t\\n"\\'@><=;|&(:'; COMP_POINT=${#COMP_LINE}
        $(complete -p manipaudit | awk '{print $(NF - 1)}') manipaudit
        printf '%s\\n' "${COMPREPLY[@]}"
    """
    environment = {**os.environ, "PATH": f"{MANIPAUDIT.parent}:{os.environ['PATH']}"}
    command = ["bash", "-c", script, "bash", line]
    ran = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert ran.stdout.splitlines() == offered, ran.stderr
