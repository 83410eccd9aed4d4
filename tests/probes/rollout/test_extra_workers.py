import time
from types import SimpleNamespace

import pytest

from probes import EvalConfig, evaluate, load_config
from probes.records.outcome import Outcome, Spent
from probes.rollout import extra_workers, local
from probes.rollout.extra_workers import ExtraWorkers
from tests.helpers import Scripted


@pytest.mark.parametrize(
    ("workers", "physics", "own_cpu", "declared", "room", "count"),
    [
        (2, 7, 0, {}, 9, 3),  # Each of two workers simulates for 70% of the time.
        (2, 1, 0, {}, 9, 8),
        (2, 1, 0, {}, 1, 3),
        (2, 1, 0, {"max_batch": 1}, 9, 2),
        (2, 1, 0, {"timeout": 0.5}, 9, 2),
        (2, 7, 0, {"device": "cpu"}, 9, 2),
        (2, 9.5, 0, {}, 9, 2),
        (2, 5, 9, {}, 9, 2),  # The policy itself keeps a core busy.
        (4, 5, 0, {}, 9, 5),  # Two want a core on average, but often fewer do.
        (4, 8, 0, {}, 9, 4),
    ],
)
def test_workers_are_added_only_for_idle_cores(
    monkeypatch, workers, physics, own_cpu, declared, room, count
):
    clock = {"monotonic": 0, "process_time": 0}
    fake = SimpleNamespace(**{name: lambda name=name: clock[name] for name in clock})
    monkeypatch.setattr(extra_workers, "time", fake)
    extra = ExtraWorkers(workers, 2, Scripted(**{"max_batch": 64, **declared}), lambda: room)
    clock.update(monotonic=10, process_time=own_cpu)
    spent = Spent(reset=0, physics=physics, rendering=0, policy=10 - physics, batches=1)
    for _ in range(workers):
        extra.add(Outcome.model_construct(seconds=10, policy_calls=100, spent=spent))
    assert extra.count == count


@pytest.mark.sims
def test_a_slow_policy_gets_larger_batches(tmp_path, monkeypatch):
    class Slow(Scripted):
        def act(self, requests):
            self.sizes.append(len(requests))
            time.sleep(0.05)
            return super().act(requests)

    monkeypatch.setattr(local, "usable_cores", lambda: 2)
    monkeypatch.setattr(local, "default_workers", lambda *_: 2)
    policy = Slow(max_batch=5, sizes=[])
    settings = ["benchmark=toy", "episodes=8", f"output={tmp_path}"]
    assert evaluate(load_config(EvalConfig, settings), policy)["complete"]
    assert max(policy.sizes[:10]) <= 2 < max(policy.sizes) <= 5
