"""Checks that run in CALVIN's interpreter. Give FUNCTION [ARGUMENT...]; it prints JSON."""

import json
import sys
from pathlib import Path

import numpy as np

from envs import Episode, find_benchmark
from envs.calvin import chains
from envs.calvin.subtasks import SUBTASKS

CALVIN = find_benchmark("calvin_d_d")
CAMERAS = ["static", "gripper"]


def episode(index, condition="official", split="test"):
    return Episode(CALVIN.name, condition, split, "chain", index, 0)


def parity(*indices):
    """Our episodes, one after another, against upstream's loop on a new environment for each."""
    from envs.calvin import scene

    simulator, played = CALVIN.open_simulator(CALVIN.protocol, "egl"), []
    for index in map(int, indices):
        turns = [simulator.start(episode(index), CAMERAS)]
        while turns[-1].observation:
            turns.append(simulator.advance_expert(40))
        played.append((index, turns))
    simulator._scene.close()
    config, results = scene._read_config(CALVIN.protocol), []
    rules = scene.Tasks(config.tasks.tasks)
    for index, turns in played:
        state, chain = chains.official_state(index), chains.official_chain(index)
        env = scene._build(config, "egl")
        cameras, done, same = env.cameras, 0, True
        env.reset(np.array(chains.ROBOT), np.array(chains.official_scene(state)))
        before = env.get_info()
        for turn in turns:
            env.cameras = []
            for action in turn.actions:
                now = env.step(action.copy())[3]
                if rules.get_task_info_for_set(before, now, {chain[done]}):
                    before, done = env.get_info(), done + 1
            env.cameras = cameras
            same &= done == turn.score
            if ours := turn.observation:
                theirs = env.get_obs()
                same &= ours.instruction == SUBTASKS[chain[done]].sentence
                same &= (ours.proprioception == theirs["robot_obs"].astype(np.float32)).all()
                same &= all(
                    (ours.images[c] == theirs["rgb_obs"][f"rgb_{c}"]).all() for c in CAMERAS
                )
        env.close()
        env.ownsPhysicsClient = False
        results.append({"same": bool(same), "done": chain[:done]})
    return results


def resampled(count):
    """Each start as the simulator holds it after the reset, beside the official one."""
    simulator, results = CALVIN.open_simulator(CALVIN.protocol, "tiny"), []
    for index in range(int(count)):
        drawn = simulator.reset(episode(index, "resampled_pose"))
        touch, settled = simulator._scene.blocks_touch(), simulator._scene.objects()
        state, chain = chains.official_state(index), chains.official_chain(index)
        official = np.append(chains.official_scene(state), [*map(list(SUBTASKS).index, chain)])
        results.append([touch, *(values.tolist() for values in (drawn, settled, official))])
    return results


def record(folder, steps):
    """The expert's first steps as a data set in the official layout, with every label used once."""
    folder, steps = Path(folder) / "training", int(steps)
    (folder / "lang_annotations").mkdir(parents=True)
    simulator = CALVIN.open_simulator(CALVIN.protocol, "egl")
    progress = simulator.start(episode(0, split="train"), CAMERAS)
    for step in range(steps):
        seen, objects = progress.observation, simulator._scene.objects()
        progress = simulator.advance_expert(1)
        np.savez_compressed(
            folder / f"episode_{step:07d}.npz",
            rel_actions=progress.actions[0].astype(np.float64),
            robot_obs=seen.proprioception.astype(np.float64),
            scene_obs=objects,
            **{f"rgb_{name}": frame for name, frame in seen.images.items()},
        )
    np.save(folder / "ep_start_end_ids.npy", [[0, steps - 1]])
    spans = [(i % (steps - 11), i % (steps - 11) + 11) for i in range(len(SUBTASKS))]
    language = {"ann": [subtask.sentence for subtask in SUBTASKS.values()], "task": list(SUBTASKS)}
    np.save(
        folder / "lang_annotations/auto_lang_ann", {"language": language, "info": {"indx": spans}}
    )


if __name__ == "__main__":
    print(f"\nRESULT {json.dumps(globals()[sys.argv[1]](*sys.argv[2:]))}", flush=True)
