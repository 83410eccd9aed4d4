"""Upstream's task objects: setting one up from a seed, and choosing its instruction."""

from __future__ import annotations

import glob
import importlib
import inspect
import random
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import yaml

from ..protocol import Protocol
from .seeds import Solution

_SCENES_PER_CACHE = 10  # Upstream frees SAPIEN's meshes after five episodes, of two scenes each.
_SENTENCES = 100  # As many as upstream chooses from.
_SORTED_GLOB = SimpleNamespace(glob=lambda pattern: sorted(glob.glob(pattern)))  # noqa: PTH207


class Stage:
    """Each scene gets a new task object, so that it inherits nothing but the robot's planners."""

    def __init__(self, protocol: Protocol) -> None:
        self._setup = protocol.setup
        self.sentences = _sentence_kind(protocol.setup)
        self._env: Any = None
        self._scenes = 0

    def set_up(self, task: str, seed: int) -> Any:
        previous, self._env = self._env, _task_class(task)()
        self._scenes += 1
        if previous is not None:
            previous.close_env(clear_cache=self._scenes % _SCENES_PER_CACHE == 0)
            # Given a robot, upstream loads its body again and keeps its slow-to-start planners.
            if hasattr(previous, "robot"):
                self._env.robot = previous.robot
        _keep_clutter_limits(self._env)
        self._env.setup_demo(task_name=task, seed=seed, is_test=True, **self._arguments())
        return self._env

    def instruction(self, task: str, solution: Solution) -> str:
        generator = importlib.import_module("generate_episode_instructions")
        random.seed(solution.seed)  # Upstream leaves this generator unseeded.
        (sentences,) = generator.generate_episode_descriptions(
            task, [solution.placeholders], _SENTENCES
        )
        return str(random.choice(sentences[self.sentences]))

    def _arguments(self) -> dict[str, Any]:
        """What upstream's eval_policy.py passes. A scene mutates them, so each gets a copy."""
        robot = f"./assets/embodiments/{self._setup['embodiment']}/"
        embodiment = yaml.safe_load((Path(robot) / "config.yml").read_bytes())
        return {
            "eval_mode": True,  # Chooses the held-out textures.
            "domain_randomization": dict(self._setup["randomization"]),
            "left_robot_file": robot,
            "right_robot_file": robot,
            "left_embodiment_config": embodiment,
            "right_embodiment_config": embodiment,
            "dual_arm_embodied": True,
            "camera": {
                "head_camera_type": "D435",
                "wrist_camera_type": "D435",
                "collect_head_camera": True,
                "collect_wrist_camera": True,
            },
            "data_type": {"qpos": True},  # Upstream observes on success; keep that cheap.
            "render_freq": 0,  # No window.
            "save_freq": 15,
        }


def _sentence_kind(setup: Mapping[str, Any]) -> str:
    """`seen` or `unseen`. Newer checkouts name it for each setting, and use `seen` when clean."""
    config = Path(f"env_cfg/task_config/demo_{setup['scenes']}.yml")
    stated = yaml.safe_load(config.read_bytes()) if config.exists() else {}
    return str(stated.get("eval_instruction", setup["instructions"]))


def _keep_clutter_limits(env: Any) -> None:
    """Upstream's `get_cluttered_table` shifts the lists that are its default limits in place.

    The clutter would then drift off the table from scene to scene, so each call gets copies.
    """
    place = env.get_cluttered_table
    parameters = inspect.signature(place).parameters.values()
    limits = {each.name: [*each.default] for each in parameters if isinstance(each.default, list)}
    env.get_cluttered_table = partial(place, **limits)


def _task_class(task: str) -> Any:
    module: Any = importlib.import_module(f"envs.{task}")
    # Five tasks draw an object from a folder's files in the order that the file system lists them.
    if getattr(module, "glob", None) is glob:
        module.glob = _SORTED_GLOB
    return getattr(module, task)
