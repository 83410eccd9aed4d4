"""Converts frames and actions between the benchmark's conventions and a policy's.

The engine applies it between the simulator and any kind of policy.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np
import numpy.typing as npt

from probes.data.frames import Flip, Frames, centre_crop, flipped
from probes.envs import Gripper, InputError, Observation, Protocol, find_benchmark
from probes.policies.config import ForeignConfig, Form, PolicyConfig
from probes.policies.replies import PolicyError, checked_chunk
from probes.policies.rotations import read_rotations, width_of, write_rotations

Chunk = npt.NDArray[np.float32]

FRAME_SETTINGS = ("flip", "bgr", "crop", "swap_cameras")


@dataclass(frozen=True)
class Conversion:
    """The keys of configs/policy/python.yaml that change values. The defaults change none."""

    flip: Flip = "none"
    bgr: bool = False
    crop: float | None = None
    swap_cameras: tuple[str, str] | None = None
    scale: Sequence[float] | None = None
    rotation: Form | None = None
    absolute: bool = False
    gripper: tuple[float, float] | None = None
    binary_gripper: bool = False
    sticky_gripper: int | None = None
    chunk: int | None = None

    @classmethod
    def of(cls, config: PolicyConfig | None) -> Self:
        """Our own policies have the benchmark's conventions, and cut their own chunks."""
        if not isinstance(config, ForeignConfig):
            return cls()
        settings = {"chunk": config.chunk, **dict(config.observation), **dict(config.action)}
        return cls(**{field.name: settings[field.name] for field in fields(cls)})

    def applied_to(self, config: PolicyConfig) -> PolicyConfig:
        """A copy of `config` with these settings. Our own policies take only the chunk."""
        changes: dict[str, Any] = {"chunk": self.chunk}
        if isinstance(config, ForeignConfig):
            for name in ("observation", "action"):
                section = getattr(config, name)
                values = {key: vars(self)[key] for key, _ in section if key in vars(self)}
                changes[name] = section.model_copy(update=values)
        return config.model_copy(update=changes)

    def changes_from(self, other: "Conversion") -> dict[str, Any]:
        """The settings that turn `other` into this, by their full keys."""
        return {
            key_of(name): value for name, value in vars(self).items() if value != vars(other)[name]
        }


def key_of(name: str) -> str:
    section = "" if name == "chunk" else "observation." if name in FRAME_SETTINGS else "action."
    return f"policy.{section}{name}"


