"""Time LIBERO and MetaWorld beside their floors, vla-eval 0.8.0 and lerobot. Use an idle machine.

Each side gets one core, OSMesa, one task and a policy of constant actions. An episode is timed with
its reset, and without start-up. The floor is the time to render the frames that the policy reads,
plus the bare `mj_step` calls. The part `gpu_rendering` uses EGL, and runs only when it is named.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from processes import in_new_process
from timing import Constant, judge, run, show

from envs import find_benchmark
from envs.gpus import has_gpu_for_graphics
from envs.libero import upstream
from probes import EvalConfig, Reply, load_config
from probes.records.actions import ActionWriter
from probes.records.trace import hash_array

LIBERO = ["benchmark=libero_spatial", "tasks=[0]"]
GOAL = ["benchmark=libero_goal", "tasks=[0]"]
METAWORLD = ["benchmark=metaworld_mt10", "tasks=[1]"]
# lerobot's camera settings. They render so slowly that the episodes are cut short.
AS_LEROBOT = [
    *METAWORLD,
    *("benchmark.cameras=[corner2]", "benchmark.image_size=480", "benchmark.horizon=80"),
    *(f"benchmark.settings.{name}=true" for name in ("shadows", "reflections", "multisampling")),
]
LIBERO_ACTION, METAWORLD_ACTION = [0.05, 0, 0, 0, 0, 0, -1], [0.05, 0, 0, -1]
ACTIONS = {LIBERO[0]: LIBERO_ACTION, GOAL[0]: LIBERO_ACTION, METAWORLD[0]: METAWORLD_ACTION}


def time_ours(settings: list[str], chunk: int, episodes: int, gpu: bool = False) -> list[float]:
    class Stopping(Constant):
        def act(self, requests: Any) -> list[Reply]:
            replies = super().act(requests)
            return [Reply(give_up=True)] if len(self.beginnings) > episodes else replies

    policy = Stopping(np.tile(ACTIONS[settings[0]], (chunk, 1)))
    plan = [f"episodes={episodes + 1}", "workers=1"]
    summary = run(policy, *settings, *plan, f"benchmark.renderer={'egl' if gpu else 'osmesa'}")
    assert (summary["score"], summary["errors"]) == (0, 0), "an episode ended early"
    return [later - earlier for earlier, later in pairwise(policy.beginnings)]


def time_floor(settings: list[str], chunk: int, episodes: int) -> list[float]:
    """Along real episodes, time each control step's `mj_step`s on a copy of the state."""
    plan = load_config(EvalConfig, [*settings, f"episodes={episodes + 1}", "output=none"]).plan()
    protocol = plan.protocol
    simulator: Any = find_benchmark(protocol.benchmark).open_simulator(protocol, "osmesa")
    import mujoco  # After the renderer has been chosen.

    floors = []
    for episode in plan.episodes:
        simulator.start(episode)
        owner = simulator._scene if settings == LIBERO else simulator._scene.env
        model, data, twin = owner.model, owner.data, mujoco.MjData(owner.model)
        substeps, seconds = round(1 / protocol.control_hz / model.opt.timestep), 0.0
        for step in range(plan.tasks[0].horizon):
            for name in ("qpos", "qvel", "qacc_warmstart", "ctrl", "mocap_pos", "mocap_quat"):
                getattr(twin, name)[:] = getattr(data, name)
            began = time.perf_counter()
            for camera in protocol.cameras if step % chunk == 0 else ():
                simulator.render(camera.name)
            mujoco.mj_step(model, twin, substeps)
            seconds += time.perf_counter() - began
            simulator.step(np.array(ACTIONS[settings[0]], np.float32))
        floors.append(seconds)
    return floors[1:]


def time_our_steps() -> tuple[float, float]:
    """The seconds of a control step with no rendering, and of the MuJoCo calls within it."""
    plan = load_config(EvalConfig, [*LIBERO, "episodes=2", "output=none"]).plan()
    simulator: Any = find_benchmark("libero_spatial").open_simulator(plan.protocol, "osmesa")
    import mujoco  # After the renderer has been chosen.

    action, ours, bare = np.array(LIBERO_ACTION, np.float32), 0.0, 0.0
    simulator.start(plan.episodes[0])  # This compiles the controller.
    simulator.start(plan.episodes[1])
    model, data = simulator._scene.model, simulator._scene.data
    twin, horizon = mujoco.MjData(model), plan.tasks[0].horizon
    jacobian, inertia = np.empty((2, 3, model.nv)), np.empty((model.nv, model.nv))
    for _ in range(horizon):
        for name in ("qpos", "qvel", "qacc_warmstart", "ctrl"):
            getattr(twin, name)[:] = getattr(data, name)
        began = time.perf_counter()
        for _ in range(round(1 / plan.protocol.control_hz / model.opt.timestep)):
            mujoco.mj_step1(model, twin)  # The calls of envs/libero/control.py.
            mujoco.mj_forwardSkip(model, twin, int(mujoco.mjtStage.mjSTAGE_VEL), 1)
            mujoco.mj_fwdConstraint(model, twin)
            mujoco.mj_jacSite(model, twin, jacobian[0], jacobian[1], 0)
            mujoco.mj_fullM(model, inertia, twin.qM)
            mujoco.mj_step2(model, twin)
        between = time.perf_counter()
        simulator.step(action)
        ours, bare = ours + time.perf_counter() - between, bare + between - began
    return ours / horizon, bare / horizon


