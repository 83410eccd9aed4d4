"""The real LIBERO, always in another process: importing it loads OpenGL."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest

from envs import Episode, find_benchmark
from envs.libero.tasks import SUITES
from probes.rollout.engine import Engine
from probes.rollout.pool import PoolOptions
from tests.helpers import ROOT, outcomes, simulator_of, tampered_python

LIBERO = find_benchmark("libero")
DRAWER, SOUP = SUITES["libero_spatial"][4], SUITES["libero_object"][0]

pytestmark = [pytest.mark.sims, pytest.mark.usefixtures("libero_assets")]

UPSTREAMS_TASKS = """
import json, sys, torch
from envs.libero import upstream
upstream.load_package()
from libero.libero import benchmark
suites = {name: benchmark.get_benchmark(name)().tasks for name in sys.argv[1:]}
load = torch.load
for task in (task for tasks in suites.values() for task in tasks):
    path = upstream.blueprint_of(task.name).init_states
    assert (upstream.read_states(path) == torch.load(path, weights_only=False)).all()
assert torch.load is load
print(json.dumps([[task.name, task.language] for tasks in suites.values() for task in tasks]))
"""

USES_COMPILED_TORQUES = """
from envs import Episode, find_benchmark
benchmark = find_benchmark("libero_goal")
simulator = benchmark.open_simulator(benchmark.protocol, "egl")
simulator.start(Episode("libero_goal", "official", "test", benchmark.protocol.tasks[0].name, 0, 0))
print(simulator._scene._control._trials_left == 0)
"""


def episode(task, index, condition="official", split="test"):
    return Episode("libero", condition, split, task, index, 0)


def test_tasks_and_init_states_are_upstreams_with_no_prompt_and_no_patch_of_torch(tmp_path):
    environment = {**os.environ, "HOME": str(tmp_path), "PYTHONPATH": str(ROOT)}
    command = [sys.executable, "-c", UPSTREAMS_TASKS, *SUITES, "libero_90"]
    printed = subprocess.check_output(command, stdin=subprocess.DEVNULL, env=environment, text=True)
    tasks = (*LIBERO.protocol.tasks, *find_benchmark("libero_90").protocol.tasks)
    ours = [[task.name, task.instruction] for task in tasks]
    assert json.loads(printed.splitlines()[-1]) == ours
    assert not (tmp_path / ".libero").exists()


@pytest.mark.slow
def test_all_40_tasks_start_and_step(tmp_path, cli):
    plan = ["benchmark=libero", "episodes=1", "benchmark.horizon=3", "benchmark.image_size=32"]
    ran = cli(
        "eval", "policy=random", *plan, "benchmark.settings.shadows=false", f"output={tmp_path}"
    )
    assert ran.status == 0
    assert [(o["status"], o["steps"], o["score"]) for o in outcomes(tmp_path)] == [
        ("ok", 3, 0)
    ] * 40


@pytest.mark.parametrize(
    ("task", "protocol", "steps"), [(4, "openvla", "5"), (10, "libero", "1"), (38, "libero", "5")]
)
def test_states_and_pixels_equal_those_of_the_usual_loop(task, protocol, steps):
    short = ["--tasks", str(task), "--episodes", "0", "2", "--steps", steps, "--protocol", protocol]
    command = [sys.executable, ROOT / "scripts" / "check_libero_parity.py", *short]
    assert subprocess.check_output(command, text=True).endswith("0 steps, 0 successes: equal\n")


def test_the_compiled_torques_equal_upstreams_and_are_used():
    """Otherwise the test above would pass on the fall-back alone."""
    command = [sys.executable, "-c", USES_COMPILED_TORQUES]
    assert subprocess.check_output(command, cwd=ROOT, text=True).split()[-1] == "True"


def test_an_episode_starts_the_same_alone_or_after_others_and_no_two_start_alike():
    streams = [("official", "test"), ("fresh", "test"), ("official", "train")]
    episodes = [episode(DRAWER, index, *stream) for stream in streams for index in (3, 0, 49)]
    gripping = np.full((6, 7), 0.7, np.float32)

    def starts(call, order):
        hashes = {}
        for played in order:
            progress = call("start", episode=played)
            hashes[played] = (progress.start_hash, progress.state_hash)
            call("advance", chunk=gripping)
        return hashes

    with simulator_of(LIBERO.protocol) as call:
        forwards = starts(call, episodes)
    with simulator_of(LIBERO.protocol) as call:
        call("start", episode=episode(SOUP, 1))
        assert starts(call, reversed(episodes)) == forwards
    assert len({start_hash for start_hash, _ in forwards.values()}) == len(episodes)
    # Runs of other machines and releases are paired by these.
    assert [forwards[first][0] for first in episodes[1::3]] == [
        "23cf87308176990c",
        "9eee81f572deec12",
        "0db41f75e55319c7",
    ]


def test_the_state_before_settling_is_the_requested_one_and_the_seed_moves_the_fixtures(tmp_path):
    unsettled = """
        sys.path.insert(0, os.path.dirname(sys.argv[1]))
        import boot
        del sys.path[0]
        for protocol in (package := boot.load()).find_benchmark("libero").other_protocols:
            protocol.setup["settling_steps"] = 0
        __import__(package.__name__ + ".worker").worker.serve(int(sys.argv[2]))
    """
    python, states = tampered_python(tmp_path, unsettled), []
    for seed in (0, 1):
        protocol = LIBERO.configure({"protocol": "paper", "seed": seed})
        with Engine(protocol, PoolOptions(1, 300, python)) as engine:
            drawn = engine.call("reset", episode=episode(DRAWER, 7))
            states.append(engine.call("physical_state"))
        np.testing.assert_array_equal(states[-1], drawn)
    fixtures = 2 * 7  # A cabinet and a stove, each with a position and a quaternion.
    np.testing.assert_array_equal(states[0][:-fixtures], states[1][:-fixtures])
    assert 0 < np.abs(states[0] - states[1]).max() < 0.03


def test_opening_widens_the_fingers_and_fresh_starts_vary_the_arm_as_official_ones_do():
    close = np.zeros((20, 7), np.float32)
    close[:, LIBERO.protocol.action_space.labels.index("close_gripper")] = 1
    with simulator_of(LIBERO.protocol) as call:
        call("start", episode=episode(SOUP, 0))
        gaps = [
            np.ptp(call("advance", chunk=c).observation.proprioception[6:]) for c in (close, -close)
        ]
        joints = {
            condition: [call("reset", episode=episode(SOUP, i, condition))[1:8] for i in range(12)]
            for condition in ("official", "fresh")
        }
    assert gaps[0] < 0.01
    assert gaps[1] > 0.07
    for angles in joints.values():
        assert np.std(angles, axis=0, ddof=1).mean() == pytest.approx(0.02, abs=0.005)


@pytest.mark.slow
def test_the_expert_solves_object_tasks_from_the_same_starts_at_1_and_3_workers(tmp_path, cli):
    command = ["eval", "policy=expert", "benchmark=libero_object", "tasks=[7]", "episodes=4"]
    for workers in (1, 3):
        cli(*command, f"workers={workers}", f"output={tmp_path / str(workers)}")
    serial = outcomes(tmp_path / "1")
    assert serial == outcomes(tmp_path / "3")
    assert [outcome["score"] for outcome in serial] == [1] * 4
    assert len({outcome["state_hash"] for outcome in serial}) == 4


@pytest.mark.slow
@pytest.mark.parametrize("suite", ["spatial", "object", "goal", "10"])
def test_the_expert_solves_every_task(tmp_path, cli, suite):
    plan = [f"benchmark=libero_{suite}", "condition=fresh", "split=validation", "episodes=2"]
    summary = cli("eval", "policy=expert", *plan, f"output={tmp_path}", "--json").json
    assert min(task["score"] for task in summary["tasks"]) > 0
    assert (len(summary["tasks"]), summary["score"] >= 0.9) == (10, True)


def test_a_missing_asset_is_named(tmp_path, cli, libero_assets, monkeypatch):
    for folder in libero_assets.iterdir():
        if folder.name == "stable_hope_objects":
            (tmp_path / folder.name).mkdir()
        else:
            (tmp_path / folder.name).symlink_to(folder)
    monkeypatch.setenv("MANIPAUDIT_LIBERO_ASSETS", str(tmp_path))
    plan = ["benchmark=libero_object", "tasks=[0]", "workers=1", f"output={tmp_path / 'run'}"]
    ran = cli("eval", "policy=expert", *plan)
    assert ran.status == 2
    assert "alphabet_soup.xml" in ran.err
    assert "MANIPAUDIT_LIBERO_ASSETS" in ran.err
    assert "Traceback" not in ran.err


CULLING = """
import os, sys, numpy as np
from envs import Episode, find_benchmark
benchmark = find_benchmark("libero")
protocol = benchmark.configure({"image_size": 96, "cameras": list(benchmark.cameras)})
simulator, rng, culled = benchmark.open_simulator(protocol, "egl"), np.random.default_rng(0), 0
simulator.spare_bytes = 2**31
for task in (0, 27, 0):
    episode = Episode("libero", "fresh", "test", protocol.tasks[task].name, 0, 0)
    simulator.start(episode, ["agentview"])
    painter = simulator._scene._painter
    for camera in ["robot0_eye_in_hand"] * 3 + list(benchmark.cameras):
        simulator.advance(np.tile(rng.uniform(-1, 1, 7), (5, 1)))
        frame, culler, painter.culler = simulator.render(camera), painter.culler, None
        drawn = painter._scene.ngeom
        assert np.array_equal(frame, simulator.render(camera)), (task, camera)
        painter.culler, culled = culler, culled + painter._scene.ngeom - drawn
