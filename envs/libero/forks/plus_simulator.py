"""LIBERO-Plus's variants on LIBERO's simulator. A variant's name says all that it changes."""

from __future__ import annotations

import hashlib
import re
import runpy
from collections import Counter
from functools import cached_property
from typing import Any

from ...episode import Episode
from ...errors import SetupError
from ...progress import Image
from ..tasks import SUITE_OF_TASK, SUITES, instruction
from ..upstream import Blueprint, find_blueprint, package_name
from .plus_noise import Noise
from .plus_order import COUNTS, official_order
from .simulator import ForkSimulator
from .variants import BASE, Variant

_TASK_MAP = "benchmark/libero_suite_task_map.py"
_NOISY_CAMERA = "agentview"
# The part of a name that has no file: the camera's five values, the robot, and the noise.
_VIEW = re.compile(r"_view_(\d+)_(\d+)_(\d+)_(\d+)_(\d+)_initstate_(\d+)(?:_noise_(\d+))?$")
_USUAL_VIEW = ("0", "0", "100", "0", "0", "0", None)
# The first that matches what follows the task's name is the variant's dimension.
_PATTERNS = {
    "language": r"_language_",
    "noise": r"_noise_",
    "camera": r"_initstate_0$",
    "robot": r"_initstate_",
    "light": r"^_light_",
    "background": r"^_(table|tb)_",
    "layout": r"^_add_|_level\d",
}


class PlusSimulator(ForkSimulator):
    def variant_of(self, episode: Episode) -> Variant:
        task, dimension, index = episode.task, episode.condition, episode.index
        if dimension == BASE:
            return Variant(self._blueprint(task, task, BASE), 0, 0, instruction(task))
        if dimension == "official":
            dimension, index = official_order(task)[index]
        name = self._names[task, dimension][index]
        # Upstream makes the sentence from the whole name, the perturbation's numbers included.
        sentence = instruction(name if self.protocol.name == "upstream" else task)
        return Variant(
            self._blueprint(task, name, dimension),
            episode=0,
            state=0,
            sentence=None if dimension == "language" else sentence,
            name=name,
            noise=int(_view_of(name)[-1] or 0),
        )

    def render(self, camera: str) -> Image:
        frame = super().render(camera)
        if camera != _NOISY_CAMERA or not self._variant.noise:
            return frame
        # By the variant, so that it is the same among the official episodes and in its condition.
        seed = f"{self._variant.name} {self.protocol.seed} {self._steps}"
        return self._noise.add(frame, self._variant.noise, seed)

    def require_files(self, condition: str, task: str, episodes: int) -> None:
        super().require_files(condition, task, episodes)
        dimensions = [name for name, _ in official_order(task)[:episodes]]
        if condition == "noise" or (condition == "official" and "noise" in dimensions):
            self._noise  # noqa: B018 - Loading it may refuse.

    def describe(self) -> dict[str, Any]:
        return self._describe_fork("LIBERO-Plus", _TASK_MAP, "*_files/**/*.*")

    @cached_property
    def _noise(self) -> Noise:
        return Noise(package_name(self._folder), self.protocol.cameras[0].height)

    @cached_property
    def _names(self) -> dict[tuple[str, str], list[str]]:
        """The variants of each task and dimension. They are shuffled, so that any are a sample."""
        listed = runpy.run_path(str(self._folder / _TASK_MAP))["libero_task_map"]
        names: dict[tuple[str, str], list[str]] = {}
        for suite, tasks in SUITES.items():
            for name in sorted(listed[suite], key=lambda n: hashlib.sha256(n.encode()).digest()):
                task = next((task for task in tasks if name.startswith(f"{task}_")), "")
                ending = name[len(task) :]
                kinds = (kind for kind, pattern in _PATTERNS.items() if re.search(pattern, ending))
                names.setdefault((task, next(kinds, "")), []).append(name)
        counts = Counter({(t, d): count for t, row in COUNTS.items() for d, count in row.items()})
        if counts != Counter({key: len(each) for key, each in names.items()}):
            raise SetupError(
                f"{self._folder / _TASK_MAP} does not list the {counts.total():,} variants of "
                f"LIBERO-Plus. {self._advice}"
            )
        return names

    def _blueprint(self, task: str, name: str, dimension: str) -> Blueprint:
        suite = SUITE_OF_TASK[task]
        blueprint = find_blueprint(self._folder, task, f"{suite}/{_VIEW.sub('', name)}")
        states = f"libero_newobj/{suite}/{name}" if dimension == "layout" else f"{suite}/{task}"
        around, above, distance, pan, tilt, robot, _ = _view_of(name)
        options = {
            "horizon_view": around,
            "vertical_view": above,
            "scale_factor": int(distance) / 100,
            "end_point_rot": pan,
            "end_point_vertical": tilt,
            "init_state": robot,
        }
        return blueprint._replace(
            init_states=find_blueprint(self._folder, task, states).init_states,
            robot=f"Panda{int(robot) or ''}",
            options=tuple(options.items()),
        )


def _view_of(name: str) -> tuple[Any, ...]:
    view = _VIEW.search(name)
    return view.groups() if view else _USUAL_VIEW
