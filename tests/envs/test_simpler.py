"""The real SimplerEnv, on ManiSkill3 and, where it is installed, on the original simulator."""

import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest

from envs import Episode, find_benchmark
from envs.simpler.tasks import CAMERA, EGGPLANT, STACK, TASKS
from probes import EvalConfig, Reply, evaluate, load_config
from tests.helpers import ROOT, Scripted, outcomes, own_interpreter, simulator_of, tampered_python

MS3, ORIGINAL = "simpler_widowx_ms3", "simpler_widowx"
HANDS = [[0.28, 0.0, 0.1, 0.0, 0.0, 0.0], [0.2, 0.1, 0.2, 0.1, -0.2, 0.6]]

pytestmark = [pytest.mark.sims, pytest.mark.usefixtures("simpler_assets")]


@pytest.fixture(params=[MS3, ORIGINAL])
def setup(request):
    """A benchmark's name, and the interpreter that runs it."""
    if request.param == MS3:
        return MS3, sys.executable
    return ORIGINAL, own_interpreter("MANIPAUDIT_TEST_SIMPLER_PYTHON", "ManiSkill2_real2sim")


def open_simulator(name, python):
    return simulator_of(find_benchmark(name).configure({"arm_poses": HANDS}), python)


def episode(name, task, index=0, condition="official"):
    return Episode(name, condition, "test", task, index, 0)


def test_stepping_without_rendering_gives_upstreams_states_frames_and_scores(setup):
    name, python = setup
    environment = {**os.environ, **find_benchmark(name).fetch_assets()}
    command = [python, "-m", "tests.simpler_parity", name, "13"]
    printed = subprocess.check_output(command, cwd=ROOT, env=environment, text=True)
    rows = json.loads(printed.splitlines()[-1])
    assert {(row["pixels"], row["state"], row["score"]) for row in rows} == {(0, 0, 0)}
    assert sum(row["solved"] for row in rows) >= 3


def test_starts_and_frames_ignore_order_and_workers_from_a_scenes_first_episode_on(setup):
    name, python = setup
    episodes = [episode(name, task, index) for task in TASKS for index in (0, 7)]
    episodes += [episode(name, STACK, 4, c) for c in ("stacked_support", "reverse_language")]

    def starts(order):
        records = {}
        with open_simulator(name, python) as call:
            for played in order:
                start = call("start", episode=played, cameras=[CAMERA])
                call("advance_expert", steps=12)  # Leaves an object in the hand.
                frame = start.observation.images[CAMERA].tobytes()
                records[played] = (
                    start.start_hash,
                    start.state_hash,
                    frame,
                    call("physical_state").tolist(),
                )
        return records

    forwards = starts(episodes)
    assert starts(episodes[::-1]) == forwards
    assert len({start[0] for start in forwards.values()}) == len(episodes)


def test_the_conditions_and_the_controls_mean_what_they_say(setup):
    name, python = setup
    with open_simulator(name, python) as call:
        assert call("check_scene") == []

        def solve(condition, index):
            start = call("start", episode=episode(name, STACK, index, condition), cameras=[CAMERA])
            assert call("advance_expert", steps=60).score == 1, condition
            heights = {key.split("_")[1]: pose[2] for key, pose in start.poses.items()}
            return start.observation, heights, call("object_poses")

        seen, _, ends = solve("reverse_language", 0)
        assert (seen.instruction, seen.task_key) == (
            "stack the yellow block on the green block",
            STACK,
        )
        assert ends["baked_yellow_cube_3cm"][2] > ends["baked_green_cube_3cm"][2] + 0.025

        towers, heights, _ = solve("stacked_support", 24)
        assert heights == pytest.approx({"green": 0.1045, "yellow": 0.0745}, abs=0.001)
        bare = solve("official", 0)[0]
        # The supports are not painted over by the photograph. A cube covers about 1,200 pixels.
        assert (towers.images[CAMERA] != bare.images[CAMERA]).any(axis=2).sum() > 7000

        hand = solve("random_pose_arm", 1)[0].proprioception
        assert any(np.allclose(hand, [*pose, 1, *pose], atol=2e-3) for pose in HANDS)

        call("start", episode=episode(name, STACK))
        move = np.array([[0.02, 0, 0, 0, 0, 0.1, -1]] + [[0] * 6 + [-1]] * 9, np.float32)
        closed = call("advance", chunk=move).observation.proprioception
        change = closed - bare.proprioception
        assert change[[0, 1, 5, 6, 7]] == pytest.approx([0.02, 0, 0.1, -1, 0.02], abs=3e-3)
        opened = call("advance", chunk=np.array([[0] * 6 + [1]] * 5, np.float32))
        assert opened.observation.proprioception[6] > 0.95


