"""RoboCasa's adapter, in real workers on a MuJoCo stand-in. None of this runs RoboCasa."""

from dataclasses import replace

import numpy as np
import pytest

from envs import Episode, find_benchmark
from tests.helpers import simulator_of
from tests.stand_ins import robocasa_python

PROTOCOL = find_benchmark("robocasa").protocol
CAMERAS = [camera.name for camera in PROTOCOL.cameras]
EPISODE = Episode("robocasa", "official", "test", "PnPCounterToCab", 3, 0)


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    return robocasa_python(tmp_path_factory.mktemp("robocasa"))


def chunk(steps, **values):
    actions = np.zeros((steps, 12), np.float32)
    for label, value in values.items():
        actions[:, PROTOCOL.action_space.labels.index(label)] = value
    return actions


def test_the_protocol_is_upstreams():
    horizons = {task.name: task.horizon for task in PROTOCOL.tasks}
    assert (len(horizons), PROTOCOL.episodes, sum(horizons.values())) == (24, 50, 13_000)
    assert (horizons["CoffeePressButton"], horizons["OpenDoubleDoor"]) == (300, 1000)
    assert [(g.index, g.opened) for g in PROTOCOL.action_space.grippers] == [(6, -1)]


@pytest.mark.sims
def test_a_start_follows_from_its_episode_alone(python):
    changes = [{"index": 4}, {"condition": "fresh"}, {"split": "train"}, {"seed": 1}]
    with simulator_of(PROTOCOL, python) as call:
        alone = call("start", episode=EPISODE, cameras=CAMERAS)
    with simulator_of(PROTOCOL, python) as call:
        others = [call("start", episode=replace(EPISODE, **c), cameras=CAMERAS) for c in changes]
        call("advance", chunk=chunk(3, dx=1))
        later = call("start", episode=EPISODE, cameras=CAMERAS)
    assert (later.start_hash, later.state_hash) == (alone.start_hash, alone.state_hash)
    np.testing.assert_equal(vars(later.observation), vars(alone.observation))
    assert len({start.start_hash for start in [alone, *others]}) == 5
    assert len({tuple(start.poses["obj"]) for start in [alone, *others]}) == 5


@pytest.mark.sims
def test_an_episode_is_seen_upright_told_its_own_sentence_and_ends_at_success(python):
    with simulator_of(PROTOCOL, python) as call:
        assert call("check_scene") == []
        seen = call("start", episode=EPISODE, cameras=CAMERAS).observation
        call("advance", chunk=chunk(2, close_gripper=-1))
        assert call("finger_gaps") == pytest.approx([0.08])
        end = call("advance", chunk=chunk(50, dz=1))
    for frame in seen.images.values():
        assert frame.shape == (128, 128, 3)
        assert (frame[20, 64].argmax(), frame[-20, 64].argmax()) == (0, 2)
    assert seen.task_key == "PnPCounterToCab"
    assert seen.instruction.startswith("pick a pear of split B")
    np.testing.assert_allclose(seen.proprioception[3:], [1, 0, 0, 0, 0.02, -0.02])
    assert (end.score, end.observation) == (1, None)
    assert end.steps < 20


@pytest.mark.sims
@pytest.mark.parametrize(
    ("installation", "message"),
    [
        (None, "github.com/robocasa/robocasa"),
        ({"version": "1.0.0"}, "1.0.0"),
        ({"assets": ["textures"]}, "objects/objaverse"),
    ],
)
def test_a_wrong_installation_gets_one_message(tmp_path, cli, installation, message):
    python = installation and robocasa_python(tmp_path, **installation)
    options = [f"benchmark.python={python}", "benchmark.renderer=egl"] if python else []
    ran = cli("eval", "benchmark=robocasa", "policy=random", *options, f"output={tmp_path}/run")
    assert ran.status == 2
    assert message in ran.err.splitlines()[-1]
