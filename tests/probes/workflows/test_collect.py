import numpy as np
import pytest

from envs import find_benchmark
from probes import InputError, Reply
from probes.data.samples import Samples, choose_demos
from probes.data.store import Demo, DemoStore
from probes.rollout.plan import make_plan
from probes.workflows.collect import next_attempts
from tests.helpers import QUICK, Scripted, count_lines, outcomes, run_short, running, wait_until
from tests.workers import slow_toy

COLLECT = ["collect", "benchmark=toy", "tasks=[0,5]", "benchmark.image_size=16", "workers=1"]
TASKS = ["touch_red", "lift_blue"]


def contents(folder):
    store = DemoStore.open_complete(folder)
    samples = Samples(store, choose_demos(store, TASKS, None), chunk=4, padding=None)
    every = np.arange(len(samples))
    return [samples.images(every, "top"), samples.proprioception(every), samples.actions(every)]


@pytest.mark.sims
def test_a_killed_and_extended_collection_equals_one_made_at_once(tmp_path, cli):
    cli(*COLLECT, "data.demos=12", "workers=1", f"output={tmp_path / 'once'}")

    folder = tmp_path / "twice"
    assert cli(*COLLECT, "data.demos=1", f"output={folder}", "--json").json["demos"] == 2
    with running(
        *COLLECT, "data.demos=12", "workers=2", slow_toy(tmp_path), f"output={folder}"
    ) as process:
        wait_until(lambda: count_lines(folder / "demos.jsonl") >= 4)
        process.kill()
    for name in ("actions.bin", "camera_top.bin", "demos.jsonl"):
        with (folder / name).open("ab") as stream:
            stream.write(b'{"half')
    with pytest.raises(InputError, match="interrupted"):
        DemoStore.open_complete(folder)

    report = cli(*COLLECT, "data.demos=12", "workers=3", f"output={folder}", "--json").json
    assert (report["demos"], report["attempts"]) == (24, 24)
    for ours, theirs in zip(contents(folder), contents(tmp_path / "once"), strict=True):
        np.testing.assert_array_equal(ours, theirs)


def test_replaying_a_demo_shows_a_policy_the_stored_observations_and_succeeds(tmp_path, cli):
    """So frames are stored as a policy sees them, each before the actions that it goes with."""
    cli(*COLLECT, "tasks=[5]", "data.demos=1", f"output={tmp_path / 'store'}")
    store = DemoStore(tmp_path / "store")
    samples = Samples(store, store.demos, chunk=4, padding=None)
    replay = Scripted(
        lambda request, _: Reply(samples.actions(np.array([request.step // 4]))[0]), cameras=None
    )
    settings = ["tasks=[5]", "episodes=1", "split=train", "benchmark.horizon=40"]
    run_short(tmp_path / "run", replay, *settings, "benchmark.image_size=16")

    seen, every = [request.observation for request in replay.requests], np.arange(len(samples))
    np.testing.assert_array_equal([o.images["top"] for o in seen], samples.images(every, "top"))
    np.testing.assert_array_equal([o.proprioception for o in seen], samples.proprioception(every))
    (outcome,) = outcomes(tmp_path / "run")
    assert (outcome["score"], outcome["start_hash"]) == (1, store.attempts[0].start_hash)


def test_failed_attempts_are_recorded_and_end_at_a_limit(tmp_path, cli):
    ran = cli(
        *COLLECT, "tasks=[5]", "data.demos=1", "benchmark.horizon=2", f"output={tmp_path}", "--json"
    )
    assert (ran.json["demos"], ran.json["attempts"]) == (0, 13)
    assert "0 of 13" in ran.err
    with pytest.raises(InputError, match="lift_blue"):
        choose_demos(DemoStore(tmp_path), ["lift_blue"], None)


def test_gaps_are_filled_before_later_episodes_count():
    plan = make_plan(find_benchmark("toy").protocol, split="train", tasks=[0], episodes=3)
    attempts = [
        Demo(
            task="touch_red", episode=index, task_key="", start_hash=None, steps=steps, frames=steps
        )
        for index, steps in [(7, 5), (0, 5), (1, 0), (3, 5)]
    ]
    assert [episode.index for episode in next_attempts(plan, attempts)] == [2]


def test_demos_of_other_settings_join_neither_a_store_nor_a_training(tmp_path, cli):
    store = tmp_path / "store"
    cli(*COLLECT, "data.demos=1", f"output={store}")
    assert "source.stride was 4, now 2" in cli(*COLLECT, "data.stride=2", f"output={store}").err
    ran = cli("train", *QUICK, f"data.path={store}", f"output={tmp_path / 'training'}")
    assert ran.status == 2
    assert "cameras[0].height was 16, now 32" in ran.err
