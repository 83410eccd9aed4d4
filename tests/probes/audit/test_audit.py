"""Toy-sized audits, on the real simulator and the real DINOv2."""

import json
import shutil
from pathlib import Path

import pytest

from probes import AuditConfig, MachineryError, audit, load_config
from tests.helpers import QUICK, SAMPLES, SHORT, Scripted, outcomes, write_results
from tests.reporting import said, verdicts

TOY = ["benchmark=metaworld_mt10", "logger.mode=disabled", *(f"probe.{word}" for word in QUICK)]


@pytest.fixture(scope="module")
def audited(tmp_path_factory, trained):
    folder = tmp_path_factory.mktemp("audited")
    found = audit(load_config(AuditConfig, [*TOY, f"reuse={trained}", f"output={folder}"]))
    return folder, found


@pytest.fixture
def again(audited, trained, cli, tmp_path):
    shutil.copytree(audited[0], tmp_path / "audit")
    given = [*TOY, f"reuse={trained}", f"output={tmp_path / 'audit'}", "--json"]
    return lambda *settings: cli("audit", *given, *settings)


def test_with_no_policy_the_probe_meets_all_four_diagnostics(audited):
    folder, found = audited
    steps = [step["name"] for step in found["plan"]["steps"]]
    assert steps == ["probe", "blind", "probe_conditions", "expert", "near", "far"]
    runs = {journal.parent for journal in folder.rglob("episodes.jsonl")}
    runs.remove(folder / "probe_conditions" / "official")  # A copy of the probe's.
    assert sum(len(outcomes(run)) for run in runs) == found["plan"]["episodes"] == 32
    card = found["scorecard"]
    assert "expert has no score above 0" in said(card, "shortcut")  # In so short a horizon.
    assert "its control with no image" in said(card, "significance")
    assert "under_way starts (the official layouts, after" in said(card, "overfitting")
    assert "trained beside the test starts scores" in said(card, "data_source")
    assert card["notes"][0].startswith("Not the official protocol")
    assert (folder / "paper" / "trainings.tex").exists()


def test_a_reused_training_is_neither_trained_nor_evaluated_again(audited, trained):
    folder, found = audited
    assert found["plan"]["steps"][0]["episodes_left"] == 0
    assert not (folder / "probe" / "checkpoints").exists()
    journal = "runs/step_0000020/episodes.jsonl"
    assert (folder / "probe" / journal).read_text() == (trained / journal).read_text()


def test_a_finished_audit_is_judged_anew_with_no_simulator(again, audited, no_simulator):
    found = again().json
    assert (found["scorecard"], found["plan"]["seconds"]) == (audited[1]["scorecard"], [0, 0])
    card = again("pass_mark=0.1", "reference=80").json["scorecard"]
    assert "10% of the reference: 80.0%" in said(card, "shortcut")
    assert "Trained far from them" in said(card, "data_source")


def test_a_lost_step_passes_nothing_and_is_run_again(again, audited, cli, tmp_path):
    shutil.rmtree(tmp_path / "audit" / "blind")
    found = cli("report", tmp_path / "audit", "--output", tmp_path / "a.html", "--json").json
    assert verdicts(found["scorecards"][0])["significance"] == "not_tested"
    found = again().json
    assert [step["name"] for step in found["plan"]["steps"] if not step["done"]] == ["blind"]
    assert verdicts(found["scorecard"]) == verdicts(audited[1]["scorecard"])


def test_another_recipe_is_refused(again, cli, tmp_path):
    assert "seed" in again("probe.seed=1").refusal
    other = cli("audit", "benchmark=metaworld_mt50", f"output={tmp_path / 'audit'}")
    assert "metaworld_mt10" in other.refusal


def test_a_training_on_other_demos_is_not_reused(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(SAMPLES / "format_1", tmp_path / "samples"))
    _, benchmark, *recipe, _ = json.loads(Path("expected.json").read_text())["commands"]["training"]
    given = [benchmark, *(f"probe.{word}" for word in recipe)]
    given += ["diagnostics=[shortcut]", "reference=90", "reuse=training", "logger.mode=disabled"]
    assert cli("audit", *given, "output=first").status == 0
    journal = Path("store", "demos.jsonl")
    journal.write_text(journal.read_text().replace('"episode": 0', '"episode": 1'))
    ran = cli("audit", *given, "output=second")
    assert (ran.status, "demos" in ran.err.splitlines()[-1]) == (2, True)


@pytest.fixture
def stored(cli, tmp_path, monkeypatch):
    """Runs the command of the stored sample, on a copy, with more settings."""
    monkeypatch.chdir(shutil.copytree(SAMPLES / "format_1", tmp_path / "samples"))
    command = json.loads(Path("expected.json").read_text())["commands"]["audit"]
    return lambda *settings: cli(*command, *settings, "--json")


