"""Tests that RoboCasa's and RoboTwin's data share: damaged files, and training by their recipes."""

import numpy as np
import pytest

from probes import InputError
from probes.data.convention_check import is_same_proprioception
from probes.workflows.demos import find_importer
from tests.control_demos import config_for, write_robocasa, write_robotwin
from tests.stand_ins import robocasa_python, robotwin_python

CONTROLS = [
    ("robocasa", "PnPCounterToCab", write_robocasa),
    ("robotwin2_clean", "put_object_cabinet", write_robotwin),
]


@pytest.mark.parametrize(("name", "task", "write"), CONTROLS)
def test_a_damaged_file_is_read_or_gets_one_message(tmp_path, name, task, write):
    path, random, messages = write(tmp_path, task), np.random.default_rng(0), []
    config = config_for(tmp_path, f"experiment={name}", f"tasks=[{task}]")
    whole = np.fromfile(path, np.uint8)
    for _ in range(60):
        damaged = whole.copy()
        damaged[random.integers(len(whole), size=20)] = random.integers(256, size=20)
        damaged.tofile(path)
        try:
            assert np.isfinite(find_importer(config.data, config.demo_plan()).first.actions).all()
        except InputError as error:
            messages.append(str(error))
    assert len(messages) > 20
    assert all(str(tmp_path) in message and "\n" not in message for message in messages)


def test_a_quaternion_may_have_either_sign_but_nothing_else_may():
    labels, seen = ("x", "qx", "qy", "qz", "qw"), [0.6, 1, 0, 0, 0]
    assert is_same_proprioception([0.6, -1, 0, 0, 0], seen, labels)
    assert not is_same_proprioception([-0.6, -1, 0, 0, 0], seen, labels)


@pytest.mark.sims
@pytest.mark.parametrize(("name", "task", "write"), CONTROLS)
def test_a_cut_down_recipe_trains_and_rolls_out_on_a_stand_in(
    tmp_path, cli, monkeypatch, name, task, write
):
    write(tmp_path / "demos", task)
    python = (
        robocasa_python(tmp_path) if name == "robocasa" else robotwin_python(tmp_path, monkeypatch)
    )
    recipe = [f"experiment={name}", f"tasks=[{task}]", f"data.path={tmp_path / 'demos'}"]
    model = ["model.backbone=facebook/dinov2-small", "model.layers=1", "model.image_size=28"]
    steps = ["trainer.steps=2", "trainer.batch_size=2", "trainer.loader_workers=0", "videos=0"]
    brief = ["episodes=1", "benchmark.horizon=20", "workers=1", f"benchmark.python={python}"]
    output = ["logger.mode=disabled", f"output={tmp_path / 'training'}", "--json"]
    (checkpoint,) = cli("train", *recipe, *model, *steps, *brief, *output).json["checkpoints"]
    assert (checkpoint["step"], checkpoint["statuses"]) == (2, {"ok": 1})
