"""The scenes on ManiSkill3, which is on PyPI."""

from __future__ import annotations

import gc
import logging
import re
from importlib.metadata import version
from typing import Any

import mani_skill
import numpy as np
import sapien
from mani_skill.envs.tasks.digital_twins.bridge_dataset_eval import put_on_in_scene
from mani_skill.utils.structs.pose import Pose as BatchedPose
from scipy.spatial.transform import Rotation

from ..errors import SetupError
from ..progress import Floats, Image
from ..renderers import describe_renderer
from . import vulkan
from .assets import describe_maniskill3_assets
from .layouts import CUBE_EDGE, Layout
from .scene import Pose, Scene, Vector
from .tasks import CAMERA, WidowXTask

# The roll and pitch at which upstream's eggplant rests. Set down level, it rolls off the grid.
_TILTS = {"eggplant": (1.958, -0.137)}


def prepare() -> dict[str, Any]:
    """Refuse to go on without the assets or a renderer, and describe the simulator."""
    digest, stand_ins = describe_maniskill3_assets()
    mani_skill.logger.setLevel(logging.ERROR)  # It warns of its own scenes at every reset.
    gc.freeze()  # Every reset collects garbage, which would otherwise walk through all of torch.
    packages = {name: version(name) for name in ("mani_skill", "sapien", "numpy")}
    return {
        "packages": {**packages, "assets": digest},
        "renderer": describe_renderer(vulkan.RENDERER, _find_device()),
        "stand_ins": stand_ins,
    }


class ManiSkill3Scene(Scene):
    def __init__(self, task: WidowXTask) -> None:
        upstream = getattr(put_on_in_scene, task.scene)
        # Upstream keeps these on a base class, from which one scene's photograph leaks into all.
        per_scene: dict[str, Any] = {
            "_rgb_overlay_images": {},
            "_objects_to_remove_from_greenscreen": [],
        }
        self._env = type(task.scene, (_SceneChanges, upstream), per_scene)(
            obs_mode="rgb+segmentation", sim_backend="physx_cpu", render_backend=_render_backend()
        )
        self._heights = self._env.xyz_configs[0, :, 2].numpy()

    def reset(self, layout: Layout) -> None:
        env = self._env
        env.layout = layout
        env.obj_names = env.source_obj_name, env.target_obj_name = layout.objects
        env.objs = {}
        heights = self._heights + [CUBE_EDGE * len(tower) for tower in layout.towers]
        env.xyz_configs = np.column_stack([layout.places[:, :2], heights])[None]
        tilts = [_TILTS.get(name, (0, 0)) for name in layout.objects]
        rotations = Rotation.from_euler("xyz", np.column_stack([tilts, layout.places[:, 2]]))
        env.quat_configs = np.roll(rotations.as_quat(), 1, axis=1)[None]
        env.reset(seed=0, options={"reconfigure": True, "episode_id": 0})
        self._arm = env.agent.controller.controllers["arm"]

    def place_hand(self, pose: Pose) -> bool:
        agent = self._env.agent
        wanted = BatchedPose.create_from_pq(pose.position[None], pose.quaternion[None])
        joints = self._arm.kinematics.compute_ik(wanted, agent.robot.get_qpos())
        if joints is None:
            return False
        agent.reset(np.append(joints.numpy(), self.fingers()))
        agent.controller.reset()
        return True

    def step(self, action: Floats) -> bool:
        env = self._env
        env._step_action(action)
        # Upstream's grasp check takes a tenth of the step, and feeds only unused statistics.
        env.agent.is_grasping = lambda _: env.consecutive_grasp < 0
        try:
            return bool(env.evaluate()["success"])
        finally:
            del env.agent.is_grasping

    def render(self) -> Image:
        frame: Image = self._env._get_obs_sensor_data()[CAMERA]["rgb"][0].cpu().numpy()
        return frame

    def state(self) -> Vector:
        parts = (self._env.get_state(), self._arm._target_pose.raw_pose)
        return np.concatenate([part.numpy().ravel() for part in parts], dtype=np.float64)

    def objects(self) -> tuple[Pose, Pose]:
        source, target = (self._seen_from_base(actor) for actor in self._env.objs.values())
        return source, target

    def hand(self) -> Pose:
        return self._seen_from_base(self._arm.ee_link)

    def commanded(self) -> Pose:
        return Pose.of(self._arm._target_pose.sp)

    def fingers(self) -> Vector:
        return np.array(self._env.agent.robot._objs[0].qpos[-2:], np.float64)

    def is_holding(self) -> bool:
        return bool(self._env.agent.is_grasping(self._env.objs[self._env.source_obj_name]))

    def as_action(self, turn: Rotation) -> Vector:
        return np.asarray(turn.as_euler("XYZ"))

    def start_overlaps(self) -> dict[str, float]:
        objects = [actor._objs[0] for actor in self._env.objs.values()]
        overlaps: dict[str, float] = {}
        for contact in self._env.scene.get_contacts():
            entities = [body.entity for body in contact.bodies]
            if contact.points and any(entity in objects for entity in entities):
                pair = " and ".join(sorted(e.name.removeprefix("scene-0_") for e in entities))
                depth = -min(point.separation for point in contact.points)
                overlaps[pair] = max(overlaps.get(pair, 0.0), depth)
        return overlaps

    def _seen_from_base(self, body: Any) -> Pose:
        return Pose.of(self._env.agent.robot._objs[0].root_pose.inv() * body._objs[0].pose)


class _SceneChanges:
    """A mixin for upstream's scenes: it skips unused frames, and adds the towers."""

    layout: Layout | None = None

    def get_obs(self, *_: Any, **__: Any) -> dict[str, Any]:
        return {}  # Upstream's reset would render an unused frame.

    def _load_scene(self: Any, options: dict[str, Any]) -> None:
        super()._load_scene(options)  # type: ignore[misc]
        for number, (position, colour) in enumerate(self.layout.supports() if self.layout else ()):
            builder = self.scene.create_actor_builder()
            builder.add_box_collision(half_size=[CUBE_EDGE / 2] * 3)
            paint = sapien.render.RenderMaterial(base_color=[*colour, 1])
            builder.add_box_visual(half_size=[CUBE_EDGE / 2] * 3, material=paint)
            builder.initial_pose = sapien.Pose(position)
            self.remove_object_from_greenscreen(builder.build(f"support_{number}"))


def _find_device() -> str:
    try:
        device = sapien.Device(_render_backend())
        sapien.render.RenderSystem(device)
        summary = sapien.render.get_device_summary()
    except RuntimeError as error:
        raise SetupError(vulkan.explain(str(error))) from error
    # The device `cpu` stands for whichever Vulkan offers, and has no other name.
    supported = re.findall(r"GPU: (.+)\n +Supported: 1", summary)
    return str(device.name) if device.is_cuda() else " or ".join(supported)


def _render_backend() -> str:
    """Upstream silently falls back from `cuda` to the CPU, so find out which it will use."""
    try:
        return "cuda" if sapien.Device("cuda").can_render() else "cpu"
    except RuntimeError:
        return "cpu"
