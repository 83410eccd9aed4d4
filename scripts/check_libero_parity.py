"""Check our simulator for LIBERO and its forks, bit for bit, against upstream's usual loop.

The usual loop seeds once, hard-resets for every episode and renders every step. Ours plays the
episodes last first, and the usual loop then repeats its actions: the expert's on the Object suite
or with --expert, and otherwise smooth random ones. Instructions, states, pixels, proprioception,
success and cost must all be equal. LIBERO-Plus's noise gets the same random draws on both sides.

Run it in the simulator's interpreter, with the repository on PYTHONPATH.
"""

import argparse
import os
import sys
import time
import zlib
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
from processes import in_new_process

from envs import Episode, Protocol, find_benchmark
from envs.libero import upstream
from envs.libero.forks import arena, clones
from envs.libero.forks.plus_noise import restore_old_numpy
from envs.libero.forks.variants import Variant
from envs.libero.tasks import SUITES

# A bowl in an open drawer, an item to fetch, a stove to light, and a lit stove.
DEFAULT_TASKS = [4, 10, 27, 38]
CHUNK = 5

Record = dict[str, Any]


def run_ours(protocol: Protocol, episodes: list[Episode], steps: int, expert: bool) -> list[Record]:
    simulator: Any = find_benchmark(protocol.benchmark).open_simulator(protocol, "egl")
    cameras, records = [camera.name for camera in protocol.cameras], []
    for episode in episodes[::-1]:
        began = time.perf_counter()
        progress = simulator.start(episode)
        rng = np.random.default_rng(episode.index)
        actions: list[Any] = []
        seen = {}
        while True:
            seen[progress.steps] = {
                "instruction": simulator.instruction(),
                "state": simulator.physical_state(),
                "proprioception": simulator.proprioception(),
                **{camera: simulator.render(camera) for camera in cameras},
                "success": progress.score,
                "cost": simulator._cost if progress.cost is not None else 0,
            }
            if progress.observation is None or progress.steps >= steps:
                break
            if expert:
                progress = simulator.advance_expert(CHUNK)
            else:
                progress = simulator.advance(np.tile(rng.uniform(-1, 1, 7), (CHUNK, 1)).astype("f"))
            actions += progress.actions.tolist()
        blueprint = simulator._scene.blueprint
        usual = Variant(blueprint, episode.index, episode.index, None)
        variant, seconds = getattr(simulator, "_variant", usual), time.perf_counter() - began
        records.append({"actions": actions, "seen": seen, "variant": variant, "seconds": seconds})
    return records[::-1]


def load_upstream(blueprint: upstream.Blueprint) -> tuple[Any, Any]:
    """Its `benchmark` module and its environment's class. The forks are for older packages."""
    import torch  # Before OpenGL: see docs/architecture.md.

    os.environ["MUJOCO_GL"] = "egl"
    torch.load = partial(torch.load, weights_only=False)
    folder = next(path for path in blueprint.bddl.parents if path.name == "bddl_files").parent
    if (folder / "assets").exists():
        clones.load(folder)
        paths = {
            "bddl_files": str(folder / "bddl_files"),
            "init_states": str(folder / "init_files"),
        }
        finders = dict.fromkeys(("get_libero_path", "get_vla_arena_path"), paths.__getitem__)
        vars(sys.modules[blueprint.package]).update(finders)
        import_module(f"{blueprint.package}.envs")
        del sys.modules[f"{blueprint.package}.envs.env_wrapper"]
    else:
        upstream.load_package()
    wrapper = import_module(f"{blueprint.package}.envs.env_wrapper")
    restore_old_numpy(wrapper)
    return import_module(f"{blueprint.package}.benchmark"), wrapper.OffScreenRenderEnv


def look_up(benchmark: Any, variant: Variant) -> tuple[str, Path, Any]:
    """The sentence, the task file and the init states, as upstream's own loader gives them."""
    bddl = variant.blueprint.bddl
    if place := arena.PLACES.get(variant.blueprint.task):
        suite = benchmark.get_benchmark_dict()[bddl.parent.parent.name]()
        task = suite.get_task_by_level_id(place.level, place.number)
        sentence = task.language if isinstance(task.language, str) else " ".join(task.language)
        states = suite.get_task_init_states(place.level, place.number)
    elif bddl.parent.name not in benchmark.get_benchmark_dict():
        import torch  # Some copies of LIBERO-Pro do not register the folders that they carry.

        states = torch.load(variant.blueprint.init_states)
        return benchmark.grab_language_from_filename(bddl.name), bddl, states
    else:
        suite = benchmark.get_benchmark_dict()[bddl.parent.name]()
        number = suite.get_task_names().index(variant.name or variant.blueprint.task)
        task, states = suite.get_task(number), suite.get_task_init_states(number)
        sentence = task.language
    return sentence, bddl.with_name(task.bddl_file), states


