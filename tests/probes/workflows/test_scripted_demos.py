"""Demos that are disturbed, shrunk, or rendered more cheaply than the test."""

import numpy as np
import pytest
import torch

from envs import find_benchmark
from envs.disturbance import Disturbance
from envs.episode import Episode
from probes import TrainConfig, load_config
from probes.data.frames import resized
from probes.data.store import DemoStore
from probes.models.encoder import load_encoder
from tests.helpers import QUICK

SUITES = ["libero_spatial", "libero_object", "libero_goal", "libero_10"]


def toy_simulator():
    benchmark = find_benchmark("toy")
    simulator = benchmark.open_simulator(benchmark.protocol, "numpy")
    simulator.start(Episode("toy", "official", "train", "lift_blue", 0, 0))
    return simulator


def test_the_hand_is_disturbed_and_the_labels_are_the_experts_own():
    simulator, executed = toy_simulator(), []
    step = simulator.step
    simulator.step = lambda action: executed.append(action) or step(action)
    labels, wanted = [], []
    for _ in range(6):
        wanted.append(simulator.expert_action())
        labels.append(simulator.advance_disturbed_expert(1, 0.2).actions[0])
    noise = np.array(executed) - labels
    assert np.array_equal(labels, wanted)
    assert noise[:, :3].any()
    assert not noise[:, 3].any()
    assert np.abs(executed).max() <= 1
    # The noise follows from the episode, however its steps are grouped.
    assert np.array_equal(toy_simulator().advance_disturbed_expert(6, 0.2).actions, labels)


def test_a_push_leaves_the_chunk_after_each_frame_clean():
    space = find_benchmark("libero_goal").protocol.action_space
    disturbance = Disturbance(Episode("libero_goal", "official", "train", "any", 0, 0), space)
    noise = np.array([disturbance.for_chunk(10, 0, 0.4) for _ in range(2000)])
    assert not noise[:, :8].any()
    assert np.array_equal(noise[:, 8], noise[:, 9])
    assert noise[:, 9].std(axis=0) == pytest.approx([0.4] * 3 + [0.1] * 3 + [0], rel=0.06)


def test_a_stored_frame_is_what_the_model_would_make_of_the_whole_one():
    model = load_config(TrainConfig, [*QUICK, "output=x"]).model
    frame = np.random.default_rng(0).integers(0, 256, (75, 75, 3), np.uint8)
    whole, stored = (
        load_encoder(model).preprocess(torch.tensor(pixels)[None])
        for pixels in (frame, resized(frame, model.image_size))
    )
    assert (whole - stored).abs().max() * 0.25 * 255 < 1.01


def test_a_store_keeps_its_size_and_its_noise(cli, tmp_path):
    given = ["benchmark=toy", "tasks=[0,5]", "data.demos=2", "data.image_size=16", "workers=1"]
    assert (
        cli("collect", *given, "data.disturbance=0.1", f"output={tmp_path / 'demos'}").status == 0
    )
    store = DemoStore(tmp_path / "demos")
    assert [c.shape for c in store.manifest.columns.values()][-1] == (16, 16, 3)
    assert "disturbance" in cli("collect", *given, f"output={store.folder}").refusal
    ran = cli("train", *QUICK, f"data.path={store.folder}", f"output={tmp_path / 'training'}")
    assert (ran.status, "model.image_size=16" in ran.err) == (2, True)


@pytest.mark.parametrize(
    ("settings", "advice"),
    [
        (["data.image_size=16"], "model.image_size"),
        (["data.rendering.fog=false"], "fog"),
        (["data.path=x", "data.disturbance=0.1"], "data.disturbance"),
    ],
)
def test_a_setting_that_cannot_take_effect_is_refused(cli, tmp_path, settings, advice):
    assert advice in cli("train", *QUICK, *settings, f"output={tmp_path}").refusal


@pytest.mark.parametrize("suite", SUITES)
def test_a_cpu_recipe_is_tested_under_the_official_protocol_and_never_trained_on_it(suite):
    config = load_config(TrainConfig, [f"experiment={suite}_cpu", "output=x"])
    assert (config.plan().protocol.benchmark, config.plan().overrides) == (suite, {})
    assert (config.demo_plan().split, config.data.image_size) == ("train", config.model.image_size)


@pytest.mark.parametrize("demos", ["data=libero_official", "data.path=demos"])
def test_a_cpu_recipe_takes_the_official_demos(demos):
    data = load_config(TrainConfig, ["experiment=libero_goal_cpu", demos, "output=x"]).data
    assert (bool(data.path), data.disturbance, data.rendering) == (True, 0, None)