def test_a_refused_command_leaves_the_audit_as_it_was(stored, tmp_path):
    before = {path: path.read_bytes() for path in Path("audit").glob("[ab]*.*")}
    other = write_results(tmp_path / "other.csv", [1, 1], task="reach-v3")
    assert stored("policy.chunk=3", f"baseline={other}").status == 2
    assert {path: path.read_bytes() for path in before} == before


def test_changed_demos_are_measured_again_and_no_old_table_stays(stored, monkeypatch):
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)  # So that nothing is trained.
    demos = [
        "data.path=store",
        "probe.model.frozen=false",
        "diagnostics=[significance,data_source]",
    ]

    def steps_left():
        steps = stored(*demos, "dry_run=true").json["plan"]["steps"]
        return [step["name"] for step in steps if not step["done"]]

    assert verdicts(stored(*demos).json["scorecard"])["data_source"] == "not_flagged"
    assert steps_left() == []
    Path("store", "demos.jsonl").touch()
    assert steps_left() == ["proximity"]
    assert stored().status == 0
    assert not list(Path("audit", "paper").glob("proximity.*"))


def test_the_gain_is_the_policys_and_keeps_its_baselines_notes(cli, tmp_path):
    old = write_results(tmp_path / "old.csv", [0, 0, 0], task="reach-v3", variant=["a", "b", "a"])
    given = [*SHORT, "policy=expert", f"baseline={old}", "diagnostics=[significance]"]
    found = cli("audit", *given, "logger.mode=disabled", f"output={tmp_path}/a", "--json").json
    assert said(found["scorecard"], "significance").startswith("a/policy scores")
    assert "variant" in " ".join(found["scorecard"]["notes"])
    assert str(tmp_path) not in (tmp_path / "a" / "report.html").read_text()


def test_a_dry_run_shows_episodes_and_time_and_writes_nothing(cli, tmp_path):
    settings = ["benchmark=metaworld_mt10", "policy=expert", "diagnostics=[overfitting]"]
    shown = cli("audit", *settings, "dry_run=true", f"output={tmp_path / 'audit'}").out
    assert "In all: 1,500 of 1,500 episodes to run, about " in shown
    assert "Not tested (shortcut): It was not asked for." in shown
    assert not list(tmp_path.iterdir())


def test_pending_episodes_pass_nothing_until_they_have_run(tmp_path):
    def fail(request, _):
        raise MachineryError("The lights went out.")

    baseline = write_results(tmp_path / "old.csv", [1, 1, 1], task="reach-v3")
    settings = [*SHORT, f"baseline={baseline}", "diagnostics=[significance]"]
    config = load_config(AuditConfig, [*settings, "logger.mode=disabled", f"output={tmp_path}/a"])
    with pytest.raises(MachineryError, match="shows what has finished"):
        audit(config, Scripted(fail))
    assert (tmp_path / "a" / "paper" / "scorecard.md").read_text().count("| Not tested |") == 4
    assert verdicts(audit(config, Scripted())["scorecard"])["significance"] == "flagged"
    assert not json.loads((tmp_path / "a" / "audit.json").read_text())["steps"][1:]


@pytest.mark.parametrize(
    ("settings", "diagnostic", "reason"),
    [
        (["benchmark=libero_goal"], "shortcut", "there is no GPU"),
        (["benchmark=libero_goal"], "data_source", "no scripted demos beside"),
        (["benchmark=calvin_abc_d", "device=cpu"], "shortcut", "probe.data.path"),
        (["benchmark=metaworld_mt10", "policy=random"], "significance", "No gain was claimed"),
    ],
)
def test_what_cannot_run_is_not_tested(cli, tmp_path, monkeypatch, settings, diagnostic, reason):
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)
    only = [f"diagnostics=[{diagnostic}]", "logger.mode=disabled", f"output={tmp_path}"]
    card = cli("audit", *settings, *only, "--json").json["scorecard"]
    assert set(verdicts(card).values()) == {"not_tested"}
    assert reason in said(card, diagnostic)


@pytest.mark.parametrize(
    ("setting", "advice"),
    [
        ("experiment=libero_goal", "Give probe.experiment"),
        ("probe.output=x", "sets probe.output itself"),
        ("probe.trainer.stepz=1", "Did you mean"),
        ("claim.score=90", "needs the claim.baseline"),
        ("claim.baseline=lots", "A score of the claim"),
        ("reference=0%", "any policy reaches"),
        ("pass_mark=90", "pass_mark"),
        ("diagnostics=[speed]", "diagnostics"),
        ("baseline=absent.csv", "absent.csv"),
        ("reuse=absent", "absent"),
        ("data.demos=20", "own demos as data.path"),
    ],
)
def test_bad_input_is_refused_before_any_work(cli, tmp_path, no_simulator, setting, advice):
    assert advice in cli("audit", *TOY, setting, f"output={tmp_path / 'audit'}").refusal
    assert not list(tmp_path.iterdir())