def test_the_eggplant_lies_on_the_original_grid():
    with open_simulator(MS3, None) as call:
        for index in (0, 1, 2, 12, 23):
            x, y, _, w, *axis = call("start", episode=episode(MS3, EGGPLANT, index)).poses[
                "eggplant"
            ]
            (grid_x, grid_y, yaw), _ = TASKS[EGGPLANT].grid[index]
            assert (0.127 - x, 0.06 - y) == pytest.approx((grid_x, grid_y), abs=0.005)
            long_axis = 1 - 2 * (axis[1] ** 2 + axis[2] ** 2), 2 * (axis[0] * axis[1] + w * axis[2])
            assert np.arctan2(-long_axis[1], -long_axis[0]) == pytest.approx(yaw, abs=0.06)
    assert "8 positions x 3 yaws" in find_benchmark(MS3).protocol.setup["eggplant_grid"]


def test_the_last_step_is_scored_and_any_step_is_recorded(tmp_path, cli):
    with open_simulator(MS3, None) as call:
        call("start", episode=episode(MS3, STACK))
        actions = call("advance_expert", steps=60).actions
    actions[40:] = [0, 0, 0, 0, 0, 0, 1]
    actions[40:42, 2], actions[47:, 6], actions[50:53, 2] = -0.024, -1, 0.03  # Takes it off again.
    spoiler = Scripted(lambda *_: Reply(actions))
    settings = [f"benchmark={MS3}", "tasks=[0]", "episodes=1", "workers=1", f"output={tmp_path}"]
    summary = evaluate(load_config(EvalConfig, settings), spoiler)
    assert (summary["score"], summary["any_step_score"]) == (0, 1)
    assert [(o["steps"], o["peak_score"]) for o in outcomes(tmp_path)] == [(60, 1)]
    assert "any step" in cli("summary", tmp_path).out

    quitter = Scripted(lambda request, _: Reply(actions[:35], give_up=request.step > 0))
    summary = evaluate(load_config(EvalConfig, [*settings, f"output={tmp_path / 'q'}"]), quitter)
    assert (summary["score"], summary["any_step_score"]) == (0, 1)


def refusal(cli, tmp_path, *overrides):
    return cli(
        "eval", "policy=expert", "workers=1", *overrides, f"output={tmp_path / 'run'}"
    ).refusal


def test_no_vulkan_device_gives_one_message(setup, cli, tmp_path, monkeypatch):
    monkeypatch.setenv("VK_ICD_FILENAMES", str(tmp_path / "absent.json"))
    message = refusal(cli, tmp_path, f"benchmark={setup[0]}", f"benchmark.python={setup[1]}")
    assert "VK_ICD_FILENAMES" in message
    assert "mesa-lavapipe" in message


def test_a_missing_asset_gives_one_message(cli, tmp_path, monkeypatch, simpler_assets):
    ignore = shutil.ignore_patterns("bridge_sink.png")
    monkeypatch.setenv(
        "MS_ASSET_DIR", str(shutil.copytree(simpler_assets, tmp_path / "a", ignore=ignore))
    )
    message = refusal(cli, tmp_path, f"benchmark={MS3}")
    assert "bridge_sink.png" in message
    assert "download_asset bridge_v2_real2sim" in message


def test_a_wrong_interpreter_gives_one_message(cli, tmp_path):
    for python in ([], [f"benchmark.python={sys.executable}"]):
        message = refusal(cli, tmp_path, f"benchmark={ORIGINAL}", *python)
        assert sys.executable in message
        assert "benchmark.python=PATH" in message
    (tmp_path / "mani_skill2_real2sim.py").touch()
    python = tampered_python(tmp_path, f"sys.path.append({str(tmp_path)!r})")
    assert "numpy 2" in refusal(
        cli, tmp_path, f"benchmark={ORIGINAL}", f"benchmark.python={python}"
    )
