"""Run in lerobot's interpreter: how many of a LIBERO run's observations its environment repeats."""

import base64
import io
import json
import os
import sys
from pathlib import Path

import numpy as np
from PIL import Image

suite, task, run = sys.argv[1:]
(settings := Path(run) / "config.yaml").write_text("{}")  # Keeps LIBERO out of the home folder.
os.environ["LIBERO_CONFIG_PATH"] = run


def make_environments(count):
    from lerobot.envs import configs, make_env
    from libero import libero

    libero._assets_path_cache = os.environ["MANIPAUDIT_LIBERO_ASSETS"]
    settings.write_text(json.dumps(libero.get_default_path_dict()))
    size = {"observation_height": 64, "observation_width": 64}
    config = configs.LiberoEnvConfig(task=suite, task_ids=[int(task)], **size)
    return make_env(config, n_envs=count, use_async_envs=False)[suite][int(task)]


def is_equal(ours, theirs, index):
    frames = [Image.open(io.BytesIO(base64.b64decode(png))) for png in ours["images"].values()]
    values = (np.float32(ours["proprioception"]), *frames)
    keys = ("observation.state", "observation.images.image", "observation.images.image2")
    return all(np.array_equal(v, theirs[key][index]) for v, key in zip(values, keys, strict=True))


episodes = [json.loads(p.read_text())["turns"] for p in sorted(Path(run).glob("interactions/*"))]
environments, equal = make_environments(len(episodes)), 0
seen, _ = environments.reset(seed=[1000 + index for index in range(len(episodes))])
for turns in zip(*episodes, strict=True):
    equal += sum(is_equal(turn, seen, index) for index, turn in enumerate(turns))
    for actions in zip(*(turn["actions"] for turn in turns), strict=True):
        seen, *_ = environments.step(np.float32(actions))
print(equal, flush=True)
os._exit(0)  # OpenGL's destructors fail noisily.
