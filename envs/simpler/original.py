"""The scenes on ManiSkill2_real2sim, the simulator behind the published numbers."""

from __future__ import annotations

import re
from importlib.metadata import version
from typing import Any

import mani_skill2_real2sim
import numpy as np
import sapien.core as sapien
from mani_skill2_real2sim.envs.custom_scenes import put_on_in_scene
from scipy.spatial.transform import Rotation
from transforms3d.euler import euler2quat

from ..errors import SetupError
from ..progress import Floats, Image
from ..renderers import capture_output, describe_renderer
from . import vulkan
from .assets import describe_assets
from .layouts import CUBE_EDGE, Layout
from .scene import Pose, Scene, Vector
from .tasks import CAMERA, WidowXTask

_ADVICE = "Set MS2_REAL2SIM_ASSET_DIR to the data folder of a full clone of ManiSkill2_real2sim."
_CONSTRUCTORS_SEED = 2022


def prepare() -> dict[str, Any]:
    """Refuse to go on without the assets or a renderer, and describe the simulator."""
    root = mani_skill2_real2sim.ASSET_DIR
    digest, stand_ins = describe_assets(root, root / "hab2_bench_assets" / "stages", _ADVICE)
    packages = {name: version(name) for name in ("mani_skill2_real2sim", "sapien", "numpy")}
    return {
        "packages": {**packages, "assets": digest},
        "renderer": describe_renderer(vulkan.RENDERER, _find_device()),
        "stand_ins": stand_ins,
    }


class OriginalScene(Scene):
    def __init__(self, task: WidowXTask) -> None:
        upstream = getattr(put_on_in_scene, task.scene)
        self._env = type(task.scene, (_SceneChanges, upstream), {})(
            obs_mode="none", prepackaged_config=True, renderer_kwargs={"offscreen_only": True}
        )
        del self._env._camera_cfgs["base_camera"]  # It is drawn with every frame, and never read.
        self._grid = self._env._xy_configs, self._env._quat_configs

    def reset(self, layout: Layout) -> None:
        env = self._env
        env._source_obj_name, env._target_obj_name = layout.objects
        # The official evaluator makes a new environment for each episode. Its constructor resets
        # once, and the physics remembers that, so we do the same.
        env.layout, (env._xy_configs, env._quat_configs) = None, self._grid
        env.reset(seed=_CONSTRUCTORS_SEED, options={"reconfigure": True})
        env.layout = layout
        env._xy_configs = [layout.places[:, :2]]
        env._quat_configs = [[euler2quat(0, 0, yaw) for yaw in layout.places[:, 2]]]
        env.reset(options={})
        self._arm = env.agent.controller.controllers["arm"]

    def place_hand(self, pose: Pose) -> bool:
        joints = self._arm.compute_ik(sapien.Pose(pose.position, pose.quaternion))
        if joints is not None:
            self._env.agent.reset(np.append(joints, self.fingers()))
        return joints is not None

    def step(self, action: Floats) -> bool:
        self._env.step_action(action)
        return bool(self._env.evaluate()["success"])

    def render(self) -> Image:
        self._env._obs_mode = "image"
        colour = self._env.get_obs()["image"][CAMERA]["Color"]
        self._env._obs_mode = "none"
        frame: Image = np.clip(colour[..., :3] * 255, 0, 255).astype(np.uint8)
        return frame

    def state(self) -> Vector:
        commanded = self._arm.get_state()["target_pose"]
        return np.concatenate([self._env.get_sim_state(), commanded], dtype=np.float64)

    def objects(self) -> tuple[Pose, Pose]:
        to_base = self._env.agent.robot.pose.inv()
        source, target = (Pose.of(to_base * actor.pose) for actor in self._env.episode_objs)
        return source, target

    def hand(self) -> Pose:
        return Pose.of(self._arm.ee_pose_at_base)

    def commanded(self) -> Pose:
        return Pose.of(self._arm._target_pose)

    def fingers(self) -> Vector:
        return np.array(self._env.agent.robot.get_qpos()[-2:], np.float64)

    def is_holding(self) -> bool:
        return bool(self._env.agent.check_grasp(self._env.episode_source_obj))

    def as_action(self, turn: Rotation) -> Vector:
        return np.asarray(turn.as_rotvec())


class _SceneChanges:
    """A mixin for upstream's scenes that adds the towers."""

    layout: Layout | None = None

    def _initialize_actors(self: Any) -> None:
        super()._initialize_actors()  # type: ignore[misc]
        if not (self.layout and any(self.layout.towers)):
            return
        # Upstream drops objects from half a metre, which no tower would survive.
        for actor, tower in zip(self.episode_objs, self.layout.towers, strict=True):
            actor.set_pose(sapien.Pose([0, 0, CUBE_EDGE * len(tower)]) * actor.pose)
        for number, (position, colour) in enumerate(self.layout.supports()):
            builder = self._scene.create_actor_builder()
            builder.add_box_collision(half_size=[CUBE_EDGE / 2] * 3)
            builder.add_box_visual(half_size=[CUBE_EDGE / 2] * 3, color=colour)
            builder.build(f"support_{number}").set_pose(sapien.Pose(position))
        self._actors = self.get_actors()
        self._settle(0.5)


def _find_device() -> str:
    """SAPIEN 2 names its device only in its log, and raises no error if there is none."""
    sapien.SapienRenderer.set_log_level("info")
    try:
        _, text = capture_output(lambda: sapien.SapienRenderer(offscreen_only=True))
    except RuntimeError as error:
        raise SetupError(vulkan.explain(str(error))) from error
    picked = re.search(r"picked device: (\d+)", text)
    row = picked and re.search(rf"^ *{picked[1]} +(.+?)  +\d", text, re.MULTILINE)
    if not row:
        raise SetupError(vulkan.explain("no driver answered"))
    return row[1]
