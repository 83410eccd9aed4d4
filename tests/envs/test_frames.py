"""MetaWorld's frames, through workers: OpenGL and torch can crash each other in one process."""

import json
import os
import subprocess
import sys

import av
import numpy as np
import pytest

from tests.helpers import Scripted, outcomes, run_short

pytestmark = pytest.mark.sims

MT10 = "benchmark=metaworld_mt10"

# Upstream's own renderer on the first official reach-v3 episode, as it ships.
UPSTREAM = """
import sys, metaworld, numpy as np
metaworld._N_GOALS = 1
mt1 = metaworld.MT1("reach-v3", seed=0)
frames = []
for camera in ("corner2", "topview"):
    env = mt1.train_classes["reach-v3"]("rgb_array", camera, height=112, width=112)
    env.set_task(mt1.train_tasks[0])
    env.reset()
    frames.append(env.render())
    env.close()
np.save(sys.argv[1], frames)
"""


def first_frames(folder, *overrides):
    policy = Scripted(cameras=None)
    run_short(folder, policy, MT10, "episodes=1", "benchmark.horizon=1", *overrides)
    return policy.requests[0].observation.images


def test_full_quality_frames_are_upstreams_turned_upright(tmp_path):
    path = tmp_path / "upstream.npy"
    environment = {**os.environ, "MUJOCO_GL": "egl"}
    subprocess.run([sys.executable, "-c", UPSTREAM, path], env=environment, check=True)
    corner, top = np.load(path)
    full = [
        f"benchmark.settings.{name}=true" for name in ("shadows", "reflections", "multisampling")
    ]
    ours = first_frames(tmp_path / "run", "benchmark.cameras=[corner2,topview]", *full)
    assert np.abs(ours["corner2"].astype(int) - corner[::-1, ::-1]).mean() < 0.1
    assert np.abs(ours["topview"].astype(int) - top).mean() < 0.1


@pytest.fixture(scope="module")
def default_frame(tmp_path_factory):
    return first_frames(tmp_path_factory.mktemp("default"))["corner4"]


@pytest.mark.parametrize("setting", ["shadows", "multisampling"])
def test_a_rendering_setting_changes_the_frames_and_is_recorded(tmp_path, default_frame, setting):
    frame = first_frames(tmp_path, f"benchmark.settings.{setting}=true")["corner4"]
    assert not np.array_equal(default_frame, frame)
    record = json.loads((tmp_path / "run.json").read_text())
    assert record["protocol"]["settings"][setting] is True
    assert record["overrides"][f"benchmark.settings.{setting}"] is True
    assert record["official"] is False


def test_a_frame_does_not_depend_on_the_scenes_drawn_before(tmp_path):
    """Twelve tasks are more than a worker keeps, so some scenes are freed on the way."""
    policy = Scripted(cameras=None)
    mt50 = ["benchmark=metaworld_mt50", "episodes=1", "benchmark.horizon=1"]
    run_short(tmp_path / "all", policy, *mt50, f"tasks={list(range(12))}")
    alone = first_frames(tmp_path / "alone", *mt50, "tasks=[11]")
    assert np.array_equal(policy.requests[-1].observation.images["corner4"], alone["corner4"])


def test_filming_changes_no_outcome(tmp_path):
    expert = [MT10, "policy=expert", "benchmark.horizon=500", "benchmark.image_size=63"]
    run_short(tmp_path / "plain", None, *expert)
    run_short(tmp_path / "filmed", None, *expert, "videos=2")
    assert outcomes(tmp_path / "plain") == outcomes(tmp_path / "filmed")
    videos = sorted((tmp_path / "filmed" / "videos").iterdir())
    assert [video.name for video in videos] == ["reach-v3_0.mp4", "reach-v3_1.mp4"]
    with av.open(videos[0]) as video:
        frames = len(list(video.decode()))
    assert frames == 1 + -(-outcomes(tmp_path / "filmed")[0]["steps"] // 4)