def observe(env: Any, seen: Record, protocol: Protocol) -> Record:
    from robosuite.utils.transform_utils import quat2axisangle

    model, data = env.sim.model, env.sim.data
    bodies = [env.env.obj_body_id[name] for name in env.env.fixtures_dict]
    fixtures = np.hstack([model.body_pos[bodies], model.body_quat[bodies]]).ravel()
    obstacles = np.hstack([data.mocap_pos, data.mocap_quat]).ravel()
    hand = [seen["robot0_eef_pos"], quat2axisangle(seen["robot0_eef_quat"])]
    return {
        "state": np.concatenate([env.get_sim_state(), fixtures, obstacles]),
        "proprioception": np.concatenate([*hand, seen["robot0_gripper_qpos"]]).astype(np.float32),
        **{camera.name: seen[f"{camera.name}_image"][::-1, ::-1] for camera in protocol.cameras},
    }


def run_usual_loop(protocol: Protocol, ours: list[Record]) -> tuple[list[str], float]:
    """What differs from `ours`, and the seconds that the episodes took."""
    benchmark, make_env = load_upstream(ours[0]["variant"].blueprint)
    size, differences, seconds = protocol.cameras[0].height, [], 0.0
    env: Any = None
    built, resets = None, 0
    for number, record in enumerate(ours):
        variant, began = record["variant"], time.perf_counter()
        sentence, bddl, states = look_up(benchmark, variant)
        if bddl != built or variant.episode < resets:
            if env:
                env.close()
            env = make_env(bddl_file_name=str(bddl), camera_heights=size, camera_widths=size)
            np.random.seed(protocol.seed)  # All that `env.seed` does.
            built, resets = bddl, 0
        while resets <= variant.episode:
            env.reset()
            resets += 1
        env.set_init_state(states[variant.state])
        settling = [protocol.setup["settling_action"]] * protocol.setup["settling_steps"]
        cost = 0
        for step, action in enumerate([*settling, *record["actions"]], 1 - len(settling)):
            if variant.noise:
                np.random.seed(zlib.crc32(f"{variant.name} {protocol.seed} {step}".encode()))
            seen, _, done, info = env.step(list(action))
            cost += info.get("cost", 0) if step > 0 else 0
            if done and 0 < step < len(record["actions"]):
                differences.append(f"episode {number}, step {step}: an earlier success")
            if step in record["seen"]:
                theirs = observe(env, seen, protocol)
                theirs |= {"instruction": sentence, "success": int(done and step > 0), "cost": cost}
                differences += [
                    f"episode {number}, step {step}: {name}"
                    for name, our in record["seen"][step].items()
                    if not np.array_equal(our, theirs[name])
                ]
        seconds += time.perf_counter() - began
    env.close()
    return differences, seconds


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--benchmark", default="libero")
    parser.add_argument("--condition", default="official")
    parser.add_argument("--tasks", type=int, nargs="+", default=DEFAULT_TASKS)
    parser.add_argument("--episodes", type=int, nargs="+", default=[0, 1, 49])
    parser.add_argument("--steps", type=int, default=30, help="an expert gets ten times as many")
    parser.add_argument("--protocol", choices=["openvla", "paper", "libero"])
    parser.add_argument("--expert", action="store_true", help="play until a success")
    parser.add_argument("--time", action="store_true", help="print an episode's mean seconds")
    arguments = parser.parse_args()
    benchmark = find_benchmark(arguments.benchmark)
    os.environ.update(benchmark.fetch_assets())
    protocol = benchmark.configure({"protocol": arguments.protocol or benchmark.protocol.name})
    failed = False
    for task in (protocol.tasks[number].name for number in arguments.tasks):
        episodes = [
            Episode(benchmark.name, arguments.condition, "test", task, index, protocol.seed)
            for index in sorted(arguments.episodes)
        ]
        expert = arguments.expert or task in SUITES["libero_object"]
        # Each side gets its own OpenGL state and its own global random numbers.
        most = arguments.steps * (10 if expert else 1)
        ours = in_new_process(run_ours, protocol, episodes, most, expert)
        differences, seconds = in_new_process(run_usual_loop, protocol, ours)
        steps = sum(len(record["actions"]) for record in ours)
        ends = [record["seen"][len(record["actions"])] for record in ours]
        successes, cost = (sum(end[key] for end in ends) for key in ("success", "cost"))
        verdict = f"DIFFERS at {'; '.join(differences[:6])}" if differences else "equal"
        costs = f" a cost of {cost:g}," if cost else ""
        print(f"{task}: {steps} steps,{costs} {successes} successes: {verdict}")
        if arguments.time:
            mine = sum(record["seconds"] for record in ours)
            print(f"Ours: {mine / len(ours):.1f} s. The usual loop: {seconds / len(ours):.1f} s.")
        failed |= bool(differences)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
