import json
import os
import shutil
import signal

import numpy as np
import psutil
import pytest
import torch

from probes import InputError, TrainConfig, load_config, train
from probes.models.batch import Batch
from probes.models.checkpoint import list_checkpoints, open_checkpoint
from probes.models.encoder import ImageEncoder
from probes.models.probe import Probe
from probes.system.cache import cache_folder
from probes.workflows.scoring import Scoring
from tests.helpers import QUICK, SHORT, is_gone, outcomes, read_lines, running, wait_until

BRIEF = ["episodes=1", "benchmark.horizon=8", "videos=0", "workers=1", "logger.mode=disabled"]


def hashes(folder):
    return [open_checkpoint(path).sha256 for path in list_checkpoints(folder)]


def test_training_ends_with_final_and_best(cli, trained):
    summary = json.loads((trained / "summary.json").read_text())
    assert summary["final"]["step"] == 20
    assert summary["best"]["score"] == max(run["score"] for run in summary["checkpoints"])
    printed = cli("summary", trained).out
    assert "step 20" in printed
    assert "95%" in printed
    assert f"{100 * summary['cross_fitted']['score']:.1f}%" in printed
    assert "test episodes" in printed  # The warning that the best score is optimistic.


def test_a_single_checkpoint_is_not_said_to_be_picked(cli, tmp_path):
    printed = cli("train", *QUICK, *BRIEF, "trainer.checkpoint_every=20", f"output={tmp_path}").out
    assert "Final (step 20)" in printed
    assert "optimistic" not in printed


def test_a_training_and_an_evaluation_on_metaworld(tmp_path, cli):
    recipe = ["benchmark=metaworld_mt10", "model=tiny", "debug=quick", "benchmark.image_size=32"]
    brief = [*BRIEF, "tasks=[5]", "data.demos=1", "data.stride=8"]
    trained = cli("train", *recipe, *brief, f"output={tmp_path / 'training'}", "--json").json
    assert [run["statuses"] for run in trained["checkpoints"]] == [{"ok": 1}] * 2
    path = list_checkpoints(tmp_path / "training")[-1]
    spec = open_checkpoint(path).header.spec
    assert (spec.tasks, spec.cameras) == (["close the drawer"], ["corner4"])
    plan = ["tasks=[5]", *BRIEF[:-1], f"output={tmp_path / 'run'}"]
    assert cli("eval", f"checkpoint={path}", *plan).status == 0
    assert outcomes(tmp_path / "run") == outcomes(tmp_path / "training" / "runs" / "step_0000020")


def test_no_evaluated_start_was_trained_on(trained):
    cache = cache_folder()
    demos = {
        row["start_hash"] for path in cache.glob("demos/*/demos.jsonl") for row in read_lines(path)
    }
    tested = {outcome["start_hash"] for outcome in outcomes(trained / "runs" / "step_0000020")}
    assert len(demos) >= 4
    assert len(tested) == 4
    assert not demos & tested


def test_checkpoints_hold_plain_values_and_only_the_latest_an_optimiser(trained):
    first, last = (torch.load(p, "cpu", weights_only=True) for p in list_checkpoints(trained))
    assert "optimizer_states" not in first
    assert "optimizer_states" in last
    assert first["spec"]["tasks"] == ["touch the red block", "lift the blue block"]


def test_a_finished_training_is_not_redone(tmp_path, cli, trained, no_simulator):
    shutil.copytree(trained, tmp_path / "moved", ignore=shutil.ignore_patterns("wandb"))
    ran = cli("train", *QUICK, f"output={tmp_path / 'moved'}", "--json")
    assert ran.json == json.loads((trained / "summary.json").read_text())


@pytest.mark.parametrize(
    "change",
    [
        "seed=1",
        "trainer.steps=30",
        "model.image=false",
        "data.demos=3",
        "episodes=1",
        "benchmark.seed=1",
    ],
)
def test_a_changed_recipe_is_refused(tmp_path, cli, trained, no_simulator, change):
    ran = cli("train", *QUICK, change, f"output={trained}")
    assert change.partition("=")[0].rpartition(".")[2] in ran.refusal


LONG = ["train", *QUICK, *BRIEF, "trainer.steps=300", "trainer.checkpoint_every=50"]


