"""The paper's CALVIN recipes: their settings, and a few steps of each at its real size."""

import pytest
import torch

from envs.calvin.subtasks import SUBTASKS
from probes import TrainConfig, load_config
from probes.models.checkpoint import list_checkpoints, open_checkpoint
from tests.helpers import check_calvin

RECIPES = [
    ("calvin_d_d", 40_000, 5_000, 10),
    ("calvin_abc_d", 150_000, 25_000, 0),
    ("calvin_abcd_d", 150_000, 10_000, 0),
]


@pytest.mark.parametrize(("name", "steps", "every", "margin"), RECIPES)
def test_each_recipe_is_the_papers(name, steps, every, margin):
    config = load_config(TrainConfig, [f"experiment={name}", "output=x"])
    model, trainer, data, plan = config.model, config.trainer, config.data, config.plan()
    assert (trainer.steps, trainer.checkpoint_every, data.margin) == (steps, every, margin)
    assert (trainer.learning_rate, trainer.encoder_learning_rate) == (3e-4, 3e-5)
    assert (trainer.batch_size, trainer.weight_decay, trainer.schedule) == (64, 1e-4, "constant")
    assert (trainer.loss, trainer.precision, trainer.augment) == ("smooth_l1", "bf16", True)
    assert (trainer.crop_area, trainer.noise_area) == ((0.6, 1), (0.02, 0.1))
    assert (trainer.noise_probability, data.padding, data.stride, config.seed) == (0.5, -1, 1, 0)
    assert (data.scaling_frames, model.position_offset) == (50_000, 0.1)
    assert (model.backbone, model.frozen, model.feature) == ("facebook/dinov2-base", False, "cls")
    assert (model.image_size, model.antialias, model.statistics) == (224, True, "clip")
    assert (model.proprioception, model.task_code_length, model.train_task_code) == (
        False,
        10,
        True,
    )
    assert (model.hidden, model.chunk, model.clip, model.gripper_by_sign) == (
        [1024] * 4,
        10,
        1,
        True,
    )
    assert (plan.protocol.benchmark, len(plan.episodes), plan.overrides) == (name, 1000, {})


def test_without_the_simulator_or_the_data_set_one_message_says_what_to_get(cli, tmp_path):
    output = f"output={tmp_path}"
    assert "mees/calvin_env" in cli("eval", "benchmark=calvin_d_d", "policy=expert", output).refusal
    assert "data.path" in cli("collect", "benchmark=calvin_d_d", output).refusal


@pytest.fixture(scope="module")
def recorded(tmp_path_factory, calvin_python):
    folder = tmp_path_factory.mktemp("calvin")
    check_calvin(calvin_python, "record", folder, 30)
    return folder


@pytest.mark.sims
@pytest.mark.parametrize("name", [recipe[0] for recipe in RECIPES])
def test_each_recipe_trains_on_recorded_data_and_rolls_out(
    tmp_path, cli, recorded, calvin_python, name
):
    brief = ["episodes=1", "benchmark.horizon=20", "workers=1", f"benchmark.python={calvin_python}"]
    steps = ["trainer.steps=2", "trainer.batch_size=2", "trainer.loader_workers=0", "videos=0"]
    recipe = [f"experiment={name}", f"data.path={recorded}", "logger.mode=disabled"]
    ran = cli("train", *recipe, *brief, *steps, f"output={tmp_path / 'training'}", "--json")
    assert ran.json["checkpoints"][0]["statuses"] == {"ok": 1}

    (path,) = list_checkpoints(tmp_path / "training")
    probe = open_checkpoint(path).build()
    assert [layer.in_features for layer in list(probe.head)[::2]] == [1568, 1024, 1024, 1024, 1024]
    assert (probe.head[-1].out_features, probe.spec.tasks) == (70, sorted(SUBTASKS))
    torch.testing.assert_close(
        probe.task_codes.weight.norm(dim=1), torch.full((34,), 10.0), atol=0.01, rtol=0
    )
    assert (probe.spec.actions.mean[6], probe.spec.actions.std[6]) == (0, 1)
    other = "calvin_abc_d" if name == "calvin_d_d" else "calvin_d_d"
    wrong = cli(
        "eval", f"checkpoint={path}", f"benchmark={other}", *brief, f"output={tmp_path / 'run'}"
    )
    assert f"benchmark={name}" in wrong.refusal
    path.unlink()  # A gigabyte.