def time_upstreams_step() -> float:
    os.environ["MUJOCO_GL"] = "osmesa"
    upstream.load_package()
    from libero.libero.envs.env_wrapper import ControlEnv

    task = find_benchmark("libero_spatial").protocol.tasks[0]
    unseen = {"use_camera_obs": False, "has_offscreen_renderer": False}
    env = ControlEnv(str(upstream.blueprint_of(task.name).bddl), **unseen)
    env.reset()
    env.set_init_state(upstream.read_states(upstream.blueprint_of(task.name).init_states)[1])
    for _ in range(10):
        env.step([0] * 6 + [-1])
    began = time.perf_counter()
    for _ in range(task.horizon):
        env.step(LIBERO_ACTION)
    return (time.perf_counter() - began) / task.horizon


def time_keeping(episodes: int) -> list[tuple[float, float]]:
    """The seconds of each episode with no rendering, and of all that is kept of it for a replay."""
    settings = [*LIBERO, f"episodes={episodes + 1}", "output=none"]
    plan = load_config(EvalConfig, settings).plan()
    simulator: Any = find_benchmark("libero_spatial").open_simulator(plan.protocol, "osmesa")
    actions = np.tile(np.array(LIBERO_ACTION, np.float32), (plan.tasks[0].horizon, 1))
    rounds = []
    with tempfile.TemporaryDirectory() as folder:
        writer = ActionWriter(Path(folder), [plan.tasks[0].name])
        for episode in plan.episodes:
            began = time.perf_counter()
            simulator.start(episode)
            simulator.advance(actions)
            between = time.perf_counter()
            for _ in actions:  # Chunks of 1 have the state hashed at every step.
                simulator._hash_state()
            hash_array(actions)
            writer.add(episode.task, episode.index, actions)
            rounds.append((between - began, time.perf_counter() - between))
    return rounds[1:]


def time_vla_eval(suite: str, episodes: int, gpu: bool = False) -> list[float]:
    os.environ["MUJOCO_GL"] = "egl" if gpu else "osmesa"
    import vla_eval
    from vla_eval.model_servers.predict import PredictModelServer

    beginnings, chunk = [], np.tile(np.array(LIBERO_ACTION, np.float32), (15, 1))

    class Server(PredictModelServer):  # type: ignore[misc]
        def predict(self, observation: Any, context: Any) -> dict[str, Any]:
            assert [frame.shape for frame in observation["images"].values()] == [(256, 256, 3)] * 2
            if context.step == 0:
                beginnings.append(time.perf_counter())
            if len(beginnings) > episodes:
                raise RuntimeError("The timing is done. This ends the last episode on purpose.")
            return {"actions": chunk}

    sending = {"send_wrist_image": True, "send_state": True}
    benchmark = {
        "benchmark": "vla_eval.benchmarks.libero.benchmark:LIBEROBenchmark",
        "episodes_per_task": episodes + 1,
        "max_tasks": 1,
        "params": {"suite": suite, "seed": 0, **sending},
    }
    with tempfile.TemporaryDirectory() as folder:
        libero = upstream.load_package()  # LIBERO's own settings stay out of the home folder.
        libero.config_file = Path(folder) / "config.yaml"
        libero.config_file.write_text(json.dumps(libero.get_default_path_dict()))
        config = {
            "render": "gpu" if gpu else "cpu",
            "output_dir": folder,
            "benchmarks": [benchmark],
        }
        (result,) = vla_eval.evaluate(Server(chunk_size=15), config, docker=False, no_save=True)
    steps = {row["steps"] for row in result["tasks"][0]["episodes"][:episodes]}
    assert steps == {find_benchmark(suite).protocol.tasks[0].horizon}, "an episode ended early"
    return [later - earlier for earlier, later in pairwise(beginnings)]