@pytest.fixture(scope="module")
def uninterrupted(tmp_path_factory):
    folder = tmp_path_factory.mktemp("uninterrupted")
    train(load_config(TrainConfig, [*LONG[1:], f"output={folder}"]))
    return hashes(folder)


@pytest.mark.sims
def test_a_killed_training_goes_on_to_the_same_weights(tmp_path, cli, uninterrupted):
    with running(*LONG, f"output={tmp_path}", "logger.mode=offline") as process:
        wait_until(lambda: list_checkpoints(tmp_path))
        children = process.children(recursive=True)
        process.kill()
    wait_until(lambda: all(map(is_gone, children)), seconds=60)
    saved = list_checkpoints(tmp_path)
    assert len(saved) < len(uninterrupted)

    ran = cli(*LONG, f"output={tmp_path}")
    assert ran.status == 0
    assert saved[-1].name in ran.err
    assert hashes(tmp_path) == uninterrupted


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.sims
def test_an_interrupted_training_says_so_and_leaves_no_process(tmp_path, number):
    with running(
        *LONG, "trainer.steps=100000", "logger.mode=offline", f"output={tmp_path}"
    ) as process:
        wait_until(lambda: list_checkpoints(tmp_path))
        children = process.children(recursive=True)
        os.killpg(process.pid, number)
        out, errors = process.communicate(timeout=120)
    assert (process.returncode, out) == (130, "")
    assert "Traceback" not in errors
    wait_until(lambda: all(map(is_gone, children)), seconds=20)


def test_a_frozen_encoders_features_are_computed_once(tmp_path, cli, trained, monkeypatch):
    encoded, forward = [], ImageEncoder.forward

    def counting(self, cameras, augment=None):
        encoded.append(len(cameras[0]))
        return forward(self, cameras, augment)

    monkeypatch.setattr(ImageEncoder, "forward", counting)
    ran = cli("train", *QUICK, *BRIEF, "seed=1", "model.task_code=false", f"output={tmp_path}")
    assert ran.status == 0
    assert set(encoded) == {1}  # Rollouts alone, a frame at a time.
    assert hashes(tmp_path) != hashes(trained)


@pytest.mark.sims
@pytest.mark.parametrize(
    "recipe",
    [
        ["model.image=false"],
        [
            "model.frozen=false",
            "model.feature=cls",
            "model.proprioception=false",
            "trainer.loss=mse",
        ],
        pytest.param(
            ["model.backbone=timm/resnet18.a1_in1k", "model.image_size=64"], marks=pytest.mark.sims
        ),
        pytest.param(["model=dinov2_patches"], marks=pytest.mark.sims),
        ["trainer.precision=bf16", "trainer.schedule=constant", "data.padding=0"],
        ["trainer.augment=true"],
    ],
    ids=["no image", "fine-tuned CLS", "timm", "DINOv2", "bf16", "frozen and augmented"],
)
def test_other_recipes_train_and_roll_out(tmp_path, cli, recipe):
    steps = ["trainer.steps=4", "trainer.checkpoint_every=3", "trainer.batch_size=4"]
    ran = cli("train", *QUICK, *BRIEF, *steps, *recipe, f"output={tmp_path}", "--json")
    assert [(run["step"], run["errors"]) for run in ran.json["checkpoints"]] == [(3, 0), (4, 0)]
    first, last = (torch.load(path, "cpu")["state_dict"] for path in list_checkpoints(tmp_path))
    changed = {name.split(".")[1] for name in first if not torch.equal(first[name], last[name])}
    assert "head" in changed
    assert ("encoder" in changed) == ("model.frozen=false" in recipe)


def test_each_tasks_own_probe_is_the_one_that_it_would_get_alone(tmp_path, cli):
    def trained_model(name, *overrides):
        settings = [*QUICK, *BRIEF, "model.per_task=true", *overrides, f"output={tmp_path / name}"]
        assert cli("train", *settings).status == 0
        return open_checkpoint(list_checkpoints(tmp_path / name)[-1]).build()

    both, alone = trained_model("both"), trained_model("alone", "tasks=[5]")
    red, blue = both.spec.tasks
    frames, rows = [torch.randint(256, (3, 32, 32, 3), dtype=torch.uint8)], np.arange(3)
    batch = Batch(frames, torch.rand(3, 4), [""] * 3, [blue, red, blue], rows, rows)
    mixed = both.sample_actions(batch)
    all_blue = alone.sample_actions(batch._replace(task_keys=[blue] * 3))
    torch.testing.assert_close(mixed[[0, 2]], all_blue[[0, 2]], rtol=0, atol=0)
    assert not torch.allclose(mixed[1], all_blue[1], atol=0.01)


