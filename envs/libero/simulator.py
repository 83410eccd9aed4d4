"""LIBERO behind the simulator interface."""

from __future__ import annotations

from functools import cache, cached_property, partial
from typing import Any

import numpy as np

from ..episode import Episode
from ..mujoco_gl import GLContext
from ..mujoco_physics import find_overlaps, watching_physics
from ..progress import Floats, Image, Poses
from ..protocol import Protocol
from ..references import check_colour, check_place
from ..scenes import Scenes
from ..simulator import Simulator
from . import upstream
from .conditions import CONDITIONS
from .expert import Expert
from .expert.basket import BasketExpert
from .scene import Scene, State
from .starts import Start, Starts
from .tasks import SUITES
from .upstream import Blueprint

_SCENE_BYTES = 1400 * 2**20  # With a software renderer's copy of its meshes and textures.
_SECOND_BOWL = {"akita_black_bowl_1": "akita_black_bowl_2"}

# First official episodes after settling, measured with MuJoCo 3.3.0 and Mesa. MuJoCo 3.3.7 darkens
# the first scene, and 3.4 unseats the bowl of the second from its ramekin.
_LIT_TASK, _REFERENCE_COLOUR = SUITES["libero_object"][0], (144.9, 138.7, 132.5)
_STACKED_TASK, _REFERENCE_BOWL = SUITES["libero_spatial"][5], (-0.2114, 0.2022, 0.9344)


class _Task:
    """The parts that are built once for each task."""

    def __init__(self, blueprint: Blueprint, protocol: Protocol, kind: type[Scene]) -> None:
        self.scene = kind(blueprint, protocol)
        self.starts = Starts(self.scene, protocol)

    @cached_property
    def expert(self) -> Expert | BasketExpert:
        is_object = self.scene.blueprint.task in SUITES["libero_object"]
        return BasketExpert(self.scene) if is_object else Expert(self.scene)

    def close(self) -> None:
        self.scene.close()


class LiberoSimulator(Simulator):
    scene_class = Scene
    unperturbed = "official"
    _built: _Task | None = None

    def __init__(self, protocol: Protocol, context: GLContext) -> None:
        super().__init__(protocol)
        self._context = context
        self._tasks = Scenes(partial(_Task, protocol=protocol, kind=self.scene_class))

    @property
    def _scene(self) -> Scene:
        assert self._built is not None
        return self._built.scene

    def _open(self, blueprint: Blueprint) -> Starts:
        """Make its scene the current one."""
        self._built = None  # Lets the cache free the previous scene.
        self._built = self._tasks.get(blueprint, 1 + self.spare_bytes // _SCENE_BYTES)
        return self._built.starts

    def _draw_start(self, episode: Episode) -> Start:
        return CONDITIONS.draw(episode, self._open(upstream.blueprint_of(episode.task)))

    def reset(self, episode: Episode) -> State:
        history, state, expert_steps = self._draw_start(episode)
        self._scene.reset(history)
        self._scene.set_state(state)
        self._overlaps = find_overlaps(self._scene.model, self._scene.data)
        # Objects start a little above their supports, and fall during these steps.
        for _ in range(self.protocol.setup["settling_steps"]):
            self._scene.step(self.protocol.setup["settling_action"])
        for _ in range(expert_steps):
            self._scene.step(self.expert_action())
        drawn = np.concatenate([state, self._scene.fixtures()])
        return np.append(drawn, expert_steps) if expert_steps else drawn

    def step(self, action: Floats) -> int:
        with watching_physics(self._scene.data):
            return int(self._scene.step(action))

    def render(self, camera: str) -> Image:
        return self._scene.render(camera)

    def proprioception(self) -> Floats:
        return self._scene.proprioception()

    def physical_state(self) -> State:
        return np.concatenate([self._scene.state(), self._scene.fixtures()])

    def object_poses(self) -> Poses:
        bodies = {name: self._scene.data.body(i) for name, i in self._scene.env.obj_body_id.items()}
        return {name: [*body.xpos.tolist(), *body.xquat.tolist()] for name, body in bodies.items()}

    def target_objects(self) -> list[str]:
        """What each part of the goal moves. A drawer stands for its cabinet."""
        env = self._scene.env
        names = (goal[1] for goal in env.parsed_problem["goal_state"])
        return [getattr(env.object_sites_dict.get(name), "parent_name", name) for name in names]

    def start_overlaps(self) -> dict[str, float]:
        """Those of the init state, before the settling steps push the bodies apart."""
        return self._overlaps

    def has_reached(self, task: str) -> bool:
        return all(map(self._scene.env._eval_predicate, _goal_in_other_scene(task)))

    def finger_gaps(self) -> list[float]:
        left, right = self._scene.proprioception()[-2:]
        return [float(left - right)]

    def expert_action(self) -> Floats:
        assert self._built is not None
        return self._built.expert.action()

    def action_towards(self, target: Floats) -> Floats:
        return np.append(self._scene.move_to(target[:3], target[3:6]), target[6]).astype(np.float32)

    def task_key(self) -> str:
        """The unperturbed task's key, even if a fork rewords the instruction."""
        return self.protocol.key_of(self._task)

    def describe(self) -> dict[str, Any]:
        return self._context.describe("hf-libero", "robosuite")

    def check_scene(self) -> list[str]:
        self._reset_to_reference(_LIT_TASK)
        frame = self.render("agentview")
        self._reset_to_reference(_STACKED_TASK)
        bowl = self._scene.data.body("akita_black_bowl_1_main").xpos
        return check_colour(frame, _REFERENCE_COLOUR) + check_place("bowl", bowl, _REFERENCE_BOWL)

    def _reset_to_reference(self, task: str) -> None:
        self.reset(Episode(self.protocol.benchmark, self.unperturbed, "test", task, 0, seed=0))


@cache
def _goal_in_other_scene(task: str) -> list[list[str]]:
    """A task's goal, for judging it in another's scene. In Spatial it moves the second bowl."""
    from libero.libero.envs.bddl_utils import robosuite_parse_problem

    renamed = _SECOND_BOWL if task in SUITES["libero_spatial"] else {}
    goal = robosuite_parse_problem(str(upstream.blueprint_of(task).bddl))["goal_state"]
    return [[renamed.get(word, word) for word in fact] for fact in goal]
