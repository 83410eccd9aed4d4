"""Whole audits, on the toy benchmark or on the stored MetaWorld sample."""

import json
import shutil
from pathlib import Path

import pytest

from probes import AuditConfig, MachineryError, audit, load_config
from tests.helpers import QUICK, SAMPLES, SHORT, Scripted, mentions, outcomes, write_results
from tests.planted_policies import Reader
from tests.reporting import said, verdicts

TOY = [QUICK[0], "logger.mode=disabled", *(f"probe.{word}" for word in QUICK[1:])]


@pytest.fixture(scope="module")
def audited(tmp_path_factory, trained):
    folder = tmp_path_factory.mktemp("audited")
    result = audit(load_config(AuditConfig, [*TOY, f"reuse={trained}", f"output={folder}"]))
    return folder, result


@pytest.fixture
def again(audited, trained, cli, tmp_path):
    shutil.copytree(audited[0], tmp_path / "audit")
    given = [*TOY, f"reuse={trained}", f"output={tmp_path / 'audit'}", "--json"]
    return lambda *settings: cli("audit", *given, *settings)


def test_with_no_policy_the_probe_meets_the_usual_diagnostics(audited):
    folder, result = audited
    steps = [step["name"] for step in result["plan"]["steps"]]
    assert steps == [
        "probe",
        "probe_conditions",
        "expert",
        "open_loop",
        "blind",
        "no_task",
        "near",
        "far",
        "starts",
    ]
    runs = {journal.parent for journal in folder.rglob("episodes.jsonl")}
    runs.remove(folder / "probe_conditions" / "official")  # A copy of the probe's.
    assert sum(len(outcomes(run)) for run in runs) == result["plan"]["episodes"] == 40
    card = result["scorecard"]
    assert mentions(said(card, "shortcut"), "100.0%", "expert's on 4 episodes")
    assert mentions(said(card, "shortcut"), "Replaying", "no image", "not told the task")
    assert "no claim" in said(card, "significance")
    assert mentions(said(card, "overfitting"), "fresh", "under_way episodes (the official")
    assert mentions(said(card, "data_source"), "beside the test", "independent demos it scores")
    assert "No fault was found in 40 official starts" in said(card, "integrity")
    assert "not asked for" in said(card, "inputs")
    assert "episodes=2" in card["notes"][0]
    assert (folder / "paper" / "trainings.tex").exists()


