"""RoboCasa v0.2's evaluation of its 24 atomic manipulation tasks."""

from __future__ import annotations

from ..protocol import ActionSpace, Camera, Protocol, Task
from .conditions import CONDITIONS

# Upstream's order and horizons. Each episode has a sentence of its own, which names its objects.
_TASKS = (
    ("PnPCounterToCab", "move an object from the counter to the cabinet", 500),
    ("PnPCabToCounter", "move an object from the cabinet to the counter", 500),
    ("PnPCounterToSink", "move an object from the counter to the sink", 700),
    ("PnPSinkToCounter", "move an object from the sink to the counter", 500),
    ("PnPCounterToMicrowave", "move an object from the counter to the microwave", 600),
    ("PnPMicrowaveToCounter", "move an object from the microwave to the counter", 500),
    ("PnPCounterToStove", "move an object from the counter to the stove", 500),
    ("PnPStoveToCounter", "move an object from the stove to the counter", 500),
    ("OpenSingleDoor", "open a door", 500),
    ("CloseSingleDoor", "close a door", 500),
    ("OpenDoubleDoor", "open a pair of doors", 1000),
    ("CloseDoubleDoor", "close a pair of doors", 700),
    ("OpenDrawer", "open a drawer", 500),
    ("CloseDrawer", "close a drawer", 500),
    ("TurnOnSinkFaucet", "turn the faucet on", 500),
    ("TurnOffSinkFaucet", "turn the faucet off", 500),
    ("TurnSinkSpout", "turn the spout to one side", 500),
    ("TurnOnStove", "turn a burner on", 500),
    ("TurnOffStove", "turn a burner off", 500),
    ("CoffeeSetupMug", "put the mug under the coffee machine", 600),
    ("CoffeeServeMug", "take the mug from the coffee machine", 600),
    ("CoffeePressButton", "press the coffee machine's button", 300),
    ("TurnOnMicrowave", "start the microwave", 500),
    ("TurnOffMicrowave", "stop the microwave", 500),
)

CAMERAS = ("robot0_agentview_left", "robot0_agentview_right", "robot0_eye_in_hand")

PROTOCOL = Protocol(
    benchmark="robocasa",
    name="default",
    tasks=tuple(Task(*task, has_expert=False) for task in _TASKS),
    episodes=50,
    cameras=tuple(Camera(name, 128, 128) for name in CAMERAS),
    # The hand is in the base's frame. The base's own pose would say where the task's fixture is.
    proprioception=("x", "y", "z", "qx", "qy", "qz", "qw", "finger_1", "finger_2"),
    action_space=ActionSpace(
        name="robocasa_panda_omron",
        labels=(
            *("dx", "dy", "dz", "drx", "dry", "drz", "close_gripper"),
            *("base_forward", "base_side", "base_yaw", "torso", "base_mode"),
        ),
        low=(-1.0,) * 12,
        high=(1.0,) * 12,
    ),
    control_hz=20.0,
    success_rule="any_step",
    top_score=1,
    seed=0,
    task_key="name",
    conditions=CONDITIONS.declared,
    setup={
        "object_split": "B",
        "layouts_and_styles": ((1, 1), (2, 2), (4, 4), (6, 9), (7, 10)),
    },
)
