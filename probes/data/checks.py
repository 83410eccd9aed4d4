"""Refusing a recorded demo that does not fit its benchmark's protocol."""

import logging

import numpy as np

from probes.data.readers.base import RecordedDemo, Trajectory
from probes.envs import InputError, Protocol

log = logging.getLogger(__name__)


def check_arrays(demo: RecordedDemo, recorded: Trajectory, protocol: Protocol) -> None:
    if demo.steps < 2:
        raise InputError(f"{demo.place} has under two steps. Remove it from the data set.")
    for name, values, labels in (
        ("actions", recorded.actions, protocol.action_space.labels),
        ("proprioception", recorded.proprioception, protocol.proprioception),
    ):
        if values.shape != (demo.steps, len(labels)):
            raise InputError(
                f"{demo.place} has {name} of shape {values.shape}. {protocol.benchmark} needs "
                f"{', '.join(labels)} for each of the {demo.steps} steps."
            )
        if not np.isfinite(values).all():
            raise InputError(f"{demo.place} has NaN or infinity in its {name}. Remove it.")
    for frames in recorded.cameras:
        if frames.dtype != np.uint8 or (len(frames), *frames.shape[3:]) != (demo.steps, 3):
            raise InputError(
                f"{demo.place} has {frames.dtype} frames of shape {frames.shape}. They must be "
                f"uint8, of shape ({demo.steps}, height, width, 3)."
            )


def check_grippers(
    demo: RecordedDemo,
    stored: Trajectory,
    protocol: Protocol,
    opening: float | None,
    declared: bool,
) -> None:
    """`opening` is the command that demos begin with. If the user `declared` theirs, only warn."""
    for gripper in protocol.action_space.grippers:
        commands = stored.actions[:, gripper.index]
        travel = abs(gripper.opened - gripper.closed)
        if opening is not None and abs(commands[0] - opening) > travel / 4:
            problem = (
                f"{demo.place} begins with a gripper command of {commands[0]:g}, but demos of "
                f"{protocol.benchmark} begin open, which is {opening:g}."
            )
            if not declared:
                raise InputError(
                    f"{problem} Give the data set's own values for open and closed, as in "
                    f"data.gripper={'[0,1]' if opening > 0 else '[1,0]'}."
                )
            log.warning("%s Check data.gripper.", problem)
        # Where -1 closes, data that run from 0 to 1 begin as ours do, and differ only on closing.
        if not declared and gripper.closed < 0 <= commands.min() < 0.5:
            raise InputError(
                f"The gripper commands of {demo.place} seem to run from 0 to 1. Give the "
                "data set's values for open and closed: data.gripper=[1,0], or else [1,-1]."
            )
