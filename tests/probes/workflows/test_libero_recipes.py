"""The paper's LIBERO recipes: their settings, and a few steps of one at its real size."""

import json

import pytest
import torch

from envs import find_benchmark
from probes import EvalConfig, TrainConfig, load_config
from probes.models.checkpoint import list_checkpoints, open_checkpoint


@pytest.mark.parametrize(
    ("suite", "seed", "augment", "reported_step", "horizon"),
    [
        ("libero_spatial", 3, True, 13_425, 220),
        ("libero_object", 2, False, 16_110, 280),
        ("libero_goal", 3, True, 5_370, 300),
        ("libero_10", 2, False, 15_215, 520),
    ],
)
def test_each_recipe_is_the_papers(suite, seed, augment, reported_step, horizon):
    config = load_config(TrainConfig, [f"experiment={suite}", "output=x"])
    assert config.seed == seed
    assert config.model.model_dump(exclude={"patch_width"}) == {
        "image": True,
        "task_code": True,
        "proprioception": True,
        "raw_proprioception": True,
        "backbone": "facebook/dinov2-base",
        "layers": None,
        "frozen": False,
        "feature": "cls",
        "image_size": 224,
        "antialias": False,
        "task_code_width": 32,
        "train_task_code": False,
        "hidden": [512, 512],
        "chunk": 15,
        "gripper_by_sign": False,
        "clip": None,
        "statistics": "backbone",
        "task_code_length": 1,
        "position_offset": 0.1,
        "per_task": False,
    }
    assert config.trainer.model_dump(exclude={"loader_workers", "smooth_l1_beta"}) == {
        "devices": 1,
        "compile": False,
        "steps": 17_900,
        "checkpoint_every": 895,
        "batch_size": 64,
        "learning_rate": 3e-4,
        "encoder_learning_rate": 3e-5,
        "weight_decay": 1e-4,
        "schedule": "constant",
        "warmup_steps": 0,
        "loss": "mse",
        "precision": "fp32",
        "augment": augment,
        "crop_area": (0.85, 1),
        "noise_area": (0.01, 0.05),
        "noise_probability": 0.25,
    }
    assert reported_step % config.trainer.checkpoint_every == 0
    data, plan = config.data, config.plan()
    assert (data.demos, data.stride, data.padding, data.realign) == (None, 1, -1, False)
    assert config.policy.chunk is None
    assert plan.overrides == {"benchmark.protocol": "paper", "benchmark.seed": seed}
    assert (plan.protocol.benchmark, len(plan.episodes)) == (suite, 500)
    assert {task.horizon for task in plan.tasks} == {horizon}
    assert [camera.width for camera in plan.protocol.cameras] == [224, 224]


@pytest.mark.parametrize(
    ("name", "horizons", "settling", "episodes", "size"),
    [
        ("openvla", [220, 280, 300, 520], [[0] * 6 + [-1]] * 10, 50, 256),
        ("lerobot", [280, 280, 300, 520], [[0] * 6 + [-1]] * 10, 50, 360),
        ("libero", [600] * 4, [[0] * 7] * 5, 20, 128),
    ],
)
def test_the_named_protocols(name, horizons, settling, episodes, size):
    overrides = ["benchmark=libero", f"benchmark.protocol={name}", "output=x"]
    plan = load_config(EvalConfig, overrides).plan()
    protocol = plan.protocol
    assert [task.horizon for task in plan.tasks[::10]] == horizons
    assert [list(protocol.setup["settling_action"])] * protocol.setup["settling_steps"] == settling
    assert (plan.episodes_per_task, protocol.cameras[0].height) == (episodes, size)
    assert bool(plan.overrides) == (name != "openvla")
    assert find_benchmark("libero").configure(protocol.overrides) == protocol


def test_fresh_has_250_starts_a_task():
    plan = load_config(EvalConfig, ["benchmark=libero_goal", "condition=fresh", "output=x"]).plan()
    assert (plan.episodes_per_task, plan.overrides) == (250, {"condition": "fresh"})


@pytest.mark.sims
def test_a_recipe_trains_at_its_real_size_and_its_checkpoint_rolls_out(tmp_path, cli, libero_demos):
    brief = ["tasks=[0]", "episodes=1", "benchmark.horizon=20", "workers=1", "videos=0"]
    steps = ["trainer.steps=2", "trainer.batch_size=2", "trainer.loader_workers=0"]
    recipe = ["experiment=libero_spatial", f"data.path={libero_demos}", "logger.mode=disabled"]
    ran = cli("train", *recipe, *brief, *steps, f"output={tmp_path / 'training'}", "--json")
    assert ran.json["checkpoints"][0]["statuses"] == {"ok": 1}

    (path,) = list_checkpoints(tmp_path / "training")
    probe = open_checkpoint(path).build()
    assert round(sum(parameter.numel() for parameter in probe.parameters()) / 1e9, 2) == 0.09
    assert [tuple(layer.weight.shape) for layer in list(probe.head)[::2]] == [
        (512, 1632),
        (512, 512),
        (105, 512),
    ]
    assert not probe.task_codes.weight.requires_grad
    state = torch.rand(1, 8)
    assert torch.equal(probe.proprioception[0](state), state)

    # Evaluated by itself, it keeps to its recipe's protocol and seed, and not to the demos' 128 px.
    assert cli("eval", f"checkpoint={path}", *brief, f"output={tmp_path / 'run'}").status == 0
    record = json.loads((tmp_path / "run" / "run.json").read_text())
    assert record["overrides"] == ran.json["checkpoints"][0]["overrides"]
    assert (record["method"]["chunk"], record["method"]["trained_on"]["source"]) == (
        15,
        "LIBERO HDF5",
    )
    path.unlink()  # A gigabyte.
