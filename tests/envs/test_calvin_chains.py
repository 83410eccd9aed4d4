"""CALVIN's chains and starts, which need no simulator."""

import hashlib
import itertools
import math

import numpy as np
import pytest

from envs import Episode
from envs.calvin.chains import BLOCKS, STATES, _seed_of, official_scene, resampled_scenes
from envs.calvin.conditions import CONDITIONS
from envs.calvin.subtasks import SUBTASKS


def episode(index, condition="official", split="test"):
    return Episode("calvin_abc_d", condition, split, "chain", index, 0)


def find_chain(episode):
    start = CONDITIONS.draw(episode)
    return start.state, start.chain


@pytest.mark.sims
def test_the_chains_hash_to_the_official_value():
    """A parity test, and slow: the generator rejects millions of chains on the way."""
    text = "\n".join(",".join(find_chain(episode(index))[1]) for index in range(1000))
    digest = hashlib.sha256(text.encode()).hexdigest()
    assert digest == "411be9b4f05c65bf72c45a60ccd01ce3a1d3913b86bbfd6e0b7f5ccf087d6d1f"


def test_the_first_start_is_upstreams():
    state, chain = find_chain(episode(0))
    assert chain == (
        "rotate_blue_block_right",
        "move_slider_right",
        "lift_red_block_slider",
        "place_in_slider",
        "turn_off_lightbulb",
    )
    assert _seed_of(state) == 2138410836
    assert official_scene(state)[11::6] == pytest.approx([1.885941, 1.488143, 1.468399], abs=1e-6)


def test_all_192_starts_are_upstreams():
    """The hash is of what upstream's own function gives, with the real pyhash."""
    scenes = np.array([official_scene(state) for state in STATES]).round(9)
    assert (len(scenes), hashlib.sha256(scenes.tobytes()).hexdigest()[:16]) == (
        192,
        "e272a94aee064357",
    )


def test_other_chains_are_new_and_can_be_done_from_the_official_starts():
    for index in range(8):
        start, official = find_chain(episode(index))
        others = [find_chain(episode(index, "fresh")), find_chain(episode(index, split="train"))]
        assert len({official, *(chain for _, chain in others)}) == 3
        for state, chain in others:
            assert state == start
            assert len({SUBTASKS[name].kind for name in chain}) == 5
            for name in chain:
                assert (state := SUBTASKS[name].after(state))


@pytest.mark.parametrize("split", ["test", "validation"])
def test_resampled_poses_keep_the_chain(split):
    assert find_chain(episode(3, "resampled_pose", split)) == find_chain(episode(3, split=split))


def test_resampling_fills_the_range_and_moves_only_blocks_on_the_table():
    drawn = []
    for index, state in enumerate(STATES):
        for scene in itertools.islice(resampled_scenes(state, episode(index, "resampled_pose")), 5):
            for block in (BLOCKS[colour] for colour in state.blocks("table")):
                drawn.append(scene[block].copy())
                scene[block] = official_scene(state)[block]
            assert tuple(scene) == official_scene(state)
    low, high = (0, -0.15, 0.46, 0, 0, -math.pi), (0.35, -0.03, 0.46, 0, 0, math.pi)
    assert ((low <= np.array(drawn)) & (np.array(drawn) <= high)).all()
    assert np.ptp(drawn, axis=0) == pytest.approx(np.subtract(high, low), rel=0.01)