@pytest.mark.sims
def test_only_the_probes_demos_stay_in_the_cache(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("MANIPAUDIT_CACHE", str(cache := tmp_path / "cache"))
    assert cli("audit", *TOY, "diagnostics=[data_source]", f"output={tmp_path / 'a'}").status == 0
    (store,) = cache.rglob("store.json")
    assert json.loads(store.read_text())["source"]["condition"] == "official"
    assert len(list(cache.rglob("features.npy"))) == 1
    assert len(list(tmp_path.glob("a/*/training.json"))) == 3


def test_a_policys_inputs_are_ablated_on_request_from_its_own_run(tmp_path, card):
    settings = ["benchmark=toy", "episodes=2", "workers=1", "logger.mode=disabled", "videos=0"]
    settings += ["diagnostics=[inputs]", "inputs=[instruction_swapped]", f"output={tmp_path}"]
    result = audit(load_config(AuditConfig, settings), policy := Reader())
    assert len(policy.seen) == result["plan"]["episodes"] == 24
    for scorecard in (result["scorecard"], card(tmp_path / "policy_inputs")):
        assert verdicts(scorecard)["inputs"] == "not_flagged"
        assert mentions(said(scorecard, "inputs"), "12 episodes", "did it in 100.0%", "table")
    assert (tmp_path / "paper" / "ablations.tex").exists()


def test_the_probe_can_be_ablated_too(again):
    card = again("diagnostics=[inputs]").json["scorecard"]
    assert mentions(said(card, "inputs"), "instruction_blank was not measured", "state blank")


def test_a_reused_training_is_neither_trained_nor_evaluated_again(audited, trained):
    folder, result = audited
    assert result["plan"]["steps"][0]["episodes_left"] == 0
    assert not (folder / "probe" / "checkpoints").exists()
    journal = "runs/step_0000020/episodes.jsonl"
    assert (folder / "probe" / journal).read_text() == (trained / journal).read_text()


def test_the_report_gives_the_recipe_of_a_reused_training(audited):
    recipes = (audited[0] / "report.html").read_text().partition('id="table-recipes"')[2]
    assert mentions(recipes.partition("</table>")[0], "/probe<", "trainer.steps=20")


def test_a_finished_audit_is_judged_anew_with_no_simulator(again, audited, no_simulator):
    result = again().json
    assert (result["scorecard"], result["plan"]["seconds"]) == (audited[1]["scorecard"], [0, 0])
    card = again("pass_mark=0.1", "reference=80").json["scorecard"]
    assert mentions(said(card, "shortcut"), "mark is 8.0%", "80.0%")
    assert "far from" in said(card, "data_source")


@pytest.mark.sims
def test_a_lost_step_passes_nothing_and_is_run_again(again, audited, cli, tmp_path):
    shutil.rmtree(tmp_path / "audit" / "blind")
    result = cli("report", tmp_path / "audit", "--output", tmp_path / "a.html", "--json").json
    assert "blind has not finished" in said(result["scorecards"][0], "shortcut")
    result = again().json
    assert [step["name"] for step in result["plan"]["steps"] if not step["done"]] == ["blind"]
    assert verdicts(result["scorecard"]) == verdicts(audited[1]["scorecard"])


@pytest.mark.sims
def test_more_episodes_go_on_from_what_an_audit_has(again, tmp_path):
    folder = tmp_path / "audit"
    before = outcomes(folder / "probe_conditions" / "fresh")
    result = again("episodes=3", "diagnostics=[overfitting,data_source]").json
    steps = {step["name"]: step["episodes_left"] for step in result["plan"]["steps"]}
    # Three test starts need three demos beside them, and so new trainings.
    assert steps == {"probe": 4, "probe_conditions": 4, "near_3": 6, "far_3": 6, "independent": 6}
    assert all(row in outcomes(folder / "probe_conditions" / "fresh") for row in before)
    official = outcomes(folder / "probe_conditions" / "official")
    assert official == outcomes(folder / "probe" / "runs" / "step_0000020")
    assert mentions(said(result["scorecard"], "overfitting"), "On 6 fresh", "may exceed alpha")


@pytest.mark.parametrize(("has_gpu", "frozen"), [(False, True), (True, False)])
def test_libero_gets_its_cpu_recipe_where_there_is_no_gpu(monkeypatch, has_gpu, frozen):
    monkeypatch.setattr("torch.cuda.is_available", lambda: has_gpu)
    monkeypatch.setattr("torch.cuda.device_count", lambda: int(has_gpu))
    probe = load_config(AuditConfig, ["benchmark=libero_goal", "output=x"]).probe
    assert (probe.model.frozen, probe.data.path is None) == (frozen, frozen)


def test_another_recipe_is_refused(again, cli, tmp_path):
    assert "seed" in again("probe.seed=1").refusal
    other = cli("audit", "benchmark=metaworld_mt10", f"output={tmp_path / 'audit'}")
    assert "toy" in other.refusal


@pytest.mark.sims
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


@pytest.mark.sims
def test_a_refused_command_leaves_the_audit_as_it_was(stored, tmp_path):
    before = {path: path.read_bytes() for path in Path("audit").glob("[ab]*.*")}
    other = write_results(tmp_path / "other.csv", [1, 1], task="reach-v3")
    assert stored("policy.chunk=3", f"baseline={other}").status == 2
    assert {path: path.read_bytes() for path in before} == before


@pytest.mark.sims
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

    assert "not shown to start nearer" in said(stored(*demos).json["scorecard"], "data_source")
    assert steps_left() == []
    Path("store", "demos.jsonl").touch()
    assert steps_left() == ["proximity"]
    assert stored().status == 0
    assert not list(Path("audit", "paper").glob("proximity.*"))


def test_the_gain_is_the_policys_and_keeps_its_baselines_notes(cli, tmp_path):
    old = write_results(tmp_path / "old.csv", [0, 0, 0], task="touch_red", variant=["a", "b", "a"])
    given = [*SHORT, "policy=expert", f"baseline={old}", "diagnostics=[significance]"]
    result = cli("audit", *given, "logger.mode=disabled", f"output={tmp_path}/a", "--json").json
    assert said(result["scorecard"], "significance").startswith("a/policy scores")
    assert "variant" in " ".join(result["scorecard"]["notes"])
    assert str(tmp_path) not in (tmp_path / "a" / "report.html").read_text()


def test_a_policy_that_knows_only_some_of_the_tasks_is_refused(cli, trained, tmp_path):
    settings = [
        "benchmark=toy",
        f"run={trained}",
        "diagnostics=[significance]",
        "claim.baseline=80",
    ]
    ran = cli("audit", *settings, "logger.mode=disabled", f"output={tmp_path}")
    assert (ran.status, "touch the green block" in ran.err) == (2, True)
    assert not list(tmp_path.rglob("episodes.jsonl"))


def test_a_dry_run_shows_episodes_and_time_and_writes_nothing(cli, tmp_path):
    settings = ["benchmark=toy", "policy=expert", "diagnostics=[overfitting]"]
    shown = cli("audit", *settings, "dry_run=true", f"output={tmp_path / 'audit'}").out
    assert mentions(shown, "360 of 360 episodes", "minute", "Not tested (shortcut)")
    assert not list(tmp_path.iterdir())


def test_pending_episodes_pass_nothing_until_they_have_run(tmp_path):
    def fail(request, _):
        raise MachineryError("The lights went out.")

    baseline = write_results(tmp_path / "old.csv", [1, 1, 1], task="touch_red")
    settings = [*SHORT, f"baseline={baseline}", "diagnostics=[significance]"]
    config = load_config(AuditConfig, [*settings, "logger.mode=disabled", f"output={tmp_path}/a"])
    with pytest.raises(MachineryError, match=r"report\.html"):
        audit(config, Scripted(fail))
    assert (tmp_path / "a" / "paper" / "scorecard.md").read_text().count("| Not tested |") == 6
    assert verdicts(audit(config, Scripted())["scorecard"])["significance"] == "flagged"
    assert not json.loads((tmp_path / "a" / "audit.json").read_text())["steps"][1:]


@pytest.mark.parametrize(
    ("settings", "diagnostic", "reason"),
    [
        (["benchmark=libero_goal", "probe.experiment=libero_goal"], "shortcut", "no GPU"),
        (["benchmark=libero_goal"], "data_source", "no scripted demos"),
        (["benchmark=calvin_abc_d", "device=cpu"], "shortcut", "probe.data.path"),
        (["benchmark=libero_90", "tasks=[2,3,7]"], "shortcut", "tasks=[2,7]"),
        (["benchmark=toy", "policy=random"], "significance", "baseline=PATH"),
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
        ("experiment=libero_goal", "probe.experiment"),
        ("probe.output=x", "probe.output"),
        ("probe.trainer.stepz=1", "trainer.steps"),
        ("claim.score=90", "claim.baseline"),
        ("claim.baseline=lots", "'lots'"),
        ("reference=0%", "reference"),
        ("pass_mark=90", "pass_mark"),
        ("diagnostics=[speed]", "shortcut, significance"),
        ("probe.model.language=bert", "probe.model.language"),
        ("condition=fresh", "conditions=[fresh]"),
        ("baseline=absent.csv", "absent.csv"),
        ("reuse=absent", "absent"),
        ("data.demos=20", "data.path"),
    ],
)
def test_bad_input_is_refused_before_any_work(cli, tmp_path, no_simulator, setting, advice):
    assert advice in cli("audit", *TOY, setting, f"output={tmp_path / 'audit'}").refusal
    assert not list(tmp_path.iterdir())


def test_the_policys_episodes_are_filmed_only_once(tmp_path):
    settings = ["benchmark=toy", "tasks=[0]", "episodes=2", "workers=1", "videos=1"]
    settings += ["diagnostics=[overfitting]", "conditions=[fresh]", "logger.mode=disabled"]
    audit(load_config(AuditConfig, [*settings, f"output={tmp_path}"]), Scripted())
    (filmed,), (copied,) = (
        (tmp_path / run).glob("videos/*") for run in ("policy", "policy_conditions/official")
    )
    assert filmed.stat().st_mtime == copied.stat().st_mtime