def time_lerobot(python: str, benchmark: str, episodes: int, steps: int) -> list[float]:
    command = [python, Path(__file__).with_name("time_lerobot.py"), benchmark, episodes, steps]
    environment = {**os.environ, "MUJOCO_GL": "osmesa"}
    printed = subprocess.check_output(list(map(str, command)), env=environment, text=True)
    return list(json.loads(printed.splitlines()[-1]))


def libero(episodes: int, lerobot: str | None) -> bool:
    """vla-eval and lerobot render every step, so their times do not depend on the chunk."""
    ours = {
        chunk: show(
            f"LIBERO, chunks of {chunk}", in_new_process(time_ours, LIBERO, chunk, episodes), " s"
        )
        for chunk in (1, 5, 15)
    }
    floor = show("Its floor, chunks of 15", in_new_process(time_floor, LIBERO, 15, episodes), " s")
    timed = in_new_process(time_vla_eval, "libero_spatial", episodes)
    peers = {"vla-eval": show("vla-eval", timed, " s")}
    if lerobot:
        peers["lerobot"] = show("lerobot", time_lerobot(lerobot, "libero", episodes, 220), " s")
    for name, seconds in peers.items():
        print(f"Times faster than {name}:", *(f"{seconds / ours[c]:.1f} at {c}" for c in ours))
    fast = judge("Times faster than vla-eval", peers["vla-eval"] / ours[15], least=16)
    return judge("Times the floor", ours[15] / floor, most=1.3) and fast


def gpu_rendering(episodes: int, _: str | None) -> bool:
    """The target is the gain over vla-eval that RoboScope Kit publishes for one GPU."""
    if not has_gpu_for_graphics():
        sys.exit("The part gpu_rendering needs a GPU.")
    theirs = show("vla-eval", in_new_process(time_vla_eval, "libero_goal", episodes, True), " s")
    met = []
    for chunk in (1, 5, 15):
        timed = in_new_process(time_ours, GOAL, chunk, episodes, True)
        ours = show(f"LIBERO Goal, chunks of {chunk}", timed, " s")
        met.append(judge("Times faster than vla-eval", theirs / ours, least=2.1))
    return all(met)


def control_step(episodes: int, _: str | None) -> bool:
    """The two sides take turns, so that a machine that drifts slows both."""
    rounds = [
        (*in_new_process(time_our_steps), in_new_process(time_upstreams_step))
        for _ in range(episodes)
    ]
    names = ("A control step", "Its MuJoCo calls", "Upstream's step")
    ours, bare, theirs = (
        show(name, milliseconds, " ms")
        for name, milliseconds in zip(names, 1000 * np.transpose(rounds), strict=True)
    )
    fast = judge("Times faster than upstream", theirs / ours, least=3)
    return judge("Times its MuJoCo calls", ours / bare, most=1.4) and fast


def keeping_actions(episodes: int, _: str | None) -> bool:
    """Its cost is timed apart, as two whole runs differ by more than the target."""
    whole, kept = 1000 * np.transpose(in_new_process(time_keeping, episodes))
    episode, cost = show("An episode", whole, " ms"), show("Keeping its actions", kept, " ms")
    return judge("Its share", cost / episode, most=0.02)


def metaworld(episodes: int, lerobot: str | None) -> bool:
    if lerobot:
        theirs = show("lerobot, 80 steps", time_lerobot(lerobot, "metaworld", episodes, 80), " s")
        for chunk in (1, 8):
            timed = in_new_process(time_ours, AS_LEROBOT, chunk, episodes)
            print(f"{theirs / show(f'The same, chunks of {chunk}', timed, ' s'):.1f} times faster")
    # The two are close, so they take turns, and a machine that drifts slows both.
    sides = (time_ours, time_floor)
    rounds = [
        [in_new_process(side, METAWORLD, 8, 5) for side in sides] for _ in range(2 * episodes)
    ]
    medians = np.median(rounds, axis=2).T
    ours, floor = (
        show("MetaWorld, chunks of 8", medians[0], " s"),
        show("Its floor", medians[1], " s"),
    )
    return judge("Times the floor", ours / floor, most=1.2)


def main() -> int:
    functions = (libero, control_step, keeping_actions, metaworld, gpu_rendering)
    parts = {part.__name__: part for part in functions}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts)[:-1])
    parser.add_argument("--episodes", type=int, default=3, help="timed on each side")
    parser.add_argument("--lerobot", metavar="PYTHON", help="has lerobot[libero,metaworld] 0.7.1")
    arguments = parser.parse_args()
    os.environ.update(find_benchmark("libero_spatial").fetch_assets(), LP_NUM_THREADS="0")
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    met = [parts[name](arguments.episodes, arguments.lerobot) for name in arguments.parts]
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
