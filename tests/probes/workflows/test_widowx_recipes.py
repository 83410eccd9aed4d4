"""The WidowX recipes: their settings and demos, and a few steps of each at its real size."""

import json
import shutil

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch

from probes import InputError, TrainConfig, load_config
from probes.data.samples import choose_demos
from probes.data.store import Demo, DemoStore
from probes.models.batch import Batch
from probes.models.checkpoint import list_checkpoints, open_checkpoint
from probes.workflows.collect import next_attempts
from probes.workflows.demos import get_demos
from tests.helpers import SAMPLES

BRIEF = ["episodes=1", "benchmark.horizon=10", "workers=1", "videos=0", "logger.mode=disabled"]
STEPS = ["trainer.steps=2", "trainer.batch_size=2", "trainer.loader_workers=0"]
SENTENCES = ["Put the red cube on the blue block.", "put carrot on plate", "open the microwave"]


def recipe(name, *overrides):
    return load_config(TrainConfig, [f"experiment={name}", "output=x", *overrides])


def test_the_proximity_recipe_is_the_papers():
    config = recipe("widowx_proximity")
    model, trainer, data = config.model, config.trainer, config.data
    assert (model.backbone, model.frozen, model.layers) == ("facebook/dinov2-small", False, None)
    assert (model.hidden, model.chunk, model.per_task) == ([1024] * 4, 5, True)
    assert (model.gripper_by_sign, model.proprioception, model.task_code) == (True, True, False)
    assert (trainer.learning_rate, trainer.encoder_learning_rate) == (1e-4, 1e-5)
    assert (trainer.steps, trainer.checkpoint_every, trainer.batch_size) == (10_000, 500, 64)
    assert (trainer.loss, trainer.precision, trainer.augment) == ("smooth_l1", "bf16", False)
    assert (data.condition, data.demos, data.padding, config.seed) == ("jittered", 120, 5, 0)
    for name in ("widowx_proximity", "widowx_proximity_cpu"):
        plan = recipe(name).plan()
        assert (len(plan.episodes), plan.overrides) == (96, {})


def test_a_task_that_would_get_no_demos_is_refused_at_once():
    with pytest.raises(InputError, match=r"tasks=\[0,1,2\]"):
        recipe("widowx_proximity", "data.condition=far").demo_plan()


def test_a_failed_demo_is_made_up_for_on_its_own_layout():
    plan = recipe("widowx_proximity", "tasks=[0]").demo_plan()
    assert sorted(episode.index for episode in next_attempts(plan, [])) == list(range(120))
    known = {"task": plan.tasks[0].name, "task_key": "", "start_hash": None, "frames": 1}
    attempts = [Demo(**known, episode=i, steps=int(i not in (3, 27, 10))) for i in range(120)]
    assert sorted(episode.index for episode in next_attempts(plan, attempts)) == [123, 130, 147]


@pytest.mark.slow
def test_the_papers_recipe_trains_at_its_real_size_and_rolls_out(tmp_path, cli, simpler_assets):
    store = tmp_path / "demos"
    chosen = ["benchmark=simpler_widowx_ms3", "tasks=[0,3]", "data.demos=1"]
    collected = cli("collect", *chosen, "data=widowx_jittered", "workers=1", f"output={store}")
    assert collected.status == 0, collected.err
    demos = choose_demos(
        DemoStore(store), ["widowx_stack_cube", "widowx_put_eggplant_in_basket"], 1
    )
    # Each is judged at its last step, but is filmed only until the expert has come to rest.
    assert [(demo.steps, demo.frames < 40) for demo in demos] == [(60, True), (120, True)]

    settings = ["experiment=widowx_proximity", *chosen, f"data.path={store}", *BRIEF, *STEPS]
    run = cli("train", *settings, f"output={tmp_path / 'out'}", "--json").json["checkpoints"][0]
    assert run["statuses"] == {"ok": 2}
    (path,) = list_checkpoints(tmp_path / "out")
    model = open_checkpoint(path).build()
    sizes = [sum(p.numel() for p in probe.encoder.parameters()) for probe in model.members]
    assert [round(size / 1e6) for size in sizes] == [22, 22]
    frames = [torch.zeros(2, 480, 640, 3, dtype=torch.uint8)]
    keys, rows = model.spec.tasks[::-1], np.arange(2)
    actions = model.sample_actions(Batch(frames, torch.zeros(2, 13), keys, keys, rows, rows))
    assert (actions.shape, actions[..., 6].abs().unique().tolist()) == ((2, 5, 7), [1])
    path.unlink()  # Half a gigabyte.


@pytest.fixture
def bridge(tmp_path):
    """A data set that lerobot wrote, with Bridge's camera key and sentences like its own."""
    root = shutil.copytree(SAMPLES / "lerobot" / "v2.1_video", tmp_path / "bridge")
    info = json.loads((root / "meta/info.json").read_text())
    key = next(key for key in info["features"] if key.endswith(".image"))
    info["features"]["observation.images.image_0"] = info["features"].pop(key)
    (root / "meta/info.json").write_text(json.dumps(info))
    (root / "videos/chunk-000" / key).rename(root / "videos/chunk-000/observation.images.image_0")
    rows = [{"task_index": index, "task": text} for index, text in enumerate(SENTENCES)]
    (root / "meta/tasks.jsonl").write_text("\n".join(map(json.dumps, rows)))
    for path in root.glob("data/*/*.parquet"):
        table = pq.read_table(path)
        state = pa.array([[0.3, 0, 0.1, 0.01, 0.02, 0.03, 0, 1]] * len(table))
        position = table.column_names.index("observation.state")
        pq.write_table(table.set_column(position, "observation.state", state), path)
    return root


def bridge_demos(root, *overrides):
    config = recipe("widowx_bridge", f"data.path={root}", *overrides)
    return get_demos(config, config.demo_plan(), try_simulator=False)


def test_bridge_demos_are_chosen_by_their_words_and_converted(bridge):
    store = bridge_demos(bridge, "tasks=[0,1]")
    assert [(demo.task.split("_")[1], demo.episode) for demo in store.demos] == [
        ("stack", 0),
        ("stack", 3),
        ("carrot", 1),
    ]
    assert store.column("actions")[:5, 6].tolist() == [1, 1, 1, -1, -1]  # Here, 1 opens.
    pose = [0.3, 0, 0.1, 0.01, 0.02, 0.03]
    np.testing.assert_allclose(store.column("proprioception")[0], [*pose, 1, *pose])


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("tasks=[2]", "widowx_spoon_on_towel"),
        ("data.gripper=null", "from 0 to 1"),
        ("data.proprioception=[8]", "from 0 to 7"),
        ("data.keywords.widowx_stack=[cube]", "'widowx_stack_cube'"),
    ],
)
def test_a_bridge_conversion_that_cannot_be_right_is_refused(bridge, override, message):
    with pytest.raises(InputError, match=message):
        bridge_demos(bridge, "tasks=[0]", override)


@pytest.mark.slow
def test_the_bridge_recipe_trains_and_rolls_out(tmp_path, cli, bridge, simpler_assets):
    settings = ["experiment=widowx_bridge", f"data.path={bridge}", "tasks=[0,1]", *BRIEF, *STEPS]
    # The LIBERO recipe's test runs this model at its full size.
    small = ["model.backbone=facebook/dinov2-small", "model.layers=1"]
    ran = cli("train", *settings, *small, f"output={tmp_path / 'out'}", "--json")
    assert ran.json["checkpoints"][0]["statuses"] == {"ok": 2}
