"""RoboTwin's adapter, in real workers on a stand-in. None of this runs the real simulator."""

import glob
import itertools
import json
import sys
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from envs import Episode, SetupError, find_benchmark
from envs.robotwin import stage
from envs.robotwin.conditions import CONDITIONS
from envs.robotwin.seeds import Solution, SolvedSeeds
from probes.system.errors import MachineryError
from tests.helpers import outcomes, simulator_of
from tests.stand_ins import robotwin_python

BENCHMARK = find_benchmark("robotwin2_randomized")
PROTOCOL = BENCHMARK.protocol
TASK = "put_object_cabinet"
EPISODE = Episode(PROTOCOL.benchmark, "official", "test", TASK, 0, 0)


@pytest.fixture
def python(tmp_path, monkeypatch):
    return robotwin_python(tmp_path, monkeypatch)


def seed_of(start):
    return int(start.observation.instruction.removeprefix("seed ").partition(",")[0])


def test_the_protocols_are_upstreams_and_differ_in_their_scenes_alone():
    horizons = {task.name: task.horizon for task in PROTOCOL.tasks}
    assert (len(horizons), PROTOCOL.episodes) == (50, 100)
    assert (min(horizons.values()), horizons["put_bottles_dustbin"]) == (400, 1700)
    grippers = [(g.index, g.opened, g.closed) for g in PROTOCOL.action_space.grippers]
    assert grippers == [(6, 1, 0), (13, 1, 0)]
    clean = find_benchmark("robotwin2_clean").protocol
    assert replace(clean, benchmark=PROTOCOL.benchmark, setup=PROTOCOL.setup) == PROTOCOL


def test_episode_k_is_the_kth_solved_seed_in_any_order(tmp_path, python, monkeypatch):
    runs = []
    for order in ([0, 1, 2, 3], [3, 0, 2, 1]):
        monkeypatch.setenv("MANIPAUDIT_ROBOTWIN_SEEDS", str(tmp_path / f"seeds_{order[0]}"))
        with simulator_of(PROTOCOL, python) as call:
            starts = {k: call("start", episode=replace(EPISODE, index=k)) for k in order}
        assert [seed_of(starts[k]) for k in range(4)] == [100000, 100003, 100004, 100006]
        runs.append(
            {k: (s.start_hash, s.state_hash, s.observation.instruction) for k, s in starts.items()}
        )
    assert runs[0] == runs[1]
    assert len({start_hash for start_hash, _, _ in runs[0].values()}) == 4
    (record,) = tmp_path.glob("seeds_0/*/*/100000/episode_1.json")
    assert list(json.loads(record.read_text())["skipped"]) == ["100001", "100002"]
    assert (tmp_path / "planners.log").read_text().count("started") == 2  # Once for each worker.


def test_a_newer_checkout_chooses_the_kind_of_sentences(tmp_path, python):
    (config := tmp_path / "env_cfg/task_config/demo_clean.yml").parent.mkdir(parents=True)
    config.write_text("eval_instruction: seen")
    for name, kind in (("robotwin2_clean", "seen"), ("robotwin2_randomized", None)):
        with simulator_of(find_benchmark(name).protocol, python) as call:
            start = call("start", episode=replace(EPISODE, benchmark=name))
            assert call("describe")["packages"].get("instructions") == kind
        assert start.observation.instruction.startswith("seen" if kind else "seed")


def test_no_two_streams_share_seeds_with_each_other_or_with_the_demos():
    fields = itertools.product(("official", "fresh"), ("train", "validation", "test"), (0, 1, 4998))
    fields = [*fields, (BENCHMARK.independent_condition, "independent", 4998)]
    firsts = [CONDITIONS.draw(replace(EPISODE, condition=c, split=s, seed=n)) for c, s, n in fields]
    assert np.diff([0, *sorted(firsts), 2**32]).min() >= 100_000
    assert CONDITIONS.draw(replace(EPISODE, seed=2)) == 300_000
    with pytest.raises(SetupError, match="from 0 to 4998"):
        CONDITIONS.draw(replace(EPISODE, seed=4999))


