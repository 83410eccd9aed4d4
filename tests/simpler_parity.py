"""Plays SimplerEnv episodes our way and as its evaluator does, and prints what differs.

Usage, in the interpreter that has the simulator: python -m tests.simpler_parity BENCHMARK INDEX...
"""

import json
import sys

import gymnasium
import numpy as np

from envs import Episode, find_benchmark
from envs.simpler.tasks import CAMERA, EGGPLANT, TASKS


def upstreams(benchmark, task, index):
    """A new environment. Yields its frame, state and success, and is sent each action."""
    if benchmark == "simpler_widowx":
        env = gymnasium.make(f"{task.scene}-v0", obs_mode="rgbd", prepackaged_config=True)
        seen, _ = env.reset(options={"obj_init_options": {"episode_id": index}})
    else:
        settings = {"sim_backend": "physx_cpu", "render_backend": "cpu"}
        env = gymnasium.make(f"{task.scene}-v1", obs_mode="rgb+segmentation", **settings)
        seen, _ = env.reset(seed=0, options={"episode_id": index, "reconfigure": True})
    assert np.ravel(env.unwrapped.get_language_instruction())[0] == task.instruction
    done = False
    while True:
        frame = seen.get("image", seen.get("sensor_data"))[CAMERA]["rgb"]
        state = np.ravel(env.unwrapped.get_state())
        seen, _, done, _, _ = env.step((yield np.squeeze(np.asarray(frame)), state, bool(done)))


def compare(simulator, name, index):
    benchmark = simulator.protocol.benchmark
    theirs = upstreams(benchmark, TASKS[name], index)
    frame, state, _ = next(theirs)
    ours = simulator.start(Episode(benchmark, "official", "test", name, index, 0), [CAMERA])
    solved = False
    worst = {"pixels": 0, "state": 0.0, "score": 0}
    while ours.steps < 30:
        for key, expected, actual in (
            ("pixels", frame.astype(int), ours.observation.images[CAMERA]),
            ("state", state, simulator.physical_state()[: len(state)]),
            ("score", int(solved), ours.peak_score),
        ):
            worst[key] = max(worst[key], np.abs(expected - actual).max().item())
        ours = simulator.advance_expert(5)
        for action in ours.actions:
            frame, state, done = theirs.send(action)
            solved |= done
    return {"task": name, "episode": index, "solved": bool(ours.peak_score), **worst}


if __name__ == "__main__":
    chosen = find_benchmark(sys.argv[1])
    opened = chosen.open_simulator(chosen.protocol, "vulkan")
    # On ManiSkill3 our eggplant is on another grid than upstream's, on purpose.
    names = [name for name in TASKS if name != EGGPLANT or chosen.name == "simpler_widowx"]
    print(json.dumps([compare(opened, name, int(i)) for name in names for i in sys.argv[2:]]))
