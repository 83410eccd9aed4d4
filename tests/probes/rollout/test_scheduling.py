"""What the engine promises to stateful, slow and replicated policies."""

import asyncio
import threading
import time
from concurrent.futures import Future

import numpy as np
import pytest

from envs import Episode, find_benchmark
from probes import Reply
from probes.rollout.engine import Engine
from probes.rollout.episode_queue import EpisodeQueue, TaskAffinity
from probes.rollout.plan import make_plan
from probes.rollout.pool import PoolOptions
from tests.helpers import Scripted, keep_still, outcomes, run_short
from tests.workers import ListWriter


class Logging(Scripted):
    def __init__(self, **declarations):
        super().__init__(
            lambda request, _: self.events.append(("act", request.handle)), **declarations
        )
        self.events = []

    def begin(self, handle):
        super().begin(handle)
        self.events.append(("begin", handle))

    def instruct(self, handle, instruction):
        self.events.append((instruction, handle))

    def end(self, handle):
        self.events.append(("end", handle))

    def got_whole_episodes_one_at_a_time(self):
        episode = ["begin", "touch the red block", "act", "act", "act", "end"]
        return self.events == [(event, handle) for handle in self.handles for event in episode]


def test_a_policy_of_capacity_one_gets_one_episode_at_a_time(tmp_path):
    policy = Logging(capacity=1)
    run_short(tmp_path, policy, "workers=3")
    assert len(set(policy.handles)) == 3
    assert policy.got_whole_episodes_one_at_a_time()


def test_replicas_share_the_plan_and_keep_their_episodes():
    protocol = find_benchmark("toy").configure({"horizon": 12})
    episodes = make_plan(protocol, tasks=[0], episodes=6).episodes
    replicas, writer = [Logging(capacity=1), Logging(capacity=1)], ListWriter()
    both = threading.Barrier(2, timeout=120)  # Or one worker might be done before the other starts.
    for replica in replicas:
        replica.begin = lambda handle, r=replica: (
            r.handles or both.wait(),
            Logging.begin(r, handle),
        )
    with Engine(protocol, PoolOptions(workers=2, timeout=120)) as engine:
        engine.run(episodes, replicas, writer)
    assert sorted(outcome.episode for outcome in writer) == list(range(6))
    assert all(
        replica.handles and replica.got_whole_episodes_one_at_a_time() for replica in replicas
    )


def test_a_slow_reply_holds_up_its_own_episode_alone(tmp_path):
    slow, ended = Future(), []

    class Waiting(Scripted):
        def end(self, handle):
            ended.append(handle)
            if len(ended) == 4:
                slow.set_result(keep_still(12))

    policy = Waiting(lambda request, number: slow if number == 0 else None, timeout=120)
    summary = run_short(tmp_path, policy, "episodes=5", "workers=2")
    assert summary["statuses"] == {"ok": 5}
    assert ended[-1] == policy.handles[0]


def test_chunk_lengths_giving_up_and_usage_are_recorded(tmp_path):
    def answer(request, number):
        if number == 0:
            return keep_still(request.step + 1, usage={"m": {"input_tokens": 10, "cost": None}})
        return Reply(give_up=True) if number == 1 and request.step == 8 else None

    run_short(tmp_path, Scripted(answer))
    keys = ("status", "steps", "policy_calls", "chunk", "gave_up", "usage")
    assert [tuple(outcome[key] for key in keys) for outcome in outcomes(tmp_path)] == [
        ("ok", 12, 4, 5, False, {"m": {"input_tokens": 40, "cost": None}}),
        ("ok", 8, 3, 4, True, None),
        ("ok", 12, 3, 4, False, None),
    ]


def test_only_the_cameras_that_a_policy_asks_for_are_rendered(tmp_path):
    policy = Scripted(cameras=["wrist"])
    run_short(tmp_path, policy, "benchmark.cameras=[top,wrist]", "benchmark.image_size=48")
    images = policy.requests[0].observation.images
    assert {name: (image.shape, image.dtype) for name, image in images.items()} == {
        "wrist": ((48, 48, 3), np.uint8)
    }


def test_it_runs_inside_another_event_loop_as_in_a_notebook(tmp_path):
    async def cell():
        return run_short(tmp_path, Scripted())

    assert asyncio.run(cell())["complete"]


def test_workers_take_different_tasks_and_stay_on_them():
    queue = EpisodeQueue(
        [Episode("b", "official", "test", t, i, 0) for t in "xyz" for i in range(2)]
    )
    affinity = TaskAffinity()
    assert [affinity.choose(slot, [queue])[1].task for slot in (0, 1, 1, 1, 0, 0)] == list("xyyzxz")
    assert not queue


def test_a_run_says_where_its_time_went(tmp_path, cli):
    sizes = []

    class Slow(Scripted):
        cameras, max_batch = None, 3

        def act(self, requests):
            sizes.append(len(requests))
            time.sleep(0.05)
            return super().act(requests)

    spent = run_short(tmp_path, Slow(), "workers=3", "benchmark.horizon=80")["time"]
    assert spent["mean_batch"] == pytest.approx(np.mean(sizes), rel=1e-4)
    assert spent["policy"] >= 0.05 * sum(sizes)
    parts = [spent[part] for part in ("reset", "physics", "rendering", "policy", "waiting")]
    assert min(parts) > 0
    assert sum(parts) == pytest.approx(spent["seconds"])
    assert f"policy {spent['policy'] / spent['seconds']:.0%}" in cli("summary", tmp_path).out
