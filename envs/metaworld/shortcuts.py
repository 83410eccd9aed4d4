"""Skipping the parts of MetaWorld's step that affect neither the physics nor success."""

from __future__ import annotations

import math
from collections.abc import Mapping
from functools import partial
from typing import Any

import mujoco
import numpy as np
import numpy.typing as npt
from metaworld.utils import reward_utils

Vector = npt.NDArray[np.float64]


class Shortcut:
    """Within a `with` block, each owner's functions of the given names are replaced."""

    def __init__(self, *replacements: tuple[Any, Mapping[str, Any]]) -> None:
        self._swaps = [
            (owner, name, getattr(owner, name), replacement)
            for owner, functions in replacements
            for name, replacement in functions.items()
        ]

    def __enter__(self) -> None:
        for owner, name, _, replacement in self._swaps:
            setattr(owner, name, replacement)

    def __exit__(self, *_: object) -> None:
        for owner, name, original, _ in self._swaps:
            setattr(owner, name, original)


def without_rewards(env: Any, task: str, orientations: bool) -> Shortcut:
    """Upstream computes success in each reward function, but from none of its shaping terms."""
    replacements: dict[str, Any] = {
        "_gripper_caging_reward": _nothing,
        "_set_pos_site": _nothing,  # The forward pass that follows undoes it.
        "do_simulation": partial(_simulate, env.model, env.data),
    }
    if task != "stick-push-v3":  # Its success needs the stick to be held.
        replacements["touching_object"] = _nothing
    if not orientations:
        views = (env.data.body(name).xpos for name in ("hand", "leftclaw", "rightclaw"))
        replacements["_get_curr_obs_combined_no_goal"] = partial(_positions, env, *views)
    shaping = dict.fromkeys(("tolerance", "rect_prism_tolerance", "hamacher_product"), _nothing)
    return Shortcut((env, replacements), (reward_utils, shaping))


def without_physics(env: Any) -> Shortcut:
    """For drawing a layout. Upstream's reset first settles the hand for 250 physics steps."""
    return Shortcut((env, {"do_simulation": lambda *_: mujoco.mj_kinematics(env.model, env.data)}))


def _simulate(model: mujoco.MjModel, data: mujoco.MjData, ctrl: list[float], n_frames: int) -> None:
    """Gymnasium's `do_simulation`, without computing the forces on each body afterwards."""
    data.ctrl[:] = ctrl
    mujoco.mj_step(model, data, n_frames)


def _positions(env: Any, hand: Vector, left: Vector, right: Vector) -> Vector:
    """The hand, its opening and up to two objects, as in the state vector. Quaternions are 0."""
    values, objects = np.zeros(18), env._get_pos_objects()
    gap = right - left
    values[:3], values[3] = hand, min(math.sqrt(gap.dot(gap)) / 0.1, 1.0)
    values[4:7], values[11 : 8 + len(objects)] = objects[:3], objects[3:]
    return values


def _nothing(*_: Any, **__: Any) -> float:
    return 0.0