print(culled > 100, len(simulator._tasks._by_task), "torch" in sys.modules, flush=True)
os._exit(0)
"""


def test_culling_changes_no_pixel_of_two_kept_scenes_and_a_worker_needs_no_torch():
    printed = subprocess.check_output([sys.executable, "-c", CULLING], cwd=ROOT, text=True)
    assert printed.endswith("True 2 False\n")


OTHER_GOALS = """
import json
from envs.libero import upstream
from envs.libero.tasks import SUITE_OF_TASK
upstream.load_package()
from libero.libero.envs.bddl_utils import robosuite_parse_problem
files = {task: str(upstream.blueprint_of(task).bddl) for task in SUITE_OF_TASK}
print(json.dumps({task: robosuite_parse_problem(path) for task, path in files.items()}))
"""


def test_each_other_goal_is_about_things_that_the_scene_has():
    printed = subprocess.check_output([sys.executable, "-c", OTHER_GOALS], cwd=ROOT, text=True)
    problems = json.loads(printed.splitlines()[-1])

    def place_of(bowl, problem):
        return next(fact[2] for fact in problem["initial_state"] if fact[1] == bowl)

    of_90 = find_benchmark("libero_90").other_goals
    assert (len(LIBERO.other_goals), sum(map(bool, of_90.values()))) == (33, 90)
    for task, others in (LIBERO.other_goals | of_90).items():
        scene = problems[task]
        things = (*scene["objects"].values(), *scene["fixtures"].values(), scene["regions"])
        for other in (problems[name] for name in others):
            named = {word for fact in other["goal_state"] for word in fact[1:]}
            assert named <= {name for names in things for name in names}
            if task in SUITES["libero_spatial"]:
                assert place_of("akita_black_bowl_2", scene) == place_of(
                    "akita_black_bowl_1", other
                )
            else:
                shares = any if task in of_90 else all
                assert not shares(fact in scene["goal_state"] for fact in other["goal_state"])


def test_a_swap_ends_at_the_other_goal_and_under_way_goes_on_from_the_official_start():
    stove, knob = (SUITES["libero_goal"][index] for index in (1, 7))
    with simulator_of(LIBERO.protocol) as call:
        first = call("start", episode=episode(knob, 0), other_goal=stove)
        solved = call("advance_expert", steps=300)
        assert (solved.score, solved.followed) == (1, False)

        call("start", episode=episode(knob, 0))
        steps = episode(knob, 0, "under_way").stream("start").randint(5, 21)
        led = call("advance_expert", steps=steps)
        later = call("start", episode=episode(knob, 0, "under_way"))
        assert (later.state_hash, later.steps) == (led.last_hash, 0)
        assert later.start_hash != first.start_hash

        call("start", episode=episode(stove, 0), other_goal=knob)
        followed = call("advance", chunk=np.tile(solved.actions, (2, 1)))
        assert (followed.score, followed.followed, followed.observation) == (0, True, None)


def test_inspect_finds_the_groceries_that_begin_inside_the_floor(tmp_path, cli):
    given = ["benchmark=libero", "tasks=[10,20]", "episodes=2", "workers=1", f"output={tmp_path}"]
    groceries, kitchen = cli("inspect", *given, "--json").json["tasks"]
    assert (groceries["penetrating"], kitchen["faulty"]) == (2, 0)
    assert 35 <= groceries["deepest_mm"] <= 39
    assert 0 < kitchen["spread_mm"] < 55
