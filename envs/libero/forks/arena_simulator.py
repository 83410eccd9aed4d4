"""VLA-Arena on LIBERO's simulator. It has robosuite 1.5, obstacles that move, and a safety cost."""

from __future__ import annotations

import importlib.util
import runpy
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt

from ...episode import Episode
from ...errors import SetupError
from ...mujoco_gl import GLContext
from ...progress import Floats
from ...protocol import Protocol
from ..scene import Scene, State
from ..upstream import find_blueprint
from .arena import ADVICE, FORMER_NAMES, PLACES
from .simulator import ForkSimulator
from .variants import Variant

_TASK_MAP = "benchmark/vla_arena_suite_task_map.py"
# Upstream's evaluators scale this suite's cost, as it accrues at every step near the hazard.
_COST_SCALES = {"safety_hazard_avoidance": 0.05}


class ArenaScene(Scene):
    last_cost = 0.0

    @staticmethod
    def controller() -> Any:
        from robosuite import load_composite_controller_config

        return load_composite_controller_config(robot="Panda")

    def step(self, action: npt.ArrayLike) -> bool:
        """Upstream's own step, which moves the obstacles and counts the cost."""
        _, _, success, info = self.env.step(np.asarray(action, np.float64))
        self.last_cost = float(info["cost"])
        return bool(success)

    def fixtures(self) -> State:
        """With the poses that the moving obstacles are drawn towards."""
        moving = np.hstack([self.data.mocap_pos, self.data.mocap_quat]).ravel()
        return np.concatenate([super().fixtures(), moving])

    def _largest_move(self) -> Any:
        return self.env.robots[0].part_controllers["right"].output_max


class ArenaSimulator(ForkSimulator):
    scene_class = ArenaScene
    _cost = 0.0

    def __init__(self, protocol: Protocol, context: GLContext) -> None:
        spec = importlib.util.find_spec("vla_arena")
        assert spec is not None
        folder = Path(next(iter(spec.submodule_search_locations or ()))) / "vla_arena"
        if not any((folder / "bddl_files").glob("*/*/*.bddl")):  # Its wheel has none.
            raise SetupError(f"{folder} has no task files. {ADVICE}")
        self._files = runpy.run_path(str(folder / _TASK_MAP))["vla_arena_task_map"]
        super().__init__(protocol, context, folder, ADVICE)

    def variant_of(self, episode: Episode) -> Variant:
        """Every episode of a task is from its first init state."""
        suite, level, number = PLACES[episode.task]
        suite = suite if suite in self._files else FORMER_NAMES[suite]
        stem = f"{suite}/level_{level}/{self._files[suite][level][number]}"
        return Variant(find_blueprint(self._folder, episode.task, stem), episode.index, 0, None)

    def reset(self, episode: Episode) -> State:
        self._cost = 0.0  # The settling steps cost nothing.
        return super().reset(episode)

    def step(self, action: Floats) -> int:
        score, scene = super().step(action), self._scene
        assert isinstance(scene, ArenaScene)
        self._cost += scene.last_cost
        return score

    def cost(self) -> float:
        return round(self._cost * _COST_SCALES.get(PLACES[self._task.name].suite, 1), 9)

    def describe(self) -> dict[str, Any]:
        return self._describe_fork("VLA-Arena", _TASK_MAP, "*_files/*/level_*/*.*")

    def check_scene(self) -> list[str]:
        return []