class Converter:
    """A conversion at work in one episode. The constructor refuses one that does not fit."""

    def __init__(self, conversion: Conversion, protocol: Protocol) -> None:
        self._conversion = conversion
        self._protocol = protocol
        self._space = space = protocol.action_space
        self.gives_targets, self.chunk = conversion.absolute, conversion.chunk
        self.width = space.width + (width_of(conversion.rotation) - 3 if conversion.rotation else 0)
        self._swapped = dict(zip(pair := conversion.swap_cameras or (), pair[::-1], strict=True))
        self._hand = None
        if conversion.rotation or conversion.absolute:
            self._hand = find_benchmark(protocol.benchmark).hand
        self._commands = [gripper.opened for gripper in space.grippers]
        self._steps_stuck = [0] * len(space.grippers)
        self._check()

    def cameras_to_render(self, read: Sequence[str]) -> list[str]:
        return [self._swapped.get(name, name) for name in read]

    def observation(self, seen: Observation) -> Observation:
        """What the policy is given."""
        images = {self._swapped.get(name, name): frame for name, frame in seen.images.items()}
        order = [camera.name for camera in self._protocol.cameras if camera.name in images]
        names = order if self._swapped else images
        return replace(seen, images={name: self.frame(images[name]) for name in names})

    def frame(self, frame: Frames) -> Frames:
        """Without a crop, doing this twice gives the frame back."""
        conversion = self._conversion
        if conversion.crop:
            frame = centre_crop(frame, conversion.crop)
        frame = flipped(frame, conversion.flip)
        return np.require(frame[..., ::-1] if conversion.bgr else frame, requirements=["C", "W"])

    def actions(self, reply: Any) -> Chunk:
        """The actions to execute, or with `gives_targets` the poses to go to."""
        conversion = self._conversion
        chunk = checked_chunk(reply, self.width)[: conversion.chunk]
        if conversion.scale:
            chunk *= np.array(conversion.scale, np.float32)
        if self._hand and self._hand.rotation:
            chunk = self._with_our_rotation(chunk, self._hand.rotation, self._hand.radians)
        for number, (ours, theirs) in enumerate(self._grippers()):
            commands = ours.convert(chunk[:, ours.index], theirs.opened, theirs.closed)
            if conversion.binary_gripper or conversion.sticky_gripper:
                opens = np.abs(commands - ours.opened) < np.abs(commands - ours.closed)
                commands = np.where(opens, ours.opened, ours.closed)
            if conversion.sticky_gripper:
                commands = [self._stick(number, c, conversion.sticky_gripper) for c in commands]
            chunk[:, ours.index] = commands
        return chunk

    def to_policy_convention(self, actions: Chunk) -> Chunk:
        """Undo the scale and the gripper's values of (..., width) actions, for a server of ours."""
        actions = np.array(actions, np.float32)
        for ours, theirs in self._grippers():
            column = (..., ours.index)
            actions[column] = theirs.convert(actions[column], ours.opened, ours.closed)
        if self._conversion.scale:
            actions /= np.array(self._conversion.scale, np.float32)
        return actions

    def _with_our_rotation(self, chunk: Chunk, our_form: Form, radians: float) -> Chunk:
        """A relative action's angles are in the benchmark's unit, and a pose's in radians."""
        form = self._conversion.rotation or our_form
        if self.gives_targets:
            our_form, radians = "axis_angle", 1.0
        try:
            rotations = read_rotations(
                chunk[:, 3:-1] * (radians if width_of(form) == 3 else 1), form
            )
        except ValueError as error:
            raise PolicyError(
                f"The actions hold no rotation of the form {form}: {error}"
            ) from error
        turns = write_rotations(rotations, our_form) / radians
        return np.hstack([chunk[:, :3], turns, chunk[:, -1:]], dtype=np.float32)

    def _stick(self, gripper: int, command: float, steps: int) -> float:
        if not self._steps_stuck[gripper] and command != self._commands[gripper]:
            self._commands[gripper], self._steps_stuck[gripper] = command, steps
        self._steps_stuck[gripper] = max(0, self._steps_stuck[gripper] - 1)
        return self._commands[gripper]

    def _grippers(self) -> list[tuple[Gripper, Gripper]]:
        """Each gripper in our convention, paired with the same gripper in the policy's."""
        values = self._conversion.gripper
        return [(g, Gripper(g.index, *values) if values else g) for g in self._space.grippers]

    def _check(self) -> None:
        conversion, name, hand = self._conversion, self._protocol.benchmark, self._hand
        cameras = [camera.name for camera in self._protocol.cameras]
        problems = [
            str(InputError.unknown("camera in policy.observation.swap_cameras", camera, cameras))
            for camera in self._swapped
            if camera not in cameras
        ]
        if conversion.absolute and not hand:
            problems.append(f"{name} takes no poses as actions. Leave out policy.action.absolute.")
        if conversion.rotation and not (hand and hand.rotation):
            problems.append(f"{name} declares no rotation. Leave out policy.action.rotation.")
        if conversion.scale and len(conversion.scale) != self.width:
            problems.append(
                f"policy.action.scale needs {self.width} factors, one for each value that the "
                f"policy gives for {self._space.labels}."
            )
        grips = conversion.gripper or conversion.binary_gripper or conversion.sticky_gripper
        if grips and not self._space.grippers:
            problems.append(
                f"{name} declares no gripper. Leave out policy.action.gripper, binary_gripper and "
                "sticky_gripper."
            )
        if problems:
            raise InputError("\n".join(problems))