@pytest.mark.sims  # The toy has no rendering settings.
def test_a_checkpoint_brings_its_demos_rendering_to_its_evaluation(tmp_path, cli):
    look = [
        *("benchmark=metaworld_mt10", "model=tiny", "tasks=[0]", "data.demos=1", "data.stride=16"),
        "benchmark.cameras=[topview,gripperPOV]",
        "benchmark.image_size=48",
        "benchmark.settings.multisampling=true",
    ]
    cli("train", *QUICK[1:], *BRIEF, *look, f"output={tmp_path / 'training'}")
    ran = cli(
        "eval", f"run={tmp_path / 'training'}", *SHORT[1:], f"output={tmp_path / 'sweep'}", "--json"
    )
    overrides = ran.json["checkpoints"][0]["overrides"]
    assert overrides["benchmark.cameras"] == ["topview", "gripperPOV"]
    assert overrides["benchmark.image_size"] == 48
    assert overrides["benchmark.settings.multisampling"] is True


def test_a_diverged_training_saves_nothing_and_may_be_corrected_in_place(tmp_path, cli):
    command = ["train", *QUICK, *BRIEF, f"output={tmp_path}"]
    ran = cli(*command, "trainer.learning_rate=1e30")
    assert ran.status == 2
    assert "trainer.learning_rate" in ran.err
    assert cli(*command).status == 0


def test_a_finished_training_is_not_passed_off_as_one_on_other_demos(tmp_path, cli, trained):
    demos = ["benchmark=toy", "tasks=[0,5]", "data.demos=2", "data.stride=2", "condition=fresh"]
    assert cli("collect", *demos, f"output={tmp_path}").status == 0
    assert "demos was" in cli("train", *QUICK, f"data.path={tmp_path}", f"output={trained}").refusal


def test_a_training_whose_optimiser_state_is_gone_says_so(tmp_path, cli, trained):
    shutil.copytree(trained, tmp_path / "copy", ignore=shutil.ignore_patterns("wandb", "*20.ckpt"))
    ran = cli("train", *QUICK, f"output={tmp_path / 'copy'}")
    assert ran.status == 2
    assert "optimiser" in ran.err


def test_a_lack_of_memory_names_the_batch_size(tmp_path, cli, monkeypatch):
    monkeypatch.setattr(Probe, "compute_loss", lambda *_: torch.empty(2**60, dtype=torch.uint8))
    ran = cli("train", *QUICK, *BRIEF, f"output={tmp_path}")
    assert ran.status == 2
    assert "trainer.batch_size" in ran.err


def test_demos_that_are_edited_in_place_are_noticed(cli, tmp_path):
    store = tmp_path / "demos"
    cli("collect", "benchmark=toy", "tasks=[0]", "data.demos=2", "workers=1", f"output={store}")
    command = ["train", *QUICK, *BRIEF, "tasks=[0]", f"data.path={store}"]
    assert cli(*command, f"output={tmp_path / 'before'}").status == 0
    (frames,) = store.glob("camera_*.bin")
    frames.write_bytes(frames.read_bytes()[::-1])
    assert "have been edited" in cli(*command, f"output={tmp_path / 'before'}").refusal
    assert cli(*command, f"output={tmp_path / 'after'}").status == 0
    assert hashes(tmp_path / "after") != hashes(tmp_path / "before")  # The features are new.


def test_the_demos_leave_memory_before_the_rollouts(tmp_path, monkeypatch):
    def stop_if_mapped(_):
        paths = [mapped.path for mapped in psutil.Process().memory_maps()]
        raise InputError("mapped" if any(str(tmp_path / "cache") in p for p in paths) else "freed")

    monkeypatch.setenv("MANIPAUDIT_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(Scoring, "finish", stop_if_mapped)
    with pytest.raises(InputError, match="freed"):
        train(load_config(TrainConfig, [*QUICK, f"output={tmp_path / 'run'}"]))
