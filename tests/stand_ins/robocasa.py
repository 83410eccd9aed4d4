"""A stand-in for RoboCasa v0.2 and robosuite 1.5: a toy MuJoCo scene behind the same calls.

Like upstream, it draws the arm's noise from numpy's global generator, which the adapter must seed.
"""

import sys
from importlib.machinery import ModuleSpec
from types import ModuleType, SimpleNamespace

import mujoco
import numpy as np

# Each camera sees a red lamp above a blue floor, through a green shape that is only for collisions.
SCENE = """
<mujoco>
  <option gravity="0 0 0"/>
  <visual><headlight ambient="1 1 1"/></visual>
  <worldbody>
    <camera name="robot0_agentview_left" pos="0 -3 0" xyaxes="1 0 0 0 0 1"/>
    <camera name="robot0_agentview_right" pos="0.1 -3 0" xyaxes="1 0 0 0 0 1"/>
    <camera name="robot0_eye_in_hand" pos="0.2 -3 0" xyaxes="1 0 0 0 0 1"/>
    <geom type="box" size="3 .1 1" pos="0 1 1" rgba="1 0 0 1" group="1"/>
    <geom type="box" size="3 .1 1" pos="0 1 -1" rgba="0 0 1 1" group="1"/>
    <geom type="box" size="3 .1 3" pos="0 -1 0" rgba="0 1 0 1" group="0"/>
    <body name="obj"><freejoint/><geom size=".05" group="1"/></body>
  </worldbody>
</mujoco>
"""


class Kitchen:
    def __init__(self, env_name, seed, layout_and_style_ids, obj_instance_split, **_):
        self.rng = np.random.default_rng(seed)
        self._scenes, self._split = layout_and_style_ids, obj_instance_split

    def reset(self):
        model = mujoco.MjModel.from_xml_string(SCENE)
        self._data = data = mujoco.MjData(model)
        self.sim = SimpleNamespace(
            model=SimpleNamespace(_model=model), data=SimpleNamespace(_data=data)
        )
        self.layout_id, self.style_id = map(int, self.rng.choice(self._scenes))
        self.obj_body_id = {"obj": model.body("obj").id}
        self.object_cfgs = [{"info": {"mjcf_path": "/assets/objaverse/pear/pear_3/model.xml"}}]
        data.qpos[:2] = self.rng.uniform(-0.3, 0.3, 2)
        self.object_placements = {"obj": (tuple(data.qpos[:3]), data.qpos[3:].copy(), None)}
        self.fxtr_placements = {}
        self._hand, self._finger = np.random.randn(3) * 0.02, 0.02
        mujoco.mj_forward(model, data)
        return self._observe()

    def step(self, action):
        assert action.shape == (12,)
        self._hand += 0.05 * action[:3]
        self._finger = np.clip(self._finger - 0.01 * action[6], 0, 0.04)
        return self._observe(), 0, False, {}

    def get_ep_meta(self):
        return {"lang": f"pick a pear of split {self._split} in layout {self.layout_id}"}

    def _check_success(self):
        return self._hand[2] > 0.5

    def close(self):
        self.sim = None

    def _observe(self):
        return {
            "robot0_base_to_eef_pos": self._hand.copy(),
            "robot0_base_to_eef_quat": np.array([1.0, 0, 0, 0]),
            "robot0_gripper_qpos": np.array([self._finger, -self._finger]),
            "obj_pos": self._data.qpos[:3],
        }


def install(folder, version):
    for name, members in {
        "robocasa": {"__version__": version, "__path__": [folder]},
        "robosuite": {"__version__": "1.5.1", "make": Kitchen},
        "robosuite.controllers": {"load_composite_controller_config": lambda controller, robot: {}},
    }.items():
        sys.modules[name] = ModuleType(name)
        vars(sys.modules[name]).update(members, __spec__=ModuleSpec(name, None))
