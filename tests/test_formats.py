"""A tiny sample of each stored format must open in every later release. Never regenerate one."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from probes import (
    AuditConfig,
    CollectConfig,
    EvalConfig,
    InputError,
    TrainConfig,
    load_config,
    summarize,
)
from probes.data.samples import Samples, choose_demos
from probes.data.store import DemoStore
from probes.models.checkpoint import list_checkpoints, open_checkpoint
from probes.records.sweep import EDITION
from probes.training.batches import BatchReader
from tests.helpers import SAMPLES, contains, outcomes
from tests.reporting import conclusions

FORMAT_1 = SAMPLES / "format_1"


@pytest.fixture
def copies(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(FORMAT_1, tmp_path / "samples"))
    return json.loads((FORMAT_1 / "expected.json").read_text())


@pytest.mark.parametrize("name", ["run", "training"])
def test_summaries_say_what_they_said(name):
    stored = json.loads((FORMAT_1 / name / "summary.json").read_text())
    assert contains(summarize(FORMAT_1 / name), stored)


def test_the_demo_store_and_checkpoint_give_the_same_actions(copies):
    store = DemoStore.open_complete(FORMAT_1 / "store")
    samples = Samples(store, choose_demos(store, ["reach-v3"], None), chunk=2, padding=None)
    last = np.array([len(samples) - 1])
    np.testing.assert_allclose(samples.actions(last), copies["demo_actions"])
    probe = open_checkpoint(list_checkpoints(FORMAT_1 / "training")[0]).build()
    batch, _ = BatchReader(samples, ["corner4"], None).read(last, seeds=last)
    actions = probe.sample_actions(batch).detach()
    np.testing.assert_allclose(actions, copies["probe_actions"], atol=1e-5)


@pytest.mark.sims
def test_a_run_goes_on(copies, cli, tmp_path):
    journal = tmp_path / "samples" / "run" / "episodes.jsonl"
    journal.write_text(journal.read_text().splitlines(keepends=True)[0])
    assert cli(*copies["commands"]["run"]).status == 0
    starts = [
        [o["start_hash"] for o in outcomes(run)] for run in (journal.parent, FORMAT_1 / "run")
    ]
    assert starts[0] == starts[1]


@pytest.mark.parametrize("name", ["training", "store", "audit"])
def test_a_finished_folder_accepts_its_own_command(copies, cli, name):
    assert cli(*copies["commands"][name]).status == 0


UNFINISHED = [
    *(
        "benchmark=metaworld_mt10",
        "tasks=[0]",
        "benchmark.image_size=16",
        "workers=1",
        "device=cpu",
    ),
    *("episodes=2", "videos=0", "logger.mode=disabled"),
]
ITS_RECIPE = [
    *("model=dinov2_cls", "model.image=false", "model.proprioception=false", "model.hidden=[4]"),
    *("model.chunk=2", "data.path=store", "trainer.steps=2", "trainer.checkpoint_every=1"),
    "benchmark.horizon=4",
]


@pytest.mark.sims
def test_an_unfinished_audit_keeps_its_steps_and_its_defaults(copies, cli):
    recipe = [f"probe.{setting}" for setting in ITS_RECIPE]
    criteria = ["diagnostics=[shortcut]", "reference=90"]
    result = cli("audit", *UNFINISHED, *recipe, *criteria, "output=unfinished", "--json").json
    assert [step["name"] for step in result["plan"]["steps"]] == ["probe"]
    assert summarize("unfinished/probe")["final"]["step"] == 2
    for checkpoint in list_checkpoints(Path("unfinished/probe")):
        model = open_checkpoint(checkpoint).header.spec.config
        assert (model.task_code_length, model.position_offset) == (None, 0)


@pytest.mark.parametrize(
    ("output", "expected"), [("unfinished/probe", (None, 0)), ("new", (1, 0.1))]
)
def test_only_an_older_training_gets_the_older_defaults(copies, output, expected):
    model = load_config(TrainConfig, [*UNFINISHED, *ITS_RECIPE, f"output={output}"]).model
    assert (model.task_code_length, model.position_offset) == expected


@pytest.mark.sims
def test_traces_can_be_compared_with_a_new_runs(copies, cli):
    assert cli(*copies["commands"]["run"], "output=again").status == 0
    result = cli("diverge", "run", "again", "--json").json
    assert result["compared"] == 2
    assert cli("diverge", "run", "run", "--json").json["identical"]


def test_an_audit_and_a_proximity_give_the_verdicts_that_they_gave(copies, cli):
    """Except that two episodes were never enough to pass a diagnostic."""
    result = cli("report", "audit", "proximity", "--output=a.html", "--json").json
    corrected = {"not_flagged": "inconclusive"}
    audit, proximity = (
        {name: corrected.get(verdict, verdict) for name, verdict in card.items()}
        for card in copies["verdicts"]
    )
    proximity |= dict.fromkeys(("inputs", "integrity"), "not_tested")
    assert [conclusions(card) for card in result["scorecards"]] == [audit, proximity]


@pytest.mark.parametrize(
    ("edition", "conditions", "inspects"), [(1, ["fresh"], False), (EDITION, None, True)]
)
def test_an_older_audit_gains_no_diagnostic_and_no_condition(
    tmp_path, edition, conditions, inspects
):
    (tmp_path / "audit.json").write_text(json.dumps({"format": 1, "edition": edition, "steps": []}))
    config = load_config(AuditConfig, ["benchmark=libero_goal", f"output={tmp_path}"])
    assert (config.conditions, "integrity" in config.diagnostics) == (conditions, inspects)


def test_faults_are_counted_and_interactions_hold_every_step(copies, cli):
    assert summarize("recorded")["faults"] == 1
    assert cli("export", "recorded", "--output=turns.json").status == 0
    first, _ = json.loads(Path("turns.json").read_text())["episodes"]
    assert sum(len(turn["actions"]) for turn in first["turns"]) == first["steps"]


@pytest.mark.parametrize("named", [[], ["benchmark=metaworld_mt10"], ["experiment=metaworld_mt10"]])
def test_an_older_default_training_keeps_its_whole_recipe(tmp_path, named):
    (tmp_path / "training.json").write_text('{"format": 1, "id": "a", "recipe": {}}')
    old, new, untuned = (
        load_config(TrainConfig, settings).model_dump(exclude={"output"})
        for settings in (
            [*named, f"output={tmp_path}"],
            [*named, "output=new"],
            ["experiment=untuned", "output=new"],
        )
    )
    assert old == untuned != new
    assert (old["data"]["demos"], old["model"]["patch_width"], old["trainer"]["steps"]) == (
        50,
        16,
        6000,
    )


def test_another_benchmark_does_not_get_metaworlds_recipe():
    config = load_config(TrainConfig, ["benchmark=metaworld_mt50", "output=new"])
    assert (config.data.demos, config.data.disturbance, config.model.bottleneck) == (50, 0, None)


@pytest.mark.parametrize("reuse", ["{}", "[{}]"])
def test_a_new_audit_takes_the_defaults_of_an_older_training_that_it_reuses(tmp_path, reuse):
    (tmp_path / "training.json").write_text('{"format": 1, "id": "a", "recipe": {}}')
    given = ["benchmark=metaworld_mt10", f"reuse={reuse.format(tmp_path)}", "output=new"]
    audit = load_config(AuditConfig, given)
    assert (audit.probe.data.demos, audit.probe.trainer.steps) == (50, 6000)
    assert "open_loop" in audit.model_dump()["rungs"]


def test_an_audit_refuses_an_older_trainings_folder(copies, cli):
    assert "training" in cli("audit", "benchmark=metaworld_mt10", "output=training").refusal


@pytest.mark.parametrize("change", ["model=dinov2_patches", "model.frozen=true"])
def test_an_audit_that_adapts_the_papers_model_keeps_the_papers_demos(change):
    given = ["benchmark=libero_goal", "device=cpu", f"probe.{change}", "output=new"]
    assert load_config(AuditConfig, given).probe.data.path is not None


def test_a_run_that_has_begun_resumes_with_a_setting_that_is_now_refused(copies, caplog):
    given = ["policy=random", "benchmark=metaworld_mt10", "device=cuda"]
    with pytest.raises(InputError, match="device"):
        load_config(EvalConfig, [*given, "output=new"])
    load_config(EvalConfig, [*given, "output=run"])
    assert "no effect" in caplog.text


def test_the_papers_recipes_take_a_timm_backbone():
    given = ["model=dinov2_cls", "model.backbone=timm/resnet18", "output=new"]
    assert load_config(TrainConfig, given).model.position_offset == 0


@pytest.mark.parametrize("benchmark", ["metaworld_mt10", "metaworld_mt50"])
def test_collect_fills_the_cache_for_the_default_training(benchmark):
    trained = load_config(TrainConfig, [f"benchmark={benchmark}", "output=new"]).data
    collected = load_config(CollectConfig, [f"benchmark={benchmark}"]).data
    assert collected.model_dump() == trained.model_dump()