def test_of_two_workers_that_disagree_the_first_to_finish_decides(tmp_path):
    fast = SolvedSeeds(tmp_path, lambda task, seed: Solution(seed + 7, {}, {}))

    def slowly(task, seed):
        fast.find(EPISODE)
        return Solution(seed, {}, {})

    assert SolvedSeeds(tmp_path, slowly).find(EPISODE).seed == 100007
    (record,) = (tmp_path / TASK / "100000").iterdir()
    record.write_text("{")
    with pytest.raises(SetupError, match=r"episode_0\.json"):
        fast.find(EPISODE)


@pytest.mark.parametrize(
    ("problem", "error", "message"),
    [
        ("CUDA out of memory", MachineryError, "CUDA out of memory"),
        ("shapes differ", SetupError, "none of 200 seeds.*no motion was found"),
    ],
)
def test_a_broken_planner_skips_no_seed(tmp_path, python, monkeypatch, problem, error, message):
    monkeypatch.setenv("STAND_IN_PLANNER", problem)
    with simulator_of(PROTOCOL, python) as call, pytest.raises(error, match=message):
        call("start", episode=EPISODE)
    assert not list(tmp_path.glob("seeds/**/*.json"))


def test_a_worker_that_never_ran_the_expert_plays_and_scores_an_episode(python, monkeypatch):
    with simulator_of(PROTOCOL, python) as call:
        call("start", episode=EPISODE)
    monkeypatch.setenv("STAND_IN_PLANNER", "CUDA was needed")
    with simulator_of(PROTOCOL, python) as call:
        assert call("check_scene") == []
        start = call("start", episode=EPISODE, cameras=[c.name for c in PROTOCOL.cameras])
        action = call("idle_action")
        np.testing.assert_array_equal(action, start.observation.proprioception)
        assert call("finger_gaps") == pytest.approx([1, 1])
        action[[6, 13]] = 0
        assert call("advance", chunk=np.tile(action, (5, 1))).score == 0  # Past upstream's limit.
        assert call("finger_gaps") == pytest.approx([0.4, 0])
        action[7] = 0.8
        end = call("advance", chunk=np.tile(action, (5, 1)))
    assert (end.score, end.steps, end.observation) == (1, 6, None)
    assert (start.observation.task_key, list(start.poses)) == (TASK, ["box", "box#2"])
    frames = np.array(list(start.observation.images.values()))
    np.testing.assert_array_equal(frames[:, 0, 0], 255 * np.eye(3))
    assert not frames[:, -1].any()


def test_objects_are_drawn_from_files_in_sorted_order(monkeypatch):
    module = SimpleNamespace(glob=glob, task=None)
    monkeypatch.setitem(sys.modules, "envs.task", module)
    monkeypatch.setattr(glob, "glob", lambda pattern: ["model_data1", "model_data0"])
    stage._task_class("task")
    assert module.glob.glob("*") == ["model_data0", "model_data1"]


def test_two_workers_run_distinct_episodes_from_the_command_line(tmp_path, cli, python):
    plan = ["benchmark=robotwin2_clean", f"tasks=[{TASK}]", "episodes=4", "benchmark.horizon=2"]
    options = ["policy=random", "workers=2", f"benchmark.python={python}"]
    assert cli("eval", *plan, *options, f"output={tmp_path / 'run'}").status == 0
    rows = outcomes(tmp_path / "run")
    assert {row["status"] for row in rows} == {"ok"}
    assert len({row["start_hash"] for row in rows}) == 4
    small = cli("eval", *plan, *options, "benchmark.image_size=64", f"output={tmp_path / 'small'}")
    assert small.status == 2
    assert "benchmark.image_size" in small.err


@pytest.mark.parametrize(("folder", "message"), [("", "not set"), ("envs", "_base_task.py")])
def test_without_its_checkout_it_is_not_installed(tmp_path, python, monkeypatch, folder, message):
    monkeypatch.setenv("MANIPAUDIT_ROBOTWIN", folder and str(tmp_path / folder))
    with pytest.raises(SetupError, match=f"{message}.*Set MANIPAUDIT_ROBOTWIN"):
        BENCHMARK.fetch_assets()  # `doctor` calls this to tell whether it is installed.
