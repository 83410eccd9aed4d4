"""Check our LIBERO simulator, bit for bit, against the usual loop.

The usual loop seeds once, hard-resets for every episode and renders every step. Ours plays the
episodes last first, and the usual loop then repeats its actions: the expert's on the Object suite,
and smooth random ones elsewhere. States, pixels, proprioception and success must all be equal.
"""

import argparse
import os
import sys
from typing import Any

import numpy as np
from timing import in_new_process

from envs import Episode, Protocol, find_benchmark
from envs.libero import upstream
from envs.libero.tasks import SUITES

# A bowl in an open drawer, an item to fetch, a stove to light, and a lit stove.
DEFAULT_TASKS = [4, 10, 27, 38]
CHUNK = 5

Record = dict[str, Any]


def run_ours(protocol: Protocol, task: int, episodes: list[int], steps: int) -> dict[int, Record]:
    simulator: Any = find_benchmark("libero").open_simulator(protocol, "egl")
    chosen, records = protocol.tasks[task], {}
    for index in sorted(episodes, reverse=True):
        by_expert = chosen.name in SUITES["libero_object"]
        episode = Episode("libero", "official", "test", chosen.name, index, protocol.seed)
        progress = simulator.start(episode)
        rng = np.random.default_rng(index)
        actions: list[Any] = []
        seen = {}
        while True:
            frames = [simulator.render(camera.name) for camera in protocol.cameras]
            state = simulator.physical_state()
            seen[progress.steps] = (state, simulator.proprioception(), *frames, progress.score)
            if progress.observation is None or progress.steps >= steps * (10 if by_expert else 1):
                break
            if by_expert:
                progress = simulator.advance_expert(CHUNK)
            else:
                progress = simulator.advance(np.tile(rng.uniform(-1, 1, 7), (CHUNK, 1)).astype("f"))
            actions += progress.actions.tolist()
        records[index] = {"actions": actions, "seen": seen}
    return records


def run_usual_loop(protocol: Protocol, task: int, ours: dict[int, Record]) -> list[str]:
    """Return what differs from `ours`."""
    import torch  # Before OpenGL: see docs/architecture.md.

    os.environ["MUJOCO_GL"] = "egl"
    upstream.load_package()
    from libero.libero.envs import OffScreenRenderEnv
    from robosuite.utils.transform_utils import quat2axisangle

    bddl = upstream.bddl_file(protocol.tasks[task].name)
    states_file = str(bddl.with_suffix(".pruned_init")).replace("bddl_files", "init_files")
    init_states = torch.load(states_file, weights_only=False)
    size = protocol.cameras[0].height
    env = OffScreenRenderEnv(bddl_file_name=str(bddl), camera_heights=size, camera_widths=size)
    env.seed(protocol.seed)

    def observe(seen: dict[str, Any], done: bool) -> tuple[Any, ...]:
        model = env.sim.model
        bodies = [env.env.obj_body_id[name] for name in env.env.fixtures_dict]
        fixtures = np.hstack([model.body_pos[bodies], model.body_quat[bodies]]).ravel()
        hand = [seen["robot0_eef_pos"], quat2axisangle(seen["robot0_eef_quat"])]
        return (
            np.concatenate([env.get_sim_state(), fixtures]),
            np.concatenate([*hand, seen["robot0_gripper_qpos"]]).astype(np.float32),
            *(seen[f"{camera.name}_image"][::-1, ::-1] for camera in protocol.cameras),
            int(done),
        )

    names = ["state", "proprioception", *(camera.name for camera in protocol.cameras), "success"]
    differences = []
    for index in range(max(ours) + 1):
        env.reset()
        if index not in ours:
            continue
        env.set_init_state(init_states[index])
        settling = [protocol.setup["settling_action"]] * protocol.setup["settling_steps"]
        for step, action in enumerate([*settling, *ours[index]["actions"]], 1 - len(settling)):
            seen, _, done, _ = env.step(list(action))
            if done and 0 < step < len(ours[index]["actions"]):
                differences.append(f"episode {index}, step {step}: an earlier success")
            if step in ours[index]["seen"]:
                triples = zip(names, ours[index]["seen"][step], observe(seen, done), strict=True)
                differences += [
                    f"episode {index}, step {step}: {name}"
                    for name, our, their in triples
                    if not np.array_equal(our, their)
                ]
    env.close()
    return differences


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", type=int, nargs="+", default=DEFAULT_TASKS, help="0 to 39")
    parser.add_argument("--episodes", type=int, nargs="+", default=[0, 1, 49])
    parser.add_argument("--steps", type=int, default=30, help="an expert gets ten times as many")
    parser.add_argument("--protocol", default="openvla", choices=["openvla", "paper", "libero"])
    arguments = parser.parse_args()
    benchmark = find_benchmark("libero")
    os.environ.update(benchmark.fetch_assets())
    protocol = benchmark.configure({"protocol": arguments.protocol})
    failed = False
    for task in arguments.tasks:
        # Each side gets its own OpenGL state and its own global random numbers.
        ours = in_new_process(run_ours, protocol, task, arguments.episodes, arguments.steps)
        differences = in_new_process(run_usual_loop, protocol, task, ours)
        steps = sum(len(record["actions"]) for record in ours.values())
        successes = sum(record["seen"][len(record["actions"])][-1] for record in ours.values())
        verdict = f"DIFFERS at {'; '.join(differences[:6])}" if differences else "equal"
        print(f"{protocol.tasks[task].name}: {steps} steps, {successes} successes: {verdict}")
        failed |= bool(differences)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
