"""What release 0.2.0 stored must open, replay and resume in every later one."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest

from probes import TrainConfig, load_config, load_demos, summarize
from tests.helpers import SAMPLES, contains, outcomes
from tests.reporting import conclusions

pytestmark = pytest.mark.sims

STORED = SAMPLES / "release_0_2"
COMMANDS = json.loads((STORED / "commands.json").read_text())


@pytest.fixture(autouse=True)
def _in_a_copy(tmp_path, monkeypatch):
    """A run resumes only on its own simulator's version, which for the toy is numpy's."""
    monkeypatch.chdir(shutil.copytree(STORED, tmp_path / "samples"))
    for path in Path().rglob("*.json"):
        text = re.sub(r'"numpy": "[^"]+"', f'"numpy": "{np.__version__}"', path.read_text())
        path.write_text(text)


def says_the_same(actual, path):
    """Sentences may be reworded, and paths depend on the machine."""

    def figures(record):
        return {k: v for k, v in record.items() if k not in ("notes", "reason", "written")}

    return contains(actual, json.loads((STORED / path).read_text(), object_hook=figures))


def mark_steps_undone():
    manifest = Path("audit/audit.json")
    manifest.write_text(manifest.read_text().replace('"done": true', '"done": false'))


def starts(run):
    return {(outcome["episode"], outcome["start_hash"]) for outcome in outcomes(run)}


@pytest.mark.parametrize("folder", ["run", "stopped", "search", "audit/probe"])
def test_summaries_say_what_they_said(folder):
    assert says_the_same(summarize(folder), f"{folder}/summary.json")


def test_the_audit_gives_its_conclusions_and_its_findings(cli):
    written = ["probe_conditions/overfit", "probe_inputs/ablations", "starts/integrity"]
    for name in written:
        Path(f"audit/{name}.json").unlink()
    mark_steps_undone()
    card = cli(*COMMANDS["audit"].split(), "--json").json["scorecard"]
    assert {conclusions(card)[name] for name in ("shortcut", "integrity")} == {"inconclusive"}
    for path in (f"audit/{name}.json" for name in written):
        assert says_the_same(json.loads(Path(path).read_text()), path)


@pytest.mark.parametrize("name", ["audit", "run", "stopped", "search", "diagnosis"])
def test_a_folder_that_has_lost_its_last_outcomes_resumes(cli, name):
    journals = list(Path(name).rglob("episodes.jsonl"))
    for journal in journals:
        journal.write_text(journal.read_text().splitlines(keepends=True)[0])
    mark_steps_undone()
    assert cli(*COMMANDS[name].split()).status == 0
    assert journals
    for run in (journal.parent for journal in journals):
        assert starts(run) >= starts(STORED / run)
        if name != "stopped":  # Stopping early may play more than it counts.
            assert starts(run) == starts(STORED / run)


def test_an_unfinished_training_goes_on_from_its_checkpoint(cli):
    result = cli(*COMMANDS["unfinished"].split(), "--json").json
    assert [checkpoint["step"] for checkpoint in result["checkpoints"]] == [1, 2]


def test_stored_actions_earn_their_scores(cli):
    result = cli("replay", "stopped", "--workers=1", "--json").json
    assert (result["score"], result["differing"]) == (1, [])


def test_the_demos_open_and_their_proximity_is_reported(cli):
    assert cli(*COMMANDS["store"].split(), "--json").json["demos"] == 2
    assert load_demos("store")[0]["instruction"] == outcomes(STORED / "run")[0]["instruction"]
    card = cli("report", "proximity", "--output=a.html", "--json").json["scorecards"][0]
    assert conclusions(card)["data_source"] == "inconclusive"


def test_a_training_that_it_began_keeps_its_whole_recipe():
    """If this fails, see "Changing a default" in docs/architecture.md."""
    Path("begun").mkdir()
    Path("begun/training.json").write_text('{"format": 1, "edition": 3, "id": "a", "recipe": {}}')
    for name, recipe in json.loads((STORED / "recipes.json").read_text()).items():
        config = load_config(TrainConfig, [f"experiment={name}", "output=begun"])
        assert contains(config.model_dump(mode="json"), recipe), name
