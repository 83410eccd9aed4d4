"""The real simulator against upstream's own loop. Nothing here renders: see test_frames.py."""

import metaworld
import numpy as np
import pytest

from envs import Episode, find_benchmark
from envs.metaworld.simulator import MetaWorldSimulator

MT10 = find_benchmark("metaworld_mt10").protocol
MT50 = find_benchmark("metaworld_mt50").protocol

pytestmark = pytest.mark.sims


def episode(task, index, condition="official", split="test", seed=0):
    return Episode("metaworld_mt10", condition, split, task, index, seed)


def new_simulator(protocol=MT50):
    return MetaWorldSimulator(protocol, context=None)


@pytest.fixture(scope="module")
def simulator():
    return new_simulator()


def test_tasks_are_upstreams_in_its_order():
    assert [task.name for task in MT10.tasks] == list(metaworld.env_dict.MT10_V3)
    assert [task.name for task in MT50.tasks] == list(metaworld.env_dict.MT50_V3)
    assert len({task.instruction for task in MT50.tasks}) == 50


@pytest.mark.parametrize("task", [task.name for task in MT50.tasks])
def test_an_episode_after_others_equals_upstreams_on_a_new_environment(
    simulator, task, monkeypatch
):
    monkeypatch.setattr(metaworld, "_N_GOALS", 2)  # Upstream then draws only its first two layouts.
    upstream = metaworld.MT1(task, seed=0)
    env = upstream.train_classes[task]()
    env.set_task(upstream.train_tasks[1])
    state, _ = env.reset()

    simulator.start(episode(task, 2))
    simulator.advance_expert(100)
    simulator.start(episode(task, 1))
    assert np.array_equal(simulator._state, state)

    progress = simulator.advance_expert(150)
    successes = []
    for action in progress.actions:
        state, _, _, _, info = env.step(action)
        successes.append(info["success"])
    assert np.array_equal(simulator._state, state)
    assert successes == [0] * (progress.steps - 1) + [progress.score]

    for condition in ("jittered", "far"):  # Upstream never returns from a layout that it rejects.
        assert simulator.start(episode(task, 1, condition)).start_hash != progress.start_hash

    # Under a policy, a step also skips the objects' quaternions, which only experts read.
    simulator.start(episode(task, 1))
    replayed = simulator.advance(progress.actions)
    assert (replayed.steps, replayed.score) == (progress.steps, progress.score)
    positions = np.r_[0:7, 11:14, 36:39]
    assert np.array_equal(simulator._state[positions], state[positions])


def test_the_last_official_layout_is_upstreams(simulator):
    upstream = metaworld.MT1("push-v3", seed=0)
    env = upstream.train_classes["push-v3"]()
    env.set_task(upstream.train_tasks[49])
    assert np.array_equal(simulator.reset(episode("push-v3", 49)), env._last_rand_vec)


@pytest.mark.parametrize("task", ["drawer-open-v3", "peg-insert-side-v3", "box-close-v3"])
@pytest.mark.parametrize("split", ["train", "test"])
def test_fixtures_do_not_drift_between_episodes(simulator, task, split):
    alone = new_simulator().start(episode(task, 3, split=split))
    for index in (5, 0):
        simulator.start(episode(task, index, split=split))
        simulator.advance_expert(60)
    after = simulator.start(episode(task, 3, split=split))
    assert (after.start_hash, after.state_hash) == (alone.start_hash, alone.state_hash)


def test_the_state_is_the_one_that_was_drawn(simulator):
    layout = simulator.reset(episode("pick-place-v3", 4, condition="fresh"))
    assert np.array_equal(simulator._state[4:7], layout[:3])
    assert np.array_equal(simulator._state[-3:], layout[3:])


def test_splits_conditions_and_seeds_share_no_start(simulator):
    streams = [
        ("official", "train"),
        ("official", "validation"),
        ("official", "test"),
        ("fresh", "test"),
    ]
    starts = [
        simulator.start(episode("door-open-v3", index, *stream)).start_hash
        for stream in streams
        for index in range(12)
    ]
    reseeded = new_simulator(MT10.override(seed=1))
    starts += [reseeded.start(episode("door-open-v3", 0, *s, seed=1)).start_hash for s in streams]
    assert len(set(starts)) == len(starts)


@pytest.mark.parametrize("task", ["reach-v3", "door-open-v3", "peg-insert-side-v3"])
def test_moved_layouts_lie_beside_the_official_ones_or_far_from_all(simulator, task):
    simulator.reset(episode(task, 0))
    official = simulator._scene.official_layouts(50)
    for index in (0, 7, 57):
        near, far = (simulator.reset(episode(task, index, c, "train")) for c in ("jittered", "far"))
        assert 0 < np.abs(near - official[index % 50]).max() <= 0.0025
        distances = np.linalg.norm(official - far, axis=1) / np.sqrt(len(far) / 3)
        assert distances.min() >= 0.04


def test_start_hashes_never_change(simulator):
    """Runs of other machines and releases are paired by these."""
    assert simulator.start(episode("reach-v3", 0)).start_hash == "b2bc44c3cd71a0ed"
    assert simulator.start(episode("reach-v3", 0, split="train")).start_hash == "c891f84f61206156"


@pytest.mark.parametrize(
    ("condition", "start_hash"),
    [
        ("fresh", "9879b447d4d6f3b1"),
        ("under_way", "1d0336f6dbb929d4"),
        ("jittered", "7d83db14bd794a77"),
        ("far", "5a23ef047874c0f7"),
    ],
)
def test_start_hashes_under_altered_conditions_never_change(simulator, condition, start_hash):
    assert simulator.start(episode("reach-v3", 1, condition)).start_hash == start_hash


def test_opening_widens_the_fingers(simulator):
    gripper = MT10.action_space.labels.index("close_gripper")
    gap = MT10.proprioception.index("finger_gap")
    close = np.zeros((30, 4), np.float32)
    close[:, gripper] = 1
    simulator.start(episode("reach-v3", 0))
    assert simulator.advance(close).observation.proprioception[gap] < 0.4
    assert simulator.advance(-close).observation.proprioception[gap] > 0.9


def test_an_observation_holds_nothing_about_the_layout(simulator):
    first, second = (simulator.start(episode("reach-v3", index)).observation for index in (0, 1))
    assert list(vars(first)) == ["images", "proprioception", "instruction", "task_key"]
    np.testing.assert_allclose(first.proprioception, second.proprioception, atol=1e-6)


@pytest.mark.parametrize("horizon", [10, 510])
def test_a_chunk_stops_at_the_horizon(horizon):
    simulator = new_simulator(MT10.override(horizon=horizon))
    simulator.start(episode("door-open-v3", 0))
    progress = simulator.advance(np.zeros((600, 4), np.float32))
    assert (progress.steps, len(progress.actions)) == (horizon, horizon)
    assert (progress.observation, progress.score, progress.sim_error) == (None, 0, None)


def test_unstable_physics_is_a_sim_error_that_spares_the_next_episode(
    simulator, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    clean = simulator.start(episode("push-v3", 0))
    simulator._scene.env.data.qvel[:] = 1e12
    progress = simulator.advance(np.zeros((5, 4), np.float32))
    assert "unstable" in progress.sim_error
    assert (progress.observation, progress.steps, progress.score) == (None, 1, 0)
    assert not list(tmp_path.iterdir())
    assert simulator.start(episode("push-v3", 0)).state_hash == clean.state_hash
    assert simulator.advance_expert(500).score == 1
