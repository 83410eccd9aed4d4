"""Time lerobot's own `rollout`, in an interpreter that has lerobot. benchmark_rollouts.py runs it.

Usage: python time_lerobot.py BENCHMARK EPISODES STEPS
"""

import json
import os
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import torch


def configure(benchmark: str, folder: Path) -> tuple[Any, list[float]]:
    from lerobot.envs import configs

    if benchmark == "metaworld":
        return configs.MetaworldEnvConfig(task="metaworld-push-v3"), [0.05, 0, 0, -1]
    # LIBERO's own settings, kept out of the home folder.
    (folder / "config.yaml").write_text("{}")
    os.environ["LIBERO_CONFIG_PATH"] = str(folder)
    from libero import libero

    libero._assets_path_cache = os.environ["MANIPAUDIT_LIBERO_ASSETS"]
    (folder / "config.yaml").write_text(json.dumps(libero.get_default_path_dict()))
    size = {"observation_height": 256, "observation_width": 256}
    config = configs.LiberoEnvConfig(task="libero_spatial", task_ids=[0], **size)
    return config, [0.05, 0, 0, 0, 0, 0, -1]


def main(benchmark: str, episodes: int, steps: int, folder: Path) -> list[float]:
    from lerobot.envs import make_env
    from lerobot.scripts.lerobot_eval import rollout

    config, action = configure(benchmark, folder)

    class Constant(torch.nn.Module):
        def reset(self) -> None:
            pass

        def select_action(self, observation: Any) -> torch.Tensor:
            return torch.tensor([action])

        def forward(self, values: Any) -> Any:  # It stands for the policy's processors too.
            return values

    ((env,),) = (tasks.values() for tasks in make_env(config).values())
    policy, seconds = Constant(), []
    parts = (env, policy, *config.get_env_processors(), policy, policy)
    rollout(*parts, seeds=[0], max_episode_steps=1)  # Start-up.
    for seed in range(episodes):
        began = time.perf_counter()
        played = rollout(*parts, seeds=[seed], max_episode_steps=steps)
        seconds.append(time.perf_counter() - began)
        assert played["action"].shape[1] == steps
    return seconds


if __name__ == "__main__":
    _, name, count, length = sys.argv
    with tempfile.TemporaryDirectory() as scratch:
        print(json.dumps(main(name, int(count), int(length), Path(scratch))), flush=True)
    os._exit(0)  # OpenGL's destructors fail noisily.
