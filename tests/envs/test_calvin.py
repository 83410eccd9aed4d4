"""The real CALVIN. It is on no registry, so these are skipped unless it has been installed."""

import json
import math

import numpy as np
import psutil
import pytest

from envs import Episode, find_benchmark
from envs.calvin.chains import BLOCKS, official_chain
from envs.calvin.subtasks import SUBTASKS
from probes import EvalConfig, Reply, evaluate, load_config
from tests.helpers import Scripted, check_calvin, outcomes, simulator_of, workers_of

CALVIN = find_benchmark("calvin_abc_d")

pytestmark = pytest.mark.sims


def episode(index, condition="official"):
    return Episode(CALVIN.name, condition, "test", "chain", index, 0)


def test_whole_chains_equal_upstreams_loop_in_states_frames_and_scores(calvin_python):
    chains = check_calvin(calvin_python, "parity", 0, 1, 2, 3)
    assert [(chain["same"], len(chain["done"])) for chain in chains] == [(True, 5)] * 4
    assert len({SUBTASKS[name].kind for chain in chains for name in chain["done"]}) >= 5


def test_1000_resampled_starts_lie_in_range_touch_nothing_and_change_nothing_else(calvin_python):
    for touch, *starts in check_calvin(calvin_python, "resampled", 1000):
        drawn, settled, official = map(np.array, starts)
        assert not touch
        on_table = [block for block in BLOCKS.values() if official[block][1] < 0]
        assert on_table
        for block in on_table:
            x, y, z, roll, pitch, yaw = drawn[block]
            assert (0 <= x <= 0.35, -0.15 <= y <= -0.03, abs(yaw) <= math.pi) == (True,) * 3
            assert (z, roll, pitch) == (0.46, 0, 0)
            assert math.dist(settled[block][:3], (x, y, z)) <= 0.005
            drawn[block] = official[block]
        assert (drawn == official).all()


def test_a_start_does_not_depend_on_the_episode_before(calvin_python):
    episodes = [episode(0), episode(5, "resampled_pose"), episode(7, "fresh")]

    def play(order):
        records = {}
        with simulator_of(CALVIN.protocol, calvin_python) as call:
            for played in order:
                start = call("start", episode=played, cameras=["static", "gripper"])
                call("advance_expert", steps=45)
                call("advance", chunk=np.array([[0] * 6 + [-0.3]] * 20, np.float32))
                frames = [frame.tobytes() for frame in start.observation.images.values()]
                records[played] = start.state_hash, frames, call("physical_state").tolist()
                assert call("proprioception")[-1] == -1
            assert call("check_scene") == []
        return records

    assert play(episodes) == play(episodes[::-1])


def test_a_workers_memory_and_frames_stay_the_same_over_many_episodes(calvin_python):
    with simulator_of(CALVIN.protocol, calvin_python) as call:
        sizes, frames = [], set()
        for _ in range(75):
            start = call("start", episode=episode(0), cameras=["static"])
            frames.add((start.state_hash, start.observation.images["static"].tobytes()))
            sizes.append(workers_of(psutil.Process())[0].memory_info().rss)
    assert len(frames) == 1
    assert max(sizes[50:]) < 1.1 * max(sizes[:25])


def test_a_chunk_ends_with_its_subtask_and_a_failure_ends_the_chain(tmp_path, cli, calvin_python):
    with simulator_of(CALVIN.protocol, calvin_python) as call:
        call("start", episode=episode(0))
        first, second = (call("advance_expert", steps=360).actions for _ in range(2))
    rest = np.array([[0] * 6 + [1]] * 300)
    # Were the rest of the first chunk executed, it would wreck the second subtask.
    chunks = {0: np.vstack([first, np.ones((50, 7))]), len(first): second}
    told = []
    policy = Scripted(
        lambda request, _: Reply(chunks.get(request.step, rest)),
        instruct=lambda _, sentence: told.append(sentence),
    )
    settings = [f"benchmark={CALVIN.name}", f"benchmark.python={calvin_python}", "episodes=1"]
    summary = evaluate(
        load_config(EvalConfig, [*settings, "workers=1", f"output={tmp_path}"]), policy
    )
    assert (summary["score"], summary["at_least"]) == (2, [1, 1, 0, 0, 0])
    assert outcomes(tmp_path)[0]["steps"] == len(first) + len(second) + 360
    chain = official_chain(0)[:3]
    assert told == [SUBTASKS[name].sentence for name in chain]
    assert tuple(dict.fromkeys(r.observation.task_key for r in policy.requests)) == chain
    environment = json.loads((tmp_path / "run.json").read_text())["environment"]
    assert environment["renderer"]["backend"] == "egl"
    assert "(sources " in environment["simulator"]["calvin_env"]
    printed = cli("summary", tmp_path).out
    assert all(rate in printed for rate in ("2: 100.0%", "3: 0.0%"))


def test_the_cpu_renderer_is_used_only_on_request(tmp_path, cli, calvin_python, monkeypatch):
    monkeypatch.setenv("__EGL_VENDOR_LIBRARY_FILENAMES", str(tmp_path / "absent.json"))
    settings = [f"benchmark={CALVIN.name}", f"benchmark.python={calvin_python}", "policy=random"]
    settings += ["episodes=1", "benchmark.horizon=2", "workers=1", f"output={tmp_path}"]
    assert "benchmark.renderer=tiny" in cli("eval", *settings).refusal
    assert cli("eval", *settings, "benchmark.renderer=tiny").status == 0
    assert "TinyRenderer" in (tmp_path / "run.json").read_text()
