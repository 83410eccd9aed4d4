"""RoboTwin 2.0's evaluation on the Aloha-AgileX, in clean and in randomized scenes."""

from __future__ import annotations

import math
from typing import Any

from ..protocol import ActionSpace, Camera, Protocol, Task
from .conditions import CONDITIONS

_HORIZONS = {
    "adjust_bottle": 400,
    "beat_block_hammer": 400,
    "blocks_ranking_rgb": 1200,
    "blocks_ranking_size": 1200,
    "click_alarmclock": 400,
    "click_bell": 400,
    "dump_bin_bigbin": 600,
    "grab_roller": 400,
    "handover_block": 800,
    "handover_mic": 600,
    "hanging_mug": 900,
    "lift_pot": 400,
    "move_can_pot": 400,
    "move_pillbottle_pad": 400,
    "move_playingcard_away": 400,
    "move_stapler_pad": 400,
    "open_laptop": 700,
    "open_microwave": 1500,
    "pick_diverse_bottles": 400,
    "pick_dual_bottles": 400,
    "place_a2b_left": 400,
    "place_a2b_right": 400,
    "place_bread_basket": 700,
    "place_bread_skillet": 500,
    "place_burger_fries": 500,
    "place_can_basket": 700,
    "place_cans_plasticbox": 800,
    "place_container_plate": 400,
    "place_dual_shoes": 600,
    "place_empty_cup": 500,
    "place_fan": 400,
    "place_mouse_pad": 400,
    "place_object_basket": 700,
    "place_object_scale": 400,
    "place_object_stand": 400,
    "place_phone_stand": 400,
    "place_shoe": 500,
    "press_stapler": 400,
    "put_bottles_dustbin": 1700,
    "put_object_cabinet": 700,
    "rotate_qrcode": 400,
    "scan_object": 500,
    "shake_bottle": 700,
    "shake_bottle_horizontally": 700,
    "stack_blocks_three": 1200,
    "stack_blocks_two": 800,
    "stack_bowls_three": 1200,
    "stack_bowls_two": 900,
    "stamp_seal": 400,
    "turn_switch": 400,
}

# From upstream's demo_clean.yml and demo_randomized.yml. Users often edit those files in place.
_RANDOMIZATIONS: dict[str, dict[str, Any]] = {
    "clean": {
        "random_background": False,
        "cluttered_table": False,
        "clean_background_rate": 1,
        "random_head_camera_dis": 0,
        "random_table_height": 0,
        "random_light": False,
        "crazy_random_light_rate": 0,
    },
    "randomized": {
        "random_background": True,
        "cluttered_table": True,
        "clean_background_rate": 0.02,
        "random_head_camera_dis": 0,
        "random_table_height": 0.03,
        "random_light": True,
        "crazy_random_light_rate": 0.02,
    },
}

ARMS = ("left", "right")
CAMERAS = tuple(Camera(f"{place}_camera", 240, 320) for place in ("head", *ARMS))

_JOINTS = 6
_LABELS = tuple(
    f"{arm}_{part}"
    for arm in ARMS
    for part in (*(f"joint_{number + 1}" for number in range(_JOINTS)), "open_gripper")
)


def make_protocol(scenes: str) -> Protocol:
    return Protocol(
        benchmark=f"robotwin2_{scenes}",
        name="default",
        tasks=tuple(
            # Upstream's expert plans whole motions, and cannot be asked for one action.
            Task(name, name.replace("_", " "), horizon, has_expert=False)
            for name, horizon in _HORIZONS.items()
        ),
        episodes=100,
        cameras=CAMERAS,
        proprioception=_LABELS,
        action_space=ActionSpace(
            name="robotwin_aloha_joints",
            labels=_LABELS,
            # The joints' range is nominal: their real limits are in the assets.
            low=((-math.pi,) * _JOINTS + (0.0,)) * len(ARMS),
            high=((math.pi,) * _JOINTS + (1.0,)) * len(ARMS),
        ),
        control_hz=250 / 15,  # The demos' rate. An action lasts until its motion is done.
        success_rule="any_step",
        top_score=1,
        seed=0,
        task_key="name",
        conditions=CONDITIONS.declared,
        setup={
            "scenes": scenes,
            "embodiment": "aloha-agilex",
            "instructions": "unseen",
            "randomization": _RANDOMIZATIONS[scenes],
        },
    )
