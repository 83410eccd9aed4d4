"""The toy benchmark, in this process. test_conformance.py runs `doctor` on it."""

import numpy as np
import pytest

from envs import Episode, find_benchmark

TOY = find_benchmark("toy")
TASKS = [task.name for task in TOY.protocol.tasks]
CONDITIONS = [condition.name for condition in TOY.protocol.conditions]


@pytest.fixture
def simulator():
    return TOY.open_simulator(TOY.configure({"cameras": ["top", "wrist"]}), "numpy")


def episode(index, condition="official", split="test", task="lift_red"):
    return Episode("toy", condition, split, task, index, 0)


def layouts(simulator, *stream, count=20):
    """(count, blocks, x and y)."""
    starts = [simulator.start(episode(index, *stream)) for index in range(count)]
    return np.array([list(start.poses.values()) for start in starts])[..., :2]


@pytest.mark.parametrize("condition", CONDITIONS)
def test_the_expert_solves_every_task(simulator, condition):
    for task in TASKS:
        for index in range(20):
            assert simulator.start(episode(index, condition, task=task)).score == 0
            assert simulator.advance_expert(40).score == 1, (task, index)


def test_only_the_tasks_own_block_and_verb_count(simulator):
    def replay(actions, layout_of, task):
        """Tasks draw different layouts, so this moves the blocks to those of the recording."""
        simulator.start(episode(0, task=task))
        simulator._blocks[:] = layout_of
        return simulator.advance(actions).score

    for recorded in TASKS:
        blocks = list(simulator.start(episode(0, task=recorded)).poses.values())
        actions = simulator.advance_expert(40).actions
        solved = {task for task in TASKS if replay(actions, blocks, task)}
        assert solved == {recorded, recorded.replace("lift", "touch")}


def test_keeping_still_fails_at_the_horizon(simulator):
    simulator.start(episode(0))
    end = simulator.advance(np.zeros((50, 4), np.float32))
    assert (end.steps, end.score, end.observation) == (40, 0, None)


def test_the_top_camera_shows_each_block_in_its_own_channel_where_it_lies(simulator):
    start = simulator.start(episode(0), ["top", "wrist"])
    for channel, (x, y, _) in enumerate(start.poses.values()):
        rows, columns = np.nonzero(start.observation.images["top"][..., channel] == 255)
        centre = (np.array([columns.mean(), rows.mean()]) + 0.5) / 32 * 0.4 - 0.2
        assert centre == pytest.approx([x, -y], abs=0.4 / 32)
    assert not np.array_equal(*start.observation.images.values())


def test_under_way_keeps_the_official_layout_and_moves_the_hand(simulator):
    np.testing.assert_array_equal(layouts(simulator, "under_way"), layouts(simulator))
    official, moved = (simulator.start(episode(0, name)) for name in ("official", "under_way"))
    assert moved.steps == 0
    assert not np.array_equal(moved.observation.proprioception, official.observation.proprioception)


def test_jittered_demos_lie_beside_the_test_and_far_ones_away_from_it(simulator):
    official = layouts(simulator)
    jitter = layouts(simulator, "jittered", "train", count=40) - np.tile(official, (2, 1, 1))
    assert 0.002 < np.abs(jitter).max() <= 0.0025
    assert layouts(simulator, "far", "train")[..., 1].min() >= official[..., 1].max() + 0.04


def test_conditions_and_splits_share_no_start(simulator):
    streams = [(name, split) for name in CONDITIONS for split in ("train", "validation", "test")]
    hashes = [simulator.start(episode(k, *stream)).start_hash for stream in streams for k in (0, 1)]
    assert len(set(hashes)) == len(hashes)
