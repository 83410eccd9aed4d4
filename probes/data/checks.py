"""Checks that an imported demo fits its benchmark's protocol."""

import logging

import numpy as np

from probes.data.readers.base import RecordedDemo, Trajectory
from probes.envs import InputError, Protocol

log = logging.getLogger(__name__)


def check_arrays(demo: RecordedDemo, recorded: Trajectory, protocol: Protocol) -> None:
    """Refuse a demo that is too short, or whose arrays have a wrong shape, type or value."""
    if demo.steps < 2:
        raise InputError(f"{demo.place} has fewer than two steps. Remove it from the data set.")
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
    open_command: float | None,
    declared: bool,
) -> None:
    """Refuse gripper commands that seem to follow another convention than the benchmark's.

    `open_command` is what every demo should begin with, if that is known. If the user has
    `declared` the data set's convention with data.gripper, a mismatch is only a warning.
    """
    for gripper in protocol.action_space.grippers:
        commands = stored.actions[:, gripper.index]
        travel = abs(gripper.opened - gripper.closed)
        if open_command is not None and abs(commands[0] - open_command) > travel / 4:
            problem = (
                f"{demo.place} begins with a gripper command of {commands[0]:g}, but demos of "
                f"{protocol.benchmark} begin open, which is {open_command:g}."
            )
            if not declared:
                raise InputError(
                    f"{problem} Give the data set's own values for open and closed, as in "
                    f"data.gripper={'[0,1]' if open_command > 0 else '[1,0]'}."
                )
            log.warning("%s Check data.gripper.", problem)
        # If 1 opens and -1 closes, commands from 0 to 1 also begin at 1, and differ only later.
        if not declared and gripper.closed < 0 <= commands.min() < 0.5:
            raise InputError(
                f"The gripper commands of {demo.place} seem to run from 0 to 1. Give the "
                "data set's values for open and closed: data.gripper=[1,0], or else [1,-1]."
            )
